// Traverses the BVHs once for all the lines of a shaft (Haines and Wallace, 1991). A point is
// blocked if it lies in a triangle's shadow volume: within its three edges as the source sees them,
// and behind its plane.
//
// The frame has its origin at the group's centre, and z toward the source. The source sees the
// point (x, y, z) at (x, y) / s, where s = 1 - z * per_distance. Edges are tested there in float32,
// in homogeneous coordinates, with a bound on the rounding. Planes are tested in float64, as the
// points lie on surfaces. Whatever is too close to call is left to single rays.
#pragma once

#include "rays/scene_refs.hpp"
#include "surfaces/kernels.hpp"

namespace viscull::VISCULL_ISA {

// dot(factors, point) + constant for one vector of points, worked out in float64.
VISCULL_INLINE Float linear_at(const double (&points)[3][PointGroup::kMaxPoints], int vector,
                               const Vec3& factors, double constant) {
  alignas(64) float values[kLanes];
  for (int part = 0, at = vector * kLanes; part < kLanes; part += kNativeLanes, at += kNativeLanes)
    linear_in_double(factors[0], points[0] + at, factors[1], points[1] + at, factors[2],
                     points[2] + at, constant)
        .store(values + part);
  return Float::load(values);
}

class ShaftTracer {
 public:
  // No point may be farther from the centre than half the source's distance.
  VISCULL_INLINE ShaftTracer(RayScene& scene, const PointGroup& group, const Shaft& shaft,
                             bool uses_chunk_meshes, const CancellationToken& token, PointSet& open,
                             PointSet& doubtful)
      : scene_(scene),
        group_(group),
        shaft_(shaft),
        token_(token),
        open_(open),
        doubtful_(doubtful),
        uses_chunk_meshes_(uses_chunk_meshes),
        has_layers_(scene.data.limit_kinds_for(scene.options.layers) & kByLayers),
        per_distance_(float(shaft.per_distance)),
        point_error_(float(0x1p-19 * sum_abs(group.extent))),
        steps_left_(kStepsPerPoint * open.size()) {
    // The basis of Duff and others (2017).
    const auto [x, y, z] = shaft.axis.at;
    const double sign = ::copysign(1, z), scale = -1 / (sign + z);
    axes_[0] = {1 + sign * x * x * scale, sign * x * y * scale, -sign * x};
    axes_[1] = {x * y * scale, sign + y * y * scale, -y};
    axes_[2] = shaft.axis;
    project_boxes();
  }

  void run(Blocker& blocker) {
    if (blocker.object != kNoIndex) {
      const Blocker last = blocker;
      visit_item(last.object, [&](const Space& space) { test_cluster(space, last.cluster); });
    }
    if (!is_finished()) visit_node<false>(scene_.data.nodes, 0, Space(*this, kIdentity));
    if (finisher_.object != kNoIndex) blocker = finisher_;
    for (int vector = 0; vector < kVectors; ++vector) {
      // A shaft that was given up leaves all of its open points in doubt.
      doubtful_.lanes[vector] =
          open_.lanes[vector] & (steps_left_ < 0 ? kAllLanes : maybe_[vector]);
      open_.lanes[vector] &= ~doubtful_.lanes[vector];
    }
  }

 private:
  static constexpr int kVectors = PointGroup::kVectors;
  // Nodes, clusters and triangles. Past this, the geometry is so dense that rays cost less.
  static constexpr int kStepsPerPoint = 8;

  // The space of a BVH, in the shaft's frame.
  struct Space {
    RelativeSpace relative;
    float rows[3][3];
    const DrawItem* item = nullptr;

    VISCULL_INLINE Space(const ShaftTracer& tracer, const Affine& transform)
        : relative(transform, tracer.group_.center) {
      for (int row = 0; row < 3; ++row) {
        const Vec3 pulled = transform.pull_back(tracer.axes_[row]);
        for (int axis = 0; axis < 3; ++axis) rows[row][axis] = float(pulled[axis]);
      }
    }
  };

  // It is x * a + y * b + c at a point's place.
  struct Edge {
    Float a, b, c;
  };
  struct alignas(64) StoredEdge {
    float a[kLanes], b[kLanes], c[kLanes];
  };

