// Turns the sixteen faces of a packet into polygons, one per lane.
#pragma once

#include "raster/depth_buffer.hpp"
#include "raster/polygons.hpp"
#include "raster/projection.hpp"
#include "scene/packet.hpp"
#include "simd/lanes.hpp"

namespace viscull::VISCULL_ISA {

// A row's value takes six float32 roundings: of its factors, of the offsets, and four in the sum.
inline constexpr float kRowRounding = 6 * 0x1p-24f;
// Dividing by w, then finding and evaluating an edge, takes under sixteen on image coordinates.
inline constexpr float kEdgeRounding = 16 * 0x1p-24f;

class PacketSetup {
 public:
  VISCULL_INLINE PacketSetup(const View& view, const DepthBuffer& buffer,
                             const Projection& projection, bool mirrored, const Packet& packet)
      : view_(view),
        buffer_(buffer),
        packet_(packet),
        rows_(projection.about(packet.origin)),
        counter_clockwise_(view.counter_clockwise != mirrored) {}

  // Places the corners in the image. Returns the lanes for which float32 is good enough.
  VISCULL_INLINE LaneBits project() {
    const float size = float(greater(view_.width, view_.height));
    const Row depth_row = view_.parallel ? kK : kW;
    for (int corner = 0; corner < 4; ++corner) {
      x_[corner] = value(kX, corner);
      y_[corner] = value(kY, corner);
      z_[corner] = value(depth_row, corner);
    }
    error_ = greater(rounding(kX), rounding(kY)) + size * rounding(kW);
    z_error_ = rounding(depth_row);
    Mask trusted = Mask::from_bits(first_lanes(packet_.count));
    if (!view_.parallel) {
      trusted = trusted & (min(min(z_[0], z_[1]), min(z_[2], z_[3])) > 0.f);
      for (int corner = 0; corner < 4; ++corner) {
        z_[corner] = 1.f / z_[corner];
        x_[corner] = x_[corner] * z_[corner];
        y_[corner] = y_[corner] * z_[corner];
      }
      const Float nearest = max(max(z_[0], z_[1]), max(z_[2], z_[3]));
      error_ = error_ * nearest;
      z_error_ = z_error_ * nearest * nearest;
    }
    Float farthest_out = size;
    for (int corner = 0; corner < 4; ++corner) {
      farthest_out = max(farthest_out, max(abs(x_[corner]), abs(y_[corner])));
    }
    error_ = fma(farthest_out, kEdgeRounding, error_);
    // The second limit keeps the slope of depth finite on the thinnest sliver.
    trusted = trusted & (error_ < kEdgeError) & (z_error_ < 1e12f);

    const float clearance = float(view_.near_band) + rounding(kNear);
    if (!(rows_.column[3][kNear] - spread(kNear) > clearance)) {
      for (int corner = 0; corner < 4; ++corner)
        trusted = trusted & (value(kNear, corner) > clearance);
    }
    return trusted.bits();
  }

  // Those of `lanes` whose face is not wholly outside one plane of the frustum.
  VISCULL_INLINE LaneBits in_frustum(LaneBits lanes) const {
    for (int row = kX; row <= kNear && lanes; ++row) {
      const float beyond = -rounding(row);
      Mask outside = value(row, 0) < beyond;
      for (int corner = 1; corner < 4; ++corner) outside = outside & (value(row, corner) < beyond);
      lanes &= ~outside.bits();
    }
    return lanes;
  }

  // Sets up whole faces. `folded` gets the pairs that cannot be drawn as one quad.
  VISCULL_INLINE Roles whole_faces(LaneBits lanes, Polygons& out, LaneBits& folded) const {
    return set_up<0, 1, 2, 3>(lanes, out, folded);
  }

  // Sets up the first or the second triangle of pairs.
  VISCULL_NOINLINE Roles half_faces(int half, LaneBits lanes, Polygons& out) const {
    LaneBits none = 0;
    return half ? set_up<0, 2, 3, 3>(lanes, out, none) : set_up<0, 1, 2, 2>(lanes, out, none);
  }

 private:
  VISCULL_INLINE Float value(int row, int corner) const {
    Float sum = rows_.column[3][row];
    for (int axis = 0; axis < 3; ++axis) {
      sum = fma(Float::load(packet_.row(corner, axis)), rows_.column[axis][row], sum);
    }
    return sum;
  }

  // The most by which a row differs between the packet's origin and any corner.
  VISCULL_INLINE float spread(int row) const {
    float sum = 0;
    for (int axis = 0; axis < 3; ++axis)
      sum += magnitude(rows_.column[axis][row]) * packet_.extent[axis];
    return sum;
  }

  VISCULL_INLINE float rounding(int row) const {
    return kRowRounding * (magnitude(rows_.column[3][row]) + spread(row));
  }

