"""Arithmetic on two or three operands, element by element, with its scalar and in-place forms."""

from functools import reduce
from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.acl.call import Tensor
from aclprobe.operators import EXACT, ROUNDED, Loose, NamedCall, data, elementwise, op
from aclprobe.operators.operands import INEXACT, cast
from aclprobe.operators.tolerance import FLOAT32_NOISE

TENSORS = "self other >out"
WITH_SCALAR = "self other:scalar >out"
OF_SCALAR = "self:scalar other >out"
DIVISOR = {"other": data.mostly(data.NONZERO)}
EXPONENT = data.OrNonFinite(data.between(-3, 3))
# Where torch and the pages' formulas differ on inf.
EITHER_WAY: dict[str, Any] = {"nonfinite": "contained"}
# For operators whose pages say that integers pass through float32.
MODEST = {"self": data.small_integers}


def scaled(x: Array, factor: Any) -> Array:
    """The factor takes no part in promotion, except that a fraction lifts an integer."""
    if factor == 1:
        return x
    if x.dtype in INEXACT or isinstance(factor, complex) or factor % 1 != 0:
        product: Array = x * factor
        return product
    return x * cast(np.asarray(factor), x.dtype)


def add(x: Array, y: Array, alpha: Any = 1) -> Array:
    total: Array = x + scaled(y, alpha)
    return total


def subtract(x: Array, y: Array, alpha: Any = 1) -> Array:
    difference: Array = x - scaled(y, alpha)
    return difference


def add_product(x: Array, first: Array, second: Array, value: Any) -> Array:
    return add(x, first * second, value)


def add_quotient(x: Array, first: Array, second: Array, value: Any) -> Array:
    return add(x, first / second, value)


def lerp(start: Array, end: Array, weight: Array) -> Array:
    between: Array = start + weight * (end - start)
    return between


def _undefined_quotient(x: Array, y: Array) -> Array:
    """Integers divided by zero or overflowing, and floats on which torch and the pages' formulas differ."""
    if x.dtype not in INEXACT:
        undefined: Array = (y == 0) | ((y == -1) & (x == np.iinfo(x.dtype).min))
        return undefined
    return ~(np.isfinite(x) & np.isfinite(y) & (np.abs(x / y) < 2.0**100))


def rounded_quotient(x: Array, y: Array, floor: bool) -> Loose:
    if x.dtype in INEXACT:
        quotient = np.floor(x / y) if floor else np.trunc(x / y)
    else:
        quotient = x // y if floor else (x - np.fmod(x, y)) // y
    return Loose(quotient, lambda: _undefined_quotient(x, y))


def divide_by_mode(x: Array, y: Array, mode: int) -> Any:
    return rounded_quotient(x, y, floor=mode == 2) if mode else x / y


def remainder_by(function: Any) -> Any:
    def remainder(x: Array, y: Array) -> Loose:
        # A device subtracts a multiple of y, and so keeps only the digits that x has.
        noise = FLOAT32_NOISE if x.dtype in INEXACT else 0
        return Loose(function(x, y), lambda: np.where(_undefined_quotient(x, y), np.inf, np.abs(x * noise)))

    return remainder


