// What _native.py calls.

#include "state.h"

using namespace metalsim;

State& metalsim::state() {
  static auto& only = *new State;
  return only;
}

extern "C" {

void metalsim_set_compile_command(const char* command) {
  state().compile_command = command;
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
