"""Prototypes in pages and headers. A page is read as text here, since a wrong prototype may give no contract."""

import re
from typing import NamedTuple

from aclprobe.acl.kinds import POINTER_KINDS, kind_of_declaration
from aclprobe.contract.model import Contract
from aclprobe.source.cpp.modules import Function
from aclprobe.source.cpp.syntax import text_of

_PROTOTYPE = re.compile(r"aclnnStatus\s+(aclnn\w+?)GetWorkspaceSize\s*[(（]([^()（）`]*)[)）]", re.A)
_SAME_TYPE = {"int": "int32_t", "op::DataType": "aclDataType", "size_t*": "uint64_t*"}


class Declared(NamedTuple):
    type: str
    name: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def _declared(listed: str, line: int) -> list[Declared]:
    found = []
    listed = re.sub(r"//[^\n]*|/\*.{0,400}?\*/|\[\[\w+\]\]|\\", "", listed)
    for part in re.split("[,，]", listed):
        words = [word for word in re.findall(r"[\w:]+|\*", part.partition("=")[0]) if word != "const"]
        if words:
            spelling = "".join(words[:-1])
            leading = part[: len(part) - len(part.lstrip())]
            found.append(Declared(_SAME_TYPE.get(spelling, spelling), words[-1], line + leading.count("\n")))
        line += part.count("\n")
    return found


def page_prototypes(text: str) -> dict[str, list[Declared]]:
    found: dict[str, list[Declared]] = {}
    line, counted = 1, 0
    for match in _PROTOTYPE.finditer(text):
        line, counted = line + text.count("\n", counted, match.start(2)), match.start(2)
        if "<<<<" not in match[2] and (declared := _declared(match[2], line)):
            found.setdefault(match[1], declared)
    return found


def header_prototype(function: Function) -> list[Declared]:
    return _declared(text_of(function.declarator.child_by_field_name("parameters"))[1:-1], 0)


def lines_up(contract: Contract, function: Function) -> bool:
    """Whether the page's parameters are the code's, in the same places, so that its rules are about the same things."""
    header = header_prototype(function)[:-2]
    names, stated = [each.name.lower() for each in header], [name.lower() for name in contract.names]
    if len(names) != len(stated) or (sorted(names) == sorted(stated) and names != stated):
        return False
    pairs = zip([kind_of_declaration(each.type) for each in header], contract.params, strict=True)
    return all(kind == param.kind or not {kind, param.kind} & POINTER_KINDS for kind, param in pairs)
