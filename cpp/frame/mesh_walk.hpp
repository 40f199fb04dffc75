#pragma once

#include "frame/boxes.hpp"

namespace viscull::VISCULL_ISA {

// Calls use(packet) for each packet of a shape whose boxes pass may_show(rect, nearness), until it
// returns true. Of a node's children, the nearest goes first.
template <class MayShow, class Use>
VISCULL_INLINE bool any_packet(Canvas& canvas, Buffer<Part>& waiting, const Shape& shape,
                               const Projection& projection, MayShow may_show, Use use) {
  if (!shape.nodes) return shape.packets && use(shape.packets[0]);
  waiting.clear();
  waiting.push({{0, 0, canvas.view.width, canvas.view.height}, kNearest, 0, kAllPlanes, false});
  for (bool is_root = true; waiting.size(); is_root = false) {
    const Part part = waiting.pop();
    if (!is_root && !may_show(part.rect, part.nearness)) continue;
    if (part.is_packet) {
      if (use(shape.packets[part.index])) return true;
      continue;
    }

    const Node& node = shape.nodes[part.index];
    canvas.work.open(node.children, part.planes);
    const NodeBoxes boxes(node, projection);
    Footprints placed;
    int32_t planes[kLanes];
    const size_t first = waiting.size();
    for (const int lane :
         each_lane{boxes.in_frustum(part.planes, planes) & boxes.place(canvas.view, placed)}) {
      size_t at = waiting.size();
      waiting.extend(1);
      for (; at > first && waiting[at - 1].nearness > placed.nearness[lane]; --at)
        waiting[at] = waiting[at - 1];
      waiting[at] = {placed.rect(lane), placed.nearness[lane], node.child[lane],
                     PlaneBits(planes[lane]), bool(node.leaves >> lane & 1)};
    }
  }
  return false;
}

}  // namespace viscull::VISCULL_ISA
