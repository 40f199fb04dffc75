// What the terrain and the globe hide from one view.
#pragma once

#include <optional>
#include <vector>

#include "frame/scratch.hpp"
#include "scene/scene.hpp"

namespace viscull {

// An ellipsoid that lies under all the ground of a globe.
struct Globe {
  Vec3 center, radii;
};

struct VisibleSets;

// Which of the optional stages a culler uses.
struct StageChoice {
  bool terrain = false;
  std::optional<Globe> globe;
  std::shared_ptr<const VisibleSets> sets;
};

class Horizons {
 public:
  // Works them out. What this returns is good until the next call, or a change to the scene.
  Selection prepare(const Scene& scene, const View& view, uint32_t layers,
                    const StageChoice& choice);

  // Whether the table speaks for a chunk, so that it need not be rasterized, or for all of them.
  bool covers(uint32_t id) const;
  bool covers_all(const Scene& scene) const;

 private:
  bool find_globe(const View& view, const Globe& globe);
  bool find_table(const Scene& scene, const View& view, uint32_t layers);
  void choose_extent(const View& view);
  void fill();
  int fill_side(int first_column, int count);
  void stop_at(const Box& on_grid);
  void finish();

  GlobeView globe_;
  HorizonTable table_;
  const Ground* ground_ = nullptr;  // null if there is no table
  Vec3 eye_on_grid_;
  Buffer<float> slopes_, heights_, halved_;
  std::vector<int> stops_;  // by column: the last ring that may raise it
  bool is_stopped_;         // anywhere
};

}  // namespace viscull
