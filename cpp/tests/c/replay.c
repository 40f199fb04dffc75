/* Makes the calls that a file lists, and prints their answers. tests/support/replay.py describes
 * both formats.
 *
 *   viscull_replay FILE [INSTRUCTION_SET]
 */
#include <time.h>

#include "street.h"

enum { kScene, kMesh, kBoxes, kTerrain, kMove, kRemove, kSetLayers, kCull, kRaycast };

static const double* cursor;
static viscull_scene* scene;
static viscull_culler* culler;
static uint32_t* integers;

static double take(void) { return *cursor++; }
static size_t take_count(void) { return (size_t)take(); }

static const double* take_many(size_t count) {
  cursor += count;
  return cursor - count;
}

/* Valid until the next call. */
static uint32_t* room_for(size_t count) {
  CHECK(integers = realloc(integers, (count + 1) * sizeof *integers));
  return integers;
}

static const uint32_t* take_integers(size_t count) {
  room_for(count);
  for (size_t index = 0; index < count; ++index) integers[index] = (uint32_t)take();
  return integers;
}

static void add_mesh(void) {
  viscull_geometry geometry = {0};
  geometry.flags = (uint32_t)take() | VISCULL_DOUBLE_VERTICES;
  geometry.vertex_count = take_count();
  geometry.vertices = take_many(3 * geometry.vertex_count);
  geometry.triangle_count = take_count();
  geometry.triangles = take_integers(3 * geometry.triangle_count);
  viscull_mesh* mesh;
  OK(viscull_mesh_create(&geometry, &mesh));
  const uint32_t flags = take() ? 0 : VISCULL_NOT_OCCLUDER;
  const size_t count = take_count();
  OK(viscull_scene_add(scene, mesh, NULL, flags, take_many(16 * count), count, room_for(count)));
  viscull_mesh_destroy(mesh);
}

static void add_terrain(void) {
  const double* at = take_many(11);
  viscull_terrain terrain = {NULL,          (size_t)at[0],
                             (size_t)at[1], {at[2], at[3]},
                             (size_t)at[4], {at[5], at[6], at[7]},
                             at[8],         VISCULL_HOLES | (at[9] ? VISCULL_Z_UP : 0)};
  terrain.heights = take_many(terrain.columns * terrain.rows);
  OK(viscull_scene_add_terrain(scene, &terrain, (size_t)at[10], room_for((size_t)at[10])));
}

static void cull(void) {
  const double *matrices = take_many(32), *at = take_many(6);
  viscull_camera* camera;
  const uint32_t* ids;
  size_t count;
  const clock_t start = clock();
  OK(viscull_camera_from_matrices(matrices, matrices + 16, (int32_t)at[0], (int32_t)at[1], at[2],
                                  at[3], &camera));
  OK(viscull_camera_set_samples(camera, NULL, (size_t)at[4]));
  OK(viscull_cull(culler, camera, (uint32_t)at[5], &ids, &count));
  viscull_camera_destroy(camera);
  printf("%g", 1000.0 * (double)(clock() - start) / CLOCKS_PER_SEC);
  for (size_t index = 0; index < count; ++index) printf(" %lu", (unsigned long)ids[index]);
  puts("");
}

static void raycast(void) {
  const size_t count = take_count();
  const double* rays = take_many(6 * count);
  viscull_hit* hits = malloc(count * sizeof *hits);
  OK(viscull_raycast(scene, rays, rays + 3 * count, count, INFINITY, ALL, 0, hits));
  for (const viscull_hit* hit = hits; hit < hits + count; ++hit)
    printf("%ld %.17g ", (long)hit->object, hit->object < 0 ? -1 : hit->distance);
  puts("");
  free(hits);
}

static void change(int call) {
  const size_t count = take_count();
  if (call == kBoxes) {
    const double* corners = take_many(6 * count);
    OK(viscull_scene_add_boxes(scene, corners, corners + 3 * count, count, room_for(count)));
    return;
  }
  const uint32_t* ids = take_integers(count);
  if (call == kMove) OK(viscull_scene_move(scene, ids, count, take_many(16 * count)));
  if (call == kRemove) OK(viscull_scene_remove(scene, ids, count));
  if (call == kSetLayers) OK(viscull_scene_set_layers(scene, ids, count, (uint32_t)take()));
}

static void destroy_scene(void) {
  viscull_culler_destroy(culler);
  viscull_scene_destroy(scene);
}

static void start_scene(void) {
  destroy_scene();
  OK(viscull_scene_create(&scene));
  OK(viscull_culler_create(scene, NULL, &culler));
}

int main(int argc, char** argv) {
  FILE* file = argc > 1 ? fopen(argv[1], "rb") : NULL;
  CHECK(file && fseek(file, 0, SEEK_END) == 0);
  const size_t count = (size_t)ftell(file) / sizeof(double);
  double* values = malloc(count * sizeof *values);
  rewind(file);
  CHECK(values && fread(values, sizeof *values, count, file) == count && fclose(file) == 0);
  if (argc > 2) OK(viscull_use_simd(argv[2]));

  puts(viscull_simd());
  for (cursor = values; cursor < values + count;) {
    const int call = (int)take();
    switch (call) {
      case kScene:
        start_scene();
        break;
      case kMesh:
        add_mesh();
        break;
      case kTerrain:
        add_terrain();
        break;
      case kCull:
        cull();
        break;
      case kRaycast:
        raycast();
        break;
      default:
        change(call);
    }
  }
  destroy_scene();
  free(integers);
  free(values);
  return EXIT_SUCCESS;
}
