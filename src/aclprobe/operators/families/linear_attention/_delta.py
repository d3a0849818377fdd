"""What the forms of the gated delta rule share."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, data
from aclprobe.operators.tolerance import ROUNDING

_ROUNDINGS = 4  # how many widest roundings of a typical element a chunked kernel may lose


def unit_rows(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """Models normalize queries and keys. With longer keys the state grows without bound."""
    rows = draw.fractions(tensor.shape) - 0.5
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


DELTA_DATA: dict[str, data.Maker] = {
    "query": unit_rows,
    "key": unit_rows,
    "beta": data.UNIT,
    "gate": data.between(-0.5, -0.01),
}


def of_chunks(values: Any, dtype: str, axes: tuple[int, ...] = (-1,)) -> Loose:
    """A chunked kernel holds its intermediates in the dtype, so an error follows the size of the elements nearby."""

    def slack() -> Any:
        squares = np.maximum(np.mean(values**2, axes, keepdims=True), np.mean(values**2))
        return np.broadcast_to(_ROUNDINGS * ROUNDING[dtype] * np.sqrt(squares), values.shape)

    return Loose(values, slack)
