"""Builders for clauses about null, empty and non-contiguous arguments, and for rows that point to other rules."""

from contextlib import suppress

from aclprobe.acl.statuses import PARAM_NULLPTR
from aclprobe.contract.kinds import LIST_KINDS, POINTER_KINDS, TENSOR_KINDS
from aclprobe.contract.model import Param, Topic
from aclprobe.pages.grammar.clause import Clause
from aclprobe.pages.grammar.lexer import Tokens
from aclprobe.pages.grammar.logic import Allowance, Cover, Fact, Formula, Remark, negation
from aclprobe.pages.grammar.scope import Misread

_TOPICS: dict[str, tuple[Topic, ...]] = {"DTYPE": ("dtype",), "FORMAT": ("format",), "RANK": ("rank",)}
_TOPICS |= dict.fromkeys(("VALUE", "ELEMENT"), ("value",))
_TOPICS |= dict.fromkeys(("PROMOTE", "CAST"), ("dtype",))
_TOPICS |= dict.fromkeys(("SHAPE", "DIMS", "DIM", "AXIS", "AXES", "BESIDES", "NAMED_AXES", "EVERY_AXIS", "BROADCAST", "BROADCASTED"), ("shape", "rank"))
_TOPICS |= dict.fromkeys(("SIZE", "LENGTH", "COUNT"), ("shape", "value"))


def _is_allowed(clause: Clause) -> bool:
    return clause.context.mode == "requirement" and bool(clause.flags & {"SUPPORT", "MAY"}) and not clause.flags & {"NOT", "ONLY"}


def _is_null(param: Param) -> Fact:
    return Fact(param.name, "is", "None", "null", (param.name,))


def _named(clause: Clause) -> list[Param]:
    """The parameters of a clause that may say "the inputs" or "the required arguments", or name strays."""
    scope, subject = clause.context.scope, clause.slots.get("subject", ())
    named = [token.value for token in subject if token.kind == "PARAM"]
    kinds = {token.kind for token in subject}
    if clause.context.subjects and not named:
        return list(clause.context.subjects)
    if clause.context.mode != "violation":
        return named
    if "REQUIRED" in kinds and not named:
        return [param for param in scope.params if not param.optional and param.kind != "string"]
    directions = [*(("in", "inout") if "INPUTS" in kinds else ()), *(("out",) if "OUTPUTS" in kinds else ())]
    if directions or not subject:
        named += [param for param in scope.tensors(*directions) if not param.optional]
    return list(dict.fromkeys(named))


def null(clause: Clause) -> list[Formula]:
    """ "传入的x或y是空指针", "支持传入空指针"."""
    params = [param for param in _named(clause) if param.kind in POINTER_KINDS]
    if "VOID" in clause.flags and clause.context.status not in (None, PARAM_NULLPTR):
        if not all(param.optional for param in params):
            return empty(clause)
    if not params:
        raise Misread
    if _is_allowed(clause):
        return [Allowance(param.name, "optional") for param in params]
    if "VOID" in clause.flags and clause.context.mode == "condition" and not all(param.optional for param in params):
        raise Misread
    facts = [_is_null(param) for param in params]
    if "HAS" in clause.flags and clause.context.mode == "violation":
        lists = [param.name for param in params if param.kind == "tensor_list"]
        facts += [Fact("t", "is", "None", "null", (name,), f"t in {name}") for name in lists]
    return clause.said(facts)


def present(clause: Clause) -> list[Formula]:
    """ "当x存在时", "x必传", "不支持传入x"."""
    params = _named(clause)
    if not params or any(param.kind not in POINTER_KINDS for param in params) or _is_allowed(clause):
        raise Misread
    if clause.context.mode == "requirement" and not clause.flags & {"REQUIRED", "MUST", "NOT"}:
        raise Misread
    return clause.said(negation(_is_null(param)) for param in params)


def optional(clause: Clause) -> list[Formula]:
    """ "该参数为可选参数"."""
    if clause.negated or clause.context.mode != "requirement":
        raise Misread
    return [Allowance(param.name, "optional") for param in _named(clause)] or [Remark()]


