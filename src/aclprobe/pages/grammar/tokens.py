"""What the lexer makes of words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from aclprobe.pages.grammar.lexicon import PHRASES


class Token(NamedTuple):
    kind: str
    value: Any = None
    start: int = 0  # in the normalised sentence


class Brackets(NamedTuple):
    opening: str
    closing: str
    tokens: tuple[Token, ...]


Tokens = Sequence[Token]
VALUE_KINDS = ("NUMBER", "STRING", "DTYPES", "FORMATS", "BRACKETS")
KINDS = (
    *dict.fromkeys(kind for kinds in PHRASES for kind in kinds.split()),
    *VALUE_KINDS,
    *(
        "BOOL",
        "SYMBOL",
        "PARAM",
        "SIBLING_PARAM",
        "AXIS",
        "AXES",
        "BESIDES",
        "NAMED_AXES",
        "LETTER",
        "PRODUCT",
        "ASIDE",
        "FUNCTION",
        "UNKNOWN",
    ),
)
KINDS_OF_PHRASE = {
    phrase.lower().replace("_", " "): tuple(kinds.split()) for kinds, row in PHRASES.items() for phrase in row.split()
}
