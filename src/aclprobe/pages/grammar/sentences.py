"""A sentence as logic: its clauses, joined by and, or and when."""

import re
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from aclprobe.pages.grammar.clause import Clause
from aclprobe.pages.grammar.lexer import MAX_SENTENCE_LENGTH, Token, Tokens, normalised, tokens_of
from aclprobe.pages.grammar.logic import (
    Allowance,
    Cover,
    Fact,
    Formula,
    all_of,
    any_of,
    leaves,
    negation,
    quantified,
)
from aclprobe.pages.grammar.patterns import CODES, matching
from aclprobe.pages.grammar.presence import subject_matter
from aclprobe.pages.grammar.scope import Context, Misread
from aclprobe.pages.grammar.word_order import tidied

MAX_CLAUSE_TOKENS = 90

_SETS_A_SCENE = re.compile(r"^(?:在|对于|针对|用于.*场景)|(?:场景|模式|情况|后)$|^(?:for|in) ", re.I)
_HARD_JOINTS = frozenset({"ALSO", "THAT_IS", "WHEN", "THEN", "ELSE", "BUT", "COLON", "PRODUCT"})
_SOFT_JOINTS = frozenset({"COMMA", "OR", "AND"})
_PREDICATES = frozenset({"IS", "SUPPORT", "NOT", "GT", "GE", "LT", "LE", "SAME", "HAS", "IN"})
_VALUES = frozenset({"NUMBER", "DTYPES", "FORMATS", "BRACKETS", "STRING"})


class Piece(NamedTuple):
    """A clause and the joints before it."""

    joints: frozenset[str]
    text: str
    parts: list[Formula] | None  # what it says of each subject; None where it was not understood
    context: Context  # for the next clause
    flags: frozenset[str] = frozenset()
    inherited: bool = False  # it names no subject


def read_clause(tokens: Tokens, context: Context) -> tuple[list[Formula], Clause] | None:
    flags = frozenset([token.kind for token in tokens])
    if len(tokens) > MAX_CLAUSE_TOKENS or ("UNKNOWN" in flags and context.mode != "violation"):
        return None
    negated = sum(token.kind in ("NOT", "OUTSIDE") for token in tokens) % 2 == 1
    if "TOGETHER" in flags and negated:
        order = [token.kind for token in tokens if token.kind in ("NOT", "TOGETHER")]
        flags |= {"NOT_ALL"} if order[0] == "NOT" else set()
    words = tidied(tokens, flags)
    if words is None:
        return None
    for pattern, spans in matching("".join([CODES[token.kind] for token in words])):
        clause = Clause(words, {name: words[a:b] for name, (a, b) in spans.items()}, flags, negated, context)
        try:
            return pattern.build(clause), clause
        except Misread:
            continue
    return None


def _after(clause: Clause, context: Context) -> Context:
    """The next clause may go on about this one's subject."""
    if clause.computed:
        return replace(context, terms=clause.computed)
    if not clause.about:
        named = tuple(token.value for token in clause.slots.get("subject", ()) if token.kind == "PARAM")
        return replace(context, subjects=named if context.mode == "violation" and named else context.subjects, terms=())
    subjects = tuple(param for group in clause.about for param in group.params)
    aspects = tuple(clause.about[0].aspects)
    return replace(context, subjects=subjects or context.subjects, aspects=aspects, terms=())


def pieces_of(tokens: Tokens, context: Context) -> list[Piece]:
    """Cuts at every hard joint, and at those commas and ors that separate clauses and not a list's members."""
    pieces: list[Piece] = []
    joints: set[str] = set()
    start = 0
    for place, token in enumerate((*tokens, Token("ALSO", None, len(context.text)))):
        if token.kind in _HARD_JOINTS:
            run = tokens[start:place]
            while run and run[0].kind in _SOFT_JOINTS and run[0].value not in ("和", "and"):
                joints.add(run[0].kind)
                run = run[1:]
            if any(word.kind not in _SOFT_JOINTS for word in run):
                cut = _Cutter(run, token.start)
                pieces += cut.whole(0, frozenset(joints), context) or cut.partly(frozenset(joints), context)
                context = pieces[-1].context
                joints = {run[-1].kind} & _SOFT_JOINTS
            joints.add(token.kind)
            start = place + 1
    return pieces


