// Totals the bytes that each user sent. The ids are 64-bit hashes.

#include <iostream>

#include "mlx/ops.h"
#include "mlx_scatter64/ops.h"

namespace mx = mlx::core;
namespace s64 = mlx_scatter64;

int main() {
  constexpr int64_t kHash = -7046029254386353131, kLarge = int64_t{1} << 60;
  mx::array users({kHash, ~kHash, kHash}, {3, 1});
  mx::array bytes({kLarge + 1, int64_t{5}, int64_t{2}});

  auto groups = s64::group(users, 2);
  auto zeros = mx::zeros({2}, mx::int64);
  auto totals = s64::scatter(zeros, groups.ids, bytes, s64::Reduction::Add);
  std::cout << totals << "\n";

  try {
    s64::scatter(zeros, groups.ids, bytes, s64::Reduction::Divide);
  } catch (const std::invalid_argument& error) {
    std::cout << error.what() << "\n";
  }
  // A float64 would have lost the last bits.
  return totals.data<int64_t>()[0] == kLarge + 3 ? 0 : 1;
}
