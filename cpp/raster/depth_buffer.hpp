// The masked depth buffer of Hasselgren, Andersson and Akenine-Möller (2016), under a coarse level.
// Every value is a nearness that the pixels it speaks for are sure to reach.
#pragma once

#include <cstdint>
#include <limits>

#include "support/buffer.hpp"

namespace viscull {

inline constexpr int kBlockWidth = 8, kBlockHeight = 4;
inline constexpr int kTileWidth = 32, kTileHeight = 16;
// The coarse level is read in windows of this many tiles each way, one tile per lane.
inline constexpr int kWindow = 4;

inline constexpr float kNearest = std::numeric_limits<float>::infinity();

enum class MergeRule : uint8_t { kQuick, kAccurate };

// Sixteen blocks, row by row. Bit 8 * row + column of a mask is one pixel of its block.
struct alignas(64) Tile {
  float reference[kLanes];  // for the whole block
  float working[kLanes];    // for the pixels in the mask
  int32_t mask[kLanes];
};

// Pixels from (left, top) up to but not including (right, bottom).
struct Rect {
  int32_t left, top, right, bottom;
};

// Tiles, with both ends included.
struct TileRange {
  int left, top, right, bottom;

  static VISCULL_INLINE TileRange of(const Rect& rect) {
    return {int(unsigned(rect.left) / kTileWidth), int(unsigned(rect.top) / kTileHeight),
            int(unsigned(rect.right - 1) / kTileWidth),
            int(unsigned(rect.bottom - 1) / kTileHeight)};
  }

  // At most two by two.
  VISCULL_INLINE bool is_small() const { return ((right - left) | (bottom - top)) <= 1; }
};

// Each tile has one bound for all its pixels. Only a tile that an edge has crossed gets blocks too,
// from a pool, so clearing and large polygons touch a fiftieth of the memory.
struct DepthBuffer {
  int width = 0, height = 0;
  int row_shift = 0;  // a tile's index is row << row_shift | column
  float empty = 0;    // the nearness of a pixel where nothing is drawn
  Buffer<float> bounds;
  Buffer<uint32_t> slots;  // where in the pool each tile's blocks are; slot 0 says nothing
  Buffer<Tile> pool;
  uint32_t pool_used = 0;

  void clear(int new_width, int new_height, bool parallel);

  // Writes height x width depths that no pixel lies beyond; infinity where nothing is drawn.
  void read_depth(float* image, size_t row_stride) const;

  VISCULL_INLINE Rect tile_rect(int tile) const {
    const int x = (tile & ((1 << row_shift) - 1)) * kTileWidth,
              y = (tile >> row_shift) * kTileHeight;
    return {x, y, x + kTileWidth, y + kTileHeight};
  }

  // Drawing goes on to the end of the last tile, so that its blocks can fill.
  VISCULL_INLINE int padded_width() const { return (width + kTileWidth - 1) & -kTileWidth; }
  VISCULL_INLINE int padded_height() const { return (height + kTileHeight - 1) & -kTileHeight; }
};

}  // namespace viscull
