#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "frame/crew.hpp"
#include "frame/kernels.hpp"
#include "scene/scene.hpp"

namespace viscull {

struct Options {
  bool occlusion = true;
  int threads = 1;
  double budget_ms = kInfinity;
  MergeRule rule = MergeRule::kQuick;
  double buffer_scale = 1;
};

struct Answer {
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<uint32_t> ids;
  Work work;
  double milliseconds = 0;
};

// Calls from several threads take turns.
class Culler {
 public:
  explicit Culler(const Options& options);

  // The objects that any of the views may show.
  Answer cull(std::shared_ptr<const Snapshot> snapshot, std::span<const View> views);

  // Writes the height x width depths of a frame in which everything that shows is drawn.
  void draw_depth(const World& world, const View& view, float* image);

 private:
  struct Worker {
    Scratch scratch;
    std::exception_ptr failure;
  };

  void walk_pieces(const World& world, const Pace& pace);
  void gather(Answer& answer, bool may_repeat);

  const Options options_;
  std::mutex mutex_;
  std::vector<Worker> workers_;
  std::optional<Crew> crew_;
  std::vector<View> pieces_;
  std::vector<bool> listed_;  // by id; all false between calls
};

}  // namespace viscull
