"""Builders for clauses about null, empty and non-contiguous arguments, and for rows that refer to other rules."""

from contextlib import suppress
from itertools import permutations

from msgspec.structs import replace

from aclprobe.acl.kinds import LIST_KINDS, POINTER_KINDS, TENSOR_KINDS
from aclprobe.acl.statuses import PARAM_NULLPTR
from aclprobe.contract.model import ALWAYS, Param
from aclprobe.pages.grammar.clause import SentenceClause
from aclprobe.pages.grammar.logic import Allowance, Fact, Formula, Remark, RuleReference, any_of, negation
from aclprobe.pages.grammar.scope import Misread
from aclprobe.pages.grammar.terms import term
from aclprobe.pages.grammar.tokens import Tokens
from aclprobe.rules.language import Topic

_TOPICS: dict[str, tuple[Topic, ...]] = {"DTYPE": ("dtype",), "FORMAT": ("format",), "RANK": ("rank",)}
_TOPICS |= dict.fromkeys(("VALUE", "ELEMENT"), ("value",))
_TOPICS |= dict.fromkeys(("PROMOTE", "CAST"), ("dtype",))
_TOPICS |= dict.fromkeys(
    ("SHAPE", "DIMS", "DIM", "AXIS", "AXES", "BESIDES", "NAMED_AXES", "EVERY_AXIS", "BROADCAST", "BROADCASTED"),
    ("shape", "rank"),
)
_TOPICS |= dict.fromkeys(("SIZE", "LENGTH", "COUNT"), ("shape", "value"))
_VAGUE = frozenset({"VALID", "SUPPORT", "RANGE", "DERIVE", "PROMOTED", "MEET"})


def _is_allowed(clause: SentenceClause) -> bool:
    return (
        clause.context.mode == "requirement"
        and bool(clause.flags & {"SUPPORT", "MAY"})
        and not clause.flags & {"NOT", "ONLY"}
    )


def _is_null(param: Param) -> Fact:
    return Fact(param.name, "is", "None", "null", (param.name,))


def _named(clause: SentenceClause) -> list[Param]:
    """The parameters that the subject means, also where it says "the inputs" or "the required arguments"."""
    scope, subject = clause.context.scope, clause.slots.get("subject", ())
    named = [token.value for token in subject if token.kind == "PARAM"]
    kinds = {token.kind for token in subject}
    if not named and kinds & {"SYMBOL", "SIBLING_PARAM"} and not kinds & {"INPUTS", "OUTPUTS"}:
        raise Misread  # none of its names is a parameter of this API
    if kinds == {"OUTPUTS"} and not any(param.direction != "in" for param in clause.context.subjects):
        return [param for param in scope.tensors("out") if not param.optional]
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


def null(clause: SentenceClause) -> list[Formula]:
    """As in "传入的x或y是空指针", "支持传入空指针"."""
    params = [param for param in _named(clause) if param.kind in POINTER_KINDS]
    is_not_about_nulls = "VOID" in clause.flags and clause.context.status not in (None, PARAM_NULLPTR)
    if is_not_about_nulls and not all(param.optional for param in params):
        return empty(clause)
    if not params:
        raise Misread
    ends_a_list = clause.flags == {"NULL"} and clause.context.mode == "requirement"  # "FLOAT16、nullptr"
    if ends_a_list or _is_allowed(clause):
        return [Allowance(param.name, "optional") for param in params]
    if "BRACKETS" in clause.flags and clause.context.mode == "requirement":
        raise Misread  # "仅支持空或者[-2, -1]" allows a value too
    if "VOID" in clause.flags and clause.context.mode == "condition" and not all(param.optional for param in params):
        raise Misread
    facts = [_is_null(param) for param in params]
    if "HAS" in clause.flags and clause.context.mode == "violation":
        lists = [param.name for param in params if param.kind == "tensor_list"]
        facts += [Fact("t", "is", "None", "null", (name,), f"t in {name}") for name in lists]
    return clause.negated_as_worded(facts)


