/* viscull's C interface: what can this camera see? It is C99, and docs/c.md is its manual.
 *
 * These rules hold for every function, unless its own comment says otherwise.
 *
 * Errors     A call that fails changes no object, and viscull_last_error() says why. Its outputs
 *            are then unspecified, except that a new handle is NULL. No call throws or aborts,
 *            though the system may abort if it has no memory at all for a thread's first call, or
 *            for the threads of a culler.
 * Pointers   None may be NULL, except to an array of no items. Arrays are packed, belong to the
 *            caller, and are not kept after the call. They must not change during it.
 * Handles    Each is freed by its own _destroy function, which accepts NULL. They may be destroyed
 *            in any order, but not while another thread is in a call that was given them.
 * Numbers    They are finite, and at most 1e30 in magnitude.
 * Points     A point or a direction is 3 doubles: x, y and z.
 * Matrices   A matrix is 16 doubles with the translation at 12, 13 and 14, as in OpenGL, glTF and
 *            DirectXMath. A transform or a view is affine: 3, 7, 11 and 15 hold 0, 0, 0 and 1.
 * Structs    Set them to zero first. Zero is each optional member's default.
 */
#ifndef VISCULL_H
#define VISCULL_H

#include <stddef.h>
#include <stdint.h>

#if defined(VISCULL_STATIC)
#define VISCULL_API
#elif defined(_WIN32) && defined(VISCULL_EXPORTS)
#define VISCULL_API __declspec(dllexport)
#elif defined(_WIN32)
#define VISCULL_API __declspec(dllimport)
#elif defined(__GNUC__)
#define VISCULL_API __attribute__((visibility("default")))
#else
#define VISCULL_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The library. Any thread may call these at any time. ---- */

typedef enum viscull_status {
  VISCULL_OK = 0,
  VISCULL_INVALID_ARGUMENT = 1,
  VISCULL_OUT_OF_MEMORY = 2,
  VISCULL_INTERNAL_ERROR = 3 /* a fault in viscull, or in a call to the system */
} viscull_status;

/* Why this thread's last failed call failed, or "". It is valid until the thread's next failure. */
VISCULL_API const char* viscull_last_error(void);

/* Such as "0.1.0". The string is static. */
VISCULL_API const char* viscull_version(void);

/* The instruction set in use, which at first is the best that the CPU runs: "avx512", "avx2",
 * "baseline", "neon", "wasm" or "scalar". The string is static. */
VISCULL_API const char* viscull_simd(void);

/* Chooses the instruction set for the whole process. It fails if that set is not built, or if the
 * CPU does not run it. */
VISCULL_API viscull_status viscull_use_simd(const char* name);

/* ---- Meshes. A mesh never changes, so any number of threads and scenes may share it. ---- */

typedef struct viscull_mesh viscull_mesh;

/* With neither _SIDED flag, only fronts occlude and either side can be visible, which is safe for
 * any renderer. */
enum {
  VISCULL_DOUBLE_VERTICES = 1 << 0, /* coordinates are double, not float */
  VISCULL_SHORT_INDICES = 1 << 1,   /* indices are uint16_t, not uint32_t */
  VISCULL_ONE_SIDED = 1 << 2,       /* back faces are not drawn */
  VISCULL_TWO_SIDED = 1 << 3,       /* back faces are drawn, so they occlude too */
  VISCULL_TRANSPARENT = 1 << 4      /* it can be seen through, even in part, so it never occludes */
};

/* The front of a triangle (a, b, c) is the side toward which cross(b - a, c - a) points. So fronts
 * are counter-clockwise in a right-handed world, and clockwise in a left-handed one. */
typedef struct viscull_geometry {
  const void* vertices; /* x, y and z at the start of each vertex */
  size_t vertex_count;
  const void* triangles; /* 3 indices for each triangle */
  size_t triangle_count; /* under 2^30 */
  size_t vertex_stride;  /* optional: bytes from one vertex to the next, if they are not packed */
  uint32_t flags;        /* optional: those above */
} viscull_geometry;

VISCULL_API viscull_status viscull_mesh_create(const viscull_geometry* geometry,
                                               viscull_mesh** mesh);

/* Scenes keep the meshes of their objects alive, so this may follow straight after adding them. */
VISCULL_API void viscull_mesh_destroy(viscull_mesh* mesh);

/* ---- Cameras. Any number of threads may use one, or one may set its samples. ---- */

typedef struct viscull_camera viscull_camera;

/* A renderer's camera. The projection may be parallel, off-centre, oblique or without a far plane.
 * The image is the one that you draw, from 1 to 65536 pixels each way, with its top row at y = +1.
 * The last two numbers are the depths of the near and far planes in normalized device coordinates:
 * -1 and 1 for OpenGL; 0 and 1 for Direct3D, Vulkan, Metal and WebGPU; 1 and 0 if reversed. */