def modest_divisor(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """A remainder may be nearly as large as its divisor, and the pages vouch for integers up to 2**24."""
    return (data.small_integers if draw.style == "extreme" else DIVISOR["other"])(draw, tensor, call)


def _inexact_power(x: Array, y: Array) -> Any:
    """NumPy is many times slower on a negative base, so one whole exponent gets the sign afterwards."""
    if x.dtype not in (np.float32, np.float64) or np.ndim(y) or not float(y).is_integer():
        return np.power(x, y)
    size = np.power(np.abs(x), y)
    return np.copysign(size, x) if y % 2 else size


def power(x: Array, y: Array) -> Any:
    if x.dtype in INEXACT:
        return Loose(
            _inexact_power(x, y), lambda: ~(np.isfinite(x) & np.isfinite(y)) | ((x == 0) & (x.dtype.kind == "c"))
        )
    result = np.where(y >= 0, np.power(x, np.maximum(y, 0)), np.where(np.abs(x) == 1, np.power(x, y & 1), 0))
    return Loose(result, lambda: ~(np.abs(np.power(x * 1.0, y * 1.0)) < 2.0**24))


def times_log(log: Any) -> Any:
    """0 times any logarithm is 0, except that NaN stays NaN. The pages' formulas leave 0 * inf open."""
    return lambda x, y: Loose(
        np.where((x == 0) & (y == y), 0, x * log(y)), lambda: (x == 0) & (y == y) & ~np.isfinite(log(y))
    )


def log_add(function: Any) -> Any:
    """The pages' formula subtracts the operands, which makes NaN of two equal infinities."""
    return lambda x, y: Loose(function(x, y), lambda: np.isinf(x) & (x == y))


def angle_of(y: Array, x: Array) -> Loose:
    return Loose(np.arctan2(y, x), lambda: (y == 0) & (x == 0))  # the page's formula is 0 / 0 there


def clamp(x: Array, low: Array | None, high: Array | None) -> Any:
    """With crossed bounds, upstream's kernel and torch give the upper one, and the pages' formula the lower one."""
    if low is None or high is None:
        return np.maximum(x, low) if low is not None else x if high is None else np.minimum(x, high)

    def either_bound() -> Array:
        gap = np.where(np.abs(low * 1.0) < 6e4, np.abs(low * 1.0 - high) + np.abs(low * 2.0**-7), np.inf)
        return np.where((low <= high) | (x != x), 0, gap)

    return Loose(np.minimum(np.maximum(x, low), high), either_bound)


def scale_axes(x: Array, factor: Array, bias: Array | None, axis: int, *_: Any) -> Array:
    shape = factor.shape + (1,) * (x.ndim - axis % max(x.ndim, 1) - factor.ndim)
    result: Array = x * factor.reshape(shape) + (0 if bias is None else bias.reshape(shape))
    return result


def update_loss_scale(scale: Array, steps: Array, overflowed: Array, *options: Any) -> tuple[Any, Any]:
    growth, backoff, interval = options
    due, grown = steps.astype(np.int64) + 1 == interval, scale * growth
    kept = np.where(due & np.isfinite(grown.astype(np.float32)), grown, scale)
    updated = np.where(overflowed != 0, scale * backoff, kept)
    return Loose(updated, np.abs(grown) > 6e4), np.where((overflowed != 0) | due, 0, steps + 1)


def forms(tensor_name: str, scalar_name: str, function: Any, extra: str = "", **options: Any) -> None:
    """An operator on two tensors and on a tensor and a scalar, each in place too."""
    options.setdefault("inplace", True)
    makers, scalar_makers = options.pop("data", {}), options.pop("scalar_data", {})
    elementwise(tensor_name, f"self other {extra} >out", function, data=makers, **options)
    scalar_makers = {name: maker for name, maker in makers.items() if name != "other"} | scalar_makers
    elementwise(scalar_name, f"self other:scalar {extra} >out", function, data=scalar_makers, **options)


SCALED: dict[str, Any] = {"raw": "alpha", "tolerance": ROUNDED}
forms("Add", "Adds", add, "alpha:scalar", scalar_data=MODEST, **SCALED)
forms("Sub", "Subs", subtract, "alpha:scalar", scalar_data=MODEST, **SCALED)
forms("Rsub", "Rsubs", lambda x, y, alpha: subtract(y, x, alpha), "alpha:scalar", inplace=False, **SCALED)
elementwise("AddV3", "self:scalar other alpha:scalar >out", add, inplace=True, **SCALED)
forms("Mul", "Muls", np.multiply, scalar_data=MODEST)
forms("Div", "Divs", np.true_divide, floating=True, data=DIVISOR)

STEPPED: dict[str, Any] = {"tolerance": ROUNDED, "data": DIVISOR | MODEST, **EITHER_WAY}
forms(
    "DivMod",
    "DivMods",
    divide_by_mode,
    "mode:int",
    rules=["mode in (0, 1, 2)", "mode == 0 or not (is_complex(self) or is_complex(other))"],
    **STEPPED,
)
forms("FloorDivide", "FloorDivides", lambda x, y: rounded_quotient(x, y, floor=True), **STEPPED)
forms("FmodTensor", "FmodScalar", remainder_by(np.fmod), **STEPPED)
REMAINDERS: dict[str, Any] = {
    "tolerance": ROUNDED,
    "data": {"other": data.OrNonFinite(modest_divisor)} | MODEST,
    **EITHER_WAY,
}
forms("RemainderTensorTensor", "RemainderTensorScalar", remainder_by(np.remainder), **REMAINDERS)
elementwise("RemainderScalarTensor", OF_SCALAR, remainder_by(np.remainder), **REMAINDERS)

forms(
    "PowTensorTensor",
    "PowTensorScalar",
    power,
    data={"self": data.mostly(data.POSITIVE), "other": EXPONENT},
    **EITHER_WAY,
)
elementwise("PowScalarTensor", OF_SCALAR, power, data={"other": EXPONENT}, **EITHER_WAY)

LOGGED: dict[str, Any] = {"floating": True, "data": {"other": data.mostly(data.POSITIVE)}, "tolerance": ROUNDED}
forms("XLogYTensor", "XLogYScalarOther", times_log(np.log), **LOGGED)
elementwise("XLogYScalarSelf", OF_SCALAR, times_log(np.log), **LOGGED)
elementwise("Xlog1py", TENSORS, times_log(np.log1p), **LOGGED)
elementwise("LogAddExp", TENSORS, log_add(np.logaddexp), floating=True)
elementwise("LogAddExp2", TENSORS, log_add(np.logaddexp2), floating=True)
elementwise("Atan2", TENSORS, angle_of, floating=True, inplace=True, styles=data.MODERATE)
elementwise("Gcd", TENSORS, np.gcd, tolerance=EXACT, styles=data.MODERATE)
elementwise("Complex", TENSORS, lambda real, imag: real + 1j * imag, tolerance=EXACT, styles=data.MODERATE)
elementwise("Polar", TENSORS, lambda size, angle: size * np.exp(1j * angle), styles=data.SMALL)

# Which of their intermediates overflows first depends on the order in which a device takes the factors.
THREE_STEPS: dict[str, Any] = {"tolerance": ROUNDED, "styles": data.SMALL, "inplace": True}
FACTORS = "self first second value:scalar >out"
elementwise("Addcmul", FACTORS, add_product, raw="value", **THREE_STEPS)
elementwise("Addcdiv", FACTORS, add_quotient, raw="value", floating=True, data={"second": data.NONZERO}, **THREE_STEPS)
elementwise("Lerp", "self end weight >out", lerp, **THREE_STEPS)
elementwise("Lerps", "self end weight:scalar >out", lerp, **THREE_STEPS)
elementwise(
    "MaskedScale",
    "self mask scale:float >out",
    lambda x, mask, scale: x * mask * scale,
    data={"mask": data.indices(2)},
    styles=data.MODERATE,
)

op(
    "Scale",
    "self factor bias? axis:int axes:int fromBlob:bool >out",
    scale_axes,
    shapes="self.shape",
    rules=[
        "is_axis(axis, self.rank)",
        "factor.numel == 1 or factor.shape == self.shape[wrap(axis, self.rank) :][: factor.rank]",
        "bias.shape == factor.shape",
    ],
    usual="not fromBlob or factor.shape == (self.shape[wrap(axis, self.rank) :][: axes if axes >= 0 else 8] or (1,))",
    promotes=True,
    tolerance=ROUNDED,
    styles=data.SMALL,
)
op(
    "AmpUpdateScale",
    "scale steps overflowed growth:float backoff:float interval:int >newScale >newSteps",
    update_loss_scale,
    rules=[f"{name}.numel == 1" for name in ("scale", "steps", "overflowed", "newScale", "newSteps")],
    data={
        "scale": data.POSITIVE,
        "steps": lambda draw, _, call: min(max(call.interval - 1 - draw.seed % 2, 0), 1000),
        "overflowed": data.indices(2),
    },
)

elementwise("Heaviside", TENSORS, lambda x, y: Loose(np.where(x == 0, y, x > 0), lambda: x != x), tolerance=EXACT)
elementwise("Maximum", TENSORS, np.maximum, tolerance=EXACT)
elementwise("Minimum", TENSORS, np.minimum, tolerance=EXACT)
elementwise("ClampMinTensor", TENSORS, np.maximum, tolerance=EXACT, inplace=True)
elementwise("ClampMin", WITH_SCALAR, np.maximum, tolerance=EXACT)
forms("ClampMaxTensor", "ClampMax", np.minimum, tolerance=EXACT)
BOUNDED: dict[str, Any] = {"tolerance": EXACT, "rules": "count(bound is None for bound in (low, high)) < 2"}
elementwise("Clamp", "self low?:scalar high?:scalar >out", clamp, **BOUNDED)
elementwise("ClampTensor", "self low? high? >out", clamp, **BOUNDED)

for name, function, tolerance in (
    (("AddN", "Sum"), lambda tensors: reduce(np.add, tensors), ROUNDED),
    ("MaxN", lambda tensors: reduce(np.maximum, tensors), EXACT),
    ("MinN", lambda tensors: reduce(np.minimum, tensors), EXACT),
):
    op(
        name,
        "tensors:tensors >out",
        function,
        shapes="broadcast_all([member.shape for member in tensors])",
        rules=["len(tensors) >= 1", "all_broadcastable([member.shape for member in tensors])"],
        tolerance=tolerance._replace(terms=not tolerance.exact),
        styles=data.STYLES if tolerance.exact else data.SMALL,
        promotes=True,
    )
