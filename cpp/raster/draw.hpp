// Drawing takes two steps. Each polygon is held against the coarse level, which settles the tiles
// that it fills or lies behind. The tiles left become jobs, run in one loop with no branches.
#pragma once

#include "raster/canvas.hpp"
#include "raster/polygon.hpp"

namespace viscull::VISCULL_ISA {

using DrawnPolygon = Polygon<Edges::kAsDrawn>;

// Tiles, with both ends included.
struct TileRange {
  int left, top, right, bottom;

  static VISCULL_INLINE TileRange of(const Rect& rect) {
    return {int(unsigned(rect.left) / kTileWidth), int(unsigned(rect.top) / kTileHeight),
            int(unsigned(rect.right - 1) / kTileWidth),
            int(unsigned(rect.bottom - 1) / kTileHeight)};
  }
};

// Calls visit(first tile, x, y, spans) for windows that take in every tile the polygon touches,
// until it returns true. Each lane of x and y is a tile's first pixel.
template <Edges edges, class Visit>
VISCULL_INLINE bool any_window(const Polygon<edges>& polygon, const TileRange& range, int row_shift,
                               Visit visit) {
  for (int row = range.top; row <= range.bottom; row += kWindow) {
    const Float y = lane_rows<float, kTileHeight>() + float(row * kTileHeight);
    const Spans spans = polygon.spans(y);
    int left = range.left, right = range.right;
    if (right - left >= 2 * kWindow) {
      constexpr float kFarOut = 1e6f;
      left = int(lesser(least(spans.widest[kLeftSide]), kFarOut)) / kTileWidth;
      right = lesser(right, -int(lesser(least(spans.widest[kRightSide]), kFarOut)) / kTileWidth);
    }
    for (int column = left; column <= right; column += kWindow) {
      const Float x = lane_columns<float, kTileWidth>() + float(column * kTileWidth);
      if (visit((row << row_shift) + column, x, y, spans)) return true;
    }
  }
  return false;
}

// A job is a tile's index times sixteen, plus a polygon's lane.
VISCULL_INLINE int32_t* add_jobs(DepthBuffer& buffer, const DrawnPolygon& polygon, int32_t* jobs) {
  const TileRange range = TileRange::of(polygon.box());
  const int shift = buffer.row_shift, stride = 1 << shift;
  float* const bounds = buffer.bounds.data();

  if (((range.right - range.left) | (range.bottom - range.top)) <= 1) {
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
  any_window(polygon, range, shift,
             [&](int first, const Float& x, const Float& y, const Spans& spans) {
               const Float bound = load_window(bounds + first, stride);
               const Mask filled = spans.fills(x);
               const Mask ahead = polygon.nearest_in_tiles(x, y) > bound;
               const Float raised = max(bound, polygon.farthest_in_tiles(x, y));
               store_window(bounds + first, stride, select(filled, raised, bound));
               const LaneBits crossed = unless(filled, spans.touches(x) & ahead).bits();
               jobs = compress(jobs, window_jobs + (first * kLanes + polygon.lane), crossed);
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
      const DrawnPolygon polygon{polygons, job[index] & (kLanes - 1)};
      const int x = (tile & ((1 << shift) - 1)) * kTileWidth, y = (tile >> shift) * kTileHeight;
      incoming[index].coverage = polygon.coverage(x, y);
      incoming[index].nearness =
          polygon.farthest_in_blocks(lane_columns<float, kBlockWidth>() + float(x),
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

VISCULL_NOINLINE inline void draw(Canvas& canvas, const Polygons& polygons, LaneBits lanes) {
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
