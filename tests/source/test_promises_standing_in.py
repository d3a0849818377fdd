"""A page's promise stands in only for a check that may be about it."""

import pytest

from aclprobe.acl.call import Call, Tensor
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import Contract, Param, Rule
from aclprobe.contract.prediction import Predictor
from aclprobe.source.enforcement import enforcement_of
from tests.source.test_thorough_pass import DEFINITION, ENTRY, PARAMS, arguments, project_of

ONLY_FLOAT = "x.dtype == FLOAT"


def predictor(project, entry, contract):
    predict = Predictor(Judge(contract, "A2"), enforcement_of(project, entry, contract, "ops"))

    def status_and_basis(args):
        call = Call(contract.api, "A2", args)
        prediction = predict(call, predict.judge(call))
        return prediction.status, prediction.basis

    return status_and_basis


def written(folder, promise, body, helpers=""):
    project = project_of(folder, {"fold/op_api/entry.cpp": f"{helpers}\n{ENTRY} {{\n{body}\nreturn ACLNN_SUCCESS; }}"})
    [entry] = project.module("fold/op_api/entry.cpp").declarations.functions["Entry"]
    predict = predictor(project, entry, Contract("aclnnFold", PARAMS, ("A2",), (Rule(promise, 161002),)))
    return lambda **changes: predict(arguments(**changes))


@pytest.mark.parametrize(
    "helpers",
    [
        """template <typename A, typename... B> bool Flat(const A& head, const B&... tail) {
            if (head->GetViewShape().GetDimNum() > 2) { return false; }
            if constexpr (sizeof...(tail) > 0) { return Flat(tail...); }
            return true; }""",
        """template <typename A, typename... B> bool Flat(A head, B... tail) { return Flat(head) && Flat(tail...); }
        bool Flat(const aclTensor* last) { return last->GetViewShape().GetDimNum() <= 2; }""",
    ],
)
def test_a_variadic_template_checks_each_argument(tmp_path, helpers):
    predict = written(tmp_path, ONLY_FLOAT, "CHECK_RET(Flat(x, x, out), 161002);", helpers)
    assert predict(dtype="INT32") == (0, "source")
    assert predict(shape=(1, 1, 1)) == predict(out=(1, 1, 1)) == (161002, "source")


@pytest.mark.parametrize("member", ["struct Named", "all[0]"])
def test_a_loop_over_an_array_ends_at_the_length_that_sizeof_gives(tmp_path, member):
    body = f"""Named all[] = {{{{x, "x"}}, {{out, "out"}}}};
    for (size_t i = 0; i < sizeof(all) / sizeof({member}); i++) {{ CHECK_RET(!all[i].tensor->IsEmpty(), 161002); }}"""
    predict = written(tmp_path, ONLY_FLOAT, body, "struct Named { const aclTensor* tensor; const char* name; };")
    assert predict(dtype="INT32") == (0, "source")
    assert predict(out=(0,)) == (161002, "source")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Walk(n);", (0, "source")),
        ("CHECK_RET(Walk(n) == GRAPH_SUCCESS, 561103);", (0, "source")),
        ("CHECK_RET(Walk(n) == GRAPH_SUCCESS, 561001);", (561001, "page")),
    ],
)
def test_the_caller_decides_what_the_unread_iterations_of_a_loop_return(tmp_path, body, expected):
    helpers = """graphStatus Walk(int64_t n) {
        int64_t step = 1;
        for (int64_t i = 0; i < n; i++) { step = step * 3; if (step == n) { return GRAPH_FAILED; } }
        return GRAPH_SUCCESS; }"""
    assert written(tmp_path, "n < 50", body, helpers)(n=60) == expected


def test_a_log_with_a_format_macro_is_no_check(tmp_path):
    helpers = '#define OP_LOGI(...) Print(__VA_ARGS__)\nvoid Note(int64_t n) { OP_LOGI("n: %" PRId64, n); }'
    assert written(tmp_path, ONLY_FLOAT, "Note(n);", helpers)(dtype="INT32") == (0, "source")


def test_a_failed_launch_may_be_about_dtypes_but_not_about_shapes(tmp_path):
    body = "CHECK_RET(ADD_TO_LAUNCHER_LIST_AICORE(Fold, OP_INPUT(x), OP_OUTPUT(out)) == 0, 161002);"
    assert written(tmp_path, "x.numel > 0", body)(shape=(0,)) == (0, "source")
    assert written(tmp_path, ONLY_FLOAT, body)(dtype="INT32") == (161002, "page")


def test_a_runtime_error_is_no_check_of_an_argument(tmp_path):
    assert written(tmp_path, ONLY_FLOAT, "CHECK_RET(Unseen(x), 361001);")(dtype="INT32") == (0, "source")
    assert written(tmp_path, ONLY_FLOAT, "CHECK_RET(Unseen(x), 161002);")(dtype="INT32") == (161002, "page")


@pytest.mark.parametrize(("presence", "expected"), [("REQUIRED", 161002), ("OPTIONAL", 0)])
def test_the_def_file_limits_the_dtypes_of_required_tensors_only(tmp_path, presence, expected):
    mask = f'this->Input("mask").ParamType({presence}).DataType({{ge::DT_BOOL, ge::DT_BOOL}});'
    files = {
        "fold/op_host/fold_def.cpp": DEFINITION.replace("this->Attr", mask + "this->Attr"),
        "fold/op_host/fold_tiling.cpp": "graphStatus Tile(gert::TilingContext* context) { return GRAPH_SUCCESS; }\n"
        "IMPL_OP_OPTILING(Fold).Tiling(Tile);",
    }
    project = project_of(tmp_path, files)
    [entry] = project.module("fold/op_host/fold_def.cpp").declarations.classes["Fold"]
    params = (PARAMS[0], Param("mask", "tensor"), *PARAMS[1:])
    predict = predictor(project, entry, Contract("aclnnFold", params, ("A2",), (Rule("mask.dtype == BOOL", 161002),)))
    x, n, out = arguments()
    assert predict((x, Tensor((2,), "INT32", "ND"), n, out)) == (expected, "source")
