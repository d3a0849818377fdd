"""Cuts a run of tokens into clauses, and reads each with the first pattern that fits."""

import re
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from aclprobe.pages.grammar.asides import Aside, kinds_of_asides
from aclprobe.pages.grammar.clause import SentenceClause
from aclprobe.pages.grammar.logic import (
    Formula,
    all_of,
    any_of,
    quantified,
)
from aclprobe.pages.grammar.patterns import CODES, matching
from aclprobe.pages.grammar.scope import Misread
from aclprobe.pages.grammar.terms import ClauseContext
from aclprobe.pages.grammar.tokens import VALUE_KINDS, Token, Tokens
from aclprobe.pages.grammar.word_order import in_pattern_order

MAX_CLAUSE_TOKENS = 90
_CLAUSE_CONNECTIVES = frozenset({"ALSO", "THAT_IS", "WHEN", "THEN", "ELSE", "BUT", "COLON", "PRODUCT"})
LIST_CONNECTIVES = frozenset({"COMMA", "OR", "AND"})
_PREDICATES = frozenset({"IS", "SUPPORT", "NOT", "GT", "GE", "LT", "LE", "SAME", "HAS", "IN"})
_MUST_NOT = frozenset({"不得", "不应"})
_CANNOT = frozenset({"不能", "不能够", "不可", "不可以", "cannot"})
_STATES = frozenset({"IS", "HAS", "IN", "PASS", "GT", "GE", "LT", "LE", "NOT", "TOGETHER"})
_OPERATIONS = frozenset(
    {"BROADCAST", "BROADCASTED", "CAST", "PROMOTE", "PROMOTED", "DERIVE", "MEET", "MULTIPLE", "DIVISIBLE"}
)
_MEANING_OF_A_LETTER = re.compile(r"表示|[^,为是]*大小,?$")  # as in "K：表示专家数，取值范围为[2, 8]"
_ONE_OF_THEM = re.compile(
    r"(?:有|任意|其中|某|至少|[至最]多)一个(?!维|轴|元素)|任一(?!维|轴|元素)"
    r"|之一[为是必]|\b(?:one|any) of\b",
    re.I,
)


class Piece(NamedTuple):
    """A clause and the connectives before it."""

    connectives: frozenset[str]
    text: str
    parts: list[Formula] | None  # what it says of each subject; None where it was not understood
    context: ClauseContext  # for the next clause
    flags: frozenset[str] = frozenset()
    inherited: bool = False  # it names no subject
    says_more: bool = False  # an aside states a limit that `parts` lack


class Reading(Struct):
    """`formulas` are each true of every legal call, whether the sentence states a requirement or a violation."""

    formulas: list[Formula] = []
    leftovers: list[str] = []  # the clauses that gave no formula
    conditions: list[Formula | None] = []  # None for one that was not understood
    context: ClauseContext | None = None  # after its last clause


def read_clause(tokens: Tokens, context: ClauseContext) -> tuple[list[Formula], SentenceClause] | None:
    flags = frozenset([token.kind for token in tokens])
    if len(tokens) > MAX_CLAUSE_TOKENS or ("UNKNOWN" in flags and context.mode != "violation"):
        return None
    negated = sum(token.kind in ("NOT", "OUTSIDE") for token in tokens) % 2 == 1
    if "TOGETHER" in flags and negated:
        order = [token.kind for token in tokens if token.kind in ("NOT", "TOGETHER")]
        flags |= {"NOT_ALL"} if order[0] == "NOT" else set()
    flags |= _negation_flags(tokens, flags) if "NOT" in flags else set()
    if "AMBIGUOUS" in flags and context.mode == "violation":
        return None  # translated rows say "cannot be greater" for the demand, and also for the mistake "is not greater"
    if context.mode == "requirement" and flags & {"GT", "LT"} and flags & {"MAY", "NOT", "ONLY"} == {"MAY"}:
        return None  # "可以大于8" sets no bound
    if context.mode == "requirement" and _offers_a_kind_of_value(flags):
        return None
    words = in_pattern_order(tokens, flags)
    if words is None or ("NOT" in flags and _lifts_a_demand(tokens)):
        return None
    flags |= {token.kind for token in words if token.kind == "LETTER"}
    for pattern, spans in matching("".join([CODES[token.kind] for token in words])):
        clause = SentenceClause(words, {name: words[a:b] for name, (a, b) in spans.items()}, flags, negated, context)
        try:
            return pattern.build(clause), clause
        except Misread:
            continue
    return None


def _offers_a_kind_of_value(kinds: frozenset[str]) -> bool:
    """As in "可以为偶数" and "支持负数". Neither rules out the other values, as "支持正整数" does."""
    if kinds & {"NOT", "ONLY", "MUST"}:
        return False
    return kinds >= {"SUPPORT", "NEGATIVE"} or (
        "MAY" in kinds and bool(kinds & {"NEGATIVE", "POSITIVE", "EVEN", "ODD"})
    )


