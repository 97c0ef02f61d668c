// Threads that start and end within a call, so forking is safe, and a way to stop them.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#include <sys/resource.h>
#endif

#include "base/tuning.hpp"

namespace bagwood {

// A thread's first exception allocates its exception state, and glibc ends the process if that
// fails. So each thread allocates it before any work, and does no work if memory is short already.
inline bool prepare_to_throw() {
#ifdef __linux__
  void* room = mmap(nullptr, 1 << 21, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED || munmap(room, 1 << 21)) return false;
#endif
  const volatile int in_flight = std::uncaught_exceptions();  // volatile, or the call is dropped
  return in_flight >= 0;
}

inline bool memory_is_capped() {
#ifdef __linux__
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA})
    if (rlimit limit; !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY) return true;
#endif
  return false;
}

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

  std::atomic<size_t> threaded_loops = 0;  // that are running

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
  if (std::min(threads, tasks) <= 1) return work(0), progress.rethrow();

  // Under a cap on memory, nothing may allocate while a thread prepares to throw. So threads start
  // one by one, and wait for the last; and a loop inside another starts none.
  bool hold = memory_is_capped();
  if (progress.threaded_loops++ && hold) threads = 1;
  std::mutex mutex;
  std::condition_variable changed;
  size_t started = 0, ended = 0;
  const auto update = [&](auto change) {
    const std::lock_guard lock(mutex);
    change(), changed.notify_all();
  };
  const auto wait = [&](auto done) {
    std::unique_lock lock(mutex);
    return changed.wait_for(lock, Progress::kInterval, done);
  };
  const auto help = [&](size_t worker) {
    const bool able = prepare_to_throw();
    update([&] { ++started; });
    while (!wait([&] { return !hold; })) continue;
    if (able) work(worker);
    update([&] { ++ended; });
  };
  std::vector<std::thread> others;
  try {
    while (others.size() + 1 < std::min(threads, tasks)) {
      others.emplace_back(help, others.size() + 1);
      while (hold && !wait([&] { return started == others.size(); })) continue;
    }
  } catch (const std::exception&) {  // out of threads or memory: those that started do all the work
  }
  update([&] { hold = false; });
  work(0);
  while (!wait([&] { return ended == others.size(); })) progress.guard([&] { progress.check(); });
  for (std::thread& other : others) other.join();
  --progress.threaded_loops;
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