def present(clause: SentenceClause) -> list[Formula]:
    """As in "当x存在时", "x必传", "不支持传入x"."""
    params = _named(clause)
    if not params or any(param.kind not in POINTER_KINDS for param in params) or _is_allowed(clause):
        raise Misread
    if clause.context.mode == "requirement" and not clause.flags & {"REQUIRED", "MUST", "NOT"}:
        raise Misread
    return clause.negated_as_worded(negation(_is_null(param)) for param in params)


def all_or_none(clause: SentenceClause) -> list[Formula]:
    """As in "x和y要么都为空，要么都不为空"."""
    params = _named_pointers(clause)
    if len(params) < 2 or clause.negated:
        raise Misread
    return [any_of([_is_null(one), negation(_is_null(other))]) for one, other in permutations(params, 2)]


def unsupported(clause: SentenceClause) -> list[Formula]:
    """As in "不支持可选输入x". The page does not say whether x is then refused or ignored."""
    params = _named_pointers(clause)
    if not clause.negated or not all(param.optional for param in params):
        raise Misread
    return [replace(_is_null(param), unspecified_if=ALWAYS) for param in params]


def _named_pointers(clause: SentenceClause) -> list[Param]:
    """For a requirement whose subject is a plain list of parameters that can be null."""
    subject = [token for token in clause.slots["subject"] if token.kind not in ("AND", "WITH")]
    if clause.context.mode != "requirement" or not subject:
        raise Misread
    if any(token.kind != "PARAM" or token.value.kind not in POINTER_KINDS for token in subject):
        raise Misread
    return [token.value for token in subject]


def optional(clause: SentenceClause) -> list[Formula]:
    """As in "该参数为可选参数"."""
    if clause.negated or clause.context.mode != "requirement":
        raise Misread
    return [Allowance(param.name, "optional") for param in _named(clause)] or [Remark()]


def empty(clause: SentenceClause) -> list[Formula]:
    """As in "不支持空Tensor", "x是空tensor"."""
    if clause.context.mode == "condition" and "INPUTS" in clause.flags and "PARAM" not in clause.flags:
        clause.context = replace(clause.context, subjects=clause.context.scope.tensors("in", "inout"))
    if clause.context.mode == "requirement" and clause.flags & {"OUTPUTS", "MUST", "NOT", "SUPPORT"} == {"OUTPUTS"}:
        return [Remark()]  # it describes the result, and demands nothing
    params = _named(clause) or [param for param in clause.context.scope.tensors("in", "inout") if not param.optional]
    if _is_allowed(clause):
        return [Allowance(param.name, "empty") for param in params]
    if not clause.flags & {"IS", "SUPPORT", "HAS", "PASS", "NOT"} and clause.context.mode == "requirement":
        raise Misread  # a heading
    facts = []
    for param in params:
        if param.kind in TENSOR_KINDS:
            tensor, loop = ("t", f"t in {param.name}") if param.kind == "tensor_list" else (param.name, "")
            facts.append(Fact(f"{tensor}.numel", "<=", "0", "shape", (param.name,), loop, is_integer=True))
        elif param.kind in LIST_KINDS:
            facts.append(Fact(f"len({param.name})", "<=", "0", "value", (param.name,), is_integer=True))
    return clause.negated_as_worded(facts) or [Remark()]


def strided(clause: SentenceClause) -> list[Formula]:
    """As in "支持非连续的Tensor". Where a page denies it, the call is unspecified, which needs no rule."""
    params = [param for param in _named(clause) if param.kind == "tensor" or _is_allowed(clause)]
    if _is_allowed(clause):
        return [Allowance(param.name, "strided") for param in params] or [Remark()]
    if clause.context.mode == "requirement" or not params:
        return [Remark()]
    return clause.negated_as_worded(
        Fact(f"{param.name}.contiguous", "not", "", "value", (param.name,)) for param in params
    )


