from aclprobe.contract.trial import Observation
from tests.triage.stand_in import ACCEPTED, CRASH, DEVICE_FAULT, Fault, StandIn, refused


def test_one_missing_bound_seen_three_ways_is_one_late_error(catalog):
    runner = StandIn(
        catalog,
        Fault("numTopk == 0", Observation(phase1=0, phase2=361001), "any"),
        Fault("numTopk == -1", ACCEPTED, "any"),
        Fault("numTopk < -1", DEVICE_FAULT, "any"),
    )
    (finding,) = runner.check("aclnnMoeTokenPermuteGrad")
    assert finding.id == "aclnnMoeTokenPermuteGrad-late-error-sync-507035"
    assert (finding.params, finding.trigger) == (("numTopk",), "numTopk < 1")
    assert [symptom.status for symptom in finding.symptoms] == [507035, 361001, 0]
    assert sum(bool(trial.observed.sync) for trial in runner.trials) <= 5


def test_rules_that_fail_alike_are_one_finding(catalog):
    faults = [
        Fault(when, refused(561002), "illegal")
        for when in ("out.shape != xNorm.shape", "expertIdx.shape != gradY.shape")
    ]
    (finding,) = StandIn(catalog, *faults).check("aclnnMoeGatingTopKBackward")
    assert finding.kind == "wrong-status"
    assert {"out.shape == xNorm.shape", "expertIdx.shape == gradY.shape"} <= {rule.holds for rule in finding.rules}
    assert [row.role for row in finding.rows[:2]] == ["failing", "control"]


def test_a_check_that_stops_short_has_a_narrower_trigger(catalog):
    runner = StandIn(catalog, Fault("out.rank > 1", ACCEPTED, "illegal"))
    (finding,) = runner.check("aclnnRange", cases=300)
    assert (finding.kind, finding.trigger, finding.params) == ("illegal-accepted", "out.rank > 1", ("out",))
    launched = [t for t in runner.trials if t.case.judgement.verdict == "illegal" and t.observed.phase2 is not None]
    assert 0 < len(launched) <= 8


def test_rules_that_fail_in_different_ways_stay_apart(catalog):
    faults = Fault("self is None", CRASH, "illegal"), Fault("self.dtype == INT32", ACCEPTED, "illegal")
    findings = StandIn(catalog, *faults).check("aclnnVar")
    assert {(finding.kind, finding.params) for finding in findings} == {
        ("crash", ("self",)),
        ("illegal-accepted", ("self",)),
    }


def test_a_wrong_status_needs_a_passing_control(catalog):
    findings = StandIn(catalog, Fault("True", refused(561002), "any")).check("aclnnVar", cases=200)
    assert [finding.kind for finding in findings if finding.severity == "fault"] == ["legal-refused"]
