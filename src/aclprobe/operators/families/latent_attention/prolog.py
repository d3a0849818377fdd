"""MlaProlog: both projections of the queries, the latent vector and the rotated key, and the update of the caches.

The dtypes tell the quantization in every version. The later ones also name it in integer arguments.
"""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from aclprobe.operators import Loose, NamedCall, Tolerance, op
from aclprobe.operators.families.common.layers import given, shaped
from aclprobe.operators.families.common.microscaling import MX_BLOCK, MxMode, mx_quantized
from aclprobe.operators.families.common.pages import SlotLayout, by_token, for_cache, nz_lane
from aclprobe.operators.families.common.quantized_norms import by_row_peaks
from aclprobe.operators.families.latent_attention._contents import SIGNED_STYLES
from aclprobe.operators.families.latent_attention._prolog_calls import (
    BY_BLOCK,
    BY_TOKEN,
    PROLOG_DATA,
    UNPAGED,
    prolog_call,
)
from aclprobe.operators.families.latent_attention._steps import (
    LATENT,
    ROTARY,
    absorbed_queries,
    held_in,
    normed,
    product,
    scaled,
    split,
    through_levels,
    with_positions,
)
from aclprobe.operators.families.latent_attention._tiles import TILED_ROW, tiled_rows

_ROTATION = "interleave-half"
_OF_LATER_VERSIONS = {"ends": None, "clip": None, "queryFactor": 1.0, "keyFactor": 1.0}


def _prolog(results: int, call: NamedCall, **arguments: Any) -> list[Any]:
    args = SimpleNamespace(**_OF_LATER_VERSIONS | arguments)
    if not args.x.size:
        return [args.latentCache, args.keyCache, *[None] * (results - 2)]
    x = args.x.reshape(-1, args.x.shape[-1]).astype(args.keyGamma.dtype)
    tokens = Loose(x if args.xScale is None else x * _spread(args.xScale, x.shape[1]), 0)
    return [*_caches(tokens, args, call), *_queries(tokens, args, call)][:results]


