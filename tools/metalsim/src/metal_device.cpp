// Implements the Device that MLX's backend/metal/device.h declares, which
// compiles libraries and makes pipelines.

#include "metal_device.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>

#include "mlx/backend/metal/device.h"
#include "state.h"

using namespace metalsim;

class MTL::Library {
 public:
  void* handle;
  std::string source;
};

std::string metalsim::run_compiler(
    const std::string& compiler,
    const std::string& name,
    const std::string& source) {
  auto path =
      (std::filesystem::temp_directory_path() / "metalsim-XXXXXX").string();
  int descriptor = mkstemp(path.data());
  require(descriptor >= 0, "Cannot create " + path);
  close(descriptor);
  std::ofstream(path) << source;

  auto command = compiler + " 2>&1 < '" + path + "'";
  FILE* pipe = popen(command.c_str(), "r");
  require(pipe, "Cannot run " + command);
  std::string output;
  for (int c; (c = fgetc(pipe)) != EOF;) {
    output += static_cast<char>(c);
  }
  int status = pclose(pipe);
  std::filesystem::remove(path);
  require(status == 0, "Unable to build the library " + name + "\n" + output);
  return output;
}

namespace {

void* compile(const std::string& name, const std::string& source) {
  auto path = run_compiler(state().compile_command, name, source);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    throw Fault(dlerror());
  }
  return handle;
}

} // namespace

NS::UInteger MTL::ComputePipelineState::maxTotalThreadsPerThreadgroup() const {
  return state().settings.max_threads;
}

namespace mlx::core::metal {

ResidencySets::ResidencySets(MTL::Device*) {}

ResidencySets::~ResidencySets() = default;

Device::Device() : residency_sets_(nullptr) {}

Device::~Device() = default;

// MLX caches a library by its name alone. Given two sources under one name, a
// Mac would silently run the first, so that is an error here.
MTL::Library* Device::get_library(
    const std::string& name,
    const fast::CompileOptions&,
    const std::function<std::string()>& builder) {
  auto source = builder();
  std::unique_lock lock(library_mtx_);
  auto& library = library_map_[name];
  if (!library) {
    library = std::make_shared<MTL::Library>(compile(name, source), source);
  }
  require(
      library->source == source,
      "The library " + name + " was built from another source");
  return library.get();
}

MTL::ComputePipelineState* Device::get_kernel(
    const std::string& name,
    MTL::Library* library,
    const std::string&,
    const MTLFCList& constants,
    const std::vector<MTL::Function*>& linked) {
  require(
      constants.empty() && linked.empty(),
      "Function constants and linked functions are not simulated");
  std::unique_lock lock(kernel_mtx_);
  auto& cached = library_kernels_[library][name];
  if (!cached) {
    auto pipeline = std::make_shared<Pipeline>();
    pipeline->name = name;
    pipeline->source = &library->source;
    auto find = [&]<typename F>(F& function, const std::string& prefix) {
      function =
          reinterpret_cast<F>(dlsym(library->handle, (prefix + name).c_str()));
      require(function, "Unable to load kernel " + name);
    };
    find(pipeline->run, "run_");
    find(pipeline->declare_arguments, "declare_");
    cached = pipeline;
  }
  return cached.get();
}

Device& device(mlx::core::Device) {
  static auto& instance = *new Device;
  return instance;
}

} // namespace mlx::core::metal
