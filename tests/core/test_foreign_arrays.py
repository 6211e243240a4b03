"""Another library's array gives the result of the same `mx.array`, or a clear error."""

import array
import collections
import textwrap

import mlx.core as mx
import numpy as np
import pandas as pd
import pytest

import mlx_scatter64 as s64
from bad_input import check_error
from programs import python
from reference import ALL_DTYPES, assert_same, to_mlx, to_numpy

torch = pytest.importorskip("torch")
jnp = pytest.importorskip("jax.numpy")
sparse = pytest.importorskip("scipy.sparse")

pytestmark = pytest.mark.usefixtures("stream")

# How Pillow hands over a 1-bit image.
PILLOW_MASK = np.array([255, 0, 255], np.uint8).view(bool)


def with_only(protocol):
    """Wraps an array in an object that has this protocol and no other."""

    def make(a):
        names = [protocol, *["__dlpack_device__"] * (protocol == "__dlpack__")]
        members = {
            name: property(lambda _, name=name: getattr(a, name)) for name in names
        }
        return type("Foreign", (), members)()

    return make


def tensor(a):
    if a.dtype.name == "bfloat16":
        return torch.tensor(a.astype(np.float32)).bfloat16()
    return torch.from_numpy(a.copy())


def with_true_as_254(a):
    return (a.astype(np.uint8) * np.uint8(254)).view(bool)


def unaligned(a):
    return np.frombuffer(b"x" + a.tobytes(), a.dtype, offset=1)


def all_but(*names):
    return [dtype for dtype in ALL_DTYPES if dtype not in names]


STANDARD = all_but("bfloat16")
IN_C = all_but("bfloat16", "float16", "complex64")
WIDE = ["int64", "uint64", "float64"]
# A function that puts a plain NumPy vector in this form, and the dtypes that it takes.
FORMS = {
    "backwards": (lambda a: a[::-1].copy()[::-1], ALL_DTYPES),
    "strided": (lambda a: a.repeat(2)[::2], ALL_DTYPES),
    "big-endian": (lambda a: a.astype(a.dtype.newbyteorder(">")), STANDARD),
    "unaligned and read-only": (unaligned, ALL_DTYPES),
    "field of records": (lambda a: np.rec.fromarrays([a > 0, a]).f1, STANDARD),
    "masked nowhere": (lambda a: np.ma.array(a, mask=False), STANDARD),
    "true as 254": (with_true_as_254, ["bool"]),
    "list of scalars": (list, ["bool", "complex64", "float32", *WIDE]),
    "list of 0-d arrays": (lambda a: [np.array(item) for item in a], ALL_DTYPES),
    "deque": (collections.deque, WIDE),
    "array.array": (lambda a: array.array(a.dtype.char, a.tolist()), IN_C[1:]),
    "memoryview": (lambda a: memoryview(a[::-1].copy())[::-1], STANDARD),
    "ctypes": (lambda a: (np.ctypeslib.as_ctypes_type(a.dtype) * 4)(*a.tolist()), IN_C),
    "__array__": (with_only("__array__"), ALL_DTYPES),
    "__array_interface__": (with_only("__array_interface__"), STANDARD),
    "__dlpack__": (with_only("__dlpack__"), STANDARD),
    "Series": (lambda a: pd.Series(a, index=[3, 1, 0, 2]), STANDARD),
    "nullable Series": (lambda a: pd.Series(pd.array(a)), ["bool", *WIDE]),
    "pandas Index": (pd.Index, WIDE),
    "JAX": (jnp.asarray, all_but(*WIDE)),
    "tensor": (tensor, ALL_DTYPES),
    "tensor of 254s": (lambda a: torch.from_numpy(with_true_as_254(a)), ["bool"]),
    "trained tensor": (lambda a: tensor(a).requires_grad_(), ["bfloat16", "float64"]),
    "conjugated tensor": (lambda a: tensor(a.conj()).conj(), ["complex64"]),
    "negated tensor": (lambda a: tensor(-1j * a).conj().imag, ["float32", "float64"]),
    "list of tensors": (lambda a: list(tensor(a)), ALL_DTYPES),
}  # fmt: skip


