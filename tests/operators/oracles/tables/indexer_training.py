"""The training of LightningIndexer against torch's autograd, and Compressor one token at a time."""

from itertools import pairwise

from tests.operators.oracles.oracle import DRAWN, Oracle
from tests.operators.oracles.sampled import on_samples
from tests.operators.oracles.tables.sparse_attention import each_query, sequence, tokens_of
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
    for at, tokens in enumerate(sequences):
        row = at * each or row

        def state(token, at=at):
            return a.cache[a.table[at, token // size] if a.cache_mode == 1 else a.table[at], token % size]

        for token, x in enumerate(
            tokens[: None if a.used is None else a.used[at]], 0 if a.starts is None else int(a.starts[at])
        ):
            state(token)[:] = torch.cat([a.w_values @ x, a.w_scores @ x + a.bias[token % a.ratio]])
            if (token + 1) % a.ratio:
                continue
            scores = torch.full(values[row].shape, -torch.inf).double()
            for place, earlier in enumerate(range(token + 1 - a.overlap * a.ratio, token + 1)):
                half, within = divmod(place, a.ratio)
                if earlier >= 0:
                    values[row, within, half], scores[within, half] = state(earlier).view(2, a.overlap, width)[:, half]
            shares[row], row = scores.flatten(0, 1).softmax(0).view_as(scores), row + 1
    return a.cache, (values * shares).sum((1, 2)), *((shares, values) if a.for_gradient else ())


ORACLES = [
    *on_samples("DenseLightningIndexerSoftmaxLse", statistics, count=4),
    *on_samples("DenseLightningIndexerGradKLLoss", loss_and_gradients, count=4),
    *on_samples("SparseLightningIndexerGradKLLoss", loss_and_gradients, count=4),
    *on_samples("LightningIndexerGrad", indexer_backward, count=4),
    Oracle("LightningIndexerKLLoss", DRAWN, divergence),
    *on_samples("Compressor", compressor, "A5"),
]
