#include "frame/culler.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace viscull {
namespace {

// Float32 places edges less well in a larger image, so one is culled in pieces of at most this
// size.
constexpr int kPieceSize = 4096;
// Each strip walks the trees for itself, which a narrower one does not repay.
constexpr int kNarrowestStrip = 128;

// Calls visit(left, top, piece) for at least `strips` pieces side by side, if there is room.
template <class Visit>
void each_piece(const View& view, int strips, Visit visit) {
  const int share = (view.width + strips - 1) / strips;
  const int width = std::clamp((share + kTileWidth - 1) & -kTileWidth, kNarrowestStrip, kPieceSize);
  for (int top = 0; top < view.height; top += kPieceSize) {
    for (int left = 0; left < view.width; left += width) {
      visit(left, top,
            view.cropped(left, top, std::min(width, view.width - left),
                         std::min(kPieceSize, view.height - top)));
    }
  }
}

bool has_occluders(const World& world) { return world.nodes && world.nodes[0].occluders; }

}  // namespace

int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Culler::Culler(const Options& options)
    : options_(options), workers_(options.occlusion ? options.threads : 1) {
  for (Worker& worker : workers_) worker.scratch.canvas.rule = options.rule;
  if (workers_.size() > 1) crew_.emplace(options.threads - 1);
}

Answer Culler::cull(std::shared_ptr<const Snapshot> snapshot, std::span<const View> views) {
  const std::lock_guard lock(mutex_);
  const int64_t start = nanoseconds_now();
  const World& world = *snapshot;
  for (Worker& worker : workers_) {
    worker.scratch.ids.clear();
    worker.scratch.canvas.work = {};
    worker.failure = nullptr;
  }

  pieces_.clear();
  if (options_.occlusion && has_occluders(world)) {
    const int strips = int((workers_.size() - 1) / std::max<size_t>(views.size(), 1)) + 1;
    for (const View& view : views) {
      const auto scaled = [&](int side) { return int(std::ceil(side * options_.buffer_scale)); };
      each_piece(view.resized(scaled(view.width), scaled(view.height)), strips,
                 [&](int, int, const View& piece) { pieces_.push_back(piece); });
    }
    const bool is_timed = options_.budget_ms < 1e9;
    walk_pieces(world, {.deadline = is_timed ? start + int64_t(options_.budget_ms * 1e6) : 0});
  } else if (world.nodes) {
    for (const View& view : views) active_kernels().walk_frustum(world, view, workers_[0].scratch);
  }

  Answer answer{std::move(snapshot)};
  gather(answer, std::max(views.size(), pieces_.size()) > 1);
  answer.milliseconds = double(nanoseconds_now() - start) * 1e-6;
  return answer;
}

// Which pieces a worker gets, and so the answer, does not depend on which thread does its work.
void Culler::walk_pieces(const World& world, const Pace& pace) {
  const auto work = [&](size_t index) {
    Scratch& scratch = workers_[index].scratch;
    try {
      for (size_t piece = index; piece < pieces_.size(); piece += workers_.size()) {
        scratch.canvas.clear(pieces_[piece]);
        active_kernels().walk_occlusion(world, pace, scratch);
      }
    } catch (...) {
      workers_[index].failure = std::current_exception();
    }
  };
  if (crew_ && pieces_.size() > 1) {
    crew_->run(std::min(workers_.size(), pieces_.size()), work);
  } else {
    work(0);
  }
  for (const Worker& worker : workers_) {
    if (worker.failure) std::rethrow_exception(worker.failure);
  }
}

void Culler::gather(Answer& answer, bool may_repeat) {
  size_t count = 0;
  for (const Worker& worker : workers_) {
    answer.work += worker.scratch.canvas.work;
    count += worker.scratch.ids.size();
  }
  if (!may_repeat)
    return answer.ids.assign(workers_[0].scratch.ids.begin(), workers_[0].scratch.ids.end());

  listed_.resize(answer.snapshot->object_count);
  answer.ids.reserve(std::min(count, listed_.size()));
  for (const Worker& worker : workers_) {
    for (const uint32_t id : worker.scratch.ids) {
      if (!listed_[id]) answer.ids.push_back(id);
      listed_[id] = true;
    }
  }
  for (const uint32_t id : answer.ids) listed_[id] = false;
}

void Culler::draw_depth(const World& world, const View& view, float* image) {
  const std::lock_guard lock(mutex_);
  Scratch& scratch = workers_[0].scratch;
  each_piece(view, 1, [&](int left, int top, const View& piece) {
    scratch.canvas.clear(piece);
    scratch.ids.clear();
    if (options_.occlusion && has_occluders(world)) {
      active_kernels().walk_occlusion(world, {.draws_everything = true}, scratch);
    }
    scratch.canvas.buffer.read_depth(image + size_t(top) * view.width + left, view.width);
  });
}

}  // namespace viscull
