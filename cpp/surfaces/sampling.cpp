// Each triangle is projected along the axis nearest to its normal, onto a square lattice that is
// fixed in the world. Neighbours share that lattice, so the points are even however the surface is
// cut into triangles. The lattice is turned by the angle whose tangent is the golden ratio. Its
// rows then never follow an axis, and a thin beam gets its share of points.
#include "surfaces/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "scene/draw_list.hpp"
#include "support/checks.hpp"

namespace viscull {
namespace {

constexpr double kLatticeCosine = 0.8506508083520399, kLatticeSine = 0.5257311121191336;
// A triangle with this many points shares its own area among them. The rest share theirs in common.
constexpr size_t kMinOwnPoints = 8;

struct SampledTriangle {
  Vec3 first, edges[2], normal;
  double area;
  uint32_t number;
};

class ObjectSampler {
 public:
  ObjectSampler(SurfaceSamples& out, uint32_t id, const Mesh& mesh, double spacing,
                const CancellationToken& token)
      : out_(out), id_(id), mesh_(mesh), spacing_(spacing), token_(token), start_(size()) {}

  void add(const SampledTriangle& triangle) {
    const size_t first = size();
    const double cell_area = add_lattice_points(triangle);
    const size_t count = size() - first;
    area_ += triangle.area;
    if (count >= kMinOwnPoints) {
      std::fill_n(out_.areas.begin() + first, count, triangle.area / double(count));
      return;
    }
    // Until finish(), a negative area is a weight in the common share.
    std::fill_n(out_.areas.begin() + first, count, -cell_area);
    common_area_ += triangle.area, common_weight_ += double(count) * cell_area;
    if (triangle.area > largest_.area) largest_ = triangle;
  }

  void finish() {
    if (!common_weight_ && common_area_ > (size() > start_) * spacing_ * spacing_ / 2) {
      add_point(largest_, 1. / 3, 1. / 3);
      out_.areas[size() - 1] = -(common_weight_ = 1);
    }
    const double own_scale = common_weight_ ? 1 : area_ / (area_ - common_area_);
    for (size_t index = start_; index < size(); ++index)
      out_.areas[index] *= out_.areas[index] < 0 ? -common_area_ / common_weight_ : own_scale;
    if (mesh_.cutouts()) drop_holes();
  }

 private:
  size_t size() const { return out_.points.size(); }

  // Returns the area of one cell, on the triangle.
  double add_lattice_points(const SampledTriangle& triangle) {
    // The weights break ties, so that a plane at 45 degrees has one axis in spite of rounding.
    const Vec3 sizes = abs(triangle.normal);
    const int axis = widest_axis({{}, {sizes[0], sizes[1] * 1.001, sizes[2] * 1.002}});
    // A slanted surface stretches the lattice, so it gets a finer one.
    const double step = spacing_ * (sizes[axis] > 0.84 ? 1 : 0.85);
    const auto on_lattice = [&](const Vec3& point) {
      const double x = point[(axis + 1) % 3] / step, y = point[(axis + 2) % 3] / step;
      return std::array{x * kLatticeCosine + y * kLatticeSine,
                        y * kLatticeCosine - x * kLatticeSine};
    };
    // The first corner is at (0, 0), and the lattice's points are at whole numbers plus `phase`.
    auto phase = on_lattice(triangle.first);
    phase = {0.37 + std::floor(phase[0]) - phase[0], 0.21 + std::floor(phase[1]) - phase[1]};
    const auto b = on_lattice(triangle.edges[0]), c = on_lattice(triangle.edges[1]);
    const double per_area = 1 / (b[0] * c[1] - b[1] * c[0]), bottom = std::max({0., b[1], c[1]});
    for (double y = std::ceil(std::min({0., b[1], c[1]}) - phase[1]) + phase[1]; y < bottom; ++y) {
      token_.check_every<4096>(steps_++);
      // Along a row, each corner's weight is start + slope * x.
      const double starts[] = {-y * c[0] * per_area, y * b[0] * per_area},
                   slopes[] = {c[1] * per_area, -b[1] * per_area};
      double left = std::min({0., b[0], c[0]}), right = std::max({0., b[0], c[0]});
      const auto clip = [&](double start, double slope) {
        if (slope > 0) left = max(left, -start / slope);
        if (slope < 0) right = min(right, -start / slope);
      };
      clip(starts[0], slopes[0]), clip(starts[1], slopes[1]);
      clip(1 - starts[0] - starts[1], -slopes[0] - slopes[1]);
      for (double x = std::ceil(left - phase[0]) + phase[0]; x < right; ++x) {
        token_.check_every<4096>(steps_++);
        add_point(triangle, starts[0] + slopes[0] * x, starts[1] + slopes[1] * x);
      }
    }
    return step * step / sizes[axis];
  }

