import pytest

from aclprobe.acl.call import Call, Tensor
from aclprobe.explain import Answer, Breach
from aclprobe.recorder import RecordedCall
from aclprobe.trace.fallbacks import Fallbacks
from aclprobe.trace.judging import TraceJudge
from aclprobe.trace.program import workload_name
from aclprobe.trace.way_out import deciding_rule, other_dtype


def softmax(dtype, soc, rows=2, returned=0, where="a.py:1", message=None):
    tensor = Tensor((rows, 6, 4), dtype, "NCL")
    return RecordedCall(Call("aclnnSoftmax", soc, (tensor, -1, tensor)), rows, returned, where, message)


@pytest.mark.parametrize(
    ("dtype", "returned", "message", "on_reference", "on_toolkit"),
    [
        ("FLOAT", 0, None, None, None),
        ("BF16", 0, None, "refused", "page-only"),
        ("BF16", 161002, None, "refused", "refused"),
        ("BF16", 561003, None, "refused", "refused"),
        ("FLOAT", 561003, None, "not-computed", "failed"),
        ("FLOAT", 561000, None, "not-computed", "refused"),
        ("FLOAT", 207001, None, "not-computed", "failed"),
        ("FLOAT", 507035, None, "not-computed", "refused"),
        ("FLOAT", 561103, None, "refused", "refused"),
        ("FLOAT", 561103, "Parse dynamic kernel config fail.", "refused", "failed"),
        ("FLOAT", None, None, "failed", "failed"),
    ],
)
def test_a_real_status_wins_over_the_prediction(catalog, dtype, returned, message, on_reference, on_toolkit):
    recorded = softmax(dtype, "310P", returned=returned, message=message)
    for on_cpu, kind in ((True, on_reference), (False, on_toolkit)):
        judge = TraceJudge(catalog, on_cpu=on_cpu)
        assert [finding.kind for finding in judge.findings([judge.as_it_ran(recorded)])] == [kind] * bool(kind)


def test_calls_that_another_chip_refuses_alike_are_one_finding_with_a_way_out(catalog):
    judge = TraceJudge(catalog, on_cpu=False)
    recorded = [softmax("BF16", "A2"), softmax("BF16", "A2", 5, where="b.py:2"), softmax("FLOAT", "A2")]
    [finding] = judge.findings(judge.on_other_chip(each, "310P") for each in recorded)
    assert (finding.soc, finding.calls, [site.where for site in finding.sites]) == ("310P", 7, ["b.py:2", "a.py:1"])
    assert (finding.rule.given, finding.way_out) == (("self.dtype = BF16",), "use FLOAT16 in place of BF16")
    assert "A2" in finding.accepted_on and "310P" not in finding.accepted_on


def test_the_way_out_changes_a_dtype_argument_too(catalog):
    call = Call(
        "aclnnReduceSum", "310P", (Tensor((2, 3), "BF16", "ND"), (0,), True, "BF16", Tensor((1, 3), "BF16", "ND"))
    )
    assert other_dtype(call, catalog) == "use FLOAT16 in place of BF16"


def test_a_check_that_refuses_every_call_is_not_shown_as_a_rule():
    assert deciding_rule(Answer("unspecified", None, [], [], basis="source", check=Breach("False", ()))) is None


def test_a_fallback_s_warning_is_found_wherever_the_output_is_cut():
    output = (
        b"CAUTION: The operator 'aten::a.out' will fall back to run on the CPU.\n"
        b"CAUTION: The operator aten::b_ has no kernel. It will fallback to run on the CPU\n"
        b"kernel [c.out] is not supported by NPU\n"
        b"Warning: e.out is not supported by NPU yet, so it is running on CPU.\n"
        b"CAUTION: The operator aten::d is slow.\nSomething else may fall back to run on the CPU.\n"
    )
    for cut in range(len(output)):
        fallbacks = Fallbacks()
        fallbacks.read(output[:cut])
        fallbacks.read(output[cut:])
        assert fallbacks.operators == {"aten::a.out", "aten::b_", "c.out", "e.out"}


def test_a_workload_s_name_has_no_secret():
    assert workload_name(["/usr/bin/python", "-u", __file__, "--token", "x"]) == "python test_judging.py"
    assert workload_name(["python", "-m", "pytest", __file__]) == "python -m pytest"
    assert workload_name(["./serve", "--token", "x"]) == "serve"
