/* Each function is called rightly, and then with each of its arguments spoiled in turn. Every
 * spoiled call must fail, name the argument, and leave the scene as it was. */
#include "street.h"

static Street street;
static viscull_buffer* buffer;
static int refusals;

/* The call's arguments take turns: the one whose number is `chosen` is spoiled. */
static int next, chosen;
static const char* expected;

static int is_spoiled(const char* name) {
  if (next++ != chosen) return 0;
  expected = name;
  return 1;
}

static double number(const char* name, double value) {
  return is_spoiled(name) ? NAN : is_spoiled(name) ? -INFINITY : value;
}

/* As NULL, and with each value in turn NaN, infinite and too large. */
static const double* numbers(const char* name, const double* values, int count) {
  static double copy[32];
  const double faults[] = {NAN, INFINITY, -1e300};
  if (is_spoiled(name)) return NULL;
  for (int fault = 0; fault < 3 * count; ++fault) {
    if (!is_spoiled(name)) continue;
    memcpy(copy, values, count * sizeof *values);
    copy[fault / 3] = faults[fault % 3];
    return copy;
  }
  return values;
}

/* The street's ids are 0 to 2, and 3 has been removed. */
static const uint32_t* ids(const uint32_t* right) {
  static const uint32_t wrong[] = {3, 1000, 1u << 29, UINT32_MAX};
  for (int index = 0; index < 4; ++index) {
    if (is_spoiled("ids")) return wrong + index;
  }
  return is_spoiled("ids") ? NULL : right;
}

#define OR(name, wrong, right) (is_spoiled(name) ? (wrong) : (right))
#define POINTER(name, right) OR(name, NULL, right)
#define COUNT(right) OR("", SIZE_MAX, (size_t)(right))
#define FLAGS(right) OR("flags", 1u << 31, (uint32_t)(right))
#define SCENE POINTER("scene", street.scene)
#define CAMERA POINTER("camera", street.camera)
#define BUFFER POINTER("buffer", buffer)
#define MESH POINTER("mesh", street.mesh)
#define WALL_TRANSFORM numbers("transform", SHIFT(0, 0, -4), 16)

static void check_refused(viscull_status status, const char* name, int line) {
  check(status == VISCULL_INVALID_ARGUMENT, "the call is refused", line);
  check(strstr(viscull_last_error(), name) != NULL, name, line);
  check(kept(street) == (kWall | kBeside), "the scene is as it was", line);
  ++refusals;
}

#define REFUSED(name, ...) check_refused(__VA_ARGS__, name, __LINE__)

