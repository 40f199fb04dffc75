#include "scene/mesh.hpp"

#include <algorithm>

namespace viscull {

Mesh::Mesh(std::span<const Vec3> vertices, std::span<const Triangle> triangles,
           std::span<const uint8_t> flags, std::span<const Vec3> loose_points)
    : Shape{} {
  for (const Vec3& point : loose_points) loose_bounds_.include(point);
  bounds_ = loose_bounds_;
  for (const Triangle& triangle : triangles) {
    for (const uint32_t corner : triangle) bounds_.include(vertices[corner]);
  }

  const std::vector<Face> faces = pair_triangles(vertices, triangles, flags);
  std::vector<Leaf> face_leaves(faces.size());
  for (uint32_t index = 0; index < faces.size(); ++index) {
    face_leaves[index] = {Box::nothing(), index, false};
    for (const uint32_t corner : faces[index].corners)
      face_leaves[index].box.include(vertices[corner]);
  }

  const auto groups = group_leaves(face_leaves);
  packets_.reserve(groups.size());
  std::vector<Leaf> packet_leaves;
  std::vector<Face> members;
  for (const std::span<Leaf> group : groups) {
    Box box = Box::nothing();
    members.clear();
    for (const Leaf& leaf : group) {
      box.include(leaf.box);
      members.push_back(faces[leaf.id]);
    }
    add_packet(vertices, members, box);
    packet_leaves.push_back({box, uint32_t(packet_leaves.size()), packets_.back().opaque != 0});
  }
  if (packets_.size() > 1) nodes_ = build_tree(packet_leaves).nodes;

  // Kernels load sixteen lanes even from a shorter row.
  offsets_.resize(offsets_.size() + kLanes);
  offsets_.shrink_to_fit();
  const float* next = offsets_.data();
  for (Packet& packet : packets_) {
    packet.offsets = next;
    next += packet.floats() * (packet.has_residuals ? 2 : 1);
  }

  packets = packets_.data();
  nodes = nodes_.empty() ? nullptr : nodes_.data();
  packet_count = uint32_t(packets_.size());
  occludes = std::ranges::any_of(packet_leaves, &Leaf::occludes);
  has_loose_parts = !loose_points.empty();
}

void Mesh::add_packet(std::span<const Vec3> vertices, std::span<const Face> faces, const Box& box) {
  Packet packet{};
  packet.count = uint8_t(faces.size());
  for (int lane = 0; lane < packet.count; ++lane) {
    const Face& face = faces[lane];
    packet.pairs |= face.is_pair() << lane;
    packet.opaque |= bool(face.flags & kOpaque) << lane;
    packet.back_seen |= bool(face.flags & kBackSeen) << lane;
    packet.back_hides |= bool(face.flags & kBackHides) << lane;
  }
  packet.corners = packet.pairs ? 4 : 3;

  // Offsets from a vertex's own coordinates are often exact in float32, and need no residuals.
  const Vec3 center = box.center();
  packet.origin = box.lo;
  for (const Face& face : faces) {
    for (const uint32_t corner : face.corners) {
      for (int axis = 0; axis < 3; ++axis) {
        const double value = vertices[corner][axis];
        if (magnitude(value - center[axis]) < magnitude(packet.origin[axis] - center[axis])) {
          packet.origin[axis] = value;
        }
      }
    }
  }

  float residuals[4 * 3 * kLanes];
  float* residual = residuals;
  for (int corner = 0; corner < packet.corners; ++corner) {
    for (int axis = 0; axis < 3; ++axis) {
      for (const Face& face : faces) {
        const double offset = vertices[face.corners[corner]][axis] - packet.origin[axis];
        offsets_.push_back(float(offset));
        packet.extent[axis] = std::max(packet.extent[axis], magnitude(offsets_.back()));
        *residual = float(offset - offsets_.back());
        packet.has_residuals |= *residual++ != 0;
      }
    }
  }
  if (packet.has_residuals) offsets_.insert(offsets_.end(), residuals, residual);
  packets_.push_back(packet);
}

Box Mesh::exact_bounds(const Affine& transform) const {
  if (packets_.empty()) return transform(bounds_);
  Box box = transform(loose_bounds_);
  for (const Packet& packet : packets_) {
    for (int corner = 0; corner < packet.corners; ++corner) {
      for (int lane = 0; lane < packet.count; ++lane) {
        box.include(transform(packet.origin + packet.exact_offset(corner, lane)));
      }
    }
  }
  return box;
}

std::vector<Vec3> Mesh::corners() const {
  std::vector<Vec3> points;
  for (const Packet& packet : packets_) {
    for (int lane = 0; lane < packet.count; ++lane) {
      const auto at = [&](int corner) { return packet.origin + packet.exact_offset(corner, lane); };
      points.insert(points.end(), {at(0), at(1), at(2)});
      if (packet.pairs >> lane & 1) points.insert(points.end(), {at(0), at(2), at(3)});
    }
  }
  return points;
}

}  // namespace viscull