def plain(dtype):
    if dtype == "bool":
        return np.array([True, False, True, True])
    if "int" in dtype:
        return np.array([np.iinfo(dtype).max - 2, 0, 3, 1], dtype)
    values = np.array([2**24 + 1, 0.1, -3, 1]) / 1024
    return (values * (1 + 2j) if dtype == "complex64" else values).astype(dtype)


def roles(dtype):
    """Calls that take an array as data, updates, fill value, index or mask."""
    x, ids = to_mlx(np.ones(4).astype(dtype)), [1, 0, 3, 9]
    yield lambda a: s64.segment_max(a, ids, 4)
    yield lambda a: s64.scatter_elements(a, [0], [1])
    yield lambda a: s64.at(x)[ids].add(a)
    yield lambda a: s64.at(x)[[9] * 4].get(fill_value=a)
    yield lambda a: s64.bincount(ids, a)
    yield lambda a: s64.at(mx.zeros(4))[:].set(a) if dtype in IN_C[:-1] else x
    if dtype == "bool" or "int" in dtype:
        yield lambda a: s64.at(mx.arange(4))[a].get()
        yield lambda a: s64.at(mx.zeros((1, 4)))[0, a].add(1)
        yield lambda a: s64.bincount(a, length=5)
    if dtype == "bool":
        yield lambda a: s64.at(mx.arange(4))[:].add(10, where=a)
        yield lambda a: s64.atomic_add(mx.arange(4), ids, 10, a)[0]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_in_each_role(form):
    make, dtypes = FORMS[form]
    for dtype in dtypes:
        for role in roles(dtype):
            wanted = to_numpy(role(to_mlx(plain(dtype))))
            assert_same(role(make(plain(dtype))), wanted)


def test_a_true_that_is_not_the_byte_1():
    assert s64.at(mx.array([10, 20, 30]))[PILLOW_MASK].get().tolist() == [10, 30]
    assert s64.bincount(PILLOW_MASK).tolist() == [1, 2]
    assert s64.at(mx.zeros(3, mx.int64))[:].add(PILLOW_MASK).tolist() == [1, 0, 1]


def test_lazy_views_of_tensors():
    conjugate = torch.tensor([1 + 2j]).conj()
    assert s64.segment_sum(conjugate, [0]).tolist() == [1 - 2j]
    assert s64.segment_sum(conjugate.imag, [0]).tolist() == [-2]
    assert s64.segment_sum(conjugate.expand(0, 2), [], 1).shape == (1, 2)
    assert s64.at(mx.zeros(1, mx.complex64))[0].add(conjugate[0]).tolist() == [1 - 2j]


def test_ordinary_containers():
    for container in (pd.Series([1, 1]), array.array("q", [1, 1]), bytearray([1, 1])):
        assert s64.bincount(container).tolist() == [0, 2]
    table = pd.DataFrame({"a": [2**53 + 1, 1], "b": [2, 3]})
    assert s64.segment_sum(table, [0, 0]).tolist() == [[2**53 + 2, 5]]
    table = pd.DataFrame({"a": [7, 1], "b": [0.5, 3]})
    assert s64.segment_sum(table, [0, 0]).tolist() == [[8, 3.5]]


