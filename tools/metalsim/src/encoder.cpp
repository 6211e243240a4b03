// Implements the CommandEncoder that MLX's backend/metal/device.h declares. It
// records dispatches, and runs them only when their results are needed.

#include <map>

#include "command_buffers.h"
#include "launch.h"
#include "metal_device.h"
#include "mlx/backend/metal/device.h"
#include "state.h"

namespace mx = mlx::core;

namespace metalsim {

namespace {

constexpr size_t kMaxInlineBytes = 4096;
constexpr size_t kThreadgroupMemoryUnit = 16;

struct Recorder : MTL::ComputeCommandEncoder {
  // Bindings stay until they are replaced, as in Metal.
  Dispatch next;
  // Each batch holds the dispatches between one barrier and the next.
  std::vector<std::vector<Dispatch>> batches{1};
};

Recorder& recorder(MTL::ComputeCommandEncoder* encoder) {
  return static_cast<Recorder&>(*encoder);
}

template <typename... Parts>
void check(bool condition, const Dispatch& next, const Parts&... rule) {
  if (!condition) {
    throw Fault(message(next, rule...));
  }
}

Dispatch& next_dispatch(MTL::ComputeCommandEncoder* encoder) {
  auto& next = recorder(encoder).next;
  require(next.kernel, "Set a pipeline first");
  return next;
}

void bind(Dispatch& next, size_t index, Binding binding) {
  check(index < kMaxBindings, next, "buffer ", index, " is over the limit");
  next.buffers[index] = std::move(binding);
}

// The buffers of the work that this thread has encoded, by address.
thread_local std::map<void*, std::shared_ptr<Memory>> known_memory;

std::shared_ptr<Memory> new_memory(mx::allocator::Buffer buffer, bool written) {
  return std::make_shared<Memory>(
      reinterpret_cast<Address>(buffer.raw_ptr()),
      mx::allocator::allocator().size(buffer),
      written);
}

// A binding covers only the bytes of the array, even if its buffer is larger.
Binding binding_of(const mx::array& a, int64_t offset) {
  auto buffer = a.buffer();
  auto& memory = known_memory[buffer.ptr()];
  if (!memory) {
    memory = new_memory(buffer, true);
  }
  auto first = reinterpret_cast<Address>(a.data<void>());
  Binding binding{
      first + offset, first, first + a.itemsize(), memory, a.data_shared_ptr()};
  for (size_t d = 0; d < a.ndim(); ++d) {
    int64_t extent = (a.shape(d) - 1) * a.strides()[d] * int64_t(a.itemsize());
    (extent < 0 ? binding.begin : binding.end) += extent;
  }
  return binding;
}

MTL::Resource* resource_of(const mx::array& a) {
  return static_cast<MTL::Resource*>(a.buffer().ptr());
}

// One encoder for each stream index. MLX's encoders are thread-local too.
thread_local std::map<int, mx::metal::CommandEncoder> encoders;

} // namespace

void mark_unwritten(mx::allocator::Buffer buffer) {
  known_memory[buffer.ptr()] = new_memory(buffer, false);
}

void mark_written(mx::allocator::Buffer buffer) {
  known_memory.erase(buffer.ptr());
}

void run_encoded_work() {
  known_memory.clear();
  for (auto& [_, encoder] : encoders) {
    encoder.synchronize();
  }
}

} // namespace metalsim

using namespace metalsim;

void MTL::ComputeCommandEncoder::setComputePipelineState(
    const ComputePipelineState* pipeline) {
  recorder(this).next.kernel = static_cast<const Pipeline*>(pipeline);
}

void MTL::ComputeCommandEncoder::setBytes(
    const void* bytes,
    NS::UInteger length,
    NS::UInteger index) {
  auto& next = next_dispatch(this);
  check(
      length > 0 && length <= kMaxInlineBytes,
      next,
      "buffer ",
      index,
      " cannot have ",
      length,
      " inline bytes");
  auto* first = static_cast<const char*>(bytes);
  auto copy = std::make_shared<std::vector<char>>(first, first + length);
  auto begin = reinterpret_cast<Address>(copy->data());
  bind(next, index, {begin, begin, begin + length, nullptr, copy, copy});
}

