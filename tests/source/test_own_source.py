"""`--source` takes the enforced side from the user's own release or operator."""

import json

import numpy as np
import pytest

from aclprobe.catalog import Catalog, Sources
from aclprobe.catalog.enforced_bundle import EnforcedBundle
from aclprobe.catalog.generate_enforced import generate
from aclprobe.errors import InputError
from aclprobe.explain import explain
from aclprobe.sdk import Library, Refusal
from tests.audit.project import PAGE_FILE, SOURCE_FILE, Project
from tests.cli.running import aclprobe


def smudge(rank=2, passes=1):
    tensor = {"shape": [2] * rank, "dtype": "FLOAT"}
    return {"api": "aclnnSmudge", "args": [tensor, [1], passes, tensor]}


@pytest.fixture
def project(tmp_path):
    """Its code refuses rank 4, which the page allows, and takes zero passes, which the page forbids."""
    project = Project(tmp_path / "mine")
    project.edit("MAX_DIM(first, 4", "MAX_DIM(first, 3")
    project.edit("count < 1 || ", "")
    return project


def test_explain_follows_the_given_source(project):
    sources = Sources(docs=project.root / PAGE_FILE, source=project.root)
    refused, accepted = (explain(call, sources=sources) for call in (smudge(rank=4), smudge(passes=0)))
    assert (refused.verdict, refused.predicted, refused.params) == ("legal", 161002, ["image"])
    file, line = refused.check.source.removeprefix("mine/").split(":")
    assert file == SOURCE_FILE and "MAX_DIM" in project.read(file).split("\n")[int(line) - 1]
    assert (accepted.verdict, accepted.predicted) == ("illegal", 0)
    assert explain(smudge(passes=0), sources=Sources(docs=project.root / PAGE_FILE)).predicted == 161002


def test_the_source_needs_no_page_beside_it(project, tmp_path):
    page = (project.root / PAGE_FILE).rename(tmp_path / "aclnnSmudge.md")
    ran = aclprobe("explain", "-", "--json", "--docs", page, "--source", project.root, input=json.dumps(smudge(rank=4)))
    assert json.loads(ran.stdout)["predicted"] == 161002


def test_contracts_shows_where_the_sides_differ(project):
    shown = aclprobe("contracts", "aclnnSmudge", "--docs", project.root, "--source", project.root).stdout
    assert "not enforced, or only in part: 1 <= passes <= 5" in shown
    assert "only in the library" in shown and "image.rank <= 3" in shown


def test_the_sdk_follows_the_given_source(project):
    image = np.zeros((2,) * 4, np.float32)
    with pytest.raises(Refusal, match=r"image.rank <= 3"):
        Library(sources=Sources(docs=project.root, source=project.root)).plan("aclnnSmudge", image, [1], 1, image)


def test_an_api_that_is_not_in_the_source_keeps_the_bundled_side(project):
    catalog = Catalog(Sources(docs=project.root, source=project.root))
    assert catalog.enforced("aclnnAbs").repository == "ops-math"
    assert [notice.key for notice in catalog.notices("aclnnAbs")] == ["catalog.not_in_source"]
    assert catalog.notices("aclnnSmudge") == []


def test_a_def_file_of_another_operator_with_the_same_name_is_not_the_entry_point(tmp_path):
    (tmp_path / "inplace_add/op_host").mkdir(parents=True)
    (tmp_path / "inplace_add/op_host/inplace_add_def.cpp").write_text("""
        class InplaceAdd : public OpDef {
        public:
            explicit InplaceAdd(const char* name) : OpDef(name) {
                this->Input("rows").ParamType(REQUIRED).DataType({ge::DT_FLOAT});
                this->Output("sums").ParamType(REQUIRED).DataType({ge::DT_FLOAT});
                this->AICore().AddConfig("ascend910b");
            }
        };""")
    catalog = Catalog(Sources(source=tmp_path))
    assert catalog.enforced("aclnnInplaceAdd").repository == "ops-math"
    assert [notice.key for notice in catalog.notices("aclnnInplaceAdd")] == ["catalog.not_in_source"]


def test_a_missing_folder_is_named_at_once(tmp_path):
    with pytest.raises(InputError, match="nowhere: no such folder"):
        Catalog(Sources(source=tmp_path / "nowhere"))


def test_the_generated_file_has_the_facts_and_no_text(project, tmp_path):
    catalog = Catalog(Sources(docs=project.root, source=project.root))
    assert generate(project.root, catalog, tmp_path / "out") == (1, 1)
    assert EnforcedBundle(tmp_path / "out").enforcement("aclnnSmudge") == catalog.enforced("aclnnSmudge")
    assert "at most 5" in project.read(SOURCE_FILE) and "at most" not in (tmp_path / "out/mine.txt").read_text()


def test_an_api_whose_page_is_in_another_repository_is_generated(project, tmp_path):
    page = (project.root / PAGE_FILE).rename(tmp_path / "aclnnSmudge.md")
    generate(project.root, Catalog(Sources(docs=page)), tmp_path / "out")
    assert EnforcedBundle(tmp_path / "out").apis == ["aclnnSmudge"]
