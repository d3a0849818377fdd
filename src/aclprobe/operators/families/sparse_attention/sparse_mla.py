"""SparseFlashMla: one softmax over a window of the original keys and over compressed keys. Keys serve as values."""

from collections.abc import Callable
from functools import partial
from typing import Any

from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.attention import ACTIVATIONS, FLASH
from aclprobe.operators.families.common.attention_masks import BAND, DEFAULT, RIGHT_DOWN
from aclprobe.operators.families.sparse_attention._mla import KEYS, QUERIES, WIDTH, attention_of, makers_of, rules_of
from aclprobe.operators.families.sparse_attention._packed_cache import E8M0_SCALES, TOKEN_BYTES, packed_cache
from aclprobe.operators.families.sparse_attention._results import ROW_STATISTICS, log_sum_exp, output
from aclprobe.operators.families.sparse_attention._sequences import (
    METADATA_SIZE,
    PAGED,
    dense_work,
    sampled_layouts,
    sampled_sizes,
)
from aclprobe.operators.signature import parse_signature


def _attend(*, call: NamedCall, **inputs: Any) -> tuple[Loose, Loose | None]:
    attention, queries, _ = attention_of(call, inputs)
    narrow = "BF16" if "rope_width" in inputs else None
    slack = attention.quantized_slack if "q_scale" in inputs else attention.slack
    out = output(attention, queries, partial(slack, call.query.dtype, narrow))
    return out, log_sum_exp(attention, queries, narrow) if call.has_lse else None


def _scene(sample: Sample) -> dict[str, Any]:
    """The masks, and which sides the call has. `sparse` lists those with indices."""
    sides, sparse = sample.choice(("ori cmp", "cmp"), ("ori", ""), ("ori cmp", ""), ("ori", "ori"))
    ratio = 1 if sides == "ori" else 4 if sparse else 128
    scene: dict[str, Any] = {"sides": sides.split(), "sparse": sparse.split(), "ratio": ratio, "cmp_mode": RIGHT_DOWN}
    if sample.soc != "A5":
        return scene | {"ori_mode": DEFAULT if sparse == "ori" else BAND, "before": 127, "after": 0}
    if sparse == "cmp" and sample.chance(0.3):
        scene["sparse"] = scene["sides"]
    mode = DEFAULT if "ori" in scene["sparse"] else sample.choice(BAND, BAND, RIGHT_DOWN, DEFAULT)
    if sides == "ori" or mode == DEFAULT:
        scene["cmp_mode"] = DEFAULT
    if sides != "ori":
        scene["ratio"] = sample.choice(ratio, 2, 1)
    window = (127 if sample.is_large else sample.integer(-1, 6), sample.choice(0, 2, -1)) if mode == BAND else (-1, -1)
    return scene | {"ori_mode": mode, "before": window[0], "after": window[1]}


