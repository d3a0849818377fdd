"""The outputs of attention and of its backward pass, in the layout of their sequences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, data
from aclprobe.operators.families.common.attention import Attention
from aclprobe.operators.families.sparse_attention._sequences import NamedInputs, Sequences

# The shape of one number for each query and head, where there is one key head.
ROW_STATISTICS = "((1,) + query.shape[:2] if layout == 'TND' else (query.shape[0], 1) + query.shape[1:3])"
# From the inputs by name, the attention and the sequences of its queries.
ForwardPass = Callable[[NamedCall, NamedInputs], tuple[Attention, Sequences]]


def sees_no_key(attention: Attention) -> Any:
    """[B, N or 1, S, 1]. No page says what such a row holds."""
    return attention.hidden.all(-1, keepdims=True)


def output(attention: Attention, queries: Sequences, slack: Callable[[], Any]) -> Loose:
    return queries.result(attention.out, slack, sees_no_key(attention))


def log_sum_exp(attention: Attention, queries: Sequences, narrow: str | None = None) -> Loose:
    values = attention.softmax.log_sum_exp(if_empty=0)
    return queries.result(values, lambda: attention.log_sum_exp_slack(narrow), sees_no_key(attention))


def max_and_sum(attention: Attention, queries: Sequences, copies: int = 1) -> tuple[Loose, Loose]:
    softmax, is_open = attention.softmax, sees_no_key(attention)
    largest = np.where(softmax.is_empty, 0, softmax.max)
    return (
        queries.result(largest.repeat(copies, -1), attention.log_sum_exp_slack, is_open),
        queries.result(
            softmax.sum.repeat(copies, -1), lambda: 2 * softmax.sum * attention.log_sum_exp_slack(), is_open
        ),
    )


def by_index(queries: Sequences, shares: Loose, hidden: Any, indices: Any, count: int) -> Loose:
    """One share for each index, or without indices for each of the first `count` keys. An unused place is open."""
    size = hidden.shape[-1]
    places = np.arange(count).reshape(1, 1, 1, -1) if indices is None else queries.gathered(indices)

    def picked(x: Any) -> Any:
        return np.take_along_axis(x, places.clip(0, size - 1), -1)

    is_open = (places < 0) | (places >= size) | picked(hidden)
    return queries.result(np.where(is_open, 0, picked(shares.values)), lambda: picked(shares.computed_slack()), is_open)


def gradient(sequences: Sequences, result: Loose, columns: slice = slice(None)) -> Loose:
    return sequences.result(result.values[..., columns], lambda: result.computed_slack()[..., columns])


def widened_inputs(draw: data.Draw) -> dict[str, Any]:
    """The inputs that are made so far, with their floats as a definition's function gets them."""
    return {name: x if x is None or x.dtype.kind in "iub" else x.astype(np.float32) for name, x in draw.inputs.items()}


def rope_cut_from(name: str, inputs: NamedInputs, call: NamedCall) -> Any:
    """The saved results come before the rope parts and depend on them. So these are cut from query and key."""
    if getattr(call, name) is None:
        return None
    width = call.q_rope.shape[-1]
    return inputs["query"][..., :width] if name == "q_rope" else inputs["key"][..., -width:]


def saved(forward: ForwardPass, pick: Callable[[Attention, Sequences], Loose]) -> data.Maker:
    """A maker of what the forward pass saved."""

    def make(draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
        return pick(*forward(call, widened_inputs(draw))).values

    return make


def saved_output(attention: Attention, queries: Sequences) -> Loose:
    return output(attention, queries, lambda: 0)
