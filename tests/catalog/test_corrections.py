"""Corrections on an invented page, and on other editions of it."""

import pytest

from aclprobe.audit.selection import catalog_of
from aclprobe.catalog import Sources
from aclprobe.catalog.stale_notices import stale_notices
from aclprobe.errors import InputError
from aclprobe.pages import Pages
from aclprobe.source.cpp.tree import Tree
from tests.pages.making import A2, A5, PARAMS, holds, page, rule

API = "aclnnBlend"
RIDDLE, ROW = "dim得是个幸运数字。", "dim不够幸运。"
CELLS = {"x": {"shape": "1-8"}, "y": {"shape": "1-8"}}


def html_table(rows):
    """One cell a line, as upstream's pages have it."""
    lines = [line for row in rows for line in ("<tr>", *(f"<td>{cell}</td>" for cell in row), "</tr>")]
    return "\n".join(["<table>", *lines, "</table>"])


def edition(cells=CELLS, errors=(ROW,), constraints=f"- {RIDDLE}", **parts):
    return page(cells, errors=errors, constraints=constraints, table=html_table, **parts)


def line_of(text, words):
    return next(number for number, line in enumerate(text.split("\n"), 1) if words in line)


@pytest.fixture
def corrected(small):
    """A misreading of dim, an overruling that relaxes it, and an overruling of y's cell."""
    small.write_page(edition())
    riddle, row = small.anchor(RIDDLE), small.anchor(ROW)
    _, cell = (anchor for anchor, each in Pages([small.page]).sentences(API).items() if each.text == "1-8")
    evidence = 'kind = "overruling"\ncite = "Measured."\ncite_zh = "实测。"'
    small.write_corrections(
        f'{evidence}\nchanges = [{{ holds = "dim == 7", unspecified_if = "dim == 8" }}]',
        f'kind = "misreading"\nreads = ["{row}"]\n'
        f'rules = [{{ at = "{riddle}", holds = "dim == 7", status = 161002, status_at = "{row}" }}]',
        f'{evidence}\nreplaces = ["{cell}"]\nrules = [{{ at = "{cell}", holds = "y.rank <= 8" }}]',
    )
    assert small.generate() == 0
    return small


def test_the_bundle_is_corrected_without_the_pages_words(corrected):
    contract = corrected.catalog().contract(API)
    assert holds(contract) == ["1 <= x.rank <= 8", "dim == 7", "y.rank <= 8"]
    lucky = rule(contract, "dim == 7")
    assert (lucky.line, lucky.status_line) == (line_of(edition(), RIDDLE), line_of(edition(), ROW))
    assert (lucky.text, lucky.unspecified_if, lucky.citation("zh")) == (None, "dim == 8", "实测。")


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\n" + text,
        lambda text: text.replace("\n", "\n\n"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("<td>", "<td>\n  ").replace("。", " 。 "),
        lambda text: text.replace("dim得", "`dim` 得").replace("数字。", "数字；"),
    ],
    ids=["one blank line", "many blank lines", "CRLF and BOM", "white space", "markup and punctuation"],
)
def test_a_users_page_is_corrected_at_its_own_lines(corrected, respell):
    text = respell(edition())
    catalog = corrected.catalog(text)
    contract = catalog.contract(API)
    assert holds(contract) == ["1 <= x.rank <= 8", "dim == 7", "y.rank <= 8"]
    assert catalog.stale_corrections(API) == []
    lucky = rule(contract, "dim == 7")
    assert (lucky.line, lucky.status_line) == (line_of(text, "幸运数字"), line_of(text, "不够幸运"))
    assert "幸运数字" in lucky.text
    assert "不够幸运" in lucky.status_text
    assert lucky.status_line not in [sentence.line for sentence in contract.unread]


def test_a_cell_that_several_rows_repeat_is_corrected_in_its_own_row(corrected):
    more = corrected.catalog(edition(CELLS | {"out": {"shape": "1-8"}, "x": {"shape": "2-8"}}))
    assert {"2 <= x.rank <= 8", "1 <= out.rank <= 8", "y.rank <= 8"} <= set(holds(more.contract(API)))
    other = corrected.catalog(edition(CELLS | {"y": {"shape": "2-8"}}))
    assert holds(other.contract(API)) == ["1 <= x.rank <= 8", "2 <= y.rank <= 8", "dim == 7"]
    assert len(other.stale_corrections(API)) == 1


