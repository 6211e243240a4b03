"""Faults in the C++ that builds graphs: validation, vmap and derivatives."""

from mutations import Mutation

BATCHING = "mlx_scatter64/transforms/vmap.cpp"
CHECKS = "mlx_scatter64/validation.cpp"
DERIVATIVES = "mlx_scatter64/transforms/derivatives.cpp"
OPS = "mlx_scatter64/ops.cpp"
SCALED = "mlx_scatter64/transforms/scaled.cpp"

CHECK_MUTATIONS = [
    Mutation(
        "an int index one past the end",
        CHECKS,
        "entry.start >= shape[axis]",
        "entry.start > shape[axis]",
    ),
    Mutation(
        "an int index one before the start",
        CHECKS,
        "entry.start < -shape[axis] ||",
        "entry.start < -shape[axis] - 1 ||",
    ),
    Mutation(
        "indices one longer than the data",
        CHECKS,
        "[entry.start] > shape[axis]",
        "[entry.start] > shape[axis] + 1",
    ),
    Mutation(
        "updates with an axis too many",
        CHECKS,
        "back > to.size() || size",
        "back <= to.size() && size",
    ),
    Mutation(
        "an expected value of any shape",
        CHECKS,
        'check("expected", inputs.back());',
        "",
    ),
    Mutation(
        "atomics on 16 bits",
        CHECKS,
        "dtype.size() < sizeof(uint32_t)",
        "dtype.size() < sizeof(uint16_t)",
    ),
    Mutation(
        "one index position too many",
        CHECKS,
        "kMaxIndexPositions = UINT32_MAX",
        "kMaxIndexPositions = UINT32_MAX + 1ull",
    ),
]

VMAP_MUTATIONS = [
    Mutation(
        "a batch taken to be the first axis",
        BATCHING,
        "mx::moveaxis(a, axis, 0, s)",
        "a",
    ),
    Mutation(
        "a batch counted as an axis of its indices",
        BATCHING,
        "inputs[i].ndim() - is_batched",
        "inputs[i].ndim()",
    ),
    Mutation(
        "a batch of updates that is never behind a slice",
        BATCHING,
        "shares_indices ? 0 : spec_.index_dim",
        "0",
    ),
    Mutation(
        "a batch of old values left where it was gathered",
        BATCHING,
        "!reduction_ || spec_.is_atomic",
        "!reduction_",
    ),
    Mutation(
        "stock bitwise ops given one batched input",
        OPS,
        "!a.is_tracer() && !b.is_tracer()",
        "!a.is_tracer() || !b.is_tracer()",
    ),
]

DERIVATIVE_MUTATIONS = [
    Mutation(
        "a gradient for every update of a set",
        DERIVATIVES,
        "return call.has_duplicates()\n            ? mx::where(is_winner",
        "return false\n            ? mx::where(is_winner",
    ),
    Mutation(
        "a dropped update that is a factor",
        DERIVATIVES,
        "mx::where(is_kept(), updates, number(1), s)",
        "mx::where(is_kept(), updates, updates, s)",
    ),
    Mutation(
        "a tie shared with an operand that is left out",
        DERIVATIVES,
        "if (call.index.spec.omits_operand)",
        "if (false)",
    ),
    Mutation(
        "a complex gradient that is not conjugated",
        DERIVATIVES,
        "scales ? mx::conjugate",
        "!scales ? mx::conjugate",
    ),
    Mutation(
        "mantissas left to drift", DERIVATIVES, "kMaxDrift = 32", "kMaxDrift = 1 << 20"
    ),
    Mutation(
        "an infinite factor that loses its sign",
        DERIVATIVES,
        "is_negative, number(-1), number(1)",
        "is_negative, number(1), number(1)",
    ),
    Mutation(
        "a power of two that spans half of the range",
        SCALED,
        "2 * (format.bias - 1)",
        "format.bias - 1",
    ),
    Mutation(
        "a complex factor scaled by its real part alone",
        SCALED,
        "if (a.dtype() == mx::complex64)",
        "if (false)",
    ),
]
