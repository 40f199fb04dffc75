// The masked depth buffer of Hasselgren, Andersson and Akenine-Möller (2016), under a coarse level
// (Hi-Z). Every value is an inverse depth, and each pixel that it applies to is at least that near.
#pragma once

#include <cstdint>

#include "camera/view.hpp"
#include "support/buffer.hpp"

namespace viscull {

inline constexpr int kBlockWidth = 8, kBlockHeight = 4;
inline constexpr int kTileWidth = 32, kTileHeight = 16;
// The coarse level is read in "windows" of this many tiles each way, one tile per lane.
inline constexpr int kWindow = 4;

enum class MergeRule : uint8_t { kQuick, kAccurate };

// Sixteen blocks, row by row. Bit 8 * row + column of a mask is one pixel of its block.
struct alignas(64) Tile {
  float reference[kLanes];  // for the whole block
  float working[kLanes];    // for the pixels in the mask
  int32_t mask[kLanes];
};

// Tiles, with both ends included.
struct TileRange {
  int left, top, right, bottom;

  static VISCULL_INLINE TileRange of(const Rect& rect) {
    assert(0 <= rect.left && rect.left < rect.right && 0 <= rect.top && rect.top < rect.bottom);
    return {int(unsigned(rect.left) / kTileWidth), int(unsigned(rect.top) / kTileHeight),
            int(unsigned(rect.right - 1) / kTileWidth),
            int(unsigned(rect.bottom - 1) / kTileHeight)};
  }

  // Whether it is at most two by two.
  VISCULL_INLINE bool is_small() const { return ((right - left) | (bottom - top)) <= 1; }
};

// How far to the right of its pixels' centres each row of a tile is sampled. See sample_grid.hpp.
struct RowOffsets {
  alignas(64) float by_row[kTileHeight] = {};
  float reach = 0;  // the largest, either way
};

// Each tile has one coarse depth for all its pixels. Only a tile that an edge has crossed gets
// blocks too, from a pool, so clearing and large polygons touch a fiftieth of the memory.
struct DepthBuffer {
  RowOffsets offsets;
  int width = 0, height = 0;
  int row_shift = 0;  // a tile's index is row << row_shift | column
  float empty = 0;    // the inverse depth of a pixel where nothing is drawn
  // A hint: the queries to come are mostly farther than this, so nearer depths are worth no more.
  float frontier = kNearestInvDepth;
  Buffer<float> coarse_depth;
  // By tile: where its blocks are in the pool, or 0, whose blocks are always empty.
  Buffer<uint32_t> slots;
  Buffer<Tile> pool;
  uint32_t pool_used = 0;

  // The length of the arrays that are by tile, which is a multiple of sixteen.
  static size_t tile_count(int width, int height);

  // Makes sure that clearing to this size cannot fail, and keeps what is drawn.
  void reserve(int new_width, int new_height);
  void clear(int new_width, int new_height, bool parallel);

  // Writes height x width depths that no pixel lies beyond; infinity where nothing is drawn.
  void read_depth(float* image, size_t row_stride) const;

  VISCULL_INLINE Rect tile_rect(int tile) const {
    const int x = (tile & ((1 << row_shift) - 1)) * kTileWidth,
              y = (tile >> row_shift) * kTileHeight;
    return {x, y, x + kTileWidth, y + kTileHeight};
  }

  // Drawing goes on to the end of the last tile, so that blocks on the image's edge can become
  // full.
  VISCULL_INLINE int padded_width() const { return (width + kTileWidth - 1) & -kTileWidth; }
  VISCULL_INLINE int padded_height() const { return (height + kTileHeight - 1) & -kTileHeight; }
};

}  // namespace viscull
