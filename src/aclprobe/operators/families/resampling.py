"""Upsampling and grid sampling, and their gradients."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.contract.call import Tensor
from aclprobe.operators import EXACT, ROUNDED, F, Loose, NamedCall, data, op, torch, torch_op
from aclprobe.operators.families import _resampling as filters
from aclprobe.operators.families._layers import SCATTERED, mask_rules, masked
from aclprobe.operators.families._resampling import Axis, Filter, resample
from aclprobe.operators.families._taps import spatial_axes
from aclprobe.operators.tolerance import noise_of


def _resampler(how: Filter, count: int, backward: bool) -> Any:
    def run(x: Any, *_: Any, call: NamedCall) -> Loose:
        before, after = (call.out, call.self) if backward else (call.self, call.out)
        positions = spatial_axes(call.self, count)
        aligned = getattr(call, "alignCorners", False)
        axes = [
            Axis(before.shape[at], after.shape[at], getattr(call, f"scale{number}", 0), aligned)
            for number, at in enumerate(positions)
        ]
        return resample(x, positions, how, axes, backward)

    return run


def _define(how: Filter, count: int, forward: Any, backward: Any = (), scaled: bool = True) -> None:
    scales = [f"scale{number}" for number in range(count * scaled)]
    options = " ".join([*([] if how.picks else ["alignCorners:bool"]), *(f"{scale}:float" for scale in scales)])
    rules = [f"self.rank == {count + 2}", f"len(size) == {count}", "all(s >= 1 for s in size)"]
    rules += [f"finite({scale})" for scale in scales]
    op(
        forward,
        f"self size:ints {options} >out",
        _resampler(how, count, backward=False),
        rules=[*rules, f"min(spatial(self, {count})) >= 1"],
        shapes="resized(self, size)",
        # The weights, and the result of each axis, may be held in the tensor's own dtype.
        tolerance=EXACT if how.picks else SCATTERED,
        styles=data.FINITE if how.picks else data.TAME,
    )
    sizes = "(inputSize[1:-1] if channels_last(self) else inputSize[2:])"
    op(
        backward,
        f"self size:ints inputSize:ints {options} >out",
        _resampler(how, count, backward=True),
        rules=[
            *rules,
            f"len(inputSize) == {count + 2}",
            f"size == spatial(self, {count})",
            "inputSize[0] == self.shape[0]",
            "inputSize[-1 if channels_last(self) else 1] == channels(self)",
            f"min({sizes}) >= 1",
        ],
        shapes="inputSize",
        tolerance=SCATTERED,
        styles=data.TAME,
    )


_define(filters.NEAREST, 1, "UpsampleNearest1d", scaled=False)
_define(filters.NEAREST, 2, "UpsampleNearest2d", scaled=False)
_define(filters.NEAREST, 1, "UpsampleNearest1dV2", "UpsampleNearest1dBackward")
_define(filters.NEAREST, 2, "UpsampleNearest2dV2", "UpsampleNearest2dBackward")
_define(filters.NEAREST, 3, "UpsampleNearest3d", "UpsampleNearest3dBackward")
_define(filters.NEAREST_EXACT, 1, "UpsampleNearestExact1d", "UpsampleNearestExact1dBackward")
_define(filters.NEAREST_EXACT, 2, "UpsampleNearestExact2d", "UpsampleNearestExact2dBackward")
_define(filters.NEAREST_EXACT, 3, "UpsampleNearestExact3d", "UpsampleNearestExact3dBackward")
_define(filters.LINEAR, 1, "UpsampleLinear1d", "UpsampleLinear1dBackward")
_define(filters.LINEAR, 2, "UpsampleBilinear2d", ("UpsampleBilinear2dBackward", "UpsampleBilinear2dBackwardV2"))
_define(filters.LINEAR, 3, "UpsampleTrilinear3d", "UpsampleTrilinear3dBackward")
_define(filters.CUBIC, 2, "UpsampleBicubic2d", "UpsampleBicubic2dBackward")
_define(filters.LINEAR_ANTIALIASED, 2, "UpsampleBilinear2dAA", "UpsampleBilinear2dAABackward")
_define(filters.CUBIC_ANTIALIASED, 2, "UpsampleBicubic2dAA", "UpsampleBicubic2dAAGrad")

_INTERPOLATIONS, _PADDINGS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")


def _sample(x: Any, grid: Any, interpolation: int, padding: int, aligned: bool) -> Any:
    return F.grid_sample(x, grid.to(x.dtype), _INTERPOLATIONS[interpolation], _PADDINGS[padding], aligned)


def _sample_gradients(grad: Any, x: Any, grid: Any, *options: Any) -> Any:
    if not grad.numel():
        return torch.zeros_like(x), torch.zeros_like(grid)
    leaves = [x.detach().requires_grad_(), grid.detach().requires_grad_()]
    return torch.autograd.grad(_sample(*leaves, *options), leaves, grad.to(x.dtype))


def _with_rounded_grid(function: Any, grid: Any) -> list[Loose]:
    """A point on the edge of a cell may fall on either side of it, along each axis by itself."""
    results = function(grid)

    def slack(number: int) -> Any:
        shifts = torch.cartesian_prod(*[grid.new_tensor([-(2.0**-20), 2.0**-20])] * grid.shape[-1])
        return sum((function(grid + shift)[number] - results[number]).abs() for shift in shifts)

    return [Loose(result, partial(slack, number)) for number, result in enumerate(results)]


def _grid_points(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """Some lie outside the image."""
    return draw.fractions(tensor.shape) * 2.5 - 1.25


for _forward, _backward, _axes in (
    ("GridSampler2D", "GridSampler2DBackward", 2),
    ("GridSampler3D", "GridSampler3DBackward", 3),
):
    _options = "x grid interpolation:int padding:int alignCorners:bool"
    _shape = "x.shape[:2] + grid.shape[1:-1]"
    _rules = [
        f"x.rank == {_axes + 2}",
        f"grid.rank == {_axes + 2}",
        "grid.shape[0] == x.shape[0]",
        f"grid.shape[-1] == {_axes}",
        "all(size >= 1 for size in x.shape[2:])",
        f"interpolation in {(0, 1, 2) if _axes == 2 else (0, 1)}",
        "padding in (0, 1, 2)",
    ]
    _sampling = partial(torch_op, tolerance=ROUNDED, styles=data.TAME, data={"grid": _grid_points})
    _sampling(
        _forward,
        f"{_options} >out",
        lambda x, grid, *options: _with_rounded_grid(lambda points: [_sample(x, points, *options)], grid)[0],
        rules=_rules,
        shapes=_shape,
    )
    _sampling(
        _backward,
        f"grad {_options} outputMask:bools >gradInput? >gradGrid?",
        lambda grad, x, grid, *options: masked(
            options[-1], _with_rounded_grid(lambda points: _sample_gradients(grad, x, points, *options[:-1]), grid)
        ),
        rules=[*_rules, f"grad.shape == {_shape}", *mask_rules(gradInput="x.shape", gradGrid="grid.shape")],
    )


def _affine_grid(theta: Any, size: Any, aligned: bool, *, call: NamedCall) -> Any:
    lines = [np.linspace(-1, 1, n) * (1 if aligned and n > 1 else (n - 1) / n) for n in size[2:]]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(size[2:])], -1).astype(theta.dtype)
    rows = points.reshape(-1, len(size) - 1)
    # Where an aligned axis has one element, both corners claim it.
    unsure = aligned and 1 in size[2:]
    noise = noise_of(ROUNDED, call.theta.dtype)
    return Loose(rows @ theta.swapaxes(1, 2), lambda: unsure or np.abs(theta).sum(2)[:, None] * noise)


op(
    "AffineGrid",
    "theta size:ints alignCorners:bool >out",
    _affine_grid,
    rules=[
        "len(size) in (4, 5)",
        "all(s >= 1 for s in size)",
        "theta.shape == (size[0], len(size) - 2, len(size) - 1)",
    ],
    shapes="size[:1] + size[2:] + (len(size) - 2,)",
    styles=data.TAME,
)
