#pragma once

#include <memory>

#include "scene/look.hpp"

namespace viscull {

// Python holds a mesh through this, so that a scene can let go of one without the GIL.
struct MeshHandle {
  std::shared_ptr<const Mesh> mesh;
};

using MaybeMesh = std::optional<MeshHandle>;

inline MaybeMesh handle_of(const MeshPointer& mesh) {
  return mesh ? MaybeMesh(MeshHandle{mesh}) : MaybeMesh();
}

// Their distances and their meshes.
inline std::pair<std::vector<double>, std::vector<MaybeMesh>> levels_of(const Look& look) {
  std::pair<std::vector<double>, std::vector<MaybeMesh>> levels;
  for (const auto& [distance, mesh] : look.coarser) {
    levels.first.push_back(distance);
    levels.second.push_back(handle_of(mesh));
  }
  return levels;
}

struct Patches {
  std::vector<PatchPointer> list;
};

}  // namespace viscull
