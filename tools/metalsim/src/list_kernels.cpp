// Prints the name of each kernel that the planner can ask for.

#include <iostream>

#include "mlx_scatter64/backend/metal/planner/kernels.h"

int main() {
  for (auto& kernel : mlx_scatter64::metal::all_kernels()) {
    std::cout << kernel.name() << "\n";
  }
}
