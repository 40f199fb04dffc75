#pragma once

#include <viscull.h>

#include <vector>

#include "mesh/mesh.hpp"
#include "mesh/triangle_list.hpp"

namespace viscull::c {

// Reads a viscull_geometry, and copies only the arrays that are not laid out as the core needs.
// What it returns is valid while it and the caller's arrays are.
class GeometryReader {
 public:
  explicit GeometryReader(const viscull_geometry* geometry);

  uint8_t face_flags() const;
  std::span<const Vec3> vertices();
  std::span<const Triangle> triangles();
  TriangleList triangle_list();

 private:
  bool has(uint32_t flag) const { return given_.flags & flag; }

  const viscull_geometry given_;
  size_t stride_;
  bool is_packed_;
  std::vector<Vec3> vertices_;
  std::vector<Triangle> triangles_;
};

}  // namespace viscull::c
