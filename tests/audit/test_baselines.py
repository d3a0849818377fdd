"""A baseline knows for which calls a fault shows, so a fault that has grown is new."""

import pytest

from aclprobe.results.baseline import baseline_text
from aclprobe.results.comparison import compare
from aclprobe.results.finalizing import finalize
from tests.audit.project import PAGE_FILE, SHAPE_CHECK, SOURCE, SOURCE_FILE

DTYPE_CHECK = "OP_CHECK_DTYPE_NOT_SUPPORT(tensor, DTYPES, return false);"
RANK = "first->GetViewShape().GetDimNum()"
FIRST_AXES = "first->GetViewShape().GetDim(0) != result->GetViewShape().GetDim(0)"


def only_if(condition, check=SHAPE_CHECK):
    return f"if ({condition}) {{ {check} }}"


@pytest.fixture
def audit(project):
    def edited(old, new):
        project.write(SOURCE_FILE, SOURCE.replace("at most 5", "fewer"))
        project.edit(old, new)
        return project.audit()

    return edited


@pytest.fixture
def new_faults(tmp_path):
    def against(old, new):
        (tmp_path / "known.toml").write_text(baseline_text(finalize(old, None).baseline))
        faults = [finding.id for finding in finalize(new, tmp_path / "known.toml").result.new_faults]
        assert set(faults) == {finding.id for finding in compare(old, new).new if finding.severity == "fault"}
        return faults

    return against


@pytest.mark.parametrize(
    ("check", "narrow", "wide"),
    [
        (SHAPE_CHECK, only_if(f"{RANK} != 4"), ""),
        (SHAPE_CHECK, only_if(f"{RANK} != 4"), only_if(f"{RANK} < 3")),
        (SHAPE_CHECK, only_if("first->GetDataType() != op::DataType::DT_FLOAT16"), ""),
        (SHAPE_CHECK, only_if(FIRST_AXES), ""),
        (DTYPE_CHECK, only_if("tensor->GetDataType() != op::DataType::DT_INT8", DTYPE_CHECK), ""),
        ("count > MOST_PASSES", "count > 6", "count > 8"),
        ("count < 1 || count > MOST_PASSES", "count > MOST_PASSES", "false"),
        ("MAX_DIM(first, 4", "MAX_DIM(first, 5", "MAX_DIM(first, 6"),
    ],
)
def test_a_fault_that_has_grown_is_new_and_one_that_has_shrunk_is_known(audit, new_faults, check, narrow, wide):
    before, after = audit(check, narrow), audit(check, wide)
    assert {finding.id for finding in before.new_faults} == {finding.id for finding in after.new_faults} != set()
    assert new_faults(before, after)
    assert not new_faults(after, before)


def test_a_scope_names_only_what_narrows_the_fault(audit):
    assert audit(SHAPE_CHECK, "").new_faults[0].scopes == ()
    [scope] = audit("count > MOST_PASSES", "count > 8").new_faults[0].scopes
    assert (scope.socs, scope.only) == (("A2", "A5"), {"passes": ("6..8",)})


@pytest.mark.parametrize("fault", ["", only_if(f"{RANK} != 4")])
def test_an_unrelated_edit_leaves_a_fault_known(audit, new_faults, project, fault):
    before = audit(SHAPE_CHECK, fault)
    project.edit("static bool Present", "\n\n// moved\nstatic bool Present")
    project.edit("count > MOST_PASSES", "count > 7")
    project.edit("[1, 5]", "[1, 7]", PAGE_FILE)
    assert before.new_faults and not new_faults(before, project.audit())


LAST = "first->GetViewShape().GetDim(first->GetViewShape().GetDimNum() - 1)"
ELEMENTS = "first->GetViewShape().GetShapeSize()"


def promise_of_image(project, promise):
    row = "<tr><td>ACLNN_ERR_PARAM_INVALID</td><td>161002</td><td>image的shape不满足约束说明。</td></tr>"
    project.edit(
        "</table>\n\n## 约束说明\n\n无。", f"{row}\n</table>\n\n## 约束说明\n\n- image的{promise}。", PAGE_FILE
    )


def refused_if(condition):
    return f"{SHAPE_CHECK} {only_if(condition, 'return ACLNN_ERR_PARAM_INVALID;')}"


@pytest.mark.parametrize(
    ("promise", "narrow", "wide"),
    [
        ("最后一维的大小不超过64", refused_if(f"{LAST} > 128"), refused_if(f"{LAST} > 256")),
        ("最后一维的大小不超过64", refused_if(f"{LAST} > 128"), SHAPE_CHECK),
        ("最后一维的大小必须是16的倍数", refused_if(f"{LAST} == 17"), SHAPE_CHECK),
        ("元素个数不超过1000", refused_if(f"{ELEMENTS} > 5000"), refused_if(f"{ELEMENTS} > 6000")),
        (None, only_if(f"{LAST} > 100"), only_if(f"{LAST} > 1000")),
    ],
)
def test_a_fault_that_has_grown_to_other_sizes_is_new(audit, new_faults, project, promise, narrow, wide):
    if promise:
        promise_of_image(project, promise)
    before, after = audit(SHAPE_CHECK, narrow), audit(SHAPE_CHECK, wide)
    assert {finding.id for finding in before.new_faults} == {finding.id for finding in after.new_faults} != set()
    assert new_faults(before, after)
    assert not new_faults(after, before)


def test_a_scope_ends_at_the_limit_of_the_code(audit, project):
    promise_of_image(project, "元素个数不超过1000")
    [scope] = audit(SHAPE_CHECK, refused_if(f"{ELEMENTS} > 5000")).new_faults[0].scopes
    assert scope.only == {"image.numel": ("..5000",)}
