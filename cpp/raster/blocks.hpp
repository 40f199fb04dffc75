// The sixteen blocks of one tile, one per lane.
#pragma once

#include "raster/depth_buffer.hpp"
#include "simd/lanes.hpp"

namespace viscull::VISCULL_ISA {

struct Blocks {
  Float reference, working;
  Int mask;

  static VISCULL_INLINE Blocks load(const Tile& tile, float bound) {
    return {max(Float::load(tile.reference), bound), Float::load(tile.working),
            Int::load(tile.mask)};
  }

  VISCULL_INLINE void store(Tile& tile) const {
    reference.store(tile.reference);
    working.store(tile.working);
    mask.store(tile.mask);
  }

  // The pixels of `coverage` at which something as near as `nearness` is not known to be hidden.
  VISCULL_INLINE Int showing(const Int& coverage, const Float& nearness) const {
    return unless(nearness < reference, coverage & ~only(nearness < working, mask));
  }

  // Notes that the pixels of `coverage` are at least as near as `nearness`.
  template <MergeRule rule>
  VISCULL_INLINE void merge(const Int& coverage, const Float& nearness) {
    const Int useful = only(nearness > reference, coverage);
    if constexpr (rule == MergeRule::kQuick) {
      merge_quickly(useful, nearness);
    } else {
      merge_accurately(useful, nearness);
    }
  }

 private:
  // The working layer is dropped when something far nearer arrives, as a new object has begun.
  VISCULL_INLINE void merge_quickly(const Int& coverage, const Float& nearness) {
    const Mask idle = coverage == 0;
    const Mask fresh = unless(idle, (nearness + reference > working + working) | (coverage == -1));
    const Int covered = unless(fresh, mask) | coverage;
    const Float merged = select(idle, working, select(fresh, nearness, min(working, nearness)));
    const Mask full = covered == -1;
    reference = select(full, merged, reference);
    working = select(full, kNearest, merged);
    mask = unless(full, covered);
  }

  // Of the three layers, the two that lie closest become one (Andersson and others, 2015).
  VISCULL_INLINE void merge_accurately(const Int& coverage, const Float& nearness) {
    const Mask idle = coverage == 0;
    const Mask alone =
        (mask == 0) | (working <= reference) | ((nearness >= working) & ((mask & ~coverage) == 0));
    const Mask leads = alone | (nearness > working);
    const Float front = select(leads, nearness, working);
    const Float back = select(alone, nearness, min(nearness, working));
    const Int front_mask = select(leads, coverage, mask);
    const Int covered = unless(alone, mask) | coverage;
    const Mask full = covered == -1;
    const Mask apart = full | (front - back > back - reference) | (covered == front_mask);
    const Mask emptied = front_mask == -1;
    reference = select(unless(idle, full), select(emptied, front, back), reference);
    working = select(idle, working, select(emptied, kNearest, select(apart, front, back)));
    mask = select(idle, mask, unless(emptied, select(apart, front_mask, covered)));
  }
};

// The masks of a tile's blocks, given how many pixels each of its rows leaves out at either end.
VISCULL_INLINE Int coverage_of(const Float& before, const Float& after, const Mask& rows) {
  return transpose_bytes(only(rows, bit_run(before, after)));
}

}  // namespace viscull::VISCULL_ISA
