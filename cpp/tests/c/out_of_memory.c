/* Each function is called with memory running out at its first allocation, then at its second, and
 * so on until it succeeds. Every failed call must say so, and leave its objects as they were. */
#include <time.h>

#include "allocator.h"
#include "street.h"

enum { kMany = 300, kSide = 33 };
static double transforms[kMany][16], lo[kMany][3], hi[kMany][3], heights[kSide * kSide];
static const viscull_terrain kGround = {heights, kSide, kSide, {1, 1}, 16, {-16, -9, -32}, 0, 0};

/* What a call may change. Each attempt gets a new one, so that it has the same memory to find. */
typedef struct {
  Street street;
  viscull_buffer* buffer;
  viscull_camera* large_camera;
} World;

static World make_world(void) {
  World world = {make_street(&kSquare, 0), NULL, NULL};
  uint32_t ids[kMany];
  OK(viscull_scene_add_terrain(world.street.scene, &kGround, 4, ids));
  OK(viscull_scene_add(world.street.scene, world.street.mesh, NULL, 0, *transforms, kMany, ids));
  OK(viscull_buffer_create(world.street.camera, &world.buffer));
  OK(viscull_buffer_draw_mesh(world.buffer, world.street.mesh, SHIFT(0, 0, -4), 1));
  OK(viscull_camera_from_matrices(IDENTITY, kProjection, 800, 450, -1, 1, &world.large_camera));
  OK(viscull_camera_set_samples(world.large_camera, (double[]){0.1, 0.1, 0.7, 0.3}, 2));
  return world;
}

static void destroy_world(World world) {
  allowed = 0;
  destroy_street(world.street);
  viscull_buffer_destroy(world.buffer);
  viscull_camera_destroy(world.large_camera);
  allowed = -1;
}

/* It changes if any answer does. */
static uint64_t hash_of(World world) {
  static float depths[kWidth * kHeight];
  uint32_t next_id;
  const uint32_t* ids;
  size_t count;
  viscull_hit hit;
  uint64_t hash = 0;
  OK(viscull_cull(world.street.culler, world.street.camera, 1, &ids, &count));
  for (size_t index = 0; index < count; ++index) hash += (ids[index] + 1) * (ids[index] + 1);
  OK(viscull_raycast(world.street.scene, POINT(0, 0, 0), POINT(0, -1, -2), 1, 99, 1, 0, &hit));
  OK(viscull_scene_add_boxes(world.street.scene, kLo, kHi, 1, &next_id));
  hash = (hash * 1009 + (uint64_t)hit.object) * 1009 + next_id;
  OK(viscull_buffer_read_depth(world.buffer, depths, kWidth * kHeight));
  for (int pixel = 0; pixel < kWidth * kHeight; ++pixel) hash = hash * 3 + (depths[pixel] < 99);
  return hash;
}

static World world;
static uint64_t first_hash;
static int failures;

#define STARVE(...)                                                         \
  for (long limit = 0;; ++limit, ++failures) {                              \
    world = make_world();                                                   \
    allowed = limit;                                                        \
    const viscull_status status = __VA_ARGS__;                              \
    allowed = -1;                                                           \
    if (status != VISCULL_OK) {                                             \
      check(status == VISCULL_OUT_OF_MEMORY, #__VA_ARGS__, __LINE__);       \
      check(hash_of(world) == first_hash, "nothing has changed", __LINE__); \
    }                                                                       \
    destroy_world(world);                                                   \
    if (status == VISCULL_OK) break;                                        \
  }

static void starve_makers(void) {
  Street made;
  viscull_buffer* buffer;
  STARVE(viscull_mesh_create(&kSquare, &made.mesh))
  STARVE(viscull_scene_create(&made.scene))
  STARVE(viscull_camera_from_matrices(IDENTITY, kProjection, 64, 64, -1, 1, &made.camera))
  STARVE(
      viscull_culler_create(world.street.scene, &(viscull_culler_options){0, 4, 0}, &made.culler))
  STARVE(viscull_buffer_create(world.large_camera, &buffer))
  viscull_buffer_destroy(buffer);
  destroy_street(made);
}

static void starve_changes(void) {
  uint32_t ids[kMany];
  STARVE(viscull_scene_add(world.street.scene, world.street.mesh, NULL, 0, *transforms, kMany, ids))
  STARVE(viscull_scene_add_boxes(world.street.scene, *lo, *hi, kMany, ids))
  STARVE(viscull_scene_add_terrain(world.street.scene, &kGround, 4, ids))
  for (uint32_t id = 0; id < kMany; ++id) ids[id] = id;
  STARVE(viscull_scene_move(world.street.scene, ID(0), 1, SHIFT(0, 0, 4)))
  STARVE(viscull_scene_move_boxes(world.street.scene, ids + 1, 2, *lo, *hi))
  STARVE(viscull_scene_set_enabled(world.street.scene, ids, kMany, 0))
  STARVE(viscull_scene_set_layers(world.street.scene, ids, kMany, 2))
  STARVE(viscull_scene_remove(world.street.scene, ids, kMany))
}

static void starve_queries(void) {
  static float depths[kWidth * kHeight];
  const uint32_t* ids;
  size_t count;
  viscull_hit hits[kMany];
  uint8_t answers[kMany];
  STARVE(viscull_cull(world.street.culler, world.large_camera, ALL, &ids, &count))
  STARVE(viscull_raycast(world.street.scene, *lo, *hi, kMany, INFINITY, ALL, 0, hits))
  STARVE(viscull_line_of_sight(world.street.scene, *lo, *hi, kMany, 0, ALL, 0, answers))
  STARVE(viscull_buffer_clear(world.buffer, world.large_camera))
  STARVE(viscull_buffer_draw_mesh(world.buffer, world.street.mesh, *transforms, kMany))
  STARVE(viscull_buffer_draw_triangles(world.buffer, &kSquare, SHIFT(0, 0, -1)))
  STARVE(viscull_buffer_test_boxes(world.buffer, *lo, *hi, kMany, IDENTITY, answers))
  STARVE(viscull_buffer_test_rects(world.buffer, (double[]){0, 0, 9, 9}, kHi, 1, answers))
  STARVE(viscull_buffer_read_depth(world.buffer, depths, kWidth * kHeight))
}

/* The threads of a culler end a little after it does. */
static void no_thread_is_left(void) {
  int threads = 0;
  for (const time_t start = time(NULL); threads != 1 && time(NULL) < start + 20;) {
    char line[256];
    FILE* status = fopen("/proc/self/status", "r");
    if (!status) return;
    while (fgets(line, sizeof line, status)) sscanf(line, "Threads: %d", &threads);
    fclose(status);
  }
  CHECK(threads == 1);
}

int main(void) {
  for (int index = 0; index < kMany; ++index) {
    const double x = index % 20 * 3 - 30, y = index / 20 * 2 - 12;
    memcpy(transforms[index], SHIFT(x, y, -20), sizeof *transforms);
    memcpy(lo[index], POINT(x, y, -31), sizeof *lo);
    memcpy(hi[index], POINT(x + 1, y + 1, -30), sizeof *hi);
  }
  for (int index = 0; index < kSide * kSide; ++index) heights[index] = index % 7 * 0.25;
  world = make_world();
  first_hash = hash_of(world);
  destroy_world(world);

  starve_makers();
  starve_changes();
  starve_queries();
  no_thread_is_left();
  printf("%d calls ran out of memory\n", failures);
  return EXIT_SUCCESS;
}
