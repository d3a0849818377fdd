"""Varies a fault's witness to learn for which calls the fault shows, so that a baseline can tell when it has grown."""

from collections.abc import Callable, Iterator
from itertools import chain, combinations
from math import isfinite

from aclprobe.acl.call import Argument, Call, Scalar, Tensor
from aclprobe.acl.dtypes import DTYPES
from aclprobe.audit.compare.disagreements import Disagreement
from aclprobe.audit.compare.outcomes import Control
from aclprobe.audit.compare.session import AuditSession, aspects_of
from aclprobe.audit.compare.sizes import resizings
from aclprobe.audit.compare.variations import Hints, Variations
from aclprobe.contract.model import Rule
from aclprobe.errors import InputError
from aclprobe.results.scope import FaultScope, values_text
from aclprobe.rules.language import compile_expression
from aclprobe.source.symbolic import terms

Trait = tuple[str, str | float]  # a subject such as "x.dtype", and its value


def scope_of(session: AuditSession, control: Control, fault: Disagreement) -> FaultScope | None:
    """Each subject that has a value for which the code is right, with the values for which it is not."""
    shows: dict[str, dict[str | float, bool]] = {}
    right: list[dict[str, str | float]] = []
    sizes: set[str] = set()
    for call, is_shown in _tried(session, control, fault):
        own_sizes = dict(_sizes(call, session.contract.names, fault.params))
        sizes.update(own_sizes)
        traits = dict(_traits(call, session.contract.names, fault.params)) | own_sizes
        right += [] if is_shown else [traits]
        for subject, value in traits.items():
            values = shows.setdefault(subject, {})
            values[value] = values.get(value, False) or is_shown
    ruled_out = {
        subject: {number for number, traits in enumerate(right) if subject in traits and not values[traits[subject]]}
        for subject, values in shows.items()
        if any(values.values()) and not all(values.values())
    }
    scope, explained = FaultScope((), (), {}, {}), set[int]()
    # Sizes come last, since they also change with a rank.
    for subject, calls in sorted(ruled_out.items(), key=lambda pair: (pair[0] in sizes, -len(pair[1]))):
        (scope.implied if calls <= explained else scope.only)[subject] = values_text(shows[subject])
        explained |= calls
    return scope if scope.only else None


def _tried(session: AuditSession, control: Control, fault: Disagreement) -> Iterator[tuple[Call, bool]]:
    """Calls of which the page says the same as of the witness, and whether the code treats each as the witness."""
    witness, contract = fault.facts.call, session.contract
    assert witness is not None
    own = sum(terms.param_mask(contract.position(name)) for name in set(fault.params))
    rules = [rule for rule in fault.rules if rule.origin != "source"]
    subject = aspects_of(rules[0], contract) if rules else own
    is_alike, shown = _likeness(session, fault, witness), control.vary(witness)
    hints = Hints(session.judge, session.program)
    for position in terms.positions(subject & terms.aspects_mask("dtype")):
        hints.dtypes[position] |= dict.fromkeys(DTYPES)
    variations = Variations(session.judge, hints, witness)
    near_witness = variations.of(terms.all_params(len(witness.args)))
    resized = variations.unseen(call for name in fault.params for call in resizings(session, witness, name))
    near_control = Variations(session.judge, hints, control.call).of(own)
    for call in filter(is_alike, chain([witness], near_witness, near_control, resized)):
        outcome = control.vary(call)
        if (outcome.status, outcome.crashed) == (shown.status, shown.crashed):
            yield call, True
        elif outcome.exit is None or terms.reads(outcome.exit.check.own) & subject:
            yield call, False  # a check of something else would say nothing of this fault


def _likeness(session: AuditSession, fault: Disagreement, witness: Call) -> Callable[[Call], bool]:
    def failed(call: Call) -> set[Rule]:
        return {session.judge.rules[number] for number in session.judge.failed(call.args)}

    most, is_empty = failed(witness), _has_empty_tensor(witness)
    least = most.intersection(fault.rules)
    try:
        meets_trigger = compile_expression(fault.facts.trigger or fault.trigger or "True", session.contract.params)
    except InputError:
        return lambda call: False

    def is_alike(call: Call) -> bool:
        # Most operators return early for an empty tensor, whatever else is wrong with the call.
        return _has_empty_tensor(call) <= is_empty and meets_trigger(*call.args) and least <= failed(call) <= most

    return is_alike


def _has_empty_tensor(call: Call) -> bool:
    return any(0 in tensor.shape for tensor in call.tensors())


def _traits(call: Call, names: tuple[str, ...], at_fault: tuple[str, ...]) -> Iterator[Trait]:
    args = dict(zip(names, call.args, strict=True))
    for name, argument in args.items():
        yield f"{name} is None", str(argument is None)
        yield from _traits_of(name, argument)
    shapes = {name: args[name].shape for name in at_fault if type(args[name]) is Tensor}
    for one, other in combinations(sorted(shapes), 2):
        if len(shapes[one]) == len(shapes[other]):
            pairs = enumerate(zip(shapes[one], shapes[other], strict=True))
            differing = [f"axis {axis}" for axis, (ours, theirs) in pairs if ours != theirs]
        else:
            differing = ["rank"]
        if len(differing) == 1:
            yield f"{one}.shape != {other}.shape", differing[0]


def _sizes(call: Call, names: tuple[str, ...], at_fault: tuple[str, ...]) -> Iterator[Trait]:
    for name, tensor in zip(names, call.args, strict=True):
        if name in at_fault and type(tensor) is Tensor:
            rank = len(tensor.shape)
            yield from ((f"{name}.shape[{axis}]", tensor.shape[axis]) for axis in range(-rank, rank))
            yield f"{name}.numel", tensor.numel


def _traits_of(name: str, argument: Argument) -> Iterator[Trait]:
    if type(argument) is Tensor:
        yield f"{name}.dtype", argument.dtype
        yield f"{name}.format", argument.format
        yield f"{name}.rank", len(argument.shape)
    elif type(argument) is Scalar:
        yield f"{name}.dtype", argument.dtype
        yield from _traits_of(f"{name}.value", argument.value.real)
    elif type(argument) is tuple:
        yield f"len({name})", len(argument)
        yield from _traits_of(f"{name}[-1]", argument[-1]) if argument else ()
    elif argument is not None:
        yield name, argument if type(argument) in (int, float) and isfinite(argument) else str(argument)
