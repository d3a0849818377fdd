"""What a library's error message tells of the arguments."""

import re
from typing import NamedTuple

from aclprobe.acl.dtypes import dtype_named
from aclprobe.contract.model import Contract, Topic

# The first that matches says what a message is about.
_TOPICS: tuple[tuple[str, tuple[Topic, ...]], ...] = (
    (r"null|is missed", ("null",)),
    (r"dtype|data ?type|\bDT_|cast to|promot", ("dtype",)),
    (r"format", ("format",)),
    (
        r"\b\d+-?D\b|(than|at least) \d+ dim|\d+ dimension|dim ?num|shape dim|of dimensions",
        ("rank",),
    ),
    (r"shape|size|dimension|broadcast|axis|empty", ("shape", "rank", "value")),
    (r"value|range|must be|should be|support", ("value", "shape")),
)
_GIVEN_DTYPE = (
    r"(?:Tensor )?(?P<name>\w+) not implemented for (?P<dtype>\w+)",
    r"Tensor (?P<name>\w+) expected dtype is \w+ but found (?P<dtype>\w+)",
    r"[Pp]arameter (?P<name>\w+) of \w+ has incorrect dtype (?P<dtype>\w+)",
    r"dtype of input ?\[(?P<name>\w+)\] should be one of .* actually is \[(?P<dtype>\w+)",
)
_GIVEN_NULL = r"argument \[(\w+)\] but instead found nullptr|got null for argument (\w+)|(\w+) cannot be a NULL"
_SUPPORT_LIST = r"support list \[([^\]]*)\]"
_ROLES = {"input": "in", "output": "out"}


class Clue(NamedTuple):
    topics: tuple[Topic, ...]
    params: tuple[str, ...]
    dtype: str | None = None  # of the first parameter
    is_null: bool = False  # the first parameter
    supported: frozenset[str] = frozenset()  # the dtypes that the library says it takes


def clue_in(message: str, contract: Contract) -> Clue:
    topics = next((topics for pattern, topics in _TOPICS if re.search(pattern, message, re.IGNORECASE)), ())
    listed = re.search(_SUPPORT_LIST, message)
    supported = frozenset(filter(None, map(dtype_named, listed[1].split(",")))) if listed else frozenset()
    for pattern in _GIVEN_DTYPE:
        if (found := re.search(pattern, message)) and (dtype := dtype_named(found["dtype"])):
            return Clue(("dtype",), _meant(found["name"], contract, loosely=True), dtype, supported=supported)
    if found := re.search(_GIVEN_NULL, message):
        return Clue(("null",), _meant(found[found.lastindex or 0], contract, loosely=True), is_null=True)
    words = re.findall(r"[A-Za-z_]\w*", message, re.ASCII)
    return Clue(topics, tuple(dict.fromkeys(name for word in words for name in _meant(word, contract))))


def _bare(name: str) -> str:
    return re.sub(r"(optional|ref|tensor)$", "", name.lower().replace("_", "")) or name.lower()


def _meant(word: str, contract: Contract, *, loosely: bool = False) -> tuple[str, ...]:
    """The parameters that a word may mean. Source and page differ: `scale` for `x2Scale`, `self` for `selfRef`."""
    bare = _bare(word)
    if exact := tuple(name for name in contract.names if _bare(name) == bare):
        return exact
    if loosely and (
        partial := tuple(name for name in contract.names if _bare(name).endswith(bare) or _bare(name).startswith(bare))
    ):
        return partial
    direction = _ROLES.get(bare) or (loosely and {"self": "in", "out": "out"}.get(bare))
    tensors = [param.name for param in contract.params if param.kind == "tensor" and param.direction == direction]
    return tuple(tensors if len(tensors) == 1 or not loosely else tensors[:1])
