"""Writes the bundled enforced sides: python -m aclprobe.catalog.generate_enforced CLONE..."""

import argparse
import sys
from pathlib import Path

from aclprobe.catalog.catalog import Catalog
from aclprobe.catalog.enforced_bundle import ENFORCED, encode_repository
from aclprobe.errors import AclprobeError
from aclprobe.forking import forked_map
from aclprobe.source.clone import BATCH, Clone, pages_in


def generate(path: Path, catalog: Catalog, folder: Path) -> tuple[int, int]:
    """Returns how many APIs have a page or an entry point in the clone, and of how many the source was followed."""
    clone = Clone(path)
    pages = pages_in(clone.tree, clone.tree.pages)
    apis = [api for api in pages if api in catalog]
    # An API's page may be in another repository.
    apis += [api for api in catalog.apis if api not in pages and clone.has(catalog.stated(api))]
    recovered = forked_map(lambda api: clone.enforcement(catalog.stated(api), pages.get(api)), apis, BATCH)
    followed = [each for each in recovered if each and each.socs]
    if followed:  # a wrong path must not empty a file of the bundle
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{clone.name}.txt").write_bytes(encode_repository(clone.name, clone.commit, followed))
    return len({*pages, *apis}), len(followed)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m aclprobe.catalog.generate_enforced", description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+", help="each in a folder that has its repository's name")
    parser.add_argument("--out", type=Path, default=ENFORCED)
    given, catalog = parser.parse_args(), Catalog()
    try:
        for clone in given.clones:
            pages, followed = generate(clone, catalog, given.out)
            print(f"{clone}: {followed} of {pages} APIs")
            if not followed:
                return 2
    except AclprobeError as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
