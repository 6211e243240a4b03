// Finds the waits between streams that go wrong on a Mac. They cannot be seen
// here otherwise, as the simulator finishes each node before the next.

#pragma once

#include <string_view>
#include <typeinfo>
#include <unordered_set>

#include "mlx/primitives.h"
#include "state.h"

namespace metalsim {

/** What one thread's evaluation has scheduled so far. */
class Waits {
 public:
  /** Call it before `a` is evaluated. */
  void schedule(const mlx::core::array& a) {
    auto& primitive = a.primitive();
    auto stream = primitive.stream();
    if (stream.device == mlx::core::Device::gpu) {
      for (auto& in : a.inputs()) {
        if (late_arrays_.contains(in.id())) {
          throw Fault(
              std::string(primitive.name()) +
              " would wait on the GPU for another rank, and macOS limits the "
              "time of a command buffer. Evaluate the collective first.");
        }
      }
      uncommitted_streams_.insert(stream.index);
      return;
    }
    // The mangled name of a class in mlx::core::distributed.
    std::string_view type = typeid(primitive).name();
    if (type.starts_with("N3mlx4core11distributed")) {
      late_streams_.insert(stream.index);
    }
  }

  /** Call it after `a` is evaluated. */
  void finish(const mlx::core::array& a) {
    if (late_streams_.contains(a.primitive().stream().index)) {
      for (auto& out : a.outputs()) {
        late_arrays_.insert(out.id());
      }
    }
  }

  /** An extension's primitive waits for a CPU stream, in its eval_cpu. */
  void block_on(mlx::core::Stream stream) {
    if (!uncommitted_streams_.empty()) {
      throw Fault(
          "A primitive waits for a CPU stream, which may be waiting for GPU "
          "work that MLX commits only when the evaluation ends.");
    }
    late_streams_.erase(stream.index);
  }

  /** An evaluation inside this one has ended, and committed its streams. */
  void commit(const Waits& inner) {
    for (int index : inner.uncommitted_streams_) {
      uncommitted_streams_.erase(index);
    }
  }

 private:
  std::unordered_set<int> uncommitted_streams_;
  // *Late* work is a collective, or is queued behind one.
  std::unordered_set<int> late_streams_;
  std::unordered_set<uintptr_t> late_arrays_;
};

} // namespace metalsim
