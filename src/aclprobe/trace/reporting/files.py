"""A trace's report.html and junit.xml."""

from junitparser import Error, Failure, Skipped, TestCase, TestSuite

from aclprobe.reports.jinja import fill
from aclprobe.reports.junit import junit_document
from aclprobe.trace.reporting.wording import CALLS_FILE, STATES, TraceView
from aclprobe.trace.result import REFUSALS, TraceFinding


def html_page(view: TraceView) -> str:
    return fill("trace.html.j2", view=view, result=view.result, say=view.say, states=STATES, calls_file=CALLS_FILE)


def junit_xml(view: TraceView) -> str:
    """A test for each finding, and for each API that has none. What was not computed or judged is skipped."""
    result, suite = view.result, TestSuite("aclprobe trace")
    suite.add_property(view.say("environment.hardware"), view.target)
    cases = [_case_of(finding, view) for finding in result.findings]
    cases += [TestCase("accepted", row.api) for row in view.rows if not row.findings]
    if result.incomplete:
        cases.append(TestCase("complete", "aclprobe"))
        cases[-1].result = [Error(view.say.clauses(map(view.say.text, result.incomplete)), "incomplete")]
    suite.add_testcases(cases)
    return junit_document(suite, result.seconds)


def _case_of(finding: TraceFinding, view: TraceView) -> TestCase:
    case, title = TestCase(finding.id, finding.api), view.title(finding)
    text = "\n".join([title, *(f"{detail.label}  {detail.text}" for detail in view.details(finding))])
    if finding.kind == "page-only":
        case.system_out = text
        return case
    outcome = (Failure if finding.kind in REFUSALS else Skipped)(title, finding.kind)
    outcome.text = text
    case.result = [outcome]
    return case
