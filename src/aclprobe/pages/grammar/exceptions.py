"""Sentences that make an exception: "A unless C", and "A is allowed only if C"."""

import re

from msgspec.structs import replace

from aclprobe.pages.grammar.conditions import has_hidden_condition, read_condition
from aclprobe.pages.grammar.lexer import tokens_of
from aclprobe.pages.grammar.logic import Fact, Formula, any_of, leaves, negation
from aclprobe.pages.grammar.pieces import Piece, Reading, of_subjects, pieces_of
from aclprobe.pages.grammar.terms import ClauseContext

_EXCEPTION_WORD = re.compile(
    r"除非|除外\)|前提是|当且仅当|只有[^,]*时,?[^,]*才|仅[当在][^,]*时,?[^,]*才"
    r"|\b(?:unless|except|only (?:if|when)|provided that|as long as)\b",
    re.I,
)
_UNLESS = (
    re.compile(r"(?:除非|unless )(?P<condition>[^,]+), ?(?:否则,?)?(?P<body>[^,]+)", re.I),
    re.compile(r"(?P<body>[^,]+),? ?(?:除非|\b(?:unless|except when|except if) )(?P<condition>[^,]+)", re.I),
)
_ONLY_IF = (
    re.compile(r"(?:仅[当在]|只有[当在]?)(?P<condition>[^,]+)时,?(?P<body>[^,]*才[^,]+)"),
    re.compile(r"(?P<body>[^,]+) only (?:if|when) (?P<condition>[^,]+)", re.I),
)
_MORE_LOGIC = frozenset({"WHEN", "THEN", "ELSE", "BUT", "COLON", "THAT_IS", "PRODUCT"})


def makes_an_exception(text: str) -> bool:
    return _EXCEPTION_WORD.search(text) is not None


def read_exception(context: ClauseContext) -> Reading:
    """Only one exception to one demand is read. With more clauses, it is unclear which of them the exception is for."""
    formula = _formula(context) if context.mode == "requirement" else None
    # The lines under it, and an "otherwise" after it, stay unread.
    return Reading([formula] if formula else [], [] if formula else [context.text], [None], context)


def _formula(context: ClauseContext) -> Formula | None:
    match = next((match for form in (*_UNLESS, *_ONLY_IF) if (match := form.fullmatch(context.text))), None)
    if match is None:
        return None
    condition_text, body_text = match["condition"].removesuffix("时"), match["body"].replace("才", "")
    condition_tokens, body = tokens_of(condition_text, context.scope), tokens_of(body_text, context.scope)
    if any(token.kind in _MORE_LOGIC for token in (*condition_tokens, *body)) or has_hidden_condition(body):
        return None
    condition = read_condition(condition_tokens, replace(context, text=condition_text, aspects=(), terms=()))
    pieces = pieces_of(body, replace(context, text=body_text))
    if condition is None or len(pieces) != 1 or not pieces[0].parts or pieces[0].connectives:
        return None
    said = of_subjects(pieces[0], "requirement")
    if not all(isinstance(leaf, Fact) for leaf in leaves(said)):
        return None
    if match.re in _UNLESS:
        return any_of([condition, said])
    return any_of([condition, negation(said)]) if _is_a_permission(pieces[0]) else None


def _is_a_permission(piece: Piece) -> bool:
    """As in "x can be INT8". Said of several subjects, its opposite may be about one of them or about all."""
    is_worded_so = piece.flags & {"SUPPORT", "MAY"} and not piece.flags & {"NOT", "ONLY", "MUST"}
    return bool(is_worded_so) and len(piece.parts or ()) == 1
