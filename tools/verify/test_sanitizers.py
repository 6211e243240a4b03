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
DESELECTED = [
    # `mlx.launch` stops a rank with the help of `ps`, which hangs under the sanitizer.
    "distributed/test_ranks.py::test_the_launcher_stops_the_others",
    # A child can inherit a held lock of the sanitizer's allocator, and hang.
    "ops/test_thread_limit.py::test_a_forked_child_starts_its_own_threads",
    # These limit the address space, which the sanitizer reserves and is slow to free.
    "core/test_memory.py::test_a_request_past_the_limit",
    "core/test_memory.py::test_temporaries_of_mlx",
    "core/test_memory.py::test_no_function_takes_more_memory",
]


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
    arguments = ["-q", "--maxfail=10", "--capture=sys", "-k", one_schedule]
    arguments += ["--no-buffer-cache", "-n2", "--dist=worksteal"]
    arguments += [f"--ignore=tests/{path}" for path in LEFT_OUT]
    arguments += [f"--deselect=tests/{name}" for name in DESELECTED]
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
