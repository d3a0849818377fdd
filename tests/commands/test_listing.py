"""The bundled lines of `contracts --json` are those that a search gives."""

import json
import random

from aclprobe.catalog import Catalog, Sources
from aclprobe.commands.listing.entries import bundled_entries, entries
from aclprobe.commands.listing.generate import entry_of
from tests.cli.running import aclprobe
from tests.pages.making import page

REGENERATE = "run: python -m aclprobe.commands.listing.generate"


def test_every_bundled_line_is_of_the_current_contract(catalog):
    bundled = bundled_entries()
    assert sorted(bundled) == sorted(catalog.apis), REGENERATE
    assert [api for api, old in bundled.items() if entry_of(catalog, api, old) != old] == [], REGENERATE


def test_a_new_search_gives_the_same_lines(catalog):
    small = [api for api, entry in bundled_entries().items() if entry.usual.rules < 25]
    for api in random.Random(0).sample(small, 6):
        assert entry_of(catalog, api) == bundled_entries()[api], f"{REGENERATE} --all"


def test_a_line_is_for_the_soc_that_was_asked_for(catalog):
    api = "aclnnMoeGatingTopKBackward"
    absent = next(soc for soc in ("310B", "910") if soc not in catalog.contract(api).socs)
    (usual,), (other,) = entries(catalog, [api], None), entries(catalog, [api], absent)
    assert (usual.runnable, usual.golden) == (True, True)
    assert (other.soc, other.runnable, other.golden) == (absent, False, False)


def test_an_overlay_changes_the_line(catalog, tmp_path):
    overlay = tmp_path / "never.toml"
    overlay.write_text(
        '[[overlays]]\napis = ["aclnnAbs"]\nrules = [{ holds = "self.rank > 3" }, { holds = "self.rank < 2" }]\n'
    )
    (bundled,), (own,) = (entries(each, ["aclnnAbs"], None) for each in (catalog, Catalog(Sources(contracts=overlay))))
    assert (bundled.runnable, own.runnable, own.rules) == (True, False, bundled.rules + 2)


def test_a_definition_that_does_not_fit_the_page_is_named(tmp_path):
    (tmp_path / "aclnnAbs.md").write_text(page(params={"first": "const aclTensor*"}).replace("aclnnBlend", "aclnnAbs"))
    ran = aclprobe("contracts", "--docs", tmp_path, "--json")
    assert json.loads(ran.stdout)["golden"] is False
    assert "definition does not fit the prototype that you gave for aclnnAbs" in ran.stderr
