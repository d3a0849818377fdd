"""Decodes the arguments that shim/arguments.c copied."""

from collections.abc import Callable

from aclprobe.acl.call import Argument, Tensor
from aclprobe.acl.dtypes import DTYPE_BY_CODE
from aclprobe.acl.kinds import C_TYPES, Kind
from aclprobe.acl.storage import decode_scalar
from aclprobe.recorder.records import Payload
from aclprobe.sdk.abi.meta import MEMBER_KINDS, tensor_from_codes

# From the key of an earlier call and a position in it: the blocked tensor that it made of that argument, if any.
Rearranged = Callable[[int, int], Tensor | None]

_STRUCT_LETTERS = {
    "BOOL": "?",
    "INT8": "b",
    "INT32": "i",
    "INT64": "q",
    "UINT32": "I",
    "UINT64": "Q",
    "FLOAT": "f",
    "DOUBLE": "d",
}


def take_argument(payload: Payload, kind: Kind, rearranged: Rearranged) -> Argument:
    c_type = C_TYPES[kind]
    if kind == "string":
        return payload.text()
    if kind == "dtype":
        return DTYPE_BY_CODE.get(payload.take("i"), "DT_UNDEFINED")
    if not c_type.handle:
        return payload.take(_STRUCT_LETTERS[str(c_type.dtype)])
    if not payload.take("Q"):
        return None
    if kind == "tensor":
        return _take_tensor(payload, rearranged)
    if kind == "scalar":
        dtype = DTYPE_BY_CODE[payload.take("Q")]
        return decode_scalar(payload.sized(), dtype)
    if kind in MEMBER_KINDS:
        return tuple(take_argument(payload, MEMBER_KINDS[kind], rearranged) for _ in range(payload.take("Q")))
    return payload.members(_STRUCT_LETTERS[str(c_type.dtype)]) or ()


def _take_tensor(payload: Payload, rearranged: Rearranged) -> Tensor:
    dtype, format_code, offset = (payload.take("q") for _ in range(3))
    earlier_call, position = payload.take("Q"), payload.take("Q")
    shape, strides, storage = (payload.members("q") for _ in range(3))
    if earlier_call and (blocked := rearranged(earlier_call, position)):
        return blocked
    return tensor_from_codes(shape or (), dtype, strides or (), offset, format_code, storage)
