from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from aclprobe.campaign import check
from aclprobe.cases import CaseSource
from aclprobe.catalog import Catalog, Sources
from aclprobe.contract.call_json import call_to_json
from aclprobe.engine import open_runner
from aclprobe.engine.processes.host import Host
from aclprobe.engine.processes.supervisor import WorkerSupervisor
from aclprobe.engine.protocol import Batch, Setup
from aclprobe.engine.scheduling.pool import Pool
from aclprobe.engine.scheduling.providers import LocalProvider
from aclprobe.results.trial import Case, Symptom
from aclprobe.targets.base import TargetSpec
from tests.cli.running import aclprobe
from tests.toy.toolkit import COPY, TORCH_COPY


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


def test_writes_into_the_padding_pass_the_check_and_the_doctor(toy, switch, tmp_path):
    switch("padding")
    with open_runner(toy.catalog, toy.root) as runner:
        trials = runner.run([toy.case(length) for length in (0, 1, 7, 8, 9)])
    assert [(trial.symptom, trial.observed.compared) for trial in trials] == [(None, True)] * 5
    assert aclprobe("doctor", *toy.flags).returncode == 0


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


def test_two_runs_may_differ_where_the_page_promises_nothing(toy, switch):
    switch("unsteady")
    contract = replace(toy.catalog.contract(COPY), deterministic=False)
    case = toy.case(3)
    with open_runner(Catalog(replace(toy.catalog.sources, contracts=(), saved=(contract,))), toy.root) as runner:
        (trial,) = runner.run([replace(case, twin=case.call)])
        assert (trial.symptom, runner.calls) == (None, 1)


def test_a_data_maker_that_fails_on_a_legal_call_is_named(toy, switch, tmp_path):
    switch("refuse")
    (tmp_path / "mine.py").write_text(
        "from aclprobe.operators import op\n"
        'op("ToyCopy", "self >out", lambda x: x, shapes="self.shape", data={"self": lambda *_: {}["typo"]})'
    )
    with open_runner(Catalog(Sources(None, toy.contracts, tmp_path / "mine.py")), toy.root) as runner:
        launched, refused = runner.run([toy.case(2), toy.case(3)], keep_values=True)
    assert (launched.symptom, launched.observed.trouble, launched.observed.phase2) == (None, "golden-failed", None)
    assert "mine.py" in launched.observed.message and "typo" in launched.observed.message
    assert refused.symptom.kind == "legal-refused"


def test_no_values_are_made_for_a_vast_call_that_was_refused(toy, switch):
    switch()
    with open_runner(toy.catalog, toy.root) as runner:
        (trial,) = runner.run([toy.case(2**40)], keep_values=True)
    assert (trial.observed.phase1, trial.case.call.args[0].data) == (161002, None)


def test_a_generated_call_whose_golden_values_are_too_much_work_is_not_launched(toy, switch, tmp_path):
    switch()
    (tmp_path / "mine.py").write_text(
        "from aclprobe.operators import op\n"
        'op("ToyCopy", "self >out", lambda x: x, shapes="self.shape", work="self.numel * 1048576")'
    )
    cases = [toy.case(4), toy.case(5), replace(toy.case(5), strategy="given")]
    with open_runner(Catalog(Sources(None, toy.contracts, tmp_path / "mine.py")), toy.root) as runner:
        seen = [(trial.observed.phase1, trial.observed.compared) for trial in runner.run(cases)]
    assert seen == [(0, True), (0, False), (0, True)]


def test_the_reference_does_not_compute_an_open_end_that_is_too_much_work(toy, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from aclprobe.operators import op\n"
        'op("ToyCopy", "self >out", lambda x: x, usual=["self.numel < 4"], work="self.numel * 1048576")'
    )
    catalog = Catalog(Sources(None, toy.contracts, tmp_path / "mine.py"))
    calls = [toy.case(length).call for length in (4, 5)]
    with open_runner(catalog, "reference") as runner:
        trials = runner.run([Case(call, catalog.judge(call), "open-end") for call in calls])
    assert [(trial.observed.phase1, trial.observed.phase2) for trial in trials] == [(0, 0), (0, None)]


def test_a_costly_call_that_the_user_gave_is_launched_in_triage_and_replay_too(toy, switch, tmp_path):
    switch("tail")
    (tmp_path / "mine.py").write_text(
        "from aclprobe.operators import op\n"
        'op("ToyCopy", "self >out", lambda x: x, shapes="self.shape", work="2 * 4194304")'
    )
    (tmp_path / "calls.jsonl").write_bytes(call_to_json(toy.case(3).call))
    given = {"target": toy.root, "contracts": toy.contracts, "definitions": tmp_path / "mine.py"}
    (finding,) = check(calls=tmp_path / "calls.jsonl", out=tmp_path / "out", **given).result.findings
    assert finding.kind == "wrong-result" and finding.trigger_test.failed_inside
    assert all(row.observed.phase2 == 0 for row in finding.rows)
    replayed = aclprobe("replay", tmp_path / "out", "--target", toy.root, "--definitions", tmp_path / "mine.py")
    assert replayed.returncode == 1


def test_a_batch_of_given_calls_carries_only_its_own(toy):
    cases = [toy.case(length) for length in range(5)]
    assert Batch(COPY, "A2", 0, (), cases).part([1, 3]).cases == {1: cases[1], 3: cases[3]}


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


def test_a_generated_case_that_sickens_a_device_is_left_out_of_later_batches(toy, switch, tmp_path):
    switch("poisons")
    source = CaseSource(toy.catalog, COPY, "A2", 0)
    cases = ((index, source.case(index)) for index in range(200))
    index = next(i for i, case in cases if case and case.strategy == "legal" and case.call.args[0].numel % 4 == 3)
    with Pool(LocalProvider(Setup(TargetSpec(toy.root), toy.catalog.sources, 10), None, jobs=2)) as pool:
        pool.start()
        for _ in range(2):
            assert pool.run(Batch(COPY, "A2", 0, [index])).summary.troubles == {"sick-device": 1}
    assert [path.name for path in tmp_path.glob("*.broken*")] == ["ledger.broken0"]


def test_one_slow_case_does_not_make_triage_wait_long_for_every_hang():
    supervisor = WorkerSupervisor(SimpleNamespace(setup=SimpleNamespace(timeout=10)), 0)
    supervisor._slowest[False] = 1.0
    waits = [
        supervisor._wait(for_triage=for_triage, patient=patient)
        for patient in (False, True)
        for for_triage in (False, True)
    ]
    assert waits == [8, 2, 10, 10]


def test_a_host_closes_even_if_its_server_misses_the_signal(toy, monkeypatch):
    host = Host(Setup(TargetSpec(toy.root), toy.catalog.sources, 10))
    monkeypatch.setattr("subprocess.Popen.terminate", lambda _: None)
    host.close()
    assert not host.scratch.root.exists()
