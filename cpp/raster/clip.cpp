// Edges and depth come straight from homogeneous coordinates (Olano and Greer, 1997), so nothing is
// divided by a small w. The near plane is one more edge, and a clipped face is still one polygon.
#include "raster/clip.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "raster/homogeneous.hpp"

namespace viscull {
namespace {

// A few float64 roundings.
constexpr double kRounding = 0x1p-50;
// If a face's distance from the eye is known less well than this, its edges are not known to a
// thousandth of a pixel either.
constexpr double kWorstPrecision = 1e-6;

constexpr int kMostEdges = 5;
constexpr int kBorder = -1;

struct Corner {
  Vec3 position;  // x, y and w
  double near, k;
};

// The function a * x + b * y + c of a point in the image. As an edge, it is positive inside.
using Line = Vec3;

struct Point {
  double x, y;
  int edge;  // the line that leads on to the next point, or kBorder

  double on(const Line& line) const { return line[0] * x + line[1] * y + line[2]; }
};

// A convex part of the image.
class Outline {
 public:
  Outline(double width, double height)
      : points_{{{0, 0, kBorder},
                 {width, 0, kBorder},
                 {width, height, kBorder},
                 {0, height, kBorder}}} {}

  std::span<const Point> points() const { return {points_.data(), count_}; }

  // Keeps the inside of `line`, and says whether anything was cut off.
  bool cut(const Line& line, int edge) {
    std::array<double, kMostPoints> values;
    bool outside = false;
    for (size_t index = 0; index < count_; ++index) {
      values[index] = points_[index].on(line);
      outside |= values[index] < 0;
    }
    if (!outside) return false;

    std::array<Point, kMostPoints> kept;
    size_t count = 0;
    for (size_t from = 0; from < count_ && count + 2 <= kMostPoints; ++from) {
      const size_t to = from + 1 < count_ ? from + 1 : 0;
      const Point &a = points_[from], &b = points_[to];
      const bool inside = values[from] >= 0;
      if (inside) kept[count++] = a;
      if (inside == (values[to] >= 0)) continue;
      const double share = values[from] / (values[from] - values[to]);
      kept[count++] = {a.x + share * (b.x - a.x), a.y + share * (b.y - a.y),
                       inside ? edge : a.edge};
    }
    std::copy_n(kept.begin(), count, points_.begin());
    count_ = count;
    return true;
  }

 private:
  // Each cut adds one point, or more if rounding has dented the outline.
  static constexpr size_t kMostPoints = 16;
  std::array<Point, kMostPoints> points_;
  size_t count_ = 4;
};

struct Surface {
  std::array<Line, kMostEdges> edges;  // the last is the near plane's
  Line nearness;
  double slack;  // of the nearness
};

bool fits_float(double value) { return std::abs(value) < 1e37; }

class FaceClipper {
 public:
  FaceClipper(Canvas& canvas, bool mirrored, uint8_t flags)
      : view_(canvas.view),
        buffer_(canvas.buffer),
        polygons_(canvas.polygons),
        counter_clockwise_(view_.counter_clockwise != mirrored),
        flags_(flags) {}

  Clipped result() const { return out_; }

