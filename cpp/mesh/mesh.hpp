#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "bvh/build.hpp"
#include "mesh/cluster.hpp"
#include "mesh/cutouts.hpp"
#include "mesh/faces.hpp"
#include "mesh/source.hpp"

namespace viscull {

struct MeshExtras {
  std::unique_ptr<Cutouts> cutouts;  // their triangles are made not opaque
  std::string user_data;             // for the binding, which keeps the triangles' labels in it
  std::unique_ptr<const Cloud> cloud = nullptr;  // set only by the constructor for a cloud
};

// Triangles prepared for the kernels: paired into faces, grouped into clusters, and put in a BVH.
// Immutable.
class Mesh {
 public:
  // Edges are numbered three to a triangle, in 32 bits.
  static constexpr size_t kMaxTriangles = (size_t(1) << 30) - 1;

  // `flags` has one FaceFlag set per triangle. `loose_points` are the vertices of lines and points.
  // A mesh that is made again from `parts()` should be given its old digest.
  Mesh(std::span<const Vec3> vertices, std::span<const Triangle> triangles,
       std::span<const uint8_t> flags, std::span<const Vec3> loose_points,
       const CancellationToken& token, std::optional<uint64_t> digest = {}, MeshExtras extras = {});
  // For a grid, which needs no search for neighbours: each run of at most sixteen faces becomes a
  // cluster. Nothing is checked, and there is no digest.
  Mesh(std::span<const Vec3> vertices, std::span<const std::span<const Face>> clusters,
       size_t triangle_count, const CancellationToken& token);
  // For a cloud, which exact queries draw, and which never occludes in culling.
  Mesh(Cloud cloud, std::string user_data, const CancellationToken& token);
  Mesh(const Mesh&) = delete;

  MeshData data() const;
  // Unique to this mesh. Serials count from 1 in the order of making.
  uint64_t serial() const { return serial_; }
  // A hash of all that culling depends on.
  uint64_t digest() const { return digest_; }
  size_t triangle_count() const { return triangle_count_; }
  size_t bytes() const {
    return sizeof(Mesh) + clusters_.size() * sizeof(Cluster) + nodes_.capacity() * sizeof(Node);
  }
  // Empty for a grid.
  const MeshSource& source() const { return source_; }
  const Cutouts* cutouts() const { return extras_ ? extras_->cutouts.get() : nullptr; }
  const Cloud* cloud() const { return extras_ ? extras_->cloud.get() : nullptr; }
  std::string_view user_data() const { return extras_ ? extras_->user_data : std::string_view(); }
  bool occludes() const { return occludes_; }
  // Whether it has lines or points, which can be tested only by their bounds.
  bool has_loose_parts() const { return bool(loose_bounds_); }

  const Box& bounds() const { return bounds_; }
  Box exact_bounds(const Affine& transform) const;

  // Three corners for each triangle that has an area, in no set order.
  std::vector<Vec3> corners() const;

  // The mesh as plain arrays. A grid's vertices are numbered afresh.
  struct Parts {
    std::vector<Vec3> vertices, loose_points;
    std::vector<Triangle> triangles;
    std::vector<uint8_t> flags;
  };
  Parts parts(const CancellationToken& token) const;

  // Calls visit(corners, number, flags) for each triangle that has an area.
  template <class Visit>
  void for_each_triangle(Visit visit) const {
    for (size_t line = 0; line < clusters_.size(); line += clusters_[line].cache_lines()) {
      const Cluster& cluster = clusters_[line];
      for (int lane = 0; lane < cluster.count; ++lane) {
        const auto at = [&](int corner) { return cluster.position(corner, lane); };
        for (int half = 0; half <= (cluster.pairs >> lane & 1); ++half)
          visit(std::array{at(0), at(1 + half), at(2 + half)}, cluster.triangle(half, lane),
                cluster.flags(lane));
      }
    }
  }

 private:
  static uint64_t next_serial();
  Parts parts_of_grid(const CancellationToken& token) const;
  void finish(std::span<Primitive> cluster_primitives, const CancellationToken& token);
  void link_cutouts(Cluster& cluster, std::span<const Vec3> vertices, std::span<const Face> faces);
  Primitive add_cluster(std::span<const Vec3> vertices, std::span<const Face> faces);

  MeshSource source_;
  std::unique_ptr<MeshExtras> extras_;  // null if there are none
  Buffer<Cluster> clusters_;            // each header is followed by its data
  std::vector<Node> nodes_;
  uint64_t serial_, digest_;
  size_t triangle_count_;
  bool occludes_ = false;
  Box bounds_ = Box::nothing();
  std::unique_ptr<Box> loose_bounds_;
};

using MeshPointer = std::shared_ptr<const Mesh>;

}  // namespace viscull