VISCULL_API viscull_status viscull_camera_from_matrices(const double* view,
                                                        const double* projection, int32_t width,
                                                        int32_t height, double near_depth,
                                                        double far_depth, viscull_camera** camera);

/* A perspective camera in a right-handed world. `fov_y` is in degrees, from the top of the image to
 * its bottom. `far_distance` may be INFINITY. */
VISCULL_API viscull_status viscull_camera_look_at(const double* eye, const double* target,
                                                  const double* up, double fov_y, int32_t width,
                                                  int32_t height, double near_distance,
                                                  double far_distance, viscull_camera** camera);

/* For multisampling: an object is then kept if it is visible at any sample. `positions` is x and y
 * for each of up to 64 samples, from 0 to 1 within a pixel, from its top left. If it is NULL,
 * `count` is 1, 2, 4, 8 or 16, for the standard pattern of Vulkan and Direct3D. */
VISCULL_API viscull_status viscull_camera_set_samples(viscull_camera* camera,
                                                      const double* positions, size_t count);

VISCULL_API void viscull_camera_destroy(viscull_camera* camera);

/* ---- Scenes. Any thread may call any of these. A change waits for the culls and rays that are
 * under way, and shows in the next. A new object gets the lowest id that is free. ---- */

typedef struct viscull_scene viscull_scene;

VISCULL_API viscull_status viscull_scene_create(viscull_scene** scene);

/* Its cullers keep its objects alive. */
VISCULL_API void viscull_scene_destroy(viscull_scene* scene);

enum {
  VISCULL_NOT_OCCLUDER = 1 << 5, /* the objects can be culled, but hide nothing */
  VISCULL_TEST_BOUNDS = 1 << 6   /* they are kept if any of their bounding box may be visible */
};

/* Adds an object for each of `count` transforms, and writes their `count` ids. `proxy` is NULL, or
 * a simpler mesh that lies inside this one and occludes in its place. `flags` are those above. */
VISCULL_API viscull_status viscull_scene_add(viscull_scene* scene, const viscull_mesh* mesh,
                                             const viscull_mesh* proxy, uint32_t flags,
                                             const double* transforms, size_t count, uint32_t* ids);

/* Adds `count` objects that are known only by their least and greatest corners, and writes their
 * `count` ids. They hide nothing, and rays pass through them. */
VISCULL_API viscull_status viscull_scene_add_boxes(viscull_scene* scene, const double* lo,
                                                   const double* hi, size_t count, uint32_t* ids);

enum {
  VISCULL_Z_UP = 1 << 7, /* heights are along z, and rows along y */
  VISCULL_HOLES = 1 << 8 /* a height may be NaN, which makes a hole of each triangle that has it */
};

/* A grid of heights. Each lies at origin + (column * cell_size[0], height, row * cell_size[1]). A
 * cell is two triangles, which share the diagonal from its first row and column to its last. */
typedef struct viscull_terrain {
  const double* heights; /* rows * columns, row by row */
  size_t columns, rows;  /* at least 2 each, and under 2^24 */
  double cell_size[2];
  size_t chunk_size; /* cells along each side of a chunk; 32 is a good choice */
  double origin[3];  /* optional */
  double max_error;  /* optional: how far the ground that you draw may lie below the heights */
  uint32_t flags;    /* optional: those above */
} viscull_terrain;

/* Adds an object for each chunk, and writes their ids row by row. `count` must be their number:
 * ceil((columns - 1) / chunk_size) * ceil((rows - 1) / chunk_size). Terrains with one cell size
 * whose edges meet occlude as one, so a large world can be added and replaced tile by tile. */
VISCULL_API viscull_status viscull_scene_add_terrain(viscull_scene* scene,
                                                     const viscull_terrain* terrain, size_t count,
                                                     uint32_t* ids);

/* Gives each of `count` objects with a mesh its own new transform. */
VISCULL_API viscull_status viscull_scene_move(viscull_scene* scene, const uint32_t* ids,
                                              size_t count, const double* transforms);

/* Gives each of `count` boxes its own new corners. */
VISCULL_API viscull_status viscull_scene_move_boxes(viscull_scene* scene, const uint32_t* ids,
                                                    size_t count, const double* lo,
                                                    const double* hi);

/* An object that is not enabled is never kept or hit, and hides nothing. */
VISCULL_API viscull_status viscull_scene_set_enabled(viscull_scene* scene, const uint32_t* ids,
                                                     size_t count, int enabled);

#define VISCULL_ALL_LAYERS UINT32_MAX

/* An object takes part in a query only if their `layers` share a bit. A new object's are 1. */
VISCULL_API viscull_status viscull_scene_set_layers(viscull_scene* scene, const uint32_t* ids,
                                                    size_t count, uint32_t layers);

VISCULL_API viscull_status viscull_scene_remove(viscull_scene* scene, const uint32_t* ids,
                                                size_t count);

/* ---- Culling. One thread at a time may use a culler. A scene may have any number. ---- */

typedef struct viscull_culler viscull_culler;

