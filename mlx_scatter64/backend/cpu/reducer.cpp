#include "mlx_scatter64/backend/cpu/reducer.h"

#include "mlx_scatter64/backend/cpu/functors.h"
#include "mlx_scatter64/backend/cpu/reduce.h"

namespace mlx_scatter64::cpu {

namespace {

template <typename Op, typename T>
void clear(std::byte* copy, int64_t count) {
  std::fill_n(reinterpret_cast<T*>(copy), count, Op::template identity<T>());
}

template <typename Op, typename T>
void merge(const std::byte* copy, int64_t count, std::byte* out) {
  reduce_row<Op>(reinterpret_cast<T*>(out), 1, Strided<T>(copy, 0, 1), count);
}

} // namespace

Reducer reducer_for(Reduction reduction, mx::Dtype dtype) {
  Reducer reducer;
  with_functor(reduction, dtype, [&]<typename Op, typename T>(Op, T) {
    reducer.reduce = reduce<Op, T>;
    if constexpr (requires { Op::template identity<T>(); }) {
      reducer.clear = clear<Op, T>;
      reducer.merge = merge<typename Op::Merge, T>;
    }
  });
  return reducer;
}

} // namespace mlx_scatter64::cpu
