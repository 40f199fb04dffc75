#include "scene/outside.hpp"

#include <vector>

#include "support/bits.hpp"

namespace viscull {
namespace {

// Depths tie within 1 part in 100,000, so the outer surface may be met this much after the inner.
constexpr double kLastTime = 1 + 1e-5;

// A box about the origin, and a ray from there that is at its target at time 1.
struct Probe {
  Box region;
  Vec3 target;

  bool is_touched = false;
  int depth = 0;  // how many more times the ray leaves the mesh than it enters
  double first_time = kInfinity;
  bool first_enters = false;

  bool may_meet(const Box& box) const {
    double from = 0, to = kInfinity;
    for (int axis = 0; axis < 3; ++axis) {
      const double speed = target[axis] == 0 ? 1e-300 : target[axis];
      const double low = box.lo[axis] / speed, high = box.hi[axis] / speed;
      from = greater(from, lesser(low, high));
      to = lesser(to, greater(low, high));
    }
    return from <= to || box.overlaps(region);
  }

  void meet(const Vec3& a, const Vec3& b, const Vec3& c) {
    const Vec3 normal = cross(b - a, c - a);
    Box around{a, a};
    around.include(b);
    around.include(c);
    is_touched |=
        around.overlaps(region) && magnitude(dot(normal, a)) <= dot(magnitudes(normal), region.hi);

    const double facing = dot(normal, target), time = dot(normal, a) / facing;
    const auto passes = [&](const Vec3& from, const Vec3& to) {
      return dot(cross(from, to), target) * facing >= 0;
    };
    if (facing == 0 || time < 0 || !passes(a, b) || !passes(b, c) || !passes(c, a)) return;
    depth += facing > 0 ? 1 : -1;
    if (time < first_time) first_time = time, first_enters = facing < 0;
  }
};

}  // namespace

bool lies_outside(const Box& region, const Mesh& outer, const Mesh& inner,
                  const Affine& world_from_mesh) {
  const Shape shape = outer.shape();
  if (!shape.packets) return false;
  Affine place = world_from_mesh;
  place.translation = place.translation - region.center();
  // Odd weights, so that in a regular mesh the ray passes through no edge.
  const Packet& any = inner.shape().packets[0];
  const Vec3 corner = any.position(0, 0);
  Probe probe{{region.extent() * -1, region.extent()},
              place(corner + (any.position(1, 0) - corner) * 0.3183 +
                    (any.position(2, 0) - corner) * 0.2718)};

  const auto meet_packet = [&, mirrors = place.mirrors()](const Packet& packet) {
    for (int lane = 0; lane < packet.count; ++lane) {
      const auto at = [&](int index) { return place(packet.position(index, lane)); };
      for (int second = 1; second <= 1 + (packet.pairs >> lane & 1); ++second)
        probe.meet(at(0), at(second + mirrors), at(second + !mirrors));
    }
  };
  if (!shape.nodes) meet_packet(shape.packets[0]);
  for (std::vector<uint32_t> waiting(shape.nodes ? 1 : 0); !waiting.empty() && !probe.is_touched;) {
    const Node& node = shape.nodes[waiting.back()];
    waiting.pop_back();
    for (const int lane : each_lane{node.children}) {
      const auto of = [&](const auto& rows) {
        return Vec3{rows[0][lane], rows[1][lane], rows[2][lane]};
      };
      const Vec3 center = node.origin + of(node.center);
      if (!probe.may_meet(place(Box{center - of(node.extent), center + of(node.extent)}))) continue;
      if (node.leaves >> lane & 1) {
        meet_packet(shape.packets[node.child[lane]]);
      } else {
        waiting.push_back(node.child[lane]);
      }
    }
  }
  // The first crossing settles it for an open mesh, and the count for solids that overlap.
  return !probe.is_touched && probe.first_enters && probe.first_time <= kLastTime &&
         probe.depth <= 0;
}

}  // namespace viscull
