"""The KL loss of LightningIndexer in steps, over compressed keys: its target, the log-sum-exp, and the gradients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.attention import ACTIVATIONS, FLASH, Attention, softmax
from aclprobe.operators.families.common.attention_gradients import rearranged
from aclprobe.operators.families.common.attention_masks import DEFAULT, RIGHT_DOWN
from aclprobe.operators.families.sparse_attention._index_scores import (
    INDEX_OPERANDS,
    INDEX_WEIGHTS,
    index_gradients,
    index_scores,
    score_error,
)
from aclprobe.operators.families.sparse_attention._mla import WIDTH
from aclprobe.operators.families.sparse_attention._results import ROW_STATISTICS, by_index, widened_inputs
from aclprobe.operators.families.sparse_attention._selection import (
    beyond,
    counts_of,
    drawn_indices,
    planned_residuals,
    unchosen,
    visible_counts,
)
from aclprobe.operators.families.sparse_attention._sequences import (
    SHORT_METADATA_SIZE,
    NamedInputs,
    SequenceArguments,
    Sequences,
    dense_work,
    sampled_sizes,
)
from aclprobe.operators.signature import parse_signature

_INDEX_WIDTH = 128
_QUERIES = SequenceArguments("query", "layout", offsets="q_offsets", used="q_used")
_KEYS = SequenceArguments("key", "layout_k", offsets="k_offsets", used="k_used")


def _hidden(call: NamedCall, inputs: NamedInputs, queries: Sequences, keys: Sequences, shape: Any) -> Any:
    """`shape` is that of the scores."""
    visible = visible_counts(queries, shape[2], keys, call.mode == RIGHT_DOWN, call.ratio, inputs["residuals"])
    hidden = beyond(visible, shape[3])
    if inputs.get("indices") is None:
        return hidden
    counts = inputs.get("counts")
    counts = visible if counts is None else np.minimum(visible, queries.gathered(counts[..., None]))
    return hidden | unchosen(queries.gathered(inputs["indices"]), shape[3], counts=counts)


def _target(*, call: NamedCall, lse: Any, **inputs: Any) -> Loose:
    """The mean of the heads' probabilities. `lse` may count other keys too, so a row need not add up to 1."""
    queries, keys = _QUERIES.read(call, inputs), _KEYS.read(call, inputs)
    key = keys.gathered(inputs["key"])
    attention = Attention(queries.gathered(inputs["query"]), key, key, call.scale)
    shares = np.exp(attention.scores - queries.gathered(lse.reshape(*call.query.shape[:-1], 1)))
    mean = rearranged(Loose(shares, lambda: shares * attention.score_errors()), lambda x: x.mean(1, keepdims=True))
    hidden = _hidden(call, inputs, queries, keys, shares.shape)
    return by_index(queries, mean, hidden, inputs["indices"], call.shares.shape[-1])


def _log_sum_exp(*, call: NamedCall, **inputs: Any) -> Loose:
    queries, keys = _QUERIES.read(call, inputs), _KEYS.read(call, inputs)
    index = index_scores(queries, keys, inputs["query"], inputs["key"], inputs["weights"])
    own = softmax(index.scores, _hidden(call, inputs, queries, keys, index.scores.shape))
    return queries.result(own.log_sum_exp(-np.inf), partial(score_error, index, call.query.dtype), own.is_empty)


def _of_each_key(target: Any, indices: Any, hidden: Any) -> Any:
    """From one value for each index, or for each of the first keys."""
    places = np.broadcast_to(np.arange(target.shape[-1]) if indices is None else indices, target.shape)
    is_used = (places >= 0) & (places < hidden.shape[-1])
    spread = np.zeros(hidden.shape, target.dtype)
    np.add.at(spread, (*is_used.nonzero()[:-1], places[is_used]), target[is_used])
    return np.where(hidden, 0, spread)


