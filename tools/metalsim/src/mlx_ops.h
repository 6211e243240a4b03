#pragma once

#include <vector>

#include "mlx/array.h"

namespace metalsim {

/** Runs the CPU code of any primitive, and waits for it. */
void run_on_cpu(mlx::core::array& a, std::vector<mlx::core::array>& outputs);

/** The same for one of MLX's own, but with the ways of its Metal kernel. */
void run_mlx_op_on_gpu(
    mlx::core::array& a,
    std::vector<mlx::core::array>& outputs);

/** Waits for a stream's CPU work, with none of the checks of waits.h. */
void drain(mlx::core::Stream s);

} // namespace metalsim
