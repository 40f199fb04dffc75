#include "camera/lens.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <iterator>

#include "bvh/build.hpp"
#include "support/bits.hpp"
#include "support/checks.hpp"

namespace viscull {
namespace {

// A packet's rays stay within 14 degrees of its axis each way, and its spacing counts for at most 6
// more. So it lies well within the half space of the cube's face that its axis points to.
constexpr float kMaxLensSlope = 0.25f, kMaxSpacing = 0.1f;

// Keeps the tables that were made last. It is never destroyed, as a daemon thread may still be
// using it when the process ends.
class TableCache {
 public:
  static TableCache& instance() {
    static TableCache& cache = *new TableCache;
    return cache;
  }

  void insert(const Lens* lens, std::shared_ptr<const RayTable> table) {
    constexpr size_t kMaxPackets = (size_t(256) << 20) / sizeof(RayPacket);
    const std::lock_guard lock(mutex_);
    entries_.emplace_back(lens, std::move(table));
    size_t total = 0;
    for (const auto& [_, each] : entries_) total += each->packets.size();
    // The last two stay whatever their size, as one rendering may need both.
    for (; entries_.size() > 2 && (total > kMaxPackets || entries_.size() > 1024);
         entries_.pop_front())
      total -= entries_.front().second->packets.size();
  }

  void erase(const Lens* lens) {
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [&](const auto& entry) { return entry.first == lens; });
  }

 private:
  std::mutex mutex_;
  std::deque<std::pair<const Lens*, std::shared_ptr<const RayTable>>> entries_;
};

ImageSize checked_size(ImageSize size) {
  require(
      std::min(size.width, size.height) > 0 && std::max(size.width, size.height) <= kMaxImageSize,
      "size must be from 1 to 65536 pixels each way");
  return size;
}

float spacing_of(const RayPacket& packet) {
  float spacing = 0;
  const auto include = [&](int from, int to) {
    spacing = max(std::abs(packet.x[to] - packet.x[from]),
                  max(std::abs(packet.y[to] - packet.y[from]), spacing));
  };
  for (int row = 0, width = packet.width(); row < packet.count(); row += width) {
    for (int index = row; index < row + width; ++index) {
      if (index > row) include(index - 1, index);
      if (row) include(index - width, index);
    }
  }
  return spacing > 0 ? std::min(spacing, kMaxSpacing) : kMaxSpacing;
}

std::array<Vec3, 4> corners_of(const RayPacket& packet, double margin) {
  const double left = packet.lo[0] - margin, right = packet.hi[0] + margin,
               top = packet.lo[1] - margin, bottom = packet.hi[1] + margin;
  return {packet.direction(left, top), packet.direction(right, top), packet.direction(left, bottom),
          packet.direction(right, bottom)};
}

// One frustum serves a lens that looks only forward. Otherwise each face of a cube takes the
// packets that point at it.
void add_frusta(RayTable& table) {
  for (size_t index = 0; index < table.packets.size(); ++index) {
    for (const Vec3& corner : corners_of(table.packets[index], table.spacings[index]))
      table.max_secant =
          std::max(table.max_secant, corner[2] > 0 ? length(corner) / corner[2] : kInfinity);
  }
  RayTable::Frustum faces[6];
  for (int face = 0; face < 6; ++face) {
    faces[face] = {{}, {kInfinity, kInfinity}, {-kInfinity, -kInfinity}};
    for (int axis = 0; axis < 3; ++axis)
      faces[face].axes[axis][(face / 2 + 1 + axis) % 3] = axis && face % 2 ? -1 : 1;
  }
  for (size_t index = 0; index < table.packets.size(); ++index) {
    const Vec3& forward = table.packets[index].axes[2];
    const int axis = table.max_secant < 3 ? 2 : widest_axis({{}, abs(forward)});
    auto& [axes, lo, hi] = faces[2 * axis + (forward[axis] < 0)];
    for (const Vec3& corner : corners_of(table.packets[index], table.spacings[index])) {
      for (int side = 0; side < 2; ++side) {
        const double slope = dot(axes[side], corner) / dot(axes[2], corner);
        lo[side] = std::min(lo[side], slope), hi[side] = std::max(hi[side], slope);
      }
    }
  }
  std::ranges::copy_if(faces, std::back_inserter(table.frusta),
                       [](const auto& face) { return face.lo[0] < face.hi[0]; });
}

// The number of the packet and of its ray that are nearest to a unit direction.
std::pair<uint32_t, int> nearest_ray(const RayTable& table, const Vec3& direction) {
  std::pair<uint32_t, int> best{0, -1};
  double least = kInfinity;
  struct Entry {
    double square;
    uint32_t child;
    bool is_leaf;
  };
  for (std::vector<Entry> stack{{0, 0, false}}; !stack.empty();) {
    const auto [square, child, is_leaf] = stack.back();
    stack.pop_back();
    if (square >= least) continue;
    if (is_leaf) {
      const RayPacket& packet = table.packets[child];
      const Vec3 local{dot(direction, packet.axes[0]), dot(direction, packet.axes[1]),
                       dot(direction, packet.axes[2])};
      for (int ray = 0; ray < packet.count(); ++ray) {
        const Vec3 at{packet.x[ray], packet.y[ray], 1}, gap = at * (1 / length(at)) - local;
        if (dot(gap, gap) < least) least = dot(gap, gap), best = {child, ray};
      }
      continue;
    }
    const Node& node = table.nodes[child];
    const size_t first = stack.size();
    for (const int lane : each_lane{node.children})
      stack.push_back({box_at(node, lane).squared_distance(direction), node.child[lane],
                       bool(node.leaves >> lane & 1)});
    std::ranges::sort(stack.begin() + first, stack.end(), std::greater{}, &Entry::square);
  }
  return best;
}

}  // namespace

