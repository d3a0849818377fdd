"""A sentence as logic: its clauses, joined by and, or and when."""

import re
from itertools import pairwise

from msgspec.structs import replace

from aclprobe.pages.grammar.conditions import SentenceBranch, branches_of, has_hidden_condition, read_condition
from aclprobe.pages.grammar.exceptions import makes_an_exception, read_exception
from aclprobe.pages.grammar.lexer import MAX_SENTENCE_LENGTH, in_plain_characters, normalised, tokens_of
from aclprobe.pages.grammar.logic import (
    Allowance,
    Fact,
    Formula,
    ShapePatterns,
    all_of,
    any_of,
    leaves,
    negation,
)
from aclprobe.pages.grammar.negations import with_negations_extended
from aclprobe.pages.grammar.pieces import Piece, Reading, of_subjects, pieces_of
from aclprobe.pages.grammar.presence import references_in_unread_row
from aclprobe.pages.grammar.qualifiers import HARM, with_cases_unread, with_limited_clauses_unread
from aclprobe.pages.grammar.terms import ClauseContext
from aclprobe.pages.grammar.tokens import Tokens
from aclprobe.pages.grammar.violations import read_violations

_NAMES_A_SCENARIO = re.compile(r"^(?:在|对于|针对|用于.*场景)|(?:场景|模式|情况|后|\d数据类型)$|^(?:for|in) ", re.I)
_OPENS_AN_EXAMPLE = re.compile(r"例如|比如|举例|示例|for example", re.I)
_GOES_ON_WITH_A_CASE = re.compile(r"此时|这时|这种情况|[该此]场景")
# The idioms drop these endings, as an error row needs. Anywhere else, the mistake would then be read as a demand.
_NAMES_A_MISTAKE = re.compile(
    r"(?!.*(?:否则|不满足约束))(?:(?:若|如果|当).*报错(?:,其中.*)?|.*(?:返回\d{6}|执行异常|调用失败))"
)
# After "A，B且C时", the other cases may be all the others, or only those within A.
_UNCLEAR_OTHER_CASES = re.compile(r"[^,且]+(?<!时),[^,]+且[^,]+时.*其[他余](?:场景|情况)")
_ONLY_A_RISK = re.compile(r"否则可能|否则.{0,6}(?:精度|性能)")


def read_sentence(sentence: str, context: ClauseContext, earlier: list[Formula | None] | None = None) -> Reading:
    """`earlier` holds the conditions of the sentences before, which an "otherwise" may refer to."""
    text = normalised(sentence)
    if len(text) > MAX_SENTENCE_LENGTH:
        return Reading(leftovers=[text])
    if _OPENS_AN_EXAMPLE.match(sentence):  # as a label, it must keep the lines under it from becoming rules
        return Reading(leftovers=[sentence])
    if _GOES_ON_WITH_A_CASE.match(text):
        return Reading(leftovers=[text])
    if context.mode != "violation" and _NAMES_A_MISTAKE.fullmatch(plain := in_plain_characters(sentence)):
        return Reading(leftovers=[plain], conditions=[None])
    if _UNCLEAR_OTHER_CASES.match(in_plain_characters(sentence)):
        return Reading(leftovers=[text], conditions=[None])
    context = replace(context, text=text)
    tokens = tokens_of(text, context.scope)
    if context.mode == "violation":
        reading = Reading(leftovers=[text]) if makes_an_exception(text) else read_violations(tokens, context)
        reading.formulas += references_in_unread_row(tokens, context.status) if reading.leftovers else []
        return reading
    return read_exception(context) if makes_an_exception(text) else _requirements(tokens, context, earlier or [])


