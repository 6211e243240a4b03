"""Faults in the segment ops, `torch_scatter`, `power` and the options of the patch."""

from . import Mutation

OPS = "python/mlx_scatter64/_ops"
ARGUMENTS = f"{OPS}/torch_scatter/arguments.py"
CPU_EXP = "mlx_scatter64/backend/cpu/segments/exp.h"
CPU_SOFTMAX = "mlx_scatter64/backend/cpu/segments/softmax.cpp"
REDUCTIONS = f"{OPS}/torch_scatter/reductions.py"
SOFTMAX = f"{OPS}/segments/softmax.py"
VARIANCE = f"{OPS}/segments/variance.py"

SEGMENT_MUTATIONS = [
    Mutation(
        "a softmax of large values with no shift",
        CPU_EXP,
        "int(value > kModerate)",
        "0",
    ),
    Mutation(
        "a softmax of very negative values with no shift",
        CPU_SOFTMAX,
        "updates, -kModerate)",
        "updates, -INFINITY)",
    ),
    Mutation(
        "a softmax with a share for a dropped row",
        CPU_SOFTMAX,
        "kIfDropped = 0;",
        "kIfDropped = 1;",
    ),
    Mutation(
        "a softmax that divides by a sum of zero",
        CPU_SOFTMAX,
        "== 0 ? 1.f",
        "== 0 ? 0.f",
    ),
    Mutation(
        "a softmax whose exponential lacks a term",
        "kernels/shared/exp.h",
        "1.f / 120 * r",
        "0 * r",
    ),
    Mutation(
        "a logsumexp that shifts by infinity",
        SOFTMAX,
        "compat.where(is_infinite, -math.inf, maxima, stream=stream)",
        "maxima",
    ),
    Mutation(
        "a variance of rounded integers",
        VARIANCE,
        "if is_integer(data.dtype) else data",
        "if False else data",
    ),
    Mutation(
        "a deviation with an infinite gradient",
        VARIANCE,
        "mx.equal(squares, 0, stream=stream)",
        "0",
    ),
    Mutation(
        "a variance that is centered once", VARIANCE, "in range(2)", "in range(1)"
    ),
    Mutation(
        "squares that are not scaled",
        VARIANCE,
        "unit_for(sizes,",
        "unit_for(sizes * 0 + 1,",
    ),
    Mutation(
        "a log softmax that rounds its small terms away",
        SOFTMAX,
        "mx.less(totals, 2,",
        "mx.less(totals, 0,",
    ),
    Mutation(
        "a masked row that passes on a NaN",
        "mlx_scatter64/ops/softmax.cpp",
        "change = compat::where(mx::equal(shares, zero, s), zero, change, s);",
        "",
    ),
    Mutation(
        "an odd exponent taken for even",
        f"{OPS}/float_power.py",
        "places, 127,",
        "places, 126,",
    ),
    Mutation(
        "a product that is not scaled",
        f"{OPS}/scaled_product.py",
        "_logs(factors, options), _OCTAVE",
        "_logs(factors, options), 0",
    ),
    Mutation(
        "pointers that descend, taken as sorted",
        "mlx_scatter64/backend/cpu/segments/offsets.cpp",
        "return std::max(a, b);",
        "return b + 0 * a;",
    ),
    Mutation(
        "a CSR sum that starts from out",
        ARGUMENTS,
        "None, out, indptr",
        "out, out, indptr",
    ),
    Mutation(
        "a row that takes a tie from out",
        REDUCTIONS,
        "_are_equal(winners, start, options)",
        "mx.logical_not(_are_equal(winners, best, options))",
    ),
    Mutation(
        "a truncated mean that moves a whole number",
        REDUCTIONS,
        "mx.logical_and(is_negative, has_remainder, stream=stream)",
        "is_negative",
    ),
    Mutation(
        "an exponent that wraps for an even base",
        f"{OPS}/power.py",
        "rough, bits, stream",
        "rough, 2.0**100, stream",
    ),
    Mutation(
        "an inner block that narrows the patch",
        "python/mlx_scatter64/_patch/switch.py",
        "max((scope.level",
        "min((scope.level",
    ),
]
