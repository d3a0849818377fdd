"""LightningIndexer: for each query, the keys with the highest sum over the heads of weight * ReLU(query @ key)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import NamedCall, Sample, Unordered, data, op
from aclprobe.operators.families.common.attention import FLASH
from aclprobe.operators.families.common.attention_masks import DEFAULT, RIGHT_DOWN
from aclprobe.operators.families.common.microscaling import mx_dequantized
from aclprobe.operators.families.common.scales import mx_scales
from aclprobe.operators.families.sparse_attention._index_scores import IndexScores
from aclprobe.operators.families.sparse_attention._selection import beyond, highest, top_indices, visible_counts
from aclprobe.operators.families.sparse_attention._sequences import (
    METADATA_SIZE,
    PAGED,
    SequenceArguments,
    dense_work,
    sampled_layouts,
    sampled_sizes,
)
from aclprobe.operators.signature import parse_signature
from aclprobe.operators.tolerance import FLOAT32_NOISE, ROUNDING

_WIDTH = 128
_NO_LIMIT = 2**63 - 1
# By quantMode, the dtypes of query and key, of the weights and of the scales.
_QUANTIZED = {
    1: ("FLOAT8_E4M3FN", "FLOAT", "FLOAT"),
    2: ("INT8", "FLOAT16", "FLOAT16"),
    3: ("FLOAT8_E4M3FN", "FLOAT", "FLOAT8_E8M0"),
    4: ("HIFLOAT8", "FLOAT", "FLOAT"),
    5: ("FLOAT4_E2M1", "FLOAT", "FLOAT8_E8M0"),
}
_INT8, _PER_TENSOR, _MX_MODES = 2, 4, (3, 5)


@dataclass(frozen=True)
class _Version:
    queries: SequenceArguments
    keys: SequenceArguments


_FIRST = _Version(
    SequenceArguments("query", "layout_q", lengths="q_lengths"),
    SequenceArguments("key", "layout_k", lengths="k_lengths", table="table"),
)
_SECOND = _Version(
    SequenceArguments("query", "layout_q", offsets="q_offsets", used="q_used"),
    SequenceArguments("key", "layout_k", offsets="k_offsets", used="k_used", table="table"),
)


def _dequantized(x: Any, scale: Any, like: Any) -> Any:
    x = x.astype(like.dtype, copy=False)
    if scale is None:
        return x
    return mx_dequantized(x, scale) if scale.ndim > x.ndim else x * scale[..., None]


def _noise(query: Tensor) -> float:
    """Quantized kernels hold 16 bits of a product or of a score. With FLOAT4 they round after each head."""
    if query.dtype in ROUNDING:
        return FLOAT32_NOISE
    return float(ROUNDING["BF16"] * (query.shape[-2] ** 0.5 if query.dtype == "FLOAT4_E2M1" else 1))


def _index(version: _Version, *, call: NamedCall, weights: Any, count: int, mode: int, **inputs: Any) -> Any:
    queries, keys = version.queries.read(call, inputs), version.keys.read(call, inputs)
    query = queries.gathered(_dequantized(inputs["query"], inputs.get("q_scale"), weights))
    key = keys.gathered(_dequantized(inputs["key"], inputs.get("k_scale"), weights))
    index = IndexScores(query, key, queries.gathered(weights[..., None]))
    ratio, residuals = inputs.get("ratio", 1), inputs.get("residuals")
    visible = visible_counts(queries, query.shape[2], keys, mode == RIGHT_DOWN, ratio, residuals)
    scores = np.where(beyond(visible, key.shape[2]), -np.inf, index.scores)
    slack = partial(index.slack, _noise(call.query))
    offset = inputs.get("index_offset")
    indices = top_indices(queries, scores, slack, count, 0 if offset is None else offset[..., None])
    if "has_values" not in inputs:
        return indices
    if not inputs["has_values"]:
        return indices, None

    def value_slack() -> Any:
        # For INT8, upstream's golden script divides the scores by 1024, and the page does not.
        if call.query.dtype == "INT8":
            return np.inf
        rounding = ROUNDING.get(call.values.dtype, 0) * np.abs(index.scores)
        return queries.scattered((slack() + rounding).max(-1, keepdims=True, initial=0))

    return indices, Unordered(highest(indices.scores, count)[1], -1, value_slack)


def _call(
    version: _Version, sample: Sample, layouts: Sequence[str], heads: int, dtypes: Sequence[str]
) -> dict[str, Any]:
    """What all versions have. `dtypes` are those of query and key, of the weights, and of any scales."""
    batch, query_tokens, key_tokens = sampled_sizes(sample)
    may_pad = version is _FIRST or sample.soc == "A5"
    rows, of_queries = version.queries.sampled(sample, layouts[0], batch, query_tokens, may_pad)
    columns, of_keys = version.keys.sampled(sample, layouts[1], batch, key_tokens, may_pad)
    count = sample.choice(2048, 512) if sample.is_large else sample.integer(2, key_tokens + 2)
    if version is _FIRST and dtypes[0] == "HIFLOAT8":
        count = 2048  # the tiling takes no other
    arguments = of_queries | of_keys
    if len(dtypes) > 2:
        tail = (_WIDTH // 64, 2) if dtypes[2] == "FLOAT8_E8M0" else ()
        arguments["q_scale"] = sample.tensor((*rows, heads, *tail), dtypes[2])
        arguments["k_scale"] = sample.tensor((*columns, 1, *tail), dtypes[2])
    mode, ratio = sample.choice(RIGHT_DOWN, DEFAULT), sample.choice(1, 4, 2, 128)
    return arguments | {
        "query": sample.tensor((*rows, heads, _WIDTH), dtypes[0]),
        "key": sample.tensor((*columns, 1, _WIDTH), dtypes[0]),
        "weights": sample.tensor((*rows, heads), dtypes[1]),
        "residuals": sample.tensor((batch,), "INT32") if mode == RIGHT_DOWN and ratio > 1 else None,
        "indices": sample.tensor((*rows, 1, count), "INT32"),
        "count": count,
        "mode": mode,
        "ratio": ratio,
        "before": _NO_LIMIT,
        "after": _NO_LIMIT,
        "longest": -1,
    }


def _heads(sample: Sample, any_count: bool) -> int:
    if sample.is_large:
        return sample.choice(64, 32)
    return sample.integer(1, 9) if any_count else sample.choice(8, 16, 24)


def _first_call(sample: Sample) -> dict[str, Any]:
    layouts, dtype = sampled_layouts(sample, "PA_BSND"), sample.choice("BF16", "FLOAT16")
    dtypes = (dtype, "FLOAT" if sample.soc != "A5" and sample.chance(0.3) else dtype)
    arguments = _call(_FIRST, sample, layouts, _heads(sample, sample.soc != "A5"), dtypes)
    values = sample.tensor(arguments["indices"].shape, dtype)
    return arguments | {"has_values": layouts[1] not in PAGED and sample.chance(), "values": values}


def _first_quantized_call(sample: Sample) -> dict[str, Any]:
    layouts, dtypes = sampled_layouts(sample, "PA_BSND"), _QUANTIZED[_INT8]
    if sample.soc == "A5":
        eight = [("FLOAT8_E4M3FN", "BF16", "FLOAT"), ("FLOAT8_E4M3FN", "FLOAT16", "FLOAT16")]
        dtypes = sample.choice(dtypes, *eight, ("HIFLOAT8", "BF16", "FLOAT"))
    heads = _heads(sample, sample.soc != "A5")
    return _call(_FIRST, sample, layouts, heads, dtypes) | {"q_mode": 0, "k_mode": 0}


def _with_second_options(sample: Sample, arguments: dict[str, Any], value_dtype: str) -> dict[str, Any]:
    shape, is_a5 = arguments["indices"].shape, sample.soc == "A5"
    return arguments | {
        "index_offset": sample.tensor(shape[:-1], "INT32") if is_a5 and sample.chance(0.3) else None,
        "metadata": sample.tensor((METADATA_SIZE,), "INT32") if is_a5 or "q_scale" in arguments else None,
        "has_values": int(is_a5 and sample.chance()),
        "values": sample.tensor(shape, value_dtype),
    }


def _second_call(sample: Sample) -> dict[str, Any]:
    layouts, dtypes = sampled_layouts(sample, "PA_BBND"), (sample.choice("BF16", "FLOAT16"), "FLOAT")
    return _with_second_options(sample, _call(_SECOND, sample, layouts, _heads(sample, True), dtypes), "FLOAT")


def _second_quantized_call(sample: Sample) -> dict[str, Any]:
    layouts, mode, heads = sampled_layouts(sample, "PA_BBND"), sample.choice(*_QUANTIZED), _heads(sample, True)
    if sample.soc != "A5":
        layouts, mode, heads = (layouts[0], "PA_BBND"), _INT8, 64
    arguments = _with_second_options(sample, _call(_SECOND, sample, layouts, heads, _QUANTIZED[mode]), "BF16")
    if mode == _PER_TENSOR:
        arguments["q_scale"] = arguments["k_scale"] = sample.tensor((1,), "FLOAT")
    if not arguments["has_values"]:
        arguments["values"] = sample.tensor((0,), "BF16")
    return arguments | {"quant_mode": mode}


def _operand(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    largest = 100 if tensor.dtype == "INT8" else 2
    return data.between(-largest, largest)(draw, tensor, call)


def _scale(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    if tensor.dtype == "FLOAT8_E8M0":
        return mx_scales(draw, tensor, call)
    return (0.5 + draw.fractions(tensor.shape)) / (50 if call.query.dtype == "INT8" else 1)


def _scale_shape(operand: str, has_modes: bool) -> str:
    plain = f"{operand}.shape[:-1]"
    of_mx = f"{plain} + ({operand}.shape[-1] // 64, 2)"
    return (
        f"((1,) if quant_mode == {_PER_TENSOR} else {of_mx} if quant_mode in {_MX_MODES} else {plain})"
        if has_modes
        else plain
    )


def _define(name: str, version: _Version, signature: str, samples: Callable[[Sample], dict[str, Any]]) -> None:
    names = {param.name for param in parse_signature(signature)}
    queries, keys = version.queries, version.keys
    rules = [
        *queries.rules(queries.batch),
        *keys.rules(queries.batch),
        f"layout_k in {PAGED} or (layout_q == 'TND') == (layout_k == 'TND')",
        "key.shape[-2:] == (1, query.shape[-1])",
        "weights.shape == query.shape[:-1]",
        f"mode in {(DEFAULT, RIGHT_DOWN)}",
        "count >= 1",
    ]
    if "values" in names:
        rules.append(
            f"{'has_values == 0' if version is _SECOND else 'not has_values'} or values.shape == indices.shape"
        )
    if "q_scale" in names:
        rules += [f"{x[0]}_scale.shape == {_scale_shape(x, 'quant_mode' in names)}" for x in ("query", "key")]
    if version is _SECOND:
        rules += ["ratio >= 1", f"residuals.shape == ({queries.batch},)", "index_offset.shape == indices.shape[:-1]"]
    makers = {
        **queries.makers,
        **keys.makers,
        "query": _operand,
        "key": _operand,
        "weights": data.between(-1, 1),
        "q_scale": _scale,
        "k_scale": _scale,
        "residuals": data.indices("ratio"),
        "index_offset": data.between(1, 5000),
    }
    op(
        name,
        signature,
        partial(_index, version),
        by_name=True,
        rules=rules,
        usual=queries.usual + keys.usual,
        shapes={"indices": "query.shape[:-2] + (1, count)"},
        work=lambda call: dense_work(call, queries, keys),
        samples=samples,
        opaque=list(names & {"metadata"}),
        data={each: maker for each, maker in makers.items() if each in names},
        styles=data.TAME,
        tolerance=FLASH,
    )


_LAYOUTS = "layout_q?:str layout_k?:str"
_LENGTHS, _OPTIONS = "q_lengths? k_lengths? table?", f"{_LAYOUTS} count:int mode:int before:int after:int"
_LENGTHS_2 = "q_offsets? k_offsets? q_used? k_used? residuals? table? index_offset? metadata?"
_OPTIONS_2 = f"longest:int {_LAYOUTS} mode:int ratio:int has_values:int >indices >values?"

_define(
    "LightningIndexer",
    _FIRST,
    f"query key weights {_LENGTHS} {_OPTIONS} has_values:bool >indices >values?",
    _first_call,
)
_define(
    "QuantLightningIndexer",
    _FIRST,
    f"query key weights q_scale k_scale {_LENGTHS} q_mode:int k_mode:int {_OPTIONS} >indices",
    _first_quantized_call,
)
_define("LightningIndexerV2", _SECOND, f"query key weights {_LENGTHS_2} count:int {_OPTIONS_2}", _second_call)
_define(
    "QuantLightningIndexerV2",
    _SECOND,
    f"query key weights q_scale k_scale {_LENGTHS_2} count:int quant_mode:int {_OPTIONS_2}",
    _second_quantized_call,
)
