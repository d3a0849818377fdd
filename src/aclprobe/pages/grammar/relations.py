"""Builders for clauses that relate parameters to each other: equality, promotion, casts and broadcasting."""

from msgspec.structs import replace

from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.contract.model import Param
from aclprobe.pages.grammar.clause import SentenceClause, compared
from aclprobe.pages.grammar.logic import Fact, Formula, Remark
from aclprobe.pages.grammar.scope import AspectToken, Misread
from aclprobe.pages.grammar.terms import (
    ClauseContext,
    Group,
    NounPhrase,
    completed,
    groups_of,
    placeholder,
    term,
    terms_of,
)
from aclprobe.pages.grammar.values import expression, split

_WHOLE_ASPECTS = frozenset({"DTYPE", "FORMAT", "SHAPE", "RANK", "DIMS", "DIM", "NUMEL"})
_TYPED_KINDS = frozenset({"tensor", "tensor_list", "scalar", "scalar_list", "dtype"})


def _sides(clause: SentenceClause) -> list[Group]:
    """The groups on both sides of the verb. If only one parameter is named, the other is that of the entry."""
    context = clause.context
    groups = groups_of(clause.slots.get("subject", ()), context)
    groups += groups_of(clause.slots["object"], context) if clause.slots.get("object") else []
    if len(groups) == 1 and len(groups[0].params) == 1 and groups[0].params[0] not in context.subjects:
        groups = [Group(), *groups] if context.subjects else groups
    for group in groups:
        if group.params and all(param.kind == "dtype" for param in group.params):
            group.aspects = [("DTYPE", None)]
    if not groups[0].params and not groups[0].aspects and context.aspects in ((("SIZE", None),), (("COUNT", None),)):
        groups[0].aspects = list(context.aspects)
    stated = next((group.aspects for group in groups if group.aspects), list(context.aspects))
    groups = completed([Group(group.params, group.aspects or stated, group.collective) for group in groups], context)
    clause.about = groups[:1] if groups[1:] else []
    if any(group.collective for group in groups):
        raise Misread
    return groups


def _params(groups: list[Group]) -> list[Param]:
    return list(dict.fromkeys(param for group in groups for param in group.params))


def same(clause: SentenceClause) -> list[Formula]:
    """As in "x与y的shape一致", "数据类型和shape与x相同", "x的最后一维等于y的第一维"."""
    groups = _sides(clause)
    if "MAY" in clause.flags:  # "可以不一致" allows more, and demands nothing
        raise Misread
    aspects = list(dict.fromkeys(aspect for group in groups for aspect in group.aspects))
    params = _params(groups)
    if not params:
        raise Misread
    if clause.context.terms and any(kind == "LETTER" for kind, _ in aspects):
        raise Misread  # in "N2：与x的N1一致", the subject is N2
    if aspects == [("INNER_AXIS", None)] and len(params) == 2:  # of a matrix product
        first, second = sorted(params, key=lambda param: clause.context.scope.position[param.name])
        return clause.negated_as_worded([compared(term(second, ("AXIS", -2)), "==", term(first, ("AXIS", -1)))])
    if {kind for kind, _ in aspects} <= _WHOLE_ASPECTS and aspects:
        if len({tuple(group.aspects) for group in groups}) > 1 and len(aspects) > max(len(g.aspects) for g in groups):
            aspects = _weakest(aspects)
        return clause.negated_as_worded(fact for aspect in aspects for fact in _alike(params, aspect, clause))
    if aspects == [("OTHER_AXES", None)] and clause.context.aspects == (("AXIS", -1),):  # after "最后一维为1"
        return clause.negated_as_worded(_alike(params, ("AXES", ":-1"), clause))
    if [group.aspects for group in groups] == [[("SHAPE", None)], [("AXES", ":-1")]] and "IS" in clause.flags:
        return clause.negated_as_worded(compared(left, "==", terms_of(groups[1:])[0]) for left in terms_of(groups[:1]))
    if all(group.aspects == groups[0].aspects for group in groups) and len(params) > 1:
        return clause.negated_as_worded(f for aspect in aspects or [("", None)] for f in _alike(params, aspect, clause))
    if len(groups) != 2 or any(len(group.aspects) != 1 for group in groups):
        raise Misread
    lefts, rights = (terms_of([_as_size(group)]) for group in groups)
    if any(t.sort not in ("size", "number", "rank") for t in (*lefts, *rights)):
        raise Misread
    return clause.negated_as_worded(compared(left, "==", right) for left in lefts for right in rights)


def _weakest(aspects: list[AspectToken]) -> list[AspectToken]:
    """A clause such as "x的维度与y的shape一致" says at least that the ranks are equal."""
    if {kind for kind, _ in aspects} <= {"SHAPE", "RANK", "DIMS", "DIM"}:
        return [("RANK", None)]
    raise Misread


