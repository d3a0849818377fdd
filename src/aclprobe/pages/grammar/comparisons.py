"""Builders for clauses that compare a subject with values: lists, ranges, bounds and shapes."""

from msgspec.structs import replace

from aclprobe.acl.dtypes import DTYPE_BY_CODE
from aclprobe.acl.formats import FORMAT_SPELLINGS
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.pages.grammar.clause import SentenceClause, among, compared
from aclprobe.pages.grammar.logic import Addition, Fact, Formula, Remark, ShapePatterns, all_of, any_of, negation
from aclprobe.pages.grammar.scope import Misread
from aclprobe.pages.grammar.terms import NounPhrase, as_rank, term
from aclprobe.pages.grammar.tokens import Token, Tokens
from aclprobe.pages.grammar.values import Choices, Interval, choices, constant, expression, number, shapes
from aclprobe.rules.operators import MIRRORS

SIGNS = {"GT": ">", "GE": ">=", "LT": "<", "LE": "<=", "ABOVE": ">", "BELOW": "<="}
_MAX_RANK_NAMED = 9  # "shape不超过8" means a rank; "shape不超过65535" does not
_CODE_OF_DTYPE = {name: code for code, name in DTYPE_BY_CODE.items()}


def listed(clause: SentenceClause) -> list[Formula]:
    """As in "x的数据类型支持FLOAT、BF16". If it has no subject, `reconcile.domains` finds the tensors."""
    [values] = clause.slots["values"]
    aspect = "DTYPE" if values.kind == "DTYPES" else "FORMAT"
    if clause.tokens[-1].kind == "SUPPORT" and not clause.negated:
        raise Misread  # "INT8在该型号支持" adds to a list, and is not the whole list
    groups = clause.groups()
    stated = {kind for group in groups for kind, _ in group.aspects if kind in clause.flags}
    if stated - {aspect, "VALUE", "ELEMENT"} or (clause.tokens[0].kind == "OUTPUTS" and clause.tokens[1] == values):
        raise Misread  # "输出FLOAT" tells what the operator does
    if (
        not clause.flags & {"IS", "SUPPORT", "IN", "EXTRA", "PASS"}
        and not clause.context.aspects
        and not clause.slots.get("subject")
    ):
        raise Misread
    params = [param for group in groups for param in group.params]
    if not params or any(group.collective for group in groups):
        if clause.context.mode == "condition" or any(token.kind == "SIBLING_PARAM" for token in clause.tokens):
            raise Misread
        facts = [
            Fact("", "in", values.value, "dtype" if aspect == "DTYPE" else "format", tuple(p.name for p in params))
        ]
    else:
        subjects = [term(param, (aspect, None)) for param in params]
        if any(s.sort == "plain" for s in subjects):
            return _listed_for_plain_values(clause, values)
        facts = [among(subject, values.value) for subject in subjects]
    return (
        [Addition(fact) for fact in facts]
        if "EXTRA" in clause.flags and not clause.negated
        else clause.negated_as_worded(facts)
    )


def _listed_for_plain_values(clause: SentenceClause, values: Token) -> list[Formula]:
    """A list for a plain C value. Its own C type gives no rule; a list of dtype codes or layout names is not read."""
    if clause.context.mode != "condition" and (
        "DTYPE" in clause.flags or clause.context.aspects or len(values.value) == 1
    ):
        return [Remark()]
    raise Misread


