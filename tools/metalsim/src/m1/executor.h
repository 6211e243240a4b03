#pragma once

#include <random>

#include "../launch.h"
#include "../state.h"

namespace metalsim::m1 {

/** Runs a dispatch as M1 machine code, which it compiles on first use. */
Counts
execute(const Launch& launch, Schedule schedule, std::mt19937_64& random);

/**
 * For each kernel that has run since the last call, lists its name, Mesa's
 * statistics, and a line for each instruction: how often it was issued, then
 * its text. A blank line follows each kernel.
 */
std::string take_profile();

} // namespace metalsim::m1
