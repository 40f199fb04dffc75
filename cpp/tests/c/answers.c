/* Each function and each flag, on scenes whose answers can be worked out by hand. */
#include "street.h"

static uint32_t kept_with(viscull_geometry wall, uint32_t flags) {
  const Street street = make_street(&wall, flags);
  const uint32_t bits = kept(street);
  destroy_street(street);
  return bits;
}

static void every_layout_of_geometry_reads_alike(void) {
  const uint16_t shorts[] = {0, 1, 2, 0, 2, 3};
  double doubles[12];
  /* At an odd address and an odd stride, with NaNs between the vertices. */
  char bytes[1 + 4 * 19];
  memset(bytes, 0xff, sizeof bytes);
  for (int index = 0; index < 12; ++index) doubles[index] = kVertices[index];
  for (int index = 0; index < 4; ++index) memcpy(bytes + 1 + 19 * index, kVertices + 3 * index, 12);
  const viscull_geometry layouts[] = {kSquare,
                                      {doubles, 4, kTriangles, 2, 0, VISCULL_DOUBLE_VERTICES},
                                      {kVertices, 4, shorts, 2, 12, VISCULL_SHORT_INDICES},
                                      {bytes + 1, 4, kTriangles, 2, 19, 0}};
  const Street street = make_street(&kSquare, 0);
  for (int index = 0; index < 4; ++index) {
    CHECK(kept_with(layouts[index], 0) == (kWall | kBeside));
    viscull_buffer* buffer;
    uint8_t is_visible[2];
    OK(viscull_buffer_create(street.camera, &buffer));
    OK(viscull_buffer_draw_triangles(buffer, &layouts[index], SHIFT(0, 0, -4)));
    OK(viscull_buffer_test_boxes(buffer, kLo, kHi, 2, IDENTITY, is_visible));
    CHECK(is_visible[0] == 0 && is_visible[1] == 1);
    viscull_buffer_destroy(buffer);
  }
  destroy_street(street);
}

static void flags_say_what_occludes(void) {
  const uint32_t turned[] = {0, 2, 1, 0, 3, 2};
  viscull_geometry wall = kSquare;
  CHECK(kept_with(wall, VISCULL_NOT_OCCLUDER) == (kWall | kBehind | kBeside));
  CHECK(kept_with(wall, VISCULL_TEST_BOUNDS) == (kWall | kBeside));
  wall.flags = VISCULL_TRANSPARENT | VISCULL_TWO_SIDED;
  CHECK(kept_with(wall, 0) == (kWall | kBehind | kBeside));

  wall.triangles = turned;
  wall.flags = 0;
  CHECK(kept_with(wall, 0) == (kWall | kBehind | kBeside));
  wall.flags = VISCULL_TWO_SIDED;
  CHECK(kept_with(wall, 0) == (kWall | kBeside));
  wall.flags = VISCULL_ONE_SIDED;
  CHECK(kept_with(wall, 0) == (kBehind | kBeside));
  CHECK(kept_with(wall, VISCULL_TEST_BOUNDS) == (kWall | kBehind | kBeside));
}

static void a_proxy_occludes_in_place_of_its_mesh(void) {
  viscull_geometry glass = kSquare;
  glass.flags = VISCULL_TRANSPARENT;
  const Street street = make_street(&glass, 0);
  viscull_mesh* proxy;
  uint32_t id;
  OK(viscull_mesh_create(&kSquare, &proxy));
  OK(viscull_scene_add(street.scene, street.mesh, proxy, 0, SHIFT(0, 0, -5), 1, &id));
  viscull_mesh_destroy(proxy);
  CHECK(kept(street) == (kWall | kBeside | 1u << id));
  destroy_street(street);
}

static void each_change_shows_in_the_next_cull(void) {
  const Street street = make_street(&kSquare, 0);
  uint32_t id;
  OK(viscull_scene_set_enabled(street.scene, ID(0), 1, 0));
  CHECK(kept(street) == (kBehind | kBeside));
  OK(viscull_scene_set_enabled(street.scene, ID(0), 1, 256));
  OK(viscull_scene_set_layers(street.scene, ID(0), 1, 4));
  CHECK(kept_in(street, 1) == (kBehind | kBeside) && kept_in(street, 5) == (kWall | kBeside));
  OK(viscull_scene_move(street.scene, ID(0), 1, SHIFT(2.6, 0, -4)));
  CHECK(kept(street) == (kWall | kBehind));
  OK(viscull_scene_move_boxes(street.scene, ID(1), 1, kLo + 3, kHi + 3));
  CHECK(kept(street) == kWall);
  OK(viscull_scene_remove(street.scene, ID(0), 1));
  CHECK(kept(street) == (kBehind | kBeside));
  OK(viscull_scene_add_boxes(street.scene, kLo, kHi, 1, &id));
  CHECK(id == 0);
  destroy_street(street);
}

