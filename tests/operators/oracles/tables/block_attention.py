"""BlockSparseAttention and the Nsa* operators, one sequence or one query at a time in torch."""

from itertools import accumulate, pairwise, product

from tests.operators.oracles.sampled import on_samples
from tests.operators.oracles.tables.sparse_attention import attend, dequantized, tokens_of
from tests.operators.oracles.tables.training_attention import demand_finite
from tests.operators.oracles.torch_tools import F, gradients, torch


def heads_first(x, layout, lengths, at):
    """A view of one sequence as [N, S, ...]."""
    if layout == "TND":
        return x[sum(lengths[:at]) :][: lengths[at]].transpose(0, 1)
    x = x[at] if layout == "BNSD" else x[at].transpose(0, 1)
    return x if lengths is None else x[:, : lengths[at]]


def block_operands(a, at, query, key, value):
    is_mx = a.q_scale is not None and a.q_scale.shape[-1] == 2
    if is_mx:
        query, key = dequantized(query, a.q_scale), dequantized(key, a.k_scale)
    q, k, v = (
        heads_first(x, a.layout, n, at) for x, n in ((query, a.q_lengths), (key, a.k_lengths), (value, a.k_lengths))
    )
    if is_mx:
        pairs = heads_first(a.v_scale, a.layout, a.k_lengths and [-(-n // 64) for n in a.k_lengths], at)
        return q, k, v * pairs.transpose(2, 3).flatten(1, 2).repeat_interleave(32, 1)[:, : v.shape[1]]
    if a.q_scale is None:
        return q, k, v
    parts = ((q, a.q_scale, a.block[0]), (k, a.k_scale, a.block[1]), (v, a.v_scale, a.block[1]))
    return [x * scale[at].repeat_interleave(size, 1)[:, : x.shape[1]] for x, scale, size in parts]


def block_sparse(a, query, key, value):
    out, lse = torch.zeros_like(query), torch.zeros(*query.shape[:-1], 1)
    for at, blocks in enumerate(a.blocks):
        q, k, v = block_operands(a, at, query, key, value)
        k, v = (x.repeat_interleave(len(q) // len(k), 0) for x in (k, v))
        seen = (
            blocks.bool()
            .repeat_interleave(a.block[0], 1)
            .repeat_interleave(a.block[1], 2)[:, : q.shape[1], : k.shape[1]]
        )
        scores = (q @ k.mT * a.scale).masked_fill(~seen, -torch.inf)
        heads_first(out, a.layout, a.q_lengths, at)[:] = scores.softmax(-1) @ v
        heads_first(lse, a.layout, a.q_lengths, at)[:] = scores.logsumexp(-1, keepdim=True)
    return out, lse if a.has_lse else None


def by_index(a):
    rows = [-(-length // a.block[0]) for length in a.q_lengths]
    named = F.one_hot(a.chosen + 1, a.chosen.shape[-1] + 1)[..., 1:].sum(2)
    a.blocks = [part.transpose(0, 1) for part in named.split(rows)]
    return block_sparse(a, a.query, a.key, a.value)


def backward_of(forward, which):
    def backward(a):
        demand_finite(a.query, a.key, a.value, a.dy)
        return gradients(lambda *operands: forward(a, *operands)[which], a.dy, a.query, a.key, a.value)

    return backward


def compress(a, x, weight):
    windows = [x[start:end].unfold(0, a.size, a.stride) for start, end in pairwise((0, *a.ends))]
    return (torch.cat(windows) * weight.T[:, None]).sum(-1)


def compress_into_cache(a):
    for slot, blocks, length in zip(a.slots, a.table, a.lengths, strict=True):
        if length in range(a.size, length + 1, a.stride):
            a.cache[slot] = (a.x[blocks.long()].flatten(0, 1)[length - a.size : length] * a.weight[..., None]).sum(0)
    return a.cache


def each_group(a, query, key, value):
    """For each query and group: its row, its place in its sequence, the queries after it, and its operands."""
    if a.table is None:
        spans, sides = pairwise((0, *a.q_ends)), [(key[i:j], value[i:j]) for i, j in pairwise((0, *a.k_ends))]
    else:
        spans, query = pairwise((0, *accumulate(a.q_lengths))), query.reshape(sum(a.q_lengths), a.heads, -1)
        sides = [
            [x[blocks.long()].flatten(0, 1)[:length].reshape(length, a.key_heads, -1) for x in (key, value)]
            for blocks, length in zip(a.table, a.k_lengths, strict=True)
        ]
    for at, ((start, end), (keys, values)) in enumerate(zip(spans, sides, strict=True)):
        for row, group in product(range(start, end), range(keys.shape[1])):
            q = query[row].unflatten(0, (keys.shape[1], -1))[group]
            yield at, row - start, end - 1 - row, q, keys[:, group], values[:, group]


def selected(a, query, key, value):
    results = []
    for (_, place, later, q, keys, values), blocks in zip(
        each_group(a, query, key, value), a.indices.flatten(0, -2), strict=True
    ):
        visible = len(keys) - later if a.table is not None else len(keys) if a.mask is None else place + 1
        chosen = tokens_of(blocks, a.block, visible)
        results.append(attend(q, keys[chosen], values[chosen], a.scale))
    out, largest, total = map(torch.cat, zip(*results, strict=True))
    return *(x[:, None].expand(-1, 8) for x in (largest, total)), out.reshape(
        *query.shape[:2], -1
    ) if a.table is None else out


def importance(a, probabilities, count):
    """Each window counts for a block as often as the two share a stride, with the kernels' shift of one."""
    taps = F.conv1d(
        torch.ones(1, 1, a.block // a.stride), torch.ones(1, 1, a.window // a.stride), padding=a.window // a.stride - 1
    )
    padded = F.pad(probabilities.sum(0), (a.window // a.stride - 2, a.block * count))
    return F.conv1d(padded[None, None], taps.double(), stride=a.block // a.stride)[0, 0, :count]


def compressed(a):
    outs, chosen, statistics = [], [], {}
    for at, place, later, q, keys, values in each_group(a, a.query, a.key, a.value):
        scores = q @ keys.T * a.scale
        if a.table is None:
            count = -(-len(keys) * a.stride // a.block)
            scores = scores if a.mask is None else scores.masked_fill(a.mask[place, : len(keys)], -torch.inf)
            forced = [] if a.forced is None else a.forced[place, :count]
        else:
            ends = torch.arange(len(keys)) * a.stride + a.window
            count = -(-int(ends[-1]) // a.block)
            scores = scores if a.mask is None else scores.masked_fill(ends > a.original_lengths[at] - later, -torch.inf)
            forced = [0, count - 2, count - 1]
        ranks = importance(a, scores.softmax(1), count)
        ranks[forced] = torch.inf
        outs.append(scores.softmax(1) @ values)
        chosen.append(ranks.topk(a.count).indices)
        pair = torch.stack([scores.amax(1), (scores.logsumexp(1) - scores.amax(1)).exp()])
        statistics.setdefault(at, {}).setdefault(place, []).append(pair)
    if a.table is not None:
        return torch.cat(outs), torch.cat(chosen)
    by_head = [
        torch.stack([torch.cat(groups, 1) for groups in rows.values()], 2).flatten(1) for rows in statistics.values()
    ]
    return *torch.cat(by_head, 1)[..., None].expand(-1, -1, 8), torch.cat(outs), torch.cat(chosen)


def forward_of(function):
    return lambda a: function(a, a.query, a.key, a.value)


ORACLES = [
    *on_samples("BlockSparseAttention", forward_of(block_sparse), count=4),
    *on_samples("BlockSparseAttentionV2", forward_of(block_sparse), "A5", 4),
    *on_samples("BlockSparseAttentionV3", forward_of(block_sparse), "A5", 16),
    *on_samples("BlockSparseAttentionGrad", backward_of(block_sparse, 0), count=3),
    *on_samples("BlockSparseAttentionGrad", backward_of(block_sparse, 0), "A5", 4),
    *on_samples("RainFusionAttention", by_index, count=6),
    *on_samples("NsaCompress", lambda a: compress(a, a.x, a.weight), count=4),
    *on_samples("NsaCompressGrad", lambda a: gradients(lambda *x: compress(a, *x), a.dy, a.x, a.weight), count=4),
    *on_samples("NsaCompressWithCache", compress_into_cache, count=4),
    *on_samples("NsaSelectedAttention", forward_of(selected), count=4),
    *on_samples("NsaSelectedAttentionGrad", backward_of(selected, 2), count=4),
    *on_samples("NsaSelectedAttentionInfer", lambda a: forward_of(selected)(a)[2], count=6),
    *on_samples("NsaCompressAttention", compressed, count=6),
    *on_samples("NsaCompressAttentionInfer", compressed),
]
