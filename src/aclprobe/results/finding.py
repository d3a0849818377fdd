"""What a check or an audit found: the contents of findings.json."""

from typing import Any, Literal

from msgspec import Struct, field

from aclprobe.acl.call import Call
from aclprobe.contract.call_usage import Usage
from aclprobe.contract.judge import Verdict
from aclprobe.contract.model import Contract, Rule
from aclprobe.messages import Message
from aclprobe.results.fixed_sample import FixedSample
from aclprobe.results.passed_calls import PassedCall
from aclprobe.results.scope import FaultScope
from aclprobe.results.trial import Expectation, Observation, Severity, Symptom

FORMAT = 1
SLICE_CALLS = 36  # if so many calls in a slice of a trigger fail, and none passes, it always fails
Evidence = Literal["source", "observed", "reproduced"]


class Row(Struct, omit_defaults=True):
    """One line of a control matrix: a call that was really run."""

    role: Literal["failing", "control", "variant", "sibling", "twin"]
    call: Call
    verdict: Verdict
    promised: tuple[int, ...]  # the statuses that phase 1 may give; (0,) if legal, none if any refusal will do
    observed: Observation
    symptom: Symptom | None = None
    changed: tuple[str, ...] = ()  # the parameters in which it differs from the first failing row
    broken: tuple[str, ...] = ()  # the rules that it breaks
    expectations: tuple[Expectation, ...] = ()


class TriggerTest(Struct):
    """How the trigger did on fresh calls. It is exact when all inside failed and none outside did."""

    inside: int
    failed_inside: int
    outside: int
    failed_outside: int

    @property
    def exact(self) -> bool:
        return 0 < self.failed_inside == self.inside and not self.failed_outside


class Place(Struct, frozen=True, omit_defaults=True):
    """A line of a page or of source, relative to its clone."""

    file: str
    line: int
    text: str | None = None
    commit: str | None = None


class Known(Struct, frozen=True, omit_defaults=True):
    """A baseline's entry."""

    id: str
    link: str | None = None
    reason: str | None = None


class ImpactedCall(Struct, frozen=True):
    call: str  # as a report shows it
    usage: Usage


class Impact(Struct, frozen=True):
    """The calls of a trace that lie inside a finding's trigger."""

    calls: int  # with their repeats
    distinct: int
    traced: int  # all calls of the API in the trace, with their repeats
    workloads: tuple[str, ...]
    examples: tuple[ImpactedCall, ...]  # the most frequent


class Finding(Struct, kw_only=True):
    id: str  # also a folder's name
    api: str
    kind: str  # a RunKind, "prototype-mismatch" or one of the audit's kinds
    severity: Severity
    note_because: str | None = None  # the name of a reason in `severity.py`; 0.2.0 stored none
    params: tuple[str, ...]
    soc: str
    expected: Message  # one line each; reports say more, from the fields below
    observed: Message
    trigger: str | None = None
    evidence: Evidence = "observed"
    call: Call | None = None  # minimal, and carrying its input values where they matter
    rules: tuple[Rule, ...] = ()  # that the failing calls break
    symptoms: tuple[Symptom, ...] = ()  # the first is that of `call`
    rows: tuple[Row, ...] = ()  # the first is `call`, and the first "control" row is its control
    trigger_test: TriggerTest | None = None
    failing: tuple[Call, ...] = ()  # varied calls inside the trigger that failed, to set against a baseline
    # The slices of an inexact trigger in which few calls passed, with failures and calls. None if none was tried.
    failed_in: dict[str, tuple[int, int]] | None = None
    sample: FixedSample | None = None  # of a wrong result that is not flaky
    style: str | None = None  # of the input values that it needs, where the same call passes on plain ones
    failures: int = 1  # how many of the campaign's cases it explains
    recurred: tuple[int, int] | None = None  # failures and tries in fresh processes; flaky if they differ
    unverified: tuple[str, ...] = ()  # the rules whose checks it left MATCH_UNVERIFIED
    related: tuple[str, ...] = ()  # the ids of findings with the same mechanism in other APIs
    impact: Impact | None = None  # if the calls came from a trace
    known: Known | None = None
    socs: tuple[str, ...] = ()  # of an audit: all on which page and code disagree
    extent: dict[str, tuple[str, ...]] = {}  # of an audit: each rule or dtype that it is about, with its SoCs
    scopes: tuple[FaultScope, ...] = ()  # of an audit: the parts of `extent` that hold only for some calls
    page: Place | None = None  # of an audit
    source: tuple[Place, ...] = ()  # the root cause, nearest first
    change: Literal["code", "page", "either"] | None = None  # which side probably needs it


class Tally(Struct, omit_defaults=True):
    run: int = 0
    failed: int = 0
    unverified: int = 0  # MATCH_UNVERIFIED: refused as promised, but no control passed


class ApiSummary(Struct, omit_defaults=True):
    api: str
    calls: int = 0  # cases, controls, twins and triage
    launched: int = 0
    compared: int = 0
    lines: dict[str, Tally] = field(default_factory=dict)
    rules: dict[str, Tally] = field(default_factory=dict)  # by `holds`; one with no run was not exercised or analysed
    passed: list[PassedCall] = field(default_factory=list)  # the first few, and those aimed at a baseline's entries
    ruled_out: list[str] = field(default_factory=list)  # parts of a baseline's triggers that no legal call meets now
    steered: int = 0  # cases left out because a known crash or hang would have ended them
    troubles: dict[str, int] = field(default_factory=dict)  # cases lost to the run, by cause
    outcomes: dict[str, int] | None = None  # of the given calls, or else of the non-empty legal ones
    unchecked: Message | None = None  # why it does not count as checked; `completeness.py` decides
    skipped: str | None = None  # why nothing was run, as a code such as "no-symbol"
    skipped_detail: Message | None = None  # a sentence, where there is more to say than the code does
    phase1_only: str | None = None  # why nothing was launched
    no_values: str | None = None  # why no result was compared
    not_analysed: int = 0  # of an audit: rules on a path that was not fully understood
    library: str | None = None  # that supplied the symbol; relative to the toolkit where it is inside it
    header: str | None = None  # as an #include names it


class Environment(Struct, omit_defaults=True):
    """None is unknown."""

    target: Literal["native", "reference", "source"]
    soc: str
    hardware: str | None = None  # the chip's name; "CPU reference" for the reference and the SDK
    toolkit: str | None = None  # its root
    toolkit_version: str | None = None
    driver_version: str | None = None
    commit: str | None = None
    system: str | None = None  # such as "Linux aarch64"
    devices: tuple[int, ...] = ()
    seeded_faults: bool = False  # the reference was asked to misbehave
    split_libraries: bool = True  # False for an older toolkit, which has only libopapi.so


class Result(Struct, kw_only=True):
    format: int = FORMAT
    calls: int = 0
    findings: list[Finding] = field(default_factory=list)  # the most harmful first
    command: Literal["check", "demo", "audit", "replay"] = "check"
    version: str = ""  # of aclprobe
    environment: Environment
    settings: dict[str, Any] = field(default_factory=dict)  # seed, cases, timeout
    seconds: float = 0.0
    apis: list[ApiSummary] = field(default_factory=list)
    contracts: dict[str, Contract] = field(
        default_factory=dict
    )  # of every API that a finding's calls or the baseline name
    gone: list[Known] = field(default_factory=list)  # in the baseline, checked, and not found
    notices: list[Message] = field(default_factory=list)  # a bad page, a skipped device, another release
    incomplete: list[Message] = field(default_factory=list)  # why what was asked for does not count as checked

    @property
    def new_faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "fault" and finding.known is None]
