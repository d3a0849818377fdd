"""Finds a sentence's conditions, and the part of the sentence that each applies to."""

from typing import NamedTuple

from msgspec.structs import replace

from aclprobe.pages.grammar.logic import (
    Fact,
    Formula,
    all_of,
    any_of,
    leaves,
)
from aclprobe.pages.grammar.negations import with_negations_extended
from aclprobe.pages.grammar.pieces import LIST_CONNECTIVES, of_subjects, pieces_of
from aclprobe.pages.grammar.terms import ClauseContext
from aclprobe.pages.grammar.tokens import VALUE_KINDS, Token, Tokens

_CASE_KINDS = frozenset(
    {"PARAM", "IS", "DTYPE", "DTYPES", "NUMBER", "STRING", "BOOL", "NULL", "SLASH", *LIST_CONNECTIVES}
)


class SentenceBranch(NamedTuple):
    """A part of a sentence under one condition."""

    condition: Tokens | None
    body: Tokens
    otherwise: bool = False


def branches_of(tokens: Tokens) -> list[SentenceBranch]:
    """Finds "当C时，A", "C时A", "如果C，A" and "否则A". A condition applies until the next one starts."""
    branches: list[SentenceBranch] = []
    condition: Tokens | None = None
    outer: Tokens = ()
    otherwise, start, place = False, 0, 0
    while place < len(tokens):
        kind = tokens[place].kind
        if kind in ("WHEN", "THEN", "ELSE"):
            opening = place if kind != "THEN" else _start_of_condition(tokens, start, place)
            closing = _end_of_condition(tokens, place) if kind == "WHEN" else place
            if kind == "THEN" and opening == place:  # the 则 of "时，则"
                start, place = place + 1, place + 1
                continue
            stated = trimmed(tokens[opening + (kind == "WHEN") : closing])
            if condition is not None and kind != "ELSE" and not trimmed(tokens[start:opening]):  # one inside another
                outer = [*condition, Token("ALSO", "nested", tokens[opening].start)]
            elif opening > start or condition is not None:
                branches.append(SentenceBranch(condition, tokens[start:opening], otherwise))
            stated = [*outer, *stated]
            condition, otherwise = (None, True) if kind == "ELSE" else (stated, False)
            is_next = closing > place and closing < len(tokens) and tokens[closing].kind == "WHEN"
            start, place = (closing, closing - 1) if is_next else (closing + 1, closing)
        place += 1
    return [*branches, SentenceBranch(condition, tokens[start:], otherwise)]


def _start_of_condition(tokens: Tokens, start: int, then: int) -> int:
    if start == 0 and _lists_cases(tokens[:then]):
        return start
    for place in range(then - 1, start - 1, -1):
        token = tokens[place]
        inside_list = (
            token.kind == "COMMA"
            and place + 1 < then
            and place
            and tokens[place - 1].kind == tokens[place + 1].kind in (*VALUE_KINDS, "PARAM")
        )
        if (
            token.kind in ("COMMA", "COLON", "THAT_IS")
            and not inside_list
            and (place + 1 == then or tokens[place + 1].kind != "ALSO")
        ):
            return place + 1
        if token.value == "在" and place + 1 < then and tokens[place + 1].kind in ("PARAM", "INPUTS"):
            return place
    return start


def _lists_cases(tokens: Tokens) -> bool:
    """As in "x为INT8，out为INT32，mode为1时", where every clause is a part of the condition."""
    last_comma = max((place for place, token in enumerate(tokens) if token.kind == "COMMA"), default=0)
    kinds = [token.kind for token in tokens[:last_comma]]
    if tokens[last_comma + 1 :] and tokens[last_comma + 1].kind == "OR":
        return False
    return kinds[:1] == ["PARAM"] and "IS" in kinds and _CASE_KINDS.issuperset(kinds)


def _end_of_condition(tokens: Tokens, when: int) -> int:
    kinds = [token.kind for token in tokens]
    limit = next((place for place in range(when + 1, len(tokens)) if kinds[place] in ("WHEN", "THEN")), len(tokens))
    if (
        limit < len(tokens)
        and kinds[limit] == "THEN"
        and (tokens[when].value == "当" or kinds[when:limit].count("COMMA") <= 1)
    ):
        return limit
    commas = [
        p
        for p in range(when + 1, min(limit, len(kinds) - 1))
        if kinds[p] == "COMMA" and kinds[p + 1] not in ("ALSO", "OR", "AND", "THEN", *VALUE_KINDS)
    ]
    return commas[0] if commas else limit


def trimmed(tokens: Tokens) -> Tokens:
    while tokens and (tokens[0].kind in (*LIST_CONNECTIVES, "MEET", "ALSO") or tokens[0].value == "在"):
        tokens = tokens[1:]
    return tokens


def read_condition(tokens: Tokens, context: ClauseContext) -> Formula | None:
    """None where any of it is not understood."""
    pieces = with_negations_extended(pieces_of(tokens, replace(context, mode="condition")))
    is_nested = any(token.value == "nested" for token in tokens)
    if not pieces or any(not piece.parts or (is_nested and "OR" in piece.connectives) for piece in pieces):
        return None
    options: list[list[Formula]] = []
    for piece in pieces:
        options += [[]] if "OR" in piece.connectives or not options else []
        options[-1].append(of_subjects(piece, "condition"))
    formula = any_of(all_of(option) for option in options)
    return formula if all(isinstance(leaf, Fact) and leaf.left for leaf in leaves(formula)) else None


def _limits_a_size(aside: Token, before: Token) -> bool:
    """As in "2-3(mode为1时)"."""
    return before.kind in ("NUMBER", "DIM", "BRACKETS") and [t.kind for t in aside.value.tokens[-1:]] == ["THEN"]


def has_hidden_condition(tokens: Tokens) -> bool:
    """Whether brackets hold a condition, as in "x(训练场景下)". "x(非空时)" is none, since rules skip a null anyway."""
    asides = [
        {t.kind for t in token.value.tokens}
        for token, before in zip(tokens[1:], tokens, strict=False)
        if token.kind == "ASIDE" and (before.kind == "PARAM" or _limits_a_size(token, before))
    ]
    return any(kinds & {"THEN", "WHEN"} and not kinds & {"VOID", "HAS", "NULL"} for kinds in asides)
