#include "frame/edges.hpp"

#include "scene/scene.hpp"

namespace viscull {

std::array<Edge, 4> edges_of(const View& view, const Rect& rect) {
  const Projection& rows = view.from_eye;
  const Vec3 x = rows.normal(kX), y = rows.normal(kY);
  const Vec3 forward = view.parallel ? rows.normal(kK) * -1 : rows.normal(kW);
  const double scale = 1 / dot(x, cross(y, forward));
  const Vec3 per_x = cross(y, forward) * scale, per_y = cross(forward, x) * scale,
             per_depth = cross(x, y) * scale;

  std::array<Edge, 4> edges;
  for (int corner = 0; corner < 4; ++corner) {
    const int column = corner % 2 ? rect.right : rect.left,
              row = corner / 2 ? rect.bottom : rect.top;
    const Vec3 across = per_x * (column - rows.column[3][kX]) + per_y * (row - rows.column[3][kY]);
    const Vec3 origin = view.parallel ? across : Vec3{};
    const Vec3 direction = view.parallel ? per_depth : across + per_depth;
    const double inward = dot(rows.normal(kNear), direction),
                 outward = -dot(rows.normal(kFar), direction);
    edges[corner] = {origin, direction, inward > 0 ? -rows.at(kNear, origin) / inward : kInfinity,
                     outward > 0 ? rows.at(kFar, origin) / outward : kInfinity};
  }
  return edges;
}

std::array<Edge, 4> edges_of(const View& view) {
  return edges_of(view, {0, 0, view.width, view.height});
}

Box near_face(const View& view) {
  Box box = Box::nothing();
  for (const Edge& edge : edges_of(view)) {
    if (!(edge.near < kCoordinateLimit)) return Box{}.grown(2 * kCoordinateLimit);
    box.include(view.eye + edge.origin + edge.direction * edge.near);
  }
  return box.grown(view.near_band + 0x1p-50 * largest(magnitudes(view.eye)));
}

}  // namespace viscull
