#include "mlx_scatter64/backend/cpu/split.h"

#include <bit>
#include <numeric>
#include <optional>

#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/cpu/ordered.h"
#include "mlx_scatter64/backend/cpu/sums.h"
#include "mlx_scatter64/backend/cpu/threads.h"

namespace mlx_scatter64::cpu {

namespace {

// Each method gives a split by one strategy, if that is possible and either
// pays or is forced.
class Splitter {
 public:
  Splitter(const Job& job, const mx::array& out, bool is_forced)
      : job_(job), out_(out), is_forced_(is_forced), threads_(thread_limit()) {
    if (!is_forced) {
      threads_ = std::clamp<int64_t>(affordable_threads(), 1, threads_);
    }
  }

  bool has_workers() const {
    return threads_ > 1;
  }

  // Along a dimension whose steps write different elements.
  std::optional<Split> sliced(int64_t Dim::* stride) const {
    auto& dims = job_.layout().dims;
    for (size_t d = 0; d < dims.size(); ++d) {
      int64_t bytes =
          dims[d].size * std::abs(dims[d].*stride) * out_.itemsize();
      auto least =
          d + 1 < dims.size() ? tuning::kSliceBytes : tuning::kRowSliceBytes;
      auto pieces = std::min(
          {dims[d].size,
           is_forced_ ? bytes : bytes / least,
           threads_ * tuning::kPiecesPerThread});
      if (pieces >= threads_) {
        return Split{Strategy::Sliced, threads_, d, pieces};
      }
    }
    return std::nullopt;
  }

  std::optional<Split> privatized() const {
    auto reuse =
        has_long_rows() ? tuning::kPrivateRowReuse : tuning::kPrivateReuse;
    int64_t copies = job_.layout().update_count() / (reuse * out_.size());
    int threads =
        is_forced_ ? threads_ : std::min<int64_t>(threads_, copies + 1);
    if (threads == 1 || out_.nbytes() > tuning::kPrivateBytes) {
      return std::nullopt;
    }
    return by_updates(threads, threads * tuning::kPiecesPerThread);
  }

  Split fixed_pieces(int64_t most) const {
    int64_t pieces = std::bit_floor<uint64_t>(
        std::clamp<int64_t>(affordable_threads(), 1, most));
    return by_updates(std::min<int>(threads_, pieces), pieces);
  }

  // Like privatized(), but each piece's updates all come after the last
  // piece's, as old values require.
  std::optional<Split> consecutive() const {
    auto& dims = job_.layout().dims;
    auto outermost = std::find_if(dims.begin(), dims.end(), [](auto& dim) {
      return dim.size > 1 && dim.slot_stride == 0;
    });
    auto split = privatized();
    if (!split || outermost == dims.end() || outermost->size < 3) {
      return std::nullopt;
    }
    split->dimension = outermost - dims.begin();
    split->pieces = std::min<int64_t>(split->threads + 1, outermost->size);
    split->threads = split->pieces - 1;
    return split;
  }

  // It always pays if an update `is_costly` beside the reading of its index.
  std::optional<Split> partitioned(bool is_costly) const {
    size_t spread = is_forced_ || is_costly || has_long_rows()
        ? 0
        : tuning::kPartitionBytes / out_.itemsize();
    if (out_.size() < spread) {
      return std::nullopt;
    }
    return Split{
        .strategy = Strategy::Partitioned,
        .threads = threads_,
        .least_spread = int64_t(spread)};
  }

 private:
  int64_t affordable_threads() const {
    return job_.step_count() / tuning::kStepsPerThread +
        job_.step_count() * row_bytes() / tuning::kBytesPerThread;
  }

  // Into up to `pieces`, along the longest indexed dimension.
  Split by_updates(int threads, int64_t pieces) const {
    auto& dims = job_.layout().dims;
    auto indexed_size = [](auto& dim) {
      return dim.is_indexed() ? dim.size : 1;
    };
    auto longest =
        std::max_element(dims.begin(), dims.end(), [&](auto& a, auto& b) {
          return indexed_size(a) < indexed_size(b);
        });
    return {
        Strategy::Privatized,
        threads,
        static_cast<size_t>(longest - dims.begin()),
        std::min(longest->size, pieces)};
  }

