"""Paged caches, and the rotary embeddings that go with them, one token at a time."""

import numpy as np

from tests.operators.oracles.oracle import DRAWN, NumpyOracle
from tests.operators.oracles.quantizing import to_levels


class _Named(np.ndarray):
    held_as = None


class CacheOracle(NumpyOracle):
    """Its arrays tell their tensors' dtypes, in `held_as`."""

    def operand(self, argument, values, kind):
        operand = super().operand(argument, values, kind)
        if values is not None:
            operand = operand.view(_Named)
            operand.held_as = argument.dtype
        return operand


def put(cache, slot, row, layout):
    """`row` has an axis of heads."""
    if layout == "Norm":
        cache[divmod(slot, cache.shape[1])] = row
        return
    block, place = divmod(slot, cache.shape[-2])
    for number, piece in enumerate(row.reshape(-1, cache.shape[-1])):
        cache[block].reshape(-1, *cache.shape[-2:])[number, place] = piece


def scattered(x, cache, slots, runs=None, starts=None, lengths=None, mode="Norm"):
    cache = cache.copy()
    if lengths is None:
        for slot, row in zip(slots, x, strict=True):
            put(cache, slot, row, "Norm" if mode in ("Norm", "None", "Nct") else "cut")
        return cache
    for (number, head), slot in np.ndenumerate(slots.reshape(len(lengths), -1)):
        rows = list((x[number] if x.ndim == 4 else x[sum(lengths[:number]) :])[: lengths[number], head])
        run = runs.reshape(len(lengths), -1)[number, head]
        if mode == "Alibi":
            rows = rows[-run:]
        else:
            start = starts.reshape(len(lengths), -1)[number, head]
            rows[start : start + run] = [sum(rows[start : start + run]) / run] if mode == "Rope" else []
        for step, row in enumerate(rows):
            put(cache, slot + step, row, "Norm")
    return cache


def scatter_both(key, keys, slots, value, values, runs, starts, lengths, layout, mode, *_):
    mode = layout if layout == "PA_NZ" else mode or "None"
    if key.ndim == 4 and mode not in ("Alibi", "Rope", "Omni"):
        mode = "Alibi" if starts is None else "Rope"
    return [
        scattered(x, cache, slots, runs, starts, lengths, mode) for x, cache in ((key, keys), (value, values)) if x.ndim
    ]


def scatter_keys(key, keys, slots, runs, starts, lengths, _):
    return scattered(
        key, keys, slots, runs, starts, lengths, "Norm" if key.ndim == 3 else "Alibi" if starts is None else "Rope"
    )


def scatter_with_scales(key, value, keys, values, slots, scale, scales, _):
    return [scattered(x, cache, slots, mode="NHSD") for x, cache in ((key, keys), (value, values), (scale, scales))]


def gather(keys, values, table, lengths, _, __, skipped, layout, are_sums):
    size, found = keys.shape[1 if layout == "Norm" else 2], ([], [])
    for number, blocks in enumerate(table):
        for token in range(lengths[number + 1] - lengths[number] if are_sums else lengths[number]):
            block = blocks[token // size + (0 if skipped is None else skipped[number] // size)]
            for rows, cache in zip(found, (keys, values), strict=True):
                rows.append(cache[block, token % size] if layout == "Norm" else cache[block, :, token % size].ravel())
    return [np.array(rows) for rows in found]


def halves(x, cos, sin):
    first, second = np.split(x, 2, -1)
    return x * cos + np.concatenate([-second, first], -1) * sin


def neighbours(x, cos, sin):
    return x * cos + np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape) * sin


def unzipped(x, cos, sin):
    return halves(np.concatenate([x[..., ::2], x[..., 1::2]], -1), cos, sin)


def by_matrix(x, cos, sin, mode, matrix):
    if matrix is not None:
        return x * cos + np.einsum("...i,ij", x, matrix) * sin
    return (halves, neighbours)[mode](x, cos, sin)


def start_of_both(query, key, cos, sin, _, mode="half"):
    results, width = (query.copy(), key.copy()), cos.shape[-1]
    for x in results:
        for lanes in np.split(np.arange(width), 2 if mode == "quarter" else 1):
            rotate = neighbours if mode == "interleave" else halves
            x[..., lanes] = rotate(x[..., lanes], cos[..., lanes], sin[..., lanes])
    return results


