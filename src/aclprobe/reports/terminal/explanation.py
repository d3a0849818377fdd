"""An answer as text. It does not use Rich, since importing that would slow `explain` down."""

import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from aclprobe.acl.call import Call, Tensor
from aclprobe.acl.statuses import describe_status
from aclprobe.catalog import Catalog
from aclprobe.contract.call_json import plain
from aclprobe.contract.call_text import argument_text, argument_texts, assignments
from aclprobe.explain.answer import Answer, Breach
from aclprobe.messages import Words
from aclprobe.messages.storing import as_english
from aclprobe.rules.expression import expression_of, says_the_same

SHORT_COMMIT = 9
_LONGEST_RULE = 300  # a table of dtypes may run to thousands of characters
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def as_json(answer: Answer) -> bytes:
    return (
        msgspec.json.encode(
            replace(answer, nearest=plain(answer.nearest)) if answer.nearest else answer, enc_hook=as_english
        )
        + b"\n"
    )


class Display:
    def __init__(self, catalog: Catalog, lang: str) -> None:
        self._catalog = catalog
        self._words = Words(lang)
        self._label_cells = 2 if lang == "zh" else 1  # per character

    def text(self, answer: Answer) -> str:
        lines = [self._headline(answer)]
        for label, text in self.rows(answer):
            word = label and self._words(f"answer_label.{label}")
            lines.append(f"  {word}{' ' * (15 - self._label_cells * len(word))}{text}")
        return _CONTROL_CHARACTERS.sub(" ", "\n".join(lines))

    def _headline(self, answer: Answer) -> str:
        words = self._words
        place = words("answer_verdict.line", n=answer.line)
        if answer.error:
            return words("join.pair", name=place, value=words("answer_verdict.error", reason=answer.error))
        key: str = answer.verdict
        if key == "illegal" and not answer.status:
            key = "refusable"
        elif (key, answer.basis) == ("unspecified", None) and (
            answer.returned or answer.messages or {"api", "status", "no-contract"} & set(answer.gaps)
        ):
            key = _failure_in_log(answer)
        key = _disagreement(answer) or key
        subject = answer.api or answer.operator or words("answer_verdict.some_api")
        if (
            answer.api and key not in ("trouble", "kernel_failed") and "no-contract" not in answer.gaps
        ):  # otherwise no chip's rules were used
            subject = words("answer_verdict.on", api=subject, soc=answer.soc)
        verdict = words(
            f"answer_verdict.{key}",
            status=describe_status(answer.status or 0),
            predicted=describe_status(answer.predicted or 0),
        )
        verdict += words("answer_verdict.times", n=answer.times) if answer.times > 1 else ""
        return words("join.pair", name=place, value=words("join.pair", name=subject, value=verdict))

    def rows(self, answer: Answer) -> Iterator[tuple[str, str]]:
        """Each with the key of its label, which is empty where a row goes on from the one before."""
        words = self._words
        if answer.where:
            yield "where", answer.where
        if answer.returned:
            yield "returned", describe_status(answer.returned)
        if answer.outputs:
            yield "outputs", assignments({name: argument_text(output) for name, output in answer.outputs.items()})
        yield from _labelled("log", answer.messages)
        if answer.params and answer.messages and not answer.breaches:
            yield "params", ", ".join(answer.params)
        if answer.given:
            yield "given", ", ".join(answer.given)
        for breach in answer.breaches:
            yield from self._breach_rows(breach)
        if not answer.breaches and not answer.candidates:
            yield from _labelled("breaks", list(map(shortened, answer.rules)))
        yield from _labelled("candidates", [shortened(breach.rule) for breach in answer.candidates])
        yield from self._library_rows(answer)
        if answer.nearest:
            yield "nearest", self._changes(answer, answer.nearest)
        if answer.blame:
            yield "blame", words(f"answer_blame.{answer.blame}")
        for gap in answer.gaps:
            socs = ", ".join(self._catalog.contract(answer.api).socs) if answer.api and gap == "not-on-soc" else ""
            yield (
                "gap",
                words(f"answer_note.{gap}", api=answer.api, soc=answer.soc, socs=socs, params=", ".join(answer.params)),
            )

    def _library_rows(self, answer: Answer) -> Iterator[tuple[str, str]]:
        if answer.basis is None:
            if answer.check:  # that printed a log's message
                yield "source", _source_of(answer.check)
            return
        yield (
            "library",
            self._words(f"answer_library.{_prediction(answer)}", status=describe_status(answer.predicted or 0)),
        )
        if (check := answer.check) is None:
            return
        if answer.basis == "source" and not check.rule:
            yield from [("params", ", ".join(check.params))] if check.params else []
        elif answer.basis == "source" and not any(says_the_same(check.rule, rule) for rule in answer.rules):
            yield "checks", shortened(check.rule)
            if check.given:
                yield "given", ", ".join(check.given)
            if check.allowed and check.allowed != check.rule:
                yield "allowed", shortened(check.allowed)
        yield "source", _source_of(check)

    def _changes(self, answer: Answer, nearest: Call) -> str:
        contract = self._catalog.contract(nearest.api)
        texts = argument_texts(nearest, contract)
        for name, argument in zip(contract.names, nearest.args, strict=True):
            is_plain = type(argument) is Tensor and argument.format == "ND"
            if is_plain and any(_tests_format(rule, name) for rule in answer.rules):
                texts[name] += " ND"  # ND is normally left out, but here it is the change
        return assignments({name: texts[name] for name in answer.changes})

    def _breach_rows(self, breach: Breach) -> Iterator[tuple[str, str]]:
        yield "breaks", shortened(breach.rule)
        if breach.given:
            yield "given", ", ".join(breach.given)
        if breach.allowed and breach.allowed != breach.rule:
            yield "allowed", breach.allowed
        if breach.other_socs:
            yield "other_socs", ", ".join(breach.other_socs)
        if breach.page:
            yield "page", f"{breach.page}:{breach.line}{f'  {breach.text}' if breach.text else ''}"


