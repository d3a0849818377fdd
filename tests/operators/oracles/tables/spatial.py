"""Pooling, padding and resampling against torch, and their gradients against autograd."""

from dataclasses import replace
from functools import partial

from tests.operators.calls import scalar, tensor
from tests.operators.oracles.oracle import OUT, Oracle, floats
from tests.operators.oracles.torch_tools import F, aten, gradients, in_float32, torch

LINE, IMAGE, VOLUME = floats(2, 3, 11), floats(2, 3, 9, 8), floats(1, 2, 5, 6, 7)
BY_AXES = {1: LINE, 2: IMAGE, 3: VOLUME}
INDEX = tensor(dtype="INT32")


def backward_of(forward):
    return lambda grad, x, *options: gradients(lambda leaf: forward(leaf, *options), grad.float(), x.float())


def avg_pool(x, kernel, stride, padding, ceil_mode, count_padding, divisor, *_):
    pool = F.avg_pool2d if x.ndim == 4 else F.avg_pool3d
    return pool(x.float(), kernel, stride or kernel, padding, ceil_mode, count_padding, divisor or None)


def max_pool(x, *options):
    return (aten.max_pool2d_with_indices if x.ndim == 4 else aten.max_pool3d_with_indices)(x, *options)


def channels_last(function):
    return lambda x, *options: [y.movedim(1, -1) for y in function(x.movedim(-1, 1), *options)]


WINDOW_2D, WINDOW_3D = [(3, 2), (2, 3), (1, 1), (1, 2), True], [(2,), (), (1, 0, 1), (1,), False]
GRAD_2D, GRAD_3D = (2, 3, 5, 3), (1, 2, 3, 3, 4)

POOLING = [
    *(
        Oracle("AvgPool2d", [IMAGE, (4, 3), (3, 2), (1, 1), True, counted, divisor, 0, OUT], avg_pool)
        for counted, divisor in ((True, 0), (False, 0), (False, -5))
    ),
    Oracle("AvgPool3d", [VOLUME, (2,), (), (1,), False, True, 0, OUT], avg_pool),
    Oracle(
        "AvgPool2dBackward",
        [floats(2, 3, 4, 5), IMAGE, (4, 3), (3, 2), (1,), True, True, 0, 0, OUT],
        backward_of(avg_pool),
    ),
    Oracle(
        "AvgPool3dBackward",
        [floats(1, 2, 3, 4, 4), VOLUME, (2,), (), (1,), False, False, 0, OUT],
        backward_of(avg_pool),
    ),
    Oracle("AdaptiveAvgPool2d", [IMAGE, (4, 11), OUT], F.adaptive_avg_pool2d),
    Oracle("AdaptiveAvgPool3d", [VOLUME, (2, 4, 3), OUT], in_float32(F.adaptive_avg_pool3d)),
    Oracle("AdaptiveAvgPool2dBackward", [floats(*GRAD_2D), IMAGE, OUT], aten._adaptive_avg_pool2d_backward),
    Oracle("AdaptiveAvgPool3dBackward", [floats(*GRAD_3D), VOLUME, OUT], aten._adaptive_avg_pool3d_backward),
    Oracle("GlobalAveragePool", [IMAGE, OUT], lambda x: F.adaptive_avg_pool2d(x, 1)),
    Oracle("GlobalMaxPool", [IMAGE, OUT], lambda x: F.adaptive_max_pool2d(x, 1)),
    Oracle("MaxPool2dWithIndices", [IMAGE, *WINDOW_2D, OUT, INDEX], max_pool),
    Oracle(
        "MaxPool2dWithIndices",
        [floats(2, 9, 8, 3, format="NHWC"), *WINDOW_2D, floats(format="NHWC"), INDEX],
        channels_last(max_pool),
    ),
    Oracle("MaxPool3dWithArgmax", [VOLUME, *WINDOW_3D, OUT, INDEX], max_pool),
    Oracle(
        "MaxPool",
        [IMAGE, (3, 2), (), 0, (1, 0, 0, 1), (), 0, OUT],
        lambda x, kernel, *_: F.max_pool2d(F.pad(x, (0, 1, 1, 0), value=-torch.inf), kernel, 1),
    ),
    *(
        Oracle(name, [floats(*grad), x, tensor(*grad, dtype="INT32"), *window, OUT], backward_of(forward))
        for name, x, grad, window, forward in (
            ("MaxPool2dWithIndicesBackward", IMAGE, (2, 3, 5, 3), WINDOW_2D, lambda x, _, *o: max_pool(x, *o)[0]),
            ("MaxPool3dWithArgmaxBackward", VOLUME, GRAD_3D, WINDOW_3D, lambda x, _, *o: max_pool(x, *o)[0]),
            ("AdaptiveMaxPool2dBackward", IMAGE, GRAD_2D, [], lambda x, _: F.adaptive_max_pool2d(x, GRAD_2D[2:])),
            ("AdaptiveMaxPool3dBackward", VOLUME, GRAD_3D, [], lambda x, _: F.adaptive_max_pool3d(x, GRAD_3D[2:])),
        )
    ),
    Oracle("AdaptiveMaxPool2d", [IMAGE, (4, 11), OUT, INDEX], aten.adaptive_max_pool2d),
    Oracle("AdaptiveMaxPool3d", [VOLUME, (2, 4, 3), OUT, INDEX], aten.adaptive_max_pool3d),
    Oracle("MaxUnpool2d", [floats(*GRAD_2D), tensor(*GRAD_2D, dtype="INT64"), (9, 8), OUT], aten.max_unpool2d),
    Oracle(
        "MaxUnpool3dBackward",
        [VOLUME, floats(*GRAD_3D), tensor(*GRAD_3D, dtype="INT64"), (5, 6, 7), (1, 1, 1), (0, 0, 0), OUT],
        lambda grad, x, *options: gradients(lambda leaf: aten.max_unpool3d(leaf, *options), grad, x),
    ),
]


