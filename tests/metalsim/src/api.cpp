// What _native.py calls.

#include <algorithm>

#include "metal_device.h"
#include "mlx/backend/metal/device.h"
#include "state.h"

namespace mx = mlx::core;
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

// Runs the kernel "probe" on `words`, as buffer 0. Returns an error or null.
const char* metalsim_probe(
    const char* source,
    uint32_t* words,
    int count,
    int groups,
    int threads) {
  static thread_local std::string error;
  try {
    auto stream = mx::default_stream(mx::Device::gpu);
    auto& device = mx::metal::device(stream.device);
    auto* library = device.get_library(source, [&] { return source; });
    auto* pipeline = device.get_kernel("probe", library);
    mx::array buffer(words, {count}, mx::uint32);
    auto& encoder = mx::metal::get_command_encoder(stream);
    encoder.set_compute_pipeline_state(pipeline);
    encoder.set_output_array(buffer, 0);
    encoder.set_threadgroup_memory_length(16, 0);
    encoder.dispatch_threadgroups(
        MTL::Size(groups, 1, 1), MTL::Size(threads, 1, 1));
    run_encoded_work();
    std::copy_n(buffer.data<uint32_t>(), count, words);
    return nullptr;
  } catch (const std::exception& e) {
    error = e.what();
    return error.c_str();
  }
}
}
