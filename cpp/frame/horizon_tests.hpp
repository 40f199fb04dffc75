// Filling the horizon table, and holding boxes against it.
#pragma once

#include "bvh/tree.hpp"
#include "frame/horizon_table.hpp"
#include "simd/lanes.hpp"

namespace viscull::VISCULL_ISA {

// Writes `count` heights of a line with half as many vertices, which is nowhere above the other.
// Its vertex i is the other's 2 * i + 2. There must be room for one more.
inline void halve_skyline(const float* __restrict from, int count, float* __restrict to) {
  for (int index = 0; index <= count; ++index)
    to[index] = greater((from[2 * index] + from[2 * index + 2]) / 2 - from[2 * index + 1], 0.f);
  for (int index = 0; index < count; ++index)
    to[index] = from[2 * index + 2] - greater(to[index], to[index + 1]);
}

// Writes the greater of `before` and the skyline's least slope in each of `count` sectors.
inline void raise_horizon(const Skyline& line, int count, const float* before, float* after) {
  for (int first = 0; first < count; first += kLanes) {
    const Float place = fma(lane_numbers<float>() + float(first), line.step, line.start);
    const Int index = to_int(place);
    const Float a = load_nearby(line.heights, index), b = load_nearby(line.heights + 1, index),
                c = load_nearby(line.heights + 2, index);
    // In this form, a vertex with no ground cannot cancel its neighbour's height.
    const auto between = [](const Float& from, const Float& to, const Float& share) {
      return fma(to, share, from * (1.f - share));
    };
    const Float from = place - to_float(index), to = from + line.step;
    const Float onward = select(to > 1.f, min(b, between(b, c, to - 1.f)), between(a, b, to));
    const Float slope = (min(between(a, b, from), onward) - line.eye_height) * line.per_distance;
    max(slope, Float::load(before + first)).store(after + first);
  }
}

// Where boxes lie in the table. They are given on the grid, about the eye.
struct Bearings {
  Float nearest, farthest;
  Int ring;           // the last that is wholly before the box
  Float first, last;  // whole numbers: the table's columns
  Mask is_known;      // if not, the box is round the eye or across the table's seam

  VISCULL_INLINE Bearings(const HorizonTable& table, const Float* lo, const Float* hi) {
    nearest = max(max(max(lo[0], -hi[0]), max(lo[1], -hi[1])), 0.f);
    farthest = max(max(-lo[0], hi[0]), max(-lo[1], hi[1]));
    // The share is for depths that tie, and the constant for the rounding of the sum.
    const auto [offset, offset_bits, shift] = table.scale;
    const Float short_of = max(fma(nearest, 1 - 0x1p-14f, offset - 0x1p-14f), offset);
    ring = min((float_bits(short_of) - offset_bits) >> shift, table.rings - 1);

    const Mask right = lo[0] > 0.f, left = hi[0] < 0.f, over = lo[1] > 0.f, under = hi[1] < 0.f;
    const Float x = select(right, lo[0], hi[0]), y = select(over, lo[1], hi[1]);
    const Float from = column(table, select(over, hi[0], select(under, lo[0], x)),
                              select(right, lo[1], select(left, hi[1], y)));
    const Float to = column(table, select(over, lo[0], select(under, hi[0], x)),
                            select(right, hi[1], select(left, lo[1], y)));
    // Float32 places a box, and the ground, to far better than this share of a sector.
    constexpr float kRounding = 0x1p-8f;
    is_known = (ring > 0) & (from - kRounding <= to) & (farthest < 1e30f);
    if (table.width == kSectors)
      is_known = is_known & (from > kRounding) & (to < kSectors - kRounding);
    const auto whole = [&](const Float& at) {
      return to_float(to_int(only(is_known, min(max(at, 0.f), table.width - 1.f))));
    };
    first = whole(from - kRounding);
    last = whole(to + kRounding);
  }

  // The height at which the boxes would be under rays of these slopes.
  VISCULL_INLINE Float under(const Float& slope) const {
    return slope * select(slope > 0.f, nearest, farthest);
  }

