"""An operator repository, or one operator's project, as the source of enforced sides."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os.path import basename
from pathlib import Path

from msgspec.structs import replace

from aclprobe.acl.socs import SOCS
from aclprobe.contract.enforced import Enforcement
from aclprobe.contract.model import Contract
from aclprobe.errors import require_existing_folder
from aclprobe.garbage import rare_collections
from aclprobe.source.cpp.modules import Class, Function, Project
from aclprobe.source.cpp.tree import Tree
from aclprobe.source.enforcement import enforcement_of
from aclprobe.source.entries import Entries, fits
from aclprobe.source.history import head_commit
from aclprobe.source.prototypes import page_prototypes
from aclprobe.source.symbolic.program import recover

BATCH = 8  # APIs for one process; neighbours share headers
RECURSION_LIMIT = 4000


class Clone:
    def __init__(self, path: Path) -> None:
        self.tree = open_tree(path)
        self.name, self.commit = self.tree.root.name, head_commit(self.tree.root)
        self._entries = Entries(Project(self.tree))

    def has(self, contract: Contract) -> bool:
        with deep_analysis():
            return self._entry(contract, None) is not None

    def _entry(self, contract: Contract, page: str | None) -> Function | Class | None:
        api = contract.api
        page = page or pages_in(self.tree, [file for file in self.tree.pages if api in basename(file)]).get(api, "")
        entry = self._entries.find(api, page)
        if isinstance(entry, Class) and not page:
            # Only its name ties this def file to the API. If its parameters do not fit, it is another operator.
            programs = recover(self._entries.project, entry, contract, SOCS, thorough=False)
            return entry if any(program.followed for program in programs) else None
        return entry

    def enforcement(self, contract: Contract, page: str | None = None) -> Enforcement | None:
        """None if the API is not here. If it is here and cannot be followed, the result has no SoCs."""
        api = contract.api
        with deep_analysis():
            entry = self._entry(contract, page)
            if entry is None:
                return None
            if not fits(entry, contract):
                return Enforcement(api, self.name, (), ())
            return replace(enforcement_of(self._entries.project, entry, contract, self.name), commit=self.commit)


def pages_in(tree: Tree, files: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    # An original comes before its translation.
    for file in sorted(files, key=lambda file: "_" in basename(file)):
        for api in page_prototypes(tree.text(file)):
            if "Xxx" not in api:
                found.setdefault(api, file)
    return dict(sorted(found.items(), key=lambda item: item[1]))


def open_tree(path: Path) -> Tree:
    require_existing_folder(path)
    return Tree(path)


@contextmanager
def deep_analysis() -> Iterator[None]:
    """Terms nest deeply, and are many and long-lived: looking among them for cycles would double the time."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        with rare_collections():
            yield
    finally:
        sys.setrecursionlimit(limit)
