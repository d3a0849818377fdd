"""Attention whose operands and probabilities have 8 bits."""

from typing import Any

import numpy as np

from aclprobe.operators import Loose, data, op
from aclprobe.operators.families.common.attention import ACTIVATIONS, FLASH, Attention, grouped_product, softmax
from aclprobe.operators.families.common.attention_layouts import from_canonical, to_canonical
from aclprobe.operators.families.common.quantizing import quantized
from aclprobe.operators.families.common.scales import scale_and_offset, scale_words
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import ROUNDING

_BLOCKS = {"query": 128, "key": 256, "value": 512}  # the tokens that share a scale
_HIFLOAT8_SPREAD = 0.5  # five standard deviations of the relative rounding of a small probability


def _flash(*, scale: float, **inputs: Any) -> tuple[Loose, Loose, None, Loose]:
    query, key, value = (
        to_canonical(inputs[name], "BSND") * inputs[f"{name}_scale"].repeat(block, 2)[:, :, : inputs[name].shape[1]]
        for name, block in _BLOCKS.items()
    )
    attention = Attention(query, key, value, scale)

    def slack() -> Any:
        return from_canonical(_HIFLOAT8_SPREAD * np.sqrt(grouped_product(attention.weights**2, value**2)), "BSND")

    # The page does not say whether pScale is in the maximum or the sum.
    statistics = Loose(attention.softmax.max, True), Loose(attention.softmax.sum, True)
    return *statistics, None, Loose(from_canonical(attention.out, "BSND"), slack)


