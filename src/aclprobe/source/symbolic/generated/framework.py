"""The checks of nulls, dtypes and formats that the framework makes from a def file, before any tiling."""

from collections.abc import Mapping
from functools import partial

from aclprobe.acl.statuses import INNER_NULLPTR, PARAM_INVALID, PARAM_NULLPTR
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.arithmetic import binary
from aclprobe.source.symbolic.checks import FailureExit
from aclprobe.source.symbolic.containers import contains
from aclprobe.source.symbolic.generated.definition import OpParam
from aclprobe.source.symbolic.platform import DTYPE
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import (
    Value,
    all_of,
    any_of,
    attribute,
    conjuncts,
    is_known,
    is_null,
    negate,
    opaque,
)


def _kind(value: Value) -> str:
    return value.args[2] if terms.is_op(value, "param") else "tensor"


def _first_tensor(value: Value) -> Value:
    return terms.member(value, 0) if _kind(value) == "tensor_list" else value


def element_count(value: Value) -> Value:
    """Of a tensor, or of the first tensor in a list."""
    return terms.make("prod", attribute(_first_tensor(value), "shape"))


def _refuse(state: PassState, failures: list[FailureExit], slot: OpParam, test: Value, status: int) -> None:
    if test is not False:
        check = state.recorder.add((*state.path.conditions, *conjuncts(test)))
        check.site, check.own = slot.site, test
        failures.append(FailureExit(check, status, slot.site))


def kernel_dtype_checks(
    state: PassState, tensors: list[tuple[OpParam, Value]], built: Mapping[str, tuple[Value, ...]]
) -> list[FailureExit]:
    """A launch finds no kernel for a required tensor whose dtype is neither in the def file nor in `built`.

    Whether an optional one takes part in the choice depends on how the kernels were built.
    """
    failures: list[FailureExit] = []
    for slot, value in tensors:
        dtypes = slot.settings.get("DataType") or slot.settings.get("DataTypeList")
        if isinstance(dtypes, tuple) and is_known(dtypes) and slot.settings.get("ParamType", "REQUIRED") == "REQUIRED":
            dtype = state.tensors.attribute(value, "dtype")
            unlisted = negate(contains(tuple(dict.fromkeys((*dtypes, *built.get(slot.name, ())))), dtype))
            _refuse(state, failures, slot, all_of((negate(is_null(value)), unlisted)), INNER_NULLPTR)
    return failures


def _may_refuse_scalar(value: Value) -> Value:
    """The framework converts a DOUBLE. What it converts any other dtype to depends on how the operator was built."""
    dtype = attribute(terms.member(value, 0) if _kind(value) == "scalar_list" else value, "dtype")
    return all_of((binary("!=", dtype, DTYPE["DOUBLE"]), opaque(terms.reads(value) & terms.aspects_mask("dtype"))))


def framework_checks(
    state: PassState, tensors: list[tuple[OpParam, Value]], attrs: list[tuple[OpParam, Value]]
) -> list[FailureExit]:
    failures: list[FailureExit] = []
    refuse = partial(_refuse, state, failures)
    for slot, value in tensors:
        if slot.settings.get("ParamType") != "OPTIONAL":
            # Which status the framework gives for these depends on its release.
            certain = _kind(value) == "tensor" and slot.settings.get("ParamType") != "DYNAMIC"
            refuse(slot, all_of((is_null(value), certain or opaque(terms.reads(is_null(value))))), PARAM_NULLPTR)
    for slot, value in attrs:
        refuse(slot, all_of((is_null(value), opaque(terms.reads(is_null(value))))), PARAM_NULLPTR)
    # The framework chooses a kernel without the optional tensors, and reads the def's lists only if it finds none.
    # A build can ask it to read them always. Predictions assume the default, and the audit leaves this open.
    optional = [(slot, value) for slot, value in tensors if slot.settings.get("ParamType") == "OPTIONAL"]
    for slot, value in [] if state.thorough else optional:
        refuse(slot, opaque(terms.reads(value) & terms.aspects_mask("dtype", "format")), PARAM_INVALID)
    tensors = [each for each in tensors if each not in optional]
    # The DataType lists of these tensors form a table, and the dtypes of a call must match one row of it.
    columns: list[list[Value]] = []
    for slot, value in tensors:
        dtypes = slot.settings.get("DataType") or slot.settings.get("DataTypeList")
        if _kind(value) in ("scalar", "scalar_list"):
            refuse(slot, _may_refuse_scalar(value), PARAM_INVALID)
            continue
        if not (isinstance(dtypes, tuple) and is_known(dtypes)) or _kind(value) not in ("tensor", "tensor_list"):
            refuse(slot, opaque(terms.reads(value) & terms.aspects_mask("dtype")), PARAM_INVALID)
            continue
        dtype = state.tensors.attribute(_first_tensor(value), "dtype")
        unlisted = negate(contains(tuple(dict.fromkeys(dtypes)), dtype))
        refuse(slot, all_of((negate(is_null(value)), unlisted)), PARAM_INVALID)
        if _kind(value) == "tensor_list":
            mixed = terms.make("varied", value)
            refuse(slot, all_of((mixed, opaque(terms.reads(dtype)))), PARAM_INVALID)
        if "DataType" in slot.settings:
            columns.append([any_of((is_null(value), binary("==", dtype, each))) for each in dtypes])
    if len(columns) > 1 and len(set(map(len, columns))) == 1:
        refuse(tensors[0][0], negate(any_of(map(all_of, zip(*columns, strict=True)))), PARAM_INVALID)
    for slot, value in tensors:
        # Whether a format outside the def is refused depends on the kernels that were built.
        refuse(slot, opaque(terms.reads(value) & terms.aspects_mask("format")), PARAM_INVALID)
    return failures
