// Gives the Linux build of MLX a GPU.
//
// libmlx.so calls its exported functions through the dynamic linker, so loading
// this library first replaces them. A GPU stream is a CPU stream with another
// label. On it MLX's own primitives run their CPU code, and an extension's get
// eval_gpu, as on a Mac.

#include <dlfcn.h>

#include <cstring>
#include <sstream>
#include <typeinfo>
#include <unordered_set>
#include <utility>

#include "metal_device.h"
#include "mlx/backend/cpu/encoder.h"
#include "mlx/backend/gpu/device_info.h"
#include "mlx/backend/metal/metal.h"
#include "mlx/primitives.h"
#include "mlx/transforms.h"

namespace mlx::core {

namespace {

/** MLX's own definition of a function that this library replaces. */
template <typename F>
F* stock(F* replacement) {
  Dl_info info;
  dladdr(reinterpret_cast<void*>(replacement), &info);
  return reinterpret_cast<F*>(dlsym(RTLD_NEXT, info.dli_sname));
}

thread_local bool encoding = false;

/** Metal's buffers are recycled uncleared, so ours never start at zero. */
class DirtyAllocator : public allocator::Allocator {
 public:
  explicit DirtyAllocator(Allocator& real) : real_(real) {}

  allocator::Buffer malloc(size_t size) override {
    auto buffer = real_.malloc(size);
    if (encoding && size > 0 && buffer.ptr()) {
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

bool is_stock(const Primitive& p) {
  return std::string_view(typeid(p).name()).starts_with("N3mlx4core");
}

bool is_custom_kernel(const Primitive& p) {
  return is_stock(p) && p.name() == std::string_view("CustomKernel");
}

// The refusals that live in Metal's eval_gpu, which does not run here.
void refuse_as_metal_would(const array& out) {
  std::string_view name = out.primitive().name();
  auto kind = name.substr(0, name.find(' '));
  bool complex_sum = out.dtype() == complex64 && name.ends_with(" Sum");
  if ((kind == "Scatter" || kind == "ScatterAxis") && out.itemsize() == 8 &&
      !complex_sum) {
    std::ostringstream msg;
    msg << "[" << kind << "::eval_gpu] Does not support " << out.dtype();
    throw std::invalid_argument(msg.str());
  }
}

void encode(array& a, std::vector<array>& outputs) {
  // Stands for the fence that MLX puts between streams.
  thread_local int last_stream = -1;
  int stream = a.primitive().stream().index;
  if (std::exchange(last_stream, stream) != stream) {
    metalsim::run_encoded_work();
  }
  struct Scope {
    Scope() {
      encoding = true;
    }
    ~Scope() {
      encoding = false;
    }
  } scope;
  if (is_custom_kernel(a.primitive())) {
    metalsim::encode_custom_kernel(a, outputs);
  } else {
    a.primitive().eval_gpu(a.inputs(), outputs);
  }
  // MLX holds the siblings and the inputs, but not one that became the output.
  for (auto& sibling : a.siblings()) {
    metalsim::hold_until_complete(sibling);
  }
  for (auto& in : a.inputs()) {
    if (in.data_shared_ptr() != a.data_shared_ptr()) {
      metalsim::hold_until_complete(in);
    }
  }
}

void run_on_cpu(array& a, std::vector<array>& outputs) {
  auto& p = a.primitive();
  metalsim::run_encoded_work();
  p.eval_cpu(a.inputs(), outputs);
  synchronize(p.stream());
  cpu::get_command_encoder(p.stream()).temporaries().clear();
}

void evaluate(array& a) {
  for (auto& in : a.inputs()) {
    in.wait();
  }
  auto& p = a.primitive();
  // Throws for a stream of another thread, as Metal's encoders do.
  cpu::get_command_encoder(p.stream());
  bool on_gpu = p.device() == Device::gpu;
  {
    // A tracer's inputs are needed again, so they must not be donated.
    auto undonatable = a.is_tracer() ? a.inputs() : std::vector<array>{};
    auto outputs = a.outputs();
    if (on_gpu && (!is_stock(p) || is_custom_kernel(p))) {
      encode(a, outputs);
    } else {
      if (on_gpu) {
        refuse_as_metal_would(a);
      }
      run_on_cpu(a, outputs);
    }
    for (auto& out : outputs) {
      out.set_status(array::Status::available);
    }
  }
  if (!a.is_tracer()) {
    a.detach();
  }
}

// Inputs before their users. Pointers, as a copied handle would stop donation.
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

// MLX makes all the outputs the inputs of one more node, on the stream of the
// first that is yet to run. On the GPU, that node refuses a float64 input.
void join_as_mlx_would(const std::vector<array>& outputs) {
  for (auto& out : outputs) {
    if (out.status() == array::Status::unscheduled && out.has_primitive()) {
      array joined({}, bool_, out.primitive_ptr(), outputs);
      return;
    }
  }
}

// Leaves to MLX a graph that is all on the CPU, or one that it will refuse: for
// a placeholder of mx.compile or mx.vmap, or for any tracer in an async_eval.
void evaluate_gpu_graph(std::vector<array>& outputs, bool is_async) {
  join_as_mlx_would(outputs);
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
  try {
    for (auto* node : nodes) {
      evaluate(*node);
    }
  } catch (...) {
    // As MLX does: arrays that are marked as evaluated must get their values.
    metalsim::run_encoded_work();
    throw;
  }
  metalsim::run_encoded_work();
}

} // namespace

allocator::Allocator& allocator::allocator() {
  static auto& dirty = *new DirtyAllocator(stock(allocator)());
  return dirty;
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
  static auto real = stock(new_stream);
  return Stream(real(Device::cpu).index, d);
}

Stream new_thread_unsafe_stream(Device d) {
  static auto real = stock(new_thread_unsafe_stream);
  return Stream(real(Device::cpu).index, d);
}

void synchronize(Stream s) {
  static auto real = stock<void(Stream)>(synchronize);
  real(Stream(s.index, Device::cpu));
}

void eval(std::vector<array> outputs) {
  static auto real = stock<void(std::vector<array>)>(eval);
  evaluate_gpu_graph(outputs, false);
  real(std::move(outputs));
}

void async_eval(std::vector<array> outputs) {
  static auto real = stock<void(std::vector<array>)>(async_eval);
  evaluate_gpu_graph(outputs, true);
  real(std::move(outputs));
}

} // namespace mlx::core
