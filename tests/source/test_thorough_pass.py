"""What a thorough pass recovers: tiling classes, other operators' kernels, shape inference and messages."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from aclprobe.acl.call import Call, Tensor
from aclprobe.audit.compare.outcomes import Control, holds
from aclprobe.contract.model import Contract, Param
from aclprobe.rules.language import compile_expression
from aclprobe.source.cpp.modules import Project
from aclprobe.source.cpp.tree import Tree
from aclprobe.source.symbolic.evaluation import UNKNOWN, Evaluation
from aclprobe.source.symbolic.program import recover, supported_socs
from aclprobe.source.symbolic.terms import all_of
from aclprobe.source.symbolic.wording import wording

PARAMS = (Param("x", "tensor"), Param("n", "int64"), Param("out", "tensor"))
CONTRACT = Contract("aclnnFold", PARAMS)
ENTRY = "aclnnStatus Entry(const aclTensor* x, int64_t n, aclTensor* out, uint64_t* w, aclOpExecutor* e)"
DEFINITION = """
class Fold : public OpDef {
public:
    explicit Fold(const char* name) : OpDef(name) {
        this->Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_INT32});
        this->Attr("n").Int();
        this->Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_INT32});
        this->AICore().AddConfig("ascend910b").AddConfig("ascend310p");
    }
};
"""
KERNEL = {
    "fold/op_host/fold_def.cpp": DEFINITION,
    "fold/op_api/fold.h": "namespace l0op { const aclTensor* Fold(const aclTensor* x, int64_t n, aclOpExecutor* e); }",
    "fold/op_api/fold.cpp": """
namespace l0op {
const aclTensor* Fold(const aclTensor* x, int64_t n, aclOpExecutor* e) {
    if (x->GetDataType() == DT_BOOL) { return nullptr; }
    auto y = e->AllocTensor(x->GetViewShape(), x->GetDataType());
    INFER_SHAPE(Fold, OP_INPUT(x), OP_OUTPUT(y), OP_ATTR(n));
    ADD_TO_LAUNCHER_LIST_AICORE(Fold, OP_INPUT(x), OP_OUTPUT(y), OP_ATTR(n));
    return y;
} }""",
}
SHAPE_INFERENCE = """
graphStatus Infer(gert::InferShapeContext* context) {
    gert::Shape* y = context->GetOutputShape(0);
    *y = *context->GetInputShape(0);
    y->AppendDim(*context->GetAttrs()->GetInt(0));
    return GRAPH_SUCCESS;
}
IMPL_OP_INFERSHAPE(Fold).InferShape(Infer);
"""
USES_KERNEL = """
auto y = l0op::Fold(x, n, e);
CHECK_RET(y != nullptr, 561103);
CHECK_RET(y->GetViewShape() == out->GetViewShape(), 161002);
"""


def project_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return Project(Tree(folder))


def written(folder, body, helpers="", files=None, contract=CONTRACT, signature=ENTRY, **options):
    include = '#include "fold/op_api/fold.h"' if files and "fold/op_api/fold.h" in files else ""
    source = f"{include}\n{helpers}\n{signature} {{\n{body}\nreturn ACLNN_SUCCESS; }}"
    project = project_of(folder, {"user/op_api/entry.cpp": source, **(files or {})})
    [entry] = project.module("user/op_api/entry.cpp").declarations.functions["Entry"]
    [program] = recover(project, entry, contract, ["A2"], **options)
    return program


def arguments(shape=(2, 3), n=1, out=(2, 3), dtype="FLOAT"):
    return Tensor(shape, dtype, "ND"), n, Tensor(out, dtype, "ND")


def status(program, **changes):
    return Control(program, Call("aclnnFold", "A2", arguments(**changes))).outcome.status


def tiling_class(name, priority, capable, checks, chips=""):
    refusals = "".join(f'OP_CHECK_IF({each}, OP_LOGE(context_, "no"), return GRAPH_FAILED);' for each in checks)
    return f"""