def _requirements(tokens: Tokens, context: ClauseContext, earlier: list[Formula | None]) -> Reading:
    reading = Reading(context=context)
    branches = branches_of(tokens)
    for number, branch in enumerate(branches):
        condition: Formula | None = None
        known = not has_hidden_condition(branch.body)
        if branch.condition is not None:
            condition = read_condition(branch.condition, replace(context, aspects=(), terms=()))
            before = branches[number - 1].body if number else ()
            known = (
                known
                and condition is not None
                and not any(token.kind == "ONLY" for token in (*before[-1:], *branch.condition[:1]))
                and not _is_an_alternative(branches[:number])
            )
            reading.conditions.append(condition if known else None)
            nulls = (
                [leaf for leaf in leaves(condition) if isinstance(leaf, Fact) and leaf.topic == "null"]
                if condition
                else []
            )
            reading.formulas += [Allowance(leaf.params[0], "optional") for leaf in nulls]
        elif branch.otherwise:
            others = reading.conditions or earlier
            known = known and bool(others) and None not in others
            condition = all_of(negation(other) for other in others if other) if known else None
        # In English, the condition may follow its consequence.
        if number + 1 < len(branches) and branches[number + 1].condition is not None and branch.body:
            known = known and (bool(branches[number + 1].body) or branch.body[-1].kind == "COMMA")
        pieces = with_cases_unread(with_negations_extended(pieces_of(branch.body, context)))
        if branch.condition is None:
            pieces = with_limited_clauses_unread(pieces, context)
        if pieces and number + 1 < len(branches) and _is_weakened(branch, branches[number + 1], context.text):
            pieces[-1] = pieces[-1]._replace(parts=None)
        formulas = _conjunction(pieces, reading.leftovers) if known else []
        reading.leftovers += [] if known else [piece.text for piece in pieces if piece.parts != []]
        reading.formulas += [any_of([negation(condition), formula]) if condition else formula for formula in formulas]
        if pieces and branch.condition is None:
            context = replace(pieces[-1].context, aspects=context.aspects, terms=())
            reading.context = pieces[-1].context if pieces[-1].parts == [] else context
    return reading


def _is_an_alternative(earlier: list[SentenceBranch]) -> bool:
    """In "A或者当C时B", B is allowed beside A. In "当C时A，或者当D时B", each case has its demand."""
    return bool(earlier) and earlier[-1].condition is None and _ends_with(earlier[-1], "OR")


def _ends_with(branch: SentenceBranch, *kinds: str) -> bool:
    words = [token for token in branch.body if token.value != "在"]
    return bool(words) and words[-1].kind in kinds


def _is_weakened(branch: SentenceBranch, following: SentenceBranch, text: str) -> bool:
    """Whether its last clause is no demand: "A，但当C时…", "A或者当C时…", "A仅当C", "A，否则可能有精度问题"."""
    words = [token for token in branch.body if token.value != "在"]
    if following.otherwise:
        # After no condition, "A, otherwise B" demands A only if B is a failure.
        rest = text[following.body[0].start :] if following.body else ""
        return _ONLY_A_RISK.search(text) is not None or (branch.condition is None and not HARM.search(rest))
    if [token.kind for token in words[-2:]] == ["COMMA", "ONLY"]:  # "A，仅当C时B" limits B
        return False
    return _ends_with(branch, "BUT", "OR", "ONLY")


def _is_another_shape(pieces: list[Piece]) -> bool:
    """As in "或者shape为[D]". The shapes of a tensor are later joined as alternatives."""
    parts = pieces[0].parts if len(pieces) == 1 else None
    return bool(parts) and all(isinstance(part, ShapePatterns) and not part.negated for part in parts or ())


def _has_unclear_grouping(choices: list[list[Piece]], place: int) -> bool:
    """In "A或B且C", C may be demanded always, or only together with B."""
    return any(
        len(before) > 1 and after[0].connectives == {"ALSO"}
        for before, after in pairwise(choices[max(place - 1, 0) : place + 2])
    )


def _conjunction(pieces: list[Piece], leftovers: list[str]) -> list[Formula]:
    """The formulas of the clauses that were understood. A clause is left out if an unread one may limit it."""
    choices: list[list[Piece]] = []
    for piece in pieces:
        choices += [[]] if not choices or "OR" not in piece.connectives else []
        choices[-1].append(piece)
    weakened = next((place for place, choice in enumerate(choices) if "BUT" in choice[0].connectives), None)
    formulas = []
    labelled = bool(pieces) and "OR" in pieces[0].connectives and not _is_another_shape(pieces)
    for place, choice in enumerate(choices):
        before = choices[place - 1][-1] if place else None
        labelled = labelled or "PRODUCT" in choice[0].connectives
        if before and before.parts != []:
            labelled = labelled or "COLON" in choice[0].connectives
        if before and before.parts is None:
            # What follows an unread "except ..." is true only outside that exception.
            labelled = labelled or "THAT_IS" in choice[0].connectives or "BUT" in before.connectives
            labelled = (
                labelled
                or ("ALSO" in choice[0].connectives and "建议" in before.text)
                or _NAMES_A_SCENARIO.search(before.text) is not None
            )
        if (
            labelled
            or _has_unclear_grouping(choices, place)
            or any(piece.parts is None for piece in choice)
            or (weakened is not None and place == weakened - 1)
        ):
            leftovers += [piece.text for piece in choice]
        elif said := [of_subjects(piece, "requirement") for piece in choice if piece.parts]:
            formulas.append(any_of(said))
            leftovers += [piece.text for piece in choice if piece.says_more]
    return formulas
