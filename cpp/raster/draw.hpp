// Drawing takes two steps. Each polygon is held against the coarse level, which settles the tiles
// that it fills or lies behind. The tiles left become jobs, run in one loop with no branches.
#pragma once

#include "raster/canvas.hpp"
#include "raster/polygon.hpp"

namespace viscull::VISCULL_ISA {

// A job is a tile's index times sixteen, plus a polygon's lane.
template <class DrawnPolygon>
VISCULL_INLINE int32_t* add_small(const DepthBuffer& buffer, const DrawnPolygon& polygon,
                                  int32_t* jobs) {
  const TileRange range = TileRange::of(polygon.box());
  const int stride = 1 << buffer.row_shift, first = range.top * stride + range.left;
  const bool wide = range.right != range.left, tall = range.bottom != range.top;
  const float nearest = polygon.all.nearest[polygon.lane];
  const int32_t job = first * kLanes + polygon.lane;
  const float* const bounds = &buffer.bounds[first];
  const auto add = [&](int step, bool touched) {
    *jobs = job + step * kLanes;
    jobs += touched & (nearest > bounds[step]);
  };
  add(0, true);
  add(1, wide);
  add(stride, tall);
  add(stride + 1, wide & tall);
  return jobs;
}

template <class DrawnPolygon>
VISCULL_INLINE int32_t* add_large(DepthBuffer& buffer, const DrawnPolygon& polygon, Spans& spans,
                                  int32_t* jobs) {
  const TileRange range = TileRange::of(polygon.box());
  const int shift = buffer.row_shift, stride = 1 << shift;
  float* const bounds = buffer.bounds.data();
  const Int window_jobs = ((lane_rows<int32_t>() << shift) + lane_columns<int32_t>()) << 4;
  any_window(polygon, range, shift, spans, [&](const Window& window) {
    const Float bound = load_window(bounds + window.first_tile, stride);
    const Float nearness = polygon.farthest(kInTile, window.x, window.y);
    // Where it is not wholly ahead of the tile's farthest block, it would rarely hide more.
    const Mask ahead = nearness > bound;
    store_window(bounds + window.first_tile, stride,
                 select(window.filled & ahead, nearness, bound));
    const LaneBits crossed = unless(window.filled, window.touched & ahead).bits();
    jobs = compress(jobs, window_jobs + (window.first_tile * kLanes + polygon.lane), crossed);
    return false;
  });
  return jobs;
}

template <class DrawnPolygon, MergeRule rule>
VISCULL_NOINLINE void run_jobs(DepthBuffer& buffer, const Polygons& polygons, const int32_t* job,
                               const int32_t* end) {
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
      const Rect place = buffer.tile_rect(tile);
      const int x = place.left, y = place.top;
      incoming[index].coverage = polygon.coverage(x, y);
      incoming[index].nearness =
          polygon.farthest(kInBlock, lane_columns<float, kBlockWidth>() + float(x),
                           lane_rows<float, kBlockHeight>() + float(y));
    }
    for (int index = 0; index < count; ++index) {
      const int tile = *job++ >> 4;
      const uint32_t old_slot = slots[tile], is_new = old_slot == 0;
      const uint32_t slot = old_slot | (used & (0u - is_new));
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

// Those for which TileRange::is_small.
VISCULL_INLINE LaneBits small_polygons(const Polygons& polygons) {
  const auto fits = [](const int32_t* first, const int32_t* end, int size) {
    return Int::load(end) - (Int::load(first) & -size) <= 2 * size;
  };
  return (fits(polygons.left, polygons.right, kTileWidth) &
          fits(polygons.top, polygons.bottom, kTileHeight))
      .bits();
}

template <class DrawnPolygon>
VISCULL_NOINLINE void draw_as(Canvas& canvas, LaneBits lanes) {
  const Polygons& polygons = canvas.polygons;
  DepthBuffer& buffer = canvas.buffer;
  // Room for one polygon's jobs, on top of a batch that is worth running.
  constexpr int kBatch = 256;
  canvas.jobs.reserve(buffer.bounds.size() + kBatch + 5 * kLanes);
  int32_t* const jobs = canvas.jobs.data();
  int32_t* end = jobs;
  const auto run = [&] {
    canvas.work.tiles += end - jobs;
    const auto run_by_rule = canvas.rule == MergeRule::kQuick
                                 ? run_jobs<DrawnPolygon, MergeRule::kQuick>
                                 : run_jobs<DrawnPolygon, MergeRule::kAccurate>;
    run_by_rule(buffer, polygons, jobs, end);
    end = jobs;
  };

  // Each step takes all its polygons in turn, so that none waits for its own last result.
  const LaneBits large = lanes & ~small_polygons(polygons);
  Spans spans[kLanes];
  for (const int lane : each_lane{large})
    DrawnPolygon{polygons, lane}.find_spans(unsigned(polygons.top[lane]) / kTileHeight,
                                            spans[lane]);
  for (const int lane : each_lane{large}) {
    end = add_large(buffer, DrawnPolygon{polygons, lane}, spans[lane], end);
    if (end - jobs > kBatch) run();
  }
  for (const int lane : each_lane{lanes & ~large})
    end = add_small(buffer, DrawnPolygon{polygons, lane}, end);
  run();
}

// Draws those of canvas.polygons that hide things.
VISCULL_INLINE void draw(Canvas& canvas, const Roles& roles) {
  if (!roles.hiding) return;
  if (roles.only_triangles) return draw_as<Polygon<Edges::kAsDrawn, 2>>(canvas, roles.hiding);
  draw_as<Polygon<Edges::kAsDrawn>>(canvas, roles.hiding);
}

}  // namespace viscull::VISCULL_ISA
