// Drawing and testing in the caller's own order, with no scene.
#pragma once

#include "frame/mesh_walk.hpp"
#include "raster/packets.hpp"

namespace viscull::VISCULL_ISA {

VISCULL_NOINLINE inline void draw_list(Canvas& canvas, const Projection& projection, bool mirrored,
                                       const TriangleList& list) {
  ListSource source(projection, list);
  for (size_t first = 0; first < list.triangle_count; first += kLanes) {
    source.fetch(first);
    each_batch(canvas, projection, mirrored, source, [&](Roles roles, int) {
      draw(canvas, roles);
      return false;
    });
  }
}

VISCULL_NOINLINE inline void test_list(Canvas& canvas, const Projection& projection, bool mirrored,
                                       const TriangleList& list, bool* shows) {
  ListSource source(projection, list);
  for (size_t first = 0; first < list.triangle_count; first += kLanes) {
    source.fetch(first);
    LaneBits seen = 0;
    const LaneBits in_doubt =
        each_batch(canvas, projection, mirrored, source, [&](Roles roles, int face) {
          Witness witness;
          for (LaneBits lanes = roles.seen; (lanes = skip_hidden(canvas, lanes, witness));
               lanes &= lanes - 1) {
            seen |= 1u << (face < 0 ? lowest_bit(lanes) : face);
          }
          return false;
        });
    for (int lane = 0; lane < source.faces.count; ++lane)
      shows[first + lane] = (seen | in_doubt) >> lane & 1;
  }
}

inline void draw_shape(Canvas& canvas, Buffer<Part>& waiting, const Projection& projection,
                       bool mirrored, const Shape& shape) {
  const auto may_show = [&](const Rect& rect, float nearness) {
    return tiles_may_show(canvas.buffer, rect, nearness);
  };
  any_packet(canvas, waiting, shape, projection, may_show, [&](const Packet& packet) {
    Evidence not_needed{Sight::kAssumed, {}};
    if (packet.opaque) rasterize(canvas, projection, mirrored, packet, true, not_needed);
    return false;
  });
}

inline LaneBits test_boxes(Canvas& canvas, const Projection& projection, const Node& node) {
  const NodeBoxes boxes(node, projection);
  Footprints placed;
  int32_t planes[kLanes];
  LaneBits seen = 0;
  for (const int lane :
       each_lane{boxes.in_frustum(kAllPlanes, planes) & boxes.place(canvas.view, placed)}) {
    seen |= LaneBits(rect_shows(canvas, placed.rect(lane), placed.nearness[lane])) << lane;
  }
  return seen;
}

// The buffers must be of one size.
inline void merge_buffers(DepthBuffer& into, const DepthBuffer& other) {
  for (size_t tile = 0; tile < into.bounds.size(); ++tile) {
    into.bounds[tile] = greater(into.bounds[tile], other.bounds[tile]);
    if (!other.slots[tile]) continue;
    Blocks blocks = blocks_at(into, int(tile));
    const Blocks incoming = blocks_at(other, int(tile));
    blocks.reference = max(blocks.reference, incoming.reference);
    blocks.merge<MergeRule::kAccurate>(incoming.mask, incoming.working);
    if (!into.slots[tile]) into.slots[tile] = into.pool_used++;
    blocks.store(into.pool[into.slots[tile]]);
    into.bounds[tile] = least(blocks.reference);
  }
}

}  // namespace viscull::VISCULL_ISA
