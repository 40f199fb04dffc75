// Sight lines. Float32 finds the few cells that a line may touch, and float64 decides.
#pragma once

#include "simd/lanes.hpp"
#include "terrain/height_field.hpp"

namespace viscull::VISCULL_ISA {

// Whether a point is one that the checks on coordinates and cell sizes let through.
VISCULL_INLINE bool is_in_range(const Vec3& point) {
  return magnitude(point[0]) + magnitude(point[1]) < 1e70 && magnitude(point[2]) < 1e35;
}

// Cuts a line to the part that is over the map, and returns whether there is any.
VISCULL_INLINE bool cut_to_map(const Pyramid& pyramid, Segment& line) {
  double start = 0, end = 1;
  for (int axis = 0; axis < 3; ++axis) {
    // A cell to spare, for lines that run along the map's edge.
    const double least = axis < 2 ? -1 : -2 * pyramid.reach - 1;
    const double greatest = axis < 2 ? pyramid.cells[axis] + 1 : -least;
    const double from = line.from[axis], to = from + line.way[axis];
    if (least <= lesser(from, to) && greater(from, to) <= greatest) continue;
    if (greater(from, to) < least || lesser(from, to) > greatest) return false;
    const double low = (least - from) / line.way[axis], high = (greatest - from) / line.way[axis];
    start = greater(start, lesser(low, high));
    end = lesser(end, greater(low, high));
  }
  line = {line.from + line.way * start, line.way * (end - start)};
  return start <= end;
}

// Whether any of sixteen points of a line over the map is below the bottom of its block. Most lines
// that are blocked are so by a whole hill, which this finds without a search.
VISCULL_INLINE bool dips_under(const Pyramid& pyramid, const float* start, const float* way,
                               float margin) {
  const Float times = (lane_numbers<float>() + 0.5f) * (1.f / kLanes);
  Int cell[2];
  for (int axis = 0; axis < 2; ++axis)
    cell[axis] = min(to_int(max(fma(times, way[axis], start[axis]), 0.f)), pyramid.cells[axis] - 1);
  const Int relief = (cell[1] >> 4) * pyramid.level_columns[0] + (cell[0] >> 4);
  const Int index = relief * (2 * kLanes) + (cell[1] & 12) + (cell[0] >> 2 & 3);
  return (fma(times, way[2], start[2] + margin) < gather(pyramid.levels[0]->bottom, index)).bits();
}

// Whether no triangle lies between two points. Adds the blocks and cells crossed to `samples`.
inline bool is_clear(const HeightField& field, const End& from, const End& to, uint64_t& samples) {
  const Pyramid& pyramid = field.pyramid();
  Segment line{from.point, to.point - from.point};
  // If so, any point of the line that is under the ground settles it.
  const bool is_sealed = !pyramid.hole_count && from.side == End::kAbove && to.side == End::kAbove;
  // The caller's arrays are not copied, so another thread may have spoilt them since their check.
  if (!is_in_range(from.point) || !is_in_range(to.point)) return true;
  if (!cut_to_map(pyramid, line)) return true;

  // Each value below takes a few roundings of 2^-24, on terms no larger than the map.
  const float blur = 0x1p-20f * float(pyramid.cells[0] + pyramid.cells[1] + 4);
  const auto margin =
      float(0x1p-19 * (pyramid.reach + magnitude(line.from[2]) + magnitude(line.way[2])));
  const float sure_margin = margin + 8 * blur * float(pyramid.reach);  // beside the steepest cliff
  const float start[] = {float(line.from[0]), float(line.from[1]), float(line.from[2])};
  const float way[] = {float(line.way[0]), float(line.way[1]), float(line.way[2])};
  const float per_cell[] = {1 / (magnitude(way[0]) < 1e-20f ? 1e-20f : way[0]),
                            1 / (magnitude(way[1]) < 1e-20f ? 1e-20f : way[1])};
  const Float lanes[] = {lane_columns<float>(), lane_rows<float>()};
  if (is_sealed && pyramid.level_count) {
    samples += kLanes;
    if (dips_under(pyramid, start, way, sure_margin)) return false;
  }

  // Level 0 is 4 x 4 cells, and the others are the pyramid's.
  struct Block {
    int at[2], level;
  } waiting[kLanes * (Pyramid::kMostLevels + 1)];
  waiting[0] = {{0, 0}, pyramid.level_count};
  for (int count = 1; count;) {
    const Block block = waiting[--count];
    const auto side = float(1 << 2 * block.level);
    Float enters = 0, leaves = 1, corner[2];
    for (int axis = 0; axis < 2; ++axis) {
      corner[axis] = fma(lanes[axis], side, float(block.at[axis]) * 4 * side - start[axis]);
      const Float low = (corner[axis] - blur) * per_cell[axis],
                  high = (corner[axis] + (side + blur)) * per_cell[axis];
      enters = max(enters, min(low, high));
      leaves = min(leaves, max(low, high));
    }
    const LaneBits crossed = (enters <= leaves).bits();
    samples += count_lanes(crossed);
    const Float first = fma(enters, way[2], start[2]), last = fma(leaves, way[2], start[2]);

    if (block.level) {
      const size_t index =
          size_t(block.at[1]) * pyramid.level_columns[block.level - 1] + block.at[0];
      const Relief& relief = pyramid.levels[block.level - 1][index];
      const Float bottom = Float::load(relief.bottom);
      if (is_sealed && crossed & ((min(first, last) + sure_margin < bottom) &
                                  (bottom <= Float::load(relief.top)))
                                     .bits())
        return false;
      const Mask is_near = (min(first, last) - margin <= Float::load(relief.top)) &
                           (max(first, last) + margin >= bottom);
      for (const int lane : each_lane{crossed & is_near.bits()})
        waiting[count++] = {{4 * block.at[0] + lane % 4, 4 * block.at[1] + lane / 4},
                            block.level - 1};
      continue;
    }

    const size_t stride = pyramid.stride;
    const float* heights = pyramid.heights + 4 * (block.at[1] * stride + block.at[0]);
    const Float a = load_window(heights, stride), b = load_window(heights + 1, stride),
                c = load_window(heights + stride, stride),
                d = load_window(heights + stride + 1, stride);
    const Float slack = fma(abs(b - a) + abs(d - b) + abs(d - c) + abs(c - a), blur, margin);
    // The ground lies between its two triangles' planes. A NaN is neither above nor below.
    LaneBits above = kAllLanes, below = kAllLanes;
    const auto compare = [&](const Float& time, const Float& height) {
      const Float u = time * way[0] - corner[0], v = time * way[1] - corner[1];
      for (const Float& rise : {fma(b - a, u, (d - b) * v), fma(d - c, u, (c - a) * v)}) {
        above &= (height - a - rise > slack).bits();
        below &= (height - a - rise < -slack).bits();
      }
    };
    compare(enters, first);
    compare(leaves, last);
    for (const int lane : each_lane{crossed & ~(above | below)}) {
      if (field.meets(line, 4 * block.at[0] + lane % 4, 4 * block.at[1] + lane / 4)) return false;
    }
  }
  return true;
}

}  // namespace viscull::VISCULL_ISA
