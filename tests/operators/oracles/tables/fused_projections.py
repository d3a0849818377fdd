"""The fused steps from a projection to attention's inputs, from the pages' formulas."""

import numpy as np

from aclprobe.acl.call import Tensor
from tests.operators.oracles.oracle import DRAWN, NumpyOracle, Oracle, floats
from tests.operators.oracles.quantizing import largest_of, to_levels
from tests.operators.oracles.tables.caches import halves, levels, neighbours, normed, put
from tests.operators.oracles.torch_tools import torch


def into_nz_caches(
    x, q_gamma, k_gamma, cos, sin, slots, _, keys, values, k_scale, v_scale, k_offset, v_offset, sizes, heads, eps, __
):
    keys, values, queries, plain_keys = keys.copy(), values.copy(), [], []
    for token, row in enumerate(x.reshape(len(x), -1, sizes[3])):
        queries.append(halves(normed(row[: heads[0]], q_gamma, eps), cos[token], sin[token]))
        key = halves(normed(row[heads[0] : -heads[2]], k_gamma, eps), cos[token], sin[token])
        plain_keys.append(key)
        for cache, each, scale, offset in (
            (keys, key, k_scale, k_offset),
            (values, row[-heads[2] :], v_scale, v_offset),
        ):
            if slots[token] >= 0:
                put(cache, slots[token], each if scale is None else levels(each / scale, 1, offset), "cut")
    return np.array(queries), keys, values, np.array(queries), np.array(plain_keys), x[:, -heads[2] * sizes[3] :]


def from_two_sources(x, q_gamma, k_gamma, table, keys, values, slots, positions, other, q_other, k_other, order, *more):
    (q_heads, _, v_heads, eps, sections), keys, values, queries = more, keys.copy(), values.copy(), []
    axes = [lane % 3 if sections and lane < 3 * sections[lane % 3] else 0 for lane in range(64)]
    for token, source in enumerate(order):
        row, gammas = (
            (x[source], (q_gamma, k_gamma)) if source < len(x) else (other[source - len(x)], (q_other, k_other))
        )
        angles = [
            np.array([table[positions[axis, token], start + lane] for lane, axis in enumerate(axes)] * 2)
            for start in (0, 64)
        ]
        queries.append(halves(normed(row[:q_heads], gammas[0], eps), *angles))
        put(keys, slots[token], halves(normed(row[q_heads:-v_heads], gammas[1], eps), *angles), "Norm")
        put(values, slots[token], row[-v_heads:], "Norm")
    return keys, values, np.array(queries)


def into_int8_caches(
    x, cos, sin, keys, values, slots, k_scale, v_scale, k_offset, v_offset, weight, by_token, bias, widths, *more
):
    x, size = x.reshape(len(x), -1, x.shape[-1]), keys.shape[-1]
    if x.dtype.kind == "i":
        scale = weight * (1 if by_token is None else by_token.reshape(len(x), -1, 1))
        x = x * scale + (0 if bias is None else bias * scale if bias.dtype.kind == "i" else bias)
    q, k, v = (part.reshape(*x.shape[:2], -1, size) for part in np.split(x, np.cumsum(widths)[:2], -1))
    q, k = (halves(each, cos.reshape(len(x), -1, 1, size), sin.reshape(len(x), -1, 1, size)) for each in (q, k))
    keys, values = keys.copy(), values.copy()
    for number, at in enumerate(np.ndindex(x.shape[:2])):
        place = divmod(slots[number], keys.shape[1]) if more[-1] == "page" else (at[0], slots[at[0]] + at[1])
        keys[place], values[place] = levels(k[at] / k_scale, 1, k_offset), levels(v[at] / v_scale, 1, v_offset)
    return keys, values, q, k, v


def by_peak(x, dtype):
    scale = np.abs(x).max(-1, keepdims=True) / largest_of(dtype)
    return to_levels(x / scale, dtype), scale


