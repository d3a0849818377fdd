"""MlaProlog and MlaPreprocess in torch, token by token. Like a device, they round after every step."""

from dataclasses import replace

import numpy as np

from aclprobe.acl.storage import values_of_codes
from tests.operators.oracles.sampled import DEFINITIONS, on_samples
from tests.operators.oracles.torch_tools import torch

NARROW = {3: "FLOAT8_E4M3FN", 4: "FLOAT8_E4M3FN", 5: "HIFLOAT8"}
LARGEST = {"INT8": 127, "FLOAT8_E4M3FN": 448, "HIFLOAT8": 32768}


def bf16(x):
    return x.bfloat16().double()


def value_of_each_byte(dtype):
    return torch.tensor(values_of_codes(np.arange(256, dtype=np.uint8), dtype).astype(float))


def nearest(x, dtype):
    values = value_of_each_byte(dtype)
    values = values[values.isfinite()].unique()
    return values[torch.bucketize(x.contiguous(), (values[1:] + values[:-1]) / 2)]


def by_peak(x, dtype, clip=1):
    scale = x.abs().amax(-1, keepdim=True) * clip / LARGEST[dtype]
    return nearest((x / scale).clamp(-LARGEST[dtype], LARGEST[dtype]), dtype), scale


def rms(x, gamma, eps):
    return torch.nn.functional.rms_norm(x, gamma.shape, gamma, eps)


def rope(first, second, cos, sin):
    return torch.cat([first, second], -1) * cos + torch.cat([-second, first], -1) * sin


