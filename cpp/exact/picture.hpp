// An image as the pixels that each triangle has in each tile. Counts and boxes come straight from
// these, so the arrays of two million pixels are made only if someone asks for them.
#pragma once

#include <span>

#include "raster/depth_buffer.hpp"

namespace viscull {

struct Fragment {
  int32_t x, y;         // the tile's first pixel
  uint32_t first_mask;  // one follows for each of its blocks, as in Tile::mask
  uint16_t blocks;      // one bit each
  uint16_t pixels : 15, is_back : 1;
  // Nearness, from the tile's first pixel, and its limits.
  float base, per_x, per_y, farthest, nearest;
  uint32_t object;
  int32_t triangle;
};

struct Picture {
  Buffer<Fragment> fragments;
  Buffer<uint32_t> masks;

  VISCULL_INLINE void clear() {
    fragments.clear();
    masks.clear();
  }
};

// These take a picture whose fragments do not overlap, and leave the other pixels as they are.
void paint_objects(const Picture& picture, int32_t* image, size_t width);
void paint_triangles(const Picture& picture, int32_t* image, size_t width);
void paint_depth(const Picture& picture, bool parallel, float* image, size_t width);

// Round the fragment's pixels.
Rect rect_of(const Picture& picture, const Fragment& fragment);

}  // namespace viscull
