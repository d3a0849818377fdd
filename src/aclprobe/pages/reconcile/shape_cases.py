"""The shapes that a tensor has in different cases, such as one for each layout. A letter's axis depends on the case."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aclprobe.pages.grammar.logic import Fact, Formula, Junction, ShapePatterns
from aclprobe.pages.reading.claims import Claim


class ShapeCase(NamedTuple):
    unless: tuple[Formula, ...]  # the tensor has the shape unless one of these is true
    shape: tuple[str, ...]


def conditions_of(claim: Claim) -> tuple[Formula, ...]:
    """Negated: the claim demands nothing where one of them is true."""
    formula = claim.formula
    return formula.parts[:-1] if isinstance(formula, Junction) and formula.word == "or" else ()


def shape_cases(claims: Sequence[Claim]) -> dict[str, list[ShapeCase]]:
    """By tensor. A case is named by a condition, or by a rank that only one of the tensor's shapes has."""
    by_condition: dict[str, list[ShapeCase]] = defaultdict(list)
    by_rank: dict[str, list[ShapeCase]] = {}
    in_a_column = {claim.cell.partition(".")[0] for claim in claims if claim.cell and conditions_of(claim)}
    for claim in claims:
        stated, unless = claim.consequence, conditions_of(claim)
        if not isinstance(stated, ShapePatterns) or stated.negated or claim.per_product or claim.statuses:
            continue
        if any("..." in shape for shape in stated.shapes):
            continue
        if stated.param in in_a_column and not claim.cell:
            continue  # a sentence that puts another letter on an axis must not give that letter its value
        if not unless and 1 < len(stated.shapes) == len({len(shape) for shape in stated.shapes}):
            by_rank[stated.param] = [ShapeCase((other_rank(stated.param, shape),), shape) for shape in stated.shapes]
        elif unless and len(stated.shapes) == 1 and all(isinstance(f, Fact) and "«" not in str(f) for f in unless):
            by_condition[stated.param].append(ShapeCase(unless, stated.shapes[0]))
    return by_rank | {name: cases for name, cases in by_condition.items() if cases[1:] or name in in_a_column}


def other_rank(tensor: str, shape: tuple[str, ...]) -> Fact:
    return Fact(f"{tensor}.rank", "not in", (str(len(shape)),), "rank", (tensor,), is_integer=True)


def can_coincide(unless: Iterable[Formula]) -> bool:
    """False if the cases ask for different values of one thing, as `layout != 'BSH' or layout != 'TND'` does."""
    values: dict[str, set[str]] = {}
    for fact in unless:
        if isinstance(fact, Fact) and fact.op == "not in":
            values[fact.left] = values.get(fact.left, set(fact.right)) & set(fact.right)
    return all(values.values())
