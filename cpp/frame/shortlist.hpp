// Potentially visible sets: for each cell of a grid, the objects that were seen from it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "raster/projection.hpp"
#include "scene/scene.hpp"

namespace viscull {

struct VisibleSets {
  Box bounds;
  std::array<int32_t, 3> counts;
  std::vector<int64_t> ends;  // by cell, with z running fastest
  std::vector<uint32_t> ids;
};

// What one view may find in the scene's tree.
class Shortlist {
 public:
  // By node, the lanes that lead to it; null if the sets say nothing of this view. `version` must
  // change when the scene does.
  const uint16_t* prepare(const VisibleSets& sets, const Scene& scene, uint64_t version,
                          const View& view, uint32_t layers);

 private:
  struct Key {
    std::array<int, 3> first, last;
    uint64_t version;

    bool operator==(const Key&) const = default;
  };
  std::optional<Key> key_;
  std::vector<uint16_t> lanes_;
};

}  // namespace viscull
