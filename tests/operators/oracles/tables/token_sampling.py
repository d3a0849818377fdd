"""Filtering and sampling of tokens, one row and one token at a time."""

import numpy as np

from tests.operators.calls import tensor
from tests.operators.oracles.oracle import HALVES, OUT, NumpyOracle, floats

LOGITS, SHARES, COUNTS, WIDE = floats(8, 20), floats(8), tensor(8, dtype="INT32"), tensor(8, 20)
CHOSEN, CANDIDATES = tensor(8, dtype="INT64"), tensor(8, 20, dtype="INT64")


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


def filtered(logits, p, k):
    out = logits.copy()
    for number, row in enumerate(out):
        if k is not None and k[number] < len(row):
            row[row < sorted(row)[-k[number]]] = -np.inf
        if p is not None:
            chances, total = softmax(row), 0
            for token in sorted(range(len(row)), key=row.__getitem__)[:-1]:
                total += chances[token]
                row[token] = -np.inf if total <= 1 - p[number] else row[token]
    return out


def survivors(row, k, p, least, most_k, are_logits):
    """Each token with its chance, in the order in which they meet the noise."""
    uses_k = k <= min(most_k, len(row))
    tokens = sorted(range(len(row)), key=lambda token: -row[token])[: k if uses_k else None]
    chances = softmax(row[tokens]) if are_logits else row[tokens]
    pairs = [(token, chances[at]) for at, token in enumerate(tokens) if p >= 1 or chances[:at].sum() < p]
    pairs = [pair for pair in pairs if pair[1] >= least * chances[0]]
    return pairs if uses_k or p < 1 else sorted(pairs)


def sampled(logits, k, p, noise, least, eps, with_logits, _guess, most_k, are_logits, with_candidates):
    chosen, kept = [], np.full(logits.shape, -np.inf if are_logits else 0.0)
    candidates, chances = np.zeros(logits.shape, int), np.zeros(logits.shape)
    for at, row in enumerate(logits):
        pairs = survivors(row, k[at], p[at], 0 if least is None else least[at], most_k, are_logits)
        tokens, shares = map(np.array, zip(*pairs, strict=True))
        kept[at, tokens], candidates[at, : len(pairs)], chances[at, : len(pairs)] = row[tokens], tokens, shares
        chosen.append(tokens[np.argmax(shares if noise is None else shares / (noise[at, : len(pairs)] + eps))])
    kept = kept if with_logits else None
    return (None, kept, candidates, chances) if with_candidates else (np.array(chosen), kept)


def first_version(logits, k, p, noise, *options):
    return sampled(logits, k, p, noise, None, *options, 1024, True, False)


ORACLES = [
    *(
        NumpyOracle("ApplyTopKTopP", [LOGITS, p, k, OUT], filtered)
        for p, k in ((SHARES, COUNTS), (SHARES, None), (None, COUNTS))
    ),
    *(
        NumpyOracle(
            "TopKTopPSample", [LOGITS, COUNTS, SHARES, noise, 1e-8, True, 32, CHOSEN, WIDE], first_version, HALVES
        )
        for noise in (WIDE, None)
    ),
    *(
        NumpyOracle("TopKTopPSampleV2", [LOGITS, COUNTS, SHARES, *options, CHOSEN, WIDE, CANDIDATES, WIDE], sampled)
        for options in (
            (WIDE, SHARES, 1e-8, True, 32, 8, True, False),
            (WIDE, None, 1e-8, True, 32, 1024, False, False),
            (None, SHARES, 1e-8, False, 32, 1024, True, True),
        )
    ),
]
