// A hash table that numbers slots from 0, in the order in which they are added.

#pragma once

#include <vector>

#include "mlx_scatter64/backend/cpu/runtime/hash.h"

namespace mlx_scatter64::cpu {

class SlotNumbers {
 public:
  /** In the order of their numbers. */
  const std::vector<int64_t>& slots() const {
    return slots_;
  }

  int64_t find_or_add(int64_t slot) {
    auto& number = numbers_[entry_of(slot)];
    if (number != kAbsent) {
      return number;
    }
    number = slots_.size();
    slots_.push_back(slot);
    // A search seldom goes past its first entry in a table that is mostly free.
    if (slots_.size() * 4 > numbers_.size()) {
      grow();
    }
    return slots_.size() - 1;
  }

 private:
  static constexpr int64_t kAbsent = -1;

  // The entry that has the slot, or else the one where it would go.
  size_t entry_of(int64_t slot) const {
    auto entry = hash_(slot);
    while (numbers_[entry] != kAbsent && slots_[numbers_[entry]] != slot) {
      entry = (entry + 1) & (numbers_.size() - 1);
    }
    return entry;
  }

  void grow() {
    numbers_.assign(size_t{1} << ++hash_.bits, kAbsent);
    for (size_t number = 0; number < slots_.size(); ++number) {
      numbers_[entry_of(slots_[number])] = number;
    }
  }

  std::vector<int64_t> slots_;
  SlotHash hash_{6};
  std::vector<int64_t> numbers_ = std::vector(size_t{1} << hash_.bits, kAbsent);
};

} // namespace mlx_scatter64::cpu
