"""Sampling an image at the points of a grid, its gradients, and affine grids."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.contract.call import Tensor
from aclprobe.operators import ROUNDED, F, Loose, NamedCall, data, op, torch, torch_op
from aclprobe.operators.families._layers import mask_rules, masked
from aclprobe.operators.tolerance import noise_of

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
    usual="not alignCorners or all(s >= 2 for s in size[2:])",
    shapes="size[:1] + size[2:] + (len(size) - 2,)",
    styles=data.TAME,
)
