#include <cmath>

#include "camera/lens_model.hpp"
#include "tests/helpers.hpp"

namespace viscull {
namespace {

// Its x and y in the image, and its depth.
Vec3 project(const View& view, const Vec3& point) {
  const auto at = [&](Row row) { return view.from_eye.at(row, point - view.eye); };
  return {at(kX) / at(kW), at(kY) / at(kW), dot(view.forward(), point - view.eye)};
}

bool is_close(const Vec3& a, const Vec3& b) { return length(a - b) < 1e-6; }

// Each looks along -x from (5e6, 2, 3), with z up, and has a focal length of 50 pixels.
TEST(every_kind_of_perspective_camera_gives_the_same_view) {
  const Vec3 eye{5e6, 2, 3};
  const ImageSize size{200, 100};
  const Affine opengl{{{0, 1, 0}, {0, 0, 1}, {1, 0, 0}}, {-2, -3, -5e6}};
  const Affine opencv{{{0, 1, 0}, {0, 0, -1}, {-1, 0, 0}}, {-2, 3, 5e6}};
  const Matrix4 projection{{{0.5, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, -1, -2}, {0, 0, -1, 0}}};
  const Matrix3 intrinsics{{{50, 0, 99.5}, {0, 50, 49.5}, {0, 0, 1}}};
  for (const View& view :
       {perspective_view({eye, {0, 2, 3}, {0, 0, 1}}, 90, size, {1, kInfinity}),
        view_from_projection(projection, pose_of(opengl), size, -1, 1),
        view_from_intrinsics(intrinsics, pose_of(opencv), size, {1, kInfinity})}) {
    check_view(view);
    CHECK(is_close(view.eye, eye) && !view.parallel && view.counter_clockwise);
    CHECK(is_close(project(view, eye + Vec3{-10, 4, 2}), {120, 40, 10}));
    CHECK(view.from_eye.at(kNear, {-1.001, 0, 0}) > 0 &&
          view.from_eye.at(kNear, {-0.999, 0, 0}) < 0);
  }
}

TEST(an_orthographic_camera_sees_its_height_at_any_depth) {
  const View view = orthographic_view({{}, {0, 0, -1}, {0, 1, 0}}, 10, {200, 100}, {-5, 50});
  CHECK(view.parallel && is_close(project(view, {2, 5, -40}), {120, 0, 40}));
  CHECK(view.from_eye.at(kFar, {0, 0, -49}) > 0 && view.from_eye.at(kFar, {0, 0, -51}) < 0);
}

TEST(a_camera_that_is_singular_or_out_of_range_is_rejected) {
  const LookAt good{{}, {0, 0, 1}, {0, 1, 0}};
  CHECK_REJECTED(perspective_view({{}, {}, {0, 1, 0}}, 60, {9, 9}, {1, 2}));
  CHECK_REJECTED(perspective_view({{NAN, 0, 0}, {}, {0, 1, 0}}, 60, {9, 9}, {1, 2}));
  CHECK_REJECTED(perspective_view(good, 180, {9, 9}, {1, 2}));
  CHECK_REJECTED(perspective_view(good, 60, {0, 9}, {1, 2}));
  CHECK_REJECTED(perspective_view(good, 60, {9, 1 << 20}, {1, 2}));
  CHECK_REJECTED(perspective_view(good, 60, {9, 9}, {0, 2}));
  CHECK_REJECTED(perspective_view(good, 60, {9, 9}, {1, NAN}));
  CHECK_REJECTED(orthographic_view(good, 0, {9, 9}, {1, 2}));
  CHECK_REJECTED(pose_of(Affine{}));
  CHECK_REJECTED(view_from_projection({}, pose_of(kIdentity), {9, 9}, -1, 1));
  CHECK_REJECTED(view_from_intrinsics({{{1, 0, NAN}, {0, 1, 0}, {0, 0, 1}}}, pose_of(kIdentity),
                                      {9, 9}, {1, 2}));
  View view = perspective_view(good, 60, {9, 9}, {1, 2});
  view.from_eye.column[0][kW] = NAN;
  CHECK_REJECTED(check_view(view));
}

TEST(a_bad_distortion_term_is_rejected_whatever_the_others_are) {
  const Matrix3 intrinsics = {{{100, 0, 50}, {0, 100, 50}, {0, 0, 1}}};
  const LensTerms good{Mapping::kPerspective, {}, {0.01}, {0.01}, {0.01}, {0.01}, {}, false};
  CHECK(std::isfinite(LensModel(good, intrinsics).project({0, 0, 1})[0]));
  for (int group = 0; group < 5; ++group) {
    LensTerms bad = good;
    *std::array{&bad.parameters[1], &bad.radial[1], &bad.rational[1], &bad.tangential[1],
                &bad.prism[1]}[group] = NAN;
    CHECK_REJECTED(LensModel(bad, intrinsics));
  }
}

}  // namespace
}  // namespace viscull
