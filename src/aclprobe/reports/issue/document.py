"""The sections of an issue, in order."""

from aclprobe.contract.call_text import call_text
from aclprobe.reports import markdown as md
from aclprobe.reports.issue import advice, evidence, expected, reproduction, symptom
from aclprobe.reports.outcomes import title
from aclprobe.reports.probe import Probe
from aclprobe.reports.subject import Subject


def issue_sections(subject: Subject, probe: Probe | None, *, with_program: bool = True) -> list[str]:
    """Everything below the title. A section with nothing to say is left out."""
    sections = {
        "symptom": symptom.symptom(subject),
        "trigger": symptom.trigger(subject),
        "expected": expected.expected(subject),
        "cause": evidence.cause(subject),
        "environment": evidence.environment(subject),
        "steps": reproduction.steps(subject, probe),
        "program": reproduction.program(subject, probe) if with_program else "",
        "measured": reproduction.measured(subject, probe),
        "log": evidence.log(subject),
        "impact": advice.impact(subject),
        "fix": advice.fix(subject),
        "remarks": advice.remarks(subject),
    }
    return [f"## {subject.say(f'heading.{name}')}\n\n{text}" for name, text in sections.items() if text]


def _document(subject: Subject, heading: str, *parts: str) -> str:
    context = subject.context
    first_line = "# " + subject.say("heading.title", title=md.escaped(context.scrub.paths(heading)))
    return md.blocks(first_line, context.caveat and f"> **{context.caveat}**", *parts) + "\n"


def issue_text(subject: Subject, probe: Probe | None) -> str:
    return _document(subject, title(subject), *issue_sections(subject, probe))


def combined_issue(subject: Subject, probe: Probe | None) -> str:
    """One report for one mechanism in several APIs."""
    say, group = subject.say, subject.group
    apis = list(dict.fromkeys(member.finding.api for member in group))
    heading = say("combined.title", kind=say.named("kind", subject.finding.kind), n=len(apis), apis=say.some(apis, 3))
    rows = [
        (
            md.escaped(title(member)),
            md.code(call_text(member.finding.call, member.contract)) if member.finding.call else "—",
            md.code(member.finding.id),
        )
        for member in group
    ]
    table = md.table([say(f"combined.{column}") for column in ("finding", "call", "id")], rows)
    return _document(subject, heading, say("combined.lead"), table, *issue_sections(subject, probe))
