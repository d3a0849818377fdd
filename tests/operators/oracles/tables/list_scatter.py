"""ScatterList against torch's slice_scatter."""

from tests.operators.oracles.oracle import DRAWN, Oracle


def scatter_list(caches, places, rows, mask, _, axis):
    axis, results = axis - 1 if axis > 0 else axis, []
    for at, cache in enumerate(caches):
        start, length = places[at].tolist() if places.dim() == 2 else (int(places[at]), rows[at].shape[axis])
        scattered = cache.slice_scatter(rows[at].narrow(axis, 0, length), axis, start, start + length)
        results.append(scattered if mask is None or mask[at] else cache)
    return results


ORACLES = [Oracle("ScatterList", DRAWN, scatter_list)]
