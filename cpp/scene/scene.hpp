#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "scene/mesh.hpp"
#include "scene/object.hpp"

namespace viscull {

// Positions stay within this, so that they fit a float32 even when scaled to pixels.
inline constexpr double kCoordinateLimit = 1e30;

struct Contents {
  std::vector<Object> objects;
  std::vector<std::shared_ptr<const Mesh>> meshes;  // keeps alive what the objects point to
};

// A scene at one moment, with its tree. Immutable, so any number of threads may read it.
class Snapshot : public World {
 public:
  explicit Snapshot(std::shared_ptr<const Contents> contents);
  Snapshot(const Snapshot&) = delete;

  // Tighter than `bounds`, where meshes are rotated.
  Box exact_bounds() const;

 private:
  std::shared_ptr<const Contents> contents_;
  Tree tree_;
};

// Safe to use from several threads. Each `add` returns the first new id, or throws and adds
// nothing.
class Scene {
 public:
  size_t add_meshes(std::shared_ptr<const Mesh> mesh, std::shared_ptr<const Mesh> occluder,
                    std::span<const Affine> transforms);
  size_t add_boxes(std::span<const Vec3> lo, std::span<const Vec3> hi);
  size_t add_spheres(std::span<const Vec3> centers, std::span<const double> radii);

  // Builds the tree if the scene has changed.
  std::shared_ptr<const Snapshot> snapshot();

 private:
  template <class MakeObject>
  size_t add(size_t count, std::span<const std::shared_ptr<const Mesh>> meshes, MakeObject make);

  std::mutex mutex_;
  std::shared_ptr<Contents> contents_ = std::make_shared<Contents>();
  std::shared_ptr<const Snapshot> snapshot_;
};

Box world_bounds(const Object& object);

// Three corners for each of the object's triangles that has an area.
std::vector<Vec3> world_corners(const Object& object);

}  // namespace viscull
