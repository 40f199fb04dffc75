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
  VISCULL_INLINE void draw(int tile, const uint32_t* first, const uint32_t* end) {
    place_ = buffer_.tile_rect(tile);
    claims_ = blocks_at(buffer_, tile);
    const Vec3& line = sketch_.far;
    const Plane far{float(dot(line, {place_.left + 0.5, place_.top + 0.5, 1})), float(line[0]),
                    float(line[1])};
    hard_ = hard_blocks(far, first, end);
    for (const int block : each_lane{hard_}) {
      for (const int half : {2 * block, 2 * block + 1})
        nearness_[half] = max(far.in_half(half), buffer_.empty);
    }

    for (const uint32_t* index = first; hard_ && index != end; ++index) {
      const Fragment fragment = from_.fragments[*index];
      const Plane plane{fragment.base, fragment.per_x, fragment.per_y};
      const float handicap = fragment.is_back ? -kBackHandicap : 0;
      for (const int block : each_lane{fragment.blocks & hard_}) {
        const uint32_t mask =
            from_.masks[fragment.first_mask + count_lanes(fragment.blocks & first_lanes(block))];
        for (int part = 0; part < 2; ++part) {
          const int half = 2 * block + part;
          const Float z = min(max(plane.in_half(half), fragment.farthest), fragment.nearest);
          const Mask wins = mask_of(mask >> kLanes * part & kAllLanes) &
                            (fma(abs(z), handicap, z) > nearness_[half]);
          nearness_[half] = select(wins, fma(abs(z), handicap + kLead, z), nearness_[half]);
          owners_[half] = select(wins, Int(int32_t(*index)), owners_[half]);
        }
      }
    }
  }

  // Round the pixels that are not as near as the masked buffer has them; empty if there are none.
  // Its edges are not exact, so there it may have hidden something that shows.
  VISCULL_INLINE Rect belied() const {
    Rect rect{place_.right, place_.bottom, place_.left, place_.top};
    Tile claims;
    claims_.store(claims);
    for (const int block : each_lane{hard_}) {
      for (const int half : {2 * block, 2 * block + 1}) {
        const Float z = fma(abs(nearness_[half]), 2 * kBackHandicap, nearness_[half]);
        const LaneBits short_of = (z < claims.reference[block]).bits() |
                                  ((z < claims.working[block]).bits() &
                                   uint32_t(claims.mask[block]) >> half % 2 * kLanes);
        for (const int lane : each_lane{short_of}) {
          const int x = place_.left + left_of(half) + lane % kBlockWidth,
                    y = place_.top + top_of(half) + lane / kBlockWidth;
          if (x >= buffer_.width || y >= buffer_.height) continue;
          rect = {lesser(rect.left, x), lesser(rect.top, y), greater(rect.right, x + 1),
                  greater(rect.bottom, y + 1)};
        }
      }
    }
    return rect;
  }

  // Appends what the fragments have won among the pixels of `wanted`.
  VISCULL_INLINE void keep(const uint32_t* index, const uint32_t* end, const Int& wanted,
                           Picture& to) const {
    for (; index != end; ++index) {
      Fragment fragment = from_.fragments[*index];
      Int won = masks_of(fragment) & wanted;
      const Int own = int32_t(*index);
      for (const int block : each_lane{fragment.blocks & hard_}) {
        const auto owned = int32_t((owners_[2 * block] == own).bits() |
                                   (owners_[2 * block + 1] == own).bits() << kLanes);
        won = select(mask_of(1 << block), won & owned, won);
      }
      const LaneBits whole = (won == -1).bits();
      int32_t masks[kLanes];
      won.store(masks);
      int pixels = kBlockWidth * kBlockHeight * count_lanes(whole);
      for (const int block : each_lane{(won != 0).bits() & ~whole})
        pixels += count_lanes(masks[block]);
      fragment.pixels = uint16_t(pixels);
      add_fragment(to, fragment, won);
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

  // Nearness, from the tile's first pixel.
  struct Plane {
    float base, per_x, per_y;

    VISCULL_INLINE Float in_half(int half) const {
      return fma(half_block_columns() + float(left_of(half)), per_x,
                 fma(half_block_rows() + float(top_of(half)), per_y, base));
    }

    // The least in each block, or with a `sign` of -1 the greatest.
    VISCULL_INLINE Float in_blocks(float sign) const {
      const float corner = base + sign * (lesser(sign * per_x, 0.f) * (kBlockWidth - 1) +
                                          lesser(sign * per_y, 0.f) * (kBlockHeight - 1));
      return fma(lane_columns<float, kBlockWidth>(), per_x,
                 fma(lane_rows<float, kBlockHeight>(), per_y, corner));
    }
  };

  VISCULL_INLINE Int masks_of(const Fragment& fragment) const {
    return expand(reinterpret_cast<const int32_t*>(&from_.masks[fragment.first_mask]),
                  fragment.blocks);
  }

  // Those that need a depth for each pixel. In most, no fragments overlap, and they plainly lie
  // before the far plane and bear the masked buffer out.
  VISCULL_INLINE LaneBits hard_blocks(const Plane& far, const uint32_t* index,
                                      const uint32_t* end) const {
    const Float limit = max(far.in_blocks(-1), buffer_.empty);
    Int covered = 0, contested = 0;
    Int owed = only(claims_.reference > buffer_.empty, Int(-1)), owed_nearer = claims_.mask;
    for (; index != end; ++index) {
      const Fragment& fragment = from_.fragments[*index];
      const Int masks = masks_of(fragment);
      const Float least =
          max(Plane{fragment.base, fragment.per_x, fragment.per_y}.in_blocks(1), fragment.farthest);
      contested = contested | select(least > limit, masks & covered, masks);
      covered = covered | masks;
      owed = owed & ~only(least >= claims_.reference, masks);
      owed_nearer = owed_nearer & ~only(least >= claims_.working, masks);
    }
    return ((contested | owed | owed_nearer) != 0).bits();
  }

  const DepthBuffer& buffer_;
  const Sketch& sketch_;
  const Picture& from_;
  Rect place_;
  Blocks claims_;
  LaneBits hard_;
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
    resolver.draw(tile, first, end);
    Int wanted = -1;
    if (const Rect rect = has_claims ? resolver.belied() : Rect{}; rect.left < rect.right) {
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
