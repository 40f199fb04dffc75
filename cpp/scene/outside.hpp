#pragma once

#include "scene/mesh.hpp"

namespace viscull {

// Whether a region of the world surely lies outside a mesh, judged along one ray toward another
// mesh that lies inside it. `inner` must have triangles.
bool lies_outside(const Box& region, const Mesh& outer, const Mesh& inner,
                  const Affine& world_from_mesh);

}  // namespace viscull
