"""The bundled corrections on upstream's pages, with every line moved."""

import json
import re

import pytest
from msgspec.structs import replace

from aclprobe.catalog import Catalog, Sources
from aclprobe.catalog.bundle import Bundle
from aclprobe.catalog.families import CORRECTIONS, index_of
from aclprobe.contract.model import same_as
from aclprobe.pages.markup.layout import read_page

BUNDLE = Bundle()


def with_lines_moved(text):
    """Blank lines at the top, and before each heading and each row of an HTML table."""
    return "\n\n" + re.sub(r"^(?=#+ |[ \t]*<tr>)", "\n", text, flags=re.M)


@pytest.fixture(scope="module")
def calls(shared):
    records = [json.loads(line) for line in (shared / "yardsticks" / "calls.jsonl").read_text().splitlines()]
    # This one passes a list where the library's header has a tensor.
    return [record for record in records if record["api"] != "aclnnGRUBackward"]


@pytest.fixture(scope="module")
def moved(shared, tmp_path_factory):
    names = ("pages", "pages-transformer", "pages-newer")
    folders = [tmp_path_factory.mktemp(name) for name in names]
    for name, folder in zip(names, folders, strict=True):
        for path in (shared / name).rglob("*.md"):
            copy = folder / path.relative_to(shared / name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(with_lines_moved(path.read_text(encoding="utf-8-sig")), encoding="utf-8", newline="\r\n")
    return Catalog(Sources(tuple(folders)))


@pytest.fixture(scope="module")
def corrected_apis():
    return [api for api, entry in BUNDLE.index.items() if entry.is_corrected]


def unplaced(rules):
    return [replace(rule, line=None, text=None, status_line=None, status_text=None) for rule in rules]


def test_the_index_is_that_of_the_files_and_every_correction_applies():
    assert index_of(CORRECTIONS) == BUNDLE.index
    assert all(BUNDLE.contract(api).params for api in BUNDLE.index)


def test_moved_pages_give_the_bundles_rules(catalog, moved, corrected_apis):
    for api in corrected_apis:
        ours, theirs = catalog.stated(api), moved.stated(api)
        assert moved.stale_corrections(api) == []
        assert unplaced(theirs.rules) == unplaced(ours.rules), api
        assert len(theirs.unread) == len(ours.unread), api
        assert all(new.line > old.line for old, new in zip(ours.rules, theirs.rules, strict=True) if old.line), api


def test_moved_pages_judge_calls_as_the_bundle_does(catalog, moved, calls):
    for record in calls:
        ours, theirs = (source.judge(source.read_call(record)) for source in (catalog, moved))
        assert (theirs.verdict, theirs.statuses) == (ours.verdict, ours.statuses), record
        assert unplaced(theirs.broken + theirs.doubts) == unplaced(ours.broken + ours.doubts), record


def test_a_misreading_gives_only_statuses_that_its_page_promises(moved, corrected_apis):
    faithful = Catalog(moved.sources, overrule_pages=False)
    faithful.pages = moved.pages
    for api in corrected_apis:
        assert faithful.stale_corrections(api) == []
        rows = read_page(moved.pages.path(api).read_text(encoding="utf-8")).part_of(api).errors
        promised = {line.number: row.statuses for row in rows for line in row.lines}
        for rule in faithful.stated(api).rules:
            if rule.origin == "overlay" and rule.status and str(rule.status) not in f"{rule.text} {rule.status_text}":
                assert rule.status in promised.get(rule.status_line or rule.line, ()), (api, rule.holds)


def test_each_confirmed_rule_is_a_rule_of_its_contract(catalog):
    confirming = [api for api, entry in Bundle().index.items() if entry.is_corrected and catalog.stated(api).confirmed]
    assert confirming
    for contract in map(catalog.contract, confirming):
        assert [holds for holds in contract.confirmed if not same_as(holds, contract.rules)] == []
