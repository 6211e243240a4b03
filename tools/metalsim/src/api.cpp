// What _native.py calls.

#include <utility>

#include "state.h"

using namespace metalsim;

State& metalsim::state() {
  static auto& only = *new State;
  return only;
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

void metalsim_set_compile_command(const char* command) {
  state().compile_command = command;
}

void metalsim_set_preamble(const char* source) {
  state().preamble = source;
}

void metalsim_swap_settings(Settings* settings) {
  std::lock_guard lock(state().mutex);
  std::swap(*settings, state().settings);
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
