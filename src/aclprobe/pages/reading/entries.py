"""Reads one parameter's entry: its dtype, format and shape columns, its notes and its description."""

import operator
import re
from functools import lru_cache

from msgspec.structs import replace

from aclprobe.acl.kinds import INTEGER_KINDS, TENSOR_KINDS, Kind
from aclprobe.acl.shapes import MAX_RANK
from aclprobe.contract.model import ALWAYS, Param
from aclprobe.pages.grammar.lexer import in_plain_characters, normalised
from aclprobe.pages.grammar.logic import Fact, Formula, conjuncts
from aclprobe.pages.grammar.scope import PageScope
from aclprobe.pages.grammar.sentences import read_sentence
from aclprobe.pages.grammar.terms import ClauseContext
from aclprobe.pages.markup.blocks import Line, TableCell, cell_text
from aclprobe.pages.markup.layout import ParamEntry
from aclprobe.pages.reading import descriptions, layouts, prose
from aclprobe.pages.reading.claims import Claim
from aclprobe.pages.reading.passages import Inherited, ReadSoFar, read_passage

_RANK_RANGE = re.compile(r"\[ ?([012]) ?, ?([5-9]) ?\]")
_PLAIN_CELL = re.compile(r"[A-Z][A-Z0-9_、]+|[\d、~-]+")
_SIZE_FORMULA = re.compile(r"[A-Za-z_]\w*(?: ?[*+] ?\w+)+", re.A)
_SAYS_NOTHING = re.compile(r"[√✓✔×✗xX]|不?支持|yes|no|(?:not )?supported|ND|标量|[01]|0、1|[01]-8", re.I)
_DTYPE_WORDS = re.compile(r"(?i)(?:b?float|u?int)\d+|float\b|double|bool|complex")


def read_entry(param: Param, entry: ParamEntry, outer: Inherited, so_far: ReadSoFar) -> None:
    frame = replace(outer, context=replace(outer.context, subjects=(param,)))
    is_tensor = param.kind in TENSOR_KINDS
    dtype, format_ = entry.dtype, entry.format
    if _DTYPE_WORDS.match(cell_text(format_)) and not _DTYPE_WORDS.search(cell_text(dtype)):
        dtype, format_ = format_, ()  # the row's cells are shifted by one column
    if is_tensor or param.kind in ("scalar", "scalar_list") or (param.kind == "dtype" and "、" in cell_text(dtype)):
        _read_column(param, "DTYPE", _rejoined(dtype), frame, so_far)
    if is_tensor:
        _read_column(param, "FORMAT", _rejoined(format_), frame, so_far)
        _read_column(param, "DIMS", tuple(map(_as_shape_sentence, entry.shape)), frame, so_far)
    _count_other_cells(param, entry, frame, so_far)
    start = len(so_far.claims)
    read_passage(entry.notes, replace(frame, opens_description=entry.is_bullet), "parameters", so_far)
    read_passage(entry.description, replace(frame, demands_only=True, opens_description=True), "parameters", so_far)
    so_far.claims[start:] = [replace(claim, entry=param.name) for claim in so_far.claims[start:]]
    if param.kind in (*INTEGER_KINDS, "string"):
        _add_explained_values(param, (*entry.description, *entry.notes), frame, so_far)


def _count_other_cells(param: Param, entry: ParamEntry, frame: Inherited, so_far: ReadSoFar) -> None:
    """No rule is read from these cells. Most hold a tick or a C type, but some hold a sentence."""
    cells = [entry.strided, *(() if param.kind in TENSOR_KINDS else (entry.format, entry.shape))]
    for cell in cells:
        text = in_plain_characters(cell_text(cell))
        if not _SAYS_NOTHING.fullmatch(text) and not descriptions.states_no_constraint(text, frame.context.scope):
            so_far.not_understood(cell[0].number, cell_text(cell), frame, "parameters")


def _rejoined(cell: TableCell) -> TableCell:
    """Joins a list that was broken over several lines to fit its column."""
    if len(cell) > 1 and all(re.fullmatch(r"[\w、，,/ ]+", line.text, re.A) for line in cell):
        return (cell[0]._replace(text="、".join(line.text.strip("、，, ") for line in cell)),)
    return cell


