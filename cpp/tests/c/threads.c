/* Threads share one scene, mesh, camera and buffer, in every way that the header allows. */
#include <pthread.h>

#include "street.h"

enum { kRounds = 300 };
static Street street;
static viscull_buffer* buffer;

/* Its objects stay behind the camera, so the other threads' answers never change. */
static void* change_scene(void* unused) {
  static const double heights[9] = {0};
  const viscull_terrain terrain = {heights, 3, 3, {1, 1}, 2, {0, -1, 50}, 0, 0};
  for (int round = 0; round < kRounds; ++round) {
    uint32_t ids[2];
    OK(viscull_scene_add(street.scene, street.mesh, NULL, 0, SHIFT(0, 0, 9), 1, ids));
    OK(viscull_scene_add_terrain(street.scene, &terrain, 1, ids + 1));
    OK(viscull_scene_move(street.scene, ids, 1, SHIFT(round, 0, 20)));
    OK(viscull_scene_set_layers(street.scene, ids, 2, 3));
    OK(viscull_scene_remove(street.scene, ids, 2));
  }
  return unused;
}

static void* cull(void* unused) {
  Street own = street;
  for (int round = 0; round < kRounds / 10; ++round) {
    OK(viscull_culler_create(own.scene, &(viscull_culler_options){0, round % 4, 0}, &own.culler));
    for (int frame = 0; frame < 10; ++frame) CHECK(kept(own) == (kWall | kBeside));
    viscull_culler_destroy(own.culler);
  }
  return unused;
}

static void* cast_rays(void* unused) {
  for (int round = 0; round < kRounds; ++round) {
    viscull_hit hit;
    OK(viscull_raycast(street.scene, POINT(0, 0, 0), POINT(0, 0, -2), 1, INFINITY, ALL, 0, &hit));
    CHECK(hit.object == 0 && fabs(hit.distance - 4) < 1e-5);
  }
  CHECK(!*viscull_last_error());
  return unused;
}

static void* use_buffer(void* unused) {
  for (int round = 0; round < kRounds; ++round) {
    uint8_t is_visible[2];
    OK(viscull_buffer_draw_mesh(buffer, street.mesh, SHIFT(0, 0, -4), 1));
    OK(viscull_buffer_test_boxes(buffer, kLo, kHi, 2, IDENTITY, is_visible));
    CHECK(!is_visible[0] && is_visible[1]);
  }
  return unused;
}

/* Those that are not built fail, which no other thread's last error may show. */
static void* switch_simd(void* unused) {
  const char* const names[] = {"baseline", "avx2", "avx512", "neon", "scalar"};
  for (int round = 0; round < 10 * kRounds; ++round) {
    const char* const name = names[round % 5];
    CHECK(viscull_use_simd(name) == VISCULL_OK || strstr(viscull_last_error(), name));
  }
  return unused;
}

int main(void) {
  void* (*const tasks[])(void*) = {change_scene, cull, cast_rays, use_buffer, switch_simd};
  enum { kTasks = sizeof tasks / sizeof *tasks };
  pthread_t threads[2 * kTasks];
  street = make_street(&kSquare, 0);
  OK(viscull_buffer_create(street.camera, &buffer));
  for (int index = 0; index < 2 * kTasks; ++index)
    CHECK(!pthread_create(&threads[index], NULL, tasks[index % kTasks], NULL));
  for (int index = 0; index < 2 * kTasks; ++index) CHECK(!pthread_join(threads[index], NULL));
  viscull_buffer_destroy(buffer);
  destroy_street(street);
  return EXIT_SUCCESS;
}
