"""Pooling regions of interest (RoI) to a fixed size, and the gradients. A box is x1, y1, x2, y2."""

from functools import partial
from math import ceil
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import EXACT, ROUNDED, Loose, NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.layers import SCATTERED
from aclprobe.operators.tolerance import noise_of

_EDGE_ERROR = 2.0**-20  # relative: a few roundings in float32


def _interpolation(start: float, end: float, bins: int, size: int, ratio: int, aligned: bool) -> tuple[slice, Any]:
    """Along one axis: the elements that a box reads, and their weights as [bins, points in a bin, elements]."""
    length = end - start if aligned else max(end - start, 1)
    count = ratio if ratio > 0 else max(ceil(length / bins), 1)
    points = start - 0.5 * aligned + (np.arange(bins * count) + 0.5) * (length / (bins * count))
    is_inside = (points >= -1) & (points <= size) & (ratio > 0 or length > 0)
    points = points.clip(0, size - 1)
    first, last = int(points.min()), ceil(points.max())
    weights = np.maximum(1 - np.abs(points[:, None] - np.arange(first, last + 1)), 0) * is_inside[:, None]
    return slice(first, last + 1), weights.reshape(bins, count, -1)


def _resampled(x: Any, images: Any, boxes: Any, call: NamedCall, backward: bool) -> Any:
    result = np.zeros(call.out.shape, x.dtype)
    height, width = (result if backward else x).shape[2:]
    options = call.ratio, getattr(call, "aligned", False)
    for number, (image, (left, top, right, bottom)) in enumerate(zip(images, boxes.tolist(), strict=True)):
        rows, down = _interpolation(top, bottom, call.height, height, *options)
        columns, across = _interpolation(left, right, call.width, width, *options)
        if backward:
            result[image, :, rows, columns] += down.mean(1).T @ x[number] @ across.mean(1)
        elif getattr(call, "mode", "avg") == "avg":
            result[number] = down.mean(1) @ x[image, :, rows, columns] @ across.mean(1).T
        else:
            points = np.vstack(down) @ x[image, :, rows, columns] @ np.vstack(across).T
            result[number] = points.reshape(-1, *down.shape[:2], *across.shape[:2]).max((2, 4))
    return result


def _align(x: Any, boxes: Any, call: NamedCall, images: Any = None, **_: Any) -> Loose:
    images = (boxes[:, 0] if images is None else images).astype(np.int64)
    boxes, backward = boxes[:, -4:] * call.scale, hasattr(call, "inputShape")
    result, noise = _resampled(x, images, boxes, call, backward), noise_of(ROUNDED, call.x.dtype)

    def slack() -> Any:
        """A rounded edge moves the points, and may change how many there are. The sums may be in the tensor's dtype."""
        moves = [np.repeat([start, end], 2) * noise * (np.abs(boxes) + 1) for start in (1, -1) for end in (1, -1)]
        changes = [np.abs(_resampled(x, images, boxes + move, call, backward) - result) for move in moves]
        return np.max(changes, 0) + 2 * noise * _resampled(np.abs(x), images, boxes, call, backward)

    return Loose(result, slack)


def _bins(low: Any, high: Any, scale: float, count: int, size: int, error: float = 0) -> tuple[Any, Any]:
    """Along one axis, where each bin of each box starts and ends. The kernel works in float32."""
    start, end = (edge.astype(np.float32)[:, None] * np.float32(scale) for edge in (low, high + 1))
    step = (end - start) / np.float32(count)
    edges = (np.arange(count + 1, dtype=np.float32) * step + start).astype(np.float64)
    is_exact = (step.astype(np.float64) * count == end - start) & (start == low[:, None] * np.float64(scale))
    edges[:, 1:] *= 1 + np.where(is_exact, 0, error)
    starts, ends = np.floor(edges[:, :-1]).clip(0, size), np.ceil(edges[:, 1:]).clip(0, size)
    return starts.astype(np.int64), np.where(end > start, ends, 0).astype(np.int64)


