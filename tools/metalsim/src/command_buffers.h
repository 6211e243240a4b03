// How long MLX's command buffers hold memory, if the GPU is as late as it can
// be. While they do, that memory is neither reused nor donated.

#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "metal_device.h"
#include "mlx/memory.h"

namespace metalsim {

class CommandBuffers {
 public:
  /** Like MLX's encoders, each thread has its own. */
  static CommandBuffers& get() {
    thread_local CommandBuffers instance;
    return instance;
  }

  void hold(const mlx::core::array& a) {
    open_.memory.push_back(a.data_shared_ptr());
    open_.elements += a.data_size();
  }

  /** Call it once `a` is encoded, as MLX's backend/metal/eval.cpp does. */
  void add_op(const mlx::core::array& a) {
    for (auto* arrays : {&a.inputs(), &a.siblings()}) {
      for (auto& other : *arrays) {
        // Not a buffer that was donated to the output.
        if (other.data_shared_ptr() != a.data_shared_ptr()) {
          hold(other);
        }
      }
    }
    open_.elements += a.data_size();
    if (++open_.ops > kMostOps || open_.elements > kMostElements) {
      committed_.push_back(std::exchange(open_, {}));
    }
    if (committed_.size() > kMostCommitted) {
      run_encoded_work();
      committed_.pop_front();
    }
    if (!committed_.empty() &&
        mlx::core::get_active_memory() > mlx::core::get_memory_limit()) {
      complete();
    }
  }

  /** Runs all the work, and then lets go of its memory. */
  void complete() {
    auto finished = std::exchange(*this, {});
    run_encoded_work();
  }

 private:
  // MLX's limits for the largest chips.
  static constexpr int kMostOps = 50;
  static constexpr size_t kMostElements = 50 << 20;
  static constexpr size_t kMostCommitted = 10;

  struct Buffer {
    std::vector<std::shared_ptr<void>> memory;
    int ops = 0;
    size_t elements = 0;
  };

  Buffer open_;
  std::deque<Buffer> committed_;
};

} // namespace metalsim
