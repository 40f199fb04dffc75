#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "frame/kernels.hpp"
#include "scene/mesh.hpp"

namespace viscull {

// A depth buffer that its owner draws into and tests against. Calls from several threads take
// turns. Each test writes one answer per item, which is true if it may be visible.
class OcclusionBuffer {
 public:
  static constexpr int kLargestSide = 8192;

  // Left, top, right and bottom, in pixels.
  struct Area {
    double edge[4];
  };

  OcclusionBuffer(const View& view, MergeRule rule);

  void clear(const View& view);
  // `reversed` swaps the fronts and backs of the triangles.
  void draw(const TriangleList& list, const Affine& transform, bool reversed);
  void draw(const Mesh& mesh, std::span<const Affine> transforms);
  void merge(OcclusionBuffer& other);

  void test(TriangleList list, const Affine& transform, bool reversed, bool* shows);
  void test(std::span<const Area> areas, std::span<const double> depths, bool* shows);
  void test(std::span<const Vec3> lo, std::span<const Vec3> hi, const Affine& transform,
            bool* shows);

  // Row by row. `width` gets the length of a row.
  std::vector<float> depth(int& width);

 private:
  std::mutex mutex_;
  Canvas canvas_;
  Buffer<Part> parts_;
};

}  // namespace viscull
