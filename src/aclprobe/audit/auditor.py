"""Audits one API."""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

from aclprobe.acl.socs import SOCS
from aclprobe.audit.compare.contradictions import contradiction_disagreements
from aclprobe.audit.compare.disagreements import Disagreement
from aclprobe.audit.compare.messages import confirm_by_messages, message_disagreements
from aclprobe.audit.compare.prototypes import prototype_disagreements
from aclprobe.audit.compare.scopes import scope_of
from aclprobe.audit.compare.session import AuditSession
from aclprobe.audit.compare.witnesses import Witnesses
from aclprobe.audit.findings import merge
from aclprobe.catalog import Catalog
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import ALWAYS, Contract
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.results.finding import ApiSummary, Finding, Tally
from aclprobe.source.cpp.modules import Class, Function, Project
from aclprobe.source.cpp.tree import Tree
from aclprobe.source.entries import Entries, fits
from aclprobe.source.prototypes import page_prototypes
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.checks import SourceLine
from aclprobe.source.symbolic.program import Program, recover

RuleOnSoc = tuple[str, str]  # a rule's `holds`, and a SoC


class Audited(NamedTuple):
    page: str
    summary: ApiSummary
    findings: list[Finding]
    contract: Contract | None
    notices: list[Message]
    settled: set[RuleOnSoc]  # it is known whether the code enforces these
    open: set[RuleOnSoc]  # these were not analysed


class Auditor:
    def __init__(self, tree: Tree, catalog: Catalog, soc: str | None, commit: str | None) -> None:
        self.tree = tree
        self.project = Project(tree)
        self.entries = Entries(self.project)
        self.catalog = catalog
        self.soc = soc
        self.commit = commit

    def audit(self, api: str, page: str) -> Audited:
        terms.forget_terms()
        summary, settled = ApiSummary(api), set[RuleOnSoc]()
        entry = self.entries.find(api, page)
        header = self.entries.declared(api, page, entry)
        stated = page_prototypes(self.tree.text(page)).get(api)
        contract = self._contract(api, page)
        socs = tuple(soc for soc in (contract.socs if contract else SOCS) if self.soc in (None, soc))
        disagreements = list(prototype_disagreements(stated, header)) if stated and header else []
        disagreements += contradiction_disagreements(contract) if contract else ()
        for disagreement in disagreements:
            disagreement.socs = socs or SOCS
        if not socs:
            summary.skipped = "not-on-soc" if contract and contract.socs else "no-soc"
            disagreements = []
        elif contract is None:
            summary.skipped = "bad-page"
        elif entry is None:
            summary.skipped = "no-source"
        elif not fits(entry, contract):
            summary.skipped = "other-prototype"
        else:
            try:
                disagreements += list(self._compare(contract, entry, socs, summary, settled, self.tree.text(page)))
            except (InputError, RecursionError) as error:
                summary.skipped = "not-followed"
                self.tree.notice(Message("audit.not_compared", page=page, api=api, cause=error))
        if summary.skipped:
            settled.clear()
        stated_rules = _stated_rules(contract, socs) if contract else []
        open_rules = set(stated_rules) - settled
        settled &= set(stated_rules)
        not_analysed = {holds for holds, _ in open_rules}  # on one SoC or more
        summary.rules = {holds: Tally(run=int(holds not in not_analysed)) for holds, _ in stated_rules}
        summary.not_analysed = len(not_analysed)
        findings = merge(api, page, disagreements, self.tree, self.commit)
        absent = [Message("audit.header_absent", file=file, header=name) for name, file in self.project.absent.items()]
        notices = [*self.tree.notices, *absent, *self.catalog.notices(api)]
        return Audited(page, summary, findings, contract, notices, settled, open_rules)

    def _contract(self, api: str, page: str) -> Contract | None:
        try:
            return None if self.catalog.is_bundled(api) else self.catalog.contract(api)
        except InputError as error:
            self.tree.notice(Message("error.at", place=page, cause=error))
            return None

    def _compare(
        self,
        contract: Contract,
        entry: Function | Class,
        socs: tuple[str, ...],
        summary: ApiSummary,
        settled: set[RuleOnSoc],
        text: str,
    ) -> Iterator[Disagreement]:
        programs = recover(self.project, entry, contract, socs, thorough=False)
        if not any(program.followed for program in programs):
            summary.skipped = "not-followed"
        witnesses = Witnesses()
        judges: dict[tuple[bool, ...], Judge] = {}
        for program in programs:
            for alike in _by_rules(contract, program):
                session = AuditSession(
                    _judge(contract, alike[0], judges), program, SourceLine(entry.module.file, entry.line), text
                )
                control = witnesses.compare(session) if program.followed else None
                summary.calls += session.calls
                settled.update((rule.holds, soc) for rule in session.settled for soc in alike)
                checks = [*(each.check for each in program.exits), *program.ignored]
                messages = list(message_disagreements(checks, contract.params))
                confirm_by_messages(session.disagreements.values(), messages)
                for each in session.disagreements.values():
                    if control and each.is_fault:
                        each.scope = scope_of(session, control, each)
                for disagreement in (*session.disagreements.values(), *messages):
                    disagreement.socs = tuple(alike)
                    yield disagreement


def _stated_rules(contract: Contract, socs: tuple[str, ...]) -> list[RuleOnSoc]:
    """The rules that the code must enforce. Those of an operator's definition are not the page's."""
    rules = (rule for rule in contract.rules if rule.origin != "definition" and rule.unspecified_if != ALWAYS)
    return [(rule.holds, soc) for rule in rules for soc in socs if rule.applies_on(soc)]


def _applying(contract: Contract, soc: str) -> tuple[bool, ...]:
    return tuple([rule.applies_on(soc) for rule in contract.rules])


def _by_rules(contract: Contract, program: Program) -> list[list[str]]:
    groups: dict[tuple[bool, ...], list[str]] = {}
    for soc in program.socs:
        unread = tuple([soc in sentence.socs for sentence in contract.unread if sentence.params])
        groups.setdefault(_applying(contract, soc) + unread, []).append(soc)
    return list(groups.values())


def _judge(contract: Contract, soc: str, compiled: dict[tuple[bool, ...], Judge]) -> Judge:
    key = _applying(contract, soc)
    judge = compiled[key] = copy(compiled[key]) if key in compiled else Judge(contract, soc)
    judge.soc = soc
    return judge