def _covered(starts: Any, ends: Any) -> Any:
    """The elements of each bin. A shorter bin repeats its last one."""
    return np.minimum(starts[:, None] + np.arange(max((ends - starts).max(), 1)), ends[:, None] - 1)


def _pool(x: Any, boxes: Any, height: int, width: int, down: float, across: float) -> tuple[Loose, Loose]:
    along_rows = partial(_bins, boxes[:, 2], boxes[:, 4], down, height, x.shape[2])
    along_columns = partial(_bins, boxes[:, 1], boxes[:, 3], across, width, x.shape[3])
    (tops, bottoms), (lefts, rights) = along_rows(), along_columns()
    values = np.zeros((len(boxes), x.shape[1], height * width), x.dtype)
    indices = np.zeros(values.shape, np.int64)
    for number, image in enumerate(boxes[:, 0].astype(np.int64)):
        rows, columns = _covered(tops[number], bottoms[number]), _covered(lefts[number], rights[number])
        places = (rows[:, None, :, None] * x.shape[3] + columns[:, None]).reshape(height * width, -1).clip(0)
        windows = x[image].reshape(x.shape[1], -1)[:, places]
        values[number], indices[number] = windows.max(2), places[np.arange(len(places)), windows.argmax(2)]

    def of_either_axis(rows: Any, columns: Any) -> Any:
        return (rows[:, :, None] | columns[:, None]).reshape(len(boxes), 1, -1)

    def is_on_an_edge() -> Any:
        moved = (
            np.not_equal(bins(error=_EDGE_ERROR), bins(error=-_EDGE_ERROR)) for bins in (along_rows, along_columns)
        )
        return of_either_axis(*(each.any(0) for each in moved))

    is_empty = of_either_axis(bottoms <= tops, rights <= lefts)
    return Loose(np.where(is_empty, 0, values), is_on_an_edge), Loose(np.where(is_empty, -1, indices), is_on_an_edge)


def _pool_backward(grad: Any, old: Any, boxes: Any, indices: Any, *_: Any) -> Any:
    """What the result held before is not added to."""
    total = np.zeros((*old.shape[:2], old.shape[2] * old.shape[3]), grad.dtype)
    places = boxes[:, :1, None, None].astype(np.int64), np.arange(old.shape[1])[:, None, None], indices
    np.add.at(total, places, np.where(indices < 0, 0, grad))
    return total