def _flash_call(sample: Sample) -> dict[str, Any]:
    """The page allows only these two sets of sizes."""
    queries, keys, heads = sample.choice((7200, 512, 40), (57600, 57600, 5))
    arguments: dict[str, Any] = {"scale": 128**-0.5, "before": 65536, "after": 65536, "heads": heads, "mode": 0}
    for name, tokens in zip(_BLOCKS, (queries, keys, keys), strict=True):
        arguments[name] = sample.tensor((1, tokens, heads, 128), "HIFLOAT8")
        arguments[f"{name}_scale"] = sample.tensor((1, heads, -(-tokens // _BLOCKS[name]), 1), "FLOAT")
    arguments["row_max"] = arguments["row_sum"] = sample.tensor((1, heads, queries, 1), "FLOAT")
    out = sample.tensor((1, queries, heads, 128), "BF16")
    return arguments | {"layout": "BSND", "p_scale": sample.tensor((1,), "FLOAT"), "out": out}


_STATISTICS = "(query.shape[0], heads, query.shape[1], 1)"
_SCORES = "query.shape[0] * heads * query.shape[1] * key.shape[1]"

op(
    "QuantFlashAttentionScore",
    "query key value mask? query_scale key_scale value_scale p_scale scale:float before:int after:int heads:int"
    " layout:str mode:int >row_max >row_sum >softmax_out? >out",
    _flash,
    by_name=True,
    shapes={"row_max": _STATISTICS, "row_sum": _STATISTICS, "out": "query.shape"},
    rules=[
        "query.rank == 4",
        "query.shape[2] == heads",
        "key.shape == (query.shape[0], key.shape[1], heads, query.shape[3])",
        "value.shape == key.shape",
        *(
            f"{name}_scale.shape == (query.shape[0], heads, ceil_div({name}.shape[1], {block}), 1)"
            for name, block in _BLOCKS.items()
        ),
    ],
    usual=["mask is None", "mode == 0"],
    # The scores of the longer sequence would take 66 GB.
    computes=f"mask is None and mode == 0 and {_SCORES} <= {1 << 28}",
    work=_SCORES,
    samples=_flash_call,
    data={
        **dict.fromkeys(_BLOCKS, ACTIVATIONS),
        **{f"{name}_scale": data.between(0.5, 1.5) for name in (*_BLOCKS, "p")},
    },
    styles=data.SMALL,
    tolerance=FLASH,
)


def _swin(*, query: Any, key: Any, value: Any, p_scale: Any, p_offset: Any, mask: Any, **others: Any) -> Loose:
    def dequantized(sums: Any, name: str) -> Any:
        return (sums + others[f"{name}_bias"]) * scale_and_offset(others[f"{name}_scale"])[0]

    query, key, value = (x.astype(p_scale.dtype) for x in (query, key, value))
    scores = dequantized(query @ key.swapaxes(-1, -2), "score") + (0 if mask is None else mask)
    scaled = softmax(scores).probabilities * p_scale
    # The kernel holds the scores and the probabilities in FLOAT16.
    sizes = np.abs(scores).max(-1, keepdims=True)
    error = ROUNDING["FLOAT16"] * (np.abs(scaled) * (4 + 2 * sizes) + np.abs(p_offset))
    levels = quantized(scaled + p_offset, error, "INT8")
    out_scale = scale_and_offset(others["out_scale"])[0]
    return Loose(
        dequantized(levels.values @ value, "out"), lambda: levels.computed_slack() @ np.abs(value) * np.abs(out_scale)
    )


def _swin_call(sample: Sample) -> dict[str, Any]:
    batch, heads, width = sample.integer(1, 2), sample.integer(1, 3), sample.choice(32, 64)
    tokens = sample.choice(49, 144) if sample.is_large else max(1, sample.size(most=1024))
    shape = (batch, heads, tokens, width)
    return {
        **dict.fromkeys(("query", "key", "value"), sample.tensor(shape, "INT8")),
        **dict.fromkeys(("p_scale", "p_offset"), sample.tensor((1, tokens), "FLOAT16")),
        "score_scale": sample.tensor((1, tokens), "UINT64"),
        "score_bias": sample.tensor((1, tokens), "INT32"),
        "out_scale": sample.tensor((1, width), "UINT64"),
        "out_bias": sample.tensor((1, width), "INT32"),
        "mask": sample.tensor((1, heads, tokens, tokens), "FLOAT16") if sample.chance() else None,
        **dict.fromkeys(("transposes_query", "transposes_key", "transposes_value"), False),
        "axis": -1,
        "out": sample.tensor(shape, "FLOAT16"),
    }


def _words(draw: data.Draw, tensor: Any, _: Any) -> Any:
    return scale_words(0.001 + 0.002 * draw.fractions(tensor.shape), None)


_HAS_OFFSETS = [f"{name} is not None" for name in ("p_offset", "score_bias", "out_bias")]

op(
    "SwinAttentionScoreQuant",
    "query key value p_scale score_scale out_scale p_offset? score_bias? out_bias? mask? second_mask?"
    " transposes_query:bool transposes_key:bool transposes_value:bool axis:int >out",
    _swin,
    by_name=True,
    shapes={"out": "query.shape"},
    rules=[
        "query.rank == 4",
        "key.shape == query.shape",
        "value.shape == query.shape",
        *(f"{name}.shape == (1, query.shape[2])" for name in ("p_scale", "p_offset", "score_scale", "score_bias")),
        *(f"{name}.shape == (1, query.shape[3])" for name in ("out_scale", "out_bias")),
        "mask.shape == (1, query.shape[1], query.shape[2], query.shape[2])",
    ],
    usual=[*_HAS_OFFSETS, "query.numel > 0"],
    computes=" and ".join(_HAS_OFFSETS),
    work="prod(query.shape[:3]) * query.shape[2]",
    samples=_swin_call,
    data={
        **dict.fromkeys(("query", "key", "value"), data.between(-20, 20)),
        **dict.fromkeys(("score_bias", "out_bias"), data.between(-500, 500)),
        "p_scale": data.between(100, 130),
        "p_offset": data.between(-8, 0),
        "score_scale": _words,
        "out_scale": _words,
        "mask": data.between(-2, 2),
    },
    styles=data.SMALL,
    tolerance=FLASH,
)
