// Gives each pixel to the nearest fragment. One tile at a time, so the depths never leave the
// cache.
#pragma once

#include "exact/sketch.hpp"
#include "raster/query.hpp"

namespace viscull::VISCULL_ISA {

// Appends a fragment with those of sixteen masks that are not empty, if any is.
VISCULL_INLINE void add_fragment(Picture& picture, Fragment fragment, const Int& masks) {
  if (!(fragment.blocks = uint16_t((masks != 0).bits()))) return;
  fragment.first_mask = uint32_t(picture.masks.size());
  picture.masks.make_room(kLanes);
  compress(reinterpret_cast<int32_t*>(picture.masks.end()), masks, fragment.blocks);
  picture.masks.resize(fragment.first_mask + count_lanes(fragment.blocks));
  picture.fragments.push(fragment);
}

class TileResolver {
 public:
  VISCULL_INLINE TileResolver(const DepthBuffer& buffer, const Sketch& sketch)
      : buffer_(buffer), sketch_(sketch), from_(sketch.picture) {
    for (Int& each : owners_) each = -1;
  }

  // The fragments must be those of one tile, in the order in which they were drawn.
  VISCULL_INLINE void draw(const Rect& place, const uint32_t* index, const uint32_t* end) {
    const Vec3& far = sketch_.far;
    const auto base = float(far[0] * (place.left + 0.5) + far[1] * (place.top + 0.5) + far[2]);
    for (int half = 0; half < kHalves; ++half)
      nearness_[half] = max(plane(half, base, float(far[0]), float(far[1])), buffer_.empty);

    for (; index != end; ++index) {
      const Fragment fragment = from_.fragments[*index];
      const float handicap = fragment.is_back ? -kBackHandicap : 0;
      const uint32_t* mask = &from_.masks[fragment.first_mask];
      for (const int block : each_lane{fragment.blocks}) {
        for (int part = 0; part < 2; ++part) {
          const int half = 2 * block + part;
          const Float z = min(
              max(plane(half, fragment.base, fragment.per_x, fragment.per_y), fragment.farthest),
              fragment.nearest);
          const Mask wins = mask_of(*mask >> kLanes * part & kAllLanes) &
                            (fma(abs(z), handicap, z) > nearness_[half]);
          nearness_[half] = select(wins, fma(abs(z), handicap + kLead, z), nearness_[half]);
          owners_[half] = select(wins, Int(int32_t(*index)), owners_[half]);
        }
        ++mask;
      }
    }
  }

  // Round the pixels that are not as near as the masked buffer has them; empty if there are none.
  // Its edges are not exact, so there it may have hidden something that shows.
  VISCULL_INLINE Rect belied(int tile, const Rect& place) const {
    Rect rect{place.right, place.bottom, place.left, place.top};
    const Tile& claims = buffer_.pool[buffer_.slots[tile]];
    for (int half = 0; half < kHalves; ++half) {
      const int block = half / 2, shift = half % 2 * kLanes;
      const Float z = fma(abs(nearness_[half]), 2 * kBackHandicap, nearness_[half]);
      const LaneBits short_of =
          (z < greater(claims.reference[block], buffer_.bounds[tile])).bits() |
          ((z < claims.working[block]).bits() & uint32_t(claims.mask[block]) >> shift);
      for (const int lane : each_lane{short_of}) {
        const int x = place.left + left_of(half) + lane % kBlockWidth,
                  y = place.top + top_of(half) + lane / kBlockWidth;
        if (x >= buffer_.width || y >= buffer_.height) continue;
        rect = {lesser(rect.left, x), lesser(rect.top, y), greater(rect.right, x + 1),
                greater(rect.bottom, y + 1)};
      }
    }
    return rect;
  }

