#include "c/arguments.hpp"

#include <stdexcept>
#include <string>

namespace viscull::c {

void require(bool condition, const char* name, const char* complaint) {
  if (!condition) throw std::invalid_argument(std::string(name) + " " + complaint);
}

void check_array(const char* name, const void* data, size_t count, size_t item_bytes) {
  require(count <= PTRDIFF_MAX / item_bytes, name, "cannot be as long as its count says");
  require(data || !count, name, "is NULL");
}

std::span<const Vec3> finite_points(const char* name, const double* data, size_t count) {
  const auto points = items<Vec3>(name, data, count);
  require_in_range(name, points);
  return points;
}

Affine read_affine(const char* name, const double* matrix) {
  const auto values = items<double>(name, matrix, 16);
  require_in_range(name, values);
  // An inverse worked out in float32 leaves this much in the last row.
  constexpr double kSlack = 1e-6;
  require(max(max_component(abs(Vec3{values[3], values[7], values[11]})), abs(values[15] - 1)) <=
              kSlack,
          name, "must be affine, with the translation in elements 12 to 14 of each matrix");
  const auto row = [&](int first) {
    return Vec3{values[first], values[first + 4], values[first + 8]};
  };
  return {{row(0), row(1), row(2)}, {values[12], values[13], values[14]}};
}

std::vector<Affine> read_affines(const char* name, const double* matrices, size_t count) {
  check_array(name, matrices, count, 16 * sizeof(double));
  std::vector<Affine> affines(count);
  for (size_t index = 0; index < count; ++index)
    affines[index] = read_affine(name, matrices + 16 * index);
  return affines;
}

void check_flags(const char* name, uint32_t flags, uint32_t allowed) {
  require(!(flags & ~allowed), name, "holds a flag that has no meaning here");
}

}  // namespace viscull::c