def padding_cases(name, mode, axes):
    x, pads = BY_AXES[axes], (3, 1, 0, 2, 1, 1)[: 2 * axes]
    pad = partial(F.pad, mode=mode)
    yield Oracle(f"{name}{axes}d", [x, pads, OUT], pad)
    yield Oracle(
        f"{name}{axes}dBackward", [floats(*pad(torch.zeros(x.shape), pads).shape), x, pads, OUT], backward_of(pad)
    )


PADDING = [
    *(case for axes in (1, 2, 3) for case in padding_cases("ReflectionPad", "reflect", axes)),
    *(case for axes in (1, 2, 3) for case in padding_cases("ReplicationPad", "replicate", axes)),
    *(case for axes in (2, 3) for case in padding_cases("CircularPad", "circular", axes)),
    Oracle("ReplicationPad2d", [IMAGE, (-2, 3, 1, -1), OUT], partial(F.pad, mode="replicate")),
    Oracle("ConstantPadNd", [IMAGE, (2, -1, -3, 1, 0, 2), scalar(1.5), OUT], aten.constant_pad_nd),
]


def resampling_cases(forward, backward, mode, axes, antialias=False):
    x, size = BY_AXES[axes], (17, 3, 7)[:axes]
    for aligned in [None] if "nearest" in mode else [False, True]:
        options = [*([] if aligned is None else [aligned]), *[0.0] * axes]
        resize = partial(F.interpolate, size=size, mode=mode, align_corners=aligned, antialias=antialias)
        yield Oracle(f"Upsample{forward}", [x, size, *options, OUT], lambda x, *_, resize=resize: resize(x.float()))
        yield Oracle(
            f"Upsample{backward}",
            [floats(*x.shape[:2], *size), size, x.shape, *options, OUT],
            lambda grad, *_, resize=resize: gradients(resize, grad.float(), torch.zeros(x.shape)),
        )


