#include "camera/camera.hpp"

#include "c/call.hpp"
#include "c/handles.hpp"

using namespace viscull;
using namespace viscull::c;

viscull_status viscull_camera_from_matrices(const double* view, const double* projection,
                                            int32_t width, int32_t height, double near_depth,
                                            double far_depth, viscull_camera** camera) {
  return create("camera", camera, [&] {
    const auto values = items<double>("projection", projection, 16);
    Matrix4 rows;
    for (int index = 0; index < 16; ++index) rows[index % 4][index / 4] = values[index];
    return new viscull_camera{view_from_projection(rows, pose_of(read_affine("view", view)),
                                                   {width, height}, near_depth, far_depth)};
  });
}

viscull_status viscull_camera_look_at(const double* eye, const double* target, const double* up,
                                      double fov_y, int32_t width, int32_t height,
                                      double near_distance, double far_distance,
                                      viscull_camera** camera) {
  return create("camera", camera, [&] {
    const LookAt look_at{finite_points("eye", eye, 1)[0], finite_points("target", target, 1)[0],
                         finite_points("up", up, 1)[0]};
    return new viscull_camera{
        perspective_view(look_at, fov_y, {width, height}, {near_distance, far_distance})};
  });
}

viscull_status viscull_camera_set_samples(viscull_camera* camera, const double* positions,
                                          size_t count) {
  return call([&] {
    required("camera", camera).view.samples =
        positions ? samples_at(items<std::array<double, 2>>("positions", positions, count))
                  : standard_samples(int(min<size_t>(count, INT32_MAX)));
  });
}

void viscull_camera_destroy(viscull_camera* camera) { delete camera; }
