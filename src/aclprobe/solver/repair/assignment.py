"""Making a term take a value, by changing the arguments that it is computed from."""

from collections.abc import Collection, Sequence
from itertools import compress
from math import prod
from operator import is_not
from typing import Any

from aclprobe.acl.call import Argument, Scalar, Tensor
from aclprobe.acl.dtypes import DTYPES, NOT_FOR_SCALARS
from aclprobe.acl.formats import FORMATS, IMPLIED_RANK
from aclprobe.acl.kinds import C_TYPES, LIST_KINDS, POINTER_KINDS, TENSOR_KINDS
from aclprobe.acl.shapes import MAX_RANK
from aclprobe.acl.storage import dense_tensor
from aclprobe.rules.functions.registry import Chance
from aclprobe.rules.functions.shapes import axes_of
from aclprobe.solver.draw.atoms import blank, with_dtype
from aclprobe.solver.draw.numbers import exact, pick
from aclprobe.solver.draw.plan import DrawPlan
from aclprobe.solver.draw.shapes import factorize, with_rank
from aclprobe.solver.draw.tensors import greatest_numel, is_empty, viewed
from aclprobe.solver.model.draft import Draft, coin
from aclprobe.solver.model.terms import Args, Atom, Term

MAX_MEMBERS = 1100  # enough to pass a limit of 1,024 on a list's length
_NEW_ARGUMENT_BUDGET = 16  # elements
_ANY_TERM_CHANCE = 0.6  # on a retry: of changing any term, and not the likeliest
_OVERSIZED_GROWTH = 4  # a tensor that is already too large may grow by less than this factor
_DIVISOR_CHANCE, _DIVISORS = 0.3, range(1, 33)  # `a % b == 0` is at times met by changing b
_REPEAT_CHANCE, _NEW_MEMBERS = 0.6, (0, 1, 1)  # a longer int array repeats its last member, or gets one of these
_TYPES = {"tensor": Tensor, "scalar": Scalar, "string": str}


class CannotEdit(ValueError):
    """It is one of NOT_APPLICABLE, so callers handle it like a term that has no value."""


