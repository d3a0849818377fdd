"""Faulty kernels. Each takes the sound plan, the position of the mistreated argument, a variant and the views."""

import threading
from collections.abc import Callable

import numpy as np

from aclprobe.acl.arrays import NUMPY_DTYPES, Array
from aclprobe.acl.call import Tensor
from aclprobe.acl.shapes import contiguous_strides
from aclprobe.operators import Values
from aclprobe.operators.compare.margins import values_of
from aclprobe.operators.operands import INEXACT, cast
from aclprobe.targets.arena import BLOCK, Arena
from aclprobe.targets.reference import PreparedCall

_PARTIAL_SUMS = 8
_COUNTER = 1 << 16


def _view(arrays: Values, position: int) -> Array | None:
    """The argument, or the last member of a list; None if there are no elements to mistreat."""
    view = arrays[position][-1] if type(arrays[position]) is list else arrays[position]
    return view if view is not None and view.size else None


def _tensor(plan: PreparedCall, position: int) -> Tensor:
    argument = plan.call.args[position]
    return argument[-1] if type(argument) is tuple else argument


def _replaced(arrays: Values, position: int, change: Callable[[Array], Array]) -> Values:
    view = _view(arrays, position)
    if view is None:
        return arrays
    changed = [*arrays[position][:-1], change(view)] if type(arrays[position]) is list else change(view)
    return [*arrays[:position], changed, *arrays[position + 1 :]]


def _place(view: Array) -> int:
    """Where a view starts in the arena."""
    return view.ctypes.data - np.frombuffer(view.base, np.uint8).ctypes.data


def _leave_unwritten(plan: PreparedCall, arrays: Values, view: Array, unwritten: Array) -> None:
    before = view.copy()
    plan.compute_into(arrays)
    np.copyto(view, before, where=unwritten.reshape(view.shape))


