#pragma once

#include <cstdint>

#include "scene/packet.hpp"

namespace viscull {

class Mesh;

struct Sphere {
  Vec3 center;
  double radius;
};

struct alignas(64) Object {
  enum Kind : uint8_t { kMesh, kBox, kSphere };

  union {
    Affine world_from_mesh;
    Box box;
    Sphere sphere;
  };
  Shape shape;  // the mesh's or its stand-in's; empty if a frame has no use for triangles
  const Mesh* mesh;
  Kind kind;
  bool mirrored;
  bool hides;
  bool judged_by_faces;  // whether `shape` is all that may be drawn for the object
};
static_assert(sizeof(Object) == 128);

// What the kernels see of a scene.
struct World {
  const Object* objects;  // by id
  const Node* nodes;      // null if no object has bounds
  const uint32_t* order;
  uint32_t object_count;
  bool has_spheres;
  Box bounds;
};

}  // namespace viscull
