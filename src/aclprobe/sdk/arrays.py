"""The two phases from Python, on NumPy arrays."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from aclprobe.acl.arrays import DTYPE_OF_NUMPY, NUMPY_DTYPES, Array
from aclprobe.acl.call import Argument, Call, Scalar, Tensor
from aclprobe.acl.dtypes import dtype_named
from aclprobe.acl.formats import format_named
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.acl.socs import DEFAULT_SOC, soc_named
from aclprobe.acl.storage import WIDENED_DTYPES, dense_tensor, rounded, with_view
from aclprobe.catalog import Catalog, Sources
from aclprobe.contract.call_json import read_argument
from aclprobe.contract.model import Param
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.messages.phrasebook import default_language
from aclprobe.targets.reference import PreparedCall
from aclprobe.targets.reference.predicted import reference_of

_CALLERS_FRAME = 5  # above this module's `plan`, and the reference's


class Formatted(NamedTuple):
    """An array whose format is not ND, or whose values are those of a dtype that NumPy lacks."""

    array: Array
    format: str = "ND"
    dtype: str | None = None


class Executor:
    """An accepted call, bound to its arrays. It may run many times, on whatever they then hold."""

    def __init__(self, plan: PreparedCall, arrays: list[Any]) -> None:
        self.call = plan.call
        self._plan = plan
        self._arrays = arrays

    def run(self) -> None:
        """Phase 2 and the synchronize: writes the outputs, or raises Refusal."""
        copies: list[tuple[Array, Array]] = []  # of outputs
        given = zip(self._plan.contract.params, self.call.args, self._arrays, strict=True)
        self._plan.run([_held(tensor, array, copies if p.direction != "in" else []) for p, tensor, array in given])
        for array, copy in copies:
            array[...] = copy


def _held(tensor: Any, array: Any, copies: list[tuple[Array, Array]]) -> Any:
    """The values as a definition takes them. `copies` gains each array that had to be copied, with its copy."""
    if type(array) is list:
        return [_held(*pair, copies) for pair in zip(tensor, array, strict=True)]
    if array is None or tensor.dtype not in WIDENED_DTYPES:
        return array
    copies.append((array, rounded(array.astype(NUMPY_DTYPES[tensor.dtype]), tensor.dtype)))
    return copies[-1][1]


class Library:
    """The CPU reference for one SoC. `sources` adds pages, contracts and definitions to the bundled ones.

    It refuses what the real library is predicted to refuse. With `strict`, it refuses all that the page forbids.
    """

    def __init__(
        self, soc: str = DEFAULT_SOC, *, faults: str | None = None, sources: Sources | None = None, strict: bool = False
    ) -> None:
        self.soc = soc_named(soc)
        self._reference = reference_of(Catalog(sources), faults, strict=strict, warn=_warn)

    def plan(self, api: str, /, *arguments: Any) -> Executor:
        """Phase 1, with the arguments in prototype order. Raises Refusal."""
        contract = self._reference.catalog.contract(api)
        if len(arguments) != len(contract.params):
            names, count = contract.names, len(arguments)
            raise InputError(
                Message("sdk_library.argument_count", api=contract.api, count=len(names), names=names, given=count)
            )
        given = list(zip(contract.params, arguments, strict=True))
        call = Call(contract.api, self.soc, tuple([_argument(param, value) for param, value in given]))
        arrays = [_bare(value) if param.kind in TENSOR_KINDS else None for param, value in given]
        plan = self._reference.plan(call)
        plan.use_layouts({at: new for at, new in plan.layouts().items() if new.shape == call.args[at].shape})
        return Executor(plan, arrays)


def _warn(message: Message) -> None:
    warnings.warn(message.worded(default_language()), stacklevel=_CALLERS_FRAME)


def _argument(param: Param, value: Any) -> Argument:
    if param.kind == "tensor":
        return _tensor(param, value)
    if param.kind == "tensor_list" and value is not None:
        if type(value) not in (list, tuple):
            raise InputError(Message("sdk_library.not_a_list", param=param.name, given=type(value).__name__))
        return tuple([_tensor(param, member) for member in value])
    if param.kind == "dtype" and isinstance(value, type | np.dtype):
        return _dtype(param, np.dtype(value))
    return read_argument(param, _plain(param, value))


def _plain(param: Param, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(param, member) for member in value]
    if isinstance(value, np.generic) and param.kind in ("scalar", "scalar_list"):
        return Scalar(value.item(), _dtype(param, value.dtype))
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _dtype(param: Param, dtype: np.dtype[Any]) -> str:
    if dtype.name == "int4":
        return "INT4"
    if dtype not in DTYPE_OF_NUMPY:
        raise InputError(Message("sdk_library.no_dtype", param=param.name, dtype=dtype))
    return DTYPE_OF_NUMPY[dtype]


def _tensor(param: Param, value: Any) -> Tensor | None:
    if value is None:
        return None
    array, spelling, named_dtype = value if isinstance(value, Formatted) else Formatted(value)
    if not isinstance(array, np.ndarray):
        raise InputError(Message("sdk_library.not_an_array", param=param.name, given=type(array).__name__))
    if param.direction != "in" and not array.flags.writeable:
        raise InputError(Message("sdk_library.read_only", param=param.name))
    format_name = format_named(spelling)
    if format_name is None:
        raise InputError(Message("sdk_library.unknown_format", param=param.name, name=f"{spelling!r:.60}"))
    dtype = _dtype(param, array.dtype)
    if named_dtype is not None:
        dtype = _named_dtype(param, named_dtype, dtype)
    if array.flags.c_contiguous:
        return dense_tensor(array.shape, dtype, format_name)
    strides = tuple([stride // array.itemsize for stride in array.strides])
    # A blocked tensor takes only the shape, and whether it is transposed.
    return with_view(Tensor(array.shape, dtype, format_name, strides), array.shape, strides, 0)


def _named_dtype(param: Param, spelling: str, actual: str) -> str:
    dtype = dtype_named(str(spelling))
    if dtype is None or dtype not in NUMPY_DTYPES or NUMPY_DTYPES[dtype] != NUMPY_DTYPES[actual]:
        raise InputError(Message("sdk_library.cannot_hold", param=param.name, actual=actual, name=f"{spelling!r:.60}"))
    return dtype


def _bare(value: Any) -> Any:
    if isinstance(value, Formatted):
        return value.array
    return [_bare(member) for member in value] if isinstance(value, list | tuple) else value
