// Threads that help with one loop after another, and end with their team. A team lasts no longer
// than the user's call, so forking is safe.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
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

class Team {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{50};  // between calls of waiting()

  ~Team() { end(); }

  // Calls work(0), and work(k) on each helper k < threads that is ready before that returns. Then
  // it waits for them, and calls waiting() now and then. Neither function may throw.
  void run(size_t threads, const std::function<void(size_t)>& work,
           const std::function<void()>& waiting) {
    if (busy_.exchange(true))
      return memory_is_capped() ? work(0) : inner().run(threads, work, waiting);
    start_helpers(threads - 1);
    update([&] {
      work_ = &work;
      threads_ = threads;
      ++loop_;
    });
    work(0);
    update([&] { threads_ = 0; });
    wait([&] { return working_ == 0; }, waiting);
    busy_ = false;
  }

  // Between loops only. A later loop starts new helpers.
  void end() {
    inner_.reset();
    if (helpers_.empty()) return;
    update([&] { ending_ = true; });
    for (std::thread& helper : helpers_) helper.join();
    helpers_.clear();
    ending_ = false;
    started_ = 0;
  }

 private:
  // For a loop inside another.
  Team& inner() {
    const std::lock_guard lock(mutex_);
    if (!inner_) inner_ = std::make_unique<Team>();
    return *inner_;
  }

  // Under a cap on memory, nothing may allocate while a thread prepares to throw. So helpers start
  // one by one, before the work; and a loop inside another starts none.
  void start_helpers(size_t count) {
    const bool one_by_one = helpers_.size() < count && memory_is_capped();
    try {
      while (helpers_.size() < count) {
        helpers_.emplace_back(&Team::help, this, helpers_.size() + 1);
        if (one_by_one) wait([&] { return started_ == helpers_.size(); }, [] {});
      }
    } catch (const std::exception&) {  // out of threads or memory: the others do all the work
    }
  }

  void help(size_t worker) {
    const bool able = prepare_to_throw();
    update([&] { ++started_; });
    for (size_t joined = 0; able;) {
      const auto wanted = [&] { return worker < threads_ && loop_ != joined; };
      wait([&] { return wanted() || ending_; }, [] {});
      if (ending_) return;
      {
        const std::lock_guard lock(mutex_);
        if (!wanted()) continue;  // the loop has just closed
        joined = loop_;
        ++working_;
      }
      (*work_)(worker);
      update([&] { --working_; });
    }
  }

  template <class Change>
  void update(Change change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }

  // A thread that sleeps is slow to wake, and finds its cache cold. So a short wait is spent awake.
  template <class Done, class Waiting>
  void wait(Done done, const Waiting& waiting) {
    for (const auto until = Clock::now() + tuning::kAwake; Clock::now() < until;) {
      if (done()) return;
      std::this_thread::yield();
    }
    for (;; waiting())
      if (std::unique_lock lock(mutex_); changed_.wait_for(lock, kInterval, done)) return;
  }

  std::vector<std::thread> helpers_;
  std::unique_ptr<Team> inner_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> busy_ = false, ending_ = false;
  std::atomic<size_t> started_ = 0, working_ = 0;  // helpers

  // The latest loop: its work, its number, and the threads that may yet join it.
  const std::function<void(size_t)>* work_ = nullptr;
  std::atomic<size_t> loop_ = 0, threads_ = 0;
};

}  // namespace bagwood