void MTL::ComputeCommandEncoder::setThreadgroupMemoryLength(
    NS::UInteger length,
    NS::UInteger index) {
  auto& next = next_dispatch(this);
  auto name = argument_name(kThreadgroup, index);
  check(index < kMaxBindings, next, name, " is over the limit");
  check(
      length % kThreadgroupMemoryUnit == 0,
      next,
      name,
      " is not a multiple of 16 bytes");
  next.threadgroup_bytes[index] = length;
}

namespace mlx::core::metal {

CommandEncoder::CommandEncoder(Device& d, int, ResidencySets& sets)
    : device_(d), residency_sets_(sets) {}

CommandEncoder::~CommandEncoder() = default;

MTL::ComputeCommandEncoder* CommandEncoder::get_command_encoder() {
  if (!encoder_) {
    encoder_ = std::make_shared<Recorder>();
  }
  return encoder_.get();
}

// The rule of MLX before 0.32.0, which gives the fewest barriers: a binding
// asks for one only if its buffer was an output since the last barrier.
void CommandEncoder::set_input_array(const array& a, int idx, int64_t offset) {
  auto& next = next_dispatch(get_command_encoder());
  check(a.data_shared_ptr() && a.size() > 0, next, "buffer ", idx, " is empty");
  bind(next, idx, binding_of(a, offset));
  needs_barrier_ |= prev_outputs_.contains(resource_of(a));
}

void CommandEncoder::set_output_array(array& a, int idx, int64_t offset) {
  set_input_array(a, idx, offset);
  recorder(get_command_encoder()).next.buffers[idx]->is_output = true;
  register_output_array(a);
}

void CommandEncoder::register_output_array(const array& a) {
  next_outputs_.insert(resource_of(a));
}

void CommandEncoder::add_temporary(array a) {
  CommandBuffers::get().hold(a);
}

void CommandEncoder::barrier() {
  recorder(get_command_encoder()).batches.emplace_back();
}

void CommandEncoder::maybeInsertBarrier() {
  if (std::exchange(needs_barrier_, false)) {
    barrier();
    prev_outputs_.clear();
  }
  prev_outputs_.merge(std::exchange(next_outputs_, {}));
}

void CommandEncoder::dispatch_threads(MTL::Size grid, MTL::Size group) {
  auto& next = next_dispatch(get_command_encoder());
  next.grid = {grid.width, grid.height, grid.depth};
  next.group = {group.width, group.height, group.depth};
  auto threads = group.width * group.height * group.depth;
  check(
      threads > 0 && threads <= state().settings.max_threads,
      next,
      "the pipeline does not allow ",
      threads,
      " threads in a threadgroup");
  for (auto length : next.grid) {
    check(
        length > 0 && length <= UINT32_MAX,
        next,
        "a grid cannot have a side of ",
        length,
        " threads");
  }
  maybeInsertBarrier();
  recorder(get_command_encoder()).batches.back().push_back(next);
}

void CommandEncoder::dispatch_threadgroups(MTL::Size grid, MTL::Size group) {
  dispatch_threads(
      {grid.width * group.width,
       grid.height * group.height,
       grid.depth * group.depth},
      group);
}

void CommandEncoder::synchronize() {
  // Taken out first, so that a failed dispatch leaves a clean encoder.
  auto commands = std::exchange(encoder_, nullptr);
  needs_barrier_ = false;
  prev_outputs_.clear();
  next_outputs_.clear();
  if (commands) {
    for (auto& batch : recorder(commands.get()).batches) {
      execute(batch);
    }
  }
}

CommandEncoder& get_command_encoder(Stream s) {
  auto& d = device(s.device);
  return encoders.try_emplace(s.index, d, s.index, d.residency_sets())
      .first->second;
}

} // namespace mlx::core::metal
