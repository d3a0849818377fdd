"""The rules that the versions of the grouped product share."""

from typing import NamedTuple

from aclprobe.operators.families.products._expert_products import BLOCK
from aclprobe.operators.families.products._groups import ENDS, PAIRS, SIZES
from aclprobe.operators.families.products._weights import MX_PAIR

UNSPLIT, BY_ROWS, BY_DEPTH = -1, 0, 2


class GroupedVersion(NamedTuple):
    number: int
    is_nz: bool = False


def _absent(name: str) -> str:
    """An empty list, or one with an empty tensor, stands for none."""
    return f"(not {name} or {name}[0].numel == 0)"


def _unless(condition: str, *rules: str) -> list[str]:
    return [f"{condition} or {rule}" for rule in rules]


def _for_each_weight(name: str, condition: str) -> str:
    return f"all(t.numel == 0 or {condition} for w, t in zip(weight, {name}))"


_M, _K = "x[0].shape[0]", "matrices(x[0])[-1]"
_STACK, _ROWS, _COLUMNS = "w.shape[:-2]", "matrices(w)[-2]", "matrices(w)[-1]"
_EXPERTS = "(weight[0].shape[0] if weight[0].rank == 3 else len(weight))"
_BITS = "(4 if bits(w.dtype) == 32 else bits(w.dtype))"
_HAS_HALF_X = "x[0].dtype in (FLOAT16, BF16)"
_HAS_WIDE_X = "x[0].dtype in (FLOAT, FLOAT16, BF16)"
_HAS_INT4 = "weight[0].dtype in (INT4, INT32)"
_IS_A8W4 = f"(x[0].dtype == INT8 and {_HAS_INT4} and {_absent('weightScale')})"
_BY_CHANNEL = f"t.shape == {_STACK} + ({_COLUMNS},)"
_BY_GROUP = (
    f"(t.rank == w.rank and t.shape == {_STACK} + (t.shape[-2], {_COLUMNS}) and {_ROWS} % max(t.shape[-2], 1) == 0)"
)
_BY_BLOCK = f"t.shape == {_STACK} + (ceil_div({_ROWS}, {BLOCK}), ceil_div({_COLUMNS}, {BLOCK}))"
_PAIRS = f"ceil_div({_ROWS}, {MX_PAIR})"
_MX = f"t.shape in ({_STACK} + ({_PAIRS}, {_COLUMNS}, 2), {_STACK} + ({_COLUMNS}, {_PAIRS}, 2))"
_SCALE_SHAPES = (
    f"({_MX} if t.dtype == FLOAT8_E8M0"
    f" else {_BY_CHANNEL} or {_BY_GROUP} if w.dtype in (INT4, INT32)"
    f" else {_BY_CHANNEL} or t.shape in ({_STACK}, {_STACK} + (1,)) or (is_float(w.dtype) and {_BY_BLOCK}))"
)


