#pragma once

#include <string>
#include <vector>

#include "exact/sketch.hpp"
#include "frame/beam.hpp"
#include "frame/scratch.hpp"
#include "raster/triangle_list.hpp"
#include "support/bits.hpp"

namespace viscull {

class HeightField;
struct End;
struct FullBuffer;

// The entry points of one instruction set. A world that is walked must have a tree.
struct Kernels {
  const char* name;
  // These append to `ids`, or to scratch.ids.
  Work (*walk_frustum)(const World&, const View&, Selection, Trail&, Buffer<uint32_t>& ids);
  void (*walk_occlusion)(const World&, const Orders&, Scratch&);
  size_t (*walk_beam)(const World&, const Beam&, uint32_t layers, Trail&, Buffer<Hit>&);

  bool (*passes_limits)(const World&, const View&, uint32_t layers, uint32_t id);
  void (*halve_skyline)(const float* from, int count, float* to);
  void (*raise_horizon)(const Skyline&, int count, const float* before, float* after);
  bool (*is_clear)(const HeightField&, const End& from, const End& to, uint64_t& samples);

  void (*draw_list)(Canvas&, const Projection&, bool mirrored, const TriangleList&);
  void (*draw_shape)(Canvas&, Buffer<Part>&, const Projection&, bool mirrored, const Shape&);
  void (*test_list)(Canvas&, const Projection&, bool mirrored, const TriangleList&, bool* shows);
  bool (*test_rect)(Canvas&, const Rect&, float nearness);
  LaneBits (*test_boxes)(Canvas&, const Projection&, const Node&);
  void (*merge_buffers)(DepthBuffer& into, const DepthBuffer& other);

  void (*walk_unhidden)(const World&, const View& whole, Selection, Scratch&, Buffer<Part>&);
  void (*sketch_object)(Scratch&, const Drawn&, Sketch&);
  void (*finish_sketch)(const DepthBuffer&, Sketch&, Picture&, Buffer<Rect>& in_doubt);
  bool (*is_blocked)(const Cast&, const World&, const View&, Selection, const SightLine&, Trail&);

  void (*draw_whole_shape)(Scratch&, FullBuffer*, const Affine&, const Shape&);
  void (*draw_list_in_full)(Canvas&, FullBuffer&, const TriangleList&);
  void (*find_farthest)(FullBuffer&);
  bool (*rect_shows_in_either)(Canvas&, FullBuffer*, const Rect&, float nearness);
  bool (*packet_shows_in_either)(Canvas&, FullBuffer*, const Affine&, const Packet&);
};

// Those that this CPU runs, the best last.
std::vector<const Kernels*> available_kernels();

const Kernels& active_kernels();
void activate_kernels(const std::string& name);

}  // namespace viscull
