"""Rotary position embedding, and its gradient."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, data, op
from aclprobe.operators.families.common.layers import rounding_of, shaped, summed_to
from aclprobe.operators.families.common.rotation import (
    ANGLES,
    MODES,
    alternating_axes,
    lane_order,
    rotated,
    rotated_back,
    rounded_sum,
    spliced,
    turned,
)
from aclprobe.operators.samples import Sample

_LAYOUTS = {1: "BSND", 2: "SBND", 3: "BNSD", 4: "SND"}  # the last is TND: one sequence of all the tokens
_rotary = partial(op, data=ANGLES, styles=data.SMALL)


def _rotate_backward(grad: Any, cos: Any, sin: Any, x: Any, number: int, *, call: NamedCall) -> tuple[Any, ...]:
    mode, dtype = MODES[number], call.grad.dtype
    order = lane_order(grad.shape[-1], mode)
    of_input = rotated_back(grad, cos, sin, mode, dtype)
    if x is None:
        return of_input, None, None

    def of_angle(terms: Any) -> Loose:
        return Loose(summed_to(terms, cos.shape), lambda: rounding_of(summed_to(terms**2, cos.shape), dtype))

    return of_input, of_angle(grad * x[..., order]), of_angle(grad * turned(x[..., order], mode))


def _rotate_both(query: Any, key: Any, cos: Any, sin: Any, _: int, mode: str = "half", *, call: Any) -> list[Loose]:
    """Narrow angles rotate only the start of each head."""
    return [spliced(x, rotated(x[..., : cos.shape[-1]], cos, sin, mode, call.cos.dtype)) for x in (query, key)]


def _rules(x: str, quartered: str) -> list[str]:
    return [
        f"{x}.rank >= 1",
        f"{x}.shape[-1] % 2 == 0",
        *([f"not ({quartered}) or {x}.shape[-1] % 4 == 0"] if quartered else []),
        f"cos.rank == {x}.rank",
        f"cos.shape[-1] == {x}.shape[-1]",
        f"broadcasts_to(cos.shape, {x}.shape)",
        "sin.shape == cos.shape",
    ]


_rotary(
    "RotaryPositionEmbedding",
    "x cos sin mode:int >out",
    lambda x, cos, sin, mode, *, call: rotated(x, cos, sin, MODES[mode], call.cos.dtype),
    rules=["mode in (0, 1, 2, 3)", *_rules("x", "mode == 2")],
    shapes="x.shape",
)
_rotary(
    "RotaryPositionEmbeddingGrad",
    "grad cos sin x? mode:int >gradInput >gradCos? >gradSin?",
    _rotate_backward,
    rules=[
        "mode in (0, 1, 2, 3)",
        *_rules("grad", "mode == 2"),
        "x.shape == grad.shape",
        *(f"x is None or {rule}" for rule in shaped("cos.shape", "gradCos gradSin")),
    ],
    shapes={"gradInput": "grad.shape"},
)


def _pair_call(sample: Sample) -> dict[str, Any]:
    is_a5, dtype = sample.soc == "A5", sample.choice("FLOAT16", "FLOAT", *(() if sample.soc == "310P" else ("BF16",)))
    layout = sample.choice(1, 4, *((2, 3) if is_a5 else ()))
    sizes = {"B": sample.integer(1, 2), "S": sample.size(most=16), "D": sample.choice(128, 64)}
    heads = (32, 8) if sample.is_large else (sample.integer(1, 3), sample.integer(1, 2))
    angles = {"N": 1, "D": sample.choice(sizes["D"], 64), "B": sample.choice(sizes["B"], 1)} if is_a5 else {"N": 1}
    query, key, cos = (
        sample.tensor([(sizes | own)[axis] for axis in _LAYOUTS[layout]], dtype)
        for own in ({"N": heads[0]}, {"N": heads[1]}, angles)
    )
    mode = sample.choice(*MODES[:3]) if is_a5 else "half"
    return {"query": query, "key": key, "cos": cos, "sin": cos, "layout": layout, "mode": mode}


_ANGLE_FOR_EACH_TOKEN = "cos.shape[(1, 0, 2, 0)[layout - 1]] == query.shape[(1, 0, 2, 0)[layout - 1]]"
_PAIR_RULES = [
    *(f"cos.rank == {x}.rank" for x in ("query", "key")),
    *(f"broadcasts_to(cos.shape[:-1], {x}.shape[:-1])" for x in ("query", "key")),
    *(f"cos.shape[-1] <= {x}.shape[-1]" for x in ("query", "key")),
    "cos.shape[-1] % 2 == 0",
    "sin.shape == cos.shape",
]
_rotary(
    "ApplyRotaryPosEmb",
    "!query !key cos sin layout:int",
    _rotate_both,
    rules=_PAIR_RULES,
    usual=_ANGLE_FOR_EACH_TOKEN,
    samples=_pair_call,
    siblings={"ApplyRotaryPosEmbV2": "query, key, cos, sin, layout, 'half'"},
)
_rotary(
    "ApplyRotaryPosEmbV2",
    "!query !key cos sin layout:int mode:str",
    _rotate_both,
    rules=[f"mode in {MODES[:3]}", "mode != 'quarter' or cos.shape[-1] % 4 == 0", *_PAIR_RULES],
    usual=_ANGLE_FOR_EACH_TOKEN,
    samples=_pair_call,
)
_rotary(
    "InterleaveRope",
    "x cos sin >out",
    lambda x, cos, sin, *, call: rotated(x, cos, sin, "interleave-half", call.x.dtype),
    rules=_rules("x", ""),
    shapes="x.shape",
)


def _rotate_by_matrix(x: Any, cos: Any, sin: Any, mode: int, matrix: Any, *, call: NamedCall) -> Loose:
    if matrix is None:
        return rotated(x, cos, sin, MODES[mode], call.x.dtype)
    return rounded_sum(x * cos, x @ matrix * sin, call.x.dtype)


def _turning_matrix(_: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return turned(np.eye(tensor.shape[0]), MODES[call.mode % 2])


def _matrix_call(sample: Sample) -> dict[str, Any]:
    mode, dtype = sample.choice(*range(4 if sample.soc == "A5" else 2)), sample.choice("FLOAT16", "BF16", "FLOAT")
    width, length, heads = 128 if sample.is_large else sample.size(4), sample.size(), sample.integer(1, 4)
    x = sample.tensor((sample.integer(1, 2), length, heads, width), dtype)
    angles = sample.tensor((1, length, 1, width), dtype)
    matrix = sample.tensor((width, width), dtype) if sample.soc != "A5" and sample.chance() else None
    return {"x": x, "cos": angles, "sin": angles, "mode": mode, "matrix": matrix, "out": x}


_rotary(
    "RotaryPositionEmbeddingV2",
    "x cos sin mode:int matrix? >out",
    _rotate_by_matrix,
    rules=["mode in (0, 1, 2, 3)", *_rules("x", "mode == 2"), "matrix.shape == (x.shape[-1], x.shape[-1])"],
    shapes="x.shape",
    usual="matrix is None or x.rank == 4",  # the tiling asks for this, and the page is silent
    data={**ANGLES, "matrix": _turning_matrix},
    samples=_matrix_call,
)


def _rotate_part(rotate: Any, x: Any, cos: Any, sin: Any, mode: int, part: Any, *, call: NamedCall) -> Any:
    start, stop = part or (0, x.shape[-1])
    if start == stop or not cos.size:
        return x
    return spliced(x, rotate(x[..., start:stop], cos, sin, MODES[mode], call.cos.dtype), start)


def _partial_call(sample: Sample) -> dict[str, Any]:
    dtype, batch, length = sample.choice("FLOAT16", "BF16", "FLOAT"), sample.integer(1, 3), sample.size()
    start, width, after = (
        (448, 64, 0) if sample.is_large else (sample.choice(0, 2, 16), sample.size(2), sample.choice(0, 4))
    )
    angle_dtype = sample.choice(dtype, "FLOAT")
    angles = sample.tensor((batch, 1 if sample.soc == "A5" else sample.choice(length, 1), 1, width), angle_dtype)
    x = sample.tensor((batch, length, sample.integer(1, 4), start + width + after), dtype)
    return {"x": x, "cos": angles, "sin": angles, "mode": 1, "part": (start, start + width)}


_PART = "(x.shape[-1] if part is None else part[1] - part[0])"
_IS_IDLE = f"{_PART} == 0 or cos.numel == 0"
_PART_RULES = [
    "mode in (0, 1, 2, 3)",
    "x.rank == 4",
    "cos.rank == 4",
    "len(part) == 2",
    "0 <= part[0] <= part[1] <= x.shape[-1]",
    f"{_PART} % (4 if mode == 2 else 2) == 0",
    f"{_IS_IDLE} or cos.shape[-1] == {_PART}",
    f"{_IS_IDLE} or broadcasts_to(cos.shape[:-1], x.shape[:-1])",
    "sin.shape == cos.shape",
]
_in_part = partial(_rotary, rules=_PART_RULES, samples=_partial_call)
_in_part(
    "InplacePartialRotaryMul",
    "!x cos sin mode:int part?:ints",
    lambda *arguments, call: _rotate_part(rotated, *arguments, call=call),
)
_in_part(
    "InplacePartialRotaryMulGrad",
    "!x cos sin mode:int part?:ints",
    lambda *arguments, call: _rotate_part(rotated_back, *arguments, call=call),
)


def _rotate_from_table(
    positions: Any,
    query: Any,
    key: Any,
    table: Any,
    sections: Any,
    headSize: int,
    neox: bool,
    call: NamedCall,
    **more: int,
) -> list[Loose]:
    """With sections, each frequency takes its position from one of several rows: time, height and width."""
    half = table.shape[1] // 2
    lanes, sources = np.arange(half), np.zeros(half, int)
    if positions.ndim == 2 and more.get("alternating"):
        sources = alternating_axes(lanes, sections)
    elif positions.ndim == 2:
        sources = np.repeat(np.arange(len(sections)), sections)
    if neox:
        lanes, mode = np.tile(lanes, 2), "half"
    else:
        lanes, mode = np.repeat(lanes, 2), "interleave"
    rows = np.atleast_2d(positions)[sources[lanes]].T[:, None]
    cos, sin = table[rows, lanes], table[rows, half + lanes]
    heads = [x.reshape(len(x), -1, headSize) for x in (query, key)]
    return [spliced(x, rotated(x[..., : 2 * half], cos, sin, mode, call.query.dtype)) for x in heads]


def _table_call(sample: Sample) -> dict[str, Any]:
    sections = sample.choice(None, (16, 24, 24), None, (8, 12, 12), (16, 16, 16, 16), (24, 20, 20))
    dtype, tokens = sample.choice("FLOAT16", "BF16", "FLOAT"), sample.size(most=64)
    width = 2 * sum(sections) if sections else sample.choice(32, 64, 128)
    head_size = 128 if sample.is_large else width + sample.choice(0, 32)
    heads = (28, 4) if sample.is_large else (sample.integer(1, 3), sample.integer(1, 2))
    query, key = (sample.tensor((tokens, count * head_size), dtype) for count in heads)
    return {
        "positions": sample.tensor((len(sections), tokens) if sections else (tokens,), "INT64"),
        "query": query,
        "key": key,
        "queryOut": query,
        "keyOut": key,
        "table": sample.tensor((sample.integer(4, 32), width), dtype),
        "sections": sections,
        "headSize": head_size,
        "neox": sample.choice(True, False),
        "alternating": int(len(sections or ()) == 3 and sample.chance()),
    }


_TABLE_RULES = [
    *(f"{name}.rank == 2" for name in ("query", "key", "table")),
    "headSize >= 1",
    "query.shape[1] % headSize == 0",
    "key.shape[1] % headSize == 0",
    "key.shape[0] == query.shape[0]",
    "table.shape[1] <= headSize",
    "table.shape[1] % 2 == 0",
    "positions.rank in (1, 2)",
    "positions.shape[-1] == query.shape[0]",
    "positions.rank == 1 or sections is not None",
    "positions.rank == 1 or len(sections) == positions.shape[0]",
    "positions.rank == 1 or 2 * sum(sections) == table.shape[1]",
    "all(size >= 0 for size in sections)",
    "positions.rank == 2 or sum(sections) == 0",
]
for _name, _option, _more in (
    ("RopeWithSinCosCache", "", []),
    ("RopeWithSinCosCacheV2", "alternating:int", ["positions.rank == 1 or alternating == 0 or len(sections) == 3"]),
):
    op(
        _name,
        f"positions query key table sections?:ints headSize:int neox:bool {_option} >queryOut >keyOut",
        _rotate_from_table,
        by_name=True,
        rules=[*_TABLE_RULES, *_more],
        shapes={"queryOut": "query.shape", "keyOut": "key.shape"},
        data={"positions": data.indices("table.shape[0]"), "table": ANGLES["cos"]},
        styles=data.SMALL,
        samples=_table_call,
    )
