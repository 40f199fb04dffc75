// A grid of heights under a pyramid of their maxima (Tevs, Ihrke and Seidel, 2008). Each block has
// four by four below it, one for each lane.
#pragma once

#include <span>
#include <vector>

#include "terrain/patch.hpp"

namespace viscull {

// Sixteen blocks, row by row. One with no ground has its top below its bottom.
struct alignas(64) Relief {
  float top[kLanes], bottom[kLanes];
};

// What the kernels see of a height field.
struct Pyramid {
  static constexpr int kMostLevels = 14;

  int cells[2];
  const float* heights;  // with NaNs past the last row and column, to the end of their blocks
  size_t stride;
  int level_count;
  const Relief* levels[kMostLevels];  // the first holds blocks of 4 x 4 cells, and the last is one
  int level_columns[kMostLevels];
  size_t hole_count;  // of vertices
  double reach;       // no height is larger
};

// A line on the grid, from time 0 to time 1.
struct Segment {
  Vec3 from, way;
};

// Of a sight line, on the grid.
struct End {
  Vec3 point;
  enum { kOverNothing, kAbove, kBelow } side;
};

class HeightField {
 public:
  HeightField(const Lattice& lattice, std::span<const double> heights, int columns);

  const Lattice lattice;
  const int columns, rows;  // of vertices

  const double* heights() const { return heights_.data(); }
  void set_heights(int left, int top, std::span<const double> block, int block_columns);
  VISCULL_INLINE const Pyramid& pyramid() const { return pyramid_; }

  // These take points on the grid. The height is NaN off the map or over a hole.
  double height_at(double column, double row) const;
  // A point that is on the ground but for rounding is put just over it.
  End end_at(const Vec3& point) const;
  // Calls for the memory that that will need.
  void foresee(const Vec3& point) const;
  // Whether a line touches either triangle of a cell.
  bool meets(const Segment& line, int column, int row) const;

 private:
  Facets cell(int column, int row) const {
    const double* at = &heights_[size_t(row) * columns + column];
    return {at[0], at[1], at[columns], at[columns + 1]};
  }
  void renew(CellRange cells);

  std::vector<double> heights_;
  std::vector<float> rounded_;
  std::vector<std::vector<Relief>> levels_;
  Pyramid pyramid_{};
  double size_;        // no length on the map is larger
  double far_out_;     // nor any coordinate of its origin
  double edge_width_;  // in cells: what taking a vertex to the world and back may lose
};

}  // namespace viscull
