"""How much of a contract the cases can exercise."""

from msgspec import Struct

from aclprobe.cases.source import CaseSource
from aclprobe.catalog import Catalog
from aclprobe.contract.model import Rule

RUNNABLE_SHARE = 0.9


class Coverage(Struct, frozen=True):
    legal: bool  # a legal call was found
    rules: int  # those that can make a call illegal
    unbroken: tuple[Rule, ...]  # no illegal call was found that breaks these

    @property
    def runnable(self) -> bool:
        return self.legal and self.rules - len(self.unbroken) >= RUNNABLE_SHARE * self.rules


def coverage(catalog: Catalog, api: str, soc: str) -> Coverage:
    source = CaseSource(catalog, api, soc, 0)
    if not source.has_legal_calls:
        return Coverage(False, len(source.violations), tuple([one.rule for one in source.violations]))
    solver, unbroken = source.solver, []
    for one in source.violations:
        example = one.example()
        if example is None or one.rule not in solver.judge(solver.call(example, 0)).broken:
            unbroken.append(one.rule)
    return Coverage(True, len(source.violations), tuple(unbroken))