  // Takes three corners or four. False if four do not make a flat, convex quad.
  bool add(std::span<const Corner> corners) {
    const bool is_quad = corners.size() == 4;
    const Corner &a = corners[0], &b = corners[1], &c = corners[2];
    const HomogeneousTriangle triangle(a.position, b.position, c.position);
    const double volume = triangle.volume;
    const double imprecision = noise(corners, triangle.ab, triangle.ac) / std::abs(volume);
    if (!(imprecision < kWorstPrecision)) {
      out_.in_doubt |= !is_quad;
      return !is_quad;
    }

    Surface surface{};
    for (size_t index = 0; index < corners.size(); ++index) {
      const auto at = [&](size_t step) {
        return corners[(index + step) % corners.size()].position;
      };
      surface.edges[index] = triangle.edge(at(0), at(1));
      if (is_quad && !(dot(surface.edges[index], at(2)) > 0)) return false;
    }
    const bool front = (volume < 0) == counter_clockwise_;
    if (!front && !(flags_ & kBackSeen)) return true;
    const bool hides = flags_ & (front ? kOpaque : kBackHides);

    Outline outline(buffer_.padded_width(), buffer_.padded_height());
    for (size_t index = 0; index < corners.size(); ++index)
      outline.cut(surface.edges[index], int(index));
    if (outline.points().empty()) return true;

    surface.nearness = triangle.in_image(a.k, b.k, c.k);
    const Line near = triangle.in_image(a.near, b.near, c.near),
               over_w = triangle.in_image(1, 1, 1);
    const bool crosses_near = std::ranges::any_of(
        corners, [&](const Corner& corner) { return corner.near < view_.near_band; });
    Outline drawn = outline;
    surface.edges.back() = near - over_w * view_.near_band;
    const bool cut_by_near = crosses_near && drawn.cut(surface.edges.back(), kMostEdges - 1);
    // The fold of a quad would move the cut.
    if (cut_by_near && is_quad) return false;
    if (cut_by_near) outline.cut(near, kMostEdges - 1);

    double least = kInfinity, most = 0;
    for (const Point& point : outline.points()) {
      least = std::min(least, std::abs(point.on(surface.nearness)));
      most = std::max(most, std::abs(point.on(surface.nearness)));
    }
    surface.slack = imprecision * std::max({most, view_.parallel ? depth_reach(corners) : 0});
    if (is_quad) {
      const double fold = std::abs(dot(surface.nearness, corners[3].position) - corners[3].k);
      // The true nearness is off by at most fold / w.
      const double lost = view_.parallel ? fold : fold * most / (1 - std::min(fold, 1.0));
      if (!(lost <= kFlatEnough * least)) return false;
      surface.slack += lost;
    }

    if (hides || !cut_by_near) emit(surface, drawn, !cut_by_near, hides);
    if (cut_by_near) {
      surface.edges.back() = near;
      emit(surface, outline, true, false);
    }
    return true;
  }

 private:
  static double depth_reach(std::span<const Corner> corners) {
    double reach = 0;
    for (const Corner& corner : corners) reach = std::max(reach, std::abs(corner.k));
    return reach;
  }

  // How far rounding may move the triple product of the first three corners.
  double noise(std::span<const Corner> corners, const Vec3& ab, const Vec3& ac) const {
    Vec3 reach{};
    for (const Corner& corner : corners) {
      const Vec3 size = magnitudes(corner.position);
      const double across = size[0] + size[1] + (view_.width + view_.height) * size[2];
      reach = {std::max(reach[0], across), std::max(reach[1], across), std::max(reach[2], size[2])};
    }
    return kRounding * dot(cross_terms(ab, ac), reach);
  }

  // Four edges on one side are too many for a polygon, so those are cut in two bands of rows.
  void emit(const Surface& surface, const Outline& outline, bool seen, bool hides) {
    if (try_emit(surface, outline, seen, hides)) return;
    std::array<double, 16> rows;
    const auto points = outline.points();
    const auto end = std::ranges::transform(points, rows.begin(), &Point::y).out;
    std::sort(rows.begin(), end);
    const double middle = rows[points.size() / 2];
    for (const double sign : {1, -1}) {
      Outline band = outline;
      band.cut(Line{0, 1, -middle} * sign, kBorder);
      out_.in_doubt |= !try_emit(surface, band, seen, hides);
    }
  }

