#include "exact/picture.hpp"

#include <algorithm>
#include <bit>

#include "support/bits.hpp"

namespace viscull {
namespace {

// Calls visit(x, y, mask), with each block's place in its tile.
template <class Visit>
void each_block(const Picture& picture, const Fragment& fragment, Visit visit) {
  const uint32_t* mask = &picture.masks[fragment.first_mask];
  for (const int block : each_lane{fragment.blocks})
    visit(block % 4 * kBlockWidth, block / 4 * kBlockHeight, *mask++);
}

// `value(fragment, x, y)` takes a pixel's place in its tile.
template <class T, class Value>
void paint(const Picture& picture, T* image, size_t width, Value value) {
  for (const Fragment fragment : picture.fragments) {
    T* const tile = image + fragment.y * width + fragment.x;
    each_block(picture, fragment, [&](int left, int top, uint32_t mask) {
      for (int y = top; mask; ++y, mask >>= kBlockWidth) {
        T* const row = tile + y * width + left;
        if (uint8_t(mask) == 0xff) {
          for (int x = 0; x < kBlockWidth; ++x) row[x] = value(fragment, left + x, y);
        } else {
          for (const int x : each_lane{uint8_t(mask)}) row[x] = value(fragment, left + x, y);
        }
      }
    });
  }
}

}  // namespace

void paint_objects(const Picture& picture, int32_t* image, size_t width) {
  paint(picture, image, width, [](const Fragment& each, int, int) { return int32_t(each.object); });
}

void paint_triangles(const Picture& picture, int32_t* image, size_t width) {
  paint(picture, image, width, [](const Fragment& each, int, int) { return each.triangle; });
}

void paint_depth(const Picture& picture, bool parallel, float* image, size_t width) {
  const auto nearness = [](const Fragment& each, int x, int y) {
    const float on_plane = each.base + each.per_y * float(y) + each.per_x * float(x);
    return lesser(greater(on_plane, each.farthest), each.nearest);
  };
  if (parallel)
    return paint(picture, image, width, [&](const auto&... at) { return -nearness(at...); });
  paint(picture, image, width, [&](const auto&... at) { return 1 / nearness(at...); });
}

Rect rect_of(const Picture& picture, const Fragment& fragment) {
  uint32_t columns = 0;
  int top = kTileHeight, bottom = 0;
  each_block(picture, fragment, [&](int x, int y, uint32_t mask) {
    columns |= uint32_t(uint8_t(mask | mask >> 8 | mask >> 16 | mask >> 24)) << x;
    top = std::min(top, y + std::countr_zero(mask) / kBlockWidth);
    bottom = std::max(bottom, y + kBlockHeight - std::countl_zero(mask) / kBlockWidth);
  });
  return {fragment.x + std::countr_zero(columns), fragment.y + top,
          fragment.x + int(std::bit_width(columns)), fragment.y + bottom};
}

}  // namespace viscull
