"""The later versions of the steps of a mixture of experts, one route at a time."""

import numpy as np

from tests.operators.oracles.oracle import DRAWN, NumpyOracle
from tests.operators.oracles.quantizing import largest_of, to_levels


def by_expert(chosen):
    return sorted(range(chosen.size), key=lambda route: chosen.flat[route])


def ranks(order):
    return np.array([order.index(route) for route in range(len(order))])


def padded(rows, count):
    return np.array([*rows, *[np.zeros_like(rows[0])] * (count - len(rows))]) if rows else None


def in_blocks(row, mode):
    """The levels and scales of one row, for the modes whose scales are for blocks."""
    dtype = "FLOAT4_E2M1" if mode == 9 else "FLOAT8_E5M2" if mode in (2, 4, 11, 14, 16) else "FLOAT8_E4M3FN"
    size, levels, scales = 32 if mode in (2, 3, 9, 16, 17) else 128, [], []
    for block in np.split(row, range(size, len(row), size)):
        scale = max(np.abs(block).max(), 1e-4 if mode >= 14 else 0) / largest_of(dtype)
        if mode not in (11, 12):
            scale = max(
                2 ** (np.floor(np.log2(np.abs(block).max() / 4)) if mode == 9 else np.ceil(np.log2(scale))), 2**-127
            )
        levels, scales = [*levels, *to_levels(block / scale, dtype)], [*scales, scale]
    return np.array(levels), np.array(scales + [2**-127] * (len(scales) % 2 if mode not in (4, 5, 14, 15) else 0))


def sent(row, mode, scale, offset, token, expert):
    if mode == -1:
        return row, None if scale is None else scale[token]
    if mode in (0, 6, 7):
        row = row * (1 if scale is None else scale) + (0 if mode else offset)
        return to_levels(row, "HIFLOAT8" if mode else "INT8", "round"), None
    if mode not in (1, 8, 13):
        return in_blocks(row, mode)
    dtype, row = (
        {1: "INT8", 8: "HIFLOAT8", 13: "INT4"}[mode],
        row * (1 if scale is None else scale[expert % len(scale)]),
    )
    step = np.abs(row).max() / largest_of(dtype)
    return to_levels(row / step, dtype, "round"), step


