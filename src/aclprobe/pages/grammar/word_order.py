"""Brings a clause's tokens into the one order that the patterns expect: a parameter, its aspects, the verb."""

import re

from aclprobe.acl.kinds import INTEGER_KINDS
from aclprobe.pages.grammar.terms import ASPECTS, CONNECTIVES
from aclprobe.pages.grammar.tokens import Token, Tokens

_MODAL = frozenset({"NOT", "MUST", "ONLY", "MAY", "MEMBERS", "TOGETHER"})
_ENGLISH_WORD = re.compile("[a-z]{3,}")
_ROLES = ("INPUTS", "OUTPUTS", "REQUIRED", "OPTIONAL")
_AXES = ("AXIS", "AXES", "BESIDES", "NAMED_AXES", "EVERY_AXIS")
# Inside a clause, a comma may stand only between two names, two aspects or two values.
_LISTABLE = dict.fromkeys(("PARAM", "SIBLING_PARAM", "INPUTS", "OUTPUTS", "SYMBOL"), "name")
_LISTABLE |= dict.fromkeys(("DTYPE", "FORMAT", "SHAPE"), "aspect")
_LISTABLE |= dict.fromkeys(("NUMBER", "STRING", "BRACKETS", "DIM", "MINUS", "BOOL"), "value")


def in_pattern_order(tokens: Tokens, flags: frozenset[str]) -> list[Token] | None:
    """Also removes modal words and remarks in brackets. None if the tokens cannot be one clause."""
    words: list[Token] = []
    for token in tokens:
        kind, before = token.kind, words[-1].kind if words else None
        if kind in _MODAL or (kind in ("INPUTS", "OUTPUTS") and before == "PARAM"):
            continue
        if kind == "ASIDE":
            if token is tokens[-1] and before in ("SHAPE", "DIM") and _is_shape(token, flags):
                words.append(token._replace(kind="BRACKETS"))
            continue
        if kind in ("PARAM", "SIBLING_PARAM") and before in _ROLES and (before != "REQUIRED" or len(words) > 1):
            while words and words[-1].kind in _ROLES:  # "输入x" is x
                words.pop()
        elif kind in ("DIM", "DIMS") and before == "PARAM" and words[-1].value.kind in INTEGER_KINDS:
            if not words[1:] and "RANGE" in flags:  # "dim指定的维度" is its value
                continue
            token = Token("AXIS", words.pop().value.name, token.start)  # "x的dim维度"
        elif (
            kind == "PARAM"
            and before == "DIMS"
            and token.value.kind in INTEGER_KINDS
            and words[-2:-1]
            and words[-2].kind == "IN"
        ):
            token = Token("AXIS", token.value.name, words.pop().start)  # "在维度dim上"
        elif kind == "SYMBOL" and _follows_its_tensor(words) and not _ENGLISH_WORD.fullmatch(token.value):
            # "x的N", "x的shape中的N"
            token = token._replace(kind="LETTER")
        elif kind in ("DIM", "DIMS") and before == "SYMBOL" and token.value in ("轴", "维度", "维"):  # "B轴"
            continue
        elif kind in _AXES and before == "HAS":
            words.pop()
        if token.kind in _AXES and words and words[-1].kind == "IN":
            words.pop()
        words.append(token)
    while words and (words[-1].kind in ("COMMA", "OR", "AND") or (words[-1].kind == "IS" and "SAME" in flags)):
        words.pop()
    if "COMMA" in flags and not _lists_only(words):
        return None
    return _owners_first(words) if "OF" in flags else words


def _follows_its_tensor(words: list[Token]) -> bool:
    owner = words[-2:-1] if words and words[-1].kind == "SHAPE" else words[-1:]
    return bool(owner) and owner[0].kind == "PARAM" and owner[0].value.kind == "tensor"


def _is_shape(aside: Token, flags: frozenset[str]) -> bool:
    """As in "shape支持二维(N, C)"."""
    kinds = [token.kind for token in aside.value.tokens]
    return "UNKNOWN" not in kinds and "COMMA" in kinds and not flags & {"NOT", "GT", "LT", "LE", "GE", "SAME", "OR"}


def _lists_only(words: list[Token]) -> bool:
    for place, token in enumerate(words):
        if token.kind == "COMMA":
            after = next(word.kind for word in words[place:] if word.kind not in ("COMMA", "OR", "AND"))
            before = _LISTABLE.get(words[place - 1].kind) if place else None
            if before == "aspect" and after == "DIM":  # in "the format, or dimension", DIM is no unit
                continue
            if before is None or (before != _LISTABLE.get(after) and "SYMBOL" not in (after, words[place - 1].kind)):
                return False
            if before == "name":
                words[place] = token._replace(kind="AND")
    return True


def _ends_with_an_aspect(words: Tokens) -> bool:
    return next((word.kind for word in reversed(words) if word.kind not in CONNECTIVES), None) in ASPECTS


def _owners_first(words: list[Token]) -> list[Token]:
    """Turns "the shape of x" into "x shape", and "that of x" into "x"."""
    for place in [place for place, token in enumerate(words) if token.kind == "OF"][::-1]:
        start, stop = place, place + 1
        while start and (
            words[start - 1].kind in (*ASPECTS, "VALID", "RANGE")
            or (words[start - 1].kind in CONNECTIVES and _ends_with_an_aspect(words[:start]))
        ):
            start -= 1
        while stop < len(words) and words[stop].kind in (
            "PARAM",
            "SIBLING_PARAM",
            "INPUTS",
            "OUTPUTS",
            "SYMBOL",
            *CONNECTIVES,
        ):
            stop += 1
        while words[stop - 1].kind in CONNECTIVES:
            stop -= 1
        words[start:stop] = words[place + 1 : stop] + words[start:place]
    return words