  bool try_emit(const Surface& surface, const Outline& outline, bool seen, bool hides) {
    Polygons& to = polygons_;
    const int lane = count_;
    Box box = Box::nothing();  // x, y and nearness
    int used[2] = {0, 0};
    for (const Point& point : outline.points()) {
      box.include(Vec3{point.x, point.y, point.on(surface.nearness)});
      if (point.edge == kBorder) continue;
      const auto [a, b, c] = surface.edges[point.edge].at;
      // The box stands in for an edge that stays within a millionth of a pixel of one row.
      if (!(std::abs(a) > 1e-10 * std::abs(b))) continue;
      const Side side = a > 0 ? kLeftSide : kRightSide;
      if (used[side] == kEdgesPerSide) return false;
      const double slope = -b / std::abs(a), offset = -c / std::abs(a) + 0.5 * slope + 0.5;
      to.slope[side][used[side]][lane] = float(slope);
      to.offset[side][used[side]++][lane] = float(offset - kOverlap * (1 + std::abs(slope)));
    }
    if (box.empty()) return true;
    for (const Side side : {kLeftSide, kRightSide}) {
      for (int edge = used[side]; edge < kEdgesPerSide; ++edge) {
        to.slope[side][edge][lane] = 0;
        to.offset[side][edge][lane] = kNoEdge;
      }
    }

    const auto [per_x, per_y, constant] = surface.nearness.at;
    const double reach = std::max(std::abs(box.lo[2]), std::abs(box.hi[2]));
    const double slack = surface.slack + 0x1p-22 * reach;
    const double shift = kBlockReachX * std::abs(per_x) + kBlockReachY * std::abs(per_y);
    const double base = constant + (kBlockWidth * per_x + kBlockHeight * per_y) / 2;
    if (!fits_float(reach + slack + std::abs(base) + shift * 0x1p14)) {
      out_.in_doubt = true;
      return true;
    }
    to.per_x[lane] = float(per_x);
    to.per_y[lane] = float(per_y);
    const double far = base - slack - shift, near = base + slack + shift + kTie * reach;
    const double to_middle = kTileMiddleX * per_x + kTileMiddleY * per_y;
    const double spread = kTileMiddleX * std::abs(per_x) + kTileMiddleY * std::abs(per_y);
    to.far_base[kInBlock][lane] = float(far);
    to.near_base[kInBlock][lane] = float(near);
    to.far_base[kInTile][lane] = float(far + to_middle - spread);
    to.near_base[kInTile][lane] = float(near + to_middle + spread);
    to.farthest[lane] = float(box.lo[2] - slack);
    to.nearest[lane] = float(box.hi[2] + slack + kTie * reach);

    // Only evaluating the edges is left to float32.
    const double error = 0x1p-21 * std::max(view_.width, view_.height);
    to.error[lane] = float(error);
    to.left[lane] = int(box.lo[0] + 0.5 - error);
    to.top[lane] = int(box.lo[1] + 0.5 - error);
    to.right[lane] = int(box.hi[0] + 0.5 + error);
    to.bottom[lane] = int(box.hi[1] + 0.5 + error);
    to.limit[kLeftSide][lane] = float(to.left[lane]);
    to.limit[kRightSide][lane] = float(-to.right[lane]);
    if (to.left[lane] >= std::min(to.right[lane], view_.width) ||
        to.top[lane] >= std::min(to.bottom[lane], view_.height)) {
      return true;
    }
    out_.roles.seen |= uint32_t(seen) << lane;
    out_.roles.hiding |= uint32_t(hides) << lane;
    ++count_;
    return true;
  }

  const View& view_;
  const DepthBuffer& buffer_;
  Polygons& polygons_;
  bool counter_clockwise_;
  uint8_t flags_;
  Clipped out_;
  int count_ = 0;
};

}  // namespace

Clipped clip_face(Canvas& canvas, const Projection& projection, bool mirrored, const Faces& faces,
                  int lane, const Vec3* positions) {
  const bool is_pair = faces.pairs >> lane & 1;
  std::array<Corner, 4> corners;
  for (int index = 0; index < 3 + is_pair; ++index) {
    const auto at = [&](Row row) { return projection.at(row, positions[index]); };
    corners[index] = {{at(kX), at(kY), at(kW)}, at(kNear), at(kK)};
  }

  FaceClipper clipper(canvas, mirrored, faces.flags(lane));
  if (!clipper.add(std::span(corners).first(3 + is_pair))) {
    clipper.add(std::array{corners[0], corners[1], corners[2]});
    clipper.add(std::array{corners[0], corners[2], corners[3]});
  }
  return clipper.result();
}

void allow_anything(Canvas& canvas) {
  Polygons& to = canvas.polygons;
  for (const Side side : {kLeftSide, kRightSide}) {
    for (int edge = 0; edge < kEdgesPerSide; ++edge) {
      to.slope[side][edge][0] = 0;
      to.offset[side][edge][0] = kNoEdge;
    }
  }
  to.left[0] = to.top[0] = 0;
  to.right[0] = canvas.buffer.padded_width();
  to.bottom[0] = canvas.buffer.padded_height();
  to.limit[kLeftSide][0] = to.error[0] = to.per_x[0] = to.per_y[0] = 0;
  to.limit[kRightSide][0] = float(-to.right[0]);
  to.nearest[0] = to.near_base[kInBlock][0] = to.near_base[kInTile][0] = kNearest;
  to.farthest[0] = -kNearest;
}

}  // namespace viscull