def _as_size(group: Group) -> Group:
    """Compared with one size, the shape or length of a tensor means its number of elements."""
    is_vector = group.aspects[0][0] in ("SHAPE", "EXTENT", "LENGTH") and all(p.kind == "tensor" for p in group.params)
    return Group(group.params, [("NUMEL", None)]) if is_vector else group


def _alike(params: list[Param], aspect: AspectToken, clause: SentenceClause) -> list[Formula]:
    context = clause.context
    terms = [(param, term(param, aspect)) for param in params]
    if any(each.sort == "contents" for _, each in terms):
        return [Remark()]
    if any(each.sort == "tensor" for _, each in terms):
        raise Misread
    terms = [(param, each) for param, each in terms if each.sort != "plain"]
    if len(terms) < 2 or ("MEMBERS" in clause.flags and all(each.loop for _, each in terms)):
        # "x和out中的Tensor的数据类型" compares within each list.
        if not all(each.loop for _, each in terms):
            raise Misread
        return [Fact(f"same({t.text} for {t.loop})", "", "", t.topic, t.params) for _, t in terms] or [Remark()]
    terms.sort(key=lambda pair: (pair[0].optional, pair[0].direction == "out", context.scope.position[pair[0].name]))
    return [compared(other, "==", terms[0][1]) for _, other in terms[1:]]


def equal_to_expression(clause: SentenceClause) -> list[Formula]:
    """As in "x在H、W维度上的size与size[0]和size[1]一致", "x.size(0)与y.size(1)一致"."""
    rights = [
        expression(part, replace(clause.context, aspects=())) for part in split(clause.slots["object"], ("AND", "WITH"))
    ]
    lefts = clause.terms() if clause.slots.get("subject") or clause.context.aspects or clause.context.terms else []
    if len(rights) not in (1, len(lefts)) or not lefts:
        raise Misread
    if any(each.sort not in ("size", "number", "rank") for each in (*lefts, *rights)):
        raise Misread
    return clause.negated_as_worded(
        compared(left, "==", rights[place % len(rights)]) for place, left in enumerate(lefts)
    )


def _operands(params: list[Param], context: ClauseContext) -> list[str]:
    typed = [param.name for param in params if param.kind in _TYPED_KINDS]
    return sorted(dict.fromkeys(typed), key=context.scope.position.__getitem__)


def promotable(clause: SentenceClause) -> list[Formula]:
    """As in "x和y满足数据类型推导规则"."""
    groups = _sides(clause)
    if {kind for group in groups for kind, _ in group.aspects} - {"DTYPE", "PROMOTED"}:
        raise Misread
    if not clause.flags & {"PROMOTE", "DTYPE"}:
        raise Misread
    params = _params(groups)
    names = _operands(params, clause.context)
    if len(names) < 2 and not any(param.kind == "tensor_list" for param in params):
        raise Misread
    is_pair = [param.kind for param in params] == ["tensor", "tensor"]
    unspecified_if = f"promotion_disputed({', '.join(names)})" if is_pair else None
    return clause.negated_as_worded(
        [Fact(f"promotable({', '.join(names)})", "", "", "dtype", tuple(names), unspecified_if=unspecified_if)]
    )


def _dtype_operand(group: Group, context: ClauseContext) -> list[NounPhrase]:
    """Each dtype that one side of a cast means."""
    names = _operands(group.params, context)
    if ("PROMOTED", None) not in group.aspects:
        return [NounPhrase(name, "dtype", (name,)) for name in names]
    if len(names) == 1 and not group.params[0].kind.endswith("_list"):
        return [NounPhrase(names[0], "dtype", (names[0],))]
    return [NounPhrase(f"promote({', '.join(names)})" if names else placeholder("promoted"), "dtype", tuple(names))]


def _casts(clause: SentenceClause, sources: list[NounPhrase], targets: list[NounPhrase]) -> list[Formula]:
    outputs = {param.name for param in clause.context.scope.tensors("out")}
    if clause.context.mode != "violation" and not clause.flags & {"MUST", "MAY", "NOT", "MEET", "SUPPORT"}:
        raise Misread  # it tells what the operator does
    facts = []
    for source, target in ((source, target) for source in sources for target in targets if source != target):
        if source.text in outputs:  # only a result is ever cast, however the page words it
            source, target = target, source
        pair = f"({source.text}, {target.text})"
        facts.append(
            Fact(
                f"can_cast{pair}", "", "", "dtype", target.params + source.params, unspecified_if=f"cast_disputed{pair}"
            )
        )
    if not facts:
        raise Misread
    return clause.negated_as_worded(facts)


def _cast_side(group: Group, context: ClauseContext) -> list[NounPhrase]:
    if {kind for kind, _ in group.aspects} - {"DTYPE", "PROMOTED", "FORMAT"} or (group.collective and group.params):
        raise Misread
    if not group.params and ("PROMOTED", None) not in group.aspects:
        group = Group(list(context.subjects), group.aspects)
    return _dtype_operand(group, context)


