#include "terrain/height_field.hpp"

#include <algorithm>

#include "support/bits.hpp"

namespace viscull {
namespace {

constexpr float kEndless = std::numeric_limits<float>::infinity();

int blocks_for(int count) { return (count + 3) / 4; }

}  // namespace

HeightField::HeightField(const Lattice& lattice, std::span<const double> heights, int columns)
    : lattice(lattice),
      columns(columns),
      rows(int(heights.size() / columns)),
      heights_(heights.size()) {
  int across = blocks_for(columns - 1), down = blocks_for(rows - 1);
  pyramid_ = {.cells = {columns - 1, rows - 1}, .stride = size_t(4 * across + 1)};
  rounded_.assign(pyramid_.stride * (4 * down + 1), NAN);
  pyramid_.heights = rounded_.data();
  Relief empty;
  std::ranges::fill(empty.top, -kEndless);
  std::ranges::fill(empty.bottom, kEndless);
  for (int& level = pyramid_.level_count; across > 1 || down > 1; ++level) {
    across = blocks_for(across), down = blocks_for(down);
    pyramid_.levels[level] = levels_.emplace_back(size_t(across) * down, empty).data();
    pyramid_.level_columns[level] = across;
  }
  far_out_ = largest(magnitudes(lattice.origin));
  edge_width_ = 0x1p-48 * (columns + rows + far_out_ / std::min(lattice.cell[0], lattice.cell[1]));
  edge_width_ = std::min(edge_width_, 0.5);  // for cells that float64 cannot tell apart
  set_heights(0, 0, heights, columns);
}

void HeightField::set_heights(int left, int top, std::span<const double> block, int block_columns) {
  const int block_rows = int(block.size() / block_columns);
  for (size_t row = 0; row < size_t(block_rows); ++row) {
    const double* line = &block[row * block_columns];
    double* const old = &heights_[(top + row) * columns + left];
    for (int column = 0; column < block_columns; ++column)
      pyramid_.hole_count += std::isnan(line[column]) - std::isnan(old[column]);
    std::copy_n(line, block_columns, old);
    std::copy_n(line, block_columns, &rounded_[(top + row) * pyramid_.stride + left]);
  }
  for (const double height : block) pyramid_.reach = std::max(pyramid_.reach, std::abs(height));
  size_ = pyramid_.reach + std::max(columns * lattice.cell[0], rows * lattice.cell[1]);
  renew({std::max(left - 1, 0), std::max(top - 1, 0), std::min(left + block_columns, columns - 1),
         std::min(top + block_rows, rows - 1)});
}

void HeightField::renew(CellRange range) {
  for (int level = 0; level < pyramid_.level_count; ++level) {
    range = {range.left / 4, range.top / 4, blocks_for(range.right), blocks_for(range.bottom)};
    for (size_t row = range.top; row < size_t(range.bottom); ++row) {
      for (size_t column = range.left; column < size_t(range.right); ++column) {
        // In this order of arguments, a NaN is passed over.
        float top = -kEndless, bottom = kEndless;
        if (level) {
          const Relief& finer =
              levels_[level - 1][row * pyramid_.level_columns[level - 1] + column];
          top = std::ranges::max(finer.top), bottom = std::ranges::min(finer.bottom);
        }
        for (int vertex = 0; !level && vertex < 25; ++vertex) {
          const float height =
              rounded_[(4 * row + vertex / 5) * pyramid_.stride + 4 * column + vertex % 5];
          top = std::max(top, height), bottom = std::min(bottom, height);
        }
        Relief& relief = levels_[level][row / 4 * pyramid_.level_columns[level] + column / 4];
        relief.top[row % 4 * 4 + column % 4] = top;
        relief.bottom[row % 4 * 4 + column % 4] = bottom;
      }
    }
  }
}

// A point on an edge belongs to the triangles on both sides, of which one may be a hole.
double HeightField::height_at(double column, double row) const {
  const double near = edge_width_;
  if (!(column >= -near && row >= -near && column <= columns - 1 + near && row <= rows - 1 + near))
    return NAN;
  for (int top = std::min(int(row + near), rows - 2); top >= 0 && row - top <= 1 + near; --top) {
    for (int left = std::min(int(column + near), columns - 2);
         left >= 0 && column - left <= 1 + near; --left) {
      const Facets here = cell(left, top);
      const double u = column - left, v = row - top;
      if (const double height = here.upper(u, v); u >= v - near && !std::isnan(height))
        return height;
      if (const double height = here.lower(u, v); v >= u - near && !std::isnan(height))
        return height;
    }
  }
  return NAN;
}

void HeightField::foresee(const Vec3& point) const {
  if (!(point[0] >= 0 && point[1] >= 0 && point[0] < columns - 1 && point[1] < rows - 1)) return;
  const size_t column = size_t(point[0]), row = size_t(point[1]);
  for (const size_t line : {row, row + 1}) prefetch(&heights_[line * columns + column]);
  for (size_t line = row & -4; line <= (row & -4) + 4; ++line)
    prefetch(&rounded_[line * pyramid_.stride + column]);
}

End HeightField::end_at(const Vec3& point) const {
  const double ground = height_at(point[0], point[1]), lift = 0x1p-42 * (size_ + far_out_);
  if (std::isnan(ground)) return {point, End::kOverNothing};
  // A caller may well have worked the point out in float32, about the map's own origin.
  if (point[2] < ground - 0x1p-22 * size_ - lift) return {point, End::kBelow};
  return {{point[0], point[1], std::max(point[2], ground + lift)}, End::kAbove};
}

bool HeightField::meets(const Segment& line, int column, int row) const {
  if (column >= columns - 1 || row >= rows - 1) return false;
  const Vec3 from = line.from - Vec3{double(column), double(row), 0}, &way = line.way;
  // A little more than rounding, so that no line slips between two triangles.
  const double touch = 0x1p-49 * (size_ + far_out_);
  double start = 0, end = 1;
  // Keeps the times at which value + speed * time is not negative.
  const auto cut = [](double value, double speed, double& first, double& last) {
    if (speed > 0) first = greater(first, -value / speed);
    if (speed < 0) last = lesser(last, -value / speed);
    if (speed == 0 && value < 0) last = -1;
  };
  for (int axis = 0; axis < 2; ++axis) {
    cut(from[axis], way[axis], start, end);
    cut(1 - from[axis], -way[axis], start, end);
  }
  const Facets here = cell(column, row);
  for (const int side : {1, -1}) {
    double first = start, last = end;
    cut(side * (from[0] - from[1]), side * (way[0] - way[1]), first, last);
    const auto over = [&](double time) {
      const Vec3 at = from + way * time;
      return at[2] - (side > 0 ? here.upper(at[0], at[1]) : here.lower(at[0], at[1]));
    };
    const double before = over(first), after = over(last);
    if (first <= last && lesser(before, after) < touch && greater(before, after) > -touch)
      return true;
  }
  return false;
}

}  // namespace viscull
