#include "mlx_scatter64/backend/cpu/indexing/split.h"

#include <bit>
#include <numeric>

#include "mlx_scatter64/backend/cpu/runtime/threads.h"

namespace mlx_scatter64::cpu {

namespace {

// Estimates how many slots the indices are spread over, from the typical gap in
// a sorted sample. It is small if they repeat or ascend, and the slots are then
// mostly in the cache.
int64_t spread_of(std::vector<int64_t> sample) {
  std::adjacent_difference(sample.begin(), sample.end(), sample.begin());
  auto median = sample.begin() + sample.size() / 2;
  std::nth_element(sample.begin(), median, sample.end());
  // The mean gap between random points is about 1.5 times the median.
  return *median * std::ssize(sample) * 3 / 2;
}

} // namespace

std::vector<SlotRange> Split::ranges(const LoopNest& nest) const {
  auto sample = nest.sample();
  std::vector<SlotRange> ranges(1);
  if (sample.empty() || spread_of(sample) < least_spread) {
    return ranges;
  }
  for (int thread = 1; thread < threads; ++thread) {
    auto boundary = sample[sample.size() * thread / threads];
    if (boundary > ranges.back().begin) {
      ranges.back().end = boundary;
      ranges.push_back({boundary});
    }
  }
  return ranges;
}

void Split::for_each_piece(
    const LoopNest& nest,
    const std::function<void(const LoopNest&, int)>& run,
    const std::function<void()>& meanwhile) const {
  if (pieces == 1 && !meanwhile) {
    return run(nest, 0);
  }
  // The other task is the longest, so it goes first. With one thread it goes
  // last, when it may have less to do.
  int64_t other = meanwhile && threads > 1 ? 0 : pieces;
  parallel_for(
      pieces + bool(meanwhile), threads, [&](int64_t task, int thread) {
        auto piece = task - (task > other);
        task == other ? meanwhile()
                      : run(nest.slice(dimension, piece, pieces),
                            has_copy_per_piece ? piece : thread);
      });
}

void Split::for_each_share(
    const LoopNest& nest,
    const std::function<void(const LoopNest&, SlotRange)>& run) const {
  if (strategy != Strategy::Partitioned) {
    return for_each_piece(nest, [&](auto& piece, int) { run(piece, {}); });
  }
  auto shares = ranges(nest);
  parallel_for(shares.size(), threads, [&](int64_t number, int) {
    run(nest, shares[number]);
  });
}

Splitter::Splitter(
    const LoopNest& nest,
    int64_t slots,
    int64_t itemsize,
    StrategyRequest request)
    : nest_(nest),
      slots_(slots),
      itemsize_(itemsize),
      request_(request),
      threads_(thread_limit()) {
  if (!request.is_forced()) {
    threads_ = std::clamp<int64_t>(affordable_threads(), 1, threads_);
  }
}

Split Splitter::for_writes(int64_t Dim::* stride) const {
  return sliced(stride).value_or(Split{});
}

Split Splitter::for_scatter(Sharing sharing) const {
  if (sharing.total_bytes > 0) {
    if (auto split = fixed_copies(sharing.total_bytes); split.pieces > 1) {
      return split;
    }
  }
  auto split = sliced(&Dim::slot_stride);
  if (!split && !sharing.keeps_order) {
    split = privatized();
  }
  return (split ? split : partitioned(sharing.is_costly)).value_or(Split{});
}

// In a scan, each piece's updates all come after the last piece's.
Split Splitter::for_atomics(bool can_scan) const {
  if (auto split = sliced(&Dim::slot_stride); split || !can_scan) {
    return split.value_or(Split{});
  }
  auto& dims = nest_.layout().dims;
  auto outermost = std::ranges::find_if(
      dims, [](auto& dim) { return dim.size > 1 && dim.slot_stride == 0; });
  auto split = privatized();
  if (!split || outermost == dims.end() || outermost->size < 3) {
    return {};
  }
  split->dimension = outermost - dims.begin();
  split->pieces = std::min<int64_t>(split->threads + 1, outermost->size);
  split->threads = split->pieces - 1;
  return *split;
}

Split Splitter::fixed_pieces(int64_t most) const {
  int64_t pieces = std::bit_floor<uint64_t>(
      std::clamp<int64_t>(affordable_threads(), 1, most));
  auto split = by_updates(threads_, pieces);
  split.has_copy_per_piece = true;
  return split;
}

Split Splitter::fixed_copies(int64_t total_bytes) const {
  int64_t reuse = nest_.layout().update_count() / slots_;
  // Long rows are partitioned, unless they repay several copies.
  bool is_long = nest_.row().size >= tuning::kLongSummedRow;
  auto least = std::min(reuse, is_long ? 1 : tuning::kPrivateReuse);
  auto copies = std::min(
      {std::max(reuse / tuning::kFixedCopyReuse, least),
       tuning::kPrivateBytes / (slots_ * total_bytes) + 1,
       tuning::kMostFixedCopies});
  return fixed_pieces(std::max<int64_t>(copies, 1));
}

std::optional<Split> Splitter::sliced(int64_t Dim::* stride) const {
  auto& dims = nest_.layout().dims;
  bool is_allowed = threads_ > 1 && request_.allows(Strategy::Sliced);
  for (size_t d = 0; is_allowed && d < dims.size(); ++d) {
    int64_t bytes = dims[d].size * std::abs(dims[d].*stride) * itemsize_;
    auto least =
        d + 1 < dims.size() ? tuning::kSliceBytes : tuning::kRowSliceBytes;
    auto pieces = std::min(
        {dims[d].size,
         request_.is_forced() ? bytes : bytes / least,
         threads_ * tuning::kPiecesPerThread});
    if (pieces >= threads_) {
      return Split{Strategy::Sliced, threads_, d, pieces};
    }
  }
  return std::nullopt;
}

std::optional<Split> Splitter::privatized() const {
  auto reuse =
      has_long_rows() ? tuning::kPrivateRowReuse : tuning::kPrivateReuse;
  int64_t copies = nest_.layout().update_count() / (reuse * slots_);
  int threads =
      request_.is_forced() ? threads_ : std::min<int64_t>(threads_, copies + 1);
  if (threads == 1 || !request_.allows(Strategy::Privatized) ||
      slots_ * itemsize_ > tuning::kPrivateBytes) {
    return std::nullopt;
  }
  return by_updates(threads, threads * tuning::kPiecesPerThread);
}

std::optional<Split> Splitter::partitioned(bool is_costly) const {
  bool always_pays = request_.is_forced() || is_costly || has_long_rows();
  int64_t spread = always_pays ? 0 : tuning::kPartitionBytes / itemsize_;
  if (threads_ == 1 || !request_.allows(Strategy::Partitioned) ||
      slots_ < spread) {
    return std::nullopt;
  }
  return Split{
      .strategy = Strategy::Partitioned,
      .threads = threads_,
      .least_spread = spread};
}

Split Splitter::by_updates(int threads, int64_t pieces) const {
  auto& dims = nest_.layout().dims;
  auto longest = std::ranges::max_element(
      dims, {}, [](auto& dim) { return dim.is_indexed() ? dim.size : 1; });
  return {
      Strategy::Privatized,
      threads,
      size_t(longest - dims.begin()),
      std::min(longest->size, pieces)};
}

int64_t Splitter::affordable_threads() const {
  return nest_.step_count() / tuning::kStepsPerThread +
      nest_.layout().update_count() * itemsize_ / tuning::kBytesPerThread;
}

bool Splitter::has_long_rows() const {
  return nest_.row().size * itemsize_ >= tuning::kPartitionRowBytes;
}

} // namespace mlx_scatter64::cpu
