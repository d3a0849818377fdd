"""Regions of interest, point by point and bin by bin."""

from itertools import product
from math import ceil, floor

import numpy as np

from tests.operators.calls import tensor
from tests.operators.oracles.oracle import OUT, NumpyOracle, Oracle, floats
from tests.operators.oracles.torch_tools import F, gradients, torch

DTYPES = ("FLOAT", "FLOAT16")
X, BOXES, POOLED = floats(2, 3, 9, 11), floats(4, 5), floats(4, 3, 2, 3)


def points(start, end, bins, size, ratio, aligned):
    """As grid_sample takes them, one row for each bin."""
    length = (end - start if aligned else max(end - start, 1)) / bins
    count = ratio or max(ceil(length), 1)
    places = torch.tensor([[start + length * (at + (n + 0.5) / count) for n in range(count)] for at in range(bins)])
    return 2 * (places - 0.5 * aligned) / (size - 1) - 1


def align(x, boxes, height, width, scale, ratio, aligned, mode="avg"):
    results = []
    for image, *corners in boxes.tolist():
        left, top, right, bottom = (corner * scale for corner in corners)
        rows = points(top, bottom, height, x.shape[2], ratio, aligned)
        columns = points(left, right, width, x.shape[3], ratio, aligned)
        grid = torch.stack(torch.meshgrid(columns.flatten(), rows.flatten(), indexing="xy"), 2)
        sampled = F.grid_sample(x[int(image)][None].float(), grid[None], padding_mode="border", align_corners=True)
        is_inside = (grid <= 1 + 2 / (torch.tensor(x.shape[:1:-1]) - 1)).all(2)  # up to one element past the last
        is_inside &= bool(ratio or not aligned or (left < right and top < bottom))  # else a bin has no points
        pool = F.avg_pool2d if mode == "avg" else F.max_pool2d
        results.append(pool(sampled * is_inside, (rows.shape[1], columns.shape[1])))
    return torch.cat(results)


def onnx_align(x, boxes, images, mode, height, width, ratio, scale):
    return align(x, torch.cat([images[:, None], boxes], 1), height, width, scale, ratio, False, mode)


def align_backward(grad, boxes, shape, *options):
    return gradients(lambda x: align(x, boxes, *options), grad, torch.zeros(shape))


def pool(x, boxes, height, width, down, across):
    values, indices = (
        np.zeros((len(boxes), x.shape[1], height, width)),
        np.full((len(boxes), x.shape[1], height, width), -1),
    )
    for place in np.ndindex(values.shape):
        number, channel, row, column = place
        image, left, top, right, bottom = boxes[number]
        tall, wide = (bottom + 1 - top) / height, (right + 1 - left) / width
        rows = range(floor((top + row * tall) * down), min(ceil((top + (row + 1) * tall) * down), x.shape[2]))
        columns = range(
            floor((left + column * wide) * across), min(ceil((left + (column + 1) * wide) * across), x.shape[3])
        )
        for r, c in product(rows, columns):
            if indices[place] < 0 or x[int(image), channel, r, c] > values[place]:
                values[place], indices[place] = x[int(image), channel, r, c], r * x.shape[3] + c
    return values, indices


def pool_backward(grad, old, boxes, indices, *_):
    total = np.zeros(old.shape)
    for place in np.ndindex(grad.shape):
        if indices[place] >= 0:
            total[int(boxes[place[0], 0]), place[1]].flat[indices[place]] += grad[place]
    return total


IMAGES, INDICES = tensor(4, dtype="INT32"), tensor(4, 3, 2, 3, dtype="INT32")
ORACLES = [
    Oracle("RoiAlign", [X, floats(4, 4), IMAGES, "avg", 2, 3, 0, 0.5, OUT], onnx_align, DTYPES),
    Oracle("RoiAlign", [X, floats(4, 4), IMAGES, "max", 2, 3, 2, 1.0, OUT], onnx_align, DTYPES),
    *(
        oracle
        for options in ((0.5, 0, True), (0.75, 2, True), (1.0, 3, False))
        for oracle in (
            Oracle("RoiAlignV2", [X, BOXES, 2, 3, *options, OUT], align, DTYPES),
            Oracle("RoiAlignV2Backward", [POOLED, BOXES, X.shape, 2, 3, *options, OUT], align_backward, ("FLOAT",)),
        )
    ),
    NumpyOracle("RoiPoolingWithArgMax", [X, BOXES, 2, 3, 0.5, 1.0, OUT, INDICES], pool, DTYPES, "A5"),
    NumpyOracle("RoiPoolingGradWithArgMax", [POOLED, X, BOXES, INDICES, 2, 3, 1.0], pool_backward, DTYPES, "A5"),
]