class {name} : public TilingBaseClass {{
public:
    explicit {name}(gert::TilingContext* context) : TilingBaseClass(context) {{}}
    graphStatus GetShapeAttrsInfo() {{ n = *context_->GetAttrs()->GetInt(0); return GRAPH_SUCCESS; }}
    graphStatus GetPlatformInfo() {{ return GRAPH_SUCCESS; }}
    bool IsCapable() {{ return {capable}; }}
    graphStatus DoOpTiling() {{ {refusals} return GRAPH_SUCCESS; }}
    graphStatus PostTiling() {{ return GRAPH_SUCCESS; }}
    int64_t n = 0;
}};
REGISTER_TILING_TEMPLATE{"_WITH_ARCH" if chips else ""}(Fold, {name}, {chips and chips + ", "}{priority});
"""


def generated(folder, *classes, registry="TilingRegistry"):
    """The tiling is in the folder of another operator."""
    registration = f"""
graphStatus Tile(gert::TilingContext* context) {{ return {registry}::GetInstance().DoTilingImpl(context); }}
IMPL_OP_OPTILING(Fold).Tiling(Tile);
"""
    files = {
        "fold/op_host/fold_def.cpp": DEFINITION,
        "unfold/op_host/shared_tiling.cpp": "".join(classes) + registration,
    }
    project = project_of(folder, files)
    [entry] = project.module("fold/op_host/fold_def.cpp").declarations.classes["Fold"]
    [program] = recover(project, entry, CONTRACT, ["A2"])
    return program, supported_socs(project, entry, CONTRACT)


def refused(program):
    return [n for n in range(20) if status(program, n=n) == 561002]


def test_only_the_class_that_takes_a_call_refuses_it(tmp_path):
    late, early = tiling_class("Late", 20, "true", ["n % 5 == 0"]), tiling_class("Early", 3, "n < 10", ["n % 4 == 0"])
    assert refused(generated(tmp_path, late, early)[0]) == [0, 4, 8, 10, 15]


def test_after_an_unknown_capability_only_what_every_class_refuses_is_sure(tmp_path):
    first = tiling_class("First", 1, "FitsInCache(n)", ["n == 3", "n == 7"])
    assert refused(generated(tmp_path, first, tiling_class("Second", 2, "true", ["n == 7", "n == 9"]))[0]) == [7]


def test_a_class_for_another_chip_is_passed_over(tmp_path):
    other = tiling_class("Other", 1, "true", ["n == 3"], "static_cast<int32_t>(NpuArch::DAV_3510)")
    own = tiling_class("Own", 2, "true", ["n == 4"], "std::vector<int32_t>({(int32_t)NpuArch::DAV_2201})")
    assert refused(generated(tmp_path, other, own, registry="TilingRegistryArch")[0]) == [4]


def test_a_test_of_the_core_count_is_known_only_if_every_part_agrees(tmp_path):
    program, _ = generated(tmp_path, tiling_class("Only", 1, "true", ["Platform().GetCoreNumAic() < 8", "n == 2"]))
    assert refused(program) == [2]
    program, _ = generated(tmp_path, tiling_class("Only", 1, "true", ["Platform().GetCoreNumAic() < 22"]))
    assert refused(program) == []


def test_the_def_file_tells_the_supported_socs(tmp_path):
    assert generated(tmp_path)[1] == ("A2", "310P")


def test_a_kernel_gets_an_empty_string_for_a_null_one(tmp_path):
    tiling = """
