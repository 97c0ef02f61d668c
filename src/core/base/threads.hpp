// Loops on several threads, and a way to stop them.
#pragma once

#include <algorithm>

#include "base/team.hpp"

namespace bagwood {

// Long loops call check(). On the caller's thread it reports progress now and then,
// and the report may throw (Ctrl-C); on the others it throws once any thread has failed.
class Progress {
 public:
  Progress(Team& team, std::function<void(size_t)> report)
      : team(team), report_(std::move(report)) {}

  void check() {
    if (failed_) throw Stopped{};
    if (std::this_thread::get_id() != caller_ || Clock::now() < due_) return;
    report_(done_);
    due_ = Clock::now() + Team::kInterval;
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

  Team& team;

 private:
  using Clock = Team::Clock;
  struct Stopped {};

  std::function<void(size_t)> report_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point due_ = Clock::now() + Team::kInterval;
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
  if (std::min(threads, tasks) <= 1)
    work(0);
  else
    progress.team.run(std::min(threads, tasks), work,
                      [&] { progress.guard([&] { progress.check(); }); });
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
