"""JUnit XML: a test case for each fault, and one for each API that has none, and an error if the run is incomplete."""

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from aclprobe.reports import overview
from aclprobe.reports.environment import environment_facts
from aclprobe.reports.outcomes import title
from aclprobe.reports.privacy import printable
from aclprobe.reports.subject import ReportContext, Subject


def junit_xml(context: ReportContext) -> str:
    suite = TestSuite(f"aclprobe {context.result.command}")
    for name, value in environment_facts(context).items():
        suite.add_property(name, value)
    cases = []
    for api, subjects in context.by_api.items():
        cases += [_fault_case(subject) for subject in subjects if subject.is_fault] or [_api_case(context, api)]
    if reasons := overview.why_incomplete(context):
        cases.append(_incomplete_case(context, reasons))
    suite.add_testcases(cases)
    return junit_document(suite, context.result.seconds)


def junit_document(suite: TestSuite, seconds: float) -> str:
    document = JUnitXml("aclprobe")
    document.add_testsuite(suite)
    document.update_statistics()
    suite.time = document.time = round(seconds, 3)
    return printable(document.tostring().decode()) + "\n"


def _fault_case(subject: Subject) -> TestCase:
    """A known fault is marked as skipped, so that it does not fail the build."""
    finding, say, scrub = subject.finding, subject.say, subject.context.scrub
    case = TestCase(finding.id, finding.api)
    headline = scrub.paths(title(subject))
    if finding.known:
        reason = " ".join(filter(None, [say("remarks.known"), finding.known.reason, finding.known.link]))
        outcome = Skipped(scrub.paths(reason), finding.kind)
    else:
        outcome = Failure(headline, finding.kind)
    outcome.text = "\n".join(filter(None, [headline, subject.context.caveat, subject.path("issue.md")]))
    case.result = [outcome]
    return case


def _incomplete_case(context: ReportContext, reasons: list[str]) -> TestCase:
    case, error = TestCase("complete", "aclprobe"), Error(context.say.clauses(reasons), "not-checked")
    error.text = "\n".join(reasons)
    case.result = [error]
    return case


def _note_text(subject: Subject) -> str:
    return "\n".join(filter(None, [title(subject), subject.note_reason]))


def _api_case(context: ReportContext, api: str) -> TestCase:
    say, summary = context.say, context.summary(api)
    case = TestCase("contract", api)
    gaps = [say("join.pair", name=say(f"gap.{kind}"), value=why) for kind, why, _ in overview.gaps_of(summary, say)]
    state = overview.coverage_state(summary)
    if summary.unchecked and state == "unchecked" and context.result.incomplete:
        case.result = [Error(context.scrub.names(say.text(summary.unchecked)), "not-checked")]
    elif state != "passed":
        case.result = [Skipped(context.scrub.names(gaps[0]))]
    rules = overview.rules_left_out(summary) if context.is_audit else []
    if remarks := [*gaps, *rules, *map(_note_text, context.by_api[api])]:
        case.system_out = context.scrub.paths("\n".join(remarks))
    return case