graphStatus Tile(gert::TilingContext* context) {
    auto mode = context->GetAttrs()->GetStr(0);
    if (mode == nullptr) { return GRAPH_FAILED; }
    if (strcmp(mode, "") != 0 && strcmp(mode, "rows") != 0) { return GRAPH_FAILED; }
    return GRAPH_SUCCESS;
}
IMPL_OP_OPTILING(Fold).Tiling(Tile);"""
    files = {name: text.replace("int64_t n", "char* n") for name, text in KERNEL.items()}
    files["fold/op_host/fold_tiling.cpp"] = tiling
    contract = Contract("aclnnFold", (PARAMS[0], Param("n", "string"), PARAMS[2]))
    signature = ENTRY.replace("int64_t n", "char* n")
    program = written(tmp_path, USES_KERNEL, files=files, contract=contract, signature=signature)
    [launch] = program.launches
    failures = [all_of(check.when) for check in program.tiling(launch, "A2")]
    refused = [
        mode
        for mode in (None, "", "rows", "columns")
        if any(Evaluation(arguments(n=mode))(failure) is True for failure in failures)
    ]
    assert refused == ["columns"]


def test_the_kernel_of_another_operator_refuses_and_shapes_its_result(tmp_path):
    program = written(tmp_path, USES_KERNEL, files=KERNEL | {"fold/op_host/fold_infershape.cpp": SHAPE_INFERENCE})
    assert [status(program, n=4, out=out) for out in ((2, 3, 4), (2, 3))] == [0, 161002]
    assert status(program, dtype="BOOL") == 561103


def test_a_result_whose_shape_inference_is_absent_has_no_known_shape(tmp_path):
    assert status(written(tmp_path, USES_KERNEL, files=KERNEL), out=(7,)) == 0


@pytest.mark.parametrize(("binaries", "is_refused"), [("{}", True), ('{"dtype_match_mode": "DtypeByte"}', False)])
def test_a_launch_needs_a_kernel_for_its_dtype(tmp_path, binaries, is_refused):
    program = written(tmp_path, USES_KERNEL, files=KERNEL | {"fold/op_host/config/ascend910b/fold.json": binaries})
    checks = program.tiling(*program.launches, "A2")
    assert not any(holds(check, Evaluation(arguments())) is True for check in checks)
    assert any(holds(check, Evaluation(arguments(dtype="UINT32"))) is True for check in checks) == is_refused


@pytest.mark.parametrize(("version", "expected"), [("9.1.0", 161002), ("8.5.0", 0)])
def test_a_clone_is_built_for_its_own_version(tmp_path, version, expected):
    body = '#if __has_include("version/x.h") && HCOMM_VERSION_NUM >= 90000000\nCHECK_RET(n != 1, 161002);\n#endif'
    files = {"version.cmake": f'set_cann_package(ops VERSION "{version}")'}
    assert status(written(tmp_path, body, files=files)) == expected


@pytest.mark.parametrize(
    ("log", "message", "blanks"),
    [
        ('OP_LOGE(1, "rank %zu, most %d", x->GetViewShape().GetDimNum(), MOST)', "rank %zu, most 4", ["x.rank"]),
        ('OP_LOGE(1, "%s", ("odd " + std::to_string(n) + Unknown()).c_str())', "odd %s%s", ["n", None]),
        ('std::ostringstream s; s << "odd " << n; CUBE_INNER_ERR_REPORT("a", "%s", s.str())', "odd %s", ["n"]),
        (
            'OP_LOGE_FOR_INVALID_VALUE("a", "n", std::to_string(n), "even")',
            "%s n %s %s %s even",
            [None, None, "n", None],
        ),
    ],
)
def test_a_check_that_is_not_understood_keeps_its_message(tmp_path, log, message, blanks):
    program = written(tmp_path, f"if (Unknown(n)) {{ {log}; return 161002; }}", "constexpr int MOST = 4;")
    [check] = [each.check for each in program.exits]
    assert (check.message, list(map(wording, check.blanks))) == (message, blanks)


@pytest.mark.parametrize(
    ("helpers", "body", "refused_n"),
    [
        ("", "int64_t r = 2; if (r > 0 && (n < -r || n >= r)) { return 161002; }", [-3, 2, 3]),
        ("void Set(const aclTensor*& to, const aclTensor* from) { to = from; }",
         "const aclTensor* t = nullptr; Set(t, x); CHECK_RET(t != nullptr && n != 1, 161002);", [1]),
        ("bool Ok(int64_t k) { return k != 2; }\nbool Ask(int64_t k, bool (*ask)(int64_t)) { return ask(k); }",
         "CHECK_RET(Ask(n, Ok), 161002);", [2]),
        ("aclnnStatus Step(int64_t k) { auto s = Unknown(k); if (s != ACLNN_SUCCESS) { return s; }\n"
         "CHECK_RET(k != 0, 161002); return 0; }", "auto s = Step(n); CHECK_RET(s == 0, s);", [0]),
        ("", "Shape s; s.AppendDim(4).AppendDim(5).AppendDim(6); CHECK_RET(s.GetDimNum() != n, 161002);", [3]),
        ("void Grow(Shape* shape) { shape->AppendDim(1); }",
         "Shape s = x->GetViewShape(); Grow(&s); CHECK_RET(s.GetDimNum() != n, 161002);", [3]),
        ("std::tuple<aclTensor*, aclTensor*> Two(aclTensor* t) { if (Unknown(t)) { OP_LOGE(0, \"no\"); "
         "return std::make_tuple(nullptr, nullptr); } return std::make_tuple(t, t); }",
         "auto two = Two(out); CHECK_RET(std::get<0>(two) != nullptr && std::get<1>(two) != nullptr, 161002);", []),
    ],
)  # fmt: skip
def test_idioms(tmp_path, helpers, body, refused_n):
    program = written(tmp_path, body, helpers)
    assert [n for n in range(-3, 4) if status(program, n=n) == 161002] == refused_n


def test_a_list_that_a_loop_maps_keeps_its_members_at_any_length(tmp_path):
    body = """
