// Evaluates the primitives of keys.h and nonzero.h on the GPU.

#include "mlx_scatter64/backend/metal/planner/keys.h"

#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/metal/encoder.h"

namespace mlx_scatter64 {

namespace {

using Arrays = std::vector<mx::array>;

// Kernels load an input in pieces of `unit` bytes.
void run(
    const metal::Plan& plan,
    Arrays inputs,
    size_t unit,
    Arrays& outputs,
    mx::Stream stream) {
  for (auto& in : inputs) {
    if (!in.flags().row_contiguous || in.offset() % unit != 0) {
      in = metal::contiguous_copy(in, stream);
    }
  }
  for (auto& out : outputs) {
    out.set_data(allocate(out.nbytes()));
  }
  metal::encode(plan, std::move(inputs), outputs, stream);
}

// A key of two words is loaded at once, even if it is two columns.
size_t key_unit(const mx::array& keys) {
  return key_bytes(keys) == sizeof(uint64_t) ? sizeof(uint64_t)
                                             : keys.itemsize();
}

} // namespace

void Group::eval_gpu(const Arrays& inputs, Arrays& outputs) {
  auto& keys = inputs[kKeys];
  run(metal::plan_group(keys, spec_),
      inputs,
      key_unit(keys),
      outputs,
      stream());
}

void Lookup::eval_gpu(const Arrays& inputs, Arrays& outputs) {
  auto plan = metal::plan_lookup(inputs[kKeys], inputs[kQueries]);
  run(plan, inputs, key_unit(inputs[kKeys]), outputs, stream());
}

void MarkNonzero::eval_gpu(const Arrays& inputs, Arrays& outputs) {
  auto& x = inputs[0];
  run(metal::plan_marks(x, spec_), inputs, x.itemsize(), outputs, stream());
}

void ListMarked::eval_gpu(const Arrays& inputs, Arrays& outputs) {
  auto& marks = inputs[0];
  run(metal::plan_lists(marks, spec_),
      inputs,
      marks.itemsize(),
      outputs,
      stream());
}

} // namespace mlx_scatter64
