#include <algorithm>

#include "c/call.hpp"
#include "c/handles.hpp"
#include "rays/raycast.hpp"

namespace viscull::c {
namespace {

RayOptions ray_options(uint32_t layers, uint32_t flags) {
  check_flags("flags", flags, VISCULL_DRAWN_FACES_ONLY | VISCULL_OPAQUE_ONLY);
  return {.draw = {.layers = layers,
                   .transparent = !(flags & VISCULL_OPAQUE_ONLY),
                   .bounds = false,
                   .back_faces = !(flags & VISCULL_DRAWN_FACES_ONLY)},
          .rounding = 2 * std::numeric_limits<double>::epsilon()};
}

}  // namespace
}  // namespace viscull::c

using namespace viscull;
using namespace viscull::c;

viscull_status viscull_raycast(viscull_scene* scene, const double* origins,
                               const double* directions, size_t count, double max_distance,
                               uint32_t layers, uint32_t flags, viscull_hit* hits) {
  return call([&] {
    const auto room = output("hits", hits, count);
    const auto starts = finite_points("origins", origins, count),
               aims = finite_points("directions", directions, count);
    require(max_distance >= 0, "max_distance must be 0 or more");
    const RayOptions options = ray_options(layers, flags);
    std::vector<int32_t> objects(count), triangles(count);
    std::vector<double> distances(count);
    required("scene", scene).shared->read({}, [&](const Scene& current) {
      raycast(current, starts, aims, span_of(max_distance), count, options, objects.data(),
              triangles.data(), distances.data(), {});
    });
    for (size_t index = 0; index < count; ++index)
      room[index] = {distances[index], objects[index], triangles[index]};
  });
}

viscull_status viscull_line_of_sight(viscull_scene* scene, const double* a, const double* b,
                                     size_t count, double tolerance, uint32_t layers,
                                     uint32_t flags, uint8_t* is_clear) {
  return call([&] {
    const auto room = output("is_clear", is_clear, count);
    const auto starts = finite_points("a", a, count), ends = finite_points("b", b, count);
    require_in_range("tolerance", span_of(tolerance));
    const RayOptions options = ray_options(layers, flags);
    required("scene", scene).shared->read({}, [&](const Scene& current) {
      std::ranges::copy(line_of_sight(current, starts, ends, tolerance, {}, options, {}),
                        room.begin());
    });
  });
}
