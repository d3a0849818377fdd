"""The contents of a call's input tensors."""

from typing import Any

import numpy as np

from aclprobe.acl.arrays import NUMPY_DTYPES, Array
from aclprobe.acl.call import STYLES, Call, Recipe, Tensor
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.acl.socs import SATURATING_SOCS
from aclprobe.acl.storage import byte_size
from aclprobe.messages import Message
from aclprobe.operators.data import Draw, Maker, OrNonFinite, constant
from aclprobe.operators.declare import Spec
from aclprobe.operators.evaluation import DefinitionError, python_error
from aclprobe.operators.magnified import FACTOR, WIDE_DTYPES, magnified_position
from aclprobe.operators.operands import Values, cast_to
from aclprobe.operators.pools import spoilt, styled_pool, take
from aclprobe.operators.signature import NamedCall
from aclprobe.operators.tolerance import HOLDING_NON_FINITE
from aclprobe.rules.language import NOT_APPLICABLE

_WEIGHTS = {"counting": 0, "plain": 6, "ties": 2, "positive": 3, "large": 3, "extreme": 2, "nonfinite": 1}
_MASK = (1 << 64) - 1


def _mixed(seed: int) -> int:
    """Neighbouring seeds give unrelated numbers, and 0 gives 0."""
    seed = seed * 0x9E3779B97F4A7C15 & _MASK
    return ((seed ^ seed >> 32) * 0xBF58476D1CE4E5B9 & _MASK) >> 24


class InputMaker:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._inputs = [
            (position, param.name, constant(0) if param.name in spec.opaque else spec.data.get(param.name))
            for position, param in enumerate(spec.params)
            if param.kind in TENSOR_KINDS and param.direction != "out"
        ]
        self._magnified = magnified_position(spec)
        self._allowed = frozenset(spec.styles if self._magnified is None else (*spec.styles, "large"))
        # Siblings that allow the same style pick it for the same seed, so that they get the same inputs.
        self._fallback = fallback = "plain" if "plain" in spec.styles else spec.styles[0]
        # A few inf or NaN in one call show less than many, so they also get the turns of the largest numbers.
        instead = {"extreme": "nonfinite"} if "nonfinite" in self._allowed else {}
        styles = [style if style in self._allowed else instead.get(style, fallback) for style in _WEIGHTS]
        self._wheel = [style for style, weight in zip(styles, _WEIGHTS.values(), strict=True) for _ in range(weight)]

    def style(self, seed: int, soc: str, wanted: str | None = None) -> str:
        style = wanted if wanted in self._allowed else self._wheel[_mixed(seed) % len(self._wheel)]
        return "plain" if style == "nonfinite" and soc in SATURATING_SOCS else style or STYLES[0]

    def __call__(self, call: Call, legal: bool = False) -> Values:
        values: Values = [None] * len(call.args)
        style = self.style(call.seed, call.soc)
        named = NamedCall(self._spec.params, call, self._spec.aliases) if self._spec.data or self._spec.opaque else None
        made: dict[str, Any] = {}
        for number, (position, name, maker) in enumerate(self._inputs):
            argument = call.args[position]
            seed = call.seed + 7919 * (number + 1)
            # For half of the seeds only the first input is large: other large inputs can hide an error in it.
            if number and style == "large" and call.seed & 1:
                style = self._fallback
            if type(argument) is Tensor:
                values[position] = self._tensor(position, argument, call, seed, style, maker, named, made, legal)
            elif argument is not None:
                made[name] = values[position] = members = []
                for member in argument:
                    seed += 104729
                    members.append(
                        member and self._tensor(position, member, call, seed, style, maker, named, made, legal)
                    )
            made[name] = values[position]
        # Last of all, so that what a maker derives from an earlier input, such as a saved mean, stays valid.
        for number, (position, _, maker) in enumerate(self._inputs):
            if isinstance(maker, OrNonFinite) or (maker is None and self._spec.nonfinite != "exact"):
                seed = call.seed + 7919 * (number + 1)
                values[position] = self._spoilt(values[position], call.args[position], call, seed)
        return values

    def _spoilt(self, values: Any, argument: Any, call: Call, seed: int) -> Any:
        """In the style `nonfinite`, with a few inf or NaN. Many would leave no finite result of a sum."""
        if type(values) is list:
            pairs = enumerate(zip(values, argument, strict=True))
            return [self._spoilt(*pair, call, seed + 104729 * member) for member, pair in pairs]
        if values is None or argument.dtype not in HOLDING_NON_FINITE or type(argument.data) is tuple:
            return values
        recipe = argument.data or Recipe(call.seed)
        if self.style(recipe.seed, call.soc, recipe.style) != "nonfinite" or not np.isfinite(values).all():
            return values
        choice = _mixed(recipe.seed + 1 if argument.data else seed)
        # Of several inputs, some stay finite: NaN in one can hide how another is read.
        return values if len(self._inputs) > 1 and choice % 3 == 0 else spoilt(values, choice // 3)

    def _tensor(
        self,
        position: int,
        tensor: Tensor,
        call: Call,
        seed: int,
        style: str,
        maker: Maker | None,
        named: NamedCall | None,
        made: dict[str, Any],
        legal: bool,
    ) -> Array:
        dtype = NUMPY_DTYPES.get(tensor.dtype)
        size = tensor.numel
        if size <= 0 or (tensor.shape and min(tensor.shape) < 0):
            return _empty(tensor.shape, dtype)
        if dtype is None:
            return np.zeros(byte_size(tensor.dtype, size), np.uint8)
        if tensor.data is not None:
            if not isinstance(tensor.data, Recipe):
                return _given(tensor, dtype)
            seed, style = tensor.data.seed, self.style(tensor.data.seed, call.soc, tensor.data.style)
        if style == "nonfinite" and self._spec.nonfinite != "exact":
            style = "plain"
        if style == "large" and self._magnified is not None:
            style = "plain"
            if position == self._magnified and tensor.dtype in WIDE_DTYPES:
                plain = take(styled_pool(style, tensor.dtype), _mixed(seed), tensor.shape, size)
                return np.asarray(plain * dtype.type(FACTOR))
        if maker is None or named is None:
            start = 0 if style == "counting" else _mixed(seed)
            return take(styled_pool(style, tensor.dtype), start, tensor.shape, size)
        try:
            with np.errstate(all="ignore"):
                values = cast_to(np.asarray(maker(Draw(_mixed(seed), style, made), tensor, named)), tensor.dtype)
            return np.array(
                values.reshape(tensor.shape) if values.size == size else np.broadcast_to(values, tensor.shape),
                order="C",
            )
        except NOT_APPLICABLE as error:
            if legal:
                raise self._failure(error) from error
            # The call breaks what the maker relies on, so no contents are valid.
            return np.zeros(tensor.shape, dtype)
        except (NameError, RuntimeError, AssertionError) as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> DefinitionError:
        spec = self._spec
        return DefinitionError(Message("definition.no_data", place=spec.place, api=spec.api, cause=python_error(error)))


def _empty(shape: tuple[int, ...], dtype: "np.dtype[Any] | None") -> Array:
    try:
        return np.zeros(shape, dtype or np.uint8)
    except ValueError:  # a negative or a vast size
        return np.zeros(0, dtype or np.uint8)


def _given(tensor: Tensor, dtype: "np.dtype[Any]") -> Array:
    with np.errstate(all="ignore"):
        try:
            values = np.array(tensor.data, dtype)
        except NOT_APPLICABLE:  # a value that the dtype cannot hold
            values = np.array(tensor.data, np.complex128)
        return np.resize(cast_to(values, tensor.dtype), tensor.shape)
