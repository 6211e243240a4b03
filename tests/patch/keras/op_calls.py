"""Calls of every function in `keras.ops` that takes integers, with some past 2^32."""

import operator
import warnings
from copy import deepcopy
from types import SimpleNamespace

import keras
import numpy as np
from keras import ops

BIG = 2**40 + 1
DTYPES = ["int64", "uint64"]
STILL = np.array([[1.0, 0, 0, 0, 1, 0, 0, 0]])
CORNERS = np.array([[[0.0, 0], [0, 3], [3, 0], [3, 3]]])


def inputs(dtype, bits=41):
    """Odd values, which float32 cannot hold."""
    rng = np.random.default_rng(0)

    def large(*shape):
        signs = rng.choice([1, 1, -1] if dtype == "int64" else [1], shape)
        return (rng.integers(2 ** (bits - 1), 2**bits, shape) * signs | 1).astype(dtype)

    def small(*shape):
        return rng.integers(1, 4, shape).astype(dtype)

    x = large(3, 3)
    y = x + np.array([[0, 1, 2**32], [2**35, 0, 2], [5, 2**33, 0]], dtype)
    return SimpleNamespace(
        dtype=dtype, x=x, y=y.T.copy(), near=y, v=large(6), cube=large(2, 3, 4),
        n=small(3, 3), ids=np.array([0, 2, 2, 1, 0, 2], dtype), image=large(1, 4, 4, 3),
        kernel=small(2, 2, 3, 1), real=rng.normal(size=(6, 3)).astype("float32"),
    )  # fmt: skip


def each(names, *arguments):
    """Each of `arguments` makes the positional arguments of a call."""
    return {
        name: [lambda f, d, make=make: f(*make(d)) for make in arguments]
        for name in names.split()
    }


def calls(name, *functions):
    return {name: list(functions)}


