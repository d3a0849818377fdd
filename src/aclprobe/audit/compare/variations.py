"""Variations of a legal call. Each changes one thing, alone or with the arguments that shared it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from math import isfinite
from typing import Any

from msgspec.structs import replace

from aclprobe.acl.call import Argument, Call, Scalar, Tensor, tensors_of
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.formats import IMPLIED_RANK
from aclprobe.acl.kinds import INTEGER_KINDS, POINTER_KINDS, TENSOR_KINDS, UNSIGNED_KINDS
from aclprobe.acl.storage import dense_tensor, with_format
from aclprobe.contract.judge import Judge
from aclprobe.rules.language import params_in
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.program import Program
from aclprobe.source.symbolic.terms import SymbolicTerm, Value

COMMON_DTYPES = ("FLOAT", "FLOAT16", "BF16", "DOUBLE", "INT32", "INT64", "INT8", "BOOL")
MAX_BOUNDS = 6
ArgumentChange = Callable[[Any], Any]


def _everywhere(argument: Argument, change: ArgumentChange) -> Argument:
    if type(argument) is tuple:
        return tuple([_everywhere(member, change) for member in argument])
    return change(argument) if type(argument) in (Tensor, Scalar) else argument


def _sample(argument: Argument) -> Any:
    first = argument[0] if type(argument) is tuple and argument else argument
    return first if type(first) in (Tensor, Scalar) else None


def _constants(value: Value, found: list[Value], depth: int = 5) -> None:
    if type(value) is SymbolicTerm and depth and value.op not in ("param", "opaque", "variable", "unsigned"):
        for arg in value.args[: 1 if value.op == "index" else None]:
            _constants(arg, found, depth - 1)
    elif type(value) is tuple:
        for member in value:
            _constants(member, found, depth)
    elif type(value) is not SymbolicTerm:
        found.append(value)


def numbers_in(value: Value) -> list[float]:
    found: list[Value] = []
    _constants(value, found)
    return [each for each in found if type(each) in (int, float) and abs(each) < 1 << 62]


class Hints:
    """The dtypes, numbers and words that the page or the code mentions with each parameter."""

    def __init__(self, judge: Judge, program: Program) -> None:
        params = judge.contract.params
        self.dtypes: list[dict[str, None]] = [dict.fromkeys(COMMON_DTYPES) for _ in params]
        self.numbers: list[dict[float, None]] = [{} for _ in params]
        self.words: list[dict[str, None]] = [{} for _ in params]
        for rule in judge.rules:
            numbers = [each for each in rule.expression.constants if type(each) in (int, float) and isfinite(each)]
            for name in params_in(rule.holds, params):
                self._add(judge.contract.position(name), rule.expression.dtypes, numbers)
        for check in (*(each.check for each in program.exits), *program.ignored):
            found: list[Value] = []
            _constants(check.own, found)
            dtypes = [each.name for each in found if getattr(each, "name", None) in DTYPES]
            numbers = numbers_in(check.own)
            for position in range(len(params)) if found else ():
                if terms.reads(check.own) & terms.param_mask(position):
                    self._add(position, dtypes, numbers)
                    self.words[position] |= dict.fromkeys(each for each in found if type(each) is str)

    def _add(self, position: int, dtypes: Iterable[str], numbers: Iterable[float]) -> None:
        self.dtypes[position] |= dict.fromkeys(dtypes)
        self.numbers[position] |= dict.fromkeys(numbers)

    def near_bounds(self, position: int) -> list[float]:
        bounds = list(self.numbers[position])[:MAX_BOUNDS]
        return list(dict.fromkeys([bound + step for bound in bounds for step in (1, -1, 0)] + [-1, 0, 1, 100, -100]))


class Variations:
    def __init__(self, judge: Judge, hints: Hints, call: Call) -> None:
        self.params = judge.contract.params
        self.hints = hints
        self.call = call
        self._seen = {call.args}

    def of(self, mask: int) -> Iterator[Call]:
        for position in terms.positions(mask):
            yield from self._calls(self._of(position, self.params[position].kind, _aspects(position, mask)))

    def unseen(self, calls: Iterable[Call]) -> Iterator[Call]:
        """These calls on this SoC, without those that have been given already."""
        return self._calls(call.args for call in calls)

    def _calls(self, arguments: Iterable[tuple[Argument, ...]]) -> Iterator[Call]:
        for args in arguments:
            if args not in self._seen:
                self._seen.add(args)
                yield Call(self.call.api, self.call.soc, args, self.call.seed)

    def retypings(self, mask: int) -> Iterator[Call]:
        """One dtype for all the arguments whose dtypes a check reads together."""
        group = terms.positions(mask & terms.aspects_mask("dtype"))
        for dtype in self.hints.dtypes[group[0]] if len(group) > 1 else ():
            yield replace(self.call, args=self._changed(group, partial(_retyped, dtype=dtype)))

    def repairs(self, mask: int) -> Iterator[Call]:
        """Changes to what a check reads that might satisfy it, without making anything empty."""
        tensors = list(self.call.tensors())
        for position in terms.positions(mask):
            param = self.params[position]
            aspects = _aspects(position, mask)
            for args in chain(self._borrowed(position, tensors, aspects), self._of(position, param.kind, aspects)):
                argument = args[position]
                if param.optional if argument is None else not any(0 in each.shape for each in tensors_of(argument)):
                    yield Call(self.call.api, self.call.soc, args, self.call.seed)

    def _borrowed(self, position: int, tensors: list[Tensor], aspects: Sequence[str]) -> Iterator[tuple[Argument, ...]]:
        """The argument with a shape or a size that the call has elsewhere."""
        argument = self.call.args[position]
        sizes = list(dict.fromkeys([1, *(size for tensor in tensors for size in tensor.shape), 2, 16, 32, 64]))[:12]
        if type(argument) is Tensor and "shape" in aspects:
            own = argument.shape
            shapes = [tensor.shape for tensor in tensors] + [(size,) for size in sizes]
            shapes += [(*own[:axis], size, *own[axis + 1 :]) for axis in range(len(own)) for size in sizes]
            yield from (self._with(position, _reshaped(argument, shape)) for shape in dict.fromkeys(shapes))
        elif self.params[position].kind == "int_array" and argument is not None:
            arrays = [tensor.shape[start:] for tensor in tensors for start in (0, 2)]
            arrays += [(value,) * count for value in (1, 0) for count in (len(argument), 1, 2, 3)]
            yield from (self._with(position, array) for array in dict.fromkeys(arrays))
        elif type(argument) is int:
            yield from (self._with(position, size) for size in sizes if size < 128)

    def _with(self, position: int, argument: Argument) -> tuple[Argument, ...]:
        return (*self.call.args[:position], argument, *self.call.args[position + 1 :])

    def _changed(self, positions: Sequence[int], change: ArgumentChange) -> tuple[Argument, ...]:
        args = list(self.call.args)
        for position in positions:
            args[position] = _everywhere(args[position], change)
        return tuple(args)

    def _groups(self, position: int, key: ArgumentChange) -> list[list[int]]:
        """The argument alone, and with the tensors that agree with it."""
        own = key(_sample(self.call.args[position]))
        samples = map(_sample, self.call.args)
        alike = [at for at, sample in enumerate(samples) if type(sample) is Tensor and key(sample) == own]
        return [[position], alike] if position in alike and len(alike) > 1 else [[position]]

    def _of(self, position: int, kind: str, aspects: Sequence[str]) -> Iterator[tuple[Argument, ...]]:
        argument = self.call.args[position]
        if argument is None:
            return
        if kind in POINTER_KINDS and "null" in aspects:
            yield self._with(position, None)
        if _sample(argument) is not None and "dtype" in aspects:
            for group in self._groups(position, lambda each: each.dtype):
                for dtype in self.hints.dtypes[position]:
                    yield self._changed(group, partial(_retyped, dtype=dtype))
        if kind in TENSOR_KINDS and (tensor := next(tensors_of(argument), None)):
            yield from self._formats(position, tensor) if "format" in aspects else ()
            yield from self._shapes(position, tensor) if "shape" in aspects else ()
        for value in self._values(position, kind, argument) if "value" in aspects else ():
            yield self._with(position, value)

    def _formats(self, position: int, tensor: Tensor) -> Iterator[tuple[Argument, ...]]:
        plain = [name for name, rank in IMPLIED_RANK.items() if rank == len(tensor.shape)][:2]
        for group in self._groups(position, lambda each: each.format):
            for name in ("FRACTAL_NZ", *(("ND", *plain) if tensor.format != "ND" else ())):
                yield self._changed(group, partial(with_format, format=name))

    def _shapes(self, position: int, tensor: Tensor) -> Iterator[tuple[Argument, ...]]:
        shape = tensor.shape
        bounds = [int(bound) for bound in self.hints.near_bounds(position) if 0 <= bound < 10]
        ranks = dict.fromkeys((len(shape) + 1, max(len(shape) - 1, 0), 9, 8, *bounds[:6], 0))
        for group in self._groups(position, lambda each: each.shape):
            for rank in ranks:
                changed = (*shape[:rank], *(1,) * (rank - len(shape)))
                yield self._changed(group, partial(_reshaped, shape=changed))
            for axis, size in list(enumerate(shape))[:5]:
                changed = (*shape[:axis], size + 1 + (size == 1), *shape[axis + 1 :])
                yield self._changed(group, partial(_reshaped, shape=changed))
        if shape:
            yield self._changed(group, lambda each: _reshaped(each, (0, *shape[1:])))

    def _values(self, position: int, kind: str, argument: Argument) -> Iterator[Argument]:
        bounds = self.hints.near_bounds(position)
        whole = list(dict.fromkeys(map(int, bounds)))
        if kind in INTEGER_KINDS:
            limit = {"int8": 1 << 7, "int32": 1 << 31, "uint32": 1 << 32}.get(kind, 1 << 63)
            yield from (value for value in whole if (0 if kind in UNSIGNED_KINDS else -limit) <= value < limit)
        elif kind in ("float", "double"):
            yield from map(float, bounds)
        elif kind == "bool":
            yield not argument
        elif kind == "string":
            yield from (*self.hints.words[position], "unlisted")
        elif kind == "dtype":
            yield from self.hints.dtypes[position]
        elif kind == "scalar" and argument.dtype in ("FLOAT", "FLOAT16", "BF16", "DOUBLE", "INT32", "INT64"):
            yield from (
                replace(argument, value=type(argument.value)(value)) for value in whole[:8] if abs(value) < 60000
            )
        elif type(argument) is tuple and argument:
            yield from (argument[:-1], (*argument, argument[-1]))
            if kind == "int_array":
                yield from ((*argument[:-1], value) for value in whole[:12])


def _aspects(position: int, mask: int) -> list[str]:
    return [aspect for aspect in terms.ASPECTS if mask & terms.param_mask(position, aspect)]


def _retyped(operand: Tensor | Scalar, dtype: str) -> Tensor | Scalar:
    if type(operand) is Tensor:
        return dense_tensor(operand.shape, dtype, operand.format)
    value = operand.value.real  # type: ignore[union-attr]
    convert: ArgumentChange = {"bool": bool, "integer": lambda each: int(each) % 100}.get(DTYPES[dtype].kind, float)
    return Scalar(convert(value if abs(value) < 1e4 else 1), dtype)


def _reshaped(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    return dense_tensor(shape, tensor.dtype, tensor.format)