def _lifts_a_demand(tokens: Tokens) -> bool:
    """As in "不需要大于0", "可以不为0", "need not be 0" and "not only INT8". None demands the opposite."""
    return any(
        (first.kind == "NOT" and second.kind in ("MUST", "ONLY") and second.value not in ("要", "应"))
        or (first.value in ("need", "needs", "可以", "可") and second.kind == "NOT")
        for first, second in pairwise(tokens)
    )


def _is_about_some_subject(clause: SentenceClause, text: str) -> bool:
    """As in "x或y必须为0" and "x和y至少有一个为0". Such a clause does not hold for each of its subjects."""
    subject = [token.kind for token in clause.slots.get("subject", ())]
    if clause.context.mode == "violation" or subject.count("PARAM") < 2:
        return False
    if clause.context.mode == "condition":
        return "OR" not in subject and _ONE_OF_THEM.search(text) is not None
    is_a_choice = ("OR", "PARAM") in pairwise(subject) and not clause.flags & {"SUPPORT", "MAY"}
    is_said_of_all = clause.negated or clause.flags & {"TOGETHER", "SAME"}
    return not is_said_of_all and (is_a_choice or _ONE_OF_THEM.search(text) is not None)


def _negation_flags(tokens: Tokens, kinds: frozenset[str]) -> set[str]:
    """What "not" means here. 不能 forbids a state (不能有0), but says that an operation fails (不能转换)."""
    flags = set()
    for token, following in pairwise(tokens):
        word = str(token.value).lower() if token.kind == "NOT" else ""
        is_state = (following.kind in _STATES or following.value in ("相同", "相等")) and not kinds & _OPERATIONS
        if word in _MUST_NOT or (word in _CANNOT and is_state):
            flags.add("AMBIGUOUS" if word == "cannot" else "FORBIDS")
        if word == "没有" or (token.kind, following.value) == ("HAS", "no"):
            flags |= {"HAS_NONE"}
        if word in (*_MUST_NOT, *_CANNOT, "neither") or (word and kinds & {"MUST", "SUPPORT", "MAY"}):
            flags.add("RULES_OUT")
        if word == "neither":
            flags.add("NEITHER")
    order = [token.kind for token in tokens if token.kind in ("NOT", "PARAM")]
    if order[:2] == ["NOT", "PARAM"]:
        flags.add("NOT_BEFORE_SUBJECT")
    order = [token.kind for token in tokens if token.kind in ("NOT", "HAS")]
    if "HAS" in order and order.index("HAS") % 2:
        flags.add("HAS_NONE")
    return flags


def _after(clause: SentenceClause, context: ClauseContext) -> ClauseContext:
    """The context for the next clause, which may have the same subject."""
    if clause.computed:
        return replace(context, terms=clause.computed)
    if not clause.about:
        named = tuple(token.value for token in clause.slots.get("subject", ()) if token.kind == "PARAM")
        goes_on = named and (context.mode == "violation" or "REQUIRED" in clause.flags)
        return replace(context, subjects=named if goes_on else context.subjects, terms=())
    subjects = tuple(param for group in clause.about for param in group.params)
    aspects = tuple(clause.about[0].aspects)
    return replace(context, subjects=subjects or context.subjects, aspects=aspects, terms=())


def pieces_of(tokens: Tokens, context: ClauseContext) -> list[Piece]:
    """Cuts at every clause connective, and at those commas and ors that separate clauses and not a list's members."""
    pieces: list[Piece] = []
    connectives: set[str] = set()
    start = 0
    for place, token in enumerate((*tokens, Token("ALSO", None, len(context.text)))):
        if token.kind in _CLAUSE_CONNECTIVES:
            run = tokens[start:place]
            while run and run[0].kind in LIST_CONNECTIVES and run[0].value not in ("和", "and"):
                connectives.add(run[0].kind)
                run = run[1:]
            if any(word.kind not in LIST_CONNECTIVES for word in run):
                cut = _Cutter(run, token.start)
                pieces += cut.completely(0, frozenset(connectives), context) or cut.partly(
                    frozenset(connectives), context
                )
                context = pieces[-1].context
                connectives = {run[-1].kind} & LIST_CONNECTIVES
            connectives.add(token.kind)
            start = place + 1
    return pieces


