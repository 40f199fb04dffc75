#pragma once

#include "frame/boxes.hpp"
#include "frame/globe.hpp"
#include "frame/horizon_tests.hpp"

namespace viscull::VISCULL_ISA {

VISCULL_INLINE LaneBits in_layers(const World& world, uint32_t node, uint32_t layers) {
  if (!world.limits) return layers & Limit{}.layers ? kAllLanes : 0;
  return ((Int::load(world.limits[node].layers) & int32_t(layers)) != 0).bits();
}

// Holds the nodes of a scene's tree against their limits, a shortlist and the globe. A box is no
// farther and no smaller than anything inside it, so one test serves for objects and for subtrees.
class Sieve {
 public:
  VISCULL_INLINE Sieve(const World& world, const View& view, Selection selection)
      : world_(world), view_(view), selection_(selection.within(world)) {
    if (selection_.limit_kinds & kBySize) projection_ = view.from(kIdentity);
  }

  VISCULL_INLINE bool is_needed() const {
    return selection_.limit_kinds || selection_.globe || selection_.shortlist;
  }
  VISCULL_INLINE bool reads_boxes() const {
    return selection_.limit_kinds & ~kByLayers || selection_.globe;
  }
  VISCULL_INLINE const HorizonTable* horizon() const { return selection_.horizon; }

  // Those of `lanes` that no limit drops.
  VISCULL_NOINLINE LaneBits pass(uint32_t index, LaneBits lanes) const {
    const Node& node = world_.nodes[index];
    if (selection_.shortlist) lanes &= selection_.shortlist[index];
    if (selection_.limit_kinds & kByLayers) lanes &= in_layers(world_, index, selection_.layers);
    if (selection_.limit_kinds & kByDistance)
      lanes &= ~farther_than(node, Float::load(world_.limits[index].distance));
    if (selection_.limit_kinds & kBySize) {
      const Float pixels = Float::load(world_.limits[index].pixels);
      if (lanes & (pixels > 0.f).bits())
        lanes &= ~NodeBoxes(node, projection_).smaller_than(view_, pixels);
    }
    return lanes && selection_.globe ? lanes & ~behind_globe(*selection_.globe, node) : lanes;
  }

 private:
  VISCULL_INLINE LaneBits farther_than(const Node& node, const Float& distance) const {
    // In shares of the distance, whose own square may overflow.
    const Float per_distance = 1.f / max(distance, 1e-30f);
    Float square = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const Float offset =
          Float::load(node.center[axis]) - float(view_.eye[axis] - node.origin[axis]);
      const Float gap = max(abs(offset) - Float::load(node.extent[axis]), 0.f) * per_distance;
      square = fma(gap, gap, square);
    }
    // The boxes' padding covers the rounding that goes with their size, and this the rest.
    return (square > 1 + 0x1p-19f).bits();
  }

  const World& world_;
  const View& view_;
  const Selection selection_;
  Projection projection_;
};

inline bool passes_limits(const World& world, const View& view, uint32_t layers, uint32_t id) {
  const uint32_t place = world.objects[id].place;
  return Sieve(world, view, {layers}).pass(place / kLanes, 1u << place % kLanes);
}

}  // namespace viscull::VISCULL_ISA
