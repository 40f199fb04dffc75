#pragma once

#include <cstdint>

#include "raster/depth_buffer.hpp"
#include "raster/polygons.hpp"
#include "raster/projection.hpp"
#include "support/bits.hpp"

namespace viscull {

struct Work {
  uint64_t nodes = 0;        // of trees, opened
  uint64_t plane_tests = 0;  // of one box against one plane of the frustum
  uint64_t clusters = 0;     // packets transformed
  uint64_t triangles = 0;    // in those packets
  uint64_t tiles = 0;        // whose pixel coverage was worked out
  uint64_t queries = 0;      // rectangles and polygons tested against the buffer

  VISCULL_INLINE void open(LaneBits children, PlaneBits planes) {
    ++nodes;
    plane_tests += count_lanes(children) * count_lanes(planes);
  }

  VISCULL_INLINE void operator+=(const Work& other) {
    nodes += other.nodes;
    plane_tests += other.plane_tests;
    clusters += other.clusters;
    triangles += other.triangles;
    tiles += other.tiles;
    queries += other.queries;
  }
};

// A depth buffer, the view that it shows, and the scratch memory for drawing into it.
struct Canvas {
  View view;
  DepthBuffer buffer;
  MergeRule rule = MergeRule::kQuick;
  Work work;

  Corners corners;
  Polygons polygons;

  Buffer<int32_t> jobs;

  void clear(const View& new_view) {
    buffer.clear(new_view.width, new_view.height, new_view.parallel);
    view = new_view;
  }
};

// Pixels at which something was not hidden. If they still show it later, no new search is needed.
struct Witness {
  int32_t tile;
  int32_t block;
  int32_t pixels;
  float nearness;
};

enum class Sight : uint8_t {
  kUnseen,     // nothing that was tested shows
  kWitnessed,  // something showed at a witness
  kAssumed,    // nothing is to be tested
};

struct Evidence {
  Sight sight;
  Witness witness;
};

}  // namespace viscull
