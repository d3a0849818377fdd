"""Adding up what the experts made of each token, and its gradient."""

from math import prod
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import SUM, Loose, NamedCall, data, op
from aclprobe.operators.families.common.layers import shaped
from aclprobe.operators.families.language_models._expert_rows import (
    DROPPED,
    combined,
    combined_back,
    float_dtype,
    mixture_sizes,
    within,
)
from aclprobe.operators.samples import Sample

_SPANS = ("idle", "copying", "constant")  # of experts that have no rows


def _finalize(rows: Any, x1: Any, x2: Any, bias: Any, scales: Any, places: Any, chosen: Any, *, call: NamedCall) -> Any:
    return combined(rows, places.reshape(scales.shape[::-1]).T, scales, bias, chosen, [x1, x2], call.rows.dtype)


def _among(chosen: Any, span: Any) -> Any:
    return (chosen >= span[0]) & (chosen < span[1])


def _finalize_by_mode(rows: Any, places: Any, bias: Any, chosen: Any, mode: int, call: NamedCall, **more: Any) -> Loose:
    """Some experts may have no rows: they give nothing, the token itself, or a blend of the token with a constant."""
    tokens, rows = call.out.shape[0], rows.reshape(-1, rows.shape[-1])
    places = (places.reshape(tokens, -1) if mode >= 2 else places.reshape(-1, tokens).T).copy()
    for name in ("copying", "constant"):
        if span := more.get(name):
            is_taken = _among(chosen, span)
            made, at = more["x"][np.nonzero(is_taken)[0]], chosen[is_taken] - span[0]
            if name == "constant":
                made = more["alpha1"][at] * made + more["alpha2"][at] * more["v"][at]
            places[is_taken], rows = len(rows) + np.arange(len(made)), np.vstack([rows, made])
    if span := more.get("idle"):
        places[_among(chosen, span)] = DROPPED
        if bias is not None:
            bias = np.where(_among(np.arange(len(bias)), span)[:, None], 0, bias)
    return combined(rows, places, more["scales"], bias, chosen, [more["x1"], more["x2"]], call.rows.dtype)


