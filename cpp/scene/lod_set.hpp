#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "mesh/mesh.hpp"
#include "scene/object.hpp"
#include "terrain/chunk.hpp"

namespace viscull {

// What may be drawn for an object, at each level of detail. Any number of objects share one.
struct LodSet {
  static constexpr size_t kMaxLevels = 256;  // with level 0, so that a level fits a byte

  struct Level {
    double distance;   // from which it is drawn
    MeshPointer mesh;  // null if the caller draws something else, within the same bounds
  };

  MeshPointer mesh;   // null for a box, a sphere or a chunk
  MeshPointer proxy;  // if there is one, it is the occluder at every level
  bool occludes = false;
  double padding = 0;          // how far the vertices may be displaced, in the mesh's units
  std::vector<Level> coarser;  // from level 1
  ChunkPointer chunk;          // a chunk has this in place of a mesh
  // Even if its faces could be tested. Only the C binding sets it, so no file stores it.
  bool is_tested_by_bounds = false;

  // If `new_occludes` is not given, the object occludes if its old mesh was its own occluder.
  void set_mesh(MeshPointer new_mesh, MeshPointer new_proxy, std::optional<bool> new_occludes);

  // Throws if a value is out of range, or if the proxy reaches beyond the bounds of any level.
  void check() const;

  // Around every level, with the padding.
  Box bounds() const;

  // What is drawn at a level, and what occludes at it. Either may be null.
  const MeshPointer& mesh_at(int level) const { return level ? coarser[level - 1].mesh : mesh; }
  const Mesh* occluder_at(int level) const;

  // Sets every field of an object and its instance that follows from this set and the instance's
  // transform.
  void apply(Object& object, Instance& instance) const;
};

// LOD sets by number, each kept for as long as an object uses it.
class LodSetPool {
 public:
  LodSet& operator[](uint32_t number) { return slots_[number].lod_set; }
  const LodSet& operator[](uint32_t number) const { return slots_[number].lod_set; }

  // After this, the next `count` calls of add() cannot fail. release() never fails.
  void reserve_extra(size_t count);
  uint32_t add(LodSet&& lod_set, size_t use_count);
  void release(uint32_t number);

 private:
  struct Slot {
    LodSet lod_set;
    size_t use_count;
  };

  std::vector<Slot> slots_;
  std::vector<uint32_t> free_;
};

}  // namespace viscull
