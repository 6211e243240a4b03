// What Python sets and reads. Each struct has a ctypes twin in _native.py.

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
  // Fewer than a device's 1024, as for a kernel that needs many registers.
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
  // Only M1 machine code has these two.
  uint64_t instructions = 0;
  uint64_t cache_lines = 0;
};

struct Counters : Counts {
  std::unordered_map<uintptr_t, uint64_t> atomics_by_word;
};

struct State {
  // Held while anything runs on the simulated GPU, and to change the rest.
  std::mutex mutex;
  Settings settings;
  std::list<Counters> open_counters;
  // A shell command that reads source from its input. See compiler/.
  std::string compile_command;
  // Likewise for m1/. It takes a kernel's name too.
  std::string m1_compile_command;
  // What MLX puts before the source of a custom kernel.
  std::string preamble;
};

State& state();

/** Counts a read-modify-write of a word of device memory. */
void count_device_atomic(Counts& counts, uintptr_t word);

/** A broken rule. It is also kept for Python, as NumPy swallows exceptions. */
struct Fault : std::runtime_error {
  explicit Fault(const std::string& message);
};

} // namespace metalsim
