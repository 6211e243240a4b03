#include "mlx_scatter64/backend/cpu/runtime/threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>

#include "mlx/threadpool.h"
#include "mlx_scatter64/backend/cpu/runtime/cores.h"

namespace mlx_scatter64::cpu {

namespace {

std::atomic<int> current_limit = core_count();

// A thread can take milliseconds to start, and only tens of microseconds to
// wake, so they are kept.
class Workers {
 public:
  // Never destroyed: at exit a stream may still be using them, and in a forked
  // child their threads are gone and their locks may be held.
  static Workers& get() {
    static Workers* workers = [] {
      pthread_atfork(nullptr, nullptr, [] { workers = new Workers; });
      return new Workers;
    }();
    return *workers;
  }

  void start(int count, const std::function<void(int)>& help) {
    std::lock_guard lock(mutex_);
    try {
      while (size_ < count) {
        pool_.resize(size_ + 1);
        ++size_;
      }
    } catch (const std::system_error&) {
      // The process may have no more threads. The work is done by fewer.
    }
    for (int thread = 1; thread <= std::min(count, size_); ++thread) {
      pool_.enqueue(help, thread);
    }
  }

 private:
  std::mutex mutex_;
  ThreadPool pool_{0};
  int size_ = 0;
};

// Invariant: only a thread that has taken a piece touches `run_`, and the
// caller waits for every piece. So a worker that wakes after the call does no
// harm.
class Work {
 public:
  Work(int64_t pieces, const std::function<void(int64_t, int)>& run)
      : pieces_(pieces), run_(run) {}

  void take_pieces(int thread) {
    for (int64_t piece; (piece = next_++) < pieces_;) {
      std::exception_ptr error;
      try {
        run_(piece, thread);
      } catch (...) {
        error = std::current_exception();
      }
      std::lock_guard lock(mutex_);
      error_ = error_ ? error_ : error;
      if (++finished_ == pieces_) {
        all_finished_.notify_one();
      }
    }
  }

  void wait() {
    std::unique_lock lock(mutex_);
    all_finished_.wait(lock, [this] { return finished_ == pieces_; });
    if (error_) {
      std::rethrow_exception(error_);
    }
  }

 private:
  const int64_t pieces_;
  const std::function<void(int64_t, int)>& run_;
  std::atomic<int64_t> next_ = 0;
  std::mutex mutex_;
  std::condition_variable all_finished_;
  int64_t finished_ = 0;
  std::exception_ptr error_;
};

} // namespace

int thread_limit() {
  return current_limit;
}

int set_thread_limit(int limit) {
  return current_limit.exchange(limit);
}

void parallel_for(
    int64_t pieces,
    int threads,
    const std::function<void(int64_t, int)>& run) {
  if (threads == 1) {
    for (int64_t piece = 0; piece < pieces; ++piece) {
      run(piece, 0);
    }
    return;
  }
  auto work = std::make_shared<Work>(pieces, run);
  Workers::get().start(
      std::min<int64_t>(threads, pieces) - 1,
      [work](int thread) { work->take_pieces(thread); });
  work->take_pieces(0);
  work->wait();
}

void parallel_ranges(
    int64_t count,
    double steps_each,
    const std::function<void(int64_t, int64_t)>& run) {
  int threads = std::min<double>(
      count * steps_each / tuning::kStepsPerThread,
      std::min(thread_limit(), kMostRangeThreads));
  if (threads <= 1) {
    return run(0, count);
  }
  auto pieces = std::min(count, threads * tuning::kPiecesPerThread);
  parallel_for(pieces, threads, [&](int64_t piece, int) {
    run(count * piece / pieces, count * (piece + 1) / pieces);
  });
}

} // namespace mlx_scatter64::cpu
