"""Calls the functions that have no phases, with each argument converted as its C type says."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from aclprobe.acl.dtypes import DTYPE_BY_CODE
from aclprobe.sdk.abi.exports import Export
from aclprobe.sdk.abi.meta import Meta
from aclprobe.sdk.abi.pointers import new_array, read_bytes, write
from aclprobe.sdk.prototypes import CPrototype
from aclprobe.targets.reference import Refusal

if TYPE_CHECKING:
    from aclprobe.operators.host_functions import HostFunction


def prototype_of(function: "HostFunction") -> CPrototype:
    return CPrototype.parse(f"aclnnStatus {function.name}({function.params})")


def host_functions(apis: Iterable[str] = ()) -> "dict[str, HostFunction]":
    """All but those whose name one of these APIs has. They are imported late, since a program may need none."""
    from aclprobe.operators.host_functions import HOST_FUNCTIONS

    taken = set(apis)
    return {name: function for name, function in HOST_FUNCTIONS.items() if name not in taken}


def export_of(function: "HostFunction") -> Export:
    return Export(prototype_of(function), tuple(function.nullable.split()), function.null_status)


def call_on_host(function: "HostFunction", soc: str, meta: Meta, *given: int) -> None:
    from aclprobe.operators.host_functions import BadArgument

    inputs, outputs = [], []
    for (c_type, name), value in zip(prototype_of(function).params, given, strict=True):
        if c_type.endswith("*") and not c_type.startswith(("const", "acl")):
            outputs.append((c_type, value))
        else:
            inputs.append(_input(meta, c_type.removeprefix("const "), name, value))
    try:
        results = function.function(soc, *inputs)
    except BadArgument as error:
        raise Refusal(error.status, str(error)) from None
    for (c_type, address), result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
        element = c_type.rstrip("*")
        if c_type.endswith("**"):
            write("uintptr_t", address, new_array(np.asarray(result).astype(_numpy_name(element)).tobytes()))
        else:
            write(element, address, result)


def _input(meta: Meta, c_type: str, name: str, value: int) -> Any:
    if c_type == "aclTensor*":
        return meta.tensor(value, name).tensor
    if c_type == "aclIntArray*":
        return meta.resolve("int_array", value, name)
    if c_type == "aclDataType":
        return DTYPE_BY_CODE.get(value, "DT_UNDEFINED")
    if c_type.endswith("*"):
        return partial(_read_array, np.dtype(_numpy_name(c_type[:-1])), value) if value else None
    return value


def _numpy_name(c_type: str) -> str:
    return "float32" if c_type == "float" else c_type.removesuffix("_t")


def _read_array(dtype: np.dtype[Any], address: int, count: int) -> Any:
    return np.frombuffer(read_bytes(address, count * dtype.itemsize), dtype)
