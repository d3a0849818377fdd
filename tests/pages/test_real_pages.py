"""The reader on upstream's pages, and the bundle that is generated from them."""

import re

import pytest

from aclprobe.catalog import Catalog, Sources, generate
from aclprobe.catalog.bundle import GENERATED, Bundle
from aclprobe.contract.overlay import validated
from aclprobe.pages import Pages
from tests.pages.making import holds, rule


@pytest.fixture(scope="module")
def folders(shared):
    return [shared / "pages", shared / "pages-transformer", shared / "pages-newer"]


@pytest.fixture(scope="module")
def pages(folders):
    return Pages(folders)


def test_the_bundle_is_not_stale(pages, folders):
    bundle = generate.bundle_of(pages, folders)
    assert bundle.faults == []
    assert bundle.outdated_in(GENERATED) == [], (
        "run: python -m aclprobe.catalog.generate ../shared/pages ../shared/pages-transformer ../shared/pages-newer"
    )


def test_the_bundle_holds_no_page_text():
    content = b"".join(path.read_bytes() for path in GENERATED.iterdir())
    assert content.isascii()
    without_our_messages = re.sub(rb'"text":"[^"]*","key":"pages_', b"", content)
    assert b'text":' not in without_our_messages


def test_nearly_every_api_and_most_error_rows_are_read(pages):
    # The bundle is what the pages give, as the first test shows, and is far quicker to read.
    bundle = Bundle()
    contracts = [validated(bundle.uncorrected(api)[0]) for api in pages.apis]
    unread = sum(sentence.section == "errors" for contract in contracts for sentence in contract.unread)
    assert len(contracts) >= 950
    assert unread <= 0.15 * sum(contract.error_rows for contract in contracts)
    assert all("no prototype" in problem for problem in pages.problems)


@pytest.mark.parametrize("api", ["aclnnVar", "aclnnVarCorrection", "aclnnVarMean"])
def test_the_variance_pages_are_read_completely(pages, api):
    contract = pages.contract(api)
    assert not contract.unread
    assert contract.params[1].optional
    assert rule(contract, "all(is_axis(v, self.rank) for v in dim)").status == 161002
    assert rule(contract, "distinct(wrap(v, self.rank) for v in dim)").status == 161002
    assert [promise.status for promise in contract.promises if promise.topic == "shape"] == [161002]


def test_rules_that_hide_outside_the_tables(pages):
    assert "out.rank == 1" in holds(pages.contract("aclnnRange"))


def test_no_status_is_borrowed_from_a_row_about_another_mistake(pages):
    assert rule(pages.contract("aclnnSort"), "1 <= self.rank <= 8").status is None
    assert rule(pages.contract("aclnnUpsampleLinear1dBackward"), "all(n <= 1048576 for n in out.shape)").status is None
    assert 561103 not in [promise.status for promise in pages.contract("aclnnRepeat").promises]


def test_a_wording_of_one_page_is_unread_until_its_correction_reads_it(pages, folders):
    uncorrected = pages.contract("aclnnRepeat")
    assert not any("count" in each.expression.functions for each in uncorrected.rules)
    assert len(uncorrected.unread) == 7
    repeat = Catalog(Sources((folders[-1],)), overrule_pages=False).contract("aclnnRepeat")
    assert rule(repeat, "count(v != 1 for v in repeats) <= 4").status == 561103
    assert rule(repeat, "repeats[0] != 1 or count(v != 1 for v in repeats) <= 3").status is None
    assert 0 < len(repeat.unread) < 7  # for an audit, a sentence that gets no rule stays unread
    assert not Catalog(Sources((folders[-1],))).contract("aclnnRepeat").unread
    assert 561103 not in [promise.status for promise in repeat.promises]


def test_the_gating_page_ties_shapes_by_letters_and_contradicts_itself(pages):
    contract = pages.contract("aclnnMoeGatingTopKBackward")
    expected = {
        "gradY.shape[0] == xNorm.shape[0]",
        "gradY.shape[1] <= xNorm.shape[1]",
        "2 <= xNorm.shape[1] <= 2048",
    }
    assert expected <= set(holds(contract))
    assert rule(contract, "out.dtype == xNorm.dtype").unspecified_if == "out.dtype == gradY.dtype"
    assert len(contract.contradictions) == 1


def test_the_overlays_correct_the_seed_pages(catalog):
    [limit] = [r for r in catalog.contract("aclnnRepeat").rules if "count(" in r.holds and r.applies_on("A2")]
    assert (limit.status, limit.applies_on("A5"), limit.origin) == (161002, False, "overlay")
    assert rule(catalog.contract("aclnnRange"), "out.rank == 1").status == 161002
    assert rule(catalog.contract("aclnnMoeGatingTopKBackward"), "out.dtype == gradY.dtype").unspecified_if is None


ALIKE = {
    "en": """BatchMatMulWeightNz CIoU Embedding ForeachAbs ForeachSigmoid ForeachZeroInplace GridSampler3D Matmul
        HardswishBackward Softmax Swish UpsampleNearestExact3d
        ForeachAddcmulScalarList ForeachMaximumScalarList UpsampleBilinear2dBackwardV2 UpsampleLinear1d""",
    "zh": "EmbeddingRenorm InplaceBitwiseAndScalar Log1p InplaceLog1p InplaceLogicalOr ScatterNd Square",
}


@pytest.mark.parametrize(("folder", "alike"), ALIKE.items(), ids=ALIKE)
def test_older_and_english_pages_that_say_the_same_give_the_same_rules(shared, pages, folder, alike):
    older = Pages([shared / "pages-older" / folder])
    assert not older.problems
    assert all(validated(older.contract(api)).error_rows for api in older.apis)
    for api in [f"aclnn{name}" for name in alike.split()]:
        old, new = (
            {(r.holds, r.status, r.unspecified_if) for r in source.contract(api).rules if r.applies_on("A2")}
            for source in (older, pages)
        )
        assert old == new, api
