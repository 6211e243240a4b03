"""Makes torch_scatter's three families of reductions, each with its own signature."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import mlx.core as mx

from ..._core.naming import named
from ..._core.types import StreamOrDevice, Values
from .arguments import Call, by_coo, by_csr, by_index

_Result = TypeVar("_Result", covariant=True)


class _Scatter(Protocol[_Result]):
    def __call__(
        self,
        src: Values,
        index: Values,
        dim: int = -1,
        out: mx.array | None = None,
        dim_size: int | None = None,
        *,
        stream: StreamOrDevice = None,
    ) -> _Result: ...


class _SegmentCoo(Protocol[_Result]):
    def __call__(
        self,
        src: Values,
        index: Values,
        out: mx.array | None = None,
        dim_size: int | None = None,
        *,
        stream: StreamOrDevice = None,
    ) -> _Result: ...


class _SegmentCsr(Protocol[_Result]):
    def __call__(
        self,
        src: Values,
        indptr: Values,
        out: mx.array | None = None,
        *,
        stream: StreamOrDevice = None,
    ) -> _Result: ...


def define_scatter(
    op: str, reduce: Callable[[Call], _Result], doc: str
) -> _Scatter[_Result]:
    def function(
        src: Values,
        index: Values,
        dim: int = -1,
        out: mx.array | None = None,
        dim_size: int | None = None,
        *,
        stream: StreamOrDevice = None,
    ) -> _Result:
        return reduce(by_index(op, src, index, dim, out, dim_size, stream))

    return named(function, op, f"{doc} See `scatter` for the arguments.")


def define_coo(
    op: str, reduce: Callable[[Call], _Result], doc: str
) -> _SegmentCoo[_Result]:
    def function(
        src: Values,
        index: Values,
        out: mx.array | None = None,
        dim_size: int | None = None,
        *,
        stream: StreamOrDevice = None,
    ) -> _Result:
        return reduce(by_coo(op, src, index, out, dim_size, stream))

    return named(function, op, f"{doc} See `segment_coo` for the arguments.")


def define_csr(
    op: str, reduce: Callable[[Call], _Result], doc: str
) -> _SegmentCsr[_Result]:
    def function(
        src: Values,
        indptr: Values,
        out: mx.array | None = None,
        *,
        stream: StreamOrDevice = None,
    ) -> _Result:
        return reduce(by_csr(op, src, indptr, out, stream))

    return named(function, op, f"{doc} See `segment_csr` for the arguments.")
