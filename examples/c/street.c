/* Culls a crate that stands behind a wall. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <viscull.h>

static void check(viscull_status status) {
  if (status == VISCULL_OK) return;
  fprintf(stderr, "viscull: %s\n", viscull_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  const float vertices[] = {-9, 0, -5, 9, 0, -5, 9, 4, -5, -9, 4, -5};
  const uint32_t triangles[] = {0, 1, 2, 0, 2, 3};
  const viscull_geometry geometry = {
      .vertices = vertices, .vertex_count = 4, .triangles = triangles, .triangle_count = 2};
  const double identity[] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};
  const double lo[] = {0, 0, -4, 0, 0, -9}, hi[] = {1, 1, -3, 1, 1, -8};
  const char* names[] = {"the wall", "the crate before it", "the crate behind it"};

  viscull_mesh* wall;
  viscull_scene* scene;
  uint32_t ids[3];
  check(viscull_mesh_create(&geometry, &wall));
  check(viscull_scene_create(&scene));
  check(viscull_scene_add(scene, wall, NULL, 0, identity, 1, &ids[0]));
  check(viscull_scene_add_boxes(scene, lo, hi, 2, &ids[1]));

  const double eye[] = {0, 1.7, 0}, target[] = {0, 1.7, -1}, up[] = {0, 1, 0};
  viscull_camera* camera;
  viscull_culler* culler;
  const uint32_t* visible;
  size_t count;
  check(viscull_camera_look_at(eye, target, up, 60, 1920, 1080, 0.1, INFINITY, &camera));
  check(viscull_culler_create(scene, NULL, &culler));
  check(viscull_cull(culler, camera, VISCULL_ALL_LAYERS, &visible, &count));
  for (size_t index = 0; index < count; ++index) printf("Draw %s.\n", names[visible[index]]);

  viscull_culler_destroy(culler);
  viscull_camera_destroy(camera);
  viscull_scene_destroy(scene);
  viscull_mesh_destroy(wall);
  return EXIT_SUCCESS;
}
