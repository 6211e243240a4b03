// What is known about a buffer, or about one threadgroup's memory: which bytes
// hold a value, and who has used them since the last barrier.

#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "metalsim/shader/abi.h"

namespace metalsim {

struct Dispatch;

/** Two uses can race unless both are kRead, or both are kAtomic. */
enum Use : uint8_t { kRead = 1, kWrite = 2, kAtomic = 4 };

struct User {
  uint32_t group;
  // The barriers that its threadgroup has passed, of those that order this use.
  uint32_t epoch;
  uint16_t thread;
};

struct Race {
  // The other side's uses, or 0 if there is no race.
  unsigned uses = 0;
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

  /** Records a use within one dispatch, and finds an earlier one that races. */
  Race record(Address address, size_t size, Use use, const User& user);

  /** What a barrier between dispatches does. */
  void forget_users();

  // Whether a dispatch since that barrier could write here. If not, nothing can
  // race. If so, only one of them may use it.
  bool is_writable = false;
  const Dispatch* dispatch = nullptr;

 private:
  // Invariant: the uses recorded here do not race. So once several threadgroups
  // have been here, or several threads in one epoch, their uses are all alike,
  // and who they were no longer matters.
  struct History {
    User user;
    uint8_t uses;
    uint8_t uses_in_epoch;

    Race record(Use use, const User& next);
  };

  struct Free {
    size_t mapped_bytes;
    void operator()(void* block) const;
  };
  // Pages which are never touched cost nothing.
  template <typename T>
  using Zeroed = std::unique_ptr<T[], Free>;
  template <typename T>
  static Zeroed<T> zeroed(size_t count);

  void keep_history_by_byte();

  Address begin_;
  size_t size_;
  // Null if every byte is written.
  Zeroed<bool> written_;
  // One for each word, until something uses less than a word.
  Zeroed<History> histories_;
  size_t history_shift_ = 2;
};

} // namespace metalsim
