"""Max pooling, its gradients, and unpooling. An index is a flat position among one channel's spatial elements."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.socs import SATURATING_SOCS
from aclprobe.operators import EXACT, MOVED, Loose, NamedCall, Tolerance, data, op
from aclprobe.operators.families.common.layers import SCATTERED, shaped
from aclprobe.operators.families.common.pooling import (
    SOME_OUTPUT,
    adaptive_gradient_rules,
    adaptive_rules,
    adaptive_windows,
    maxima,
    plane_rules,
    pooled_sizes,
    sliding_windows,
    window_rules,
)
from aclprobe.operators.families.common.taps import Taps, spatial_axes
from aclprobe.rules.functions.layers import spatial

Windows = Callable[[NamedCall, int], list[Taps]]

# Some pages rule out NaN and -inf, and kernels pad with either -inf or the least finite number.
_pooling = partial(
    op, tolerance=EXACT, styles=data.MODERATE, nonfinite="exact", data={"self": data.only_nonfinite(np.inf)}
)
_WINDOW = "kernel:ints stride:ints padding:ints dilation:ints ceilMode:bool"


def _sliding(call: NamedCall, axes: int) -> list[Taps]:
    sizes = spatial(call.self, axes)
    return sliding_windows(sizes, call.kernel, call.stride, call.padding, call.dilation, call.ceilMode)


def _adaptive(call: NamedCall, axes: int) -> list[Taps]:
    return adaptive_windows(spatial(call.self, axes), call.size if hasattr(call, "size") else spatial(call.grad, axes))


def _work(pooled: str) -> str:
    """Maxima are taken axis by axis, so one axis may grow before another shrinks."""
    return f"prod(max(before, after) for before, after in zip(self.shape, {pooled}.shape))"


def _with_indices(windows: Windows, axes: int) -> Any:
    def pool(x: Any, *_: Any, call: NamedCall) -> tuple[Any, Loose]:
        search = partial(maxima, x, spatial_axes(call.self, axes), windows(call, axes))
        values, first = search()
        return values, Loose(first, lambda: search(last=True)[1] - first)

    return pool


def _planes(x: Any, axes: range) -> Any:
    """A view with the spatial axes last."""
    return np.moveaxis(x, axes, range(-len(axes), 0))


def _put(values: Any, indices: Any, shape: Sequence[int], axes: range) -> Any:
    """Adds each value to its place in a tensor of zeros."""
    total = np.zeros(shape, values.dtype)
    planes = _planes(total, axes)
    rows = prod(planes.shape[: -len(axes)])
    flat = np.zeros((rows, total.size // rows), values.dtype)
    values, indices = (_planes(x, axes).reshape(rows, -1) for x in (values, indices))
    np.add.at(flat, (np.arange(rows)[:, None], indices), values)
    planes[...] = flat.reshape(planes.shape)
    return total


def _define_backward(
    name: str, options: str, windows: Windows, axes: int, rules: list[str], usual: Sequence[str] = ()
) -> None:
    def saved_indices(draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
        x = draw.inputs["self"].astype(np.float32)
        return maxima(x, spatial_axes(call.self, axes), windows(call, axes))[1]

    op(
        name,
        f"grad self indices {options} >out",
        lambda grad, x, indices, *_, call: _put(grad, indices, x.shape, spatial_axes(call.self, axes)),
        rules=[*rules, "indices.shape == grad.shape"],
        usual=usual,
        shapes="self.shape",
        work=_work("grad"),
        data={"self": data.finite, "indices": saved_indices},
        tolerance=SCATTERED,
        styles=data.TAME if name == "MaxPool2dWithIndicesBackward" else data.SMALL,  # that page rules out NaN and -inf
    )


for _forward, _backward, _axes in (
    ("MaxPool2dWithIndices", "MaxPool2dWithIndicesBackward", 2),
    ("MaxPool3dWithArgmax", "MaxPool3dWithArgmaxBackward", 3),
):
    _rules, _shape = window_rules(_axes), f"resized(self, {pooled_sizes(_axes)})"
    # With a wider gap, a window may step over every element.
    _hits = [f"all(d <= size for d, size in zip(per_axis(dilation, {_axes}), spatial(self, {_axes})))"]
    _pooling(
        _forward,
        f"self {_WINDOW} >out >indices",
        _with_indices(_sliding, _axes),
        rules=_rules,
        usual=_hits,
        shapes=_shape,
    )
    _define_backward(_backward, _WINDOW, _sliding, _axes, [*_rules, f"grad.shape == {_shape}"], _hits)

for _forward, _backward, _axes in (
    ("AdaptiveMaxPool2d", "AdaptiveMaxPool2dBackward", 2),
    ("AdaptiveMaxPool3d", "AdaptiveMaxPool3dBackward", 3),
):
    _pooling(
        _forward,
        "self size:ints >out >indices",
        _with_indices(_adaptive, _axes),
        rules=adaptive_rules(_axes),
        usual=SOME_OUTPUT,
        shapes="resized(self, size)",
        work=_work("out"),
    )
    _define_backward(_backward, "", _adaptive, _axes, adaptive_gradient_rules(_axes))

_PLACES = pooled_sizes(2)
_MASK_SHAPE = f"self.shape[:-2] + (prod(per_axis(kernel, 2)), (ceil_div(prod({_PLACES}), 16) + 1) * 32)"
_INDEX = np.dtype(np.int32)
# By the source, a mask starts with INT32 indices on these chips, if the window has more than one element.
_SOCS_WITH_INDICES = ("A2", "A3")
_HOLDS_INDICES = f"prod(kernel) > 1 and mask.shape == ({_MASK_SHAPE})"


def _with_mask(x: Any, *_: Any, call: NamedCall) -> tuple[Any, Loose | None]:
    values, indices = maxima(x, spatial_axes(call.self, 2), _sliding(call, 2))
    if call.soc not in _SOCS_WITH_INDICES or not call.evaluate(_HOLDS_INDICES):
        return values, None
    mask = np.zeros(call.mask.numel, np.int8)
    mask[: indices.size * _INDEX.itemsize] = indices.astype(_INDEX).ravel().view(np.int8)
    # The page gives the mask's size but not its encoding, so any mask passes a check.
    return values, Loose(mask.reshape(call.mask.shape), np.inf)


def _put_by_mask(grad: Any, x: Any, mask: Any, *_: Any, call: NamedCall) -> Any:
    if prod(call.kernel) == 1:  # each window has only one place to offer
        indices = maxima(x, spatial_axes(call.self, 2), _sliding(call, 2))[1]
    else:
        indices = mask.astype(np.int8).ravel()[: grad.size * _INDEX.itemsize].view(_INDEX)
    return _put(grad, indices.reshape(grad.shape), x.shape, spatial_axes(call.self, 2))


def _saved_mask(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    mask = _with_mask(draw.inputs["self"].astype(np.float32), call=call)[1]
    return np.zeros(tensor.shape, np.int8) if mask is None else mask.values


_pooling(
    "MaxPool2dWithMask",
    f"self {_WINDOW} >out >mask",
    _with_mask,
    rules=window_rules(2),
    shapes={"out": f"resized(self, {_PLACES})", "mask": _MASK_SHAPE},
    # The first-generation chip pools FLOAT in FLOAT16.
    tolerance=lambda call: Tolerance(noise=2.0**-10) if call.soc in SATURATING_SOCS else EXACT,
    styles=data.TAME,
    data={},
)
op(
    "MaxPool2dWithMaskBackward",
    f"grad self mask {_WINDOW} >out",
    _put_by_mask,
    rules=[*window_rules(2), f"grad.shape == resized(self, {_PLACES})", f"mask.shape == ({_MASK_SHAPE})"],
    usual="prod(kernel) > 1",  # for one element the mask has an encoding that is not public, so we cannot make it
    shapes="self.shape",
    computes=lambda call: call.soc in _SOCS_WITH_INDICES,
    data={"self": data.finite, "mask": _saved_mask},
    tolerance=SCATTERED,
    styles=data.TAME,
)

# Four pads are top, left, bottom and right; other lists may be empty.
_PADS = "((pads[0], pads[2], pads[1], pads[3]) if len(pads) == 4 else pads or (0,))"
_ONNX_WINDOW = f"spatial(self, 2), kernel, stride or (1,), {_PADS}, (1,), ceilMode != 0"
_pooling(
    "MaxPool",
    "self kernel:ints stride:ints autoPad:int pads:ints dilation:ints ceilMode:int >out",
    lambda x, *_, call: maxima(x, spatial_axes(call.self, 2), sliding_windows(*call.evaluate(_ONNX_WINDOW)))[0],
    rules=[
        *plane_rules(2),
        "len(kernel) in (1, 2)",
        "len(stride) in (0, 1, 2)",
        "len(pads) in (0, 1, 2, 4)",
        "all(k >= 1 for k in kernel)",
        "all(s >= 1 for s in stride)",
        "all(d == 1 for d in dilation)",
        "autoPad == 0",
        f"min(slid({_ONNX_WINDOW})) >= 1",
    ],
    # The page bounds only the sum of an axis's pads, which allows a crop, or a window of nothing but padding.
    usual=[
        "ceilMode in (0, 1)",
        "all(p >= 0 for p in pads)",
        "all(p < k for p, k in zip(pads + pads, kernel + kernel + kernel + kernel))",
    ],
    shapes=f"resized(self, slid({_ONNX_WINDOW}))",
)
_pooling(
    "GlobalMaxPool",
    "self >out",
    lambda x: x.max(tuple(range(2, x.ndim))),
    rules=["self.rank >= 3", "all(size >= 1 for size in self.shape[2:])"],
    shapes="per_row(self.shape, self.rank - 2)",
    data={},  # it reduces, and has no padding
)


def _distinct_places(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Two values for one place would leave open which of them stays."""
    count = prod(tensor.shape[-len(call.size) :])
    rows = Tensor((tensor.numel // count, count), tensor.dtype, "ND")
    return data.indices(prod(call.size), unique=True, axis=1)(draw, rows, call)


def _unpool(x: Any, indices: Any, size: Sequence[int], *_: Any) -> Any:
    total = np.zeros((prod(x.shape[: -len(size)]), prod(size)), x.dtype)
    np.put_along_axis(total, indices.reshape(len(total), -1), x.reshape(len(total), -1), 1)
    return total


def _unpool_backward(grad: Any, _x: Any, indices: Any, size: Sequence[int], *_: Any) -> Any:
    rows = grad.reshape(-1, prod(size))
    return np.take_along_axis(rows, indices.reshape(len(rows), -1), 1)


for _forward, _backward, _axes, _unused in (
    ("MaxUnpool2d", "MaxUnpool2dBackward", 2, ""),
    ("MaxUnpool3d", "MaxUnpool3dBackward", 3, "stride:ints padding:ints"),
):
    _shape = f"self.shape[:-{_axes}] + size"
    _rules = [
        f"self.rank in ({_axes + 1}, {_axes + 2})",
        f"len(size) == {_axes}",
        *shaped("self.shape", "indices"),
    ]
    _usual = ["all(p >= 0 for p in padding)"] if _unused else []
    _unpooling = partial(op, tolerance=MOVED, data={"indices": _distinct_places})
    _unpooling(
        _forward,
        f"self indices size:ints {_unused} >out",
        _unpool,
        rules=[*_rules, SOME_OUTPUT, f"prod(size) >= prod(self.shape[-{_axes}:])"],
        usual=_usual,
        shapes=_shape,
    )
    _unpooling(
        _backward,
        f"grad self indices size:ints {_unused} >out",
        _unpool_backward,
        rules=[*_rules, f"grad.shape == {_shape}"],
        usual=[*_usual, SOME_OUTPUT],
        shapes="self.shape",
    )
