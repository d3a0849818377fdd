"""The training of LightningIndexer against torch's autograd, and Compressor one token at a time."""

from itertools import pairwise

from tests.operators.oracles.oracle import DRAWN, Oracle
from tests.operators.oracles.sampled import on_samples
from tests.operators.oracles.tables.sparse_attention import causal_count, each_query, sequence, tokens_of
from tests.operators.oracles.tables.training_attention import demand_finite
from tests.operators.oracles.torch_tools import F, gradients, torch


def index_rows(a, q_index, k_index, weights):
    """For each query: its row and its keys, counted through the whole batch, and their scores."""
    ends = [(0, *x) if a.layout == "TND" else range(0, sum(x) + 1, x[0]) for x in (a.q_ends, a.k_ends)]
    for (start, end), (first, last) in zip(*map(pairwise, ends), strict=True):
        for row in range(start, end):
            visible = last - first - (end - 1 - row)
            own = range(visible) if a.indices is None else tokens_of(a.indices.flatten(0, -2)[row], 1, visible)
            keys = [first + each for each in own]
            products = q_index.flatten(0, -3)[row] @ k_index.flatten(0, -2)[keys].T
            yield row, keys, weights.flatten(0, -2)[row] @ products.relu()


def statistics(a):
    rows = [scores for *_, scores in index_rows(a, a.q_index, a.k_index, a.weights)]
    return torch.stack([each.max() for each in rows]), torch.stack([(each - each.max()).exp().sum() for each in rows])


def loss_and_gradients(a):
    leaves = a.q_index, a.k_index, a.weights
    demand_finite(a.query, a.key, *leaves)
    query, key = (torch.cat(parts, -1).flatten(0, -3) for parts in ((a.query, a.q_rope), (a.key, a.k_rope)))

    def loss(*operands):
        total = 0
        for row, keys, scores in index_rows(a, *operands):
            target = ((query[row] * key[keys]).sum(-1) * a.scale).softmax(0).mean(1)
            total = total + F.kl_div(scores.log_softmax(0), target, reduction="sum")
        return total

    return *gradients(loss, torch.ones(()), *leaves), loss(*leaves)


def indexer_backward(a):
    demand_finite(a.query, a.key, a.weights, a.dy)

    def weighted_scores(query, key, weights):
        total = 0
        for at, _, q, w, indices, dy in each_query(a, a.layout, query, weights, a.indices, a.dy):
            keys = sequence(key, at, a.layout, a.k_lengths)[indices[indices >= 0].long(), 0]
            total = total + w @ (q @ keys.T).relu() @ dy[indices >= 0]
        return total

    return gradients(weighted_scores, torch.ones(()), a.query, a.key, a.weights)


def divergence(target, own, eps, weighting):
    target, own = target.double(), own.double()
    shares = target / (target.sum(-1, keepdim=True) + eps)
    return ((shares.clamp_min(eps) / (own + eps)).log() * (target if weighting == "logits" else shares)).sum()


