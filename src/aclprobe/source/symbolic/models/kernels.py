"""Models of the l0op functions that most operators call. Each gives a new tensor, which is null if it fails."""

from aclprobe.source.symbolic import platform, terms
from aclprobe.source.symbolic.arithmetic import binary, signed
from aclprobe.source.symbolic.containers import contains
from aclprobe.source.symbolic.models.call import LibraryCall, LibraryModel, taking_at_least
from aclprobe.source.symbolic.models.cast import has_no_kernel
from aclprobe.source.symbolic.terms import Value, all_of, any_of, choose, is_op, make, negate, opaque, reads, tensor

_ATTRIBUTES = ("shape", "dtype", "format")


def _like_input(call: LibraryCall, fails: Value, **changes: Value) -> Value:
    """A tensor with the attributes of the first argument, apart from `changes`."""
    shape, dtype, format_ = (changes.get(name, call.attribute(0, name)) for name in _ATTRIBUTES)
    storage = call.attribute(0, "storage")
    others = {name: value for name, value in changes.items() if name not in _ATTRIBUTES}
    if "shape" not in changes and storage is not call.state.tensors.storage_of(shape):
        others["storage"] = choose(contains(platform.PRIVATE, format_), storage, shape)
    return call.state.tensors.new(shape, dtype, format_, fails, **others)


def _contiguous(call: LibraryCall) -> Value:
    """It has no check for a null input, so whether it then fails is unknown."""
    null, strides = terms.is_null(call.values[0]), make("dense strides", call.attribute(0, "shape"))
    return _like_input(call, all_of((null, opaque(reads(null)))), strides=strides)


def _cast(call: LibraryCall) -> Value:
    before, after = call.attribute(0, "dtype"), call.values[1]
    fails = has_no_kernel(call.state, before, after) if call.state.thorough else opaque(reads((before, after)))
    return _like_input(call, all_of((binary("!=", before, after), fails)), dtype=after)


def _view_copy(call: LibraryCall) -> Value:
    shape, dtype, format_ = (call.attribute(0, name) for name in _ATTRIBUTES)
    out_shape, out_dtype, out_format = (call.attribute(1, name) for name in _ATTRIBUTES)
    have_one_element = [binary("==", make("prod", each), 1) for each in (shape, out_shape)]
    mismatches = (
        binary("!=", dtype, out_dtype),
        all_of((binary("!=", format_, out_format), binary("!=", format_, platform.FORMAT["ND"]))),
        all_of((binary("!=", shape, out_shape), negate(all_of(have_one_element)))),
    )
    return tensor(out_shape, out_dtype, out_format, any_of(mismatches))


def _reshape(call: LibraryCall) -> Value:
    mask = reads(tuple(call.values))
    unknown, given = opaque(mask & ~terms.aspects_mask("dtype", "format")), call.values[1]
    shape: Value = unknown
    if call.name == "BroadcastTo":
        shape = given
    elif call.name == "Transpose" and terms.is_array(given):
        shape = make("permuted", call.attribute(0, "shape"), given)
    elif call.name == "Reshape" and terms.is_array(given):  # a size of -1 is worked out by the toolkit
        shape = given if is_op(given, "shape") else choose(make("in", -1, given), unknown, given)
    # Whether a format with named axes survives depends on the new rank.
    plain, format_ = platform.FORMAT["ND"], call.attribute(0, "format")
    format_ = choose(binary("==", format_, plain), plain, opaque(reads(format_)))
    return _like_input(call, opaque(mask), shape=shape, format=format_)


def _unsqueeze(call: LibraryCall) -> Value:
    shape = make("unsqueeze", call.attribute(0, "shape"), signed(call.values[1]))
    # It fails only for axes that give no shape. `rank < 0` is unknown for those, and false for all others.
    return _like_input(call, make("<", terms.length(shape), 0), shape=shape)


def _reformat(call: LibraryCall) -> Value:
    """It fails for a rank that the format does not have; ND has all.

    With an executor it makes a dense view. With none it changes its input and returns it, strides and all.
    """
    given, format_ = call.values[:2]
    fails = all_of((binary("!=", format_, platform.FORMAT["ND"]), opaque(reads(given))))
    if len(call.values) > 2 and call.values[2] is not None:
        return _like_input(call, fails, format=format_, strides=make("dense strides", call.attribute(0, "shape")))
    call.state.tensors.set_formats(given, format_)
    if fails is False:
        return given
    layout = {name: call.attribute(0, name) for name in ("strides", "offset", "contiguous")}
    return _like_input(call, fails, format=format_, **layout)


FUNCTIONS: dict[str, LibraryModel] = {
    **dict.fromkeys(("Reshape", "Transpose", "SqueezeNd", "BroadcastTo"), taking_at_least(2, _reshape)),
    "Contiguous": taking_at_least(1, _contiguous),
    "ViewCopy": taking_at_least(2, _view_copy),
    "UnsqueezeNd": taking_at_least(2, _unsqueeze),
    "Cast": taking_at_least(2, _cast),
    "ReFormat": taking_at_least(2, _reformat),
}
