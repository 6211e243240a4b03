#include "mlx_scatter64/distributed/collective.h"

#include <cstring>
#include <random>

#include "mlx/distributed/distributed_impl.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/core/errors.h"

namespace mlx_scatter64::distributed {

namespace {

using mx::distributed::detail::GroupImpl;

// Before a gather, its output is given a *canary* at the end of each row, and
// once in every page before that. Any that is still there afterwards marks data
// that never came. This does not depend on the data, so a fault that all ranks
// have is an error on all of them.
constexpr int64_t kCanarySpacing = 4096;

// Random, so that no user's data can be expected to hold it.
uint64_t canary() {
  static const uint64_t value = [] {
    std::random_device device;
    return std::uniform_int_distribution<uint64_t>()(device);
  }();
  return value;
}

template <typename Visit>
void for_each_canary(mx::array& all, Visit visit) {
  int64_t row_bytes = all.nbytes() / all.shape(0);
  for (int rank = 0; rank < all.shape(0); ++rank) {
    auto* row = all.data<char>() + rank * row_bytes;
    for (int64_t at = row_bytes - sizeof(uint64_t); at >= 0;
         at -= kCanarySpacing) {
      visit(row + at, rank);
    }
  }
}

mx::array allocated(mx::Shape shape, mx::Dtype dtype) {
  mx::array result(std::move(shape), dtype, nullptr, {});
  allocate_output(result);
  result.set_status(mx::array::available);
  return result;
}

// mx::eval cannot run a collective from inside a primitive. It would wait for
// the input to be signalled, which happens only when the outer evaluation ends.
void run_now(
    void (GroupImpl::*collective)(const mx::array&, mx::array&, mx::Stream),
    const mx::array& own,
    mx::array& result,
    const Ranks& ranks,
    mx::Stream s) {
  auto guard = while_waiting();
  (*ranks.raw_group().*collective)(own, result, collective_stream(s));
  mx::synchronize(collective_stream(s));
}

} // namespace

mx::array gather_now(
    std::string_view op,
    const mx::array& own,
    const Ranks& ranks,
    mx::Stream s) {
  auto shape = own.shape();
  shape.insert(shape.begin(), ranks.size());
  auto all = allocated(std::move(shape), own.dtype());
  auto mark = canary();
  for_each_canary(
      all, [&](char* at, int) { std::memcpy(at, &mark, sizeof(mark)); });
  run_now(&GroupImpl::all_gather, own, all, ranks, s);
  for_each_canary(all, [&](char* at, int rank) {
    if (std::memcmp(at, &mark, sizeof(mark)) == 0) {
      throw std::runtime_error(text_of(
          "[",
          op,
          "] MLX's all_gather lost part of what rank ",
          rank,
          " sent. Upgrade MLX, or use another backend."));
    }
  });
  return all;
}

mx::array sum_now(const mx::array& own, const Ranks& ranks, mx::Stream s) {
  auto sum = allocated(own.shape(), own.dtype());
  run_now(&GroupImpl::all_sum, own, sum, ranks, s);
  return sum;
}

} // namespace mlx_scatter64::distributed
