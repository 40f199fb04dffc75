// Whether the buffer might show a rectangle or a polygon. Each search ends at the first witness.
// A rectangle must hold a pixel, and lie within the image.
#pragma once

#include "raster/draw.hpp"

namespace viscull::VISCULL_ISA {

VISCULL_INLINE int tile_in_window(const DepthBuffer& buffer, int first_tile, int lane) {
  return first_tile + (unsigned(lane) / kWindow << buffer.row_shift) + unsigned(lane) % kWindow;
}

// Calls shows(tile) for the tiles of `rect` whose bound does not hide the nearness, until it
// returns true. It may draw more.
template <class Shows>
VISCULL_INLINE bool any_open_tile(const DepthBuffer& buffer, const Rect& rect, float nearness,
                                  Shows shows) {
  const TileRange range = TileRange::of(rect);
  const int shift = buffer.row_shift;
  const float* const bounds = buffer.bounds.data();
  for (int row = range.top; row <= range.bottom; row += kWindow) {
    const LaneBits rows = first_lanes(kWindow * lesser(range.bottom - row + 1, kWindow));
    for (int column = range.left; column <= range.right; column += kWindow) {
      const int first = (row << shift) + column;
      LaneBits open = rows & 0x1111 * first_lanes(lesser(range.right - column + 1, kWindow));
      while (open &= ~(nearness < load_window(bounds + first, 1 << shift)).bits()) {
        if (shows(tile_in_window(buffer, first, lowest_bit(open)))) return true;
        open &= open - 1;
      }
    }
  }
  return false;
}

// By the coarse level alone.
VISCULL_INLINE bool tiles_may_show(const DepthBuffer& buffer, const Rect& rect, float nearness) {
  return any_open_tile(buffer, rect, nearness, [](int) { return true; });
}

VISCULL_INLINE Int rect_coverage(const Rect& rect, const Rect& tile) {
  const Int rows = lane_numbers<int32_t>() + tile.top;
  return coverage_of(float(rect.left - tile.left), float(tile.right - rect.right),
                     unless(rows < rect.top, rows < rect.bottom));
}

VISCULL_INLINE Blocks blocks_at(const DepthBuffer& buffer, int tile) {
  return Blocks::load(buffer.pool[buffer.slots[tile]], buffer.bounds[tile]);
}

VISCULL_INLINE bool rect_shows_in_tile(Canvas& canvas, const Rect& rect, float nearness, int tile) {
  const DepthBuffer& buffer = canvas.buffer;
  if (nearness < buffer.bounds[tile]) return false;
  if (!buffer.slots[tile]) return true;
  ++canvas.work.tiles;
  const Int coverage = rect_coverage(rect, buffer.tile_rect(tile));
  return (blocks_at(buffer, tile).showing(coverage, nearness) != 0).bits();
}

VISCULL_INLINE bool rect_shows(Canvas& canvas, const Rect& rect, float nearness) {
  ++canvas.work.queries;
  return any_open_tile(canvas.buffer, rect, nearness,
                       [&](int tile) { return rect_shows_in_tile(canvas, rect, nearness, tile); });
}

VISCULL_INLINE bool still_shows(const DepthBuffer& buffer, const Witness& witness) {
  const Tile& tile = buffer.pool[buffer.slots[witness.tile]];
  const int block = witness.block;
  if (witness.nearness < greater(buffer.bounds[witness.tile], tile.reference[block])) return false;
  return !(witness.nearness < tile.working[block]) || (witness.pixels & ~tile.mask[block]);
}

using SeenPolygon = Polygon<Edges::kWidened>;

VISCULL_INLINE Float nearest_in_blocks(const SeenPolygon& polygon, const Rect& place) {
  return polygon.nearest(kInBlock, lane_columns<float, kBlockWidth>() + float(place.left),
                         lane_rows<float, kBlockHeight>() + float(place.top));
}

// The pixels of a tile at which a polygon is not known to be hidden.
VISCULL_INLINE Int showing_in_tile(Canvas& canvas, const SeenPolygon& polygon, int tile) {
  const DepthBuffer& buffer = canvas.buffer;
  const Rect place = buffer.tile_rect(tile);
  ++canvas.work.tiles;
  Int coverage = polygon.coverage(place.left, place.top);
  if (place.right > buffer.width || place.bottom > buffer.height) [[unlikely]] {
    coverage = coverage & rect_coverage({0, 0, buffer.width, buffer.height}, place);
  }
  return blocks_at(buffer, tile).showing(coverage, nearest_in_blocks(polygon, place));
}

VISCULL_INLINE bool shows_in_tile(Canvas& canvas, const SeenPolygon& polygon, int tile,
                                  Witness& witness) {
  const Int showing = showing_in_tile(canvas, polygon, tile);
  const LaneBits blocks = (showing != 0).bits();
  if (!blocks) return false;

  int32_t pixels[kLanes];
  float nearnesses[kLanes];
  showing.store(pixels);
  nearest_in_blocks(polygon, canvas.buffer.tile_rect(tile)).store(nearnesses);
  const int block = lowest_bit(blocks);
  witness = {tile, block, pixels[block], nearnesses[block]};
  return true;
}

// Calls shows(tile) for the tiles that a polygon touches, and whose bound does not hide it, until
// it returns true.
template <class AnyPolygon, class Shows>
VISCULL_INLINE bool any_tile_of(const DepthBuffer& buffer, const AnyPolygon& polygon, Shows shows) {
  const TileRange range = TileRange::of(polygon.box());
  const float nearest = polygon.all.nearest[polygon.lane];
  if (range.is_small()) return any_open_tile(buffer, polygon.box(), nearest, shows);
  if (!tiles_may_show(buffer, polygon.box(), nearest)) return false;
  Spans spans;
  polygon.find_spans(range.top, spans);
  return any_window(polygon, range, buffer.row_shift, spans, [&](const Window& window) {
    const Float bound = load_window(&buffer.bounds[window.first_tile], 1 << buffer.row_shift);
    const Mask behind = polygon.nearest(kInTile, window.x, window.y) < bound;
    for (const int lane : each_lane{unless(behind, window.touched).bits()}) {
      if (shows(tile_in_window(buffer, window.first_tile, lane))) return true;
    }
    return false;
  });
}

VISCULL_INLINE bool polygon_shows(Canvas& canvas, const SeenPolygon& polygon, Witness& witness) {
  ++canvas.work.queries;
  return any_tile_of(canvas.buffer, polygon,
                     [&](int tile) { return shows_in_tile(canvas, polygon, tile, witness); });
}

// Returns `lanes` from the first of canvas.polygons that shows: those before it are hidden.
VISCULL_NOINLINE inline LaneBits skip_hidden(Canvas& canvas, LaneBits lanes, Witness& witness) {
  while (lanes && !polygon_shows(canvas, {canvas.polygons, lowest_bit(lanes)}, witness))
    lanes &= lanes - 1;
  return lanes;
}

}  // namespace viscull::VISCULL_ISA
