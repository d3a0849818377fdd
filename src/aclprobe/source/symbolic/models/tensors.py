"""Models of the methods of aclTensor, aclScalar and the acl arrays."""

from aclprobe.acl.statuses import PARAM_NULLPTR
from aclprobe.source.symbolic import containers, platform
from aclprobe.source.symbolic.arithmetic import binary, size
from aclprobe.source.symbolic.models.call import LibraryCall, LibraryModel, irrelevant, taking
from aclprobe.source.symbolic.terms import Value, attribute, choose, is_null, is_op, make

_ATTRIBUTES = {"Shape": "shape", "Format": "format", "DataType": "dtype", "Strides": "strides", "Offset": "offset"}
_ACCESSORS = {
    f"{view}{what}": name
    for what, name in _ATTRIBUTES.items()
    for view in ("", "View", "Storage", "Original", "Origin")
}
_ACCESSORS |= {"StorageShape": "storage", "ViewFormat": "view format", "OriginalFormat": "original format"}
_ACCESSORS |= dict.fromkeys(("OriginalShape", "OriginShape"), "original shape")


def is_format(value: Value) -> bool:
    if is_op(value, "if"):
        return is_format(value.args[1]) or is_format(value.args[2])
    if type(value) is platform.Enumerator:
        return platform.FORMAT.get(value.name) is value or value.name.startswith("FORMAT_")
    return is_op(value, "format")


def _as_nd(format_: Value, like_nd: tuple[Value, ...]) -> Value:
    return choose(containers.contains(like_nd, format_), platform.FORMAT["ND"], format_)


def _getter(name: str) -> LibraryModel:
    def model(call: LibraryCall) -> Value:
        if len(call.values) != 1:
            return NotImplemented
        # Tiling reads in two steps, as in `tensor->GetShape().GetStorageShape()`. The first already gave the value.
        [owner] = call.values
        if name.endswith("format") and (like_nd := call.state.tensors.read_as_nd):
            return owner if is_format(owner) else _as_nd(call.attribute(0, "format"), like_nd)
        if is_op(owner, "shape") or is_op(owner, "format") or type(owner) is tuple:
            return call.state.tensors.storage_of(owner) if name == "storage" else owner
        return call.attribute(0, name)

    return model


def _setter(call: LibraryCall) -> Value:
    if len(call.values) == 2:
        call.state.tensors.set_attribute(call.values[0], _ACCESSORS[call.name.removeprefix("Set")], call.values[1])
        if call.name == "SetViewShape":
            call.state.tensors.set_attribute(call.values[0], "strides", make("dense strides", call.values[1]))
    return None


def is_tensor(value: Value) -> bool:
    while is_op(value, "if"):
        value = value.args[2] if value.args[1] is None or is_op(value.args[1], "opaque") else value.args[1]
    if is_op(value, "index"):
        return is_op(value.args[0], "param") and value.args[0].args[2] == "tensor_list"
    return is_op(value, "tensor") or (is_op(value, "param") and value.args[2] == "tensor")


def _element_count(call: LibraryCall) -> Value:
    return make("prod", call.attribute(0, "shape"))


def _scalar_value(call: LibraryCall) -> Value:
    value = attribute(call.values[0], "value")
    if call.name == "ToBool":
        return binary("!=", value, 0)
    return make("trunc" if "Int" in call.name else "float", value)


def _through_pointer(name: str) -> LibraryModel:
    """The model of a C function that writes an attribute through its second argument."""

    def model(call: LibraryCall) -> Value:
        if len(call.values) != 2:
            return NotImplemented
        call.write_through(1, call.attribute(0, name))
        return choose(is_null(call.values[0]), PARAM_NULLPTR, 0)

    return model


def _create_tensor(call: LibraryCall) -> Value:
    if len(call.values) != 9:
        return NotImplemented
    sizes, rank, dtype, _, _, format_, *_ = call.values
    return call.state.tensors.new(containers.first(sizes, rank), dtype, format_)


METHODS: dict[str, LibraryModel] = {
    **{f"Get{suffix}": _getter(name) for suffix, name in _ACCESSORS.items()},
    **{f"Set{suffix}": _setter for suffix in _ACCESSORS},
    **dict.fromkeys(("ToFloat", "ToDouble", "ToBool", "ToInt8", "ToInt16", "ToInt32", "ToInt64"), _scalar_value),
    **dict.fromkeys(("SetFromWorkspace", "SetStorageAddr"), irrelevant),
    "GetAddr": lambda call: call.attribute(0, "data"),
    "Numel": _element_count,
    "Size": lambda call: _element_count(call) if is_tensor(call.values[0]) else size(call.values[0]),
    "IsEmpty": lambda call: binary("==", _element_count(call), 0),
    "GetShapeSize": lambda call: _element_count(call) if is_tensor(call.values[0]) else make("prod", call.values[0]),
    "GetData": lambda call: call.attribute(0, "data") if is_tensor(call.values[0]) else call.values[0],
}
FALLBACKS: dict[str, LibraryModel] = {
    "IsContiguous": _getter("contiguous"),
    "aclGetDataType": _through_pointer("dtype"),
    "aclGetFormat": _through_pointer("format"),
    "aclCreateTensor": _create_tensor,
    **dict.fromkeys(("aclCreateIntArray", "aclCreateTensorList"), taking(2, containers.first)),
    **dict.fromkeys(("aclDestroyTensor", "aclDestroyIntArray", "aclDestroyScalar"), irrelevant),
}
