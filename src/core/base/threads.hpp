// Threads that start and end within a call, so forking is safe, and a way to stop them.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/tuning.hpp"

namespace bagwood {

// Long loops call check(). On the caller's thread it reports progress now and then,
// and the report may throw (Ctrl-C); on the others it throws once any thread has failed.
class Progress {
 public:
  static constexpr std::chrono::milliseconds kInterval{50};

  explicit Progress(std::function<void(size_t)> report) : report_(std::move(report)) {}

  void check() {
    if (failed_) throw Stopped{};
    if (std::this_thread::get_id() != caller_ || Clock::now() < due_) return;
    report_(done_);
    due_ = Clock::now() + kInterval;
  }

  void advance() { ++done_; }

  template <class Work>
  void guard(Work work) {
    try {
      work();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  void rethrow() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Stopped {};

  std::function<void(size_t)> report_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point due_ = Clock::now() + kInterval;
  std::atomic<size_t> done_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  std::mutex mutex_;
};

// The number of tasks for some items: at most `most` in each, and equally many for each thread.
inline size_t share_out(size_t items, size_t most, size_t threads) {
  return std::min(items, (items + most * threads - 1) / (most * threads) * threads);
}

// Calls body(task, worker) for every task, with worker < threads. The caller is worker 0.
inline void parallel_for(size_t tasks, size_t threads, Progress& progress,
                         const std::function<void(size_t, size_t)>& body) {
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t worker) {
    progress.guard([&] {
      for (size_t task; (task = next++) < tasks;) {
        progress.check();
        body(task, worker);
      }
    });
  };
  std::vector<std::future<void>> others;
  try {
    for (size_t worker = 1; worker < std::min(threads, tasks); ++worker)
      others.push_back(std::async(std::launch::async, work, worker));
  } catch (const std::system_error&) {
    // The system has no more threads to give. Those that we have do all the work.
  }
  work(0);
  for (auto& other : others)
    while (other.wait_for(Progress::kInterval) != std::future_status::ready)
      progress.guard([&] { progress.check(); });
  progress.rethrow();
}

// Calls body(begin, end, worker) for consecutive ranges of `size` items; the last may be shorter.
template <class Body>
void parallel_ranges(size_t items, size_t size, size_t threads, Progress& progress, Body body) {
  parallel_for((items + size - 1) / size, threads, progress, [&](size_t task, size_t worker) {
    body(task * size, std::min(items, (task + 1) * size), worker);
  });
}

}  // namespace bagwood
