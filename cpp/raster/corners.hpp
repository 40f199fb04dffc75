// Places the corners of a source's faces in the image.
#pragma once

#include "raster/polygons.hpp"
#include "raster/sources.hpp"

namespace viscull::VISCULL_ISA {

// Dividing by w, then finding and evaluating an edge, takes under sixteen float32 roundings of
// image coordinates.
inline constexpr float kEdgeRounding = 16 * 0x1p-24f;

VISCULL_INLINE FloatPart least_of(const FloatPart (&at)[4]) {
  return min(min(at[0], at[1]), min(at[2], at[3]));
}
VISCULL_INLINE FloatPart most_of(const FloatPart (&at)[4]) {
  return max(max(at[0], at[1]), max(at[2], at[3]));
}

// Returns the lanes for which float32 is good enough, and which are clear of the near plane.
template <int corners, class Source>
VISCULL_INLINE LaneBits project(const View& view, const Source& source, Corners& out) {
  const float size = float(greater(view.width, view.height));
  const float across_error = source.rounding(kX) + source.rounding(kY) + size * source.rounding(kW);
  const Row depth_row = view.parallel ? kK : kW;
  const float clearance = float(view.near_band) + source.rounding(kNear);
  const bool may_cross_near = !(source.lower_bound(kNear) > clearance);

  LaneBits lanes = 0;
  for (int first = 0; first < source.faces.count; first += kNativeLanes) {
    FloatPart closest = 1.f, nearest = 1.f, farthest_out = size, unsound = 0.f;
    for (int corner = 0; corner < corners; ++corner) {
      FloatPart x = source.value(kX, corner, first), y = source.value(kY, corner, first);
      FloatPart nearness = source.value(depth_row, corner, first);
      if (!view.parallel) {
        closest = min(closest, nearness);
        nearness = 1.f / nearness;
        nearest = corner ? max(nearest, nearness) : nearness;
        x = x * nearness;
        y = y * nearness;
      }
      farthest_out = max(farthest_out, max(abs(x), abs(y)));
      unsound = fma(x + y, 0.f, unsound);  // a NaN slips through max, but not through this
      for (int place = corner; place < (corner + 1 < corners ? corner + 1 : 4); ++place) {
        x.store(out.x[place] + first);
        y.store(out.y[place] + first);
        nearness.store(out.nearness[place] + first);
      }
    }
    const FloatPart error = fma(farthest_out, kEdgeRounding, fma(nearest, across_error, unsound));
    const FloatPart nearness_error = source.rounding(depth_row) * nearest * nearest;
    error.store(out.error + first);
    nearness_error.store(out.nearness_error + first);

    // The last limit keeps the slope of depth finite on the thinnest sliver.
    MaskPart trusted =
        (closest > 0.f) & (error < kEdgeError) & (fma(nearest, 1e-6f, nearness_error) < 1e12f);
    for (int corner = 0; may_cross_near && corner < corners; ++corner) {
      trusted = trusted & (source.value(kNear, corner, first) > clearance);
    }
    lanes |= trusted.bits() << first;
  }
  return lanes & first_lanes(source.faces.count);
}

// The lanes whose face lies wholly outside one plane of the frustum.
template <class Source>
VISCULL_INLINE LaneBits outside_frustum(const Source& source, LaneBits lanes) {
  LaneBits outside = 0;
  for (int first = 0; lanes >> first; first += kNativeLanes) {
    for (const int row : {kNear, kX, kRight, kY, kBottom}) {
      if (!((lanes & ~outside) >> first & first_lanes(kNativeLanes))) break;
      const float beyond = -source.rounding(row);
      MaskPart all = source.value(row, 0, first) < beyond;
      for (int corner = 1; corner < (source.faces.pairs ? 4 : 3); ++corner)
        all = all & (source.value(row, corner, first) < beyond);
      outside |= all.bits() << first;
    }
  }
  return outside;
}

}  // namespace viscull::VISCULL_ISA
