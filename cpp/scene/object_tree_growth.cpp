#include <algorithm>
#include <queue>

#include "scene/object_tree.hpp"
#include "simd/lanes.hpp"
#include "support/interrupts.hpp"

namespace viscull {
namespace {

using namespace VISCULL_ISA;

// An object goes to the child whose core is nearest: the middle of its box, by this share of each
// side. Where children overlap, that draws them apart again.
constexpr float kCore = 0.8f;
// A node is worn when its children's volumes add up to this many times its own.
constexpr float kMostOverlap = 2;

// A regrouping takes at most this many subtrees, which bounds its time. With far fewer, the pieces
// are too coarse to be sorted into nodes that do not overlap.
constexpr size_t kRegrouped = 2500;
// A subtree of at most this many objects is taken wholly apart.
constexpr size_t kSmall = 400;
// Larger scenes are built in parts of at most this many objects, which fit the processor's cache.
constexpr size_t kPart = 16384;

float overlap_of(const Node& node) {
  float sum = 0;
  for (const int lane : each_lane{node.children}) {
    float share = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const float side = node.hi[axis] - node.lo[axis];
      if (2 * node.extent[axis][lane] < side) share *= 2 * node.extent[axis][lane] / side;
    }
    sum += share;
  }
  return sum;
}

// Cuts `ids` at medians into runs of at most kPart that lie close together, and returns their ends.
std::vector<size_t> cut_into_parts(std::span<uint32_t> ids, const Object* objects) {
  if (ids.size() <= kPart) return {ids.size()};
  struct Spot {
    float at[3];
    uint32_t id;
  };
  Buffer<Spot> spots;
  spots.reserve(ids.size());
  const Vec3 origin = objects[ids[ids.size() / 2]].box.center();
  for (const uint32_t id : ids) {
    const Vec3 center = objects[id].box.center() - origin;
    spots.push({{float(center[0]), float(center[1]), float(center[2])}, id});
  }

  std::vector<size_t> ends;
  for (std::vector<std::span<Spot>> waiting{{spots.data(), spots.size()}}; !waiting.empty();) {
    const std::span<Spot> run = waiting.back();
    waiting.pop_back();
    if (run.size() <= kPart) {
      ends.push_back(run.data() + run.size() - spots.data());
      continue;
    }
    heed_interrupts();
    Box sample = Box::nothing();
    for (size_t index = 0; index < run.size(); index += run.size() / 1024)
      sample.include(Vec3{run[index].at[0], run[index].at[1], run[index].at[2]});
    const int axis = widest_axis(sample);
    const size_t half = run.size() / 2;
    std::ranges::nth_element(run, run.begin() + half, {},
                             [&](const Spot& spot) { return spot.at[axis]; });
    waiting.insert(waiting.end(), {run.subspan(half), run.first(half)});
  }
  std::ranges::transform(spots, ids.begin(), &Spot::id);
  return ends;
}

}  // namespace

// Many objects descend together, so that each one's next node is fetched while the others work.
void ObjectTree::insert_waiting() {
  constexpr size_t kTogether = 16;
  for (size_t first = 0; first < waiting_.size(); first += kTogether) {
    heed_interrupts_every<256>(first / kTogether);
    const uint32_t* ids = &waiting_[first];
    const size_t count = std::min(kTogether, waiting_.size() - first);
    for (size_t next = first + count; next < std::min(first + 2 * count, waiting_.size()); ++next)
      foresee_object(waiting_[next]);
    uint32_t nodes[kTogether] = {};
    for (LaneBits descending = first_lanes(int(count)); descending;) {
      for (const int each : each_lane{descending}) {
        const uint32_t child = objects_[ids[each]].place == kWaiting
                                   ? step_down(nodes[each], objects_[ids[each]].box)
                                   : kNothing;
        if (child == kNothing) {
          descending &= ~(1u << each);
        } else {
          prefetch_lines<8>(&nodes_[nodes[each] = child]);
          prefetch(&members_[child]);
          prefetch(&families_[child]);
        }
      }
    }
    for (size_t each = 0; each < count; ++each) {
      if (objects_[ids[each]].place != kWaiting) continue;
      uint32_t node = nodes[each];
      // An earlier object may have stretched or split this node, so the way is found again.
      if (std::find(nodes, nodes + each, node) != nodes + each) {
        refit_stale(false);
        for (uint32_t child = 0; child != kNothing;)
          child = step_down(node = child, objects_[ids[each]].box);
      }
      insert(node, ids[each]);
    }
  }
  waiting_.clear();
}

// The child that suits a box best, or kNothing if it should stay in this node.
uint32_t ObjectTree::step_down(uint32_t index, const Box& box) const {
  const Node& node = nodes_[index];
  const LaneBits branches = node.children & ~node.leaves;
  if (!branches) return kNothing;
  const Vec3 center = box.center() - node.origin, extent = box.extent();
  Float growth = 0, distance = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const Float gap = abs(Float::load(node.center[axis]) - float(center[axis]));
    growth = growth + max(gap + float(extent[axis]) - Float::load(node.extent[axis]), 0.f);
    const Float beyond =
        max(gap + float(extent[axis]) - Float::load(node.extent[axis]) * kCore, 0.f);
    distance = fma(beyond, beyond, distance);
  }

  const Float cost = select(mask_of(branches), distance, float(kInfinity));
  const int lane = lowest_bit((cost == least(cost)).bits() & branches);

  float growths[kLanes];
  growth.store(growths);
  const float half_girth = node.extent[0][lane] + node.extent[1][lane] + node.extent[2][lane];
  return growths[lane] > 2 * half_girth ? kNothing : node.child[lane];
}

