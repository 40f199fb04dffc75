#pragma once

#include <cstdint>

#include "scene/packet.hpp"

namespace viscull {

struct Sphere {
  Vec3 center;
  double radius;
};

struct Object {
  enum Kind : uint8_t { kMesh, kBox, kSphere };

  union {
    Affine world_from_mesh;
    Box box;
    Sphere sphere;
  };
  const Shape* mesh;
  const Shape* occluder;  // the mesh itself, a stand-in, or null
  Kind kind;
  bool mirrored;
};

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