@pytest.mark.parametrize(
    "text",
    [
        edition(constraints="- dim得是个倒霉数字。"),
        edition(constraints=f"- {A5}：\n  - {RIDDLE}"),
        edition(errors=[(561002, ROW)]),
        edition(params={"x": "const aclTensor*", "y": "const aclTensor*", "axis": "int64_t"}),
    ],
    ids=["reworded", "for one product", "another status", "parameter renamed"],
)
def test_a_correction_that_does_not_fit_is_reported_and_changes_nothing(corrected, text):
    catalog = corrected.catalog(text)
    contract = catalog.contract(API)
    assert holds(contract, "A5") == ["1 <= x.rank <= 8", "y.rank <= 8"]
    assert contract.unread == catalog.pages.contract(API).unread
    notices = catalog.stale_corrections(API)
    assert [notice.values["number"] for notice in notices] == [1, 2]
    assert all("aclnnBlend.markdown" in notice and "内置修正" in notice.worded("zh") for notice in notices)


def test_lines_that_are_alike_have_their_own_anchors_while_their_number_stays(small):
    def anchors(constraints):
        small.write_page(edition(constraints=constraints))
        return {anchor for anchor, each in Pages([small.page]).sentences(API).items() if each.text == RIDDLE}

    assert len(anchors(f"- {RIDDLE}\n" * 2)) == 2
    assert anchors(f"- {RIDDLE}\n" * 2).isdisjoint(anchors(f"- {RIDDLE}\n" * 3))
    assert anchors(f"- {A2}：\n  - {RIDDLE}") < anchors(f"- {A5}：\n  - {RIDDLE}\n- {A2}：\n  - {RIDDLE}")


def test_a_users_overlay_still_selects_by_line(corrected):
    text = "\n" + edition()
    overlay = f'replaces = [{line_of(text, RIDDLE)}]\nrules = [{{ holds = "dim >= 7" }}]'
    assert holds(corrected.catalog(text, overlay).contract(API)) == ["1 <= x.rank <= 8", "y.rank <= 8", "dim >= 7"]
    bundled = corrected.catalog(overlay=f"replaces = [{line_of(edition(), '1-8')}]")
    assert holds(bundled.contract(API)) == ["dim == 7", "y.rank <= 8"]


@pytest.mark.parametrize("selector", ['"value"', line_of(edition(), RIDDLE)])
def test_a_misreadings_rule_counts_as_the_pages_own(corrected, selector):
    catalog = corrected.catalog(overlay=f"replaces = [{selector}]")
    assert holds(catalog.contract(API)) == ["1 <= x.rank <= 8", "y.rank <= 8"]
    [notice] = catalog.notices(API)
    assert (notice.key, list(notice.values["rules"])) == ("correction.replaced", ["dim == 7"])


def test_an_overrulings_rule_is_kept_with_a_notice(corrected):
    catalog = corrected.catalog(overlay='replaces = ["rank"]')
    assert holds(catalog.contract(API)) == ["dim == 7", "y.rank <= 8"]
    assert [notice.key for notice in stale_notices(catalog, [API])] == ["correction.not_replaced"]


@pytest.mark.parametrize("change", ["drop = true", 'socs = ["A5"]'])
def test_a_rule_is_replaced_by_the_line_that_it_mends(small, change):
    text = edition()
    small.write_page(text)
    small.write_corrections(
        f'kind = "misreading"\nchanges = [{{ holds = "1 <= x.rank <= 8", {change} }}]\n'
        f'rules = [{{ at = "{small.anchor(RIDDLE)}", holds = "x.rank == 7" }}]'
    )
    assert small.generate() == 0
    cell = line_of(text, "1-8")
    for users_page in (None, text):
        contract = small.catalog(users_page, f"replaces = [{cell}]").contract(API)
        assert holds(contract) == ["1 <= y.rank <= 8"]
        assert cell in [sentence.line for sentence in contract.unread]


def test_a_sentence_that_the_users_page_adds_keeps_its_rule(small):
    both = "- x的维度不能超过4，dim必须大于0。"
    small.write_page(edition({}, constraints=both))
    small.write_corrections(f'kind = "misreading"\nreplaces = ["{small.anchor("dim必须")}:value"]')
    assert small.generate() == 0
    catalog = small.catalog(edition({}, constraints=f"{both}\n- dim必须小于5。"))
    assert holds(catalog.contract(API)) == ["x.rank <= 4", "dim < 5"]
    assert catalog.notices(API) == []


