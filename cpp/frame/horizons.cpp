// A ray that starts above the ground, and is later below it, has met it, unless it went under a
// rim. So each ring of the table takes the ground's least slope in each sector, and a sector stops
// rising at the first rim that it does not already hide.
#include "frame/horizons.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "frame/edges.hpp"
#include "frame/horizon_tests.hpp"
#include "frame/kernels.hpp"

namespace viscull {
namespace {

using namespace VISCULL_ISA;

// In cells. A line of the grid nearer than the first is placed too roughly in float32, and one
// farther than the second costs too much to read.
constexpr double kNearestLine = 1. / 16, kFarthestLine = 16384;
constexpr int kNeverStops = INT32_MAX;

double distance_of(int ring, const RingScale& scale) {
  return std::bit_cast<float>(scale.offset_bits + (ring << scale.shift)) - scale.offset;
}

double sector_of(const Vec3& way) {
  const bool is_level = std::abs(way[0]) >= std::abs(way[1]);
  const double ahead = way[!is_level], aside = is_level ? way[1] : -way[0];
  return kSideSectors * (!is_level + 2 * (ahead < 0) + (aside / ahead + 1) / 2);
}

// Of one box.
struct Bearing {
  int ring, first, last;
  double nearest, farthest;

  Bearing(const HorizonTable& table, const Box& about_eye) {
    const Box box = about_eye.grown(
        0x1p-21 * std::max(largest(magnitudes({about_eye.lo[0], about_eye.lo[1], 0})),
                           largest(magnitudes({about_eye.hi[0], about_eye.hi[1], 0}))));
    const Float lo[] = {float(box.lo[0]), float(box.lo[1])},
                hi[] = {float(box.hi[0]), float(box.hi[1])};
    const Bearings bearings(table, lo, hi);
    ring = int(least(to_float(bearings.ring)));
    first = int(least(bearings.first));
    last = bearings.is_known.bits() ? int(least(bearings.last)) : table.width - 1;
    nearest = least(bearings.nearest);
    farthest = least(bearings.farthest);
  }
};

}  // namespace

Selection Horizons::prepare(const Scene& scene, const View& view, uint32_t layers,
                            const StageChoice& choice) {
  Selection selection{layers};
  if (choice.globe && find_globe(view, *choice.globe)) selection.globe = &globe_;
  if (choice.terrain && find_table(scene, view, layers)) {
    selection.horizon = &table_;
  } else {
    ground_ = nullptr;
  }
  return selection;
}

bool Horizons::find_globe(const View& view, const Globe& globe) {
  const auto scaled = [&](const Vec3& point) {
    const Vec3 offset = point - globe.center;
    return Vec3{offset[0] / globe.radii[0], offset[1] / globe.radii[1], offset[2] / globe.radii[2]};
  };
  // The eye must be outside, and the near plane must not cut it.
  if (view.parallel) return false;
  Box start = near_face(view);
  start.include(view.eye);
  if (Box{scaled(start.lo), scaled(start.hi)}.squared_distance({}) <= 1) return false;

  const Vec3 eye = scaled(view.eye);
  const double square = dot(eye, eye), distance = std::sqrt(square);
  // For depths that tie, and for rounding to float32.
  constexpr double kMore = 1 + 0x1p-15;
  globe_ = {view.eye,
            {},
            {},
            float((square - 1) / distance * kMore),
            float(std::sqrt(square - 1) * kMore)};
  for (int axis = 0; axis < 3; ++axis) {
    globe_.scale[axis] = float(1 / globe.radii[axis]);
    globe_.inward[axis] = float(-eye[axis] / distance);
  }
  return true;
}

bool Horizons::find_table(const Scene& scene, const View& view, uint32_t layers) {
  ground_ = view.parallel ? nullptr : scene.grounds().nearest(view.eye);
  if (!ground_) return false;
  const Lattice& lattice = ground_->lattice();
  eye_on_grid_ = lattice.on_grid(view.eye);
  const Box& bounds = ground_->bounds();
  for (int axis = 0; axis < 2; ++axis) {
    const double at = eye_on_grid_[axis];
    if (at < bounds.lo[axis] - kFarthestLine || at > bounds.hi[axis] + kFarthestLine) return false;
  }
  Box start = near_face(view);
  start.include(view.eye);
  if (!ground_->is_under(start)) return false;

  table_ = {lattice, view.eye};
  choose_extent(view);
  slopes_.resize(2 * table_.rings * table_.width + kLanes);
  table_.slopes = slopes_.data();
  std::fill_n(slopes_.data(), table_.width, kNoGround);
  fill();

  for (const Rim& rim : ground_->rims()) {
    const double at = eye_on_grid_[rim.axis];
    if (rim.begins ? at <= rim.box.hi[rim.axis] : at >= rim.box.lo[rim.axis]) stop_at(rim.box);
  }
  const World world = scene.world();
  if (Selection{layers}.within(world).limit_kinds) {
    for (const auto& [id, patch] : ground_->patches()) {
      if (active_kernels().passes_limits(world, view, layers, id)) continue;
      Box box = lattice.on_grid(patch->bounds());
      box.hi[2] += patch->max_error;
      stop_at(box);
    }
  }
  finish();
  return true;
}

void Horizons::choose_extent(const View& view) {
  const Vec3 to_lo = eye_on_grid_ - ground_->bounds().lo,
             to_hi = ground_->bounds().hi - eye_on_grid_;
  double reach = 0, sectors[4];
  bool has_upright_edge = false;
  const std::array<Edge, 4> edges = edges_of(view);
  for (int corner = 0; corner < 4; ++corner) {
    const Vec3 way = table_.lattice.step_on_grid(edges[corner].direction);
    const double speed = std::max(std::abs(way[0]), std::abs(way[1]));
    has_upright_edge |= speed == 0;
    reach = std::max(reach, speed ? speed * edges[corner].far : 0);
    sectors[corner] = speed ? sector_of(way) : 0;
  }
  reach = std::min(reach, std::max({to_lo[0], to_lo[1], to_hi[0], to_hi[1]}));
  // From high up, far crests do most of the hiding, and coarse rings would step over them.
  const bool is_fine = reach > 7 * kCoarseRings.offset && to_lo[2] > 2 * to_hi[2];
  const auto [offset, offset_bits, shift] = table_.scale = is_fine ? kFineRings : kCoarseRings;
  const auto last_distance = float(std::min(reach, kFarthestLine) + offset);
  table_.rings = ((std::bit_cast<int32_t>(last_distance) - offset_bits) >> shift) + 2;

  // The view takes all but the widest gap between its edges, unless it looks straight up or down.
  std::ranges::sort(sectors);
  double from = sectors[0], to = sectors[3];
  for (int next = 1; next < 4; ++next) {
    if (sectors[next - 1] + kSectors - sectors[next] < to - from)
      from = sectors[next], to = sectors[next - 1] + kSectors;
  }
  constexpr int kAlign = 1 << (kHorizonLevels - 1);
  const int first = int(std::floor(from - 0.5)) & -kAlign, end = (int(to + 0.5) + kAlign) & -kAlign;
  const bool is_all_round = has_upright_edge || to - from > kSectors / 2 - 1;
  table_.first_sector = first & (kSectors - 1);
  table_.width = is_all_round ? kSectors : end - first;
  is_stopped_ = reach > kFarthestLine;
}

// The table ends at the last ring that adds anything.
void Horizons::fill() {
  const int width = table_.width;
  struct Side {
    int column, count, rings;
  } sides[5] = {};
  int rings = 0;
  for (int index = 0, column = 0; column < width; column += sides[index++].count) {
    const int count =
        std::min(kSideSectors - (table_.first_sector + column) % kSideSectors, width - column);
    sides[index] = {column, count, fill_side(column, count)};
    rings = std::max(rings, sides[index].rings);
  }
  for (const auto& [column, count, filled] : sides) {
    for (int ring = filled; count && ring < rings; ++ring)
      std::copy_n(&slopes_[(filled - 1) * width + column], count, &slopes_[ring * width + column]);
  }
  table_.rings = rings;
  stops_.assign(width, is_stopped_ ? rings - 1 : kNeverStops);
}

// Fills some columns that lie on one side of the rings, until they hide all the ground that is
// left. Returns the number of rings filled.
int Horizons::fill_side(int first_column, int count) {
  const int sector = (table_.first_sector + first_column) % kSectors, side = sector / kSideSectors;
  const int axis = side % 2, outward = side < 2 ? 1 : -1, onward = side % 3 ? -1 : 1;
  const double eye_across = outward * eye_on_grid_[axis], eye_along = onward * eye_on_grid_[!axis];
  const Box& bounds = ground_->bounds();
  // The heights, and each of the few steps from them to a slope, round by 2^-24.
  const double rounding =
      0x1p-19 * (magnitude(eye_on_grid_[2]) + std::max(-bounds.lo[2], bounds.hi[2]));

  const double summit = std::max(bounds.hi[2] - eye_on_grid_[2], 0.);
  double last_line = -kInfinity;
  for (int ring = 1; ring < table_.rings; ++ring) {
    float* const after = &slopes_[ring * table_.width + first_column];
    const double line = std::floor(eye_across + distance_of(ring, table_.scale)),
                 distance = line - eye_across;
    if (ring % 16 == 0 && distance > 0 &&
        std::all_of(
            after - table_.width, after - table_.width + count,
            [steepest = float(summit / distance)](float slope) { return slope > steepest; }))
      return ring;
    if (std::exchange(last_line, line) == line || distance < kNearestLine ||
        outward * line < bounds.lo[axis] || outward * line > bounds.hi[axis]) {
      std::copy_n(after - table_.width, count, after);
      continue;
    }

    double step = distance / (kSideSectors / 2);
    double start = eye_along + step * (sector % kSideSectors) - distance;
    int halvings = 0;
    while (step > 0.99 * (1 << halvings)) ++halvings;
    const int lead = (2 << halvings) - 2, first = int(std::floor(start)) - lead;
    step /= 1 << halvings;
    start = (start - (first + lead)) / (1 << halvings);
    int length = ((int(start + step * count) + 3) << halvings) + 2 * lead + 1;
    // A vector's worth is loaded from the last index.
    heights_.resize(length + 2 * kLanes);
    halved_.resize(length + 2 * kLanes);
    ground_->read_line(axis, outward * int(line), onward * first, onward, length, heights_.data());
    for (; halvings; --halvings) {
      active_kernels().halve_skyline(heights_.data(), length = (length - 3) / 2, halved_.data());
      heights_.swap(halved_);
    }
    active_kernels().raise_horizon({heights_.data(), float(start), float(step),
                                    float(eye_on_grid_[2] + rounding), float(1 / distance)},
                                   count, after - table_.width, after);
  }
  return table_.rings;
}

// Stops each sector in which a ray could get to the box.
void Horizons::stop_at(const Box& on_grid) {
  const Bearing bearing(table_, {on_grid.lo - eye_on_grid_, on_grid.hi - eye_on_grid_});
  const double top = on_grid.hi[2] - eye_on_grid_[2];
  const double slope =
      bearing.ring ? top / (top > 0 ? bearing.nearest : bearing.farthest) : kInfinity;
  for (int column = bearing.first; column <= bearing.last; ++column) {
    if (slope < slopes_[bearing.ring * table_.width + column]) continue;
    stops_[column] = std::min(stops_[column], bearing.ring);
    is_stopped_ = true;
  }
}

void Horizons::finish() {
  const int width = table_.width;
  for (int ring = 1; is_stopped_ && ring < table_.rings; ++ring) {
    float* const row = &slopes_[ring * width];
    for (int column = 0; column < width; ++column)
      row[column] = ring > stops_[column] ? row[column - width] : row[column];
  }
  float* from = slopes_.data();
  for (int level = 1, count = table_.rings * width / 2; level < kHorizonLevels;
       ++level, count /= 2) {
    float* const __restrict to = from + 2 * count;
    for (int index = 0; index < count; ++index)
      to[index] = lesser(from[2 * index], from[2 * index + 1]);
    from = to;
  }
}

bool Horizons::covers(uint32_t id) const {
  if (!ground_ || !ground_->patches().contains(id)) return false;
  if (!is_stopped_) return true;
  const Box box = table_.lattice.on_grid(ground_->patches().at(id)->bounds());
  const Bearing bearing(table_, {box.lo - eye_on_grid_, box.hi - eye_on_grid_});
  const int stop = *std::min_element(&stops_[bearing.first], &stops_[bearing.last] + 1);
  return stop == kNeverStops || bearing.farthest <= distance_of(stop, table_.scale);
}

bool Horizons::covers_all(const Scene& scene) const {
  return scene.hiding_chunk_count() == (ground_ && !is_stopped_ ? ground_->exact_count() : 0);
}

bool covers(const Horizons& horizons, uint32_t id) { return horizons.covers(id); }

}  // namespace viscull