def _boxes(features: str, scales: str) -> data.Maker:
    """Boxes inside the image, after the number of that image if there is a column for it."""

    def make(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
        count, _, height, width = call.evaluate(features)
        fractions = draw.fractions((tensor.shape[0], 5))
        corners = np.sort(fractions[:, 1:].reshape(-1, 2, 2), 1) * (width, height) / call.evaluate(scales)
        # Quarters are exact in FLOAT16, up to the size of any image that is drawn.
        corners = np.floor(corners.clip(0, 512) * 4).reshape(-1, 4) / 4
        return np.hstack([np.floor(fractions[:, :1] * count), corners])[:, -tensor.shape[1] :]

    return make


def _rising_boxes(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """The two pages order a box's numbers differently, and only its image matters to the gradient."""
    images = data.indices(call.out.shape[0])(draw, tensor, call)
    return np.where(np.arange(5) == 0, images, np.arange(5))


def _saved_indices(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return data.indices(call.out.shape[2] * call.out.shape[3] + 1)(draw, tensor, call) - 1


def _call(
    sample: Sample, columns: int = 5, format: str = "NCHW", count: int = 0, backward: bool = False
) -> dict[str, Any]:
    dtype = (
        "FLOAT" if backward and format == "NCHW" else sample.choice("FLOAT", "FLOAT16")
    )  # RoiAlignV2Backward's only one
    height, width = sample.integer(1, 7), sample.integer(1, 7)
    channels, boxes = sample.size(most=3 if count else 256), count or sample.integer(1, 5)
    features = sample.tensor(
        (count or sample.integer(1, 3), channels, sample.size(most=40), sample.size(most=40)), dtype, format
    )
    pooled = sample.tensor((boxes, channels, height, width), dtype, format)
    scale = sample.choice(1.0, 0.5, 0.25, 0.125, 0.75)
    return {
        **({"x": pooled, "out": features} if backward else {"x": features, "out": pooled}),
        "height": height,
        "width": width,
        "scale": scale,
        "down": scale,
        "across": sample.choice(scale, 0.5),
        "boxes": sample.tensor((boxes, columns), dtype),
        "images": sample.tensor((boxes,), "INT32"),
        "indices": sample.tensor(pooled.shape, "INT32", format),
        "inputShape": features.shape,
        "mode": sample.choice("avg", "max"),
        "ratio": sample.choice(2, 0, 1, 3),
        "aligned": sample.chance(),
    }


def _rules(features: str, pooled: str, columns: int = 5) -> list[str]:
    return [
        f"{features}.rank == 4",
        f"min({features}.shape[:1] + {features}.shape[2:]) >= 1",
        "boxes.rank == 2",
        f"boxes.shape[1] == {columns}",
        "height >= 1",
        "width >= 1",
        f"{pooled}.shape == (boxes.shape[0], {features}.shape[1], height, width)",
    ]


_USUAL = ["ratio <= 16", "0.01 <= scale <= 16"]
_alignment = partial(
    op, by_name=True, usual=_USUAL, computes="ratio <= 256", tolerance=Tolerance(noise=0), styles=data.SMALL
)
_POINTS = "x.numel + boxes.shape[0] * x.shape[1] * height * width * max(ratio, 1) * max(ratio, 1)"
_alignment(
    "RoiAlign",
    "x boxes images mode:str height:int width:int ratio:int scale:float >out",
    _align,
    rules=[*_rules("x", "out", 4), "images.shape == boxes.shape[:1]", "mode in ('avg', 'max')", "scale > 0"],
    work=_POINTS,
    samples=partial(_call, columns=4),
    data={"boxes": _boxes("x.shape", "scale"), "images": data.indices("x.shape[0]")},
)
_alignment(
    "RoiAlignV2",
    "x boxes height:int width:int scale:float ratio:int aligned:bool >out",
    _align,
    rules=[*_rules("x", "out"), "scale > 0"],
    work=_POINTS,
    samples=_call,
    data={"boxes": _boxes("x.shape", "scale")},
)
_alignment(
    "RoiAlignV2Backward",
    "x boxes inputShape:ints height:int width:int scale:float ratio:int aligned:bool >out",
    _align,
    rules=[*_rules("out", "x"), "scale > 0"],
    shapes="inputShape",
    work=_POINTS,
    samples=partial(_call, backward=True),
    data={"boxes": _boxes("out.shape", "scale")},
)
op(
    "RoiPoolingWithArgMax",
    "x boxes height:int width:int down:float across:float >out >indices",
    _pool,
    rules=[*_rules("x", "out"), "down > 0", "across > 0"],
    usual=["0.01 <= down <= 16", "0.01 <= across <= 16"],
    shapes={"indices": "out.shape"},
    samples=partial(_call, format="ND", count=16),  # the page wants a multiple of 16 images, and as many boxes
    data={"x": data.only_nonfinite(np.inf), "boxes": _boxes("x.shape", "(across, down)")},
    tolerance=EXACT,
    styles=data.SMALL,
    nonfinite="exact",
)
op(
    "RoiPoolingGradWithArgMax",
    "x !out boxes indices height:int width:int scale:float",
    _pool_backward,
    rules=[*_rules("out", "x"), "indices.shape == x.shape"],
    samples=partial(_call, format="ND", backward=True),
    data={"boxes": _rising_boxes, "indices": _saved_indices},
    tolerance=SCATTERED,
    styles=data.SMALL,
)
