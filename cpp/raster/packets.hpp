// From a packet to the buffer.
#pragma once

#include "raster/query.hpp"
#include "raster/setup.hpp"

namespace viscull::VISCULL_ISA {

// Tests a packet's faces until one shows, unless the evidence is in already, and draws the rest of
// them if `hides`. The caller's `projection` applies to the packet's mesh.
VISCULL_NOINLINE inline void rasterize(Canvas& canvas, const Projection& projection, bool mirrored,
                                       const Packet& packet, bool hides, Evidence& evidence) {
  // True when there is nothing more to do.
  const auto use = [&](const Polygons& polygons, Roles roles) {
    if (evidence.sight == Sight::kUnseen && roles.seen) {
      const LaneBits left = skip_hidden(canvas, polygons, roles.seen, evidence.witness);
      roles.hiding &= left | ~roles.seen;
      if (left) evidence.sight = Sight::kWitnessed;
    }
    if (hides && roles.hiding) draw(canvas, polygons, roles.hiding);
    return !hides && evidence.sight != Sight::kUnseen;
  };

  prefetch_lines<13>(&packet);
  ++canvas.work.clusters;
  canvas.work.triangles += packet.count + count_lanes(packet.pairs);
  PacketSetup setup(canvas.view, canvas.buffer, projection, mirrored, packet);
  const LaneBits trusted = setup.project();

  // These come first, as they are the nearest and largest.
  if (LaneBits lanes = first_lanes(packet.count) & ~trusted) {
    Clipped& clipped = canvas.clipped;
    for (lanes = setup.in_frustum(lanes); lanes;) {
      clipped.count = 0;
      clipped.roles = {};
      clipped.in_doubt = false;
      for (; lanes && clipped.count + kMostPolygonsPerFace <= kLanes; lanes &= lanes - 1) {
        clip_face(canvas.view, canvas.buffer, projection, mirrored, packet, lowest_bit(lanes),
                  clipped);
      }
      if (clipped.in_doubt) evidence.sight = Sight::kAssumed;
      if (use(clipped.polygons, clipped.roles)) return;
    }
  }

  LaneBits folded = 0;
  if (use(canvas.polygons, setup.whole_faces(trusted, canvas.polygons, folded))) return;
  for (int half = 0; folded && half < 2; ++half) {
    if (use(canvas.polygons, setup.half_faces(half, folded, canvas.polygons))) return;
  }
}

}  // namespace viscull::VISCULL_ISA
