#include "frame/crew.hpp"

#include <atomic>
#include <chrono>
#include <system_error>
#include <thread>

namespace viscull {

// Waking a thread takes a good part of a frame, so helpers stay awake this long for the next one.
constexpr std::chrono::microseconds kLinger{200};

struct Crew::Board {
  static constexpr int kDismissed = -1;

  std::atomic<int> unclaimed = 0, unfinished = 0;
  void (*task)(void*, size_t) = nullptr;
  void* context = nullptr;

  // False once the crew is dismissed.
  bool work() {
    int left = unclaimed;
    while (left > 0) {
      if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
      task(context, size_t(left - 1));
      --unfinished;
      left = unclaimed;
    }
    return left != kDismissed;
  }

  void serve() {
    using Clock = std::chrono::steady_clock;
    while (work()) {
      const auto bedtime = Clock::now() + kLinger;
      while (unclaimed == 0 && Clock::now() < bedtime) std::this_thread::yield();
      unclaimed.wait(0);
    }
  }
};

Crew::Crew(int helpers) : board_(std::make_shared<Board>()) {
  try {
    for (int index = 0; index < helpers; ++index) std::thread(&Board::serve, board_).detach();
  } catch (const std::system_error&) {
    // Fewer helpers give the same answers.
  }
}

Crew::~Crew() {
  board_->unclaimed = Board::kDismissed;
  board_->unclaimed.notify_all();
}

void Crew::run(size_t count, void (*task)(void*, size_t), void* context) {
  board_->task = task;
  board_->context = context;
  board_->unfinished = int(count);
  board_->unclaimed = int(count);
  board_->unclaimed.notify_all();
  board_->work();
  while (board_->unfinished) std::this_thread::yield();
}

}  // namespace viscull
