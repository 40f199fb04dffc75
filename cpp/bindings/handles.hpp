#pragma once

#include <memory>

#include "terrain/patch.hpp"

namespace viscull {

// Python holds a mesh through this, so that a scene can let go of one without the GIL.
struct MeshHandle {
  std::shared_ptr<const Mesh> mesh;
};

struct Patches {
  std::vector<PatchPointer> list;
};

}  // namespace viscull
