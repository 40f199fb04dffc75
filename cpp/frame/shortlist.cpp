#include "frame/shortlist.hpp"

#include <algorithm>

#include "frame/edges.hpp"

namespace viscull {

const uint16_t* Shortlist::prepare(const VisibleSets& sets, const Scene& scene, uint64_t version,
                                   const View& view, uint32_t layers) {
  // The sets were baked with every layer hiding things.
  if (view.parallel || layers != UINT32_MAX) return nullptr;
  // Rays begin on the near plane, which may be in another cell than the eye.
  Box starts = near_face(view);
  starts.include(view.eye);
  if (!sets.bounds.contains(starts)) return nullptr;
  Key key{.version = version};
  for (int axis = 0; axis < 3; ++axis) {
    const auto cell_at = [&](const Vec3& point) {
      const double share =
          (point[axis] - sets.bounds.lo[axis]) / (sets.bounds.hi[axis] - sets.bounds.lo[axis]);
      return std::min(int(share * sets.counts[axis]), sets.counts[axis] - 1);
    };
    key.first[axis] = cell_at(starts.lo);
    key.last[axis] = cell_at(starts.hi);
  }
  if (key_ == key) return lanes_.data();

  key_.reset();
  lanes_.assign(scene.tree().node_count(), 0);
  for (int64_t x = key.first[0]; x <= key.last[0]; ++x) {
    for (int y = key.first[1]; y <= key.last[1]; ++y) {
      const int64_t row = (x * sets.counts[1] + y) * sets.counts[2], first = row + key.first[2];
      for (int64_t at = first ? sets.ends[first - 1] : 0; at < sets.ends[row + key.last[2]]; ++at) {
        if (sets.ids[at] < scene.id_limit()) scene.tree().mark_way_to(sets.ids[at], lanes_);
      }
    }
  }
  key_ = key;
  return lanes_.data();
}

}  // namespace viscull
