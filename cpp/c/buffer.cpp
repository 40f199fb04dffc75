#include <algorithm>

#include "c/call.hpp"
#include "c/geometry.hpp"
#include "c/handles.hpp"
#include "raster/occlusion_buffer.hpp"

struct viscull_buffer : viscull::OcclusionBuffer {
  using OcclusionBuffer::OcclusionBuffer;
};

namespace viscull::c {
namespace {

// Runs test(results), with the bools that the core writes.
template <class Test>
void write_results(uint8_t* is_visible, size_t count, Test test) {
  const auto room = output("is_visible", is_visible, count);
  const auto results = std::make_unique<bool[]>(count);
  test(results.get());
  std::copy_n(results.get(), count, room.begin());
}

}  // namespace
}  // namespace viscull::c

using namespace viscull;
using namespace viscull::c;

viscull_status viscull_buffer_create(const viscull_camera* camera, viscull_buffer** buffer) {
  return create("buffer", buffer, [&] {
    return new viscull_buffer(required("camera", camera).view, MergeRule::kAccurate);
  });
}

void viscull_buffer_destroy(viscull_buffer* buffer) { delete buffer; }

viscull_status viscull_buffer_clear(viscull_buffer* buffer, const viscull_camera* camera) {
  return call([&] { required("buffer", buffer).clear(required("camera", camera).view); });
}

viscull_status viscull_buffer_draw_mesh(viscull_buffer* buffer, const viscull_mesh* mesh,
                                        const double* transforms, size_t count) {
  return call([&] {
    required("buffer", buffer)
        .draw(*required("mesh", mesh).mesh, read_affines("transforms", transforms, count), {});
  });
}

viscull_status viscull_buffer_draw_triangles(viscull_buffer* buffer,
                                             const viscull_geometry* geometry,
                                             const double* transform) {
  return call([&] {
    GeometryReader reader(geometry);
    require(reader.face_flags() & kOpaque, "geometry is transparent, so it cannot occlude");
    required("buffer", buffer)
        .draw(reader.triangle_list(), read_affine("transform", transform), false, {});
  });
}

viscull_status viscull_buffer_test_boxes(viscull_buffer* buffer, const double* lo, const double* hi,
                                         size_t count, const double* transform,
                                         uint8_t* is_visible) {
  return call([&] {
    const auto least = items<Vec3>("lo", lo, count), greatest = items<Vec3>("hi", hi, count);
    write_results(is_visible, count, [&](bool* results) {
      required("buffer", buffer)
          .test(least, greatest, read_affine("transform", transform), results);
    });
  });
}

viscull_status viscull_buffer_test_rects(viscull_buffer* buffer, const double* rects,
                                         const double* depths, size_t count, uint8_t* is_visible) {
  return call([&] {
    const auto given = items<OcclusionBuffer::ScreenRect>("rects", rects, count);
    for (const auto& [edge] : given)
      require(!(edge[0] > edge[2] || edge[1] > edge[3]), "one of rects ends before it begins");
    write_results(is_visible, count, [&](bool* results) {
      required("buffer", buffer).test(given, items<double>("depths", depths, count), results);
    });
  });
}

viscull_status viscull_buffer_read_depth(viscull_buffer* buffer, float* depths, size_t count) {
  return call([&] {
    const auto room = output("depths", depths, count);
    int width;
    const std::vector<float> image = required("buffer", buffer).depth(width);
    require(image.size() == count, "count must be the camera's width * height");
    std::ranges::copy(image, room.begin());
  });
}
