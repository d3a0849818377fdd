"""The clause patterns. Each is a regular expression over tokens, and a builder that turns a match into logic.

Capitals are the token kinds of the lexicon, `<name>` is a class of them, and `name:(...)` is a slot for the builder.
NOT, MUST, ONLY and TOGETHER are taken out before matching. The first pattern whose builder accepts the clause wins.
tests/pages/test_grammar.py holds examples, and fails if a pattern reads none of them.
Each pattern must also serve the pages of two different APIs (tests/pages/test_generality.py).
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from aclprobe.pages.grammar import comparisons, presence, relations
from aclprobe.pages.grammar.clause import SentenceClause
from aclprobe.pages.grammar.logic import Formula
from aclprobe.pages.grammar.terms import ASPECTS, CONNECTIVES
from aclprobe.pages.grammar.tokens import KINDS


class Pattern(NamedTuple):
    tokens: str
    build: Callable[[SentenceClause], list[Formula]]


_WHO = ("PARAM", "SIBLING_PARAM", "INPUTS", "OUTPUTS", *sorted(CONNECTIVES))
_MATH = ("NUMBER", "SYMBOL", "BRACKETS", "FUNCTION", "DOT", "PLUS", "MINUS", "TIMES", "MODULO", "POWER")
CLASSES = {
    "who": _WHO,
    "anyone": (*_WHO, "SYMBOL", "REQUIRED"),
    "noun": (*_WHO, *ASPECTS),
    "term": (*_WHO, *ASPECTS, *_MATH),
    "value": (*_WHO, *ASPECTS, *_MATH, "STRING", "BOOL", "TO", "FORMATS"),
    "verb": ("IS", "SUPPORT", "PASS", "MEET", "HAS", "EXTRA"),
    "sign": ("GT", "GE", "LT", "LE"),
    "word": tuple(
        kind
        for kind in KINDS
        if kind
        not in ("NUMBER", "DTYPES", "FORMATS", "BRACKETS", "STRING", "BOOL", "COMMA", "OR", "GT", "GE", "LT", "LE")
    ),
}

PATTERNS = (
    # Null, empty, non-contiguous, optional and required arguments.
    Pattern("subject:(<anyone>*) <verb>* INPUTS? (NULL|VOID) (OR BRACKETS)? INPUTS?", presence.null),
    Pattern("<verb>+ subject:(<who>+) <verb>+ (NULL|VOID)", presence.null),
    Pattern("subject:(<anyone>*) SHAPE? <verb>* INPUTS? EMPTY (INPUTS|OUTPUTS|PASS|OR)*", presence.empty),
    Pattern("subject:(<who>*) <verb>* STRIDED INPUTS?", presence.strided),
    Pattern("subject:(<who>*) SUPPORT? TRANSPOSED INPUTS?", presence.transposed),
    Pattern("subject:(<who>*) IS? OPTIONAL (INPUTS|OUTPUTS)?", presence.optional),
    Pattern("subject:(<who>*) (IS? REQUIRED (INPUTS|OUTPUTS)?|HAS|SUPPORT? PASS)", presence.present),
    Pattern("(REQUIRED|HAS|SUPPORT? PASS) subject:(<who>+)", presence.present),
    Pattern("subject:(<who>+) ALL_OR_NONE", presence.all_or_none),
    Pattern("SUPPORT subject:(<who>+) INPUTS?", presence.unsupported),
    # Lists of dtypes and formats.
    Pattern(
        "subject:(<noun>*) (<verb>|IN|RANGE)* (VALUE|INPUTS|DTYPE|FORMAT)? IS? values:(DTYPES|FORMATS) "
        "(DTYPE|FORMAT|INPUTS|RANGE)* SUPPORT?",
        comparisons.listed,
    ),
    Pattern("SUPPORT subject:(<noun>+) IS values:(DTYPES|FORMATS) (DTYPE|FORMAT)?", comparisons.listed),
    # Casts, promotion and broadcasting.
    Pattern("subject:(<noun>*) (IS|SUPPORT)* CAST object:(DTYPES DTYPE?|<noun>+)", relations.cast_to),
    Pattern("subject:(<noun>*) IS object:(<noun>+) CAST DTYPE?", relations.cast_from),
    Pattern("subject:(<noun>+) MEET DTYPE? CAST VALID?", relations.cast_between),
    Pattern("subject:(<noun>*) <verb>* (PROMOTE|DERIVE) VALID? object:((WITH <noun>+)?)", relations.promotable),
    Pattern("subject:(<noun>*) (IS|SUPPORT)? BROADCAST TO object:(<noun>+)", relations.broadcasts_to),
    Pattern("subject:(<noun>*) <verb>* BROADCAST VALID? (WITH object:(<noun>+))?", relations.broadcastable),
    # Equality.
    Pattern("subject:(<noun>*) (IS? SAME|IS) object:(<noun>*)", relations.result_of),
    Pattern("subject:(<noun>*) IS? SAME object:(<noun>*)", relations.same),
    Pattern("subject:(<noun>*) IS object:(<noun>+) SAME?", relations.same),
    Pattern("subject:(<term>*?) WITH object:(<term>+) SAME", relations.equal_to_expression),
    # Axes, private formats, multiples and signs.
    Pattern("subject:(<noun>*) HAS? ELEMENT? IS? REPEATED (ELEMENT|VALUE|DIMS)?", relations.distinct),
    Pattern(
        "subject:(<noun>*) (IS|IN|GT|RANGE|SUPPORT)+ tensor:(<who>*) SHAPE? (DIMS|DIM|RANK) RANGE+",
        comparisons.axis_of,
    ),
    Pattern("subject:(<noun>+) IS PRIVATE", comparisons.private),
    Pattern("subject:(<term>*) <verb>* (EVEN|ODD)", comparisons.multiple),
    Pattern("subject:(<term>*) <verb>+ values:(<term>*) (MULTIPLE|DIVISIBLE) object:(<term>*)", comparisons.multiple),
    Pattern("subject:(<term>*?) <verb>* values:(NUMBER|PARAM|SYMBOL) (MULTIPLE|DIVISIBLE)", comparisons.multiple),
    Pattern("subject:(<term>*) <verb>* (POSITIVE|NEGATIVE)", comparisons.signed),
    # Shapes, bounds, ranges and lists of values.
    Pattern(
        "subject:(<noun>*) (<verb>|SHAPE)* (NUMBER DIM COLON?)? values:(BRACKETS ((AND|OR|COMMA|SLASH)+ BRACKETS)*)",
        comparisons.shaped,
    ),
    Pattern(
        "(<noun>* MEET)? low:(<term>+) sign:(<sign>) subject:(<term>+) second:(<sign>) values:(<term>+)",
        comparisons.between,
    ),
    Pattern(
        "<verb>* subject:(<term>*) (<verb>|VALUE|ELEMENT|RANGE)* sign:(<sign>) <verb>* values:(<term>+)",
        comparisons.bounded,
    ),
    Pattern("subject:(<term>*?) <verb>* values:(NUMBER DIM?) sign:(ABOVE|BELOW)", comparisons.bounded),
    Pattern(
        "subject:(<term>*) (<verb>|IN|RANGE)+ (INPUTS|VALUE|RANGE|SHAPE|DIMS)* (IS|IN|OF)? values:(<value>+?) "
        "(VALUE? RANGE)? OUTSIDE?",
        comparisons.one_of,
    ),
    Pattern("<verb>+ subject:(<term>+) (IS|PASS) values:(<value>+)", comparisons.one_of),
    Pattern(
        "subject:(<noun>*?) values:((NUMBER|STRING) (NUMBER|STRING|DIM|AND|OR|COMMA|TO|MINUS|SLASH)*)",
        comparisons.bare_values,
    ),
    # Clauses that state no rule of their own.
    Pattern(
        "subject:((<noun>|SYMBOL|REQUIRED)*) (IS|IN|MEET|SUPPORT|VALID|HAS|SAME|RANGE|DERIVE) <word>*",
        presence.stated_elsewhere,
    ),
    Pattern("FOLLOWING? subject:(<noun>*|SYMBOL) (MEET|HAS|SUPPORT|VALUE|VALID|FOLLOWING|IS)*", presence.nothing),
)

CODES = {kind: chr(0x100 + place) for place, kind in enumerate(KINDS)}


def _compiled(tokens: str) -> re.Pattern[str]:
    text = re.sub(r"<(\w+)>", lambda match: f"[{''.join(CODES[kind] for kind in CLASSES[match[1]])}]", tokens)
    text = re.sub(r"\b[A-Z_]+\b", lambda match: CODES[match[0]], text)
    return re.compile(re.sub(r"(\w+):\(", r"(?P<\1>", text, flags=re.A).replace(" ", ""))


_COMPILED = [(pattern, _compiled(pattern.tokens)) for pattern in PATTERNS]


@lru_cache(maxsize=1 << 15)
def matching(codes: str) -> tuple[tuple[Pattern, dict[str, tuple[int, int]]], ...]:
    """The patterns that match a clause's tokens, each with the spans of its slots."""
    matches = [(pattern, match) for pattern, regex in _COMPILED if (match := regex.fullmatch(codes))]
    return tuple((p, {name: m.span(name) for name in m.re.groupindex if m.start(name) >= 0}) for p, m in matches)
