// The Device and CommandEncoder that MLX's real backend/metal/device.h
// declares. Dispatches are recorded here and run late, as on a GPU.

#include "metal_device.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>

#include "executor.h"
#include "mlx/backend/metal/device.h"
#include "state.h"

namespace mx = mlx::core;

class MTL::Library {
 public:
  void* handle;
};

namespace metalsim {

namespace {

constexpr size_t kMaxInlineBytes = 4096;
constexpr size_t kThreadgroupMemoryUnit = 16;

struct Pipeline : MTL::ComputePipelineState, Kernel {};

struct Recorder : MTL::ComputeCommandEncoder {
  // Bindings stay until they are replaced, as in Metal.
  Dispatch next;
  // The dispatches between one barrier and the next.
  std::vector<std::vector<Dispatch>> spans{1};
};

Recorder& recorder(MTL::ComputeCommandEncoder* encoder) {
  return static_cast<Recorder&>(*encoder);
}

void require(bool condition, const std::string& rule) {
  if (!condition) {
    throw std::runtime_error("[metalsim] " + rule);
  }
}

void bind(MTL::ComputeCommandEncoder* encoder, size_t index, Binding binding) {
  require(index < kMaxBindings, "Metal binds 31 buffers");
  recorder(encoder).next.buffers[index] = std::move(binding);
}

// Limited to the bytes that the array spans, although its buffer may be larger.
Binding binding_of(const mx::array& a, int64_t offset) {
  require(a.data_shared_ptr() && a.size() > 0, "An empty array has no buffer");
  auto first = reinterpret_cast<Address>(a.data<void>());
  Binding binding{
      first + offset, first, first + a.itemsize(), false, a.data_shared_ptr()};
  for (size_t d = 0; d < a.ndim(); ++d) {
    int64_t reach = (a.shape(d) - 1) * a.strides()[d] * int64_t(a.itemsize());
    (reach < 0 ? binding.begin : binding.end) += reach;
  }
  return binding;
}

MTL::Resource* resource_of(const mx::array& a) {
  return static_cast<MTL::Resource*>(a.buffer().ptr());
}

void* compile(const std::string& source) {
  auto path =
      (std::filesystem::temp_directory_path() / "metalsim-XXXXXX").string();
  int descriptor = mkstemp(path.data());
  require(descriptor >= 0, "Cannot create " + path);
  close(descriptor);
  std::ofstream(path) << source;

  auto command = state().compile_command + " 2>&1 < '" + path + "'";
  FILE* pipe = popen(command.c_str(), "r");
  require(pipe, "Cannot run " + command);
  std::string output;
  for (int c; (c = fgetc(pipe)) != EOF;) {
    output += static_cast<char>(c);
  }
  int status = pclose(pipe);
  std::filesystem::remove(path);
  require(status == 0, "Unable to build metal library from source\n" + output);

  void* handle = dlopen(output.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    throw std::runtime_error(std::string("[metalsim] ") + dlerror());
  }
  return handle;
}

// By stream index. MLX's encoders are thread-local too.
thread_local std::map<int, mx::metal::CommandEncoder> encoders;
thread_local std::vector<std::shared_ptr<void>> held_memory;

} // namespace

void hold_until_complete(const mx::array& a) {
  held_memory.push_back(a.data_shared_ptr());
}

void run_encoded_work() {
  auto held = std::exchange(held_memory, {});
  for (auto& [_, encoder] : encoders) {
    encoder.synchronize();
  }
}

} // namespace metalsim

using namespace metalsim;

NS::UInteger MTL::ComputePipelineState::maxTotalThreadsPerThreadgroup() const {
  return state().settings.max_threads;
}

void MTL::ComputeCommandEncoder::setComputePipelineState(
    const ComputePipelineState* pipeline) {
  recorder(this).next.kernel = static_cast<const Pipeline*>(pipeline);
}

void MTL::ComputeCommandEncoder::setBytes(
    const void* bytes,
    NS::UInteger length,
    NS::UInteger index) {
  require(
      length > 0 && length <= kMaxInlineBytes,
      "Inline bytes must number from 1 to 4096");
  auto* first = static_cast<const char*>(bytes);
  auto copy = std::make_shared<std::vector<char>>(first, first + length);
  auto begin = reinterpret_cast<Address>(copy->data());
  bind(this, index, {begin, begin, begin + length, false, copy, copy});
}