def store(cache, slots, rows, block_size, lane):
    memory, width = cache.double().flatten().clone(), rows.shape[-1]
    channels = torch.arange(width)
    for slot, row in zip(slots, rows, strict=True):
        if slot >= 0:
            block, place = divmod(slot, block_size)
            memory[block * block_size * width + (channels // lane * block_size + place) * lane + channels % lane] = row
    return memory.view(cache.shape)


def prolog_slots(a):
    if a.index is None:
        return range(a.x[..., 0].numel())
    if "BLK" not in a.layout:
        return a.index.flatten().tolist()
    batch, length = a.x.shape[:2]
    ends = a.ends.tolist() if a.x.dim() == 2 else range(length, batch * length + 1, length)
    blocks, size, slots = iter(a.index.flatten().tolist()), a.latentCache.shape[1], []
    for end in ends:
        for at in range(end - len(slots)):
            slots.append(slots[-1] + 1 if at % size else next(blocks) * size)
    return slots


def prolog(a):
    dtype, is_mx, lead = NARROW.get(a.weightMode, "INT8"), a.weightMode == 3, a.x.shape[:-1]

    def linear(x, x_scale, weight, scale):
        if is_mx:
            return bf16(x * x_scale.repeat_interleave(32, 1) @ (weight * scale.repeat_interleave(32, 1).T))
        sums = x.double() @ weight.double()
        return bf16(sums if scale is None else sums * x_scale * scale)

    def rotated(x):
        if a.cos is None:
            return x
        cos, sin = (angles.reshape(-1, 1, 64) for angles in (a.cos, a.sin))
        return bf16(rope(x[..., ::2], x[..., 1::2], cos, sin))

    x = a.x.flatten(0, -2)
    compressed = rms(linear(x, a.xScale, a.queryDown, a.queryDownScale), a.queryGamma, a.queryEps)
    compressed, steps = bf16(compressed * (a.queryFactor or 1) * (1 if a.smooth is None else a.smooth)), None
    if is_mx:
        blocks = compressed.unflatten(1, (-1, 32))
        steps = 2 ** (blocks.abs().amax(-1).log2().floor() - 8)
        compressed = nearest(blocks / steps[..., None], dtype).flatten(1)
    elif a.queryUpScale is not None:
        compressed, steps = by_peak(compressed, dtype)
    heads = linear(compressed, steps, a.queryUp, a.queryUpScale).unflatten(1, (len(a.keyUp), -1))
    query, rotary = bf16(torch.einsum("tnd,ndc->tnc", heads[..., :-64], a.keyUp)), rotated(heads[..., -64:])
    keys, query_scale = linear(x, a.xScale, a.keyDown, a.keyDownScale), None
    latent, key = rms(keys[:, :512], a.keyGamma, a.keyEps) * (a.keyFactor or 1), rotated(keys[:, None, 512:])[:, 0]
    if a.latentScale is not None:
        latent = nearest(latent * a.latentScale, dtype)
    if a.keyScale is not None:
        key = nearest(key * a.keyScale, dtype)
    elif a.latentScale is not None:
        query, query_scale = by_peak(query, dtype)
        rotary = rotary * a.latentScale.flatten()[0] / query_scale
    if a.joinsKeys:
        levels, scales = by_peak(latent.unflatten(1, (4, 128)), dtype, 1 if a.clip is None else a.clip)
        parts = key.bfloat16(), scales[..., 0].float()
        packed = torch.cat([part.contiguous().view(torch.uint8) for part in parts], 1)
        latent = torch.cat([levels.flatten(1), value_of_each_byte(dtype)[packed.long()]], 1)

    def stored(cache, rows, scale):
        lane = (16 if scale is None else 32) if a.layout.endswith("NZ") else rows.shape[-1]
        return store(cache, prolog_slots(a), rows, cache.shape[1], lane)

    caches = stored(a.latentCache, latent, a.latentScale), None if a.joinsKeys else stored(a.keyCache, key, a.keyScale)
    query, rotary, compressed = (each.unflatten(0, lead) for each in (query, rotary, compressed))
    return *caches, query, rotary, query_scale, compressed, steps


def preprocess(a):
    is_quantized = not a.down.is_floating_point()

    def held(x):
        return bf16(x) if a.downScale.is_floating_point() else x.half().double()

    def linear(x, step, zero, weight, scale, bias):
        if not is_quantized:
            return held(held(x) @ weight.T)
        scale = scale if scale.is_floating_point() else scale.int().view(torch.float32)
        if a.quantMode == 1:
            levels, steps = by_peak(x, "INT8")
            return held(levels @ weight.double().T * steps * scale)
        return held((nearest((x / step + zero).half().double(), "INT8") @ weight.double().T + bias) * scale)

    def rotated(x):
        return x if a.cos is None else rope(x[..., :32], x[..., 32:], a.cos[:, None], a.sin[:, None])

    x = rms(a.x, a.gamma, a.eps) + a.beta if a.normsInput and is_quantized else a.x
    down = linear(x, a.downStep, a.downZero, a.down, a.downScale, a.downBias)
    compressed = rms(down[:, 576:], a.queryGamma, a.eps) + (a.queryBeta if is_quantized else 0)
    heads = linear(compressed, a.upStep, a.upZero, a.up, a.upScale, a.upBias).unflatten(1, (len(a.keyUp), -1))
    query, rotary = held(torch.einsum("tnd,ndc->tnc", heads[..., :-64], a.keyUp)), rotated(heads[..., -64:])
    latent, key = rms(down[:, :512], a.keyGamma, a.eps), rotated(down[:, None, 512:576])[:, 0]
    if a.cacheMode == 2:
        query, latent = nearest(query * a.queryScale[:, None], "INT8"), nearest(latent / a.latentScale, "INT8")

    def stored(cache, rows):
        return store(cache, a.slots.tolist(), rows, 128, cache.shape[3])

    saved = compressed if a.saves else None
    if a.cacheMode == 0:
        return torch.cat([query, rotary], -1), stored(a.cache, torch.cat([latent, key], -1)), None, None, saved
    return query, stored(a.cache, latent), rotary, stored(a.keyCache, key), saved


def with_scales_by_token(oracle):
    """The page calls this mode unimplemented, so no sample has it."""
    at = [param.name for param in DEFINITIONS.spec(f"aclnn{oracle.name}").params].index("quantMode")
    return replace(oracle, arguments=[*oracle.arguments[:at], 1, *oracle.arguments[at + 1 :]])


PREPROCESS = on_samples("MlaPreprocessV2", preprocess, count=12)
BF16_WITH_INT8_WEIGHTS = next(
    each for each in PREPROCESS if (each.arguments[0].dtype, each.arguments[5].dtype) == ("BF16", "INT8")
)
# The samples take the modes of quantization in turn, and each version needs only those that it adds.
ORACLES = [
    *on_samples("MlaProlog", prolog, count=3),
    *on_samples("MlaPrologV2WeightNz", prolog, count=4)[2:],
    *on_samples("MlaPrologV3WeightNz", prolog, count=7),
    *on_samples("MlaPrologV4WeightNz", prolog, "A5", count=15)[6:],
    *on_samples("MlaPreprocess", preprocess, count=2),
    *PREPROCESS,
    with_scales_by_token(BF16_WITH_INT8_WEIGHTS),
]
