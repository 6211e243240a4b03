// Gives the Linux build of MLX a GPU.
//
// libmlx.so calls its exported functions through the dynamic linker, so loading
// this library first replaces them. A GPU stream is a CPU stream with another
// label. On it MLX's own primitives run their CPU code, and an extension's get
// eval_gpu, as on a Mac.

#include <dlfcn.h>

#include <cstring>
#include <mutex>
#include <typeinfo>
#include <unordered_set>
#include <utility>

#include "command_buffers.h"
#include "metal_device.h"
#include "mlx/backend/cpu/encoder.h"
#include "mlx/backend/gpu/device_info.h"
#include "mlx/backend/metal/metal.h"
#include "mlx/primitives.h"
#include "mlx/transforms.h"
#include "mlx_ops.h"
#include "waits.h"

namespace mlx::core {

namespace {

/** MLX's own definition of a function that this library replaces. */
template <typename F>
F* original(F* replacement) {
  Dl_info info;
  dladdr(reinterpret_cast<void*>(replacement), &info);
  return reinterpret_cast<F*>(dlsym(RTLD_NEXT, info.dli_sname));
}

thread_local bool is_encoding = false;
// The waits of the innermost evaluation that uses the GPU, or null outside one.
thread_local metalsim::Waits* waits = nullptr;

std::mutex gpu_streams_mutex;
std::unordered_set<int> gpu_streams;

// MLX knows every simulated GPU stream as a CPU stream, so we keep a record.
Stream labelled(Stream on_cpu, Device d) {
  std::lock_guard lock(gpu_streams_mutex);
  if (d == Device::gpu) {
    gpu_streams.insert(on_cpu.index);
  }
  return Stream(on_cpu.index, d);
}

/**
 * Metal reuses buffers without clearing them, so new ones hold garbage here.
 */
class GarbageFillingAllocator : public allocator::Allocator {
 public:
  explicit GarbageFillingAllocator(Allocator& real) : real_(real) {}

  allocator::Buffer malloc(size_t size) override {
    auto buffer = real_.malloc(size);
    if (is_encoding && size > 0 && buffer.ptr()) {
      std::memset(buffer.raw_ptr(), 0xa5, size);
      metalsim::mark_unwritten(buffer);
    }
    return buffer;
  }
  void free(allocator::Buffer buffer) override {
    real_.free(buffer);
  }
  size_t size(allocator::Buffer buffer) const override {
    return real_.size(buffer);
  }
  allocator::Buffer make_buffer(void* data, size_t size) override {
    return real_.make_buffer(data, size);
  }
  void release(allocator::Buffer buffer) override {
    real_.release(buffer);
  }

