"""How the tiling of a matrix product picks its classes, learns its chip and keeps its state; and its inputs."""

import pytest

from aclprobe.acl.call import Call, Tensor
from aclprobe.audit.compare.outcomes import Control
from aclprobe.source.symbolic.program import recover
from tests.source.test_thorough_pass import (
    CONTRACT,
    DEFINITION,
    ENTRY,
    project_of,
    refused,
    status,
    tiling_class,
    written,
)

MATMUL_BASE = """
struct Config { int64_t n; };
struct Choice { const char* op{nullptr}; NpuArch arch{NpuArch::DAV_RESV}; std::vector<int32_t> priorities{}; };
class Base {
public:
    Base(gert::TilingContext* context, Config& config) : config_(config) {}
    Config& config_;
};
"""


def matmul_class(name, priority, fails, operator="Fold", arch="DAV_2201"):
    return f"""
class {name} : public Base {{
public:
    {name}(gert::TilingContext* context, Config& config) : Base(context, config) {{}}
    graphStatus DoTiling() {{
        int64_t n = config_.n;
        OP_CHECK_IF({fails}, OP_LOGE("", "no"), return GRAPH_FAILED);
        return GRAPH_SUCCESS;
    }}
}};
MM_REGISTER_TILING_TEMPLATE({operator}, {name}, {arch}, {priority});
"""


def refused_by(folder, body, *declarations, soc="A2"):
    tiling = f"""{"".join(declarations)}
graphStatus Tile(gert::TilingContext* context) {{ int64_t n = *context->GetAttrs()->GetInt(0); {body} }}
IMPL_OP_OPTILING(Fold).Tiling(Tile);
"""
    project = project_of(folder, {"fold/op_host/fold_def.cpp": DEFINITION, "fold/op_host/fold_tiling.cpp": tiling})
    [entry] = project.module("fold/op_host/fold_def.cpp").declarations.classes["Fold"]
    [program] = recover(project, entry, CONTRACT, [soc])
    return refused(program)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("nullptr, NpuArch::DAV_2201, {}", [0, 6, 12, 18]),
        ('"Fold", NpuArch::DAV_2201, {2}', [0, 3, 6, 9, 12, 15, 18]),
        ('"Unfold", NpuArch::DAV_2201, {}', [7]),
        ('"Fold", NpuArch::DAV_2201, {2, 9}', []),  # no class has priority 9
        ('"Fold", Unknown(), {}', []),
    ],
)
def test_the_matmul_registry_refuses_only_what_every_class_fails(tmp_path, choice, expected):
    body = f"Config config{{n}}; Choice choice{{{choice}}};"
    body += "return MMTilingRegistry::GetInstance().DoTilingImpl(context, config, choice);"
    classes = (
        matmul_class("Even", 1, "n % 2 == 0"),
        matmul_class("Thirds", 2, "n % 3 == 0"),
        matmul_class("Elsewhere", 1, "false", arch="DAV_RESV"),
        matmul_class("Sibling", 1, "n == 7", operator="Unfold"),
        tiling_class("Plain", 1, "true", []),
    )
    assert refused_by(tmp_path, body, MATMUL_BASE, *classes) == expected


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("TilingRegistry::GetInstance().DoTilingImpl(context)", [1]),
        ("TilingRegistryArch::GetInstance().DoTilingImpl(context)", [2]),
        ("TilingRegistryArch::GetInstance().DoTilingImpl(context, {3, 2}, (int32_t)NpuArch::DAV_2201)", [3]),
        ("TilingRegistryArch::GetInstance().DoTilingImpl(context, {3, 2}, (int32_t)NpuArch::DAV_3510)", []),
    ],
)
def test_each_registry_has_its_own_classes(tmp_path, call, expected):
    classes = [tiling_class(f"Class{n}", n, "true", [f"n == {n}"], "DAV_2201" if n > 1 else "") for n in (1, 2, 3)]
    assert refused_by(tmp_path, f"return {call};", *classes) == expected


@pytest.mark.parametrize(("soc", "expected"), [("A2", [1, 3]), ("310P", [2, 3])])
def test_a_tiling_tells_chips_apart_by_their_instructions(tmp_path, soc, expected):
    body = """
std::string out, mmad;
context->GetPlatformInfo()->GetPlatformRes("AICoreintrinsicDtypeMap", "Intrinsic_fix_pipe_l0c2out", out);
bool found = context->GetPlatformInfo()->GetPlatformRes("AICoreintrinsicDtypeMap", "Intrinsic_mmad", mmad);
CHECK_RET(n != (out.empty() ? 2 : 1), GRAPH_FAILED);
CHECK_RET(n != (found && mmad.find("s8s4") == std::string::npos ? 3 : 4), GRAPH_FAILED);
return GRAPH_SUCCESS;"""
    assert refused_by(tmp_path, body, soc=soc) == expected


