"""Solve many lower bidiagonal systems by recursive doubling, in two ways.

Each row is diags[j] * x[j] + lowers[j] * x[j - 1] = solves[j], which is to say
x[j] = a[j] * x[j - 1] + b[j]. A step substitutes these equations into one another, so
seven steps reach back over 128 unknowns.

One way uses `at` under `mx.vmap` and `mx.compile`, and the other is a single Metal
kernel. JAX's kernel language, Pallas, cannot compile this solver, because it scatters
inside a kernel. On Linux, run with `python -m metalsim` to include the Metal kernel.
"""

import functools
import sys
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

import mlx_scatter64 as s64

SYSTEMS, UNKNOWNS, STEPS = 1024, 128, 7
Floats = NDArray[np.float32]


def _solve_one(
    diags: mx.array, solves: mx.array, lowers: mx.array, indices: mx.array
) -> mx.array:
    lowers = s64.at(lowers)[0].set(0)
    a, b = -lowers / diags, solves / diags
    for earlier in indices:
        b = a * s64.at(b)[earlier].get() + b
        a = a * s64.at(a)[earlier].get()
    return b


with_at = mx.compile(mx.vmap(_solve_one, in_axes=(0, 0, None, None)))

# Each threadgroup solves one system, with one thread for each unknown.
_SOURCE = """
    threadgroup float all_a[N];
    threadgroup float all_b[N];
    uint j = thread_position_in_grid.x;
    uint place = thread_position_in_grid.y * N + j;
    float a = -(j == 0 ? 0.0f : lowers[j]) / diags[place];
    float b = solves[place] / diags[place];
    for (int turn = 0; turn < STEPS; turn++) {
      all_a[j] = a;
      all_b[j] = b;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      // Like `get`: a negative index wraps, and one out of bounds reads 0.
      int earlier = indices[turn * N + j];
      earlier += earlier < 0 ? N : 0;
      bool inside = earlier >= 0 && earlier < N;
      b = a * (inside ? all_b[earlier] : 0.0f) + b;
      a = a * (inside ? all_a[earlier] : 0.0f);
      threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    solutions[place] = b;
"""


# Made on first use, as older releases of MLX raise here if there is no GPU.
@functools.cache
def _kernel() -> Any:
    inputs = ["diags", "solves", "lowers", "indices"]
    return mx.fast.metal_kernel("bidiagonal", inputs, ["solutions"], _SOURCE)


def with_one_kernel(
    diags: mx.array, solves: mx.array, lowers: mx.array, indices: mx.array
) -> mx.array:
    systems, unknowns = diags.shape
    outputs: list[mx.array] = _kernel()(
        inputs=[diags, solves, lowers, indices],
        template=[("N", unknowns), ("STEPS", len(indices))],
        grid=(unknowns, systems, 1),
        threadgroup=(unknowns, 1, 1),
        output_shapes=[diags.shape],
        output_dtypes=[mx.float32],
    )
    return outputs[0]


def with_numpy(
    diags: Floats, solves: Floats, lowers: Floats, indices: NDArray[np.int32]
) -> Floats:
    lowers = lowers.copy()
    lowers[0] = 0
    a, b = -lowers / diags, solves / diags
    for earlier in indices:
        a, b = a * a[:, earlier], a * b[:, earlier] + b
    return b


def make_inputs() -> tuple[Floats, Floats, Floats, NDArray[np.int32]]:
    rng = np.random.default_rng(0)
    # Keep |a| near 1, so that distant unknowns, and so the last step, still matter.
    diags = rng.uniform(0.98, 1.04, (SYSTEMS, UNKNOWNS)).astype(np.float32)
    solves = rng.uniform(-1, 1, (SYSTEMS, UNKNOWNS)).astype(np.float32)
    lowers = rng.choice([-1, 1], UNKNOWNS).astype(np.float32)
    distances = 2 ** np.arange(STEPS)[:, None]
    indices = np.maximum(np.arange(UNKNOWNS) - distances, 0).astype(np.int32)
    return diags, solves, lowers, indices


def main() -> None:
    inputs = make_inputs()
    wanted = mx.array(with_numpy(*inputs))
    solvers = {"at, under vmap and compile": with_at}
    if mx.metal.is_available():
        solvers["one Metal kernel"] = with_one_kernel
    for name, solve in solvers.items():
        error = float(mx.abs(solve(*map(mx.array, inputs)) - wanted).max())
        print(f"{name}: within {error:.1e} of NumPy")
        # Allow for rounding, since a GPU may fuse a multiply with an add.
        if not error < 1e-4:
            sys.exit("That is more than rounding explains.")


if __name__ == "__main__":
    main()
