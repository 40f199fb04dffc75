// Drawing takes two steps. Each polygon is held against the coarse level, which settles the tiles
// that it fills or lies behind. The tiles left become jobs, run in one loop with no branches.
#pragma once

#include "raster/canvas.hpp"
#include "raster/polygon.hpp"

namespace viscull::VISCULL_ISA {

using DrawnPolygon = Polygon<Edges::kAsDrawn>;

// A job is a tile's index times sixteen, plus a polygon's lane.
VISCULL_INLINE int32_t* add_jobs(DepthBuffer& buffer, const DrawnPolygon& polygon, int32_t* jobs) {
  const TileRange range = TileRange::of(polygon.box());
  const int shift = buffer.row_shift, stride = 1 << shift;
  float* const bounds = buffer.bounds.data();

  if (range.is_small()) {
    const int first = (range.top << shift) + range.left;
    const bool wide = range.right != range.left, tall = range.bottom != range.top;
    const float nearest = polygon.all.nearest[polygon.lane];
    const auto add = [&](int tile, bool touched) {
      *jobs = tile * kLanes + polygon.lane;
      jobs += touched & (nearest > bounds[tile]);
    };
    add(first, true);
    add(first + 1, wide);
    add(first + stride, tall);
    add(first + stride + 1, wide & tall);
    return jobs;
  }

  const Int window_jobs = ((lane_rows<int32_t>() << shift) + lane_columns<int32_t>()) << 4;
  any_window(polygon, range, shift, [&](const Window& window) {
    const Float bound = load_window(bounds + window.first_tile, stride);
    const Mask ahead = polygon.nearest(kInTile, window.x, window.y) > bound;
    if ((window.filled & ahead).bits()) {
      const Float raised = max(bound, polygon.farthest(kInTile, window.x, window.y));
      store_window(bounds + window.first_tile, stride, select(window.filled, raised, bound));
    }
    const LaneBits crossed = unless(window.filled, window.touched & ahead).bits();
    jobs = compress(jobs, window_jobs + (window.first_tile * kLanes + polygon.lane), crossed);
    return false;
  });
  return jobs;
}

template <MergeRule rule>
VISCULL_NOINLINE void run_jobs(DepthBuffer& buffer, const Polygons& polygons, const int32_t* job,
                               const int32_t* end) {
  const int shift = buffer.row_shift;
  float* const bounds = buffer.bounds.data();
  uint32_t* const slots = buffer.slots.data();
  Tile* const pool = buffer.pool.data();
  uint32_t used = buffer.pool_used;
  // One loop would be one long chain of waiting instructions; two short ones overlap their rounds.
  constexpr int kRound = 32;
  struct {
    Int coverage;
    Float nearness;
  } incoming[kRound];
  while (job != end) {
    const int count = lesser(int(end - job), kRound);
    for (int index = 0; index < count; ++index) {
      const int tile = job[index] >> 4;
      prefetch_lines<3>(pool + slots[tile]);
      const DrawnPolygon polygon{polygons, job[index] & (kLanes - 1)};
      const int x = (tile & ((1 << shift) - 1)) * kTileWidth, y = (tile >> shift) * kTileHeight;
      incoming[index].coverage = polygon.coverage(x, y);
      incoming[index].nearness =
          polygon.farthest(kInBlock, lane_columns<float, kBlockWidth>() + float(x),
                           lane_rows<float, kBlockHeight>() + float(y));
    }
    for (int index = 0; index < count; ++index) {
      const int tile = *job++ >> 4;
      const uint32_t old_slot = slots[tile], is_new = old_slot == 0;
      const uint32_t slot = old_slot | (used & -is_new);
      used += is_new;
      Blocks blocks = Blocks::load(pool[old_slot], bounds[tile]);
      blocks.merge<rule>(incoming[index].coverage, incoming[index].nearness);
      blocks.store(pool[slot]);
      slots[tile] = slot;
      bounds[tile] = least(blocks.reference);
    }
  }
  buffer.pool_used = used;
}

VISCULL_NOINLINE inline void draw(Canvas& canvas, LaneBits lanes) {
  const Polygons& polygons = canvas.polygons;
  DepthBuffer& buffer = canvas.buffer;
  // Room for one polygon's jobs, on top of a batch that is worth running.
  constexpr int kBatch = 256;
  canvas.jobs.reserve(buffer.bounds.size() + kBatch + kLanes);
  int32_t* const jobs = canvas.jobs.data();
  while (lanes) {
    int32_t* end = jobs;
    for (; lanes && end - jobs < kBatch; lanes &= lanes - 1) {
      end = add_jobs(buffer, {polygons, lowest_bit(lanes)}, end);
    }
    canvas.work.tiles += end - jobs;
    if (canvas.rule == MergeRule::kQuick) {
      run_jobs<MergeRule::kQuick>(buffer, polygons, jobs, end);
    } else {
      run_jobs<MergeRule::kAccurate>(buffer, polygons, jobs, end);
    }
  }
}

}  // namespace viscull::VISCULL_ISA
