import os

import pytest
from msgspec.structs import replace

from aclprobe.contract.trial import Symptom
from aclprobe.engine import open_runner
from aclprobe.errors import TargetError
from tests.toy.toolkit import TORCH_COPY


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [
        ("early-crash", Symptom("crash", "phase1")),
        ("crash", Symptom("crash", "sync")),
        ("hang", Symptom("hang", "sync")),
        ("device-fault", Symptom("late-error", "sync", 507035)),
        ("refuse", Symptom("legal-refused", "phase1", 561103)),
        ("tail", Symptom("wrong-result", "result")),
        ("overrun", Symptom("out-of-bounds-write", "result")),
        ("clobber", Symptom("input-modified", "result")),
    ],
)
def test_a_fault_costs_its_own_case_and_no_other(toy, switch, fault, symptom):
    switch(fault)
    with open_runner(toy.catalog, toy.root, timeout=1.5) as runner:
        trials = runner.run([toy.case(length) for length in (2, 3, 4, 5, 7, 8)])
    assert [trial.symptom for trial in trials] == [None, symptom, None, None, symptom, None]
    assert trials[-1].observed.compared


@pytest.mark.parametrize(("fault", "trouble"), [("greedy", "above-memory-cap"), ("no-memory", "out-of-memory")])
def test_too_little_memory_is_no_finding(toy, switch, fault, trouble):
    counts = switch(fault)
    with open_runner(toy.catalog, toy.root) as runner:
        trials = runner.run([toy.case(3), toy.case(4)])
    assert [(trial.symptom, trial.observed.trouble) for trial in trials] == [(None, trouble), (None, None)]
    assert (counts()[0]["executors"], counts()[0]["launches"]) == (0, 1)


def test_two_runs_that_differ_within_tolerance_are_nondeterministic(toy, switch):
    switch("unsteady")
    case = toy.case(3)
    case = replace(case, call=case.call.with_argument(0, replace(case.call.args[0], data=(1.0, 2.0, 3.0))))
    with open_runner(toy.catalog, toy.root) as runner:
        (trial,) = runner.run([replace(case, twin=case.call)])
    assert trial.symptom == Symptom("nondeterministic", "result")


def test_torch_goldens_come_from_another_process(toy, switch):
    pytest.importorskip("torch")
    counts = switch("tail")
    with open_runner(toy.catalog, toy.root) as runner:
        good, bad = runner.run([toy.case(4, TORCH_COPY, strides=(3,)), toy.case(7, TORCH_COPY)], keep_values=True)
    assert good.observed.compared and good.symptom is None
    assert (bad.observed.mismatch.first, bad.observed.mismatch.unwritten) == (6, 1)
    assert bad.expectations[0].values == bad.case.call.args[0].data
    assert counts()[0]["torch"] == 0


def test_saved_values_replace_the_definitions(toy, switch):
    switch()
    with open_runner(toy.catalog, toy.root) as runner:
        (kept,) = runner.run([toy.case(2)], keep_values=True)
        wrong = replace(kept.expectations[0], values=(1e9, "nan"))
        trials = runner.run([replace(kept.case, expectations=saved) for saved in (kept.expectations, (wrong,))])
    assert [trial.symptom for trial in trials] == [None, Symptom("wrong-result", "result")]


def test_a_device_that_never_opens_is_skipped(toy, switch):
    counts = switch("alarm0")
    with open_runner(toy.catalog, toy.root, timeout=0.7) as runner:
        runner.run([toy.case(2)], launch=False)
    assert [process["device"] for process in counts()] == [1]


def test_a_case_that_sickens_a_device_is_tried_on_no_other(toy, switch, tmp_path):
    switch("poison")
    with open_runner(toy.catalog, toy.root) as runner:
        trials = runner.run([toy.case(2), toy.case(77), toy.case(4)])
    assert [(trial.symptom, trial.observed.trouble) for trial in trials] == [
        (None, None),
        (None, "sick-device"),
        (None, None),
    ]
    assert [path.name for path in tmp_path.glob("*.broken*")] == ["ledger.broken0"]


def fake_npu_smi(folder, monkeypatch, healths, busy):
    rows = [f"| {n} 910B3 | {health} | 90 |\n| 0 | 0000:C{n}:00.0 | 0 |" for n, health in enumerate(healths)]
    rows += ["| NPU Chip | Process id | Process name |", *(f"| {n} 0 | 77 | python |" for n in busy)]
    (folder / "npu-smi").write_text("#!/bin/sh\ncat <<END\n" + "\n".join(rows) + "\nEND\n")
    (folder / "npu-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_only_a_healthy_idle_device_is_taken(toy, switch, tmp_path, monkeypatch):
    counts = switch()
    fake_npu_smi(tmp_path, monkeypatch, ["Alarm", "OK", "OK"], busy=[1])
    with open_runner(toy.catalog, toy.root) as runner:
        runner.run([toy.case(2)])
    assert [process["device"] for process in counts()] == [2]
    fake_npu_smi(tmp_path, monkeypatch, ["OK"] * 3, busy=[0, 1, 2])
    with pytest.raises(TargetError, match="name it with --devices"), open_runner(toy.catalog, toy.root):
        pass
