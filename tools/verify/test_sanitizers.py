"""The suite, on an extension built with AddressSanitizer and UBSan.

That covers the CPU backend and, through the simulator, the Metal host code.
"""

import sys

import pytest

from commands import ROOT, attempt, run

# MLX would otherwise reuse freed buffers, and hide their ends from the sanitizer.
NO_BUFFER_CACHE = "import metalsim; metalsim.install(); import mlx.core as mx; "
NO_BUFFER_CACHE += "mx.set_cache_limit(0); "
# These test the simulator itself, or do their work in other processes.
LEFT_OUT = [
    "simulator",
    "cli/test_check.py",
    "core/test_import.py",
    "test_suite.py",
]
# `mlx.launch` stops a rank with the help of `ps`, which hangs under the sanitizer.
RUNS_PS = "tests/distributed/test_ranks.py::test_the_launcher_stops_the_others"


@pytest.fixture(scope="module")
def sanitized():
    folder = {"METALSIM_BUILD": str(ROOT / "build" / "sanitize")}
    # nanobind strips a release build, and reports would then name no source line.
    options = ["-DSANITIZE=ON", "-DCMAKE_BUILD_TYPE=", "-DCMAKE_CXX_FLAGS=-O2 -DNDEBUG"]
    run(sys.executable, "-m", "metalsim.build", *options, **folder)
    # Python links neither, and the sanitizer has to find C++ exceptions at start.
    libraries = [
        run("c++", f"-print-file-name={name}.so").strip()
        for name in ("libasan", "libstdc++")
    ]
    return lambda program: attempt(
        *(sys.executable, "-c", NO_BUFFER_CACHE + program),
        LD_PRELOAD=" ".join(libraries),
        # Python and MLX free little at exit.
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1",
        UBSAN_OPTIONS="print_stacktrace=1",
        **folder,
    )


def test_the_suite_is_clean(sanitized):
    # One schedule is enough, as the host code is the same for all.
    one_schedule = "not (gpu-forward or gpu-lockstep or gpu-reverse)"
    arguments = ["-qx", "--capture=sys", "-k", one_schedule]
    arguments += [f"--ignore=tests/{path}" for path in LEFT_OUT]
    arguments += [f"--deselect={RUNS_PS}"]
    done = sanitized(f"import pytest; raise SystemExit(pytest.main({arguments}))")
    print(done.stdout.splitlines()[-1])
    assert done.returncode == 0, done.stdout


def test_a_read_past_an_array_would_be_reported(sanitized):
    done = sanitized(
        "import mlx_scatter64 as s64; mx.set_default_device(mx.cpu);"
        "too_long = mx.as_strided(mx.array([0] * 4), (6,), (1,));"
        "mx.eval(s64.at(mx.array([0], mx.int64))[too_long].add(1))"
    )
    assert "AddressSanitizer: heap-buffer-overflow" in done.stdout
    assert "mlx_scatter64/backend/cpu" in done.stdout
