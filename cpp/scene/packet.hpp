#pragma once

#include <cstdint>
#include <cstring>

#include "bvh/tree.hpp"

namespace viscull {

// How a triangle is drawn.
enum FaceFlag : uint8_t {
  kOpaque = 1,     // its front hides things
  kBackSeen = 2,   // its back may be drawn
  kBackHides = 4,  // its back is sure to be drawn, and hides things
};

// Up to sixteen faces, one per lane. A face is the triangle (0, 1, 2) of its corners and, if it is
// a pair, (0, 2, 3) too.
struct Faces {
  uint16_t count;
  uint16_t pairs, opaque, back_seen, back_hides;  // one bit per lane

  VISCULL_INLINE uint8_t flags(int lane) const {
    return (opaque >> lane & 1) * kOpaque | (back_seen >> lane & 1) * kBackSeen |
           (back_hides >> lane & 1) * kBackHides;
  }
};

// A cluster of faces. Their corners follow it in memory, as [corner][axis][lane] offsets from its
// origin, so they load with no gather. Last come their triangles' numbers in the mesh.
struct alignas(64) Packet : Faces {
  uint8_t corners;     // 3 if no face is a pair, else 4
  bool has_residuals;  // whether the offsets are followed by what rounding them to float32 lost
  float extent[3];     // no corner is farther from the origin
  Vec3 origin;

  VISCULL_INLINE int floats() const { return corners * 3 * count; }

  VISCULL_INLINE int words_before_numbers() const { return floats() * (1 + has_residuals); }
  VISCULL_INLINE int words() const { return words_before_numbers() + (corners - 2) * count; }

  // What follows takes up whole places in a mesh's array of packets.
  VISCULL_INLINE int places() const { return 1 + (words() + kLanes - 1) / kLanes; }

  // `half` is 1 for the second triangle of a pair.
  VISCULL_INLINE uint32_t triangle(int half, int lane) const {
    uint32_t number;
    memcpy(&number, row(0, 0) + words_before_numbers() + half * count + lane, sizeof number);
    return number;
  }

  VISCULL_INLINE const float* row(int corner, int axis) const {
    return reinterpret_cast<const float*>(this + 1) +
           (lesser(corner, corners - 1) * 3 + axis) * count;
  }

  // To 48 bits of its offset.
  VISCULL_INLINE Vec3 position(int corner, int lane) const {
    Vec3 offset;
    for (int axis = 0; axis < 3; ++axis) {
      const float* value = row(corner, axis) + lane;
      offset[axis] = double(value[0]) + (has_residuals ? value[floats()] : 0.f);
    }
    return origin + offset;
  }
};
static_assert(sizeof(Packet) == 64);

// What the kernels see of a mesh.
struct Shape {
  const Packet* packets;  // null if there are none
  const Node* nodes;      // a tree over the packets; null if there is at most one
};

}  // namespace viscull
