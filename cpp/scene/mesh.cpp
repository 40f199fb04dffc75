#include "scene/mesh.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace viscull {
namespace {

std::atomic<uint64_t> meshes_made;

}  // namespace

Mesh::Mesh(std::span<const Vec3> vertices, std::span<const Triangle> triangles,
           std::span<const uint8_t> flags, std::span<const Vec3> loose_points)
    : serial_(++meshes_made), triangle_count_(triangles.size()) {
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

  std::vector<Leaf> packet_leaves;
  std::vector<Face> members;
  for (const std::span<Leaf> group : groups) {
    Box box = Box::nothing();
    members.clear();
    for (const Leaf& leaf : group) {
      box.include(leaf.box);
      members.push_back(faces[leaf.id]);
    }
    const auto place = uint32_t(packets_.size());
    add_packet(vertices, members, box);
    packet_leaves.push_back({box, place, packets_[place].opaque != 0});
  }
  if (packet_leaves.size() > 1) nodes_ = build_tree(packet_leaves);
  occludes_ = std::ranges::any_of(packet_leaves, &Leaf::occludes);
  // Kernels load sixteen lanes even from a shorter row.
  if (!packets_.empty()) packets_.push_back({});
  packets_.shrink_to_fit();
}

Shape Mesh::shape() const {
  return {packets_.empty() ? nullptr : packets_.data(), nodes_.empty() ? nullptr : nodes_.data()};
}

void Mesh::add_packet(std::span<const Vec3> vertices, std::span<const Face> faces, const Box& box) {
  Packet packet{};
  packet.count = uint16_t(faces.size());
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

  float stored[2 * 4 * 3 * kLanes];
  float* offset = stored;
  for (int corner = 0; corner < packet.corners; ++corner) {
    for (int axis = 0; axis < 3; ++axis) {
      for (const Face& face : faces) {
        const double exact = vertices[face.corners[corner]][axis] - packet.origin[axis];
        *offset = float(exact);
        packet.extent[axis] = std::max(packet.extent[axis], magnitude(*offset));
        offset[packet.floats()] = float(exact - *offset);
        packet.has_residuals |= offset++ [packet.floats()] != 0;
      }
    }
  }
  const size_t place = packets_.size();
  packets_.resize(place + packet.places());
  packets_[place] = packet;
  std::memcpy(&packets_[place + 1], stored,
              sizeof(float) * packet.floats() * (1 + packet.has_residuals));
}

template <class Visit>
void Mesh::each_triangle(Visit visit) const {
  for (size_t place = 0; place < packets_.size(); place += packets_[place].places()) {
    const Packet& packet = packets_[place];
    for (int lane = 0; lane < packet.count; ++lane) {
      const auto at = [&](int corner) { return packet.position(corner, lane); };
      visit({at(0), at(1), at(2)});
      if (packet.pairs >> lane & 1) visit({at(0), at(2), at(3)});
    }
  }
}

Box Mesh::exact_bounds(const Affine& transform) const {
  if (packets_.empty()) return transform(bounds_);
  Box box = transform(loose_bounds_);
  each_triangle([&](std::initializer_list<Vec3> corners) {
    for (const Vec3& corner : corners) box.include(transform(corner));
  });
  return box;
}

std::vector<Vec3> Mesh::corners() const {
  std::vector<Vec3> points;
  each_triangle([&](std::initializer_list<Vec3> corners) { points.insert(points.end(), corners); });
  return points;
}

}  // namespace viscull
