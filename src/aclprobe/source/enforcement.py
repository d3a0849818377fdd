"""Turns the checks that were recovered from an entry point into the enforced side of its contract."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from aclprobe.acl.socs import SOCS
from aclprobe.acl.statuses import INNER_NULLPTR, INNER_TILING_ERROR
from aclprobe.contract.enforced import UNKNOWN, UNREACHABLE, EnforcedRule, Enforcement, Stage
from aclprobe.contract.fingerprint import fingerprint
from aclprobe.contract.model import Contract
from aclprobe.errors import InputError
from aclprobe.rules.language import python_source
from aclprobe.source.approximation import Approximations
from aclprobe.source.cpp.modules import Class, Function, Project
from aclprobe.source.subjects import Subjects
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.checks import Check, Conditions
from aclprobe.source.symbolic.program import Program, recover, supported_socs
from aclprobe.source.symbolic.terms import Value, all_of, conjuncts, negate
from aclprobe.source.symbolic.wording import wording
from aclprobe.source.term_table import TermTable

_LONGEST_DOUBT = 160  # characters
_LONGEST_PATH = 1200
_LONGEST_RULE = 400  # of a check that a shared term decides, where it is only shown


def enforcement_of(project: Project, entry: Function | Class, contract: Contract, repository: str) -> Enforcement:
    terms.forget_terms()
    writer = _RuleWriter(contract)
    by_soc = {
        soc: list(dict.fromkeys(writer.rules(program, soc)))
        for program in recover(project, entry, contract, SOCS)
        for soc in (program.socs if program.followed else ())
    }
    socs = tuple(soc for soc in SOCS if soc in by_soc)
    params = tuple((param.name, param.kind) for param in contract.params)
    rules = _merged({soc: by_soc[soc] for soc in socs})
    supported = supported_socs(project, entry, contract) or ()
    return Enforcement(contract.api, repository, params, socs, rules, supported, terms=writer.table.terms)


def _merged(by_soc: dict[str, list[EnforcedRule]]) -> tuple[EnforcedRule, ...]:
    """One list that has each SoC's rules in their order, with a rule that SoCs share written once."""
    merged: list[tuple[EnforcedRule, list[str]]] = []
    for soc, rules in by_soc.items():
        edits = SequenceMatcher(None, [rule for rule, _ in merged], rules, autojunk=False).get_opcodes()
        for edit, start, stop, first, last in reversed(edits):
            if edit == "equal":
                for _, socs in merged[start:stop]:
                    socs.append(soc)
            else:
                merged[stop:stop] = [(rule, [soc]) for rule in rules[first:last]]
    return tuple(rule if len(socs) == len(by_soc) else replace(rule, socs=tuple(socs)) for rule, socs in merged)


class _RuleWriter:
    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._approximations = Approximations()
        self._subjects = Subjects()
        self.table = TermTable()
        self._written: dict[tuple[object, ...], EnforcedRule | None] = {}

    def rules(self, program: Program, soc: str) -> Iterator[EnforcedRule]:
        found = []
        for each in program.exits:
            status = int(each.status) if isinstance(each.status, int) else None
            found.append(self._rule(each.check, (), status, _stage(each.check, status)))
        # A kernel's tiling runs as the kernel is added, and its refusal makes the l0op function return null.
        for launch in (each for each in program.launches if soc in each.socs):
            found += [self._rule(check, launch.when, INNER_NULLPTR, "tiling") for check in program.tiling(launch, soc)]
        return filter(None, found)

    def _rule(self, check: Check, before: Conditions, status: int | None, stage: Stage) -> EnforcedRule | None:
        key = check, before, status
        if key not in self._written:
            self._written[key] = self._write(check, (*before, *check.when), status, stage)
        return self._written[key]

    def _write(self, check: Check, when: Conditions, status: int | None, stage: Stage) -> EnforcedRule | None:
        own = [test for test in when if test in conjuncts(check.own)] or list(when[-1:])
        failure = self._approximations.of(all_of(own))
        path = [self._approximations.of(test) for test in dict.fromkeys(when) if test not in own]
        if failure.possibly is False or any(step.possibly is False for step in path):
            return None
        texts = [self._text(step.surely) for step in path if step.surely is not True]
        holds = None if failure.surely is False else self._text(negate(failure.surely))
        is_exact = failure.is_exact and all(step.is_exact for step in path) and holds and None not in texts
        is_reached = None not in texts and UNREACHABLE not in texts
        is_long = sum(map(len, filter(None, texts))) > _LONGEST_PATH
        fails_if = self.table.write(when, check.site) if (is_long or not is_exact) and not check.crash else None
        if fails_if is not None:
            is_reached, is_exact = is_reached and not is_long, False
            is_shown = holds and len(holds) <= _LONGEST_RULE and (failure.is_exact or is_reached)
            holds = holds if is_shown else None
        is_sure = holds is not None and is_reached
        reads = tuple(self._reads(terms.reads(all_of(own)) if fails_if is None else self._subjects.of(all_of(own))))
        may_enforce_a_rule = reads and status not in (0, INNER_NULLPTR) and not check.crash
        if fails_if is None and not (is_sure or may_enforce_a_rule or check.message):
            return None
        may_fail_if = None if is_exact else UNKNOWN
        if may_fail_if and fails_if is None:
            may_fail_if = self._widest([*(step.possibly for step in path), failure.possibly])
            if may_enforce_a_rule and not is_sure:
                fails_if = self.table.write_doubt(when)
        return EnforcedRule(
            holds,
            status,
            *check.site,
            reads=reads,
            path=tuple(filter(None, texts)) if is_sure else (UNREACHABLE,) if holds else (),
            may_fail_if=may_fail_if,
            stage=stage,
            fingerprint=fingerprint(check.message) if check.message else None,
            crashes=check.crash,
            fails_if=fails_if,
        )

    def _widest(self, conditions: Sequence[Value]) -> str:
        """As many of the conditions as fit, from the last. A long text would fill the bundle."""
        kept: Value = True
        for condition in reversed([part for each in conditions for part in conjuncts(each)]):
            text = wording(joined := all_of((condition, kept)))
            kept = joined if text and len(text) <= _LONGEST_DOUBT else kept
        return self._text(kept) or UNKNOWN

    def _text(self, test: Value) -> str | None:
        text = wording(test)
        try:
            python_source(text or UNKNOWN, self._contract.params)
        except InputError:
            return None
        return text

    def _reads(self, mask: int) -> Iterator[str]:
        for position in terms.positions(mask):
            name = self._contract.params[position].name
            aspects = [aspect for aspect in terms.ASPECTS if mask & terms.param_mask(position, aspect)]
            yield from [name] if len(aspects) == len(terms.ASPECTS) else (f"{name}.{aspect}" for aspect in aspects)


def _stage(check: Check, status: int | None) -> Stage:
    if status == INNER_TILING_ERROR:
        return "tiling"
    return "def" if check.site.file.endswith("_def.cpp") else "phase1"
