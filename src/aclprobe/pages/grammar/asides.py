"""Remarks in round brackets. One may narrow the demand beside it, so each must be of a kind that does not."""

import re
from enum import Enum

from aclprobe.pages.grammar.tokens import Token, Tokens

_VALUES = frozenset({"NUMBER", "STRING", "SYMBOL", "DTYPES", "FORMATS", "BOOL", "BRACKETS", "DIM"})
_LISTS = frozenset({"DTYPES", "FORMATS"})
_NAMED = frozenset({"PARAM", "SIBLING_PARAM", "SYMBOL", "INPUTS", "OUTPUTS", "AXIS"})
_COMPARISONS = frozenset({"IS", "GT", "GE", "LT", "LE"})
_FORMULA = re.compile(r"[\w\s,.、*+\-/^()\[\]{}\"'×=~:|?%]*", re.A)
_ENGLISH_WORDS = re.compile(r"[a-z]{2} [a-z]{2}|\b(?:only|for|if|when|unless|\w+(?:ed|ive|ing|ly|able|less))\b", re.I)
_EXPLAINS = re.compile(
    r"(?:即|也就是|表示|代表|指|对应|默认|如(?!果)|见|其中|that is|i\.e|such as|default|which (?:means|indicates))"
    r"|[-\w\"]+ ?(?:表示|代表|指|indicates|means)|(?-i:[A-Z]\w*)[为是=][^\d]*$"
    r"|(?:包[含括]|含|inclusive|including)|[^,]*见\w*$",
    re.I,
)
_NOT_NULL = re.compile(
    r"(?:若|如果?|当)?[A-Za-z]*(?:非空|不为空|不为nullptr|存在|可选)(?:时|场景|的话)?|optional|if not null", re.I
)
_NAMES_A_CASE = re.compile(
    r"[仅只除若]|当(?!前)|如果|场景|情况|模式|时|[下外]$|\b(?:only|for|if|when|unless|except)\b", re.I
)
_DEMANDS = re.compile(r"支持|必须|[需须]|要求|\b(?:supported|supports?|must)\b", re.I)
_ONLY_SUPPORTS = re.compile("[仅只]支持")
_ADDS = re.compile(r"^且|(?:需|必|可选)传$")
_LIFTS = re.compile(r"不需|无需|不要求|不必|可以?不|也|还|额外|\b(?:also|need not)\b", re.I)


class Aside(Enum):
    EXPLAINS = "another name, a meaning or an example"
    ADDS_A_LIMIT = "the clause holds without it, but it says more"
    NOT_UNDERSTOOD = "the clause may hold only in the case that it names"


def kinds_of_asides(tokens: Tokens, sentence: str) -> set[Aside]:
    """`tokens` are those of one clause of the normalised sentence."""
    places = [place for place, token in enumerate(tokens) if token.kind == "ASIDE"]
    return {_kind(_text_of(tokens[place], sentence), tokens, place, len(places) > 1) for place in places}


def _text_of(aside: Token, sentence: str) -> str:
    depth = 0
    for end in range(aside.start, len(sentence)):
        depth += (sentence[end] in "([{") - (sentence[end] in ")]}")
        if not depth:
            return sentence[aside.start + 1 : end].strip()
    return sentence[aside.start + 1 :]


def _kind(text: str, tokens: Tokens, place: int, is_one_of_several: bool) -> Aside:
    before = next((token.kind for token in reversed(tokens[:place]) if token.kind != "ASIDE"), "")
    inner = {token.kind for token in tokens[place].value.tokens}
    is_negated = any(token.kind == "NOT" for token in tokens)
    # A member of a list that has an aside is allowed at most in some cases. The other members are not affected.
    is_in_a_list = not is_negated and before in _VALUES and (is_one_of_several or _has_other_members(tokens, place))
    has_a_test = "DTYPES" in inner or bool(inner & _COMPARISONS and inner & {"PARAM", "NUMBER", "STRING", "BOOL"})
    names_a_case = has_a_test or _NAMES_A_CASE.search(_ONLY_SUPPORTS.sub("", text)) is not None
    if _NOT_NULL.fullmatch(text) or inner == {before} or (inner == {"DTYPES"} and _is_a_dtype_code(tokens, place)):
        return Aside.EXPLAINS
    if not _DEMANDS.search(text):
        is_formula = _FORMULA.fullmatch(text) and not _ENGLISH_WORDS.search(text)
        is_a_name = is_formula or before in _NAMED
        is_a_meaning = is_in_a_list and before not in (*_LISTS, "DIM") and not has_a_test
        if _EXPLAINS.match(text) or is_a_meaning or (is_a_name and not names_a_case):
            return Aside.EXPLAINS
    if _LIFTS.search(text):
        return Aside.NOT_UNDERSTOOD
    is_a_demand = _DEMANDS.search(text) is not None or "SAME" in inner
    lists_the_dtypes = before == "SAME" and inner == {"DTYPES"} and len(tokens[place].value.tokens[0].value) > 1
    if is_in_a_list or lists_the_dtypes or _ADDS.search(text) or (is_a_demand and not names_a_case):
        return Aside.ADDS_A_LIMIT
    return Aside.NOT_UNDERSTOOD


def _is_a_dtype_code(tokens: Tokens, place: int) -> bool:
    """As in "dstType为3(INT32)"."""
    names = [token.value.name for token in tokens[:place] if token.kind == "PARAM"]
    return bool(names) and tokens[place - 1].kind == "NUMBER" and names[-1].lower().endswith("type")


def _has_other_members(tokens: Tokens, place: int) -> bool:
    """After the last of some numbers, an aside may be about the whole clause. After a name, it is about that name."""
    last = tokens[place - 1]
    if last.kind in _LISTS:  # the lexer has joined the members, and put their asides last
        return len(last.value) > 1
    sides = [tokens[place + 1 :]]
    if last.kind in ("SYMBOL", "STRING", "DIM"):
        sides.append(tokens[: place - (2 if last.kind == "DIM" else 1)][::-1])
    return any(
        side[1:] and side[0].kind in ("AND", "OR", "COMMA", "SLASH") and side[1].kind in _VALUES for side in sides
    )
