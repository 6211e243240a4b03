// The instructions that use device memory, threadgroup memory and the stack.

#include <algorithm>
#include <cstring>
#include <utility>

#include "simd_group.h"

namespace metalsim::m1 {

namespace {

constexpr Address kCacheLineBytes = 128;
// Mesa may widen a load of constants past their end, up to this many bytes.
constexpr size_t kWidestLoad = 16;

/**
 * An access moves up to four channels, x to w. This is the number of bytes up
 * to the end of the last one.
 */
size_t span_of(const Instruction& inst) {
  return std::bit_width(inst.channels) * inst.channel_bytes;
}

// The base and the index are the last two operands.
Address address_of(const SimdGroup& simd, const Instruction& inst, int lane) {
  auto* index = &inst.operands.back();
  return simd.read(index[-1], lane) +
      (simd.read(*index, lane) << inst.shift) * inst.channel_bytes;
}

/** Checks and counts one SIMD-wide access to device or constant memory. */
class DeviceAccess {
 public:
  DeviceAccess(
      SimdGroup& simd,
      const Instruction& inst,
      bool reads,
      bool writes)
      : simd_(simd), inst_(inst), reads_(reads), writes_(writes) {}

  /** The lane's bytes, which stay valid until the next call. */
  uint8_t* bytes_of(int lane) {
    auto address = address_of(simd_, inst_, lane);
    auto& region = region_of(address);
    auto* bytes = reinterpret_cast<uint8_t*>(address);
    if (region.space == kConstant) {
      simd_.is_counted = false;
      constants_.fill(kGarbage);
      auto size = std::min<size_t>(span_of(inst_), region.end - address);
      std::copy_n(bytes, size, constants_.data());
      return constants_.data();
    }
    if (writes_) {
      region.memory->mark_written(address, span_of(inst_));
    }
    if (reads_) {
      simd_.arrivals[inst_.wait_group] = simd_.trips + 1;
    }
    count(address, region.memory ? region.memory->begin() : 0, lane);
    return bytes;
  }

 private:
  const Region& region_of(Address address) const {
    size_t size = span_of(inst_);
    for (auto& region : simd_.grid.regions) {
      // An array's last bytes may share their word with its buffer's padding.
      bool may_overrun = region.space == kConstant ||
          (inst_.is_coherent && region.memory &&
           region.memory->contains(address, size));
      if (address >= region.begin && address < region.end &&
          (size <= region.end - address || may_overrun) &&
          (region.writable || !writes_)) {
        if (address % inst_.channel_bytes) {
          simd_.fail(inst_, "is misaligned");
        }
        return region;
      }
    }
    simd_.fail(
        inst_, writes_ ? "writes outside the outputs" : "is out of bounds");
  }

  // Lines are measured from the start of the buffer, which Metal aligns.
  void count(Address address, Address buffer, int lane) {
    auto& counts = simd_.grid.counts;
    counts.device_bytes += (reads_ + writes_) * std::popcount(inst_.channels) *
        inst_.channel_bytes;
    counts.busiest_thread =
        std::max(counts.busiest_thread, ++simd_.device_accesses[lane]);
    for (auto byte : {address, address + span_of(inst_) - 1}) {
      auto end = lines_.begin() + line_count_;
      auto line = byte - (byte - buffer) % kCacheLineBytes;
      if (std::find(lines_.begin(), end, line) == end) {
        lines_[line_count_++] = line;
        ++counts.cache_lines;
      }
    }
    if (reads_ && writes_) {
      count_device_atomic(counts, address);
    }
  }

  SimdGroup& simd_;
  const Instruction& inst_;
  bool reads_;
  bool writes_;
  std::array<uint8_t, kWidestLoad> constants_;
  std::array<Address, 2 * kLanes> lines_;
  size_t line_count_ = 0;
};

uint8_t* checked_address(
    std::vector<uint8_t>& memory,
    size_t offset,
    const SimdGroup& simd,
    const Instruction& inst) {
  if (offset + span_of(inst) > memory.size() || offset % inst.channel_bytes) {
    simd.fail(inst, "is out of bounds or misaligned");
  }
  return &memory[offset];
}

struct ThreadgroupAccess {
  SimdGroup& simd;
  const Instruction& inst;
  bool reads;
  bool writes;
  // The words that an atomic's lanes have updated so far.
  std::array<Address, kLanes> words;
  int lanes = 0;
  int most_repeats = 0;

