"""The gated delta rule, for a few tokens of each sequence and for whole prompts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.sequences import MOST_DRAFTS, drawn_lengths, drawn_up_to, spans
from aclprobe.operators.families.linear_attention._delta import DELTA_DATA, of_chunks

_CHUNK = 64


def _by_token(query: Any, key: Any, value: Any, beta: Any, gate: Any, key_gate: Any, scale: float) -> tuple[Any, ...]:
    """The operands of `_steps`, with one query and one key for each value head."""
    group = value.shape[1] // key.shape[1]
    decay = np.exp(given(gate, np.zeros_like(beta))[..., None] + given(key_gate, 0))
    return (query * scale).repeat(group, 1), key.repeat(group, 1), value, beta, decay


def _steps(state: Any, operands: tuple[Any, ...], span: slice) -> Iterator[tuple[Any, Any]]:
    """The output and the state, as (head, value, key), after each token."""
    for query, key, value, beta, decay in zip(*(operand[span] for operand in operands), strict=True):
        state = state * decay[:, None]
        change = beta[:, None, None] * (value[..., None] - state @ key[..., None])
        state = state + change * key[:, None]
        yield (state @ query[..., None])[..., 0], state


def _recurrent(states: Any, lengths: Any, slots: Any, accepted: Any, call: NamedCall, **others: Any) -> tuple[Any, Any]:
    """A sequence starts from the state of its last accepted token, and saves one for each of its new tokens."""
    operands, states, out = _by_token(**others), states.copy(), np.zeros_like(others["value"])
    for span, count in zip(spans(lengths), given(accepted, np.ones_like(lengths)), strict=True):
        if span.stop > span.start:
            for token, results in enumerate(_steps(states[slots[span.start + count - 1]], operands, span), span.start):
                out[token], states[slots[token]] = results
    return states, out


def _chunked(states: Any, lengths: Any, call: NamedCall, **others: Any) -> tuple[Any, Any]:
    operands, finals, out = _by_token(**others, key_gate=None), states.copy(), np.zeros_like(others["value"])
    for sequence, span in enumerate(spans(lengths)):
        for token, results in enumerate(_steps(states[sequence], operands, span), span.start):
            out[token], finals[sequence] = results
    return of_chunks(out, "BF16"), of_chunks(finals, "BF16", (-2, -1))


def _call(sample: Sample, tokens: int, batch: int, states: int, state_dtype: str) -> dict[str, Any]:
    heads, group, widths = sample.integer(1, 2), sample.choice(1, 2, 3), (sample.size(most=128), sample.size(most=128))
    if sample.is_large:
        heads, group, widths = sample.choice(2, 4, 16), 2, (128, 128)
    lead = (tokens, heads * group)
    return {
        **dict.fromkeys(("query", "key"), sample.tensor((tokens, heads, widths[0]), "BF16")),
        **dict.fromkeys(("value", "out"), sample.tensor((*lead, widths[1]), "BF16")),
        **dict.fromkeys(("states", "finals"), sample.tensor((states, lead[1], *widths[::-1]), state_dtype)),
        "beta": sample.tensor(lead, "BF16"),
        "lengths": sample.tensor((batch,), "INT32"),
        "gate": None if sample.chance(0.2) else sample.tensor(lead, "FLOAT"),
        "key_gate": sample.tensor((*lead, widths[0]), "FLOAT") if sample.chance(0.3) else None,
        "scale": sample.choice(max(widths[0], 1) ** -0.5, 1.0),
    }


def _recurrent_call(sample: Sample) -> dict[str, Any]:
    dtype, batch = sample.choice("BF16", "FLOAT"), sample.integer(1, 1 if sample.is_large else 3)
    tokens = sample.integer(batch, batch * sample.choice(2, 1, MOST_DRAFTS))
    call = _call(sample, tokens, batch, tokens + sample.integer(0, 2), dtype)
    accepted = None if sample.chance(0.3) else call["lengths"]
    return call | {"slots": sample.tensor((tokens,), "INT32"), "accepted": accepted}


def _chunked_call(sample: Sample) -> dict[str, Any]:
    dtype, batch = sample.choice("BF16", "FLOAT") if sample.soc == "A5" else "BF16", sample.integer(1, 3)
    tokens = batch + sample.integer(0, 9) + (batch * _CHUNK if not sample.is_large and sample.chance(0.2) else 0)
    return _call(sample, tokens, batch, batch, dtype)


def _lengths(most: int | None) -> data.Maker:
    return lambda draw, tensor, call: drawn_lengths(draw, tensor.numel, call.key.shape[0], most or call.key.shape[0])


def _accepted(draw: data.Draw, _: Tensor, __: NamedCall) -> Any:
    return drawn_up_to(draw, draw.inputs["lengths"])


_RULES = [
    "query.rank == 3",
    "value.rank == 3",
    "lengths.rank == 1",
    "key.shape == query.shape",
    "value.shape[0] == query.shape[0]",
    "query.shape[1] > 0",
    "value.shape[1] % query.shape[1] == 0",
    "beta.shape == value.shape[:2]",
    "gate.shape == value.shape[:2]",
    "states.shape[1:] == value.shape[1:] + query.shape[2:]",
]
_USUAL = ["1 <= lengths.numel <= query.shape[0]", "abs(scale) <= 1"]

op(
    "RecurrentGatedDeltaRule",
    "query key value beta !states lengths slots gate? key_gate? accepted? scale:float >out",
    _recurrent,
    by_name=True,
    shapes={"out": "value.shape"},
    rules=[
        *_RULES,
        "slots.shape == query.shape[:1]",
        "key_gate.shape == value.shape[:2] + query.shape[2:]",
        "accepted.shape == lengths.shape",
    ],
    usual=[*_USUAL, f"query.shape[0] <= {MOST_DRAFTS} * lengths.numel"],
    data={
        **DELTA_DATA,
        "key_gate": DELTA_DATA["gate"],
        "lengths": _lengths(MOST_DRAFTS),
        "slots": data.indices("states.shape[0]", unique=True),
        "accepted": _accepted,
    },
    styles=data.SMALL,
    samples=_recurrent_call,
)
op(
    "ChunkGatedDeltaRule",
    "query key value beta states lengths gate? scale:float >out >finals",
    _chunked,
    by_name=True,
    shapes={"out": "value.shape", "finals": "states.shape"},
    rules=[*_RULES, "states.shape[0] == lengths.numel"],
    usual=_USUAL,
    work="value.numel * query.shape[2] // 16",
    data={**DELTA_DATA, "lengths": _lengths(None)},
    styles=data.SMALL,
    nonfinite="spreading",
    tolerance=Tolerance(noise=0),
    samples=_chunked_call,
)
