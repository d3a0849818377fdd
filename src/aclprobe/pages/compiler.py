"""One API of a page, as a contract."""

import re

from msgspec.structs import replace

from aclprobe.acl.statuses import STATUS_NAMES
from aclprobe.contract.judge import ALWAYS
from aclprobe.contract.kinds import POINTER_KINDS, TENSOR_KINDS
from aclprobe.contract.language import MAX_LENGTH
from aclprobe.contract.model import Contract, Contradiction, Param, Unread
from aclprobe.pages import prose, statuses
from aclprobe.pages.claims import Claim
from aclprobe.pages.combinations import read_tables
from aclprobe.pages.conflicts import settled
from aclprobe.pages.domains import merged_lists, with_subjects
from aclprobe.pages.entries import read_entry
from aclprobe.pages.grammar.lexer import normalised
from aclprobe.pages.grammar.lexicon import NUMBERS
from aclprobe.pages.grammar.logic import Allowance, Cover, Extra, Fact, Junction, any_of, leaves
from aclprobe.pages.grammar.scope import Context, Scope
from aclprobe.pages.layout import ErrorRow, Page
from aclprobe.pages.markup import Line, cell_text
from aclprobe.pages.parameters import described_params, match_entries
from aclprobe.pages.passages import Frame, Notes, read_passage
from aclprobe.pages.products import ALL_SOCS, in_order
from aclprobe.pages.rules import rules_of
from aclprobe.pages.symbols import Symbols, Unresolved, with_alternatives_joined

_DETERMINISTIC = re.compile(r"默认(?:为|是|支持)?确定性|defaults? to (?:a )?deterministic|deterministic (?:implementation )?by default", re.I)
_NONDETERMINISTIC = re.compile(r"非确定性|non-?deterministic", re.I)
_COMMUNICATOR = re.compile(r"hccl|通信域|communicat", re.I)


def compile_contract(page: Page, api: str, file_name: str, digest: str) -> Contract:
    return replace(_Compiler(page, api).contract(), page=file_name, sha256=digest)


