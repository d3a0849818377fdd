import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from aclprobe.acl.call import Call, Tensor
from aclprobe.catalog.enforced_bundle import EnforcedBundle, encode_repository
from aclprobe.contract.enforced import UNKNOWN, EnforcedRule, Enforcement
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import Contract, Param, Rule
from aclprobe.contract.prediction import Predictor
from aclprobe.errors import InputError

PARAMS = (Param("x", "tensor"), Param("n", "int64"))
PAGE = Contract(
    "aclnnSample",
    PARAMS,
    ("A2", "A5"),
    (Rule("x is not None", 161001), Rule("x.dtype == FLOAT", 161002), Rule("x.rank <= 4", 161002), Rule("n > 0")),
)
NULL = EnforcedRule("x is not None", 161001, "a.cpp", 1, ("x.null",))
EMPTY = EnforcedRule("x.numel != 0", 0, "a.cpp", 2, ("x.shape",))
DTYPES = EnforcedRule("x.dtype in (FLOAT, BF16)", 161002, "a.cpp", 3, ("x.dtype",))
LIMIT = EnforcedRule("n < 100", 561002, "b.cpp", 4, ("n.value",), ("x.rank == 1",), stage="tiling", socs=("A2",))
OPAQUE = EnforcedRule(None, 561002, "b.cpp", 5, ("x.shape", "n.value"), may_fail_if="n != 5", stage="tiling")
SOURCE = Enforcement(
    "aclnnSample",
    "ops",
    (("x", "tensor"), ("n", "int64")),
    ("A2", "A5", "310P"),
    (NULL, EMPTY, DTYPES, LIMIT, OPAQUE),
    ("A2", "A5"),
)
TRUTHS = {"n == 1": True, "x.rank == 1": True, "n > 1": False, "x.shape[3] > 0": None}  # of the default call


def predict(shape=(2,), dtype="FLOAT", n=1, soc="A2", page=PAGE, source=SOURCE):
    judge = Judge(page, soc)
    call = Call(page.api, soc, (None if shape is None else Tensor(shape, dtype, "ND"), n))
    prediction = Predictor(judge, source)(call, judge(call))
    return prediction.status, prediction.basis, prediction.check


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({}, (0, "source", None)),
        ({"shape": None}, (161001, "source", NULL)),
        ({"dtype": "INT8"}, (161002, "source", DTYPES)),
        ({"dtype": "BF16"}, (0, "source", None)),  # only the page forbids it
        ({"n": 100}, (561002, "source", LIMIT)),  # only the library refuses it
        ({"n": 100, "shape": (2, 2)}, (0, "source", None)),
        ({"n": 100, "soc": "A5"}, (0, "source", None)),
        ({"dtype": "INT8", "shape": (0,)}, (0, "source", None)),  # it returns early
        ({"shape": (1,) * 5}, (561002, "page", OPAQUE)),  # the promise stands in
        ({"shape": (1,) * 5, "n": 5}, (0, "source", None)),  # that check cannot fail here
        ({"soc": "310P"}, (None, "page", None)),
        ({"soc": "310P", "dtype": "INT8"}, (161002, "source", DTYPES)),
        ({"soc": "310P", "source": replace(SOURCE, supported=("310P",))}, (0, "source", None)),
        ({"soc": "310P", "source": replace(SOURCE, supported=("A5",))}, (0, "source", None)),  # kernels ship elsewhere
        ({"soc": "310P", "source": replace(SOURCE, rules=(replace(DTYPES, socs=("310P",)),))}, (0, "source", None)),
        ({"source": None}, (0, "page", None)),
        ({"source": None, "dtype": "BF16"}, (161002, "page", None)),
        ({"source": None, "n": 0}, (161002, "page", None)),
        ({"dtype": "BF16", "page": replace(PAGE, confirmed=("FLOAT == x.dtype",))}, (161002, "confirmed", None)),
        ({"page": replace(PAGE, rules=(Rule("n > 1", 161002, origin="user"),)), "n": 0}, (161002, "confirmed", None)),
    ],
)
def test_the_source_decides_where_it_was_understood(call, expected):
    assert predict(**call) == expected


def test_a_check_that_reads_everything_does_not_revive_a_rule_that_the_library_has_its_own_version_of():
    catch_all = EnforcedRule(None, 161002, "a.cpp", 9, ("x", "n"), may_fail_if=UNKNOWN)
    assert predict(dtype="BF16", source=replace(SOURCE, rules=(DTYPES, catch_all)))[0] == 0
    assert predict(dtype="BF16", source=replace(SOURCE, rules=(catch_all,)))[0] == 161002


def test_a_check_of_one_argument_does_not_stand_for_a_relation_between_two():
    page = replace(PAGE, rules=(Rule("x.shape[0] == n", 161002),))
    of_x = EnforcedRule(None, 161002, "a.cpp", 9, ("x.shape",), may_fail_if=UNKNOWN)
    assert predict(page=page, source=replace(SOURCE, rules=(of_x,)))[0] == 0
    assert predict(page=page, source=replace(SOURCE, rules=(replace(of_x, reads=("x.shape", "n.value")),)))[0] == 161002


def test_another_page_may_rename_the_parameters_but_not_change_the_prototype():
    renamed = SOURCE.for_params((Param("n", "tensor"), Param("x", "int32")))
    limit = renamed.rules[3]
    assert (limit.holds, limit.path, limit.params) == ("x < 100", ("n.rank == 1",), ("x",))
    assert SOURCE.for_params(PARAMS[:1]) is None
    assert SOURCE.for_params(PARAMS[::-1]) is None


def test_the_bundle_is_the_same_whichever_process_recovered_an_api():
    assert encode_repository("ops", None, [pickle.loads(pickle.dumps(SOURCE))]) == encode_repository(
        "ops", None, [SOURCE]
    )


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_the_bundle_gives_back_what_was_written(tmp_path, line_end):
    written = [replace(SOURCE, api=api, commit="abc") for api in ("aclnnSampleV2", "aclnnSample")]
    (tmp_path / "ops.txt").write_bytes(encode_repository("ops", "abc", written).replace(b"\n", line_end))
    bundle = EnforcedBundle(tmp_path)
    assert [bundle.enforcement(each.api) for each in written] == written
    assert bundle.enforcement("aclnnOther") is None


def test_a_check_is_compiled_only_when_a_call_reaches_it():
    unreadable = EnforcedRule("n <", 561002, "b.cpp", 6, ("n.value",), ("n > 1", "x.rank == 1"))
    source = replace(SOURCE, rules=(unreadable,))
    assert predict(n=2, shape=(2, 2), source=source) == (0, "source", None)
    with pytest.raises(InputError):
        predict(n=2, source=source)


@given(st.lists(st.tuples(st.lists(st.sampled_from(list(TRUTHS)), max_size=3), st.sampled_from(list(TRUTHS)))))
def test_the_first_check_that_is_reached_and_fails_decides(drawn):
    checks = [EnforcedRule(holds, 161002, "a.cpp", line, path=tuple(path)) for line, (path, holds) in enumerate(drawn)]
    failing = (check for check in checks if all(map(TRUTHS.get, check.path)) and TRUTHS[check.holds] is False)
    assert predict(source=replace(SOURCE, rules=tuple(checks)))[2] == next(failing, None)
