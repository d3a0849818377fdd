"""Random operators, and dropout by a given mask."""

from math import prod
from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.acl.dtypes import DTYPES, integer_range
from aclprobe.operators import Drawn, Loose, NamedCall, data, op

SEED = "seed:int offset:int"
SEED_TENSORS = "seed start offset:int"
SEED_DATA = {"seed": data.between(0, 1000), "start": data.constant(8)}
EXACT_DIGITS = {"FLOAT16": 11, "BF16": 8, "FLOAT": 24, "DOUBLE": 53}


def generator(*seeds: Any) -> "np.random.Generator":
    return np.random.default_rng([int(np.sum(seed)) % 2**64 for seed in seeds])


def random_op(name: str, signature: str, function: Any, *, tensor_form: str = "", **options: Any) -> None:
    """`function` takes a generator in place of the seeds. The tensor form has its seeds on the device."""

    def seeded(*arguments: Any, call: NamedCall) -> Any:
        names = [param for param in vars(call) if not param.startswith("_")]
        first = names.index("seed")
        last = first + names[first:].index("offset") + 1
        return function(generator(*arguments[first:last]), call, *arguments[:first])

    op(name, signature.replace("SEED", SEED), seeded, random=True, **options)
    if tensor_form:
        options["data"] = SEED_DATA | options.get("data", {})
        options["usual"] = ["seed.shape == (1,)", "start.shape == (1,)", *options.get("usual", ())]
        op(tensor_form, signature.replace("SEED", SEED_TENSORS), seeded, random=True, **options)


def bernoulli(rng: Any, _: NamedCall, x: Array, p: Any) -> Drawn:
    p = np.broadcast_to(p, x.shape)
    return Drawn(rng.random(x.shape) < p, p, np.sqrt(p * (1 - p)), p >= 1, p > 0, whole=True)


def bernoulli_each(rng: Any, call: NamedCall, x: Array, p: Array) -> Any:
    """The page does not broadcast p: with another shape, it pairs the first elements and leaves the rest undefined."""
    if p.shape == x.shape:
        return bernoulli(rng, call, x, p)
    broadcasts = call.evaluate("broadcasts_to(p.shape, self.shape)")
    return Loose(bernoulli(rng, call, x, p if broadcasts else np.resize(p, x.shape)).values, True)


def uniform(rng: Any, _: NamedCall, x: Array, low: float, high: float) -> Drawn:
    return Drawn(low + (high - low) * rng.random(x.shape), (low + high) / 2, (high - low) / 12**0.5, low, high)


def integers(rng: Any, _: NamedCall, x: Array, low: int, stop: int) -> Drawn:
    std = (((stop - low) ** 2 - 1) / 12) ** 0.5
    return Drawn(rng.integers(low, stop, x.shape), (low + stop - 1) / 2, std, low, float(stop - 1), whole=True)


def all_integers(rng: Any, call: NamedCall, x: Array) -> Drawn:
    dtype = call.self.dtype
    return integers(
        rng, call, x, 0, 1 + (2 ** EXACT_DIGITS[dtype] if dtype in EXACT_DIGITS else integer_range(dtype)[1])
    )


def normal(rng: Any, shape: Any, mean: Any, std: Any) -> Drawn:
    return Drawn(mean + std * rng.standard_normal(shape), mean, np.abs(std))


def exponential(rng: Any, _: NamedCall, x: Array, __: int, rate: float) -> Drawn:
    return Drawn(rng.standard_exponential(x.shape) / rate, 1 / rate, 1 / rate, low=0)


def permutation(rng: Any, call: NamedCall, n: int) -> Drawn:
    dtype = call.out.dtype
    distinct = DTYPES[dtype].kind == "integer" or n <= 2 ** EXACT_DIGITS.get(dtype, 0)
    return Drawn(rng.permutation(n), (n - 1) / 2, 0, 0, n - 1, whole=True, distinct=distinct)


