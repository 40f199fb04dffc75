// From objects to fragments. The culler's set-up and buffer find the pixels at which a triangle may
// show, and float64 decides which of those it covers.
#pragma once

#include "exact/resolve.hpp"
#include "frame/mesh_walk.hpp"
#include "frame/sieve.hpp"
#include "raster/homogeneous.hpp"
#include "raster/packets.hpp"
#include "support/interrupts.hpp"

namespace viscull::VISCULL_ISA {

// Appends the objects whose boxes the canvas does not hide.
inline void walk_unhidden(const World& world, const View& whole, Selection selection,
                          Scratch& scratch, Buffer<Part>& found) {
  Canvas& canvas = scratch.canvas;
  const Projection projection = canvas.view.from(kIdentity);
  const Sieve sieve(world, whole, selection);
  Buffer<int32_t>& nodes = scratch.trail.nodes;
  nodes.clear();
  for (nodes.push(0); nodes.size();) {
    const int32_t index = nodes.pop();
    const Node& node = world.nodes[index];
    const NodeBoxes boxes(node, projection);
    int32_t crossed[kLanes];
    canvas.work.open(node.children, kAllPlanes);
    Footprints placed;
    LaneBits lanes = boxes.in_frustum(kAllPlanes, crossed);
    if (sieve.is_needed()) lanes = sieve.pass(index, lanes);
    for (const int lane : each_lane{lanes ? lanes & boxes.place(canvas.view, placed) : 0}) {
      if (!rect_shows(canvas, placed.rect(lane), placed.nearness[lane])) continue;
      const int32_t member = world.members[index].at[lane];
      member < 0 ? nodes.push(member & INT32_MAX)
                 : found.push({placed.rect(lane), placed.nearness[lane], uint32_t(member),
                               PlaneBits(crossed[lane]), false});
    }
  }
}

class ExactTriangle {
 public:
  // Returns whether it is seen from the front.
  VISCULL_INLINE bool set(const View& view, const Projection& projection, bool mirrored,
                          const Vec3 (&positions)[3]) {
    Vec3 at[3];
    double near[3], k[3];
    for (int corner = 0; corner < 3; ++corner) {
      double rows[kRows];
      for (int row = 0; row < kRows; ++row) rows[row] = projection.at(row, positions[corner]);
      at[corner] = {rows[kX], rows[kY], rows[kW]};
      near[corner] = rows[kNear] - view.exact_near();
      k[corner] = rows[kK];
    }
    const HomogeneousTriangle triangle(at[0], at[1], at[2]);
    nearness_ = triangle.in_image(k[0], k[1], k[2]);
    is_edge_on_ = !(dot(magnitudes(nearness_), {1, 1, 1}) < kInfinity);
    edge_counts_[kLeftSide] = edge_counts_[kRightSide] = 0;
    for (int corner = 0; corner < 3; ++corner)
      add_edge(triangle.edge(at[corner], at[(corner + 1) % 3]));
    if (lesser(lesser(near[0], near[1]), near[2]) < 0)
      add_edge(triangle.in_image(near[0], near[1], near[2]));
    return (triangle.volume < 0) == (view.counter_clockwise != mirrored);
  }

  VISCULL_INLINE bool is_edge_on() const { return is_edge_on_; }

  // As Polygon::coverage.
  VISCULL_INLINE Int coverage(int x, int y) const {
    float left_out[2][kLanes];
    for (int side = 0; side < 2; ++side) {
      double ends[kLanes] = {};
      for (int edge = 0; edge < edge_counts_[side]; ++edge) {
        const double slope = slopes_[side][edge];
        const double start = offsets_[side][edge] + slope * y + (side ? x + kTileWidth - 1 : -x);
        for (int row = 0; row < kLanes; ++row) ends[row] = greater(start + slope * row, ends[row]);
      }
      for (int row = 0; row < kLanes; ++row)
        left_out[side][row] = float(int(lesser<double>(ends[row], kTileWidth)));
    }
    return coverage_of(Float::load(left_out[kLeftSide]), Float::load(left_out[kRightSide]),
                       mask_of(kAllLanes));
  }

  VISCULL_INLINE void set_plane(Fragment& fragment) const {
    // Too steep a plane is not needed, as the limits then say more.
    const bool fits = magnitude(nearness_[0]) + magnitude(nearness_[1]) < 1e30;
    fragment.base = fits ? float(dot(nearness_, {fragment.x + 0.5, fragment.y + 0.5, 1})) : 0;
    fragment.per_x = fits ? float(nearness_[0]) : 0;
    fragment.per_y = fits ? float(nearness_[1]) : 0;
  }

 private:
  // Pixels are sampled a little off their centres, so that an edge through one gives it to one side
  // alone. Triangles grow by far less, and yet by more than rounding, which leaves no crack.
  static constexpr double kSampleX = 0.5 + 1e-6, kSampleY = 0.5 + 1e-7 * 3.14159, kGrowth = 1e-8;

  VISCULL_INLINE void add_edge(const Vec3& line) {
    const double size = magnitude(line[0]) + magnitude(line[1]);
    if (size == 0) {
      is_edge_on_ |= line[2] < 0;
      return;
    }
    const int side = line[0] < 0, edge = edge_counts_[side]++;
    const double scale = -1 / greater(magnitude(line[0]), 1e-14 * size);
    slopes_[side][edge] = line[1] * scale;
    offsets_[side][edge] = (dot(line, {kSampleX, kSampleY, 1}) + kGrowth * size) * scale + 1;
  }