def _layout_rules(version: GroupedVersion) -> list[str]:
    count = "len(groups)" if version.number < 3 else "groups.shape[0]"
    if version.number == 1:
        not_unsplit, not_by_rows = "len(x) != len(out) or len(x) != len(weight)", "len(x) == len(out) == len(weight)"
        rules = ["len(weight) > 1 or weight[0].rank == 2"]
    else:
        not_unsplit, not_by_rows = f"groupType != {UNSPLIT}", f"groupType != {BY_ROWS}"
        rules = [
            f"groupType in ({UNSPLIT}, {BY_ROWS}, {BY_DEPTH})",
            f"groupType != {UNSPLIT} or len(x) == len(weight) == len(out)",
            *_unless(
                f"groupType != {BY_DEPTH}",
                "len(x) == 1",
                "x[0].rank == 2",
                "all(w.rank == 2 for w in weight)",
                "len(weight) > 1 or groups is not None",
                "len(weight) > 1 or weight[0].shape[0] == x[0].shape[1]",
                f"len(weight) > 1 or out[0].shape == ({count}, {_M}, weight[0].shape[1])",
                "len(weight) == 1 or len(out) == len(weight)",
                "len(weight) == 1 or sum(w.shape[0] for w in weight) <= x[0].shape[1]",
                f"len(weight) == 1 or all(y.shape == ({_M}, w.shape[1]) for w, y in zip(weight, out))",
                _absent("bias"),
            ),
        ]
    rules += _unless(
        not_unsplit,
        "all(a.rank >= 2 and w.rank == 2 for a, w in zip(x, weight))",
        f"all(a.shape[-1] == {_ROWS} for a, w in zip(x, weight))",
        f"all(y.shape == a.shape[:-1] + ({_COLUMNS},) for a, w, y in zip(x, weight, out))",
    )
    rules += _unless(
        not_by_rows,
        "all(a.rank == 2 for a in x)",
        "all(w.rank == 2 for w in weight) or (len(weight) == 1 and weight[0].rank == 3)",
        "len(x) == 1 or (len(x) == len(weight) and weight[0].rank == 2)",
        "len(x) > 1 or groups is not None",
        f"{count} == {_EXPERTS}",
        f"len(x) > 1 or all({_ROWS} == {_K} for w in weight)",
        f"len(x) == 1 or all(a.shape[1] == {_ROWS} for a, w in zip(x, weight))",
        "len(out) == 1 or (len(x) == 1 and len(out) == len(weight))",
        f"len(out) > 1 or all({_COLUMNS} == matrices(weight[0])[-1] for w in weight)",
        "len(out) > 1 or out[0].shape == (sum(a.shape[0] for a in x), matrices(weight[0])[-1])",
        f"len(out) == 1 or all(y.shape[1:] == ({_COLUMNS},) for w, y in zip(weight, out))",
        f"len(out) == 1 or sum(y.shape[0] for y in out) == {_M}",
    )
    if version.number < 3:
        split_axis = f"1 if groupType == {BY_DEPTH} else 0" if version.number > 1 else "0"
        rules += [
            "all(a <= b for a, b in zip((0,) + groups, groups))",
            "len(x) == 1 or all(b - a == t.shape[0] for a, b, t in zip((0,) + groups, groups, x))",
            "len(out) == 1 or all(b - a == t.shape[0] for a, b, t in zip((0,) + groups, groups, out))"
            + (f" or groupType == {BY_DEPTH}" if version.number > 1 else ""),
            f"len(x) > 1 or groups[-1] <= x[0].shape[{split_axis}]",
        ]
    elif version.number == 3:
        rules.append("groups.rank == 1")
    else:
        rules += [
            f"listType in ({ENDS}, {SIZES}, {PAIRS})",
            f"listType == {PAIRS} or groups.rank == 1",
            f"listType != {PAIRS} or groups.shape[1:] == (2,)",
        ]
    return rules