@pytest.mark.parametrize(
    ("data", "wanted"),
    [
        (list(np.array([[2.0**24 + 1]])), np.float64([[2**24 + 1]])),
        (list(np.uint64([[2**64 - 1]])), np.uint64([[2**64 - 1]])),
        ([np.float64([2**24 + 1]), [0.1]], np.float64([[2**24 + 1], [0.1]])),
        ([[2**53 + 1], np.int8([1])], np.int64([[2**53 + 1], [1]])),
        ([np.float64(0.1), 1], np.float64([0.1, 1])),
        ([np.uint64(2**63), 1], np.uint64([2**63, 1])),
        ([np.uint64(2**53 + 1), -1], np.int64([2**53 + 1, -1])),
        ([1j, 2], np.complex64([1j, 2])),
        ([0.5, 2], np.float32([0.5, 2])),
        (list(np.int32([1, 2])), np.int64([1, 2])),
    ],
)
def test_the_dtype_of_a_list(data, wanted):
    assert_same(s64.segment_sum(data, range(len(data))), wanted)


@pytest.mark.parametrize(
    ("items", "dtype"),
    [
        (range(2**53 + 1, 2**53 + 4), "int64"),
        (range(2**63 - 1, -(2**63), -(2**63) + 5), "int64"),
        (range(2**64 - 1, 0, -(2**63) - 1), "uint64"),
        (range(2**63, 2**63 + 2), "float64"),
        (range(2**70, 2**72, 2**70), "float32"),
    ],
)
def test_a_range_of_large_numbers(items, dtype):
    x = to_mlx(np.zeros(len(items), dtype))
    assert_same(s64.at(x)[:].set(items), np.array(list(items), dtype))


@pytest.mark.parametrize("dtype", ["bool", "int64", "float64"])
def test_a_broadcast_view(dtype):
    data = np.broadcast_to(plain(dtype)[::-1, None], (3, 4, 2))
    assert_same(s64.segment_max(data, range(3)), data)


@pytest.mark.parametrize("form", ["__array__", "__dlpack__", "tensor"])
def test_a_later_change_to_the_source_is_not_seen(form):
    source = np.arange(4)
    held = torch.from_numpy(source) if form == "tensor" else FORMS[form][0](source)
    result = s64.segment_sum(held, [0] * 4, 1)
    source[:] = 0
    assert result.tolist() == [6]


MISSING = [2**53 + 1, None]
# What cannot be used, and what its error must say.
UNUSABLE = {
    "masked": (np.ma.array([1, 1000], mask=[0, 1]), "masked", "filled"),
    "masked in a list": ([1, np.ma.masked], "masked", "filled"),
    "missing integer": (pd.Series(MISSING, dtype="Int64"), "missing", "Fill"),
    "missing bool": (pd.Series([True, None], dtype="boolean"), "missing", "astype"),
    "mixed columns": (pd.DataFrame([[2**53 + 1, 0.5]]), "floats", "one dtype"),
    "dates": (np.array([1, 2], "datetime64[s]"), "datetime64[s]", 'astype("int64")'),
    "durations": (pd.Series(pd.to_timedelta([1, 2])), "timedelta64", 'astype("int64")'),
    "objects": (np.array([1, 2], object), "object", 'astype("int64")'),
    "strings": (np.array(["1", "2"]), "<U1", "astype"),
    "records": (np.zeros(2, "i4,i4"), "field"),
    "sparse tensor": (torch.ones(2).to_sparse(), "sparse", "to_dense"),
    "sparse matrix": (sparse.csr_array(np.eye(2)), "sparse", "toarray"),
    "tensor with no data": (torch.ones(2, device="meta"), "meta", "CPU"),
    "8-bit floats": (torch.ones(2).to(torch.float8_e5m2), "Float8", "dtype"),
}  # fmt: skip
if np.finfo(np.longdouble).bits > 64:
    UNUSABLE["long floats"] = (
        np.ones(2, np.longdouble),
        "float128",
        'astype("float64")',
    )


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_error_names_the_cause_and_the_remedy(case):
    value, *fragments = UNUSABLE[case]
    x = mx.zeros(2, mx.int64)
    for op, call in [
        ("segment_sum", lambda: s64.segment_sum(value, [0, 0])),
        ("bincount", lambda: s64.bincount(value)),
        ("bincount", lambda: s64.bincount([0, 0], value)),
        ("at.add", lambda: s64.at(x)[:].add(value)),
        ("at.add", lambda: s64.at(x)[value].add(1)),
        ("at.add", lambda: s64.at(x)[:].add(1, where=value)),
        ("at.get", lambda: s64.at(x)[:].get(fill_value=value)),
    ]:
        check_error(call, TypeError, op, *fragments)


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool"])
@pytest.mark.parametrize(
    "make",
    [torch.tensor, jnp.asarray, np.array, pd.Series, lambda z: torch.tensor(z).conj()],
)
def test_complex_values_do_not_go_into_a_real_array(make, dtype):
    selection = s64.at(to_mlx(np.zeros(1, dtype)))[[0]]
    for value in (make([1 + 2j]), [make([1 + 2j])]):
        check_error(lambda v=value: selection.add(v), TypeError, "at.add", "real")


