"""MlaPreprocess: like MlaProlog, with a norm before it, one weight for both first products, and given scales."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.layers import given, shaped
from aclprobe.operators.families.common.pages import by_piece, by_token, distinct_slots, for_cache, nz_lane
from aclprobe.operators.families.common.quantized_norms import by_row_peaks
from aclprobe.operators.families.common.rotation import ANGLES
from aclprobe.operators.families.common.scales import scale_and_offset, scale_words
from aclprobe.operators.families.latent_attention._contents import SIGNED_STYLES, weight_values
from aclprobe.operators.families.latent_attention._steps import (
    LATENT,
    ROTARY,
    absorbed_queries,
    as_levels,
    held_in,
    joined,
    normed,
    product,
    scaled,
    shifted,
    split,
    through_levels,
    with_positions,
)

_JOINED, _APART, _NZ_INT8, _NZ = range(4)  # the cache modes
_PER_TENSOR, _PER_TOKEN = 0, 1  # the quantization modes
_KEY = LATENT + ROTARY


def _preprocess(results: int, call: NamedCall, **arguments: Any) -> list[Any]:
    args, dtype = SimpleNamespace(**arguments), call.x.dtype
    if not args.x.size:
        return [None] * results
    # The kernel for weights that are not quantized has no first norm, and no beta.
    x, is_quantized = Loose(args.x, 0), call.down.dtype == "INT8"
    if is_quantized and args.normsInput:
        x = shifted(normed(x, args.gamma, args.eps), args.beta)
    keys, compressed = split(_projected(held_in(x, "FLOAT"), "down", call, arguments), _KEY)
    compressed = shifted(normed(compressed, args.queryGamma, args.eps), args.queryBeta * is_quantized)
    query, rotary = absorbed_queries(_projected(compressed, "up", call, arguments), args.keyUp, dtype)
    latent, key = split(keys, LATENT)
    latent = normed(latent, args.keyGamma, args.eps)
    rotary, key = (with_positions(part, args.cos, args.sin, "half", dtype) for part in (rotary, key))
    if args.cacheMode == _NZ_INT8:
        query = for_cache(query, args.queryScale[:, None], None, dtype, "INT8")
        latent = for_cache(latent, 1 / args.latentScale, None, dtype, "INT8")
    saved = compressed if arguments.get("saves") else None
    if args.cacheMode == _JOINED:
        return [joined(query, rotary), _written(args.cache, joined(latent, key), args), None, None, saved][:results]
    return [query, _written(args.cache, latent, args), rotary, _written(args.keyCache, key, args), saved][:results]


def _projected(x: Loose, name: str, call: NamedCall, arguments: dict[str, Any]) -> Loose:
    weight, step, zero, scale, bias = (arguments[name + part] for part in ("", "Step", "Zero", "Scale", "Bias"))
    dtype = call.x.dtype
    if weight.dtype.kind == "f":
        return held_in(product(held_in(x, dtype), weight.T), dtype)
    if call.quantMode == _PER_TOKEN:
        steps = by_row_peaks(x.values, x.slack, "INT8")[1].values
        sums = product(through_levels(x, np.where(steps > 0, steps, 1), "INT8"), weight.T)
    else:
        levels = as_levels(shifted(scaled(x, 1 / step), zero.astype(step.dtype)), "INT8")
        sums = shifted(product(levels, weight.T), given(bias, 0))
    return held_in(scaled(sums, scale_and_offset(scale)[0]), dtype)


def _written(cache: Any, rows: Loose, args: Any) -> Loose:
    """The kernel writes only the tokens' slots. The rest is the input's if the caller passes one tensor for both."""
    pages = by_piece(cache.shape) if args.cacheMode in (_NZ_INT8, _NZ) else by_token(cache.shape)
    slack = np.broadcast_to(rows.computed_slack(), rows.values.shape)
    return type(rows)(
        pages.written(cache, args.slots, rows.values),
        lambda: pages.written(np.full(cache.shape, np.inf), args.slots, slack),
    )


def _is_computed(call: NamedCall) -> Any:
    """The library has kernels for these alone. With one scale for all heads, it reads past that tensor's end."""
    if call.down.dtype != call.up.dtype or (call.downBias is not None and call.downBias.numel == 0):
        return False
    if call.down.dtype != "INT8":
        return call.down.dtype == call.x.dtype == "BF16" and call.quantMode == 0 and call.cacheMode <= _APART
    has_scales = call.cacheMode != _NZ_INT8 or call.queryScale.numel == call.keyUp.shape[0]
    return has_scales and (call.quantMode == _PER_TENSOR or (call.quantMode == _PER_TOKEN and call.x.dtype == "BF16"))