def multinomial(rng: Any, _: NamedCall, weights: Array, count: int, replace: bool) -> Drawn:
    classes = np.arange(weights.shape[-1])
    if not replace:
        draws = np.argsort(rng.standard_exponential(weights.shape) / weights)[..., :count]
        return Drawn(draws, 0, 0, 0, classes[-1], whole=True, distinct=True)
    chances = weights / weights.sum(-1, keepdims=True)
    rows = np.cumsum(chances, -1).reshape(-1, len(classes))
    draws = np.minimum([np.searchsorted(row, rng.random(count), "right") for row in rows], classes[-1])
    mean = (chances * classes).sum(-1, keepdims=True)
    std = np.sqrt((chances * (classes - mean) ** 2).sum(-1, keepdims=True))
    return Drawn(draws.reshape(*weights.shape[:-1], count), mean, std, 0, classes[-1], whole=True)


def keep_mask(rng: Any, size: int, p: float, mask_bytes: int) -> Drawn:
    mask = np.packbits(rng.random(mask_bytes * 8) >= p, bitorder="little")
    return Drawn(mask, 1 - p, (p * (1 - p)) ** 0.5, p == 0, p < 1, whole=True, bits=min(size, mask_bytes * 8))


def masked(x: Array, mask: Array, scale: float) -> Array:
    kept = np.unpackbits(mask.reshape(-1).view(np.uint8), count=x.size, bitorder="little").reshape(x.shape)
    return np.where(kept, x * scale, 0)


def masked_if_scaled(x: Array, mask: Array, scale: float) -> Array:
    """A scale of 1 means that nothing was dropped, and the mask is then not read."""
    return x if scale == 1 else masked(x, mask, scale)


def keep_scale(p: float) -> float:
    return 1 / (1 - p) if p < 1 else 0


def dropout(rng: Any, call: NamedCall, x: Array, p: float, train: bool = True) -> tuple[Any, Any]:
    if not train or p in (0, 1):
        return x * (not train or p == 0), None
    mask, kept = keep_mask(rng, x.size, p, call.mask.numel), x * keep_scale(p)
    std = np.abs(x) * (p / (1 - p)) ** 0.5 * (0.1 <= p <= 0.9)
    return Drawn(masked(x, mask.values, keep_scale(p)), x, std, np.minimum(kept, 0), np.maximum(kept, 0)), mask


random_op(
    "Bernoulli", "self p:scalar SEED >out", bernoulli, shapes="self.shape", rules="0 <= p.value <= 1", inplace=True
)
random_op(
    "BernoulliTensor",
    "self p SEED >out",
    bernoulli_each,
    shapes="self.shape",
    usual="p.shape == self.shape",
    data={"p": data.UNIT},
    inplace=True,
)
BOUNDS = ["finite(low) and finite(high)", "low <= high"]
random_op(
    "InplaceUniform", "!self low:float high:float SEED", uniform, tensor_form="InplaceUniformTensor", rules=BOUNDS
)
random_op(
    "InplaceRandom", "!self low:int stop:int SEED", integers, tensor_form="InplaceRandomTensor", rules="low < stop"
)
random_op("InplaceRandomWithoutFromTo", "!self SEED", all_integers, tensor_form="InplaceRandomWithoutFromToTensor")
random_op(
    "InplaceNormal",
    "!self mean:float std:float SEED",
    lambda rng, _, x, mean, std: normal(rng, x.shape, mean, std),
    tensor_form="InplaceNormalTensor",
)
for name, operands, shape in (
    ("NormalFloatFloat", "mean:float std:float", ""),
    ("NormalFloatTensor", "mean:float std", "std.shape"),
    ("NormalTensorFloat", "mean std:float", "mean.shape"),
    ("NormalTensorTensor", "mean std", "broadcast(mean.shape, std.shape)"),
):
    random_op(
        name,
        f"{operands} SEED >out",
        lambda rng, call, mean, std: normal(rng, call.out.shape, mean, std),
        shapes=shape or {},
        rules=["broadcastable(mean.shape, std.shape)"] if ":" not in operands else [],
        data={"std": data.POSITIVE},
        styles=data.SMALL,
    )
