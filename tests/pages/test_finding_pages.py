import pytest

from aclprobe.catalog import Catalog, Sources
from aclprobe.errors import InputError
from aclprobe.pages import Pages, index
from tests.pages.making import holds, page


def write(path, text=None, api="aclnnBlend", rank=2):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text or page({"x": {"shape": rank}}).replace("aclnnBlend", api), encoding="utf-8")
    return path


def test_a_clone_gives_its_released_pages(tmp_path):
    own = write(tmp_path / "math/blend/docs/aclnnBlend.md")
    write(tmp_path / "math/blend/docs/aclnnBlend_en.md", rank=3)
    write(tmp_path / "math/blend/README.md", "# Blend")
    write(tmp_path / "experimental/mix/docs/aclnnMix.md", api="aclnnMix")
    pages = Pages([tmp_path])
    assert (list(pages.apis), pages.path("aclnnBlend"), pages.problems) == (["aclnnBlend"], own, [])
    assert list(Pages([tmp_path / "experimental"]).apis) == ["aclnnMix"]


def test_a_later_path_wins_and_a_page_may_have_any_name(tmp_path):
    first, second = write(tmp_path / "a/aclnnBlend.md"), write(tmp_path / "b/my operator.MD", rank=3)
    assert holds(Pages([first.parent, second.parent]).contract("aclnnBlend")) == ["x.rank == 3"]
    contract = Pages([second, first]).contract("aclnnBlend")
    assert (holds(contract), contract.page, len(contract.sha256)) == (["x.rank == 2"], "aclnnBlend.md", 64)


def test_crlf_and_a_byte_order_mark_change_nothing(tmp_path):
    clean = write(tmp_path / "aclnnBlend.md")
    saved = tmp_path / "saved.md"
    saved.write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n"))
    assert Pages([saved]).contract("aclnnBlend").rules == Pages([clean]).contract("aclnnBlend").rules


def test_a_bad_page_is_named_and_stops_no_other(tmp_path):
    write(tmp_path / "aclnnBlend.md")
    write(tmp_path / "aclnnLater.md", "# aclnnLater\nTo be written.")
    write(tmp_path / "aclnnOdd.md", page(params={"x": "Matrix*"}).replace("aclnnBlend", "aclnnOdd"))
    (tmp_path / "aclnnWide.md").write_bytes(page().encode("utf-16"))
    pages = Pages([tmp_path])
    assert list(pages.apis) == ["aclnnBlend"]
    causes = [("aclnnLater.md", "no prototype"), ("aclnnOdd.md", "'Matrix* x'"), ("aclnnWide.md", "not UTF-8")]
    assert len(pages.problems) == len(causes)
    for problem, (name, cause) in zip(pages.problems, causes, strict=True):
        assert name in problem and cause in problem


@pytest.mark.parametrize("name", ["aclnnAbs.md", "my operator.md"])
@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le", "utf-16-be"])
def test_the_bundle_never_stands_in_for_a_page_in_another_encoding(tmp_path, name, encoding):
    write(tmp_path / "aclnnBlend.md")
    (tmp_path / name).write_bytes(page().replace("aclnnBlend", "aclnnAbs").encode(encoding))
    catalog = Catalog(Sources((tmp_path,)))
    with pytest.raises(InputError, match=f"{name}.*UTF-8"):
        catalog.contract("aclnnAbs")
    assert catalog.contract("aclnnBlend").rules and catalog.is_bundled("aclnnAdd")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"# aclnnAbs", "no prototype"), ("# aclnnAbs".encode("utf-16-le"), "UTF-8"), (b" " * (5 << 20), "the limit")],
    ids=["no prototype", "UTF-16 that is valid UTF-8", "too large"],
)
def test_only_a_later_path_stands_in_for_a_page_that_gives_no_contract(tmp_path, content, cause):
    good = write(tmp_path / "good/aclnnAbs.md", api="aclnnAbs")
    bad = write(tmp_path / "bad/aclnnBlend.md").parent
    (bad / "aclnnAbs.md").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        Catalog(Sources((good, bad))).contract("aclnnAbs")
    assert holds(Catalog(Sources((bad, good))).stated("aclnnAbs")) == ["x.rank == 2"]


def test_a_path_that_gives_no_page_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no such page or folder"):
        Pages([tmp_path / "absent"])
    with pytest.raises(InputError, match="no aclnn page is there"):
        Pages([tmp_path])
    with pytest.raises(InputError, match=r"notes\.md: the page has no prototype"):
        Pages([write(tmp_path / "notes.md", "# Notes")])


def test_a_misspelt_api_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match="did you mean aclnnBlend"):
        Pages([write(tmp_path / "a.md")]).contract("aclnnBlemd")


def test_a_page_past_the_limit_is_refused_unread(tmp_path):
    with pytest.raises(InputError, match="past the limit"):
        Pages([write(tmp_path / "a.md", page() + " " * index.MAX_PAGE_BYTES)])


def test_a_prototype_that_opens_a_block_of_code_needs_no_return_type(tmp_path):
    prototype = "aclnnBlendGetWorkspaceSize(uint32_t k, uint64_t* workspaceSize, aclOpExecutor** executor)"
    text = f"# aclnnBlend\n```Cpp\n{prototype}\n```"
    (param,) = Pages([write(tmp_path / "aclnnBlend.md", text)]).contract("aclnnBlend").params
    assert (param.name, param.kind) == ("k", "uint32")
