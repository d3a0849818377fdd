"""SparseFlashAttention: MLA in which each query names the keys, or the blocks of keys, that it looks at."""

from functools import partial
from typing import Any

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.attention import ACTIVATIONS, FLASH, Attention, with_rope
from aclprobe.operators.families.common.attention_gradients import Gradients
from aclprobe.operators.families.common.attention_masks import DEFAULT, RIGHT_DOWN, UNLIMITED
from aclprobe.operators.families.sparse_attention._results import (
    ROW_STATISTICS,
    gradient,
    max_and_sum,
    output,
    rope_cut_from,
    saved,
    saved_output,
)
from aclprobe.operators.families.sparse_attention._selection import beyond, drawn_indices, unchosen, visible_counts
from aclprobe.operators.families.sparse_attention._sequences import (
    PAGED,
    NamedInputs,
    SequenceArguments,
    Sequences,
    dense_work,
    sampled_layouts,
    sampled_sizes,
)

_WIDTH, _ROPE_WIDTH = 512, 64
_QUERIES = SequenceArguments("query", "layout", lengths="q_lengths")
_KEYS = SequenceArguments("key", "layout_k", lengths="k_lengths", table="table")
_TRAINING_KEYS = SequenceArguments("key", "layout", lengths="k_lengths")


def _attention(described: SequenceArguments, call: NamedCall, inputs: NamedInputs) -> tuple[Attention, Sequences]:
    queries, keys = _QUERIES.read(call, inputs), described.read(call, inputs)
    query = queries.gathered(with_rope(inputs["query"], inputs["q_rope"]))
    plain_key = keys.gathered(inputs["key"])
    key = with_rope(plain_key, keys.gathered(inputs["k_rope"]))
    value = plain_key if inputs["value"] is None else keys.gathered(inputs["value"])
    visible, size = visible_counts(queries, query.shape[2], keys, call.mode == RIGHT_DOWN), key.shape[2]
    hidden = beyond(visible, size) | unchosen(queries.gathered(inputs["indices"]), size, call.block)
    return Attention(query, key, value, call.scale, hidden, sink=inputs.get("sinks")), queries


def _forward(*, call: NamedCall, **inputs: Any) -> tuple[Loose | None, ...]:
    attention, queries = _attention(_KEYS, call, inputs)
    out = output(attention, queries, partial(attention.slack, call.query.dtype))
    return out, *(max_and_sum(attention, queries) if call.has_statistics else (None, None))


def _backward(*, call: NamedCall, **inputs: Any) -> tuple[Loose | None, ...]:
    attention, queries = _attention(_TRAINING_KEYS, call, inputs)
    keys, rows, width = _TRAINING_KEYS.read(call, inputs), (*call.query.shape[:-1], -1), call.query.shape[-1]
    given = (queries.gathered(inputs[name].reshape(rows)) for name in ("dy", "row_max", "row_sum", "out"))
    dy, largest, total, out = given
    gradients = Gradients(attention, dy, largest, total, out, call.query.dtype)
    of_query, of_key, of_value = gradients.query(), gradients.key(), gradient(keys, gradients.value())
    plain, rope = slice(width), slice(width, None)
    dq, dk = gradient(queries, of_query, plain), gradient(keys, of_key, plain)
    ropes = (gradient(queries, of_query, rope), gradient(keys, of_key, rope)) if call.q_rope else (None, None)
    if call.value is not None:
        return dq, dk, of_value, *ropes
    return dq, Loose(dk.values + of_value.values, lambda: dk.computed_slack() + of_value.computed_slack()), None, *ropes


