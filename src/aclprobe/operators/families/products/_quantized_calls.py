"""Whole calls of the quantized products, in the modes that each chip has."""

from typing import Any, Literal, NamedTuple

from aclprobe.acl.storage.layout import last_two_swapped
from aclprobe.operators.families.common.quantized_products import BLOCK, INT4_GROUP
from aclprobe.operators.families.common.scales import MX_GROUP
from aclprobe.operators.families.common.weights import packed_matrix, product_sizes
from aclprobe.operators.samples import Sample

E4M3, E5M2, E2M1, E8M0 = "FLOAT8_E4M3FN", "FLOAT8_E5M2", "FLOAT4_E2M1", "FLOAT8_E8M0"
MX_GROUP_SIZE = 1 << 32 | 1 << 16 | MX_GROUP
_WORDS, _HALVES, _FLOATS = ("UINT64", "INT64"), ("FLOAT16", "BF16"), ("FLOAT16", "BF16", "FLOAT")


class ProductMode(NamedTuple):
    a: str
    b: str
    scales: tuple[str, ...]
    biases: tuple[str, ...]
    outs: tuple[str, ...]
    scaling: Literal["column", "token", "block", "mx", "int4 group", "float4 group"] = "column"


def _static(dtype: str) -> ProductMode:
    return ProductMode(dtype, dtype, _WORDS, ("INT32",), ("FLOAT16", "INT8") if dtype == "INT8" else ("FLOAT16",))


def _by_token(dtype: str) -> list[ProductMode]:
    return [
        ProductMode(dtype, dtype, ("FLOAT",), ("INT32", "FLOAT16", "FLOAT"), ("FLOAT16",), "token"),
        ProductMode(dtype, dtype, ("FLOAT", "BF16"), ("INT32", "BF16", "FLOAT"), ("BF16",), "token"),
    ]


def _of_floats(a: str, b: str) -> list[ProductMode]:
    return [
        ProductMode(a, b, _WORDS, ("FLOAT",), _FLOATS),
        ProductMode(a, b, ("FLOAT",), ("FLOAT",), _FLOATS, "token"),
        ProductMode(a, b, ("FLOAT",), (), _FLOATS, "block"),
    ]


def mx_mode(a: str, b: str, outs: tuple[str, ...] = _FLOATS) -> ProductMode:
    return ProductMode(a, b, (E8M0,), ("FLOAT",), outs, "mx")


def _float8_by_float4(b: str) -> list[ProductMode]:
    return [
        *(ProductMode(E4M3, b, (E8M0,), (half,), (half,), "mx") for half in _HALVES),
        *(ProductMode(E4M3, b, (half,), (), (half,), "float4 group") for half in _HALVES),
    ]


_INT8 = [
    _static("INT8"),
    ProductMode("INT8", "INT8", ("FLOAT", "BF16"), ("INT32", "BF16", "FLOAT"), ("BF16",)),
    ProductMode("INT8", "INT8", ("FLOAT", "BF16"), ("INT32",), ("INT32",)),
]
_INT8_BY_TOKEN = _by_token("INT8")
_INT8_BY_BLOCK = ProductMode("INT8", "INT8", ("FLOAT",), ("FLOAT",), ("BF16",), "block")
_INT8_BY_TOKEN_ON_310P = ProductMode("INT8", "INT8", ("FLOAT",), ("INT32",), ("FLOAT16",), "token")
_INT8_BY_INT4 = ProductMode("INT8", "INT32", ("UINT64",), (), _HALVES, "int4 group")
_INT4 = [_static("INT4"), _static("INT32")]
_INT4_BY_GROUP = ProductMode("INT4", "INT4", ("FLOAT",), (), ("BF16",), "int4 group")
_MX = [mx_mode(E4M3, E4M3), mx_mode(E2M1, E2M1)]
_FLOAT8 = [*_of_floats(E4M3, E4M3), *_of_floats("HIFLOAT8", "HIFLOAT8")]