  // The vectors' boxes take the place of their points, until a triangle overlaps one.
  VISCULL_INLINE void project_boxes() {
    for (int vector = 0; vector < kVectors; ++vector)
      live_ |= LaneBits(open_.lanes[vector] != 0) << vector;
    Float lo[3], hi[3];
    for (int row = 0; row < 3; ++row) {
      Float middle = 0, radius = point_error_;
      for (int axis = 0; axis < 3; ++axis) {
        const float factor = rows_[row][axis] = float(axes_[row][axis]);
        middle = fma(Float::load(group_.box_center[axis]), factor, middle);
        radius = fma(Float::load(group_.box_extent[axis]), abs(factor), radius);
      }
      lo[row] = middle - radius, hi[row] = middle + radius;
    }
    const Float least_scale = 1.f / fma(lo[2], -per_distance_, 1.f),
                most_scale = 1.f / fma(hi[2], -per_distance_, 1.f);
    for (int row = 0; row < 2; ++row) {
      const Float least = min(lo[row] * least_scale, lo[row] * most_scale),
                  most = max(hi[row] * least_scale, hi[row] * most_scale);
      middles_[row] = (least + most) * 0.5f, radii_[row] = fma(most - least, 0.5f, point_error_);
    }
    lowest_ = lo[2];
    fit_bounds();
  }

  VISCULL_INLINE void project_points(int vector) {
    projected_ |= 1u << vector;
    Float at[3] = {0, 0, 0};
    for (int axis = 0; axis < 3; ++axis) {
      const Float offset = Float::load(group_.rounded[axis] + vector * kLanes);
      for (int row = 0; row < 3; ++row) at[row] = fma(offset, rows_[row][axis], at[row]);
    }
    const Float scale = 1.f / fma(at[2], -per_distance_, 1.f);
    for (int row = 0; row < 2; ++row) places_[vector][row] = at[row] * scale;
    places_[vector][2] = at[2];
  }

  // Around the vectors that still have open points.
  VISCULL_INLINE void fit_bounds() {
    const Mask is_live = mask_of(fitted_ = live_);
    const auto least = [&](const Float& values) {
      return reduce_min(select(is_live, values, kHuge));
    };
    for (int row = 0; row < 2; ++row)
      lo_[row] = least(middles_[row] - radii_[row]),
      hi_[row] = -least(-middles_[row] - radii_[row]);
    lo_[2] = least(lowest_);
  }

  VISCULL_INLINE bool is_finished() const { return !live_ || steps_left_ < 0; }

  // Boxes in the frame, as the source sees the part of each that is between it and the points.
  struct Rects {
    Float lo[2], hi[2];
    LaneBits touching;  // those that may touch the shaft; a NaN does
  };

  VISCULL_INLINE Rects project(const Float (&lo)[3], const Float (&hi)[3]) const {
    Rects rects{{lo[0], lo[1]}, {hi[0], hi[1]}, 0};
    Mask misses = hi[2] < lo_[2];
    if (per_distance_ > 0) {
      const Float widest = fma(max(lo[2], lo_[2]), -per_distance_, 1.f + 0x1p-19f);
      const Float least = 1.f / max(widest, 1e-18f),
                  most = 1.f / max(fma(hi[2], -per_distance_, 1.f - 0x1p-19f), 1e-18f);
      misses = misses | (widest < 0.f);
      for (int row = 0; row < 2; ++row) {
        rects.lo[row] = min(lo[row] * least, lo[row] * most);
        rects.hi[row] = max(hi[row] * least, hi[row] * most);
      }
    }
    rects.touching = ~(misses | misses_bounds(rects)).bits();
    return rects;
  }

  VISCULL_INLINE Mask misses_bounds(const Rects& rects) const {
    return (rects.lo[0] > hi_[0]) | (rects.hi[0] < lo_[0]) | (rects.lo[1] > hi_[1]) |
           (rects.hi[1] < lo_[1]);
  }

  // Those of the lanes that have the greatest value, or all of them if that is NaN.
  static VISCULL_INLINE LaneBits highest(const Float& values, LaneBits lanes) {
    const LaneBits found =
        lanes & (-values == reduce_min(select(mask_of(lanes), -values, kHuge))).bits();
    return found ? found : lanes;
  }