def _places(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """No row is used twice. The page does not say whether a dropped token keeps its bias, so then none is dropped."""
    count = call.rows.numel // max(call.rows.shape[-1], 1)
    may_drop = len(call.rows.shape) == 3 and call.bias is None
    if not may_drop:
        return data.indices(count, unique=True)(draw, tensor, call)
    places = draw.rng.permutation(max(count, tensor.numel) + 1)[: tensor.numel]
    return np.where(places < count, places, DROPPED)


def _combining_call(sample: Sample, is_backward: bool = False) -> dict[str, Any]:
    mode, dtype = sample.choice(0, 1) if is_backward else sample.choice(2, 0, 1, 3), float_dtype(sample)
    tokens, experts, per_token, width = mixture_sizes(sample)
    is_weighted, is_full = sample.chance(0.8), sample.soc != "310P"
    if not is_full:
        mode, width, dtype = 2, 32 * -(-width // 32), "FLOAT16"
    per_token, capacity = per_token if is_weighted else 1, sample.integer(1, 3)
    active = sample.integer(1, tokens * per_token) if is_backward and sample.chance(0.3) else 0
    rows = sample.tensor((*((experts, capacity) if mode % 2 else (active or tokens * per_token,)), width), dtype)
    out, scales = sample.tensor((tokens, width), dtype), sample.tensor((tokens, per_token), dtype)
    call: dict[str, Any] = {
        "rows": rows,
        "places": sample.tensor((tokens * per_token,), "INT32"),
        "mode": mode,
        "out": out,
    }
    call |= {"scales": scales if is_weighted else None, "k": per_token, "perToken": per_token}
    call |= {
        "grad": out,
        "rowsGrad": rows,
        "scalesGrad": scales,
        "active": active,
        "experts": experts,
        "capacity": capacity,
    }
    if is_full:
        call["chosen"], call["x1"] = sample.tensor(scales.shape, "INT32"), out if sample.chance() else None
        call["x2"] = call["x1"] if sample.chance() else None
        call["bias"] = sample.tensor((experts, width), dtype) if sample.chance() else None
    if sample.soc == "A5" and experts > len(_SPANS) and sample.chance(0.7):
        call |= {name: (experts - 1 - at, experts - at) for at, name in enumerate(_SPANS)}
        call |= {"x": out, **dict.fromkeys(("alpha1", "alpha2", "v"), sample.tensor((1, width), dtype))}
    return call


_SOME_ROWS = ["rows.numel > 0", "places.numel > 0"]
_TOKENS = "(places.shape[0] if scales is None else scales.shape[0])"
_WEIGHTED = ["places.rank == 1", "scales.rank == 2", "places.shape[0] == scales.shape[0] * scales.shape[1]"]
_BIASED = ["bias.rank == 2", "bias.shape[1] == rows.shape[-1]", "bias.shape[0] >= 1"]
_DATA = {"places": _places, "chosen": data.indices("1 if bias is None else bias.shape[0]")}
_COMBINED = f"({_TOKENS}, rows.shape[-1])"
op(
    "MoeFinalizeRouting",
    "rows x1 x2? bias scales places chosen >out",
    _finalize,
    rules=[
        *_WEIGHTED,
        *_BIASED,
        "rows.rank == 2",
        "rows.shape[0] == places.shape[0]",
        "chosen.shape == scales.shape",
        *shaped("(scales.shape[0], rows.shape[1])", "x1 x2"),
    ],
    usual=_SOME_ROWS,
    shapes="(scales.shape[0], rows.shape[1])",
    data=_DATA,
    styles=data.SMALL,
)
_BY_MODE = [
    *_WEIGHTED,
    *_BIASED,
    "0 <= mode <= 3",
    "rows.rank == 2 + mode % 2",
    "rows.rank != 2 or rows.shape[0] == places.shape[0]",
    "bias is None or chosen is not None",
]
_ENOUGH_EXPERTS = [
    *_SOME_ROWS,
    "bias.shape[0] >= scales.shape[1]",
    "rows.rank != 3 or rows.shape[0] >= scales.shape[1]",
]
op(
    "MoeFinalizeRoutingV2",
    "rows places x1? x2? bias? scales? chosen? mode:int >out",
    _finalize_by_mode,
    by_name=True,
    rules=[
        *_BY_MODE,
        "rows.rank != 3 or bias.shape[0] == rows.shape[0]",
        "chosen.shape == ((places.shape[0], 1) if scales is None else scales.shape)",
        *shaped(_COMBINED, "x1 x2"),
    ],
    usual=_ENOUGH_EXPERTS,
    shapes=_COMBINED,
    work="places.numel * rows.shape[-1]",
    data=_DATA,
    styles=data.SMALL,
    samples=_combining_call,
)


def _any_expert(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    ends = [span[1] for name in _SPANS if (span := getattr(call, name))]
    return data.indices(call.bias.shape[0] if call.bias else max(ends, default=1))(draw, tensor, call)


for _name, _k, _per_token in (("MoeFinalizeRoutingV3", "", "1"), ("MoeFinalizeRoutingV4", "k:int", "k")):
    _choices = f"((places.numel // {_per_token}, {_per_token}) if scales is None else scales.shape)"
    _out = f"({_choices}[0], rows.shape[-1])"
    op(
        _name,
        "rows places x1? x2? bias? scales? chosen? x? alpha1? alpha2? v? mode:int"
        f" idle?:ints copying?:ints constant?:ints {_k} >out",
        _finalize_by_mode,
        by_name=True,
        rules=[
            *_BY_MODE,
            *(["scales is not None or k >= 1", "scales is not None or places.numel % k == 0"] if _k else []),
            f"chosen.shape == {_choices}",
            *shaped(_out, "x1 x2 x"),
            *(f"len({name}) in (0, 2)" for name in _SPANS),
            *shaped("(constant[1] - constant[0], rows.shape[-1])", "alpha1 alpha2 v"),
            *(f"not {name} or chosen is not None" for name in _SPANS),
            *(f"not {name} or x is not None" for name in _SPANS[1:]),
            *(f"not constant or {name} is not None" for name in ("alpha1", "alpha2", "v")),
        ],
        usual=[
            *_ENOUGH_EXPERTS,
            "rows.rank != 3 or bias.shape[0] == rows.shape[0]",
            *(f"{name}[1] <= bias.shape[0]" for name in _SPANS),
        ],
        # Only the kernel of the A5 knows experts without rows.
        computes=lambda call: call.soc == "A5" or not any(getattr(call, name) for name in _SPANS),
        shapes=_out,
        data={"places": _places, "chosen": _any_expert},
        styles=data.SMALL,
        samples=_combining_call,
    )


def _finalize_backward(
    grad: Any, places: Any, rows: Any, scales: Any, chosen: Any, bias: Any, *_: Any, call: NamedCall
) -> Any:
    count = prod(call.rowsGrad.shape[:-1])
    places, shifts = within(places, 0, count), 0 if bias is None else bias[chosen]
    of_rows, of_scales = combined_back(grad, places, scales, rows, count, shifts)
    if scales is None or bias is None:
        return of_rows, of_scales
    return of_rows, Loose(of_scales, places.reshape(scales.shape) == DROPPED)  # it may or may not keep its bias


def _places_of(rows: str) -> data.Maker:
    def make(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
        count = prod(getattr(call, rows).shape[:-1]) if call.mode else tensor.numel
        return within(draw.rng.permutation(max(count, tensor.numel))[: tensor.numel], 0, count)

    return make


_KEPT = "(active if 0 < active < places.numel else places.numel)"
op(
    "MoeFinalizeRoutingV2Grad",
    "grad places? rows? scales? chosen? bias? mode:int active:int experts:int capacity:int >rowsGrad >scalesGrad",
    _finalize_backward,
    rules=[
        "mode in (0, 1)",
        "grad.rank == 2",
        "places is not None",
        "places.shape == (grad.shape[0] * (1 if scales is None else scales.shape[1]),)",
        "scales is None or rows is not None",
        "rows.shape == rowsGrad.shape",
        "scalesGrad.shape == scales.shape",
        "bias.shape[0] >= 1",
    ],
    usual=["grad.numel > 0", "places.numel > 0"],
    shapes={"rowsGrad": f"((experts, capacity) if mode == 1 else ({_KEPT},)) + grad.shape[1:]"},
    data={**_DATA, "places": _places_of("rowsGrad")},
    tolerance=SUM,
    styles=data.SMALL,
    samples=lambda sample: _combining_call(sample, is_backward=True),
)


def _dispatch_backward(rows: Any, places: Any, per_token: int, *_: int, call: NamedCall) -> Loose:
    places = within(places, 0, prod(rows.shape[:-1])).reshape(-1, per_token)
    return combined(rows, places, None, None, None, [], call.rows.dtype)


op(
    "MoeInitRoutingV2Grad",
    "rows places perToken:int mode:int active:int >out",
    _dispatch_backward,
    rules=["perToken >= 1", "places.numel % perToken == 0", "rows.rank == 2 + mode"],
    usual=_SOME_ROWS,
    shapes="(places.numel // perToken, rows.shape[-1])",
    data={"places": _places_of("rows")},
    styles=data.SMALL,
    samples=lambda sample: _combining_call(sample, is_backward=True),
)


def _unpermute(rows: Any, places: Any, scales: Any, *_: Any, call: NamedCall) -> Loose:
    places = np.where(places < len(rows), places, DROPPED)  # the forward permutation may keep only the first rows
    return combined(rows, places.reshape(call.out.shape[0], -1), scales, None, None, [], call.rows.dtype)


def _unpermute_backward(rows: Any, grad: Any, places: Any, scales: Any, *_: Any) -> tuple[Any, Any]:
    return combined_back(grad, places, scales, rows, places.size)


_UNPADDED = [*_WEIGHTED, "not padded", "rows.rank == 2"]
_PERMUTED = [*_SOME_ROWS, "restored is None", "rows.shape[0] == places.shape[0]"]
_PERMUTATION = {"places": data.indices("places.numel", unique=True)}
op(
    "MoeTokenUnpermute",
    "rows places scales? padded:bool restored?:ints >out",
    _unpermute,
    rules=_UNPADDED,
    usual=_PERMUTED,
    shapes=_COMBINED,
    data=_PERMUTATION,
    styles=data.SMALL,
)
op(
    "MoeTokenUnpermuteGrad",
    "rows? grad places scales? padded:bool restored?:ints >rowsGrad >scalesGrad?",
    _unpermute_backward,
    rules=[
        *_UNPADDED,
        "grad.rank == 2",
        f"grad.shape[0] == {_TOKENS}",
        "rows.shape[1] == grad.shape[1]",
        "scales is None or rows is not None",
    ],
    # Without weights, the page does not say what to pass for their gradient.
    usual=[*_PERMUTED, "scales is not None"],
    computes="rowsGrad.shape[0] == places.shape[0]",
    shapes={"rowsGrad": "rows.shape", "scalesGrad": "scales.shape"},
    data=_PERMUTATION,
    tolerance=SUM,
    styles=data.SMALL,
)
