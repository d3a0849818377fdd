import json

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.cases import CaseSource
from aclprobe.contract.call_json import call_to_json
from aclprobe.errors import InputError
from aclprobe.explain import explain, explain_text
from tests.cli.running import aclprobe


def variance(dtype=np.float32, out_shape=(4,), **options):
    x, out = np.zeros((4, 6), dtype), np.zeros(out_shape, np.float32)
    return explain("aclnnVar", self=x, dim=[1], unbiased=True, keepdim=False, out=out, **options)


def test_a_dtype_that_another_chip_allows():
    answer = variance(ml_dtypes.bfloat16, soc="Ascend910A")
    assert (answer.verdict, answer.status, answer.params, answer.blame) == ("illegal", 161002, ["self"], "caller")
    (breach,) = answer.breaches
    assert breach.given == ("self.dtype = BF16",) and breach.other_socs == ("A2", "A3", "A5")
    assert answer.changes == ("self",) and answer.nearest.args[0].dtype == "FLOAT16"


def test_the_right_shape_is_worked_out():
    answer = variance(out_shape=(6,))
    assert answer.params[0] == "out" and answer.breaches[0].allowed == "out.shape == [4]"


@pytest.mark.parametrize(
    ("returned", "blame"), [(None, None), (561103, "library"), (561003, "installation"), (207001, "machine")]
)
def test_whose_fault_a_failed_legal_call_is(returned, blame):
    answer = variance(returned=returned)
    assert (answer.verdict, answer.status, answer.blame) == ("legal", 0, blame)


def test_torch_meta_tensors_of_any_size():
    torch = pytest.importorskip("torch")
    x = torch.empty(2**20, 2**12, dtype=torch.bfloat16, device="meta")
    assert explain("aclnnCumsum", x.T, 1, torch.bfloat16, torch.empty_like(x.T)).verdict == "legal"
    answer = explain("aclnnCumsum", x, 2, torch.bfloat16, x)
    assert (answer.params[0], answer.changes) == ("dim", ("dim",))


def test_python_mistakes_are_named():
    with pytest.raises(InputError, match="no parameter 'kepdim'; did you mean keepdim"):
        explain("aclnnVar", kepdim=True)
    with pytest.raises(InputError, match=r"also needs unbiased, keepdim$"):
        explain("aclnnVar", np.zeros(1))


@given(st.sampled_from(["aclnnAdd", "aclnnRepeat", "aclnnCat", "aclnnVarMean"]), st.integers(0, 500))
def test_the_nearest_call_is_legal(catalog, api, index):
    case = CaseSource(catalog, api, "A2", 0).case(index)
    answer = explain(json.loads(call_to_json(case.call)), catalog=catalog)
    assert answer.verdict == case.judgement.verdict
    if answer.verdict == "illegal":
        assert catalog.judge(answer.nearest).verdict == "legal"


def test_each_bad_line_gets_its_own_answer(catalog):
    good = json.dumps({"api": "aclnnAbs", "args": [{"shape": [2], "dtype": name} for name in ("bf16", "BFloat16")]})
    text = "\r\n".join(["{", good, "", good.replace("Abs", "Abz"), "[" * 100_000, "7", good])
    answers = list(explain_text(text, catalog))
    assert [(a.line, a.verdict) for a in answers] == [
        (1, "error"),
        (2, "legal"),
        (4, "error"),
        (5, "error"),
        (6, "error"),
        (7, "legal"),
    ]
    assert "did you mean aclnnAbs" in answers[2].error


CALL = {"api": "ACLNNABS", "args": [{"shape": [2], "dtype": "float"}] * 2}


@pytest.mark.parametrize(
    "text", [json.dumps(CALL, indent=2), json.dumps([CALL]), f"```\n# mine\n{json.dumps(CALL)},\n```"]
)
def test_a_call_as_people_paste_it(catalog, text):
    assert [(answer.api, answer.verdict) for answer in explain_text(text, catalog)] == [("aclnnAbs", "legal")]


def test_the_real_reports_name_their_parameter(shared):
    path = shared / "yardsticks/reported-calls.jsonl"
    ran = aclprobe("explain", path, "--json")
    pairs = zip(map(json.loads, path.read_text().splitlines()), map(json.loads, ran.stdout.splitlines()), strict=True)
    assert ran.returncode == 0
    for report, answer in pairs:
        assert answer["verdict"] == "illegal" and report["param"] in answer["params"]


def test_text_that_is_neither_calls_nor_a_log():
    ran = aclprobe("explain", "-", input="hello\n")
    assert ran.returncode == 2 and "neither calls" in ran.stderr


@pytest.mark.parametrize(("returned", "gaps"), [(161001, ()), (561103, ("other-status",)), (0, ("other-status",))])
def test_a_status_other_than_the_promised_one_is_noted(returned, gaps):
    answer = explain("aclnnAbs", None, {"shape": [1], "dtype": "FLOAT"}, returned=returned)
    assert (answer.blame, answer.gaps) == ("caller", gaps)


def test_a_scalar_without_one_value_is_bad_input():
    x = np.zeros(2, np.float32)
    with pytest.raises(InputError, match="alpha: its value"):
        explain("aclnnAdd", x, x, x, x)


def test_pythons_float_is_a_double():
    assert explain("aclnnCast", np.zeros(2, np.float32), float, np.zeros(2)).verdict == "legal"
