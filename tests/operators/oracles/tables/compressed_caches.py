"""Quantized caches, one token and one group at a time."""

import ml_dtypes
import numpy as np

from aclprobe.acl.storage import codes_of
from tests.operators.oracles.oracle import DRAWN
from tests.operators.oracles.quantizing import largest_of, mx_scale, to_levels
from tests.operators.oracles.tables.caches import CacheOracle


def in_groups(row, size, dtype, to_powers, least_peak=0):
    groups = row.reshape(-1, size)
    scales = np.array(
        [
            mx_scale(group, dtype, int("FLOAT8" in dtype), least_peak=least_peak)
            if to_powers
            else max(*np.abs(group), least_peak) / largest_of(dtype)
            for group in groups
        ]
    )
    return to_levels(groups / scales[:, None], dtype).ravel(), scales


def bytes_of(values, dtype):
    return np.asarray(values).astype(dtype).view(np.uint8)


def hifloat8_bytes(values):
    return codes_of(to_levels(np.asarray(values), "HIFLOAT8").astype(np.float32), "HIFLOAT8")


def put_at_start(cache, slot, row):
    if slot >= 0:
        cache[slot // cache.shape[1], slot % cache.shape[1], 0, : len(row)] = row


def for_indexer(cache, scales, x, slots, mode, to_powers, factor):
    dtype, cache, scales = cache.held_as, cache.copy(), scales.copy()
    for slot, row in zip(slots, x, strict=True):
        if mode == 2:
            put_at_start(cache, slot, hifloat8_bytes(row * factor))
            continue
        options = (len(row), dtype, to_powers) if mode == 1 else (32, dtype, True, 1e-4 if mode == 0 else 0)
        for each, values in zip((cache, scales), in_groups(row, *options), strict=True):
            put_at_start(each, slot, values)
    return cache, scales


def compress(cache, x, slots, group, mode, to_powers, factor):
    cache = cache.copy()
    for slot, row in zip(slots, x, strict=True):
        if mode == 2:
            levels, scales = in_groups(row[:-64], group, "FLOAT4_E2M1", False)
            pairs = bytes_of(levels, ml_dtypes.float4_e2m1fn).reshape(-1, 2) @ [1, 16]
            written = [*hifloat8_bytes(row[-64:] * factor), *pairs]
        else:
            levels, scales = in_groups(row[:-64], 64, "FLOAT8_E4M3FN", to_powers, 1e-4)
            written = [*bytes_of(row[-64:], ml_dtypes.bfloat16), *bytes_of(levels, ml_dtypes.float8_e4m3fn)]
        written += [*(np.log2(scales) + 127 if mode == 1 else bytes_of(scales, ml_dtypes.bfloat16))]
        put_at_start(cache, slot, written + [0] * (0 if mode == 1 else -len(written) % 32))
    return cache


ORACLES = [
    CacheOracle("IndexerQuantCache", DRAWN, for_indexer, soc="A5"),
    CacheOracle("KvCompressEpilog", DRAWN, compress, soc="A5"),
]
