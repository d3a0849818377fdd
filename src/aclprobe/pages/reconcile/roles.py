"""Letters that name the role of an axis, such as C for the channels, and where a format puts each."""

import re

from aclprobe.acl.formats import IMPLIED_RANK
from aclprobe.pages.grammar.logic import Fact

SYMBOL = re.compile(r"«size:(\w+)»")
# These letters name the role of an axis, not its size: two tensors that both have an H may differ in height.
_IMAGE_ROLES = frozenset("NCDHWL")
ATTENTION_ROLES = frozenset("BSNDHT")
_FROM_THE_END = {"W": -1, "L": -1, "H": -2, "D": -3}


def roles_in(shapes: tuple[tuple[str, ...], ...]) -> frozenset[str]:
    letters = {letter for shape in shapes for size in shape for letter in SYMBOL.findall(size)}
    if {"H", "W"} <= letters or {"C", "L"} <= letters:
        return _IMAGE_ROLES - {"N"}
    return ATTENTION_ROLES - {"B"} if {"N", "D"} <= letters or {"B", "S"} <= letters else frozenset()


def axis_by_format(tensor: str, letter: str, formats: set[str], facts: list[Fact]) -> str | None:
    ranks = {rank for f in facts if f.left == f"{tensor}.rank" and f.op == "in" for rank in f.right}
    bounds = {f"{f.op}{f.right}" for f in facts if f.left == f"{tensor}.rank"}
    unbatched = ranks in ({"3", "4"}, {"4", "5"}) or {">=3", "<=4"} <= bounds or {">=4", "<=5"} <= bounds
    if unbatched and len({IMPLIED_RANK[name] for name in formats if name in IMPLIED_RANK}) > 1 and letter in "NC":
        return None  # with NCHW and NCDHW, the lower rank lacks D for a convolution, but N for a pooling
    if letter in "NC" and unbatched:  # the lower rank lacks N
        full = 5 if "5" in ranks or "<=5" in bounds else 4
        first = "NC".index(letter) - full
    else:
        first = "NC".index(letter) if letter in "NC" else _FROM_THE_END[letter]
    last = -1 if letter == "C" else first if letter == "N" else first - 1
    channels_last = sorted(formats & {"NHWC", "NDHWC"})
    if not channels_last or last == first:
        return f"{tensor}.shape[{first}]"
    test = f"in ({', '.join(channels_last)})" if channels_last[1:] else f"== {channels_last[0]}"
    return f"{tensor}.shape[{last} if {tensor}.format {test} else {first}]"
