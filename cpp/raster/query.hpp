// Whether the buffer might show a rectangle or a polygon. Each search ends at the first witness.
#pragma once

#include "raster/draw.hpp"

namespace viscull::VISCULL_ISA {

VISCULL_INLINE Int rect_coverage(const Rect& rect, int x, int y) {
  const Int rows = lane_numbers<int32_t>() + y;
  return coverage_of(float(rect.left - x), float(x + kTileWidth - rect.right),
                     unless(rows < rect.top, rows < rect.bottom));
}

VISCULL_INLINE Blocks blocks_at(const DepthBuffer& buffer, int tile) {
  return Blocks::load(buffer.pool[buffer.slots[tile]], buffer.bounds[tile]);
}

VISCULL_INLINE bool still_shows(const DepthBuffer& buffer, const Witness& witness) {
  const Tile& tile = buffer.pool[buffer.slots[witness.tile]];
  const int block = witness.block;
  if (witness.nearness < greater(buffer.bounds[witness.tile], tile.reference[block])) return false;
  return !(witness.nearness < tile.working[block]) || (witness.pixels & ~tile.mask[block]);
}

// By the coarse level alone. `rect` must hold a pixel, and lie within the image.
VISCULL_INLINE bool tiles_may_show(const DepthBuffer& buffer, const Rect& rect, float nearness) {
  const TileRange range = TileRange::of(rect);
  const int shift = buffer.row_shift;
  for (int row = range.top; row <= range.bottom; row += kWindow) {
    const LaneBits rows = first_lanes(kWindow * lesser(range.bottom - row + 1, kWindow));
    for (int column = range.left; column <= range.right; column += kWindow) {
      const LaneBits columns = 0x1111 * first_lanes(lesser(range.right - column + 1, kWindow));
      const Float bound = load_window(&buffer.bounds[(row << shift) + column], 1 << shift);
      if (~(nearness < bound).bits() & rows & columns) return true;
    }
  }
  return false;
}

// Pixel by pixel, with the same conditions.
VISCULL_INLINE bool rect_shows(Canvas& canvas, const Rect& rect, float nearness) {
  const DepthBuffer& buffer = canvas.buffer;
  const TileRange range = TileRange::of(rect);
  const int shift = buffer.row_shift;
  for (int row = range.top; row <= range.bottom; row += kWindow) {
    const LaneBits rows = first_lanes(kWindow * lesser(range.bottom - row + 1, kWindow));
    for (int column = range.left; column <= range.right; column += kWindow) {
      const LaneBits columns = 0x1111 * first_lanes(lesser(range.right - column + 1, kWindow));
      const Float bound = load_window(&buffer.bounds[(row << shift) + column], 1 << shift);
      for (const int lane : each_lane{~(nearness < bound).bits() & rows & columns}) {
        const int x = column + lane % kWindow, y = row + lane / kWindow;
        const int tile = (y << shift) + x;
        if (!buffer.slots[tile]) return true;
        ++canvas.work.tiles;
        const Int coverage = rect_coverage(rect, x * kTileWidth, y * kTileHeight);
        if ((blocks_at(buffer, tile).showing(coverage, nearness) != 0).bits()) return true;
      }
    }
  }
  return false;
}

using SeenPolygon = Polygon<Edges::kWidened>;

VISCULL_INLINE bool shows_in_tile(Canvas& canvas, const SeenPolygon& polygon, int tile,
                                  Witness& witness) {
  const DepthBuffer& buffer = canvas.buffer;
  const int shift = buffer.row_shift;
  const int x = (tile & ((1 << shift) - 1)) * kTileWidth, y = (tile >> shift) * kTileHeight;
  ++canvas.work.tiles;
  Int coverage = polygon.coverage(x, y);
  if (x + kTileWidth > buffer.width || y + kTileHeight > buffer.height) [[unlikely]] {
    coverage = coverage & rect_coverage({0, 0, buffer.width, buffer.height}, x, y);
  }
  const Float nearness = polygon.nearest_in_blocks(lane_columns<float, kBlockWidth>() + float(x),
                                                   lane_rows<float, kBlockHeight>() + float(y));
  const Int showing = blocks_at(buffer, tile).showing(coverage, nearness);
  const LaneBits blocks = (showing != 0).bits();
  if (!blocks) return false;

  int32_t pixels[kLanes];
  float nearnesses[kLanes];
  showing.store(pixels);
  nearness.store(nearnesses);
  const int block = lowest_bit(blocks);
  witness = {tile, block, pixels[block], nearnesses[block]};
  return true;
}

VISCULL_INLINE bool polygon_shows(Canvas& canvas, const SeenPolygon& polygon, Witness& witness) {
  const DepthBuffer& buffer = canvas.buffer;
  const TileRange range = TileRange::of(polygon.box());
  const int shift = buffer.row_shift;
  ++canvas.work.queries;
  if (!tiles_may_show(buffer, polygon.box(), polygon.all.nearest[polygon.lane])) return false;
  return any_window(polygon, range, shift,
                    [&](int first, const Float& x, const Float& y, const Spans& spans) {
                      const Float bound = load_window(&buffer.bounds[first], 1 << shift);
                      const Mask behind = polygon.nearest_in_tiles(x, y) < bound;
                      for (const int lane : each_lane{(spans.touches(x) & ~behind).bits()}) {
                        const int tile = first + (lane / kWindow << shift) + lane % kWindow;
                        if (shows_in_tile(canvas, polygon, tile, witness)) return true;
                      }
                      return false;
                    });
}

// Returns `lanes` from the first polygon that shows: those before it are hidden.
VISCULL_NOINLINE inline LaneBits skip_hidden(Canvas& canvas, const Polygons& polygons,
                                             LaneBits lanes, Witness& witness) {
  while (lanes && !polygon_shows(canvas, {polygons, lowest_bit(lanes)}, witness))
    lanes &= lanes - 1;
  return lanes;
}

}  // namespace viscull::VISCULL_ISA
