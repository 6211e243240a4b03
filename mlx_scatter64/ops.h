// The public interface. docs/reference/cpp.md describes it.
//
// Each op checks its arguments, and adds its nodes to MLX's graph. A bad
// argument throws std::invalid_argument, or std::out_of_range if it is an
// integer index.

#pragma once

#include "kernels/shared/reduction_table.h"
#include "mlx/utils.h"
#include "mlx_scatter64/core/index.h"
#include "mlx_scatter64/core/options.h"

namespace mlx_scatter64 {

/** A copy of `x`, with the updates reduced into x[index]. */
mx::array scatter(
    const mx::array& x,
    Index index,
    const mx::array& updates,
    Reduction reduction,
    Options options = {},
    mx::StreamOrDevice s = {});

/** x[index], with `fill_value` for what is dropped or masked out. */
mx::array gather(
    const mx::array& x,
    Index index,
    const mx::array& fill_value,
    Options options = {},
    mx::StreamOrDevice s = {});

/**
 * A scatter of integers that also returns the old values. Those are what each
 * update's slot held just before it, if the updates ran one by one in row-major
 * order. The old value of a dropped update is 0.
 */
std::pair<mx::array, mx::array> atomic(
    const mx::array& x,
    Index index,
    const mx::array& updates,
    Reduction reduction,
    Options options = {},
    mx::StreamOrDevice s = {});

/** An atomic Set that applies only where the old value is as expected. */
std::pair<mx::array, mx::array> compare_and_swap(
    const mx::array& x,
    Index index,
    const mx::array& updates,
    const mx::array& expected,
    Options options = {},
    mx::StreamOrDevice s = {});

/**
 * Adds the updates to `x`, and divides each slot by its number of terms. Floats
 * are rounded once. Integers round down, and their sums cannot overflow.
 */
mx::array scatter_mean(
    const mx::array& x,
    Index index,
    const mx::array& updates,
    Options options = {},
    mx::StreamOrDevice s = {});

// In these, `index` leads from each element of `data` to its segment, which is
// a slot in an array of `shape`.

/**
 * For each segment, the number of its first greatest element among all that the
 * index could send there, as int64. A NaN wins, and an empty segment gives -1.
 */
mx::array segment_argmax(
    const mx::array& data,
    Index index,
    const mx::Shape& shape,
    Options options = {},
    mx::StreamOrDevice s = {});

mx::array segment_argmin(
    const mx::array& data,
    Index index,
    const mx::Shape& shape,
    Options options = {},
    mx::StreamOrDevice s = {});

/** The softmax of floats within each segment. A dropped element gives 0. */
mx::array segment_softmax(
    const mx::array& data,
    Index index,
    const mx::Shape& shape,
    Options options = {},
    mx::StreamOrDevice s = {});

/**
 * The int32 rows in a stable order of their keys, with NaN last. Each array is
 * a column, or a matrix of several, of any real dtype. The first column is the
 * most significant. `descending` has one value, or one for each column.
 */
mx::array argsort(
    const std::vector<mx::array>& keys,
    std::vector<bool> descending = {false},
    mx::StreamOrDevice s = {});

// A matrix of keys has one key in each row. Its columns are integers of 32 or
// 64 bits. Every result is int32.

struct Groups {
  /** The group of each key. */
  mx::array ids;
  /** The first row of each group, cut or padded with -1 to the wanted size. */
  mx::array first;
  mx::array count;
};

/** Numbers the distinct keys, in ascending order or in that of first
 * appearance. */
Groups group(
    const mx::array& keys,
    int size,
    bool sort = false,
    mx::StreamOrDevice s = {});

/**
 * The first row of `keys` that equals each query, or -1. `queries` has the same
 * dtype and last axis, and any other axes.
 */
mx::array lookup(
    const mx::array& keys,
    const mx::array& queries,
    mx::StreamOrDevice s = {});

} // namespace mlx_scatter64