/* It ends with the call in which nothing is spoiled. */
#define SPOIL(...)                                         \
  for (chosen = 0;; ++chosen) {                            \
    next = 0, expected = NULL;                             \
    const viscull_status status = __VA_ARGS__;             \
    if (!expected) {                                       \
      check(status == VISCULL_OK, #__VA_ARGS__, __LINE__); \
      break;                                               \
    }                                                      \
    REFUSED(expected, status);                             \
  }

static const viscull_geometry* geometry(void) {
  static const double vertices[] = {0, 0, 0, 1, 0, 0, 0, 1, 0};
  static const float nans[9] = {NAN};
  static viscull_geometry made;
  made.vertices = numbers("vertices", vertices, 9);
  made.vertex_count = OR("triangles", 2, COUNT(3));
  made.triangles = POINTER("triangles", kTriangles);
  made.triangle_count = COUNT(1);
  made.vertex_stride = OR("vertex_stride", 3, OR("vertices", SIZE_MAX, 0));
  made.flags = OR("sided", VISCULL_ONE_SIDED | VISCULL_TWO_SIDED, FLAGS(VISCULL_DOUBLE_VERTICES));
  if (is_spoiled("vertices")) made.vertices = nans, made.flags = 0;
  return POINTER("geometry", &made);
}

static const viscull_terrain* terrain(void) {
  static const double heights[4] = {0};
  static viscull_terrain made;
  made.heights = numbers("heights", heights, 4);
  made.columns = OR("columns", 1, COUNT(2));
  made.rows = OR("rows", 0, COUNT(2));
  made.cell_size[0] = number("cell_size", 1);
  made.cell_size[1] = OR("cell_size", 0, 1);
  made.chunk_size = OR("chunk_size", 0, SIZE_MAX);
  made.origin[2] = number("origin", 50);
  made.max_error = number("max_error", 0);
  made.flags = FLAGS(0);
  return POINTER("terrain", &made);
}

static void spoil_makers(void) {
  Street made;
  viscull_buffer* made_buffer;
  SPOIL(viscull_use_simd(POINTER("name", OR("instruction set", "mmx", viscull_simd()))))
  SPOIL(viscull_mesh_create(geometry(), POINTER("mesh", &made.mesh)))
  SPOIL(viscull_scene_create(POINTER("scene", &made.scene)))
  SPOIL(viscull_camera_from_matrices(numbers("view", IDENTITY, 16),
                                     numbers("projection", kProjection, 16), OR("size", 0, 64),
                                     OR("size", INT32_MIN, 64), number("depth", -1),
                                     number("depth", 1), POINTER("camera", &made.camera)))
  viscull_camera_destroy(made.camera);
  SPOIL(viscull_camera_look_at(
      numbers("eye", POINT(0, 0, 0), 3), numbers("target", POINT(0, 0, 1), 3),
      numbers("up", POINT(0, 1, 0), 3), number("fov_y", 60), OR("size", 65537, 64),
      OR("size", -1, 64), number("near", 1), number("far", 9), POINTER("camera", &made.camera)))
  SPOIL(viscull_camera_set_samples(POINTER("camera", made.camera),
                                   numbers("samples", (double[6]){0}, 6), COUNT(3)))
  SPOIL(viscull_culler_create(
      SCENE, &(viscull_culler_options){FLAGS(0), OR("threads", -1, 2), number("budget_ms", 1)},
      POINTER("culler", &made.culler)))
  SPOIL(viscull_buffer_create(CAMERA, POINTER("buffer", &made_buffer)))
  viscull_buffer_destroy(made_buffer);
  destroy_street(made);

  made = street;
  REFUSED("singular",
          viscull_camera_from_matrices(IDENTITY, (double[16]){0}, 9, 9, 0, 1, &made.camera));
  REFUSED("scene", viscull_culler_create(NULL, NULL, &made.culler));
  CHECK(!made.camera && !made.culler);
}

static void spoil_changes(void) {
  uint32_t id;
  SPOIL(viscull_scene_add(SCENE, MESH, NULL, FLAGS(0), numbers("transforms", SHIFT(0, 0, 9), 16),
                          COUNT(1), POINTER("ids", &id)))
  OK(viscull_scene_remove(street.scene, &id, 1));
  SPOIL(viscull_scene_add_boxes(SCENE, numbers("lo", kLo, 3), numbers("hi", kHi, 3), COUNT(1),
                                POINTER("ids", &id)))
  OK(viscull_scene_remove(street.scene, &id, 1));
  SPOIL(viscull_scene_add_terrain(SCENE, terrain(), OR("count", 0, COUNT(1)), POINTER("ids", &id)))
  OK(viscull_scene_remove(street.scene, &id, 1));
  CHECK(id == 3);

  SPOIL(viscull_scene_move(SCENE, ids(ID(0)), COUNT(1), WALL_TRANSFORM))
  SPOIL(viscull_scene_move_boxes(SCENE, ids(ID(1)), COUNT(1), numbers("lo", kLo, 3),
                                 numbers("hi", kHi, 3)))
  SPOIL(viscull_scene_set_enabled(SCENE, ids(ID(1)), COUNT(1), 0))
  SPOIL(viscull_scene_set_layers(SCENE, ids(ID(1)), COUNT(1), 2))
  REFUSED("a box", viscull_scene_move(street.scene, ID(1), 1, IDENTITY));
  REFUSED("a mesh", viscull_scene_move_boxes(street.scene, ID(0), 1, kLo, kHi));
  REFUSED("exceed", viscull_scene_move_boxes(street.scene, ID(2), 1, kHi, kLo));
  REFUSED("affine", viscull_scene_move(street.scene, ID(0), 1, kProjection));
  REFUSED("ids[1]", viscull_scene_remove(street.scene, (uint32_t[]){0, 3}, 2));
  REFUSED("proxy", viscull_scene_add(street.scene, street.mesh, street.mesh, VISCULL_NOT_OCCLUDER,
                                     IDENTITY, 1, &id));
  SPOIL(viscull_scene_remove(SCENE, ids(ID(1)), COUNT(1)))
}

static void spoil_queries(void) {
  const uint32_t* visible;
  size_t count;
  viscull_hit hit;
  uint8_t answer;
  static float depths[kWidth * kHeight];
  SPOIL(viscull_cull(POINTER("culler", street.culler), CAMERA, ALL, POINTER("ids", &visible),
                     POINTER("count", &count)))
  SPOIL(viscull_raycast(SCENE, numbers("origins", kLo, 3), numbers("directions", kHi, 3), COUNT(1),
                        number("max_distance", 1), ALL, FLAGS(0), POINTER("hits", &hit)))
  REFUSED("directions", viscull_raycast(street.scene, kLo, POINT(0, 0, 0), 1, 1, ALL, 0, &hit));
  SPOIL(viscull_line_of_sight(SCENE, numbers("a ", kLo, 3), numbers("b ", kHi, 3), COUNT(1),
                              number("tolerance", 0), ALL, FLAGS(0), POINTER("is_clear", &answer)))

  SPOIL(viscull_buffer_clear(BUFFER, CAMERA))
  SPOIL(viscull_buffer_draw_mesh(BUFFER, MESH, WALL_TRANSFORM, COUNT(1)))
  SPOIL(viscull_buffer_draw_triangles(BUFFER, geometry(), WALL_TRANSFORM))
  SPOIL(viscull_buffer_test_boxes(BUFFER, numbers("lo", kLo, 3), numbers("hi", kHi, 3), COUNT(1),
                                  WALL_TRANSFORM, POINTER("is_visible", &answer)))
  SPOIL(viscull_buffer_test_rects(BUFFER, numbers("rects", (double[]){0, 0, 9, 9}, 4),
                                  numbers("depths", kHi, 1), COUNT(1),
                                  POINTER("is_visible", &answer)))
  SPOIL(viscull_buffer_read_depth(BUFFER, POINTER("depths", depths),
                                  OR("count", 1, COUNT(kWidth * kHeight))))
}

static void arrays_of_no_items_may_be_null(void) {
  viscull_mesh* empty;
  OK(viscull_mesh_create(&(viscull_geometry){0}, &empty));
  OK(viscull_scene_add(street.scene, empty, NULL, 0, IDENTITY, 1, ID(0)));
  OK(viscull_scene_add(street.scene, empty, NULL, 0, NULL, 0, NULL));
  OK(viscull_scene_add_boxes(street.scene, NULL, NULL, 0, NULL));
  OK(viscull_scene_move(street.scene, NULL, 0, NULL));
  OK(viscull_scene_move_boxes(street.scene, NULL, 0, NULL, NULL));
  OK(viscull_scene_set_enabled(street.scene, NULL, 0, 0));
  OK(viscull_scene_set_layers(street.scene, NULL, 0, 0));
  OK(viscull_scene_remove(street.scene, NULL, 0));
  OK(viscull_raycast(street.scene, NULL, NULL, 0, 1, ALL, 0, NULL));
  OK(viscull_line_of_sight(street.scene, NULL, NULL, 0, 0, ALL, 0, NULL));
  OK(viscull_buffer_draw_mesh(buffer, empty, IDENTITY, 1));
  OK(viscull_buffer_draw_triangles(buffer, &(viscull_geometry){0}, IDENTITY));
  OK(viscull_buffer_test_boxes(buffer, NULL, NULL, 0, IDENTITY, NULL));
  OK(viscull_buffer_test_rects(buffer, NULL, NULL, 0, NULL));
  CHECK(kept(street) == (kWall | kBeside));
  viscull_mesh_destroy(empty);
}

int main(void) {
  street = make_street(&kSquare, 0);
  OK(viscull_buffer_create(street.camera, &buffer));
  spoil_makers();
  spoil_changes();
  spoil_queries();
  arrays_of_no_items_may_be_null();
  viscull_buffer_destroy(buffer);
  viscull_buffer_destroy(NULL);
  destroy_street(street);
  destroy_street((Street){0});
  printf("%d calls were refused\n", refusals);
  return EXIT_SUCCESS;
}