def test_what_a_tiling_keeps_for_its_thread_is_found_again(tmp_path):
    store = """
struct Sizes { int64_t n = 0; };
static std::map<pthread_t, Sizes> all;
Sizes* Own() { auto it = all.find(pthread_self()); return it != all.end() ? &(it->second) : &(all[pthread_self()]); }
"""
    body = "Sizes* first = Own(); first->n = n; CHECK_RET(Own()->n != 5, GRAPH_FAILED); return GRAPH_SUCCESS;"
    assert refused_by(tmp_path, body, store) == [5]


def casting(folder, soc, checks=""):
    body = f"{checks} auto y = l0op::Cast(x, out->GetDataType(), e); CHECK_RET(y != nullptr, 561103); return 0;"
    project = project_of(folder, {"user/op_api/entry.cpp": f"{ENTRY} {{ {body} }}"})
    [entry] = project.module("user/op_api/entry.cpp").declarations.functions["Entry"]
    return recover(project, entry, CONTRACT, [soc])[0]


@pytest.mark.parametrize(
    ("before", "after", "failing"),
    [
        ("DOUBLE", "UINT64", ()),
        ("INT4", "INT4", ()),
        ("UINT1", "FLOAT16", ()),
        ("FLOAT16", "UINT1", ("A2", "A5")),
        ("BF16", "FLOAT8_E5M2", ("A2",)),
        ("COMPLEX32", "COMPLEX64", ("A2",)),
        ("FLOAT8_E4M3FN", "FLOAT8_E5M2", ("A2", "A5")),
        ("INT8", "HIFLOAT8", ("A2", "A5")),
    ],
)
@pytest.mark.parametrize("soc", ["A2", "A5"])
def test_a_cast_needs_a_kernel_for_its_two_dtypes(tmp_path, soc, before, after, failing):
    call = Call("aclnnFold", soc, (Tensor((2,), before, "ND"), 1, Tensor((2,), after, "ND")))
    assert Control(casting(tmp_path, soc), call).outcome.status == (561103 if soc in failing else 0)


def test_a_cast_adds_no_rule_for_dtypes_that_were_checked(tmp_path):
    checks = "".join(f"CHECK_RET(CheckType({t}->GetDataType(), {{DT_FLOAT, DT_INT8}}), 161002);" for t in ("x", "out"))
    assert [each.status for each in casting(tmp_path, "A2", checks).exits if each.status] == [161002, 161002]


NZ_VIEW = """
auto w = e->CreateView(x, Shape{1, 1, 16, 16}, 0);
w->SetStorageFormat(FORMAT_FRACTAL_NZ);
w->SetOriginalFormat(FORMAT_ND);
w->SetViewShape(x->GetViewShape());
"""


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        ("w->GetViewShape().GetDimNum()", 2),
        ("w->GetStorageShape().GetDimNum()", 4),
        ("(w->GetStorageFormat() == FORMAT_FRACTAL_NZ) + (w->GetOriginalFormat() == FORMAT_ND)", 2),
        ("l0op::Contiguous(l0op::ReFormat(w, FORMAT_ND), e)->GetStorageShape().GetDimNum()", 2),
        ("w->GetViewStrides()[0] + l0op::Contiguous(x, e)->GetViewStrides()[1]", 4),
        ("(l0op::ReFormat(w, FORMAT_ND), w->GetStorageFormat() == FORMAT_ND)", 1),
        ("(l0op::ReFormat(w, FORMAT_ND, e), w->GetStorageFormat() == FORMAT_ND)", 0),
        ("l0op::ReFormat(x, FORMAT_ND) != nullptr", 1),
    ],
)
def test_a_view_that_is_marked_as_nz_keeps_its_storage(tmp_path, number, expected):
    program = written(tmp_path, f"{NZ_VIEW} CHECK_RET(n != ({number}), 161002);")
    assert [n for n in range(6) if status(program, n=n) == 161002] == [expected]


def test_a_new_view_shape_leaves_the_blocks_of_an_nz_argument(tmp_path):
    body = "if (n > 0) { x->SetViewShape({6}); } CHECK_RET(x->GetStorageShape().GetDimNum() == 4, 161002);"
    program, x = written(tmp_path, body), Tensor((2, 3), "FLOAT16", "FRACTAL_NZ", storage_shape=(1, 1, 16, 16))
    assert [Control(program, Call("aclnnFold", "A2", (x, n, x))).outcome.status for n in (0, 1)] == [0, 0]
    assert status(program) == 161002
