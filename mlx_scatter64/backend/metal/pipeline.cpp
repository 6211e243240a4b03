#include "mlx_scatter64/backend/metal/pipeline.h"

#include <algorithm>
#include <cctype>

#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/backend/metal/shader_source.h"

namespace mlx_scatter64::metal {

// One library for each specialisation, so that only those in use are compiled.
// MLX keys libraries by name alone, across all extensions, hence the prefix.
MTL::ComputePipelineState* get_pipeline(const Kernel& kernel, mx::Device gpu) {
  auto function = kernel.name();
  auto name = "scatter64_" + function;
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !std::isalnum(c); }, '_');
  auto& device = mx::metal::device(gpu);
  auto* library = device.get_library(name, [&] {
    return shader_source(kernel.files()) + "template [[host_name(\"" + name +
        "\")]] [[kernel]] decltype(" + function + ") " + function + ";\n";
  });
  return device.get_kernel(name, library);
}

void build(const Kernel& kernel) {
  get_pipeline(kernel, mx::Device::gpu);
}

} // namespace mlx_scatter64::metal