def one_of(clause: SentenceClause) -> list[Formula]:
    """As in "x为1或2", "x的取值范围为[0, 8)", "shape支持2-8维"."""
    tokens, in_ranks = _without_unit(clause.slots["values"])
    is_range = in_ranks or bool(clause.flags & {"RANGE", "IN"})
    if "EXTRA" in clause.flags:
        raise Misread
    formulas: list[Formula] = []
    for subject in clause.terms():
        if subject.sort == "contents" or (subject.sort == "tensor" and is_range and not in_ranks):
            return [Remark()]
        if subject.sort == "string":
            formulas.append(among(subject, _strings(tokens)))
            continue
        square = len(tokens) == 1 and tokens[0].kind == "BRACKETS" and tokens[0].value.opening == "["
        found = choices(
            tokens, clause.context, is_range=is_range or (square and not subject.loop and subject.sort == "number")
        )
        formulas.append(_chosen(_in_sense_of(subject, found, in_ranks), found))
        # "支持-1" names one legal value; it does not forbid the others.
        sorts = ("number", "bool", "size") if "MAY" in clause.flags else ("number", "bool")
        one_value = len(found.members) == 1 and not found.intervals and subject.sort in sorts
        if subject.sort == "size" and clause.tokens[0].kind == "SUPPORT" and _offers_one_size(clause, found):
            raise Misread
        is_offer = "MAY" in clause.flags or ("SUPPORT" in clause.flags and not subject.text.startswith("len("))
        if one_value and is_offer and not clause.flags & {"ONLY", "NOT"}:
            return [Remark()]
    return clause.negated_as_worded(formulas)


def _offers_one_size(clause: SentenceClause, found: Choices) -> bool:
    """As in "支持K为0", which may be one size among many."""
    is_one = len(found.members) == 1 and not found.intervals
    return is_one and "IS" in clause.flags and not clause.flags & {"ONLY", "NOT", "MUST"}


def bare_values(clause: SentenceClause) -> list[Formula]:
    """As in "2-8", in a column or after a label that says what it is about."""
    if not (clause.slots["subject"] or clause.context.aspects or clause.context.terms or "DIM" in clause.flags):
        raise Misread
    return one_of(clause)


def _without_unit(tokens: Tokens) -> tuple[Tokens, bool]:
    """Removes 维 from "2维或3维", and 维输入 from "二维输入". Also tells whether the values are ranks."""
    units = [place for place in range(1, len(tokens)) if tokens[place].kind in ("DIM", "DIMS")]
    units = [place for place in units if tokens[place - 1].kind in ("NUMBER", "BRACKETS")]
    if not units:
        return tokens, False
    return [t for place, t in enumerate(tokens) if place not in units and t.kind not in ("INPUTS", "OUTPUTS")], True


def _strings(tokens: Tokens) -> list[str]:
    found = []
    for token in tokens:
        if token.kind == "BRACKETS":
            found += _strings(token.value.tokens)
        elif token.kind in ("STRING", "SYMBOL"):
            found.append(repr(token.value))
        elif token.kind == "FORMATS":
            found += [repr(name) for name in token.value if name in FORMAT_SPELLINGS]
        elif token.kind not in ("AND", "OR", "COMMA", "SLASH", "WITH"):
            raise Misread
    if not found:
        raise Misread
    return found


def _in_sense_of(subject: NounPhrase, found: Choices, in_ranks: bool) -> NounPhrase:
    """Chooses the meaning of the subject that fits the values: in "shape为2-8", the shape means the rank."""
    values = [*found.members, *(end for interval in found.intervals for end in (interval.low, interval.high) if end)]
    numbers = [constant(value) for value in values]
    small = all(n is not None and 0 <= n <= _MAX_RANK_NAMED for n in numbers)
    if in_ranks or (subject.sort == "dims" and (small or all(".rank" in value.text for value in values))):
        return as_rank(subject)
    if subject.sort == "shape" and not subject.loop and (":" in subject.text or numbers == [0]):
        return NounPhrase("n", "size", subject.params, f"n in {subject.text}")  # "后两维存在0"
    if subject.sort == "shape" and small and found.intervals:
        return as_rank(subject)
    if subject.text.endswith(".numel") and subject.vague and small and numbers != [1]:
        raise Misread  # "shape大小为2" may be a rank
    sorts = {"bool": ("bool", "number"), "number": ("number", "size", "rank", "dims")}
    wanted = sorts.get("number" if subject.sort in ("size", "rank") else subject.sort, ())
    if any(value.sort not in wanted for value in values):
        raise Misread
    return subject


