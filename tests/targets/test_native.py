import shutil

import pytest

from aclprobe.acl.call import Call, Scalar, Tensor
from aclprobe.cases import CaseSource
from aclprobe.contract.judge import LEGAL
from aclprobe.contract.model import Param
from aclprobe.engine import open_runner
from aclprobe.results.trial import Case
from aclprobe.targets.native.toolkit import Toolkit
from aclprobe.triage.edits import reductions, variations
from tests.toy.toolkit import COPY, ECHO


def test_every_kind_of_argument_arrives_and_nothing_leaks(toy, switch):
    counts = switch()
    tensors = (Tensor((2, 3), "BF16", "NCL", (1, 2), 5), None)
    objects = (tensors, Scalar(1.5, "FLOAT"), (Scalar(-3, "INT8"),), (7, -8), (0.5,), (True, False))
    call = Call(ECHO, "A2", (*objects, "文本", "INT64", True, -(2**40), -5, -6, 2**63, 2**31, 0.25, 1e-300))
    with open_runner(toy.catalog, toy.root, timeout=6.5) as runner:
        echo, *_ = runner.run([Case(call, LEGAL), toy.case(5), toy.case(101)])
        runner.run([toy.case(6)], launch=False)
    assert echo.observed.message == (
        "[2,3,][1,2,]5:27:47 null 1.5 -3 [7,-8,][0.5,][1,0,] "
        "文本 9 1 -1099511627776 -5 -6 9223372036854775808 2147483648 0.25 1e-300"
    )
    left = {"objects": 0, "executors": 0, "blocks": 0}
    assert counts() == [{"device": 0, **left, "launches": 1, "kernel_timeout": 7, "cache_off": 1, "torch": 0}]


def test_each_failure_gets_its_own_log_lines(toy, switch):
    switch("refuse plog")
    with open_runner(toy.catalog, toy.root) as runner:
        trials = runner.run([toy.case(3), toy.case(4), toy.case(7)])
    assert [trial.observed.log for trial in trials] == [
        ("[ERROR] OP cannot tile 3",),
        (),
        ("[ERROR] OP cannot tile 7",),
    ]


@pytest.mark.parametrize(
    ("lines", "release"),
    [
        (b"timestamp=1\r\nVersion=7.3.0.1\r\n", "7.3.0.1"),
        (b"Version=7.6.0.1.220\r\nversion_dir=8.0.0\r\n", "8.0.0"),
        (b"Version=7.5.0.1\nversion_dir=8.0.RC3\n", "8.0.RC3"),
        (b"version_dir=cann\nVersion=9.1.0\n", "9.1.0"),
    ],
)
def test_a_toolkit_that_cannot_be_asked_for_its_release_is_read(toy, switch, tmp_path, lines, release):
    switch()
    root = shutil.copytree(toy.root, tmp_path / "toolkit")
    (root / "opp").mkdir()
    (root / "opp/version.info").write_bytes(lines)
    with open_runner(toy.catalog, root) as runner:
        assert runner.inventory.toolkit_version == release


def test_a_call_that_cannot_be_made_is_not_taken_for_a_lack_of_memory(toy, switch):
    counts = switch()
    good = Call(ECHO, "A2", ((), Scalar(1, "INT8"), (Scalar(1, "INT8"),), (), (), (), "", "INT64", True, *[0] * 7))
    changes = [(1, Scalar(1, "INT4")), (2, (Scalar(1, "INT8"), Scalar(1, "COMPLEX32"))), (11, 128), (12, -1)]
    with open_runner(toy.catalog, toy.root) as runner:
        trials = runner.run([Case(good.with_argument(*change), LEGAL) for change in changes])
    assert {(trial.symptom, trial.observed.trouble) for trial in trials} == {(None, "argument-not-made")}
    assert [trial.observed.message for trial in trials[1:]] == [
        "no such scalar",
        "128 does not fit into int8_t",
        "-1 does not fit into uint64_t",
    ]
    assert counts()[0]["objects"] == 0


@pytest.mark.parametrize("api", ["aclnnAdds", "aclnnInplaceFillScalar", "aclnnForeachAddScalarList"])
def test_no_case_has_a_scalar_that_a_toolkit_cannot_make(catalog, api):
    cases = filter(None, map(CaseSource(catalog, api, "A2", 0).case, range(400)))
    members = (m for case in cases for arg in case.call.args for m in (arg if type(arg) is tuple else (arg,)))
    dtypes = {member.dtype for member in members if type(member) is Scalar}
    assert len(dtypes) > 3 and not dtypes & {"COMPLEX32", "INT4", "UINT1"}


def test_triage_keeps_an_integer_inside_its_c_type():
    params = [Param(kind, kind) for kind in ("uint64", "int8", "int32")]
    call = Call(ECHO, "A2", (0, -128, 2**31 - 1))
    edits = [*variations(call, params), *reductions(call, params)]
    values = [[edit[position] for edit in edits if position in edit] for position in range(3)]
    assert (min(values[0]), min(values[1]), max(values[1]), max(values[2])) == (0, -127, 2, 2**31 - 2)


def test_a_list_member_that_cannot_be_made_is_not_passed_as_null(toy, switch):
    counts = switch()
    tensors = (Tensor((2,), "FLOAT", "ND"), Tensor((2**62,) * 3, "FLOAT", "ND"))
    rest = (Scalar(1.5, "FLOAT"), (Scalar(1, "INT8"),), (), (), (), "", "INT64", True, 0, 0, 0, 0, 0.0, 0.0)
    with open_runner(toy.catalog, toy.root) as runner:
        (trial,) = runner.run([Case(Call(ECHO, "A2", (tensors, *rest)), LEGAL)])
    assert (trial.symptom, trial.observed.phase1, counts()[0]["objects"]) == (None, None, 0)


def test_headers_are_searched_and_not_derived(toy, tmp_path):
    root = shutil.copytree(toy.root, tmp_path / "toolkit")
    (root / "include/aclnnop").mkdir(parents=True)
    (root / "include/aclnnop/odd_name.h").write_text(
        "// aclnnStatus aclnnToyCopyGetWorkspaceSize(int old, uint64_t* w, aclOpExecutor** e);\n"
        "API aclnnStatus aclnnToyCopyGetWorkspaceSize(const aclTensor *x, /* in, */ int,\n"
        " char*, uint64_t* w, aclOpExecutor** e);"
    )
    declared = Toolkit(root).declaration(COPY, str(root / "lib64/libopapi_math.so"))
    assert (declared.header, declared.kinds) == ("aclnnop/odd_name.h", ("tensor", "int32", "string"))
