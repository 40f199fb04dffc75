// A depth buffer with a value for each pixel, as in the baseline of Hasselgren and others (2016).
#pragma once

#include "raster/canvas.hpp"

namespace viscull {

struct FullBuffer {
  static constexpr int kSquare = 8, kTilePixels = kTileWidth * kTileHeight;

  // Nearness, in the tiles and blocks of the canvas's own buffer, which stays empty.
  Buffer<float> pixels;
  // The farthest in each square of 8 x 8 pixels, row by row.
  Buffer<float> squares;
  int columns, squares_per_row;  // the first is of tiles

  void clear(const DepthBuffer& like);

  VISCULL_INLINE size_t first_pixel(const Rect& tile) const {
    return size_t(tile.top / kTileHeight * columns + tile.left / kTileWidth) * kTilePixels;
  }
};

}  // namespace viscull
