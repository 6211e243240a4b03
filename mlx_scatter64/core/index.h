// An index after parsing: what it takes from each axis of the operand.

#pragma once

#include <algorithm>
#include <cstdint>
#include <variant>
#include <vector>

#include "mlx/array.h"

namespace mlx_scatter64 {

namespace mx = mlx::core;

// An entry holds what the user wrote, and no size. It is resolved against the
// operand's shape each time it is used, so a shapeless graph follows new ones.
namespace entry {

/** Python's slice, `:` by default. An absent bound is an int64 extreme. */
struct Slice {
  int64_t start = 0;
  int64_t stop = INT64_MAX;
  int64_t step = 1;

  bool operator==(const Slice&) const = default;
};

struct Int {
  int64_t value;

  bool operator==(const Int&) const = default;
};

/** The next of the index arrays. */
struct Array {
  bool operator==(const Array&) const = default;
};

/**
 * An axis whose coordinate is the update's own place along one dimension of the
 * index arrays, as in out[i, index[i, j]] = updates[i, j].
 */
struct Paired {
  /** Counted from the last as -1, so that vmap can add dimensions in front. */
  int index_dim;

  bool operator==(const Paired&) const = default;
};

/** `None`: an axis of size 1 that the operand does not have. */
struct NewAxis {
  bool operator==(const NewAxis&) const = default;
};

/** Such an axis, with an index array into it. */
struct IndexedNewAxis {
  bool operator==(const IndexedNewAxis&) const = default;
};

} // namespace entry

using Entry = std::variant<
    entry::Slice,
    entry::Int,
    entry::Array,
    entry::Paired,
    entry::NewAxis,
    entry::IndexedNewAxis>;

template <typename... Kinds>
bool is_one_of(const Entry& entry) {
  return (std::holds_alternative<Kinds>(entry) || ...);
}

inline bool takes_operand_axis(const Entry& entry) {
  return !is_one_of<entry::NewAxis, entry::IndexedNewAxis>(entry);
}

/**
 * An index without its arrays.
 *
 * The index arrays broadcast to one shape. The selection, which is what the
 * index selects, has a dimension for each Slice and NewAxis, with that shape
 * inserted at `index_dim`. Updates and masks broadcast to the selection.
 */
struct IndexSpec {
  /** From the first axis on. Any further axes are taken whole. */
  std::vector<Entry> entries;
  int index_dim = 0;

  size_t array_count() const {
    return std::ranges::count_if(
        entries, is_one_of<entry::Array, entry::IndexedNewAxis>);
  }

  /** How many dimensions of the selection do not come from index arrays. */
  int sliced_ndim(int operand_ndim) const {
    return operand_ndim - std::ranges::count_if(entries, takes_operand_axis) +
        std::ranges::count_if(entries, is_one_of<entry::Slice, entry::NewAxis>);
  }

  bool operator==(const IndexSpec&) const = default;
};

struct Index : IndexSpec {
  Index() = default;

  /** As in x[:, ..., indices], with the indices at `axis`, counted from 0. */
  Index(mx::array indices, unsigned axis = 0)
      : IndexSpec{std::vector<Entry>(axis), int(axis)},
        arrays{std::move(indices)} {
    entries.push_back(entry::Array{});
  }

  /** Integers, one for each Array and IndexedNewAxis. */
  std::vector<mx::array> arrays;
  /** Up to two arrays of bools, which skip an update where they are false. */
  std::vector<mx::array> masks;
};

} // namespace mlx_scatter64
