#include "mlx_scatter64/backend/cpu/runtime/cores.h"

#ifdef __APPLE__
#include <sys/sysctl.h>
#else
#include <sched.h>
#endif

#include <algorithm>
#include <string>
#include <thread>

namespace mlx_scatter64::cpu {

namespace {

#ifdef __APPLE__

template <typename T>
bool read_setting(const std::string& name, T& value) {
  size_t size = sizeof(value);
  return sysctlbyname(name.c_str(), &value, &size, nullptr, 0) == 0;
}

// Only a level's name says what it is. The second of two is "Efficiency" on an
// M5, but "Performance" on an M5 Pro, whose first is "Super".
int reported_count() {
  int levels = 0, total = 0;
  read_setting("hw.nperflevels", levels);
  for (int level = 0; level < levels; ++level) {
    auto prefix = "hw.perflevel" + std::to_string(level);
    char name[64] = {};
    int count = 0;
    bool is_fast = level == 0 ||
        (read_setting(prefix + ".name", name) &&
         std::string_view(name) != "Efficiency");
    if (is_fast && read_setting(prefix + ".logicalcpu", count)) {
      total += count;
    }
  }
  return total;
}

#else

int reported_count() {
  cpu_set_t allowed;
  bool is_known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  return is_known ? CPU_COUNT(&allowed) : 0;
}

#endif

} // namespace

int core_count() {
  int count = reported_count();
  return count > 0 ? count
                   : std::max<int>(std::thread::hardware_concurrency(), 1);
}

} // namespace mlx_scatter64::cpu
