#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace metalsim {

namespace {

constexpr uint32_t kSeveralGroups = UINT32_MAX;
constexpr uint16_t kSeveralThreads = UINT16_MAX;
// Linux refuses a calloc that it could not back, however little is touched.
constexpr size_t kMostFromCalloc = 1 << 30;

unsigned racing(unsigned earlier, Use use) {
  return use == kWrite ? earlier : earlier & ~use;
}

} // namespace

template <typename T>
Memory::Zeroed<T> Memory::zeroed(size_t count) {
  size_t bytes = count * sizeof(T);
  size_t mapped = bytes > kMostFromCalloc ? bytes : 0;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* block = mapped
      ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0)
      : std::calloc(count, sizeof(T));
  if (!block || block == MAP_FAILED) {
    throw std::bad_alloc();
  }
  return Zeroed<T>(static_cast<T*>(block), {mapped});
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

Race Memory::History::record(Use use, const User& next) {
  if (uses && user.group != next.group) {
    user.group = kSeveralGroups;
    return {racing(uses, use), true};
  }
  if (!uses || user.epoch != next.epoch) {
    user = next;
    uses_in_epoch = 0;
  }
  Race race;
  if (user.thread != next.thread) {
    user.thread = kSeveralThreads;
    race.uses = racing(uses_in_epoch, use);
  }
  uses |= use;
  uses_in_epoch |= use;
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

Race Memory::record(Address address, size_t size, Use use, const User& user) {
  size_t first = address - begin_;
  if (history_shift_ > 0 && (first | size) % 4 != 0) {
    keep_history_by_byte();
  } else if (!histories_) {
    histories_ = zeroed<History>(size_ >> history_shift_);
  }
  size_t end = (first + size) >> history_shift_;
  for (size_t i = first >> history_shift_; i < end; ++i) {
    if (auto race = histories_[i].record(use, user); race.uses) {
      return race;
    }
  }
  return {};
}

void Memory::forget_users() {
  dispatch = nullptr;
  is_writable = false;
  histories_.reset();
  history_shift_ = 2;
}

} // namespace metalsim
