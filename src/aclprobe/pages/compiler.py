"""One API of a page, as a contract: reads every passage into claims, then reconciles the claims."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from aclprobe.acl.statuses import STATUS_NAMES
from aclprobe.contract.model import Contract, Contradiction, Unread
from aclprobe.messages import Message
from aclprobe.pages.grammar.lexer import normalised
from aclprobe.pages.grammar.logic import Addition, Fact, RuleReference, ShapePatterns, leaves
from aclprobe.pages.grammar.scope import PageScope
from aclprobe.pages.grammar.terms import ClauseContext
from aclprobe.pages.markup import traits
from aclprobe.pages.markup.blocks import Line, Table
from aclprobe.pages.markup.layout import ErrorRow, Page
from aclprobe.pages.markup.parameters import described_params, match_entries
from aclprobe.pages.markup.products import ALL_SOCS, in_order
from aclprobe.pages.reading import layouts, prose
from aclprobe.pages.reading.claims import Claim
from aclprobe.pages.reading.combinations import read_tables
from aclprobe.pages.reading.entries import read_entry
from aclprobe.pages.reading.passages import Inherited, ReadSoFar, read_passage
from aclprobe.pages.reconcile import statuses
from aclprobe.pages.reconcile.allowances import Allowances
from aclprobe.pages.reconcile.conflicts import with_conflicts_resolved
from aclprobe.pages.reconcile.domains import merged_lists, with_subjects
from aclprobe.pages.reconcile.exemptions import with_exemptions, with_unrefused_formats
from aclprobe.pages.reconcile.shapes import with_alternatives_joined, with_batch_axes
from aclprobe.pages.reconcile.symbols import Symbols, Unresolved
from aclprobe.pages.rules import is_always_true, is_plausible, rules_of

_STATUS_OF_NAME = {name: status for status, name in STATUS_NAMES.items()}


def compile_contract(page: Page, api: str, file_name: str, digest: str) -> Contract:
    return replace(_Compiler(page, api).contract(), page=file_name, sha256=digest)


def _text_of(blocks: Sequence[Line | Table]) -> str:
    return " ".join(block.text for block in blocks if isinstance(block, Line) and not block.is_formula)


class _Compiler:
    def __init__(self, page: Page, api: str) -> None:
        self.page = page
        self.api = api
        self.part = page.part_of(api)
        prototype = next(prototype for prototype in page.prototypes if prototype.api == api)
        self.entries, self.contradictions = match_entries(prototype, self.part.entries)
        self.params = tuple(described_params(prototype, self.entries))
        self.socs = frozenset(soc for soc, supported in page.support.items() if supported) or ALL_SOCS
        self.so_far = ReadSoFar()

    def contract(self) -> Contract:
        self._read_requirements()
        allowances = Allowances(self.so_far.claims, self.entries)
        self.params = allowances.applied_to(self.params)
        frame = self._frame()  # made again: reading an error row needs to know which parameters are optional
        for row in self.part.errors:
            self._read_error_row(row, frame)

        claims = with_alternatives_joined(with_subjects(self.so_far.claims, self.params))
        claims = self._resolved(with_batch_axes(claims))
        rows = [claim for claim in claims if any(isinstance(leaf, RuleReference) for leaf in leaves(claim.formula))]
        for claim in filter(statuses.covers_no_rule, rows):
            self._mark_unread(claim)
        claims = [statuses.without_null_guards(claim) for claim in claims if self._is_a_rule(claim)]
        claims, self.params = allowances.with_null_rules(claims, self.params, self.socs, self.contradictions)
        claims = with_conflicts_resolved(merged_lists(claims, self.socs, self.contradictions), self.contradictions)
        claims = statuses.without_repeats([claim for claim in claims if claim.socs and not is_always_true(claim)])
        claims = statuses.without_implied(claims, self.socs, {param.name for param in self.params if param.optional})
        claims = with_exemptions(claims, rows, self.params, _text_of(self.page.constraints))
        claims = with_unrefused_formats(statuses.with_referenced_statuses(claims, rows))
        return Contract(
            self.api,
            self.params,
            in_order(self.socs),
            rules_of(claims, self.params, self.socs),
            statuses.promises_of(rows, self.socs),
            self._unread(),
            tuple(dict.fromkeys(self.contradictions)),
            deterministic=traits.is_deterministic(self.page, self.api, self.socs),
            collective=traits.is_collective(self.params, self.entries),
            error_rows=len(self.part.errors),
        )

    def _frame(self) -> Inherited:
        page = self.page
        aliases = {entry.name: name for name, entries in self.entries.items() for entry in entries}
        siblings = [param.name for prototype in page.prototypes for param in prototype.params]
        scope = PageScope(self.params, aliases, siblings, counts_from_zero=page.counts_from_zero, english=page.english)
        return Inherited(ClauseContext(scope), self.socs, layouts.cases_of_ranks(self.params, self.entries))

    def _read_requirements(self) -> None:
        frame = self._frame()
        for param in self.params:
            for entry in self.entries[param.name]:
                read_entry(param, entry, frame, self.so_far)
        read_passage(self.part.remarks, frame, "parameters", self.so_far)
        read_passage(self.part.after_errors, replace(frame, under_unread=True), "parameters", self.so_far)
        read_passage(self.page.constraints, frame, "constraints", self.so_far)
        read_passage(self.page.function, replace(frame, demands_only=True), "function", self.so_far)
        read_tables(self.so_far)
        outputs = frame.context.scope.tensors("out")
        for line in self.page.function[:1] if len(outputs) == 1 else ():
            if isinstance(line, Line) and (rank := prose.returned_rank(normalised(line.text))):
                fact = Fact(f"{outputs[0].name}.rank", "in", (str(rank),), "rank", (outputs[0].name,), is_integer=True)
                self.so_far.claims.append(Claim(fact, self.socs, "function", line.number, line.text))

    def _read_error_row(self, row: ErrorRow, frame: Inherited) -> None:
        promised = row.statuses
        named = _STATUS_OF_NAME.get(row.status_name or "")
        if named is not None and named not in promised:
            promised += (named,)
            what = Message("pages_contradiction.status_misnamed", status=promised[0], other=named)
            if all(found.what != what for found in self.contradictions):
                self.contradictions.append(Contradiction(what, (row.lines[0].number,), certain=True))
        own = ReadSoFar()
        context = replace(frame.context, mode="violation", status=promised[0])
        read_passage(row.lines, replace(frame, context=context), "errors", own)
        self.so_far.claims += [replace(claim, statuses=promised) for claim in own.claims]
        self.so_far.unread += own.unread

    def _resolved(self, claims: list[Claim]) -> list[Claim]:
        symbols = Symbols(self.params, claims)
        resolved = []
        for claim in claims:
            try:
                resolved += symbols.resolved(claim)
            except Unresolved:
                self._mark_unread(claim)
            else:
                if symbols.leaves_out_a_size(claim):
                    self._mark_unread(claim)
        return resolved

    def _is_a_rule(self, claim: Claim) -> bool:
        if isinstance(claim.formula, Addition):
            return True
        if not claim.fact and not all(isinstance(leaf, Fact) for leaf in leaves(claim.formula)):
            return False
        if is_plausible(claim, self.page.multiplies_matrices):
            return True
        self._mark_unread(claim)
        return False

    def _mark_unread(self, claim: Claim) -> None:
        socs = in_order(claim.socs) if claim.per_product else ()
        status = claim.statuses[0] if claim.statuses else None
        references = (leaf for leaf in leaves(claim.formula) if isinstance(leaf, RuleReference))
        params = claim.params or tuple(name for reference in references for name in reference.params)
        if isinstance(claim.consequence, ShapePatterns):
            params = (claim.consequence.param,)
        self.so_far.unread.append(Unread(claim.line, claim.section, params, socs, status, claim.text))

    def _unread(self) -> tuple[Unread, ...]:
        """An error row counts once, however many of its sentences are unread. A label counts with its sentence."""
        row_of = {line.number: place for place, row in enumerate(self.part.errors) for line in row.lines}
        once: dict[object, Unread] = {}
        on_line: dict[int, set[str]] = defaultdict(set)
        for sentence in self.so_far.unread:
            on_line[sentence.line].add(sentence.text or "")
        for sentence in self.so_far.unread:
            if any(re.search(f"{re.escape(sentence.text or '')} ?[:：]", text) for text in on_line[sentence.line]):
                continue
            key = row_of[sentence.line] if sentence.section == "errors" else (sentence.line, sentence.text)
            once.setdefault(key, sentence)
        return tuple(sorted(once.values(), key=lambda sentence: sentence.line))
