"""Expert parallelism: a device holds only a slice of the rows that are sorted by expert."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import MOVED, SUM, Leading, Loose, NamedCall, data, op
from aclprobe.operators.families.language_models._expert_rows import (
    combined,
    combined_back,
    float_dtype,
    mixture_sizes,
    picked,
    within,
)
from aclprobe.operators.samples import Sample


def _permute(x: Any, chosen: Any, scales: Any, span: Any, *_: Any, call: NamedCall) -> tuple[Any, ...]:
    order = np.argsort(chosen, None, kind="stable")
    held = order[slice(*(span or (call.rows.shape[0],)))]
    row_scales = scales.reshape(-1)[held] if span and scales is not None else None
    return x[held // (chosen.size // len(x))], np.argsort(order), row_scales


def _unpermute(rows: Any, places: Any, scales: Any, span: Any, call: NamedCall, **_: Any) -> Loose:
    places = within(places, *(span or (0, len(rows)))).reshape(call.x.shape[0], -1)
    return combined(rows, places, scales, None, None, [], call.rows.dtype)


def _permute_backward(rows: Any, places: Any, rowScales: Any, span: Any, call: NamedCall, **_: Any) -> tuple[Any, Any]:
    of_scales = picked(rowScales[:, None], within(places, *span)) if span and rowScales is not None else None
    return _unpermute(rows, places, None, span, call), of_scales


def _unpermute_backward(x: Any, places: Any, rows: Any, scales: Any, span: Any, **_: Any) -> tuple[Any, Any]:
    start, stop = span or (0, places.size)
    of_rows, of_scales = combined_back(x, within(places, start, stop), scales, rows, stop - start)
    return Leading(of_rows), of_scales


def _call(sample: Sample, needs_scales: bool = False) -> dict[str, Any]:
    (tokens, _, per_token, width), dtype = mixture_sizes(sample), float_dtype(sample)
    is_weighted = sample.chance(0.7)
    per_token = 1 if needs_scales and not is_weighted else per_token
    total = tokens * per_token
    start = sample.integer(0, total // 2)
    stop = sample.integer(min(start + 2, total), total)
    scales, rows = sample.tensor((tokens, per_token), dtype), sample.tensor((stop - start, width), dtype)
    row_scales = sample.tensor((stop - start,), dtype)
    return {
        "x": sample.tensor((tokens, width), dtype),
        "rows": rows,
        "rowsGrad": rows,
        "chosen": sample.tensor(scales.shape, "INT32"),
        "places": sample.tensor((total,), "INT32"),
        "scales": scales if is_weighted else None,
        "rowScales": row_scales if is_weighted else None,
        "scalesGrad": scales,
        "heldScales": row_scales,
        "span": (start, stop),
        "perToken": per_token,
        "kept": 0,
        "padded": False,
    }


def _span_rules(total: str) -> list[str]:
    return ["not padded", "len(span) == 2", f"0 <= span[0] <= span[1] <= {total}"]


_HELD = "span[1] - span[0]"
_KEPT = "max(chosen.numel + kept, 0) if kept <= 0 else min(kept, chosen.numel)"
op(
    "MoeTokenPermuteWithEp",
    "x chosen scales? span?:ints kept:int padded:bool >rows >places >heldScales",
    _permute,
    rules=[*_span_rules("chosen.numel"), f"scales is None or heldScales.shape == ({_HELD},)"],
    usual=["x.numel > 0", "rows.numel > 0", "span is None or kept == 0"],
    shapes={"rows": f"({_HELD} if span else {_KEPT}, x.shape[1])", "places": "(chosen.numel,)"},
    data={"chosen": data.indices("min(chosen.numel, 64)")},
    tolerance=MOVED,
    samples=_call,
)
_RULES = [*_span_rules("places.numel"), "x.rank == 2", "rows.shape[1] == x.shape[1]", f"rows.shape[0] >= {_HELD}"]
_PER_TOKEN = "places.numel == x.shape[0] * perToken"
_on_slice = partial(
    op,
    by_name=True,
    usual=[
        "x.numel > 0",
        "places.numel > 0",
        "rows.dtype == x.dtype",
        "span[0] < span[1]",
        f"rows.shape[0] == {_HELD}",
    ],
    data={"places": data.indices("places.numel", unique=True)},
    styles=data.SMALL,
    samples=_call,
)
_on_slice(
    "MoeTokenPermuteWithEpGrad",
    "rows places rowScales? perToken:int span?:ints padded:bool >x >scalesGrad",
    _permute_backward,
    rules=[*_RULES, _PER_TOKEN, "rowScales.shape == rows.shape[:1]"],
)
_on_slice(
    "MoeTokenUnpermuteWithEp",
    "rows places scales? perToken:int span?:ints padded:bool restored?:ints >x",
    _unpermute,
    rules=[
        *_RULES,
        f"span is None or {_PER_TOKEN}",
        "span is not None or scales is not None or places.numel == x.shape[0]",
        "scales.shape[0] == x.shape[0]",
        "scales.numel == places.numel",
        "scales.shape[1] == perToken",
    ],
)
_on_slice(
    "MoeTokenUnpermuteWithEpGrad",
    "x places rows? scales? padded:bool restored?:ints span?:ints perToken:int >rowsGrad >scalesGrad",
    _unpermute_backward,
    rules=[
        *_RULES,
        _PER_TOKEN,
        "scales is None or rows is not None",
        "rows.shape == rowsGrad.shape",
        f"rowsGrad.shape[0] >= ({_HELD} if span else places.numel)",
    ],
    tolerance=SUM,
    samples=partial(_call, needs_scales=True),
)