  uint8_t* bytes_of(int lane) {
    auto address = address_of(simd, inst, lane);
    if (reads && writes) {
      count_atomic(address);
    }
    return checked_address(simd.group.memory, address, simd, inst);
  }

  // Lanes on one word take turns, and the whole SIMD group waits for them.
  void count_atomic(Address word) {
    auto& counts = simd.grid.counts;
    ++counts.threadgroup_atomics;
    if (std::count(words.begin(), words.begin() + lanes, word) > most_repeats) {
      ++most_repeats;
      counts.threadgroup_conflicts += kLanes;
    }
    words[lanes++] = word;
  }
};

struct StackAccess {
  SimdGroup& simd;
  const Instruction& inst;
  bool reads;
  bool writes;

  uint8_t* bytes_of(int lane) {
    return checked_address(
        simd.stacks[lane], simd.read(inst.operands[1], lane), simd, inst);
  }
};

Operand nth_register(Operand first, int n) {
  first.number += n * first.halves;
  return first;
}

// A load or a store. The selected channels use consecutive registers.
template <typename Access, bool stores>
void transfer(SimdGroup& simd, const Instruction& inst) {
  Access access{simd, inst, !stores, stores};
  simd.for_active([&](int lane) {
    auto* bytes = access.bytes_of(lane);
    int n = 0;
    for (unsigned rest = inst.channels; rest; rest &= rest - 1) {
      auto* channel = bytes + std::countr_zero(rest) * inst.channel_bytes;
      auto reg = nth_register(inst.operands[0], n++);
      uint32_t value = stores ? simd.read(reg, lane) : 0;
      if (stores) {
        std::memcpy(channel, &value, inst.channel_bytes);
      } else {
        std::memcpy(&value, channel, inst.channel_bytes);
        simd.write(reg, lane, value);
      }
    }
  });
}

// The first call only yields, so that other SIMD groups can run first. The
// second performs the atomic, one lane at a time.
template <typename Access>
void atomic(SimdGroup& simd, const Instruction& inst) {
  if (std::exchange(simd.status, SimdGroup::Ready) == SimdGroup::Ready) {
    simd.status = SimdGroup::Yielded;
    simd.is_counted = false;
    --simd.next;
    return;
  }
  Access access{simd, inst, true, true};
  auto& source = inst.operands[1];
  simd.for_active([&](int lane) {
    auto& word = *reinterpret_cast<uint32_t*>(access.bytes_of(lane));
    uint32_t old = word;
    if (source.count == 1 || old == simd.read(nth_register(source, 1), lane)) {
      word = inst.combine(old, simd.read(source, lane));
    } else {
      ++simd.grid.counts.cas_retries;
    }
    simd.write(inst.operands[0], lane, old);
  });
}

// The operand is a number of 32-bit words.
void grow_stacks(SimdGroup& simd, const Instruction& inst) {
  for (auto& stack : simd.stacks) {
    stack.resize(stack.size() + 4 * inst.operands[0].number, kGarbage);
  }
}

} // namespace

const InstructionSet kMemory = {
    {"load", transfer<DeviceAccess, false>},
    {"store", transfer<DeviceAccess, true>},
    {"atomic", atomic<DeviceAccess>},
    {"lload", transfer<ThreadgroupAccess, false>},
    {"lstore", transfer<ThreadgroupAccess, true>},
    {"latomic", atomic<ThreadgroupAccess>},
    {"stack_load", transfer<StackAccess, false>},
    {"stack_store", transfer<StackAccess, true>},
    {"stack_adjust", grow_stacks},
};

} // namespace metalsim::m1
