"""The two ways in: one call as Python values, or text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from aclprobe.acl.socs import DEFAULT_SOC, soc_named
from aclprobe.callfiles.left_out import read_given_call
from aclprobe.callfiles.reading import given_calls_in, holds_calls
from aclprobe.callfiles.text import TextStream
from aclprobe.catalog import Catalog, Sources
from aclprobe.errors import InputError
from aclprobe.explain.answer import Answer
from aclprobe.explain.arguments import by_name
from aclprobe.explain.calls import CallExplainer
from aclprobe.messages import Message

ANSWERED_IN_FULL = 20  # of a file's calls that break a rule; the nearest legal call takes milliseconds to find


@cache
def _bundled() -> Catalog:
    return Catalog()


def explain(
    subject: str | dict[str, Any],
    /,
    *args: Any,
    soc: str | None = None,
    returned: int | None = None,
    sources: Sources | None = None,
    catalog: Catalog | None = None,
    **named: Any,
) -> Answer:
    """Explains an API's name with its arguments, a call as JSON data, or the first failure in a log.

    Tensors may be NumPy's or torch's, meta tensors too. `returned` is the status, if the call has been made.
    `sources` are read anew each time; a `catalog` of them reads them once.
    """
    if sources and catalog:
        raise InputError(Message("explain_error.sources_and_catalog"))
    catalog = catalog or (Catalog(sources) if sources else _bundled())
    if isinstance(subject, str) and not subject.isidentifier():
        answer = next(explain_text(subject, catalog, soc, returned), None)
        if answer is None:
            raise InputError(Message("explain_error.nothing_in_text"))
        if answer.error:
            raise InputError(answer.error)
        return answer
    if isinstance(subject, str):
        subject = {"api": subject, "args": by_name(catalog.contract(subject), args, named)}
    call, inferred, _ = read_given_call(subject, catalog, soc_named(soc or DEFAULT_SOC))
    explainer = CallExplainer(catalog)
    answer = explainer.verdict(call, returned, inferred)
    explainer.in_full(answer, call)
    answer.notices = tuple(catalog.notices(call.api))
    return answer


def explain_text(
    text: str | TextStream, catalog: Catalog, soc: str | None = None, returned: int | None = None
) -> Iterator[Answer]:
    """One answer per call of a file of calls, in order; or one per failure in a log."""
    seen: set[str] = set()
    for answer in _answers(TextStream.of(text), catalog, soc and soc_named(soc), returned):
        if answer.api and answer.api not in seen and not answer.error:
            seen.add(answer.api)
            answer.notices = tuple(catalog.notices(answer.api))
        yield answer


def _answers(text: TextStream, catalog: Catalog, soc: str | None, returned: int | None) -> Iterator[Answer]:
    if holds_calls(text, catalog):
        yield from _call_answers(text, catalog, soc, returned)
        return
    from aclprobe.explain.logs.answers import explain_log  # here, since its patterns take time to compile

    if answers := list(explain_log(text, catalog, soc)):
        yield from answers
    elif text.is_short and re.match(r"\s*\[?\s*\{", text.head):  # perhaps a call with a mistake, which the answer names
        yield from _call_answers(TextStream.of(text.head), catalog, soc, returned)


def _call_answers(text: TextStream, catalog: Catalog, soc: str | None, returned: int | None) -> Iterator[Answer]:
    explainer, in_full = CallExplainer(catalog), 0
    for line, given in given_calls_in(text, catalog, soc or DEFAULT_SOC):
        if isinstance(given, InputError):
            yield Answer("error", None, [], [], line=line, error=given.reason)
            continue
        call, usage = given.call, given.usage
        answer = explainer.verdict(
            call, usage.library_status if usage and returned is None else returned, given.inferred
        )
        answer.line = line
        if usage:
            answer.times, answer.where = usage.count, usage.where
        if (answer.rules or answer.check) and in_full < ANSWERED_IN_FULL:
            in_full += 1
            explainer.in_full(answer, call)
        yield answer
