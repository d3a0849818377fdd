"""Checks whose conditions are too long to write out, and the C++ that the attention operators use to reach them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aclprobe.acl.call import Call, Tensor
from aclprobe.catalog.enforced_bundle import EnforcedBundle, encode_repository
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import Contract, Param, Rule
from aclprobe.contract.prediction import Predictor
from aclprobe.contract.shared_terms import NOT_UNDERSTOOD, SharedTerms
from aclprobe.source.clone import Clone

PARAMS = (Param("x", "tensor"), Param("n", "int64"), Param("layout", "string"), Param("out", "tensor"))
CONTRACT = Contract("aclnnFold", PARAMS)
REFUSED = 561002
DEFINITION = """
class Fold : public OpDef {
public:
    explicit Fold(const char* name) : OpDef(name) {
        this->Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT});
        this->Attr("n").Int();
        this->Attr("layout").String();
        this->Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT});
        this->AICore().AddConfig("ascend910b");
    }
};
"""
PAGE = """
```cpp
aclnnStatus aclnnFoldGetWorkspaceSize(const aclTensor* x, int64_t n, char* layout, aclTensor* out,
    uint64_t* workspaceSize, aclOpExecutor** executor)
```
"""
REFUSE = '#define REFUSE(fails) OP_CHECK_IF(fails, OP_LOGE(c, "it does not fit"), return GRAPH_FAILED)'
ARGUMENTS = """
auto shape = c->GetInputShape(0)->GetStorageShape();
int64_t n = *c->GetAttrs()->GetInt(0);
std::string layout = c->GetAttrs()->GetStr(1);
"""
COLLATZ = "n = n % 2 == 0 ? n / 2 : 3 * n + 1;\n" * 12


def tiling(body, helpers="", start=""):
    function = f"graphStatus Tile(gert::TilingContext* c) {{ {start} {ARGUMENTS} {body} return GRAPH_SUCCESS; }}"
    return f"{REFUSE}\n{helpers}\n{function}\nIMPL_OP_OPTILING(Fold).Tiling(Tile);"


def recovered(folder, files):
    for name, text in {"docs/aclnnFold.md": PAGE, "op_host/fold_def.cpp": DEFINITION, **files}.items():
        (folder / "fold" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "fold" / name).write_text(text)
    return Clone(folder).enforcement(CONTRACT)


def with_tiling(folder, body, helpers=""):
    return recovered(folder, {"op_host/fold_tiling.cpp": tiling(body, helpers)})


def predicted(enforcement, n=1, layout="BSH", shape=(2, 3), contract=CONTRACT, **view):
    call = Call("aclnnFold", "A2", (Tensor(shape, "FLOAT", "ND", **view), n, layout, Tensor((2, 3), "FLOAT", "ND")))
    judge = Judge(contract, "A2")
    return Predictor(judge, enforcement).by_source(call, judge(call))


@pytest.fixture(scope="module")
def long_check(tmp_path_factory):
    return with_tiling(tmp_path_factory.mktemp("long"), COLLATZ + "REFUSE(n > 40);")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 200))
def test_a_condition_of_thousands_of_nodes_is_predicted_exactly(long_check, n):
    result = n
    for _ in range(12):
        result = 3 * result + 1 if result % 2 else result // 2
    assert predicted(long_check, n).status == (REFUSED if result > 40 else 0)


def test_shared_terms_stay_small_and_survive_the_bundle_and_new_names(long_check, tmp_path):
    encoded = encode_repository(long_check.repository, None, [long_check])
    assert len(encoded) < 6000
    (tmp_path / "fold.txt").write_bytes(encoded)
    assert EnforcedBundle(tmp_path).enforcement("aclnnFold") == long_check
    renamed = Contract("aclnnFold", (PARAMS[0], Param("count", "int64"), *PARAMS[2:]))
    prediction = predicted(long_check.for_params(renamed.params), 27, contract=renamed)
    assert (prediction.status, prediction.check.params) == (REFUSED, ("count",))


def test_code_that_is_not_understood_matters_only_to_the_calls_that_reach_it(tmp_path):
    enforcement = with_tiling(tmp_path, 'if (layout == "TND") { n = Elsewhere(); }' + COLLATZ + "REFUSE(n > 40);")
    assert [predicted(enforcement, 27, layout).status for layout in ("BSH", "TND")] == [REFUSED, 0]


def test_a_promise_stands_in_for_an_unknown_check_only_where_a_long_path_leads_to_it(tmp_path):
    route = " && ".join(f"shape[0] != {size}" for size in range(10, 22))
    body = f"{COLLATZ} if (n > 40 && {route}) {{ REFUSE(n > 9999); REFUSE(Elsewhere(shape)); }}"
    enforcement, contract = with_tiling(tmp_path, body), Contract("aclnnFold", PARAMS, rules=(Rule("x.rank == 1"),))
    assert [predicted(enforcement, n, contract=contract).basis for n in (27, 1)] == ["page", "source"]


@pytest.mark.parametrize(
    ("term", "truth"),
    [
        (("and", (0, 1)), None),
        (("and", (0, ~1)), False),
        (("or", (0, 1)), True),
        (("or", (~0, ~1)), None),
        (("if", (0, 1, 1)), True),
        (("if", (0, 1, ~1)), None),
        ("t0_ == t0_", None),
        ("t1_ and x.rank == 1", None),
    ],
)
def test_an_unknown_term_decides_nothing(term, truth):
    terms = SharedTerms((NOT_UNDERSTOOD, "n > 0", term), PARAMS)
    assert terms.for_call((None, 1, "BSH", None))(2) is truth


BOUND = """
struct Checker { int64_t n; void* c; graphStatus Positive() { REFUSE(n < 1); return GRAPH_SUCCESS; } };
"""
LAYOUTS = """
struct Layout { std::string name; int32_t rank; };
const std::map<std::string, Layout> LAYOUTS = {{"BSH", {"B", 2}}, {"TND", {"T", 3}}};
"""
IDIOMS = {
    "bind": (
        """Checker checker{n, c};
        std::vector<std::function<graphStatus()>> steps{std::bind(&Checker::Positive, &checker)};
        for (const auto& step : steps) { if (step() != GRAPH_SUCCESS) { return GRAPH_FAILED; } }""",
        BOUND,
        {"n": 0},
        {},
    ),
    "map of structs": (
        "REFUSE(LAYOUTS.find(layout)->second.rank != shape.GetDimNum());",
        LAYOUTS,
        {"layout": "TND"},
        {},
    ),
    "toupper": (
        'for (auto& each : layout) { each = toupper(each); } REFUSE(layout != "BSH");',
        "",
        {"layout": "tnd"},
        {"layout": "bsh"},
    ),
    "transform": (
        'std::transform(layout.begin(), layout.end(), layout.begin(), ::tolower); REFUSE(layout != "bsh");',
        "",
        {"layout": "TND"},
        {},
    ),
    "pointer to a default": (
        """static int64_t one = 1; const int64_t* mode = nullptr;
        if (layout == "TND") { mode = &one; } else { mode = c->GetAttrs()->GetInt(0); } REFUSE(*mode > 4);""",
        "",
        {"n": 5},
        {"n": 5, "layout": "TND"},
    ),
    "chained calls": (
        "gert::Shape wanted; wanted.AppendDim(2).AppendDim(n); REFUSE(shape != wanted);",
        "",
        {"n": 4},
        {"n": 3},
    ),
    "reference to an array": (
        "int64_t sizes[2]; Fill(n, sizes); REFUSE(sizes[1] < 1);",
        "void Fill(int64_t n, int64_t (&into)[2]) { into[1] = n; }",
        {"n": 0},
        {},
    ),
    "if with a declaration": (
        "if (auto status = Checker{n, c}.Positive(); status != GRAPH_SUCCESS) { return status; }",
        BOUND,
        {"n": 0},
        {},
    ),
    "count of attributes": ("if (c->GetAttrs()->GetAttrNum() > 1) { REFUSE(n > 4); }", "", {"n": 5}, {}),
    "values of a template": (
        "bool fails = Limit<int, 4>(n) || Limit<int, 9, true>(n); REFUSE(fails);",
        "template <typename T, int MOST, bool LEAST = false> bool Limit(T n) { return LEAST ? n < 1 : n > MOST; }",
        {"n": 5},
        {"n": 4},
    ),
    "setter": ("c->GetTilingData<Data>()->set_count(n); REFUSE(n > 4);", "", {"n": 5}, {}),
    "strides": (
        "if (c->GetInputStride(0) == nullptr) { REFUSE(n > 4); }",
        "",
        {"n": 5},
        {"n": 5, "strides": (1, 2)},
    ),
    "status that is not passed on": (
        "auto status = Fast(n); if (status == GRAPH_SUCCESS) { return status; } REFUSE(n > 8);",
        "graphStatus Fast(int64_t n) { if (n > 4) { return GRAPH_PARAM_INVALID; } return GRAPH_SUCCESS; }",
        {"n": 9},
        {"n": 5},
    ),
}


@pytest.mark.parametrize(("body", "helpers", "refused", "accepted"), IDIOMS.values(), ids=IDIOMS)
def test_a_check_is_followed_through(tmp_path, body, helpers, refused, accepted):
    enforcement = with_tiling(tmp_path, body, helpers)
    assert [predicted(enforcement, **each).status for each in (refused, accepted)] == [REFUSED, 0]


def test_a_refusal_keeps_its_own_line_where_the_caller_tests_for_success(tmp_path):
    body = "Checker checker{n, c}; { if (checker.Positive() == 0) { return 0; } return GRAPH_FAILED; }"
    check = predicted(with_tiling(tmp_path, body, BOUND), 0).check
    assert (check.holds, check.line) == ("n >= 1", 3)


def test_a_method_is_found_in_another_file_than_its_namesake(tmp_path):
    header = "struct Old { bool Fits(int64_t n); }; struct New { bool Fits(int64_t n); };"
    main = tiling("New tiler; REFUSE(!tiler.Fits(n));", "bool Old::Fits(int64_t n) { return n < 3; }")
    files = {"op_host/fold_tiling.h": header, "op_host/fold_tiling.cpp": f'#include "fold_tiling.h"\n{main}'}
    files["op_host/new.cpp"] = '#include "fold_tiling.h"\nbool New::Fits(int64_t n) { return n < 5; }'
    enforcement = recovered(tmp_path, files)
    assert [predicted(enforcement, n).status for n in (4, 5)] == [0, REFUSED]


@pytest.mark.parametrize("hands_over", [True, False])
def test_a_file_for_the_950_counts_for_another_chip_only_if_it_passes_the_call_on(tmp_path, hands_over):
    start = "if (!IsRegbaseSocVersion(c)) { return Older(c); }" * hands_over
    older = f"{REFUSE}\ngraphStatus Older(gert::TilingContext* c) {{ {ARGUMENTS} REFUSE(n == 2); return 0; }}"
    newer = tiling("REFUSE(n == 3);", "graphStatus Older(gert::TilingContext* c);", start)
    enforcement = recovered(tmp_path, {"op_host/fold_tiling.cpp": older, "op_host/fold_tiling_arch35.cpp": newer})
    assert [predicted(enforcement, n).status for n in (2, 3)] == [REFUSED if hands_over else 0, 0]


@pytest.mark.parametrize("headers", [("first.h", "second.h"), ("second.h", "first.h")])
def test_a_member_of_an_enum_class_does_not_hide_a_constant(tmp_path, headers):
    includes = '#include "first.h"\n#include "second.h"\n'
    files = {
        f"op_host/{headers[0]}": "enum class Method { PLAIN, SPLIT };",
        f"op_host/{headers[1]}": "namespace fold { constexpr int64_t SPLIT = 2; } using namespace fold;",
        "op_host/fold_tiling.cpp": includes + tiling("REFUSE(n != SPLIT);"),
    }
    enforcement = recovered(tmp_path, files)
    assert predicted(enforcement, n=2) != predicted(enforcement, n=1) == predicted(enforcement, n=3)


def test_a_config_that_is_changed_for_a_later_soc_stays_as_it_was_added(tmp_path):
    configs = """
        OpAICoreConfig config;
        this->AICore().AddConfig("ascend910b", config);
        config.Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT16});
        this->AICore().AddConfig("ascend310p", config);
    """
    definition = DEFINITION.replace('this->AICore().AddConfig("ascend910b");', configs)
    changed = recovered(tmp_path / "changed", {"op_host/fold_def.cpp": definition})
    assert predicted(changed) == predicted(recovered(tmp_path / "plain", {}))
