#include <algorithm>
#include <cmath>

#include "c/call.hpp"
#include "c/handles.hpp"
#include "terrain/terrain.hpp"

namespace viscull::c {
namespace {

// add(shared) returns the new ids. Room for them is checked first, so that nothing fails after it.
template <class Add>
void add_objects(viscull_scene* scene, uint32_t* ids, size_t count, Add add) {
  SharedScene& shared = *required("scene", scene).shared;
  const auto room = output("ids", ids, count);
  std::ranges::copy(add(shared), room.begin());
}

template <class Method, class... Values>
void change_objects(viscull_scene* scene, const uint32_t* ids, size_t count, Method method,
                    const Values&... values) {
  required("scene", scene)
      .shared->change({}, method, items<uint32_t>("ids", ids, count), values...);
}

std::vector<ChunkPointer> chunks_of(const viscull_terrain& given, size_t count) {
  check_flags("terrain's flags", given.flags, VISCULL_Z_UP | VISCULL_HOLES);
  require(std::min(given.columns, given.rows) >= 2 &&
              std::max(given.columns, given.rows) <= HeightField::kMaxSide,
          "columns and rows must be from 2 to 2^24 - 1");
  check_array("heights", given.heights, given.rows, given.columns * sizeof(double));
  const std::span heights(given.heights, given.rows * given.columns);
  require((given.flags & VISCULL_HOLES) ||
              std::ranges::none_of(heights, [](double height) { return std::isnan(height); }),
          "heights holds a NaN, which is a hole only with VISCULL_HOLES");

  require(given.chunk_size >= 1, "chunk_size must be at least 1");
  const int32_t columns = int32_t(given.columns) - 1, rows = int32_t(given.rows) - 1,
                size = int32_t(std::min<size_t>(given.chunk_size, HeightField::kMaxSide));
  require(count == size_t((columns + size - 1) / size) * size_t((rows + size - 1) / size),
          "count must be the number of the terrain's chunks");
  std::vector<CellRange> ranges;
  for (int32_t top = 0; top < rows; top += size) {
    for (int32_t left = 0; left < columns; left += size)
      ranges.push_back({left, top, std::min(left + size, columns), std::min(top + size, rows)});
  }
  const Grid grid{{given.origin[0], given.origin[1], given.origin[2]},
                  {given.cell_size[0], given.cell_size[1]},
                  given.flags & VISCULL_Z_UP ? 2 : 1};
  return Terrain(grid, heights, given.columns).make_chunks(ranges, given.max_error, {});
}

}  // namespace
}  // namespace viscull::c

using namespace viscull;
using namespace viscull::c;

viscull_status viscull_scene_create(viscull_scene** scene) {
  return create("scene", scene, [] { return new viscull_scene{std::make_shared<SharedScene>()}; });
}

void viscull_scene_destroy(viscull_scene* scene) { delete scene; }

viscull_status viscull_scene_add(viscull_scene* scene, const viscull_mesh* mesh,
                                 const viscull_mesh* proxy, uint32_t flags,
                                 const double* transforms, size_t count, uint32_t* ids) {
  return call([&] {
    check_flags("flags", flags, VISCULL_NOT_OCCLUDER | VISCULL_TEST_BOUNDS);
    const bool occludes = !(flags & VISCULL_NOT_OCCLUDER);
    require(occludes || !proxy, "proxy is given for objects that do not occlude");
    const LodSet lod_set{.mesh = required("mesh", mesh).mesh,
                         .proxy = proxy ? proxy->mesh : nullptr,
                         .occludes = occludes,
                         .is_tested_by_bounds = bool(flags & VISCULL_TEST_BOUNDS)};
    add_objects(scene, ids, count, [&](SharedScene& shared) {
      return shared.add_meshes({}, lod_set, read_affines("transforms", transforms, count));
    });
  });
}

viscull_status viscull_scene_add_boxes(viscull_scene* scene, const double* lo, const double* hi,
                                       size_t count, uint32_t* ids) {
  return call([&] {
    add_objects(scene, ids, count, [&](SharedScene& shared) {
      return shared.add_bounds({}, Object::kBox, items<Vec3>("lo", lo, count),
                               items<Vec3>("hi", hi, count));
    });
  });
}

viscull_status viscull_scene_add_terrain(viscull_scene* scene, const viscull_terrain* terrain,
                                         size_t count, uint32_t* ids) {
  return call([&] {
    add_objects(scene, ids, count, [&](SharedScene& shared) {
      return shared.add_chunks({}, chunks_of(required("terrain", terrain), count));
    });
  });
}

viscull_status viscull_scene_move(viscull_scene* scene, const uint32_t* ids, size_t count,
                                  const double* transforms) {
  return call([&] {
    change_objects(scene, ids, count, &Scene::move,
                   PerObject<Affine>{read_affines("transforms", transforms, count)});
  });
}

viscull_status viscull_scene_move_boxes(viscull_scene* scene, const uint32_t* ids, size_t count,
                                        const double* lo, const double* hi) {
  return call([&] {
    change_objects(scene, ids, count, &Scene::move_bounds, Object::kBox,
                   PerObject<Vec3>{items<Vec3>("lo", lo, count)},
                   PerObject<Vec3>{items<Vec3>("hi", hi, count)});
  });
}

viscull_status viscull_scene_set_enabled(viscull_scene* scene, const uint32_t* ids, size_t count,
                                         int enabled) {
  return call([&] {
    const bool is_enabled = enabled;
    change_objects(scene, ids, count, &Scene::set_enabled, PerObject<bool>{span_of(is_enabled)});
  });
}

viscull_status viscull_scene_set_layers(viscull_scene* scene, const uint32_t* ids, size_t count,
                                        uint32_t layers) {
  return call([&] {
    change_objects(scene, ids, count, &Scene::set_limits, PerObject<uint32_t>{span_of(layers)},
                   PerObject<float>{}, PerObject<float>{});
  });
}

viscull_status viscull_scene_remove(viscull_scene* scene, const uint32_t* ids, size_t count) {
  return call([&] { change_objects(scene, ids, count, &Scene::remove); });
}