# A3 has the modes of A2.
BY_TOKEN = [*_INT8_BY_TOKEN, *_by_token("INT4"), *_by_token("INT32")]
V3_MODES = {"A2": [*_INT8, *_INT4], "A5": _INT8, "310P": _INT8[:1]}
V4_MODES = {"A2": [*_INT8, *_INT4, *BY_TOKEN], "A5": [*_INT8, *_INT8_BY_TOKEN], "310P": _INT8[:1]}
V5_MODES = {
    "A2": [*V4_MODES["A2"], _INT8_BY_BLOCK, _INT8_BY_INT4, _INT4_BY_GROUP],
    "A5": [
        *V4_MODES["A5"],
        *_MX,
        mx_mode(E5M2, E4M3),
        *_FLOAT8,
        *_of_floats(E4M3, E5M2),
        *_float8_by_float4(E2M1),
        _INT4[0],
        _by_token("INT4")[0],
        _INT8_BY_BLOCK,
        _INT4_BY_GROUP,
    ],
    "310P": [_INT8_BY_TOKEN_ON_310P],
}
NZ_MODES = {
    "A2": [
        *_INT8,
        *_INT8_BY_TOKEN,
        ProductMode("INT4", "INT4", ("UINT64",), ("INT32",), ("FLOAT16",)),
        ProductMode("INT4", "INT4", ("FLOAT", "BF16"), ("BF16",), ("BF16",), "token"),
        _INT8_BY_INT4._replace(scaling="token"),
    ],
    "A5": [*V4_MODES["A5"], *_MX, *_FLOAT8, *_float8_by_float4(E2M1), *_float8_by_float4("FLOAT")],
    "310P": [_INT8[0], _INT8_BY_TOKEN_ON_310P],
}


def call_in_any_mode(sample: Sample, modes: dict[str, list[ProductMode]], format: str | None = "ND") -> dict[str, Any]:
    """With no `format`, an INT8 weight is sometimes in blocks."""
    mode = sample.choice(*modes.get(sample.soc, modes["A2"]))
    may_be_blocked = format is None and mode.b == "INT8" and mode.scaling != "block" and sample.soc != "A5"
    if may_be_blocked and (sample.soc == "310P" or sample.chance(0.3)):
        return product_call(sample, mode, "FRACTAL_NZ", flips=(False, True))
    return product_call(sample, mode, format or "ND")


def _flips(sample: Sample, mode: ProductMode, format: str) -> tuple[bool, bool]:
    if mode.scaling == "int4 group" or mode.b == "INT32" != mode.a:
        return False, mode.b == "INT4"
    if mode.a == E4M3 and mode.b in (E2M1, "FLOAT"):
        return False, mode.scaling == "mx" or format == "ND"
    if sample.soc == "310P" or (mode.a, mode.scaling) == ("INT8", "block"):
        return False, True
    may_flip_a = mode.a == "INT8" or (format == "ND" and mode.a not in ("INT4", "INT32"))
    return may_flip_a and sample.chance(0.25), sample.chance()


def _steps(mode: ProductMode) -> tuple[int, int]:
    """What the summed axis and the columns are multiples of."""
    if mode.scaling == "int4 group":
        return (4 * INT4_GROUP, INT4_GROUP) if mode.a == "INT4" else (INT4_GROUP, 8)
    if mode.scaling == "block" and mode.a == "INT8":
        return 4 * BLOCK, 2 * BLOCK
    if mode.scaling == "float4 group":
        return 2 * MX_GROUP, 8
    return (8, 8) if mode.b in ("INT4", "INT32", E2M1, "FLOAT") else (1, 1)


