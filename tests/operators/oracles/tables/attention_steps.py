"""Steps of attention, the joining of its parts, and its Floyd and quantized forms, against their formulas in torch."""

from itertools import pairwise

import numpy as np

from tests.operators.calls import tensor
from tests.operators.oracles.oracle import DRAWN, HALVES, OUT, NumpyOracle, Oracle, floats
from tests.operators.oracles.tables.training_attention import demand_finite
from tests.operators.oracles.torch_tools import F, aten, gradients, torch


def ring_update(previous, previous_max, previous_sum, current, current_max, current_sum, ends, layout, by_token=""):
    logs = torch.stack([previous_max + previous_sum.log(), current_max + current_sum.log()]).double()
    shares, heads = logs.softmax(0)[..., 0], logs.shape[2]
    outs = torch.stack([previous, current]).double()
    if layout != "TND":
        shares, outs = shares.permute(0, 3, 1, 2), outs.unflatten(-1, (heads, -1))
    elif by_token != "TND":
        shares = torch.cat([shares[:, a:b].reshape(2, heads, -1).mT for a, b in pairwise(ends.tolist())], 1)
    largest = torch.maximum(previous_max, current_max)
    return (shares[..., None] * outs).sum(0), largest, (logs.logsumexp(0) - largest).exp()


def ring_arguments(out, statistics, *others):
    return [out, statistics, statistics, out, statistics, statistics, *others, out, statistics, statistics]


def update(lse, parts, _):
    lse = torch.stack(lse).double()
    return (lse.softmax(0)[..., None] * torch.stack(parts)).sum(0), lse.logsumexp(0)


def floyd(query, key1, value1, key2, value2, mask, scale):
    query, key1, value1, key2, value2 = (x.double() for x in (query, key1, value1, key2, value2))
    scores = torch.einsum("bhnmd,bhnkd->bhnmk", query, key1) + torch.einsum("bhnmd,bhkmd->bhnmk", query, key2)
    scores = (scores * scale).masked_fill(mask, -torch.inf)
    weights, largest = scores.softmax(-1), scores.amax(-1, keepdim=True).expand(-1, -1, -1, -1, 8)
    out = torch.einsum("bhnmk,bhnkd->bhnmd", weights, value1) + torch.einsum("bhnmk,bhkmd->bhnmd", weights, value2)
    return largest, (scores.logsumexp(-1, keepdim=True) - largest).exp(), out


def floyd_backward(query, key1, value1, key2, value2, dy, mask, _max, _sum, _out, scale):
    demand_finite(query, key1, value1, key2, value2)
    leaves = (x.double() for x in (query, key1, value1, key2, value2))
    return gradients(lambda *operands: floyd(*operands, mask, scale)[2], dy.double(), *leaves)


def window_softmax(x, mask, bias, scale, _):
    scores = (x.double() * scale + bias).flatten(0, -4)
    if mask is not None:
        masks = mask.reshape(-1, *x.shape[-2:])
        scores = torch.stack([window + masks[at % len(masks)] for at, window in enumerate(scores)])
    return scores.softmax(-1)


def quantized_flash(query, key, value, _mask, query_scale, key_scale, value_scale, _p_scale, scale, *_):
    def dequantized(x, scales, block):
        return (
            torch.tensor(x.astype(float)).transpose(1, 2) * torch.tensor(scales)[:, :, np.arange(x.shape[1]) // block]
        )

    operands = (
        dequantized(query, query_scale, 128),
        dequantized(key, key_scale, 256),
        dequantized(value, value_scale, 512),
    )
    return None, None, None, F.scaled_dot_product_attention(*operands, scale=scale).transpose(1, 2)


def swin(query, key, value, p_scale, score_scale, out_scale, p_offset, score_bias, out_bias, mask, *_):
    score_scale, out_scale = (words.astype(np.uint32).view(np.float32) for words in (score_scale, out_scale))
    scores = (np.einsum("bnsd,bnkd->bnsk", query, key, dtype=int) + score_bias) * score_scale + mask
    weights = np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)
    return (np.rint(weights * p_scale + p_offset).clip(-128, 127) @ value + out_bias) * out_scale


PAIRS, ROWS, COLUMNS = floats(2, 2, 3, 4, 8), floats(2, 2, 3, 5, 8), floats(2, 2, 5, 4, 8)
FLOYD, FLOYD_MASK, SAVED = (
    [PAIRS, ROWS, ROWS, COLUMNS, COLUMNS],
    tensor(2, 1, 3, 1, 5, dtype="BOOL"),
    tensor(2, 2, 3, 4, 8),
)
SCORES, MASK = floats(2, 3, 4, 9), tensor(2, 1, 4, 9, dtype="BOOL")
PACKED = (floats(7, 3, 64), tensor(7, 3, 8), tensor(4, dtype="INT64"), "TND")
QUERIES, KEYS = (tensor(1, tokens, 2, 4, dtype="HIFLOAT8") for tokens in (130, 520))
QUANTIZED = [QUERIES, KEYS, KEYS, None, tensor(1, 2, 2, 1), tensor(1, 2, 3, 1), tensor(1, 2, 2, 1), tensor(1)]
QUANTIZED += [0.5, 0, 0, 2, "BSND", 0, tensor(1, 2, 130, 1), tensor(1, 2, 130, 1), None, tensor(dtype="BF16")]

ORACLES = [
    Oracle("RingAttentionUpdate", ring_arguments(floats(5, 2, 12), tensor(2, 3, 5, 8), None, "SBH"), ring_update),
    Oracle("RingAttentionUpdate", ring_arguments(*PACKED), ring_update),
    *(Oracle("RingAttentionUpdateV2", ring_arguments(*PACKED, layout), ring_update) for layout in ("", "TND")),
    Oracle("AttentionUpdate", [(tensor(5),) * 3, (floats(5, 8),) * 3, 1, OUT, tensor(5)], update),
    Oracle("FusedFloydAttention", [*FLOYD, FLOYD_MASK, 0.3, SAVED, SAVED, PAIRS], floyd, HALVES),
    Oracle(
        "FusedFloydAttentionGrad",
        [*FLOYD, PAIRS, FLOYD_MASK, SAVED, SAVED, PAIRS, 0.3, *FLOYD],
        floyd_backward,
        ["BF16"],
    ),
    Oracle(
        "TransformBiasRescaleQkv",
        [floats(2, 3, 30), floats(30), 2, OUT, OUT, OUT],
        lambda x, bias, heads: aten._transform_bias_rescale_qkv(x.float(), bias.float(), heads),
    ),
    Oracle(
        "ScaledMaskedSoftmax",
        [SCORES, MASK, 0.5, False, OUT],
        lambda x, mask, scale, _: (x.float() * scale).masked_fill(mask, -10000).softmax(-1),
    ),
    Oracle(
        "ScaledMaskedSoftmaxBackward",
        [SCORES, SCORES, MASK, 0.5, False, OUT],
        lambda dy, y, mask, scale, _: (
            aten._softmax_backward_data(dy.float(), y.float(), -1, torch.float32) * scale
        ).masked_fill(mask, 0),
    ),
    Oracle("MaskedSoftmaxWithRelPosBias", DRAWN, window_softmax),
    NumpyOracle("QuantFlashAttentionScore", QUANTIZED, quantized_flash, ["FLOAT"], "A5"),
    NumpyOracle("SwinAttentionScoreQuant", DRAWN, swin, soc="310P"),
]
