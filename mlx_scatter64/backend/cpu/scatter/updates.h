// Reads a scatter's updates in the dtype of its result.

#pragma once

#include "mlx_scatter64/backend/cpu/indexing/loop_nest.h"

namespace mlx_scatter64::cpu {

/** The updates of one tile of a loop nest, and the buffer to pack them into. */
struct Tile {
  const LoopNest& whole;
  const LoopNest& nest;
  /** The tile's updates begin at offset `first` of `data`. */
  const std::byte* data;
  int64_t first;
  /** For each row, whether it will be read. If null, all will be. */
  const bool* is_wanted;
  std::byte* buffer;

  /** Calls `pack(row, updates, count, out)`. See Grid::for_each_run(). */
  template <typename From, typename To>
  void for_each_run(bool may_join, auto pack) const {
    auto width = nest.row().size;
    auto visit = [&](int64_t row, Strided<From> updates, int64_t count) {
      if (!is_wanted || is_wanted[row]) {
        pack(row, updates, count, reinterpret_cast<To*>(buffer) + row * width);
      }
    };
    updates_of<From>(whole, data, first)
        .for_each_run(nest.dim().size, width, may_join && !is_wanted, visit);
  }
};

class Updates {
 public:
  /** Fills a tile's buffer. */
  using Cast = std::function<void(const Tile&)>;

  /**
   * If `dtype` is not the array's own, it must be as widening.h allows. The
   * bits of `identity` replace an update that a loop nest's row mask skips.
   */
  Updates(const mx::array& array, mx::Dtype dtype, uint64_t identity = 0);

  /** Replaces the cast, for an array whose dtype is another. */
  void cast_by(Cast cast, uint64_t identity) {
    cast_ = std::move(cast);
    identity_ = identity;
  }

  /**
   * Calls `use` with `nest` and its updates. If those need a cast or a row
   * mask, it is called once for each tile, with a buffer that stays in the
   * cache. Updates outside `range` may then be left out of that.
   */
  void read(
      const LoopNest& nest,
      SlotRange range,
      const std::function<void(const LoopNest&, const std::byte*)>& use) const;

  bool needs_cast() const {
    return needs_cast_;
  }

  /** As they are stored, before any cast. */
  const std::byte* data() const {
    return data_;
  }

 private:
  const std::byte* data_;
  mx::Dtype dtype_;
  uint64_t identity_;
  bool needs_cast_;
  /** It only copies, if no cast is needed. */
  Cast cast_;
};

} // namespace mlx_scatter64::cpu
