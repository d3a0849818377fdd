"""A C++ program on the toy toolkit. `record` also checks that the shim changes nothing that the program can see."""

import os
import signal
from functools import partial

import pytest

from aclprobe.acl.call import Call, Scalar, Tensor
from aclprobe.errors import InputError
from aclprobe.recorder import Recorder, build
from tests.recorder.conftest import HERE, outcome, summary
from tests.toy.toolkit import CLONE, COPY

OUTER = "aclnnOuter"


@pytest.fixture
def steps(record, vendor):
    return partial(record, vendor.program)


def test_each_distinct_call_is_kept_once_with_its_line(steps, recorder):
    steps("copy=2", "copy=4", "copy=2", "sync")
    first, _ = calls = recorder.calls()
    assert summary(calls) == [(COPY, 2, 2, 0), (COPY, 4, 1, 0)]
    assert first.call == Call(COPY, "A2", (Tensor((2,), "FLOAT", "ND"),) * 2)
    source = (HERE / "program.cpp").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "the line of the call" in text)
    assert first.where == f"{HERE}/program.cpp:{line}"
    assert (recorder.new_failures(), recorder.unknown_apis(), recorder.is_complete) == ([], {}, True)


def test_there_is_no_line_without_addr2line(steps, recorder, monkeypatch):
    steps("copy=2")
    monkeypatch.setenv("PATH", "")
    assert recorder.calls()[0].where is None


def test_every_kind_of_argument_is_read_from_registers_and_stack(steps, recorder):
    printed = steps("wide")
    assert printed[0].endswith("0.25 1 2 3 4 5 6 7 8.5 9 errno 34")
    tensors = (Tensor((2, 3), "BF16", "NCHW", (1, 2), 3, (9,)), None)
    handles = (tensors, Scalar(0.5, "FLOAT"), (Scalar(-3, "INT8"),), (-1, 1 << 40), (1.5,), (True, False))
    plain = ("均值", "INT64", True, -5, -6, -7, 1 << 63, 1 << 31, 0.25, 1, 2, 3, 4, 5, 6, 7, 8.5, 9)
    call = Call("aclnnWide", "A2", (*handles, *plain))
    assert [each.call for each in recorder.calls()] == [call, call.with_argument(3, None)]


def test_calls_that_cannot_be_read_are_forwarded_and_counted(steps, recorder):
    assert steps("odd", "odd").count("1048576 2.5 3 4 5 6 7 8 9 10") == 6
    assert recorder.unknown_apis() == dict.fromkeys(
        ["aclnnNoContract", "aclnnOtherHeader", "aclnnNoHeader", "Conv2D"], 2
    )
    assert recorder.calls() == []


def test_what_the_toolkit_lacks_stays_absent(steps):
    assert steps("absent") == ["01 01 01 10 " * 3 + "0"]


def test_dlsym_gives_the_function_of_the_library_that_was_asked(steps, recorder):
    assert steps("dlsym=2") == ["161002", "0"]
    assert summary(recorder.calls()) == [(CLONE, 2, 2, 161002)]


def test_the_message_is_recorded_and_the_program_still_gets_it(steps, recorder):
    printed = steps("copy=101", "message", "message", "copy=101", "message")
    assert printed == ["161002", "too long", "none", "161002", "too long"]
    (failure,) = recorder.new_failures()
    assert (failure.returned, failure.message) == (161002, "too long")
    steps("copy=101", "copy=102")
    assert summary(recorder.new_failures()) == [(COPY, 102, 1, 161002)]
    assert recorder.new_failures() == []


def test_a_failure_of_phase_2_belongs_to_its_call_and_inner_calls_are_left_out(steps, recorder):
    steps("outer=4", "outer=5")
    assert summary(recorder.calls()) == [(OUTER, 4, 1, 0), (OUTER, 5, 1, 561003)]
    assert [failure.message for failure in recorder.new_failures()] == ["no kernel"]


