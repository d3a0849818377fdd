"""The indexers and the attention to chosen keys, one query at a time in torch."""

from tests.operators.oracles.sampled import ByName, on_samples
from tests.operators.oracles.tables.training_attention import demand_finite
from tests.operators.oracles.torch_tools import gradients, torch


def sequence(x, at, layout, lengths=None, offsets=None, used=None, table=None):
    """The tokens of one sequence, as [S, ...]. Unless it is paged, that is a view."""
    if layout == "TND":
        bounds = offsets.tolist() if lengths is None else [0, *lengths.tolist()]
        x = x[bounds[at] : bounds[at + 1]]
    else:
        x, used = x[at] if table is None else x[table[at].long()].flatten(0, 1), used if lengths is None else lengths
    return x if used is None else x[: used[at]]


def each_query(a, layout, *tensors):
    """For each query: its sequence, how many queries follow it, and its row of each tensor."""
    packed = a.q_lengths if a.q_offsets is None else a.q_offsets[1:]
    for at in range(len(packed if layout == "TND" else a.query)):
        parts = [x if x is None else sequence(x, at, layout, a.q_lengths, a.q_offsets, a.q_used) for x in tensors]
        for row in range(len(parts[0])):
            yield at, len(parts[0]) - 1 - row, *(x if x is None else x[row] for x in parts)


