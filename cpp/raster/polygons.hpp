#pragma once

#include <cstdint>

#include "raster/depth_buffer.hpp"

namespace viscull {

enum Cell { kInBlock, kInTile };
enum Side { kLeftSide, kRightSide };
inline constexpr int kEdgesPerSide = 3;
inline constexpr float kNoEdge = -1e30f;  // an offset that bounds nothing

// The most by which a computed edge may miss the true one, in pixels. Twice this is the promise's
// tolerance: once for the error, and once for widening polygons to cover it.
inline constexpr float kEdgeError = 1.f / 64;
// Drawn polygons grow by this much, which is the usual rounding of an edge, so that neighbours
// leave no crack. A rare crack only hides less.
inline constexpr float kOverlap = 1.f / 1024;
// From a block's middle to its outer pixel centres, and 1/16 more for any misplacement of a
// polygon.
inline constexpr float kBlockReachX = (kBlockWidth - 1) / 2.f + 1.f / 16;
inline constexpr float kBlockReachY = (kBlockHeight - 1) / 2.f + 1.f / 16;
// From a tile's first block to midway between its first and its last.
inline constexpr float kTileMiddleX = (kTileWidth - kBlockWidth) / 2;
inline constexpr float kTileMiddleY = (kTileHeight - kBlockHeight) / 2;
// Two triangles are drawn as one quad if that gives up less than this share of their depth.
inline constexpr float kFlatEnough = 1.f / 256;

// Up to sixteen convex polygons in the image, one per lane.
struct alignas(64) Polygons {
  // On pixel row y, take the greatest of `limit` and slope * y + offset over one side's edges, and
  // round it down. That is the first pixel for the left side, and minus the end for the right.
  float slope[2][kEdgesPerSide][kLanes];
  float offset[2][kEdgesPerSide][kLanes];
  float limit[2][kLanes];
  int32_t left[kLanes], top[kLanes], right[kLanes], bottom[kLanes];  // as in Rect
  float error[kLanes];                                               // of the edges, in pixels

  // In the block or tile whose first pixel is (x, y), nearness lies between the two bases plus
  // per_x * x + per_y * y.
  float per_x[kLanes], per_y[kLanes];
  float far_base[2][kLanes], near_base[2][kLanes];
  float farthest[kLanes], nearest[kLanes];  // over the whole polygon
};

// The corners of up to sixteen faces, in the image.
struct alignas(64) Corners {
  float x[4][kLanes], y[4][kLanes], nearness[4][kLanes];
  float error[kLanes];  // in pixels
  float nearness_error[kLanes];
};

// Which of a batch's polygons can show their object, and which hide things. One bit per lane.
struct Roles {
  uint32_t seen = 0, hiding = 0;
  bool only_triangles = false;
};

}  // namespace viscull
