#include "camera/lens_model.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/checks.hpp"

namespace viscull {
namespace {

constexpr double kPi = std::numbers::pi;
constexpr Vec2 kNoPoint = {NAN, NAN};
constexpr Vec3 kNoDirection = {NAN, NAN, NAN};

double square_of(const Vec2& point) { return point[0] * point[0] + point[1] * point[1]; }

// 1 + terms[0] * x + terms[1] * x^2 and so on.
template <size_t count>
double one_plus(const std::array<double, count>& terms, double x) {
  double sum = 0;
  for (size_t index = count; index--;) sum = (sum + terms[index]) * x;
  return 1 + sum;
}

// NaN for a point behind the plane that the matrix projects onto.
Vec2 apply_homography(const Matrix3& matrix, const Vec2& point) {
  const Vec3 at{point[0], point[1], 1};
  const double w = dot(matrix[2], at);
  return w > 0 ? Vec2{dot(matrix[0], at) / w, dot(matrix[1], at) / w} : kNoPoint;
}

Matrix3 product(const Matrix3& a, const Matrix3& b) {
  const Affine right{{b[0], b[1], b[2]}, {}};
  return {right.pull_back(a[0]), right.pull_back(a[1]), right.pull_back(a[2])};
}

Matrix3 inverse(const Matrix3& matrix) {
  const auto& [a, b, c] = matrix;
  const double scale = 1 / dot(a, cross(b, c));
  const Vec3 x = cross(b, c) * scale, y = cross(c, a) * scale, z = cross(a, b) * scale;
  return {{{x[0], y[0], z[0]}, {x[1], y[1], z[1]}, {x[2], y[2], z[2]}}};
}

// The projection onto a sensor that is turned about x and then about y (Scheimpflug).
Matrix3 tilt_matrix(const Vec2& angles) {
  const double cx = std::cos(angles[0]), sx = std::sin(angles[0]), cy = std::cos(angles[1]),
               sy = std::sin(angles[1]);
  const Matrix3 turn =
      product({{{cy, 0, -sy}, {0, 1, 0}, {sy, 0, cy}}}, {{{1, 0, 0}, {0, cx, sx}, {0, -sx, cx}}});
  return product({{{turn[2][2], 0, -turn[0][2]}, {0, turn[2][2], -turn[1][2]}, {0, 0, 1}}}, turn);
}

struct Jacobian {
  Vec2 per_x, per_y;

  template <class Function>
  Jacobian(Function function, const Vec2& point, const Vec2& value) {
    const double step = 1e-7 * (1 + std::abs(point[0]) + std::abs(point[1]));
    const Vec2 right = function({point[0] + step, point[1]}),
               down = function({point[0], point[1] + step});
    per_x = {(right[0] - value[0]) / step, (right[1] - value[1]) / step};
    per_y = {(down[0] - value[0]) / step, (down[1] - value[1]) / step};
  }

  double determinant() const { return per_x[0] * per_y[1] - per_x[1] * per_y[0]; }

