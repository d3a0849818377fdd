"""Models of aclOpExecutor, which allocates tensors and collects the kernels to launch."""

from aclprobe.source.symbolic import containers, platform, terms
from aclprobe.source.symbolic.checks import Launch
from aclprobe.source.symbolic.models.call import LibraryCall, LibraryModel, irrelevant, taking, taking_at_least
from aclprobe.source.symbolic.models.tensors import is_format
from aclprobe.source.symbolic.terms import Value, is_op, opaque, reads, tensor


def _is_dtype(value: Value) -> bool:
    if is_op(value, "if"):
        return _is_dtype(value.args[1]) or _is_dtype(value.args[2])
    if type(value) is platform.Enumerator:
        return not is_format(value)
    return any(is_op(value, op) for op in ("dtype", "dtype named", "promote"))


def _allocate_tensor(call: LibraryCall) -> Value:
    """The overloads (shape, dtype[, format]) and (dtype, format, format) are known."""
    given, new = call.values[1:], call.state.tensors.new
    unknown = opaque(reads(tuple(given)))
    if given and type(given[0]) is tuple and len(given[0]) == 1 and terms.is_array(given[0][0]):  # `{shape}`
        given[0] = given[0][0]
    if len(given) == 3 and (_is_dtype(given[0]) or is_format(given[1])):  # the dtype may be a number that was cast
        return new(unknown, given[0], given[1])
    if len(given) in (2, 3) and _is_dtype(given[1]) and not is_op(given[0], "opaque"):
        return new(given[0], given[1], given[2] if len(given) == 3 else platform.FORMAT["ND"])
    if len(given) == 2 and _is_dtype(given[1]):
        return new(given[0], given[1], platform.FORMAT["ND"])
    return new(unknown, unknown, unknown)


def _convert_to_tensor(call: LibraryCall) -> Value:
    dtype = call.values[-1] if len(call.values) > 2 else opaque(reads(tuple(call.values)))
    if len(call.values) == 3 and terms.is_array(array := call.values[1]):
        return call.state.tensors.new((terms.length(array),), dtype, platform.FORMAT["ND"], data=array)
    if len(call.values) == 4:  # (data, count, dtype)
        array = containers.first(call.values[1], call.values[2])
        return call.state.tensors.new((terms.length(array),), dtype, platform.FORMAT["ND"], data=array)
    return tensor(opaque(reads(call.values[1]) & terms.aspects_mask("value", "shape")), dtype, platform.FORMAT["ND"])


def _create_view(call: LibraryCall) -> Value:
    """(tensor, shape, offset), or (tensor, shape, storage shape, strides, offset)."""
    given = {"storage": call.values[2], "strides": terms.make("dense strides", call.values[2])}
    if len(call.values) == 6:
        given = {"storage": call.values[3], "strides": call.values[4], "contiguous": opaque(reads(call.values[4]))}
    return call.state.tensors.new(call.values[2], call.attribute(1, "dtype"), call.attribute(1, "format"), **given)


def _as_attribute(value: Value) -> Value:
    """The framework gives a kernel an empty string for a null one."""
    is_string = terms.is_op(value, "param") and value.args[2] == "string"
    return terms.choose(terms.is_null(value), "", value) if is_string else value


def kernel_arguments(call: LibraryCall) -> dict[str, tuple[Value, ...]]:
    """What a macro that names a kernel is given, by OP_INPUT, OP_OUTPUT and OP_ATTR."""
    pairs = zip(call.nodes, call.values, strict=True)
    return {node[1][2]: value for node, value in pairs if node[0] == "call" and type(value) is tuple}


def forget_output_shapes(call: LibraryCall) -> Value:
    """INFER_SHAPE, where the kernel's shape inference is not followed."""
    unknown = opaque(reads(tuple(call.values)))
    for output in kernel_arguments(call).get("OP_OUTPUT", ()):
        call.state.tensors.set_attribute(output, "shape", opaque(unknown.reads & terms.aspects_mask("shape", "value")))
    return unknown


def _launch(call: LibraryCall) -> Value:
    """Only AI Core kernels have tiling. A launch in a summarised loop is left out: it depends on the loop's index."""
    state, nodes = call.state, call.nodes
    if call.name.endswith("AICORE") and nodes and nodes[0][0] == "name" and not state.cells.open_loops:
        args = kernel_arguments(call)
        launch = Launch(nodes[0][2], state.chips.socs, state.path.conditions, args, dict(state.tensors.changed))
        state.launches.append(launch)
    # A thorough pass records the tiling's checks itself. What remains is that no kernel has these dtypes and formats.
    causes = terms.aspects_mask("dtype", "format") if state.thorough else terms.EVERYTHING
    return opaque(reads(tuple(call.values)) & (causes | ~terms.EVERYTHING))


METHODS: dict[str, LibraryModel] = {
    **dict.fromkeys(
        ("AllocIntArray", "AllocFloatArray", "AllocBoolArray", "AllocTensorList"),
        taking(3, lambda _, data, count: containers.first(data, count)),
    ),
    **dict.fromkeys(("ReleaseTo", "GetWorkspaceSize", "AbandonCache"), irrelevant),
    "AllocScalar": lambda call: terms.pointer_to(opaque(reads(tuple(call.values)))),
    "AllocTensor": _allocate_tensor,
    "ConvertToTensor": taking_at_least(2, _convert_to_tensor),
    "CreateView": taking_at_least(3, _create_view),
}
FUNCTIONS: dict[str, LibraryModel] = {
    "INFER_SHAPE": forget_output_shapes,
    "CREATE_EXECUTOR": lambda call: terms.pointer_to(terms.pointer_to(opaque())),  # a smart pointer
    **dict.fromkeys(("ADD_TO_LAUNCHER_LIST_AICORE", "ADD_TO_LAUNCHER_LIST_AICPU", "ADD_TO_LAUNCHER_LIST_DSA"), _launch),
    **dict.fromkeys(("OP_INPUT", "OP_OUTPUT"), lambda call: tuple(call.values)),
    "OP_ATTR": lambda call: tuple(map(_as_attribute, call.values)),
}
