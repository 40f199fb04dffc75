#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "frame/kernels.hpp"
#include "scene/scene.hpp"

namespace viscull {

struct Options {
  bool occlusion = true;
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

  // The objects that any of the views may show. If `depth` is given, there must be one view, and it
  // gets the height x width depths that the frame ended with.
  Answer cull(std::shared_ptr<const Snapshot> snapshot, std::span<const View> views,
              float* depth = nullptr);

 private:
  void gather(Answer& answer, bool may_repeat);

  const Options options_;
  std::mutex mutex_;
  std::unique_ptr<Scratch> scratch_ = std::make_unique<Scratch>();
  std::vector<bool> listed_;  // by id; all false between calls
};

}  // namespace viscull
