#include "mlx_scatter64/backend/common/memory.h"

#include <unistd.h>
#ifdef __linux__
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#endif

#include <cmath>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "mlx_scatter64/backend/cpu/runtime/threads.h"

namespace mlx_scatter64 {

namespace {

#ifdef __linux__

// With swap, and within the limit of a container.
double machine_bytes() {
  struct sysinfo machine;
  sysinfo(&machine);
  double ram = double(machine.totalram) * machine.mem_unit;
  for (auto* path :
       {"/sys/fs/cgroup/memory.max",
        "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit; std::ifstream(path) >> limit) {
      ram = std::min(ram, limit);
    }
  }
  return ram + double(machine.totalswap) * machine.mem_unit;
}

// `column` is that of /proc/self/statm which counts against the limit.
double bytes_left_under(int resource, int column) {
  rlimit limit;
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
    return INFINITY;
  }
  std::ifstream statm("/proc/self/statm");
  double pages = 0;
  for (int i = 0; i <= column; ++i) {
    statm >> pages;
  }
  return std::max(limit.rlim_cur - pages * sysconf(_SC_PAGESIZE), 0.0);
}

// Under `ulimit -v` and `ulimit -d`.
double process_bytes() {
  return std::min(
      bytes_left_under(RLIMIT_AS, 0), bytes_left_under(RLIMIT_DATA, 5));
}

// Faulting a fresh buffer in 4 KiB at a time can cost more than the scatter,
// and MLX's allocator does not ask for larger pages.
void advise_huge_pages(void* data, size_t bytes) {
  static const uintptr_t page = sysconf(_SC_PAGESIZE);
  auto begin = reinterpret_cast<uintptr_t>(data);
  auto skip = -begin % page;
  madvise(
      reinterpret_cast<void*>(begin + skip),
      (bytes - skip) / page * page,
      MADV_HUGEPAGE);
}

#else

void advise_huge_pages(void*, size_t) {}

double machine_bytes() {
  return double(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

// On a Mac, MLX's allocator throws when it fails.
double process_bytes() {
  return INFINITY;
}

#endif

} // namespace

double available_bytes() {
  static const double machine = machine_bytes();
  return std::min(machine, process_bytes());
}

void check_memory(std::string_view op, std::string_view what, double bytes) {
  if (bytes < kUncheckedBytes) {
    return;
  }
  if (double limit = available_bytes(); bytes > limit) {
    std::ostringstream msg;
    msg << std::fixed << std::setprecision(0) << "[" << op << "] " << what
        << " needs " << bytes << " bytes of memory, past the limit of " << limit
        << " that this process can get. Split the array or the call.";
    throw std::invalid_argument(msg.str());
  }
}

void check_memory_with_threads(
    std::string_view op,
    std::string_view what,
    double bytes) {
  // The address space of glibc's stack and heap for one thread.
  constexpr double kBytesPerThread = 72 << 20;
  double for_threads = (cpu::thread_limit() + 1) * kBytesPerThread;
  check_memory(op, what, bytes + std::min(bytes / 2, for_threads));
}

compat::Allocation allocate(size_t bytes) {
  auto data = mx::allocator::malloc(bytes);
  auto buffer = compat::buffer_of(data);
  if (!buffer.ptr() && bytes > 0) {
    throw std::runtime_error(
        "[Scatter64] Unable to allocate " + std::to_string(bytes) +
        " bytes of memory. Keep fewer large arrays, or split the call.");
  }
  if (bytes >= cpu::tuning::kHugePageBytes) {
    advise_huge_pages(buffer.raw_ptr(), bytes);
  }
  return data;
}

} // namespace mlx_scatter64
