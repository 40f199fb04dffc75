#pragma once

#include "raster/depth_buffer.hpp"
#include "raster/projection.hpp"
#include "scene/object.hpp"

namespace viscull {

bool in_frustum(const View& view, const Sphere& sphere, PlaneBits planes);

// Narrows the pixels and the nearness that were found for the sphere's box. False if no pixel is
// left.
bool narrow_to(const View& view, const Sphere& sphere, Rect& rect, float& nearness);

}  // namespace viscull
