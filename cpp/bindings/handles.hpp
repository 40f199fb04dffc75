#pragma once

#include <memory>

#include "scene/mesh.hpp"

namespace viscull {

// Python holds a mesh through this, so that a scene can let go of one without the GIL.
struct MeshHandle {
  std::shared_ptr<const Mesh> mesh;
};

}  // namespace viscull
