#pragma once

#include "frame/scratch.hpp"
#include "simd/lanes.hpp"

namespace viscull::VISCULL_ISA {

// Parts of objects that are known to be visible. Drawing one serves only to hide other things, so
// it waits here until a query looks where it lies.
class Shelf {
 public:
  VISCULL_INLINE explicit Shelf(Scratch& scratch) : rows_(scratch.shelf) {}

  VISCULL_INLINE bool full() const { return count_ == kShelfSize; }

  VISCULL_INLINE void add(const Group& group, uint32_t child) {
    set(count_++, group, child % kLanes, group.candidate, child);
  }

  // Removes and returns the nearest child that overlaps `rect`, may be nearer than `nearness`, and
  // is no part of the candidate `except`. kNothing if there is none.
  VISCULL_INLINE uint32_t take(const Rect& rect, float nearness, uint32_t except) {
    int best = -1;
    for (int first = 0; first < count_; first += kLanes) {
      const ShelfRow& row = rows_[first / kLanes];
      const Mask overlaps = (Int::load(row.left) < rect.right) &
                            (Int::load(row.right) > rect.left) &
                            (Int::load(row.top) < rect.bottom) & (Int::load(row.bottom) > rect.top);
      const Mask useful = unless(Int::load(row.candidate) == int32_t(except),
                                 overlaps & (Float::load(row.nearness) > nearness));
      for (const int lane :
           each_lane{useful.bits() & first_lanes(lesser(count_ - first, kLanes))}) {
        best = row.nearness[lane] > nearness ? first + lane : best;
        nearness = greater(row.nearness[lane], nearness);
      }
    }
    if (best < 0) return kNothing;

    const uint32_t child = rows_[best / kLanes].child[best % kLanes];
    const ShelfRow& last = rows_[--count_ / kLanes];
    const int lane = count_ % kLanes;
    set(best, last, lane, last.candidate[lane], last.child[lane]);
    return child;
  }

 private:
  VISCULL_INLINE void set(unsigned place, const Footprints& from, int lane, uint32_t candidate,
                          uint32_t child) {
    ShelfRow& row = rows_[place / kLanes];
    row.copy(place % kLanes, from, lane);
    row.candidate[place % kLanes] = int32_t(candidate);
    row.child[place % kLanes] = child;
  }

  ShelfRow* rows_;
  int count_ = 0;
};

}  // namespace viscull::VISCULL_ISA