def _indices(keys: SequenceArguments, draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    queries = _QUERIES.expected(call)
    visible = visible_counts(queries, _QUERIES.padded_size(call), keys.expected(call), call.mode == RIGHT_DOWN)
    return queries.scattered(drawn_indices(draw, visible, 1, tensor.shape[-1], call.block))


def _call(sample: Sample, keys: SequenceArguments, layouts: tuple[str, str], count: int = 0) -> dict[str, Any]:
    batch, query_tokens, key_tokens = sampled_sizes(sample)
    heads = sample.choice(128, 64, 16) if sample.is_large else sample.choice(2, 1, 4, 8)
    may_pad, dtype = keys is _KEYS, sample.choice("BF16", "FLOAT16")
    rows, of_queries = _QUERIES.sampled(sample, layouts[0], batch, query_tokens, may_pad)
    columns, of_keys = keys.sampled(sample, layouts[1], batch, key_tokens, may_pad)
    block = 1 if sample.soc == "A5" else sample.choice(1, 1, 8, 16, *((2, 4) if keys is _KEYS else ()))
    count = count or (2048 // block if sample.is_large else sample.integer(2, key_tokens // block + 1))
    statistics = (1, *rows, heads) if layouts[0] == "TND" else (batch, 1, query_tokens, heads)
    shapes = {
        "query out dy dq": (*rows, heads, _WIDTH),
        "key value dk dv": (*columns, 1, _WIDTH),
        "q_rope dq_rope": (*rows, heads, _ROPE_WIDTH),
        "k_rope dk_rope": (*columns, 1, _ROPE_WIDTH),
    }
    return {
        **of_queries,
        **of_keys,
        **{name: sample.tensor(shape, dtype) for names, shape in shapes.items() for name in names.split()},
        **dict.fromkeys(("row_max", "row_sum"), sample.tensor(statistics, "FLOAT")),
        "indices": sample.tensor((*rows, 1, count), "INT32"),
        "sinks": sample.tensor((heads,), "FLOAT") if sample.soc == "A5" and sample.chance() else None,
        "scale": (_WIDTH + _ROPE_WIDTH) ** -0.5,
        "block": block,
        "mode": sample.choice(RIGHT_DOWN, DEFAULT),
    }


def _forward_call(sample: Sample) -> dict[str, Any]:
    layouts = sampled_layouts(sample, "PA_BSND")
    options = {"before": 2**63 - 1, "after": 2**63 - 1, "attention_mode": 2}
    return _call(sample, _KEYS, layouts) | options | {"has_statistics": layouts[1] not in PAGED and sample.chance()}


def _backward_call(sample: Sample) -> dict[str, Any]:
    layout = sample.choice("BSND", "TND")
    arguments = _call(sample, _TRAINING_KEYS, (layout, layout), sample.choice(1024, 2048))
    if sample.soc != "A5" and sample.chance(0.3):  # the tiling of A5 needs the values
        arguments["value"] = arguments["dv"] = None
    if sample.chance(0.2):
        arguments |= dict.fromkeys(("q_rope", "k_rope", "dq_rope", "dk_rope"))
    return arguments | {"before": UNLIMITED, "after": UNLIMITED, "deterministic": False}


def _rules(keys: SequenceArguments) -> list[str]:
    return [
        *_QUERIES.rules(_QUERIES.batch),
        *keys.rules(_QUERIES.batch),
        "key.shape[-2:] == (1, query.shape[-1])",
        "value.shape == key.shape",
        "indices.shape[:-1] == query.shape[:-2] + (1,)",
        "(q_rope is None) == (k_rope is None)",
        "q_rope.shape[:-1] == query.shape[:-1]",
        "k_rope.shape == key.shape[:-1] + q_rope.shape[-1:]",
        f"mode in {(DEFAULT, RIGHT_DOWN)}",
        "block >= 1",
    ]


def _makers(keys: SequenceArguments) -> dict[str, data.Maker]:
    return {
        **_QUERIES.makers,
        **keys.makers,
        **dict.fromkeys(("query", "key", "q_rope", "k_rope"), ACTIVATIONS),
        "value": lambda draw, *_: draw.inputs["key"],  # some kernels read the keys as the values
        "indices": partial(_indices, keys),
    }


for _name, _sinks in (("SparseFlashAttention", ""), ("SparseFlashAttentionV2", "sinks?")):
    op(
        _name,
        f"query key value? indices table? q_lengths? k_lengths? q_rope? k_rope? {_sinks} scale:float block:int"
        " layout?:str layout_k?:str mode:int before:int after:int attention_mode:int has_statistics:bool"
        " >out >row_max? >row_sum?",
        _forward,
        by_name=True,
        rules=[
            *_rules(_KEYS),
            f"layout_k in {PAGED} or (layout == 'TND') == (layout_k == 'TND')",
            *(f"not has_statistics or {name}.shape == {ROW_STATISTICS}" for name in ("row_max", "row_sum")),
            *(["sinks.shape == (query.shape[-2],)"] if _sinks else []),
        ],
        usual=_KEYS.usual,
        shapes={"out": "query.shape"},
        work=lambda call: dense_work(call, _QUERIES, _KEYS),
        samples=_forward_call,
        data=_makers(_KEYS) | ({"sinks": data.between(-2, 4)} if _sinks else {}),
        styles=data.SMALL,
        tolerance=FLASH,
    )


def _generated_forward(call: NamedCall, inputs: NamedInputs) -> tuple[Attention, Sequences]:
    later = _QUERIES.planned(call) | _TRAINING_KEYS.planned(call)
    ropes = {name: rope_cut_from(name, inputs, call) for name in ("q_rope", "k_rope")}
    return _attention(_TRAINING_KEYS, call, {**inputs, **later, **ropes})


op(
    "SparseFlashAttentionGrad",
    "query key value? indices dy out row_max row_sum q_lengths? k_lengths? q_rope? k_rope? scale:float block:int"
    " layout?:str mode:int before:int after:int deterministic:bool >dq >dk >dv? >dq_rope? >dk_rope?",
    _backward,
    by_name=True,
    rules=[
        *_rules(_TRAINING_KEYS),
        *(f"{name}.shape == query.shape" for name in ("dy", "out")),
        *(f"{name}.shape == {ROW_STATISTICS}" for name in ("row_max", "row_sum")),
        "(dv is None) == (value is None)",
    ],
    shapes={"dq": "query.shape", "dk": "key.shape", "dv": "key.shape"}
    | {"dq_rope": "q_rope.shape", "dk_rope": "k_rope.shape"},
    usual=["query.numel > 0"],
    work=lambda call: dense_work(call, _QUERIES, _TRAINING_KEYS),
    samples=_backward_call,
    data={
        **_makers(_TRAINING_KEYS),
        "q_rope": lambda draw, _, call: rope_cut_from("q_rope", draw.inputs, call),
        "k_rope": lambda draw, _, call: rope_cut_from("k_rope", draw.inputs, call),
        "dy": ACTIVATIONS,
        "out": saved(_generated_forward, saved_output),
        "row_max": saved(_generated_forward, lambda *forward: max_and_sum(*forward)[0]),
        "row_sum": saved(_generated_forward, lambda *forward: max_and_sum(*forward)[1]),
    },
    styles=data.SMALL,
    tolerance=FLASH,
)