def _gradients(*, call: NamedCall, target: Any, **inputs: Any) -> list[Loose]:
    queries, keys, indices = _QUERIES.read(call, inputs), _KEYS.read(call, inputs), inputs.get("indices")
    index = index_scores(queries, keys, inputs["query"], inputs["key"], inputs["weights"])
    hidden = _hidden(call, inputs, queries, keys, index.scores.shape)
    if "lse" in inputs:
        lse = queries.gathered(inputs["lse"].reshape(*call.query.shape[:-2], 1, 1))
        own = np.where(hidden, 0, np.exp(index.scores - lse))
    else:
        own = softmax(index.scores, hidden).probabilities
    target = _of_each_key(queries.gathered(target), queries.gathered(indices), hidden)
    # The page's formula leaves out this sum, as if it were 1. The kernels and the golden script have it.
    total, error = target.sum(-1, keepdims=True), 2 * own * score_error(index, call.query.dtype)
    return [
        *index_gradients(index, queries, keys, own * total - target, error * np.abs(total), call.query.dtype),
        by_index(queries, Loose(own, error), hidden, indices, call.target.shape[-1]),
    ]


def _planned_visible(call: NamedCall) -> tuple[Sequences, Any]:
    queries, keys = _QUERIES.expected(call), _KEYS.expected(call)
    size, is_causal = _QUERIES.padded_size(call), call.mode == RIGHT_DOWN
    return queries, visible_counts(queries, size, keys, is_causal, call.ratio, planned_residuals(call))