@pytest.mark.parametrize(
    ("words", "blamed"),
    [("copy=2 sync copy=3 sync copy=4 sync", [3]), ("copy=3 copy=2 sync", []), ("copy=3 odd sync", [])],
)
def test_a_kernel_fault_goes_to_a_call_only_if_it_ran_alone(steps, recorder, words, blamed):
    assert steps(*words.split(), TOY="device-fault")[-1] == "507035"
    assert summary(recorder.new_failures()) == [(COPY, length, 1, 507035) for length in blamed]


@pytest.mark.parametrize("step", ["by-hash", "by-bytes"])
def test_a_hit_of_the_executor_cache_counts_and_can_fail(steps, recorder, step):
    steps(*(f"{step}={length}" for length in (2, 4, 2, 2, 4, 4)))
    assert summary(recorder.calls()) == [(OUTER, 2, 3, 0), (OUTER, 4, 3, 361001)]


def test_each_run_of_a_repeatable_executor_counts(steps, recorder):
    steps("repeat=5")
    assert summary(recorder.calls()) == [(OUTER, 2, 5, 0)]


@pytest.mark.parametrize(("fault", "death"), [("early-crash", signal.SIGSEGV), ("crash", signal.SIGABRT)])
def test_a_crash_names_the_call(steps, recorder, fault, death):
    steps("copy=2", "copy=2", "sync", "copy=3", "sync", TOY=fault, status=-death)
    assert summary(recorder.calls()) == [(COPY, 2, 2, 0), (COPY, 3, 1, None)]


def test_a_killed_program_loses_nothing(steps, recorder):
    steps("many=3000", "kill", status=-signal.SIGKILL)  # more than one file holds
    calls = recorder.calls()
    assert summary(calls) == [(COPY, length, 1, 161002) for length in range(1000, 4000)]
    assert [each.call.args[0].shape[0] for each in calls] == list(range(3999, 999, -1))


def test_recording_goes_on_after_an_exception(steps, recorder):
    assert steps("outer=6", "outer=2") == ["thrown", "0"]
    assert summary(recorder.calls()) == [(OUTER, 2, 1, 0), (OUTER, 6, 1, 0)]


def test_a_call_from_the_top_of_a_small_stack(steps, recorder):
    steps("coroutine")
    assert summary(recorder.calls()) == [(COPY, 2, 1, 0)]


def test_threads_and_forked_processes_add_up(steps, recorder):
    steps("threads=500", "fork", "threads=500", "copy=60")
    assert summary(recorder.calls()) == [*((COPY, length, 120, 0) for length in range(50)), (COPY, 60, 2, 0)]


def test_a_lost_record_is_told_and_the_program_goes_on(steps, recorder):
    assert steps("no-files", "copy=2") == ["0"]
    assert not recorder.is_complete


def test_a_folder_is_used_again_with_no_compiler(steps, recorder, toy, vendor, monkeypatch):
    steps("copy=2")
    monkeypatch.setenv("CC", "no-such-compiler")
    folder = recorder.environment({})[build.FOLDER_VARIABLE]
    again = Recorder(toy.root, vendor.catalog, "A2", HERE / folder)
    outcome([vendor.program, "copy=4"], again.environment(os.environ))
    assert summary(again.calls()) == [(COPY, 4, 1, 0)]


def test_the_users_preloads_stay_and_an_outer_shim_goes(recorder, toy, vendor, tmp_path):
    inner = Recorder(toy.root, vendor.catalog, "A2", tmp_path / "inner")
    environment = inner.environment(recorder.environment({"LD_PRELOAD": "a.so b.so"}))
    assert environment["LD_PRELOAD"] == f"{tmp_path}/inner/{build.SHIM_NAME}:a.so:b.so"


def test_a_folder_that_the_linker_cannot_name_is_refused(toy, tmp_path):
    with pytest.raises(InputError, match="a:b"):
        Recorder(toy.root, toy.catalog, "A2", tmp_path / "a:b")
