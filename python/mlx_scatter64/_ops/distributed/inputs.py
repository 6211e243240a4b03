"""The arrays that one rank passes to a call, and the checks on them."""

from typing import NamedTuple

import mlx.core as mx

from ..._core.arguments import as_integers
from ..._core.convert import Converter
from ..._core.float64 import reshape
from ..._core.options import Options
from ..._dispatch import calls
from ..._ext import Reduction
from ..._indexing.bounds import check_bounds
from ..._indexing.parser import WHOLE, ParsedIndex


class RankInputs(NamedTuple):
    operand: mx.array
    axis: int
    indices: mx.array
    updates: mx.array

    @property
    def brackets(self) -> tuple[object, ...]:
        """What would stand between the brackets of `operand[...]`."""
        return self.along_axis(self.indices)

    def along_axis(self, indices: mx.array) -> tuple[object, ...]:
        return (*[WHOLE] * self.axis, indices)

    def shape_with(self, *lengths: int) -> tuple[int, ...]:
        """The operand's shape, with these in place of the indexed axis."""
        shape = self.operand.shape
        return (*shape[: self.axis], *lengths, *shape[self.axis + 1 :])


def checked_indices(
    indices: object, axis: int, length: int, limit: int | None, options: Options
) -> mx.array:
    """`length` counts the rows of the whole table, so for shards it may pass 2^31."""
    array = as_integers("indices", indices, options)
    if limit is not None and array.size > limit:
        raise ValueError(
            f"[{options.op}] There are {array.size} indices, and max_updates is "
            f"{limit}. Raise max_updates on every rank, or split the call."
        )
    if options.mode == "raise":
        check_bounds(
            ParsedIndex([*[WHOLE] * axis, array]), (length,) * (axis + 1), options
        )
    return array


def checked_inputs(
    how: Reduction,
    operand: mx.array,
    axis: int,
    indices: mx.array,
    updates: object,
    options: Options,
) -> RankInputs:
    """Raises whatever a scatter of this rank's updates would."""
    inputs = RankInputs(operand, axis, indices, operand)

    def try_scatter(values: mx.array) -> None:
        calls.scatter(how, operand, inputs.brackets, values, options)

    values = Converter("updates", operand.dtype, options).array(updates, try_scatter)
    if indices.size == values.size == 0:
        # A rank with no indices may pass `[]` as its updates, for rows of any shape.
        values = reshape(values, inputs.shape_with(*indices.shape), options)
    try_scatter(values)
    return inputs._replace(updates=values)
