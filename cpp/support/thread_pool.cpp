#include "support/thread_pool.hpp"

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>

namespace viscull {

// Waking a thread takes a good part of a frame, so a worker spins this long before it sleeps.
constexpr std::chrono::microseconds kSpinTime{200};

struct ThreadPool::SharedState {
  static constexpr int kShutDown = -1;  // a value of `unclaimed`

  std::atomic<int> unclaimed = 0, unfinished = 0;
  Function task = nullptr;
  void* context = nullptr;
  CancellationToken worker_token;
  std::atomic<bool> has_failed = false;
  std::exception_ptr first_failure;

  template <class Step>
  void catch_failure(Step step) {
    try {
      if (!has_failed) step();
    } catch (...) {
      if (has_failed.exchange(true)) return;
      first_failure = std::current_exception();
      worker_token.cancel();
    }
  }

  // Runs tasks until none is unclaimed. Returns false once the pool is shut down.
  bool run_tasks(const CancellationToken& token) {
    int left = unclaimed;
    while (left > 0) {
      if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
      catch_failure([&] { task(context, size_t(left - 1), token); });
      --unfinished;
      left = unclaimed;
    }
    return left != kShutDown;
  }

  void run_worker() {
    using Clock = std::chrono::steady_clock;
    while (run_tasks(worker_token)) {
      const auto end_of_spin = Clock::now() + kSpinTime;
      while (unclaimed == 0 && Clock::now() < end_of_spin) std::this_thread::yield();
      unclaimed.wait(0);
    }
  }
};

ThreadPool::ThreadPool(int workers) : state_(std::make_shared<SharedState>()) {
  try {
    for (int index = 0; index < workers; ++index)
      std::thread(&SharedState::run_worker, state_).detach();
  } catch (const std::exception&) {
    // Fewer workers give the same results, and throwing would leave those that began for ever.
  }
}

ThreadPool::~ThreadPool() {
  state_->unclaimed = SharedState::kShutDown;
  state_->unclaimed.notify_all();
}

void ThreadPool::run(size_t count, const CancellationToken& token, Function task, void* context) {
  state_->task = task;
  state_->context = context;
  state_->unfinished = int(count);
  state_->unclaimed = int(count);
  state_->unclaimed.notify_all();
  state_->run_tasks(token);
  while (state_->unfinished) {
    state_->catch_failure([&] { token.check(); });
    std::this_thread::yield();
  }
  if (!state_->has_failed.exchange(false)) return;
  state_->worker_token.reset();
  std::rethrow_exception(std::exchange(state_->first_failure, nullptr));
}

}  // namespace viscull