def _spread(scales: Any, width: int) -> Any:
    """From one scale for each row, or for each block of a row."""
    return scales.repeat(width // scales.shape[1], 1)


def _projected(x: Loose, weight: Any, scales: Any, call: NamedCall) -> Loose:
    if _is_mx(call):
        return held_in(product(x, weight * _spread(scales, len(weight)).T), "BF16")
    return held_in(scaled(product(x, weight), given(scales, 1)), "BF16")


def _is_mx(call: NamedCall) -> bool:
    return call.xScale is not None and call.xScale.dtype == "FLOAT8_E8M0"


def _queries(tokens: Loose, args: Any, call: NamedCall) -> list[Any]:
    down = _projected(tokens, args.queryDown, args.queryDownScale, call)
    compressed = scaled(normed(down, args.queryGamma, args.queryEps), args.queryFactor * given(args.smooth, 1))
    factor, *saved = _compressed(held_in(compressed, "BF16"), call)
    query, rotary = absorbed_queries(_projected(factor, args.queryUp, args.queryUpScale, call), args.keyUp, "BF16")
    rotary = with_positions(rotary, args.cos, args.sin, _ROTATION, "BF16")
    if call.query.dtype == "BF16":
        return [query, rotary, None, *saved]
    # Attention multiplies the whole score by both scales, so the rotated part is divided by them here.
    levels, scales = by_row_peaks(query.values, query.slack, call.query.dtype)
    rotary = Loose(rotary.values, rotary.slack + np.abs(rotary.values) * scales.slack / scales.values)
    rotary = scaled(rotary, args.latentScale.flat[0] / scales.values)
    return [levels, Loose(rotary.values, np.where(scales.values > 0, rotary.computed_slack(), np.inf)), scales, *saved]


def _compressed(x: Loose, call: NamedCall) -> tuple[Loose, Loose, Loose | None]:
    """The values that the second product sees, and how they are held: as levels and scales, or as they are."""
    dtype = call.queryUp.dtype
    if dtype == "BF16":
        return x, x, None
    if _is_mx(call):
        levels, scales = mx_quantized(x.values, MxMode(dtype), x.slack)
    else:
        levels, scales = by_row_peaks(x.values, x.slack, dtype)
    steps = _spread(scales.values.reshape(len(x.values), -1), x.values.shape[1]).astype(x.values.dtype)
    return through_levels(x, np.where(steps > 0, steps, 1), dtype), levels, scales


def _caches(tokens: Loose, args: Any, call: NamedCall) -> list[Any]:
    if not args.latentCache.size:
        return [None, None]
    latent, key = split(_projected(tokens, args.keyDown, args.keyDownScale, call), LATENT)
    latent = scaled(normed(latent, args.keyGamma, args.keyEps), args.keyFactor)
    key, slots = with_positions(key, args.cos, args.sin, _ROTATION, "BF16"), _slots(args)

    def written(cache: Any, rows: Loose, scale: Any, dtype: str) -> Loose:
        is_nz = given(args.layout, "").endswith("NZ")
        pages = SlotLayout(cache.shape[1], nz_lane(dtype)) if is_nz else by_token(cache.shape)
        return pages.written_loosely(cache, slots, for_cache(rows, scale, None, "BF16", dtype))

    dtype = call.latentCache.dtype
    if args.latentCache.shape[-1] == TILED_ROW:
        return [written(args.latentCache, tiled_rows(latent, key, given(args.clip, 1), dtype), None, dtype), None]
    is_per_tensor = call.query.dtype != "BF16"
    return [
        written(args.latentCache, latent, args.latentScale.flat[0] if is_per_tensor else args.latentScale, dtype),
        written(args.keyCache, key, args.keyScale, call.keyCache.dtype),
    ]


def _slots(args: Any) -> Any:
    lead, size = args.x.shape[:-1], args.latentCache.shape[1]
    if args.layout in UNPAGED:
        return np.arange(np.prod(lead))
    if args.layout not in BY_BLOCK:
        return args.index
    lengths = np.full(lead[0], lead[1]) if len(lead) == 2 else np.diff(args.ends, prepend=0)
    tables = np.split(args.index.reshape(-1), np.cumsum(-(-lengths // size))[:-1])
    slots = [(table[:, None] * size + np.arange(size)).reshape(-1) for table in tables]
    return np.concatenate([each[:length] for each, length in zip(slots, lengths, strict=True)])


_LEAD, _TOKENS, _HEADS = "x.shape[:-1]", "prod(x.shape[:-1])", "keyUp.shape[0]"
_IS_MX = "queryUpScale is not None and queryUpScale.dtype == FLOAT8_E8M0"
_IS_TILED = f"latentCache.shape[-1] == {TILED_ROW}"
_IS_RAGGED = f"layout in {BY_BLOCK} and x.rank == 2"


def _row_scales(width: str) -> str:
    return f"({_TOKENS}, {width} // {MX_BLOCK} if {_IS_MX} else 1)"


def _rules(version: int) -> list[str]:
    rules = [
        "x.rank in (2, 3)",
        "keyUp.rank == 3",
        "keyUp.numel > 0",
        f"keyUp.shape[2] == {LATENT}",
        f"keyGamma.shape == ({LATENT},)",
        "queryGamma.rank == 1",
        "queryDown.shape == (x.shape[-1], queryGamma.numel)",
        f"queryUp.shape == (queryGamma.numel, {_HEADS} * (keyUp.shape[1] + {ROTARY}))",
        f"keyDown.shape == (x.shape[-1], {LATENT + ROTARY})",
        f"xScale.shape == {_row_scales('x.shape[-1]')}",
        "smooth.shape == (1, queryGamma.numel)",
        f"keyScale.shape == (1, {ROTARY})",
        f"latentScale.shape in ((1,), (1, {LATENT}))",
        "query.dtype == BF16 or latentScale is not None",
        f"latentCache.shape[-2:] in {((1, LATENT), (1, TILED_ROW))[: 1 + (version >= 3)]}",
        f"{_IS_TILED} or keyCache.shape == latentCache.shape[:-1] + ({ROTARY},)",
        f"layout in {UNPAGED} or (index is not None and latentCache.rank == 4)",
        f"layout in {BY_BLOCK + UNPAGED} or index.shape == {_LEAD}",
        *(
            f"{x}Scale.shape == (({x}.shape[1], {x}.shape[0] // {MX_BLOCK}) if {_IS_MX} else (1, {x}.shape[1]))"
            for x in ("queryDown", "queryUp", "keyDown")
        ),
        *(f"{'not rotates or ' * (version >= 4)}{rule}" for rule in shaped(f"{_LEAD} + ({ROTARY},)", "cos sin")),
        f"layout is None or layout in {BY_TOKEN + (BY_BLOCK + UNPAGED) * (version >= 3)}",
    ]
    if version >= 2:
        rules.append(f"query.dtype == BF16 or queryScale.shape == ({_TOKENS}, {_HEADS}, 1)")
    if version >= 3:
        rules += [
            f"layout not in {UNPAGED} or latentCache.shape[:-2] == {_LEAD}",
            f"layout not in {BY_BLOCK} or x.rank == 2"
            " or index.shape == (x.shape[0], ceil_div(x.shape[1], latentCache.shape[1]))",
            f"not ({_IS_RAGGED}) or ends is not None",
            f"compressed.shape == {_LEAD} + queryGamma.shape",
            f"compressedScale.shape == {_row_scales('queryGamma.numel')}",
        ]
    return rules


_USUAL = ["0 < queryEps <= 1", "0 < keyEps <= 1"]
_USUAL_LATER = [
    "0.01 <= queryFactor <= 100",
    "0.01 <= keyFactor <= 100",
    # Some lengths of sequences must give this number of blocks.
    f"not ({_IS_RAGGED}) or x.numel == 0 or (1 <= ends.numel <= index.numel"
    " and (index.numel - ends.numel) * latentCache.shape[1] + ends.numel <= x.shape[0]"
    " <= index.numel * latentCache.shape[1])",
]
_WEIGHTS = "x queryDown queryUp keyUp keyDown queryGamma keyGamma"
_SCALES = "xScale? queryDownScale? queryUpScale? keyDownScale? latentScale? keyScale? smooth?"
_NORMS = "queryEps:float keyEps:float layout?:str"
_FIRST = f"{_WEIGHTS} sin cos index !latentCache !keyCache {_SCALES} {_NORMS} >query >rotaryQuery"
_LATER = (
    f"!latentCache !keyCache index? {_SCALES} ends? clip? {_NORMS} weightMode:int cacheMode:int queryMode:int"
    " joinsKeys:int joinsScales:int tile:int queryFactor:float keyFactor:float"
)
_OUTPUTS = ">query >rotaryQuery >queryScale? >compressed? >compressedScale?"
_SIGNATURES = {
    "MlaProlog": _FIRST,
    "MlaPrologV2WeightNz": f"{_FIRST} >queryScale?",
    "MlaPrologV3WeightNz": f"{_WEIGHTS} sin cos {_LATER} {_OUTPUTS}",
    "MlaPrologV4WeightNz": f"{_WEIGHTS} sin? cos? {_LATER} rotates:bool {_OUTPUTS}",
}

for _version, (_name, _signature) in enumerate(_SIGNATURES.items(), 1):
    op(
        _name,
        _signature,
        partial(_prolog, _signature.count("!") + _signature.count(">")),
        by_name=True,
        shapes={"query": f"{_LEAD} + ({_HEADS}, {LATENT})", "rotaryQuery": f"{_LEAD} + ({_HEADS}, {ROTARY})"},
        rules=_rules(_version),
        usual=_USUAL + _USUAL_LATER * (_version >= 3),
        data={name: maker for name, maker in PROLOG_DATA.items() if _version >= 3 or name not in ("ends", "clip")},
        styles=SIGNED_STYLES,
        tolerance=Tolerance(noise=0, relative=True),  # the scales are few and small
        samples=partial(prolog_call, version=_version),
    )
