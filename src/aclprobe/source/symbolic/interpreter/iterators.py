"""Tells from syntax which sequence is written through an iterator, or through a pointer to its members."""

from collections.abc import Sequence

from aclprobe.source.cpp.syntax import Syntax

_ENDS = frozenset({"begin", "end", "rbegin", "rend", "data"})
# The standard functions that write a range, and the position of the argument at which that range starts.
_WRITTEN = {
    **dict.fromkeys(("fill", "fill_n", "iota", "generate", "generate_n", "replace", "replace_if"), 0),
    **dict.fromkeys(("sort", "stable_sort", "partial_sort", "nth_element", "reverse", "rotate"), 0),
    **dict.fromkeys(("unique", "remove", "remove_if", "partition", "stable_partition"), 0),
    **dict.fromkeys(("memcpy", "memcpy_s", "memmove", "memmove_s", "memset", "memset_s"), 0),
    **dict.fromkeys(("copy", "copy_n", "copy_if", "copy_backward", "reverse_copy", "move", "partial_sum"), 2),
    **dict.fromkeys(("set_union", "set_intersection", "set_difference", "merge"), 4),
    "transform": -2,
}


def written_by(function: str, args: Sequence[Syntax]) -> Sequence[Syntax]:
    """The arguments through which a standard function writes."""
    if function in ("iter_swap", "swap_ranges"):
        return args
    if function == "for_each" and len(args) == 3 and args[2][0] == "lambda":
        return args[:1] if any(param.type.is_writable_reference for param in args[2][1]) else ()
    return args[_WRITTEN[function] :][:1] if function in _WRITTEN else ()


def is_inserter(node: Syntax) -> bool:
    return bool(node[0] == "call" and node[1][0] == "name" and node[1][2].endswith("inserter") and node[2])


def sequence_behind(node: Syntax) -> Syntax | None:
    """The `v` of `v.begin() + 1`, `v.data()`, `&v[1]`, `std::begin(v)` or `std::back_inserter(v)`."""
    match node:
        case ("cast", _, inner):
            return sequence_behind(inner)
        case ("binary", "+" | "-", start, _):
            return start if start[0] == "name" else sequence_behind(start)
        case ("&", ("index", owner, *_), _):
            return tuple(owner)
        case ("call", ("member", owner, name, *_), (), _) if name in _ENDS:
            return tuple(owner)
        case ("call", ("name", _, name, _), (first, *_), _) if name in _ENDS or is_inserter(node):
            return tuple(first)
        case ("call", ("name", _, "next" | "prev", _), (first, *_), _):
            return sequence_behind(first)
    return None