def _scale_rules(version: GroupedVersion) -> list[str]:
    by_depth = f"groupType == {BY_DEPTH}" if version.number > 1 else ""
    scale_shapes = _for_each_weight("scale", _SCALE_SHAPES)
    rules = [
        *(f"{_absent(name)} or len({name}) == len(weight)" for name in ("bias", "scale", "weightScale", "weightZero")),
        _for_each_weight("bias", _BY_CHANNEL),
        f"{by_depth} or {scale_shapes}" if by_depth else scale_shapes,
        _for_each_weight("weightScale", f"{_BY_CHANNEL} or {_BY_GROUP} or (t.dtype == FLOAT8_E8M0 and {_MX})"),
        "all(t.numel == 0 or t.shape == s.shape for s, t in zip(weightScale, weightZero))",
        _for_each_weight("offset", f"(t.shape[-1] == {_COLUMNS} and t.numel == prod({_STACK}) * {_COLUMNS})"),
        f"not {_HAS_WIDE_X} or {_absent('scale')}",
        f"{_HAS_WIDE_X} or out[0].dtype == INT32 or not {_absent('scale')} or not {_absent('weightScale')}",
        f"not {_HAS_WIDE_X} or weight[0].dtype == x[0].dtype or not {_absent('weightScale')}",
        *_unless("weight[0].dtype != x[0].dtype", _absent("weightScale"), _absent("weightZero")),
        f"not {_IS_A8W4} or not {_absent('bias')}",
    ]
    if version.number < 4:
        return rules
    depth = "weight[0].shape[0]"
    pairs, blocks = (f"{depth} // {length} + groups.shape[0]" for length in (MX_PAIR, BLOCK))
    width, each = "weight[0].shape[1]", "groups.shape[:1], (groups.shape[0], 1)"
    is_mx = "perRow[0].dtype == FLOAT8_E8M0"
    return [
        *rules,
        f"not {_HAS_WIDE_X} or {_absent('perRow')}",
        f"{_absent('scale')} or (scale[0].dtype == FLOAT8_E8M0) == (not {_absent('perRow')} and {is_mx})",
        f"{_absent('scale')} or {by_depth} or scale[0].rank < 3 or not is_float(x[0].dtype) or not {_absent('perRow')}",
        *_unless(
            _absent("perRow"),
            "len(perRow) == len(x) == len(out) == 1",
            f"{by_depth} or not {is_mx} or perRow[0].shape == ({_M}, ceil_div({_K}, {MX_PAIR}), 2)",
            f"{by_depth} or {is_mx} or is_float(x[0].dtype) or perRow[0].shape == ({_M},)",
            f"{by_depth} or {is_mx} or not is_float(x[0].dtype) or perRow[0].shape in"
            f" ((({_M}, ceil_div({_K}, {BLOCK})),) if scale[0].rank == 3 else (({_M},), {each}))",
        ),
        *_unless(
            f"groupType != {BY_DEPTH} or {_absent('scale')}",
            f"scale[0].dtype != FLOAT8_E8M0 or scale[0].shape == ({pairs}, {width}, 2)",
            f"scale[0].dtype != FLOAT8_E8M0 or perRow[0].shape == ({_M}, {pairs}, 2)",
            f"scale[0].dtype == FLOAT8_E8M0 or (scale[0].shape in ({each}, (groups.shape[0], {width}))"
            f" and ({_absent('perRow')} or perRow[0].shape in ({each}, (groups.shape[0], {_M}))))"
            f" or (not {_absent('perRow')} and perRow[0].shape == ({_M}, {blocks})"
            f" and scale[0].shape == ({blocks}, ceil_div({width}, {BLOCK})))",
        ),
    ]


_DTYPE_RULES = [
    *(f"all(t.dtype == {name}[0].dtype for t in {name})" for name in ("x", "weight", "out")),
    f"not {_HAS_WIDE_X} or out[0].dtype == x[0].dtype",
    f"not {_HAS_WIDE_X} or weight[0].dtype == x[0].dtype or ({_HAS_HALF_X} and weight[0].dtype not in (FLOAT16, BF16))",
]


def meaning(version: GroupedVersion) -> list[str]:
    return ["len(x) >= 1", "len(weight) >= 1", *_DTYPE_RULES, *_layout_rules(version), *_scale_rules(version)]


def computed(version: GroupedVersion) -> list[str]:
    rules = [
        "weight[0].dtype != FLOAT or x[0].dtype == FLOAT",  # packed FLOAT4
        f"{_absent('offset')} or {_IS_A8W4}",
        f"not {_HAS_INT4} or not {_absent('weightScale')} or is_integer(scale[0].dtype)",
    ]
    if version.number < 4:
        return rules
    return [
        *rules,
        "activation == 0 or (activation in (1, 2, 4, 5) and weight[0].dtype == x[0].dtype == INT8"
        " and out[0].dtype in (FLOAT16, BF16) and is_float(scale[0].dtype))",
        f"listType != {PAIRS} or (groupType == {BY_ROWS} and len(x) == 1)",
        f"not {_IS_A8W4} or listType == {SIZES}",  # the kernel may read any list as sizes
        *(["not tuning or sum(tuning[1:2]) == 0"] if version.number > 4 else []),  # another order of the weight
    ]


