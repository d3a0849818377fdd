from functools import cache
from itertools import permutations

import pytest
from msgspec.structs import replace

from aclprobe.errors import InputError
from aclprobe.results.baseline import baseline_text, read_baseline
from aclprobe.results.comparison import compare
from aclprobe.results.finalizing import finalize
from aclprobe.results.finding import ApiSummary, Environment, Finding, Known, Result, Tally, TriggerTest
from aclprobe.results.result_json import result_to_json
from tests.triage.stand_in import ACCEPTED, CRASH, WRONG, Fault, StandIn, refused

API = "aclnnVar"
CORNER = Fault("self.dtype == BF16 and self.rank == 3", WRONG)
KEEPDIM = Fault("keepdim", WRONG)
EVERYWHERE = Fault("True", WRONG)
NONFINITE = Fault("self.numel > 0", WRONG, style="nonfinite")
FLAKY = Fault("self.dtype == FLOAT16", WRONG, every=3)
# Like a fault of rounding: the same calls always fail, but no trigger fits them.
SCATTERED = Fault("self.dtype == FLOAT16 and self.numel * 37 % 101 < 60", WRONG)
INT8 = Fault("self.dtype == INT8", ACCEPTED, "illegal")
NULL = Fault("self is None", refused(561103), "illegal")
NULLS = NULL._replace(when="self is None or out is None")


@pytest.fixture(scope="module")
def run(catalog):
    @cache
    def checked(whens, seed):
        library = StandIn(catalog, *(faults_by_text[when] for when in whens))
        findings = library.check(API, seed=seed, cases=200)
        return Result(
            findings=[finding for finding in findings if finding.severity == "fault"],
            environment=Environment("native", "A2"),
            apis=[library.summary(API)],
            contracts={API: catalog.contract(API)},
        )

    def check(*faults, seed=1):
        faults_by_text.update({repr(fault): fault for fault in faults})
        return checked(tuple(map(repr, faults)), seed)

    faults_by_text = {}
    return check


