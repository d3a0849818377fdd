"""Reads the JSON cases of ATK, the kit that runs upstream's system tests on devices.

A case lists the inputs of a framework function, and no outputs. It is used only if they map onto the API's prototype.
"""

from collections.abc import Sequence
from typing import Any

from aclprobe.acl.call import Call
from aclprobe.acl.kinds import LIST_KINDS, POINTER_KINDS, TENSOR_KINDS
from aclprobe.callfiles.atk_inputs import Entry, Input, TensorInput, number_in, read_inputs, top_of_range
from aclprobe.callfiles.atk_scripts import Scripts
from aclprobe.catalog import Catalog
from aclprobe.contract.model import Contract, Param
from aclprobe.contract.spelling import bare_name
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.solver.outputs import with_outputs


def atk_call(case: dict[str, Any], scripts: Scripts, catalog: Catalog, soc: str) -> Call:
    if not isinstance(case.get("aclnn_name"), str):
        raise InputError(Message("atk_reading.no_api"))
    contract, inputs = catalog.contract(case["aclnn_name"]), read_inputs(case["inputs"])
    scripts.apply(case, inputs)
    # By custom, this input is no argument: the case's script gives that format to the tensors.
    formats = [each for each in inputs if each.name == "format" and "format" not in contract.names]
    given = _by_parameter([each for each in inputs if each.is_passed and each not in formats], contract)
    format_ = formats[0].value if formats else None
    args = [_argument(param, given[param.name], format_) if param.name in given else None for param in contract.params]
    call = catalog.read_call({"api": contract.api, "args": args}, soc)
    outputs = [param.name for param in contract.params if param.direction == "out" and param.name not in given]
    return with_outputs(call, outputs, catalog.predictor(call.api, soc))


def _by_parameter(inputs: Sequence[Input], contract: Contract) -> dict[str, Input]:
    """By name if every input has a parameter's name, and else in order, as ATK passes them."""
    named = [each for each in inputs if each.name or each.value is not None or each.entries]  # not a null that is added
    names = [bare_name(each.name) for each in named]
    by_name = {bare_name(param.name): param for param in contract.params}
    wanted = [param for param in contract.params if param.direction != "out"]
    if len(set(names)) == len(names) and by_name.keys() >= set(names):
        inputs, params = named, [by_name[name] for name in names]
    else:
        params = wanted if len(inputs) == len(wanted) else list(contract.params)
    fits = (
        len(params) == len(inputs)
        and all(param in params or (param.optional and param.kind in POINTER_KINDS) for param in wanted)
        and all(_fits(each, param) for each, param in zip(inputs, params, strict=True))
    )
    if not fits:
        given = [each.name or (each.entries[0]["type"] if each.entries else "null") for each in inputs]
        raise InputError(Message("atk_reading.unmapped", given=given, api=contract.api, names=[p.name for p in wanted]))
    return {param.name: each for param, each in zip(params, inputs, strict=True)}


def _fits(given: Input, param: Param) -> bool:
    if given.value is None:
        return param.kind in POINTER_KINDS or not given.is_set_by_script
    is_list = isinstance(given.value, list)
    members = given.value if is_list else [given.value]
    is_tensor = param.kind in TENSOR_KINDS
    return is_list == (param.kind in LIST_KINDS) and all(isinstance(each, TensorInput) == is_tensor for each in members)


def _argument(param: Param, given: Input, format_: Any) -> Any:
    if param.kind in ("string", "dtype") and not given.is_set_by_script:
        return top_of_range(given.entries[0])  # as written: it may be "None", or hold digits
    if given.value is None:
        if param.optional or given.is_set_by_script:
            return None
        raise InputError(Message("atk_reading.no_value", name=param.name))
    entry = given.entries[0] if given.entries else {}
    if isinstance(given.value, list):
        return [_member(param, each, entry, format_) for each in given.value]
    return _member(param, given.value, entry, format_)


def _member(param: Param, value: Any, entry: Entry, format_: Any) -> Any:
    if isinstance(value, TensorInput):
        shape = value.shape
        if param.optional and not entry.get("required", True) and shape in ([], [0]):
            return None
        # A format's name has a letter per axis, so the case's format is not meant for a bias or an index.
        is_meant = isinstance(format_, str) and isinstance(shape, list) and len(format_) == len(shape)
        return {"shape": shape, "dtype": value.dtype, "format": value.format or (format_ if is_meant else "ND")}
    if isinstance(value, str) and param.kind not in ("string", "dtype"):
        value = number_in(value)
    if param.kind not in ("scalar", "scalar_list") or "dtype" not in entry:
        return value
    return {"value": value, "dtype": {"int": "INT64", "attr_bool": "BOOL"}.get(str(entry["dtype"]), entry["dtype"])}
