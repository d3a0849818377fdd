"""Joins the results of attention over several parts of the keys."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import data, op
from aclprobe.operators.families.attention._training_scene import COPIES, unpacked
from aclprobe.operators.families.common.attention import softmax
from aclprobe.operators.families.common.attention_layouts import from_canonical, within
from aclprobe.operators.samples import Sample
from aclprobe.operators.signature import NamedCall

_DTYPES = ("FLOAT", "FLOAT16", "BF16")


def _ring_update(
    *,
    previous: Any,
    previous_max: Any,
    previous_sum: Any,
    current: Any,
    current_max: Any,
    current_sum: Any,
    ends: Any,
    layout: str | None,
    statistics_layout: str | None = None,
    call: NamedCall,
) -> tuple[Any, Any, Any]:
    largest = np.maximum(previous_max, current_max)
    parts = previous_sum * np.exp(previous_max - largest), current_sum * np.exp(current_max - largest)
    total = parts[0] + parts[1]

    def share(part: Any) -> Any:
        """With one element for each of the output's."""
        shares = (part / total)[..., :1]
        if layout != "TND":
            return from_canonical(shares.repeat(previous.shape[2] // shares.shape[1], -1), "SBH")
        if statistics_layout == "TND":
            return shares
        lengths = np.diff(ends.reshape(-1))
        rows = within(lengths, lengths.max())[:, None, :, None]
        return from_canonical(unpacked(shares.reshape(-1), rows, shares.shape[1]), "TND", lengths)

    return previous * share(parts[0]) + current * share(parts[1]), largest, total


def _copies(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    return 0.5 + 4 * draw.fractions((*tensor.shape[:-1], 1))


def _ends_from_zero(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    total = call.previous.shape[0]
    inner = draw.rng.choice(np.arange(1, total), tensor.numel - 2, replace=False) if call.layout == "TND" else None
    return 0 if inner is None else np.array([0, *np.sort(inner), total])


def _ring_call(sample: Sample) -> dict[str, Any]:
    layout, dtype = sample.choice("SBH", "TND"), sample.choice(*_DTYPES)
    tokens, heads = max(1, sample.size()), sample.choice(8, 32) if sample.is_large else sample.integer(1, 4)
    arguments: dict[str, Any] = {"layout": layout, "statistics_layout": sample.choice("", "SBH", layout, layout)}
    if layout == "TND":
        shape, rows = (tokens, heads, sample.choice(64, 128)), [tokens, heads]
        arguments["ends"] = sample.tensor((1 + sample.integer(1, min(tokens, 4)),), "INT64")
    else:
        batch, width = sample.integer(1, 3), 128 if sample.is_large else sample.integer(1, 20)
        shape, rows = (tokens, batch, heads * width), [batch, heads, tokens]
    statistics = ("previous_max", "previous_sum", "current_max", "current_sum", "max_out", "sum_out")
    arguments |= dict.fromkeys(statistics, sample.tensor((*rows, COPIES), "FLOAT"))
    return arguments | dict.fromkeys(("previous", "current", "out"), sample.tensor(shape, dtype))


for _name, _more in (("RingAttentionUpdate", ""), ("RingAttentionUpdateV2", "statistics_layout?:str")):
    op(
        _name,
        f"previous previous_max previous_sum current current_max current_sum ends? layout?:str {_more}"
        " >out >max_out >sum_out",
        _ring_update,
        by_name=True,
        shapes={"out": "previous.shape", "max_out": "previous_max.shape", "sum_out": "previous_max.shape"},
        rules=[
            "previous.rank == 3",
            "current.shape == previous.shape",
            *(f"{name}.shape == previous_max.shape" for name in ("previous_sum", "current_max", "current_sum")),
            f"layout != 'TND' or previous_max.shape == previous.shape[:2] + ({COPIES},)",
            "layout != 'TND' or ends is not None",
            "layout != 'TND' or ends.numel >= 2",
            "layout == 'TND' or previous_max.shape =="
            f" (previous.shape[1], previous_max.shape[1], previous.shape[0], {COPIES})",
            "layout == 'TND' or previous.shape[2] % previous_max.shape[1] == 0",
        ],
        usual=[
            "previous.numel > 0",
            "previous_max.numel > 0",
            "ends.rank == 1",
            "layout != 'TND' or ends.numel <= previous.shape[0] + 1",
        ],
        samples=_ring_call,
        data={
            **dict.fromkeys(("previous_max", "previous_sum", "current_max", "current_sum"), _copies),
            "ends": _ends_from_zero,
        },
        styles=data.SMALL,
    )


def _update(lse: list[Any], parts: list[Any], _: int) -> tuple[Any, Any]:
    # Attention for inference gives +inf where a part has no key.
    stacked = np.stack(lse, -1)
    shares = softmax(stacked, hidden=stacked == np.inf)
    return (shares.probabilities.T[..., None] * np.stack(parts)).sum(0), shares.log_sum_exp()


def _update_call(sample: Sample) -> dict[str, Any]:
    rows, width = sample.size(), sample.choice(128, 512) if sample.is_large else sample.size(multiple=8, most=512)
    count, has_lse = sample.choice(2, 1, 3, 4, 8), sample.chance()
    lse, part = sample.tensor((rows,), "FLOAT"), sample.tensor((rows, width), sample.choice(*_DTYPES))
    arguments = {"lse": (lse,) * count, "parts": (part,) * count, "update_type": int(has_lse), "out": part}
    return arguments | {"lse_out": lse if has_lse else None}


op(
    "AttentionUpdate",
    "lse:tensors parts:tensors update_type:int >out >lse_out?",
    _update,
    shapes={"out": "parts[0].shape", "lse_out": "lse[0].shape"},
    rules=[
        "len(lse) >= 1",
        "len(parts) == len(lse)",
        "all(t.shape == parts[0].shape for t in parts)",
        "all(t.shape == parts[0].shape[:1] for t in lse)",
    ],
    usual=["all(t.dtype == out.dtype for t in parts)"],
    samples=_update_call,
    data={"lse": data.between(-3, 3)},
    styles=data.SMALL,
)
