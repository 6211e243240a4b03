// The state that Python sets and reads. Settings and Counts are mirrored by
// ctypes structures in metalsim/_native.py.

#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <stdexcept>
#include <string>
#include <unordered_map>

namespace metalsim {

enum class Schedule : uint64_t { Random, Lockstep, Forward, Reverse };

struct Settings {
  uint64_t seed = 0;
  Schedule schedule = Schedule::Random;
  // The limit on a threadgroup. A device allows 1024, but a kernel that needs
  // many registers gets fewer, so host code must not assume that.
  uint64_t max_threads = 768;
  // Whether dispatches run as M1 machine code.
  uint64_t m1 = false;
};

struct Counts {
  uint64_t dispatches = 0;
  uint64_t threadgroups = 0;
  uint64_t device_atomics = 0;
  uint64_t cas_retries = 0;
  uint64_t hottest_address = 0;
  uint64_t simd_ops = 0;
  uint64_t device_bytes = 0;
  uint64_t busiest_thread = 0;
  uint64_t threadgroup_atomics = 0;
  uint64_t mlx_ops = 0;
  uint64_t mlx_bytes = 0;
  // The rest are counted only when running M1 machine code.
  uint64_t instructions = 0;
  uint64_t cache_lines = 0;
  uint64_t cycles = 0;
  uint64_t memory_waits = 0;
  uint64_t threadgroup_conflicts = 0;
};

struct Counters : Counts {
  std::unordered_map<uintptr_t, uint64_t> atomics_by_word;
};

struct State {
  // Held while the simulated GPU runs, and while the fields below change.
  std::mutex mutex;
  Settings settings;
  std::list<Counters> open_counters;
  // The shell command that compiles a shader. See metalsim/compiler.
  std::string compile_command;
  // The same for metalsim/m1. The kernel's name is appended to it.
  std::string m1_compile_command;
  // What MLX puts before the source of a custom kernel.
  std::string preamble;
};

State& state();

/** Counts a read-modify-write of a word of device memory. */
void count_device_atomic(Counts& counts, uintptr_t word);

/**
 * The error for a broken rule. Its message is also saved for take_fault(),
 * because NumPy can swallow the exception.
 */
struct Fault : std::runtime_error {
  explicit Fault(const std::string& message);
};

} // namespace metalsim