def _call(sample: Sample, dtypes: tuple[str, str, str], key_width: int = WIDTH, paged: bool = False) -> dict[str, Any]:
    """`dtypes` are those of the query, the keys and the output."""
    scene, (layout, layout_k) = _scene(sample), sampled_layouts(sample, "PA_BBND")
    batch, query_tokens, key_tokens = sampled_sizes(sample)
    heads, is_a5 = sample.choice(64, 128) if sample.is_large else sample.choice(2, 4, 8), sample.soc == "A5"
    rows, arguments = QUERIES.sampled(sample, layout, batch, query_tokens, may_pad=False)
    layout_k = "PA_BBND" if paged else layout_k
    for side in scene["sides"]:
        tokens = key_tokens if side == "ori" else max(key_tokens // 4, sample.integer(2, 6))
        columns, described = KEYS[side].sampled(sample, layout_k, batch, tokens, layout_k != "TND", 3 if is_a5 else 16)
        arguments |= described | {side: sample.tensor((*columns, 1, key_width), dtypes[1])}
        arguments[f"{side}_scale"] = sample.tensor((1,), "FLOAT")
        if side in scene["sparse"]:
            is_fixed = sample.is_large or (side == "cmp" and not is_a5)
            count = sample.choice(512, 1024) if is_fixed else sample.integer(2, tokens + 1)
            arguments[f"{side}_indices"] = sample.tensor((*rows, 1, count), "INT32")
            if scene[f"{side}_mode"] == DEFAULT:
                arguments[f"{side}_counts"] = sample.tensor((*rows, 1), "INT32")
    has_lse = sample.chance()
    lse = (1, *rows, heads) if layout == "TND" else (batch, 1, query_tokens, heads)
    has_residuals = scene["ratio"] > 1 and scene["cmp_mode"] == RIGHT_DOWN
    return {
        **scene,
        **arguments,
        "query": sample.tensor((*rows, heads, WIDTH), dtypes[0]),
        "q_scale": sample.tensor((1,), "FLOAT"),
        "residuals": sample.tensor((batch,), "INT32") if has_residuals else None,
        "sinks": sample.tensor((heads,), "FLOAT"),
        "metadata": sample.tensor((METADATA_SIZE,), "INT32"),
        "out": sample.tensor((*rows, heads, WIDTH), dtypes[2]),
        "lse": sample.tensor(lse if has_lse else (1,), "FLOAT"),
        "scale": WIDTH**-0.5,
        "value_mode": 1,
        "has_lse": has_lse,
        "quant_mode": 1,
        "rope_width": 64,
    }


def _plain_call(sample: Sample) -> dict[str, Any]:
    dtype = "FLOAT16" if sample.chance() else "BF16"
    return _call(sample, (dtype, dtype, dtype))


def _mixed_call(sample: Sample) -> dict[str, Any]:
    mode = sample.integer(1, 2)
    return _call(sample, ("BF16", "FLOAT8_E4M3FN", "BF16"), TOKEN_BYTES[mode], mode == E8M0_SCALES) | {
        "quant_mode": mode
    }


def _define(
    name: str,
    scales: str,
    options: str,
    samples: Callable[[Sample], dict[str, Any]],
    key_width: str = "query.shape[-1]",
    own_rules: tuple[str, ...] = (),
    keys: data.Maker = ACTIVATIONS,
) -> None:
    signature = (
        f"query ori cmp? {scales} ori_indices? cmp_indices? ori_table? cmp_table? q_offsets? ori_offsets? cmp_offsets?"
        f" q_used? ori_used? cmp_used? residuals? ori_counts? cmp_counts? sinks? metadata? {options} scale:float"
        " ratio:int ori_mode:int cmp_mode:int before:int after:int layout?:str layout_k?:str value_mode:int"
        " has_lse:bool >out >lse?"
    )
    rules = [*rules_of(KEYS, key_width), f"not has_lse or lse.shape == {ROW_STATISTICS}", *own_rules]
    makers = makers_of(KEYS, keys) | dict.fromkeys(("q_scale", "ori_scale", "cmp_scale"), data.between(0.5, 1.5))
    names = {param.name for param in parse_signature(signature)}
    op(
        name,
        signature,
        _attend,
        by_name=True,
        rules=rules,
        usual=[rule for described in (QUERIES, *KEYS.values()) for rule in described.usual],
        shapes={"out": "query.shape"},
        work=lambda call: dense_work(call, QUERIES, *KEYS.values()),
        samples=samples,
        opaque=["metadata"],
        data={each: maker for each, maker in makers.items() if each in names},
        styles=data.SMALL,
        tolerance=FLASH,
    )


_define("SparseFlashMla", "", "", _plain_call)
_define(
    "QuantSparseFlashMla",
    "q_scale ori_scale cmp_scale?",
    "quant_mode:int",
    partial(_call, dtypes=("HIFLOAT8", "HIFLOAT8", "BF16")),
    own_rules=("(cmp_scale is None) == (cmp is None)", *(f"{x}_scale.shape == (1,)" for x in ("q", *KEYS))),
)
_define(
    "MixedQuantSparseFlashMla",
    "",
    "quant_mode:int rope_width:int",
    _mixed_call,
    key_width=f"{TOKEN_BYTES[2]} if quant_mode == {E8M0_SCALES} else {TOKEN_BYTES[1]}",
    own_rules=(
        f"query.shape[-1] == {WIDTH}",
        f"quant_mode != {E8M0_SCALES} or layout_k in {PAGED}",
        *(f"{side}.dtype == FLOAT8_E4M3FN" for side in KEYS),
    ),
    keys=packed_cache,
)
