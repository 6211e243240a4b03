"""Decorators that give torch_scatter's three families their public signatures."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import mlx.core as mx

from ..._core.naming import named_as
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


def like_scatter(body: Callable[[Call], _Result]) -> _Scatter[_Result]:
    def function(
        src: Values,
        index: Values,
        dim: int = -1,
        out: mx.array | None = None,
        dim_size: int | None = None,
        *,
        stream: StreamOrDevice = None,
    ) -> _Result:
        return body(by_index(body.__name__, src, index, dim, out, dim_size, stream))

    return named_as(body, function, " See `scatter` for the arguments.")


def like_coo(body: Callable[[Call], _Result]) -> _SegmentCoo[_Result]:
    def function(
        src: Values,
        index: Values,
        out: mx.array | None = None,
        dim_size: int | None = None,
        *,
        stream: StreamOrDevice = None,
    ) -> _Result:
        return body(by_coo(body.__name__, src, index, out, dim_size, stream))

    return named_as(body, function, " See `segment_coo` for the arguments.")


def like_csr(body: Callable[[Call], _Result]) -> _SegmentCsr[_Result]:
    def function(
        src: Values,
        indptr: Values,
        out: mx.array | None = None,
        *,
        stream: StreamOrDevice = None,
    ) -> _Result:
        return body(by_csr(body.__name__, src, indptr, out, stream))

    return named_as(body, function, " See `segment_csr` for the arguments.")
