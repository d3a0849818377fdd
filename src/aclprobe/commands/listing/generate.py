"""Writes the bundled contracts' lines of the listing: python -m aclprobe.commands.listing.generate [--all]"""

import argparse
from functools import cache
from hashlib import sha256
from pathlib import Path

import msgspec

from aclprobe.catalog import Catalog
from aclprobe.commands.listing.entries import (
    BATCH,
    BUNDLED,
    BundledEntry,
    bundled_entries,
    counted,
    enforced_counts,
    is_golden,
    is_runnable,
)
from aclprobe.forking import forked_map
from aclprobe.garbage import rare_collections

_DIGITS = 12


def entry_of(catalog: Catalog, api: str, old: BundledEntry | None = None) -> BundledEntry:
    """What was solved for is taken from `old`, if the contract and the definition's file are still the same."""
    digest = digest_of(catalog, api)
    runnable, golden = (old.runnable, old.golden) if old and old.digest == digest else _solved(catalog, api)
    return BundledEntry(counted(catalog, api), runnable, golden, enforced_counts(catalog, api), digest)


def digest_of(catalog: Catalog, api: str) -> str:
    contract, spec = catalog.contract(api), catalog.definitions.spec(api)
    rules = [(rule.holds, rule.socs, rule.unspecified_if, rule.origin) for rule in contract.rules]
    family = _text_of(spec.place.rpartition(":")[0]) if spec else None
    return sha256(msgspec.json.encode([contract.params, contract.socs, rules, family])).hexdigest()[:_DIGITS]


@cache
def _text_of(file: str) -> str:
    return Path(file).read_text(encoding="utf-8")


def _solved(catalog: Catalog, api: str) -> tuple[list[str], list[str]]:
    """The SoCs on which the API is runnable, and those on which it has golden values."""
    socs, definition = catalog.contract(api).socs, catalog.definition(api)
    # SoCs with the same rules get the same calls, unless the definition builds them.
    solved_on = {catalog.judge_of(api, soc).rules: soc for soc in reversed(socs)}
    alike = {
        soc: soc if definition and definition.sampler else solved_on[catalog.judge_of(api, soc).rules] for soc in socs
    }
    runnable = {soc for soc in set(alike.values()) if is_runnable(catalog, api, soc)}
    return [soc for soc in socs if alike[soc] in runnable], [soc for soc in socs if is_golden(catalog, api, soc)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m aclprobe.commands.listing.generate", description=__doc__)
    parser.add_argument(
        "--all", action="store_true", help="solve for unchanged contracts too, as after a change to the solver"
    )
    catalog, old = Catalog(), {} if parser.parse_args().all else bundled_entries()
    with rare_collections():
        lines = forked_map(lambda api: entry_of(catalog, api, old.get(api)), catalog.apis, BATCH)
    BUNDLED.write_bytes(msgspec.json.Encoder().encode_lines(lines))
    print(f"{len(lines)} contracts in {BUNDLED}")


if __name__ == "__main__":
    main()
