// Moves arrays between ranks, after a handshake.
//
// Unlike MLX's collectives, an exchange holds up the thread that evaluates it
// until the data has arrived. So no GPU work is ever encoded to wait for
// another rank, which macOS would count toward its time limit for a command
// buffer.

#pragma once

#include "mlx_scatter64/distributed/handshake.h"
#include "mlx_scatter64/distributed/sequence.h"

namespace mlx_scatter64::distributed {

enum class Route {
  // Every rank gets all ranks' arrays, along a new first axis. The ranks go on
  // to compute one loss, so each takes its gradient from its own cotangent.
  Replicate,
  // The same, but the ranks' losses differ, and so their cotangents are summed.
  Gather,
  // The transpose of Gather: rank r gets the sum of row r over all ranks.
  Sum,
  // A Sum in which at most one rank has a value for each element, and the rest
  // have zeros. It adds them as unsigned integers, so floats keep their bits.
  Deliver,
};

struct ExchangeSpec {
  std::string op;
  Terms terms;
  Route route;
  Ranks ranks;
  // The call's stream, which runs everything but the collectives.
  mx::Stream stream;
  // For a derivative, the exchange that it is the derivative of.
  std::optional<Place> origin = std::nullopt;
};

/**
 * Whether a call on these arrays can be evaluated now, and is not being traced
 * by mx.compile or mx.vmap to be run later.
 */
bool is_concrete(const Arrays& arrays, const Ranks& ranks);

/**
 * If `is_eager`, the arrays are exchanged before this returns. Either way that
 * comes after `context` has been computed, with any exchanges that it needs.
 */
Arrays exchange(
    Arrays arrays,
    const Arrays& context,
    ExchangeSpec spec,
    bool is_eager);

} // namespace mlx_scatter64::distributed
