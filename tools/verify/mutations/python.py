"""Faults that a change to the Python package could plausibly bring."""

from . import Mutation

BOUNDS = "python/mlx_scatter64/_indexing/bounds.py"
CONVERT = "python/mlx_scatter64/_core/convert.py"
FOREIGN = "python/mlx_scatter64/_core/foreign.py"
INDEX = "python/mlx_scatter64/_indexing/parser.py"
CPU_MEAN = "mlx_scatter64/backend/cpu/sums/integer_mean.cpp"
SCOPE = "python/mlx_scatter64/_patch/switch.py"
SPARSE = "python/mlx_scatter64/_ops/segments/sparse.py"

INPUT_MUTATIONS = [
    Mutation(
        "bool bytes taken as they are",
        CONVERT,
        "if own_dtype == mx.bool_:",
        "if False:",
    ),
    Mutation(
        "a list checked at its greatest alone",
        CONVERT,
        "(min(integers), max(integers))",
        "(max(integers),)",
    ),
    Mutation(
        "a range of large numbers made through floats",
        CONVERT,
        "items.step))) <= MAX_LENGTH",
        "items.step))) <= 2**63",
    ),
    Mutation("a shape checked late", CONVERT, "if check and ", "if False and "),
    Mutation(
        "a NumPy mask that is ignored", FOREIGN, "numpy.ma.is_masked(data)", "False"
    ),
    Mutation(
        "integers that a float rounds by one",
        FOREIGN,
        "abs(source) < _EXACT",
        "abs(source) <= _EXACT",
    ),
    Mutation(
        "a bound that mode='raise' lets through",
        BOUNDS,
        "highest >= size",
        "highest > size",
    ),
]

OP_MUTATIONS = [
    Mutation(
        "an identity of the wrong end",
        "kernels/shared/encoding.h",
        "return greatest ^ all_bits(bytes);",
        "return 0u;",
    ),
    Mutation(
        "an option that does not cross the bindings",
        "python/src/bindings.cpp",
        '== "clip"',
        '== "raise"',
    ),
    Mutation(
        "a counted mask moved to the first axes",
        "python/mlx_scatter64/_indexing/nonzero.py",
        "index.entries += _entries_of",
        "index.entries[:0] = _entries_of",
    ),
    Mutation(
        "separated index arrays left in place",
        INDEX,
        "places[0] >= len(places)",
        "places[0] > len(places)",
    ),
    Mutation(
        "a negative id clipped from the end",
        BOUNDS,
        "mx.maximum(indices, 0, stream=options.stream)",
        "indices",
    ),
    Mutation(
        "a sum that is one bit too wide for a word",
        "mlx_scatter64/ops/mean.cpp",
        "std::exp2(32 -",
        "std::exp2(33 -",
    ),
    Mutation(
        "high words without their sign",
        "mlx_scatter64/ops/mean.cpp",
        "a.dtype() == mx::int64 ? mx::int32 : mx::uint32",
        "mx::uint32",
    ),
    Mutation(
        "an integer mean that leaves out its start",
        "mlx_scatter64/ops/mean.cpp",
        "int{spec.options.include_self}",
        "0",
    ),
    Mutation(
        "an argmax that ignores its ties",
        "mlx_scatter64/ops/arg_extremum.cpp",
        "call.only_where(is_best)",
        "call.with(Reduction::Set, extremes, data)",
    ),
    Mutation("a mean that rounds toward zero", CPU_MEAN, "sum < 0 ?", "false ?"),
    Mutation("a sum that runs into its count", CPU_MEAN, "Bits = 96", "Bits = 94"),
    Mutation(
        "row numbers with no room for a dropped row",
        SPARSE,
        "count < 256**t.size",
        "count <= 256**t.size",
    ),
    Mutation(
        "a patch that the first block to end removes",
        SCOPE,
        "if not self._bare and not self._open:",
        "if not self._bare:",
    ),
    Mutation(
        "a bare patch that a block removes",
        SCOPE,
        "if not self._bare and not self._open:",
        "if not self._open:",
    ),
]
