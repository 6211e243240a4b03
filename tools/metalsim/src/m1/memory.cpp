// The instructions that use device memory, threadgroup memory and the stack.

#include <algorithm>
#include <cstring>
#include <utility>

#include "simd_group.h"

namespace metalsim::m1 {

namespace {

constexpr Address kCacheLineBytes = 128;
// Mesa may widen a load of constants past their end, to as much as this.
constexpr size_t kWidestLoad = 16;

/** The bytes from an access's first channel to the end of its last. */
size_t span_of(const Instruction& in) {
  return std::bit_width(in.channels) * in.channel_bytes;
}

// The base and the index are the last two operands.
Address address_of(const SimdGroup& simd, const Instruction& in, int lane) {
  auto* index = &in.operands.back();
  return simd.read(index[-1], lane) +
      (simd.read(*index, lane) << in.shift) * in.channel_bytes;
}

/** One SIMD-wide use of device or constant memory. Checks it and counts it. */
class DeviceAccess {
 public:
  DeviceAccess(SimdGroup& simd, const Instruction& in, bool reads, bool writes)
      : simd_(simd), in_(in), reads_(reads), writes_(writes) {}

  /** The lane's bytes, which stay valid until the next call. */
  uint8_t* bytes_of(int lane) {
    auto address = address_of(simd_, in_, lane);
    auto& region = region_of(address);
    auto* bytes = reinterpret_cast<uint8_t*>(address);
    if (region.space == kConstant) {
      simd_.is_counted = false;
      constants_.fill(kGarbage);
      auto size = std::min<size_t>(span_of(in_), region.end - address);
      std::copy_n(bytes, size, constants_.data());
      return constants_.data();
    }
    if (writes_) {
      region.memory->mark_written(address, span_of(in_));
    }
    count(address, region.memory ? region.memory->begin() : 0, lane);
    return bytes;
  }

 private:
  const Region& region_of(Address address) const {
    size_t size = span_of(in_);
    for (auto& region : simd_.grid.regions) {
      // An array's last bytes may share their word with its buffer's padding.
      bool may_overhang = region.space == kConstant ||
          (in_.is_coherent && region.memory &&
           region.memory->contains(address, size));
      if (address >= region.begin && address < region.end &&
          (size <= region.end - address || may_overhang) &&
          (region.writable || !writes_)) {
        if (address % in_.channel_bytes) {
          simd_.fail(in_, "is misaligned");
        }
        return region;
      }
    }
    simd_.fail(
        in_, writes_ ? "writes outside the outputs" : "is out of bounds");
  }

  // Lines are measured from the start of the buffer, which Metal aligns.
  void count(Address address, Address buffer, int lane) {
    auto& counts = simd_.grid.counts;
    counts.device_bytes +=
        (reads_ + writes_) * std::popcount(in_.channels) * in_.channel_bytes;
    counts.busiest_thread =
        std::max(counts.busiest_thread, ++simd_.device_accesses[lane]);
    for (auto byte : {address, address + span_of(in_) - 1}) {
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
  const Instruction& in_;
  bool reads_;
  bool writes_;
  std::array<uint8_t, kWidestLoad> constants_;
  std::array<Address, 2 * kLanes> lines_;
  size_t line_count_ = 0;
};

uint8_t* within(
    std::vector<uint8_t>& memory,
    size_t offset,
    const SimdGroup& simd,
    const Instruction& in) {
  if (offset + span_of(in) > memory.size() || offset % in.channel_bytes) {
    simd.fail(in, "is out of bounds or misaligned");
  }
  return &memory[offset];
}

struct ThreadgroupAccess {
  SimdGroup& simd;
  const Instruction& in;
  bool reads;
  bool writes;

  uint8_t* bytes_of(int lane) {
    simd.grid.counts.threadgroup_atomics += reads && writes;
    return within(simd.group.memory, address_of(simd, in, lane), simd, in);
  }
};

struct StackAccess {
  SimdGroup& simd;
  const Instruction& in;
  bool reads;
  bool writes;

  uint8_t* bytes_of(int lane) {
    return within(simd.stacks[lane], simd.read(in.operands[1], lane), simd, in);
  }
};

Operand nth(Operand row, int n) {
  row.number += n * row.halves;
  return row;
}

// The channels that are named take consecutive registers.
template <typename Access, bool stores>
void transfer(SimdGroup& simd, const Instruction& in) {
  Access access{simd, in, !stores, stores};
  simd.for_active([&](int lane) {
    auto* bytes = access.bytes_of(lane);
    int n = 0;
    for (unsigned rest = in.channels; rest; rest &= rest - 1) {
      auto* channel = bytes + std::countr_zero(rest) * in.channel_bytes;
      auto held = nth(in.operands[0], n++);
      uint32_t value = stores ? simd.read(held, lane) : 0;
      if (stores) {
        std::memcpy(channel, &value, in.channel_bytes);
      } else {
        std::memcpy(&value, channel, in.channel_bytes);
        simd.write(held, lane, value);
      }
    }
  });
}

// Other SIMD groups get a turn first. Then the lanes go one by one.
template <typename Access>
void atomic(SimdGroup& simd, const Instruction& in) {
  if (std::exchange(simd.status, SimdGroup::Ready) == SimdGroup::Ready) {
    simd.status = SimdGroup::Yielded;
    simd.is_counted = false;
    --simd.next;
    return;
  }
  Access access{simd, in, true, true};
  auto& source = in.operands[1];
  simd.for_active([&](int lane) {
    auto& word = *reinterpret_cast<uint32_t*>(access.bytes_of(lane));
    uint32_t found = word;
    if (source.count == 1 || found == simd.read(nth(source, 1), lane)) {
      word = in.combine(found, simd.read(source, lane));
    } else {
      ++simd.grid.counts.cas_retries;
    }
    simd.write(in.operands[0], lane, found);
  });
}

// Its unit is a word.
void grow_stacks(SimdGroup& simd, const Instruction& in) {
  for (auto& stack : simd.stacks) {
    stack.resize(stack.size() + 4 * in.operands[0].number, kGarbage);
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
