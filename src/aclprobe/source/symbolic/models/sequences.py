"""Models of the methods of shapes, vectors, sets, maps and strings, and of the standard algorithms on them."""

from collections.abc import Callable

from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.arithmetic import binary, compare_strings, is_text, signed, size
from aclprobe.source.symbolic.containers import (
    appended,
    built,
    contains,
    first,
    padded,
    search,
    spanned,
    stored,
    subscript,
)
from aclprobe.source.symbolic.models.call import LibraryCall, LibraryModel, identity, taking
from aclprobe.source.symbolic.models.tensors import is_tensor
from aclprobe.source.symbolic.terms import Value, choose, is_op, length, make, member, negate, opaque
from aclprobe.source.symbolic.values import Address, Closure, MapValue, Position


def _changing(count: int, change: Callable[..., Value]) -> LibraryModel:
    """The model of a method that replaces its object by `change` of the `count` values."""

    def model(call: LibraryCall) -> Value:
        if len(call.values) != count:
            return NotImplemented
        call.write(0, change(*call.values))
        return None

    return model


def _append(call: LibraryCall) -> Value:
    """In a summarised loop, a tensor is only noted: `Iteration` builds the whole list afterwards."""
    if len(call.values) != 2:
        return NotImplemented
    (members, value), cells = call.values, call.state.cells
    is_noted = cells.open_loops == 1 and members == () and (value is None or is_tensor(value))
    cell = call.caller.cell(call.nodes[0]) if is_noted else None
    if cell is not None and cell.loops == 0:
        cells.appended.append((cell, call.state.path.conditions, value))
    else:
        call.write(0, appended(members, value))
    shape = call.caller.cell(call.nodes[0]) if call.name == "AppendDim" else None
    return shape and Address(shape)  # AppendDim gives its shape back, so that calls can be chained


def _insert(call: LibraryCall) -> Value:
    """Of a set."""
    if len(call.values) != 2 or type(call.values[0]) is MapValue:
        return NotImplemented
    members, value = call.values
    present = contains(members, value)
    call.write(0, choose(present, members, appended(members, value)))
    return opaque(), negate(present)


def _resize(call: LibraryCall) -> Value:
    call.write(0, padded(*call.values[:3]) if len(call.values) > 1 else ())
    return None


def _find(start: Value, stop: Value, wanted: Value) -> Value:
    members = spanned(start, stop)
    return NotImplemented if members is None else search(members, wanted)


def _quantifier(call: LibraryCall) -> Value:
    """std::any_of, all_of or none_of, with a lambda."""
    members = spanned(*call.values[:2]) if len(call.values) == 3 else None
    if members is None or type(call.values[2]) is not Closure:
        return NotImplemented

    def ends_search(value: Value) -> Value:
        result = terms.truth(call.state.path.plain(call.caller.invoke_lambda(call.values[2], [value])))
        return negate(result) if call.name == "all_of" else result

    if isinstance(members, tuple):
        found = terms.any_of(map(ends_search, members))
    else:
        index = terms.loop_variable(terms.MAX_LOOP_NESTING, True)  # no loop uses this variable
        checks = call.state.recorder.checks
        start = len(checks)
        found = terms.for_some(index, 0, length(members), ends_search(member(members, index)))
        for check in checks[start:]:
            check.when = (False,)  # a `return false` in the lambda is an answer, and not a refusal
    return found if call.name == "any_of" else negate(found)


def _is_text(value: Value) -> bool:
    if is_op(value, "if"):
        return _is_text(value.args[1]) or _is_text(value.args[2])
    return is_text(value) or (is_op(value, "param") and value.args[2] == "string")


def _find_in(members: Value, wanted: Value) -> Value:
    return make("position", members, wanted) if _is_text(members) else search(members, wanted)


def _distance(start: Value, stop: Value) -> Value:
    """From the start of a sequence to what was found in it."""
    is_search = type(start) is type(stop) is Position and start.found is None and stop.found is not None
    return make("place", stop.members, signed(stop.target)) if is_search and not start.at_end else NotImplemented


def _accumulate(call: LibraryCall) -> Value:
    """A sum, or a product with std::multiplies."""
    members = spanned(*call.values[:2]) if len(call.values) in (3, 4) else None
    is_product = len(call.values) == 4 and call.nodes[3][0] == "call" and call.nodes[3][1][2:3] == ("multiplies",)
    if members is None or (len(call.values) == 4 and not is_product):
        return NotImplemented
    return binary("*" if is_product else "+", call.values[2], make("prod" if is_product else "sum", members))


METHODS: dict[str, LibraryModel] = {
    **dict.fromkeys(("size", "GetDimNum", "GetSize", "length"), taking(1, size)),
    **dict.fromkeys(("GetDim", "at", "test"), taking(2, lambda members, at: subscript(members, signed(at)))),
    **dict.fromkeys(("data", "c_str", "GetString", "str"), identity),
    **dict.fromkeys(("empty", "IsScalar"), taking(1, lambda members: binary("==", length(members), 0))),
    **dict.fromkeys(("begin", "cbegin"), taking(1, Position)),
    **dict.fromkeys(("end", "cend"), taking(1, lambda members: Position(members, at_end=True))),
    **dict.fromkeys(("push_back", "emplace_back", "AppendDim"), _append),
    **dict.fromkeys(("count", "contains"), taking(2, contains)),
    **dict.fromkeys(("resize", "SetDimNum"), _resize),
    **dict.fromkeys(("clear", "SetScalar"), _changing(1, lambda _: ())),
    "front": taking(1, lambda members: member(members, 0)),
    "back": taking(1, lambda members: member(members, binary("-", length(members), 1))),
    "SetDim": _changing(3, lambda members, at, value: stored(members, signed(at), value)),
    "set": _changing(2, lambda members, at: stored(members, signed(at), True)),
    "pop_back": _changing(1, lambda members: first(members, binary("-", length(members), 1))),
    "assign": _changing(3, lambda _, *values: built("vector", list(values))),
    "reserve": lambda call: None,
    "insert": _insert,
    "find": taking(2, _find_in),
    "compare": taking(2, compare_strings),
}
FALLBACKS: dict[str, LibraryModel] = {
    **dict.fromkeys(("any_of", "all_of", "none_of"), _quantifier),
    **{name: METHODS[name] for name in ("begin", "end", "size")},
    "distance": taking(2, _distance),
    "accumulate": _accumulate,
    "find": taking(3, _find),
}