class Assigner:
    """Each method returns new arguments, chosen by chance where there are several ways, or raises NOT_APPLICABLE."""

    def __init__(self, plan: DrawPlan, chance: Chance, pinned: Collection[int], sizes: range) -> None:
        self.plan = plan
        self.chance = chance
        self.pinned = pinned
        self.sizes = sizes  # how many elements an edit may leave a tensor with
        self.touched: set[Atom] = set()  # changed by earlier edits, which a new edit should not undo
        self.is_retry = False  # the likeliest edit has been tried

    def draft(self) -> Draft:
        return Draft(self.chance, _NEW_ARGUMENT_BUDGET)

    def preferred(self, terms: Sequence[Term]) -> Term:
        """The term to change: if possible an untouched place that is drawn late, since little depends on that."""
        free = [term for term in terms if any(slot not in self.pinned for slot in term.slots)]
        if not free:
            raise CannotEdit
        if len(free) == 1 or (self.is_retry and self.chance() < _ANY_TERM_CHANCE):
            return pick(self.chance, free)
        return max(free, key=lambda t: (t.atom not in self.touched, t.sort is not None, self.plan.last_of(t.reads)))

    def assign(self, term: Term, args: Args, value: Any) -> Args:
        if term.op == "name":
            return self.put(args, term.scope.positions[term.name], value)
        if not term.slots:
            if term.value(args) != value:
                raise CannotEdit
            return args
        method = getattr(self, f"_assign_{term.op}", None)
        if method is None:
            raise CannotEdit
        if term.atom:
            self.touched.add(term.atom)
        edited: Args = method(term, args, value)
        return edited

    def put(self, args: Args, position: int, value: Argument) -> Args:
        if position < len(self.plan.params):
            if position in self.pinned:
                raise CannotEdit
            value = self._checked(position, args[position], value)
            self.touched.add(Atom(position, "value"))
        return (*args[:position], value, *args[position + 1 :])

    def _checked(self, position: int, old: Argument, value: Argument) -> Argument:
        kind = self.plan.params[position].kind
        dtype = C_TYPES[kind].dtype
        if value is None:
            fits = kind in POINTER_KINDS
        elif dtype and kind in LIST_KINDS:
            return tuple([_in_dtype(member, dtype) for member in value])
        elif dtype:
            return _in_dtype(value, dtype)
        elif kind in LIST_KINDS:
            fits = all(member is None or type(member) is _TYPES[kind.removesuffix("_list")] for member in value)
        else:
            fits = value in DTYPES if kind == "dtype" else type(value) is _TYPES[kind]
        if not fits or (kind in TENSOR_KINDS and not self._may_become(old, value)):
            raise CannotEdit
        return value

    def _may_become(self, old: Argument, new: Argument) -> bool:
        # In a long list, an edit mostly changes one member.
        is_same_list = type(new) is tuple and type(old) is tuple and len(new) == len(old)
        for changed in compress(new, map(is_not, new, old)) if is_same_list else (new,):
            if type(changed) is not Tensor or not 0 < prod(changed.shape) < self.sizes.stop:
                break
        else:
            return True
        if is_empty(new) and not is_empty(old) and 0 not in self.sizes:
            return False
        # Some rules allow only large calls, and their tensors must be able to change too.
        before, after = greatest_numel(old), greatest_numel(new)
        return after < self.sizes.stop or (before >= self.sizes.stop and before > after // _OVERSIZED_GROWTH)

    def _assign_attribute(self, term: Term, args: Args, value: Any) -> Args:
        owner = term.parts[0].value(args)
        return self.assign(term.parts[0], args, self.with_attribute(owner, term.name, value))

    def with_attribute(self, owner: Any, name: str, value: Any) -> Tensor | Scalar:
        if name == "dtype" and value in DTYPES and owner is not None:
            if type(owner) is Scalar and value in NOT_FOR_SCALARS:
                raise CannotEdit
            return with_dtype(owner, value)
        if name == "value":
            return Scalar(_in_dtype(value, owner.dtype), owner.dtype)
        shape, format = owner.shape, owner.format
        if name == "format" and value in FORMATS:
            return dense_tensor(shape, owner.dtype, value)
        if name == "contiguous":
            return dense_tensor(shape, owner.dtype, format) if value else viewed(self.chance, owner)
        if name == "rank" and 0 <= value <= MAX_RANK:
            shape = with_rank(self.chance, shape, int(value))
        elif name == "numel" and value >= 0 and value % 1 == 0:
            shape = self._with_numel(shape, int(value))
        elif name == "shape" and len(value) <= MAX_RANK and all(size >= 0 and size % 1 == 0 for size in value):
            shape = tuple(map(int, value))
        else:
            raise CannotEdit
        if IMPLIED_RANK.get(format, len(shape)) != len(shape) and coin(self.chance):
            format = "ND"
        return dense_tensor(shape, owner.dtype, format)

    def _with_numel(self, shape: tuple[int, ...], numel: int) -> tuple[int, ...]:
        axis = int(self.chance() * len(shape))
        rest = prod(shape[:axis] + shape[axis + 1 :])
        if rest and numel % rest == 0:
            return (*shape[:axis], numel // rest, *shape[axis + 1 :])
        return tuple(factorize(self.chance, numel, len(shape) or 1))

    def _assign_index(self, term: Term, args: Args, value: Any) -> Args:
        members = list(term.parts[0].value(args))
        at = term.parts[1].value(args)
        members[at] = value
        if term.sort == "size" and prod(members) >= self.sizes.stop:
            members = [1] * len(members)
            members[at] = value
        return self.assign(term.parts[0], args, tuple(members))

    def _assign_slice(self, term: Term, args: Args, value: Any) -> Args:
        members = list(term.parts[0].value(args))
        members[slice(*[part.value(args) for part in term.parts[1:]])] = value
        return self.assign(term.parts[0], args, tuple(members))

    def _assign_tuple(self, term: Term, args: Args, value: Any) -> Args:
        for part, member in zip(term.parts, value, strict=True):
            if part.value_or_none(args) != member:
                args = self.assign(part, args, member)
        return args

    def _assign_if(self, term: Term, args: Args, value: Any) -> Args:
        return self.assign(term.parts[1 if term.parts[0].value(args) else 2], args, value)

    def _assign_or(self, term: Term, args: Args, value: Any) -> Args:
        return self.assign(term.parts[0], args, value)

    def _assign_negative(self, term: Term, args: Args, value: Any) -> Args:
        return self.assign(term.parts[0], args, -value)

    def _assign_loop(self, term: Term, args: Args, value: Any) -> Args:
        for (turn, inner), member in zip(list(term.bindings(args)), value, strict=True):
            inner = args + inner[len(args) :]
            if term.body.value(inner) != member:
                args = self.write_back(term, turn, inner, self.assign(term.body, inner, member))
        return args

    def write_back(self, loop: Term, turn: int, before: Args, after: Args) -> Args:
        """Writes what an edit inside a loop did to its variables back to the sequences that they came from."""
        outer = len(loop.scope.slots)
        args = after[:outer]
        for number, (old, new) in enumerate(zip(before[outer:], after[outer:], strict=True)):
            if new is not old:
                members = loop.sources[number].value(args)
                args = self.assign(loop.sources[number], args, (*members[:turn], new, *members[turn + 1 :]))
        return args

    def _assign_arithmetic(self, term: Term, args: Args, value: Any) -> Args:
        first, second = term.parts
        left, right = first.value(args), second.value(args)
        if type(left) is tuple:
            cut = len(left) if first.op == "tuple" or coin(self.chance) else len(value) - len(right)
            args = args if left == value[:cut] else self.assign(first, args, value[:cut])
            return args if right == value[cut:] else self.assign(second, args, value[cut:])
        if term.name == "%":
            return self._assign_remainder(term, args, value)
        if self.preferred(term.parts) is first:
            wanted = {"+": value - right, "-": value + right, "*": _quotient(value, right)}.get(
                term.name, value * right
            )
            return self.assign(first, args, wanted)
        wanted = {"+": value - left, "-": left - value, "*": _quotient(value, left)}.get(
            term.name, _quotient(left, value)
        )
        return self.assign(second, args, wanted)

    def _assign_remainder(self, term: Term, args: Args, value: Any) -> Args:
        first, second = term.parts
        dividend, divisor = first.value(args), second.value(args)
        below = dividend - dividend % divisor + value
        if second.slots and self.chance() < _DIVISOR_CHANCE and value == 0:
            return self.assign(second, args, pick(self.chance, [n for n in _DIVISORS if dividend % n == 0]))
        return self.assign(first, args, below if below > 0 and coin(self.chance) else below + divisor)

    def _assign_call(self, term: Term, args: Args, value: Any) -> Args:
        """By what the function declares, unless a method here is named after it."""
        if method := getattr(self, f"_invert_{term.name}", None):
            edited: Args = method(term, args, value)
            return edited
        traits, operand = term.traits, term.parts[0]
        if traits.passes_on == "any operand" and (len(term.parts) > 1 or not traits.inverse):
            operand = self.preferred(term.parts)
        elif traits.inverse:
            value = traits.inverse(value, self.chance, *[part.value(args) for part in term.parts])
        elif not traits.passes_on:
            raise CannotEdit
        if operand.sort in ("tensor", "scalar"):
            value = self.with_attribute(operand.value(args), "dtype" if type(value) is str else "shape", value)
        return self.assign(operand, args, value)

    # These inverses need more than the operands: new members to be drawn, or the limit on sizes.

    def _invert_len(self, term: Term, args: Args, value: Any) -> Args:
        return self.resize(term.parts[0], args, value)

    def _invert_prod(self, term: Term, args: Args, value: Any) -> Args:
        return self.assign(term.parts[0], args, self._with_numel(term.parts[0].value(args), int(value)))

    def _invert_reduced(self, term: Term, args: Args, value: Any) -> Args:
        shape = term.parts[0].value(args)
        gone = axes_of(shape, term.parts[1].value(args))
        kept = [axis for axis in range(len(shape)) if axis not in gone]
        sizes = dict(zip(kept, [value[axis] for axis in kept] if len(value) == len(shape) else value, strict=True))
        if prod(sizes.values()) * prod([shape[axis] for axis in gone]) >= self.sizes.stop:
            sizes |= {axis: 1 + (axis == max(gone)) for axis in gone}
        return self._assign_sizes(term.parts[0], args, sizes)

    def _invert_reduced_size(self, term: Term, args: Args, value: Any) -> Args:
        gone = sorted(axes_of(term.parts[0].value(args), term.parts[1].value(args)))
        sizes = dict(zip(gone, factorize(self.chance, value, len(gone)), strict=True))
        return self._assign_sizes(term.parts[0], args, sizes)

    def _assign_sizes(self, shape: Term, args: Args, sizes: dict[int, int]) -> Args:
        old = shape.value(args)
        new = tuple([sizes.get(axis, size) for axis, size in enumerate(old)])
        if new == old:
            raise CannotEdit
        return self.assign(shape, args, new)

    def resize(self, sequence: Term, args: Args, length: int) -> Args:
        if not 0 <= length <= MAX_MEMBERS or length % 1:
            raise CannotEdit
        if sequence.op == "loop" or sequence.name == "zip":
            for source in sequence.parts:
                args = self.resize(source, args, length)
            return args
        if sequence.name == "range":
            return self.assign(sequence.parts[-1], args, length)
        members, length = sequence.value(args), int(length)
        if sequence.sort == "shape":
            return self.assign(sequence, args, with_rank(self.chance, members, length))
        if not members:
            members = blank(self.plan.params[sequence.owners[0]].kind)
            if sequence.op == "name" and sequence.sort != "int_array":
                members = self.plan.redraw(args, sequence.owners[0], self.draft()) or members
        repeats = sequence.sort != "int_array" or self.chance() < _REPEAT_CHANCE
        filler = members[-1:] if repeats else (pick(self.chance, _NEW_MEMBERS),)
        return self.assign(sequence, args, (members + filler * length)[:length])


def _in_dtype(value: Any, dtype: str) -> Any:
    """The value as the dtype holds it. A float may be rounded, but an integer must stay what it is."""
    held = exact(value, dtype)
    if type(held) is not float and held != value:
        raise CannotEdit
    return held


def _quotient(dividend: Any, divisor: Any) -> Any:
    if not divisor:
        return None
    return dividend // divisor if dividend % divisor == 0 else dividend / divisor
