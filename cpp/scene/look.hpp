#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "scene/mesh.hpp"
#include "scene/object.hpp"
#include "terrain/patch.hpp"

namespace viscull {

using MeshPointer = std::shared_ptr<const Mesh>;

// What may be drawn for an object. Any number of objects share one.
struct Look {
  struct Level {
    double distance;   // from which it is drawn
    MeshPointer mesh;  // null if the caller draws something else, within the same bounds
  };

  MeshPointer mesh;      // null for a box, a sphere or a chunk
  MeshPointer stand_in;  // if there is one, it hides things at every level
  bool occludes = false;
  double padding = 0;          // how far the vertices may stray, in the mesh's units
  std::vector<Level> coarser;  // from level 1
  PatchPointer patch;          // a chunk has this in place of a mesh

  // With no word on whether it `occludes`, it does if its old mesh did so itself.
  void set_mesh(MeshPointer new_mesh, MeshPointer new_stand_in, std::optional<bool> new_occludes);

  // Throws if the stand-in plainly does not lie inside every level.
  void check() const;

  // Round every level and every pose.
  Box bounds() const;

  // Null if there is none.
  const MeshPointer& mesh_at(int level) const { return level ? coarser[level - 1].mesh : mesh; }
  const Mesh* hider_at(int level) const;

  // Sets all that follows from the look and from the instance's transform.
  void apply(Object& object, Instance& instance) const;
};

// Looks by number, each kept for as long as an object has it.
class Looks {
 public:
  Look& operator[](uint32_t number) { return slots_[number].look; }
  const Look& operator[](uint32_t number) const { return slots_[number].look; }

  // After this, the next `count` calls of add() cannot fail. Nor can any of drop().
  void prepare(size_t count);
  uint32_t add(Look&& look, size_t users);
  void drop(uint32_t number);

 private:
  struct Slot {
    Look look;
    size_t users;
  };

  std::vector<Slot> slots_;
  std::vector<uint32_t> free_;
};

}  // namespace viscull
