#pragma once

#include "raster/depth_buffer.hpp"
#include "raster/polygons.hpp"
#include "raster/projection.hpp"
#include "scene/packet.hpp"

namespace viscull {

// The polygons of faces that float32 cannot place: those that cross the near plane, reach far out
// of the image, or are huge beside their distance.
struct Clipped {
  Polygons polygons;
  Roles roles;
  int count = 0;
  bool in_doubt = false;  // a face was beyond float64 too: it hides nothing, and may be seen
};

// A face gives at most this many polygons: two triangles, each in two bands, once to be seen and
// once to hide.
inline constexpr int kMostPolygonsPerFace = 8;

// Appends the polygons of one face of a packet.
void clip_face(const View& view, const DepthBuffer& buffer, const Projection& projection,
               bool mirrored, const Packet& packet, int lane, Clipped& out);

}  // namespace viscull