class _Cutter:
    """Cuts a run of tokens that holds no hard joint."""

    def __init__(self, run: Tokens, end: int) -> None:
        self.run = run
        self.end = end
        self.stops = [p for p in range(1, len(run)) if run[p].kind in _SOFT_JOINTS and run[p - 1].kind not in _SOFT_JOINTS and run[p].value != "和"]
        self.stops.append(len(run))
        self.dead_ends: set[int] = set()

    def piece(self, start: int, stop: int, joints: frozenset[str], context: Context, read: bool = True) -> Piece:
        text = context.text[self.run[start].start : self.run[stop].start if stop < len(self.run) else self.end]
        reading = read_clause(self.run[start:stop], context) if read else None
        if reading is None:
            return Piece(joints, text, None, replace(context, aspects=(), terms=()) if not read else context, frozenset(t.kind for t in self.run[start:stop]))
        parts, clause = reading
        return Piece(joints, text, parts, _after(clause, context), clause.flags, not clause.slots.get("subject"))

    def next_start(self, stop: int) -> tuple[int, frozenset[str]]:
        start = stop
        while start < len(self.run) and self.run[start].kind in _SOFT_JOINTS:
            if self.run[start].value == "和" and start > stop:
                break
            start += 1
        return start, frozenset(token.kind for token in self.run[stop:start])

    def whole(self, start: int, joints: frozenset[str], context: Context) -> list[Piece] | None:
        """The longest clauses that leave nothing over."""
        if start in self.dead_ends:
            return None
        for stop in reversed(self.stops):
            if start < stop <= start + MAX_CLAUSE_TOKENS and (piece := self.piece(start, stop, joints, context)).parts is not None:
                following, next_joints = self.next_start(stop)
                if following == len(self.run):
                    return [piece]
                if (piece.parts or next_joints == {"COMMA"}) and (rest := self.whole(following, next_joints, piece.context)):
                    goes_on_a_list = "NOT" in piece.flags and rest[0].inherited and not rest[0].flags & _PREDICATES
                    if (rest[0].parts and not goes_on_a_list) or ("COMMA" in next_joints and rest[1:] and not rest[0].parts):
                        return [piece, *rest]
        self.dead_ends.add(start)
        return None

    def partly(self, joints: frozenset[str], context: Context) -> list[Piece]:
        """Cuts only at commas, and in an error row before "or x", where no list can go on."""
        stops = [stop for stop in self.stops if stop == len(self.run) or self._ends_clause(stop, context)]
        pieces, start = [], 0
        while start < len(self.run):
            later = [stop for stop in stops if stop > start]
            tried = ((stop, self.piece(start, stop, joints, context)) for stop in later[2::-1])
            stop, piece = next(((s, p) for s, p in tried if p.parts is not None), (later[0], None))
            pieces.append(piece or self.piece(start, stop, joints, context, read=False))
            context = pieces[-1].context
            start, joints = self.next_start(stop)
        return pieces

    def _ends_clause(self, stop: int, context: Context) -> bool:
        following, joints = self.next_start(stop)
        after, before = self.run[following].kind if following < len(self.run) else None, self.run[stop - 1].kind
        if "COMMA" in joints:
            return not (after in _VALUES and before in (*_VALUES, "ASIDE")) and not after == before == "PARAM"
        return context.mode == "violation" and "OR" in joints and after == "PARAM" and before not in ("PARAM", "ASIDE", "SYMBOL", "STRAY", "INPUTS")


def _of_subjects(piece: Piece, mode: str) -> Formula:
    """One violator among the subjects is a violation; a requirement binds them all."""
    assert piece.parts
    if "NOT_ALL" in piece.flags and len(piece.parts) > 1:  # "不能同时为BOOL"
        every = False
    elif mode == "condition":
        every = "OR" not in piece.flags or len(piece.parts) == 1
    else:
        every = mode == "requirement" or (piece.flags & {"TOGETHER", "SAME"} == {"TOGETHER"} and len(piece.parts) > 1)
    parts = [quantified(part, every) for part in piece.parts]
    return all_of(parts) if every else any_of(parts)


