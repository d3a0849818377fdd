"""Replaces the placeholders of the grammar: the letters of shapes such as [M, K], named axes, and "the result"."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import product

from msgspec.structs import replace

from aclprobe.acl.formats import IMPLIED_RANK
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.acl.shapes import MAX_RANK
from aclprobe.contract.model import ALWAYS, Param
from aclprobe.pages.grammar.logic import (
    Fact,
    Formula,
    Junction,
    ShapePatterns,
    all_of,
    any_of,
    conjuncts,
    leaves,
    mapped,
    negation,
)
from aclprobe.pages.grammar.terms import placeholder
from aclprobe.pages.reading.claims import Claim
from aclprobe.pages.reading.layouts import layout_argument
from aclprobe.pages.reconcile.roles import ATTENTION_ROLES, SYMBOL, axis_by_format, roles_in
from aclprobe.pages.reconcile.shape_cases import can_coincide, conditions_of, other_rank, shape_cases

_PLACEHOLDER = re.compile(r"«([^«»]*)»")
_NEGATIVE_AXIS = re.compile(r"(\w+)\.shape\[(-\d+)\]")
_SIZE_OF_A_HEAD = "«size:D» == «size:H» / «size:N»"
_HEAD_COUNT = re.compile("(?i)headNum|numHeads")


class Unresolved(Exception):
    """The page never says what a letter stands for."""


class Symbols:
    def __init__(self, params: tuple[Param, ...], claims: list[Claim]) -> None:
        self._params = {param.name: param for param in params}
        # Then the caller chooses the order of the axes, and N counts the heads of an attention.
        self._has_layout_argument = any("layout" in param.name.lower() for param in params)
        self._facts = [claim.fact for claim in claims if claim.fact]
        ranks = [
            c.fact for c in claims if c.fact and not c.per_product and c.fact.topic == "rank" and c.fact.op == "in"
        ]
        ranged = {f.left for f in self._facts if f.topic == "rank" and f.op == "<=" and f.right != str(MAX_RANK)}
        self._ranks = {
            f.params[0]: int(f.right[0])
            for f in ranks
            if all(g.right == f.right[:1] for g in ranks if g.left == f.left) and f.left not in ranged
        }
        self._axes: dict[tuple[str, str], str] = {}  # by tensor and letter
        self._sizes: dict[str, str] = {}  # by letter, or by a formula of letters
        layouts = [
            claim.formula for claim in claims if isinstance(claim.formula, ShapePatterns) and not claim.formula.negated
        ]
        self._laid_out = {layout.param for layout in layouts}
        for fact in self._facts:  # "k为topK的值"
            if (
                fact.op == "=="
                and SYMBOL.fullmatch(fact.left)
                and "«" not in fact.right
                and fact.params
                and not fact.loop
            ):
                self._sizes.setdefault(fact.left, str(fact.right))
        for layout in sorted(layouts, key=lambda layout: self._precedence(layout.param)):
            self._bind(layout)
        self._cases = dict(sorted(shape_cases(claims).items(), key=lambda item: self._precedence(item[0])))

    def _precedence(self, name: str) -> tuple[bool, bool, int]:
        param = self._params[name]
        return param.optional, param.direction == "out", list(self._params).index(name)

    def _bind(self, layout: ShapePatterns) -> None:
        for size, axis in _common_axes(layout.shapes):
            if "«" in size:
                text = f"{layout.param}.shape[{axis}]"
                self._axes.setdefault((layout.param, size), text)
                if not self._params[layout.param].optional:
                    self._sizes.setdefault(size, text)

    def resolved(self, claim: Claim) -> list[Claim]:
        """Raises `Unresolved`."""
        if claim.cell == "combinations":
            return [claim]
        if claim.fact and not re.search(r"«|\[-", f"{claim.fact.left}{claim.fact.right}"):
            return [] if _is_trivial(claim.fact) else [claim]
        claim = replace(claim, formula=mapped(claim.formula, lambda leaf: self._with_own_letters(leaf, claim.entry)))
        formulas = self._formulas(claim)
        parts = [part for formula in formulas for part in conjuncts(formula) if not _is_trivial(part)]
        if parts and not any(map(_can_apply, parts)):
            raise Unresolved
        return [replace(claim, formula=part) for part in parts if _can_apply(part)]

    def leaves_out_a_size(self, claim: Claim) -> bool:
        """Whether it demands a shape with a size that no rule states, such as B + 1 where no argument gives B."""
        stated = claim.consequence
        if not isinstance(stated, ShapePatterns) or stated.negated:
            return False
        sizes = {size for shape in stated.shapes for size in shape if not SYMBOL.fullmatch(size)}
        return any(size == "?" or not (size in self._sizes or self._is_known(size)) for size in sizes)

    def _formulas(self, claim: Claim) -> list[Formula]:
        """A bound on a letter is put on the inputs if that can be done, and not on an output that shares the letter."""
        if str(claim.formula) == _SIZE_OF_A_HEAD:
            return self._whole_heads()
        with suppress(Unresolved):
            if bounds := self._for_each_input(claim):
                return [
                    formula for bound in bounds for formula in self._in_each_case(bound, exhaustive=bound is bounds[0])
                ]
        try:
            return [self._formula(claim, {})]
        except Unresolved:
            return self._in_each_case(claim, exhaustive=f"«letter:{claim.entry}:" not in str(claim.formula))

    def _whole_heads(self) -> list[Formula]:
        """D = H / N. It says something only in a layout that has an H: the heads must divide it."""
        heads = next(filter(_HEAD_COUNT.fullmatch, self._params), None)
        query = next((param for param in self._params.values() if param.kind == "tensor"), None)
        argument = query and layout_argument(self._params.values(), [query])
        listed = [fact.right for fact in self._facts if argument and (fact.left, fact.op) == (argument.name, "in")]
        if not query or not argument or not listed:
            raise Unresolved
        with_hidden = tuple(name for name in ("'BSH'", "'SBH'") if all(name in layouts for layouts in listed))
        if not with_hidden:
            return []
        if heads is None:
            raise Unresolved
        other_layout = Fact(argument.name, "not in", with_hidden, "value", (argument.name,))
        divides = Fact(f"{query.name}.shape[2] % {heads}", "==", "0", "shape", (query.name, heads), is_integer=True)
        return [any_of([other_layout, divides])]

    def _formula(self, claim: Claim, axes: Mapping[str, str]) -> Formula:
        """`axes` has the meaning of some placeholders."""
        return mapped(mapped(claim.formula, lambda leaf: self._leaf(leaf, claim, axes)), self._from_the_front)

    def _with_own_letters(self, leaf: Formula, tensor: str | None) -> Formula:
        """In the entry of x, "D为128" is about the D of x, if its shape has one."""
        letter = SYMBOL.fullmatch(leaf.left) if isinstance(leaf, Fact) else None
        if not isinstance(leaf, Fact) or not letter or not tensor or not self._has(tensor, letter[0]):
            return leaf
        return replace(leaf, left=placeholder("letter", tensor, letter[1]))

    def _has(self, tensor: str, size: str) -> bool:
        return (tensor, size) in self._axes or any(size in case.shape for case in self._cases.get(tensor, ()))

    def _first_with(self, size: str) -> str | None:
        """The required tensor that gives a letter its value, where the letter's axis depends on the case."""
        return next((name for name in self._cases if not self._params[name].optional and self._has(name, size)), None)

    def _for_each_input(self, claim: Claim) -> list[Claim]:
        """The query and the keys may differ in S. A bound on S that names neither holds for both."""
        fact = claim.fact
        letter = SYMBOL.fullmatch(fact.left) if fact and fact.op in ("<", "<=", ">", ">=") else None
        if not fact or not letter or letter[1] not in ATTENTION_ROLES or not str(fact.right).isdigit():
            return []
        inputs = [name for name in self._cases if not any(self._precedence(name)[:2]) and self._has(name, letter[0])]
        inputs = inputs[:1] if letter[1] == "B" else inputs
        return [replace(claim, formula=self._with_own_letters(fact, name)) for name in inputs]

    def _in_each_case(self, claim: Claim, exhaustive: bool) -> list[Formula]:
        """One formula for each case of the tensors whose letters it uses. If `exhaustive`, no case may lack them."""
        facts = [leaf for leaf in leaves(claim.formula) if isinstance(leaf, Fact)]
        wanted: dict[str, tuple[str, str]] = {}  # by placeholder: the tensor and the letter
        for match in _PLACEHOLDER.finditer(" ".join(map(str, facts))):
            kind, *names = match[1].split(":")
            if kind in ("size", "letter", "axis") and not self._is_known(match[0]):
                tensor = self._first_with(match[0]) if kind == "size" else names[0]
                if tensor not in self._cases:
                    raise Unresolved
                wanted[match[0]] = tensor, names[-1]
        tensors = list(dict.fromkeys(tensor for tensor, _ in wanted.values()))
        formulas = []
        for cases in product(*(self._cases[tensor] for tensor in tensors)) if 0 < len(tensors) <= 4 else ():
            unless = [condition for case in cases for condition in case.unless]
            shapes = {tensor: case.shape for tensor, case in zip(tensors, cases, strict=True)}
            if not can_coincide([*unless, *conditions_of(claim)]):
                continue
            axes = {key: self._axis_in(shapes[tensor], tensor, letter) for key, (tensor, letter) in wanted.items()}
            if None not in axes.values():
                formulas.append(any_of([*unless, self._formula(claim, {k: axis for k, axis in axes.items() if axis})]))
            elif exhaustive:
                raise Unresolved
        if not formulas:
            raise Unresolved
        return formulas

    def _is_known(self, text: str) -> bool:
        try:
            return bool(self._text(text))
        except Unresolved:
            return False

    def _axis_in(self, shape: tuple[str, ...], tensor: str, letter: str) -> str | None:
        """In a layout such as BSH, H is N * D. An argument gives the N of the first tensor."""
        if (size := placeholder("size", letter)) in shape:
            return f"{tensor}.shape[{shape.index(size)}]"
        heads = next(filter(_HEAD_COUNT.fullmatch, self._params), None)
        hidden = placeholder("size", "H")
        if heads is None or hidden not in shape or tensor != self._first_with(hidden):
            return None
        return {"N": heads, "D": f"({tensor}.shape[{shape.index(hidden)}] // {heads})"}.get(letter)

    def _leaf(self, leaf: Formula, claim: Claim, axes: Mapping[str, str]) -> Formula:
        if isinstance(leaf, ShapePatterns):
            formula = self._layouts(leaf, is_demanded=leaf == claim.consequence and not leaf.negated)
            return negation(formula) if leaf.negated else formula
        if not isinstance(leaf, Fact) or "«" not in f"{leaf}{leaf.unspecified_if}":
            return leaf
        for key, axis in axes.items():
            right = leaf.right if isinstance(leaf.right, tuple) else leaf.right.replace(key, axis)
            leaf = replace(leaf, left=leaf.left.replace(key, axis), right=right)
        owner = claim.cell.partition(".")[0] if claim.cell else None
        left, unspecified_if = (
            self._text(leaf.left, owner),
            leaf.unspecified_if and self._text(leaf.unspecified_if, owner),
        )
        if leaf.left.startswith(f"can_cast({placeholder('promoted')}") and "promote(" not in left:
            # The page does not say what is deduced from a single input, and for a test such as "is finite" it is BOOL.
            unspecified_if = (
                f"{unspecified_if} or {leaf.params[0]}.dtype == BOOL"
                if self._is_tensor(leaf.params[0])
                else unspecified_if
            )
        right = leaf.right if isinstance(leaf.right, tuple) else self._text(leaf.right, owner)
        topic = "shape" if ".shape" in left and leaf.topic == "value" else leaf.topic
        return replace(
            leaf,
            left=left,
            right=right,
            unspecified_if=unspecified_if,
            topic=topic,
            params=self._named(f"{left} {right} {leaf.loop}"),
        )

    def _from_the_front(self, leaf: Formula) -> Formula:
        """If the rank is fixed, counts axes from the front, so that equal rules have equal text."""

        def renamed(match: re.Match[str]) -> str:
            axis = self._ranks.get(match[1], 0) + int(match[2])
            return f"{match[1]}.shape[{axis}]" if axis >= 0 else match[0]

        if not isinstance(leaf, Fact) or leaf.topic == "dtype":
            return leaf
        right = leaf.right if isinstance(leaf.right, tuple) else _NEGATIVE_AXIS.sub(renamed, leaf.right)
        return replace(leaf, left=_NEGATIVE_AXIS.sub(renamed, leaf.left), right=right)

    def _is_tensor(self, name: str) -> bool:
        return self._params[name].kind == "tensor"

    def _named(self, text: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word for word in re.findall(r"(?<![.\w'])\w+", text) if word in self._params))

    def _text(self, text: str, owner: str | None = None) -> str:
        return _PLACEHOLDER.sub(lambda match: self._meaning(match[1].split(":"), owner), text)

    def _meaning(self, parts: list[str], owner: str | None) -> str:
        match parts:
            case ["size", letter]:
                key = placeholder("size", letter)
                found = self._axes.get((owner or "", key)) or self._sizes.get(key)
            case ["letter", tensor, letter]:
                found = self._axes.get((tensor, placeholder("size", letter)))
            case ["axis", tensor, letter]:
                found = self._axes.get((tensor, placeholder("size", letter))) or self._axis_by_role(tensor, letter)
            case ["axes", array]:
                rank = next(
                    (f.left[len("is_axis(v, ") : -1] for f in self._calls("is_axis") if f.params[0] == array), None
                )
                found = f"wrap(v, {rank}) for v in {array}" if rank else array
            case ["promoted"]:
                found = self._result("promotable", "promote")
            case _:
                found = self._result("broadcastable", "broadcast")
        if found is None:
            raise Unresolved
        return f"({found})" if parts[0] == "size" and " " in found else found

    def _calls(self, function: str) -> list[Fact]:
        return [fact for fact in self._facts if fact.left.startswith(f"{function}(") and not fact.op]

    def _result(self, test: str, function: str) -> str | None:
        """The promoted dtype or broadcast shape of the inputs that the page says are promotable or broadcastable."""
        names = {name for fact in self._calls(test) for name in fact.params if self._params[name].direction != "out"}
        inputs = [p.name for p in self._params.values() if p.kind in TENSOR_KINDS and p.direction != "out"]
        if function == "promote" and len(names or inputs) == 1:
            [name] = names or inputs
            return name if self._params[name].kind == "tensor" else f"promote({name})"
        operands = [f"{name}.shape" if function == "broadcast" else name for name in self._params if name in names]
        return f"{function}({', '.join(operands)})" if len(operands) > 1 else None

    def _axis_by_role(self, tensor: str, letter: str) -> str | None:
        """Where a format such as NCHW puts the axis. ND counts as channels first."""
        formats = {name for f in self._facts if f.left == f"{tensor}.format" and f.op == "in" for name in f.right}
        own = [
            text
            for (name, size), text in self._axes.items()
            if name == tensor and re.match(rf"«size:{letter}_?(in|out)»", size)
        ]
        ends_otherwise = any(f.left == f"{tensor}.shape[-1]" and f.op == "in" for f in self._facts)  # so W is not last
        if (
            own
            or tensor in self._laid_out
            or (ends_otherwise and letter != "N")
            or self._has_layout_argument
            or (letter not in "NC" and not formats & set(IMPLIED_RANK))
        ):
            return own[0] if own else None
        return axis_by_format(tensor, letter, formats, self._facts)

    def _layouts(self, layout: ShapePatterns, is_demanded: bool) -> Formula:
        name, shapes = layout.param, layout.shapes
        rank = Fact(
            f"{name}.rank", "in", tuple(sorted({str(len(shape)) for shape in shapes})), "rank", (name,), is_integer=True
        )
        if any("..." in shape for shape in shapes):
            rank = replace(rank, op=">=", right=str(min(len(shape) - shape.count("...") for shape in shapes)))
        if ("1",) in shapes:  # pages write a scalar's shape as (1,)
            rank = replace(rank, unspecified_if=f"{name}.rank == 0")
        common = _common_axes(shapes)
        facts: list[Formula] = [rank, *(f for size, axis in common if (f := self._size(layout, size, axis)))]
        lengths = [len(shape) for shape in shapes]
        for shape in shapes if len(shapes) > 1 and rank.op == "in" else ():
            if lengths.count(len(shape)) == 1:
                own = [
                    (size, axis)
                    for axis, size in enumerate(shape)
                    if not {(size, axis), (size, axis - len(shape))} & set(common)
                ]
                sizes: list[Formula] = [f for size, axis in own if (f := self._size(layout, size, axis))]
                sizes += self._shared_by_case(layout, own) if is_demanded else []
                facts += [any_of([other_rank(name, shape), size]) for size in sizes]
        return all_of([*facts, *(self._shared_by_case(layout, common) if is_demanded else ())])

    def _shared_by_case(self, layout: ShapePatterns, sizes: list[tuple[str, int]]) -> list[Formula]:
        """Ties each letter to the first tensor that has it, where its axis there depends on the case."""
        formulas = []
        for size, axis in sizes:
            letter, first = SYMBOL.fullmatch(size), self._first_with(size)
            if not letter or size in self._sizes or first in (None, layout.param):
                continue
            for case in self._cases[first]:
                if size in case.shape and letter[1] not in roles_in((*layout.shapes, case.shape)):
                    left, right = f"{layout.param}.shape[{axis}]", f"{first}.shape[{case.shape.index(size)}]"
                    equal = Fact(left, "==", right, "shape", (layout.param, first), is_integer=True)
                    formulas.append(any_of([*case.unless, equal]))
        return formulas

    def _size(self, layout: ShapePatterns, size: str, axis: int) -> Fact | None:
        left = f"{layout.param}.shape[{axis}]"
        letter = SYMBOL.fullmatch(size)
        if size == "?" or (letter and letter[1] in roles_in(layout.shapes)):
            return None
        bound = self._sizes.get(size, left)
        unspecified_if = None
        is_its_own = bound.startswith(f"{layout.param}.shape[") and all(s.count(size) < 2 for s in layout.shapes)
        if letter and (bound == left or is_its_own):  # another of the tensor's shapes may put the letter elsewhere
            return None
        if bound == left:
            # A formula in a shape often stands for a bound or a rounded size.
            unspecified_if = ALWAYS if not re.fullmatch(r"-?\w+", size) else None
            try:
                bound = self._text(size)
            except Unresolved:
                return None
        return Fact(
            left, "==", bound, "shape", self._named(f"{left} {bound}"), unspecified_if=unspecified_if, is_integer=True
        )


def _common_axes(shapes: tuple[tuple[str, ...], ...]) -> list[tuple[str, int]]:
    """The sizes that every alternative has in one place, counted from the front or else from the back."""
    common = []
    for direction in (0, -1):
        axis = direction
        while all(-len(shape) <= axis < len(shape) and shape[axis] != "..." for shape in shapes):
            if len({shape[axis] for shape in shapes}) == 1:
                common.append((shapes[0][axis], axis))
            axis += direction or 1
        if len({len(shape) for shape in shapes}) == 1 and not any("..." in shape for shape in shapes):
            break
    return common


def _can_apply(formula: Formula) -> bool:
    return not isinstance(formula, Junction) or formula.word == "and" or can_coincide(formula.parts[:-1])


def _is_trivial(formula: Formula) -> bool:
    """Whether it compares a value with itself, which happens when a page uses one name for two things."""
    facts = [leaf for leaf in leaves(formula) if isinstance(leaf, Fact)]
    if any(fact.left in (fact.right, f"({fact.right})") for fact in facts):
        return True
    return isinstance(formula, Junction) and any(
        str(negation(formula.parts[-1])) == str(part) for part in formula.parts
    )
