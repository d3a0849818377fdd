"""Padding, and its gradients. Amounts come in pairs, from the last axis backwards; a negative one crops."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import EXACT, MOVED, Loose, NamedCall, converted, data, op
from aclprobe.operators.families.common.layers import SCATTERED
from aclprobe.operators.families.common.taps import Taps, scattered
from aclprobe.operators.operands import cast

_SHAPE = "padded(self.shape, padding)"
_ROOM = f"all(size >= 0 for size in {_SHAPE})"


def _pad(x: Any, padding: Sequence[int], **how: Any) -> Any:
    pairs = list(zip(padding[::2], padding[1::2], strict=True))
    pairs = [(0, 0)] * (x.ndim - len(pairs)) + pairs[::-1]
    grown = np.pad(x, [(max(before, 0), max(after, 0)) for before, after in pairs], **how)
    return grown[tuple(slice(max(-before, 0), after if after < 0 else None) for before, after in pairs)]


def _unpad(grad: Any, x: Any, padding: Sequence[int], mode: str) -> Any:
    axes = range(-1, -1 - len(padding) // 2, -1)
    sources = [_pad(np.arange(x.shape[axis]), padding[2 * ~axis :][:2], mode=mode)[:, None] for axis in axes]
    return scattered(grad, axes, [Taps(x.shape[a], s, np.ones(s.shape)) for a, s in zip(axes, sources, strict=True)])


def _constant(x: Any, padding: Sequence[int], value: Any, *, call: NamedCall) -> Any:
    if not padding:
        return x
    # A float is left as it is, so that the comparison allows for its rounding and its overflow.
    result = _pad(x, padding, constant_values=cast(np.asarray(value), x.dtype))
    held = converted(value, call.self.dtype)
    # The library rounds to FLOAT4 on the host, and below 1 not to the nearest value.
    is_rounded = x.dtype.kind in "fc" and not call.self.dtype.startswith("FLOAT4")
    if np.isnan(held) == np.isnan(value) if is_rounded else held == value:
        return result
    return Loose(result, ~_pad(np.ones(x.shape, bool), padding))  # the dtype cannot hold the value


op(
    "ConstantPadNd",
    "self padding:ints value:scalar >out",
    _constant,
    rules=["len(padding) % 2 == 0", "len(padding) <= 2 * self.rank", _ROOM],
    shapes=_SHAPE,
    tolerance=EXACT,
)

for _forward, _backward, _axes, _mode in (
    ("ReflectionPad1d", "ReflectionPad1dBackward", 1, "reflect"),
    ("ReflectionPad2d", "ReflectionPad2dBackward", 2, "reflect"),
    ("ReflectionPad3d", "ReflectionPad3dBackward", 3, "reflect"),
    ("ReplicationPad1d", "ReplicationPad1dBackward", 1, "edge"),
    ("ReplicationPad2d", "ReplicationPad2dBackward", 2, "edge"),
    ("ReplicationPad3d", "ReplicationPad3dBackward", 3, "edge"),
    ("CircularPad2d", "CircularPad2dBackward", 2, "wrap"),
    ("CircularPad3d", "CircularPad3dBackward", 3, "wrap"),
):
    _rules = [f"self.rank >= {_axes}", f"len(padding) == {2 * _axes}"]
    _usual = []
    for _axis in range(_axes):
        _size = f"self.shape[{~_axis}]"
        _rules += [f"{_size} >= 1"]
        # The pages do not say whether a whole axis may be cropped away, nor what one side then repeats.
        _usual += [f"padding[{2 * _axis}] + padding[{2 * _axis + 1}] + {_size} >= 1"]
        _usual += [f"padding[{2 * _axis + side}] > -{1 if _mode == 'wrap' else _size}" for side in (0, 1)]
        if _mode != "edge":
            _bound = "<" if _mode == "reflect" else "<="
            _rules += [f"padding[{2 * _axis + side}] {_bound} {_size}" for side in (0, 1)]
    op(
        _forward,
        "self padding:ints >out",
        partial(_pad, mode=_mode),
        rules=_rules,
        usual=_usual,
        shapes=_SHAPE,
        complete_rules=True,
        tolerance=MOVED,
    )
    op(
        _backward,
        "grad self padding:ints >out",
        partial(_unpad, mode=_mode),
        rules=[*_rules, f"grad.shape == {_SHAPE}"],
        usual=_usual,
        shapes="self.shape",
        complete_rules=True,
        tolerance=SCATTERED,
        styles=data.SMALL,
    )
