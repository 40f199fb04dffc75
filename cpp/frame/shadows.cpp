#include "frame/shadows.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "frame/edges.hpp"
#include "support/interrupts.hpp"

namespace viscull {
namespace {

// The image is cut into cells of this many tiles. Smaller ones find fewer casters, more slowly.
constexpr int kCellColumns = 2, kCellRows = 4;
// A beam's box is far larger than the beam if it runs aslant, so each is cut into slices by depth.
constexpr int kSlices = 16;

Box overlap(const Box& a, const Box& b) {
  Box both;
  for (int axis = 0; axis < 3; ++axis) {
    both.lo[axis] = std::max(a.lo[axis], b.lo[axis]);
    both.hi[axis] = std::min(a.hi[axis], b.hi[axis]);
    if (both.lo[axis] > both.hi[axis]) return Box::nothing();
  }
  return both;
}

// Grown by what a few float64 operations on its positions may have lost.
Box with_slack(const Box& box) { return box.grown(0x1p-48 * (length(box.lo) + length(box.hi))); }

// The rays through a rectangle of the image, from the near plane to the far one or to `depth`.
Beam beam_through(const View& view, const Rect& rect, double depth) {
  Box start = Box::nothing(), speed = Box::nothing();
  double first = kInfinity, last = -kInfinity;
  for (const Edge& edge : edges_of(view, rect)) {
    start.include(edge.origin);
    speed.include(edge.direction);
    first = std::min(first, edge.near < kInfinity ? edge.near : 0);
    last = std::max(last, edge.far);
  }
  const Box at_near = Beam{start, speed, 0}.between(first, first);
  return {with_slack({view.eye + at_near.lo, view.eye + at_near.hi}), speed,
          std::min(last, depth) - first};
}

// No pixel of the rectangle shows anything beyond this.
double farthest_depth(const DepthBuffer& buffer, const Rect& rect, bool parallel) {
  const TileRange range = TileRange::of(rect);
  float nearness = kNearest;
  for (int row = range.top; row <= range.bottom; ++row) {
    for (int column = range.left; column <= range.right; ++column)
      nearness = std::min(nearness, buffer.bounds[row << buffer.row_shift | column]);
  }
  if (nearness <= buffer.empty) return kInfinity;
  nearness -= 2 * kTie * std::abs(nearness);
  return parallel ? -nearness : 1.0 / nearness;
}

}  // namespace

bool Light::may_reach(const Box& box) const {
  if (is_distant) return true;
  // Far more than float64 rounds a distance or an angle by.
  constexpr double kSlack = 1e-9;
  if (box.squared_distance(position) > range * range * (1 + kSlack)) return false;
  if (half_angle > 3.14) return true;
  const Vec3 offset = box.center() - position;
  const double radius = length(with_slack(box).extent()), distance = length(offset);
  if (radius >= distance) return true;
  const double off_axis = std::atan2(length(cross(offset, direction)), dot(offset, direction));
  return off_axis - std::asin(radius / distance) <= half_angle + kSlack;
}

void Shadows::add_receivers(const World& world, const Canvas& canvas,
                            std::span<const uint32_t> kept, uint32_t layers) {
  if (kept.empty()) return;
  listed_.reset(world.id_limit);
  for (const uint32_t id : kept) listed_.insert(id);
  const View& view = canvas.view;
  const int width = kCellColumns * kTileWidth, height = kCellRows * kTileHeight;
  for (int top = 0; top < view.height; top += height) {
    for (int left = 0; left < view.width; left += width) {
      const Rect cell{left, top, std::min(left + width, view.width),
                      std::min(top + height, view.height)};
      const Beam beam =
          beam_through(view, cell, farthest_depth(canvas.buffer, cell, view.parallel));
      hits_.clear();
      active_kernels().walk_beam(world, beam, layers, trail_, hits_);
      if (hits_.size() > 256) heed_interrupts();
      hits_.resize(std::remove_if(hits_.begin(), hits_.end(),
                                  [&](const Hit& hit) { return !listed_.contains(hit.id); }) -
                   hits_.begin());
      if (hits_.size()) add_slices(world, beam);
    }
  }
}

// Adds a box for each slice of the beam, round what the hits have in it.
void Shadows::add_slices(const World& world, const Beam& beam) {
  double from = kInfinity, to = 0, sum = 0;
  for (Hit& hit : hits_) {
    // A beam that runs along an axis plane never leaves a box, but a ray does by this time.
    const Box& box = world.objects[hit.id].box;
    const double passed =
        length(box.center() - beam.start.center()) + box.girth() + beam.start.girth();
    hit.to = std::max(hit.from, std::min(hit.to, float(passed)));
    from = std::min<double>(from, hit.from);
    to = std::max<double>(to, hit.to);
    sum += double(hit.from) + hit.to;
  }
  // There is no gain in slices shorter than the beam is wide.
  const double shortest = beam.between(to, to).girth() / 3;
  // Where the times are beyond float32, all of each box receives.
  if (!std::isfinite(sum + shortest)) {
    for (const Hit& hit : hits_) receivers_.push_back(world.objects[hit.id].box);
    return;
  }
  const int count = int(std::clamp((to - from) / (shortest + 1e-300), 1.0, double(kSlices)));
  const double step = (to - from) / count + 1e-300;

  Box slices[kSlices];
  std::fill_n(slices, count, Box::nothing());
  for (const Hit& hit : hits_) {
    const auto slice_at = [&](double time) {
      return int(std::min((time - from) / step, count - 1.0));
    };
    for (int slice = slice_at(hit.from); slice <= slice_at(hit.to); ++slice) {
      const double first = std::max<double>(hit.from, from + slice * step),
                   last = std::min<double>(hit.to, from + (slice + 1) * step);
      slices[slice].include(
          overlap(with_slack(beam.between(first, last)), world.objects[hit.id].box));
    }
  }
  std::copy_if(slices, slices + count, std::back_inserter(receivers_),
               [](const Box& box) { return !box.empty(); });
}

size_t Shadows::find_casters(const World& world, const Light& light, double margin, uint32_t layers,
                             Buffer<uint32_t>& ids) {
  size_t opened = 0;
  listed_.reset(world.id_limit);
  for (const Box& receiver : receivers_) {
    const Box start = receiver.grown(margin);
    if (!light.may_reach(start)) continue;
    const Vec3 backward = light.direction * -1;
    hits_.clear();
    const Beam beam = light.is_distant
                          ? Beam{start, {backward, backward}, kInfinity}
                          : Beam{start, {light.position - start.lo, light.position - start.hi}, 1};
    opened += active_kernels().walk_beam(world, beam, layers, trail_, hits_);
    if (hits_.size() > 256) heed_interrupts();
    for (const Hit& hit : hits_) {
      if (listed_.insert(hit.id) && light.may_reach(world.objects[hit.id].box.grown(margin)))
        ids.push(hit.id);
    }
  }
  return opened;
}

}  // namespace viscull