def cast_to(clause: SentenceClause) -> list[Formula]:
    """As in "推导出的数据类型无法转换为out的类型", "x可转换为FLOAT"."""
    context, tokens = clause.context, clause.slots["object"]
    sources = [t for group in groups_of(clause.slots.get("subject", ()), context) for t in _cast_side(group, context)]
    if tokens[0].kind == "DTYPES":
        if len(tokens[0].value) > 1:
            raise Misread
        return _casts(clause, sources, [NounPhrase(tokens[0].value[0], "dtype")])
    return _casts(clause, sources, [t for group in groups_of(tokens, context) for t in _cast_side(group, context)])


def cast_from(clause: SentenceClause) -> list[Formula]:
    """As in "数据类型需要是x与y推导之后可转换的数据类型"."""
    context = clause.context
    targets = [t for group in groups_of(clause.slots.get("subject", ()), context) for t in _cast_side(group, context)]
    return _casts(
        clause, [t for g in groups_of(clause.slots["object"], context) for t in _cast_side(g, context)], targets
    )


def cast_between(clause: SentenceClause) -> list[Formula]:
    """As in "数据类型与x的数据类型需满足转换规则": the direction is clear only if one of the two is an output."""
    params = _params(_sides(clause))
    outputs = [NounPhrase(p.name, "dtype", (p.name,)) for p in params if p.direction == "out"]
    if len(params) != 2 or len(outputs) != 1:
        raise Misread
    return _casts(clause, [NounPhrase(p.name, "dtype", (p.name,)) for p in params if p.direction != "out"], outputs)


def _shapes(params: list[Param], context: ClauseContext) -> str:
    if any(param.kind != "tensor" and param.kind != "int_array" for param in params):
        raise Misread
    ordered = sorted(params, key=lambda param: context.scope.position[param.name])
    return ", ".join(f"{param.name}.shape" if param.kind == "tensor" else param.name for param in ordered)


def _names(params: list[Param]) -> tuple[str, ...]:
    return tuple([param.name for param in params])


def broadcastable(clause: SentenceClause) -> list[Formula]:
    """As in "x和y的shape满足broadcast关系"."""
    groups = _sides(clause)
    params = [param for param in _params(groups) if param.kind != "scalar"]
    if {kind for group in groups for kind, _ in group.aspects} - {"SHAPE", "DIMS"} or len(params) < 2:
        raise Misread
    return clause.negated_as_worded(
        [Fact(f"broadcastable({_shapes(params, clause.context)})", "", "", "shape", _names(params))]
    )


def broadcasts_to(clause: SentenceClause) -> list[Formula]:
    """As in "x的shape可以broadcast到y的shape"."""
    sources, targets = clause.params(), clause.params("object")
    pairs = [(source, target) for source in sources for target in targets if source != target]
    if not pairs:
        raise Misread
    texts = [", ".join(_shapes([param], clause.context) for param in pair) for pair in pairs]
    return clause.negated_as_worded(
        Fact(f"broadcasts_to({text})", "", "", "shape", _names([*pair]))
        for text, pair in zip(texts, pairs, strict=True)
    )


def result_of(clause: SentenceClause) -> list[Formula]:
    """As in "out的shape是x与y broadcast之后的shape", "数据类型与x、y推导之后的数据类型一致"."""
    context = clause.context
    groups = [
        group
        for slot in ("subject", "object")
        if clause.slots.get(slot)
        for group in groups_of(clause.slots[slot], context)
    ]
    kind = "BROADCASTED" if "BROADCASTED" in clause.flags else "PROMOTED"
    if kind not in clause.flags or (kind == "PROMOTED" and "SHAPE" in clause.flags):
        raise Misread
    derived = next(group for group in groups if (kind, None) in group.aspects)
    sources = [param for param in derived.params if param.direction != "out"]
    targets = [p for group in groups for p in group.params if group is not derived or p.direction == "out"]
    targets = targets or list(context.subjects)
    if not targets or len(sources) == 1 or any(target.kind != "tensor" for target in targets):
        raise Misread
    if kind == "PROMOTED":
        [result] = _dtype_operand(Group(sources, derived.aspects), context)
        return clause.negated_as_worded(compared(term(target, ("DTYPE", None)), "==", result) for target in targets)
    sources = [source for source in sources if source.kind != "scalar"]
    text = f"broadcast({_shapes(sources, context)})" if sources else placeholder("broadcast")
    return clause.negated_as_worded(
        compared(term(target, ("SHAPE", None)), "==", NounPhrase(text, "shape", _names(sources))) for target in targets
    )


def distinct(clause: SentenceClause) -> list[Formula]:
    """As in "dim中的元素不能重复"."""
    params = [
        token.value for token in clause.slots.get("subject", ()) if token.kind == "PARAM"
    ] or clause.context.subjects
    if params and all(param.kind in TENSOR_KINDS for param in params):
        return [Remark()]
    if not params or any(param.kind != "int_array" for param in params):
        raise Misread
    return clause.negated_as_worded(
        Fact(f"distinct({placeholder('axes', p.name)})", "not", "", "value", (p.name,)) for p in params
    )