void ObjectTree::insert(uint32_t node, uint32_t id) {
  for (uint32_t at = node * kLanes; at != kNothing; at = families_[at / kLanes].place) {
    Family& family = families_[at / kLanes];
    ++family.count;
    if (++family.wear > family.count / 2 + 4 * kLanes && at / kLanes != node) {
      family.wear = 0;
      if (overlap_of(nodes_[at / kLanes]) > kMostOverlap) worn_.push(at / kLanes);
    }
  }
  add_child(node, leaf_of(id));
}

// The counts of this node and its ancestors must already take the leaf in.
void ObjectTree::add_child(uint32_t node, Leaf leaf) {
  while (nodes_[node].children == kAllLanes) {
    Leaf leaves[kLanes + 1];
    leaves[leaves_of(node, leaves)] = leaf;
    const std::span<Leaf> all(leaves);
    const size_t cut = halve_leaves(all);
    const uint32_t kept = node == 0 ? new_node() : node, sibling = new_node();
    fill(kept, all.first(cut));
    fill(sibling, all.subspan(cut));
    if (node == 0) {
      const Leaf halves[] = {leaf_of(branch_to(kept)), leaf_of(branch_to(sibling))};
      return fill(0, halves);
    }
    mark_stale(node);
    const uint32_t place = families_[node].place;
    store_box(nodes_[place / kLanes], place % kLanes, box_of(node));
    leaf = leaf_of(branch_to(sibling));
    node = place / kLanes;
  }
  const int lane = lowest_bit(~nodes_[node].children);
  link(node, lane, leaf.id);
  store_box(nodes_[node], lane, leaf.box);
  mark_stale(node);
}

// Takes a subtree apart from the top, the most populous nodes first, and builds it again.
void ObjectTree::regroup(uint32_t root) {
  if (!nodes_[root].children) return;
  std::priority_queue<std::pair<uint32_t, uint32_t>> pieces;  // counts and members
  const auto open = [&](uint32_t node) {
    for (const int lane : each_lane{nodes_[node].children}) {
      const uint32_t member = members_[node].at[lane];
      if (!is_branch(member)) foresee_object(member);
      pieces.emplace(count_of(member), member);
    }
  };
  open(root);
  const size_t count = families_[root].count;
  const size_t wanted = count <= kSmall ? count : std::clamp(count / 8, kSmall / 2, kRegrouped);
  while (pieces.size() < wanted && is_branch(pieces.top().second)) {
    const uint32_t node = node_of(pieces.top().second);
    pieces.pop();
    open(node);
    free_node(node);
  }
  std::vector<Leaf> leaves;
  for (; !pieces.empty(); pieces.pop()) leaves.push_back(leaf_of(pieces.top().second));
  build(root, leaves);
  mark_stale(root);
}

void ObjectTree::build(uint32_t root, std::span<Leaf> leaves) {
  const std::vector<Node> built = build_tree(leaves);
  std::vector<uint32_t> indices{root};
  while (indices.size() < built.size()) indices.push_back(new_node());
  for (size_t each = built.size(); each--;) {
    Node& node = nodes_[indices[each]] = built[each];
    for (const int lane : each_lane{node.leaves}) link(indices[each], lane, node.child[lane]);
    for (const int lane : each_lane{LaneBits(built[each].children & ~built[each].leaves)}) {
      const uint32_t child = indices[node.child[lane]];
      link(indices[each], lane, branch_to(child));
      store_box(node, lane, box_of(child));
    }
    renew(indices[each]);
    families_[indices[each]].wear = 0;
  }
}

// Builds the whole tree from the ids that are waiting.
void ObjectTree::rebuild() {
  const auto clear = [](auto&... buffers) { (buffers.clear(), ...); };
  clear(nodes_, members_, limits_, families_, free_nodes_, stale_, worn_);
  if (!waiting_.size()) return;
  const std::vector<size_t> ends =
      cut_into_parts({waiting_.data(), waiting_.size()}, objects_.data());
  // Memory that is never touched costs nothing, and growing later would break up the huge pages.
  const auto reserve = [&](auto&... buffers) { (buffers.reserve(waiting_.size() / 8), ...); };
  reserve(nodes_, members_, families_);

  const uint32_t root = new_node();
  std::vector<Leaf> leaves, parts;
  size_t next = 0;
  for (const size_t end : ends) {
    for (leaves.clear(); next < end; ++next) {
      foresee_object(waiting_[std::min(next + kLanes, end - 1)]);
      leaves.push_back(leaf_of(waiting_[next]));
    }
    const uint32_t part = ends.size() == 1 ? root : new_node();
    build(part, leaves);
    parts.push_back(leaf_of(branch_to(part)));
  }
  if (ends.size() > 1) build(root, parts);
  waiting_.clear();
  waiting_.trim();
}

}  // namespace viscull
