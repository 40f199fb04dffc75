#include "terrain/patch.hpp"

#include <algorithm>

namespace viscull {

Patch::Patch(const Lattice& lattice, const double* heights, size_t stride, const CellRange& range,
             double max_error)
    : lattice(lattice), range(range), max_error(max_error) {
  heights_.reserve(size_t(range.right - range.left + 1) * (range.bottom - range.top + 1));
  for (size_t row = range.top; row <= size_t(range.bottom); ++row) {
    const double* line = heights + row * stride;
    heights_.insert(heights_.end(), line + range.left, line + range.right + 1);
  }
  each_triangle([&](const Triangle&, bool) { ++triangle_count_; });
  for (uint32_t index = 0; triangle_count_ && index < heights_.size(); ++index) {
    if (!std::isnan(heights_[index])) bounds_.include(vertex(index));
  }
  bounds_.lo[lattice.up] -= max_error;
}

Vec3 Patch::vertex(uint32_t index) const {
  const uint32_t stride = range.right - range.left + 1;
  return lattice.in_world(
      {double(range.left + index % stride), double(range.top + index / stride), heights_[index]});
}

// Calls visit(triangle, whether its cell is whole). Fronts face up.
template <class Visit>
void Patch::each_triangle(Visit visit) const {
  const uint32_t stride = range.right - range.left + 1;
  for (uint32_t line = 0; line + stride < heights_.size(); line += stride) {
    for (uint32_t first = line; first < line + stride - 1; ++first) {
      const uint32_t across = first + 1, down = first + stride, last = down + 1;
      if (std::isnan(heights_[first] + heights_[last])) continue;
      const bool has_upper = !std::isnan(heights_[across]), has_lower = !std::isnan(heights_[down]);
      const auto facing_up = [&](uint32_t second, uint32_t third) {
        return lattice.up == 2 ? Triangle{first, second, third} : Triangle{first, third, second};
      };
      if (has_upper) visit(facing_up(across, last), has_lower);
      if (has_lower) visit(facing_up(last, down), has_upper);
    }
  }
}

bool Patch::is_under(const Box& in_world) const {
  if (in_world.lo[lattice.up] > bounds_.hi[lattice.up]) return true;
  const auto [lo, hi] = lattice.on_grid(in_world);
  const auto first = [](double at, int least, int end) {
    return int(std::clamp<double>(std::floor(at), least, end));
  };
  for (int row = first(lo[1], range.top, range.bottom); row < range.bottom && row <= hi[1]; ++row) {
    for (int column = first(lo[0], range.left, range.right);
         column < range.right && column <= hi[0]; ++column) {
      const Facets here = cell(column, row);
      if (!here.is_whole()) continue;
      double upper = -kInfinity, lower = -kInfinity;
      for (const double u : {std::max(lo[0] - column, 0.0), std::min(hi[0] - column, 1.0)}) {
        for (const double v : {std::max(lo[1] - row, 0.0), std::min(hi[1] - row, 1.0)}) {
          upper = std::max(upper, here.upper(u, v));
          lower = std::max(lower, here.lower(u, v));
        }
      }
      // Along a ridge the ground is the lower of the two planes, and along a gully the higher.
      const bool is_ridge = here.first + here.last > here.across + here.down;
      if (lo[2] <= (is_ridge ? std::min(upper, lower) : std::max(upper, lower))) return false;
    }
  }
  return true;
}

// A renderer may leave out all of a cell with a NaN, and may or may not draw back faces.
const Mesh& Patch::mesh() const {
  const std::lock_guard lock(making_);
  if (mesh_) return *mesh_;
  std::vector<Vec3> vertices(heights_.size());
  for (uint32_t index = 0; index < vertices.size(); ++index) vertices[index] = vertex(index);
  std::vector<Triangle> triangles;
  std::vector<uint8_t> flags;
  each_triangle([&](const Triangle& triangle, bool is_whole) {
    triangles.push_back(triangle);
    flags.push_back(kBackSeen | is_whole * kOpaque);
  });
  mesh_ = std::make_unique<Mesh>(vertices, triangles, flags, std::span<const Vec3>());
  return *mesh_;
}

}  // namespace viscull
