"""What a toolkit was built with. Its libraries carry this as JSON."""

from pathlib import Path

from msgspec import Struct

from aclprobe.acl.socs import DEFAULT_SOC
from aclprobe.catalog import Catalog, Sources


class Settings(Struct, frozen=True):
    soc: str = DEFAULT_SOC
    faults: str | None = None
    docs: tuple[str, ...] = ()
    contracts: tuple[str, ...] = ()
    definitions: tuple[str, ...] = ()
    strict: bool = True
    source: tuple[str, ...] = ()
    goes_on: bool = False  # a call that would be refused is computed all the same, if it can be

    @classmethod
    def of(
        cls, soc: str, sources: Sources, *, strict: bool, faults: str | None = None, goes_on: bool = False
    ) -> "Settings":
        docs, contracts, definitions, source = (
            tuple(map(str, paths)) for paths in (sources.docs, sources.contracts, sources.definitions, sources.source)
        )
        return cls(soc, faults, docs, contracts, definitions, strict, source, goes_on)

    def catalog(self) -> Catalog:
        docs, contracts, definitions = (tuple(map(Path, p)) for p in (self.docs, self.contracts, self.definitions))
        return Catalog(
            Sources(docs=docs, contracts=contracts, definitions=definitions, source=tuple(map(Path, self.source)))
        )