 private:
  Allocator& real_;
};

bool is_mlx_primitive(const Primitive& p) {
  return std::string_view(typeid(p).name()).starts_with("N3mlx4core");
}

bool is_custom_kernel(const Primitive& p) {
  return is_mlx_primitive(p) && p.name() == std::string_view("CustomKernel");
}

void encode(array& a, std::vector<array>& outputs) {
  // MLX puts a fence between streams. Running the earlier work has that effect.
  thread_local int last_stream = -1;
  int stream = a.primitive().stream().index;
  if (std::exchange(last_stream, stream) != stream) {
    metalsim::run_encoded_work();
  }
  struct Scope {
    Scope() {
      is_encoding = true;
    }
    ~Scope() {
      is_encoding = false;
    }
  } scope;
  if (is_custom_kernel(a.primitive())) {
    metalsim::encode_custom_kernel(a, outputs);
  } else {
    a.primitive().eval_gpu(a.inputs(), outputs);
  }
}

void evaluate(array& a) {
  for (auto& in : a.inputs()) {
    in.wait();
  }
  auto& p = a.primitive();
  // Throws for a stream of another thread, as Metal's encoders do.
  cpu::get_command_encoder(p.stream());
  bool on_gpu = p.device() == Device::gpu;
  waits->schedule(a);
  {
    // A tracer's inputs are needed again, so they must not be donated.
    auto kept_inputs = a.is_tracer() ? a.inputs() : std::vector<array>{};
    auto outputs = a.outputs();
    if (on_gpu && (!is_mlx_primitive(p) || is_custom_kernel(p))) {
      encode(a, outputs);
    } else if (on_gpu) {
      metalsim::run_mlx_op_on_gpu(a, outputs);
    } else {
      metalsim::run_on_cpu(a, outputs);
    }
    if (on_gpu) {
      metalsim::CommandBuffers::get().add_op(a);
    }
    for (auto& out : outputs) {
      out.set_status(array::Status::available);
    }
  }
  waits->finish(a);
  if (!a.is_tracer()) {
    a.detach();
  }
}

// The graph in topological order. It returns pointers, because an extra
// reference to an array would prevent the donation of its buffer.
std::vector<array*> unscheduled_nodes(std::vector<array>& outputs) {
  std::vector<array*> order;
  std::unordered_set<uintptr_t> seen;
  std::vector<std::pair<array*, size_t>> stack;
  auto visit = [&](array& a) {
    if (a.status() == array::Status::unscheduled &&
        seen.insert(a.id()).second) {
      for (auto& sibling : a.siblings()) {
        seen.insert(sibling.id());
      }
      stack.emplace_back(&a, 0);
    }
  };
  for (auto& out : outputs) {
    for (visit(out); !stack.empty();) {
      auto& [node, next] = stack.back();
      if (next < node->inputs().size()) {
        visit(node->inputs()[next++]);
      } else {
        order.push_back(node);
        stack.pop_back();
      }
    }
  }
  return order;
}

// mx.eval makes all the outputs the inputs of one more node, on the stream of
// the first unevaluated output. On the GPU, constructing that node rejects a
// float64 input. This constructs such a node, for the same error.
void check_output_dtypes(const std::vector<array>& outputs) {
  for (auto& out : outputs) {
    if (out.status() == array::Status::unscheduled && out.has_primitive()) {
      array joined({}, bool_, out.primitive_ptr(), outputs);
      return;
    }
  }
}

// Evaluates a graph that uses the GPU. MLX itself handles a graph that is all
// on the CPU, and the graphs that it rejects: one with a placeholder of
// mx.compile or mx.vmap, and one with a tracer in an async_eval.
void evaluate_gpu_graph(std::vector<array>& outputs, bool is_async) {
  check_output_dtypes(outputs);
  auto nodes = unscheduled_nodes(outputs);
  bool uses_gpu = false;
  for (auto* node : nodes) {
    if (!node->has_primitive() || (is_async && node->is_tracer())) {
      return;
    }
    uses_gpu |= node->primitive().device() == Device::gpu;
  }
  if (!uses_gpu) {
    return;
  }
  struct Scope {
    ~Scope() {
      if ((waits = outer)) {
        outer->commit(own);
      }
    }
    metalsim::Waits own;
    metalsim::Waits* outer = std::exchange(waits, &own);
  } scope;
  try {
    for (auto* node : nodes) {
      evaluate(*node);
    }
  } catch (...) {
    // As MLX does: arrays that are marked as evaluated must get their values.
    metalsim::CommandBuffers::get().complete();
    throw;
  }
  metalsim::run_encoded_work();
}

} // namespace

allocator::Allocator& allocator::allocator() {
  static auto& instance = *new GarbageFillingAllocator(original(allocator)());
  return instance;
}

bool gpu::is_available() {
  return true;
}

int gpu::device_count() {
  return 1;
}

const std::unordered_map<std::string, std::variant<std::string, size_t>>&
gpu::device_info(int) {
  static const std::remove_cvref_t<decltype(device_info(0))> info{
      {"device_name", "Metal simulator"},
      {"architecture", "metalsim"},
      // That of the GPU in GitHub's hosted Macs.
      {"max_buffer_length", size_t{7} << 29}};
  return info;
}

bool metal::is_available() {
  return true;
}

Stream new_stream(Device d) {
  static auto real = original(new_stream);
  return labelled(real(Device::cpu), d);
}

Stream new_thread_unsafe_stream(Device d) {
  static auto real = original(new_thread_unsafe_stream);
  return labelled(real(Device::cpu), d);
}

std::vector<Stream> get_streams() {
  static auto real = original(get_streams);
  auto streams = real();
  std::lock_guard lock(gpu_streams_mutex);
  for (auto& s : streams) {
    s.device = gpu_streams.contains(s.index) ? Device::gpu : Device::cpu;
  }
  return streams;
}

void synchronize(Stream s) {
  if (waits) {
    waits->block_on(s);
  }
  if (s.device == Device::gpu) {
    metalsim::CommandBuffers::get().complete();
  }
  metalsim::drain(s);
}

void eval(std::vector<array> outputs) {
  static auto real = original<void(std::vector<array>)>(eval);
  evaluate_gpu_graph(outputs, false);
  metalsim::CommandBuffers::get().complete();
  real(std::move(outputs));
}

void async_eval(std::vector<array> outputs) {
  static auto real = original<void(std::vector<array>)>(async_eval);
  evaluate_gpu_graph(outputs, true);
  real(std::move(outputs));
}

} // namespace mlx::core

void metalsim::drain(mlx::core::Stream s) {
  using namespace mlx::core;
  static auto real = original<void(Stream)>(synchronize);
  real(Stream(s.index, Device::cpu));
}