def _indices(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    queries, visible = _planned_visible(call)
    return queries.scattered(drawn_indices(draw, visible, 1, tensor.shape[-1]))


def _drawn_target(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """A row adds up to less than 1, and has 0 in its unused places."""
    queries, visible = _planned_visible(call)
    counts = queries.scattered(visible).clip(max=tensor.shape[-1])
    return np.where(beyond(counts, tensor.shape[-1]), 0, draw.fractions(tensor.shape) / counts.clip(min=1))


def _saved_lse(draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
    later = _QUERIES.planned(call) | _KEYS.planned(call) | {"residuals": planned_residuals(call)}
    lse = _log_sum_exp(call=call, **widened_inputs(draw) | later).values
    return np.where(lse == -np.inf, 0, lse)


def _call(sample: Sample, width: int, is_sparse: bool) -> dict[str, Any]:
    layout, dtype, is_a5 = sample.choice("TND", "BSND"), sample.choice("BF16", "FLOAT16"), sample.soc == "A5"
    batch, query_tokens, key_tokens = sampled_sizes(sample)
    key_tokens = min(key_tokens, 640)
    heads = 64 if sample.is_large else sample.integer(1, 8) if is_a5 else sample.choice(8, 16)
    # Before A5, the API that makes the metadata takes neither used lengths nor residuals.
    mode, ratio = sample.choice(RIGHT_DOWN, DEFAULT), sample.choice(1, 4, 2, 128) if is_a5 else 1
    rows, of_queries = _QUERIES.sampled(sample, layout, batch, query_tokens, is_a5)
    columns, of_keys = _KEYS.sampled(sample, layout, batch, key_tokens, is_a5)
    count = sample.integer(2, key_tokens + 1) if is_a5 and not sample.is_large else 512
    chosen = (*rows, 1, count if is_sparse else columns[-1])
    return {
        **of_queries,
        **of_keys,
        **dict.fromkeys(("query", "dq"), sample.tensor((*rows, heads, width), dtype)),
        **dict.fromkeys(("key", "dk"), sample.tensor((*columns, 1, width), dtype)),
        **dict.fromkeys(("weights", "dweights"), sample.tensor((*rows, heads), "FLOAT")),
        **dict.fromkeys(("target", "shares"), sample.tensor(chosen, "FLOAT")),
        "lse": sample.tensor((*rows[:-1], 1, rows[-1]), "FLOAT"),
        "indices": sample.tensor(chosen, "INT32") if is_sparse else None,
        "counts": sample.tensor(chosen[:-1], "INT32") if is_sparse and mode == DEFAULT else None,
        "residuals": sample.tensor((batch,), "INT32") if mode == RIGHT_DOWN and ratio > 1 else None,
        "metadata": sample.tensor((SHORT_METADATA_SIZE,), "INT32"),
        "mode": mode,
        "ratio": ratio,
        "longest": columns[-1],
    }


def _target_call(sample: Sample) -> dict[str, Any]:
    arguments = _call(sample, WIDTH, sample.chance())
    lse = sample.tensor((*arguments["lse"].shape, arguments["query"].shape[-2]), "FLOAT")
    return arguments | {"lse": lse, "scale": WIDTH**-0.5}


def _define(
    name: str,
    signature: str,
    function: Callable[..., Any],
    samples: Callable[[Sample], dict[str, Any]],
    shapes: dict[str, str],
    rules: list[str],
    own_makers: dict[str, data.Maker],
    usual: tuple[str, ...] = (),
) -> None:
    names, batch = {param.name for param in parse_signature(signature)}, _QUERIES.batch
    makers: dict[str, data.Maker] = {
        **_QUERIES.makers,
        **_KEYS.makers,
        **dict.fromkeys(("query", "key"), INDEX_OPERANDS),
        "weights": INDEX_WEIGHTS,
        "indices": _indices,
        "target": _drawn_target,
        "counts": counts_of("indices"),
        "residuals": lambda _, __, call: planned_residuals(call),
        **own_makers,
    }
    op(
        name,
        signature,
        function,
        by_name=True,
        rules=[
            *_QUERIES.rules(batch),
            *_KEYS.rules(batch),
            "(layout == 'TND') == (layout_k == 'TND')",
            "key.shape[-2:] == (1, query.shape[-1])",
            f"residuals.shape == ({batch},)",
            f"mode in {(DEFAULT, RIGHT_DOWN)}",
            "ratio >= 1",
            *rules,
        ],
        usual=[
            *_QUERIES.usual,
            *_KEYS.usual,
            *usual,
            "key.dtype == query.dtype",
            "key.numel > 0",
            f"metadata.shape == ({SHORT_METADATA_SIZE},)",
        ],
        computes="key.numel > 0",
        shapes=shapes,
        work=lambda call: dense_work(call, _QUERIES, _KEYS),
        samples=samples,
        opaque=["metadata"],
        data={each: maker for each, maker in makers.items() if each in names},
        styles=data.SMALL,
        tolerance=FLASH,
    )


_LENGTHS = "q_offsets? k_offsets? q_used? k_used? residuals?"
_OPTIONS = "metadata? layout?:str layout_k?:str mode:int ratio:int"
_ROWS, _INDEX_LSE = "query.shape[:-2] + (1,)", "query.shape[:-3] + (1, query.shape[-3])"
_WEIGHTS_RULE, _INDICES_RULE = "weights.shape == query.shape[:-1]", f"indices.shape[:-1] == {_ROWS}"
_GRADIENTS = {"dq": "query.shape", "dk": "key.shape", "dweights": "weights.shape", "shares": "target.shape"}

_define(
    "SparseFlashMlaSoftmaxL1Norm",
    f"query key lse indices? {_LENGTHS} counts? metadata? scale:float longest:int ratio:int mode:int layout?:str"
    " layout_k?:str >shares",
    _target,
    _target_call,
    {"shares": f"{_ROWS} + (longest if layout == 'TND' else key.shape[1],) if indices is None else indices.shape"},
    [
        f"lse.shape == {ROW_STATISTICS}",
        _INDICES_RULE,
        f"counts.shape == {_ROWS}",
        "counts is None or indices is not None",
    ],
    {"query": ACTIVATIONS, "key": ACTIVATIONS, "lse": data.between(2, 5)},
    usual=("layout != 'TND' or longest >= key.shape[0]",),  # so any lengths fit
)
_define(
    "DenseLightningIndexerSoftmaxLseV2",
    f"query key weights {_LENGTHS} {_OPTIONS} >lse",
    _log_sum_exp,
    partial(_call, width=_INDEX_WIDTH, is_sparse=False),
    {"lse": _INDEX_LSE},
    [_WEIGHTS_RULE],
    {},
)
_define(
    "DenseLightningIndexerKLLossGrad",
    f"query key weights target lse {_LENGTHS} {_OPTIONS} >dq >dk >dweights >shares",
    _gradients,
    partial(_call, width=_INDEX_WIDTH, is_sparse=False),
    _GRADIENTS,
    [
        _WEIGHTS_RULE,
        f"lse.shape == {_INDEX_LSE}",
        f"target.shape[:-1] == {_ROWS}",
        "layout == 'TND' or target.shape[-1] == key.shape[1]",
    ],
    {"lse": _saved_lse},
    usual=("layout != 'TND' or target.shape[-1] >= key.shape[0]",),
)
_define(
    "SparseLightningIndexerKLLossGrad",
    f"query key weights indices target {_LENGTHS} {_OPTIONS} >dq >dk >dweights >shares",
    _gradients,
    partial(_call, width=_INDEX_WIDTH, is_sparse=True),
    _GRADIENTS,
    [_WEIGHTS_RULE, _INDICES_RULE, "target.shape == indices.shape"],
    {},
)
