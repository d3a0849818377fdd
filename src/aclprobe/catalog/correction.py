"""A reviewed change to what the reader makes of a page. It names sentences by their anchors, and never by line."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from aclprobe.acl.kinds import Kind
from aclprobe.contract.model import Contract, Data, Param, Rule, Sentence
from aclprobe.contract.overlay import Change, MendedLines, Overlay, apply_overlay, without_rules
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.rules.language import params_in

# After a misreading the contract says what the page says. After an overruling it says what other evidence shows.
CorrectionKind = Literal["misreading", "overruling"]


class AnchoredRule(Data, frozen=True):
    holds: str
    at: str | None = None  # the sentence that states it
    status: int | None = None
    status_at: str | None = None  # the error row, where that is another sentence
    also: tuple[int, ...] = ()
    socs: tuple[str, ...] = ()
    unspecified_if: str | None = None
    cite: str | None = None
    cite_zh: str | None = None

    def on(self, sentences: Mapping[str, Sentence]) -> Rule:
        stated, row = sentences.get(self.at or ""), sentences.get(self.status_at or "")
        return Rule(
            self.holds,
            self.status,
            self.also,
            self.socs,
            self.unspecified_if,
            line=stated.line if stated else None,
            text=stated.text if stated else None,
            status_line=row.line if row else None,
            status_text=row.text if row else None,
            cite=self.cite,
            cite_zh=self.cite_zh,
        )


class Correction(Data, frozen=True):
    """Its fields are those of an overlay, with anchors in place of lines."""

    apis: tuple[str, ...]
    kind: CorrectionKind
    changes: tuple[Change, ...] = ()
    rules: tuple[AnchoredRule, ...] = ()
    optional: tuple[str, ...] = ()
    strided: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()  # "ANCHOR" for all of a sentence's rules, "ANCHOR:TOPIC" for those on one topic
    rests_on: tuple[str, ...] = ()  # other sentences that the page must have
    drops_promises: tuple[str, ...] = ()  # error rows whose status is for `rules` alone, and not for a definition's
    confirms: tuple[str, ...] = ()  # rules that a maintainer or a measurement has confirmed
    kinds: tuple[tuple[str, Kind], ...] = ()  # parameters whose type in the page's prototype is not the header's
    order: tuple[str, ...] = ()  # parameters that the page has in the wrong places, in the header's order
    inserts: tuple[tuple[str, Kind, str], ...] = ()  # an input that the page leaves out, and the parameter after it
    cite: str | None = None
    cite_zh: str | None = None

    @property
    def replaced_anchors(self) -> tuple[str, ...]:
        return tuple(selector.partition(":")[0] for selector in self.replaces)

    @property
    def anchors(self) -> tuple[str, ...]:
        of_rules = (anchor for rule in self.rules for anchor in (rule.at, rule.status_at) if anchor)
        selectors = (*self.replaced_anchors, *self.reads, *self.rests_on, *self.drops_promises)
        return tuple(dict.fromkeys((*selectors, *of_rules)))

    def applied_to(self, contract: Contract, sentences: Mapping[str, Sentence]) -> Contract:
        """Raises InputError unless all of the correction fits."""
        if contract.page and not (self.anchors or self.changes):
            raise InputError(Message("correction.unanchored"))
        if missing := [anchor for anchor in self.anchors if anchor not in sentences]:
            raise InputError(Message("correction.sentences_missing", n=len(missing), anchors=missing))
        overlay = Overlay(
            self.apis,
            self.changes,
            tuple(rule.on(sentences) for rule in self.rules),
            self.optional,
            tuple(sentences[anchor].line for anchor in self.reads),
            cite=self.cite,
            cite_zh=self.cite_zh,
            strided=self.strided,
        )
        selected = {rule for each in self.replaces for rule in _selected(each, contract, sentences)}
        gone = {rule: rule.line for rule in contract.rules if rule in selected}
        contract = without_rules(contract, gone, overlay.rules)
        contract = replace(contract, params=self._params_of_header(contract))
        rows = {sentences[anchor].line for anchor in self.drops_promises}
        promises = tuple(promise for promise in contract.promises if promise.line not in rows)
        return apply_overlay(
            replace(contract, promises=promises, confirmed=contract.confirmed + self.confirms), overlay, "overlay"
        )

    def _params_of_header(self, contract: Contract) -> tuple[Param, ...]:
        kinds, by_name = dict(self.kinds), {param.name: param for param in contract.params}
        named = (*kinds, *self.order, *(following for *_, following in self.inserts))
        if unknown := [name for name in named if name not in by_name]:
            raise InputError(Message("correction.params_missing", names=unknown))
        moved = iter(dict.fromkeys(self.order))
        params = [by_name[next(moved)] if param.name in self.order else param for param in contract.params]
        for name, kind, following in self.inserts:
            if name not in by_name:
                params.insert(params.index(by_name[following]), Param(name, kind, const=False))
        return tuple(replace(param, kind=kinds.get(param.name, param.kind)) for param in params)

    def reading_only_its_rules(self) -> "Correction":
        """The same, but a sentence for which it gives no rule stays unread."""
        stated = {anchor for rule in self.rules for anchor in (rule.at, rule.status_at)}
        return replace(self, reads=tuple(anchor for anchor in self.reads if anchor in stated), rests_on=self.anchors)

    def idle_selectors(self, contract: Contract, sentences: Mapping[str, Sentence]) -> list[str]:
        """The selectors that drop no rule or promise, and those in `reads` whose sentences are not unread."""
        idle = [each for each in self.replaces if not _selected(each, contract, sentences)]
        promised = {promise.line for promise in contract.promises}
        idle += [anchor for anchor in self.drops_promises if sentences[anchor].line not in promised]
        without_reads = replace(self, reads=(), rests_on=self.anchors).applied_to(contract, sentences)
        unread = {sentence.line for sentence in without_reads.unread}
        return idle + [anchor for anchor in self.reads if sentences[anchor].line not in unread]


def _selected(selector: str, contract: Contract, sentences: Mapping[str, Sentence]) -> list[Rule]:
    anchor, _, topic = selector.partition(":")
    on_line = [rule for rule in contract.rules if rule.origin == "page" and rule.line == sentences[anchor].line]
    return [rule for rule in on_line if topic in ("", rule.topic)]


def mended_lines(
    corrections: Iterable[Correction], sentences: Mapping[str, Sentence], uncorrected: Contract, corrected: Contract
) -> MendedLines:
    """A correction's rule mends the lines that lost, on any SoC, a rule with the same topic and parameters."""

    def subject(rule: Rule) -> tuple[str, frozenset[str]]:
        return rule.topic, frozenset(params_in(rule.holds, corrected.params))

    kept = {(rule.holds, rule.line, rule.socs) for rule in corrected.rules if rule.origin == "page"}
    lost = [rule for rule in uncorrected.rules if (rule.holds, rule.line, rule.socs) not in kept]
    added = [rule.on(sentences) for correction in corrections for rule in correction.rules]
    return {
        (new.holds, new.line): tuple(old.line for old in lost if old.line and subject(old) == subject(new))
        for new in added
    }