  int64_t row_bytes() const {
    return job_.row().size * out_.itemsize();
  }

  bool has_long_rows() const {
    return row_bytes() >= tuning::kPartitionRowBytes;
  }

  const Job& job_;
  const mx::array& out_;
  bool is_forced_;
  int threads_;
};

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

Split choose_split(
    const Job& job,
    const mx::array& out,
    const CallSpec& spec,
    StrategyRequest request) {
  auto encoding = encoding_of(out.dtype());
  Splitter splitter(job, out, request.is_forced());
  auto method = sum_method(job, out.dtype(), spec);
  bool has_totals =
      method == SumMethod::Wide || method == SumMethod::IntegerMean;
  if (has_totals) {
    auto bytes = total_bytes(method, out.dtype());
    auto split =
        splitter.fixed_pieces(most_fixed_copies(job, out.size(), bytes));
    if (split.pieces > 1) {
      return split;
    }
  }
  if (!splitter.has_workers() || runs_in_order(job, out.dtype(), spec)) {
    return {};
  }
  std::optional<Split> split;
  if (request.allows(Strategy::Sliced)) {
    split = splitter.sliced(&Dim::slot_stride);
  }
  if (spec.returns_old_values()) {
    split =
        split || spec.is_compare_and_swap() ? split : splitter.consecutive();
    return split.value_or(Split{});
  }
  if (!split && request.allows(Strategy::Privatized) && !has_totals &&
      !depends_on_order(spec.reduction, encoding)) {
    split = splitter.privatized();
  }
  if (!split && request.allows(Strategy::Partitioned)) {
    split = splitter.partitioned(method == SumMethod::FixedPoint);
  }
  return split.value_or(Split{});
}

} // namespace

std::vector<SlotRange> Split::ranges(const Job& job) const {
  auto sample = job.sample();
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
    const Job& job,
    const std::function<void(const Job&, int)>& run) const {
  if (pieces == 1) {
    return run(job, 0);
  }
  parallel_for(pieces, threads, [&](int64_t piece, int thread) {
    run(job.slice(dimension, piece, pieces), thread);
  });
}

void Split::for_each_share(
    const Job& job,
    const std::function<void(const Job&, SlotRange)>& run) const {
  if (strategy != Strategy::Partitioned) {
    return for_each_piece(job, [&](auto& piece, int) { run(piece, {}); });
  }
  auto shares = ranges(job);
  parallel_for(shares.size(), threads, [&](int64_t number, int) {
    run(job, shares[number]);
  });
}

Split split_writes(
    const Job& job,
    const mx::array& out,
    int64_t Dim::* stride) {
  Splitter splitter(job, out, false);
  return splitter.has_workers() ? splitter.sliced(stride).value_or(Split{})
                                : Split{};
}

Split fixed_pieces(const Job& job, const mx::array& out) {
  return Splitter(job, out, false).fixed_pieces(tuning::kMostFixedCopies);
}

int64_t most_fixed_copies(const Job& job, int64_t slots, int64_t total_bytes) {
  int64_t reuse = job.layout().update_count() / slots;
  // Long rows are partitioned, unless they repay several copies.
  bool has_long_rows = job.row().size >= tuning::kLongSummedRow;
  auto least = std::min(reuse, has_long_rows ? 1 : tuning::kPrivateReuse);
  auto copies = std::min(
      {std::max(reuse / tuning::kFixedCopyReuse, least),
       tuning::kPrivateBytes / (slots * total_bytes) + 1,
       tuning::kMostFixedCopies});
  return std::bit_floor<uint64_t>(std::max<int64_t>(copies, 1));
}

Split split_scatter(
    const Job& job,
    const mx::array& out,
    const CallSpec& spec,
    StrategyRequest request) {
  auto split = choose_split(job, out, spec, request);
  request.check(split.strategy);
  return split;
}

} // namespace mlx_scatter64::cpu
