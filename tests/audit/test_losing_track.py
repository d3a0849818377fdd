"""Checks in a class or in tiling: they are followed, or else no fault is claimed."""

import pytest

from tests.audit.project import DEFINITION, SHAPE_CHECK, TILING

ENTRY = "aclnnStatus aclnnSmudgeGetWorkspaceSize"
NULL_CHECK = "CHECK_RET(Present(image, radii, out), ACLNN_ERR_PARAM_NULLPTR);"
NAMESAKES = """
namespace plain {
struct Given { const aclTensor* picture; };
class Guard {
public:
    explicit Guard(const Given& given) : given_(given) {}
    bool Passes() { return true; }
    Given given_;
};
}
namespace art { namespace blur {
struct Given { const aclTensor* picture; const aclIntArray* sizes; const aclTensor* result; };
class Guard {
public:
    explicit Guard(const Given& given) : given_(given) {}
    bool Passes();
    const Given given_;
};
} }
bool art::blur::Guard::Passes() { return Present(given_.picture, given_.sizes, given_.result); }
"""
ARGUMENTS = "const aclTensor* a, const aclIntArray* b, const aclTensor* c"
MEMBERS = "const aclTensor* result; const aclIntArray* sizes; const aclTensor* picture;"


def guarded(project, declarations, use):
    project.edit(ENTRY, f"{declarations}\n{ENTRY}")
    project.edit(NULL_CHECK, f"{use} CHECK_RET(guard.Passes(), ACLNN_ERR_PARAM_NULLPTR);")


@pytest.mark.parametrize(("using", "scope"), [("", "art::blur::"), ("using namespace art;", "blur::")])
def test_classes_of_one_name_are_told_apart_by_their_namespaces(project, using, scope):
    guarded(project, NAMESAKES + using, f"{scope}Given given = {{image, radii, out}}; {scope}Guard guard(given);")
    result = project.audit()
    assert (result.findings, result.apis[0].not_analysed) == ([], 0)
    project.edit("    NEED(sizes);\n", "")
    assert (project.fault().kind, project.fault().params) == ("null-not-checked", ("radii",))


@pytest.mark.parametrize(
    "declarations",
    [
        pytest.param("", id="class"),
        pytest.param(f"struct Guard {{ Guard({ARGUMENTS}); bool Passes(); }};", id="definitions"),
        pytest.param(
            f"struct Guard {{ Guard({ARGUMENTS}); bool Passes() {{ return picture && sizes && last; }} "
            "int count; const aclTensor* picture; const aclIntArray* sizes; const aclTensor* last; };",
            id="constructor",
        ),
        pytest.param(f"struct Guard : Base {{ Guard({ARGUMENTS}) : Base(a, b, c) {{}} }};", id="base"),
        pytest.param(
            f"struct Guard : Base {{ Guard({ARGUMENTS}) : Base(a, b, c) {{}} bool Passes() {{ return Whole(); }} }};",
            id="inherited method",
        ),
        pytest.param(
            f"struct Guard : Base {{ Guard({ARGUMENTS}) : Base(a, b, c) {{}} bool Passes() {{ return whole; }} }};",
            id="inherited member",
        ),
        pytest.param(
            f"struct Guard {{ Guard({ARGUMENTS}) : picture(a), sizes(b), result(c) {{}} bool Whole(); "
            f"bool Passes() {{ return Whole(); }} {MEMBERS} }};",
            id="method",
        ),
        pytest.param(NAMESAKES + "using namespace art::blur;", id="namespace"),
    ],
)
def test_a_checker_with_a_part_that_is_not_found_leaves_its_rules_not_analysed(project, declarations):
    guarded(project, declarations, "Guard guard(image, radii, out);")
    result = project.audit()
    assert result.findings == []
    assert result.apis[0].not_analysed == 3


LAUNCHER = """
namespace l0op {
std::array<const aclTensor*, 1> Smudge(const aclTensor* x, const aclIntArray* radii, int64_t passes, const aclTensor* y)
{
    auto ret = ADD_TO_LAUNCHER_LIST_AICORE(Smudge, OP_INPUT(x), OP_OUTPUT(y), OP_ATTR(radii, passes));
    OP_CHECK(ret == ACLNN_SUCCESS, OP_LOGE(0, "no launch"), return (std::array<const aclTensor*, 1>{nullptr}));
    return {y};
}
}
"""
LAUNCH = "auto made = l0op::Smudge(image, radii, passes, out); CHECK_RET(made[0] != nullptr, ACLNN_ERR_INNER_NULLPTR);"
COMPARISON = "shape != context_->GetOutputShape(0)->GetStorageShape()"


def launching(project, comparison):
    project.edit(SHAPE_CHECK, "")
    project.edit(ENTRY, LAUNCHER + ENTRY)
    project.edit("    *workspaceSize", f"    {LAUNCH}\n    *workspaceSize")
    project.write("image/smudge/op_host/smudge_def.cpp", DEFINITION)
    project.write("image/smudge/op_host/smudge_tiling.cpp", TILING.replace(COMPARISON, comparison))


def test_a_rule_that_tiling_enforces_is_not_called_unchecked(project):
    launching(project, COMPARISON)
    [note] = project.audit().findings
    assert (note.kind, note.severity) == ("wrong-status", "note")
    assert "shapes differ" in note.source[0].text


def test_a_rule_that_tiling_may_enforce_is_a_note(project):
    launching(project, "Differ(shape, context_->GetOutputShape(0)->GetStorageShape())")
    [note] = project.audit().findings
    assert (note.kind, note.severity) == ("shape-not-checked", "note")
    assert "may refuse" in note.observed


def test_a_rule_that_tiling_ignores_too_is_a_fault_that_tells_of_the_kernels(project):
    launching(project, "false")
    assert project.fault().kind == "shape-not-checked"
    assert project.fault().observed.endswith("where a failure would be 561103")