std::vector<const aclTensor*> made;
for (size_t i = 0; i < list->Size(); i++) {
    if ((*list)[i] == nullptr) { made.push_back(nullptr); continue; }
    made.push_back(l0op::Cast((*list)[i], DT_INT32, e));
}
auto cast = e->AllocTensorList(made.data(), made.size());
CHECK_RET(cast->Size() == 12 && (*cast)[11]->GetViewShape()[0] == 11 && (*cast)[0]->GetDataType() == DT_INT32, 161002);
"""
    contract = Contract("aclnnFold", (Param("list", "tensor_list"),))
    signature = "aclnnStatus Entry(const aclTensorList* list, uint64_t* w, aclOpExecutor* e)"
    [rule] = written(tmp_path, body, contract=contract, signature=signature).rules
    tensors = tuple(Tensor((size,), "FLOAT", "ND") for size in range(13))
    answers = [compile_expression(rule.holds, contract.params)(each) for each in (tensors[:12], tensors[1:], tensors)]
    assert answers == [True, False, False]


@pytest.fixture(scope="module")
def numeric_checks(tmp_path_factory):
    body = """
auto shape = x->GetViewShape();
int64_t product = 1;
for (size_t i = 1; i < shape.GetDimNum(); i++) { product *= shape[i]; }
std::vector<int64_t> large;
for (int64_t size : shape) { if (size > 1) { large.push_back(size); } }
Shape shifted = shape;
for (size_t i = 0; i < shape.GetDimNum(); i++) { shifted[i] = shape[i] + n; }
const std::map<int64_t, int64_t> table = {{0, 5}, {1, 6}, {2, 5}};
"""
    tests = ["n / 2 == -1", "n % 3 == -1", "n % 2 == 0", "(n >> 1) == 1", "(n & 3) == 2", "x->GetDataType() == n"]
    tests += ["static_cast<int>(x->GetDataType()) > 2", "product == 6", "large.size() == n", "shifted[0] == 4"]
    tests += ["table.count(n) && table.at(n) == 5", "l0op::Contiguous(x, e)->GetViewStrides()[0] == 6"]
    body += "".join(f"if ({test}) {{ return 161002; }}\n" for test in tests)
    exits = written(tmp_path_factory.mktemp("numbers"), body).exits
    conditions = [all_of(each.check.when) for each in exits if not each.check.crash]
    assert len(conditions) == len(tests)
    return conditions


@settings(max_examples=60, derandomize=True, deadline=None)
@example([1] * 10 + [2, 3], -3, "FLOAT")
@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(-4, 4), st.sampled_from(["FLOAT", "INT32"]))
def test_a_term_and_its_wording_agree(numeric_checks, shape, n, dtype):
    args = arguments(tuple(shape), n, dtype=dtype)
    for condition in numeric_checks:
        value, text = Evaluation(args)(condition), wording(condition)
        assert value is not UNKNOWN, text
        assert compile_expression(text, PARAMS)(*args) == value, text


def test_a_list_that_many_branches_may_change_is_measured_without_trying_every_path(tmp_path):
    steps = "".join(f"if (n == {at}) {{ v[x->Size()] = {at}; }}\n" for at in range(60))
    body = f"std::vector<int64_t> v = {{1, 2}};\n{steps}CHECK_RET(v.size() != n, 161002);"
    assert [status(written(tmp_path, body), n=n) for n in (1, 2)] == [0, 161002]
