"""Clauses that limit their neighbours. Without them, the neighbours would demand more than the page does."""

import re
from collections.abc import Sequence

from aclprobe.pages.grammar.logic import Fact, leaves
from aclprobe.pages.grammar.pieces import Piece
from aclprobe.pages.grammar.terms import ClauseContext

_IN_BRACKETS = re.compile(r"\([^()]*\)")
# "A8W8场景" names some calls only. In "不支持空tensor场景", the word adds nothing.
_SCENARIO = re.compile(r"^(?:(?!支持|表示|代表|传入).)*场景")
_OTHER_CASES = re.compile(r"\(其[他它余](?:取值|情况|场景)\)")
_HARMLESS_OTHERWISE = re.compile(r"(?:[他它余]取?值|^取值)[均都]?(?:不生效|无效|不起作用|被忽略)")
HARM = re.compile(
    r"报错|出错|错误|有误|失败|异常|非法|拒绝|拦截|崩溃|[卡挂]死|挂起|死[锁循机]|超时|溢出|越界|未定义|[破损]坏|耗尽|不可预|不确定"
    r"|不(?:支持|允许|合法|正确|保证)|无法|问题|ACL(?:NN)?_ERR|(?<!\d)[1-5]6\d{4}|core ?dump"
    r"|\b(?:error|fail|crash|abort|hang|corrupt|undefined|invalid|illegal|reject|refus"
    r"|unsupported|not (?:supported|allowed))",
    re.I,
)
_DEMANDS = frozenset({"MUST", "ONLY", "SUPPORT", "RULES_OUT", "RANGE"})
_VERDICT_KINDS = frozenset({"NOT", "SUPPORT", "VALID", "IS", "HAS", "SYMBOL", "UNKNOWN"})
_FOLLOWS = re.compile(r"^[就将也]?会|同时(?:满足|成立|出现)|^(?:which|this|it) (?:will|causes)", re.I)
_IS_REFUSED = re.compile(r"(?:不允许|不支持|非法|禁止)的?,?$|is not (?:allowed|supported)$", re.I)
_OPENS_A_CASE = re.compile(
    r"^(?:除(?!数|法|以).*(?:外|情况),?$|禁止|严禁|避免|要么|即使|即便|哪怕|一旦|只要|假[设定]|倘若)|的话,?$"
    r"|^(?:either|whenever|once|provided|assuming|as long as|other than|apart from|with [A-Z0-9_]+,?\s*$)",
    re.I,
)


def names_a_scenario(piece: Piece) -> bool:
    return _SCENARIO.search(_IN_BRACKETS.sub("", piece.text)) is not None


def _names_a_case(piece: Piece, context: ClauseContext) -> bool:
    """In the entry of x, "mode为1，…" says what x is for that mode. It does not demand the mode."""
    if not context.subjects or "IS" not in piece.flags or piece.flags & {"MUST", "ONLY", "NOT", "SUPPORT"}:
        return False
    own = {param.name for param in context.subjects}
    facts = [leaf for part in piece.parts or () for leaf in leaves(part) if isinstance(leaf, Fact)]
    return any(fact.topic == "value" and fact.params and own.isdisjoint(fact.params) for fact in facts)


def with_limited_clauses_unread(pieces: Sequence[Piece], context: ClauseContext) -> list[Piece]:
    """A scenario limits the rest of its sentence. "Other values have no effect" undoes the demand before it."""
    limited = {place for place, piece in enumerate(pieces) if _OTHER_CASES.search(piece.text)}
    for place, piece in enumerate(pieces):
        if place and _HARMLESS_OTHERWISE.search(piece.text):
            limited.add(place - 1)
        leads_on = place + 1 < len(pieces) or bool(context.aspects)  # in a column, the shape or dtype follows
        if names_a_scenario(piece) or (leads_on and _names_a_case(piece, context)):
            start = place
            while start and "COMMA" not in pieces[start].connectives:  # as in "a为1且b为2的场景"
                start -= 1
            if piece.text.rstrip(",").endswith("的场景"):  # its description may hold commas
                start = 0
            limited.update(range(start, len(pieces)))
    return [piece._replace(parts=None) if place in limited else piece for place, piece in enumerate(pieces)]


def _is_an_outcome(piece: Piece) -> bool:
    """As in "会报错" or a bare "不支持". It tells what follows from the clauses before it."""
    text = _IN_BRACKETS.sub("", piece.text)
    is_bare = HARM.search(text) and piece.flags <= _VERDICT_KINDS
    if piece.parts is not None:  # the words of "an error is returned" pass for symbols
        return bool(is_bare)
    ends_the_case = "COMMA" not in piece.connectives and _IS_REFUSED.search(text)
    return bool(is_bare or ends_the_case or _FOLLOWS.search(text))


def _stands_alone(piece: Piece) -> bool:
    """A demand or a meaning describes no case."""
    return bool(piece.flags & _DEMANDS) or piece.text.startswith("表示")


def _is_a_bare_comparison(piece: Piece) -> bool:
    return "PARAM" in piece.flags and bool(piece.flags & {"GT", "LT"}) and not piece.flags & {"NOT", *_DEMANDS}


def _follows_from_it(piece: Piece) -> bool:
    """After "dim大于0，", a demand on another argument or a remark such as "性能较差" may hold only in that case."""
    is_remark = piece.parts is None and piece.flags <= _VERDICT_KINDS and not _stands_alone(piece)
    return piece.connectives == {"COMMA"} and (is_remark or piece.flags >= {"MUST", "PARAM"})


def with_cases_unread(pieces: Sequence[Piece]) -> list[Piece]:
    """Clauses that describe a case without "if" demand nothing: "x为INT8，会报错". Nor do those under such a case."""
    limited: set[int] = set()
    for place, piece in enumerate(pieces):
        if _OPENS_A_CASE.search(piece.text):
            limited.update(range(place, len(pieces)))
        if _is_a_bare_comparison(piece) and any(
            "COMMA" in later.connectives for later in pieces[place + 1 : place + 2]
        ):
            limited.update(range(place, len(pieces)) if _follows_from_it(pieces[place + 1]) else ())
        if _is_an_outcome(piece):
            while place and not _stands_alone(pieces[place - 1]):
                place -= 1
                limited.add(place)
    return [piece._replace(parts=None) if place in limited else piece for place, piece in enumerate(pieces)]
