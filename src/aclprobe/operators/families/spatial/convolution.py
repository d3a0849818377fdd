"""Convolutions and their gradients, and the unfolding of windows into columns."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from aclprobe.operators import MOVED, ROUNDED, F, Loose, NamedCall, data, torch, torch_op
from aclprobe.operators.families.common.cube import cube_tolerance
from aclprobe.operators.families.common.layers import SCATTERED, along, mask_rules, masked, of_nothing
from aclprobe.operators.tolerance import noise_of
from aclprobe.rules.functions.windows import padding_pairs, per_axis

_convolution = partial(torch_op, tolerance=cube_tolerance, styles=data.SMALL)
_PADDING_FITS = "max(padding) <= 4096"  # the padded tensor is really made
_LONGEST_STEP = 1 << 24
_STEPS = ["all(s >= 1 for s in stride)", "all(p >= 0 for p in padding)", "all(d >= 1 for d in dilation)"]
_WINDOW = "x.shape[2:], weight.shape[2:], stride, padding, dilation"
_OUT_CHANNELS = "(weight.shape[1] * groups if transposed else weight.shape[0])"
_OUT_SIZES = f"(unslid({_WINDOW}, outputPadding) if transposed else slid({_WINDOW}))"
_OUT_SHAPE = f"(x.shape[0], {_OUT_CHANNELS}) + {_OUT_SIZES}"
_RULES = [
    "3 <= x.rank <= 5",
    "weight.rank == x.rank",
    "len(stride) in (1, x.rank - 2)",
    "len(padding) in (1, x.rank - 2, 2 * (x.rank - 2))",
    "len(dilation) in (1, x.rank - 2)",
    "not transposed or len(outputPadding) in (1, x.rank - 2)",
    "not transposed or all(p >= 0 for p in outputPadding)",
    *_STEPS,
    "groups >= 1",
    "weight.shape[0] % groups == 0",
    "x.shape[1] == (weight.shape[0] if transposed else weight.shape[1] * groups)",
    "all(k >= 1 for k in weight.shape[2:])",
    f"x.numel == 0 or min({_OUT_SIZES}) >= 1",
]


def _work(wide: str, narrow: str) -> str:
    """The padded tensor, and the columns that torch unfolds from it: they are brief, and count for a quarter."""
    padded = f"prod({wide}.shape[:2]) * prod(size + 2 * max(padding) for size in {wide}.shape[2:])"
    return f"max({padded}, x.shape[0] * prod({narrow}.shape[2:]) * prod(weight.shape[1:]) // 4)"


def _last_first(pads: Sequence[tuple[int, int]]) -> list[int]:
    return [pad for pair in reversed(pads) for pad in pair]


def _steps(given: Any, axes: int) -> list[int]:
    """A longer step is never taken, and torch holds it in 32 bits."""
    return [min(step, _LONGEST_STEP) for step in per_axis(given, axes)]


def _convolve(
    x: Any, weight: Any, stride: Any, padding: Any, dilation: Any, transposed: bool, extra: Any, groups: int
) -> Any:
    """Padding is a step of its own, since torch's convolutions pad both sides alike."""
    axes = x.ndim - 2
    pads, none = padding_pairs(padding, axes), (0,) * axes
    if transposed:
        pads = [(-before, more - after) for (before, after), more in zip(pads, per_axis(extra, axes), strict=True)]
    last_first = _last_first(pads)
    steps = (None, _steps(stride, axes), none, _steps(dilation, axes), transposed, none, groups)
    if not transposed:
        return torch.convolution(F.pad(x, last_first), weight, *steps)
    grown = F.pad(torch.convolution(x, weight, *steps), [max(pad, 0) for pad in last_first])
    return F.pad(grown, [min(pad, 0) for pad in last_first])


def _biased(linear: Callable[[Any, Any], Any], x: Any, weight: Any, bias: Any, axis: int, call: NamedCall) -> Any:
    if not x.numel() or not weight.numel():
        return of_nothing()
    result = linear(x, weight)
    if bias is None:
        return result
    bias = along(bias, axis, x.ndim)
    # The sum may be rounded before the bias is added.
    return Loose(result + bias, lambda: bias.abs().expand(result.shape) * noise_of(ROUNDED, call.out.dtype))