def transposed(clause: SentenceClause) -> list[Formula]:
    """As in "x不支持转置", "x必须转置". Where the API has a flag for it, the words are about that flag."""
    params = _named(clause)
    has_a_flag = any("trans" in param.name.lower() for param in clause.context.scope.params)
    is_a_demand = clause.flags & {"MUST", "ONLY"} or "不支持转置" in clause.context.text  # "支持不转置" is an offer
    if has_a_flag or not is_a_demand or clause.context.mode != "requirement":
        raise Misread
    if not params or any(param.kind not in TENSOR_KINDS for param in params):
        raise Misread
    tensors = [term(param, ("", None)) for param in params]
    return clause.negated_as_worded(
        Fact(f"is_transposed({t.text})", "", "", "value", t.params, t.loop) for t in tensors
    )


def stated_elsewhere(clause: SentenceClause) -> list[Formula]:
    """As in "out的shape不满足约束": the row gives its status to the rules of other sentences."""
    flags = clause.flags
    is_collective = bool(flags & {"INPUTS", "OUTPUTS"}) and "PARAM" not in flags and not clause.context.subjects
    is_vague = flags & _VAGUE or (is_collective and "SAME" in flags)
    if clause.context.mode != "violation" or not clause.negated or not is_vague:
        raise Misread
    with suppress(Misread):
        clause.groups()  # for the next clause to inherit
    params = _referenced_params(clause)
    subject = clause.slots.get("subject", ())
    kinds = [token.kind for token in subject if token.kind in _TOPICS] or [kind for kind in _TOPICS if kind in flags]
    kinds = kinds or [kind for kind, _ in clause.context.aspects if kind in _TOPICS and not subject]
    plain = [param for param in params if param.kind not in TENSOR_KINDS]
    if "SHAPE" in kinds or "DIMS" in kinds:  # an array's "shape" is its length, and a shape's "value" a size
        kinds = [kind for kind in kinds if kind not in ("VALUE", "ELEMENT")] + ["VALUE"] * bool(plain)
    if not kinds and params and plain == params:
        kinds = ["VALUE"]
    names = tuple(dict.fromkeys(param.name for param in params))
    topics = dict.fromkeys(topic for kind in kinds for topic in _TOPICS[kind])
    return [RuleReference(topic, names) for topic in topics] or [RuleReference(None, names)]


def _referenced_params(clause: SentenceClause) -> list[Param]:
    """The parameters that an error row is about. An empty list means all of them."""
    subject = clause.slots.get("subject", ())
    named = [token.value for token in (subject or clause.tokens) if token.kind == "PARAM"]
    roles = clause.flags & {"INPUTS", "OUTPUTS"}
    if not roles:
        return named or list(clause.context.subjects)
    if len(roles) == 1 and not named:
        wanted = ("in", "inout") if "INPUTS" in roles else ("out", "inout")
        return [param for param in clause.context.scope.params if param.direction in wanted]
    return [] if any(token.kind in roles for token in subject) else named


def references_in_unread_row(tokens: Tokens, status: int | None) -> list[Formula]:
    """An unread error row still gives its status to the rules on the topics and parameters that it names."""
    if status == PARAM_NULLPTR:
        return []  # it is about nulls, whatever else it mentions
    params = list(dict.fromkeys(token.value for token in tokens if token.kind == "PARAM"))
    topics = {topic for token in tokens for topic in _TOPICS.get(token.kind, ())}
    if any(param.kind not in TENSOR_KINDS for param in params) and topics != {"dtype"}:
        topics.add("value")
    names = tuple(param.name for param in params)
    return [RuleReference(topic, names, exact=True) for topic in sorted(topics)] if names else []


def nothing(clause: SentenceClause) -> list[Formula]:
    """As in "x的约束如下": it only says what the next clauses are about."""
    if clause.negated or clause.context.mode == "condition" or clause.flags & {"PROMOTED", "BROADCASTED"}:
        raise Misread
    if [token.kind for token in clause.tokens] == ["SYMBOL"]:
        clause.terms()
    else:
        subject = clause.slots["subject"]  # in "x与y的对应关系", the lines that follow are about x
        clause.slots["subject"] = next(
            (
                subject[:place]
                for place, t in enumerate(subject)
                if t.kind == "WITH" and "对应关系" in clause.context.text
            ),
            subject,
        )
        clause.about = clause.groups()[:1]
    return []
