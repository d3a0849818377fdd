"""Adds a definition's rules to a contract."""

from msgspec.structs import replace

from aclprobe.contract.judge import ALWAYS
from aclprobe.contract.kinds import TENSOR_KINDS
from aclprobe.contract.language import params_in, python_source, rename, topic_of
from aclprobe.contract.model import Contract, Promise, Rule
from aclprobe.errors import InputError
from aclprobe.operators.declare import Spec


def expressions_of(spec: Spec) -> list[str]:
    """The rules of the domain and then those of the outputs' shapes, under the definition's own names."""
    expressions = [*spec.rules, *(f"{name}.shape == ({shape})" for name, shape in spec.shapes.items())]
    try:
        for expression in (*expressions, *spec.usual):
            python_source(expression, spec.params)
    except InputError as error:
        raise InputError(f"{spec.place}: {error}") from None
    return expressions


def completed(contract: Contract, spec: Spec) -> Contract:
    pairs = list(zip(spec.params, contract.params, strict=True))
    names = {own.name: stated.name for own, stated in pairs}
    params = tuple(replace(p, direction=own.direction) if p.kind in TENSOR_KINDS else p for own, p in pairs)
    contract = replace(contract, params=params)
    # A rule that the page already states without any condition needs no second copy.
    stated = {rule.holds for rule in contract.rules if not rule.socs and not rule.unspecified_if}
    stated |= {rule.holds for rule in contract.rules if rule.origin == "definition"}
    added = dict.fromkeys(rename(expression, names) for expression in expressions_of(spec))
    rules = [_rule(holds, contract) for holds in added if holds not in stated]
    # Their origin tells the reference to compute a call that breaks them.
    usual = [Rule(rename(expression, names), unspecified_if=ALWAYS, origin="implied") for expression in spec.usual]
    rules += [rule for rule in usual if rule.holds not in stated and rule not in contract.rules]
    return replace(contract, rules=(*contract.rules, *rules))


def _rule(holds: str, contract: Contract) -> Rule:
    mentioned = params_in(holds, contract.params)
    promise = next((promise for promise in contract.promises if _keeps(promise, holds, mentioned)), None)
    if promise is None:
        return Rule(holds, unspecified_if=ALWAYS, origin="definition")
    # Many operators return before they look at shapes when a tensor is empty.
    tensors = [p for p in contract.params if p.name in mentioned and p.kind == "tensor" and not p.optional]
    empty = " or ".join(f"{param.name}.numel == 0" for param in tensors) if promise.topic == "shape" else ""
    return Rule(
        holds, promise.status, unspecified_if=empty or None, origin="definition", line=promise.line, text=promise.text
    )


def _keeps(promise: Promise, holds: str, mentioned: tuple[str, ...]) -> bool:
    """Whether the error row is about this rule, whose subject is the parameter that it mentions first."""
    if not promise.params:
        # "An argument is not as described above" promises nothing for a value that the page never bounds.
        return promise.topic == topic_of(holds) != "value"
    return promise.topic == topic_of(holds) and bool(mentioned) and mentioned[0] in promise.params