def in_part(x, cos, sin, _, part, is_backward=False):
    x, lanes = x.copy(), slice(*(part or (0, None)))
    if is_backward and cos.size:
        sin = -sin[..., np.arange(sin.shape[-1]) ^ 1]
    if x[..., lanes].size and cos.size:
        x[..., lanes] = neighbours(x[..., lanes], cos, sin)
    return x


def from_table(positions, query, key, table, sections, head_size, is_neox, is_alternating=0):
    angles = np.stack(np.split(table[positions], 2, -1))
    if positions.ndim == 2 and is_alternating:
        for row in (1, 2):
            angles[:, 0, :, row : 3 * sections[row] : 3] = angles[:, row, :, row : 3 * sections[row] : 3]
        angles = angles[:, 0]
    elif positions.ndim == 2:
        parts = np.split(angles, np.cumsum(sections)[:-1], -1)
        angles = np.concatenate([part[:, row] for row, part in enumerate(parts)], -1)
    (cos, sin), width = angles[:, :, None], table.shape[1]
    lanes = (slice(width // 2), slice(width // 2, width)) if is_neox else (slice(0, width, 2), slice(1, width, 2))
    results = [x.reshape(len(x), -1, head_size).copy() for x in (query, key)]
    for x in results:
        first, second = (x[..., each] for each in lanes)
        x[..., lanes[0]], x[..., lanes[1]] = first * cos - second * sin, second * cos + first * sin
    return results


def normed(x, gamma, eps):
    return x / np.sqrt((x**2).mean(-1, keepdims=True) + eps) * gamma


def levels(x, scale, offset, dtype="INT8"):
    return x if scale is None else to_levels(x * scale + (0 if offset is None else offset), dtype)


def latent(kv, gamma, cos, sin, index, keys, values, key_scale, value_scale, key_offset, value_offset, *more):
    v, eps, layout, has_outputs = more if len(more) == 4 else (None, *more)
    if v is None:
        key, value = unzipped(kv[..., len(gamma) :], cos, sin), normed(kv[..., : len(gamma)], gamma, eps)
    else:
        key, value = normed(kv, gamma, eps), v
        key[..., :64] = unzipped(key[..., :64], cos, sin)
    caches, size = [keys.copy(), values.copy()], keys.shape[1]
    quantizers = (key_scale, key_offset, keys.held_as), (value_scale, value_offset, values.held_as)
    for x, cache, (scale, offset, dtype) in zip((key, value), caches, quantizers, strict=True):
        for batch, token in np.ndindex(kv.shape[0], kv.shape[2]):
            row = levels(x[batch, :, token], scale, offset, dtype)
            slot = index.reshape(len(kv), -1)[batch, token // size if "BLK" in layout else token]
            if slot >= 0 and layout == "Norm":
                cache[batch, :, slot] = row
            elif slot >= 0:
                pages = cache.reshape(len(cache), -1, size, 16 if scale is None else 32) if "NZ" in layout else cache
                put(pages, slot + (token % size if "BLK" in layout else 0), row, "cut" if "NZ" in layout else "Norm")
    return *caches, *((key, value) if has_outputs else ())


ORACLES = [
    NumpyOracle("ScatterPaKvCache", DRAWN, scatter_both),
    NumpyOracle("ScatterPaCache", DRAWN, scatter_keys),
    NumpyOracle("ScatterPaKvCacheWithKScale", DRAWN, scatter_with_scales),
    NumpyOracle("GatherPaKvCache", DRAWN, gather),
    NumpyOracle("ApplyRotaryPosEmbV2", DRAWN, start_of_both, soc="A5"),
    NumpyOracle("InterleaveRope", DRAWN, unzipped),
    NumpyOracle("RotaryPositionEmbeddingV2", DRAWN, by_matrix),
    NumpyOracle("InplacePartialRotaryMul", DRAWN, in_part),
    NumpyOracle("InplacePartialRotaryMulGrad", DRAWN, lambda *arguments: in_part(*arguments, is_backward=True)),
    NumpyOracle("RopeWithSinCosCache", DRAWN, from_table),
    NumpyOracle("RopeWithSinCosCacheV2", DRAWN, from_table),
    CacheOracle("KvRmsNormRopeCache", DRAWN, latent, soc="A5"),
    CacheOracle("KvRmsNormRopeCacheV2", DRAWN, latent),
]