@pytest.mark.parametrize(
    "parts",
    [
        lambda name: {"constraints": f"- {name}的最后一维：\n  - {RIDDLE}"},
        lambda name: {"constraints": f"- {name}的最后一维：\n  - 其中：\n    - {RIDDLE}"},
        lambda name: {"constraints": f"- {name}的最后一维：\n\n  | 条件 |\n  | --- |\n  | {RIDDLE} |"},
        lambda name: {
            "constraints": "",
            "cells": {"x": {"shape": f"<ul><li>{name}：<ul>\n<li>{RIDDLE}</li></ul></li></ul>"}},
        },
    ],
    ids=["parent", "grandparent", "table", "list in a cell"],
)
def test_an_anchor_changes_with_the_words_above_its_sentence(small, parts):
    def anchor(name):
        small.write_page(edition(**parts(name)))
        return small.anchor(RIDDLE)

    assert anchor("out") == anchor("`out` ") != anchor("x")


def test_a_users_overlay_for_the_uncorrected_page_wins(corrected):
    catalog = corrected.catalog(edition(), 'changes = [{ holds = "1 <= y.rank <= 8", drop = true }]')
    assert holds(catalog.contract(API)) == ["1 <= x.rank <= 8"]
    assert ["your overlay" in notice for notice in catalog.stale_corrections(API)] == [True] * 3
    with pytest.raises(InputError, match=r"mine\.toml: aclnnBlend: a change selects no rule"):
        corrected.catalog(edition(), 'changes = [{ holds = "y.rank == 3", drop = true }]')


def test_an_audit_corrects_misreadings_and_keeps_the_pages_faults(corrected):
    catalog = catalog_of(Tree(corrected.folder), [corrected.page.name], Sources())
    assert holds(catalog.contract(API)) == ["1 <= x.rank <= 8", "1 <= y.rank <= 8", "dim == 7"]
    lucky = rule(catalog.contract(API), "dim == 7")
    assert (lucky.unspecified_if, lucky.text, lucky.status_text) == (None, RIDDLE, ROW)
    assert catalog.stale_corrections(API) == []


def test_for_an_audit_a_sentence_without_a_rule_stays_unread(small):
    small.write_page(edition())
    small.write_corrections(f'kind = "misreading"\nreads = ["{small.anchor(ROW)}"]')
    assert small.generate() == 0
    row = line_of(edition(), ROW)
    for overrule_pages, is_unread in ((True, False), (False, True)):
        contract = small.catalog(edition(), overrule_pages=overrule_pages).contract(API)
        assert (row in [sentence.line for sentence in contract.unread]) == is_unread


def mend_prototype(small, how):
    small.write_page(edition())
    evidence = 'kind = "overruling"\ncite = "The header."\ncite_zh = "头文件。"'
    small.write_corrections(f'{evidence}\n{how}\nrests_on = ["{small.anchor(RIDDLE)}"]')
    return small.generate()


def test_parameters_take_the_headers_order(small):
    assert mend_prototype(small, 'order = ["biasOptional", "x"]') == 0
    wanted = ["biasOptional", "y", "x", *list(PARAMS)[3:]]
    mended_page = edition(params={name: PARAMS[name] for name in wanted})
    for text in (None, edition(), mended_page):
        assert list(small.catalog(text).contract(API).names) == wanted


def test_a_parameter_that_the_page_lacks_is_inserted_once(small):
    assert mend_prototype(small, 'inserts = [["size", "int64", "y"]]') == 0
    mended = {"x": PARAMS["x"], "size": "int64_t"} | PARAMS
    for text in (None, edition(), edition(params=mended)):
        params = small.catalog(text).contract(API).params
        assert ([param.name for param in params], params[1].kind) == (list(mended), "int64")


@pytest.mark.parametrize("how", ['order = ["z", "x"]', 'inserts = [["size", "int64", "z"]]', 'kinds = [["z", "bool"]]'])
def test_a_correction_of_an_unknown_parameter_is_refused(small, capsys, how):
    assert mend_prototype(small, how) != 0
    assert "prototype lacks z" in capsys.readouterr().err
