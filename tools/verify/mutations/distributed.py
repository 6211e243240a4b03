"""Faults in the calls across ranks."""

from . import Mutation

EXCHANGE = "mlx_scatter64/distributed/exchange.cpp"
HANDSHAKE = "mlx_scatter64/distributed/handshake.cpp"
ROWS = "python/mlx_scatter64/_ops/distributed/rows.py"
SEQUENCE = "mlx_scatter64/distributed/sequence.cpp"

RANK_MUTATIONS = [
    Mutation("ranks that are never compared", HANDSHAKE, "  check_terms(all);", ""),
    Mutation(
        "a gather with no canary at the end of a row",
        "mlx_scatter64/distributed/collective.cpp",
        "at = row_bytes - sizeof(uint64_t);",
        "at = row_bytes - kCanarySpacing;",
    ),
    Mutation(
        "a wait for uncommitted GPU work",
        EXCHANGE,
        "if (!is_eager_ || !is_first_run) {",
        "if (false) {",
    ),
    Mutation(
        "exchanges that wait for no token",
        SEQUENCE,
        "latest_tokens(place.position > 0,",
        "latest_tokens(false,",
    ),
    Mutation(
        "derivatives that are taken in any order",
        SEQUENCE,
        "if (is_differentiated && last",
        "if (false && last",
    ),
    Mutation(
        "rows delivered as a float sum", EXCHANGE, "as_unsigned(in) : in", "in : in"
    ),
    Mutation(
        "a compiled constant that is exchanged once",
        EXCHANGE,
        "std::ranges::any_of(arrays, &mx::array::is_tracer)",
        "true",
    ),
    Mutation(
        "a gradient that stays on its rank",
        ROWS,
        "Route.GATHER if is_sharded else Route.REPLICATE",
        "Route.REPLICATE",
    ),
    Mutation("padding that updates the first row", ROWS, "_NO_ROW = -1", "_NO_ROW = 0"),
]