 private:
  // The seam is behind the view.
  static VISCULL_INLINE Float column(const HorizonTable& table, const Float& x, const Float& y) {
    const Mask is_level = abs(x) >= abs(y);
    const Float ahead = select(is_level, x, y), aside = select(is_level, y, -x);
    const Float side = unless(is_level, Float(1)) + only(ahead < 0.f, Float(2));
    const Float sector =
        fma(side, kSideSectors, fma(aside / ahead, kSideSectors / 2, kSideSectors / 2));
    const float seam = float((table.width - kSectors) / 2);
    const Float at = sector - float(table.first_sector);
    return at + only(at < seam, Float(kSectors)) - only(at >= seam + kSectors, Float(kSectors));
  }
};

// An object over more sectors than this is looked up in each of them.
inline constexpr float kWide = 8;
// A subtree whose foot is over the horizon is not opened, if it is under so many cells deep and
// that is under this share of its distance. So denser plants cost little more.
inline constexpr float kShallow = 5, kShallowShare = 0.1f;

struct Verdict {
  LaneBits hidden;
  LaneBits clear;  // those in which little is likely to be hidden
  Float sunk;      // how much of each box's height is hidden
};

// The least of a ring's slopes in each of some lanes' sectors.
VISCULL_NOINLINE inline Float least_slopes(const HorizonTable& table, const Bearings& bearings,
                                           LaneBits lanes, const Float& otherwise) {
  int32_t firsts[kLanes], counts[kLanes];
  float slopes[kLanes];
  (bearings.ring * table.width + to_int(bearings.first)).store(firsts);
  to_int(bearings.last - bearings.first + 1.f).store(counts);
  otherwise.store(slopes);
  for (const int lane : each_lane{lanes}) {
    const float* row = table.slopes + firsts[lane];
    Float lowest = row[0];
    for (int done = 0; done < counts[lane]; done += kLanes) {
      const Mask is_within = lane_numbers<int32_t>() < counts[lane] - done;
      lowest = select(is_within, min(lowest, Float::load(row + done)), lowest);
    }
    slopes[lane] = least(lowest);
  }
  return Float::load(slopes);
}

VISCULL_INLINE Verdict behind_horizon(const HorizonTable& table, const Node& node, LaneBits lanes) {
  Float lo[3], hi[3];
  for (int index = 0; index < 3; ++index) {
    const int axis = table.lattice.axis(index);
    const float offset = float(node.origin[axis] - table.eye[axis]);
    const float scale = index < 2 ? 1 / float(table.lattice.cell[index]) : 1;
    const Float center = Float::load(node.center[axis]) + offset;
    // The boxes' padding covers the rounding that goes with their size, and this the rest.
    const Float extent = Float::load(node.extent[axis]) + 0x1p-21f * magnitude(offset);
    lo[index] = (center - extent) * scale;
    hi[index] = (center + extent) * scale;
  }
  const Bearings bearings(table, lo, hi);
  lanes &= bearings.is_known.bits();

  // Two values cover a box, at the first level whose values are as wide as it is.
  constexpr float kWidest = 1 << (kHorizonLevels - 1);
  const Float breadth = bearings.last - bearings.first;
  const Int exponent = float_bits(max(2.f * min(breadth, kWidest) - 1.f, 1.f)) & 0x7f800000;
  const Float shrink = float_from_bits((254 << 23) - exponent);
  const float size = float(2 * table.rings * table.width);
  const Float start = fma(to_float(bearings.ring), float(table.width), -size);
  const auto value_at = [&](const Float& column) {
    return gather(table.slopes, to_int(fma(start + column, shrink, size)));
  };
  const Float ends[] = {value_at(bearings.first), value_at(bearings.last)};
  Float slope = min(ends[0], ends[1]);

  // That may take in four times a box's sectors. Few objects are so wide that it matters.
  if (const LaneBits wide =
          lanes & ((breadth > kWidest).bits() | ((breadth > kWide).bits() & node.leaves &
                                                 ~(hi[2] < bearings.under(slope)).bits())))
    slope = least_slopes(table, bearings, wide, slope);
  const Float level = bearings.under(slope);
  const Mask is_small =
      bearings.farthest - bearings.nearest < min(kShallowShare * bearings.nearest, kShallow);
  return {lanes & (hi[2] < level).bits(),
          lanes & (is_small & (lo[2] > bearings.under(max(ends[0], ends[1])))).bits(),
          only(mask_of(lanes), max(level - lo[2], 0.f))};
}

}  // namespace viscull::VISCULL_ISA
