#pragma once

#include "mlx/array.h"

namespace metalsim {

/** Keeps the array's memory until this thread's encoded work has run. */
void hold_until_complete(const mlx::core::array& a);

/** Runs all that this thread has encoded. */
void run_encoded_work();

} // namespace metalsim