def _of_bias(grad: Any, axis: int) -> Any:
    return grad.sum([other for other in range(grad.ndim) if other != axis])


def _gradients(linear: Callable[[Any, Any], Any], grad: Any, x: Any, weight: Any, axis: int) -> Sequence[Any]:
    """Of the input, the weight and the bias, which lies along `axis`."""
    of_bias = _of_bias(grad, axis)
    if not (grad.numel() and x.numel() and weight.numel()):
        return torch.zeros_like(x), torch.zeros_like(weight), of_bias
    leaves = [x.requires_grad_(), weight.requires_grad_()]
    return *torch.autograd.grad(linear(*leaves), leaves, grad), of_bias


def _forward(x: Any, weight: Any, bias: Any, *options: Any, call: NamedCall) -> Any:
    return _biased(lambda *both: _convolve(*both, *options[:-1]), x, weight, bias, 1, call)


def _backward(grad: Any, x: Any, weight: Any, _: Any, *options: Any) -> Any:
    *window, mask, _ = options
    stride, padding, dilation, transposed, _, groups = window
    if transposed or not (grad.numel() and x.numel() and weight.numel()):
        return masked(mask, _gradients(lambda *both: _convolve(*both, *window), grad, x, weight, 1))
    # Autograd would compute the convolution itself first, which takes half as long again.
    axes = x.ndim - 2
    pads, none = _last_first(padding_pairs(padding, axes)), (0,) * axes
    steps = (_steps(stride, axes), none, _steps(dilation, axes), False, none, groups)
    wanted = [mask[0], mask[1], False]
    of_padded, of_weight, _ = torch.ops.aten.convolution_backward(grad, F.pad(x, pads), weight, None, *steps, wanted)
    of_x = F.pad(of_padded, [-pad for pad in pads]) if mask[0] else None
    return masked(mask, [of_x, of_weight, _of_bias(grad, 1) if mask[2] else None])


_OPTIONS = "stride:ints padding:ints dilation:ints transposed:bool outputPadding?:ints groups:int"
_NEEDS_OUTPUT_PADDING = "not transposed or outputPadding is not None"
_convolution(
    "Convolution",
    f"x weight bias? {_OPTIONS} >out cubeMathType:int",
    _forward,
    rules=[*_RULES, _NEEDS_OUTPUT_PADDING, f"bias.numel == {_OUT_CHANNELS}"],
    usual="all(p >= 0 for p in outputPadding)",
    shapes=_OUT_SHAPE,
    work=f"{_work('out', 'x')} if transposed else {_work('x', 'out')}",
    blocked=True,  # TransConvolutionWeight prepares a weight for it
    computes=_PADDING_FITS,
)
_convolution(
    "ConvolutionBackward",
    f"grad x weight biasSizes?:ints {_OPTIONS} outputMask:bools cubeMathType:int >gradInput? >gradWeight? >gradBias?",
    _backward,
    rules=[
        *_RULES,
        _NEEDS_OUTPUT_PADDING,
        f"grad.shape == {_OUT_SHAPE}",
        *mask_rules(gradInput="x.shape", gradWeight="weight.shape", gradBias=f"({_OUT_CHANNELS},)"),
    ],
    work=f"{_work('grad', 'x')} if transposed else {_work('x', 'grad')}",
    computes=_PADDING_FITS,
)
_convolution(
    "ConvDepthwise2d",
    "x weight kernel:ints bias? stride:ints padding:ints dilation:ints >out cubeMathType:int",
    lambda x, weight, _kernel, bias, stride, padding, dilation, mode, *, call: _forward(
        x, weight, bias, stride, padding, dilation, False, None, x.shape[1], mode, call=call
    ),
    rules=[
        "x.rank == 4",
        "weight.rank == 4",
        *(f"len({name}) in (1, 2)" for name in ("stride", "padding", "dilation")),
        *_STEPS,
        "x.shape[1] >= 1",
        "weight.shape[0] % x.shape[1] == 0",
        "weight.shape[1] == 1",
        "kernel == weight.shape[2:]",
        "bias.numel == weight.shape[0]",
        f"x.numel == 0 or min(slid({_WINDOW})) >= 1",
    ],
    shapes=f"(x.shape[0], weight.shape[0]) + slid({_WINDOW})",
    work=_work("x", "out"),
    computes=_PADDING_FITS,
)


