"""Chooses the streams that the suite runs on.

MLX is imported inside functions here, because the simulator has to load first.
"""

import contextlib
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, settings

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
        help="run tests that take the stream fixture on the GPU alone",
    )
    parser.addoption(
        "--m1",
        action="store_true",
        help="run the shaders as M1 machine code, after `make m1-setup`",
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
    if is_simulated(config):
        import metalsim

        metalsim.install()
        if config.getoption("--m1"):
            config.pluginmanager.import_plugin("metalsim.m1.pytest_plugin")


def pytest_sessionstart():
    import mlx.core as mx

    import mlx_scatter64

    # So that work is split alike on every machine.
    mlx_scatter64.set_thread_limit(3)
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

        is_brief = metafunc.definition.get_closest_marker("one_schedule")
        is_brief = is_brief or metafunc.config.getoption("--m1")
        schedules = ["random"] if is_brief else metalsim.SCHEDULES
        names += [f"gpu-{schedule}" for schedule in schedules]
    metafunc.parametrize("stream", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    if not is_simulated(config):
        absent = [item for item in items if item.get_closest_marker("simulator")]
        config.hook.pytest_deselected(items=absent)
        items[:] = [item for item in items if item not in absent]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A broken rule fails the test, even if its exception was swallowed."""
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
