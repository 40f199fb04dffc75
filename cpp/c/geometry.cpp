#include "c/geometry.hpp"

#include <cstring>

#include "c/call.hpp"
#include "c/handles.hpp"

namespace viscull::c {
namespace {

// With memcpy, since a vertex may lie at any address.
template <class Real>
Vec3 read_vertex(const char* bytes) {
  Real values[3];
  std::memcpy(values, bytes, sizeof values);
  return {values[0], values[1], values[2]};
}

}  // namespace

GeometryReader::GeometryReader(const viscull_geometry* geometry)
    : given_(required("geometry", geometry)) {
  check_flags("geometry's flags", given_.flags,
              VISCULL_DOUBLE_VERTICES | VISCULL_SHORT_INDICES | VISCULL_ONE_SIDED |
                  VISCULL_TWO_SIDED | VISCULL_TRANSPARENT);
  require(!has(VISCULL_ONE_SIDED) || !has(VISCULL_TWO_SIDED),
          "geometry cannot be both one-sided and two-sided");
  const size_t real = has(VISCULL_DOUBLE_VERTICES) ? sizeof(double) : sizeof(float);
  stride_ = given_.vertex_stride ? given_.vertex_stride : 3 * real;
  require(stride_ >= 3 * real, "vertex_stride is in bytes, and must hold three coordinates");
  is_packed_ = stride_ == 3 * real && reinterpret_cast<uintptr_t>(given_.vertices) % real == 0;
  check_array("vertices", given_.vertices, given_.vertex_count, stride_);
  require(given_.triangle_count <= Mesh::kMaxTriangles, "triangle_count must be under 2^30");
  check_array("triangles", given_.triangles, given_.triangle_count, sizeof(Triangle));
}

uint8_t GeometryReader::face_flags() const {
  const uint8_t visible = has(VISCULL_ONE_SIDED) ? 0 : kBackVisible;
  if (has(VISCULL_TRANSPARENT)) return visible;
  return uint8_t(visible | kOpaque | (has(VISCULL_TWO_SIDED) ? kBackOccludes : 0));
}

std::span<const Vec3> GeometryReader::vertices() {
  if (is_packed_ && has(VISCULL_DOUBLE_VERTICES))
    return {static_cast<const Vec3*>(given_.vertices), given_.vertex_count};
  const auto read = has(VISCULL_DOUBLE_VERTICES) ? read_vertex<double> : read_vertex<float>;
  vertices_.resize(given_.vertex_count);
  for (size_t index = 0; index < vertices_.size(); ++index)
    vertices_[index] = read(static_cast<const char*>(given_.vertices) + index * stride_);
  return vertices_;
}

std::span<const Triangle> GeometryReader::triangles() {
  if (!has(VISCULL_SHORT_INDICES))
    return {static_cast<const Triangle*>(given_.triangles), given_.triangle_count};
  const auto* next = static_cast<const uint16_t*>(given_.triangles);
  triangles_.resize(given_.triangle_count);
  for (Triangle& triangle : triangles_) {
    for (uint32_t& corner : triangle) corner = *next++;
  }
  return triangles_;
}

TriangleList GeometryReader::triangle_list() {
  const auto indices = items<uint32_t>("triangles", triangles().data(), 3 * given_.triangle_count);
  const size_t count = 3 * given_.vertex_count;
  if (is_packed_ && !has(VISCULL_DOUBLE_VERTICES))
    return {items<float>("vertices", given_.vertices, count), indices, has(VISCULL_TWO_SIDED)};
  return {items<double>("vertices", vertices().data(), count), indices, has(VISCULL_TWO_SIDED)};
}

}  // namespace viscull::c

using namespace viscull;
using namespace viscull::c;

viscull_status viscull_mesh_create(const viscull_geometry* geometry, viscull_mesh** mesh) {
  return create("mesh", mesh, [&] {
    GeometryReader reader(geometry);
    const std::vector<uint8_t> flags(geometry->triangle_count, reader.face_flags());
    return new viscull_mesh{std::make_shared<Mesh>(reader.vertices(), reader.triangles(), flags,
                                                   std::span<const Vec3>(), CancellationToken())};
  });
}

void viscull_mesh_destroy(viscull_mesh* mesh) { delete mesh; }
