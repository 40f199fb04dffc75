// From faces to the buffer.
#pragma once

#include "raster/clip.hpp"
#include "raster/query.hpp"
#include "raster/setup.hpp"
#include "support/interrupts.hpp"

namespace viscull::VISCULL_ISA {

// Sets up faces in canvas.polygons, batch by batch, and calls use(roles, face) on each until it
// returns true. `face` is the lane that the whole batch was clipped from, or else -1, and each
// polygon keeps its face's lane. Returns the faces that were beyond even float64.
template <class Source, class Use>
VISCULL_INLINE LaneBits each_batch(Canvas& canvas, const Projection& projection, bool mirrored,
                                   const Source& source, Use use) {
  const Faces& faces = source.faces;
  heed_interrupts_every<1024>(canvas.work.clusters++);
  canvas.work.triangles += faces.count + count_lanes(faces.pairs);
  const LaneBits trusted = faces.pairs ? project<4>(canvas.view, source, canvas.corners)
                                       : project<3>(canvas.view, source, canvas.corners);

  // These come first, as they are the nearest and largest.
  LaneBits in_doubt = 0;
  if (const LaneBits awkward = first_lanes(faces.count) & ~trusted) {
    for (const int lane : each_lane{awkward & ~outside_frustum(source, awkward)}) {
      Vec3 positions[4];
      for (int corner = 0; corner < 3 + (faces.pairs >> lane & 1); ++corner) {
        positions[corner] = source.position(corner, lane);
      }
      const Clipped clipped = clip_face(canvas, projection, mirrored, faces, lane, positions);
      in_doubt |= LaneBits(clipped.in_doubt) << lane;
      if (use(clipped.roles, lane)) return in_doubt;
    }
  }

  LaneBits folded = 0, none;
  if (use(faces.pairs ? set_up<0, 1, 2, 3>(canvas, faces, mirrored, trusted, folded)
                      : set_up<0, 1, 2, 2>(canvas, faces, mirrored, trusted, none),
          -1)) {
    return in_doubt;
  }
  if (folded && !use(set_up<0, 1, 2, 2>(canvas, faces, mirrored, folded, none), -1)) {
    use(set_up<0, 2, 3, 3>(canvas, faces, mirrored, folded, none), -1);
  }
  return in_doubt;
}

// Tests a packet's faces until one shows, unless the evidence is in already, and draws the rest of
// them if `hides`. `projection` applies to the packet's mesh.
VISCULL_NOINLINE inline void rasterize(Canvas& canvas, const Projection& projection, bool mirrored,
                                       const Packet& packet, bool hides, Evidence& evidence) {
  prefetch_lines<13>(&packet);
  const PacketSource source(projection, packet);
  const LaneBits in_doubt = each_batch(canvas, projection, mirrored, source, [&](Roles roles, int) {
    if (evidence.sight == Sight::kUnseen && roles.seen) {
      const LaneBits left = skip_hidden(canvas, roles.seen, evidence.witness);
      roles.hiding &= left | ~roles.seen;
      if (left) evidence.sight = Sight::kWitnessed;
    }
    if (hides) draw(canvas, roles);
    return !hides && evidence.sight != Sight::kUnseen;
  });
  if (in_doubt) evidence.sight = Sight::kAssumed;
}

}  // namespace viscull::VISCULL_ISA