  Vec3 nearness_;
  double slopes_[2][4], offsets_[2][4];
  int edge_counts_[2];
  bool is_edge_on_;
};

class ObjectSketcher {
 public:
  VISCULL_INLINE ObjectSketcher(Canvas& canvas, const Drawn& drawn, Sketch& sketch)
      : projection(canvas.view.from(drawn.transform)),
        canvas_(canvas),
        drawn_(drawn),
        sketch_(sketch),
        mirrored_(drawn.transform.mirrors()) {}

  const Projection projection;

  // As each_batch does, but a pair is always two triangles.
  VISCULL_NOINLINE void add(const Packet& packet) {
    const PacketSource source(projection, packet);
    const LaneBits wanted = drawn_.only_opaque ? packet.opaque : first_lanes(packet.count);
    const LaneBits trusted =
        wanted & (packet.pairs ? project<4>(canvas_.view, source, canvas_.corners)
                               : project<3>(canvas_.view, source, canvas_.corners));
    Faces singles = packet;
    singles.pairs = 0;
    const LaneBits awkward = wanted & ~trusted;
    for (const int lane : each_lane{awkward & ~outside_frustum(source, awkward)}) {
      for (int half = 0; half <= (packet.pairs >> lane & 1); ++half) {
        const Vec3 positions[] = {packet.position(0, lane), packet.position(1 + half, lane),
                                  packet.position(2 + half, lane)};
        const auto [roles, in_doubt] =
            clip_face(canvas_, projection, mirrored_, singles, lane, positions);
        if (in_doubt) allow_anything(canvas_);
        for (const int polygon : each_lane{in_doubt ? 1 : roles.seen})
          add(packet, half, lane, polygon);
      }
    }
    for (int half = 0; half <= bool(packet.pairs); ++half) {
      LaneBits none;
      singles.back_seen = uint16_t(packet.back_seen | slivers(half));
      const Roles roles =
          half ? set_up<0, 2, 3, 3>(canvas_, singles, mirrored_, trusted & packet.pairs, none)
               : set_up<0, 1, 2, 2>(canvas_, singles, mirrored_, trusted, none);
      for (const int lane : each_lane{roles.seen}) add(packet, half, lane, lane);
    }
  }

 private:
  // Those so thin that float32 may have their facing wrong.
  VISCULL_INLINE LaneBits slivers(int half) const {
    const Corners& at = canvas_.corners;
    const auto step = [&](const auto& values, int corner) {
      return Float::load(values[corner + half]) - Float::load(values[0]);
    };
    const Float ux = step(at.x, 1), uy = step(at.y, 1), vx = step(at.x, 2), vy = step(at.y, 2);
    const Float error = Float::load(at.error), girth = abs(ux) + abs(uy) + abs(vx) + abs(vy);
    return (abs(ux * vy - uy * vx) <= 2.f * error * (girth + error)).bits();
  }

  VISCULL_NOINLINE void add(const Packet& packet, int half, int lane, int polygon_lane) {
    const SeenPolygon polygon{canvas_.polygons, polygon_lane};
    ExactTriangle exact;
    Fragment fragment;
    bool is_set = false;
    any_tile_of(canvas_.buffer, polygon, [&](int tile) {
      const Int showing = showing_in_tile(canvas_, polygon, tile);
      if (!(showing != 0).bits()) return false;
      if (!is_set) {
        is_set = true;
        fragment.is_back = !exact.set(canvas_.view, projection, mirrored_,
                                      {packet.position(0, lane), packet.position(1 + half, lane),
                                       packet.position(2 + half, lane)});
        if (exact.is_edge_on() || (fragment.is_back && !(packet.back_seen >> lane & 1)))
          return true;
        fragment.farthest = polygon.all.farthest[polygon_lane];
        fragment.nearest = polygon.all.nearest[polygon_lane];
        fragment.object = drawn_.id;
        fragment.triangle = drawn_.has_triangles ? int32_t(packet.triangle(half, lane)) : -1;
        fragment.pixels = 0;
      }
      const Rect place = canvas_.buffer.tile_rect(tile);
      fragment.x = place.left;
      fragment.y = place.top;
      exact.set_plane(fragment);
      add_fragment(sketch_.picture, fragment, showing & exact.coverage(place.left, place.top));
      return false;
    });
  }

  Canvas& canvas_;
  const Drawn& drawn_;
  Sketch& sketch_;
  const bool mirrored_;
};

inline void sketch_object(Scratch& scratch, const Drawn& drawn, Sketch& sketch) {
  Canvas& canvas = scratch.canvas;
  ObjectSketcher sketcher(canvas, drawn, sketch);
  const auto may_show = [&](const Rect& rect, float nearness) {
    return rect_shows(canvas, rect, nearness);
  };
  any_packet(canvas, scratch.parts, drawn.shape, sketcher.projection, may_show,
             [&](const Packet& packet) {
               heed_interrupts_every<64>(canvas.work.clusters++);
               sketcher.add(packet);
               if (sketch.picture.fragments.size() > sketch.limit) {
                 resolve(canvas.buffer, sketch, sketch.spare, nullptr);
                 sketch.picture.fragments.swap(sketch.spare.fragments);
                 sketch.picture.masks.swap(sketch.spare.masks);
                 sketch.limit = greater(sketch.limit, 2 * sketch.picture.fragments.size());
               }
               return false;
             });
}

}  // namespace viscull::VISCULL_ISA