def _disagreement(answer: Answer) -> str | None:
    """The headline for a call on which the page and the source differ."""
    if answer.basis != "source" or answer.returned not in (None, answer.predicted):
        return None
    if answer.verdict == "illegal":
        return "forbidden_but_accepted" if answer.predicted == 0 else None
    if answer.predicted == 0 and "not-on-soc" in answer.gaps:
        return "unlisted_but_accepted"
    if not answer.predicted:
        return None
    is_allowed = answer.verdict == "legal" and "unread" not in answer.gaps
    return "allowed_but_refused" if is_allowed else "refused"


def _prediction(answer: Answer) -> str:
    if answer.predicted is None:
        return "crashes" if answer.crashes else "refuses_somehow" if answer.check else "unknown"
    if answer.basis == "page":
        return "as_promised_by_check" if answer.check else "as_promised" if answer.predicted else "accepts_as_promised"
    if answer.basis == "confirmed":
        return "confirmed"
    return "refuses" if answer.predicted else "accepts"


def _source_of(check: Breach) -> str:
    return f"{check.source}{f' @ {check.commit[:SHORT_COMMIT]}' if check.commit else ''}"


def _failure_in_log(answer: Answer) -> str:
    """The headline where no rule of the page is known to be broken."""
    if answer.blame in ("installation", "machine") or "environment" in answer.gaps:
        return "trouble"
    if {"device", "index"} & set(answer.gaps):
        return "kernel_failed"
    return "check_failed" if answer.messages and (answer.blame == "caller" or answer.params) else "failed"


def _tests_format(rule: str, name: str) -> bool:
    sides = (side for test in expression_of(rule).comparisons for side in (test.left, test.right))
    return any(side.attribute == "format" and name in side.names for side in sides)


def shortened(rule: str) -> str:
    return rule if len(rule) <= _LONGEST_RULE else f"{rule[:_LONGEST_RULE]}…"


def _labelled(label: str, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    return (("" if number else label, text) for number, text in enumerate(texts))