  Vec2 solve(const Vec2& change) const {
    const double scale = 1 / determinant();
    return {(change[0] * per_y[1] - change[1] * per_y[0]) * scale,
            (per_x[0] * change[1] - per_x[1] * change[0]) * scale};
  }
};

}  // namespace

LensModel::LensModel(const LensTerms& given, const Matrix3& intrinsics) : terms(given) {
  using Terms = std::span<const double>;
  for (const Terms values : {Terms(terms.tangential), Terms(terms.prism), Terms(terms.radial),
                             Terms(terms.rational), Terms(terms.parameters)})
    require_in_range("distortion", values);
  const auto has_any = [](Terms values) {
    return std::ranges::any_of(values, [](double value) { return value != 0; });
  };
  is_radial_ = !(has_any(terms.tangential) || has_any(terms.prism));
  has_distortion_ = has_any(terms.radial) || has_any(terms.rational) || !is_radial_;
  const auto [first, second] = terms.parameters;
  require(terms.mapping <= Mapping::kCylindrical, "the lens's model is unknown");
  require(terms.mapping != Mapping::kFov || std::abs(first) < kPi,
          "the FOV model's omega must be under pi");
  require(terms.mapping != Mapping::kUnified || (0 <= first && first <= 1 && second > 0),
          "the unified model needs an alpha from 0 to 1, and a positive beta");
  require(std::abs(terms.tilt[0]) < 1.5 && std::abs(terms.tilt[1]) < 1.5,
          "the tilt in distortion must be under 1.5 radians");
  require_in_range("K", span_of(intrinsics));
  check_not_singular("K", intrinsics);
  require(intrinsics[2][0] == 0 && intrinsics[2][1] == 0, "the last row of K must be (0, 0, 1)");

  Matrix3 scaled = intrinsics;
  for (Vec3& row : scaled) row = row * (1 / intrinsics[2][2]);
  scaled[0][2] += 0.5;
  scaled[1][2] += 0.5;
  focal_length_ = std::max(std::abs(scaled[0][0]), std::abs(scaled[1][1]));
  image_from_plane_ = product(scaled, tilt_matrix(terms.tilt));
  plane_from_image_ = inverse(image_from_plane_);
}

Vec2 LensModel::to_plane(const Vec3& direction) const {
  const double x = direction[0], y = direction[1], z = direction[2];
  const auto [first, second] = terms.parameters;
  const double aside = std::sqrt(x * x + y * y);
  const auto divided = [&](double by) { return by > 0 ? Vec2{x / by, y / by} : kNoPoint; };
  const auto at_radius = [&](double radius) {
    return aside > 0 ? Vec2{x / aside * radius, y / aside * radius} : divided(z);
  };
  switch (terms.mapping) {
    case Mapping::kEquidistant:
      return at_radius(std::atan2(aside, z));
    case Mapping::kEquisolid:
      return at_radius(2 * std::sin(std::atan2(aside, z) / 2));
    case Mapping::kFov:
      return first ? at_radius(std::atan2(2 * aside * std::tan(first / 2), z) / first) : divided(z);
    case Mapping::kDivision:
      return divided((z + std::sqrt(z * z - 4 * first * aside * aside)) / 2);
    case Mapping::kUnified: {
      const double distance = std::sqrt(second * aside * aside + z * z);
      const bool is_folded = first * z + (1 - first) * distance <= 0;
      return is_folded ? kNoPoint : divided(first * distance + (1 - first) * z);
    }
    case Mapping::kEquirectangular:
      return {std::atan2(x, z), std::atan2(y, std::hypot(x, z))};
    case Mapping::kCylindrical:
      return {std::atan2(x, z), y / std::hypot(x, z)};
    default:
      return divided(z);
  }
}

Vec3 LensModel::from_plane(const Vec2& point) const {
  const double u = point[0], v = point[1];
  const auto [first, second] = terms.parameters;
  const double square = square_of(point);
  const auto at_angle = [&](double angle, double stretch) {
    if (!(std::abs(angle) < kPi)) return kNoDirection;
    const double scale = square ? std::sin(angle) / (stretch * std::sqrt(square)) : 0;
    return Vec3{u * scale, v * scale, std::cos(angle)};
  };
  switch (terms.mapping) {
    case Mapping::kEquidistant:
      return at_angle(std::sqrt(square), 1);
    case Mapping::kEquisolid:
      return at_angle(2 * std::asin(std::sqrt(square) / 2), 1);
    case Mapping::kFov:
      return first ? at_angle(std::sqrt(square) * first, 2 * std::tan(first / 2)) : Vec3{u, v, 1};
    case Mapping::kDivision:
      return first * square < 1 ? Vec3{u, v, 1 + first * square} : kNoDirection;
    case Mapping::kUnified:
      return {u, v,
              (1 - second * first * first * square) /
                  (first * std::sqrt(1 - (2 * first - 1) * second * square) + 1 - first)};
    case Mapping::kEquirectangular:
      if (!(std::abs(u) <= kPi && std::abs(v) <= kPi / 2)) return kNoDirection;
      return {std::sin(u) * std::cos(v), std::sin(v), std::cos(u) * std::cos(v)};
    case Mapping::kCylindrical:
      return std::abs(u) <= kPi ? Vec3{std::sin(u), v, std::cos(u)} : kNoDirection;
    default:
      return {u, v, 1};
  }
}

Vec2 LensModel::distort(const Vec2& point) const {
  const double scale =
      one_plus(terms.radial, square_of(point)) / one_plus(terms.rational, square_of(point));
  const Vec2 radial{point[0] * scale, point[1] * scale};
  if (is_radial_) return radial;
  const auto [x, y] = terms.is_radial_first ? radial : point;
  const auto [p1, p2, p3, p4] = terms.tangential;
  const auto [s1, s2, s3, s4] = terms.prism;
  const double r2 = x * x + y * y, gain = 1 + (p3 + p4 * r2) * r2;
  return {radial[0] + (2 * p1 * x * y + p2 * (r2 + 2 * x * x)) * gain + (s1 + s2 * r2) * r2,
          radial[1] + (2 * p2 * x * y + p1 * (r2 + 2 * y * y)) * gain + (s3 + s4 * r2) * r2};
}

// Steps outward until the distortion stops spreading points apart, and then bisects the last step.
double LensModel::fold_radius(double angle) const {
  const Vec2 outward{std::cos(angle), std::sin(angle)};
  const auto is_unfolded = [&](double radius) {
    const Vec2 point{outward[0] * radius, outward[1] * radius}, value = distort(point);
    const Jacobian jacobian([&](const Vec2& at) { return distort(at); }, point, value);
    return one_plus(terms.rational, radius * radius) > 0 && jacobian.determinant() > 0 &&
           jacobian.per_x[0] + jacobian.per_y[1] > 0;
  };
  double good = 0, bad = 0;
  for (; is_unfolded(bad); bad += 0.002 * (1 + bad * std::min(bad, 50.))) {
    if ((good = bad) > 1e6) return kInfinity;
  }
  for (int step = 0; step < 24; ++step)
    (is_unfolded((good + bad) / 2) ? good : bad) = (good + bad) / 2;
  return good;
}

const LensModel::Field& LensModel::field() const {
  std::call_once(has_field_, [&] {
    field_.max_distorted_radius = 0;
    for (int sector = 0; sector < kSectors; ++sector) {
      const double angle = 2 * kPi * sector / kSectors;
      const double radius = field_.radii[sector] =
          is_radial_ && sector ? field_.radii[0] : fold_radius(angle);
      const double distorted =
          radius < kInfinity
              ? std::sqrt(square_of(distort({radius * std::cos(angle), radius * std::sin(angle)})))
              : kInfinity;
      // Between two sectors it may be a little farther.
      field_.max_distorted_radius =
          std::max(field_.max_distorted_radius, distorted * (is_radial_ ? 1 : 1.01));
    }
    field_.least_radius = std::ranges::min(field_.radii);
  });
  return field_;
}

// field() must have been called.
bool LensModel::is_in_field(const Vec2& point) const {
  const double square = square_of(point);
  if (square < field_.least_radius * field_.least_radius) return true;
  if (is_radial_ || !(square < kInfinity)) return false;
  const int sector = int((std::atan2(point[1], point[0]) / (2 * kPi) + 1) * kSectors);
  return std::sqrt(square) <
         std::min(field_.radii[sector % kSectors], field_.radii[(sector + 1) % kSectors]);
}

// Newton's method, with steps halved until they stay in the field and come closer.
Vec2 LensModel::undistort(const Vec2& target, Vec2 point) const {
  if (!(square_of(target) <= field_.max_distorted_radius * field_.max_distorted_radius))
    return kNoPoint;
  if (!is_in_field(point)) point = {0, 0};
  const double tolerance = 1e-24 * (1 + square_of(target));
  const auto error_of = [&](const Vec2& value) {
    return Vec2{target[0] - value[0], target[1] - value[1]};
  };
  Vec2 value = distort(point);
  for (int iteration = 0; iteration < 50; ++iteration) {
    const double error = square_of(error_of(value));
    if (error <= tolerance) return point;
    Vec2 step =
        Jacobian([&](const Vec2& at) { return distort(at); }, point, value).solve(error_of(value));
    for (int halvings = 0;; step = {step[0] / 2, step[1] / 2}) {
      if (halvings++ == 20) return kNoPoint;
      const Vec2 next{point[0] + step[0], point[1] + step[1]};
      if (!is_in_field(next) || !(square_of(error_of(value = distort(next))) < error)) continue;
      point = next;
      break;
    }
  }
  return kNoPoint;
}

Vec2 LensModel::project(const Vec3& direction) const {
  const Vec2 point = to_plane(normalized(direction));
  if (!has_distortion_) return apply_homography(image_from_plane_, point);
  field();
  return is_in_field(point) ? apply_homography(image_from_plane_, distort(point)) : kNoPoint;
}

void LensModel::unproject_row(int left, int top, int count, Vec3* directions) const {
  if (has_distortion_) field();
  // Each pixel's point is extrapolated from the last three. That mostly leaves so small an error
  // that one step with a neighbour's Jacobian removes it.
  Vec2 last[3] = {kNoPoint, kNoPoint, kNoPoint};
  std::optional<Jacobian> jacobian;
  for (int index = 0; index < count; ++index) {
    Vec2 point = apply_homography(plane_from_image_, {left + index + 0.5, top + 0.5});
    if (has_distortion_) {
      const Vec2 guess{3 * (last[0][0] - last[1][0]) + last[2][0],
                       3 * (last[0][1] - last[1][1]) + last[2][1]},
          value = distort(guess);
      const Vec2 error{point[0] - value[0], point[1] - value[1]};
      const bool is_close = square_of(error) < 1e-16;
      if (!is_close || index % 8 == 0) jacobian.reset();
      if (is_close && !jacobian)
        jacobian.emplace([&](const Vec2& at) { return distort(at); }, guess, value);
      const Vec2 step = is_close ? jacobian->solve(error) : kNoPoint,
                 refined{guess[0] + step[0], guess[1] + step[1]};
      point = square_of(step) < 1e-15 && is_in_field(refined)
                  ? refined
                  : undistort(point, std::isnan(guess[0]) ? point : guess);
      last[2] = last[1], last[1] = last[0], last[0] = point;
    }
    directions[index] = normalized(from_plane(point));
  }
}

}  // namespace viscull