def _call(sample: Sample) -> dict[str, Any]:
    mode, dtype = sample.choice(_JOINED, _APART, _NZ_INT8, _NZ), sample.choice("FLOAT16", "BF16")
    weights = "BF16" if dtype == "BF16" and mode <= _APART and sample.chance(0.3) else "INT8"
    hidden, rank, heads, depth = 2048, 32 * sample.integer(1, 3), sample.integer(1, 3), 16 * sample.integer(1, 3)
    if sample.is_large:
        hidden, rank, heads, depth = sample.choice((2048, 768, 16, 128), (7168, 1536, 128, 128), (4096, 256, 8, 64))
    tokens, blocks, size = sample.size(most=8), sample.integer(1, 2), 128

    def cache(width: int, dtype: str) -> Tensor:
        if mode <= _APART:
            return sample.tensor((blocks, size, 1, width), dtype)
        return sample.tensor((blocks, width // nz_lane(dtype), size, nz_lane(dtype)), dtype, "FRACTAL_NZ")

    width, narrow = _KEY if mode == _JOINED else LATENT, "INT8" if mode == _NZ_INT8 else dtype
    vectors = {"gamma beta": hidden, "queryGamma queryBeta": rank, "keyGamma": LATENT, "queryScale": heads}
    vectors["downStep upStep latentScale"] = 1
    call: dict[str, Any] = {
        **{name: sample.tensor((length,), dtype) for names, length in vectors.items() for name in names.split()},
        "x": sample.tensor((tokens, hidden), dtype),
        **dict.fromkeys(ANGLES, None if sample.chance(0.2) else sample.tensor((tokens, ROTARY), dtype)),
        "keyUp": sample.tensor((heads, depth, LATENT), dtype),
        **dict.fromkeys(("cache", "cacheOut"), cache(width, narrow)),
        **dict.fromkeys(("keyCache", "keyCacheOut"), cache(ROTARY, dtype)),
        "slots": sample.tensor((tokens,), "INT32"),
        "query": sample.tensor((tokens, heads, width), narrow),
        "rotaryQuery": sample.tensor((tokens, heads, ROTARY), dtype),
        "compressed": sample.tensor((tokens, rank), dtype),
        **_RESERVED,
        "eps": 1e-6,
        "cacheMode": mode,
        "quantMode": _PER_TENSOR,
        "normsInput": not sample.chance(0.3),
        "saves": sample.chance(),
    }
    for name, shape in (("down", (_KEY + rank, hidden)), ("up", (heads * (depth + ROTARY), rank))):
        call[name] = sample.tensor(shape, weights, "FRACTAL_NZ")
        call[f"{name}Zero"], call[f"{name}Bias"] = sample.tensor((1,), "INT8"), sample.tensor(shape[:1], "INT32")
        call[f"{name}Scale"] = sample.tensor(shape[:1], "FLOAT" if dtype == "BF16" else "INT64")
    return call


def _scales(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """They bring the sums near 1, well within FLOAT16's range."""
    scales = (1 + 3 * draw.fractions(tensor.shape)) * 1e-5
    return scales if tensor.dtype == "FLOAT" else scale_words(scales, None)


def _slots(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return distinct_slots(draw, tensor, call.cache.shape[0] * call.cache.shape[1 if call.cacheMode <= _APART else 2])


# The pages allow one value for each.
_RESERVED = {
    "splitAt": 1536,
    **dict.fromkeys(("queryWidth", "keyWidth"), ROTARY),
    **dict.fromkeys(("queryParts", "keyParts"), 2),
    **dict.fromkeys(("transposesDown", "transposesUp", "transposesKeyUp"), True),
    "pieces": 1,
}
_DATA: dict[str, data.Maker] = {
    **ANGLES,
    **dict.fromkeys(("down", "up", "keyUp"), weight_values),
    **dict.fromkeys(("gamma", "queryGamma", "keyGamma"), data.between(0.5, 1.5)),
    **dict.fromkeys(("beta", "queryBeta"), data.between(-1, 1)),
    **dict.fromkeys(("downStep", "upStep", "latentScale"), data.between(0.03, 0.08)),
    **dict.fromkeys(("downZero", "upZero"), data.between(-20, 20)),
    **dict.fromkeys(("downBias", "upBias"), data.between(-30000, 30000)),
    **dict.fromkeys(("downScale", "upScale"), _scales),
    "queryScale": data.between(100, 400),
    "slots": _slots,
}
_TOKENS, _HEADS = "x.shape[0]", "keyUp.shape[0]"
_WIDTH = f"({_KEY} if cacheMode == {_JOINED} else {LATENT})"
_RULES = [
    "x.rank == 2",
    "keyUp.rank == 3",
    "keyUp.numel > 0",
    f"keyUp.shape[2] == {LATENT}",
    f"keyGamma.shape == ({LATENT},)",
    "queryGamma.rank == 1",
    "queryBeta.shape == queryGamma.shape",
    *shaped("x.shape[1:]", "gamma beta"),
    f"down.shape == ({_KEY} + queryGamma.numel, x.shape[1])",
    f"up.shape == ({_HEADS} * (keyUp.shape[1] + {ROTARY}), queryGamma.numel)",
    *(f"{name}{part}.shape == {name}.shape[:1]" for name in ("down", "up") for part in ("Scale", "Bias")),
    *(f"{name}.numel == 1" for name in ("downStep", "downZero", "upStep", "upZero", "latentScale")),
    "(cos is None) == (sin is None)",
    *shaped(f"({_TOKENS}, {ROTARY})", "cos sin"),
    f"slots.shape == ({_TOKENS},)",
    "cache.rank == 4",
    f"prod(cache.shape[2:] if cacheMode <= {_APART} else cache.shape[1::2]) == {_WIDTH}",
    f"cacheMode == {_JOINED} or keyCache is not None",
    f"cacheMode == {_JOINED} or keyCacheOut.shape == keyCache.shape",
    f"cacheMode == {_JOINED} or rotaryQuery.shape == ({_TOKENS}, {_HEADS}, {ROTARY})",
]
_SAVED = f"not saves or compressed.shape == ({_TOKENS}, queryGamma.numel)"
_SIGNATURE = (
    "x gamma beta downStep downZero down downScale downBias? queryGamma queryBeta upStep upZero up upScale upBias?"
    " keyGamma cos? sin? keyUp cache keyCache? slots latentScale queryScale splitAt:int queryWidth:int keyWidth:int"
    " eps:float queryParts:int keyParts:int transposesDown:bool transposesUp:bool transposesKeyUp:bool cacheMode:int"
    " quantMode:int normsInput:bool pieces:int"
)
_OUTPUTS = ">query >cacheOut >rotaryQuery >keyCacheOut"

for _name, _rest, _more in (
    ("MlaPreprocess", _OUTPUTS, []),
    ("MlaPreprocessV2", f"saves:bool {_OUTPUTS} >compressed", [_SAVED]),
):
    op(
        _name,
        f"{_SIGNATURE} {_rest}",
        partial(_preprocess, _rest.count(">")),
        by_name=True,
        shapes={"query": f"({_TOKENS}, {_HEADS}, {_WIDTH})", "cacheOut": "cache.shape"},
        rules=_RULES + _more,
        usual=["0 < eps <= 1", "cache.numel > 0"],
        computes=_is_computed,
        data=_DATA,
        styles=SIGNED_STYLES,
        tolerance=Tolerance(noise=0),
        samples=_call,
    )