RESAMPLERS = [
    ("Nearest1dV2", "Nearest1dBackward", "nearest", 1),
    ("Nearest2dV2", "Nearest2dBackward", "nearest", 2),
    ("Nearest3d", "Nearest3dBackward", "nearest", 3),
    ("NearestExact1d", "NearestExact1dBackward", "nearest-exact", 1),
    ("NearestExact3d", "NearestExact3dBackward", "nearest-exact", 3),
    ("NearestExact2d", "NearestExact2dBackward", "nearest-exact", 2),
    ("Linear1d", "Linear1dBackward", "linear", 1),
    ("Bilinear2d", "Bilinear2dBackward", "bilinear", 2),
    ("Trilinear3d", "Trilinear3dBackward", "trilinear", 3),
    ("Bicubic2d", "Bicubic2dBackward", "bicubic", 2),
    ("Bilinear2dAA", "Bilinear2dAABackward", "bilinear", 2, True),
    ("Bicubic2dAA", "Bicubic2dAAGrad", "bicubic", 2, True),
]
GRID = floats(2, 4, 5, 2)

RESAMPLING = [
    *(replace(oracle, dtypes=("FLOAT", "FLOAT16")) for row in RESAMPLERS for oracle in resampling_cases(*row)),
    Oracle("UpsampleBilinear2d", [IMAGE, (15, 4), False, 1.7, 0.6, OUT], aten.upsample_bilinear2d),
    # So long that a coordinate in float32 is visibly off.
    Oracle(
        "UpsampleLinear1d",
        [floats(1, 1, 5003), (7001,), False, 0.0, OUT],
        lambda x, *o: aten.upsample_linear1d(x, *o[:2]),
    ),
    Oracle("UpsampleNearest1d", [floats(1, 1, 4002), (2346,), OUT], aten.upsample_nearest1d),
    *(
        Oracle("GridSampler2D", [IMAGE, GRID, mode, mode, True, OUT], aten.grid_sampler_2d, ("FLOAT",))
        for mode in (0, 1, 2)
    ),
    Oracle(
        "GridSampler2DBackward",
        [floats(2, 3, 4, 5), IMAGE, GRID, 0, 1, False, (True, True), OUT, OUT],
        aten.grid_sampler_2d_backward,
        ("FLOAT",),
    ),
    Oracle("GridSampler3D", [VOLUME, floats(1, 2, 3, 4, 3), 0, 2, False, OUT], aten.grid_sampler_3d, ("FLOAT",)),
    Oracle("AffineGrid", [floats(2, 2, 3), (2, 1, 4, 5), True, OUT], F.affine_grid),
    Oracle("AffineGrid", [floats(2, 3, 4), (2, 1, 3, 4, 5), False, OUT], F.affine_grid),
]


OTHER_FORMS = [
    Oracle(
        "MaxPool2dWithMask",
        [IMAGE, (3, 2), (2, 3), (1, 1), (1, 1), True, OUT, tensor(2, 3, 6, 64, dtype="INT8")],
        F.max_pool2d,
    ),
    Oracle(
        "MaxPool2dWithMaskBackward",
        [floats(*GRAD_2D), IMAGE, tensor(2, 3, 6, 64, dtype="INT8"), (3, 2), (2, 3), (1, 1), (1, 1), False, OUT],
        backward_of(lambda x, _, *options: F.max_pool2d(x, *options)),
    ),
    Oracle(
        "MaxUnpool3d",
        [floats(*GRAD_3D), tensor(*GRAD_3D, dtype="INT64"), (5, 6, 7), (1, 1, 1), (0, 0, 0), OUT],
        aten.max_unpool3d,
    ),
    Oracle(
        "MaxUnpool2dBackward",
        [IMAGE, floats(*GRAD_2D), tensor(*GRAD_2D, dtype="INT64"), (9, 8), OUT],
        backward_of(aten.max_unpool2d),
    ),
    Oracle("UpsampleNearest2d", [IMAGE, (17, 3), OUT], aten.upsample_nearest2d),
    *(
        Oracle(
            "UpsampleBilinear2dBackwardV2",
            [floats(2, 3, 15, 4), (15, 4), IMAGE.shape, aligned, 1.7, 0.6, OUT],
            in_float32(aten.upsample_bilinear2d_backward),
        )
        for aligned in (False, True)
    ),
]
ORACLES = [*POOLING, *PADDING, *RESAMPLING, *OTHER_FORMS]
