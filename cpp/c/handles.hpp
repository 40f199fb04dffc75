// The handles that several files use. They share what they point to, so they can die in any order.
#pragma once

#include <viscull.h>

#include "camera/view.hpp"
#include "scene/shared_scene.hpp"

struct viscull_mesh {
  viscull::MeshPointer mesh;
};

struct viscull_camera {
  viscull::View view;
};

struct viscull_scene {
  std::shared_ptr<viscull::SharedScene> shared;
};
