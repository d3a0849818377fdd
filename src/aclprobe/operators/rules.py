"""Adds a definition's rules to a contract."""

from collections.abc import Sequence

from msgspec.structs import replace

from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.contract.model import ALWAYS, Contract, Promise, Rule, same_as
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.operators.declare import Spec
from aclprobe.rules.expression import expression_of
from aclprobe.rules.language import params_in, python_source, rename


def expressions_of(spec: Spec) -> list[str]:
    """The rules of the domain and then those of the outputs' shapes, under the definition's own names."""
    expressions = [*spec.rules, *(f"{name}.shape == ({shape})" for name, shape in spec.shapes.items())]
    try:
        for expression in (*expressions, *spec.usual):
            python_source(expression, spec.params)
    except InputError as error:
        raise InputError(Message("error.at", place=spec.place, cause=error)) from None
    return expressions


def rules_of(spec: Spec, stated_names: Sequence[str]) -> list[str]:
    """The same, under a contract's names."""
    return list(dict.fromkeys(renamed(expression, spec, stated_names) for expression in expressions_of(spec)))


def renamed(expression: str, spec: Spec, stated_names: Sequence[str]) -> str:
    return rename(expression, {own.name: stated for own, stated in zip(spec.params, stated_names, strict=True)})


def completed(contract: Contract, spec: Spec) -> Contract:
    pairs = list(zip(spec.params, contract.params, strict=True))
    params = tuple(replace(p, direction=own.direction) if p.kind in TENSOR_KINDS else p for own, p in pairs)
    contract = replace(contract, params=params)
    rules: list[Rule] = []
    for holds in rules_of(spec, contract.names):
        copies = same_as(holds, contract.rules)
        if not any(map(_needs_no_copy, copies)):
            rules += _rules(holds, copies, contract)
    for holds in (renamed(expression, spec, contract.names) for expression in spec.usual):
        # This origin tells the reference to compute a call that breaks the rule.
        usual = Rule(holds, unspecified_if=ALWAYS, origin="implied")
        if not any(_needs_no_copy(copy) or copy == usual for copy in same_as(holds, contract.rules)):
            rules.append(usual)
    return replace(contract, rules=(*contract.rules, *rules))


def _needs_no_copy(rule: Rule) -> bool:
    """A rule that is already stated without any condition needs no second copy."""
    return rule.origin == "definition" or not (rule.socs or rule.unspecified_if)


def _rules(holds: str, copies: list[Rule], contract: Contract) -> list[Rule]:
    """If a correction states the same rule, it decides the verdict, and ours only marks the call as meaningless."""
    ours = _rule(holds, contract)
    reviewed = [rule for rule in copies if rule.origin in ("overlay", "user")]
    if not reviewed or ours.status is None:
        return [ours]
    marker = Rule(holds, unspecified_if=ALWAYS, origin="definition")
    elsewhere = tuple(soc for soc in contract.socs if not any(rule.applies_on(soc) for rule in reviewed))
    return [replace(ours, socs=elsewhere), marker] if elsewhere else [marker]


def _rule(holds: str, contract: Contract) -> Rule:
    mentioned = params_in(holds, contract.params)
    promise = next((promise for promise in contract.promises if _covers(promise, holds, contract)), None)
    if promise is None:
        return Rule(holds, unspecified_if=ALWAYS, origin="definition")
    # Many operators return before they look at shapes when a tensor is empty.
    tensors = [p for p in contract.params if p.name in mentioned and p.kind == "tensor" and not p.optional]
    empty = " or ".join(f"{param.name}.numel == 0" for param in tensors) if promise.topic == "shape" else ""
    return Rule(
        holds, promise.status, unspecified_if=empty or None, origin="definition", line=promise.line, text=promise.text
    )


def _covers(promise: Promise, holds: str, contract: Contract) -> bool:
    """Whether the error row is about this rule."""
    expression = expression_of(holds)
    # "An argument is not as described above" promises nothing for a value that the page never bounds.
    if promise.topic != expression.topic or (promise.topic == "value" and not promise.params):
        return False
    return promise.covers(expression.demand, contract.subject_of(holds))
