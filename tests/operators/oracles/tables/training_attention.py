"""FlashAttentionScore and its gradient, against attention on one sequence after another and torch's autograd."""

from itertools import pairwise

from aclprobe.operators import Definitions
from tests.operators.calls import tensor
from tests.operators.oracles.oracle import Oracle, floats
from tests.operators.oracles.torch_tools import torch

DEFINITIONS = Definitions()
BATCH, HEADS, KEY_HEADS, WIDTH, ALL = 2, 4, 2, 8, 65536
DIFFERENTIATED = ("query", "key", "value", "query_rope", "key_rope", "sink")


def sequences(x, layout, heads, ends):
    """Each as [N, S, D]."""
    if layout == "TND":
        return [x[start:end].transpose(0, 1) for start, end in pairwise((0, *ends)) if end >= start]
    x = x.transpose(0, 1) if layout == "SBH" else x
    return [each if layout == "BNSD" else each.reshape(len(each), heads, -1).transpose(0, 1) for each in x]


def joined(parts, layout):
    if layout == "TND":
        return torch.cat(parts, 1).transpose(0, 1)
    order = {"BNSD": (0, 1, 2, 3), "SBH": (2, 0, 1, 3)}.get(layout, (0, 2, 1, 3))
    x = torch.stack(parts).permute(order)
    return x.flatten(2) if "H" in layout else x


def hidden(call, at, count, rows, columns):
    mode, mask, ones = call["mode"], call["mask"], torch.ones(rows, columns, dtype=torch.bool)
    if mask is None:
        return ~ones
    if mode in (0, 1, 5):
        return (mask if mask.dim() == 2 else mask[at % len(mask)])[..., :rows, :columns].bool()
    if mode == 4 or (mode, at) in ((7, count - 1), (8, 0)):
        return ~ones.tril(columns - rows + call["after"]).triu(columns - rows - call["before"])
    seen = ones.tril(0 if mode in (2, 8) else columns - rows)
    if mode == 6:
        seen[:, : call["prefix"][at]] = True
    return ~seen


def scores_with_pse(call, products, at, start):
    pse, kind, (_, rows, columns) = call["pse"], call.get("pse_type", 1), products.shape
    if pse is None:
        return products * call["scale"]
    if kind >= 2:
        query_start, key_start = ((call[name] or [0])[0] for name in ("query_start", "key_start"))
        query_start = key_start if call["mode"] == 8 and at > 0 else query_start
        distances = (torch.arange(rows)[:, None] + query_start - torch.arange(columns) - key_start).abs().double()
        pse = -(pse if pse.dim() == 1 else pse[at])[:, None, None] * distances ** (1 if kind == 2 else 0.5)
    elif pse.dim() == 1:
        pse = pse[start : start + products.numel()].reshape(products.shape)
    else:
        pse = pse[at % len(pse), :, -rows:, -columns:]
    return (products + pse) * call["scale"] if kind == 1 else products * call["scale"] + pse


