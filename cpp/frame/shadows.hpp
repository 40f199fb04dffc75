// Shadow casters. As in Bittner and others (2011), only what lies between a light and a surface
// that the camera sees can change the picture. Here those surfaces are bounded by boxes in the
// world, and the casters are found by sweeping each box to the light. That takes no planes and no
// projection from the light, so it serves every kind of light, in every position.
#pragma once

#include <vector>

#include "frame/kernels.hpp"
#include "support/id_set.hpp"

namespace viscull {

struct Light {
  bool is_distant;
  Vec3 position;   // unless it is distant
  Vec3 direction;  // of unit length, in which it shines
  double range;
  double half_angle;  // in radians; pi unless it is a spot light

  bool may_reach(const Box& box) const;
};

class Shadows {
 public:
  void clear() { receivers_.clear(); }

  // Adds boxes round all that a finished canvas may show of the objects that it `kept`.
  void add_receivers(const World& world, const Canvas& canvas, std::span<const uint32_t> kept,
                     uint32_t layers);

  // Appends each object that may shade a point within `margin` of a receiver.
  // Returns how many nodes that opened.
  size_t find_casters(const World& world, const Light& light, double margin, uint32_t layers,
                      Buffer<uint32_t>& ids);

 private:
  void add_slices(const World& world, const Beam& beam);

  std::vector<Box> receivers_;
  IdSet listed_;
  Trail trail_;
  Buffer<Hit> hits_;
};

}  // namespace viscull
