#include "raster/depth_buffer.hpp"

#include <algorithm>
#include <bit>

namespace viscull {

// Beyond any depth in a scene, yet finite when doubled.
constexpr float kEmptyParallel = -1e37f;

static unsigned tile_columns(int width) { return (width + kTileWidth - 1) / kTileWidth; }
static size_t tile_rows(int height) { return (height + kTileHeight - 1) / kTileHeight; }
static size_t pool_size(int width, int height) {
  return tile_rows(height) * tile_columns(width) + 1;
}
static int row_shift_for(int width) {
  return std::bit_width(std::max(tile_columns(width), unsigned(kWindow)) - 1);
}

size_t DepthBuffer::tile_count(int width, int height) {
  // Spare rows are needed, as a window may start at the last tile.
  return (tile_rows(height) + 2 * kWindow - 1) / kWindow * kWindow << row_shift_for(width);
}

void DepthBuffer::reserve(int new_width, int new_height) {
  const size_t count = tile_count(new_width, new_height);
  coarse_depth.reserve(count);
  slots.reserve(count);
  pool.reserve(pool_size(new_width, new_height));
}

void DepthBuffer::clear(int new_width, int new_height, bool parallel) {
  const size_t count = tile_count(new_width, new_height);
  coarse_depth.resize(count);
  slots.resize(count);
  pool.resize(pool_size(new_width, new_height));

  width = new_width;
  height = new_height;
  row_shift = row_shift_for(width);
  empty = parallel ? kEmptyParallel : 0;
  std::fill_n(coarse_depth.data(), count, empty);
  std::fill_n(slots.data(), count, 0);
  std::ranges::fill(pool[0].reference, empty);
  std::ranges::fill(pool[0].working, kNearestInvDepth);
  std::ranges::fill(pool[0].mask, 0);
  pool_used = 1;
  frontier = kNearestInvDepth;
}

void DepthBuffer::read_depth(float* image, size_t row_stride) const {
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const int index = y / kTileHeight << row_shift | x / kTileWidth;
      const Tile& tile = pool[slots[index]];
      const int block = y % kTileHeight / kBlockHeight * 4 + x % kTileWidth / kBlockWidth;
      float inv_depth = std::max(coarse_depth[index], tile.reference[block]);
      if (tile.mask[block] >> (y % kBlockHeight * kBlockWidth + x % kBlockWidth) & 1) {
        inv_depth = std::max(inv_depth, tile.working[block]);
      }
      const float depth = empty == 0 ? 1 / inv_depth : -inv_depth;
      image[y * row_stride + x] =
          inv_depth > empty ? depth : std::numeric_limits<float>::infinity();
    }
  }
}

}  // namespace viscull
