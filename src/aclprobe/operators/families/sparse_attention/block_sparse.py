"""BlockSparseAttention: a mask says which blocks of keys each block of queries looks at, for each head.

RainFusionAttention lists those blocks by index.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.attention import ACTIVATIONS, FLASH, Attention
from aclprobe.operators.families.common.attention_gradients import Gradients
from aclprobe.operators.families.common.attention_layouts import shape_in, to_canonical
from aclprobe.operators.families.common.attention_masks import UNLIMITED, past_the_ends
from aclprobe.operators.families.common.attention_rules import Axes, by_layout, in_each_layout
from aclprobe.operators.families.common.microscaling import mx_dequantized
from aclprobe.operators.families.common.scales import mx_per_element, mx_scales
from aclprobe.operators.families.sparse_attention._results import gradient, log_sum_exp, output, saved, saved_output
from aclprobe.operators.families.sparse_attention._selection import UNUSED, counts_of
from aclprobe.operators.families.sparse_attention._sequences import NamedInputs, Sequences
from aclprobe.operators.signature import parse_signature

_LAYOUTS = ("BNSD", "TND", "BSND")
_DEFAULT_BLOCK = (128, 128)
_MX_PAIR = 64  # the elements that a pair of MX scales covers


def _sequences(layout: str, tensor: Tensor, lengths: Any) -> Sequences:
    """The lengths are plain in every layout."""
    if layout == "TND":
        return Sequences(layout, np.array(lengths), np.array(lengths), tensor.shape[0])
    full = np.full(tensor.shape[0], tensor.shape[layout.index("S")])
    return Sequences(layout, full if lengths is None else np.array(lengths))


def _sides(call: NamedCall) -> tuple[Sequences, Sequences]:
    ignores_lengths = "dy" in vars(call) and call.soc == "A5" and call.layout != "TND"
    lengths = (None, None) if ignores_lengths else (call.q_lengths, call.k_lengths)
    return _sequences(call.layout, call.query, lengths[0]), _sequences(call.layout, call.key, lengths[1])


def _dequantized(sequences: Sequences, x: Any, scale: Any, block: int, mx_along_tokens: bool = False) -> Any:
    """As BNSD. A plain scale covers one block of tokens."""
    if scale is None:
        return sequences.gathered(x)
    if scale.shape[-1] == 1:
        x = sequences.gathered(x)
        return x * scale[:, :, np.arange(x.shape[2]) // block]
    if not mx_along_tokens:
        return sequences.gathered(mx_dequantized(x, scale))
    x, rows = sequences.gathered(x), scale.reshape(*scale.shape[:-2], -1)
    pairs = to_canonical(rows, sequences.layout, lengths=-(-sequences.lengths // _MX_PAIR))
    return x * mx_per_element(pairs.reshape(*pairs.shape[:3], -1, 2), x.shape[2], -2)


def _attention(call: NamedCall, inputs: NamedInputs) -> tuple[Attention, Sequences]:
    (queries, keys), (rows, columns) = _sides(call), (call.block or _DEFAULT_BLOCK)[:2]
    query = _dequantized(queries, inputs["query"], inputs.get("q_scale"), rows)
    key = _dequantized(keys, inputs["key"], inputs.get("k_scale"), columns)
    value = _dequantized(keys, inputs["value"], inputs.get("v_scale"), columns, mx_along_tokens=True)
    hidden = past_the_ends((query.shape[2], key.shape[2]), queries.lengths, keys.lengths)
    if inputs["blocks"] is not None:
        # The mask may cover only the longest sequence, and not the padding after it.
        at_row = (np.arange(query.shape[2]) // rows).clip(max=inputs["blocks"].shape[2] - 1)
        at_column = (np.arange(key.shape[2]) // columns).clip(max=inputs["blocks"].shape[3] - 1)
        hidden = hidden | (inputs["blocks"] == 0)[:, :, at_row[:, None], at_column]
    return Attention(query, key, value, call.scale, hidden), queries


def _forward(*, call: NamedCall, **inputs: Any) -> tuple[Loose | None, Loose | None]:
    if not call.query.numel:  # an lse that is not asked for may still have elements
        return None, None
    attention, queries = _attention(call, inputs)
    narrow = call.out.dtype if call.precision else None
    slack = attention.slack if inputs.get("q_scale") is None else attention.quantized_slack
    out = output(attention, queries, partial(slack, call.query.dtype, narrow))
    return out, log_sum_exp(attention, queries, narrow) if call.has_lse else None


def _lse_layout(layout: str) -> str:
    """In the backward pass."""
    return "TND" if layout == "TND" else "BNSD"


def _backward(*, call: NamedCall, dy: Any, out: Any, lse: Any, **inputs: Any) -> tuple[Loose, ...]:
    (attention, queries), keys = _attention(call, inputs), _sides(call)[1]
    lse = to_canonical(lse, _lse_layout(call.layout), lengths=queries.spans)
    ones = np.ones_like(lse)
    gradients = Gradients(attention, queries.gathered(dy), lse, ones, queries.gathered(out), call.query.dtype)
    return gradient(queries, gradients.query()), gradient(keys, gradients.key()), gradient(keys, gradients.value())


def _block_mask(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """Each block of queries sees the first keys, so that no row is empty."""
    fractions = draw.fractions(tensor.shape)
    return (fractions < 0.5) | (np.arange(tensor.shape[-1]) == 0)


def _generated_forward(call: NamedCall, inputs: NamedInputs) -> tuple[Attention, Sequences]:
    return _attention(call, {**inputs, "blocks": _planned_mask(call)})


def _planned_mask(call: NamedCall) -> Any:
    """It depends on the shapes alone, because the saved results come before it."""
    if call.blocks is None:
        return None
    return _block_mask(data.Draw(call.query.numel + call.key.numel, "plain", {}), call.blocks, call)


def _saved_lse(attention: Attention, queries: Sequences) -> Loose:
    rows = Sequences(_lse_layout(queries.layout), queries.lengths, queries.spans, queries.total)
    return log_sum_exp(attention, rows)


def _call(sample: Sample, dtype: str, block: tuple[int, int], is_backward: bool = False) -> dict[str, Any]:
    is_a5 = sample.soc == "A5"
    layout = sample.choice(*_LAYOUTS[: 3 if is_a5 else 2])
    batch, key_heads, group = sample.integer(1, 2), sample.integer(1, 2), sample.choice(1, 2)
    if is_backward and is_a5 and layout == "TND":
        batch = 1
    longest = [sample.integer(2, 12) + size * sample.choice(0, 1, 2) for size in block]
    if sample.is_large:
        batch, key_heads, longest = 1, 2, [sample.choice(512, 700)] * 2
    heads = key_heads * (1 if is_backward and not is_a5 else group)
    width = 128 if is_backward else sample.choice(64, 128)
    lengths = [(most, *(sample.integer(1, most) for _ in range(batch - 1))) for most in longest]
    rows, columns = (sum(each) if layout == "TND" else max(each) for each in lengths)
    has_lengths = layout == "TND" or (sample.chance() and not (is_backward and is_a5))
    query, key = shape_in(layout, batch, heads, rows, width), shape_in(layout, batch, key_heads, columns, width)
    counts = [-(-most // size) for most, size in zip(longest, block, strict=True)]
    out_dtype = dtype if dtype in ("FLOAT16", "BF16") else sample.choice("FLOAT16", "BF16")
    arguments: dict[str, Any] = {
        **dict.fromkeys(("query", "dy", "dq"), sample.tensor(query, dtype)),
        **dict.fromkeys(("key", "value", "dk", "dv"), sample.tensor(key, dtype)),
        "out": sample.tensor(query, out_dtype),
        "lse": sample.tensor(shape_in(_lse_layout(layout) if is_backward else layout, batch, heads, rows, 1), "FLOAT"),
        "blocks": sample.tensor((batch, heads, *counts), "BOOL" if is_backward else "INT8"),
        **(dict(zip(("q_lengths", "k_lengths"), lengths, strict=True)) if has_lengths else {}),
        "block": block,
        "layout": layout,
        "layout_k": layout,
        "key_heads": key_heads,
        "scale": width**-0.5,
        "mask_type": 0,
        "page_size": 0,
        "before": UNLIMITED,
        "after": UNLIMITED,
        "largest": 0.0,
        "quant_mode": 0,
        "precision": 4 if is_a5 else int(dtype == "FLOAT16" and sample.chance()),
        "has_lse": int(dtype == out_dtype and sample.chance()),
    }
    if dtype == "FLOAT8_E4M3FN":
        of_keys = sample.tensor((batch, key_heads, counts[1], 1), "FLOAT")
        of_queries = sample.tensor((batch, heads, counts[0], 1), "FLOAT")
        arguments |= {"q_scale": of_queries, "k_scale": of_keys, "v_scale": of_keys, "quant_mode": 1}
    if dtype == "FLOAT4_E2M1":
        pairs = [-(-length // _MX_PAIR) for length in lengths[1]]
        of_values = shape_in(layout, batch, key_heads, sum(pairs) if layout == "TND" else max(pairs), width)
        shapes = {"q": (*query[:-1], width // _MX_PAIR), "k": (*key[:-1], width // _MX_PAIR), "v": of_values}
        arguments |= {f"{x}_scale": sample.tensor((*shape, 2), "FLOAT8_E8M0") for x, shape in shapes.items()}
        arguments["quant_mode"] = sample.integer(2, 3)
    return arguments


def _forward_call(quantized: tuple[str, ...], sample: Sample) -> dict[str, Any]:
    is_a5 = sample.soc == "A5"
    dtype = sample.choice("FLOAT16", "BF16", *(quantized if is_a5 else ()))
    block = (sample.choice(8, 24, 128), sample.choice(16, 64, 128) if is_a5 and not quantized else 128)
    if dtype in quantized:
        block = (64, 128) if dtype == "FLOAT4_E2M1" else (128, 256)
    return _call(sample, dtype, block)


def _backward_call(sample: Sample) -> dict[str, Any]:
    return _call(sample, sample.choice("FLOAT16", "BF16"), (sample.choice(64, 128), 128), is_backward=True)


def _layout_rules(has_mask: bool, layout: str) -> list[str]:
    query, key = Axes("query", layout), Axes("key", layout)
    rules = [query.has_rank, key.has_rank, f"{query.heads} % {key.heads} == 0", f"{key.heads} == key_heads"]
    batch = "len(q_lengths)" if layout == "TND" else query.batch
    of_mask = [f"blocks.shape[:2] == ({batch}, {query.heads})"]
    for at, (axes, lengths) in enumerate(((query, "q_lengths"), (key, "k_lengths"))):
        longest = f"({axes.tokens} if {lengths} is None else max({lengths}))"
        rules.append(f"len({lengths}) == {batch}")
        of_mask.append(
            f"blocks.shape[{2 + at}] >= ceil_div({longest}, {_DEFAULT_BLOCK[at]} if block is None else block[{at}])"
        )
        if layout == "TND":
            rules += [f"{lengths} is not None", f"all(n >= 0 for n in {lengths})"]
        else:
            rules += [f"{key.batch} == {query.batch}", f"all(0 <= n <= {axes.tokens} for n in {lengths})"]
    return rules + of_mask if has_mask else rules


def _scale(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return mx_scales(draw, tensor, call) if tensor.dtype == "FLOAT8_E8M0" else 0.5 + draw.fractions(tensor.shape)


def _work(call: NamedCall) -> int:
    queries, keys = _sides(call)
    heads = call.query.shape[call.layout.index("N")]
    if call.layout == "TND":
        return int(len(queries.lengths) * heads * queries.lengths.max() * keys.lengths.max())
    return int(call.query.numel // call.query.shape[-1] * call.key.shape[call.layout.index("S")])


def _rules(layouts: tuple[str, ...], has_mask: bool) -> list[str]:
    return [
        f"layout in {layouts}",
        "layout_k == layout",
        *in_each_layout("layout", layouts, partial(_layout_rules, has_mask)),
        "key.shape[-1] == query.shape[-1]",
        "value.shape == key.shape",
        "len(block) >= 2",
        "all(n >= 1 for n in block)",
    ]


_RULES = [*_rules(_LAYOUTS, has_mask=True), "blocks.rank == 4"]
_ALL_TOKENS = "layout != 'TND' or (sum(q_lengths) == query.shape[0] and sum(k_lengths) == key.shape[0])"
_HAS_KEYS = "query.numel == 0 or key.numel > 0"
_DATA: dict[str, data.Maker] = dict.fromkeys(("query", "key", "value"), ACTIVATIONS)
_MASKS = "blocks? mask? block?:ints q_lengths?:ints k_lengths?:ints"
_OPTIONS = "layout:str layout_k:str key_heads:int mask_type:int scale:float"


def _define(name: str, scales: str, options: str, samples: Callable[[Sample], dict[str, Any]]) -> None:
    signature = (
        f"query key value {_MASKS} table? {scales} {_OPTIONS} precision:int page_size:int before:int after:int"
        f" has_lse:int {options} >out >lse?"
    )
    scale_names = [
        param.name for param in parse_signature(signature) if param.name in ("q_scale", "k_scale", "v_scale")
    ]
    op(
        name,
        signature,
        _forward,
        by_name=True,
        rules=[
            *_RULES,
            _ALL_TOKENS,
            "has_lse == 0 or lse.shape == query.shape[:-1] + (1,)",
            *(f"({each} is None) == (query.dtype in (FLOAT16, BF16))" for each in scale_names),
        ],
        usual=["has_lse == 0 or lse is not None", _HAS_KEYS, "query.numel == 0 or blocks.numel > 0"],
        shapes={"out": "query.shape"},
        work=_work,
        samples=samples,
        data=_DATA | {"blocks": _block_mask} | dict.fromkeys(scale_names, _scale),
        styles=data.SMALL,
        tolerance=FLASH,
    )


_SCALES = "q_scale? k_scale? v_scale?"
_define("BlockSparseAttention", "", "", partial(_forward_call, ()))
_define("BlockSparseAttentionV2", _SCALES, "", partial(_forward_call, ("FLOAT8_E4M3FN",)))
_define(
    "BlockSparseAttentionV3",
    f"{_SCALES} p_scale?",
    "quant_mode:int largest:float",
    partial(_forward_call, ("FLOAT8_E4M3FN", "FLOAT4_E2M1")),
)


def _is_backward_computed(call: NamedCall) -> bool:
    """For TND the page gives plain lengths, and the kernel of A5 reads ends. With one sequence they agree."""
    return bool(call.evaluate(_ALL_TOKENS)) and (call.soc != "A5" or call.layout != "TND" or len(call.q_lengths) == 1)


op(
    "BlockSparseAttentionGrad",
    f"dy query key value out lse {_MASKS} {_OPTIONS} before:int after:int >dq >dk >dv",
    _backward,
    by_name=True,
    rules=[
        *_RULES,
        "dy.shape == query.shape",
        "out.shape == query.shape",
        f"lse.shape == {by_layout('layout', _LAYOUTS, lambda x: Axes('query', x).shape(_lse_layout(x), width='1'))}",
    ],
    usual=[_ALL_TOKENS, "key.numel > 0", "blocks.numel > 0"],
    shapes={"dq": "query.shape", "dk": "key.shape", "dv": "key.shape"},
    computes=_is_backward_computed,
    work=_work,
    samples=_backward_call,
    data={
        **_DATA,
        "dy": ACTIVATIONS,
        "out": saved(_generated_forward, saved_output),
        "lse": saved(_generated_forward, _saved_lse),
        "blocks": lambda _, __, call: _planned_mask(call),
    },
    styles=data.SMALL,
    tolerance=FLASH,
)


def _block_counts(call: NamedCall) -> tuple[Any, Any]:
    """Of each sequence's queries and keys."""
    return -(-np.array(call.q_lengths) // call.block[0]), -(-np.array(call.k_lengths) // call.block[1])


def _by_index(*, call: NamedCall, chosen: Any, counts: Any, **inputs: Any) -> tuple[Loose, None]:
    """`chosen` has a row for each block of queries, sequence after sequence."""
    of_queries, of_keys = _block_counts(call)
    is_used = np.arange(chosen.shape[-1]) < counts[..., None]
    mask = ((chosen[..., None] == np.arange(of_keys.max())) & is_used[..., None]).any(-2)
    blocks = Sequences("TND", of_queries, of_queries).gathered(mask)
    attention, queries = _attention(call, inputs | {"blocks": blocks})
    narrow = call.out.dtype if call.precision else None
    return output(attention, queries, partial(attention.slack, call.query.dtype, narrow)), None


def _chosen_blocks(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """At least one, in rising order, and then -1."""
    of_queries, of_keys = _block_counts(call)
    limits, places = of_keys.repeat(of_queries)[:, None, None], np.arange(tensor.shape[-1])
    ranks = np.where(places < limits, draw.rng.random(tensor.shape), np.inf)
    is_chosen = (ranks < 0.5) | (places == ranks.argmin(-1, keepdims=True))
    chosen = np.sort(np.where(is_chosen, places, len(places)), -1)
    return np.where(chosen == len(places), UNUSED, chosen)


def _by_index_call(sample: Sample) -> dict[str, Any]:
    block = sample.choice(8, 24, 128), 128
    arguments = _call(sample, sample.choice("FLOAT16", "BF16"), block)
    batch, heads, _, columns = arguments["blocks"].shape
    for name, lengths in (("query", "q_lengths"), ("key", "k_lengths")):
        arguments.setdefault(lengths, (arguments[name].shape[2],) * batch)
    rows = sum(-(-length // block[0]) for length in arguments["q_lengths"])
    chosen, counts = sample.tensor((rows, heads, columns), "INT64"), sample.tensor((rows, heads), "INT64")
    return arguments | {"chosen": chosen, "counts": counts, "lse": None}


op(
    "RainFusionAttention",
    f"query key value chosen counts block:ints mask? q_lengths:ints k_lengths:ints table? {_OPTIONS} precision:int"
    " page_size:int >out >lse?",
    _by_index,
    by_name=True,
    rules=[
        *_rules(_LAYOUTS[:2], has_mask=False),
        _ALL_TOKENS,
        "chosen.shape[:-1] == (sum(ceil_div(n, block[0]) for n in q_lengths), query.shape[1])",
        "counts.shape == chosen.shape[:-1]",
    ],
    usual=[
        _HAS_KEYS,
        "mask_type == 0",
        "page_size == 0",
        "all(n >= 1 for n in q_lengths + k_lengths)",
        "chosen.shape[-1] == ceil_div(max(k_lengths), block[1])",
    ],
    computes="mask_type == 0",
    shapes={"out": "query.shape"},
    work=_work,
    samples=_by_index_call,
    data=_DATA | {"chosen": _chosen_blocks, "counts": counts_of("chosen")},
    styles=data.SMALL,
    tolerance=FLASH,
)
