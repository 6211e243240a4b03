// The check that comes before ranks exchange any data.
//
// Invariant: each rank sends one message of a fixed size, and all ranks reach
// their verdict from the same messages. So either all of them go on to send
// data of one size, or all raise the same error and send nothing more. Either
// way, the next message on every rank is that of another handshake.

#pragma once

#include <string>
#include <utility>

#include "mlx_scatter64/distributed/collective.h"

namespace mlx_scatter64::distributed {

/** The names and values of what all ranks must have in common, in ASCII. */
using Terms = std::vector<std::pair<std::string, std::string>>;

/** The exception that Python raises. */
enum class Failure : int32_t { None, Value, Type, Index, Other };

/** Throws unless all ranks agree. Returns the largest of their counts. */
int64_t agree(
    std::string_view op,
    const Terms& terms,
    int64_t count,
    const Ranks& ranks,
    mx::Stream s);

/** Takes the place of `agree` on a rank that cannot go on. It always throws. */
void share_failure(
    std::string_view op,
    Failure failure,
    std::string_view reason,
    const Ranks& ranks,
    mx::Stream s);

} // namespace mlx_scatter64::distributed
