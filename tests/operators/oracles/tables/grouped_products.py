"""The pages' formulas for the grouped products and the feed-forward layer, one row at a time.

The calls are the definitions' samples: one for each mode, on each kind of SoC.
"""

import math
from functools import partial
from random import Random

import ml_dtypes
import numpy as np

from aclprobe.operators import Definitions, Sample
from tests.operators.oracles.oracle import NumpyOracle

CURVES = {
    "relu": lambda y: y * (y > 0),
    "gelu": lambda y: y / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3))),
    "fastgelu": lambda y: y / (1 + np.exp(-1.702 * y)),
    "silu": lambda y: y / (1 + np.exp(-y)),
}
ACTIVATIONS = {0: lambda y: y, 1: CURVES["relu"], 2: CURVES["gelu"], 4: CURVES["fastgelu"], 5: CURVES["silu"]}
LARGEST = {"INT8": 127, "FLOAT8_E4M3FN": 448, "FLOAT8_E5M2": 57344, "HIFLOAT8": 32768, "FLOAT4_E2M1": 6}


def matrix(values, tensor):
    if values.ndim > 3:
        across, down, rows, columns = values.shape[-4:]
        values = np.einsum("...abcd->...bcad", values).reshape(*values.shape[:-4], down * rows, across * columns)
    if tensor.dtype == "INT32":
        nibbles = np.stack([values >> 4 * place & 15 for place in range(8)], -1)
        values = np.where(nibbles > 7, nibbles - 16, nibbles).reshape(*values.shape[:-1], -1)
    return values.astype(float)


def experts(name, given, call):
    """One matrix for each expert, from a stack or a list."""
    pairs = zip(given[name], call[name], strict=True) if isinstance(given[name], list) else [(given[name], call[name])]
    matrices = [matrix(*pair) for pair in pairs]
    return matrices[0] if matrices[0].ndim == 3 else matrices


def floats_of(scale):
    return scale if scale.dtype.kind == "f" else (scale.astype(np.int64) & 0xFFFFFFFF).astype("u4").view("f4")


def owners(given):
    """The expert of each row."""
    groups, kind = np.array(given["groups"]), given.get("listType", 0)
    if kind == 2:
        return np.repeat(groups[:, 0], groups[:, 1])
    return np.repeat(range(len(groups)), groups if kind else np.diff(groups, prepend=0))


