"""Which format and strides the code sees after the framework or ReFormat has passed a tensor on."""

import pytest

from aclprobe.acl.call import Call, Tensor
from aclprobe.acl.statuses import INNER_NULLPTR
from aclprobe.audit.compare.outcomes import Control, holds
from aclprobe.source.symbolic.evaluation import Evaluation
from aclprobe.source.symbolic.program import recover
from tests.source.test_thorough_pass import (
    CONTRACT,
    DEFINITION,
    KERNEL,
    SHAPE_INFERENCE,
    USES_KERNEL,
    arguments,
    project_of,
    written,
)

SHAPES = {"ND": (2, 3), "NCL": (2, 3, 4), "NCHW": (2, 3, 4, 5), "HWCN": (2, 3, 4, 5)}
READS = (
    "GetInputDesc(0)->GetStorageFormat()",
    "GetInputDesc(0)->GetOriginFormat()",
    "GetInputDesc(0)->GetFormat().GetStorageFormat()",
)


def files_demanding_nd(read=READS[0], definition=DEFINITION):
    tiling = f"""
    graphStatus Tile(gert::TilingContext* context) {{
        if (context->{read} != ge::FORMAT_ND) {{ return GRAPH_FAILED; }}
        return GRAPH_SUCCESS;
    }}
    IMPL_OP_OPTILING(Fold).Tiling(Tile);
    """
    return {"fold/op_host/fold_def.cpp": definition, "fold/op_host/fold_tiling.cpp": tiling}


def generated(folder, files):
    project = project_of(folder, files)
    [entry] = project.module("fold/op_host/fold_def.cpp").declarations.classes["Fold"]
    return recover(project, entry, CONTRACT, ["A2"])[0]


def status_of(program, x):
    return Control(program, Call("aclnnFold", "A2", (x, *arguments()[1:]))).outcome.status


def refused_formats(program):
    return [name for name, shape in SHAPES.items() if status_of(program, Tensor(shape, "FLOAT", name))]


@pytest.mark.parametrize("read", READS)
def test_a_generated_entry_point_gives_its_tiling_nd(tmp_path, read):
    assert refused_formats(generated(tmp_path, files_demanding_nd(read))) == ["HWCN"]


def test_a_def_file_can_keep_the_formats(tmp_path):
    strict = DEFINITION.replace("this->AICore", "this->FormatMatchMode(FormatCheckOption::STRICT); this->AICore")
    assert refused_formats(generated(tmp_path, files_demanding_nd(definition=strict))) == ["NCL", "NCHW", "HWCN"]


def test_the_caller_of_a_generated_entry_point_still_sees_the_format(tmp_path):
    body = """
    auto status = aclnnInnerFoldGetWorkspaceSize(x, n, out, w, e);
    CHECK_RET(status == ACLNN_SUCCESS, status);
    CHECK_RET(x->GetStorageFormat() != FORMAT_NCL, 161002);
    """
    assert refused_formats(written(tmp_path, body, files=files_demanding_nd())) == ["NCL", "HWCN"]


def test_a_launched_kernel_gets_the_format_as_it_is(tmp_path):
    program = written(tmp_path, USES_KERNEL, files=KERNEL | files_demanding_nd())
    [check] = [each for each in program.tiling(program.launches[0], "A2") if each.site.file.endswith("tiling.cpp")]
    calls = [(Tensor(SHAPES[name], "FLOAT", name), *arguments()[1:]) for name in ("ND", "NCL")]
    assert [holds(check, Evaluation(args)) for args in calls] == [False, True]


@pytest.mark.parametrize("format_", ["FORMAT_ND", "FORMAT_NC"])
@pytest.mark.parametrize(("executor", "expected"), [("", [0, 161002]), (", e", [0, 0])])
def test_reformat_keeps_the_strides_unless_it_makes_a_view(tmp_path, format_, executor, expected):
    body = f"""
    auto y = l0op::ReFormat(x, {format_}{executor});
    CHECK_RET(y->GetViewStrides()[1] == 1, 161002);
    CHECK_RET(n != 2 || y->GetViewStrides()[0] != 3, 561002);
    """
    program = written(tmp_path, body)
    tensors = [Tensor((2, 3), "FLOAT", "ND", strides=strides) for strides in ((3, 1), (1, 2))]
    assert [status_of(program, x) for x in tensors] == expected
    assert Control(program, Call("aclnnFold", "A2", arguments(n=2))).outcome.status == 561002


def test_reformat_replaces_a_view_format_that_was_set(tmp_path):
    body = """
    x->SetViewFormat(FORMAT_NCL);
    CHECK_RET(l0op::ReFormat(x, FORMAT_ND)->GetViewFormat() == FORMAT_ND, 161002);
    """
    assert refused_formats(written(tmp_path, body)) == []


def test_unread_shape_inference_is_a_failure_of_the_kernel(tmp_path):
    """With another status, the page's rule about a format would stand in for it."""
    loop = """
    int64_t left = *context->GetAttrs()->GetInt(0);
    while (left > 1) { if (left == 5) { return GRAPH_SUCCESS; } left = left / 2; }
    return GRAPH_SUCCESS;
    """
    inference = SHAPE_INFERENCE.replace("return GRAPH_SUCCESS;", loop)
    program = written(tmp_path, USES_KERNEL, files=KERNEL | {"fold/op_host/fold_infershape.cpp": inference})
    unread = [each for each in program.exits if each.decided.file.endswith("infershape.cpp")]
    assert {each.status for each in unread} == {INNER_NULLPTR}
