"""An oracle computes an operator's outputs without the operator's definition.

To add one, put a row in the list ORACLES of a file in tables/:

    Oracle("Abs", DRAWN, torch.abs)                              # on legal calls that are drawn from the contract
    Oracle("Mv", [floats(7, 3), floats(3), OUT, 0], lambda a, b, _: a @ b)       # on this call, with random contents
    NumpyOracle("Erf", [floats(9), OUT], np.vectorize(math.erf))                 # without torch

The function takes the arguments that are not pure outputs. It returns one result for each argument that is written,
with None for one that it leaves out. A result may be shorter than its output, if only the start is defined.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aclprobe.acl.arrays import NUMPY_DTYPES
from aclprobe.acl.call import Scalar, Tensor
from aclprobe.operators.operands import INEXACT, number
from tests.operators.oracles.torch_tools import torch

DRAWN = None
FLOATS = ("FLOAT", "FLOAT16", "BF16")
HALVES = ("FLOAT16", "BF16")
EACH_DTYPE = "each of the oracle's dtypes in turn"


def floats(*shape, format="ND"):
    """A tensor that takes each of the oracle's dtypes in turn."""
    return Tensor(shape, EACH_DTYPE, format)


OUT = floats()  # an output that is given no shape takes that of the oracle's result


@dataclass(frozen=True)
class Oracle:
    """A function of torch tensors. Like a device, it gets them in their own dtypes."""

    name: str  # of the API, without "aclnn"
    arguments: Sequence | None
    function: Callable
    dtypes: Sequence[str] = FLOATS
    soc: str = "A2"

    def operand(self, argument, values, kind):
        """An argument, with the contents that it has if it is a tensor, as the function takes it."""
        if isinstance(values, list):
            return [self.operand(*pair, "tensor") for pair in zip(argument, values, strict=True)]
        if values is not None:
            return self.array(values)
        if kind == "dtype":
            return self.dtype(NUMPY_DTYPES[argument])
        if kind == "scalar_list":
            return [number(member) for member in argument]
        return number(argument) if isinstance(argument, Scalar) else argument

    def array(self, values):
        if not values.size:
            return torch.empty(values.shape, dtype=self.dtype(values.dtype))
        as_bytes = torch.from_numpy(values.reshape(-1).view(np.uint8).copy())  # torch cannot read NumPy's BF16
        return as_bytes.view(self.dtype(values.dtype)).reshape(values.shape)

    def dtype(self, dtype):
        return getattr(torch, dtype.name)


class NumpyOracle(Oracle):
    """A function of NumPy arrays, with floats in 64 bits: a page's formula as a loop, or values worked out by hand."""

    def array(self, values):
        return values.astype(np.promote_types(values.dtype, float) if values.dtype in INEXACT else values.dtype)

    def dtype(self, dtype):
        return dtype


def on_drawn_calls(functions):
    """An Oracle for each entry. A key holds one name, or several with spaces between them."""
    return [Oracle(name, DRAWN, function) for names, function in functions.items() for name in names.split()]
