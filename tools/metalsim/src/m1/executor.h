#pragma once

#include <random>

#include "../launch.h"
#include "../state.h"

namespace metalsim::m1 {

/** Runs a dispatch as M1 machine code, which it compiles on first use. */
Counts
execute(const Launch& launch, Schedule schedule, std::mt19937_64& random);

/**
 * For each kernel that has run since the last call: its name, Mesa's
 * statistics, and each instruction after the times that it was issued. A blank
 * line follows each kernel.
 */
std::string take_profile();

} // namespace metalsim::m1
