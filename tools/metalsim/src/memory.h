// Tracks a buffer, or one threadgroup's memory, to find uninitialised reads and
// races: which bytes hold a value, and who has accessed them since the last
// barrier.

#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "metalsim/shader/abi.h"

namespace metalsim {

struct Dispatch;

/** Two accesses can race unless both are kRead, or both are kAtomic. */
enum AccessKind : uint8_t { kRead = 1, kWrite = 2, kAtomic = 4 };

struct Accessor {
  uint32_t group;
  // How many barriers on this address space the threadgroup has passed.
  uint32_t epoch;
  uint16_t thread;
};

struct Race {
  // The AccessKind bits of the earlier accesses, or 0 if there is no race.
  unsigned kinds = 0;
  bool is_other_group = false;
};

class Memory {
 public:
  Memory(Address begin, size_t size, bool is_written);

  bool contains(Address address, size_t size) const {
    return address >= begin_ && address + size <= begin_ + size_;
  }

  Address begin() const {
    return begin_;
  }

  bool is_written(Address address, size_t size) const;
  void mark_written(Address address, size_t size);

  /** Records an access, and returns its race with an earlier one, if any. */
  Race record(
      Address address,
      size_t size,
      AccessKind kind,
      const Accessor& accessor);

  /** Called at a barrier between dispatches, which no race can cross. */
  void forget_accesses();

  // Whether any dispatch since that barrier can write here. If none can,
  // nothing can race. If one can, only a single dispatch may access this
  // memory, and `dispatch` is the one that has.
  bool is_writable = false;
  const Dispatch* dispatch = nullptr;

 private:
  // Invariant: the accesses recorded here do not race. So once there are
  // accesses from several threadgroups, or from several threads in one epoch,
  // they are all of one kind, and it no longer matters who made them.
  struct History {
    Accessor accessor;
    uint8_t kinds;
    uint8_t kinds_in_epoch;

    Race record(AccessKind kind, const Accessor& next);
  };

  struct Free {
    size_t mapped_bytes;
    void operator()(void* block) const;
  };
  // Zeroed lazily by the system, so pages that are never touched cost nothing.
  template <typename T>
  using ZeroedArray = std::unique_ptr<T[], Free>;
  template <typename T>
  static ZeroedArray<T> zeroed(size_t count);

  void keep_history_by_byte();

  Address begin_;
  size_t size_;
  // Null if every byte is written.
  ZeroedArray<bool> written_;
  // One entry for each 32-bit word. The first access to part of a word changes
  // that to one for each byte.
  ZeroedArray<History> histories_;
  size_t history_shift_ = 2;
};

} // namespace metalsim
