"""The parts that generated calls of quantizing operators share."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.dtypes import DTYPES
from aclprobe.operators import NamedCall, Sample, data

HALVES = ("FLOAT16", "BF16")
FLOAT8 = ("FLOAT8_E4M3FN", "FLOAT8_E5M2")
FLOAT4 = ("FLOAT4_E2M1", "FLOAT4_E1M2")
MX_DTYPES = (*FLOAT8, *FLOAT4)
HIDDEN_SIZES = (768, 1536, 2048, 2880, 4096)  # of the experts of real models
_SEVERAL_BLOCKS = 150


def rows_shape(sample: Sample, ranks: tuple[int, ...] = (2, 3), step: int = 1, tall: bool = False) -> tuple[int, ...]:
    """A shape whose last axis, a multiple of `step`, often has several blocks. So has the one before it if `tall`."""
    rank = sample.choice(*ranks)
    if sample.is_large:
        width = sample.choice(*HIDDEN_SIZES)
        rows = sample.integer(1, max(min(sample.budget // 8, 1 << 16) // width, 70 * tall))
    elif tall:
        rows = sample.integer(2, _SEVERAL_BLOCKS)
        width = sample.integer(2, max(sample.budget // rows, 70))
    else:
        rows, width = sample.size(), sample.integer(2, 2 * _SEVERAL_BLOCKS)
    batch = [1 if sample.is_large else sample.size(most=2) for _ in range(rank - 2)]
    return (*batch, rows, -(-width // step) * step)[-rank:]


def with_size(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    axis %= len(shape)
    return (*shape[:axis], size, *shape[axis + 1 :])


def some_groups(sample: Sample, rows: int, dtype: str = "INT64") -> Tensor:
    return sample.tensor((sample.integer(1, min(rows, 32 if sample.is_large else 5)),), dtype)


def some_rounding(sample: Sample, dtype: str) -> str:
    """One of the modes that most operators take for this dtype."""
    if dtype in FLOAT4:
        return sample.choice("rint", "floor", "round")
    return sample.choice("round", "hybrid") if dtype == "HIFLOAT8" else "rint"


def code_of(dtype: str) -> int:
    return DTYPES[dtype].code


def mx_arguments(
    sample: Sample, dtypes: tuple[str, ...] = MX_DTYPES, last_algorithm: int = 1
) -> tuple[str, dict[str, Any]]:
    """A dtype for the levels, and the arguments that go with it."""
    dtype = sample.choice(*dtypes)
    algorithm = {"FLOAT4_E2M1": 2, "FLOAT4_E1M2": 0}.get(dtype, 1)
    algorithm = algorithm if algorithm <= last_algorithm and sample.chance() else 0
    largest = sample.choice(0.0, 6.0, 7.0, 6.5, 12.0) if algorithm == 2 else 0.0
    rounding = some_rounding(sample, dtype)
    return dtype, {"code": code_of(dtype), "rounding": rounding, "algorithm": algorithm, "largest": largest}


def mx_scales(sample: Sample, shape: tuple[int, ...], axis: int = -1, block: int = 32, groups: Any = None) -> Tensor:
    pairs = -(-shape[axis] // (2 * block)) if groups is None else shape[axis] // (2 * block) + groups.numel
    return sample.tensor((*with_size(shape, axis, pairs), 2), "FLOAT8_E8M0")


def both_axes_outputs(sample: Sample, shape: tuple[int, ...], dtype: str, groups: Any = None) -> dict[str, Tensor]:
    out, down = sample.tensor(shape, dtype), mx_scales(sample, shape, -2, groups=groups)
    return {"out": out, "scale": mx_scales(sample, shape), "outDown": out, "scaleDown": down}


@data.OrNonFinite
def with_outliers(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Evenly spread values would give every block the same scale, and so hide a scale in the wrong place."""
    values = data.finite(draw, tensor, call).astype(np.float32)
    if draw.style == "large":
        return values
    rarity = -np.frexp(data.Draw(draw.seed + 1777, "plain", {}).fractions(tensor.shape))[1]
    return np.ldexp(values, np.minimum(rarity, 12) - 4)
