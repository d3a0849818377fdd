"""Values that the code converts, changes or passes on. A wrong idea of one would refuse a legal call."""

import json

import pytest

from aclprobe.acl.call import Call, Tensor
from aclprobe.audit.compare.outcomes import Control, holds
from aclprobe.contract.model import Contract, Param
from aclprobe.source.entries import fits
from aclprobe.source.symbolic.evaluation import Evaluation
from tests.source.test_thorough_pass import (
    CONTRACT,
    DEFINITION,
    KERNEL,
    SHAPE_INFERENCE,
    USES_KERNEL,
    arguments,
    project_of,
    status,
    written,
)

LISTS = Contract("aclnnFold", (Param("x", "tensor_list"), *CONTRACT.params[1:]))
LISTS_ENTRY = "aclnnStatus Entry(const aclTensorList* x, int64_t n, aclTensor* out, uint64_t* w, aclOpExecutor* e)"
UNPACKS = """
for (uint64_t i = 0; i < x->Size(); i++) {
    if ((*x)[i]->GetDataType() == DT_INT8) { (*x)[i]->SetDataType(DT_INT32); }
}
"""


def list_status(program, *dtypes):
    members = tuple(Tensor((2,), dtype, "ND") for dtype in dtypes)
    return Control(program, Call("aclnnFold", "A2", (members, *arguments()[1:]))).outcome.status


def test_a_flag_keeps_its_value_after_another_function_returns_it(tmp_path):
    helpers = """
    bool IsLarge(int64_t n) { if (n < 5) { return false; } return true; }
    bool Same(bool flag) { return flag; }
    """
    body = "bool large = IsLarge(n); bool copy = Same(large); CHECK_RET(!large, 161002);"
    program = written(tmp_path, body, helpers)
    assert [status(program, n=n) for n in (4, 5)] == [0, 161002]


def test_a_tensor_is_allocated_with_a_dtype_that_was_a_number(tmp_path):
    body = """
    auto y = e->AllocTensor(static_cast<DataType>(n), Format::FORMAT_ND, Format::FORMAT_ND);
    CHECK_RET(y->GetDataType() == out->GetDataType(), 161002);
    """
    program = written(tmp_path, body)
    assert [status(program, n=1, dtype=dtype) for dtype in ("FLOAT16", "FLOAT")] == [0, 161002]


def test_a_text_that_is_built_letter_by_letter_refuses_nothing(tmp_path):
    body = """
    char layout[4] = {0};
    layout[0] = 'T';
    CHECK_RET(strcmp(layout, "T") == 0, 161002);
    char whole[]{"B"};
    CHECK_RET(n != 2 || strcmp(whole, "T") == 0, 561002);
    """
    program = written(tmp_path, body)
    assert [status(program, n=n) for n in (1, 2)] == [0, 561002]


def test_shape_inference_reads_the_original_shape(tmp_path):
    body = "if (n == 4) { x->SetOriginalShape(op::Shape({3, 2})); }" + USES_KERNEL
    program = written(tmp_path, body, files=KERNEL | {"fold/op_host/fold_infershape.cpp": SHAPE_INFERENCE})
    assert [status(program, n=4, out=out) for out in ((3, 2, 4), (2, 3, 4))] == [0, 161002]
    assert status(program, n=5, out=(2, 3, 5)) == 0


def test_a_later_loop_sees_what_an_earlier_one_changed_in_a_list(tmp_path):
    body = (
        UNPACKS + "for (uint64_t i = 0; i < x->Size(); i++) { CHECK_RET((*x)[i]->GetDataType() == DT_INT32, 161002); }"
    )
    program = written(tmp_path, body, contract=LISTS, signature=LISTS_ENTRY)
    assert [list_status(program, "INT8", second) for second in ("INT8", "FLOAT")] == [0, 161002]


def test_a_changed_member_is_unknown_in_a_copy_of_its_list(tmp_path):
    body = """
    std::vector<const aclTensor*> copy(x->Size());
    for (uint64_t i = 0; i < x->Size(); i++) { copy[i] = (*x)[i]; }
    CHECK_RET(copy[n]->GetDataType() == DT_INT32, 161002);
    """
    program = written(tmp_path, UNPACKS + body, contract=LISTS, signature=LISTS_ENTRY)
    assert [list_status(program, dtype, dtype) for dtype in ("INT8", "FLOAT")] == [0, 161002]


def test_the_def_file_judges_the_dtype_that_the_entry_point_has_set(tmp_path):
    files = {"user/op_host/fold_def.cpp": DEFINITION.replace("ge::DT_FLOAT, ge::DT_INT32", "ge::DT_INT32", 1)}
    body = UNPACKS + "return aclnnInnerFoldGetWorkspaceSize(x, n, out, w, e);"
    program = written(tmp_path, body, files=files, contract=LISTS, signature=LISTS_ENTRY)
    assert [list_status(program, dtype) for dtype in ("INT8", "BOOL")] == [0, 161002]


@pytest.mark.parametrize(("chip", "is_refused"), [("ascend910b", False), ("ascend310p", True)])
def test_a_built_kernel_may_have_a_dtype_that_the_def_file_lacks(tmp_path, chip, is_refused):
    kernel = {"inputs": [{"name": "x", "dtype": "int4"}, None], "outputs": [{"name": "y", "dtype": "int4"}]}
    files = KERNEL | {f"fold/op_host/config/{chip}/fold.json": json.dumps({"op_list": [kernel]})}
    program = written(tmp_path, USES_KERNEL, files=files)
    checks = program.tiling(*program.launches, "A2")
    assert any(holds(check, Evaluation(arguments(dtype="INT4"))) is True for check in checks) == is_refused


@pytest.mark.parametrize(("first", "last", "expected"), [("x", "Out", True), ("Out", "x", False)])
def test_parameters_in_another_order_are_noticed_in_any_letter_case(tmp_path, first, last, expected):
    source = f"aclnnStatus Entry(aclTensor* {first}, int64_t n, aclTensor* {last}, uint64_t* w, aclOpExecutor* e) {{}}"
    [entry] = project_of(tmp_path, {"entry.cpp": source}).module("entry.cpp").declarations.functions["Entry"]
    assert fits(entry, CONTRACT) == expected
