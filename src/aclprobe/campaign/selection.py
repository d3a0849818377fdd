"""Which APIs a campaign can check on a target, and how far."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from aclprobe.acl.kinds import C_TYPES
from aclprobe.acl.socs import DEFAULT_SOC, soc_named
from aclprobe.callfiles.reading import given_calls_in
from aclprobe.callfiles.text import TextStream
from aclprobe.campaign.checkpoints import ApiState
from aclprobe.catalog import Catalog
from aclprobe.contract.call_usage import Usage
from aclprobe.contract.model import ALWAYS, Contract
from aclprobe.errors import InputError, TargetError
from aclprobe.messages import Message
from aclprobe.operators import torch_available
from aclprobe.results.facts import Facts
from aclprobe.results.finding import ApiSummary, Finding, Tally
from aclprobe.results.severity import note_reason, with_severity
from aclprobe.results.trial import Case
from aclprobe.targets.base import CPU_REFERENCE, Inventory

_MOST_PROBLEMS = 20


class GivenCalls(NamedTuple):
    cases: dict[str, list[Case]]  # by API
    unread: list[Message]  # says so, if some calls could not be read
    traced: dict[str, list[tuple[Case, Usage]]]  # those of the cases that a trace recorded


def soc_of_target(inventory: Inventory, asked: str | None, notices: list[Message]) -> str:
    if asked is None:
        if inventory.soc is None and inventory.hardware != CPU_REFERENCE:
            raise TargetError(Message("campaign.unknown_chip", chip=inventory.hardware))
        return inventory.soc or DEFAULT_SOC
    soc = soc_named(asked)
    if inventory.soc not in (None, soc):
        notices.append(Message("campaign.other_soc", soc=inventory.soc, asked=soc))
    return soc


def given_cases(path: Path, catalog: Catalog, soc: str, named: Sequence[str], notices: list[Message]) -> GivenCalls:
    """The calls of a file by API, judged for the target's SoC whichever they name."""
    cases: dict[str, list[Case]] = {}
    traced: dict[str, list[tuple[Case, Usage]]] = {}
    problems, first = [], None
    for line, given in given_calls_in(TextStream.from_file(path), catalog, soc):
        if isinstance(given, InputError):
            problems.append(Message("error.at", place=f"{path}:{line}", cause=given))
            first = first or (line, given)
        elif not named or given.call.api in named:
            call = replace(given.call, soc=soc)
            case = Case(call, catalog.judge(call))
            cases.setdefault(call.api, []).append(case)
            if given.usage:
                traced.setdefault(call.api, []).append((case, given.usage))
    if not cases:
        no_call = Message("campaign.no_named_call" if named else "campaign.no_call", path=path)
        raise InputError(problems[0] if problems else no_call)
    notices += problems[:_MOST_PROBLEMS]
    if len(problems) > _MOST_PROBLEMS:
        notices.append(Message("campaign.more_lines", path=path, n=len(problems) - _MOST_PROBLEMS))
    if first is None:
        return GivenCalls(cases, [], traced)
    unread = Message("unchecked.unread_calls", path=path, n=len(problems), line=first[0], cause=first[1])
    return GivenCalls(cases, [unread], traced)


def first_state(api: str, catalog: Catalog, inventory: Inventory, soc: str, *, phase1_only: bool) -> ApiState:
    contract, definition = catalog.contract(api), catalog.definition(api)
    declared = inventory.declarations.get(api)
    summary = ApiSummary(api, library=inventory.libraries.get(api) or None, header=declared and declared.header)
    state = ApiState(summary)
    missing = sorted({str(C_TYPES[p.kind].handle) for p in contract.params if p.kind in inventory.missing_kinds})
    if api not in inventory.libraries:
        summary.skipped_detail = inventory.unloaded.get(api)
        summary.skipped = "not-loaded" if summary.skipped_detail else "no-symbol"
    elif not inventory.can_call(contract) and not missing:
        summary.skipped = "prototype-mismatch"
        state.findings.append(_prototype_mismatch(contract, inventory, soc))
    elif soc not in contract.socs:
        summary.skipped = "not-on-soc"
    elif contract.collective:
        summary.skipped = "collective"
    elif missing:
        summary.skipped = "no-constructor"
        summary.skipped_detail = Message("campaign.no_constructor", handle=missing[0])
    elif phase1_only or definition is None:
        summary.phase1_only = "asked" if phase1_only else "no-definition"
    elif definition.needs_torch and not torch_available():
        summary.no_values = "no-torch"
        summary.phase1_only = "no-torch" if inventory.hardware == CPU_REFERENCE else None
    return state


def with_every_rule(summary: ApiSummary, contract: Contract, soc: str) -> ApiSummary:
    """Adds the rules that no case broke, of those that can make a call illegal."""
    rules = (rule for rule in contract.rules if rule.applies_on(soc) and rule.unspecified_if != ALWAYS)
    return replace(summary, rules={rule.holds: Tally() for rule in rules} | summary.rules)


def _prototype_mismatch(contract: Contract, inventory: Inventory, soc: str) -> Finding:
    declared = inventory.declarations[contract.api]
    stated = ", ".join(f"{C_TYPES[param.kind].declaration} {param.name}" for param in contract.params)
    differing = [p.name for p, kind in zip(contract.params, declared.kinds, strict=False) if p.kind != kind]
    finding = Finding(
        id=f"{contract.api}-prototype-mismatch",
        api=contract.api,
        kind="prototype-mismatch",
        severity="fault",
        params=tuple(differing or contract.names[len(declared.kinds) :]),
        soc=soc,
        expected=Message("campaign.page_params", params=stated),
        observed=Message("campaign.header_params", header=declared.header, params=", ".join(declared.parameters)),
        evidence="source",
    )
    return with_severity(finding, note_reason(Facts(kind=finding.kind)))
