"""Whole calls of the grouped product, in each mode that a version has on a SoC."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import lcm
from typing import Any

from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.shapes import Shape
from aclprobe.operators import Sample
from aclprobe.operators.families.products._expert_products import BLOCK
from aclprobe.operators.families.products._grouped_rules import BY_DEPTH, BY_ROWS, UNSPLIT, GroupedVersion
from aclprobe.operators.families.products._groups import ENDS, PAIRS, SIZES, sampled_ends
from aclprobe.operators.families.products._weights import (
    E8M0,
    FLOAT8,
    HALVES,
    MX_PAIR,
    NZ,
    expert_sizes,
    matrix_tensor,
    mx_pairs,
    mx_weight_scale,
    transposed_view,
)

# The layouts. Each is named after what comes as a list of several tensors.
_STACK, _WEIGHTS, _FACTORS, _OUTPUTS, _ALL = "stack", "weights", "x and weights", "weights and outputs", "all"
_DEPTH, _DEPTH_LISTS = "stack, by depth", "weights and outputs, by depth"
_MOST_TENSORS = 128
_NZ_MULTIPLE = 64  # of rows and columns; it suits every dtype
_A8W4_GROUP = 256

_Arguments = dict[str, Any]


class _Call:
    """The sizes of one call, and the tensors that follow from them."""

    def __init__(self, sample: Sample, version: GroupedVersion, layout: str) -> None:
        self.sample, self.version, self.layout = sample, version, layout
        self.is_by_depth = layout in (_DEPTH, _DEPTH_LISTS)
        self.is_a5 = sample.soc == "A5"
        self.format = NZ if version.is_nz else "ND"
        self.transposed = False

    def draw_sizes(self, depth: int = 1, width: int = 1) -> None:
        sample, layout = self.sample, self.layout
        count, self.depth, self.width = expert_sizes(sample, depth, width, fewest=2)
        self.count = min(count, _MOST_TENSORS)
        self.depth += self.is_by_depth  # a single element would not show that x is transposed
        self.heights = [sample.size() for _ in range(self.count if layout in (_FACTORS, _ALL) else 1)]
        self.rows = sum(self.heights)
        self.ends = sampled_ends(sample, self.count, self.depth if self.is_by_depth else self.rows)
        self.shapes: list[Shape] = [(self.depth, self.width)] * self.count
        if layout in (_STACK, _DEPTH):
            self.shapes = [(self.count,) * (layout == _STACK) + self.shapes[0]]
        elif layout == _DEPTH_LISTS:
            self.shapes = [(sample.size() + 1, self.width) for _ in range(self.count)]
            self.depth = sum(shape[0] for shape in self.shapes)
        elif layout in (_OUTPUTS, _ALL):
            self.shapes = [(sample.size(depth) if layout == _ALL else k, sample.size(width)) for k, _ in self.shapes]

    def each(self, dtype: str | None, shape: Callable[[int, int], Shape] = lambda _, n: (n,)) -> Any:
        """A tensor for each weight, by default with one value for each column."""
        stack = (self.count,) if self.layout in (_STACK, _DEPTH) else ()
        return dtype and tuple(self.sample.tensor(stack + shape(*each[-2:]), dtype) for each in self.shapes)

    def one(self, dtype: str, *shape: int) -> Any:
        return (self.sample.tensor(shape, dtype),)

    def maybe(self, *options: Any) -> Any:
        return self.sample.choice(*options) if self.sample.chance() else None

    def float_bias(self, dtype: str) -> Any:
        dtypes = ["FLOAT16" if dtype == "FLOAT16" else "FLOAT", *([dtype] if self.is_a5 else [])]
        return None if self.is_by_depth else self.each(self.maybe(*dtypes))

    def _output_shapes(self) -> Sequence[Shape]:
        widths = [shape[-1] for shape in self.shapes]
        if self.layout == _ALL:
            return list(zip(self.heights, widths, strict=True))
        if self.layout == _OUTPUTS:
            return [(end - start, n) for start, end, n in zip((0, *self.ends), self.ends, widths, strict=False)]
        if self.layout == _DEPTH_LISTS:
            return [(self.rows, n) for n in widths]
        return [(self.count,) * self.is_by_depth + (self.rows, self.width)]

    def _groups(self, list_type: int) -> Any:
        if self.layout in (_ALL, _DEPTH_LISTS) or (self.layout == _FACTORS and self.sample.chance()):
            return None
        if self.version.number < 3:
            return tuple(accumulate(self.heights)) if self.layout == _FACTORS else self.ends
        return self.sample.tensor((self.count, 2) if list_type == PAIRS else (self.count,), "INT64")

    def arguments(self, x: str, weight: str, out: str, **others: Any) -> _Arguments:
        sample, outputs = self.sample, self._output_shapes()
        has_pairs = self.layout == _STACK and self.version.number > 3 and (x == "INT8" or not self.is_a5)
        has_pairs = has_pairs and x == weight and (x == "INT8" or self.version.number > 4) and sample.soc != "310P"
        list_type = others.pop("listType", sample.choice(ENDS, SIZES, *[PAIRS] * has_pairs))
        depths = [shape[0] for shape in self.shapes] if len(self.heights) > 1 else [self.depth]
        xs = zip(self.heights, depths, strict=True)
        return {
            "x": tuple(matrix_tensor(shape, x, "ND", self.is_by_depth) for shape in xs),
            "weight": tuple(matrix_tensor(shape, weight, self.format, self.transposed) for shape in self.shapes),
            "out": tuple(sample.tensor(shape, out) for shape in outputs),
            "groups": self._groups(list_type),
            "split": sample.choice(0, 1) if len(outputs) > 1 else 2 if self.layout == _FACTORS else sample.choice(3, 2),
            "groupType": BY_DEPTH if self.is_by_depth else UNSPLIT if self.layout == _ALL else BY_ROWS,
            "listType": list_type,
            "activation": 0,
            "tuning": self.maybe((min(self.heights),)) if x == weight == "INT8" and not self.is_a5 else None,
            "groupSize": 0,
        } | others

    def allow_nz(self) -> None:
        is_allowed = self.version.number > 3 and self.sample.soc in ("A2", "A3") and self.layout == _STACK
        if is_allowed and self.sample.chance(0.3):
            self.format = NZ

    def draw_weight(self, depth: int = 1, width: int = 1, may_transpose: bool = True) -> None:
        least = _NZ_MULTIPLE if self.format == NZ else 16 if self.sample.soc == "310P" else 1
        self.draw_sizes(lcm(depth, least), lcm(width, least))
        may_transpose = may_transpose and self.version.number > 1 and not self.is_by_depth
        is_matrix = all(min(shape[-2:]) > 1 for shape in self.shapes)
        self.transposed = may_transpose and is_matrix and self.sample.chance(0.3)


def _unquantized(call: _Call) -> _Arguments:
    has_float = call.is_a5 or (call.version.number > 1 and call.layout in (_STACK, _DEPTH))
    dtypes = (*HALVES, "FLOAT") if has_float and not call.version.is_nz else HALVES
    dtype = "FLOAT16" if call.sample.soc == "310P" else call.sample.choice(*dtypes)
    if dtype != "FLOAT":
        call.allow_nz()
    call.draw_weight()
    return call.arguments(dtype, dtype, dtype, bias=call.float_bias(dtype))


def _a8w8(call: _Call) -> _Arguments:
    sample, version = call.sample, call.version
    outputs = ["INT8"] * (not version.is_nz) + [*HALVES, *HALVES, "INT32"] * (version.number > 3)
    out = sample.choice(*outputs)
    if out != "INT8":
        call.allow_nz()
    call.draw_weight()
    if out not in HALVES:
        scale = call.each("UINT64") if out == "INT8" else None
        return call.arguments("INT8", "INT8", out, scale=scale, bias=call.each(call.maybe("INT32")))
    return call.arguments(
        "INT8",
        "INT8",
        out,
        scale=call.each("BF16" if out == "BF16" else "FLOAT"),
        bias=call.each(call.maybe("INT32", *([out, "FLOAT"] if call.is_a5 else []))),
        perRow=call.maybe(call.one("FLOAT", call.rows)),
        activation=call.maybe(1, 2, 4, 5) or 0 if call.width > 1 else 0,
    )


def _a16w8(call: _Call) -> _Arguments:
    dtype = call.sample.choice(*HALVES)
    call.draw_weight()
    scales = {"weightScale": call.each(dtype), "weightZero": call.each(dtype)}
    return call.arguments(dtype, "INT8", dtype, bias=call.float_bias(dtype), **scales)


def _a16w4(call: _Call) -> _Arguments:
    dtype, group = call.sample.choice(*HALVES), call.maybe(32, 64)
    call.draw_weight(group or 2, 2)
    scale = call.each(dtype, lambda k, n: (k // group, n)) if group else call.each(dtype)
    zero = None if group and call.layout == _STACK else scale
    return call.arguments(dtype, "INT4", dtype, bias=call.float_bias(dtype), weightScale=scale, weightZero=zero)


def _a16_float8(call: _Call) -> _Arguments:
    dtype, weight = call.sample.choice(*HALVES), call.sample.choice(*FLOAT8, "HIFLOAT8")
    call.draw_weight(2, 2)
    call.transposed = True
    return call.arguments(dtype, weight, dtype, bias=call.float_bias(dtype), weightScale=call.each(dtype))


def _a8w4(call: _Call) -> _Arguments:
    sample = call.sample
    has_offset = (call.is_a5 or not call.version.is_nz) and sample.chance()
    call.allow_nz()
    call.draw_weight(_A8W4_GROUP, 8, may_transpose=False)
    return call.arguments(
        "INT8",
        sample.choice("INT4", "INT32"),
        "FLOAT16" if has_offset else sample.choice(*HALVES),
        bias=call.each("FLOAT"),
        scale=call.each("UINT64", lambda k, n: (1 if has_offset else k // _A8W4_GROUP, n)),
        offset=call.each("FLOAT", lambda _, n: (1, n)) if has_offset else None,
        perRow=call.one("FLOAT", call.rows),
        listType=SIZES,
        groupSize=0 if has_offset else _A8W4_GROUP,
    )


def _a4w4(call: _Call) -> _Arguments:
    group = call.maybe(64)
    call.allow_nz()
    call.draw_weight(group or 8, 8, may_transpose=False)
    scale = call.each("UINT64", lambda k, n: (k // group, n)) if group else call.each("UINT64")
    per_row = call.maybe(call.one("FLOAT", call.rows))
    return call.arguments("INT4", "INT4", call.sample.choice(*HALVES), scale=scale, perRow=per_row)


def _float8_dtypes(sample: Sample) -> tuple[str, str, str]:
    factors = ("HIFLOAT8",) * 2 if sample.chance(0.3) else (sample.choice(*FLOAT8), sample.choice(*FLOAT8))
    return factors[0], factors[1], sample.choice(*HALVES, "FLOAT")


def _float8(call: _Call) -> _Arguments:
    call.draw_weight(width=2)
    scale = call.each("FLOAT") if call.sample.chance(0.7) else call.one("FLOAT", call.count)
    by_token = (call.count, call.rows) if call.is_by_depth else (call.rows,)
    per_row = call.maybe(call.one("FLOAT", *by_token), call.one("FLOAT", call.count))
    return call.arguments(*_float8_dtypes(call.sample), scale=scale, perRow=per_row)


def _float8_blocks(call: _Call) -> _Arguments:
    call.draw_weight(call.sample.choice(136, 128, 72), call.sample.choice(8, 136))
    across = -(-call.width // BLOCK)
    if call.is_by_depth:
        down = call.depth // BLOCK + call.count
        scale, per_row = call.one("FLOAT", down, across), (transposed_view((call.rows, down), "FLOAT"),)
    else:
        down = -(-call.depth // BLOCK)
        call.transposed = call.transposed and min(down, across) > 1
        scale = (matrix_tensor((call.count, down, across), "FLOAT", "ND", call.transposed),)
        per_row = call.one("FLOAT", call.rows, down)
    return call.arguments(*_float8_dtypes(call.sample), scale=scale, perRow=per_row)


def _mx(call: _Call) -> _Arguments:
    sample = call.sample
    dtypes = FLOAT8[:1] if call.version.is_nz else FLOAT8
    x, weight = sample.choice(*dtypes), sample.choice(*dtypes)
    if not call.is_by_depth and sample.chance(0.4):
        x = weight = "FLOAT4_E2M1"
    call.draw_weight(_NZ_MULTIPLE if call.version.is_nz else sample.choice(72, 40, 4), 2)
    if call.is_by_depth:
        pairs = call.depth // MX_PAIR + call.count
        scale, per_row = call.one(E8M0, pairs, call.width, 2), (transposed_view((call.rows, pairs, 2), E8M0, axis=0),)
    else:
        scale = tuple(mx_weight_scale(shape, call.transposed) for shape in call.shapes)
        per_row = call.one(E8M0, call.rows, mx_pairs(call.depth), 2)
    bias = call.each(call.maybe("FLOAT")) if DTYPES[x].bits == 4 and call.layout == _STACK else None
    return call.arguments(x, weight, sample.choice(*HALVES, "FLOAT"), scale=scale, perRow=per_row, bias=bias)


def _a16_mx(call: _Call) -> _Arguments:
    dtype = call.sample.choice(*HALVES)
    call.draw_weight(may_transpose=False)
    scale = call.each(E8M0, lambda k, n: (k // 32, n))
    return call.arguments(dtype, "FLOAT4_E2M1", dtype, bias=call.float_bias(dtype), weightScale=scale)


def _a8_mx(call: _Call) -> _Arguments:
    out = call.sample.choice(*HALVES)
    call.draw_weight()
    call.transposed = True
    return call.arguments(
        FLOAT8[0],
        "FLOAT4_E2M1",
        out,
        bias=call.each(call.maybe(out)),
        weightScale=tuple(mx_weight_scale(shape, True) for shape in call.shapes),
        perRow=call.one(E8M0, call.rows, mx_pairs(call.depth), 2),
    )


def _a8w4_restored(call: _Call) -> _Arguments:
    call.draw_weight(128, may_transpose=False)
    return call.arguments(
        "INT8",
        "INT4",
        call.sample.choice(*HALVES),
        bias=call.each(call.maybe("FLOAT")),
        scale=call.each("FLOAT"),
        weightScale=call.each("FLOAT16", lambda k, n: (k // 128, n)),
        perRow=call.one("FLOAT", call.rows),
    )


_Mode = tuple[Callable[[_Call], _Arguments], str]


def modes_of(version: GroupedVersion, soc: str) -> list[_Mode]:
    """Each kind of quantization, with each layout that it may have."""
    number, is_a5 = version.number, soc == "A5"
    if number == 1:
        layouts = [_ALL, _WEIGHTS, _OUTPUTS, _FACTORS]
    else:
        layouts = [_STACK, _ALL, _WEIGHTS, _FACTORS]
        layouts += [] if version.is_nz else [_DEPTH, _OUTPUTS if number == 2 else _DEPTH_LISTS]
    if soc == "310P":
        return [(_unquantized, layouts[0])]
    modes: list[_Mode] = [(_unquantized, layout) for layout in layouts]
    if not is_a5 or number > 2:
        modes += [(_a8w8, _WEIGHTS if number == 1 else _STACK)] * (3 if number > 3 else 1)
    if not version.is_nz:
        restoring = [_a16w8, _a16w4] if number > 3 else [_a16w8]
        modes += [(mode, layout) for mode in restoring for layout in (_STACK, _ALL) if layout in layouts]
    if number > 3 and not is_a5:
        modes += [(_a8w4, _STACK), (_a4w4, _STACK)]
    if is_a5 and version.is_nz:
        modes += [(mode, _STACK) for mode in (_mx, _a8w4, _a16_mx, _a8_mx, _a8w4_restored)] + [(_mx, _WEIGHTS)]
    elif is_a5 and number > 3:
        modes += [(mode, layout) for mode in (_float8, _float8_blocks, _mx) for layout in (_STACK, _DEPTH)]
        modes += [(_a16_float8, _STACK), *[(_a8w4, _STACK)] * (number > 4)]
    return modes


def grouped_call(version: GroupedVersion, sample: Sample) -> _Arguments:
    mode, layout = sample.choice(*modes_of(version, sample.soc))
    return mode(_Call(sample, version, layout))
