#pragma once

#include <cstdint>
#include <cstring>

#include "camera/view.hpp"
#include "raster/depth_buffer.hpp"
#include "raster/polygon_batch.hpp"
#include "support/bits.hpp"
#include "support/cancellation.hpp"

namespace viscull {

// Why a frame stopped culling by occlusion.
enum class GaveUp : uint8_t { kNo, kPayoff, kBudget };

struct WorkCounters {
  uint64_t nodes = 0;        // BVH nodes opened
  uint64_t plane_tests = 0;  // of one box against one plane of the frustum
  uint64_t clusters = 0;     // transformed
  uint64_t triangles = 0;    // in those clusters
  uint64_t tiles = 0;        // whose pixel coverage was worked out
  uint64_t queries = 0;      // rectangles and polygons tested against the buffer
  uint64_t untested = 0;     // objects that were kept only because the frame gave up
  GaveUp gave_up = GaveUp::kNo;

  VISCULL_INLINE void open(LaneBits children, PlaneBits planes) {
    ++nodes;
    plane_tests += count_lanes(children) * count_lanes(planes);
  }

  VISCULL_INLINE void operator+=(const WorkCounters& other) {
    nodes += other.nodes;
    plane_tests += other.plane_tests;
    clusters += other.clusters;
    triangles += other.triangles;
    tiles += other.tiles;
    queries += other.queries;
    untested += other.untested;
    gave_up = max(gave_up, other.gave_up);
  }
};

// A node or a cluster that traverse_mesh() has yet to visit.
struct MeshStackEntry {
  Rect rect;
  float inv_depth;
  uint32_t index;  // as in Node::child
  PlaneBits planes;
  bool is_cluster;
};

// The tiles that large polygons have yet to be drawn in. See draw.hpp.
struct DeferredJobs {
  static constexpr int kMaxPerTile = 16, kMaxPolygons = 8192;
  struct alignas(32) List {
    uint16_t polygons[kMaxPerTile];
  };

  Buffer<StoredPolygon> polygons;
  Buffer<List> lists;  // these two are by tile
  Buffer<uint8_t> counts;
};

// Where a border crosses sixteen rows of pixels, one per lane. See border.hpp.
struct alignas(64) RowCrossings {
  static constexpr int kMax = 6;  // those farther right are dropped, which only occludes less
  float at[2][kMax][kLanes];      // those that enter and those that leave, each in rising order
};

// A depth buffer, its view, and the working memory for drawing into it.
struct RasterContext {
  View view;
  DepthBuffer buffer;
  MergeRule rule = MergeRule::kQuick;
  bool defers_jobs = false;  // if so, only queries may read the buffer
  WorkCounters work;
  // That of the call under way. It must be set before any faces are drawn or tested.
  const CancellationToken* token = nullptr;

  ProjectedCorners corners;
  PolygonBatch polygons;
  Buffer<int32_t> jobs;  // see draw.hpp
  DeferredJobs deferred;
  Buffer<RowCrossings> crossings;
  Buffer<MeshStackEntry> mesh_stack;

  // Makes sure that clearing for this view cannot fail, and keeps what is drawn.
  void reserve(const View& new_view) {
    const size_t tiles = DepthBuffer::tile_count(new_view.width, new_view.height);
    deferred.lists.reserve(tiles);
    deferred.counts.reserve(tiles);
    deferred.polygons.reserve(DeferredJobs::kMaxPolygons);
    buffer.reserve(new_view.width, new_view.height);
  }

  void clear(const View& new_view, const CancellationToken& new_token,
             const RowOffsets& offsets = {}) {
    reserve(new_view);
    buffer.clear(new_view.width, new_view.height, new_view.parallel);
    buffer.offsets = offsets;
    deferred.polygons.clear();
    deferred.counts.resize(buffer.coarse_depth.size());
    memset(deferred.counts.data(), 0, deferred.counts.size());
    defers_jobs = false;
    view = new_view;
    token = &new_token;
  }
};

// The pixels of one block at which a face was found visible, and its nearest depth there. If they
// still pass the depth test later, its object is visible with no new search.
struct Witness {
  int32_t tile;
  int32_t block;
  int32_t pixels;
  float inv_depth;
};

enum class SearchState : uint8_t {
  kSearching,       // no face that was tested so far is visible
  kFound,           // a face was visible, at the witness
  kAssumedVisible,  // no faces are to be tested
};

struct WitnessSearch {
  SearchState state;
  Witness witness;
};

}  // namespace viscull