static void cameras_and_options_reach_the_culler(void) {
  Street street = make_street(&kSquare, 0), other = street;
  OK(viscull_camera_look_at(POINT(0, 0, -20), POINT(0, 0, 0), POINT(0, 1, 0), 60, kWidth, kHeight,
                            0.1, 14, &other.camera));
  CHECK(kept(other) == (kBehind | kBeside));
  viscull_camera_destroy(other.camera);

  const double reversed[] = {0.5625, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, -1, 0, 0, 0.1, 0};
  OK(viscull_camera_from_matrices(SHIFT(-4, 0, 0), reversed, kWidth, kHeight, 1, 0, &other.camera));
  CHECK(kept(other) == (kWall | kBehind | kBeside));
  viscull_camera_destroy(other.camera);

  const viscull_culler_options options[] = {{VISCULL_NO_OCCLUSION, 0, 0}, {0, 3, 1e6}};
  other.camera = street.camera;
  for (int index = 0; index < 2; ++index) {
    OK(viscull_culler_create(street.scene, &options[index], &other.culler));
    CHECK(kept(other) == (index ? kWall | kBeside : kWall | kBehind | kBeside));
    viscull_culler_destroy(other.culler);
  }
  destroy_street(street);
}

static void an_object_between_pixel_centres_is_kept_for_a_sample(void) {
  const Street street = make_street(&kSquare, 0);
  /* A tenth of a pixel across, at (3/8, 1/8) of its pixel: the first of four standard samples. */
  const double pixel = 2.0 / 180, half = pixel / 20;
  const double speck[] = {half,          0,          0,  0, 0, half, 0, 0, 0, 0, 1, 0,
                          pixel * 3 / 8, -pixel / 8, -2, 1};
  uint32_t id;
  OK(viscull_scene_add(street.scene, street.mesh, NULL, 0, speck, 1, &id));
  CHECK(!(kept(street) >> id & 1));
  OK(viscull_camera_set_samples(street.camera, NULL, 4));
  CHECK(kept(street) >> id & 1);
  OK(viscull_camera_set_samples(street.camera, (double[]){0.375, 0.875}, 1));
  CHECK(!(kept(street) >> id & 1));
  OK(viscull_camera_set_samples(street.camera, (double[]){0.375, 0.875, 0.375, 0.125}, 2));
  CHECK(kept(street) >> id & 1);
  destroy_street(street);
}

static void a_ridge_hides_unless_it_has_a_hole(void) {
  for (int has_hole = 0; has_hole < 2; ++has_hole) {
    const Street street = make_street(&kSquare, 0);
    double heights[] = {0, 0, 0, 9, has_hole ? NAN : 9, 9, 0, 0, 0, 0, 0, 0};
    const viscull_terrain ridge = {heights, 3, 4, {20, 1}, 2, {-20, -2, -3}, 0, VISCULL_HOLES};
    uint32_t ids[2];
    OK(viscull_scene_add_terrain(street.scene, &ridge, 2, ids));
    CHECK(ids[0] == 3 && ids[1] == 4);
    CHECK((kept(street) & 7) == (has_hole ? kWall | kBeside : 0));
    destroy_street(street);
  }
}

