"""The gradient of SparseFlashMla. It also gives each chosen key's share, which is the indexer's target."""

import zlib
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.attention import ACTIVATIONS, FLASH, Attention
from aclprobe.operators.families.common.attention_gradients import Gradients, rearranged
from aclprobe.operators.families.common.attention_masks import BAND, DEFAULT, RIGHT_DOWN
from aclprobe.operators.families.sparse_attention._mla import KEYS, QUERIES, WIDTH, attention_of, makers_of, rules_of
from aclprobe.operators.families.sparse_attention._results import (
    ROW_STATISTICS,
    by_index,
    gradient,
    log_sum_exp,
    saved,
    saved_output,
)
from aclprobe.operators.families.sparse_attention._sequences import (
    METADATA_SIZE,
    NamedInputs,
    Sequences,
    dense_work,
    sampled_sizes,
)
from aclprobe.operators.operands import converted

_KEYS = {side: replace(described, table="") for side, described in KEYS.items()}
_WINDOW = 127
_LATER = {name: maker for name, maker in makers_of(_KEYS, ACTIVATIONS).items() if name != "query"}


def _backward(*, call: NamedCall, dy: Any, out: Any, lse: Any, **inputs: Any) -> list[Loose | None]:
    attention, queries, sides = attention_of(call, inputs)
    dy, lse, out = (queries.gathered(x.reshape(*call.query.shape[:-1], -1)) for x in (dy, lse, out))
    gradients = Gradients(attention, dy, lse, np.ones_like(lse), out, call.query.dtype)
    as_key, as_value = gradients.key(), gradients.value()
    of_keys = Loose(as_key.values + as_value.values, lambda: as_key.computed_slack() + as_value.computed_slack())
    of_heads = Loose(gradients.probabilities, lambda: gradients.weight_slack)

    def side_gradient(side: str) -> Loose | None:
        if side not in sides:
            return None
        return gradient(_KEYS[side].read(call, inputs), rearranged(of_keys, lambda x: x[:, :, sides[side]]))

    def shares(side: str) -> Loose | None:
        indices = inputs[f"{side}_indices"]
        if indices is None:
            return None
        mean = rearranged(of_heads, lambda x: x[..., sides[side]].mean(1, keepdims=True))
        return by_index(queries, mean, attention.hidden[..., sides[side]], indices, indices.shape[-1])

    of_sinks = None if call.sinks is None else gradients.sink()
    return [gradient(queries, gradients.query()), *map(side_gradient, _KEYS), of_sinks, *map(shares, _KEYS)]