  template <bool is_in_mesh>
  void visit_node(const Node* nodes, uint32_t index, const Space& space) {
    --steps_left_;
    const Node& node = nodes[index];
    const Vec3 origin = space.relative.point(node.origin);
    const double error =
        0x1p-20 * sum_abs(origin) + 2 * space.relative.error(node.origin, origin, 0);
    Float lo[3], hi[3];
    for (int row = 0; row < 3; ++row) {
      Float middle = float(dot(axes_[row], origin)), radius = float(error);
      for (int axis = 0; axis < 3; ++axis) {
        middle = fma(Float::load(node.center[axis]), space.rows[row][axis], middle);
        radius = fma(Float::load(node.extent[axis]), abs(space.rows[row][axis]), radius);
      }
      lo[row] = middle - radius, hi[row] = middle + radius;
    }
    const Rects rects = project(lo, hi);
    LaneBits lanes = node.children & rects.touching;
    if (!is_in_mesh && has_layers_) lanes &= in_layers(scene_.data, index, scene_.options.layers);

    for (LaneBits fitted = fitted_; lanes;) {
      // What is nearest to a point source casts the largest shadow.
      const int lane = lowest_bit(per_distance_ > 0 ? highest(hi[2], lanes) : lanes);
      lanes &= ~(1u << lane);
      if (!(node.leaves >> lane & 1)) {
        visit_node<is_in_mesh>(nodes, node.child[lane], space);
      } else if (is_in_mesh) {
        test_cluster(space, node.child[lane]);
      } else {
        visit_item(ref_of(node, lane), [&](const Space& inner) {
          const Node* const root = inner.item->mesh.nodes;
          root ? visit_node<true>(root, 0, inner) : test_cluster(inner, 0);
        });
      }
      if (is_finished()) return;
      if (fitted != fitted_) fitted = fitted_, lanes &= ~misses_bounds(rects).bits();
    }
  }

  template <class Visit>
  VISCULL_INLINE void visit_item(uint32_t ref, Visit visit) {
    object_ = ref;
    const auto on_item = [&](const DrawItem& item) {
      if (item.mesh.has_thickness()) return steps_left_ = -1, false;
      Space space(*this, item.transform);
      space.item = &item;
      visit(space);
      return false;
    };
    visit_drawn(scene_, ref, token_, on_item, [&](uint32_t id) {
      if (!uses_chunk_meshes_) return steps_left_ = -1, false;
      DrawItem item = scene_.item(id, token_);
      item.has_back_faces = true;
      return item.mesh.clusters && on_item(item);
    });
  }

  VISCULL_NOINLINE void test_cluster(const Space& space, uint32_t index) {
    --steps_left_;
    const Cluster& cluster = space.item->mesh.clusters[index];
    const Vec3 origin = space.relative.point(cluster.origin);
    const Vec3 base{dot(axes_[0], origin), dot(axes_[1], origin), dot(axes_[2], origin)};
    const double extent = cluster.extent[0] + cluster.extent[1] + cluster.extent[2],
                 spread = 2 * space.relative.scale * extent,
                 position_error = 2 * space.relative.error(cluster.origin, origin, extent);
    // Products of larger coordinates would overflow.
    if (!(sum_abs(base) + spread < 1e17)) return void(steps_left_ = -1);
    // No x or y is wrong by more than the first, nor any z by more than the second.
    const auto error = float(0x1p-21 * (abs(base[0]) + abs(base[1]) + spread) + position_error),
               z_error = float(0x1p-21 * (abs(base[2]) + spread) + position_error);

    Float at[3][4], lo[3], hi[3];
    for (int row = 0; row < 3; ++row) {
      for (int corner = 0; corner < 4; ++corner) {
        at[row][corner] = float(base[row]);
        for (int axis = 0; axis < 3; ++axis)
          at[row][corner] = fma(Float::load(cluster.coordinates(corner, axis)),
                                space.rows[row][axis], at[row][corner]);
      }
      const auto& [a, b, c, d] = at[row];
      lo[row] = min(min(a, b), min(c, d)) - (row < 2 ? error : z_error);
      hi[row] = max(max(a, b), max(c, d)) + (row < 2 ? error : z_error);
    }
    const Rects rects = project(lo, hi);
    LaneBits faces = space.item->fronts(cluster) & rects.touching;
    if (!faces) return;
    // For each face, the vectors whose rectangles its own overlaps.
    alignas(64) float sides[2][2][kLanes], tops[kLanes];
    for (int row = 0; row < 2; ++row)
      rects.lo[row].store(sides[row][0]), rects.hi[row].store(sides[row][1]);
    hi[2].store(tops);
    LaneBits nearby[kLanes];
    for (const int lane : each_lane{faces}) {
      Mask misses = lowest_ > tops[lane];
      for (int row = 0; row < 2; ++row)
        misses = misses | (middles_[row] + radii_[row] < sides[row][0][lane]) |
                 (middles_[row] - radii_[row] > sides[row][1][lane]);
      nearby[lane] = live_ & ~misses.bits();
      faces &= ~(LaneBits(!nearby[lane]) << lane);
    }
    if (!faces) return;

    // Each term of an edge's function is a product of two values with those errors.
    const Float size = max(max(hi[0], hi[1]), -min(lo[0], lo[1])),
                s_size = fma(max(hi[2], -lo[2]), per_distance_, 1.f);
    const float s_error = per_distance_ * z_error + 0x1p-22f,
                reach = max(max(hi_[0], hi_[1]), -min(lo_[0], lo_[1]));
    const Float margin = (size + error) * (6 * error) +
                         fma(s_size, error, size * s_error) * (6 * reach) +
                         size * s_size * (4 * point_error_) + 1e-36f;

    Float s[4];
    for (int corner = 0; corner < 4; ++corner) s[corner] = fma(at[2][corner], -per_distance_, 1.f);
    const auto &x = at[0], &y = at[1];
    const auto edge = [&](int from, int to) {
      return Edge{y[from] * s[to] - y[to] * s[from], s[from] * x[to] - s[to] * x[from],
                  x[from] * y[to] - x[to] * y[from]};
    };
    alignas(64) float margins[kLanes];
    margin.store(margins);
    const LaneBits plain = cluster.cutouts ? 0 : (hi[2] < float(shaft_.end)).bits();
    for (int half = 0; half < 2; ++half) {
      const LaneBits own = half ? faces & cluster.pairs : faces;
      if (!own) break;
      const Edge edges[] = {edge(0, 1 + half), edge(1 + half, 2 + half), edge(2 + half, 0)};
      StoredEdge stored[3];
      const LaneBits lanes = own & may_overlap_bounds(edges, margin, stored);
      for (const int lane : each_lane{lanes}) {
        --steps_left_;
        const LaneBits vectors =
            find_overlaps(stored, lane, margins[lane], tops[lane], nearby[lane]);
        if (!vectors) continue;
        test_plane({space, cluster, origin, position_error, half, lane, bool(plain >> lane & 1)},
                   margins[lane], vectors);
        if (!live_) return void(finisher_ = {object_, index});
      }
    }
    if (live_ != fitted_) fit_bounds();
  }

