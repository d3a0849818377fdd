"""One clause, as a pattern's builder sees it."""

import re
from collections.abc import Iterable

from msgspec import Struct

from aclprobe.acl.kinds import INTEGER_KINDS
from aclprobe.contract.model import Param
from aclprobe.pages.grammar.logic import Fact, Formula, negation
from aclprobe.pages.grammar.scope import Misread
from aclprobe.pages.grammar.terms import ClauseContext, Group, NounPhrase, completed, groups_of, paired, terms_of
from aclprobe.pages.grammar.tokens import Tokens
from aclprobe.pages.grammar.values import expression, split

_ARITHMETIC = frozenset({"PLUS", "MINUS", "TIMES", "MODULO", "DOT", "BRACKETS", "SYMBOL", "FUNCTION", "NUMBER"})
_AXIS_NAME = re.compile("dim|axis|axes|rank|perm", re.I)


class SentenceClause(Struct):
    tokens: Tokens  # without the modal words
    slots: dict[str, Tokens]  # by the names in the pattern
    flags: frozenset[str]  # the kinds of all its tokens, modal words included
    negated: bool
    context: ClauseContext
    about: list[Group] = []  # its subject, which the next clause may inherit
    computed: tuple[NounPhrase, ...] = ()  # its subject, if that is a symbol or arithmetic

    def groups(self, slot: str = "subject") -> list[Group]:
        groups = completed(groups_of(self.slots.get(slot, ()), self.context), self.context)
        self.about = self.about or groups
        return groups

    def params(self, slot: str = "subject") -> list[Param]:
        params = [param for group in self.groups(slot) for param in group.params]
        if not params:
            raise Misread
        return params

    def terms(self, slot: str = "subject") -> list[NounPhrase]:
        tokens = self.slots.get(slot, ())
        if [t.kind for t in tokens] == ["PARAM", "SLASH", "PARAM"] and tokens[0].value.kind in INTEGER_KINDS:
            raise Misread  # "a/b" is a quotient on some pages, and a list on others
        if any(token.kind in _ARITHMETIC for token in tokens):
            self.computed = tuple(expression(part, self.context) for part in split(tokens, ("AND", "OR", "WITH")))
            return list(self.computed)
        if self.context.terms and all(token.kind == "VALUE" for token in tokens):
            self.computed = self.context.terms
            return list(self.computed)
        return terms_of(self.groups(slot))

    def negated_as_worded(self, formulas: Iterable[Formula]) -> list[Formula]:
        """The formulas, negated if the clause is negated."""
        return [negation(formula) if self.negated else formula for formula in formulas]


def _is_an_amount(value: NounPhrase) -> bool:
    """Whether it is an argument's value that is neither an axis nor a count of axes."""
    is_value = value.sort == "number" and not re.search(r"\b(len|count)\(|\.rank\b", value.text)
    return is_value and bool(value.params) and not any(map(_AXIS_NAME.search, value.params))


def compared(left: NounPhrase, op: str, right: NounPhrase) -> Fact:
    if left.text.endswith(".numel") and (
        ".rank" in right.text or (right.text.startswith("len(") and " " in right.text)
    ):
        raise Misread  # compared with a rank, "size" means a rank too
    is_axis_number = re.search(r"(?i)(dim|axis)$", left.text) and re.search(r"\.shape\[-?\d\]$", right.text)
    if is_axis_number or (right.vague and not left.vague and left.sort != "size"):
        raise Misread  # in "axis为最后一维", 最后一维 is the index of the axis, not its size
    if right.sort == "dims" and _is_an_amount(left):
        raise Misread  # compared with an amount such as a padding, "x的维度" is the size of an axis
    left, right, loop = paired(left, right)
    topic = "shape" if right.sort == "size" and left.sort == "number" and right.params else left.topic
    return Fact(left.text, op, right.text, topic, left.params + right.params, loop, is_integer=left.is_integer)


def among(subject: NounPhrase, members: Iterable[str]) -> Fact:
    listed = tuple(dict.fromkeys(members))
    return Fact(subject.text, "in", listed, subject.topic, subject.params, subject.loop, is_integer=subject.is_integer)