def _dense(weight: Any) -> Any:
    """Unlike `contiguous`, this also resets the strides of axes of one, on which torch's gradient trips."""
    return weight.clone(memory_format=torch.contiguous_format)


def _time_first(pad: int) -> Callable[[Any, Any], Any]:
    """Tensors are [time, batch, channels] and the weight [taps, in, out], as in the pages' formulas."""
    return lambda x, weight: F.conv1d(x.permute(1, 2, 0), _dense(weight.permute(2, 1, 0)), padding=pad).permute(2, 0, 1)


_TIME_FIRST_SHAPE = "(x.shape[0] + 2 * pad - weight.shape[0] + 1, x.shape[1], weight.shape[2])"
_TIME_FIRST_WORK = "(x.shape[0] + 2 * pad) * x.shape[1] * prod(weight.shape[:2]) // 4"
_TIME_FIRST_RULES = [
    "x.rank == 3",
    "weight.rank == 3",
    "weight.shape[1] == x.shape[2]",
    "bias.shape == (weight.shape[2],)",
    "pad >= 0",
    "weight.shape[0] <= x.shape[0] + 2 * pad + 1",
]
_convolution(
    "ConvTbc",
    "x weight bias pad:int >out cubeMathType:int",
    lambda x, weight, bias, pad, _, *, call: _biased(_time_first(pad), x, weight, bias, 2, call),
    rules=_TIME_FIRST_RULES,
    shapes=_TIME_FIRST_SHAPE,
    work=_TIME_FIRST_WORK,
)
_convolution(
    "ConvTbcBackward",
    "grad x weight bias pad:int cubeMathType:int >gradInput >gradWeight >gradBias",
    lambda grad, x, weight, _bias, pad, _: _gradients(_time_first(pad), grad, x, weight, 2),
    rules=[*_TIME_FIRST_RULES, f"grad.shape == {_TIME_FIRST_SHAPE}"],
    shapes={"gradInput": "x.shape", "gradWeight": "weight.shape", "gradBias": "bias.shape"},
    work=_TIME_FIRST_WORK,
)


def _columns(x: Any, *window: Any) -> Any:
    """torch unfolds only floats, so it unfolds the positions, counted from 1 to tell them from the padding."""
    positions = torch.arange(1, x.numel() + 1, dtype=torch.float64).reshape(x.shape)
    return torch.cat([x.new_zeros(1), x.flatten()]).numpy()[F.unfold(positions, *window).long().numpy()]


_UNFOLDING = "kernel:ints dilation:ints padding:ints stride:ints"
_UNFOLDING_RULES = [
    *(f"len({name}) == 2" for name in ("kernel", "dilation", "padding", "stride")),
    "all(k >= 1 for k in kernel)",
    *_STEPS,
]
torch_op(
    "Im2col",
    f"x {_UNFOLDING} >out",
    _columns,
    rules=[
        "x.rank in (3, 4)",
        "all(size >= 1 for size in x.shape[-3:])",
        *_UNFOLDING_RULES,
        "min(slid(x.shape[-2:], kernel, stride, padding, dilation)) >= 1",
    ],
    shapes="x.shape[:-3] + (x.shape[-3] * prod(kernel), prod(slid(x.shape[-2:], kernel, stride, padding, dilation)))",
    tolerance=MOVED,
)
torch_op(
    "Im2colBackward",
    f"grad size:ints {_UNFOLDING} >out",
    lambda *arguments: F.fold(*arguments),
    rules=[
        "grad.rank in (2, 3)",
        "len(size) == 2",
        "all(s >= 1 for s in size)",
        *_UNFOLDING_RULES,
        "min(slid(size, kernel, stride, padding, dilation)) >= 1",
        "grad.shape[-2] % prod(kernel) == 0",
        "grad.shape[-1] == prod(slid(size, kernel, stride, padding, dilation))",
    ],
    shapes="grad.shape[:-2] + (grad.shape[-2] // prod(kernel),) + size",
    tolerance=SCATTERED,
    styles=data.SMALL,
)