def _as_shape_sentence(line: Line) -> Line:
    text = normalised(line.text)
    if ranks := _RANK_RANGE.fullmatch(text):
        return line._replace(text=f"{ranks[1]}-{ranks[2]}")
    if _SIZE_FORMULA.fullmatch(text):
        return line._replace(text=f"[{text}]")
    return line._replace(text=re.sub(r"\d维:(?=[(\[])", "", text)) if re.match(r"\d维:[(\[]", text) else line


def _read_column(param: Param, aspect: str, cell: TableCell, frame: Inherited, so_far: ReadSoFar) -> None:
    if not cell:
        return
    line = cell[0]
    where = f"{param.name}.{aspect}"
    is_plain = len(cell) == 1 and line.socs is None and _PLAIN_CELL.fullmatch(line.text)
    formulas = list(_plain_cell(param.name, param.kind, aspect, line.text)) if is_plain else []
    if aspect == "DIMS" and param.kind == "tensor" and line.socs is None:
        formulas = formulas or layouts.shapes_of_layouts(param, cell_text(cell), frame.context.scope.params)
    if formulas:
        so_far.claims += [Claim(f, frame.socs, "parameters", line.number, line.text, cell=where) for f in formulas]
        return
    own = ReadSoFar()
    read_passage(cell, replace(frame, context=replace(frame.context, aspects=((aspect, None),))), "parameters", own)
    claims = [replace(claim, cell=where) for claim in own.claims]
    so_far.claims += claims
    so_far.unread += own.unread
    if not claims and not own.unread and not re.search(r"见|see |√|×|任意|不限|无", cell_text(cell), re.I):
        so_far.not_understood(cell[0].number, cell_text(cell), frame, "parameters")


@lru_cache(maxsize=1 << 13)
def _plain_cell(name: str, kind: Kind, aspect: str, text: str) -> tuple[Formula, ...]:
    """Half of all sentences are cells such as "ND" and "0-8", which mean the same on every page."""
    param = Param(name, kind)
    reading = read_sentence(text, ClauseContext(PageScope((param,)), subjects=(param,), aspects=((aspect, None),)))
    return () if reading.leftovers else tuple(part for formula in reading.formulas for part in conjuncts(formula))


def _add_explained_values(param: Param, lines: TableCell, frame: Inherited, so_far: ReadSoFar) -> None:
    values, exhaustive = prose.explained_values([normalised(line.text) for line in lines])
    values = [value for value in values if value.startswith("'") == (param.kind == "string")]
    for place, claim in enumerate(so_far.claims) if values and param.kind != "string" else ():
        # A value with a meaning of its own, such as -1 for "all", may lie outside the stated range.
        fact = claim.fact
        if fact and fact.params[:1] == (param.name,) and fact.op != "in" and (outside := _outside(values, fact)):
            so_far.claims[place] = replace(
                claim, unspecified_if=str(Fact(param.name, "in", outside, "value", fact.params))
            )
    listed = (claim.fact for claim in so_far.claims if claim.fact and not claim.per_product)
    if len(values) < 2 or any(fact.left == param.name for fact in listed if fact):
        return
    fact = Fact(param.name, "in", tuple(values), "value", (param.name,), is_integer=param.kind != "string")
    first = next(line for line in lines if prose.explained_values([normalised(line.text)])[0])
    unspecified_if = None if exhaustive else ALWAYS
    so_far.claims.append(
        Claim(fact, frame.socs, "parameters", first.number, first.text, cell="meanings", unspecified_if=unspecified_if)
    )


def _outside(values: list[str], bound: Fact) -> tuple[str, ...]:
    if not re.fullmatch(r"-?\d+", str(bound.right)):
        return tuple(value for value in values if abs(int(value)) > MAX_RANK) if "is_axis" in bound.left else ()
    tests = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
    return tuple(v for v in values if bound.op in tests and not tests[bound.op](int(v), int(str(bound.right))))
