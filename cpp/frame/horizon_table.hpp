// The horizon round an eye, in polar form with squares for circles. On a terrain's grid, a point's
// distance is the greater of its two offsets from the eye, and its slope is its height over that.
// Each is constant or linear along a ray, as with circles. But a square's sides are lines of the
// grid, on which the ground is known exactly, and nothing needs a root or an arc tangent.
#pragma once

#include <cstdint>

#include "terrain/lattice.hpp"

namespace viscull {

// The sides face along the columns, the rows, and then against each. Sectors run round them.
inline constexpr int kSideSectors = 512, kSectors = 4 * kSideSectors;

// A ring's number is the top bits of `offset` plus its distance, as a float. So the first rings are
// a cell apart, and the gap doubles after each `offset` of them.
struct RingScale {
  float offset;
  int32_t offset_bits;
  int shift;
};
inline constexpr RingScale kCoarseRings{64, 0x42800000, 17}, kFineRings{128, 0x43000000, 16};

// Each level after the first holds the lesser of each two values in the one before.
inline constexpr int kHorizonLevels = 6;

struct HorizonTable {
  Lattice lattice;
  Vec3 eye;
  int first_sector, width;  // the sectors that hold the view; both are multiples of 32
  int rings;
  RingScale scale;
  // By level, ring and sector: every ray of a lesser slope has met the ground by that ring.
  const float* slopes;
};

// The ground along one side of a ring, as a line through evenly spaced heights.
struct Skyline {
  const float* heights;
  float start, step;  // where among them the first sector begins, and its width, which is under 1
  float eye_height, per_distance;
};

// A globe from one eye, in the space in which it is a unit sphere.
struct GlobeView {
  Vec3 eye;
  float scale[3];   // to that space
  float inward[3];  // the unit vector to its centre
  float plane;      // how far that way the plane of the horizon is
  float cotangent;  // of the half angle that it subtends
};

}  // namespace viscull