def _condition(tokens: Tokens, context: Context) -> Formula | None:
    """None where any of it is not understood."""
    pieces = pieces_of(tokens, replace(context, mode="condition"))
    is_nested = any(token.value == "nested" for token in tokens)
    if not pieces or any(not piece.parts or (is_nested and "OR" in piece.joints) for piece in pieces):
        return None
    options: list[list[Formula]] = []
    for piece in pieces:
        options += [[]] if "OR" in piece.joints or not options else []
        options[-1].append(_of_subjects(piece, "condition"))
    formula = any_of(all_of(option) for option in options)
    return formula if all(isinstance(leaf, Fact) and leaf.left for leaf in leaves(formula)) else None


class Branch(NamedTuple):
    """A stretch of a sentence under one condition."""

    condition: Tokens | None
    body: Tokens
    otherwise: bool = False


def branches_of(tokens: Tokens) -> list[Branch]:
    """Finds "当C时，A", "C时A", "如果C，A" and "否则A". A condition reaches to the next one."""
    branches: list[Branch] = []
    condition: Tokens | None = None
    otherwise, start, place = False, 0, 0
    while place < len(tokens):
        kind = tokens[place].kind
        if kind in ("WHEN", "THEN", "ELSE"):
            opening = place if kind != "THEN" else _start_of_condition(tokens, start, place)
            closing = _end_of_condition(tokens, place) if kind == "WHEN" else place
            if kind == "THEN" and opening == place:  # the 则 of "时，则"
                start, place = place + 1, place + 1
                continue
            stated = _trimmed(tokens[opening + (kind == "WHEN") : closing])
            if condition is not None and kind != "ELSE" and not _trimmed(tokens[start:opening]):  # one inside another
                nested = Token("ALSO", "nested", tokens[opening].start)
                stated = [*condition, nested, *stated]
            elif opening > start or condition is not None:
                branches.append(Branch(condition, tokens[start:opening], otherwise))
            condition, otherwise = (None, True) if kind == "ELSE" else (stated, False)
            is_next = closing > place and closing < len(tokens) and tokens[closing].kind == "WHEN"
            start, place = (closing, closing - 1) if is_next else (closing + 1, closing)
        place += 1
    return [*branches, Branch(condition, tokens[start:], otherwise)]


def _start_of_condition(tokens: Tokens, start: int, then: int) -> int:
    for place in range(then - 1, start - 1, -1):
        token = tokens[place]
        inside_list = token.kind == "COMMA" and place + 1 < then and place and tokens[place - 1].kind == tokens[place + 1].kind in (*_VALUES, "PARAM")
        if token.kind in ("COMMA", "COLON", "THAT_IS") and not inside_list and (place + 1 == then or tokens[place + 1].kind != "ALSO"):
            return place + 1
        if token.value == "在" and place + 1 < then and tokens[place + 1].kind in ("PARAM", "INPUTS"):
            return place
    return start


def _end_of_condition(tokens: Tokens, when: int) -> int:
    kinds = [token.kind for token in tokens]
    limit = next((place for place in range(when + 1, len(tokens)) if kinds[place] in ("WHEN", "THEN")), len(tokens))
    if limit < len(tokens) and kinds[limit] == "THEN" and (tokens[when].value == "当" or kinds[when:limit].count("COMMA") <= 1):
        return limit
    commas = [p for p in range(when + 1, min(limit, len(kinds) - 1)) if kinds[p] == "COMMA" and kinds[p + 1] not in ("ALSO", "OR", "AND", "THEN", *_VALUES)]
    return commas[0] if commas else limit


def _trimmed(tokens: Tokens) -> Tokens:
    while tokens and (tokens[0].kind in (*_SOFT_JOINTS, "MEET", "ALSO") or tokens[0].value == "在"):
        tokens = tokens[1:]
    return tokens


class Reading(Struct):
    """`formulas` are each true of every legal call, whether the sentence states a requirement or a violation."""

    formulas: list[Formula] = []
    leftovers: list[str] = []  # the clauses that gave no formula
    conditions: list[Formula | None] = []  # None for one that was not understood
    context: Context | None = None  # after its last clause