def test_signed_and_unsigned_rows_are_not_promoted_to_float():
    rows = [np.uint64([2**53 + 1]), np.int64([1])]
    check_error(
        lambda: s64.segment_sum(rows, [0, 0]), ValueError, "segment_sum", "uint64"
    )
    assert s64.scatter_add(mx.zeros((1, 1), mx.int64), [0, 0], rows).item() == 2**53 + 2


@pytest.mark.parametrize("scalar", [np.float32(1), np.uint64(1), np.True_])
@pytest.mark.parametrize("dtype", [mx.int64, mx.float32], ids=str)
def test_a_huge_int_beside_a_numpy_scalar_is_named(scalar, dtype):
    values = [scalar, -(10**400)]
    selection = s64.at(mx.zeros(2, dtype))[:]
    check_error(lambda: selection.add(values), ValueError, "at.add", "does not fit")
    check_error(
        lambda: s64.segment_sum(values, [0, 0]), ValueError, "segment_sum", "not fit"
    )


@pytest.mark.cpu_only
def test_buffers_need_no_numpy():
    program = """
    import array, sys
    sys.modules["numpy"] = None
    import mlx.core as mx, mlx_scatter64 as s64
    ids = array.array("q", [1, 1])
    print(s64.segment_sum(array.array("d", [2**24, 1]), ids).tolist())
    print(s64.at(mx.arange(3))[memoryview(bytes([255, 0, 2])).cast("?")].get().tolist())
    """
    done = python("-c", textwrap.dedent(program))
    assert done.stdout == "[0.0, 16777217.0]\n[0, 2]\n", done.stderr


def test_a_float_out_of_range_is_cast_as_that_of_an_mx_array_is():
    updates, selection = np.float32([300, -2]), s64.at(mx.zeros(2, mx.uint8))[[0, 1]]
    assert selection.add(updates).tolist() == selection.add(mx.array(updates)).tolist()


class TensorOnGpu:
    """Like a PyTorch tensor on MPS, whose memory is stale until its queue has run."""

    def __init__(self, values):
        self.dtype, self.shape = values.dtype, values.shape
        self.memory, self.pending = torch.zeros_like(values), values

    def __array__(self, *_, **__):
        raise TypeError("can't convert mps:0 device type tensor to numpy")

    def __dlpack__(self, *, dl_device=None, **options):
        is_moved_to_cpu = dl_device == (1, 0)
        return (self.pending if is_moved_to_cpu else self.memory).__dlpack__(**options)


def test_a_tensor_on_a_gpu_is_read_after_its_queued_work():
    data = TensorOnGpu(torch.tensor([2**53, 1]))
    assert s64.segment_sum(data, [0, 0]).tolist() == [2**53 + 1]


@pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs MPS")
def test_a_tensor_on_mps_is_read_after_its_queued_work():
    data = torch.zeros(2**20, device="mps")
    for _ in range(100):
        data += 1
    assert s64.segment_min(data, np.zeros(2**20, np.int32), 1).tolist() == [100]