int packet_width(const Vec3* directions, int columns, size_t rows) {
  const Vec3* const middle = directions + (rows - 1) / 2 * columns + (columns - 1) / 2;
  const auto gap = [&](size_t step) {
    return length(normalized(middle[step]) - normalized(*middle));
  };
  const double aspect = columns > 1 && rows > 1 ? gap(columns) / gap(1) : 1;
  int width = aspect > 32      ? 128
              : aspect > 8     ? 64
              : aspect > 2     ? 32
              : aspect < 0.125 ? 4
              : aspect < 0.5   ? 8
                               : 16;
  while (width * rows < RayPacket::kMaxRays) width *= 2;
  return std::min(width, columns);
}

Lens::Lens(const LensTerms& terms, const Matrix3& intrinsics, ImageSize given_size)
    : size(checked_size(given_size)), model_(std::in_place, terms, intrinsics) {}

Lens::Lens(std::span<const Vec3> directions, ImageSize given_size)
    : size(checked_size(given_size)), directions_(directions.begin(), directions.end()) {
  require(directions.size() == size_t(size.width) * size.height,
          "there must be a direction for each pixel");
  for (Vec3& each : directions_) {
    require(each != Vec3{}, "directions must not be zero");
    each = normalized(each);
  }
}

Lens::~Lens() { TableCache::instance().erase(this); }

void Lens::unproject_row(int left, int top, int count, Vec3* directions) const {
  if (model_) return model_->unproject_row(left, top, count, directions);
  assert(0 <= left && left + count <= size.width && 0 <= top && top < size.height);
  std::copy_n(&directions_[size_t(top) * size.width + left], count, directions);
}

void Lens::add_packets(const Rect& area, RayTable& table, const CancellationToken& token) const {
  const int columns = area.right - area.left;
  const int width = model_ ? kLanes : packet_width(directions_.data(), size.width, size.height),
            height = RayPacket::kMaxRays / width;
  std::vector<Vec3> band(size_t(columns) * std::min(height, area.bottom - area.top));
  std::vector<Rect> stack;
  double exact[2][RayPacket::kMaxRays];
  for (int top = area.top; top < area.bottom; top += height) {
    token.check();
    const int bottom = std::min(top + height, area.bottom);
    for (int row = top; row < bottom; ++row)
      unproject_row(area.left, row, columns, &band[size_t(row - top) * columns]);
    for (int left = area.left; left < area.right; left += width) {
      for (stack = {{left, top, std::min(left + width, area.right), bottom}}; !stack.empty();) {
        const Rect rect = stack.back();
        stack.pop_back();
        RayPacket packet;
        if (!packet.fit(rect, &band[size_t(rect.top - top) * columns + (rect.left - area.left)],
                        columns, kMaxLensSlope, exact)) {
          stack.resize(stack.size() + 2);
          halve(rect, stack.end()[-1], stack.end()[-2]);
        } else if (!packet.is_empty()) {
          table.packets.push(packet);
          table.spacings.push_back(spacing_of(packet));
          const double slope = std::hypot(std::max(-packet.lo[0], packet.hi[0]),
                                          std::max(-packet.lo[1], packet.hi[1]));
          table.cones.push_back(
              {packet.axes[2], slope / std::hypot(slope, 1), 1 / std::hypot(slope, 1)});
        }
      }
    }
  }
}