def read_sentence(sentence: str, context: Context, earlier: list[Formula | None] | None = None) -> Reading:
    """`earlier` holds the conditions of the sentences before, which an "otherwise" may refer to."""
    text = normalised(sentence)
    if len(text) > MAX_SENTENCE_LENGTH:
        return Reading(leftovers=[text])
    context = replace(context, text=text)
    tokens = tokens_of(text, context.scope)
    if context.mode == "violation":
        reading = _violations(tokens, context)
        reading.formulas += subject_matter(tokens) if reading.leftovers else []
        return reading
    return _requirements(tokens, context, earlier or [])


def _has_hidden_condition(tokens: Tokens) -> bool:
    """An aside such as "x(训练场景下)" narrows its clause. "x(非空时)" does not: no rule applies to a null."""
    asides = [{t.kind for t in token.value.tokens} for token, before in zip(tokens[1:], tokens, strict=False) if token.kind == "ASIDE" and before.kind == "PARAM"]
    return any(kinds & {"THEN", "WHEN"} and not kinds & {"VOID", "HAS", "NULL"} for kinds in asides)


def _requirements(tokens: Tokens, context: Context, earlier: list[Formula | None]) -> Reading:
    reading = Reading(context=context)
    branches = branches_of(tokens)
    for number, branch in enumerate(branches):
        condition: Formula | None = None
        known = not _has_hidden_condition(branch.body)
        if branch.condition is not None:
            condition = _condition(branch.condition, replace(context, aspects=(), terms=()))
            before = branches[number - 1].body if number else ()
            known = known and condition is not None and not any(token.kind == "ONLY" for token in (*before[-1:], *branch.condition[:1]))
            reading.conditions.append(condition if known else None)
            nulls = [leaf for leaf in leaves(condition) if isinstance(leaf, Fact) and leaf.topic == "null"] if condition else []
            reading.formulas += [Allowance(leaf.params[0], "optional") for leaf in nulls]
        elif branch.otherwise:
            others = reading.conditions or earlier
            known = known and bool(others) and None not in others
            condition = all_of(negation(other) for other in others if other) if known else None
        # In English, the condition may follow its consequence.
        if number + 1 < len(branches) and branches[number + 1].condition is not None and branch.body:
            known = known and (bool(branches[number + 1].body) or branch.body[-1].kind == "COMMA")
        pieces = pieces_of(branch.body, context)
        formulas = _conjunction(pieces, reading.leftovers) if known else []
        reading.leftovers += [] if known else [piece.text for piece in pieces if piece.parts != []]
        reading.formulas += [any_of([negation(condition), formula]) if condition else formula for formula in formulas]
        if pieces and branch.condition is None:
            context = reading.context = replace(pieces[-1].context, aspects=context.aspects, terms=())
    return reading


def _conjunction(pieces: list[Piece], leftovers: list[str]) -> list[Formula]:
    """The clauses that were understood, unless one that was not may weaken them."""
    choices: list[list[Piece]] = []
    for piece in pieces:
        choices += [[]] if not choices or "OR" not in piece.joints else []
        choices[-1].append(piece)
    weakened = next((place for place, choice in enumerate(choices) if "BUT" in choice[0].joints), None)
    formulas = []
    labelled = False
    for place, choice in enumerate(choices):
        before = choices[place - 1][-1] if place else None
        labelled = labelled or "PRODUCT" in choice[0].joints or "OR" in pieces[0].joints
        if before and before.parts != []:
            labelled = labelled or "COLON" in choice[0].joints
        if before and before.parts is None:
            labelled = labelled or "THAT_IS" in choice[0].joints or _SETS_A_SCENE.search(before.text) is not None
        if labelled or any(piece.parts is None for piece in choice) or (weakened is not None and place == weakened - 1):
            leftovers += [piece.text for piece in choice]
        elif said := [_of_subjects(piece, "requirement") for piece in choice if piece.parts]:
            formulas.append(any_of(said))
    return formulas