static void rays_hit_meshes_and_terrain(void) {
  viscull_geometry glass = kSquare;
  glass.flags = VISCULL_TRANSPARENT | VISCULL_ONE_SIDED;
  const Street street = make_street(&glass, 0);
  const viscull_terrain far_wall = {(double[]){1, 1, 1, 1}, 2, 2,           {8, 8}, 32,
                                    {-4, -4, -13},          0, VISCULL_Z_UP};
  OK(viscull_scene_add_terrain(street.scene, &far_wall, 1, ID(0)));
  const double from[] = {-0.5, 0.5, 0, 0.5, -0.5, -6, 0, 0, 0},
               along[] = {0, 0, -3, 0, 0, 1, 0, 1, 0};
  viscull_hit hits[3];
  OK(viscull_raycast(street.scene, from, along, 3, INFINITY, ALL, 0, hits));
  CHECK(hits[0].object == 0 && hits[0].triangle == 1 && hits[0].distance == 4);
  CHECK(hits[1].object == 0 && hits[1].triangle == 0 && hits[1].distance == 2);
  CHECK(hits[2].object == -1 && hits[2].triangle == -1 && hits[2].distance == INFINITY);
  OK(viscull_raycast(street.scene, from, along, 2, 3, ALL, VISCULL_DRAWN_FACES_ONLY, hits));
  CHECK(hits[0].object == -1 && hits[1].object == -1);
  OK(viscull_raycast(street.scene, from, along, 1, 99, ALL, VISCULL_OPAQUE_ONLY, hits));
  CHECK(hits[0].object == 3 && hits[0].distance == 12);

  const double eyes[9] = {0}, ends[] = {0, 0, -4, 0, 0, -4.1, 0, 0, -5};
  uint8_t is_clear[3];
  OK(viscull_line_of_sight(street.scene, eyes, ends, 3, 0, ALL, 0, is_clear));
  CHECK(memcmp(is_clear, "\1\0\0", 3) == 0);
  OK(viscull_line_of_sight(street.scene, eyes, ends, 3, 0.2, ALL, 0, is_clear));
  CHECK(memcmp(is_clear, "\1\1\0", 3) == 0);
  OK(viscull_line_of_sight(street.scene, eyes, ends, 3, 0, 2, 0, is_clear));
  CHECK(memcmp(is_clear, "\1\1\1", 3) == 0);
  destroy_street(street);
}

static void the_buffer_holds_what_is_drawn_until_it_is_cleared(void) {
  const Street street = make_street(&kSquare, 0);
  static float depths[kWidth * kHeight];
  /* The wall covers the middle 90 pixels each way. */
  const double rects[] = {300, 160, 340, 200, 300, 160, 340, 200, 300, 100, 340, 200};
  const double nearest[] = {5, 3, 5};
  viscull_buffer* buffer;
  uint8_t is_visible[3];
  OK(viscull_buffer_create(street.camera, &buffer));
  OK(viscull_buffer_draw_mesh(buffer, street.mesh, SHIFT(0, 0, -4), 1));
  OK(viscull_buffer_test_rects(buffer, rects, nearest, 3, is_visible));
  CHECK(memcmp(is_visible, "\0\1\1", 3) == 0);
  OK(viscull_buffer_test_boxes(buffer, kLo, kHi, 2, SHIFT(-5.5, 0, 0), is_visible));
  CHECK(memcmp(is_visible, "\1\0", 2) == 0);
  OK(viscull_buffer_read_depth(buffer, depths, kWidth * kHeight));
  const float middle = depths[kHeight / 2 * kWidth + kWidth / 2];
  CHECK(4 <= middle && middle < 4.01 && depths[0] == INFINITY);
  OK(viscull_buffer_clear(buffer, street.camera));
  OK(viscull_buffer_test_rects(buffer, rects, nearest, 1, is_visible));
  CHECK(is_visible[0] == 1);
  viscull_buffer_destroy(buffer);
  destroy_street(street);
}

static void a_culler_outlives_its_scene_and_its_meshes(void) {
  Street street = make_street(&kSquare, 0);
  viscull_mesh_destroy(street.mesh);
  viscull_scene_destroy(street.scene);
  street.mesh = NULL, street.scene = NULL;
  CHECK(kept(street) == (kWall | kBeside));
  destroy_street(street);
}

int main(void) {
  const char* best = viscull_simd();
  const char* last = "";
  const char* names[] = {"scalar", "wasm", "neon", "baseline", "avx2", "avx512"};
  CHECK(strcmp(viscull_last_error(), "") == 0 && strchr(viscull_version(), '.'));
  for (int index = 0; index < 6; ++index) {
    if (viscull_use_simd(names[index]) != VISCULL_OK) continue;
    CHECK(strcmp(viscull_simd(), last = names[index]) == 0);
    every_layout_of_geometry_reads_alike();
    flags_say_what_occludes();
    a_proxy_occludes_in_place_of_its_mesh();
    each_change_shows_in_the_next_cull();
    cameras_and_options_reach_the_culler();
    an_object_between_pixel_centres_is_kept_for_a_sample();
    a_ridge_hides_unless_it_has_a_hole();
    rays_hit_meshes_and_terrain();
    the_buffer_holds_what_is_drawn_until_it_is_cleared();
    a_culler_outlives_its_scene_and_its_meshes();
    printf("%s: passed\n", last);
  }
  CHECK(strcmp(best, last) == 0);
  return EXIT_SUCCESS;
}
