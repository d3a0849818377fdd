"""How far a "not" reaches. In "不能大于8或小于2" it covers both clauses, although only the first holds it."""

from collections.abc import Sequence

from aclprobe.pages.grammar.logic import Fact, negation
from aclprobe.pages.grammar.pieces import Piece

_OWN_MODAL = frozenset({"NOT", "MUST", "ONLY", "SUPPORT", "MAY"})


def with_negations_extended(pieces: Sequence[Piece]) -> list[Piece]:
    """Negates the clauses that an earlier "not" covers. Where its reach is unclear, none of them is read."""
    runs: list[list[Piece]] = []
    for piece in pieces:
        if runs and _may_cover(runs[-1][0], piece):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return [piece for run in runs for piece in (_extended(run) if run[1:] else run)]


def _may_cover(first: Piece, piece: Piece) -> bool:
    if "NOT" not in first.flags or piece.flags & _OWN_MODAL or not piece.connectives <= {"OR", "AND", "ALSO"}:
        return False
    if "PARAM" in piece.flags and not piece.inherited and not first.flags & {"NOT_BEFORE_SUBJECT", "NOT_ALL"}:
        return False
    # "不小于2且小于8" is two statements.
    return "OR" in piece.connectives or bool(first.flags & {"RULES_OUT", "NOT_ALL"})


def _extended(run: list[Piece]) -> list[Piece]:
    first, *rest = run
    is_plain = all(piece.parts for piece in run) and all(piece.inherited for piece in rest)
    choices = {"OR" in piece.connectives for piece in rest}
    if is_plain and "NOT_ALL" in first.flags and choices == {False} and all(map(_is_one_comparison, run)):
        return [first, *(_negated(piece, "OR") for piece in rest)]
    is_none_of_them = first.flags & {"RULES_OUT", "NOT_ALL"} == {"RULES_OUT"} and "OR" not in first.connectives
    if is_plain and is_none_of_them and choices == {True}:
        return [first, *(_negated(piece, "ALSO") for piece in rest)]
    return [piece._replace(parts=None) for piece in run]


def _is_one_comparison(piece: Piece) -> bool:
    parts = piece.parts or []
    return len(parts) == 1 and isinstance(parts[0], Fact) and not parts[0].loop


def _negated(piece: Piece, connective: str) -> Piece:
    # Without HAS, "存在负数" under a "not" speaks of every member.
    parts = [negation(part) for part in piece.parts or ()]
    return piece._replace(parts=parts, connectives=frozenset({connective}), flags=piece.flags - {"HAS", "OR"})
