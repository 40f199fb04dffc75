#include "frame/occlusion_buffer.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace viscull {
namespace {

// The point that `transform` takes to the eye, or the origin if there is none.
Vec3 local_eye(const View& view, const Affine& transform) {
  const auto& [row, translation] = transform;
  const Vec3 offset = view.eye - translation;
  const Vec3 eye = (cross(row[1], row[2]) * offset[0] + cross(row[2], row[0]) * offset[1] +
                    cross(row[0], row[1]) * offset[2]) *
                   (1 / transform.determinant());
  return dot(eye, eye) < 1e60 ? eye : Vec3{};
}

}  // namespace

OcclusionBuffer::OcclusionBuffer(const View& view, MergeRule rule) {
  canvas_.rule = rule;
  clear(view);
}

void OcclusionBuffer::clear(const View& view) {
  if (std::max(view.width, view.height) > kLargestSide) {
    throw std::invalid_argument(
        "camera's size must be at most 8192 each way for an OcclusionBuffer");
  }
  const std::lock_guard lock(mutex_);
  canvas_.clear(view);
}

void OcclusionBuffer::draw(const TriangleList& list, const Affine& transform, bool reversed) {
  if (!list.two_sided && transform.may_mirror_either_way()) return;
  const std::lock_guard lock(mutex_);
  active_kernels().draw_list(canvas_, canvas_.view.from(transform), transform.mirrors() != reversed,
                             list);
}

void OcclusionBuffer::draw(const Mesh& mesh, std::span<const Affine> transforms) {
  const std::lock_guard lock(mutex_);
  for (const Affine& transform : transforms) {
    if (transform.may_mirror_either_way()) continue;
    active_kernels().draw_shape(canvas_, parts_, canvas_.view.from(transform), transform.mirrors(),
                                mesh.shape());
  }
}

void OcclusionBuffer::merge(OcclusionBuffer& other) {
  if (&other == this) return;
  const std::scoped_lock lock(mutex_, other.mutex_);
  if (canvas_.view != other.canvas_.view)
    throw std::invalid_argument("other must have the same camera");
  active_kernels().merge_buffers(canvas_.buffer, other.canvas_.buffer);
}

void OcclusionBuffer::test(TriangleList list, const Affine& transform, bool reversed, bool* shows) {
  list.two_sided |= transform.may_mirror_either_way();
  const std::lock_guard lock(mutex_);
  active_kernels().test_list(canvas_, canvas_.view.from(transform), transform.mirrors() != reversed,
                             list, shows);
}

void OcclusionBuffer::test(std::span<const Area> areas, std::span<const double> depths,
                           bool* shows) {
  const std::lock_guard lock(mutex_);
  const View& view = canvas_.view;
  const auto test_rect = active_kernels().test_rect;
  for (size_t index = 0; index < areas.size(); ++index) {
    const auto [left, top, right, bottom] = areas[index].edge;
    // Whole pixels, and at least one each way.
    const auto first = [](double edge, int size) { return int(std::clamp(edge, 0.0, size - 1.0)); };
    const auto end = [](double edge, int from, int size) {
      return int(std::clamp(std::ceil(edge), from + 1.0, 1.0 * size));
    };
    Rect rect{first(left, view.width), first(top, view.height), 0, 0};
    rect.right = end(right, rect.left, view.width);
    rect.bottom = end(bottom, rect.top, view.height);
    const double depth = depths[index];
    const double nearness = view.parallel ? -depth : depth > 1e-37 ? 1 / depth : kInfinity;
    shows[index] = right >= 0 && bottom >= 0 && left <= view.width && top <= view.height &&
                   test_rect(canvas_, rect, float(nearness + 2 * kTie * std::abs(nearness)));
  }
}

void OcclusionBuffer::test(std::span<const Vec3> lo, std::span<const Vec3> hi,
                           const Affine& transform, bool* shows) {
  const std::lock_guard lock(mutex_);
  const Projection projection = canvas_.view.from(transform);
  // About the eye, a box is rounded in proportion to its own distance, whatever its neighbours are.
  Node node{};
  node.origin = local_eye(canvas_.view, transform);
  for (size_t first = 0; first < lo.size(); first += kLanes) {
    const int count = int(std::min<size_t>(lo.size() - first, kLanes));
    for (int lane = 0; lane < count; ++lane)
      store_box(node, lane, {lo[first + lane], hi[first + lane]});
    node.children = uint16_t(first_lanes(count));
    const LaneBits seen = active_kernels().test_boxes(canvas_, projection, node);
    for (int lane = 0; lane < count; ++lane) shows[first + lane] = seen >> lane & 1;
  }
}

std::vector<float> OcclusionBuffer::depth(int& width) {
  const std::lock_guard lock(mutex_);
  width = canvas_.view.width;
  std::vector<float> image(size_t(width) * canvas_.view.height);
  canvas_.buffer.read_depth(image.data(), width);
  return image;
}

}  // namespace viscull
