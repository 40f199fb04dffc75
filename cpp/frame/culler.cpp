#include "frame/culler.hpp"

#include <algorithm>
#include <chrono>

namespace viscull {

// Float32 places edges less well in a larger image, so one is culled in pieces of this size.
constexpr int kPieceSize = 4096;

Culler::Culler(const Options& options) : options_(options) {}

Answer Culler::cull(std::shared_ptr<const Snapshot> snapshot, std::span<const View> views,
                    float* depth) {
  const std::lock_guard lock(mutex_);
  const auto start = std::chrono::steady_clock::now();
  const World& world = *snapshot;
  const Kernels& kernels = active_kernels();
  Scratch& scratch = *scratch_;
  scratch.ids.clear();
  scratch.canvas.work = {};
  size_t passes = 0;
  for (const View& view : views) {
    if (!world.nodes) break;
    if (!options_.occlusion || !world.nodes[0].occluders) {
      kernels.walk_frustum(world, view, scratch);
      ++passes;
      continue;
    }
    for (int top = 0; top < view.height; top += kPieceSize) {
      for (int left = 0; left < view.width; left += kPieceSize) {
        scratch.canvas.clear(view.cropped(left, top, std::min(kPieceSize, view.width - left),
                                          std::min(kPieceSize, view.height - top)));
        kernels.walk_occlusion(world, scratch);
        if (depth)
          scratch.canvas.buffer.read_depth(depth + size_t(top) * view.width + left, view.width);
        ++passes;
      }
    }
  }

  Answer answer{std::move(snapshot)};
  gather(answer, passes > 1);
  answer.milliseconds =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  return answer;
}

void Culler::gather(Answer& answer, bool may_repeat) {
  const Scratch& scratch = *scratch_;
  answer.work = scratch.canvas.work;
  if (!may_repeat) return answer.ids.assign(scratch.ids.begin(), scratch.ids.end());

  listed_.resize(answer.snapshot->object_count);
  answer.ids.reserve(std::min(scratch.ids.size(), listed_.size()));
  for (const uint32_t id : scratch.ids) {
    if (!listed_[id]) answer.ids.push_back(id);
    listed_[id] = true;
  }
  for (const uint32_t id : answer.ids) listed_[id] = false;
}

}  // namespace viscull