def weight_factors(scale, depth, width, block=None):
    scale = floats_of(scale)
    if scale.ndim == 3:
        return np.array([scale[k // 64, :, k // 32 % 2] for k in range(depth)]).reshape(depth, width)
    if scale.ndim < 2:
        return scale
    if block:
        return np.kron(scale, np.ones((block, block)))[:depth, :width]
    return np.repeat(scale, depth // len(scale), 0)


def row_product(row, weight, scale=None, row_scale=1.0, bias=0.0, offset=0.0, is_shifted=False, block=None):
    row_scale, bias = np.asarray(row_scale), np.asarray(bias)
    if row_scale.ndim == 2 or (block and row_scale.ndim):
        row, row_scale = row * np.repeat(row_scale, 32 if row_scale.ndim == 2 else 128)[: len(row)], 1
    factors = 1 if scale is None else weight_factors(scale, *weight.shape, block)
    if is_shifted:
        return ((row - 8) @ (weight * factors) + bias + row.sum() * np.ravel(offset)) * row_scale
    if bias.dtype.kind == "i":
        return (row @ weight + bias) * factors * row_scale
    return row @ (weight * factors) * row_scale + bias


def by_depth(x, weight, owner, count, scale, row_scale):
    results = []
    for group in range(count):
        part, start = owner == group, np.sum(owner < group)
        own, of_rows, block = None if scale is None else scale[group], [1.0] * len(x), None
        if scale is not None and scale.ndim == 3:
            own, of_rows = scale[start // 64 + group :], row_scale[:, start // 64 + group :]
        elif row_scale is not None and row_scale.shape == (len(x), len(weight) // 128 + count) and scale.ndim == 2:
            is_blocked = scale.shape[1] == math.ceil(weight.shape[1] / 128)
            if is_blocked:
                own, of_rows, block = scale[start // 128 + group :], row_scale[:, start // 128 + group :], 128
        if row_scale is not None and isinstance(of_rows, list):
            of_rows = np.broadcast_to(row_scale[group], len(x))
        rows = zip(x[:, part], of_rows, strict=True)
        results.append([row_product(row, weight[part], own, each, block=block) for row, each in rows])
    return np.array(results)


def grouped(given, call):
    xs, weights = list(map(matrix, given["x"], call["x"])), experts("weight", given, call)
    row_scale = given["perRow"][0] if given.get("perRow") else None
    if given.get("groupType") == 2 and len(weights) > 1:
        parts = np.split(xs[0], np.cumsum([len(weight) for weight in weights])[:-1], 1)
        return list(map(np.matmul, parts, weights))
    if given.get("groupType") == 2:
        scale = given["scale"] and given["scale"][0]
        return [by_depth(xs[0], weights[0], owners(given), len(given["groups"]), scale, row_scale)]

    def own(name, expert, default=None):
        return default if not given[name] else given[name][expert] if len(given[name]) > 1 else given[name][0][expert]

    rows = [row for x in xs for row in x]
    owner = owners(given) if len(xs) == 1 else np.repeat(range(len(xs)), [len(x) for x in xs])
    results = []
    for place, (row, expert) in enumerate(zip(rows, owner, strict=True)):
        weight, scale = weights[expert], own("scale", expert)
        if given["weightScale"]:
            zero = weight_factors(own("weightZero", expert, np.zeros(1)), *weight.shape)
            weight = (weight + zero) * weight_factors(own("weightScale", expert), *weight.shape)
        has_words = scale is not None and scale.dtype.kind != "f"
        is_by_group = row_scale is not None and row_scale.ndim == 1 and len(row_scale) != len(rows)
        result = row_product(
            row,
            weight,
            scale,
            1.0 if row_scale is None else row_scale[expert if is_by_group else place],
            own("bias", expert, 0.0),
            own("offset", expert, 0.0),
            is_shifted=has_words and call["x"][0].dtype == "INT8" != call["weight"][0].dtype,
            block=128 if scale is not None and scale.ndim == 2 and not has_words else None,
        )
        results.append(ACTIVATIONS[given.get("activation", 0)](result))
    if call["out"][0].dtype == "INT8":
        results = [np.clip(np.rint(result), -128, 127) for result in results]
    ends = np.cumsum([out.shape[0] for out in call["out"]])
    return [np.array(results[end - out.shape[0] : end]) for end, out in zip(ends, call["out"], strict=True)]


def grouped_outputs(given, call):
    results = grouped(given, call)
    return (results, None, None) if "unused4" in call else results


def feed_forward(given, _):
    x, activation = given["x"], given["activation"]
    rows = x.reshape(-1, x.shape[-1]).astype(float)
    owner = [...] * len(rows) if given["groups"] is None else owners(given | {"listType": not given.get("areEnds")})

    def layer(row, number, expert):
        weight, bias, scale, weight_scale, zero = (
            None if given[f"{name}{number}"] is None else given[f"{name}{number}"][expert]
            for name in ("weight", "bias", "deqScale", "weightScale", "weightZero")
        )
        if weight_scale is not None:
            weight = (weight + weight_factors(zero, *weight.shape)) * weight_factors(weight_scale, *weight.shape)
        return row_product(row, weight.astype(float), scale, bias=0.0 if bias is None else bias)

    def one(row, expert):
        hidden = layer(row, 1, expert)
        if activation in CURVES:
            hidden = CURVES[activation](hidden)
        else:
            curve = CURVES[{"geglu": "gelu", "swiglu": "silu", "reglu": "relu"}[activation]]
            hidden = hidden[: len(hidden) // 2] * curve(hidden[len(hidden) // 2 :])
        if given["scale"] is not None:
            hidden = np.clip(np.rint(hidden * given["scale"][expert] + given["offset"][expert]), -128, 127)
        return layer(hidden, 2, expert)

    return np.array(list(map(one, rows, owner))).reshape(x.shape)


def routed(given, call):
    weights, scales, biases = experts("weight", given, call), given["scale"], given.get("bias")
    if isinstance(scales, list) and len(scales) == 1:
        scales, biases = scales[0], biases and biases[0]
    if given.get("flipWeight"):
        weights, scales = weights.swapaxes(1, 2), scales.swapaxes(1, 2) if scales.ndim == 4 else scales
    for row, row_scale, expert in zip(matrix(given["x"], call["x"]), given["perRow"], owners(given), strict=True):
        bias = 0.0 if biases is None else biases[expert]
        offset = 0.0 if given.get("offset") is None else given["offset"][expert]
        is_shifted = biases is not None and scales[expert].dtype.kind != "f"
        yield row_product(row, weights[expert], scales[expert], row_scale, bias, offset, is_shifted)


def mx(values, dtype, rounds_up=False):
    rows, width = values.shape
    blocks = np.pad(values, ((0, 0), (0, -width % 64))).reshape(rows, -1, 32)
    blocks = blocks.astype(np.float32).astype(ml_dtypes.bfloat16).astype(float)
    peaks, largest = np.abs(blocks).max(2, keepdims=True), LARGEST[dtype]
    exponents = np.ceil(np.log2(peaks / largest)) if rounds_up else np.floor(np.log2(peaks)) - int(math.log2(largest))
    scales = 2.0 ** np.maximum(exponents, -127)
    return np.clip(blocks / scales, -largest, largest).reshape(rows, -1)[:, :width], scales.reshape(rows, -1, 2)


def swiglu_quant(given, call):
    first, second = np.split(np.array(list(routed(given, call))), 2, 1)
    values, dtype = CURVES["silu"](first) * second, call["out"].dtype
    if given.get("smooth") is not None:
        values = values * given["smooth"][owners(given)].reshape(len(values), -1)
    if call["outScale"].dtype == "FLOAT8_E8M0":
        return mx(values, dtype)
    scales = np.abs(values).max(1) / LARGEST[dtype]
    levels = values / scales[:, None]
    return np.rint(levels) if dtype == "INT8" else levels, scales


def gelu_quant(given, call):
    return mx(CURVES["gelu"](np.array(list(routed(given, call)))), call["out"].dtype, given["algorithm"])


def finalized(given, call):
    out = np.zeros(call["out"].shape)
    for token, logit, row in zip(given["tokens"], given["logit"], routed(given, call), strict=True):
        out[token] += logit * row
    for place, row in enumerate(() if given["shared"] is None else given["shared"]):
        out[given["sharedOffset"] + place] += given["sharedWeight"] * row
    return out


def added(given, _):
    x, count = given["x"].T if "flipX" in given else given["x"], len(given["groups"])
    products = by_depth(x, given["weight"], owners(given), count, given.get("scale"), given.get("perRow"))
    return given["out"] + products.reshape(given["out"].shape)


def quantized_first(given, call):
    weights, results = experts("weight", given, call), []
    for place, expert in enumerate(owners(given)):
        row = given["x"][place] * (1 if given["smooth"] is None else given["smooth"])
        step = np.abs(row).max() / 127 if given["perRow"] is None else given["perRow"][place % len(given["perRow"])]
        sums = weights[expert][:, : len(row)] @ np.clip(np.rint(row / step), -128, 127)
        results.append(sums * floats_of(given["scale"][expert]) * (1 if given["scale"].dtype.kind == "i" else step))
    return np.array(results)


def window_qkv(given, call):
    outputs, (high, wide) = np.zeros((3, *call["out"].shape)), (given["windowHeight"], given["windowWidth"])
    for image, y, x in np.ndindex(len(given["x"]), given["height"], given["width"]):
        row = given["x"][image, y * given["width"] + x]
        row = (row - row.mean()) / math.sqrt(row.var() + given["epsilon"]) * given["gamma"] + given["beta"]
        levels = np.clip(np.rint(row * given["inScale"] + given["inOffset"]), -128, 127)
        qkv = (given["weight"] @ levels + given["bias"]) * floats_of(given["scale"])
        window = (image * given["height"] // high + y // high) * (given["width"] // wide) + x // wide
        outputs[:, window, :, y % high * wide + x % wide] = qkv.reshape(3, given["heads"], -1)
    return tuple(outputs)


def _by_name(formula, params, call, *operands):
    return formula(dict(zip([p.name for p in params if p.direction != "out"], operands, strict=True)), call)


def _on_samples(names, formula, **modes_by_soc):
    for name in names.split():
        spec = Definitions().spec(f"aclnn{name}")
        for soc, modes in modes_by_soc.items():
            for turn in range(1, modes + 1):
                sample = Sample(Random(turn).random, soc.replace("P310", "310P"), 100, turn)
                drawn = spec.samples(sample)
                call = {param.name: drawn.get(param.name) for param in spec.params}
                function = partial(_by_name, formula, spec.params, call)
                yield NumpyOracle(name, list(call.values()), function, ("FLOAT",), sample.soc)


ORACLES = [
    *_on_samples("GroupedMatmul", grouped_outputs, A2=6),
    *_on_samples("GroupedMatmulV2 GroupedMatmulV3", grouped_outputs, A2=9),
    *_on_samples("GroupedMatmulV4", grouped_outputs, A2=15),
    *_on_samples("GroupedMatmulV5", grouped_outputs, A2=15, A5=21),
    *_on_samples("GroupedMatmulWeightNz", grouped_outputs, A2=9, A5=13),
    *_on_samples("FFN FFNV2", feed_forward, A2=7),
    *_on_samples("FFNV3", feed_forward, A2=21),
    *_on_samples("GroupedMatmulSwigluQuant GroupedMatmulSwigluQuantWeightNZ", swiglu_quant, A2=4),
    *_on_samples("GroupedMatmulSwigluQuantV2 GroupedMatmulSwigluQuantWeightNzV2", swiglu_quant, A2=6, A5=5),
    *_on_samples("GroupedMatmulActivationQuantWeightNz", gelu_quant, A5=4),
    *_on_samples("GroupedMatmulFinalizeRouting GroupedMatmulFinalizeRoutingV2", finalized, A2=2),
    *_on_samples("GroupedMatmulFinalizeRoutingWeightNz", finalized, A2=1),
    *_on_samples("GroupedMatmulFinalizeRoutingV3 GroupedMatmulFinalizeRoutingWeightNzV2", finalized, A2=3, A5=4),
    *_on_samples("GroupedMatmulAdd GroupedMatmulAddV2", added, A2=3),
    *_on_samples("QuantGroupedMatmulInplaceAdd", added, A5=4),
    *_on_samples("QuantGroupedMatmulDequant QuantGroupedMatmulDequantWeightNZ", quantized_first, P310=4),
    *_on_samples("SwinTransformerLnQkvQuant", window_qkv, P310=2),
]