def causal_count(keys, later, ratio=None, residuals=None, at=0):
    tokens = keys * (ratio or 1) + (0 if residuals is None else int(residuals[at]))
    return max((tokens - later) // (ratio or 1), 0)


def dequantized(x, scale):
    if scale is None:
        return x
    return x * (scale.flatten(-2).repeat_interleave(32, -1) if scale.dim() > x.dim() else scale[..., None])


def indexer(a):
    query, key = dequantized(a.query, a.q_scale), dequantized(a.key, a.k_scale)
    indices = torch.full((*query.shape[:-2], a.count), -1)
    values = torch.full(indices.shape, -torch.inf)
    for at, later, q, w, offset, places, best in each_query(
        a, a.layout_q, query, a.weights, a.index_offset, indices, values
    ):
        keys = sequence(key, at, a.layout_k, a.k_lengths, a.k_offsets, a.k_used, a.table)[:, 0]
        if a.mode == 3:
            keys = keys[: causal_count(len(keys), later, a.ratio, a.residuals, at)]
        top = (w @ (q @ keys.T).relu()).topk(min(a.count, len(keys)))
        places[: len(top[0])], best[: len(top[0])] = top[1] + (0 if offset is None else offset), top[0]
    if not a.has_values:
        return [indices]
    return indices, None if a.query.dtype == torch.int8 else values


def attend(query, keys, values, scale, sinks=None):
    """The output, and the maximum and the sum of the softmax, for one query's heads."""
    scores = query @ keys.T * scale
    if sinks is not None:
        scores = torch.cat([scores, sinks[:, None]], 1)
    if not scores.numel():
        return 0, 0, 0
    largest = scores.amax(1)
    return scores.softmax(1)[:, : len(keys)] @ values, largest, (scores.logsumexp(1) - largest).exp()


def tokens_of(blocks, size, visible):
    return [
        t for block in blocks.tolist() if block >= 0 for t in range(block * size, (block + 1) * size) if t < visible
    ]


def sparse_flash(a, query, key, value, *ropes):
    out, largest, total = torch.zeros_like(query), *(torch.zeros(*query.shape[:-1], 1) for _ in range(2))
    if ropes:
        query, key = torch.cat([query, ropes[0]], -1), torch.cat([key, ropes[1]], -1)
    for at, later, q, blocks, *rows in each_query(a, a.layout, query, a.indices, out, largest, total):
        keys, values = (sequence(x, at, a.layout_k or a.layout, a.k_lengths, table=a.table)[:, 0] for x in (key, value))
        chosen = tokens_of(blocks[0], a.block, len(keys) - later * (a.mode == 3))
        results = attend(q, keys[chosen], values[chosen], a.scale, a.sinks)
        rows[0][:], rows[1][:, 0], rows[2][:, 0] = results
    return out, largest, total


def sparse_flash_forward(a):
    return sparse_flash(a, a.query, a.key, a.value, a.q_rope, a.k_rope)[: 3 if a.has_statistics else 1]


def sparse_flash_backward(a):
    ropes = [] if a.q_rope is None else [a.q_rope, a.k_rope]
    demand_finite(a.query, a.key, a.dy)
    leaves = (a.query, a.key, a.key if a.value is None else a.value, *ropes)
    dq, dk, dv, *others = gradients(lambda *operands: sparse_flash(a, *operands)[0], a.dy, *leaves)
    return (dq, dk + dv, None, *others) if a.value is None else (dq, dk, dv, *others)


def unpacked(cache, mode):
    raw = cache.to(torch.float8_e4m3fn).view(torch.uint8)
    if mode == 1:
        rope, levels, scales, _ = raw.split([128, 448, 14, 18], -1)
        scales = scales.contiguous().view(torch.bfloat16).double()
    else:
        features, scales = raw.flatten(1).split([raw.shape[1] * 576, raw.shape[1] * 8], 1)
        levels, rope = features.reshape(*raw.shape[:3], 576).split([448, 128], -1)
        scales = 2 ** (scales.reshape(*raw.shape[:3], 8)[..., :7].double() - 127)
    plain = levels.view(torch.float8_e4m3fn).double() * scales.repeat_interleave(64, -1)
    return torch.cat([plain, rope.contiguous().view(torch.bfloat16).double()], -1)


def mla_keys(a, side, at, later, indices):
    own = {name: getattr(a, f"{side}_{name}") for name in ("offsets", "used", "table")}
    keys = sequence(getattr(a, side), at, a.layout_k, **own)[:, 0]
    start, end, position = 0, len(keys), len(keys) - 1 - later
    if side == "cmp" and a.cmp_mode == 3:
        end = causal_count(len(keys), later, a.ratio, a.residuals, at)
    elif side == "ori" and a.ori_mode == 3:
        end = position + 1
    elif side == "ori" and a.ori_mode == 4:
        start = 0 if a.before < 0 else max(position - a.before, 0)
        end = end if a.after < 0 else min(position + a.after + 1, end)
    return keys[list(range(start, end)) if indices is None else tokens_of(indices[0], 1, end)]


def sparse_mla(a):
    sides = [side for side in ("ori", "cmp") if getattr(a, side) is not None]
    for side in sides:
        keys = getattr(a, side)
        setattr(a, side, unpacked(keys, a.quant_mode) if a.rope_width else keys * (getattr(a, f"{side}_scale") or 1))
    out, lse = torch.zeros_like(a.query), torch.zeros(a.query.shape[:-1])
    rows = each_query(a, a.layout, a.query * (a.q_scale or 1), out, lse, a.ori_indices, a.cmp_indices)
    for at, later, q, out_row, lse_row, *indices in rows:
        keys = torch.cat([mla_keys(a, side, at, later, each) for side, each in zip(sides, indices, strict=False)])
        out_row[:], largest, total = attend(q, keys, keys, a.scale, a.sinks)
        lse_row[:] = largest + total.log()
    return out, lse if a.has_lse else None


def sparse_mla_backward(a):
    demand_finite(a.query, a.dy)
    names = [name for name in ("query", "ori", "cmp", "sinks") if getattr(a, name) is not None]
    shares = None if a.cmp_indices is None else torch.zeros(a.cmp_indices.shape)

    def weighted(*leaves):
        b, total = ByName(**vars(a) | dict(zip(names, leaves, strict=True))), 0 * sum(x.sum() for x in leaves)
        for at, later, q, dy, indices, row in each_query(b, b.layout, b.query, b.dy, b.cmp_indices, shares):
            ori = mla_keys(b, "ori", at, later, None)
            keys = ori if b.cmp is None else torch.cat([ori, mla_keys(b, "cmp", at, later, indices)])
            weights = torch.cat([q @ keys.T * b.scale, b.sinks[:, None]], 1).softmax(1)[:, :-1]
            total = total + (weights @ keys * dy).sum()
            if row is not None:
                row[0, : len(keys) - len(ori)] = weights.detach()[:, len(ori) :].mean(0)
        return total

    found = dict(zip(names, gradients(weighted, torch.ones(()), *(getattr(a, name) for name in names)), strict=True))
    return *map(found.get, ("query", "ori", "cmp", "sinks")), None, shares


BOTH = ("A2", "A5")
ORACLES = [
    oracle
    for name, function, socs in [
        ("LightningIndexer", indexer, ["A2"]),
        ("LightningIndexerV2", indexer, BOTH),
        ("QuantLightningIndexer", indexer, ["A5"]),
        ("QuantLightningIndexerV2", indexer, BOTH),
        ("SparseFlashAttention", sparse_flash_forward, ["A2"]),
        ("SparseFlashAttentionV2", sparse_flash_forward, ["A5"]),
        ("SparseFlashAttentionGrad", sparse_flash_backward, ["A2"]),
        ("SparseFlashMla", sparse_mla, BOTH),
        ("SparseFlashMlaGrad", sparse_mla_backward, BOTH),
        ("QuantSparseFlashMla", sparse_mla, ["A5"]),
        ("MixedQuantSparseFlashMla", sparse_mla, ["A5"]),
    ]
    for soc in socs
    for oracle in on_samples(name, function, soc)
]
