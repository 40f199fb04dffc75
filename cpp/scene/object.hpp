#pragma once

#include <cstdint>

#include "scene/packet.hpp"

namespace viscull {

inline constexpr uint32_t kNothing = UINT32_MAX;

struct Look;

struct Sphere {
  Vec3 center;
  double radius;
};

// What every object has. It fills one cache line, which is all that moving a box writes.
struct alignas(64) Object {
  enum Kind : uint8_t { kRemoved, kMesh, kBox, kSphere, kChunk };

  Box box;
  uint32_t place;     // in the tree: 16 * the node + the lane
  uint32_t instance;  // kNothing unless it is a mesh or a chunk of terrain
  uint32_t look;      // kNothing if it has neither a mesh nor levels of detail
  Kind kind;
  bool enabled;
  bool hides;
  bool uses_faces;  // whether a frame has any use for its instance

  // Grown by what storing it as a box may have lost.
  VISCULL_INLINE Sphere sphere() const {
    const Vec3 extent = box.extent(), far_out = magnitudes(box.hi);
    return {box.center(), largest(extent) + 0x1p-50 * (far_out[0] + far_out[1] + far_out[2])};
  }
};
static_assert(sizeof(Object) == 64);

// What an object with a mesh has as well.
struct alignas(64) Instance {
  Affine world_from_mesh;
  Shape shape;  // the mesh's or its stand-in's; empty if a frame has no use for triangles
  uint32_t id;
  bool mirrored;
  bool hides;
  bool is_chunk;
  bool hides_by_stand_in;
  bool judged_by_faces;  // whether `shape` is all that may be drawn for the object
  bool hides_by_level;   // whether its level of detail decides what takes the place of `shape`
};
static_assert(sizeof(Instance) == 128);

// When an object is wanted. For a subtree, the most lenient of each.
struct Limit {
  uint32_t layers = 1;
  float distance = float(kInfinity);
  float pixels = 0;

  bool operator==(const Limit&) const = default;
};

// Those of a node's children.
struct alignas(64) Limits {
  int32_t layers[kLanes];
  float distance[kLanes], pixels[kLanes];
};

// A node's children once more, side by side with other nodes', so that listing a subtree reads an
// eighth of the memory. Each is an id, or kBranch plus a node's index, or kVacant.
struct alignas(64) Members {
  static constexpr int32_t kBranch = INT32_MIN, kVacant = -1;

  int32_t at[kLanes];
};

// The kinds of limit that any object of a scene has had.
enum LimitKind : uint8_t { kByLayers = 1, kByDistance = 2, kBySize = 4, kByAll = 7 };

// What the kernels see of a scene.
struct World {
  const Object* objects;  // by id
  uint32_t id_limit;
  const Instance* instances;
  const Node* nodes;  // the root is node 0; null if no enabled object has bounds
  const Members* members;
  const Limits* limits;  // null if `limit_kinds` is 0
  uint8_t limit_kinds;
  Box bounds;  // not tight
};

}  // namespace viscull
