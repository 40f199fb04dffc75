// Faces that float32 cannot place: those that cross the near plane, reach far out of the image, or
// are huge beside their distance.
#pragma once

#include "raster/canvas.hpp"
#include "scene/packet.hpp"

namespace viscull {

struct Clipped {
  Roles roles;
  bool in_doubt = false;  // the face was beyond float64 too: it hides nothing, and may be seen
};

// Fills canvas.polygons from one face, which has four corners if it is a pair. That takes at most
// eight lanes: two triangles, each in two bands, once to be seen and once to hide.
Clipped clip_face(Canvas& canvas, const Projection& projection, bool mirrored, const Faces& faces,
                  int lane, const Vec3* positions);

// Makes the first of canvas.polygons one that may be at any pixel, and at any depth.
void allow_anything(Canvas& canvas);

}  // namespace viscull