def drop_tail(plan: PreparedCall, position: int, way: str, arrays: Values) -> None:
    """`way` is "element", or the bytes in a block; with "row", each row loses its remainder."""
    if (view := _view(arrays, position)) is None:
        return plan.compute_into(arrays)
    length = view.shape[-1] if "row" in way and view.ndim else view.size
    tail = 1 if way == "element" else length % max(int(way.split()[0]) // view.itemsize, 1)
    return _leave_unwritten(plan, arrays, view, np.arange(view.size) % length >= length - tail)


def ignore_strides(plan: PreparedCall, position: int, way: str, arrays: Values) -> None:
    def dense(view: Array) -> Array:
        strides = [stride * view.itemsize for stride in contiguous_strides(view.shape)]
        return np.ndarray(view.shape, view.dtype, view.base, _place(view), strides)

    plan.compute_into(_replaced(arrays, position, dense))


def ignore_offset(plan: PreparedCall, position: int, way: str, arrays: Values) -> None:
    def from_start(view: Array) -> Array:
        start = _place(view) - _tensor(plan, position).offset * view.itemsize
        return np.ndarray(view.shape, view.dtype, view.base, start, view.strides)

    plan.compute_into(_replaced(arrays, position, from_start))


def overflow(plan: PreparedCall, position: int, way: str, arrays: Values) -> None:
    """An input passes through the range of FLOAT16, or an integer of half its width; or a 16-bit count wraps."""

    def narrowed(view: Array) -> Array:
        if view.dtype.kind in "iu" and view.itemsize > 2:
            return view.astype(f"{view.dtype.kind}{view.itemsize // 2}").astype(view.dtype)
        if view.dtype not in INEXACT or view.dtype.kind == "c":
            return view
        wide = view.astype(np.float64)
        return cast(np.where(np.abs(wide) > 65504, np.copysign(np.inf, wide), wide), view.dtype)

    if way == "count" and (view := _view(arrays, position)) is not None:
        return _leave_unwritten(plan, arrays, view, np.arange(view.size) >= view.size % _COUNTER)
    return plan.compute_into(_replaced(arrays, position, narrowed))


def lose_precision(plan: PreparedCall, position: int, way: str, arrays: Values) -> None:
    """The "operand" or the "accumulator" is kept in FLOAT16 or BF16."""
    view, (place, dtype) = _view(arrays, position), way.split()
    if view is None or view.dtype not in INEXACT or view.dtype.kind == "c":
        return plan.compute_into(arrays)

    def rounded(values: Array) -> Array:
        with np.errstate(all="ignore"):
            narrow = cast(cast(values, NUMPY_DTYPES[dtype]), values.dtype)
        return np.where(np.isfinite(narrow), narrow, values)  # overflow is another kind

    if place == "operand":
        return plan.compute_into(_replaced(arrays, position, rounded))
    errors = _accumulation_errors(plan, position, arrays, rounded)
    results = plan.compute(arrays)
    for (at, member, _), error in zip(plan.definition.evaluator.outputs(plan.call), errors, strict=True):
        result = results[at]
        if member is None and error is not None and result.dtype in INEXACT and result.size == error.size:
            results[at] = cast(
                result.astype(np.result_type(error, np.float64)) + error.reshape(result.shape), result.dtype
            )
    return plan.definition.store(plan.call, results, arrays)


def _accumulation_errors(
    plan: PreparedCall, position: int, arrays: Values, rounded: Callable[[Array], Array]
) -> list[Array | None]:
    """A sum is split by dealing one input's elements out, and the parts are added with a rounding after each."""
    view = _view(arrays, position)
    hands = np.random.default_rng(0).integers(_PARTIAL_SUMS, size=view.shape)

    def part(hand: int) -> list[Array | None]:
        dealt = _replaced(arrays, position, lambda view: np.where(hands == hand, view, np.zeros((), view.dtype)))
        return [
            None if one is None else values_of(one) for one in plan.definition.evaluator(plan.call, dealt, "device")
        ]

    errors: list[Array | None] = []
    with np.errstate(all="ignore"):
        for bias, *parts in zip(*map(part, range(-1, _PARTIAL_SUMS)), strict=True):
            if bias is None or bias.dtype.kind != "f":
                errors.append(None)
                continue
            exact = narrow = bias
            for values in parts:
                exact, narrow = exact + (values - bias), rounded(np.asarray(narrow + (values - bias)))
            errors.append(np.nan_to_num(np.asarray(narrow - exact), posinf=0, neginf=0))
    return errors


def take_wrong_axis(plan: PreparedCall, position: int, way: str, arrays: Values) -> None:
    """It walks the neighbour of the axis that the parameter `way` names. With none, it confuses the last two."""
    view = _view(arrays, position)
    named = plan.call.args[plan.contract.position(way)] if way else -1
    axis = named[0] if type(named) is tuple and named else named
    if view is None or view.ndim < 2 or type(axis) is not int:
        return plan.compute_into(arrays)
    axes = axis % view.ndim, (axis - 1) % view.ndim
    swapped = view.swapaxes(*axes)
    results = plan.compute(_replaced(arrays, position, lambda view: swapped.reshape(view.shape)))
    for at, result in enumerate(results):
        if type(result) is np.ndarray and result.shape == view.shape:
            results[at] = result.reshape(swapped.shape).swapaxes(*axes)
    return plan.definition.store(plan.call, results, arrays)


def write_past_end(plan: PreparedCall, position: int, way: str, arrays: Values) -> None:
    """Zeros from the end of the storage on: over its padding, which is allowed, and one "element" or "block" more."""
    plan.compute_into(arrays)
    if (view := _view(arrays, position)) is not None:
        slots = Arena(plan.contract, plan.call).slots
        slot = [slot for slot in slots if slot.position == position][-1]
        end = _place(view) + slot.stop - slot.touched.start
        count = slot.padding.stop - slot.stop + (view.itemsize if way == "element" else BLOCK)
        view.base[end : end + count] = bytes(count)


def clobber_input(plan: PreparedCall, position: int, way: str, arrays: Values) -> None:
    """It uses an input's first elements as scratch space."""
    plan.compute_into(arrays)
    if (view := _view(arrays, position)) is not None:
        view.flat[:8] = np.zeros((), view.dtype)


def hang(plan: PreparedCall, position: int, way: str, arrays: Values) -> None:
    threading.Event().wait()


KERNEL_FAULTS = {
    "dropped-tail": drop_tail,
    "ignored-strides": ignore_strides,
    "ignored-offset": ignore_offset,
    "overflow": overflow,
    "low-precision": lose_precision,
    "wrong-axis": take_wrong_axis,
    "write-past-end": write_past_end,
    "clobbered-input": clobber_input,
    "hang": hang,
}
