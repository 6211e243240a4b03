"""One call's contact with the other ranks, through mlx_scatter64/distributed."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import mlx.core as mx

from ... import _ext
from ..._core.memory import within_memory
from ..._core.messages import describe
from ..._core.options import Options
from ..._ext import Failure, Route
from .backends import check_backend

_FAILURES = {
    TypeError: Failure.TYPE,
    IndexError: Failure.INDEX,
    ValueError: Failure.VALUE,
}


def checked_group(op: str, group: object) -> mx.distributed.Group:
    if group is not None and not isinstance(group, mx.distributed.Group):
        raise TypeError(
            f"[{op}] Cannot use {describe(group)} as a group. Pass None, or what "
            "mx.distributed.init returns."
        )
    group = group or mx.distributed.init()
    if group.size() > 1:
        check_backend(op, group)
    return group


@contextlib.contextmanager
def shared_errors(
    op: str, group: mx.distributed.Group, stream: object
) -> Iterator[None]:
    """Raises any error of the block on every rank.

    The error reaches the others in their next handshake, so one must follow the block.
    """
    try:
        yield
    except Exception as error:
        if group.size() == 1:
            raise
        kinds = (kind for cls, kind in _FAILURES.items() if isinstance(error, cls))
        failure = next(kinds, Failure.OTHER)
        reason = repr(error) if failure == Failure.OTHER else str(error)
        reason = reason.removeprefix(f"[{op}] ")
        reason = reason.encode("ascii", "backslashreplace").decode()
        own = stream if isinstance(stream, mx.Stream) else mx.default_stream(mx.cpu)
        _ext.share_failure(op, failure, reason, group, own)


class Peers(NamedTuple):
    group: mx.distributed.Group
    options: Options
    # What every rank must have in common, by the name that an error gives it.
    terms: dict[str, object]
    # False inside mx.compile or mx.vmap, where an exchange can only join the graph.
    is_eager: bool
    # The call's arguments. Any exchanges that they need must come before its own.
    arguments: list[mx.array]

    def evaluate(self, arrays: list[mx.array]) -> None:
        """An exchange would evaluate these too, but keep an error to itself."""
        if self.is_eager and self.group.size() > 1:
            with self.shared_errors():
                # One by one, as float64 cannot be evaluated beside a GPU's result.
                for array in arrays:
                    mx.eval(array)

    def finish(self, result: mx.array) -> mx.array:
        [result] = within_memory(self.options.op, [result], *self.arguments)
        if self.group.size() == 1:
            return result
        return _ext.as_result(result, self.group, self._stream)

    def shared_errors(self) -> contextlib.AbstractContextManager[None]:
        return shared_errors(self.options.op, self.group, self.options.stream)

    def capacity(self, count: int, limit: int | None) -> int:
        """How many indices each rank sends: `limit`, or else the largest `count`."""
        if limit is not None:
            return limit
        if self.group.size() == 1:
            return count
        terms = self._terms_of("counting indices")
        return _ext.agree(self.options.op, terms, count, self.group, self._stream)

    def exchange(self, route: Route, step: str, *arrays: mx.array) -> list[mx.array]:
        op, stream = self.options.op, self._stream
        # MLX's own ops reject float64 on the GPU, so there it travels as uint64.
        as_bits = [a.dtype == mx.float64 and stream.device == mx.gpu for a in arrays]
        sent = [
            _ext.float64_bits(op, array, stream) if is_bits else array
            for array, is_bits in zip(arrays, as_bits, strict=True)
        ]
        if self.group.size() == 1:
            reshape = mx.squeeze if route == Route.DELIVER else mx.expand_dims
            received = [reshape(array, 0, stream=stream) for array in sent]
        else:
            with self.shared_errors():
                _ext.check_sizes(op, sent, self.group)
            self.evaluate(sent)
            terms = self._terms_of(step)
            received = _ext.exchange(
                op,
                terms,
                route,
                sent,
                self.arguments,
                self.is_eager,
                self.group,
                stream,
            )
        return [
            _ext.float64_of_bits(op, array) if is_bits else array
            for array, is_bits in zip(received, as_bits, strict=True)
        ]

    @property
    def _stream(self) -> mx.Stream:
        return _ext.checked_stream(self.options.op, self.options.stream)

    def _terms_of(self, step: str) -> list[tuple[str, str]]:
        terms = self.terms | {"the step": step}
        return [(name, str(value)) for name, value in terms.items()]
