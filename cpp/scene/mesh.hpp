#pragma once

#include <span>
#include <vector>

#include "scene/faces.hpp"
#include "scene/packet.hpp"

namespace viscull {

// Triangles prepared for the kernels. Immutable.
class Mesh {
 public:
  // `flags` has one FaceFlag set per triangle. `loose_points` are the vertices of lines and points.
  Mesh(std::span<const Vec3> vertices, std::span<const Triangle> triangles,
       std::span<const uint8_t> flags, std::span<const Vec3> loose_points);
  Mesh(const Mesh&) = delete;

  Shape shape() const;
  // Counts from 1 in the order of making.
  uint64_t serial() const { return serial_; }
  size_t triangle_count() const { return triangle_count_; }
  bool occludes() const { return occludes_; }
  // Lines or points, for which only the bounds can speak.
  bool has_loose_parts() const { return !loose_bounds_.empty(); }

  const Box& bounds() const { return bounds_; }
  Box exact_bounds(const Affine& transform) const;

  // Three corners for each triangle that has an area, in no set order.
  std::vector<Vec3> corners() const;

 private:
  template <class Visit>
  void each_triangle(Visit visit) const;
  void add_packet(std::span<const Vec3> vertices, std::span<const Face> faces, const Box& box);

  std::vector<Packet> packets_;  // each followed by its offsets
  std::vector<Node> nodes_;
  uint64_t serial_;
  size_t triangle_count_;
  bool occludes_ = false;
  Box bounds_ = Box::nothing();
  Box loose_bounds_ = Box::nothing();
};

}  // namespace viscull
