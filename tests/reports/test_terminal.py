from io import StringIO
from pathlib import Path

import pytest
from msgspec.structs import replace
from rich.cells import cell_len
from rich.console import Console

from aclprobe.reports.terminal.summary import print_summary
from aclprobe.results.finding import ApiSummary, Environment, Known
from tests.reports import samples
from tests.reports.samples import FINDINGS, result, summary


def printed(found, lang="en", width=80):
    console = Console(file=StringIO(), width=width)
    print_summary(found, Path("out"), lang, console=console)
    return console.file.getvalue()


@pytest.mark.parametrize("lang", ["zh", "en"])
@pytest.mark.parametrize("make", [samples.every_finding, samples.audit, samples.large])
def test_it_fits_80_columns_and_stays_short(make, lang):
    text = printed(make(), lang)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert len(text.splitlines()) < 100
    assert "\x1b" not in text
    assert "out/report.html" in text


def test_it_says_what_was_not_checked_and_how_to_get_it():
    text = printed(samples.large(), width=200)
    for part in (
        "300 faults · 958 APIs · 1,152,000 calls",
        "658 other APIs showed no new fault",
        "Skipped (1 API): the toolkit's libraries do not export it",
        "Skipped (1 API): odd [red]text",
        "No value check (165 APIs): its golden values need torch: pip install 'aclprobe[torch]'",
        "add one with --definitions",
        "Not judged (328 cases, 164 APIs): the device ran out of memory",
        "MATCH_UNVERIFIED (1,200 cases, 300 APIs)",
    ):
        assert part in text


@pytest.mark.parametrize("compared", [0, 1])
def test_it_names_an_api_whose_definition_gave_no_values(compared):
    text = printed(result(apis=[summary(compared=compared, outcomes={"passed": 9})]), width=200)
    assert ("No value check (1 API): its definition gives values for none" in text) == (not compared)


def test_new_known_and_gone_are_told_apart():
    known = replace(FINDINGS["late"], known=Known("x", "https://example.org/7"))
    text = printed(result(known, FINDINGS["crash"], gone=[Known("aclnnEcho-hang")], notices=["[bold]a.md\x1b[2J"]))
    assert text.index("new   aclnnEcho crashes") < text.index("known aclnnEcho passes") < text.index("aclnnEcho-hang")
    assert "1 new fault, 1 known, 1 gone" in text
    assert "- [bold]a.md\n" in text
    assert "No new fault, 1 known" in printed(result(known))


def test_the_closing_line_never_claims_more_than_was_done():
    assert "No fault found" in printed(result())
    assert "Nothing was checked" in printed(result(apis=[ApiSummary("aclnnEcho", skipped="not-on-soc")]))
    assert "Not analysed (4 rules, 1 API)" in printed(samples.audit())
    demo = result(command="demo", environment=Environment("reference", "A2", seeded_faults=True), apis=[summary()])
    assert "faults were planted on purpose. Nothing ran on an NPU" in printed(demo, width=200)
