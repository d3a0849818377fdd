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
    entangled: tuple[Rule, ...] = ()  # these were broken, but only along with another that makes a call illegal

    @property
    def runnable(self) -> bool:
        return self.legal and self.rules - len(self.unbroken) >= RUNNABLE_SHARE * self.rules


def coverage(catalog: Catalog, api: str, soc: str) -> Coverage:
    source = CaseSource(catalog, api, soc, 0)
    if not source.has_legal_calls:
        return Coverage(False, len(source.violations), tuple([one.rule for one in source.violations]))
    unbroken, entangled = [], []
    for one in source.violations:
        example = one.example()
        broken = () if example is None else source.solver.judge(source.solver.call(example, 0)).broken
        if one.rule not in broken:
            unbroken.append(one.rule)
        elif len(broken) > 1:
            entangled.append(one.rule)
    return Coverage(True, len(source.violations), tuple(unbroken), tuple(entangled))
