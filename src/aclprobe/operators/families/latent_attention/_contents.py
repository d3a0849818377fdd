"""The contents of tokens and weights. They have both signs, or else all sums would be about the same."""

from typing import Any

from aclprobe.acl.call import Tensor
from aclprobe.acl.dtypes import DTYPES
from aclprobe.operators import NamedCall, data

SIGNED_STYLES = ("plain", "ties")


def weight_values(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    bound = 127 if DTYPES[tensor.dtype].bits == 8 else 0.05
    return data.between(-bound, bound)(draw, tensor, call)
