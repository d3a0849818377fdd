"""Rules that would be stricter than their page. A call that breaks one is unspecified under some condition."""

import ast
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from aclprobe.contract.model import ALWAYS, Param
from aclprobe.pages.grammar.logic import Fact, Junction, RuleReference, any_of, leaves
from aclprobe.pages.reading import prose
from aclprobe.pages.reading.claims import Claim
from aclprobe.rules.expression import Expression

Exemptions = Iterator[tuple[int, str]]  # the index of a claim, and the condition under which breaking it is unspecified

_ONE_ELEMENT = re.compile(r"(?:一维|1维|1D)\W*且?元素个数为1")
_RESERVED = re.compile(r"即可|预留|保留|reserved", re.I)
_WILL_DO = re.compile(r"传入?(?:\d|空字符串?)即可")
_FIRST_AXIS = frozenset({0, -4, -5})  # its index from the front, and from the back of 4 or 5 axes


def with_exemptions(claims: list[Claim], rows: list[Claim], params: Sequence[Param], constraints: str) -> list[Claim]:
    """Must run before `with_referenced_statuses`: here, a claim with a status is one that an error row states."""
    outputs = [param.name for param in params if param.direction == "out"]
    result = list(claims)
    for place, condition in (
        *_rank_zero(claims, outputs),
        *_scalar_gradients(claims, params),
        *_empty_batches(claims),
        *_empty_yet_supported(claims, params),
        *_unused_outputs(claims, rows, outputs),
        *_reserved_arguments(claims),
        *_widened_outputs(claims, outputs, constraints),
    ):
        result[place] = result[place].unspecified_when(condition)
    return result


def with_unrefused_formats(claims: list[Claim]) -> list[Claim]:
    """ND alone means "no layout". A blocked format is then illegal only if an error row is about that format."""
    return [
        replace(claim, unspecified_if=ALWAYS)
        if claim.fact and (claim.fact.op, claim.fact.right) == ("in", ("ND",)) and not claim.statuses
        else claim
        for claim in claims
    ]


def _facts(claims: list[Claim]) -> Iterator[tuple[int, Claim, Fact]]:
    return ((place, claim, fact) for place, claim in enumerate(claims) if (fact := claim.fact) and fact.params)


def _rank_zero(claims: list[Claim], outputs: list[str]) -> Exemptions:
    """The table says 1-8, while the error list refuses only more than 8 or another line says what rank 0 does."""
    bounded_above: set[str] = set()
    bounded_below: set[str] = set()
    may_be_zero: set[str] = set()
    for claim in claims:
        fact = claim.fact
        if fact is None and isinstance(claim.formula, Junction):
            tests = [part for part in claim.formula.parts[:-1] if isinstance(part, Fact) and part.topic == "rank"]
            may_be_zero |= {test.left for test in tests if test.right in ("0", ("0",))}
        elif fact and fact.topic == "rank" and claim.statuses:
            (bounded_above if fact.op in ("<", "<=") else bounded_below).add(fact.left)
    scalar_inputs: dict[str, None] = {}
    results: list[tuple[int, str]] = []
    for place, claim, fact in _facts(claims):
        if fact.topic != "rank" or fact.loop or fact.left in bounded_below:
            continue
        is_scalar = fact.op == "in" and "1" in fact.right and _ONE_ELEMENT.search(claim.text)
        is_from_one = (fact.op, fact.right) == (">=", "1")
        is_output = fact.params[0] in outputs
        if is_scalar or (is_from_one and fact.left in bounded_above | may_be_zero):
            scalar_inputs |= {fact.left: None} if is_from_one and not is_output else {}
            yield place, f"{fact.left} == 0"
        elif is_from_one and is_output:
            results.append((place, fact.left))
    for place, rank in results if scalar_inputs else ():  # scalar inputs give a scalar result
        yield place, " and ".join(f"{each} == 0" for each in (rank, *scalar_inputs))