class _Compiler:
    def __init__(self, page: Page, api: str) -> None:
        self.page = page
        self.api = api
        self.part = page.part_of(api)
        prototype = next(prototype for prototype in page.prototypes if prototype.api == api)
        self.entries, self.contradictions = match_entries(prototype, self.part.entries)
        self.params = tuple(described_params(prototype, self.entries))
        self.socs = frozenset(soc for soc, supported in page.support.items() if supported) or ALL_SOCS
        self.notes = Notes()

    def contract(self) -> Contract:
        self._read_requirements()
        self._apply_allowances()
        for row in self.part.errors:
            self._read_error_row(row, self._frame())
        claims = self._resolved(with_alternatives_joined(with_subjects(self.notes.claims, self.params)))
        rows = [claim for claim in claims if any(isinstance(leaf, Cover) for leaf in leaves(claim.formula))]
        claims = [claim for claim in claims if all(isinstance(leaf, Fact) for leaf in leaves(claim.formula)) or isinstance(claim.formula, Extra)]
        claims = self._with_nulls_settled(list(map(statuses.without_null_guards, claims)))
        claims = settled(merged_lists(claims, self.socs, self.contradictions), self.contradictions)
        claims = statuses.without_repeats([claim for claim in claims if claim.socs and not _says_nothing(claim)])
        claims = statuses.without_implied(claims, self.socs, {param.name for param in self.params if param.optional})
        claims = [claim for claim in statuses.with_covering_statuses(claims, rows) if self._is_sound(claim)]
        claims = list(map(self._loosened, claims))
        return Contract(
            self.api,
            self.params,
            in_order(self.socs),
            tuple(rules_of(claims, self.socs)),
            statuses.promises_of(rows),
            self._unread(),
            tuple(self.contradictions),
            deterministic=self._is_deterministic(),
            collective=self._is_collective(),
            error_rows=len(self.part.errors),
        )

    def _frame(self) -> Frame:
        aliases = {entry.name: name for name, entries in self.entries.items() for entry in entries}
        siblings = [param.name for prototype in self.page.prototypes for param in prototype.params]
        scope = Scope(self.params, aliases, siblings, counts_from_zero=self.page.counts_from_zero, english=self.page.english)
        return Frame(Context(scope), self.socs)

    def _read_requirements(self) -> None:
        frame = self._frame()
        for param in self.params:
            for entry in self.entries[param.name]:
                read_entry(param, entry, frame, self.notes)
        read_passage(self.part.remarks, frame, "parameters", self.notes)
        read_passage(self.page.constraints, frame, "constraints", self.notes)
        read_passage(self.page.function, replace(frame, demands_only=True), "function", self.notes)
        outputs = frame.context.scope.tensors("out")
        for line in self.page.function[:1]:
            if isinstance(line, Line) and len(outputs) == 1 and (rank := prose.returned_rank(normalised(line.text))):
                name = outputs[0].name
                fact = Fact(f"{name}.rank", "in", (str(NUMBERS.get(rank, rank)),), "rank", (name,), whole=True)
                self.notes.claims.append(Claim(fact, self.socs, "function", line.number, line.text))
        read_tables(self.notes)

    def _apply_allowances(self) -> None:
        """A parameter may be null where the page says so, or says what happens if it is, or when it must not be."""
        allowed: set[tuple[str, str]] = set()
        for claim in self.notes.claims:
            is_conditional = isinstance(claim.formula, Junction)
            for leaf in leaves(claim.formula):
                if isinstance(leaf, Allowance) and (leaf.what == "optional" or not is_conditional):
                    allowed.add((leaf.param, leaf.what))
                elif isinstance(leaf, Fact) and leaf.topic == "null" and (is_conditional or leaf.op == "is"):
                    allowed.add((leaf.params[0], "optional"))
        self.nullable = {name for name, what in allowed if what == "optional"}
        self.params = tuple(self._allowing(param, allowed) for param in self.params)

    def _allowing(self, param: Param, allowed: set[tuple[str, str]]) -> Param:
        entries = self.entries[param.name]
        if any(prose.hints_at_null(f"{entry.direction} {cell_text((*entry.description, *entry.notes))}") for entry in entries):
            self.nullable.add(param.name)
        is_tensor = param.kind in TENSOR_KINDS
        return replace(
            param,
            optional=param.kind in POINTER_KINDS and (param.optional or param.name in self.nullable),
            empty=is_tensor and (param.name, "empty") in allowed,
            strided=is_tensor and (param.strided or (param.name, "strided") in allowed or any("支持非连续" in cell_text(e.format) for e in entries)),
        )

    def _read_error_row(self, row: ErrorRow, frame: Frame) -> None:
        status = row.statuses[0]
        named = next((code for code, name in STATUS_NAMES.items() if name == row.status_name), None)
        promised = row.statuses
        if named is not None and named not in promised:
            promised += (named,)
            found = Contradiction(f"an error row gives {status} the name of {named}", (row.lines[0].number,))
            self.contradictions += [found] if found.what not in [each.what for each in self.contradictions] else []
        own = Notes()
        read_passage(row.lines, replace(frame, context=replace(frame.context, mode="violation", status=status)), "errors", own)
        self.notes.claims += [replace(claim, statuses=promised) for claim in own.claims]
        self.notes.unread += own.unread

    def _resolved(self, claims: list[Claim]) -> list[Claim]:
        symbols = Symbols(self.params, claims)
        resolved = []
        for claim in claims:
            try:
                resolved += symbols.resolved(claim)
            except Unresolved:
                self._give_up(claim)
        return resolved

    def _give_up(self, claim: Claim) -> None:
        socs = in_order(claim.socs) if claim.scoped else ()
        self.notes.unread.append(Unread(claim.line, claim.section, claim.params, socs, (*claim.statuses, None)[0], claim.text))

    def _is_sound(self, claim: Claim) -> bool:
        # A matrix product's page says "broadcast" of the batch axes alone, or of the product.
        is_loose = self.page.multiplies_matrices and "broadcast" in str(claim.consequence)
        fact = claim.fact
        if fact and (fact.left.endswith(".numel") and (fact.op, fact.right) == ("<=", "0") or (fact.op == "is" and claim.statuses)):
            is_loose = True  # no operator wants only empty tensors, and no error row only nulls
        is_sound = bool(claim.params) and all(leaf.left for leaf in leaves(claim.formula) if isinstance(leaf, Fact)) and not is_loose and (claim.fact is not None or len(str(claim.formula)) < MAX_LENGTH)
        if not is_sound:
            self._give_up(claim)
        return is_sound

    def _loosened(self, claim: Claim) -> Claim:
        """Operators convert a scalar's value. Unless a row says otherwise, its dtypes are those that are expected."""
        last = claim.consequence
        if isinstance(last, Fact) and last.op == "in" and any(p.name == last.left and p.optional for p in self.params):
            null = Fact(last.left, "is", "None", "null", last.params)  # unlike a null tensor, a null string can be compared
            return replace(claim, formula=any_of([null, claim.formula]))
        scalars = {f"{param.name}.dtype" for param in self.params if param.kind == "scalar"}
        is_loose = claim.fact and claim.fact.op == "in" and claim.fact.left in scalars and not claim.statuses
        return replace(claim, doubt=ALWAYS) if is_loose else claim

    def _with_nulls_settled(self, claims: list[Claim]) -> list[Claim]:
        """A row that refuses a null outweighs a hint in a name, and contradicts a sentence that allows one."""
        result = []
        required = set()
        for claim in claims:
            fact = claim.fact
            if fact and fact.op == "is not" and not fact.loop:
                if fact.left in self.nullable and not claim.scoped:
                    what = f"{fact.left} may be null, yet a null {fact.left} is refused"
                    self.contradictions.append(Contradiction(what, (claim.line,), fact.params))
                    claim = replace(claim, doubt=ALWAYS)
                elif claim.socs == self.socs:
                    required.add(fact.left)
            result.append(claim)
        conditional = {leaf.left for c in claims if not c.fact for leaf in leaves(c.formula) if isinstance(leaf, Fact) and leaf.topic == "null"}
        self.params = tuple(
            replace(param, optional=(param.optional or param.name in conditional) and param.name not in required)
            for param in self.params
        )
        return result

    def _unread(self) -> tuple[Unread, ...]:
        """An error row counts once, however many of its sentences are unread."""
        row_of = {line.number: place for place, row in enumerate(self.part.errors) for line in row.lines}
        once: dict[object, Unread] = {}
        for sentence in self.notes.unread:
            once.setdefault(row_of[sentence.line] if sentence.section == "errors" else (sentence.line, sentence.text), sentence)
        return tuple(sorted(once.values(), key=lambda sentence: sentence.line))

    def _is_deterministic(self) -> bool:
        """On every SoC: a page that denies it for one promises too little to test."""
        lines = [line for line in self.page.constraints if isinstance(line, Line) and (line.socs is None or line.socs & self.socs)]
        others = [prototype.api for prototype in self.page.prototypes if prototype.api != self.api]
        texts = [line.text for line in lines if re.search(rf"{self.api}(?![A-Za-z0-9])", line.text) or not any(api in line.text for api in others)]
        return any(map(_DETERMINISTIC.search, texts)) and not any(map(_NONDETERMINISTIC.search, texts))

    def _is_collective(self) -> bool:
        strings = [entry for param in self.params if param.kind == "string" for entry in self.entries[param.name]]
        return any(_COMMUNICATOR.search(cell_text((*entry.description, *entry.notes))) for entry in strings)


def _says_nothing(claim: Claim) -> bool:
    last = claim.consequence
    return isinstance(last, Fact) and last.topic in ("rank", "shape") and (last.op, last.right) == (">=", "0")
