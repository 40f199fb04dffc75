// The full buffer's kernels. They share the masked buffer's set-up and coverage, so that a
// comparison is of the two buffers alone. A null `full` stands for the masked one.
#pragma once

#include "baseline/full_buffer.hpp"
#include "frame/mesh_walk.hpp"
#include "raster/packets.hpp"

namespace viscull::VISCULL_ISA {

// Calls visit(stored, covered, nearness) for two rows of a block at a time, until it returns true.
// `base` is the polygon's, for blocks; `side` is 1 if it is the far one, and -1 if the near.
template <class AnyPolygon, class Visit>
VISCULL_INLINE bool any_pixels(const DepthBuffer& layout, FullBuffer& full,
                               const AnyPolygon& polygon, float base, float side, Visit visit) {
  const float per_x = polygon.all.per_x[polygon.lane], per_y = polygon.all.per_y[polygon.lane];
  constexpr float kMiddleX = (kBlockWidth - 1) / 2.f, kMiddleY = (kBlockHeight - 1) / 2.f;
  const Float in_block =
      fma(half_block_columns() - kMiddleX, per_x, (half_block_rows() - kMiddleY) * per_y) +
      side * (kMiddleX * magnitude(per_x) + kMiddleY * magnitude(per_y));
  return any_tile_of(layout, polygon, [&](int tile) {
    const Rect place = layout.tile_rect(tile);
    const Int coverage = polygon.coverage(place.left, place.top);
    int32_t masks[kLanes];
    float bases[kLanes];
    coverage.store(masks);
    fma(lane_columns<float, kBlockWidth>() + float(place.left), per_x,
        fma(lane_rows<float, kBlockHeight>() + float(place.top), per_y, base))
        .store(bases);
    float* const pixels = &full.pixels[full.first_pixel(place)];
    for (const int block : each_lane{(coverage != 0).bits()}) {
      const Float nearness = in_block + bases[block];
      float* const stored = pixels + 2 * kLanes * block;
      if (visit(stored, mask_of(masks[block] & kAllLanes), nearness) ||
          visit(stored + kLanes, mask_of(uint32_t(masks[block]) >> kLanes), nearness + 2 * per_y))
        return true;
    }
    return false;
  });
}

VISCULL_NOINLINE inline void draw_either(Canvas& canvas, FullBuffer* full, const Roles& roles) {
  if (!full) return draw(canvas, roles);
  const Polygons& all = canvas.polygons;
  for (const int lane : each_lane{roles.hiding}) {
    const Float farthest = all.farthest[lane];
    any_pixels(canvas.buffer, *full, Polygon<Edges::kAsDrawn>{all, lane},
               all.far_base[kInBlock][lane], 1,
               [&](float* stored, const Mask& covered, const Float& nearness) {
                 const Float old = Float::load(stored);
                 select(covered, max(max(nearness, farthest), old), old).store(stored);
                 return false;
               });
  }
}

inline void draw_whole_shape(Scratch& scratch, FullBuffer* full, const Affine& transform,
                             const Shape& shape) {
  Canvas& canvas = scratch.canvas;
  const Projection projection = canvas.view.from(transform);
  const bool mirrored = transform.mirrors();
  const auto always = [](const Rect&, float) { return true; };
  any_packet(canvas, scratch.parts, shape, projection, always, [&](const Packet& packet) {
    each_batch(canvas, projection, mirrored, PacketSource(projection, packet),
               [&](Roles roles, int) {
                 draw_either(canvas, full, roles);
                 return false;
               });
    return false;
  });
}

inline void draw_list_in_full(Canvas& canvas, FullBuffer& full, const TriangleList& list) {
  const Projection projection = canvas.view.from(kIdentity);
  ListSource source(projection, list);
  for (size_t first = 0; first < list.triangle_count; first += kLanes) {
    source.fetch(first);
    each_batch(canvas, projection, false, source, [&](Roles roles, int) {
      draw_either(canvas, &full, roles);
      return false;
    });
  }
}

inline void find_farthest(FullBuffer& full) {
  for (int tile = 0; tile < int(full.pixels.size() / FullBuffer::kTilePixels); ++tile) {
    const float* pixels = &full.pixels[size_t(tile) * FullBuffer::kTilePixels];
    float* const first =
        &full.squares[tile / full.columns * 2 * full.squares_per_row + tile % full.columns * 4];
    for (int square = 0; square < 8; ++square) {
      // A square is one block over another.
      const float *upper = pixels + (square / 4 * 8 + square % 4) * 2 * kLanes,
                  *lower = upper + 8 * kLanes;
      first[square / 4 * full.squares_per_row + square % 4] =
          least(min(min(Float::load(upper), Float::load(upper + kLanes)),
                    min(Float::load(lower), Float::load(lower + kLanes))));
    }
  }
}

inline bool rect_shows_in_either(Canvas& canvas, FullBuffer* full, const Rect& rect,
                                 float nearness) {
  if (!full) return rect_shows(canvas, rect, nearness);
  constexpr int kSquare = FullBuffer::kSquare;
  const int left = rect.left / kSquare, right = (rect.right + kSquare - 1) / kSquare;
  for (int row = rect.top / kSquare; row * kSquare < rect.bottom; ++row) {
    for (int column = left; column < right; column += kLanes) {
      const Mask behind =
          nearness < Float::load(&full->squares[row * full->squares_per_row + column]);
      if (~behind.bits() & first_lanes(lesser(right - column, kLanes))) return true;
    }
  }
  return false;
}

inline bool packet_shows_in_either(Canvas& canvas, FullBuffer* full, const Affine& transform,
                                   const Packet& packet) {
  const Projection projection = canvas.view.from(transform);
  const Polygons& all = canvas.polygons;
  const auto shows = [&](int lane) {
    Witness witness;
    if (!full) return polygon_shows(canvas, {all, lane}, witness);
    return any_pixels(canvas.buffer, *full, SeenPolygon{all, lane}, all.near_base[kInBlock][lane],
                      -1, [](const float* stored, const Mask& covered, const Float& nearness) {
                        return unless(nearness < Float::load(stored), covered).bits() != 0;
                      });
  };
  bool found = false;
  return each_batch(canvas, projection, false, PacketSource(projection, packet),
                    [&](Roles roles, int) {
                      for (const int lane : each_lane{roles.seen}) found = found || shows(lane);
                      return found;
                    }) ||
         found;
}

}  // namespace viscull::VISCULL_ISA
