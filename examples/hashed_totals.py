"""Hash keys into buckets and total their 64-bit amounts, in one Metal kernel.

No array of bucket numbers is ever stored. On Linux, run it with `python -m metalsim`.
"""

import sys
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

import mlx_scatter64 as s64

BUCKET_BITS = 10
# 2^64 over the golden ratio, for Fibonacci hashing.
MULTIPLIER = 0x9E3779B97F4A7C15

_kernel: Any = mx.fast.metal_kernel(
    name="hashed_totals",
    input_names=["keys", "amounts"],
    output_names=["totals"],
    header=s64.metal_header(),
    source=f"""
        uint item = thread_position_in_grid.x;
        ulong bucket = (keys[item] * {MULTIPLIER}ul) >> (64 - BITS);
        scatter64::atomic_add(totals + bucket, amounts[item]);
    """,
)


def hashed_totals(keys: mx.array, amounts: mx.array) -> mx.array:
    """Takes non-empty vectors of uint64 keys and int64 amounts."""
    outputs: list[mx.array] = _kernel(
        inputs=[keys, amounts],
        template=[("BITS", BUCKET_BITS)],
        grid=(keys.size, 1, 1),
        threadgroup=(256, 1, 1),
        output_shapes=[(2**BUCKET_BITS,)],
        output_dtypes=[mx.int64],
        init_value=0,
    )
    return outputs[0]


def with_numpy(
    keys: NDArray[np.uint64], amounts: NDArray[np.int64]
) -> NDArray[np.int64]:
    totals = np.zeros(2**BUCKET_BITS, np.int64)
    np.add.at(totals, keys * np.uint64(MULTIPLIER) >> (64 - BUCKET_BITS), amounts)
    return totals


def main() -> None:
    if not mx.metal.is_available():
        sys.exit("This needs a Metal GPU. On Linux, run it with `python -m metalsim`.")
    rng = np.random.default_rng(0)
    # A few keys are very frequent, as in real logs.
    keys = rng.zipf(1.2, 100_000).astype(np.uint64)
    amounts = rng.integers(-(2**44), 2**45, keys.size)
    totals = hashed_totals(mx.array(keys), mx.array(amounts))
    print(f"The largest of {totals.size:,} totals is {int(totals.max()):,}.")
    if totals.tolist() != with_numpy(keys, amounts).tolist():
        sys.exit("The totals differ from NumPy's.")
    print("All totals match NumPy bit for bit.")


if __name__ == "__main__":
    main()