def usual(version: GroupedVersion) -> list[str]:
    rules = [
        *computed(version),
        # Phase 1 returns early when a factor is empty, and then nothing is written.
        *(
            f"all(t.numel > 0 for t in {name})"
            for name in ("x", "weight", "bias", "scale", "weightScale", "weightZero")
        ),
        *(f"{name} is None or len({name}) == len(weight)" for name in ("bias", "scale", "weightScale", "weightZero")),
        "offset is None or (len(offset) == len(weight) and offset[0].numel > 0)",
        "split in ((0, 1) if len(out) > 1 else (2, 3))",
        "same(tuple(is_transposed(w) for w in weight))",
        "all(w.contiguous or is_transposed(w) for w in weight)",
        "all(t.dtype != FLOAT8_E8M0 or (t.contiguous and w.contiguous) or (t.strides[-3:] == (2, 2 * t.shape[-3], 1)"
        " and is_transposed(w)) for w, t in zip(weight, scale))",
        "all(t.contiguous or t.dtype == FLOAT8_E8M0 for t in weightScale)",
        f"not {_HAS_INT4} or {_HAS_HALF_X} or weight[0].contiguous",
        "all(t.dtype == x[0].dtype for t in weightZero)",
        f"len(weight) == 1 or not {_HAS_HALF_X} or (weightScale is None) == (weightZero is None)",
        # Phase 1 wants whole blocks.
        f"all(not private(w) or ({_ROWS} % 16 == 0 and {_COLUMNS} % 16 == 0) for w in weight)",
        f"all(not private(w) or matrices(w)[-2 if is_transposed(w) else -1] * {_BITS} % 256 == 0 for w in weight)",
        f"not {_HAS_HALF_X} or all(t.dtype in (x[0].dtype, FLOAT8_E8M0) for t in weightScale)",
        "weight[0].dtype != INT8 or all(t.rank < w.rank for w, t in zip(weight, weightScale))",
    ]
    if version.number == 1:
        return [*rules, "len(weight) > 1", "all(t.contiguous for t in x)"]
    rules += [
        f"groupType != {UNSPLIT} or (groups is None and len(x) > 1)",
        f"groupType != {BY_ROWS} or len(weight) > 1 or weight[0].rank == 3",
        f"all(is_transposed(t) == (groupType == {BY_DEPTH}) for t in x)",
        f"groupType != {BY_DEPTH} or all(w.contiguous for w in weight)",
        f"groupType != {BY_DEPTH} or len(weight) == 1 or groups is None",
        f"groupType != {BY_DEPTH} or (is_float(x[0].dtype) and {_absent('weightScale')})",
    ]
    if version.number > 2:
        rules.append(f"groupType != {BY_ROWS} or len(out) == 1")
    if version.number < 4:
        return rules
    has_blocks = f"perRow[0].dtype == FLOAT8_E8M0 or (perRow[0].rank == 2 and perRow[0].shape[0] == {_M})"
    return [
        *rules,
        "perRow is None or (len(perRow) == 1 and perRow[0].numel > 0)",
        f"groupType == {BY_DEPTH} or all(t.contiguous or t.rank == 1 for t in perRow)",
        f"groupType != {BY_DEPTH} or not ({has_blocks}) or perRow[0].strides[0] == prod(perRow[0].shape[2:])",
        "all(t.rank < 3 or t.dtype == FLOAT8_E8M0 or (t.contiguous and w.contiguous)"
        " or (is_transposed(t) and is_transposed(w)) for w, t in zip(weight, scale))",
        *(f"unused{number} is None" for number in range(1, 6)),
    ]
