// The C functions that metalsim/_native.py calls, and the state behind them.

#include <algorithm>
#include <utility>

#include "m1/executor.h"
#include "state.h"

using namespace metalsim;

State& metalsim::state() {
  static auto& instance = *new State;
  return instance;
}

void metalsim::count_device_atomic(Counts& counts, uintptr_t word) {
  ++counts.device_atomics;
  for (auto& counters : state().open_counters) {
    counters.hottest_address =
        std::max(counters.hottest_address, ++counters.atomics_by_word[word]);
  }
}

namespace {

std::mutex fault_mutex;
std::string first_fault;

} // namespace

Fault::Fault(const std::string& message)
    : std::runtime_error("[metalsim] " + message) {
  std::lock_guard lock(fault_mutex);
  if (first_fault.empty()) {
    first_fault = what();
  }
}

extern "C" {

const char* metalsim_take_fault() {
  static thread_local std::string taken;
  std::lock_guard lock(fault_mutex);
  taken = std::exchange(first_fault, {});
  return taken.c_str();
}

const char* metalsim_take_m1_profile() {
  static thread_local std::string taken;
  std::lock_guard lock(state().mutex);
  taken = m1::take_profile();
  return taken.c_str();
}

void metalsim_set_compile_commands(const char* strict, const char* m1) {
  state().compile_command = strict;
  state().m1_compile_command = m1;
}

void metalsim_set_preamble(const char* source) {
  state().preamble = source;
}

void metalsim_swap_settings(Settings* settings) {
  std::lock_guard lock(state().mutex);
  std::swap(*settings, state().settings);
}

int metalsim_runs_m1_code() {
  return state().settings.m1;
}

Counts* metalsim_open_counters() {
  std::lock_guard lock(state().mutex);
  return &state().open_counters.emplace_back();
}

void metalsim_close_counters(Counts* counts) {
  std::lock_guard lock(state().mutex);
  state().open_counters.remove_if([&](auto& open) { return &open == counts; });
}
}