def _scalar_gradients(claims: list[Claim], params: Sequence[Param]) -> Exemptions:
    """The table says 1-8 for the gradient of a loss, but a reduced loss is a scalar, and so is its gradient."""
    if not any(param.name.startswith("reduction") for param in params):
        return
    gradients = {f"{param.name}.rank" for param in params if param.direction == "in" and param.name.startswith("grad")}
    for place, claim, fact in _facts(claims):
        if fact.left in gradients and (fact.op, fact.right) == (">=", "1") and not claim.statuses:
            yield place, f"{fact.left} == 0"


def _forbids_empty(fact: Fact) -> bool:
    return fact.forbids_empty and not fact.loop


def _is_first_axis(size: Expression) -> bool:
    return isinstance(size.tree, ast.Subscript) and Expression(size.tree.slice).number in _FIRST_AXIS


def _empty_batches(claims: list[Claim]) -> Exemptions:
    """The table forbids an empty tensor, but the error list refuses a size of 0 only on axes after the first."""
    positive: dict[str, list[Expression]] = {}
    for _, claim, fact in _facts(claims):
        if claim.statuses and (fact.op, fact.right) in ((">", "0"), (">=", "1")) and fact.is_about_an_axis:
            positive.setdefault(fact.params[0], []).append(fact.left_side)
    spared = [name for name, axes in positive.items() if axes[1:] and not any(map(_is_first_axis, axes))]
    for place, claim, fact in _facts(claims) if spared else ():
        if _forbids_empty(fact) and not claim.statuses:
            yield place, f"{spared[0]}.shape[:1] == (0,)"


def _empty_yet_supported(claims: list[Claim], params: Sequence[Param]) -> Exemptions:
    """One line supports an empty tensor, and another refuses it on every product."""
    supported = {param.name for param in params if param.empty}
    denied = {fact.params[0] for _, claim, fact in _facts(claims) if _forbids_empty(fact) and not claim.statuses}
    for place, claim, fact in _facts(claims):
        if _forbids_empty(fact) and fact.params[0] in supported - denied and not claim.per_product:
            yield place, ALWAYS


def _unused_outputs(claims: list[Claim], rows: list[Claim], outputs: list[str]) -> Exemptions:
    """An output is required or checked only when a flag is on. While the flag is off, its rules are unspecified."""
    switches: dict[str, str] = {}
    for claim in (*claims, *rows):
        last = claim.consequence
        is_needed = isinstance(last, RuleReference) or (isinstance(last, Fact) and last.op == "is not")
        if is_needed and isinstance(claim.formula, Junction) and isinstance(last, (Fact, RuleReference)):
            off = any_of(claim.formula.parts[:-1])
            if all(isinstance(leaf, Fact) and leaf.topic == "value" for leaf in leaves(off)):
                switches |= {name: str(off) for name in last.params if name in outputs and name not in switches}
    for place, claim in enumerate(claims) if switches else ():
        last = claim.consequence
        for name in claim.params if claim.fact and isinstance(last, Fact) and last.topic != "null" else ():
            if name in switches:
                yield place, switches[name]


def _reserved_arguments(claims: list[Claim]) -> Exemptions:
    """The page says to pass null or 0 for a reserved argument. It does not say that another value is refused."""
    for place, claim, fact in _facts(claims):
        if (fact.op == "is" and _RESERVED.search(claim.text)) or (fact.op == "in" and _WILL_DO.search(claim.text)):
            yield place, ALWAYS


def _widened_outputs(claims: list[Claim], outputs: list[str], constraints: str) -> Exemptions:
    """The table gives an output the dtype of an input, but the constraints describe FLOAT for FLOAT16 inputs."""
    widened = {f"{name}.dtype" for name in outputs if prose.widens(constraints, name)}
    for place, _, fact in _facts(claims) if widened else ():
        if fact.op == "==" and fact.left in widened:
            yield place, f"{fact.left} == FLOAT"