  template <int... corners>
  VISCULL_INLINE Roles set_up(LaneBits lanes, Polygons& out, LaneBits& folded) const {
    static constexpr int kCorners[] = {corners...};
    const Float x[] = {x_[corners]...}, y[] = {y_[corners]...}, z[] = {z_[corners]...};
    lanes &= set_box(x, y, out);
    if (!lanes) return {};

    Float dx[4], dy[4];
    for (int edge = 0; edge < 4; ++edge) {
      dx[edge] = x[(edge + 1) % 4] - x[edge];
      dy[edge] = y[(edge + 1) % 4] - y[edge];
    }
    const Float area = (x[2] - x[0]) * (y[3] - y[1]) - (x[3] - x[1]) * (y[2] - y[0]);
    LaneBits pairs = 0, dented = 0;
    if (kCorners[2] != kCorners[3] && (pairs = lanes & packet_.pairs)) {
      const auto turn = [&](int from, int to) {
        return times_sign(dx[from] * dy[to] - dx[to] * dy[from], area);
      };
      dented = pairs & (min(min(turn(0, 1), turn(1, 2)), min(turn(2, 3), turn(3, 0))) < 0.f).bits();
    }
    const LaneBits front = (area < 0.f).bits() ^ (counter_clockwise_ ? 0 : kAllLanes);
    folded = dented;
    lanes &= ~dented & (front | packet_.back_seen);
    if (!lanes) return {};

    folded |= set_depth(x, y, z, area, out) & lanes & pairs;
    lanes &= ~folded;
    set_edges(x, y, dx, dy, area, out);
    // What is thinner than the overlap would hide far more than it covers.
    const Float girth = abs(x[2] - x[0]) + abs(y[2] - y[0]) + abs(x[3] - x[1]) + abs(y[3] - y[1]);
    const LaneBits solid = lanes & (abs(area) > girth * kOverlap).bits();
    return {lanes, solid & ((front & packet_.opaque) | (~front & packet_.back_hides))};
  }

  // Returns the lanes whose box holds a pixel centre.
  VISCULL_INLINE LaneBits set_box(const Float* x, const Float* y, Polygons& out) const {
    const auto first = [&](const Float* at) {
      return to_int(max(min(min(at[0], at[1]), min(at[2], at[3])) + (0.5f - error_), 0.f));
    };
    const auto end = [&](const Float* at, int size) {
      return to_int(min(max(max(at[0], at[1]), max(at[2], at[3])) + (0.5f + error_), float(size)));
    };
    const Int left = first(x), right = end(x, buffer_.padded_width());
    const Int top = first(y), bottom = end(y, buffer_.padded_height());
    left.store(out.left);
    top.store(out.top);
    right.store(out.right);
    bottom.store(out.bottom);
    to_float(left).store(out.limit[kLeftSide]);
    (-to_float(right)).store(out.limit[kRightSide]);
    error_.store(out.error);
    return ((left < right) & (top < bottom) & (left < view_.width) & (top < view_.height)).bits();
  }

  // Fits a plane to the diagonals, and widens it by however much it misses the corners: that covers
  // a fold and the rounding of a sliver alike. Returns the lanes where it misses by too much.
  VISCULL_INLINE LaneBits set_depth(const Float* x, const Float* y, const Float* z,
                                    const Float& area, Polygons& out) const {
    const Float scale = times_sign(1.f / max(abs(area), 1e-9f), area);
    const Float along = (z[2] - z[0]) * scale, across = (z[3] - z[1]) * scale;
    const Float per_x = along * (y[3] - y[1]) - across * (y[2] - y[0]);
    const Float per_y = across * (x[2] - x[0]) - along * (x[3] - x[1]);
    const Float base = z[0] - fma(per_x, x[0], per_y * y[0]);
    Float low = base, high = base;
    for (int corner = 1; corner < 4; ++corner) {
      const Float through = z[corner] - fma(per_x, x[corner], per_y * y[corner]);
      low = min(low, through);
      high = max(high, through);
    }
    const Float farthest = min(min(z[0], z[1]), min(z[2], z[3]));
    const Float nearest = max(max(z[0], z[1]), max(z[2], z[3]));
    const Float reach = max(abs(nearest), abs(farthest));
    const Float slack = fma(reach, 0x1p-21f, z_error_);
    const Float shifted = fma(abs(per_x), kBlockReachX, fma(abs(per_y), kBlockReachY, slack));
    const Float to_center = fma(per_x, kBlockWidth / 2.f, per_y * (kBlockHeight / 2.f));
    per_x.store(out.per_x);
    per_y.store(out.per_y);
    (low + to_center - shifted).store(out.far_base);
    fma(reach, kTie, high + to_center + shifted).store(out.near_base);
    (farthest - slack).store(out.farthest);
    fma(reach, kTie, nearest + slack).store(out.nearest);
    return (high - low > abs(farthest) * kFlatEnough).bits();
  }

  VISCULL_INLINE void set_edges(const Float* x, const Float* y, const Float* dx, const Float* dy,
                                const Float& area, Polygons& out) const {
    // The box stands in for an edge that is more level than this.
    constexpr float kLevel = 1e-6f;
    // No side has all four edges, so the last can take every place that the others leave free.
    Float spare_slope[2] = {0.f, 0.f}, spare_offset[2] = {kNoEdge, kNoEdge};
    for (int edge = 3; edge >= 0; --edge) {
      const Float rise = times_sign(-dy[edge], area);
      const Float slope = times_sign(-dx[edge], area) / max(abs(rise), kLevel);
      const Float start = fma(abs(slope), -kOverlap, times_sign(x[edge], rise) + (0.5f - kOverlap));
      const Float offset = fma(slope, 0.5f - y[edge], start);
      const Mask on_side[2] = {rise > kLevel, rise < -kLevel};
      for (int side = 0; side < 2; ++side) {
        const Float side_slope = select(on_side[side], slope, spare_slope[side]);
        const Float side_offset = select(on_side[side], offset, spare_offset[side]);
        if (edge == 3) {
          spare_slope[side] = side_slope;
          spare_offset[side] = side_offset;
        } else {
          side_slope.store(out.slope[side][edge]);
          side_offset.store(out.offset[side][edge]);
        }
      }
    }
  }

  const View& view_;
  const DepthBuffer& buffer_;
  const Packet& packet_;
  LocalProjection rows_;
  bool counter_clockwise_;
  Float x_[4], y_[4], z_[4];  // z is nearness
  Float error_, z_error_;
};

}  // namespace viscull::VISCULL_ISA