def _chosen(subject: NounPhrase, found: Choices) -> Formula:
    if subject.sort == "bool":
        truths = {member.text in ("True", "1") for member in found.members}
        if found.intervals or any(member.text not in ("True", "False", "0", "1") for member in found.members):
            raise Misread
        return (
            Remark()
            if len(truths) == 2
            else Fact(subject.text, "" if True in truths else "not", "", "value", subject.params, subject.loop)
        )
    constants = [member.text for member in found.members if constant(member) is not None]
    options: list[Formula] = [among(subject, constants)] if constants else []
    options += [compared(subject, "==", member) for member in found.members if member.text not in constants]
    options += [_within(subject, interval) for interval in found.intervals]
    if subject.sort == "rank" and len(options) > 1 and (ranks := _enumerated(found)):
        return among(subject, map(str, ranks))
    return any_of(options)


def _enumerated(found: Choices) -> list[int]:
    ends = [(m, m) for m in found.members] + [(interval.low, interval.high) for interval in found.intervals]
    if not all(end and end.text.isdigit() and len(end.text) < 3 for pair in ends for end in pair):
        return []
    return sorted({rank for low, high in ends if low and high for rank in range(int(low.text), int(high.text) + 1)})


def _within(subject: NounPhrase, interval: Interval) -> Formula:
    low, high = interval.low, interval.high
    if low and high and low.text.endswith(".rank") and low.text.startswith("-"):
        rank = low.text[1:]
        if high.text in (rank, f"{rank} - 1") and (interval.high_open or high.text != rank):
            params = subject.params + low.params
            if low.loop:
                rank = f"{low.params[0]}[0].rank"
            return Fact(f"is_axis({subject.text}, {rank})", "", "", "value", params, subject.loop)
    bounds = [compared(subject, ">" if interval.low_open else ">=", low)] if low else []
    bounds += [compared(subject, "<" if interval.high_open else "<=", high)] if high else []
    if not bounds:
        raise Misread
    return all_of(bounds)


def bounded(clause: SentenceClause) -> list[Formula]:
    """As in "x的维度大于8", "最多支持8维", "不支持8维以上"."""
    sign = SIGNS[clause.slots["sign"][0].kind]
    tokens, in_ranks = _without_unit(clause.slots["values"])
    subjects = clause.terms()
    if any(subject.sort == "contents" for subject in subjects):
        return [Remark()]
    if not in_ranks and [token.kind for token in tokens] == ["PARAM"] and tokens[0].value.kind in TENSOR_KINDS:
        aspects = clause.about[0].aspects if clause.about else []  # "greater than that of x"
        limit = term(tokens[0].value, aspects[0] if aspects else ("", None))
    else:
        limit = expression(tokens, replace(clause.context, aspects=()))
    if in_ranks and sign == ">" and clause.flags & {"SUPPORT", "ONLY", "NOT"} == {"SUPPORT"}:
        return [Remark()]  # "支持高于8维" allows more, and demands nothing
    if limit.sort == "dims" and subjects[0].loop and tokens[-1].kind == "SIZE":
        raise Misread  # compared with an array's members, "维度大小" is the size of each axis
    if (
        subjects[0].sort == "tensor"
        and not in_ranks
        and limit.sort != "tensor"
        and clause.context.mode == "requirement"
    ):
        return [Remark()]
    found = Choices([limit])
    if clause.slots["sign"][0].kind == "ABOVE" and not clause.negated:
        sign = ">="
    return clause.negated_as_worded(
        compared(_in_sense_of(subject, found, in_ranks), sign, limit) for subject in subjects
    )


def between(clause: SentenceClause) -> list[Formula]:
    """As in "0 <= p <= 1"."""
    first, second = (SIGNS[clause.slots[name][0].kind] for name in ("sign", "second"))
    if any(token.kind in ("AND", "OR") for token in clause.slots["subject"]):
        raise Misread  # two comparisons, as in "a >= b, a <= 64"
    low, high = (expression(clause.slots[name], clause.context) for name in ("low", "values"))
    subjects = [_in_sense_of(subject, Choices([low, high]), False) for subject in clause.terms()]
    return clause.negated_as_worded(
        all_of([compared(s, MIRRORS[first], low), compared(s, second, high)]) for s in subjects
    )