def empty(clause: Clause) -> list[Formula]:
    """ "不支持空Tensor", "x是空tensor"."""
    params = _named(clause) or [param for param in clause.context.scope.tensors("in", "inout") if not param.optional]
    if _is_allowed(clause):
        return [Allowance(param.name, "empty") for param in params]
    if not clause.flags & {"IS", "SUPPORT", "HAS", "PASS", "NOT"} and clause.context.mode == "requirement":
        raise Misread  # a heading
    facts = []
    for param in params:
        if param.kind in TENSOR_KINDS:
            tensor, loop = ("t", f"t in {param.name}") if param.kind == "tensor_list" else (param.name, "")
            facts.append(Fact(f"{tensor}.numel", "<=", "0", "shape", (param.name,), loop, whole=True))
        elif param.kind in LIST_KINDS:
            facts.append(Fact(f"len({param.name})", "<=", "0", "value", (param.name,), whole=True))
    return clause.said(facts) or [Remark()]


def strided(clause: Clause) -> list[Formula]:
    """ "支持非连续的Tensor". Where a page denies it, the call is unspecified, which needs no rule."""
    params = [param for param in _named(clause) if param.kind == "tensor" or _is_allowed(clause)]
    if _is_allowed(clause):
        return [Allowance(param.name, "strided") for param in params] or [Remark()]
    if clause.context.mode == "requirement" or not params:
        return [Remark()]
    return clause.said(Fact(f"{param.name}.contiguous", "not", "", "value", (param.name,)) for param in params)


def stated_elsewhere(clause: Clause) -> list[Formula]:
    """ "x的数据类型不在支持的范围之内", "out的shape不满足约束": the row gives a status to the rules of other sentences."""
    if clause.context.mode != "violation" or not clause.negated:
        raise Misread
    subject = clause.slots.get("subject", ())
    names_none = "SAME" in clause.flags and "PARAM" not in clause.flags and not clause.context.subjects
    if not clause.flags & {"VALID", "SUPPORT", "RANGE", "DERIVE", "PROMOTED", "MEET"} and not (names_none and clause.flags & {"INPUTS", "OUTPUTS"}):
        raise Misread  # it states a rule of its own
    with suppress(Misread):
        clause.groups()  # for the next clause to inherit
    named = [token.value for token in (subject or clause.tokens) if token.kind == "PARAM"]
    if not named and not clause.flags & {"INPUTS", "OUTPUTS"}:
        named = list(clause.context.subjects)
    if ("INPUTS" in clause.flags) != ("OUTPUTS" in clause.flags) and not named:
        wanted = ("in", "inout") if "INPUTS" in clause.flags else ("out", "inout")
        named = [param for param in clause.context.scope.params if param.direction in wanted]
    elif clause.flags & {"INPUTS", "OUTPUTS"} and any(token.kind in ("INPUTS", "OUTPUTS") for token in subject):
        named = []
    kinds = [token.kind for token in subject if token.kind in _TOPICS] or [k for k in _TOPICS if k in clause.flags]
    kinds = kinds or [kind for kind, _ in clause.context.aspects if kind in _TOPICS and not subject]
    if "SHAPE" in kinds or "DIMS" in kinds:
        kinds = [kind for kind in kinds if kind not in ("VALUE", "ELEMENT")] + (["VALUE"] if any(p.kind not in TENSOR_KINDS for p in named) else [])
    if not kinds and named and not any(param.kind in TENSOR_KINDS for param in named):
        kinds = ["VALUE"]
    topics = list(dict.fromkeys(topic for kind in kinds for topic in _TOPICS[kind]))
    names = tuple(dict.fromkeys(param.name for param in named))
    return [Cover(topic, names) for topic in topics] or [Cover(None, names)]


def subject_matter(tokens: Tokens) -> list[Formula]:
    """What an unread error row is plainly about. It still gives its status to rules on just these parameters."""
    params = list(dict.fromkeys(token.value for token in tokens if token.kind == "PARAM"))
    topics = {topic for token in tokens for topic in _TOPICS.get(token.kind, ())}
    if any(param.kind not in TENSOR_KINDS for param in params) and topics != {"dtype"}:
        topics.add("value")
    names = tuple(param.name for param in params)
    return [Cover(topic, names, exact=True) for topic in sorted(topics)] if names else []


def nothing(clause: Clause) -> list[Formula]:
    """ "x的约束如下": it only says what the next clauses are about."""
    if clause.negated or clause.context.mode == "condition" or clause.flags & {"PROMOTED", "BROADCASTED"}:
        raise Misread
    if [token.kind for token in clause.tokens] == ["SYMBOL"]:
        clause.terms()
    else:
        clause.about = clause.groups()[:1]
    return []
