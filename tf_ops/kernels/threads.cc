#include "threads.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>

namespace pointasnl {
namespace {

constexpr Index kCyclesPerThread = 30'000;

// Long enough to bridge the gap between two ops of a network. The wait yields, so TensorFlow's threads come first.
constexpr std::chrono::microseconds kPatience(1000);

int default_thread_count() {
  const char* setting = std::getenv("TF_NUM_INTRAOP_THREADS");
  if (setting && std::atoi(setting) > 0) return std::atoi(setting);
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

std::atomic<int> thread_count{default_thread_count()};
thread_local bool inside_task = false;

class Pool {
 public:
  void run(Index count, Index threads, const std::function<void(Index)>& task) {
    std::lock_guard one_job_at_a_time(turn_);
    for (; workers_ < threads - 1; ++workers_) std::thread(&Pool::serve, this).detach();
    task_ = &task;
    count_ = count;
    next_ = 0;
    error_ = nullptr;
    std::fegetenv(&environment_);  // TensorFlow flushes denormals, and results must not depend on who computes them.
    allows_bfloat16_ = allows_bfloat16;
    seats_ = threads - 1;
    wake(job_posted_);
    work();
    seats_ = 0;
    await(helpers_left_, [this] { return helping_ == 0; });
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void serve() {
    while (true) {
      await(job_posted_, [this] { return seats_ > 0; });
      ++helping_;  // Before taking a seat, so that the job cannot end unseen in between.
      Index seats = seats_;
      if (seats > 0 && seats_.compare_exchange_strong(seats, seats - 1)) {
        std::fesetenv(&environment_);
        allows_bfloat16 = allows_bfloat16_;
        work();
      }
      if (--helping_ == 0) wake(helpers_left_);
    }
  }

  void work() {
    inside_task = true;
    try {
      for (Index i = next_++; i < count_; i = next_++) (*task_)(i);
    } catch (...) {
      std::lock_guard lock(mutex_);
      error_ = std::current_exception();
    }
    inside_task = false;
  }

  template <class Condition>
  void await(std::condition_variable& signal, Condition met) {
    const auto start = std::chrono::steady_clock::now();
    while (!met()) {
      if (std::chrono::steady_clock::now() - start < kPatience) {
        std::this_thread::yield();
      } else {
        std::unique_lock lock(mutex_);
        signal.wait(lock, met);
        return;
      }
    }
  }

  void wake(std::condition_variable& signal) {
    {
      std::lock_guard lock(mutex_);
    }
    signal.notify_all();
  }

  std::mutex turn_, mutex_;
  std::condition_variable job_posted_, helpers_left_;
  std::atomic<Index> next_{0}, seats_{0}, helping_{0};
  Index workers_ = 0, count_ = 0;
  const std::function<void(Index)>* task_ = nullptr;
  std::exception_ptr error_;
  std::fenv_t environment_;
  bool allows_bfloat16_ = false;
};

}  // namespace

thread_local bool allows_bfloat16 = false;

void set_thread_count(int count) { thread_count = count > 0 ? count : default_thread_count(); }

Index threads_for(Index cycles) {
  return inside_task ? 1 : std::clamp<Index>(cycles / kCyclesPerThread, 1, thread_count);
}

void parallel_for(Index count, Index threads, const std::function<void(Index)>& task) {
  static Pool& pool = *new Pool;  // Never destroyed: its workers outlive main().
  threads = std::min(threads, count);
  if (threads > 1 && !inside_task) return pool.run(count, threads, task);
  for (Index i = 0; i < count; ++i) task(i);
}

void parallel_ranges(Index count, Index cycles_each, const std::function<void(Range)>& task) {
  const Index threads = threads_for(count * cycles_each);
  const Index parts = std::min(count, threads == 1 ? 1 : 8 * threads);
  parallel_for(parts, threads, [&](Index part) { task(piece(count, parts, part)); });
}

}  // namespace pointasnl