  // A triangle may wind either way, so its edges may all be positive inside, or all negative.
  VISCULL_INLINE LaneBits may_overlap_bounds(const Edge (&edges)[3], const Float& margin,
                                             StoredEdge (&stored)[3]) const {
    const float x = (lo_[0] + hi_[0]) / 2, y = (lo_[1] + hi_[1]) / 2;
    Float least_high = kHuge, most_low = -kHuge;
    for (int side = 0; side < 3; ++side) {
      const auto& [a, b, c] = edges[side];
      const Float middle = fma(a, x, fma(b, y, c)),
                  radius = fma(abs(a), hi_[0] - x, fma(abs(b), hi_[1] - y, margin));
      least_high = min(least_high, middle + radius), most_low = max(most_low, middle - radius);
      a.store(stored[side].a), b.store(stored[side].b), c.store(stored[side].c);
    }
    return ~((least_high < 0.f) & (most_low > 0.f)).bits();
  }

  struct Candidate {
    const Space& space;
    const Cluster& cluster;
    const Vec3& origin;  // the cluster's, relative to the group's centre
    double position_error;
    int half, lane;
    bool is_plain;  // whether it is solid, and lies wholly before the shaft's end
  };

  // Of the nearby vectors, returns those with open points that may be within a triangle's edges,
  // and sets their insets.
  VISCULL_INLINE LaneBits find_overlaps(const StoredEdge (&edges)[3], int lane, float margin,
                                        float top, LaneBits nearby) {
    Float least_high = kHuge, most_low = -kHuge;
    for (const StoredEdge& edge : edges) {
      const Float a = edge.a[lane], b = edge.b[lane];
      const Float middle = fma(a, middles_[0], fma(b, middles_[1], edge.c[lane])),
                  radius = fma(abs(a), radii_[0], fma(abs(b), radii_[1], margin));
      least_high = min(least_high, middle + radius), most_low = max(most_low, middle - radius);
    }
    const LaneBits boxes = live_ & nearby & ((most_low <= 0.f) | (least_high >= 0.f)).bits();
    for (const int vector : each_lane{boxes & ~projected_}) project_points(vector);
    LaneBits touched = 0;
    for (const int vector : each_lane{boxes}) {
      const auto& [x, y, z] = places_[vector];
      // Apple's Clang 15 cannot capture a structured binding by itself.
      const auto value = [&x = x, &y = y, lane](const StoredEdge& edge) {
        return fma(x, edge.a[lane], fma(y, edge.b[lane], edge.c[lane]));
      };
      const Float a = value(edges[0]), b = value(edges[1]), c = value(edges[2]);
      const Float clockwise = insets_[vector][0] = -max(max(a, b), c),
                  counter = insets_[vector][1] = min(min(a, b), c);
      const LaneBits near =
          ((max(clockwise, counter) >= -margin) & (z <= top + point_error_)).bits();
      touched |= LaneBits((near & open_.lanes[vector]) != 0) << vector;
    }
    return touched;
  }

