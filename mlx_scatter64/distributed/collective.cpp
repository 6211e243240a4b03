#include "mlx_scatter64/distributed/collective.h"

#include "mlx/distributed/ops.h"
#include "mlx/primitives.h"

namespace mlx_scatter64::distributed {

namespace {

// mx::eval cannot do this from inside a primitive. It would wait for the input
// to be signalled, which happens only when the outer evaluation ends.
mx::array run_now(const mx::array& node) {
  auto guard = while_waiting();
  auto outputs = node.outputs();
  node.primitive().eval_cpu(node.inputs(), outputs);
  mx::synchronize(node.primitive().stream());
  return node;
}

} // namespace

mx::array gather_now(const mx::array& own, const Ranks& ranks, mx::Stream s) {
  return run_now(mx::distributed::all_gather(own, ranks, collective_stream(s)));
}

mx::array sum_now(const mx::array& own, const Ranks& ranks, mx::Stream s) {
  return run_now(mx::distributed::all_sum(own, ranks, collective_stream(s)));
}

} // namespace mlx_scatter64::distributed