def attend(call):
    layout, results, start = call["layout"], [], 0

    def split(name):
        heads, ends = (HEADS, "query_ends") if name.startswith("query") else (KEY_HEADS, "key_ends")
        return [
            each.repeat_interleave(HEADS // heads, 0) for each in sequences(call[name], layout, heads, call.get(ends))
        ]

    queries = split("query")
    for at, (query, key, value) in enumerate(zip(queries, split("key"), split("value"), strict=True)):
        products = query @ key.mT
        if call.get("query_rope") is not None:
            products = products + split("query_rope")[at] @ split("key_rope")[at].mT
        _, rows, columns = products.shape
        if not rows:
            continue
        scores = scores_with_pse(call, products, at, start)
        scores = scores.masked_fill(hidden(call, at, len(queries), rows, columns), -torch.inf)
        if call.get("sink") is not None:
            scores = torch.cat([scores, call["sink"][:, None, None].expand(-1, rows, 1)], -1)
        weights = scores.softmax(-1)[..., :columns]
        if call["drop_mask"] is not None:
            bits = start + torch.arange(products.numel()).reshape(products.shape)
            weights = weights * (call["drop_mask"][bits // 8] >> bits % 8 & 1) / call["keep_prob"]
        largest = scores.amax(-1, keepdim=True)
        total = (scores - largest).exp().sum(-1, keepdim=True)
        results.append((largest.expand(-1, -1, 8), total.expand(-1, -1, 8), weights @ value))
        start += products.numel()
    return list(zip(*results, strict=True))


def forward(call):
    *statistics, outs = attend(call)
    if call.get("statistics_layout"):
        statistics = [joined(parts, "TND") for parts in statistics]
    else:
        statistics = [torch.cat([part.flatten() for part in parts]) for parts in statistics]
    return {"row_max": statistics[0], "row_sum": statistics[1], "out": joined(outs, call["layout"])}


def demand_finite(*operands):
    if not all(x.isfinite().all() for x in operands):
        raise ValueError("the saved results are not those of these operands, so autograd gives other gradients")


def backward(call):
    demand_finite(call["query"], call["key"], call["value"])
    leaves = {name: call[name].requires_grad_() for name in DIFFERENTIATED if call.get(name) is not None}
    out = forward(call)["out"]
    gradients = torch.autograd.grad(out, list(leaves.values()), call["dy"][: len(out)])
    names = {"query": "dq", "key": "dk", "value": "dv", "query_rope": "dq_rope", "key_rope": "dk_rope", "sink": "dsink"}
    return {names[name]: gradient for name, gradient in zip(leaves, gradients, strict=True)}


def arguments(layout, rows=5, columns=7, value_width=WIDTH, rope=False, sink=False, **others):
    if layout == "TND":
        others = {"query_ends": (3, 4, 9), "key_ends": (5, 8, 15)} | others
        rows, columns = (max(others[name]) for name in ("query_ends", "key_ends"))

    def operand(heads, tokens, width):
        sizes = {"B": BATCH, "N": heads, "S": tokens, "T": tokens, "D": width, "H": heads * width}
        return floats(*(sizes[letter] for letter in layout))

    statistics = tensor(*((rows, HEADS) if layout == "TND" else (BATCH, HEADS, rows)), 8)
    tensors = {
        "query dq": operand(HEADS, rows, WIDTH),
        "key dk": operand(KEY_HEADS, columns, WIDTH),
        "value dv": operand(KEY_HEADS, columns, value_width),
        "out dy": operand(HEADS, rows, value_width),
        "query_rope dq_rope": operand(HEADS, rows, 4) if rope else None,
        "key_rope dk_rope": operand(KEY_HEADS, columns, 4) if rope else None,
        "sink dsink": tensor(HEADS) if sink else None,
        "row_max row_sum": statistics,
    }
    plain = {
        "layout": layout,
        "heads": HEADS,
        "scale": 0.4,
        "keep_prob": 1.0,
        "before": ALL,
        "after": ALL,
        "pse_type": 1,
    }
    zeros = dict.fromkeys(("mode", "inner_precise", "seed", "offset", "out_dtype"), 0)
    return {name: each for names, each in tensors.items() for name in names.split()} | plain | zeros | others


def oracle(name, given, dtype):
    params = DEFINITIONS.spec(f"aclnn{name}").params

    def function(*operands):
        inputs = [param.name for param in params if param.direction == "in"]
        wide = [x.double() if torch.is_tensor(x) and x.is_floating_point() else x for x in operands]
        results = (backward if "dy" in inputs else forward)(dict(zip(inputs, wide, strict=True)))
        return [results.get(param.name) for param in params if param.direction == "out"]

    return Oracle(
        name,
        [given.get(param.name) for param in params],
        function,
        [dtype],
        "A5" if "seed" in [param.name for param in params] else "A2",
    )


def mask(*shape):
    return tensor(*shape, dtype="BOOL")


TRIANGLE = mask(2048, 2048)
DROPOUT = {"keep_prob": 0.75, "drop_mask": tensor(48, dtype="UINT8")}
SQUARES = {"query_ends": (3, 8), "key_ends": (3, 8)}
# By the names of the forward and the backward form.
CALLS = {
    ("Score", "ScoreGrad"): [
        arguments("BNSD", pse=floats(2, 4, 1, 7), **DROPOUT),
        arguments("BSH", value_width=6, mask=mask(5, 7), before=2, after=1),
        arguments("SBH", mask=mask(2, 4, 5, 7), mode=1, pse=floats(1, 4, 5, 7)),
        arguments("BSND", mask=mask(2, 1, 5, 7), mode=5, prefix=(4, 6)),
        arguments("BSND", mask=TRIANGLE, mode=4, before=2, after=1),
    ],
    ("ScoreV2", "ScoreGradV2"): [
        arguments("BNSD", pse=floats(2, 4, 5, 7), pse_type=0),
        arguments("BSH", 7, pse=tensor(2, 4), pse_type=2, query_start=(3,), key_start=(1,)),
        arguments("SBH", 7, pse=tensor(4), pse_type=3),
    ],
    ("ScoreV3", "ScoreGradV3"): [arguments("BSND", sink=True, mask=mask(5, 7), after=0, **DROPOUT)],
    ("ScoreV4", "ScoreGradV4"): [
        arguments("BSH", rope=True, sink=True),
        arguments("TND", statistics_layout="same_as_input"),
    ],
    ("VarLenScore", "UnpaddingScoreGrad"): [
        arguments("TND", pse=floats(4 * (15 + 3 + 35)), **DROPOUT),
        arguments("TND", mask=mask(3072, 2048), mode=6, prefix=(4, 3, 5)),
        arguments("TND", mask=TRIANGLE, mode=7, before=7, after=-1),
        arguments("TND", mask=TRIANGLE, mode=8, before=5, after=-1),
        arguments("TND", mask=mask(5, 5), mode=1, query_ends=(3, 3, 8, 0), key_ends=(5, 5, 9, 0)),
    ],
    ("VarLenScoreV2", "UnpaddingScoreGradV2"): [
        arguments("TND", pse=tensor(2, 4), pse_type=2, query_start=(2,), **SQUARES),
        arguments("TND", pse=tensor(4), pse_type=3, query_start=(2,), mask=TRIANGLE, mode=8, before=5, after=0),
        arguments("TND", pse=floats(2, 4, 1024, 5), pse_type=0, mask=TRIANGLE, mode=2, **SQUARES),
    ],
    ("VarLenScoreV3", "UnpaddingScoreGradV3"): [arguments("TND", rope=True, mask=TRIANGLE, mode=3)],
    ("VarLenScoreV4", "UnpaddingScoreGradV4"): [arguments("TND", statistics_layout="same_as_input")],
    ("VarLenScoreV5", "UnpaddingScoreGradV5"): [arguments("TND", rope=True, sink=True, mask=mask(5, 7))],
}
ORACLES = [
    oracle(f"FlashAttention{name}", given, ("FLOAT16", "FLOAT", "BF16")[at % 3])
    for names, calls in CALLS.items()
    for name in names
    for at, given in enumerate(calls)
]
