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

    def catalog(self) -> Catalog:
        return Catalog(Sources(*(tuple(map(Path, paths)) for paths in (self.docs, self.contracts, self.definitions))))