enum {
  VISCULL_NO_OCCLUSION = 1 << 9, /* occluders are not drawn into a depth buffer */
  VISCULL_NO_HORIZON = 1 << 10   /* terrain gets no horizon table */
};

/* Every member is optional. */
typedef struct viscull_culler_options {
  uint32_t flags;   /* those above */
  int32_t threads;  /* that share a frame, counting the caller's; up to 4096, and by default 1 */
  double budget_ms; /* after this long, a frame keeps what it has not yet tested */
} viscull_culler_options;

/* `options` may be NULL. */
VISCULL_API viscull_status viscull_culler_create(viscull_scene* scene,
                                                 const viscull_culler_options* options,
                                                 viscull_culler** culler);

/* Its threads end a moment later, so on Windows do not unload the library once it has had any. */
VISCULL_API void viscull_culler_destroy(viscull_culler* culler);

/* Lists every object that is visible at a pixel centre or a sample, and few others, in no set
 * order. The `*count` ids belong to the culler, and are valid until its next cull or its end. */
VISCULL_API viscull_status viscull_cull(viscull_culler* culler, const viscull_camera* camera,
                                        uint32_t layers, const uint32_t** ids, size_t* count);

/* ---- Rays. Any number of threads may cast them at once. Each call uses only its caller's. ---- */

enum {
  VISCULL_DRAWN_FACES_ONLY = 1 << 11, /* rays pass through the backs of one-sided meshes */
  VISCULL_OPAQUE_ONLY = 1 << 12       /* rays pass through transparent meshes */
};

typedef struct viscull_hit {
  double distance;  /* in the scene's units, whatever the direction's length; INFINITY for a miss */
  int32_t object;   /* -1 for a miss */
  int32_t triangle; /* in the object's mesh; -1 for a miss, and unspecified for terrain */
} viscull_hit;

/* Writes the nearest hit of each of `count` rays. `max_distance` may be INFINITY. Neighbouring rays
 * that share an origin are traced together, which is faster. */
VISCULL_API viscull_status viscull_raycast(viscull_scene* scene, const double* origins,
                                           const double* directions, size_t count,
                                           double max_distance, uint32_t layers, uint32_t flags,
                                           viscull_hit* hits);

/* For each of `count` pairs of points, writes 1 if nothing lies between them, and else 0. A surface
 * within `tolerance` of either point does not count, so a point may lie on one. */
VISCULL_API viscull_status viscull_line_of_sight(viscull_scene* scene, const double* a,
                                                 const double* b, size_t count, double tolerance,
                                                 uint32_t layers, uint32_t flags,
                                                 uint8_t* is_clear);

/* ---- The occlusion buffer, for an engine that keeps its own scene: draw occluders, and then test
 * bounds. Any thread may call these, and calls on one buffer take turns. A draw that runs out
 * of memory may have drawn some of its triangles. ---- */

typedef struct viscull_buffer viscull_buffer;

/* An empty buffer. The camera is copied, and its image is at most 8192 pixels each way. */
VISCULL_API viscull_status viscull_buffer_create(const viscull_camera* camera,
                                                 viscull_buffer** buffer);

VISCULL_API void viscull_buffer_destroy(viscull_buffer* buffer);

/* Empties the buffer for a new frame. The camera's size may differ from the last one's. */
VISCULL_API viscull_status viscull_buffer_clear(viscull_buffer* buffer,
                                                const viscull_camera* camera);

/* Draws a mesh once for each of `count` transforms. Near to far is fastest. */
VISCULL_API viscull_status viscull_buffer_draw_mesh(viscull_buffer* buffer,
                                                    const viscull_mesh* mesh,
                                                    const double* transforms, size_t count);

/* Draws triangles that have no mesh, such as those that change in every frame. Packed vertices and
 * uint32_t indices are read in place. Transparent geometry is refused. */
VISCULL_API viscull_status viscull_buffer_draw_triangles(viscull_buffer* buffer,
                                                         const viscull_geometry* geometry,
                                                         const double* transform);

/* For each of `count` boxes under one transform, writes 1 if it may be visible, and else 0. */
VISCULL_API viscull_status viscull_buffer_test_boxes(viscull_buffer* buffer, const double* lo,
                                                     const double* hi, size_t count,
                                                     const double* transform, uint8_t* is_visible);

/* The same for `count` rectangles, each 4 doubles: left, top, right and bottom, in pixels. Each has
 * a depth, which is that of the nearest point of what it bounds, along the line of sight. */
VISCULL_API viscull_status viscull_buffer_test_rects(viscull_buffer* buffer, const double* rects,
                                                     const double* depths, size_t count,
                                                     uint8_t* is_visible);

/* Writes, row by row from the top, a depth that each pixel is sure not to lie beyond, or INFINITY.
 * `count` must be the camera's width * height. */
VISCULL_API viscull_status viscull_buffer_read_depth(viscull_buffer* buffer, float* depths,
                                                     size_t count);

#ifdef __cplusplus
}
#endif

#endif