def signed(clause: SentenceClause) -> list[Formula]:
    """As in "x为正数", "不能传入负值"."""
    sign = ">" if "POSITIVE" in clause.flags else "<"
    subjects = clause.terms()
    if any(subject.sort in ("contents", "tensor") for subject in subjects) or clause.flags & {
        "SUPPORT",
        "NOT",
        "ONLY",
    } == {"SUPPORT"}:
        return [Remark()]
    return clause.negated_as_worded(
        compared(_in_sense_of(subject, Choices([number(0)]), False), sign, number(0)) for subject in subjects
    )


def multiple(clause: SentenceClause) -> list[Formula]:
    """As in "最后一维是8的倍数", "能被8整除", "是偶数". In English, the factor comes last."""
    before, after = clause.slots.get("values", ()), clause.slots.get("object", ())
    if before and after:
        raise Misread
    factor = expression(before or after, clause.context) if "values" in clause.slots else number(2)
    if "DIVISIBLE" in clause.flags and "被" not in clause.context.text and not clause.context.scope.english:
        raise Misread  # without 被, pages use the verb in both directions
    facts: list[Formula] = []
    for subject in clause.terms():
        if subject.sort not in ("size", "number") or factor.sort not in ("size", "number") or factor.loop:
            raise Misread
        left, right = (f"({text})" if " " in text else text for text in (subject.text, factor.text))
        fact = compared(
            subject._replace(text=f"{left} % {right}", params=subject.params + factor.params), "==", number(0)
        )
        facts.append(negation(fact) if "ODD" in clause.flags else fact)
    return clause.negated_as_worded(facts)


def shaped(clause: SentenceClause) -> list[Formula]:
    """As in "shape为(N, C)或(N,)"."""
    subjects = clause.terms()
    if any(subject.sort not in ("shape", "dims", "tensor") for subject in subjects) or "RANGE" in clause.flags:
        raise Misread
    if [token.kind for token in clause.tokens[-2:]] == ["PARAM", "BRACKETS"]:
        raise Misread  # an index, as in x[0]
    if any(subject.sort != "tensor" and not subject.text.endswith((".shape", ".rank")) for subject in subjects):
        raise Misread
    found = shapes(clause.slots["values"], clause.context)
    if any(subject.loop for subject in subjects):
        if any("..." in shape for shape in found):
            raise Misread
        return clause.negated_as_worded(
            among(as_rank(subject), [str(len(shape)) for shape in found]) for subject in subjects
        )
    return clause.negated_as_worded(ShapePatterns(subject.params[0], found) for subject in subjects)


def private(clause: SentenceClause) -> list[Formula]:
    """As in "x的数据格式是私有格式"."""
    tensors = [term(param, ("", None)) for param in clause.params() if param.kind in TENSOR_KINDS]
    return clause.negated_as_worded(Fact(f"private({t.text})", "", "", "format", t.params, t.loop) for t in tensors)


def axis_of(clause: SentenceClause) -> list[Formula]:
    """As in "dim超出self的维度范围"."""
    tensors = [token.value for token in clause.slots["tensor"] if token.kind == "PARAM"]
    tensor = tensors[0] if tensors else next(iter(clause.context.scope.tensors("in", "inout")), None)
    axes = [
        token.value for token in clause.slots.get("subject", ()) if token.kind == "PARAM"
    ] or clause.context.subjects
    if tensor is None or tensor.kind not in TENSOR_KINDS or not axes or any(a.kind in TENSOR_KINDS for a in axes):
        raise Misread
    rank = f"{tensor.name}[0].rank" if tensor.kind == "tensor_list" else f"{tensor.name}.rank"
    subjects = [term(axis, ("", None)) for axis in axes]
    if any(subject.sort != "number" for subject in subjects):
        raise Misread
    facts = [Fact(f"is_axis({s.text}, {rank})", "", "", "value", (*s.params, tensor.name), s.loop) for s in subjects]
    return clause.negated_as_worded(map(negation, facts) if "GT" in clause.flags else facts)
