#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/geometry.hpp"

namespace viscull {

// Up to sixteen child boxes, one per lane. They are relative to the node's own origin, so float32
// serves as well a million metres from the world's origin as next to it.
struct alignas(64) Node {
  float center[3][kLanes];
  float extent[3][kLanes];  // half sizes, padded for the kernels' rounding
  uint32_t child[kLanes];   // the index of a node, or the id of a leaf
  Vec3 origin;
  uint32_t first, count;  // the leaves below this node, as a range of Tree::order
  uint16_t children;      // these three have one bit per lane
  uint16_t leaves;
  uint16_t occluders;  // children with something that can hide
};
static_assert(sizeof(Node) == 512);

struct Leaf {
  Box box;
  uint32_t id;
  bool occludes;
};

// The root is node 0. A tree of no leaves has no nodes.
struct Tree {
  std::vector<Node> nodes;
  std::vector<uint32_t> order;  // leaf ids, subtree by subtree
};

// Sets one child's box. The node's origin must be set first.
void store_box(Node& node, int lane, const Box& box);

// Both functions reorder `leaves`.
Tree build_tree(std::span<Leaf> leaves);

// Cuts `leaves` into runs of at most sixteen that lie close together.
std::vector<std::span<Leaf>> group_leaves(std::span<Leaf> leaves);

}  // namespace viscull
