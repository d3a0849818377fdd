"""Models of the C and C++ standard libraries: numbers, C strings and tuples. Containers are in `sequences`."""

import math
import re
import sys
from functools import partial, reduce

from aclprobe.source.cpp.syntax import split_name
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.arithmetic import as_text, binary, compare_strings, convert, signed, size
from aclprobe.source.symbolic.models.call import LibraryCall, LibraryModel, identity, taking, taking_at_least
from aclprobe.source.symbolic.terms import Value, make, member, opaque, reads
from aclprobe.source.symbolic.values import THREAD, TiedTuple

_FLOAT_MAX = 3.4028234663852886e38


def numeric_limit(call: LibraryCall) -> Value:
    """Any function of std::numeric_limits<T>."""
    kind = split_name(call.template)[1]
    if integer := re.fullmatch(r"(u?)int(?:(\d+)_t)?", kind):
        is_signed, bits = not integer[1], int(integer[2] or 32)
        span = 1 << bits - is_signed
        return span - 1 if call.name == "max" else -span if is_signed else 0
    largest, epsilon = (sys.float_info.max, 2.0**-52) if kind == "double" else (_FLOAT_MAX, 2.0**-23)
    known = {"max": largest, "lowest": -largest, "epsilon": epsilon, "infinity": math.inf}
    return known.get(call.name, opaque()) if kind in ("float", "double") else opaque()


def _of_number(op: str) -> LibraryModel:
    return taking(1, lambda value: make(op, signed(value)))


def _min_or_max(call: LibraryCall) -> Value:
    match call.values:
        case [(_, *_) as values] | ([_, _] as values):
            return reduce(partial(make, call.name), map(signed, values))
    return NotImplemented


def _c_string(call: LibraryCall) -> Value:
    """strlen, strcmp or strncmp. Each crashes on a null pointer."""
    call.values[:2] = texts = list(map(terms.pointed_to, call.values[:2]))
    for text in texts:
        call.state.recorder.add_dereference(text)
    if call.name == "strlen":
        return size(texts[0])
    if call.name == "strncmp":
        width = signed(call.values[2])
        if not any(isinstance(text, str) and isinstance(width, int) and len(text) <= width for text in texts):
            return opaque(reads(tuple(call.values)))
    return compare_strings(*texts)


def _tuple_member(call: LibraryCall) -> Value:
    """std::get<N>."""
    scope, name, _ = split_name(call.template)
    position = int(name) if name.isdecimal() else call.caller.evaluate(("name", scope, name, ""))
    if type(tied := call.values[0]) is TiedTuple and (cell := tied.cell_at(signed(position))):
        return call.state.cells.load(cell)
    return member(call.values[0], signed(position))


def _tie(call: LibraryCall) -> Value:
    pairs = zip(call.nodes, call.values, strict=True)
    return TiedTuple.of(call.values, [call.caller.cell(node) or call.state.cells.new(value) for node, value in pairs])


def _swap(call: LibraryCall) -> Value:
    call.write(0, call.values[1])
    call.write(1, call.values[0])
    return None


METHODS: dict[str, LibraryModel] = {"get": identity}  # of a smart pointer
FUNCTIONS: dict[str, LibraryModel] = {
    **dict.fromkeys(("strcmp", "strncmp"), taking_at_least(2, _c_string)),
    "strlen": taking_at_least(1, _c_string),
    "to_string": taking(1, as_text),
    "strnlen": taking(2, lambda text, most: make("min", terms.length(terms.pointed_to(text)), signed(most))),
}
FALLBACKS: dict[str, LibraryModel] = {
    **dict.fromkeys(("abs", "fabs", "labs", "llabs"), _of_number("abs")),
    **dict.fromkeys(("min", "max"), _min_or_max),
    **dict.fromkeys(("move", "ref", "unique_ptr", "shared_ptr"), identity),
    **dict.fromkeys(("make_tuple", "forward_as_tuple", "make_pair"), lambda call: tuple(call.values)),
    "tie": _tie,
    "floor": _of_number("floor"),
    "ceil": _of_number("ceil"),
    "isfinite": _of_number("finite"),
    "isnan": taking(1, lambda value: binary("!=", value, value)),
    "isinf": taking(1, lambda value: binary("==", make("abs", convert(value, "double")), math.inf)),
    "get": taking_at_least(1, _tuple_member),
    "pthread_self": lambda call: THREAD,
    "swap": taking_at_least(2, _swap),
}
