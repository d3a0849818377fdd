"""Type promotion and casts, as documented, and the cells on which pages and code disagree."""

from functools import cache

from aclprobe.acl.dtypes import DTYPES

_ORDER = {"bool": 0, "integer": 1, "float": 2, "complex": 3, "other": 4}
_WIDE_UNSIGNED = frozenset({"UINT16", "UINT32", "UINT64"})
_PROMOTABLE = frozenset(
    {"BOOL", "UINT8", "INT8", "INT16", "INT32", "INT64", "FLOAT16", "BF16", "FLOAT", "DOUBLE"}
    | {"COMPLEX32", "COMPLEX64", "COMPLEX128"}
)
_MEET_HIGHER = {
    frozenset({"UINT8", "INT8"}): "INT16",
    frozenset({"FLOAT16", "BF16"}): "FLOAT",
    frozenset({"FLOAT", "COMPLEX32"}): "COMPLEX64",
    frozenset({"DOUBLE", "COMPLEX32"}): "COMPLEX128",
    frozenset({"DOUBLE", "COMPLEX64"}): "COMPLEX128",
}


def _order(dtype: str) -> int:
    return _ORDER[DTYPES[dtype].kind]


@cache
def promote_tensors(first: str, second: str) -> str | None:
    if first == second:
        return first
    if not {first, second} <= _PROMOTABLE:
        return None
    return _MEET_HIGHER.get(frozenset({first, second})) or max(first, second, key=lambda d: (_order(d), DTYPES[d].bits))


@cache
def promote_with_scalar(tensor: str, scalar: str) -> str | None:
    tensor_kind, scalar_kind = DTYPES[tensor].kind, DTYPES[scalar].kind
    if "other" in (tensor_kind, scalar_kind):
        return None
    if tensor_kind == "complex":
        return "COMPLEX128" if scalar == "DOUBLE" else tensor
    if _order(scalar) <= _order(tensor):
        return tensor
    if scalar_kind == "complex":
        return {"FLOAT16": "COMPLEX32", "DOUBLE": "COMPLEX128"}.get(tensor, "COMPLEX64")
    if scalar_kind == "float":
        return None if tensor in _WIDE_UNSIGNED else "FLOAT"
    return None if scalar in _WIDE_UNSIGNED else scalar


def promotion_is_disputed(first: str, second: str) -> bool:
    """Whether the code's tensor table differs from the page's on this pair."""
    return {first, second} == {"BF16", "COMPLEX32"} or (
        first in _WIDE_UNSIGNED and second in ("COMPLEX64", "COMPLEX128")
    )


def can_cast(result: str, output: str) -> bool:
    """Within a kind, narrowing too, or up a kind."""
    return _order(result) <= _order(output) < _ORDER["other"]


def cast_is_disputed(result: str, output: str) -> bool:
    """One repository's page allows these; the other three, and the code, do not."""
    return (DTYPES[result].kind, DTYPES[output].kind) in (("float", "integer"), ("complex", "float"))
