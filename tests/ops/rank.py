"""One rank of test_distributed.py. Its arguments are a folder, and device names."""

import pickle
import sys
from pathlib import Path

import mlx.core as mx

import mlx_scatter64 as s64
from reference import to_mlx, to_numpy


def main(folder, devices):
    group = mx.distributed.init(strict=True, backend="ring")
    rank = group.rank()
    problems = pickle.loads((folder / "problems").read_bytes())
    results = {}
    for device in (getattr(mx, name) for name in devices):
        for name, (transform, x, shares, options) in problems.items():

            def call(x, indices, updates, options=options, device=device):
                return s64.distributed.scatter(
                    x, indices, updates, stream=device, **options
                )

            arrays = to_mlx((x, *shares[rank]))
            results[device.name, name] = to_numpy(TRANSFORMS[transform](call)(*arrays))
    (folder / f"rank{rank}").write_bytes(pickle.dumps(results))


TRANSFORMS = {
    None: lambda call: call,
    "compile": mx.compile,
    "vmap": mx.vmap,
    "grad": lambda call: mx.grad(lambda *a: (call(*a) ** 2).sum() / 2, (0, 2)),
    "grad of x": lambda call: mx.grad(lambda *a: call(*a).sum()),
}

if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
