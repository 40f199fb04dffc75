// One lane of a batch of polygons, measured against tiles.
#pragma once

#include "raster/blocks.hpp"
#include "raster/polygons.hpp"

namespace viscull::VISCULL_ISA {

// A polygon's extent on four rows of tiles, in the terms of Polygons::limit.
struct Spans {
  Float widest[2], narrowest[2];

  // Of the tiles that start at pixel columns `x`: those that it may touch, and those that it fills.
  VISCULL_INLINE Mask touches(const Float& x) const {
    return (widest[kLeftSide] < x + float(kTileWidth)) & (widest[kRightSide] < -x);
  }
  VISCULL_INLINE Mask fills(const Float& x) const {
    return (narrowest[kLeftSide] <= x) & (narrowest[kRightSide] <= -x - float(kTileWidth));
  }
};

// What a polygon hides may err a little either way, but where it is seen must not fall short.
enum class Edges { kAsDrawn, kWidened };

template <Edges edges>
struct Polygon {
  const Polygons& all;
  int lane;

  VISCULL_INLINE Rect box() const {
    return {all.left[lane], all.top[lane], all.right[lane], all.bottom[lane]};
  }

  // The pixels that it covers in the tile whose first pixel is (x, y).
  VISCULL_INLINE Int coverage(int x, int y) const {
    const Int rows = lane_numbers<int32_t>() + y;
    const Float at = to_float(rows);
    Float ends[2];
    for (int side = 0; side < 2; ++side) {
      ends[side] = max(max(edge(side, 0, at), all.limit[side][lane]),
                       max(edge(side, 1, at), edge(side, 2, at)));
    }
    return coverage_of(ends[kLeftSide] - float(x), ends[kRightSide] + (float(x) + kTileWidth),
                       unless(rows < all.top[lane], rows < all.bottom[lane]));
  }

  // `y` is the first pixel row of each lane's tile.
  VISCULL_INLINE Spans spans(const Float& y) const {
    Spans spans;
    for (int side = 0; side < 2; ++side) {
      Float widest = all.limit[side][lane], narrowest = widest;
      for (int index = 0; index < kEdgesPerSide; ++index) {
        const Float first = edge(side, index, y),
                    last = edge(side, index, y + float(kTileHeight - 1));
        widest = max(widest, min(first, last));
        narrowest = max(narrowest, max(first, last));
      }
      spans.widest[side] = widest;
      spans.narrowest[side] = narrowest;
    }
    const float top = float(all.top[lane]), bottom = float(all.bottom[lane]);
    const Mask whole_rows = (y >= top) & (y <= bottom - kTileHeight);
    spans.widest[kLeftSide] = select(y < bottom, spans.widest[kLeftSide], -kNoEdge);
    spans.narrowest[kLeftSide] = select(whole_rows, spans.narrowest[kLeftSide], -kNoEdge);
    return spans;
  }

  // Bounds on its nearness in the blocks whose first pixels are (x, y).
  VISCULL_INLINE Float farthest_in_blocks(const Float& x, const Float& y) const {
    return max(plane(x, y, all.far_base[lane]), all.farthest[lane]);
  }

  VISCULL_INLINE Float nearest_in_blocks(const Float& x, const Float& y) const {
    return min(plane(x, y, all.near_base[lane]), all.nearest[lane]);
  }

  // The same for tiles.
  VISCULL_INLINE Float farthest_in_tiles(const Float& x, const Float& y) const {
    return max(plane(x, y, all.far_base[lane] + (across_tile() - spread_in_tile())),
               all.farthest[lane]);
  }

  VISCULL_INLINE Float nearest_in_tiles(const Float& x, const Float& y) const {
    return min(plane(x, y, all.near_base[lane] + (across_tile() + spread_in_tile())),
               all.nearest[lane]);
  }

 private:
  // From a tile's first block to midway between its first and last.
  static constexpr float kMiddleX = (kTileWidth - kBlockWidth) / 2,
                         kMiddleY = (kTileHeight - kBlockHeight) / 2;

  VISCULL_INLINE float across_tile() const {
    return all.per_x[lane] * kMiddleX + all.per_y[lane] * kMiddleY;
  }

  VISCULL_INLINE float spread_in_tile() const {
    return magnitude(all.per_x[lane]) * kMiddleX + magnitude(all.per_y[lane]) * kMiddleY;
  }

  VISCULL_INLINE Float plane(const Float& x, const Float& y, float base) const {
    return fma(x, all.per_x[lane], fma(y, all.per_y[lane], base));
  }

  VISCULL_INLINE Float edge(int side, int index, const Float& y) const {
    const float slope = all.slope[side][index][lane];
    float offset = all.offset[side][index][lane];
    if constexpr (edges == Edges::kWidened) offset -= all.error[lane] * (1 + magnitude(slope));
    return fma(y, slope, offset);
  }
};

}  // namespace viscull::VISCULL_ISA
