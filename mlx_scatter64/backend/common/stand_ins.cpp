#include "mlx_scatter64/backend/common/stand_ins.h"

#include <list>
#include <mutex>

#include "mlx/backend/common/utils.h"
#include "mlx/primitives.h"
#include "mlx_scatter64/core/compat.h"

namespace mlx_scatter64 {

namespace {

struct Hold {
  /** It shares the buffer, and nothing else refers to it. */
  mx::array real;
  mx::Stream stream;
  const void* stand_in_data = nullptr;
};

struct Holds {
  std::mutex mutex;
  std::list<Hold> list;
};

// Never destroyed, as a stream may free a stand-in while the process exits.
Holds& holds() {
  static auto* instance = new Holds;
  return *instance;
}

mx::array without_buffer(const mx::array& like) {
  return {like.shape(), like.dtype(), nullptr, {}};
}

void end_hold(std::list<Hold>::iterator hold) {
  std::optional<mx::array> last_owner;
  std::lock_guard lock(holds().mutex);
  // The reference is dropped under the lock, or is_donatable() could count one
  // that is no longer in the list. The last reference is the exception: freeing
  // another library's buffer can wait for Python, so it happens after the lock.
  if (hold->real.data_shared_ptr().use_count() == 1) {
    last_owner = std::move(hold->real);
  }
  holds().list.erase(hold);
}

mx::array stand_in_for(const mx::array& a, mx::Stream stream) {
  auto real = without_buffer(a);
  real.copy_shared_buffer(a);
  std::lock_guard lock(holds().mutex);
  auto& list = holds().list;
  auto hold = list.insert(list.end(), {std::move(real), stream});
  auto stand_in = compat::with_deleter(a, [hold](auto) { end_hold(hold); });
  hold->stand_in_data = stand_in.data_shared_ptr().get();
  return stand_in;
}

// Each output of a node has its own list of the inputs.
void replace_input(Arrays& outputs, int n, const mx::array& replacement) {
  for (auto& out : outputs) {
    out.inputs()[n] = replacement;
  }
}

} // namespace

// Except for a tracer, MLX drops a node's inputs as soon as it is evaluated.
void stand_in_for_inputs(Arrays& outputs, const std::vector<int>& inputs) {
  auto& out = outputs[0];
  if (out.is_tracer()) {
    return;
  }
  for (int n : inputs) {
    replace_input(
        outputs, n, stand_in_for(out.inputs()[n], out.primitive().stream()));
  }
}

void stand_in_for_outputs(Arrays& outputs, int count) {
  if (outputs.size() == 1 || outputs[0].is_tracer()) {
    return;
  }
  for (int n = 0; n < count; ++n) {
    auto& out = outputs[n];
    auto stand_in = stand_in_for(out, out.primitive().stream());
    if (out.inputs()[n].data_shared_ptr() == out.data_shared_ptr()) {
      replace_input(outputs, n, stand_in);
    }
    out.copy_shared_buffer(stand_in);
  }
}

void share_real_buffer(const mx::array& in, mx::array& out) {
  std::lock_guard lock(holds().mutex);
  auto& list = holds().list;
  const void* data = in.data_shared_ptr().get();
  auto hold = std::ranges::find(list, data, &Hold::stand_in_data);
  out.copy_shared_buffer(hold == list.end() ? in : hold->real);
}

bool is_donatable(const Arrays& inputs, Arrays& outputs, int n) {
  auto& in = inputs[n];
  auto stream = outputs[n].primitive().stream();
  std::lock_guard lock(holds().mutex);
  // What refers to the input, but will not read it after this node has written.
  std::vector<mx::array*> on_stream, in_siblings;
  for (auto& hold : holds().list) {
    if (hold.stream == stream &&
        hold.real.data_shared_ptr() == in.data_shared_ptr()) {
      on_stream.push_back(&hold.real);
    }
  }
  for (auto& out : outputs) {
    if (&out.inputs() != &inputs) {
      in_siblings.push_back(&out.inputs()[n]);
    }
  }
  // MLX only counts references, so those are put aside while it does.
  for (auto* references : {&on_stream, &in_siblings}) {
    for (auto* reference : *references) {
      *reference = without_buffer(*reference);
    }
  }
  bool is_free = mx::is_donatable(in, outputs[n]);
  for (auto* real : on_stream) {
    real->copy_shared_buffer(in);
  }
  for (auto* reference : in_siblings) {
    *reference = in;
  }
  return is_free;
}

} // namespace mlx_scatter64
