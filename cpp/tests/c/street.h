/* The checks and the scene that the C library's tests share. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <viscull.h>

static inline void check(int condition, const char* text, int line) {
  if (condition) return;
  printf("FAILED [%s] line %d: %s\n  the last error: %s\n", viscull_simd(), line, text,
         viscull_last_error());
  exit(EXIT_FAILURE);
}

#define CHECK(...) check((__VA_ARGS__) != 0, #__VA_ARGS__, __LINE__)
#define OK(...) check((__VA_ARGS__) == VISCULL_OK, #__VA_ARGS__, __LINE__)
#define ALL VISCULL_ALL_LAYERS
#define SHIFT(x, y, z) ((double[]){1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, x, y, z, 1})
#define IDENTITY SHIFT(0, 0, 0)
#define POINT(x, y, z) ((double[]){x, y, z})
#define ID(id) ((uint32_t[]){id})

/* A square that faces +z. */
static const float kVertices[] = {-1, -1, 0, 1, -1, 0, 1, 1, 0, -1, 1, 0};
static const uint32_t kTriangles[] = {0, 1, 2, 0, 2, 3};
static const viscull_geometry kSquare = {kVertices, 4, kTriangles, 2, 0, 0};

enum { kWidth = 640, kHeight = 360 };
/* OpenGL's, for 90 degrees from top to bottom, a near plane at 0.1 and no far plane. */
static const double kProjection[] = {0.5625, 0, 0, 0, 0, 1, 0, 0, 0, 0, -1, -1, 0, 0, -0.2, 0};

/* From the origin along -z: a wall (0) at 4, a box behind it (1), and a box beside that (2). */
enum { kWall = 1 << 0, kBehind = 1 << 1, kBeside = 1 << 2 };
static const double kLo[] = {-1, -1, -9, 5, -1, -9}, kHi[] = {1, 1, -8, 6, 1, -8};

typedef struct {
  viscull_mesh* mesh;
  viscull_scene* scene;
  viscull_camera* camera;
  viscull_culler* culler;
} Street;

static inline Street make_street(const viscull_geometry* wall, uint32_t flags) {
  Street street;
  uint32_t ids[3];
  OK(viscull_mesh_create(wall, &street.mesh));
  OK(viscull_scene_create(&street.scene));
  OK(viscull_scene_add(street.scene, street.mesh, NULL, flags, SHIFT(0, 0, -4), 1, ids));
  OK(viscull_scene_add_boxes(street.scene, kLo, kHi, 2, ids + 1));
  CHECK(ids[0] == 0 && ids[1] == 1 && ids[2] == 2);
  OK(viscull_camera_from_matrices(IDENTITY, kProjection, kWidth, kHeight, -1, 1, &street.camera));
  OK(viscull_culler_create(street.scene, NULL, &street.culler));
  return street;
}

static inline void destroy_street(Street street) {
  viscull_mesh_destroy(street.mesh);
  viscull_scene_destroy(street.scene);
  viscull_camera_destroy(street.camera);
  viscull_culler_destroy(street.culler);
}

/* A bit for each id that is kept. */
static inline uint32_t kept_in(Street street, uint32_t layers) {
  const uint32_t* ids;
  size_t count;
  uint32_t bits = 0;
  OK(viscull_cull(street.culler, street.camera, layers, &ids, &count));
  for (size_t index = 0; index < count; ++index) bits |= 1u << ids[index];
  return bits;
}

static inline uint32_t kept(Street street) { return kept_in(street, ALL); }