def dispatch(x, chosen, scale, offset, capacity, drops, mode, span, active):
    """The rows, their scales, each row's route, each route's row, and each expert's count."""
    queues = [[route for route in range(chosen.size) if chosen.flat[route] == expert] for expert in range(*span)]
    routes = [route for queue in queues for route in ((queue + [None] * capacity)[:capacity] if drops else queue)]
    made = [
        sent(
            x[(route or 0) // chosen.shape[1]],
            mode,
            scale,
            offset,
            (route or 0) // chosen.shape[1],
            chosen.flat[route or 0] - span[0],
        )
        for route in routes
    ]
    count = len(routes) if drops else min(active or chosen.size, chosen.size)
    rows = padded([row * (route is not None) for route, (row, _) in zip(routes, made, strict=True)][:count], count)
    scales = padded([each for _, each in made if each is not None][:count], count)
    places = np.array([routes.index(route) if route in routes else -1 for route in range(chosen.size)])
    return rows, scales, routes, places, np.array([len(queue) for queue in queues])


def route_v4(x, chosen, scale, offset, limit, weights, capacity, experts, drops, count_type, _, mode, span, scatters):
    rows, scales, routes, places, counts = dispatch(x, chosen, scale, offset, capacity, drops, mode, span, 0)
    if not routes:
        return ()
    pairs = padded([(span[0] + at, count) for at, count in enumerate(counts) if count], experts)
    if weights is not None:
        weights = padded([0.0 if route is None else weights.flat[route] for route in routes], len(rows))
    return (
        rows,
        np.array(routes) if scatters else places,
        (np.cumsum(counts), counts, pairs)[count_type],
        scales,
        weights,
    )


def route_quantized(x, chosen, scale, offset, active, capacity, experts, drops, count_type, counts_all, mode):
    experts = experts or chosen.max() + 1
    rows, scales, _, places, counts = dispatch(x, chosen, scale, offset, capacity, drops, mode, (0, experts), active)
    totals = (None, np.cumsum(counts), counts)[0 if drops else count_type]
    return rows, places, totals, counts if drops and counts_all else None, scales


def route_by_rows(x, rows, chosen, active, scale, offset):
    sources = [rows.flat[route] for route in by_expert(chosen)]
    out = [to_levels(x[source % len(x)] * scale + offset, "INT8") for source in sources[: active * chosen.shape[1]]]
    return np.array(out), ranks(sources), np.sort(chosen, None)


def row_at(rows, place, start=0):
    rows = rows.reshape(-1, rows.shape[-1])
    return rows[place - start] if 0 <= place - start < len(rows) else np.zeros(rows.shape[1])


def gathered(rows, places, per_token, scales=None, start=0):
    terms = [row_at(rows, place, start) * (1 if scales is None else scales.flat[at]) for at, place in enumerate(places)]
    return np.reshape(terms, (-1, per_token, rows.shape[-1])).sum(1)


def finalize(rows, places, x1, x2, bias, scales, chosen, x, alpha1, alpha2, v, mode, idle, copying, constant, k=1):
    k = k if scales is None else scales.shape[1]
    out = np.zeros((len(places) // k, rows.shape[-1])) + sum(skip for skip in (x1, x2) if skip is not None)
    for token, at in np.ndindex(len(out), k):
        expert = -1 if chosen is None else chosen[token, at]
        row = row_at(rows, places[token * k + at if mode >= 2 else at * len(out) + token])
        if copying and expert in range(*copying):
            row = x[token]
        if constant and expert in range(*constant):
            row = alpha1[expert - constant[0]] * x[token] + alpha2[expert - constant[0]] * v[expert - constant[0]]
        if not idle or expert not in range(*idle):
            out[token] += (row + (0 if bias is None else bias[expert])) * (1 if scales is None else scales[token, at])
    return out


def spread(grad, places, rows, scales, count, start=0, shifts=None):
    of_rows, of_scales = np.zeros((count, grad.shape[1])), np.zeros(len(places))
    for at, place in enumerate(places):
        token = grad[at * len(grad) // len(places)]
        if 0 <= place - start < count:
            of_rows[place - start] = token * (1 if scales is None else scales.flat[at])
        if scales is not None:
            of_scales[at] = token @ (row_at(rows, place, start) + (0 if shifts is None else shifts[at]))
    return of_rows, None if scales is None else of_scales


def finalize_backward(grad, places, rows, scales, chosen, bias, mode, active, experts, capacity):
    count = experts * capacity if mode else active if 0 < active < len(places) else len(places)
    return spread(grad, places, rows, scales, count, shifts=None if bias is None else bias[chosen.ravel()])


def gate_by_table(x, _, keys, table, k, kept, groups, by_two, renorm, norm_type, __, factor, eps):
    if keys is None or table is None:
        return ()
    scores = (np.exp(x) / np.exp(x).sum(1, keepdims=True), 1 / (1 + np.exp(-x)), np.log1p(np.exp(x)) ** 0.5)[norm_type]
    weights = np.array([row[table[key]] for row, key in zip(scores, keys, strict=True)])
    return factor * weights / (weights.sum(1, keepdims=True) + eps if norm_type or renorm else 1), table[keys], scores


def gate_fused(x, bias, copies, table, groups, kept, summed, k, _, renorm, factor, is_mapped):
    weights, experts = [], []
    for token, scores in enumerate(1 / (1 + np.exp(-x))):
        ranks = (scores + bias).reshape(groups, -1)
        ranks[sorted(range(groups), key=lambda group: -sum(sorted(ranks[group])[-summed:]))[kept:]] = 0
        best = sorted(range(ranks.size), key=lambda expert: -ranks.flat[expert])[:k]
        weights.append(scores[best] * (factor / scores[best].sum() if renorm else 1))
        experts.append([table[expert, token % (copies[expert] or 1)] for expert in best] if is_mapped else best)
    return np.array(weights), np.array(experts)


def permute_quantized(x, chosen, kept, _, mode):
    order = by_expert(chosen)
    made = [sent(x[route * len(x) // chosen.size], mode, None, None, 0, 0) for route in order[: kept or None]]
    return (
        np.array([row for row, _ in made]),
        ranks(order),
        None if mode == -1 else np.array([each for _, each in made]),
    )


def permute_slice(x, chosen, scales, span, kept, _):
    order = by_expert(chosen)
    held = np.array(order[slice(*(span or (kept or None,)))])
    return x[held * len(x) // chosen.size], ranks(order), None if scales is None else scales.flat[held]


def permute_slice_backward(rows, places, scales, k, span, _):
    start = span[0] if span else 0
    return gathered(rows, places, k, None, start), None if scales is None else gathered(
        scales[:, None], places, 1, None, start
    )


def unpermute_slice(rows, places, scales, k, span, *_):
    return (
        gathered(rows, places, k, scales, span[0])
        if span
        else gathered(rows, places, 1 if scales is None else scales.shape[1], scales)
    )


def unpermute_slice_backward(grad, places, rows, scales, _, __, span, ___):
    start, stop = span or (0, len(places))
    return spread(grad, places, rows, scales, stop - start, start)


def routes_of(routes):
    """(token, expert) for each row. In these calls no expert needs padding."""
    return [(token, expert) for expert, token in np.ndindex(routes.T.shape) if routes[token, expert]]


def permute_by_map(x, routes, scales, _, is_padded):
    pairs = routes_of(routes)
    tokens = np.array([token for token, _ in pairs])
    places = tokens if is_padded else np.array([pairs.index(pair) for pair in sorted(pairs)])
    return x[tokens], None if scales is None else np.array([scales[pair] for pair in pairs]), places


def summed_by_map(rows, routes, scales=None):
    out = np.zeros((len(routes), rows.shape[1]))
    for row, pair in zip(rows, routes_of(routes), strict=True):
        out[pair[0]] += row * (1 if scales is None else scales[pair])
    return out


def on_map(values, routes):
    out = np.zeros(routes.shape)
    for value, pair in zip(values, routes_of(routes), strict=True):
        out[pair] = value
    return out


def permute_by_map_backward(rows, scales, _, routes, *__):
    return () if routes is None else (summed_by_map(rows, routes), None if scales is None else on_map(scales, routes))


def unpermute_by_map(rows, places, routes, scales, is_padded, _):
    if routes is None:
        return ()
    if not is_padded:
        used = None if scales is None else np.array([scales[pair] for pair in sorted(routes_of(routes))])
        return summed_by_map(rows, routes, scales), None, None, used
    order = sorted(range(len(places)), key=lambda row: places[row])
    return (
        summed_by_map(rows, routes, scales),
        np.array(order),
        np.sort(places),
        np.array([scales[pair] for pair in routes_of(routes)]),
    )


def unpermute_by_map_backward(grad, order, owners, routes, rows, scales, *_):
    if scales is None:
        return grad[owners[np.argsort(order)]]
    pairs = routes_of(routes)
    dots = [row @ grad[token] for row, (token, _) in zip(rows, pairs, strict=True)]
    return np.array([grad[pair[0]] * scales[pair] for pair in pairs]), on_map(dots, routes)


ORACLES = [
    NumpyOracle(name, DRAWN, function, soc="A5")
    for name, function in {
        "MoeInitRoutingV4": route_v4,
        "MoeInitRoutingQuant": route_by_rows,
        "MoeInitRoutingQuantV2": route_quantized,
        "MoeInitRoutingV2Grad": lambda rows, places, k, *_: gathered(rows, places, k),
        "MoeFinalizeRoutingV3": finalize,
        "MoeFinalizeRoutingV4": finalize,
        "MoeFinalizeRoutingV2Grad": finalize_backward,
        "MoeGatingTopKV2": gate_by_table,
        "MoeFusedTopk": gate_fused,
        "MoeTokenPermuteV2": permute_quantized,
        "MoeTokenPermuteWithEp": permute_slice,
        "MoeTokenPermuteWithEpGrad": permute_slice_backward,
        "MoeTokenUnpermuteWithEp": unpermute_slice,
        "MoeTokenUnpermuteWithEpGrad": unpermute_slice_backward,
        "MoeTokenPermuteWithRoutingMap": permute_by_map,
        "MoeTokenPermuteWithRoutingMapGrad": permute_by_map_backward,
        "MoeTokenUnpermuteWithRoutingMap": unpermute_by_map,
        "MoeTokenUnpermuteWithRoutingMapGrad": unpermute_by_map_backward,
    }.items()
]