  // Appends what the fragments have won among the pixels of `wanted`.
  VISCULL_INLINE void keep(const uint32_t* index, const uint32_t* end, const Int& wanted,
                           Picture& to) const {
    int32_t open[kLanes];
    wanted.store(open);
    for (; index != end; ++index) {
      Fragment fragment = from_.fragments[*index];
      const Int own = int32_t(*index);
      to.masks.make_room(kLanes);
      uint32_t* const first = to.masks.end();
      uint32_t* mask = first;
      LaneBits blocks = 0;
      int pixels = 0;
      for (const int block : each_lane{fragment.blocks}) {
        const uint32_t won = open[block] & ((owners_[2 * block] == own).bits() |
                                            (owners_[2 * block + 1] == own).bits() << kLanes);
        *mask = won;
        mask += won != 0;
        blocks |= LaneBits(won != 0) << block;
        pixels += count_lanes(won);
      }
      if (!blocks) continue;
      fragment.first_mask = uint32_t(to.masks.size());
      fragment.blocks = uint16_t(blocks);
      fragment.pixels = uint16_t(pixels);
      to.masks.extend(mask - first);
      to.fragments.push(fragment);
    }
  }

 private:
  // A vector holds two rows of a block.
  static constexpr int kHalves = 2 * kLanes;
  // In shares of the nearness. Both are above its rounding, and far below a tie. So of two faces in
  // one plane a front wins over a back, and else the first, without speckles.
  static constexpr float kBackHandicap = 0x1p-19f, kLead = 0x1p-20f;

  static VISCULL_INLINE int left_of(int half) { return half / 2 % 4 * kBlockWidth; }
  static VISCULL_INLINE int top_of(int half) { return half / 8 * kBlockHeight + half % 2 * 2; }

  static VISCULL_INLINE Float plane(int half, float base, float per_x, float per_y) {
    return fma(half_block_columns() + float(left_of(half)), per_x,
               fma(half_block_rows() + float(top_of(half)), per_y, base));
  }

  const DepthBuffer& buffer_;
  const Sketch& sketch_;
  const Picture& from_;
  Float nearness_[kHalves];
  Int owners_[kHalves];
};

// A counting sort, which keeps each tile's fragments in order.
VISCULL_INLINE void sort_by_tile(const DepthBuffer& buffer, Sketch& sketch) {
  const auto tile_of = [&](const Fragment& each) {
    return unsigned(each.y) / kTileHeight << buffer.row_shift | unsigned(each.x) / kTileWidth;
  };
  const Buffer<Fragment>& fragments = sketch.picture.fragments;
  Buffer<uint32_t>& ends = sketch.tile_ends;
  ends.resize(buffer.bounds.size());
  for (uint32_t& each : ends) each = 0;
  for (const Fragment& each : fragments) ++ends[tile_of(each)];
  uint32_t total = 0;
  for (uint32_t& each : ends) {
    total += each;
    each = total - each;
  }
  sketch.order.resize(total);
  for (uint32_t index = 0; index < total; ++index)
    sketch.order[ends[tile_of(fragments[index])]++] = index;
}

// Moves what shows of the sketch to `to`. With `in_doubt`, the sketch must be complete; the
// rectangles that are listed there are left out, and must be drawn again with nothing culled.
VISCULL_NOINLINE inline void resolve(const DepthBuffer& buffer, Sketch& sketch, Picture& to,
                                     Buffer<Rect>* in_doubt) {
  sort_by_tile(buffer, sketch);
  TileResolver resolver(buffer, sketch);
  const uint32_t* first = sketch.order.data();
  for (int tile = 0; tile < int(buffer.bounds.size()); ++tile) {
    const uint32_t* const end = sketch.order.data() + sketch.tile_ends[tile];
    const Rect place = buffer.tile_rect(tile);
    const bool has_claims = in_doubt && (buffer.slots[tile] || buffer.bounds[tile] > buffer.empty);
    if (first == end && !has_claims) continue;
    resolver.draw(place, first, end);
    Int wanted = -1;
    if (const Rect rect = has_claims ? resolver.belied(tile, place) : Rect{};
        rect.left < rect.right) {
      in_doubt->push(rect);
      wanted = ~rect_coverage(rect, place);
    }
    resolver.keep(first, end, wanted, to);
    first = end;
  }
  sketch.picture.clear();
}

inline void finish_sketch(const DepthBuffer& buffer, Sketch& sketch, Picture& to,
                          Buffer<Rect>& in_doubt) {
  resolve(buffer, sketch, to, &in_doubt);
}

}  // namespace viscull::VISCULL_ISA
