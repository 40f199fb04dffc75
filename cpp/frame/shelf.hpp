#pragma once

#include "frame/scratch.hpp"
#include "simd/lanes.hpp"

namespace viscull::VISCULL_ISA {

// Parts of objects that are known to be visible. Drawing one serves only to hide other things, so
// it waits here until a query looks where it lies. The image must be at most 4096 pixels each way.
class Shelf {
 public:
  VISCULL_INLINE explicit Shelf(Scratch& scratch)
      : groups_(scratch.groups), children_(scratch.shelf_children), cells_(scratch.shelf_cells) {
    children_.clear();
    cells_.clear();
  }

  VISCULL_INLINE size_t size() const { return children_.size(); }

  VISCULL_INLINE void add(uint32_t child) {
    const Rect rect = groups_[child / kLanes].rect(child % kLanes);
    cells_.reserve(size() + 2 * kLanes);
    cells_.push(pack(rect.left, rect.top, rect.right - 1, rect.bottom - 1));
    children_.push(child);
  }

  VISCULL_INLINE uint32_t take_any() { return remove(size() - 1); }

  // Removes and returns the nearest child that overlaps `rect`, may be nearer than `nearness`, and
  // is no part of the candidate `except`. kNothing if there is none. `rect` lies within one tile.
  VISCULL_INLINE uint32_t take(const Rect& rect, float nearness, uint32_t except) {
    // One subtraction compares four bytes: each keeps its top bit if it did not borrow.
    const auto top_bits = int32_t(0x80808080);
    const Int wanted = pack(rect.left, rect.top, rect.left, rect.top) | top_bits;
    const auto matches = [&](int first) {
      return (((wanted - Int::load(&cells_[first])) & top_bits) == top_bits).bits();
    };
    const int count = int(size());
    int best = -1;
    for (int first = 0; first < count; first += 2 * kLanes) {
      for (const int lane : each_lane{matches(first) | matches(first + kLanes) << kLanes}) {
        if (first + lane >= count) break;
        const uint32_t child = children_[first + lane];
        const Group& group = groups_[child / kLanes];
        const Rect at = group.rect(child % kLanes);
        const bool is_better = (at.left < rect.right) & (at.right > rect.left) &
                               (at.top < rect.bottom) & (at.bottom > rect.top) &
                               (group.candidate != except) &
                               (group.nearness[child % kLanes] > nearness);
        best = is_better ? first + lane : best;
        nearness = is_better ? group.nearness[child % kLanes] : nearness;
      }
    }
    return best < 0 ? kNothing : remove(best);
  }

 private:
  // In cells of 32 pixels. The last two count down, so that all four compare the same way.
  static VISCULL_INLINE int32_t pack(int left, int top, int right, int bottom) {
    return left >> 5 | top >> 5 << 8 | (127 - (right >> 5)) << 16 | (127 - (bottom >> 5)) << 24;
  }

  VISCULL_INLINE uint32_t remove(size_t index) {
    const uint32_t child = children_[index];
    children_[index] = children_.pop();
    cells_[index] = cells_.pop();
    return child;
  }

  const Buffer<Group>& groups_;
  Buffer<uint32_t>& children_;
  Buffer<int32_t>& cells_;
};

}  // namespace viscull::VISCULL_ISA