def compressor(a):
    width, size = len(a.w_values) // a.overlap, a.cache.shape[1]
    sequences = a.x if a.offsets is None else [a.x[i:j] for i, j in pairwise(a.offsets.tolist())]
    each = -(-a.x.shape[1] // a.ratio) if a.offsets is None else 0
    count = len(a.x) * each or min(len(a.x), len(a.x) // a.ratio + len(sequences))
    values, shares, row = *torch.zeros(2, count, a.ratio, a.overlap, width).double(), 0
    w_values, w_scores = (
        w if scale is None else w * scale[:, None] * a.x_scale
        for w, scale in ((a.w_values, a.values_scale), (a.w_scores, a.scores_scale))
    )
    for at, tokens in enumerate(sequences):
        row = at * each or row

        def state(token, at=at):
            return a.cache[a.table[at, token // size] if a.cache_mode == 1 else a.table[at], token % size]

        for token, x in enumerate(
            tokens[: None if a.used is None else a.used[at]], 0 if a.starts is None else int(a.starts[at])
        ):
            state(token)[:] = torch.cat([w_values @ x, w_scores @ x + a.bias[token % a.ratio]])
            if (token + 1) % a.ratio:
                continue
            scores = torch.full(values[row].shape, -torch.inf).double()
            for place, earlier in enumerate(range(token + 1 - a.overlap * a.ratio, token + 1)):
                half, within = divmod(place, a.ratio)
                if earlier >= 0:
                    values[row, within, half], scores[within, half] = state(earlier).view(2, a.overlap, width)[:, half]
            shares[row], row = scores.flatten(0, 1).softmax(0).view_as(scores), row + 1
    return a.cache, (values * shares).sum((1, 2)), *((shares, values) if a.for_gradient else ())


def compressor_backward(a):
    """Autograd, at the point where the groups have the saved values and shares."""
    demand_finite(a.x, a.dy, a.values)
    width, bounds = a.dy.shape[-1], range(0, a.x[..., 0].numel() + 1, a.x.shape[1])
    saved_values, saved_shares = (x.reshape(-1, a.ratio, a.overlap, width) for x in (a.values, a.shares))

    def weighted(x, w_values, w_scores, bias):
        total, row = 0, 0
        for at, (first, last) in enumerate(pairwise(bounds if a.offsets is None else a.offsets.tolist())):
            tokens = x.flatten(0, -2)[first:last][: None if a.used is None else a.used[at]]
            start, row = 0 if a.starts is None else int(a.starts[at]), at * a.dy.shape[1] if a.offsets is None else row
            for end in range(start + 1, start + len(tokens) + 1):
                if end % a.ratio:
                    continue
                values, scores = saved_values[row].clone(), saved_shares[row].log()
                for place, token in enumerate(range(end - a.overlap * a.ratio, end)):
                    half, within = divmod(place, a.ratio)
                    if token >= start:
                        own = tokens[token - start]
                        for held, new in ((values, w_values @ own), (scores, w_scores @ own + bias[within])):
                            held[within, half] += (new - new.detach()).view(a.overlap, width)[half]
                out = (values.flatten(0, 1) * scores.flatten(0, 1).softmax(0)).sum(0)
                total, row = total + out @ a.dy.flatten(0, -2)[row], row + 1
        return total + 0 * sum(each.sum() for each in (x, w_values, w_scores, bias))

    return gradients(weighted, torch.ones(()), a.x, a.w_values, a.w_scores, torch.zeros(a.ratio, len(a.w_values)))


def step_rows(a, query, key, *tensors):
    """For each query that sees a key: the keys in the order of their places, the query, and its other rows."""
    for at, later, q, indices, *rows in each_query(a, a.layout, query, a.indices, *tensors):
        keys = sequence(key, at, a.layout, offsets=a.k_offsets, used=a.k_used)[:, 0]
        visible = causal_count(len(keys), later, a.ratio, a.residuals, at) if a.mode == 3 else len(keys)
        if visible:
            yield keys[:visible] if indices is None else keys[tokens_of(indices[0], 1, visible)], q, *rows


def target_shares(a):
    rows = a.query.shape[:-2]
    shares = torch.zeros(*rows, a.longest if a.indices is None else a.indices.shape[-1])
    for keys, q, lse, row in step_rows(a, a.query, a.key, a.lse.reshape(*rows, -1, 1), shares):
        row[: len(keys)] = (q @ keys.T * a.scale - lse).exp().mean(0)
    return shares


def index_lse(a):
    lse = torch.zeros(*a.query.shape[:-2], 1)
    for keys, q, w, row in step_rows(a, a.query, a.key, a.weights, lse):
        row[:] = (w @ (q @ keys.T).relu()).logsumexp(0)
    return lse


def step_gradients(a):
    demand_finite(a.query, a.key)
    shares = torch.zeros_like(a.target)

    def loss(query, key, weights):
        total = 0 * (query.sum() + key.sum() + weights.sum())
        for keys, q, w, target, row in step_rows(a, query, key, weights, a.target, shares):
            logs = (w @ (q @ keys.T).relu()).log_softmax(0)
            row[0, : len(keys)] = logs.detach().exp()
            total = total + F.kl_div(logs, target[0, : len(keys)], reduction="sum")
        return total

    return *gradients(loss, torch.ones(()), a.query, a.key, a.weights), shares


ORACLES = [
    *on_samples("DenseLightningIndexerSoftmaxLse", statistics, count=4),
    *on_samples("DenseLightningIndexerGradKLLoss", loss_and_gradients, count=4),
    *on_samples("SparseLightningIndexerGradKLLoss", loss_and_gradients, count=4),
    *on_samples("LightningIndexerGrad", indexer_backward, count=4),
    Oracle("LightningIndexerKLLoss", DRAWN, divergence),
    *on_samples("Compressor", compressor, "A5"),
    *on_samples("QuantCompressor", compressor, "A5", 4),
    *on_samples("CompressorGrad", compressor_backward, "A5", 6),
    *on_samples("SparseFlashMlaSoftmaxL1Norm", target_shares, "A5"),
    *on_samples("DenseLightningIndexerSoftmaxLseV2", index_lse, "A5", 6),
    *on_samples("DenseLightningIndexerKLLossGrad", step_gradients, "A5", 6),
    *on_samples("SparseLightningIndexerKLLossGrad", step_gradients, count=2),
    *on_samples("SparseLightningIndexerKLLossGrad", step_gradients, "A5", 6),
]
