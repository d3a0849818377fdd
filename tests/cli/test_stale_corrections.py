"""Invented pages under the names of bundled APIs, so that the bundled corrections do not fit them."""

import json

import pytest

from aclprobe.campaign import check
from aclprobe.catalog import Catalog, Sources
from aclprobe.catalog.bundle import Bundle
from aclprobe.explain import explain
from tests.cli.running import aclprobe
from tests.pages.making import page

TENSOR = {"shape": [2], "dtype": "FLOAT"}


@pytest.fixture(scope="module")
def docs(tmp_path_factory):
    folder, bundle = tmp_path_factory.mktemp("docs"), Bundle()
    for api in [api for api in sorted(bundle.apis) if len(bundle.corrections(api)) == 1][:20]:
        text = page(params={"first": "const aclTensor*"})
        (folder / f"{api}.md").write_text(text.replace("aclnnBlend", api))
    return folder


@pytest.fixture(scope="module")
def stale(docs):
    """The notices, by API."""
    catalog = Catalog(Sources(docs, None, None))
    by_api = {api: notices for api in sorted(catalog.pages.apis) if (notices := catalog.stale_corrections(api))}
    assert len(by_api) > 10
    return by_api


@pytest.fixture(scope="module")
def notices(docs, stale, catalog):
    """All notices, by API. No bundled definition fits the invented prototype, and that is said too."""
    own = Catalog(Sources(docs, None, None))
    assert all(bool(own.definition_notices([api])) == bool(catalog.definition(api)) for api in stale)
    return {api: stale[api] + own.definition_notices([api]) for api in stale}


def test_check_names_a_few_and_counts_many(docs, stale, notices, tmp_path):
    options = {"target": "reference", "cases": 2, "jobs": 1, "docs": docs}
    first = next(iter(stale))
    assert check(first, out=tmp_path / "one", **options).result.notices == notices[first]
    notice, unfit = check(*stale, out=tmp_path / "all", **options).result.notices
    assert unfit.key == "catalog.definition_does_not_fit"
    assert notice.values["count"] == len(stale) and first in notice and len(notice) < 500


def test_explain_says_it_once_for_an_api(docs, notices):
    api, said = next(iter(notices.items()))
    assert explain(api, TENSOR, sources=Sources(docs, None, None)).notices == tuple(said)
    calls = f"{json.dumps({'api': api, 'args': [TENSOR]})}\n" * 2
    ran = aclprobe("explain", "-", "--docs", docs, "--json", "--lang", "zh", input=calls)
    assert [json.loads(line).get("notices") for line in ran.stdout.splitlines()] == [said, None]
    assert ran.stderr.splitlines() == [f"aclprobe: {notice.worded('zh')}" for notice in said]


def test_contracts_lists_those_of_named_apis_and_counts_the_rest(docs, stale, notices):
    named = aclprobe("contracts", *stale, "--docs", docs, "--json")
    assert named.stderr.splitlines() == [f"aclprobe: {notice}" for said in notices.values() for notice in said]
    every = aclprobe("contracts", "--docs", docs, "--json")
    assert len(every.stderr.splitlines()) == 2  # one line on the corrections, and one on the definitions
    assert {line["api"] for line in map(json.loads, every.stdout.splitlines()) if line["stale_corrections"]} == set(
        stale
    )


@pytest.mark.parametrize("command", ["cases", "doctor", "sdk"])
def test_each_command_that_takes_pages_says_it(docs, stale, tmp_path, command):
    api = next(iter(stale))
    arguments = {"cases": [api, "--cases", "1"], "doctor": ["--target", "reference"], "sdk": [tmp_path / "sdk"]}
    ran = aclprobe(command, *arguments[command], "--docs", docs)
    assert api in ran.stderr + ran.stdout and "correction" in ran.stderr + ran.stdout
