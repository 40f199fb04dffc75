#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "scene/scene.hpp"

namespace viscull {

// Something that has put off reading a scene, and must see it as it is now.
struct Watcher {
  virtual ~Watcher() = default;
  virtual void catch_up(const Scene& scene) = 0;
};

// A scene that any number of threads read at once, or one changes.
class SharedScene {
 public:
  // Returns use(scene), with the tree fit to be walked.
  template <class Use>
  auto read(Use use) {
    std::unique_lock turn(turnstile_);
    if (scene_.needs_mending()) {
      const std::unique_lock alone(access_);
      scene_.mend();
    }
    const std::shared_lock together(access_);
    turn.unlock();
    return use(std::as_const(scene_));
  }

  // The same for a use that needs no tree.
  template <class Use>
  auto peek(Use use) {
    std::unique_lock turn(turnstile_);
    const std::shared_lock together(access_);
    turn.unlock();
    return use(std::as_const(scene_));
  }

  template <class Change>
  auto write(Change change) {
    const std::lock_guard turn(turnstile_);
    const std::unique_lock alone(access_);
    for (; !watchers_.empty(); watchers_.pop_back()) {
      if (const auto watcher = watchers_.back().lock()) watcher->catch_up(scene_);
    }
    ++version_;
    return change(scene_);
  }

  // It rises with each change.
  uint64_t version() const { return version_; }

  // For use within read(). The watcher catches up before the next change.
  void watch(std::weak_ptr<Watcher> watcher) {
    const std::lock_guard lock(watchers_mutex_);
    if (watchers_.size() == watchers_.capacity()) {
      std::erase_if(watchers_, [](const auto& each) { return each.expired(); });
      watchers_.reserve(2 * watchers_.size());
    }
    watchers_.push_back(std::move(watcher));
  }

 private:
  // Everyone enters through this, so that a stream of readers cannot keep a writer out.
  std::mutex turnstile_;
  std::shared_mutex access_;
  Scene scene_;
  std::atomic<uint64_t> version_ = 0;
  std::mutex watchers_mutex_;
  std::vector<std::weak_ptr<Watcher>> watchers_;
};

}  // namespace viscull
