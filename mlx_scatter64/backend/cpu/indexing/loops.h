// The inner loops of the CPU backend.

#pragma once

#include <algorithm>

#include "mlx_scatter64/backend/cpu/indexing/prefetch.h"
#include "mlx_scatter64/backend/cpu/runtime/vectors.h"

namespace mlx_scatter64::cpu {

/** Calls `visit(i, elements[i])` for each i, in vectors if it can. */
template <typename T>
void for_each_element(Strided<T> elements, int64_t count, auto visit) {
  auto loop = [=](int64_t stride) {
    Strided<T> run(elements.data, 0, stride);
    for (int64_t i = 0; i < count; ++i) {
      visit(i, run[i]);
    }
  };
  if (kHasVectors && elements.stride == 1) {
    with_vectors([=] { loop(1); });
  } else {
    loop(elements.stride);
  }
}

template <typename T>
void fill_elements(T* out, int64_t count, T value) {
  auto loop = [=] { std::fill_n(out, count, value); };
  with_any_vectors(loop);
}

/** Puts `fill` where the mask is false, in rows that begin `pitch` apart. */
template <typename T>
void fill_masked_out(
    T* rows,
    int64_t pitch,
    int64_t height,
    int64_t width,
    Grid<uint8_t> mask,
    T fill) {
  mask.for_each_run(
      height, width, pitch == width, [=](auto row, auto run, auto count) {
        auto* out = rows + row * pitch;
        for_each_element(run, count, [=](int64_t i, uint8_t is_kept) {
          // In arithmetic, as a conditional store would not vectorise.
          out[i] ^= (out[i] ^ fill) & -T{is_kept == 0};
        });
      });
}

// In these loops, T is the type of a slot and U that of an update. A functor
// that takes a float16 must also take a float32 in its place.

template <typename Op, typename U, int64_t size, typename T>
SCATTER64_INLINE void reduce_chunk(
    T* __restrict out,
    const void* __restrict data) {
  if constexpr (kNeedsF16C<U>) {
    reduce_chunk<Op, float, size>(out, Widened<U, size>(data).values);
  } else if constexpr (kNeedsF16C<T>) {
    Widened<T, size> slots(out);
    reduce_chunk<Op, U, size>(slots.values, data);
    slots.store(out);
  } else {
    Strided<U> updates(static_cast<const std::byte*>(data), 0, 1);
    // GCC would otherwise unroll the loop instead of vectorising it.
#pragma GCC unroll 1
    for (int64_t i = 0; i < size; ++i) {
      out[i] = Op{}(out[i], updates[i]);
    }
  }
}

/** How many updates one vector takes. */
template <typename T, typename U>
constexpr int64_t kLanes = kVectorBytes /
    (kNeedsF16C<T> || kNeedsF16C<U> ? sizeof(float)
                                    : std::min(sizeof(T), sizeof(U)));

/** For adjacent slots and updates. Call it only within with_vectors(). */
template <typename Op, typename U, typename T>
SCATTER64_INLINE void
reduce_adjacent(T* out, const std::byte* data, int64_t count) {
  for_each_chunk<kLanes<T, U>>(count, [=](int64_t at, auto size) {
    reduce_chunk<Op, U, size.value>(out + at, data + at * sizeof(U));
  });
}

/** For any strides. */
template <typename Op, typename T, typename U>
void reduce_strided(
    T* __restrict out,
    int64_t out_stride,
    Strided<U> updates,
    int64_t count) {
  if (out_stride == 1 && updates.stride == 0 && count > 0) {
    U update = updates[0];
    for (int64_t i = 0; i < count; ++i) {
      out[i] = Op{}(out[i], update);
    }
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    out[i * out_stride] = Op{}(out[i * out_stride], updates[i]);
  }
}

template <typename Op, typename T, typename U>
void reduce_row(T* out, int64_t out_stride, Strided<U> updates, int64_t count) {
  if (kHasVectors && out_stride == 1 && updates.stride == 1) {
    with_vectors([=] { reduce_adjacent<Op, U>(out, updates.data, count); });
  } else {
    reduce_strided<Op>(out, out_stride, updates, count);
  }
}

template <typename T>
void add_each(T* into, const T* from, int64_t count) {
  reduce_row<std::plus<>>(into, 1, adjacent(from), count);
}

template <typename Op, typename U, typename T>
void reduce_slots(
    T* out,
    const std::byte* source,
    std::span<const Target> targets,
    bool misses_cache) {
  pipeline(
      targets,
      misses_cache ? tuning::kSlotsAhead : 0,
      [=](Target to) { prefetch<T, true>(out, to.slot); },
      [=](Target to) {
        out[to.slot] = Op{}(out[to.slot], Strided<U>(source, to.update, 0)[0]);
      });
}

template <typename Op, typename U, typename T>
void reduce_rows(
    T* out,
    const std::byte* source,
    std::span<const Target> targets,
    const Dim& row) {
  auto size = row.size;
  auto update_stride = row.update_stride;
  auto slot_stride = row.slot_stride;
  RowPrefetch<T> slots(size, slot_stride);
  RowPrefetch<U> updates(size, update_stride);
  auto ahead = update_stride == 1 ? updates.rows_ahead() : slots.rows_ahead();
  auto fetch = [=](int64_t i) {
    slots.template fetch<true>(out, targets[i].slot);
    updates.template fetch<false>(source, targets[i].update);
  };
  auto for_each_row = [=](auto apply) {
    pipeline_rows(targets.size(), ahead, fetch, [=](int64_t i) {
      auto to = targets[i];
      apply(out + to.slot, Strided<U>(source, to.update, update_stride));
    });
  };
  if (kHasVectors && slot_stride == 1 && update_stride == 1) {
    with_vectors([=] {
      for_each_row([=](T* into, Strided<U> from) {
        reduce_adjacent<Op, U>(into, from.data, size);
      });
    });
  } else {
    for_each_row([=](T* into, Strided<U> from) {
      reduce_strided<Op>(into, slot_stride, from, size);
    });
  }
}

} // namespace mlx_scatter64::cpu