CALLS = {
    **each(
        """abs absolute angle arccos arccosh arcsin arcsinh arctan arctanh array
        bitwise_invert bitwise_not cbrt ceil conj conjugate convert_to_numpy
        convert_to_tensor copy deg2rad diagonal erf erfc erfinv exp exp2 expm1 fabs flip
        fliplr flipud floor i0 imag isfinite isinf isnan isneginf isposinf isreal lgamma
        log log10 log1p log2 logical_not nan_to_num negative nonzero ones_like rad2deg
        ravel real reciprocal rot90 rsqrt sign signbit sqrt square squeeze stop_gradient
        tanh trace transpose tril triu trunc unstack zeros_like ndim size shape
        corrcoef cov det inv pinv norm matrix_rank logdet slogdet trapezoid logsumexp
        celu elu gelu hard_shrink hard_sigmoid hard_silu hard_swish hard_tanh leaky_relu
        log_sigmoid log_softmax relu relu6 selu sigmoid silu swish soft_shrink softmax
        softplus softsign sparse_plus sparse_sigmoid squareplus tanh_shrink
        normalize rms_normalization""",
        lambda d: [d.x],
    ),
    # At 2^40, float32 has no digit of these left.
    **each("cos cosh sin sinc sinh sparsemax tan", lambda d: [d.n]),
    **each("layer_normalization", lambda d: [d.x[:, :1]]),
    **each("histogram rfft", lambda d: [d.v]),
    **each(
        """all amax amin any argmax argmin argsort average count_nonzero cumprod cumsum
        max mean median min nanargmax nanargmin nancumprod nancumsum nanmax nanmean
        nanmedian nanmin nanprod nanstd nansum nanvar prod ptp sort std sum var""",
        lambda d: [d.x],
        lambda d: [d.near, 0],
    ),
    **each(
        """add append arctan2 bitwise_and bitwise_or bitwise_xor copysign divide
        divide_no_nan equal floor_divide fmax fmin fmod gcd greater greater_equal
        heaviside hypot isin lcm less less_equal logaddexp logaddexp2 logical_and
        logical_or logical_xor maximum minimum mod multiply nextafter not_equal subtract
        true_divide isclose allclose""",
        lambda d: [d.x, d.y],
        lambda d: [d.x, d.near],
        lambda d: [d.x, d.n.astype("uint8")],
    ),
    **each(
        "cdist cross dot inner kron matmul outer tensordot vdot",
        lambda d: [d.x, d.n],
        lambda d: [d.x, d.y],
    ),
    **each(
        """bitwise_left_shift bitwise_right_shift float_power ldexp left_shift power
        right_shift""",
        lambda d: [d.x, d.n],
    ),
    **each(
        "column_stack concatenate dstack hstack stack vstack", lambda d: [[d.x, d.y]]
    ),
    **each("array_split hsplit split vsplit", lambda d: [d.x, 3]),
    **each("dsplit", lambda d: [d.cube, 2]),
    **each("diag diagflat", lambda d: [d.v], lambda d: [d.v, -2], lambda d: [d.x, 1]),
    **each("diff expand_dims repeat roll tile", lambda d: [d.x, 2]),
    **each("matrix_power", lambda d: [d.x, 0], lambda d: [d.x, 3]),
    **each("moveaxis swapaxes", lambda d: [d.cube, 0, 2]),
    **each("broadcast_to", lambda d: [d.x, (2, 3, 3)]),
    **each("reshape", lambda d: [d.x, (9,)]),
    **each("rearrange", lambda d: [d.x, "a b -> b a"]),
    **each("get_item", lambda d: [ops.array(d.x), (1, slice(1, None))]),
    **each("round", *(lambda d, k=k: [d.x, k] for k in (0, 2, -3))),
    **each("clip", lambda d: [d.x, d.y, d.near], lambda d: [d.x, BIG, BIG + 2**39]),
    **each("where", lambda d: [d.n > 1, d.x, d.y], lambda d: [d.n > 1, d.x, 0]),
    **each("select", lambda d: [[d.n > 2, d.n > 1], [d.x, d.y]]),
    **each("meshgrid", lambda d: [d.v, d.v]),
    **each("correlate", lambda d: [d.v, d.v[:2]]),
    **each("einsum", lambda d: ["ij,jk->ki", d.x, d.n], lambda d: ["ii", d.x]),
    **each("vander", lambda d: [d.v, 2], lambda d: [d.v, 4, True]),
    **each("percentile nanpercentile", lambda d: [d.x, 30]),
    **each("quantile nanquantile", lambda d: [d.x, 0.3]),
    **each("digitize", lambda d: [d.near, np.sort(d.x, None)]),
    **each("searchsorted", lambda d: [np.sort(d.x, None), d.near.ravel()]),
    **each("take", lambda d: [d.v, d.ids], lambda d: [d.x, d.ids, 1]),
    **each("take_along_axis", lambda d: [d.x, d.n - 1, 1]),
    **each("top_k", lambda d: [d.v, 3]),
    **each("in_top_k", lambda d: [d.ids, d.real, 2]),
    **calls("argpartition", lambda f, d: f(d.v, 2)[2]),
    **calls(
        "unique",
        lambda f, d: f(d.x + d.y - d.near, True, True, True, True),
        lambda f, d: f(d.x[[0, 1, 0]], axis=0),
        lambda f, d: f(d.v, size=8, fill_value=BIG),
    ),
    **each("unravel_index", lambda d: [np.abs(d.v), (2**21, 2**21)]),
    **each("extract_sequences", lambda d: [d.v, 3, 2]),
    **each(
        "pad",
        lambda d: [d.x, [[1, 0], [2, 1]], "constant", BIG],
        lambda d: [d.x, [[1, 0], [2, 1]], "reflect"],
    ),
    **each(
        "cast saturate_cast",
        *(lambda d, to=to: [d.x, to] for to in [*DTYPES, "int32", "float32", "bool"]),
        lambda d: [np.abs(d.x).astype("float32"), d.dtype],
    ),
    **each("view", lambda d: [d.x, "uint32"], lambda d: [d.x.view("int32"), d.dtype]),
    **calls("dtype", lambda f, d: f(ops.array(d.x)) == d.dtype),
    **calls("is_tensor", lambda f, d: f(ops.array(d.x))),
    **calls("empty", lambda f, d: f((2,), d.dtype) * 0),
    **calls("empty_like", lambda f, d: f(d.x) * 0),
    **each("ones zeros", lambda d: [(2,), d.dtype]),
    **each("full", lambda d: [(2,), BIG, d.dtype]),
    **each("full_like", lambda d: [d.x, d.v[0]]),
    **each("eye tri", lambda d: [3, 4, -1, d.dtype], lambda d: [2, 2, 5, d.dtype]),
    **each("identity", lambda d: [3, d.dtype]),
    **each(
        "arange",
        lambda d: [BIG, BIG + 7, 2, d.dtype],
        lambda d: [*np.array([BIG, 5 * BIG, BIG], d.dtype)],
    ),
    **each(
        "linspace",
        lambda d: [*np.array([BIG, 3 * BIG], d.dtype), 5, True, False, d.dtype],
    ),
    **each("logspace", lambda d: [33, 39, 4, True, 2, d.dtype]),
    **each("bartlett blackman hamming hanning", lambda d: [d.ids[1] + 3]),
    **each("kaiser", lambda d: [d.ids[1] + 3, 2.0]),
    **each("scatter", lambda d: [d.ids[:, None], d.v, (4,)]),
    **each(
        "scatter_update",
        lambda d: [d.v, d.ids[:2, None], d.v[4:]],
        *(
            lambda d, how=how: [d.v, d.ids[:, None], d.v[::-1], how]
            for how in ("add", "mul", "max", "min")
        ),
    ),
    **each(
        "segment_max segment_min segment_prod segment_sum",
        lambda d: [d.v, d.ids.astype("int64")],
        lambda d: [d.x, np.array([1, -1, 1]), 3],
    ),
    **each(
        "bincount",
        lambda d: [d.ids],
        lambda d: [d.ids, d.v, 5],
        lambda d: [d.n, d.x, 4],
    ),
    **each("slice", lambda d: [d.x, np.array([0, 1]), (2, 2)]),
    **each("slice_update", lambda d: [d.x, np.array([0, 1]), d.y[:2, :2]]),
    **each("associative_scan", lambda d: [ops.add, d.v]),
    **each("scan", lambda d: [lambda c, x: (c + x, c), d.v[0], d.v]),
    **each("map vectorized_map", lambda d: [ops.cumsum, d.x]),
    **calls("vectorize", lambda f, d: f(ops.add)(ops.array(d.x), ops.array(d.y))),
    **each("cond", lambda d: [True, lambda: ops.array(d.x), lambda: ops.array(d.y)]),
    **each("switch", lambda d: [d.ids[3], [ops.add, ops.subtract], d.x, d.y]),
    **each("fori_loop", lambda d: [0, 3, lambda _, x: ops.add(x, x), d.x]),
    **each("while_loop", lambda d: [lambda x: True, lambda x: x + x, d.v[0], 3]),
    **each("one_hot multi_hot", lambda d: [d.ids, 3, -1, d.dtype]),
    **each("sparse_categorical_crossentropy", lambda d: [d.ids, d.real, True]),
    **each("threshold", lambda d: [d.x, 0, 7]),
    **each("glu", lambda d: [d.v]),
    **each("moments", lambda d: [d.x, [0]]),
    **each("psnr", lambda d: [d.x, d.y, 2.0**42]),
    **each("max_pool average_pool", lambda d: [d.image, 3, 1, "same"]),
    **each("adaptive_max_pool adaptive_average_pool", lambda d: [d.image, 2]),
    **each("unfold", lambda d: [d.image, 2, 1, 1]),
    **each("fold", lambda d: [d.image.reshape(1, 4, 12), (3, 2), 2, 1, 1]),
    **each("space_to_depth", lambda d: [d.image, 2]),
    **each("depth_to_space", lambda d: [d.image.reshape(1, 4, 3, 4), 2]),
    **each(
        "ctc_loss",
        lambda d: [d.n[:1, :2] % 2 + 1, d.real[None], d.ids[1:2], d.ids[1:2] + 4],
    ),
    **calls(
        "ctc_decode",
        lambda f, d: f(d.real[None], d.ids[1:2] + 4),
        lambda f, d: f(d.real[None], d.ids[1:2] + 4, "beam_search", 3),
    ),
    **each("image.crop_images image.pad_images", lambda d: [d.image, 1, 1, 0, 1]),
    **each("image.reconstruct_patches", lambda d: [d.image.reshape(1, 2, 2, 12), 2]),
    **each("image.resize", lambda d: [d.image, (2, 2), "nearest"]),
    **each("image.map_coordinates", lambda d: [d.x, d.n[:2] - 1, 0]),
    **each("image.affine_transform", lambda d: [d.image, STILL, "nearest"]),
    **each(
        "image.perspective_transform", lambda d: [d.image, CORNERS, CORNERS, "nearest"]
    ),
    **each("cholesky cholesky_inverse eigh", lambda d: [np.diag(np.abs(d.v))]),
    **each("solve solve_triangular lstsq", lambda d: [d.x, d.y]),
    **each("qr lu_factor", lambda d: [d.x]),
    **calls("eig", lambda f, d: ops.sort(ops.abs(f(d.x)[0]))),
    **each("svd", lambda d: [d.x, False, False]),
    **each("gammainc", lambda d: [d.n, np.abs(d.x)]),
    **each("polar", lambda d: [d.x, d.n]),
    **each("view_as_complex", lambda d: [d.x[:, :2]]),
    **each("view_as_real", lambda d: [d.x]),
    **each(
        "binary_crossentropy categorical_crossentropy",
        lambda d: [d.ids.reshape(2, 3) // 2, d.real[:2], True],
    ),
    **each("batch_normalization", lambda d: [d.x, d.real[0], d.real[1] ** 2, -1]),
}

# MLX has these for floats only, so keras-mlx raises for any integer.
FLOATS_ONLY = {
    **each("conv depthwise_conv", lambda d: [d.image, d.kernel]),
    **each("conv_transpose", lambda d: [d.image[..., :1], d.kernel]),
    **each("separable_conv", lambda d: [d.image, d.kernel, d.kernel[:1, :1]]),
    **each("dot_product_attention", lambda d: [d.image] * 3),
    **each("image.extract_patches", lambda d: [d.image, 2]),
    **each("image.extract_patches_3d", lambda d: [d.image[..., None], 2]),
    **each(
        "image.elastic_transform image.gaussian_blur image.sobel_edges",
        lambda d: [d.image],
    ),
}

# These would round an integer result through float32.
ROUNDING = {
    **each("geomspace", lambda d: [d.v[0], d.v[0] * 2, 3, True, d.dtype]),
    **each("linspace", lambda d: [0.5, abs(d.v[0]), 3, True, False, d.dtype]),
    **each("image.resize", lambda d: [d.image, (3, 3)]),
    **each("image.map_coordinates", lambda d: [d.x, d.n[:2] / 2, 1]),
    **each("image.affine_transform", lambda d: [d.image, STILL]),
    **each("image.perspective_transform", lambda d: [d.image, CORNERS, CORNERS]),
    **each(
        "image.scale_and_translate",
        lambda d: [d.x, (3, 3), np.ones(2), np.zeros(2), (0, 1), "linear"],
    ),
    **each(
        "image.reconstruct_patches",
        lambda d: [d.image.reshape(1, 2, 2, 12), 2, (3, 3), 1],
    ),
    **each("image.rgb_to_grayscale", lambda d: [d.image]),
}


def find(name):
    return operator.attrgetter(name)(ops)


def results(name, data, function=None):
    """The arrays that each call of `name` gives. The NumPy backend writes to inputs."""
    with warnings.catch_warnings(action="ignore"):
        found = [call(function or find(name), deepcopy(data)) for call in CALLS[name]]
    return [list(map(ops.convert_to_numpy, keras.tree.flatten(x))) for x in found]
