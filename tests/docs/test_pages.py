"""The README, the guide and the reference say what is true."""

import itertools
import re
from importlib.util import find_spec

import mlx.core as mx
import pytest

import mlx_scatter64 as s64
from mlx_scatter64._core import releases
from pages import ROOT, check_printed, python_code, read
from reference import ALL_DTYPES, UFUNCS, call


def pages_in(folder):
    return sorted(str(path.relative_to(ROOT)) for path in (ROOT / folder).rglob("*.md"))


GUIDE, REFERENCE = pages_in("docs/guide"), pages_in("docs/reference")
# These may have no example in Python. Every other page must have one.
OPTIONAL = ["docs/guide/install.md", *REFERENCE]
WITH_EXAMPLES = [
    page
    for page in ["README.md", *GUIDE, *REFERENCE]
    if page not in OPTIONAL or python_code(page)
]
KERAS_PAGES = [page for page in WITH_EXAMPLES if "import keras" in python_code(page)]
KERNEL_PAGES = [page for page in WITH_EXAMPLES if "metal_kernel" in python_code(page)]
PLAIN_PAGES = [page for page in WITH_EXAMPLES if page not in KERAS_PAGES + KERNEL_PAGES]


@pytest.fixture(autouse=True)
def _undo_patches():
    """An example may leave a patch on, as a user's program would."""
    yield
    s64.unpatch()
    s64.keras.unpatch()


@pytest.mark.parametrize("page", PLAIN_PAGES)
def test_examples_print_what_they_say(stream, page, capsys):
    check_printed(page, capsys)


@pytest.mark.gpu_only
@pytest.mark.parametrize("page", KERNEL_PAGES)
def test_kernel_examples_print_what_they_say(stream, page, capsys):
    check_printed(page, capsys)


@pytest.mark.skipif(find_spec("keras") is None, reason="needs Keras")
@pytest.mark.parametrize("page", KERAS_PAGES)
def test_keras_examples_print_what_they_say(stream, page, capsys):
    check_printed(page, capsys)


@pytest.mark.parametrize("page", ["README.md", *GUIDE, *REFERENCE])
def test_no_example_hides_under_another_label(page):
    """Only blocks that are labelled `python` are run."""
    labels = re.findall(r"(?m)^ *```(.*)$", read(page))[::2]
    assert set(labels) <= {"python", "sh", "text", "cpp", "cmake"}


@pytest.mark.parametrize("page", ["README.md", "docs/guide/existing-program.md"])
def test_the_quoted_error_is_the_one_that_mlx_raises(gpu, page):
    quoted = re.search(r"```text\n(.*)\n```", read(page))[1]
    with mx.stream(gpu), pytest.raises(ValueError, match=re.escape(quoted)):
        mx.zeros(3, mx.int64).at[mx.array([1, 1])].add(1)


@pytest.mark.parametrize("page", ["README.md", "docs/guide/install.md"])
def test_the_range_of_mlx_is_that_of_the_table(page):
    assert f"MLX from {releases.OLDEST} to {releases.NEWEST}" in read(page)


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"`(\w+)`", read("docs/reference/README.md"))
    assert set(s64.__all__) <= set(listed)


def call_stock_mlx(method, x, index, updates):
    if method != "set":
        return getattr(x.at[index], method)(updates)
    x[index] = updates
    return x


def table_cell(function, method, dtype):
    """What the dtype table should say about `function`."""
    dtype = getattr(mx, dtype.replace("bool", "bool_"))
    try:
        arguments = mx.array([100], dtype), mx.array([0]), mx.array([5], dtype)
        value = function(method, *arguments).item()
    except (AttributeError, TypeError, ValueError):
        return "no"
    return "wrong" if method == "divide" and value == 0 else "yes"


def test_the_dtype_table_is_complete_and_true(stream):
    row = r"(?m)^\| (.*) \| (.*)" + r" \| (yes|no|wrong)" * 4
    # The four cells are ours on the CPU and the GPU, then stock MLX on each.
    first_cell = 1 if stream == mx.gpu else 0
    documented = {
        case: tuple(cells[first_cell::2])
        for dtypes, methods, *cells in re.findall(row, read("docs/reference/dtypes.md"))
        for case in itertools.product(methods.split(", "), dtypes.split(", "))
    }
    assert documented == {
        case: (table_cell(call, *case), table_cell(call_stock_mlx, *case))
        for case in itertools.product([*UFUNCS, "set"], ALL_DTYPES)
    }
