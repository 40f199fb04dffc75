#include "clouds/thinning.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "clouds/moments.hpp"
#include "support/thread_pool.hpp"

namespace viscull::clouds {
namespace {

constexpr size_t kThinnedBlock = 4096, kProbes = 16, kLeftOut = UINT32_MAX;

// The shapes of the neighbourhoods of a few of a block's points.
struct Shapes {
  size_t flat = 0, linear = 0;
  double kurtosis = 0;  // of the distances from the flat ones' planes
};

// Takes every stride-th point. The block is in the tree's order, so that is an even sample.
Shapes probe(std::span<const NumberedPoint> block, size_t stride) {
  Shapes shapes;
  std::vector<std::pair<double, size_t>> nearest;
  for (size_t turn = 0; turn < kProbes; ++turn) {
    const Vec3& center = block[(2 * turn + 1) * block.size() / (2 * kProbes)].at;
    nearest.clear();
    for (size_t index = 0; index < block.size(); index += stride) {
      const Vec3 offset = block[index].at - center;
      nearest.emplace_back(dot(offset, offset), index);
    }
    std::partial_sort(nearest.begin(), nearest.begin() + kNeighbours, nearest.end());
    nearest.resize(kNeighbours);
    const double scale = 1 / std::sqrt(nearest.back().first);
    Moments moments;
    for (const auto& each : nearest) moments.add((block[each.second].at - center) * scale);
    const auto [mean, normal, variances] = moments.fit();
    if (variances[1] < 0.15 * variances[2]) {
      ++shapes.linear;
    } else if (variances[0] < 0.06 * variances[1]) {
      ++shapes.flat;
      for (const auto& each : nearest) {
        const double height = dot((block[each.second].at - center) * scale - mean, normal);
        shapes.kurtosis += std::pow(height * height / (variances[0] + 1e-30), 2) / kNeighbours;
      }
    }
    // Most blocks need no thinning, and show it at once.
    if (stride == 1 && shapes.flat > kProbes / 8 && shapes.linear == 0) break;
  }
  shapes.kurtosis /= max<size_t>(shapes.flat, 1);
  return shapes;
}

size_t stride_for(std::span<const NumberedPoint> block) {
  if (block.size() < 8 * kNeighbours) return 1;
  const Shapes all = probe(block, 1);
  const bool has_lines = all.linear >= kProbes / 4;
  if (all.flat > kProbes / 8 && !has_lines) return 1;
  // Seen from far enough even a forest is flat, so noise gets the smaller limit.
  const size_t limit = min<size_t>(has_lines ? 64 : 16, block.size() / (2 * kNeighbours));
  for (size_t stride = 2; stride <= limit; stride *= 2) {
    const Shapes some = probe(block, stride);
    if (some.flat < kProbes / 2 || some.linear > kProbes / 16) continue;
    // Noise has a kurtosis of 2 to 3. The two sides of a thin wall have 1, and must stay apart.
    return has_lines || some.kurtosis > 1.8 ? stride : 1;
  }
  return 1;
}

// Moves the distinct points to the front, in their old order, and returns them.
std::span<NumberedPoint> distinct_points(std::span<NumberedPoint> block) {
  std::vector<uint32_t> order(block.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t index) {
    const auto& [at, number] = block[index];
    return std::tuple(at[0], at[1], at[2], number);
  });
  for (size_t index = 1; index < order.size(); ++index) {
    if (block[order[index]].at == block[order[index - 1]].at) block[order[index]].number = kLeftOut;
  }
  const auto rest = std::ranges::remove(block, kLeftOut, &NumberedPoint::number);
  for (NumberedPoint& point : rest) point.number = kLeftOut;
  return block.first(block.size() - rest.size());
}

}  // namespace

PointTree thinned(PointTree tree, int threads, const CancellationToken& token) {
  const auto blocks = tree.blocks(kThinnedBlock);
  std::vector<NumberedPoint> points(tree.points().begin(), tree.points().end());
  parallel_for(threads, blocks.size(), token, [&](size_t task, const CancellationToken& own) {
    own.check();
    const auto [first, end] = blocks[task];
    const auto block = distinct_points(std::span(points).subspan(first, end - first));
    const size_t stride = stride_for(block);
    for (size_t index = 0; index < block.size(); ++index) {
      if (index % stride) block[index].number = kLeftOut;
    }
  });
  if (!std::erase_if(points, [](const NumberedPoint& each) { return each.number == kLeftOut; }))
    return tree;
  tree.release();
  return {std::move(points), threads, token};
}

}  // namespace viscull::clouds
