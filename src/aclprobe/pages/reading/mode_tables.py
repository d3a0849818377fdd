"""Tables with a row for each value of a mode: its meaning, and whether it is supported."""

import re

from aclprobe.acl.kinds import INTEGER_KINDS
from aclprobe.pages.grammar.lexer import in_plain_characters
from aclprobe.pages.grammar.logic import Fact
from aclprobe.pages.markup.blocks import Table, cell_text
from aclprobe.pages.reading.claims import Claim, Section
from aclprobe.pages.reading.explanations import names_no_limit
from aclprobe.pages.reading.passages import Inherited, ReadSoFar

_VERDICT = re.compile(r"(不)?支持|(?:(not) )?supported", re.I)


def read_table_of_modes(table: Table, frame: Inherited, section: Section, so_far: ReadSoFar) -> bool:
    """False for any other table. It is still counted if the meaning of a supported value may hold a limit."""
    titles, *rows = [[in_plain_characters(cell_text(cell)) for cell in row] for row in table.rows] or [[]]
    scope = frame.context.scope
    mode = scope.loosely(titles[0]) if titles[1:] else None
    if mode is None or mode.kind not in INTEGER_KINDS or frame.condition or frame.under_unread or not frame.socs:
        return False
    verdicts = [_VERDICT.fullmatch(row[-1]) if row[1:] and re.fullmatch(r"-?\d+", row[0]) else None for row in rows]
    supported = [row for row, verdict in zip(rows, verdicts, strict=True) if verdict and not verdict.lastindex]
    if not supported or not all(verdicts):
        return False
    text = " | ".join(map(cell_text, table.rows[0]))
    fact = Fact(mode.name, "in", tuple(row[0] for row in supported), "value", (mode.name,), is_integer=True)
    so_far.claims.append(Claim(fact, frame.socs, section, table.number, text, frame.per_product))
    if not all(names_no_limit(meaning, scope) for row in supported for meaning in row[1:-1]):
        so_far.not_understood(table.number, text, frame, section)
    return True