std::shared_ptr<const RayTable> Lens::cached_table(bool is_outer,
                                                   const CancellationToken& token) const {
  const std::lock_guard lock(table_mutex_);
  if (auto known = tables_[is_outer].lock()) return known;
  auto table = std::make_shared<RayTable>();
  const auto [width, height] = size;
  if (!is_outer) {
    add_packets({0, 0, width, height}, *table, token);
    add_frusta(*table);
  } else if (model_) {
    for (const Rect& area :
         {Rect{-width, -height, 2 * width, 0}, Rect{-width, 0, 0, height},
          Rect{width, 0, 2 * width, height}, Rect{-width, height, 2 * width, 2 * height}})
      add_packets(area, *table, token);
  }
  table->focal_length = model_                    ? model_->focal_length()
                        : table->spacings.empty() ? 1
                                                  : 1 / std::ranges::min(table->spacings);

  std::vector<Primitive> boxes(model_ ? 0 : table->packets.size(), {Box::nothing(), 0, false});
  for (uint32_t index = 0; index < boxes.size(); ++index) {
    const RayPacket& packet = table->packets[boxes[index].id = index];
    for (int ray = 0; ray < packet.count(); ++ray) {
      if (!std::isnan(packet.x[ray]))
        boxes[index].box.include(normalized(packet.direction(packet.x[ray], packet.y[ray])));
    }
  }
  table->nodes = build_bvh(boxes, token);
  TableCache::instance().insert(this, table);
  tables_[is_outer] = table;
  return table;
}

// Finds the nearest ray, and interpolates toward its neighbours in the plane that is square to it.
Vec2 Lens::find_in_table(const RayTable& table, const Vec3& direction) const {
  if (table.nodes.empty() || std::isnan(direction[0])) return {NAN, NAN};
  const auto [packet_index, ray] = nearest_ray(table, direction);
  const RayPacket& packet = table.packets[packet_index];
  const int pixel[] = {packet.pixels.left + ray % packet.width(),
                       packet.pixels.top + ray / packet.width()};
  const Vec3& center = directions_[size_t(pixel[1]) * size.width + pixel[0]];
  const auto in_plane = [&](const Vec3& to) {
    return dot(to, center) > 0 ? to * (1 / dot(to, center)) - center : Vec3{NAN, NAN, NAN};
  };
  const auto step_to = [&](int axis, int sign) {
    const int x = pixel[0] + sign * !axis, y = pixel[1] + sign * axis;
    const bool is_inside = 0 <= x && x < size.width && 0 <= y && y < size.height;
    return is_inside ? in_plane(directions_[size_t(y) * size.width + x]) * sign
                     : Vec3{NAN, NAN, NAN};
  };

  // One pixel's step along each axis, on the side where the direction is, if there is a ray there.
  const Vec3 offset = in_plane(direction);
  if (dot(offset, offset) < 1e-14) return {pixel[0] + 0.5, pixel[1] + 0.5};
  Vec3 steps[2];
  double limits[2];
  for (int axis = 0; axis < 2; ++axis) {
    const Vec3 after = step_to(axis, 1), before = step_to(axis, -1);
    const bool is_after = dot(after, offset) > 0 || dot(before, offset) > 0;
    steps[axis] = is_after ? after : before;
    limits[axis] = std::isnan(steps[axis][0]) ? 0.5 : 1;
    if (std::isnan(steps[axis][0])) steps[axis] = is_after ? before : after;
  }
  // A single row or column is taken to have square pixels.
  if (std::isnan(steps[1][0])) steps[1] = cross(center, steps[0]);
  if (std::isnan(steps[0][0])) steps[0] = cross(steps[1], center);
  const double area = dot(center, cross(steps[0], steps[1]));
  const Vec2 shift{dot(center, cross(offset, steps[1])) / area,
                   dot(center, cross(steps[0], offset)) / area};
  // The slack is for a table that wraps around, whose two edges must leave no gap.
  if (!(std::abs(shift[0]) <= limits[0] + 1e-3 && std::abs(shift[1]) <= limits[1] + 1e-3))
    return {NAN, NAN};
  return {std::clamp<double>(pixel[0] + 0.5 + shift[0], 0, size.width),
          std::clamp<double>(pixel[1] + 0.5 + shift[1], 0, size.height)};
}

