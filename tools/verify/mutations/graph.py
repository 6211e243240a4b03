"""Faults in the C++ that builds graphs: validation, vmap and derivatives."""

from . import Mutation

VMAP = "mlx_scatter64/transforms/vmap.cpp"
VALIDATION = "mlx_scatter64/core/validation.cpp"
DERIVATIVES = "mlx_scatter64/transforms/derivatives.cpp"
ELEMENTWISE = "mlx_scatter64/ops/elementwise.cpp"
GUARD = "mlx_scatter64/ops/guard.cpp"
PRODUCTS = "mlx_scatter64/transforms/product_derivative.cpp"
SCALED = "mlx_scatter64/transforms/scaled.cpp"

CHECK_MUTATIONS = [
    Mutation(
        "an int index one past the end",
        VALIDATION,
        "item.value >= shape[axis]",
        "item.value > shape[axis]",
    ),
    Mutation(
        "an int index one before the start",
        VALIDATION,
        "item.value < -shape[axis] ||",
        "item.value < -shape[axis] - 1 ||",
    ),
    Mutation(
        "indices one longer than the data",
        VALIDATION,
        "[dim] > shape[axis]",
        "[dim] > shape[axis] + 1",
    ),
    Mutation(
        "updates with an axis too many",
        VALIDATION,
        "back > to.size() || size",
        "back <= to.size() && size",
    ),
    Mutation(
        "an expected value of any shape",
        "mlx_scatter64/ops/atomic.cpp",
        '"expected", inputs.back()',
        '"expected", inputs[kUpdates]',
    ),
    Mutation(
        "atomics on 16 bits",
        "mlx_scatter64/ops/atomic.cpp",
        "dtype.size() < sizeof(uint32_t)",
        "dtype.size() < sizeof(uint16_t)",
    ),
    Mutation(
        "one index position too many",
        "mlx_scatter64/core/validation.cpp",
        "kMaxIndexPositions = UINT32_MAX",
        "kMaxIndexPositions = UINT32_MAX + 1ull",
    ),
]

VMAP_MUTATIONS = [
    Mutation(
        "a batch taken to be the first axis",
        "mlx_scatter64/transforms/batches.h",
        "mx::moveaxis(a, axis, 0, s)",
        "a",
    ),
    Mutation(
        "a batch counted as an axis of its indices",
        VMAP,
        "inputs[i].ndim() - is_batched",
        "inputs[i].ndim()",
    ),
    Mutation(
        "a batch of updates that is never behind a slice",
        VMAP,
        "shares_indices ? 0 : spec_.index.index_dim",
        "0",
    ),
    Mutation(
        "a batch of old values left where it was gathered",
        VMAP,
        "outputs.size() > 1 || ",
        "",
    ),
    Mutation(
        "MLX's bitwise ops given one batched input",
        ELEMENTWISE,
        "!a.is_tracer() && !b.is_tracer()",
        "!a.is_tracer() || !b.is_tracer()",
    ),
]

DERIVATIVE_MUTATIONS = [
    Mutation(
        "a gradient for every update of a set",
        DERIVATIVES,
        "return call.has_duplicates()\n            ? compat::where(is_winner",
        "return false\n            ? compat::where(is_winner",
    ),
    Mutation(
        "a dropped update that is a factor",
        "mlx_scatter64/transforms/linear.h",
        "compat::where(is_kept(), updates, number(1), s)",
        "compat::where(is_kept(), updates, updates, s)",
    ),
    Mutation(
        "a tie shared with an operand that is left out",
        DERIVATIVES,
        "includes_operand = call.spec.options.include_self;",
        "includes_operand = true;",
    ),
    Mutation(
        "a complex gradient that is not conjugated",
        DERIVATIVES,
        "scales ? mx::conjugate",
        "!scales ? mx::conjugate",
    ),
    Mutation(
        "mantissas left to drift", PRODUCTS, "kMaxDrift = 32", "kMaxDrift = 1 << 20"
    ),
    Mutation(
        "an infinite factor that loses its sign",
        PRODUCTS,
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

GUARD_MUTATIONS = [
    Mutation(
        "a guard that trusts a placeholder",
        GUARD,
        "can stand for any array.\n      return true;",
        "can stand for any array.\n      return node->has_primitive();",
    ),
    Mutation(
        "a guard that lets a constant through",
        GUARD,
        " && !may_be_changed_by_compile(a)",
        "",
    ),
]
