"""Chooses the tests that a run includes, and the streams that they run on.

A test that takes the `stream` fixture runs on the CPU and on the GPU. On Linux the GPU
is simulated, under one *schedule*, or way to interleave threads. A test that is marked
`races` runs under each of them.

MLX is imported inside functions here, because the simulator has to load first.
"""

import contextlib
import gc
import os
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from compile_folder import use_compile_folder
from pages import ROOT

# So that work is split alike on every machine.
THREADS = 3

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=250,
    # The stream fixture only selects a device, so examples can share it.
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
for count in (2_000, 20_000):
    settings.register_profile(
        str(count), settings.get_profile("seeded"), max_examples=count
    )
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--no-simulator",
        action="store_true",
        help="on Linux, test the installed CPU-only build",
    )
    parser.addoption(
        "--no-cpu-stream",
        action="store_true",
        help="leave out the CPU stream, and the tests marked cpu_only",
    )
    parser.addoption(
        "--quick", action="store_true", help="run only the cases marked quick"
    )
    parser.addoption(
        "--long", action="store_true", help="simulate the tests marked long too"
    )
    parser.addoption(
        "--m1",
        action="store_true",
        help="run the shaders as M1 machine code, after `make m1-setup`",
    )
    parser.addoption(
        "--no-buffer-cache",
        action="store_true",
        help="stop MLX from reusing freed buffers, for the sanitizers",
    )
    parser.addoption(
        "--simulator-seed", type=int, default=0, help="vary the interleavings"
    )
    parser.addoption(
        "--float-pairs",
        type=int,
        default=250_000,
        help="operands for each operation of the software floats",
    )


def is_simulated(config):
    return sys.platform == "linux" and not config.getoption("--no-simulator")


def pytest_configure(config):
    use_compile_folder(os.environ.get("PYTEST_XDIST_WORKER", "main"))
    # With a home of its own, Keras does not read the user's keras.json.
    os.environ.update(KERAS_BACKEND="mlx", KERAS_HOME=str(ROOT / "build" / "keras"))
    if is_simulated(config):
        import metalsim

        metalsim.install()
        if config.getoption("--m1"):
            config.pluginmanager.import_plugin("metalsim.m1.pytest_plugin")


def pytest_sessionstart(session):
    import mlx.core as mx

    import mlx_scatter64

    mlx_scatter64.set_thread_limit(THREADS)
    # So that a failure repeats. A test of the hash tables tries other seeds.
    mlx_scatter64._ext.set_hash_seed(0)
    if session.config.getoption("--no-buffer-cache"):
        mx.set_cache_limit(0)
    if sys.platform == "darwin" and not mx.metal.is_available():
        pytest.exit("MLX finds no Metal GPU, so no shader can be tested.", returncode=1)


def pytest_ignore_collect(collection_path, config):
    runs = {"simulator": is_simulated(config), "test_m1.py": config.getoption("--m1")}
    return not runs.get(collection_path.name, True) or None


def pytest_generate_tests(metafunc):
    if "stream" not in metafunc.fixturenames:
        return
    is_gpu_only = metafunc.definition.get_closest_marker("gpu_only")
    is_gpu_only = is_gpu_only or metafunc.config.getoption("--no-cpu-stream")
    names = [] if is_gpu_only else ["cpu"]
    if sys.platform == "darwin":
        names.append("gpu")
    elif is_simulated(metafunc.config):
        import metalsim

        is_brief = any(map(metafunc.config.getoption, ("--m1", "--quick")))
        races = metafunc.definition.get_closest_marker("races") and not is_brief
        schedules = metalsim.SCHEDULES if races else ["random"]
        is_long = metafunc.definition.get_closest_marker("long")
        if is_long and not metafunc.config.getoption("--long"):
            schedules = []
        names += [f"gpu-{schedule}" for schedule in schedules]
    metafunc.parametrize("stream", names, indirect=True)


def is_quick(item):
    """The keywords of a `quick` marker choose among the test's parameters."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return any(
        all(parameters[name] == value for name, value in marker.kwargs.items())
        for marker in item.iter_markers("quick")
    )


def is_selected(item, config):
    if item.get_closest_marker("simulator") and not is_simulated(config):
        return False
    if item.get_closest_marker("cpu_only") and config.getoption("--no-cpu-stream"):
        return False
    return is_quick(item) or not config.getoption("--quick")


def check_quick_markers(items):
    """A marker whose keywords match no case would leave its functions untested."""
    marked = {item.function for item in items if item.get_closest_marker("quick")}
    for function in marked - {item.function for item in items if is_quick(item)}:
        raise pytest.UsageError(f"No case of {function.__name__} is quick.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        check_quick_markers(items)
    config.hook.pytest_deselected(
        items=[item for item in items if not is_selected(item, config)]
    )
    items[:] = [item for item in items if is_selected(item, config)]
    # Saves the garbage collector from scanning PyTorch, JAX and Keras again and again.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Breaking a rule of the simulator fails a test, even if the error was caught."""
    if not is_simulated(item.config):
        return (yield)
    import metalsim

    try:
        result = yield
    finally:
        fault = metalsim.take_fault()
    if fault and item.path.parent.name != "simulator":
        pytest.fail(fault)
    return result


@pytest.fixture
def stream(request):
    """Makes one device the default, and yields it."""
    import mlx.core as mx

    kind, _, schedule = request.param.partition("-")
    device = getattr(mx, kind)
    with contextlib.ExitStack() as stack:
        stack.enter_context(mx.stream(device))
        if schedule:
            import metalsim

            # Every test has its own seed, and always the same one.
            seed = zlib.crc32(request.node.nodeid.encode())
            seed += request.config.getoption("--simulator-seed")
            stack.enter_context(metalsim.settings(seed=seed, schedule=schedule))
        yield device


@pytest.fixture
def rng(request):
    """A generator that the test's name seeds."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def cpu():
    """Makes the CPU the default, and lets a test change the limit on its threads."""
    import mlx.core as mx

    import mlx_scatter64

    with mx.stream(mx.cpu):
        yield
    mlx_scatter64.set_thread_limit(THREADS)


@pytest.fixture
def gpu(request):
    """The real or the simulated GPU."""
    import mlx.core as mx

    if sys.platform != "darwin" and not is_simulated(request.config):
        pytest.skip("needs a GPU stream")
    return mx.gpu


@pytest.fixture(params=["gpu", "cpu"])
def only_usable_device(request, gpu):
    """Makes the other device the default, with a stream that cannot run anything.

    A stream belongs to the thread that made it.
    """
    import mlx.core as mx

    device, other = (gpu, mx.cpu) if request.param == "gpu" else (mx.cpu, gpu)
    with ThreadPoolExecutor(1) as pool:
        foreign = pool.submit(mx.new_stream, other).result()
    # The outer block restores the default stream of the other device.
    with mx.stream(other), mx.stream(foreign):
        with pytest.raises(RuntimeError, match="no Stream"):
            mx.eval(mx.array([1]) + 1)
        yield device
