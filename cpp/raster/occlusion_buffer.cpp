#include "raster/occlusion_buffer.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "raster/kernels.hpp"
#include "support/checks.hpp"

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

bool rect_may_be_visible(RasterContext& context, const OcclusionBuffer::ScreenRect& edges,
                         double depth) {
  const View& view = context.view;
  const auto [left, top, right, bottom] = edges.edge;
  // Rectangles round outward to whole pixels, and keep at least one each way.
  const auto first = [](double edge, int size) { return int(std::clamp(edge, 0.0, size - 1.0)); };
  const auto end = [](double edge, int from, int size) {
    return int(std::clamp(std::ceil(edge), from + 1.0, 1.0 * size));
  };
  Rect rect{first(left, view.width), first(top, view.height), 0, 0};
  rect.right = end(right, rect.left, view.width);
  rect.bottom = end(bottom, rect.top, view.height);
  const double inv_depth = view.parallel ? -depth : depth > 1e-37 ? 1 / depth : kInfinity;
  return right >= 0 && bottom >= 0 && left <= view.width && top <= view.height &&
         kernels<RasterKernels>().test_rect(
             context, rect, float(inv_depth + 2 * kDepthBias * std::abs(inv_depth)));
}

const CancellationToken kNeverCancelled;

}  // namespace

OcclusionBuffer::OcclusionBuffer(const View& view, MergeRule rule) : rule_(rule) { clear(view); }

void OcclusionBuffer::clear(const View& view) {
  require(std::max(view.width, view.height) <= kMaxSize,
          "camera's size must be at most 8192 each way for an OcclusionBuffer");
  std::vector<SampleGrid> grids = sample_grids(view, kMaxSize);
  const std::lock_guard lock(mutex_);
  // All memory is reserved first, so that running out of it leaves the last frame whole.
  try {
    contexts_.resize(std::max(grids.size(), grids_.size()));
    for (size_t index = 0; index < grids.size(); ++index)
      contexts_[index].reserve(grids[index].view);
  } catch (...) {
    contexts_.resize(grids_.size());
    throw;
  }
  view_ = view;
  grids_.swap(grids);
  contexts_.resize(grids_.size());
  for (size_t index = 0; index < grids_.size(); ++index) {
    contexts_[index].rule = rule_;
    contexts_[index].clear(grids_[index].view, kNeverCancelled, grids_[index].offsets);
  }
}

void OcclusionBuffer::draw(const TriangleList& list, const Affine& transform, bool reversed,
                           const CancellationToken& token) {
  require_in_range("transform", span_of(transform));
  if (!list.two_sided && transform.is_nearly_singular()) return;
  const std::lock_guard lock(mutex_);
  for (RasterContext& context : contexts_) {
    context.token = &token;
    kernels<RasterKernels>().draw_triangles(context, context.view.projection_for(transform),
                                            transform.mirrors() != reversed, list);
  }
}

void OcclusionBuffer::draw(const Mesh& mesh, std::span<const Affine> transforms,
                           const CancellationToken& token) {
  require_in_range("transforms", transforms);
  const std::lock_guard lock(mutex_);
  for (RasterContext& context : contexts_) {
    context.token = &token;
    for (const Affine& transform : transforms) {
      if (!mesh.occludes() || transform.is_nearly_singular()) continue;
      kernels<RasterKernels>().draw_mesh(context, context.view.projection_for(transform),
                                         transform.mirrors(), mesh.data());
    }
  }
}

void OcclusionBuffer::merge(OcclusionBuffer& other) {
  if (&other == this) return;
  const std::scoped_lock lock(mutex_, other.mutex_);
  require(view_ == other.view_, "other must have the same camera");

  for (size_t index = 0; index < contexts_.size(); ++index)
    kernels<RasterKernels>().merge_buffers(contexts_[index].buffer, other.contexts_[index].buffer);
}

template <class Test>
void OcclusionBuffer::test_in_each_grid(size_t count, bool* is_visible, Test test) {
  const std::lock_guard lock(mutex_);
  test(contexts_[0], grids_[0], is_visible);
  for (size_t index = 1; index < grids_.size(); ++index) {
    const auto in_grid = std::make_unique<bool[]>(count);
    test(contexts_[index], grids_[index], in_grid.get());
    for (size_t item = 0; item < count; ++item) is_visible[item] |= in_grid[item];
  }
}

void OcclusionBuffer::test(TriangleList list, const Affine& transform, bool reversed,
                           bool* is_visible, const CancellationToken& token) {
  require_in_range("transform", span_of(transform));
  list.two_sided |= transform.is_nearly_singular();
  test_in_each_grid(list.triangle_count, is_visible,
                    [&](RasterContext& context, const SampleGrid& grid, bool* out) {
                      context.token = &token;
                      kernels<RasterKernels>().test_triangles(
                          context, grid.view.projection_for(transform),
                          transform.mirrors() != reversed, list, out);
                    });
}

void OcclusionBuffer::test(std::span<const ScreenRect> rects, std::span<const double> depths,
                           bool* is_visible) {
  require(rects.size() == depths.size(), "rects and depths must be equally long");
  require_in_range("rects", rects);
  require_in_range("depths", depths);
  test_in_each_grid(
      rects.size(), is_visible, [&](RasterContext& context, const SampleGrid& grid, bool* out) {
        for (size_t index = 0; index < rects.size(); ++index) {
          const auto [left, top, right, bottom] = rects[index].edge;
          out[index] = rect_may_be_visible(
              context, {left, grid.y_at(top), right, grid.y_at(bottom)}, depths[index]);
        }
      });
}

void OcclusionBuffer::test(std::span<const Vec3> lo, std::span<const Vec3> hi,
                           const Affine& transform, bool* is_visible) {
  require_boxes(lo, hi);
  require_in_range("transform", span_of(transform));
  test_in_each_grid(
      lo.size(), is_visible, [&](RasterContext& context, const SampleGrid& grid, bool* out) {
        const Projection projection = grid.view.projection_for(transform);
        // The boxes go into a node whose origin is the eye. Each is then rounded in proportion to
        // its own distance, whatever the others' distances are.
        Node node{};
        node.origin = local_eye(grid.view, transform);
        for (size_t first = 0; first < lo.size(); first += kLanes) {
          const int count = int(std::min<size_t>(lo.size() - first, kLanes));
          for (int lane = 0; lane < count; ++lane)
            store_box(node, lane, {lo[first + lane], hi[first + lane]});
          node.children = uint16_t(first_lanes(count));
          const LaneBits visible = kernels<RasterKernels>().test_boxes(context, projection, node);
          for (int lane = 0; lane < count; ++lane) out[first + lane] = visible >> lane & 1;
        }
      });
}

std::vector<float> OcclusionBuffer::depth(int& width) {
  const std::lock_guard lock(mutex_);
  width = view_.width;
  std::vector<float> image(size_t(width) * view_.height, -kNearestInvDepth);
  for (size_t index = 0; index < grids_.size(); ++index) {
    const DepthBuffer& buffer = contexts_[index].buffer;
    view_.samples.count > 1
        ? read_farthest_depth(buffer, grids_[index].rows_per_pixel, image.data(), width)
        : buffer.read_depth(image.data(), width);
  }
  return image;
}

}  // namespace viscull
