#include "mlx_scatter64/backend/common/memory.h"

#include <unistd.h>
#ifdef __linux__
#include <sys/resource.h>
#include <sys/sysinfo.h>
#endif

#include <cmath>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "mlx_scatter64/backend/cpu/threads.h"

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

#else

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
  if (compat::is_null(data) && bytes > 0) {
    throw std::runtime_error(
        "[Scatter64] Unable to allocate " + std::to_string(bytes) +
        " bytes of memory. Keep fewer large arrays, or split the call.");
  }
  return data;
}

std::optional<mx::array> try_allocate(size_t bytes) {
  try {
    return mx::array(allocate(bytes), {}, mx::uint8);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

} // namespace mlx_scatter64