class _Cutter:
    """Cuts a run of tokens that holds no clause connective."""

    def __init__(self, run: Tokens, end: int) -> None:
        self.run = run
        self.end = end
        self.stops = [
            p
            for p in range(1, len(run))
            if run[p].kind in LIST_CONNECTIVES and run[p - 1].kind not in LIST_CONNECTIVES and run[p].value != "和"
        ]
        self.stops.append(len(run))
        self.dead_ends: set[int] = set()

    def piece(
        self, start: int, stop: int, connectives: frozenset[str], context: ClauseContext, read: bool = True
    ) -> Piece:
        text = context.text[self.run[start].start : self.run[stop].start if stop < len(self.run) else self.end]
        reading = read_clause(self.run[start:stop], context) if read else None
        asides = kinds_of_asides(self.run[start:stop], context.text) if reading and reading[0] else set()
        says_more = bool(asides - {Aside.EXPLAINS})
        # An alternative that is narrowed rules out nothing more than the page does.
        is_alternative = context.mode == "requirement" and "OR" in connectives | self.next_start(stop)[1]
        is_narrowed = (
            says_more if context.mode == "condition" else Aside.NOT_UNDERSTOOD in asides and not is_alternative
        )
        if reading is None or is_narrowed or _is_about_some_subject(reading[1], text):
            keeps_subject = read or _MEANING_OF_A_LETTER.match(text) is not None
            return Piece(
                connectives,
                text,
                None,
                context if keeps_subject and (read or context.terms) else replace(context, aspects=(), terms=()),
                frozenset(t.kind for t in self.run[start:stop]),
            )
        parts, clause = reading
        inherited = not clause.slots.get("subject")
        return Piece(connectives, text, parts, _after(clause, context), clause.flags, inherited, says_more)

    def next_start(self, stop: int) -> tuple[int, frozenset[str]]:
        start = stop
        while start < len(self.run) and self.run[start].kind in LIST_CONNECTIVES:
            if self.run[start].value == "和" and start > stop:
                break
            start += 1
        return start, frozenset(token.kind for token in self.run[stop:start])

    def completely(self, start: int, connectives: frozenset[str], context: ClauseContext) -> list[Piece] | None:
        """Cuts the run into the longest clauses that can all be read. None if there is no such cut."""
        if start in self.dead_ends:
            return None
        limit = start + MAX_CLAUSE_TOKENS
        if context.mode != "violation" and any(token.kind == "UNKNOWN" for token in self.run):
            return None
        for stop in reversed(self.stops):
            if start < stop <= limit and (piece := self.piece(start, stop, connectives, context)).parts is not None:
                following, next_connectives = self.next_start(stop)
                if following == len(self.run):
                    return [piece]
                if (piece.parts or next_connectives == {"COMMA"}) and (
                    rest := self.completely(following, next_connectives, piece.context)
                ):
                    goes_on_a_list = "NOT" in piece.flags and rest[0].inherited and not rest[0].flags & _PREDICATES
                    if (rest[0].parts and not goes_on_a_list) or (
                        "COMMA" in next_connectives and rest[1:] and not rest[0].parts
                    ):
                        return [piece, *rest]
        self.dead_ends.add(start)
        return None

    def partly(self, connectives: frozenset[str], context: ClauseContext) -> list[Piece]:
        """For a run that cannot all be read. Cuts only at commas, and in an error row also before "or x"."""
        stops = [stop for stop in self.stops if stop == len(self.run) or self._ends_clause(stop, context)]
        pieces, start = [], 0
        while start < len(self.run):
            later = [stop for stop in stops if stop > start]
            tried = ((stop, self.piece(start, stop, connectives, context)) for stop in later[2::-1])
            stop, piece = next(((s, p) for s, p in tried if p.parts is not None), (later[0], None))
            pieces.append(piece or self.piece(start, stop, connectives, context, read=False))
            context = pieces[-1].context
            start, connectives = self.next_start(stop)
        return pieces

    def _ends_clause(self, stop: int, context: ClauseContext) -> bool:
        following, connectives = self.next_start(stop)
        after, before = self.run[following].kind if following < len(self.run) else None, self.run[stop - 1].kind
        if "COMMA" in connectives:
            return not (after in VALUE_KINDS and before in (*VALUE_KINDS, "ASIDE")) and not after == before == "PARAM"
        return (
            context.mode == "violation"
            and "OR" in connectives
            and after == "PARAM"
            and before not in ("PARAM", "ASIDE", "SYMBOL", "SIBLING_PARAM", "INPUTS")
        )


def of_subjects(piece: Piece, mode: str) -> Formula:
    """Joins the formulas of the subjects: a requirement is about all of them, and a mistake about any one."""
    assert piece.parts
    if "NOT_ALL" in piece.flags and len(piece.parts) > 1:  # "不能同时为BOOL"
        every = False
    elif mode == "condition":
        every = "OR" not in piece.flags or "NEITHER" in piece.flags or len(piece.parts) == 1
    else:
        every = mode == "requirement" or (piece.flags & {"TOGETHER", "SAME"} == {"TOGETHER"} and len(piece.parts) > 1)
    # "存在负数" speaks of some member and "不存在负数" of all, whatever the clause's place in its sentence.
    every_member = "HAS_NONE" in piece.flags or (every and "HAS" not in piece.flags)
    parts = [quantified(part, every_member) for part in piece.parts]
    return all_of(parts) if every else any_of(parts)
