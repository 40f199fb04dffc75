#pragma once

#include <array>

#include "raster/depth_buffer.hpp"
#include "raster/projection.hpp"

namespace viscull {

// The ray through a corner of a rectangle of the image, about the eye. Time along it is depth.
struct Edge {
  Vec3 origin, direction;
  double near, far;  // either plane may be oblique; infinite if the ray never crosses it
};

std::array<Edge, 4> edges_of(const View& view, const Rect& rect);
std::array<Edge, 4> edges_of(const View& view);

// In the world, round the face of the frustum at which rays start.
Box near_face(const View& view);

}  // namespace viscull