  VISCULL_INLINE void test_plane(const Candidate& triangle, float margin, LaneBits vectors) {
    const auto& [space, cluster, origin, position_error, half, lane, is_plain] = triangle;
    const auto corner = [&space = space, &cluster = cluster, lane = lane](int number) {
      const Vec3 offset = cluster.offset(number, lane);
      return space.relative.is_translation ? offset : space.relative.transform.turn(offset);
    };
    const Vec3 first = corner(0),
               product = cross(corner(1 + half) - first, corner(2 + half) - first);
    const Vec3 normal = product * (1 / length(product));
    const double offset = -dot(normal, origin + first);
    // The source's height above the plane, as a fraction of its distance.
    const double facing = dot(normal, shaft_.axis) + offset * shaft_.per_distance;
    const bool is_ccw = facing > 0;
    // A triangle that is edge-on to within rounding may wind either way, and blocks nothing surely.
    const bool is_edge_on = !(abs(facing) > 1e-9);
    const DrawItem& item = *space.item;
    if (!(item.backs(cluster) >> lane & 1) && !is_edge_on &&
        (is_ccw != item.transform.mirrors()) == shaft_.starts_at_points)
      return;
    if (is_edge_on) [[unlikely]] {
      for (const int vector : each_lane{vectors})
        maybe_[vector] |= (max(insets_[vector][0], insets_[vector][1]) >= -margin).bits();
      return;
    }

    // As in RayHitTest, a surface holds a point only if the line meets it within the point's reach.
    // No line is over 1.5 times as long as the axis.
    const double slack = position_error * (kOnSurface / kOffsetRounding) / 2;
    const auto on_it = float(min(shaft_.least.tolerance + slack,
                                 (shaft_.least.reach + 1e4 * slack) * abs(facing) / 1.5)),
               behind_it = float(1.001 * shaft_.most.tolerance + 64 * slack);
    const bool may_block =
        is_plain && abs(facing) > (shaft_.clearance + 64 * slack) * shaft_.per_distance;
    const double sign = is_ccw ? -1 : 1;
    for (const int vector : each_lane{vectors}) {
      const Float inset = insets_[vector][is_ccw],
                  depth = linear_at(group_.exact, vector, normal * sign, offset * sign);
      maybe_[vector] |= ((inset >= -margin) & (depth > on_it)).bits();
      const LaneBits blocked =
          ((inset > margin) & (depth > behind_it)).bits() & -LaneBits(may_block);
      live_ &= ~(LaneBits((open_.lanes[vector] &= ~blocked) == 0) << vector);
    }
  }

  static constexpr float kHuge = 3e38f;

  RayScene& scene_;
  const PointGroup& group_;
  const Shaft& shaft_;
  const CancellationToken& token_;
  PointSet &open_, &doubtful_;
  const bool uses_chunk_meshes_, has_layers_;
  const float per_distance_;
  const float point_error_;  // of a point's place
  int steps_left_;

  Vec3 axes_[3];
  float rows_[3][3];  // the axes, rounded
  // By vector: its rectangle as the source sees it, its least z, and its points' places.
  Float middles_[2], radii_[2], lowest_, places_[kVectors][3];
  // By vector and winding: the least of the last triangle's edge functions, positive inside it.
  Float insets_[kVectors][2];
  float lo_[3], hi_[2];  // around those of the fitted vectors
  // The vectors that have open points, that had them at fit_bounds(), and that have places.
  LaneBits live_ = 0, fitted_, projected_ = 0;
  LaneBits maybe_[kVectors] = {};  // the points that something may block
  uint32_t object_;
  Blocker finisher_;
};

}  // namespace viscull::VISCULL_ISA