def _violations(tokens: Tokens, context: Context) -> Reading:
    restated = [place for place, token in enumerate(tokens) if token.kind == "THAT_IS"]
    if restated and not any(token.kind == "WHEN" for token in tokens[: restated[0]]):
        precise = _violations(tokens[restated[0] + 1 :], context)
        if not precise.leftovers:
            return precise
    reading = Reading(context=context)
    for branch in branches_of(tokens):
        body, condition = branch.body, None
        if branch.condition is not None and not _trimmed(body):  # "x是空指针时" is the whole row
            body = branch.condition
        elif branch.condition is not None or branch.otherwise:
            condition = _condition(branch.condition, context) if branch.condition else None
            reading.conditions.append(condition)
            named = tuple(token.value for token in branch.condition or () if token.kind == "PARAM")
            context = replace(context, subjects=named if len(named) == 1 else context.subjects)
        is_conditional = body is branch.body and (branch.condition is not None or branch.otherwise)
        known = not _has_hidden_condition(body) and (condition is not None or not is_conditional)
        for formula, text in _mistakes(pieces_of(body, context)):
            if formula is not None and (known or all(isinstance(leaf, Cover) for leaf in leaves(formula))):
                reading.formulas.append(any_of([negation(condition), formula]) if condition else formula)
            else:
                reading.leftovers.append(text)
    if tokens and tokens[-1].kind == "ASIDE" and reading.formulas and all(isinstance(leaf, Cover) for f in reading.formulas for leaf in leaves(f)):
        examples = _violations(tokens[-1].value.tokens, context)
        reading.formulas += [] if examples.leftovers else examples.formulas
    return reading


def _mistakes(pieces: list[Piece]) -> list[tuple[Formula | None, str]]:
    """What must hold for each mistake of a row not to be made. Commas and ors part mistakes; 且 joins their clauses."""
    mistakes: list[list[Piece]] = []
    for piece in pieces:
        narrows = bool(piece.joints & {"ALSO", "BUT", "COLON"})
        if mistakes and "OR" not in piece.joints:
            narrows = narrows or _is_harmless(mistakes[-1][-1]) or (_is_harmless(piece) and piece is pieces[-1])
        mistakes += [] if mistakes and narrows else [[]]
        mistakes[-1].append(piece)
    found: list[tuple[Formula | None, str]] = []
    for mistake in mistakes:
        text = ",".join(piece.text for piece in mistake)
        said = [piece for piece in mistake if piece.parts != []]
        if any(piece.parts is None for piece in said):
            found.append((None, text))
        elif any(map(_is_demand, said)):
            conditions = [negation(_of_subjects(piece, "condition")) for piece in said if not _is_demand(piece)]
            found.append((any_of([*conditions, all_of(_of_subjects(p, "requirement") for p in said if _is_demand(p))]), text))
        elif len(said) == 1 and _is_harmless(said[0]) and said[0].flags & {"EMPTY", "SAME", "PASS"}:
            found.append((None, text))
        elif len(said) == 2 and said[1].inherited and len(said[0].parts or ()) == len(said[1].parts or ()):
            pairs = zip(said[0].parts or (), said[1].parts or (), strict=True)
            found.append((all_of(negation(quantified(all_of(pair), False)) for pair in pairs), text))
        elif said:
            modes = ["condition"] * (len(said) - 1) + ["violation"]
            found.append((negation(all_of(map(_of_subjects, said, modes))), text))
    return found


def _is_demand(piece: Piece) -> bool:
    """Some rows state the requirement, and not its violation."""
    wants_equal = piece.flags & {"SAME", "NOT"} == {"SAME"} and bool(piece.flags & {"DTYPE", "FORMAT", "SHAPE", "RANK"})
    sizes = [part for part in piece.parts or () if isinstance(part, Fact) and part.topic == "shape" and part.op == "=="]
    wants_equal = wants_equal or any(len(part.params) > 1 for part in sizes)
    is_worded_so = piece.flags & {"MUST", "ONLY", "SUPPORT"} or wants_equal
    return bool(is_worded_so) and not any(isinstance(part, Cover) for part in piece.parts or ())


def _is_harmless(piece: Piece) -> bool:
    """A clause such as "flag为true" or "x不是空tensor" is no mistake by itself: it sets the scene for its neighbour."""
    if piece.parts is None:
        return not piece.flags & {"NOT", "GT", "LT"}
    if _is_demand(piece):
        return False
    if "NOT" in piece.flags:
        return bool(piece.flags & {"EMPTY", "NULL", "VOID"})
    return bool(piece.flags & {"BOOL", "DTYPES", "FORMATS", "STRING", "SAME"}) or piece.flags & {"PASS", "NULL", "VOID", "EMPTY", "GT", "LT", "NUMBER"} == {"PASS"}