@pytest.fixture
def against(tmp_path):
    """Applies the file that an earlier result would have written, or this text."""

    def apply(earlier, result):
        text = earlier if isinstance(earlier, str) else baseline_text(finalize(earlier, None).baseline)
        (tmp_path / "known.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        return finalize(result, tmp_path / "known.toml")

    return apply


def audited(extent, kind="documented-dtype-refused", **summary):
    fields = {"api": API, "kind": kind, "severity": "fault", "params": (), "expected": "", "observed": str(extent)}
    findings = [Finding(id=f"{API}-{kind}", soc="A5", socs=("A5",), extent=extent, **fields)] if extent else []
    environment = Environment("source", "A2")
    return Result(command="audit", findings=findings, environment=environment, apis=[ApiSummary(API, **summary)])


@pytest.mark.parametrize("fault", [CORNER, NONFINITE, FLAKY, INT8, Fault("self.rank > 3 and keepdim", CRASH)])
def test_the_same_fault_stays_known_under_another_seed(run, against, fault):
    for old, new in permutations([run(fault, seed=seed) for seed in (1, 2)]):
        final = against(old, new).result
        assert [bool(finding.known) for finding in final.findings] == [True]
        assert (final.gone, final.notices) == ([], [])
        assert compare(old, new) == ([], [], new.findings, [])


@pytest.mark.parametrize(
    ("known", "now"),
    [
        (CORNER, [EVERYWHERE]),
        (CORNER, [KEEPDIM]),
        (CORNER, [Fault("self.dtype == BF16 and self.rank in (3, 4)", WRONG)]),
        (CORNER, [CORNER._replace(observed=CRASH)]),
        (NONFINITE, [EVERYWHERE]),
        (FLAKY, [FLAKY._replace(every=1)]),
        (FLAKY, [Fault(f"{FLAKY.when} and self.rank == 3", WRONG), FLAKY]),
        (FLAKY, [Fault(f"{FLAKY.when} and self.shape[-1] > 64", WRONG), FLAKY]),
        (INT8, [INT8._replace(when="self.dtype in (INT8, INT64)")]),
        (NULL, [NULLS]),
    ],
)
def test_a_wider_or_different_fault_is_new(run, against, known, now):
    old, new = run(known), run(*now)
    assert against(old, new).result.new_faults
    assert compare(old, new).new
    assert not against(baseline_text(against(old, new).baseline), new).result.new_faults


def test_a_fault_that_has_grown_is_not_fixed_and_one_that_has_shrunk_is_known(run, against):
    narrow, wide = run(CORNER), run(EVERYWHERE)
    assert compare(narrow, wide) == (wide.findings, [], [], [])
    assert against(narrow, wide).result.gone == []
    assert compare(run(NULL), run(NULL._replace(when="out is None and self is not None"))).fixed
    assert "goes beyond" in against(narrow, wide).result.notices[0]
    assert not against(wide, narrow).result.new_faults


def test_a_slice_that_always_failed_stays_known_under_another_seed(run, against):
    faults = Fault(f"{FLAKY.when} and self.rank == 3", WRONG), FLAKY
    for old, new in permutations([run(*faults, seed=seed) for seed in (1, 2)]):
        final, [entry] = against(old, new)
        assert "self.rank == 3" in entry.may_always_fail and not final.new_faults


@pytest.mark.parametrize(
    "accident",
    [
        {"trigger": "self.dtype == FLOAT16 and self.numel >= 8"},
        {"trigger_test": TriggerTest(90, 20, 50, 0)},
        {"style": "large"},
    ],
)
def test_a_fault_that_another_seed_described_differently_is_known_by_its_fixed_calls(run, against, accident):
    [finding], new = run(SCATTERED).findings, run(SCATTERED, seed=2)
    old = replace(new, findings=[replace(finding, **accident)])
    assert not against(old, new).result.new_faults
    assert compare(old, new) == ([], [], new.findings, [])
    # The fingerprint of other calls says nothing.
    text = baseline_text(finalize(old, None).baseline).replace('fingerprint = "', 'fingerprint = "0')
    assert against(text, new).result.new_faults


@pytest.mark.parametrize(
    "when",
    [
        "self.dtype == FLOAT16 and self.rank == 3",
        "self.dtype == FLOAT and self.numel * 37 % 101 < 60",
        "self.dtype == BF16 and self.rank == 5 and keepdim",
    ],
)
def test_fixed_calls_hide_no_second_fault(run, against, when):
    assert against(run(SCATTERED), run(Fault(when, WRONG), SCATTERED, seed=2)).result.new_faults


def test_a_fault_that_fails_a_few_more_calls_inside_its_trigger_is_new(run, against):
    old, new = run(SCATTERED), run(SCATTERED._replace(when=SCATTERED.when.replace("< 60", "< 70")))
    assert against(old, new).result.new_faults
    assert not against(baseline_text(against(old, new).baseline), new).result.new_faults
    assert not against(new, old).result.new_faults
    [finding] = new.findings
    by_chance = replace(finding, sample=replace(finding.sample, repeats=False))
    assert not against(old, replace(new, findings=[by_chance])).result.new_faults


def test_a_fault_that_spares_the_odd_call_by_chance_stays_known(run, against):
    faults = Fault("self.dtype == FLOAT16", ACCEPTED, every=31), FLAKY._replace(every=1)
    for old, new in permutations([run(*faults, seed=seed) for seed in (1, 2)]):
        assert not any(finding.sample and finding.sample.repeats for finding in new.findings)
        assert new.findings and not against(old, new).result.new_faults


def test_an_exact_fault_has_no_fingerprint_in_the_baseline(run):
    assert [entry.fingerprint for entry in finalize(run(CORNER), None).baseline] == [None]


def test_a_fault_of_the_multiples_of_a_small_number_stays_known(run, against):
    fault = Fault("self.numel > 0 and self.numel % 7 == 0", WRONG)
    for old, new in permutations([run(fault, seed=seed) for seed in (1, 2)]):
        assert new.findings and not against(old, new).result.new_faults
    assert against(old, run(fault, Fault("self.numel % 5 == 0", WRONG))).result.new_faults


@pytest.mark.parametrize(
    ("known", "hiding"),
    [
        (CORNER, Fault("self.dtype == BF16", refused(561103))),
        (Fault("self.rank > 3", WRONG), Fault("self.rank > 3", refused(561103))),
        (NONFINITE, NONFINITE._replace(observed=CRASH)),
        (FLAKY, Fault("self.dtype == FLOAT16 and self.numel != 1", refused(561103))),
        (NULL, NULL._replace(observed=CRASH)),
    ],
)
def test_a_fault_is_fixed_only_if_its_calls_passed(catalog, run, against, known, hiding):
    old = run(known)
    hidden = replace(run(), apis=[StandIn(catalog, hiding).summary(API, cases=200)])
    assert compare(old, hidden).unchecked == old.findings
    assert against(old, hidden).baseline == finalize(old, None).baseline
    assert compare(old, run()).fixed == old.findings
    assert against(old, run()).baseline == []


def test_a_known_fault_stays_known_beside_a_second_cause(run, against):
    final = against(run(CORNER), run(CORNER, KEEPDIM)).result
    assert {"keepdim" in finding.trigger: bool(finding.known) for finding in final.findings} == {
        False: True,
        True: False,
    }


def test_a_trigger_may_be_worded_differently(run, against):
    old = run(CORNER)
    reworded = replace(old.findings[0], trigger="2 < len(self.shape) < 4 and self.dtype not in (FLOAT, FLOAT16)")
    assert not against(replace(old, findings=[reworded]), run(CORNER, seed=2)).result.new_faults


def test_neither_another_soc_nor_a_note_covers_a_fault(run):
    new = run(CORNER)
    for change in ({"soc": "A5"}, {"severity": "note"}):
        assert compare(replace(new, findings=[replace(new.findings[0], **change)]), new).new == new.findings


def test_an_earlier_run_is_a_baseline(run, tmp_path, catalog):
    old = run(CORNER)
    contracts = {row.call.api: catalog.contract(row.call.api) for row in old.findings[0].rows}
    (tmp_path / "findings.json").write_bytes(result_to_json(replace(old, contracts=contracts)))
    assert not finalize(run(CORNER, seed=2), tmp_path).result.new_faults
    assert finalize(run(EVERYWHERE), tmp_path).result.new_faults


def test_a_bare_id_covers_one_rule_and_is_upgraded(run, against):
    text = f'[[known]]\nid = "{API}-wrong-status-phase1-561103"\nreason = "它说\\n\\"x\\""\n'
    ids = (f"{API}-wrong-result", f"{API}-crash-phase1", "aclnnAbs-crash-phase1")
    text += "".join(f'[[known]]\nid = "{name}"\n' for name in ids)
    final, upgraded = against(text, run(NULL, CORNER))
    assert [finding.kind for finding in final.new_faults] == ["wrong-result"]
    assert final.gone == [Known(f"{API}-crash-phase1")]
    assert against(text, run(NULLS)).result.new_faults
    assert [entry.id for entry in upgraded if entry.is_bare] == ["aclnnAbs-crash-phase1"]
    again = against(baseline_text(upgraded), run(NULL, CORNER)).result
    assert [finding.known.reason for finding in again.findings] == [None, '它说\n"x"']
    assert again.notices == []


@pytest.mark.parametrize(
    ("extent", "is_new"),
    [
        ({"self.dtype == COMPLEX32": ("A2",)}, False),
        ({"self.dtype == COMPLEX32": ("A2",), "self.dtype == FLOAT16": ("A2",)}, True),
        ({"self.dtype == COMPLEX32": ("A2", "A5")}, True),
        ({"out.dtype == COMPLEX32": ("A2",)}, True),
    ],
)
def test_an_audit_knows_each_dtype_on_each_soc(against, extent, is_new):
    old = audited({"self.dtype == COMPLEX32": ("A2", "A3"), "self.dtype == INT8": ("A5",)})
    final, updated = against(old, audited(extent))
    assert bool(final.new_faults) == bool(compare(old, audited(extent)).new) == is_new
    assert [entry.extent for entry in updated] == [extent]


def test_what_an_audit_did_not_look_at_stays_in_the_baseline(against):
    old, clean = audited({"self.dtype == INT8": ("A5",)}), audited({})
    assert compare(old, clean).fixed == old.findings
    assert against(old, clean).baseline == []
    unread = (audited({}, skipped="no-source"), audited({}, rules={"self.dtype == INT8": Tally(run=0)}))
    for partial in (replace(clean, apis=[]), replace(clean, settings={"soc": "A2"}), *unread):
        assert compare(old, partial).unchecked == old.findings
        assert against(old, partial).baseline == finalize(old, None).baseline


@pytest.mark.parametrize("kind", ["prototype-mismatch", "page-contradicts-itself"])
def test_a_page_edit_fixes_a_fault_of_the_page_even_without_source(kind):
    old = audited({"self": ("A5",)}, kind)
    assert compare(old, audited({}, skipped="no-source")).fixed == old.findings
    assert compare(old, audited({}, skipped="bad-page")).unchecked == old.findings


WHOLE = "[[known]]\nid = 'x'\napi = 'x'\nkind = 'x'\nsocs = ['A2']\nsymptoms = [{kind = 'crash', phase = 'sync'}]\n"


@pytest.mark.parametrize(
    "text",
    [
        "[[known]]\nlink = 'x'",
        "[[knwon]]\nid = 'x'",
        "id id",
        "format = 3",
        "[[known]]\nid = 'x'\ntrigger = 'a'",
        WHOLE + "trigger = 'a >'",
        WHOLE + "triger = 'a'",
        WHOLE + "failed = [9, 3]",
        WHOLE + "fingerprint = 'ab:xyz'",
        None,
    ],
)
def test_a_bad_baseline_is_named(tmp_path, text):
    path = tmp_path / "known.toml"
    if text:
        path.write_text(text)
    with pytest.raises(InputError, match=r"known\.toml"):
        read_baseline(path)
