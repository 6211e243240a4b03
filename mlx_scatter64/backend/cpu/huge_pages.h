#pragma once

#include <unistd.h>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "mlx_scatter64/backend/cpu/tuning.h"
#include "mlx_scatter64/call.h"

namespace mlx_scatter64::cpu {

/**
 * Faulting a fresh buffer in 4 KiB at a time can cost more than the scatter,
 * and MLX's allocator does not ask for larger pages.
 */
inline void advise_huge_pages(
    [[maybe_unused]] void* data,
    [[maybe_unused]] size_t bytes) {
#ifdef __linux__
  if (bytes >= tuning::kHugePageBytes) {
    static const uintptr_t page = sysconf(_SC_PAGESIZE);
    auto begin = reinterpret_cast<uintptr_t>(data);
    auto skip = -begin % page;
    auto length = (bytes - skip) / page * page;
    madvise(reinterpret_cast<void*>(begin + skip), length, MADV_HUGEPAGE);
  }
#endif
}

} // namespace mlx_scatter64::cpu
