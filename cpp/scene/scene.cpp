#include "scene/scene.hpp"

#include <stdexcept>
#include <string>

namespace viscull {
namespace {

constexpr size_t kObjectLimit = INT32_MAX;

bool within_limit(const Box& box) {
  const Vec3 limit{kCoordinateLimit, kCoordinateLimit, kCoordinateLimit};
  return Box{limit * -1, limit}.contains(box);
}

template <class T>
void make_room(std::vector<T>& items, size_t count) {
  if (items.size() + count > items.capacity()) {
    items.reserve(items.size() + std::max(count, items.size() / 2));
  }
}

}  // namespace

Box world_bounds(const Object& object) {
  if (object.kind == Object::kMesh) return object.world_from_mesh(object.mesh->bounds());
  if (object.kind == Object::kBox) return object.box;
  const Vec3 reach = Vec3{1, 1, 1} * object.sphere.radius;
  return {object.sphere.center - reach, object.sphere.center + reach};
}

std::vector<Vec3> world_corners(const Object& object) {
  if (object.kind != Object::kMesh) return {};
  std::vector<Vec3> corners = object.mesh->corners();
  for (Vec3& corner : corners) corner = object.world_from_mesh(corner);
  return corners;
}

Snapshot::Snapshot(std::shared_ptr<const Contents> contents)
    : World{}, contents_(std::move(contents)) {
  objects = contents_->objects.data();
  object_count = uint32_t(contents_->objects.size());
  bounds = Box::nothing();
  std::vector<Leaf> leaves;
  leaves.reserve(object_count);
  for (uint32_t id = 0; id < object_count; ++id) {
    const Box box = world_bounds(objects[id]);
    if (box.empty()) continue;
    leaves.push_back({box, id, objects[id].hides});
    bounds.include(box);
    has_spheres |= objects[id].kind == Object::kSphere;
  }
  tree_ = build_tree(leaves);
  nodes = leaves.empty() ? nullptr : tree_.nodes.data();
  order = tree_.order.data();
}

Box Snapshot::exact_bounds() const {
  Box exact = Box::nothing();
  for (const Object& object : contents_->objects) {
    const Box loose = world_bounds(object);
    if (exact.contains(loose)) continue;
    const bool is_mesh = object.kind == Object::kMesh;
    exact.include(is_mesh ? object.mesh->exact_bounds(object.world_from_mesh) : loose);
  }
  return exact;
}

template <class MakeObject>
size_t Scene::add(size_t count, std::span<const std::shared_ptr<const Mesh>> meshes,
                  MakeObject make) {
  const std::lock_guard lock(mutex_);
  const size_t first = contents_->objects.size();
  if (count > kObjectLimit - first) throw std::length_error("a scene holds under 2^31 objects");

  snapshot_.reset();
  if (contents_.use_count() > 1) contents_ = std::make_shared<Contents>(*contents_);
  make_room(contents_->objects, count);
  make_room(contents_->meshes, meshes.size());
  // Nothing below can fail.
  for (size_t index = 0; index < count; ++index) contents_->objects.push_back(make(index));
  for (const auto& mesh : meshes) {
    if (mesh) contents_->meshes.push_back(mesh);
  }
  return first;
}

size_t Scene::add_meshes(std::shared_ptr<const Mesh> mesh, std::shared_ptr<const Mesh> occluder,
                         std::span<const Affine> transforms) {
  for (size_t index = 0; index < transforms.size(); ++index) {
    if (!within_limit(transforms[index](mesh->bounds()))) {
      throw std::invalid_argument("transforms[" + std::to_string(index) +
                                  "] takes the mesh beyond 1e30, the largest coordinate");
    }
  }
  const std::shared_ptr<const Mesh> used[] = {mesh, occluder == mesh ? nullptr : occluder};
  return add(transforms.size(), used, [&](size_t index) {
    Object object{};
    object.kind = Object::kMesh;
    object.world_from_mesh = transforms[index];
    object.mirrored = transforms[index].mirrors();
    object.mesh = mesh.get();
    // With its fronts and backs unknown, it is left to its bounds.
    if (transforms[index].may_mirror_either_way()) return object;
    object.hides = occluder && occluder->occludes();
    const Mesh& drawn = object.hides ? *occluder : *mesh;
    object.judged_by_faces = &drawn == mesh.get() && !mesh->has_loose_parts();
    if (object.hides || object.judged_by_faces) object.shape = drawn.shape();
    return object;
  });
}

size_t Scene::add_boxes(std::span<const Vec3> lo, std::span<const Vec3> hi) {
  return add(lo.size(), {}, [&](size_t index) {
    Object object{};
    object.kind = Object::kBox;
    object.box = {lo[index], hi[index]};
    return object;
  });
}

size_t Scene::add_spheres(std::span<const Vec3> centers, std::span<const double> radii) {
  return add(centers.size(), {}, [&](size_t index) {
    Object object{};
    object.kind = Object::kSphere;
    object.sphere = {centers[index], radii[index]};
    return object;
  });
}

std::shared_ptr<const Snapshot> Scene::snapshot() {
  const std::lock_guard lock(mutex_);
  if (!snapshot_) snapshot_ = std::make_shared<Snapshot>(contents_);
  return snapshot_;
}

}  // namespace viscull
