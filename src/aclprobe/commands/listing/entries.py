"""The lines of the listing. A bundled contract's line is read from a file; any other contract is solved for."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aclprobe.acl.socs import DEFAULT_SOC, SOCS, soc_named
from aclprobe.catalog import Catalog
from aclprobe.forking import forked_map

BUNDLED = Path(__file__).with_name("bundled.jsonl")
BATCH = 8  # APIs

# Spread over a default campaign, whose first cases try every rare dtype. Eight neighbours are drawn at once anyway.
_SAMPLE = [first + at for first in range(24, 1000, 88) for at in range(8)]
_COMPUTED_SHARE = 0.95


class ListedContract(Struct):
    """One line of `contracts --json`."""

    api: str
    rules: int
    unread: int
    runnable: bool
    golden: bool
    needs_torch: bool
    soc: str
    error_rows: int
    error_rows_unread: int
    contradictions: int
    stale_corrections: int
    enforced: int | None  # how many checks its source has on this SoC; None if that is not known


class BundledEntry(Struct):
    """One line of the bundled file."""

    usual: ListedContract  # on the first SoC that the page supports
    runnable: list[str]  # SoCs
    golden: list[str]
    enforced: dict[str, int]  # by SoC
    digest: str  # of what was solved for

    def on(self, soc: str) -> ListedContract:
        runnable, golden = soc in self.runnable, soc in self.golden
        return replace(self.usual, soc=soc, runnable=runnable, golden=golden, enforced=self.enforced.get(soc))


@cache
def bundled_entries() -> dict[str, BundledEntry]:
    return {each.usual.api: each for each in msgspec.json.Decoder(BundledEntry).decode_lines(BUNDLED.read_bytes())}


def entries(catalog: Catalog, apis: Sequence[str], soc: str | None) -> list[ListedContract]:
    soc = soc and soc_named(soc)
    bundled = bundled_entries()
    known = {api: bundled[api] for api in apis if api in bundled and catalog.is_as_bundled(api)}
    listed = {api: entry.on(soc or entry.usual.soc) for api, entry in known.items()}
    others = [api for api in apis if api not in known]
    listed |= zip(others, forked_map(lambda api: _solved(catalog, api, soc), others, BATCH), strict=True)
    return [listed[api] for api in apis]


def _solved(catalog: Catalog, api: str, soc: str | None) -> ListedContract:
    entry = counted(catalog, api, soc)
    return replace(entry, runnable=is_runnable(catalog, api, entry.soc), golden=is_golden(catalog, api, entry.soc))


def counted(catalog: Catalog, api: str, soc: str | None = None) -> ListedContract:
    """What is known without solving: `runnable` and `golden` are left false."""
    contract, definition = catalog.contract(api), catalog.definition(api)
    soc = soc or next((known for known in SOCS if known in contract.socs), DEFAULT_SOC)
    return ListedContract(
        api,
        rules=len(contract.rules),
        unread=len(contract.unread),
        runnable=False,
        golden=False,
        needs_torch=bool(definition and definition.needs_torch),
        soc=soc,
        error_rows=contract.error_rows,
        error_rows_unread=len({sentence.line for sentence in contract.unread if sentence.section == "errors"}),
        contradictions=len(contract.contradictions),
        stale_corrections=len(catalog.stale_corrections(api)),
        enforced=enforced_counts(catalog, api).get(soc),
    )


def enforced_counts(catalog: Catalog, api: str) -> dict[str, int]:
    enforced = catalog.enforced(api)
    return {soc: sum(rule.applies_on(soc) for rule in enforced.rules) for soc in enforced.socs} if enforced else {}


def is_runnable(catalog: Catalog, api: str, soc: str) -> bool:
    from aclprobe.cases import coverage  # the solver is slow to import, and the bundled lines do not need it

    return soc in catalog.contract(api).socs and coverage(catalog, api, soc).runnable


def is_golden(catalog: Catalog, api: str, soc: str) -> bool:
    from aclprobe.cases import CaseSource

    definition = catalog.definition(api)
    if definition is None or soc not in catalog.contract(api).socs:
        return False
    sample = list(filter(None, map(CaseSource(catalog, api, soc, 0).legal, _SAMPLE)))
    return sum(map(definition.can_compute, sample)) >= _COMPUTED_SHARE * len(sample) > 0


def totals(listed: Sequence[ListedContract]) -> dict[str, int]:
    sums = {n: sum(getattr(e, n) for e in listed) for n in ("runnable", "golden", "rules", "unread", "error_rows")}
    read = sums["error_rows"] - sum(entry.error_rows_unread for entry in listed)
    return sums | {"apis": len(listed), "read": read, "contradicting": sum(bool(e.contradictions) for e in listed)}
