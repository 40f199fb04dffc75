// Top-down construction with the binned surface area heuristic (Wald, 2007).
#include "bvh/tree.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/interrupts.hpp"

namespace viscull {
namespace {

constexpr int kBins = 16;

struct Run {
  std::span<Leaf> leaves;
  Box box;
};

Run run_of(std::span<Leaf> leaves) {
  Box box = Box::nothing();
  for (const Leaf& leaf : leaves) box.include(leaf.box);
  return {leaves, box};
}

double surface(const Box& box) {
  const Vec3 size = box.extent();
  return size[0] * size[1] + size[1] * size[2] + size[2] * size[0];
}

struct Bin {
  Box box = Box::nothing();
  size_t count = 0;

  void include(const Bin& other) {
    box.include(other.box);
    count += other.count;
  }
  // Sixteen leaves cost the same as one.
  double cost() const { return surface(box) * double((count + kLanes - 1) / kLanes); }
};

Box centers_of(std::span<const Leaf> leaves) {
  Box centers = Box::nothing();
  for (const Leaf& leaf : leaves) centers.include(leaf.box.center());
  return centers;
}

std::pair<Run, Run> split(std::span<Leaf> leaves) {
  if (leaves.size() > 256) heed_interrupts();
  const Box centers = centers_of(leaves);
  const int axis = widest_axis(centers);
  const double scale = kBins / (centers.hi[axis] - centers.lo[axis]);
  if (!(scale < kInfinity)) {
    const size_t half = (leaves.size() / kLanes + 1) / 2 * kLanes;
    return {run_of(leaves.first(half)), run_of(leaves.subspan(half))};
  }

  const auto bin_of = [&](const Leaf& leaf) {
    const double center = (leaf.box.lo[axis] + leaf.box.hi[axis]) * 0.5;
    return std::min(int((center - centers.lo[axis]) * scale), kBins - 1);
  };
  std::array<Bin, kBins> bins;
  for (const Leaf& leaf : leaves) bins[bin_of(leaf)].include({leaf.box, 1});

  // The first and last bins hold the extreme centres, so no cut leaves a side empty.
  std::array<Bin, kBins> above = bins;
  for (int bin = kBins - 2; bin > 0; --bin) above[bin].include(above[bin + 1]);
  for (int bin = 1; bin < kBins; ++bin) bins[bin].include(bins[bin - 1]);
  const auto cost = [&](int cut) { return bins[cut - 1].cost() + above[cut].cost(); };
  int best = kBins / 2;
  for (int cut = 1; cut < kBins; ++cut) {
    if (cost(cut) < cost(best)) best = cut;
  }

  std::partition(leaves.begin(), leaves.end(),
                 [&](const Leaf& leaf) { return bin_of(leaf) < best; });
  const size_t count = bins[best - 1].count;
  return {{leaves.first(count), bins[best - 1].box}, {leaves.subspan(count), above[best].box}};
}

void choose_children(std::span<Leaf> leaves, std::vector<Run>& children) {
  children.assign(1, {leaves, leaves[0].box});
  // Only runs too long for one node are split, or the bottom of the tree would be half empty.
  const auto urgency = [](const Run& run) {
    return run.leaves.size() > kLanes ? surface(run.box) * double(run.leaves.size()) : -1;
  };
  while (children.size() < kLanes) {
    Run& worst = *std::ranges::max_element(children, {}, urgency);
    if (urgency(worst) < 0) break;
    const auto [low, high] = split(worst.leaves);
    worst = low;
    children.push_back(high);
  }
  // Spare lanes take the leaves of short runs directly.
  for (size_t index = 0, runs = children.size(); index < runs; ++index) {
    const std::span<Leaf> run = children[index].leaves;
    if (children.size() + run.size() - 1 > kLanes) continue;
    children[index] = run_of(run.first(1));
    for (size_t leaf = 1; leaf < run.size(); ++leaf)
      children.push_back(run_of(run.subspan(leaf, 1)));
  }
}

}  // namespace

// The median, so that one huge or distant child does not cost its siblings their precision.
void choose_origin(Node& node, std::span<const Vec3> centers) {
  for (int axis = 0; axis < 3; ++axis) {
    std::array<double, kLanes> values{};
    const auto end = std::ranges::transform(centers, values.begin(), [&](const Vec3& center) {
                       return center[axis];
                     }).out;
    const auto middle = values.begin() + (centers.size() - 1) / 2;
    std::nth_element(values.begin(), middle, end);
    node.origin[axis] = *middle;
  }
}

std::vector<Node> build_tree(std::span<Leaf> leaves) {
  std::vector<Node> nodes;
  if (leaves.empty()) return nodes;

  std::vector<std::span<Leaf>> below{leaves};  // for each node
  std::vector<Run> children;
  for (size_t index = 0; index < below.size(); ++index) {
    choose_children(below[index], children);
    Node node{};
    Vec3 centers[kLanes];
    std::ranges::transform(children, centers, [](const Run& run) { return run.box.center(); });
    choose_origin(node, {centers, children.size()});
    for (int lane = 0; lane < int(children.size()); ++lane) {
      const Run& run = children[lane];
      store_box(node, lane, run.box);
      node.children |= 1 << lane;
      node.occluders |= std::ranges::any_of(run.leaves, &Leaf::occludes) << lane;
      if (run.leaves.size() == 1) {
        node.leaves |= 1 << lane;
        node.child[lane] = run.leaves[0].id;
      } else {
        node.child[lane] = uint32_t(below.size());
        below.push_back(run.leaves);
      }
    }
    nodes.push_back(node);
  }
  nodes.shrink_to_fit();
  return nodes;
}

size_t halve_leaves(std::span<Leaf> leaves) {
  const int axis = widest_axis(centers_of(leaves));
  std::ranges::sort(leaves, {},
                    [&](const Leaf& leaf) { return leaf.box.lo[axis] + leaf.box.hi[axis]; });
  const size_t fewest = (leaves.size() + 2) / 3;
  size_t best = fewest;
  double least_cost = kInfinity;
  for (size_t cut = fewest; cut + fewest <= leaves.size(); ++cut) {
    const double cost =
        surface(run_of(leaves.first(cut)).box) + surface(run_of(leaves.subspan(cut)).box);
    if (cost < least_cost) best = cut, least_cost = cost;
  }
  return best;
}

std::vector<std::span<Leaf>> group_leaves(std::span<Leaf> leaves) {
  std::vector<std::span<Leaf>> groups, waiting;
  if (!leaves.empty()) waiting.push_back(leaves);
  while (!waiting.empty()) {
    const std::span<Leaf> run = waiting.back();
    waiting.pop_back();
    if (run.size() <= kLanes) {
      groups.push_back(run);
    } else {
      const auto [low, high] = split(run);
      waiting.insert(waiting.end(), {high.leaves, low.leaves});
    }
  }
  return groups;
}

}  // namespace viscull
