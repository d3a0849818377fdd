"""Probes are built and run against faulty operators on the specimen's runtime."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from aclprobe.acl.call import Call
from aclprobe.acl.storage import dense_tensor
from aclprobe.contract.model import Param
from aclprobe.reports.issue import issue_text
from aclprobe.reports.probe import probe_of
from aclprobe.reports.probe.calls import can_launch
from aclprobe.reports.subject import ReportContext
from aclprobe.results.finding import Finding
from tests.reports import samples
from tests.reports.samples import FINDINGS, result, summary

LISTS = """
struct aclTensorList; struct aclScalarList; struct aclFloatArray; struct aclBoolArray;
extern "C" aclTensorList* aclCreateTensorList(const aclTensor* const*, uint64_t);
extern "C" aclScalarList* aclCreateScalarList(const aclScalar* const*, uint64_t);
extern "C" aclFloatArray* aclCreateFloatArray(const float*, uint64_t);
extern "C" aclBoolArray* aclCreateBoolArray(const bool*, uint64_t);
"""


def subject_of(found, **fields):
    return ReportContext(result(found, **fields), "en").subjects[found.id]


@pytest.fixture(scope="module")
def toolkit(shared, tmp_path_factory):
    if not shutil.which("g++"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs g++")
    root = tmp_path_factory.mktemp("toolkit")
    subprocess.run([shared / "specimen/build", root, Path(__file__).with_name("faulty_operators.cpp")], check=True)
    with (root / "include/aclnn/acl_meta.h").open("a") as header:
        header.write(LISTS)
    (root / "include/aclnnop/aclnn_echo_once.h").unlink()  # so that a probe has to declare it
    return root


@pytest.fixture
def built(toolkit, tmp_path):
    """Builds a finding's probe with its own build line, and returns a way to run it under a fault."""

    def build(found, **fields):
        probe = probe_of(subject_of(found, **fields))
        (tmp_path / "probe.cpp").write_text(probe.source, encoding="utf-8")
        environment = {**os.environ, "ASCEND_HOME_PATH": str(toolkit), "LD_LIBRARY_PATH": str(toolkit / "lib64")}
        command = f"{probe.build.command} -Wall -Wextra -Werror"
        subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=True)

        def run(fault="", **more):
            variables = environment | {"FAULT": fault} | more
            return subprocess.run([tmp_path / "probe"], env=variables, capture_output=True, text=True, timeout=60)

        return run

    return build


@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("crash", ["crash", "exit", "hang", "device", "refuse"]),
        ("late", ["late", "accept", "status"]),
        ("accept", ["accept", "status"]),
        ("flaky", ["flaky"]),
        ("twin", ["value"]),
        ("vary", ["vary"]),
        ("overrun", ["overrun", "gap", "modify"]),
    ],
)
def test_a_probe_exits_1_with_the_fault_0_without_and_2_if_its_control_fails(built, name, faults):
    run = built(FINDINGS[name])
    assert {fault: run(fault).returncode for fault in faults} == dict.fromkeys(faults, 1)
    assert run().returncode == 0
    assert run("control").returncode == 2
    assert run(PROBE_DEV="7").returncode == 2
    assert run(PROBE_DEV="1").returncode == 0
    if name in ("crash", "late", "accept", "twin", "overrun"):
        subject = subject_of(FINDINGS[name])
        assert run(faults[0]).stdout in issue_text(subject, probe_of(subject))


@pytest.mark.parametrize(("soc", "statuses"), [("A2", [0, 0, 0, 1]), ("A5", [0, 0, 1, 1])])
def test_a_probe_allows_writes_into_the_padding_of_its_chip(built, soc, statuses):
    found = FINDINGS["overrun"]
    run = built(replace(found, rows=tuple(replace(row, call=replace(row.call, soc=soc)) for row in found.rows)))
    assert [run(fault).returncode for fault in ("rounded", "input-padding", "padding", "overrun")] == statuses


def test_large_data_builds_and_is_attached_and_not_pasted(built):
    found = samples.wrong_result(100_000)
    run = built(found, settings={})
    assert (run("value").returncode, run().returncode) == (1, 0)
    assert len(issue_text(subject_of(found), probe_of(subject_of(found)))) < 10_000