random_op(
    "SimThreadExponential",
    "!self count:int rate:float SEED",
    exponential,
    rules="rate > 0",
    usual="count == self.numel",
)
random_op("Randperm", "n:int SEED >out", permutation, shapes="(n,)", rules="n >= 0")
random_op(
    "Multinomial",
    "self count:int replace:bool SEED >out",
    multinomial,
    tensor_form="MultinomialTensor",
    shapes="with_size(self.shape, -1, count)",
    rules=["self.rank in (1, 2)", "self.shape[-1] >= 1", "count >= 1", "replace or count <= self.shape[-1]"],
    data={"self": data.POSITIVE},
)

CHANCE = "0 <= p <= 1"
MASK_SHAPE = "mask.shape == (align(self.numel, 128) // 8,)"
DROPOUT: dict[str, Any] = {"shapes": {"out": "self.shape"}, "usual": [MASK_SHAPE], "styles": data.SMALL}
MASK_FITS = "p in (0, 1) or mask.numel * 8 >= self.numel"
random_op(
    "Dropout",
    "self p:float train:bool SEED >out >mask",
    dropout,
    rules=[CHANCE, f"not train or {MASK_FITS}"],
    **DROPOUT,
)
random_op(
    "DropoutV3",
    "self noise? p:float SEED >out >mask",
    lambda rng, call, x, _, p: dropout(rng, call, x, p),
    rules=[CHANCE, MASK_FITS],
    **DROPOUT,
)
for name, tensor_form, extra in (
    ("DropoutGenMask", "", ""),
    ("DropoutGenMaskV2", "DropoutGenMaskV2Tensor", "dtype:dtype"),
):
    random_op(
        name,
        f"shape:ints p:float SEED {extra} >out",
        lambda rng, call, shape, p: keep_mask(rng, prod(shape), p, call.out.numel),
        tensor_form=tensor_form,
        rules=[CHANCE, "all(size >= 0 for size in shape)", "out.numel * bits(out) >= prod(shape)"],
        usual=["out.shape == (align(prod(shape), 128) // 8,)"],
        work="out.numel * 8",
    )
MASKED: dict[str, Any] = DROPOUT | {"data": {"mask": data.indices(256)}}
op(
    "DropoutDoMask",
    "self mask p:float >out",
    lambda x, m, p: masked_if_scaled(x, m, keep_scale(p)),
    rules=[CHANCE, MASK_FITS],
    **MASKED,
)
for name, function in (("DropoutBackward", masked_if_scaled), ("DropoutV3Grad", masked)):
    op(name, "self mask scale:float >out", function, rules="mask.numel * 8 >= self.numel", **MASKED)


def random_relu(rng: Any, call: NamedCall, x: Array, noise: Array, lower: float, upper: float, train: bool) -> Any:
    """The slopes and the result. The slopes go to the start of `noise`, which may be larger than `x`."""
    middle, (least, most) = (lower + upper) / 2, sorted((lower, upper))
    if not train:
        return noise, np.where(x < 0, x * middle, x)
    slopes = uniform(rng, call, x, least, most)
    values, mean, low, high = (np.where(x < 0, each, 1) for each in (slopes.values, middle, least, most))
    std = np.where(x < 0, slopes.std, 0)
    out = Drawn(x * values, x * mean, np.abs(x) * std, x * high, x * low)

    def in_noise(start: Array, whole: Array = noise) -> Array:
        return np.concatenate([start.reshape(-1), whole.reshape(-1)[x.size :]]).reshape(noise.shape)

    # The page draws a slope for 0 as well, and upstream's code does not.
    low, high = np.where(x == 0, min(least, 1), low), np.where(x == 0, max(most, 1), high)
    spread = in_noise(std, np.zeros(noise.size))
    return Drawn(in_noise(values), in_noise(mean), spread, in_noise(low), in_noise(high)), out


SLOPES = "!noise lower:scalar upper:scalar train:bool SEED"
RANDOM_RELU: dict[str, Any] = {
    "rules": ["noise.numel >= self.numel"],
    "usual": ["-4 <= lower.value <= upper.value <= 4"],
    "styles": data.TAME,
}
random_op("RReluWithNoise", f"self {SLOPES} >out", random_relu, shapes={"out": "self.shape"}, **RANDOM_RELU)
random_op("InplaceRReluWithNoise", f"!self {SLOPES}", lambda *arguments: random_relu(*arguments)[::-1], **RANDOM_RELU)