def _later(name: str, draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """The saved results come before this input and depend on it. So its seed is taken from the query."""
    seed = zlib.crc32(draw.inputs["query"].astype(np.float32).tobytes() + name.encode())
    return _LATER[name](data.Draw(seed, "plain", draw.inputs), tensor, call)


def _generated_forward(call: NamedCall, given: NamedInputs) -> tuple[Attention, Sequences]:
    inputs = dict(given)
    for name in _LATER:
        tensor = getattr(call, name)
        inputs[name] = tensor and _later(name, data.Draw(0, "plain", inputs), tensor, call)
        if tensor and tensor.dtype != "INT32":
            inputs[name] = converted(inputs[name], tensor.dtype)
    return attention_of(call, inputs)[:2]


def _call(sample: Sample) -> dict[str, Any]:
    layout, dtype, is_a5 = sample.choice("TND", "BSND"), sample.choice("BF16", "FLOAT16"), sample.soc == "A5"
    sides, is_sparse = sample.choice((("ori", "cmp"), True), (("ori",), False), (("ori", "cmp"), False))
    batch, query_tokens, key_tokens = sampled_sizes(sample)
    key_tokens = min(key_tokens, 640) + _WINDOW * sample.chance(0.2)
    heads, ratio = 64 if sample.is_large else sample.choice(2, 4, 8), sample.choice(4, 2, 1) if "cmp" in sides else 1
    rows, arguments = QUERIES.sampled(sample, layout, batch, query_tokens, is_a5)
    for side in sides:
        tokens = key_tokens if side == "ori" else max(key_tokens // ratio, 2)
        columns, described = _KEYS[side].sampled(sample, layout, batch, tokens, is_a5)
        arguments |= described | dict.fromkeys((side, f"d_{side}"), sample.tensor((*columns, 1, WIDTH), dtype))
    cmp_mode = sample.choice(RIGHT_DOWN, DEFAULT) if is_a5 else RIGHT_DOWN
    if is_sparse:
        chosen = (*rows, 1, 512 if sample.is_large else sample.integer(2, tokens + 1))
        arguments |= {"cmp_indices": sample.tensor(chosen, "INT32"), "cmp_shares": sample.tensor(chosen, "FLOAT")}
        arguments["cmp_counts"] = sample.tensor(chosen[:-1], "INT32") if cmp_mode == DEFAULT else None
    return {
        **arguments,
        **dict.fromkeys(("query", "dy", "out", "dq"), sample.tensor((*rows, heads, WIDTH), dtype)),
        **dict.fromkeys(("sinks", "dsinks"), sample.tensor((heads,), "FLOAT")),
        "lse": sample.tensor((*rows[:-1], 1, rows[-1], heads), "FLOAT"),
        "residuals": sample.tensor((batch,), "INT32") if "cmp" in sides and cmp_mode == RIGHT_DOWN else None,
        "metadata": sample.tensor((METADATA_SIZE,), "INT32") if is_a5 else None,
        "scale": WIDTH**-0.5,
        "ratio": ratio,
        "ori_mode": sample.choice(BAND, BAND, RIGHT_DOWN, DEFAULT) if is_a5 else BAND,
        "cmp_mode": cmp_mode,
        "before": _WINDOW,
        "after": 0,
    }


_HAS_KEYS = " and ".join(f"({side} is None or {side}.numel > 0)" for side in _KEYS)

op(
    "SparseFlashMlaGrad",
    "query dy out lse ori cmp? ori_indices? cmp_indices? q_offsets? ori_offsets? cmp_offsets? q_used? ori_used?"
    " cmp_used? residuals? ori_counts? cmp_counts? sinks? metadata? scale:float ratio:int ori_mode:int cmp_mode:int"
    " before:int after:int layout?:str layout_k?:str >dq >d_ori? >d_cmp? >dsinks? >ori_shares? >cmp_shares?",
    _backward,
    by_name=True,
    rules=[
        *rules_of(_KEYS, "query.shape[-1]"),
        *(f"{name}.shape == query.shape" for name in ("dy", "out")),
        f"lse.shape == {ROW_STATISTICS}",
    ],
    usual=[
        *(rule for described in (QUERIES, *_KEYS.values()) for rule in described.usual),
        *(f"({x} is None) == ({y} is None)" for x, y in (("ori", "d_ori"), ("cmp", "d_cmp"), ("sinks", "dsinks"))),
        *(f"{name}.dtype == query.dtype" for name in ("dy", "out", "ori", "cmp", "dq", "d_ori", "d_cmp")),
        _HAS_KEYS,
        "query.numel > 0",
        "ori is not None",
        "ori_indices is None",  # the page says that they have no effect, and the tiling of A5 heeds them
    ],
    computes=_HAS_KEYS,
    shapes={"dq": "query.shape", "dsinks": "sinks.shape"}
    | {f"d_{side}": f"{side}.shape" for side in _KEYS}
    | {f"{side}_shares": f"{side}_indices.shape" for side in _KEYS},
    work=lambda call: dense_work(call, QUERIES, *_KEYS.values()),
    samples=_call,
    opaque=["metadata"],
    data={
        **{name: partial(_later, name) for name in _LATER},
        **dict.fromkeys(("query", "dy"), ACTIVATIONS),
        "out": saved(_generated_forward, saved_output),
        "lse": saved(_generated_forward, log_sum_exp),
    },
    styles=data.SMALL,
    tolerance=FLASH,
)
