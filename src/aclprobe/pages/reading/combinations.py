"""Tables that list the dtypes and modes which may go together, one combination a row."""

import re
from collections import defaultdict

from aclprobe.acl.kinds import INTEGER_KINDS
from aclprobe.contract.model import Param
from aclprobe.pages.grammar.clause import among
from aclprobe.pages.grammar.lexer import in_plain_characters, normalised, tokens_of
from aclprobe.pages.grammar.logic import Allowance, Fact, Formula, all_of, any_of
from aclprobe.pages.grammar.scope import PageScope
from aclprobe.pages.grammar.terms import term
from aclprobe.pages.markup.blocks import Table, TableCell, cell_text
from aclprobe.pages.reading import descriptions
from aclprobe.pages.reading.claims import Claim, Section
from aclprobe.pages.reading.mode_tables import read_table_of_modes
from aclprobe.pages.reading.passages import Inherited, ReadSoFar

MAX_COMBINATIONS = 64  # more would pass the limit on a rule's length

_ABSENT = re.compile(r"null(ptr)?|空指针|空|不传|不输入|none", re.I)
_SOME_CALLS_ONLY = re.compile(r"涉及|场景|时[，,：:]")  # in the line before a table
_VALUES = re.compile(r"\d|FLOAT|shape|[√✓×✗]|取值|范围|约束|限制", re.I)
_NAME_OF_A_SCENARIO = re.compile(r"(?:MXFP\d|A\d+W\d+|[非伪全]?量化)(?:场景)?")
_INTEGERS = re.compile(r"-?\d+(?: ?[/、或] ?-?\d+)*")
_ANYTHING = re.compile(r"[-/—\\ ]*|无|不涉及|N/?A")
Combination = dict[
    Param, tuple[tuple[str, ...], bool]
]  # the dtypes or values that a parameter may have, and whether it may be null


def read_tables(so_far: ReadSoFar) -> None:
    """A page may give one table for each scenario, so a call must match a row of any table for its SoC."""
    by_soc: dict[str, list[int]] = defaultdict(list)
    rows: dict[int, list[Combination] | None] = {}
    for place, (table, frame, section) in enumerate(so_far.tables):
        if read_table_of_modes(table, frame, section, so_far):
            continue
        columns = _columns(table, frame.context.scope)
        if len(columns) > 1 and frame.socs:
            columns |= _mode_columns(table, frame.context.scope)
            rows[place] = _rows(table, columns, frame.context.scope)
            for soc in frame.socs:
                by_soc[soc].append(place)
        if not rows.get(place) or _says_more(table, columns, frame.context.scope):
            _note_unread(table, frame, section, so_far)
    groups: dict[tuple[int, ...], set[str]] = defaultdict(set)
    for soc, places in sorted(by_soc.items()):
        groups[tuple(places)].add(soc)
    for group, socs in groups.items():
        table, frame, section = so_far.tables[group[0]]
        combinations = [row for place in group for row in rows[place] or ()]
        is_partial = len(group) == 1 and _SOME_CALLS_ONLY.search(frame.lead_in)
        if is_partial or not all(rows[place] for place in group) or len(combinations) > MAX_COMBINATIONS:
            _note_unread(table, frame, section, so_far)
            continue
        nullable = dict.fromkeys(p.name for row in combinations for p, (_, absent) in row.items() if absent)
        formulas = [*(Allowance(name, "optional") for name in nullable), any_of(map(_formula, combinations))]
        text = " | ".join(map(cell_text, table.rows[0]))
        for formula in formulas:
            so_far.claims.append(Claim(formula, frozenset(socs), section, table.number, text, cell="combinations"))


def _says_more(table: Table, columns: dict[int, list[Param]], scope: PageScope) -> bool:
    """Whether it has a column that no rule covers. A first column that only names each row's scenario is none."""
    others = set(range(len(table.rows[0]))) - set(columns)
    if others != {0} or not cell_text(table.rows[0][0]).endswith("场景"):
        return bool(others)
    return not all(
        len(row) == len(table.rows[0])
        and _NAME_OF_A_SCENARIO.fullmatch(cell_text(row[0]))
        and all(_allowed(row[place], params[0], scope) for place, params in columns.items())
        for row in table.rows[1:]
    )