  void add_point(const SampledTriangle& triangle, double second, double third) {
    out_.points.push(triangle.first + (triangle.edges[0] * second + triangle.edges[1] * third));
    out_.normals.push(triangle.normal);
    out_.areas.push(0);
    out_.objects.push(int32_t(id_));
    out_.triangles.push(int32_t(triangle.number));
    if (mesh_.cutouts()) {
      const TriangleMask cutout = mesh_.cutouts()->mask_of(triangle.number);
      is_solid_.push_back(!cutout.mask || cutout.is_solid(second, third));
    }
  }

  void drop_holes() {
    const auto compact = [&](auto& values) {
      size_t kept = start_;
      for (size_t index = 0; index < is_solid_.size(); ++index) {
        if (is_solid_[index]) values[kept++] = values[start_ + index];
      }
      values.resize(kept);
    };
    compact(out_.points), compact(out_.normals), compact(out_.areas);
    compact(out_.objects), compact(out_.triangles);
  }

  SurfaceSamples& out_;
  const uint32_t id_;
  const Mesh& mesh_;
  const double spacing_;
  const CancellationToken& token_;
  const size_t start_;
  size_t steps_ = 1;
  double area_ = 0, common_area_ = 0, common_weight_ = 0;
  SampledTriangle largest_{};  // of those that share in common
  std::vector<bool> is_solid_;
};

// Splats overlap, so a lattice would count their surface more than once. Each cube of `spacing`
// gives the splat nearest to its middle instead, with the area of them all.
void sample_cloud(SurfaceSamples& out, uint32_t id, const Cloud& cloud, const Affine& transform,
                  std::span<const uint8_t> chosen, double spacing, const CancellationToken& token) {
  struct Entry {
    std::array<int32_t, 3> cell;
    float off_center;
    uint32_t splat;
  };
  const auto vector_of = [](const float (&at)[3]) { return Vec3{at[0], at[1], at[2]}; };
  const auto center_of = [&](const Splat& splat) {
    return transform(splat.point + vector_of(splat.offset));
  };
  const auto product_of = [&](const Splat& splat, const Affine& by) {
    return cross(by.turn(vector_of(splat.u)), by.turn(vector_of(splat.v)));
  };
  std::vector<Entry> entries;
  for (uint32_t index = 0; index < cloud.splats.size(); ++index) {
    token.check_every<4096>(index);
    const Splat& splat = cloud.splats[index];
    if (!(length(product_of(splat, transform)) > 0) ||
        (!chosen.empty() && !chosen[size_t(index) * cloud.triangles_per_splat()]))
      continue;
    // The first point is in the middle of its cube, so that a level surface lies in one layer.
    const Vec3 at = (center_of(splat) - center_of(cloud.splats[0])) * (1 / spacing);
    require(max_component(abs(at)) < 1e9, "spacing is too small for the size of a cloud");
    const Vec3 cell{std::round(at[0]), std::round(at[1]), std::round(at[2])};
    entries.push_back(
        {{int32_t(cell[0]), int32_t(cell[1]), int32_t(cell[2])}, float(length(at - cell)), index});
  }
  size_t comparisons = 0;
  std::ranges::sort(entries, [&](const Entry& a, const Entry& b) {
    token.check_every<65536>(comparisons++);
    return std::tie(a.cell, a.off_center, a.splat) < std::tie(b.cell, b.off_center, b.splat);
  });
  for (size_t index = 0; index < entries.size(); ++index) {
    const Splat& splat = cloud.splats[entries[index].splat];
    const Vec3 product = product_of(splat, transform);
    if (!index || entries[index].cell != entries[index - 1].cell) {
      out.points.push(center_of(splat));
      out.normals.push(normalized(product) * (transform.mirrors() ? -1 : 1));
      out.areas.push(0);
      out.objects.push(int32_t(id));
      // The middle triangles of a splat's fan meet at its centre.
      const uint32_t fan = cloud.triangles_per_splat();
      out.triangles.push(int32_t(entries[index].splat * fan + fan / 2));
    }
    out.areas[out.areas.size() - 1] +=
        splat.area * length(product) / length(product_of(splat, kIdentity));
  }
}

// Calls visit(triangle) for each of the chosen triangles that has an area in the world.
template <class Visit>
void for_each_sampled_triangle(const Mesh& mesh, const Affine& transform,
                               std::span<const uint8_t> chosen, const CancellationToken& token,
                               Visit visit) {
  size_t steps = 0;
  mesh.for_each_triangle([&](const auto& corners, uint32_t number, uint8_t) {
    token.check_every<4096>(++steps);
    if (!chosen.empty() && !chosen[number]) return;
    const Vec3 b = transform.turn(corners[1] - corners[0]),
               c = transform.turn(corners[2] - corners[0]), product = cross(b, c);
    if (const double size = length(product); size > 0)
      visit(SampledTriangle{transform(corners[0]),
                            {b, c},
                            product * ((transform.mirrors() ? -1 : 1) / size),
                            size / 2,
                            number});
  });
}

}  // namespace

SurfaceSamples sample_surfaces(const Scene& scene, Ids ids, double spacing,
                               std::span<const std::span<const uint8_t>> chosen,
                               const CancellationToken& token) {
  require(1e-30 <= spacing && spacing <= kMaxCoordinate, "spacing must be from 1e-30 to 1e30");
  require(chosen.empty() || chosen.size() == ids.size(), "there must be flags for each id");
  scene.check_in_range(ids);
  const DrawList draw_list(scene, {}, {UINT32_MAX, true, false});
  // Calls visit(id, mesh, transform, flags) for each object that has a mesh.
  const auto for_each_object = [&](auto visit) {
    for (size_t index = 0; index < ids.size(); ++index) {
      token.check();
      RetainedDrawItem object = draw_list.retained(ids[index]);
      if (object.chunk) object = object.with_mesh(token);
      if (!object.mesh) continue;
      require(chosen.empty() || chosen[index].size() == object.mesh->triangle_count(),
              "there must be a flag for each triangle");
      visit(ids[index], *object.mesh, object.item.transform,
            chosen.empty() ? std::span<const uint8_t>() : chosen[index]);
    }
  };

  double area = 0;
  for_each_object([&](uint32_t, const Mesh& mesh, const Affine& transform, auto flags) {
    if (!mesh.cloud())
      for_each_sampled_triangle(mesh, transform, flags, token,
                                [&](const SampledTriangle& each) { area += each.area; });
  });
  require(area < 1e9 * spacing * spacing,
          "spacing is too small: it would give over 1,000,000,000 points");
  SurfaceSamples samples;
  for_each_object([&](uint32_t id, const Mesh& mesh, const Affine& transform, auto flags) {
    if (mesh.cloud())
      return sample_cloud(samples, id, *mesh.cloud(), transform, flags, spacing, token);
    ObjectSampler sampler(samples, id, mesh, spacing, token);
    for_each_sampled_triangle(mesh, transform, flags, token,
                              [&](const SampledTriangle& each) { sampler.add(each); });
    sampler.finish();
  });
  return samples;
}

}  // namespace viscull
