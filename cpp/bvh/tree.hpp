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
  uint16_t children;  // these have one bit per lane
  uint16_t leaves;
  uint16_t occluders;  // children with something that can hide

  // The rest is used only in a scene's tree.
  uint16_t spheres;
  uint16_t instances;  // leaves whose `child` is the index of an Instance, and not an id
  float lo[3], hi[3];  // round all the children, relative to the origin
  float girth_limit;   // how far that box may grow before a child that moves has to leave
};
static_assert(sizeof(Node) == 512);

struct Leaf {
  Box box;
  uint32_t id;
  bool occludes;
};

// Sets one child's box. The node's origin must be set first.
VISCULL_INLINE void store_box(Node& node, int lane, const Box& box) {
  // A kernel's value at a box corner takes under sixteen float32 roundings of 2^-24 each, none on a
  // term larger than the box's reach from the node's origin.
  constexpr double kKernelRounding = 0x1p-20;
  // Boxes and origins are themselves results of a few float64 operations on absolute positions.
  constexpr double kPositionRounding = 0x1p-50;
  const Vec3 center = box.center() - node.origin, extent = box.extent();
  const double padding = kKernelRounding * largest(magnitudes(center) + extent) +
                         kPositionRounding * largest(magnitudes(node.origin));
  for (int axis = 0; axis < 3; ++axis) {
    node.center[axis][lane] = float(center[axis]);
    node.extent[axis][lane] = float(extent[axis] + padding);
  }
}

// Sets the origin for children with these centres.
void choose_origin(Node& node, std::span<const Vec3> centers);

// These functions reorder `leaves`.

// The root is node 0, and each node comes before its children. A tree of no leaves has no nodes.
std::vector<Node> build_tree(std::span<Leaf> leaves);

// Cuts `leaves` in two where that costs least, with at least a third on each side. Returns how many
// come first.
size_t halve_leaves(std::span<Leaf> leaves);

// Cuts `leaves` into runs of at most sixteen that lie close together.
std::vector<std::span<Leaf>> group_leaves(std::span<Leaf> leaves);

}  // namespace viscull