def _note_unread(table: Table, frame: Inherited, section: Section, so_far: ReadSoFar) -> None:
    texts = [in_plain_characters(cell_text(cell)) for row in table.rows for cell in row]
    is_known = any(sentence.line == table.number for sentence in so_far.unread)
    may_be_rules = any(
        _VALUES.search(text) or not descriptions.states_no_constraint(text, frame.context.scope, may_be_a_name=True)
        for text in texts
    )
    if may_be_rules and table.rows[1:] and frame.socs and not is_known and section != "function":
        so_far.not_understood(table.number, " | ".join(map(cell_text, table.rows[0])), frame, section)


def _columns(table: Table, scope: PageScope) -> dict[int, list[Param]]:
    """The columns that give the dtypes of tensors."""
    columns = {}
    for place, title in enumerate(table.rows[0] if len(table.rows) > 1 else ()):
        tokens = tokens_of(normalised(cell_text(title)), scope)
        params = [token.value for token in tokens if token.kind == "PARAM" and token.value in scope.tensors()]
        if params and {token.kind for token in tokens} <= {
            "PARAM",
            "DTYPE",
            "AND",
            "SLASH",
            "INPUTS",
            "OUTPUTS",
            "ASIDE",
        }:
            cells = [_dtypes(row[place], scope) for row in table.rows[1:] if place < len(row)]
            if any(cell and (cell[0] or cell[1]) for cell in cells):
                columns[place] = params
    return columns


def _mode_columns(table: Table, scope: PageScope) -> dict[int, list[Param]]:
    """The columns that give the values of an integer in every row."""
    columns = {}
    for place, title in enumerate(table.rows[0]):
        param = scope.exactly(cell_text(title))
        cells = [cell_text(row[place]) if place < len(row) else "" for row in table.rows[1:]]
        if param and param.kind in INTEGER_KINDS and all(map(_INTEGERS.fullmatch, cells)):
            columns[place] = [param]
    return columns


def _allowed(cell: TableCell, param: Param, scope: PageScope) -> tuple[tuple[str, ...], bool] | None:
    return (
        (tuple(re.findall(r"-?\d+", cell_text(cell))), False) if param.kind in INTEGER_KINDS else _dtypes(cell, scope)
    )


def _dtypes(cell: TableCell, scope: PageScope) -> tuple[tuple[str, ...], bool] | None:
    text = normalised("/".join(line.text for line in cell))
    if _ANYTHING.fullmatch(text):
        return (), False
    tokens = tokens_of(_ABSENT.sub("", text), scope)
    if any(token.kind not in ("DTYPES", "AND", "OR", "SLASH", "COMMA", "ASIDE") for token in tokens):
        return None
    dtypes = tuple(name for token in tokens if token.kind == "DTYPES" for name in token.value)
    return dtypes, _ABSENT.search(text) is not None


def _rows(table: Table, columns: dict[int, list[Param]], scope: PageScope) -> list[Combination] | None:
    """None where no row can be trusted. A cell that is not understood allows anything."""
    if any(re.search("合法|是否", cell_text(title)) for title in table.rows[0]):
        return None
    rows = []
    for cells in table.rows[1:]:
        read = {place: _allowed(cells[place], columns[place][0], scope) for place in columns if place < len(cells)}
        row = {param: cell for place, cell in read.items() if cell and (cell[0] or cell[1]) for param in columns[place]}
        if all(param.kind in INTEGER_KINDS for param in row):
            return None
        rows.append(row)
    return rows


def _formula(row: Combination) -> Formula:
    parts = []
    for param, (allowed, absent) in row.items():
        null = Fact(param.name, "is", "None", "null", (param.name,))
        options: list[Formula] = [null] if absent or param.optional else []
        subject = term(param, ("VALUE" if param.kind in INTEGER_KINDS else "DTYPE", None))
        parts.append(any_of([*options, *([among(subject, allowed)] if allowed else [])]))
    return all_of(parts)
