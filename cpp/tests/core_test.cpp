#include <algorithm>
#include <cmath>
#include <new>
#include <vector>

#include "cull/culler.hpp"
#include "cull/image_summaries.hpp"
#include "exact/rendering.hpp"
#include "raster/occlusion_buffer.hpp"
#include "shadows/shadow_culler.hpp"
#include "terrain/terrain.hpp"
#include "tests/helpers.hpp"

namespace viscull {
namespace {

using IdList = std::vector<uint32_t>;

const View kView = TestCamera{640, 360, 0.1}.view();

// A wall (0), a box behind it (1), and a box beside it (2).
struct Street {
  SharedScene scene;

  Street() {
    scene.add_meshes({}, {wall(1, 4), nullptr, true}, {&kIdentity, 1});
    const Vec3 lo[] = {{-1, -1, 8}, {5, -1, 8}}, hi[] = {{1, 1, 9}, {6, 1, 9}};
    scene.add_bounds({}, Object::kBox, lo, hi);
  }
};

IdList sorted(const CullResult& result) {
  IdList ids(result.ids.begin(), result.ids.end());
  std::ranges::sort(ids);
  return ids;
}

TEST(a_scene_is_culled_shaded_and_rendered_with_no_binding) {
  Street street;
  Culler culler(street.scene, {.threads = 2});
  const CullRequest request{{&kView, 1}};
  const CullResult result = culler.cull(request, {});
  CHECK(sorted(result) == IdList{0, 2});
  CHECK(result.statistics->counts(street.scene, {})[kOcclusion] == 1);

  const Light from_behind{true, {}, {0, 0, -1}, kInfinity, 4};
  CHECK(sorted(ShadowCuller(culler).find_casters(request, from_behind, 0, 1, {})) ==
        IdList{0, 1, 2});

  // The wall is 90 pixels each way.
  const auto counts = street.scene.read(
      {}, [](const Scene& scene) { return pixel_counts(Rendering(scene, kView, {1}, {})); });
  CHECK(counts.size() == 1 && counts[0][0] == 0 && counts[0][1] == 90 * 90);
}

TEST(a_buffer_whose_bytes_overflow_size_t_is_out_of_memory) {
  Buffer<double> values;
  CHECK(throws<std::bad_alloc>([&] { values.reserve(SIZE_MAX / sizeof(double) + 2); }));
}

TEST(every_change_reaches_a_tracker_and_a_rejected_one_does_not) {
  Street street;
  SharedScene& scene = street.scene;
  const auto tracker = scene.track_changes();
  CHECK(scene.take_changes(*tracker) == IdList{0, 1, 2});
  const auto changes_only = [&](uint32_t id, auto method, const auto&... values) {
    scene.change({}, method, IdList{id}, values...);
    return scene.take_changes(*tracker) == IdList{id};
  };
  const Vec3 corner{};
  const bool off = false;
  const uint32_t layers = 2;
  CHECK(changes_only(0, &Scene::move, PerObject<Affine>{{&kIdentity, 1}}));
  CHECK(changes_only(0, &Scene::set_mesh, wall(2, 4), nullptr, true));
  CHECK(changes_only(0, &Scene::set_padding, 1.));
  CHECK(changes_only(1, &Scene::set_levels, std::vector<LodSet::Level>{{5, nullptr}}));
  CHECK(changes_only(1, &Scene::move_bounds, Object::kBox, PerObject<Vec3>{{&corner, 1}},
                     PerObject<Vec3>{{&corner, 1}}));
  CHECK(changes_only(2, &Scene::set_enabled, PerObject<bool>{{&off, 1}}));
  CHECK(changes_only(2, &Scene::set_limits, PerObject<uint32_t>{{&layers, 1}}, PerObject<float>{},
                     PerObject<float>{}));
  CHECK(changes_only(1, &Scene::remove));
  CHECK_REJECTED(scene.change({}, &Scene::remove, IdList{0, 1}));
  CHECK(scene.take_changes(*tracker).empty());
  scene.add_meshes({}, {wall(1, 4)}, std::vector(2, kIdentity));
  CHECK(scene.take_changes(*tracker) == IdList{1, 3});
}

TEST(cancelled_work_throws_and_leaves_everything_usable) {
  Random random;
  Street street;
  std::vector<Vec3> points(5000);
  for (Vec3& each : points) each = random.point(1) + Vec3{0, 0, 20};
  street.scene.add_bounds({}, Object::kBox, points, points);
  Culler culler(street.scene, {.threads = 2});
  const std::vector views(8, kView);

  // Each try allows one more check, so that the work is stopped at every place in turn.
  int tries = 0;
  for (bool was_cancelled = true; was_cancelled; tries += 1 + tries / 8) {
    int checks_left = tries;
    const CancellationToken token([](void* left) { return --*static_cast<int*>(left) < 0; },
                                  &checks_left);
    was_cancelled =
        throws<Cancelled>([&] { CHECK(sorted(culler.cull({views}, token)) == IdList{0, 2}); });
  }
  CHECK(tries > 10);

  CancellationToken token;
  token.cancel();
  CHECK(throws<Cancelled>([&] { culler.cull({views}, token); }));
  CHECK(sorted(culler.cull({views}, {})) == IdList{0, 2});
}

TEST(unsafe_meshes_and_changes_are_rejected) {
  const std::vector<Vec3> good(3), bad{{}, {}, {0, NAN, 0}};
  const std::vector<uint8_t> flag(1);
  const Triangle first{0, 1, 2}, beyond{0, 1, 3};
  CHECK_REJECTED(Mesh(bad, {&first, 1}, flag, {}, {}));
  CHECK_REJECTED(Mesh(good, {&first, 1}, flag, bad, {}));
  CHECK_REJECTED(Mesh(good, {&beyond, 1}, flag, {}, {}));
  CHECK_REJECTED(Mesh(good, {&first, 1}, {}, {}, {}));

  Scene scene;
  scene.add_meshes({wall(1, 4)}, {&kIdentity, 1});
  scene.add_bounds(Object::kBox, good, good);
  const IdList mesh{0}, boxes{1, 2, 3};
  const Affine lost{{}, {kInfinity, 0, 0}};
  const float nan = NAN;
  CHECK_REJECTED(scene.add_meshes({}, {&kIdentity, 1}));
  CHECK_REJECTED(scene.add_meshes({wall(1, 4)}, {&lost, 1}));
  CHECK_REJECTED(scene.add_bounds(Object::kBox, good, bad));
  CHECK_REJECTED(scene.add_bounds(Object::kBox, good, std::span(good).first(2)));
  CHECK_REJECTED(scene.add_bounds(Object::kMesh, good, good));
  CHECK_REJECTED(scene.add_chunks(std::vector<ChunkPointer>(1)));
  CHECK_REJECTED(scene.move(mesh, {{&lost, 1}}));
  CHECK_REJECTED(scene.move(mesh, {}));
  CHECK_REJECTED(scene.move(boxes, {{&kIdentity, 1}}));
  CHECK_REJECTED(scene.move_bounds(boxes, Object::kBox, {bad}, {bad}));
  CHECK_REJECTED(scene.set_enabled(boxes, {}));
  CHECK_REJECTED(scene.set_limits(boxes, {}, {{&nan, 1}}, {}));
  CHECK_REJECTED(scene.set_padding(mesh, -1));
  CHECK_REJECTED(scene.set_levels(mesh, {{2, nullptr}, {1, nullptr}}));
  CHECK_REJECTED(scene.remove(IdList{4}));
  CHECK(scene.count() == 4);
}

TEST(unsafe_terrain_options_and_queries_are_rejected) {
  const std::vector<double> heights(6), endless(6, kInfinity);
  const Grid grid{{}, {1, 1}, 2};
  CHECK_REJECTED(Terrain(grid, heights, 4));
  CHECK_REJECTED(Terrain(grid, heights, 0));
  CHECK_REJECTED(Terrain(grid, endless, 3));
  CHECK_REJECTED(Terrain({{}, {0, 1}, 2}, heights, 3));
  CHECK_REJECTED(Terrain({{}, {1, 1}, 0}, heights, 3));
  Terrain terrain(grid, heights, 3);
  const CellRange too_wide{0, 0, 3, 1};
  CHECK_REJECTED(terrain.set_heights(1, 0, heights, 3));
  CHECK_REJECTED(terrain.set_heights(SIZE_MAX, 0, heights, 3));
  CHECK_REJECTED(terrain.make_chunks({&too_wide, 1}, 0, {}));

  SharedScene scene;
  CHECK_REJECTED(Culler(scene, {.threads = 0}));
  CHECK_REJECTED(Culler(scene, {.buffer_scale = NAN}));
  CHECK_REJECTED(Culler(scene, {.stages = {.globe = Globe{}}}));
  CHECK_REJECTED(Pvs({{}, {1, 1, 1}}, {1, 1, 2}, std::vector<int64_t>{0, 5}, IdList{0}));

  OcclusionBuffer buffer(kView, MergeRule::kQuick);
  const OcclusionBuffer::ScreenRect rect{NAN, 0, 1, 1};
  bool is_visible;
  CHECK_REJECTED(buffer.test({&rect, 1}, std::span(heights).first(1), &is_visible));
  CHECK_REJECTED(buffer.clear(kView.resized(9000, 9)));
  CHECK_REJECTED(TriangleList(std::span(heights), IdList{0, 1, 2}, false));
  CHECK_REJECTED(TriangleList(std::span(endless), IdList{0, 1, 1}, false));
}

}  // namespace
}  // namespace viscull
