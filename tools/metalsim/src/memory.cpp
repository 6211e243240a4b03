#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace metalsim {

namespace {

constexpr uint32_t kSeveralGroups = UINT32_MAX;
constexpr uint16_t kSeveralThreads = UINT16_MAX;
// Linux fails a calloc that exceeds its memory, even if little of it is
// touched. Larger blocks are mapped with MAP_NORESERVE instead.
constexpr size_t kMaxCallocBytes = 1 << 30;

unsigned conflicting(unsigned earlier, AccessKind kind) {
  return kind == kWrite ? earlier : earlier & ~kind;
}

} // namespace

template <typename T>
Memory::ZeroedArray<T> Memory::zeroed(size_t count) {
  size_t bytes = count * sizeof(T);
  size_t mapped = bytes > kMaxCallocBytes ? bytes : 0;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* block = mapped
      ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0)
      : std::calloc(count, sizeof(T));
  if (!block || block == MAP_FAILED) {
    throw std::bad_alloc();
  }
  return ZeroedArray<T>(static_cast<T*>(block), {mapped});
}

void Memory::Free::operator()(void* block) const {
  if (mapped_bytes) {
    munmap(block, mapped_bytes);
  } else {
    std::free(block);
  }
}

Memory::Memory(Address begin, size_t size, bool is_written)
    : begin_(begin),
      size_(size),
      written_(is_written ? nullptr : zeroed<bool>(size)) {}

bool Memory::is_written(Address address, size_t size) const {
  if (!written_) {
    return true;
  }
  auto* first = &written_[address - begin_];
  return std::find(first, first + size, false) == first + size;
}

void Memory::mark_written(Address address, size_t size) {
  if (written_) {
    std::fill_n(&written_[address - begin_], size, true);
  }
}

Race Memory::History::record(AccessKind kind, const Accessor& next) {
  if (kinds && accessor.group != next.group) {
    accessor.group = kSeveralGroups;
    return {conflicting(kinds, kind), true};
  }
  if (!kinds || accessor.epoch != next.epoch) {
    accessor = next;
    kinds_in_epoch = 0;
  }
  Race race;
  if (accessor.thread != next.thread) {
    accessor.thread = kSeveralThreads;
    race.kinds = conflicting(kinds_in_epoch, kind);
  }
  kinds |= kind;
  kinds_in_epoch |= kind;
  return race;
}

void Memory::keep_history_by_byte() {
  auto bytes = zeroed<History>(size_);
  for (size_t byte = 0; histories_ && byte < size_ / 4 * 4; ++byte) {
    bytes[byte] = histories_[byte >> history_shift_];
  }
  histories_ = std::move(bytes);
  history_shift_ = 0;
}

Race Memory::record(
    Address address,
    size_t size,
    AccessKind kind,
    const Accessor& accessor) {
  size_t first = address - begin_;
  if (history_shift_ > 0 && (first | size) % 4 != 0) {
    keep_history_by_byte();
  } else if (!histories_) {
    histories_ = zeroed<History>(size_ >> history_shift_);
  }
  size_t end = (first + size) >> history_shift_;
  for (size_t i = first >> history_shift_; i < end; ++i) {
    if (auto race = histories_[i].record(kind, accessor); race.kinds) {
      return race;
    }
  }
  return {};
}

void Memory::forget_accesses() {
  dispatch = nullptr;
  is_writable = false;
  histories_.reset();
  history_shift_ = 2;
}

} // namespace metalsim
