"""A call that gives its arguments by name, or leaves out its outputs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aclprobe.acl.call import Call
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.acl.statuses import PARAM_NULLPTR
from aclprobe.catalog import Catalog
from aclprobe.contract.call_usage import Usage
from aclprobe.contract.model import Contract
from aclprobe.contract.prediction import Predictor
from aclprobe.contract.spelling import bare_name
from aclprobe.errors import InputError, did_you_mean
from aclprobe.messages import Message


class GivenCall(NamedTuple):
    call: Call
    inferred: tuple[str, ...] = ()  # the outputs that were left out
    usage: Usage | None = None  # if a trace recorded it


def read_given_call(data: Any, catalog: Catalog, soc: str) -> GivenCall:
    """An optional argument that is left out is null. An output that the call needs is worked out."""
    if not (isinstance(data, dict) and isinstance(data.get("api"), str) and isinstance(data.get("args"), list | dict)):
        return GivenCall(catalog.read_call(data, soc))
    contract, args = catalog.contract(data["api"]), data["args"]
    if isinstance(args, list):
        inputs = [] if len(args) == len(contract.params) else [p.name for p in contract.params if p.direction != "out"]
        if not inputs or len(args) != len(inputs):
            return GivenCall(catalog.read_call(data, soc))
        args = dict(zip(inputs, args, strict=True))
    named = _by_parameter(args, contract)
    required = [param for param in contract.params if param.name not in named and not param.optional]
    outputs = tuple(param.name for param in required if param.direction == "out" and param.kind in TENSOR_KINDS)
    if missing := [param.name for param in required if param.name not in outputs]:
        raise InputError(Message("explain_error.missing", api=contract.api, names=missing))
    call = catalog.read_call(data | {"args": [named.get(name) for name in contract.names]}, soc)
    every = [param.name for param in contract.params if param.direction == "out" and param.kind in TENSOR_KINDS]
    if not outputs and (not every or not named.keys().isdisjoint(every)):
        return GivenCall(call)
    predict = catalog.predictor(call.api, call.soc)
    given = _completed(call, outputs, predict)
    # A caller who gives some outputs has chosen which of the optional ones are null.
    if len(outputs) < len(every) and named.keys().isdisjoint(every):
        return _with_needed_outputs(call, given, every, predict)
    return given


def _completed(call: Call, outputs: Sequence[str], predict: Predictor) -> GivenCall:
    from aclprobe.solver.outputs import with_outputs  # the solver is slow to import

    return GivenCall(with_outputs(call, outputs, predict), tuple(outputs))


def _with_needed_outputs(call: Call, given: GivenCall, every: Sequence[str], predict: Predictor) -> GivenCall:
    """An output that may be null is needed all the same where a mask asks for it, or where its null picks a mode."""
    judgement = predict.judge(given.call)
    prediction = predict(given.call, judgement)
    rules = (*judgement.broken, *judgement.meaningless_doubts)
    missed = {rule.expression.demand.required_name for rule in rules}
    if prediction.check and (prediction.crashes or prediction.status == PARAM_NULLPTR):
        missed.update(prediction.check.params)
    needed = [name for name in every if name in missed or name in given.inferred]
    if len(needed) > len(given.inferred):
        return _with_needed_outputs(call, _completed(call, needed, predict), every, predict)
    if prediction.status != 0 and len(needed) < len(every):
        with suppress(InputError):
            whole = _completed(call, every, predict)
            return whole if predict(whole.call, predict.judge(whole.call)).status == 0 else given
    return given


def _by_parameter(args: Mapping[str, Any], contract: Contract) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for written, value in args.items():
        name = written if written in contract.names else _meant_by(written, contract.names)
        if name is None:
            hint = did_you_mean(written, contract.names)
            raise InputError(
                Message("explain_error.no_parameter", api=contract.api, name=f"{written!r:.60}", hint=hint)
            )
        if name in named:
            raise InputError(Message("explain_error.given_twice", api=contract.api, name=name))
        named[name] = value
    return named


def _meant_by(written: str, names: Sequence[str]) -> str | None:
    """A name may differ in letter case, underscores and a suffix such as `Optional`, if only one parameter fits."""
    fitting = [name for name in names if name.rstrip("_").lower() == written.lower()]
    fitting = fitting or [name for name in names if bare_name(name) == bare_name(written)]
    return fitting[0] if len(fitting) == 1 else None
