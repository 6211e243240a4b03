// metalsim._host: MLX's Metal host API in Python, so that a test can compile,
// bind and dispatch any kernel. Everything goes to the default GPU stream.

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>

#include "command_buffers.h"
#include "metal_device.h"
#include "mlx/backend/metal/device.h"

namespace mx = mlx::core;
namespace nb = nanobind;
using metalsim::Size3;

namespace {

mx::metal::CommandEncoder& encoder() {
  return mx::metal::get_command_encoder(mx::default_stream(mx::Device::gpu));
}

MTL::Size size(const Size3& shape) {
  return {shape[0], shape[1], shape[2]};
}

} // namespace

void bind_graphs(nb::module_& m);
void bind_groups(nb::module_& m);

NB_MODULE(_host, m) {
  bind_graphs(m);
  bind_groups(m);
  m.def("set_pipeline", [](std::string name, std::string source) {
    auto& device = mx::metal::device(mx::Device::gpu);
    auto* library = device.get_library(name, [&] { return source; });
    encoder().set_compute_pipeline_state(device.get_kernel(name, library));
  });
  m.def("allocate", [](int words) {
    mx::array a(mx::allocator::malloc(words * 4), {words}, mx::uint32);
    metalsim::mark_unwritten(a.buffer());
    return a;
  });
  m.def("set_input_array", [](const mx::array& a, int index) {
    encoder().set_input_array(a, index);
  });
  m.def("set_output_array", [](mx::array a, int index) {
    encoder().set_output_array(a, index);
  });
  m.def("set_bytes", [](nb::bytes bytes, int index) {
    encoder().set_bytes(bytes.c_str(), bytes.size(), index);
  });
  m.def("set_threadgroup_memory_length", [](size_t length, int index) {
    encoder().set_threadgroup_memory_length(length, index);
  });
  m.def("add_temporary", [](mx::array a) { encoder().add_temporary(a); });
  m.def("barrier", [] { encoder().barrier(); });
  m.def("dispatch_threads", [](Size3 grid, Size3 group) {
    encoder().dispatch_threads(size(grid), size(group));
  });
  m.def("dispatch_threadgroups", [](Size3 grid, Size3 group) {
    encoder().dispatch_threadgroups(size(grid), size(group));
  });
  m.def("synchronize", [] { metalsim::CommandBuffers::get().complete(); });
}