void MTL::ComputeCommandEncoder::setThreadgroupMemoryLength(
    NS::UInteger length,
    NS::UInteger index) {
  require(
      length % kThreadgroupMemoryUnit == 0,
      "Threadgroup memory comes in multiples of 16 bytes");
  recorder(this).next.threadgroup_bytes.at(index) = length;
}

namespace mlx::core::metal {

ResidencySets::ResidencySets(MTL::Device*) {}

ResidencySets::~ResidencySets() = default;

Device::Device() : residency_sets_(nullptr) {}

Device::~Device() = default;

// By name alone, as in MLX: a second source under one name is never built.
MTL::Library* Device::get_library(
    const std::string& name,
    const fast::CompileOptions&,
    const std::function<std::string()>& builder) {
  std::unique_lock lock(library_mtx_);
  auto& library = library_map_[name];
  if (!library) {
    library = std::make_shared<MTL::Library>(MTL::Library{compile(builder())});
  }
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

CommandEncoder::CommandEncoder(Device& d, int, ResidencySets& sets)
    : device_(d), residency_sets_(sets) {}

CommandEncoder::~CommandEncoder() = default;

MTL::ComputeCommandEncoder* CommandEncoder::get_command_encoder() {
  if (!encoder_) {
    encoder_ = std::make_shared<Recorder>();
  }
  return encoder_.get();
}

// MLX's rule: a binding asks for a barrier if it reads a buffer that was
// written since the last barrier, or writes one that was read or written.
void CommandEncoder::set_input_array(const array& a, int idx, int64_t offset) {
  bind(get_command_encoder(), idx, binding_of(a, offset));
  needs_barrier_ |= prev_outputs_.contains(resource_of(a));
  next_inputs_.insert(resource_of(a));
}

void CommandEncoder::set_output_array(array& a, int idx, int64_t offset) {
  set_input_array(a, idx, offset);
  recorder(get_command_encoder()).next.buffers[idx]->is_output = true;
  needs_barrier_ |= prev_inputs_.contains(resource_of(a));
  next_outputs_.insert(resource_of(a));
}

void CommandEncoder::add_temporary(array a) {
  temporaries_.push_back(std::move(a));
}

void CommandEncoder::barrier() {
  recorder(get_command_encoder()).spans.emplace_back();
}

void CommandEncoder::maybeInsertBarrier() {
  if (std::exchange(needs_barrier_, false)) {
    barrier();
    prev_inputs_.clear();
    prev_outputs_.clear();
  }
  prev_inputs_.merge(std::exchange(next_inputs_, {}));
  prev_outputs_.merge(std::exchange(next_outputs_, {}));
}

void CommandEncoder::dispatch_threadgroups(MTL::Size grid, MTL::Size group) {
  auto& commands = recorder(get_command_encoder());
  auto& dispatch = commands.next;
  require(dispatch.kernel, "No pipeline is set");
  auto prefix = dispatch.kernel->name + ": ";
  require(
      group.height == 1 && group.depth == 1,
      prefix + "only one-dimensional threadgroups are simulated");
  require(
      group.width > 0 && group.width <= state().settings.max_threads,
      prefix + "the pipeline does not allow " + std::to_string(group.width) +
          " threads in a threadgroup");
  for (auto side : {grid.width * group.width, grid.height, grid.depth}) {
    require(
        side > 0 && side <= UINT32_MAX,
        prefix + "a grid cannot have a side of " + std::to_string(side));
  }
  dispatch.grid = {grid.width, grid.height, grid.depth};
  dispatch.threads = group.width;
  maybeInsertBarrier();
  commands.spans.back().push_back(dispatch);
}

void CommandEncoder::synchronize() {
  // Taken out first, so that a failed dispatch leaves a clean encoder.
  auto commands = std::exchange(encoder_, nullptr);
  auto temporaries = std::exchange(temporaries_, {});
  needs_barrier_ = false;
  for (auto* seen :
       {&prev_inputs_, &prev_outputs_, &next_inputs_, &next_outputs_}) {
    seen->clear();
  }
  if (commands) {
    for (auto& span : recorder(commands.get()).spans) {
      execute(span);
    }
  }
}

Device& device(mlx::core::Device) {
  static auto& only = *new Device;
  return only;
}

CommandEncoder& get_command_encoder(Stream s) {
  auto& d = device(s.device);
  return encoders.try_emplace(s.index, d, s.index, d.residency_sets())
      .first->second;
}

} // namespace mlx::core::metal
