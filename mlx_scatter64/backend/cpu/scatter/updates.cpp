#include "mlx_scatter64/backend/cpu/scatter/updates.h"

#include "mlx/dtype_utils.h"
#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/indexing/loops.h"

namespace mlx_scatter64::cpu {

namespace {

template <typename From, typename To>
void cast_tile(const Tile& tile) {
  tile.for_each_run<From, To>(true, [](auto, auto run, auto count, To* out) {
    if (run.stride == 0) {
      fill_elements(out, count, static_cast<To>(run[0]));
    } else {
      for_each_element(run, count, [out](int64_t i, From update) {
        out[i] = static_cast<To>(update);
      });
    }
  });
}

} // namespace

Updates::Updates(const mx::array& array, mx::Dtype dtype, uint64_t identity)
    : data_(data_of(array)),
      dtype_(dtype),
      identity_(identity),
      needs_cast_(array.dtype() != dtype) {
  if (!needs_cast_) {
    with_bits(dtype, [&]<typename T>(T) { cast_ = cast_tile<T, T>; });
    return;
  }
  // A bool is read as its byte, since a view may hold any value there.
  auto own = array.dtype() == mx::bool_ ? mx::uint8 : array.dtype();
  mx::dispatch_all_types(own, [&](auto tag) {
    using From = MLX_GET_TYPE(tag);
    if constexpr (sizeof(From) < 8 && !std::is_same_v<From, bool>) {
      if (mx::issubdtype(dtype, mx::floating)) {
        cast_ = dtype.size() == 4 ? cast_tile<From, float>
                                  : cast_tile<From, double>;
      } else if constexpr (std::is_integral_v<From>) {
        cast_ = dtype.size() == 4 ? cast_tile<From, uint32_t>
                                  : cast_tile<From, uint64_t>;
      }
    }
  });
}

void Updates::read(
    const LoopNest& nest,
    SlotRange range,
    const std::function<void(const LoopNest&, const std::byte*)>& use) const {
  if (!needs_cast_ && !nest.has_row_mask()) {
    return use(nest, data_);
  }
  alignas(kVectorBytes) std::byte buffer[tuning::kTile * sizeof(uint64_t)];
  nest.for_each_tile(tuning::kTile, [&](const LoopNest& tile, int64_t first) {
    // In a partition, most rows are for other threads.
    bool skips_rows =
        range != SlotRange{} && tile.row().size >= tuning::kSkippedRow;
    bool is_wanted[tuning::kTile / tuning::kSkippedRow];
    if (skips_rows) {
      tile.for_each_block([&, next = is_wanted](const Block& block) mutable {
        for (auto slot : std::span(block.slots, block.count)) {
          *next++ = range.owns(slot);
        }
      });
    }
    cast_({nest, tile, data_, first, skips_rows ? is_wanted : nullptr, buffer});
    if (nest.has_row_mask()) {
      with_bits(dtype_, [&]<typename T>(T) {
        auto width = tile.row().size;
        fill_masked_out<T>(
            reinterpret_cast<T*>(buffer),
            width,
            tile.dim().size,
            width,
            tile.row_mask(tile.start()),
            identity_);
      });
    }
    use(tile, buffer);
  });
}

} // namespace mlx_scatter64::cpu
