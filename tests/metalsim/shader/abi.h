// The boundary between a compiled shader and the executor. It includes nothing,
// because shaders are compiled without a standard library.

#pragma once

namespace metalsim {

using Address = unsigned long;

constexpr unsigned kMaxBindings = 31;
constexpr unsigned kLanes = 32;

// These are also the numbers of the address spaces in the compiled shader.
enum Space : unsigned { kDevice = 1, kConstant = 2, kThreadgroup = 3 };

enum Atomic : unsigned { kLoad, kStore, kModify };

struct ThreadContext {
  const Address* buffers;
  const Address* threadgroup_memory;
  unsigned threadgroup_position_in_grid[3];
  unsigned thread_index_in_threadgroup;
  unsigned thread_index_in_simdgroup;
};

// What each lane passed to a SIMD function.
struct Lanes {
  unsigned long bits[kLanes];
  unsigned active;
};

} // namespace metalsim

extern "C" {

// A kernel declares each pointer or reference argument before a dispatch.
void metalsim_argument(
    metalsim::Space space,
    unsigned index,
    unsigned long size,
    unsigned long alignment,
    bool writable);

// Precedes every plain load and store outside a thread's own memory.
void metalsim_access(
    metalsim::Address address,
    unsigned long size,
    unsigned long alignment,
    metalsim::Space space,
    unsigned is_write);

// Precedes every atomic. Other threads may run before it returns.
void metalsim_atomic(
    metalsim::Address address,
    metalsim::Space space,
    metalsim::Atomic kind);

// Decides a weak compare-exchange, which may fail although the values match.
bool metalsim_swap_succeeds(bool matches);

// Waits for the SIMD group. `line` identifies the call. A shuffle names the
// lane that it reads, and a reduction passes -1.
const metalsim::Lanes*
metalsim_exchange(unsigned long bits, int source_lane, unsigned line);

unsigned metalsim_lane();

void metalsim_barrier(unsigned line);
}