def into_scaled_caches(
    x, q_gamma, k_gamma, table, slots, keys, values, scales, starts, lengths, matrix, v_scale, positions, *more
):
    (heads, _, _), layout, out_layout, eps, sections, _ = more
    keys, values, scales, queries = keys.copy(), values.copy(), scales.copy(), []
    for token, row in enumerate(x.swapaxes(0, 1) if layout == "NTD" else x):
        if positions is None:
            number = sum(starts[1:] <= token)
            rows = [lengths[number] - starts[number + 1] + token] * 64
        else:
            rows = [positions[token, lane % 3 if lane // 3 < sections[lane % 3] else 0] for lane in range(64)]
        angles = [np.tile(table[rows, start + np.arange(64)], 2) for start in (0, 64)]
        queries.append(halves(normed(row[:heads], q_gamma, eps), *angles) @ matrix)
        key = halves(normed(row[heads : -heads // 8], k_gamma, eps), *angles) @ matrix
        value = to_levels(row[-heads // 8 :] * v_scale.reshape(heads // 8, -1), "FLOAT8_E4M3FN")
        for cache, each in zip(
            (keys, scales, values), (*by_peak(key, "INT8" if sections else "FLOAT8_E4M3FN"), value), strict=True
        ):
            put(cache, slots[token], each, "cut")
    query = np.stack(queries, 0 if out_layout == "TND" else 1)
    return keys, values, scales, *((query,) if sections else by_peak(query, "FLOAT8_E4M3FN"))


def joined(q, k, v, text_q, text_k, text_v, *more):
    (sin, cos, norm, text_norm, rope, is_text_first, eps, is_training), parts, saved = more[8:], [], []
    for x, kind, weight, bias in zip(
        (q, k, text_q, text_k), (norm, norm, text_norm, text_norm), more[:8:2], more[1:8:2], strict=True
    ):
        saved += (
            [None, None]
            if x is None or not is_training or kind not in (1, 2)
            else [x.mean(-1), (x.var(-1) + eps) ** -0.5]
        )
        if kind and x is not None:
            x = normed(x - x.mean(-1, keepdims=True) if kind < 3 else x, 1 if kind % 2 else weight, eps) + (
                bias if kind == 2 else 0
            )
        parts.append(x)
    outputs = []
    for pair in (parts[::2], parts[1::2], [v, text_v]):
        outputs.append(
            np.concatenate([x for x in pair[:: -1 if is_text_first else 1] if x is not None], 1).transpose(0, 2, 1, 3)
        )
    for x in outputs[:2] if rope else ():
        x[:, :, : len(cos)] = (neighbours, halves)[rope - 1](x[:, :, : len(cos)], cos, sin)
    return *outputs, *saved


def joined_backward(of_q, of_k, of_v, q, k, text_q, text_k, *more):
    """By autograd. The saved statistics are those of the inputs, with an epsilon of 0.01."""
    (sin, cos, norm, text_norm, rope, is_text_first), size = more[12:], q.shape[-1]
    inputs = [None if x is None else x.double().requires_grad_() for x in (q, k, text_q, text_k)]
    parts, affine = [], []
    for x, kind, weight in zip(inputs, (norm, norm, text_norm, text_norm), more[:12:3], strict=True):
        pair = (
            [each.double().requires_grad_() for each in (weight, torch.zeros(size))]
            if kind == 2 and x is not None
            else [None, None]
        )
        parts.append(torch.nn.functional.layer_norm(x, (size,), *pair, 0.01) if kind and x is not None else x)
        affine += pair
    for pair, grad in ((parts[::2], of_q), (parts[1::2], of_k)):
        x = torch.cat([x for x in pair[:: -1 if is_text_first else 1] if x is not None], 1).transpose(1, 2)
        if rope:
            start = x[:, :, : len(cos)]
            partners = torch.arange(size) ^ 1 if rope == 1 else torch.arange(size).roll(size // 2)
            turned = start[..., partners] * (torch.arange(size) - partners).sign()
            x = torch.cat([start * cos + turned * sin, x[:, :, len(cos) :]], 2)
        x.backward(grad.double())
    lengths = [k.shape[1], of_v.shape[2] - k.shape[1]][:: -1 if is_text_first else 1]
    own, text = of_v.transpose(1, 2).split(lengths, 1)[:: -1 if is_text_first else 1]
    grads = [None if x is None else x.grad for x in inputs + affine]
    return *grads[:2], own, *grads[2:4], text, *grads[4:]


def tensor(shape, dtype):
    return Tensor(shape, dtype, "ND")


def scaled_call(layouts, has_axes):
    """No legal call is small enough to be drawn."""
    x, query = ((3, heads) if layout == "TND" else (heads, 3) for layout, heads in zip(layouts, (20, 16), strict=True))
    gamma, float8, pages = tensor((128,), "FLOAT"), "FLOAT8_E4M3FN", (2, 2, 16)
    return [
        *(floats(*x, 128), gamma, gamma, tensor((9, 128), "FLOAT"), tensor((3,), "INT32")),
        *(tensor((*pages, 128), dtype) for dtype in ("INT8" if has_axes else float8, float8)),
        tensor((*pages, 1), "FLOAT"),
        *(None if has_axes else tensor((count,), "INT32") for count in (3, 2)),
        *(floats(128, 128), tensor((2, 128) if has_axes else (2,), "FLOAT")),
        *(tensor((3, 3), "INT32") if has_axes else None, (16, 2, 2), *layouts, 1e-6),
        *(((24, 20, 20), "NoQuant") if has_axes else (None, "PerTokenPerHead")),
        *((floats(*query, 128), None) if has_axes else (tensor((*query, 128), float8), tensor(query, "FLOAT"))),
    ]


SCALED_CALLS = [
    scaled_call(("TND", "TND"), has_axes=True),
    scaled_call(("TND", "NTD"), has_axes=False),
    scaled_call(("NTD", "NTD"), has_axes=False),
]
ORACLES = [
    NumpyOracle("QkvRmsNormRopeCache", DRAWN, into_nz_caches),
    NumpyOracle("UndGenQkvRmsNormRopeCache", DRAWN, from_two_sources),
    NumpyOracle("DequantRopeQuantKvcache", DRAWN, into_int8_caches),
    *(NumpyOracle("QkvRmsNormRopeCacheWithKScale", call, into_scaled_caches, ["BF16"], "A5") for call in SCALED_CALLS),
    NumpyOracle("NormRopeConcat", DRAWN, joined),
    Oracle("NormRopeConcatBackward", DRAWN, joined_backward),
]