def product_call(
    sample: Sample,
    mode: ProductMode,
    format: str = "ND",
    flips: tuple[bool, bool] | None = None,
    has_batch: bool = True,
) -> dict[str, Any]:
    flip_a, flip_b = flips or _flips(sample, mode, format)
    depth_step, column_step = _steps(mode)
    rows, depth, columns = product_sizes(sample, depth_step, column_step)
    if mode.scaling in ("block", "mx", "int4 group") and not sample.is_large and depth_step <= INT4_GROUP:
        # One group alone would not show whether the scales go to the right places.
        span = {"block": BLOCK, "mx": MX_GROUP, "int4 group": INT4_GROUP}[mode.scaling]
        depth += span * sample.integer(0, 2)
        columns += BLOCK * (mode.scaling == "block" and sample.chance())
        rows += BLOCK * (mode.scaling == "block" and sample.chance(0.3))
    has_batch &= mode.scaling in ("column", "token", "mx") and mode.a == mode.b and not sample.is_large
    batch = sample.choice((), (), (), (2,), (3,), (2, 2)) if has_batch and mode.a not in ("INT4", "INT32") else ()
    b_batch = batch if mode.scaling == "mx" or sample.chance() else ()

    def oriented(shape: tuple[int, ...], flip: bool) -> tuple[int, ...]:
        return last_two_swapped(shape) if flip else shape

    out = sample.tensor((*batch, rows, columns), sample.choice(*mode.outs))
    c0 = 32 if mode.a == E4M3 else 0
    call: dict[str, Any] = {
        "a": packed_matrix(sample, oriented((*batch, rows, depth), flip_a), mode.a),
        "b": packed_matrix(sample, oriented((*b_batch, depth, columns), flip_b), mode.b, format, c0=c0),
        "flipA": flip_a,
        "flipB": flip_b,
        "groupSize": 0,
        "out": out,
    }
    if mode.biases and sample.chance():
        shape = (*batch, 1, columns) if len(batch) == 1 and sample.chance() else (columns,)
        is_row = mode.a == E4M3 and mode.b in (E2M1, "FLOAT")
        call["bias"] = sample.tensor((1, columns) if is_row else shape, sample.choice(*mode.biases))

    row_shape: tuple[int, ...] | None = None
    scale_shape: tuple[int, ...]
    match mode.scaling:
        case "column" | "token":
            is_one = mode.a == mode.b and sample.soc != "310P" and sample.chance(0.25)
            scale_shape, row_shape = (1 if is_one else columns,), (rows,) if mode.scaling == "token" else None
            if out.dtype == "INT8" and sample.chance():
                call["offset"] = sample.tensor(scale_shape, "FLOAT")
        case "mx":
            pairs = -(-depth // (2 * MX_GROUP))
            row_shape = (*oriented((*batch, rows, pairs), flip_a), 2)
            scale_shape = (*oriented((*batch, pairs, columns), flip_b), 2)
            call["groupSize"] = MX_GROUP_SIZE
        case "block":
            height = 1 if mode.a == "INT8" else sample.choice(1, BLOCK)
            row_shape = oriented((-(-rows // height), -(-depth // BLOCK)), flip_a)
            scale_shape = oriented((-(-depth // BLOCK), -(-columns // BLOCK)), flip_b)
            call["groupSize"] = height << 32 | BLOCK << 16 | BLOCK
        case "int4 group":
            row_shape, scale_shape, call["groupSize"] = (rows, 1), (depth // INT4_GROUP, columns), INT4_GROUP
            call["offset"] = sample.tensor(scale_shape, "FLOAT16") if mode.a == "INT4" else None
        case "float4 group":
            scale_shape, call["groupSize"] = oriented((depth // MX_GROUP, columns), flip_b), MX_GROUP
            call["outScale"] = sample.tensor((1, columns), sample.choice(*_WORDS))
    if (mode.a, mode.b) == ("INT8", "INT32"):
        call["outOffset"] = sample.tensor((columns,), "FLOAT")
    call["scale"] = sample.tensor(scale_shape, sample.choice(*mode.scales))
    call["perRow"] = row_shape and sample.tensor(row_shape, E8M0 if mode.scaling == "mx" else "FLOAT")
    return call