void Lens::project(std::span<Vec3> directions, const CancellationToken& token) const {
  const auto rays = model_ ? nullptr : table(token);
  for (Vec3& each : directions) {
    token.check_every<1024>(&each - directions.data());
    const auto [x, y] = model_ ? model_->project(each) : find_in_table(*rays, normalized(each));
    each = is_in_image(x, y, size) ? Vec3{x, y, 0} : Vec3{NAN, NAN, 0};
  }
}

LensCamera::LensCamera(std::shared_ptr<const Lens> given_lens, const Pose& given_pose,
                       ClipRange given_clip)
    : lens(std::move(given_lens)), pose(given_pose), clip(given_clip) {
  require(bool(lens), "there must be a lens");
  require_in_range("eye", span_of(pose.eye));
  require(0 < clip.near && clip.near <= kMaxCoordinate && clip.near < clip.far,
          "near must be positive, and less than far");
  for (int row = 0; row < 3; ++row) {
    for (int other = 0; other <= row; ++other)
      require(std::abs(dot(pose.rotation[row], pose.rotation[other]) - (row == other)) < 1e-9,
              "the camera's rotation must be orthonormal");
  }
}

std::vector<View> LensCamera::covering_views(const RayTable& table) const {
  // How much farther than `near` or `far` a ray may start or end.
  const double stretch = lens->clips_radially() ? 1 : table.max_secant;
  std::vector<View> views;
  for (const auto& [axes, lo, hi] : table.frusta) {
    const double focal =
        std::min(table.focal_length, (kMaxImageSize - 1) / std::max(hi[0] - lo[0], hi[1] - lo[1]));
    const ImageSize size{int(focal * (hi[0] - lo[0])) + 1, int(focal * (hi[1] - lo[1])) + 1};
    const Vec2 scale{size.width / (hi[0] - lo[0]), size.height / (hi[1] - lo[1])};
    const Matrix3 intrinsics{{{scale[0], 0, -lo[0] * scale[0] - 0.5},
                              {0, scale[1], -lo[1] * scale[1] - 0.5},
                              {0, 0, 1}}};
    const double secant = length({std::max(-lo[0], hi[0]), std::max(-lo[1], hi[1]), 1});
    const bool shares_planes = !lens->clips_radially() && axes[2][2] == 1;
    const Pose face{{to_world(axes[0]), to_world(axes[1]), to_world(axes[2])}, pose.eye};
    views.push_back(view_from_intrinsics(
        intrinsics, face, size,
        shares_planes ? clip : ClipRange{clip.near / secant, clip.far * stretch}));
    views.back().start_radius =
        std::min(clip.near * stretch * (1 + 2 * kDepthTie), 2 * kMaxCoordinate);
  }
  return views;
}

void LensCamera::write_rays(Vec3* directions, const CancellationToken& token) const {
  for (int row = 0; row < lens->size.height; ++row, directions += lens->size.width) {
    token.check();
    lens->unproject_row(0, row, lens->size.width, directions);
    for (Vec3& each : std::span(directions, lens->size.width)) each = to_world(each);
  }
}

void LensCamera::write_traced_rays(Vec3* directions, const CancellationToken& token) const {
  if (lens->is_table()) return write_rays(directions, token);
  for (const auto table = lens->table(token); const RayPacket& packet : table->packets) {
    const Vec3 right = to_world(packet.axes[0]), down = to_world(packet.axes[1]),
               forward = to_world(packet.axes[2]);
    for (int y = packet.pixels.top, ray = 0; y < packet.pixels.bottom; ++y) {
      for (int x = packet.pixels.left; x < packet.pixels.right; ++x, ++ray)
        directions[size_t(y) * lens->size.width + x] =
            right * packet.x[ray] + down * packet.y[ray] + forward;
    }
  }
}

std::vector<Vec2> LensCamera::project(std::span<const Vec3> points,
                                      const CancellationToken& token) const {
  std::vector<Vec3> directions;
  const Affine rotation{{pose.rotation[0], pose.rotation[1], pose.rotation[2]}, {}};
  for (const Vec3& point : points) directions.push_back(rotation.turn(point - pose.eye));
  lens->project(directions, token);
  std::vector<Vec2> places;
  for (const Vec3& each : directions) places.push_back({each[0], each[1]});
  return places;
}

}  // namespace viscull