def test_every_kind_of_argument_and_of_value_arrives_intact(built):
    run = built(samples.every_kind())
    assert run().returncode == 0
    for member in range(9):
        spoiled = run(str(member))
        assert spoiled.returncode == 1
        assert f"to[{member}][2]=" in spoiled.stdout


def test_a_prototype_probe_compares_the_header_with_the_page(built):
    fields = {"severity": "fault", "params": ("times",), "soc": "A2", "expected": "int32_t", "observed": "int64_t"}
    found = Finding(id="p", api="aclnnEcho", kind="prototype-mismatch", **fields)
    x, _, y = samples.ECHO.params
    narrower = replace(samples.ECHO, params=(x, Param("times", "int32"), y))
    assert built(found, contracts={"aclnnEcho": narrower})().returncode == 1
    assert built(found)().returncode == 0


def test_a_parameter_error_ends_a_fault_where_the_page_promises_an_internal_status():
    found = FINDINGS["late"]
    found = replace(found, rows=(replace(found.rows[0], promised=(561103,)), *found.rows[1:]))
    assert "Refuse, {561103, 161001, 161002}" in probe_of(subject_of(found)).source


def test_an_unspecified_call_may_be_refused_or_run():
    assert '{"A failing", call_a, Either, {}}' in probe_of(subject_of(FINDINGS["open"])).source


def test_a_probe_that_cannot_judge_the_values_says_so():
    found = samples.wrong_result()
    assert not probe_of(subject_of(found)).blind
    row = found.rows[0]
    in_range = replace(row.observed.mismatch, actual=3.0, reason="the mean is off")
    for blind in (replace(row, expectations=()), replace(row, observed=samples.ran(mismatch=in_range))):
        subject = subject_of(replace(found, rows=(blind,)))
        assert probe_of(subject).blind
        assert "cannot judge" in issue_text(subject, probe_of(subject))


def test_a_probe_has_only_the_helpers_that_it_needs():
    source = probe_of(subject_of(FINDINGS["status"])).source
    assert not any(helper in source for helper in ("check_guards", "expect(", "narrow_float", "auto list"))


@pytest.mark.parametrize(
    ("library", "flags"),
    [
        (None, "-I$T/include -L$T/lib64 -lascendcl -lnnopbase -lopapi"),
        ("aarch64-linux/lib64/libopapi_math.so", "-I$T/include -L$T/lib64 -lascendcl -lnnopbase -lopapi_math"),
        ("lib64/libopapi_nn.so", "-I$T/include -L$T/lib64 -lascendcl -lnnopbase -lopapi_nn -lopapi_math"),
        (
            "opp/vendors/acme/op_api/lib/libcust_opapi.so",
            "-I$T/opp/vendors/acme/op_api/include -I$T/include -I$T/include/aclnnop"
            " -L$T/opp/vendors/acme/op_api/lib -L$T/lib64 -lascendcl -lnnopbase -lcust_opapi -lopapi_math",
        ),
        (
            "/home/account1/vendors/acme/op_api/lib/libcust_opapi.so",
            "-I$VENDOR/op_api/include -I$T/include -I$T/include/aclnnop -L$VENDOR/op_api/lib -L$T/lib64"
            " -lascendcl -lnnopbase -lcust_opapi -lopapi_math",
        ),
    ],
)
def test_the_build_line_names_the_library_that_supplied_the_symbol(library, flags):
    build = probe_of(subject_of(FINDINGS["status"], apis=[summary(library=library)])).build
    assert build.command == f"g++ -std=c++17 probe.cpp -o probe {flags}".replace("$T", "$ASCEND_HOME_PATH")


def test_a_custom_package_on_an_older_toolkit_links_its_one_library():
    apis = [summary(library="opp/vendors/acme/op_api/lib/libcust_opapi.so")]
    older = replace(samples.NATIVE, split_libraries=False)
    build = probe_of(subject_of(FINDINGS["status"], apis=apis, environment=older)).build
    assert build.command.endswith(" -lcust_opapi -lopapi")


def test_a_probe_launches_no_tensor_that_the_check_could_not_lay_out():
    calls = [Call("aclnnAny", "A2", (dense_tensor((32, 7), dtype, "FRACTAL_NZ"),)) for dtype in ("INT4", "UINT1")]
    assert [can_launch(call) for call in calls] == [True, False]
