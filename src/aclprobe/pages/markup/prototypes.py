"""The C prototypes of phase 1."""

import keyword
import re
from typing import NamedTuple

from aclprobe.acl.kinds import kind_of_declaration
from aclprobe.contract.model import Param
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.pages.markup.blocks import without_conflicts

MAX_PARAMS = 256

# At the start of a block of code, the return type may be missing.
_PHASE_ONE = re.compile(r"(?:aclnnStatus|```\w{0,9})\s+(aclnn\w+?)GetWork[sS]paceSize\s*[(（]([^()（）`]*)[)）]", re.A)
_COMMENT = re.compile(r"//[^\n]*|/\*.{0,400}?\*/", re.S)
_DECLARATION = re.compile(r"(.*[\s*])(\w+)", re.A | re.S)


class Prototype(NamedTuple):
    api: str
    params: tuple[Param, ...]
    line: int


def read_prototypes(text: str) -> tuple[list[Prototype], list[Message]]:
    """The prototypes that can be called, and what is wrong with the others."""
    text = without_conflicts(text).replace("\xa0", " ")
    found: dict[str, Prototype] = {}
    problems = []
    line, counted = 1, 0
    for match in _PHASE_ONE.finditer(text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        try:
            found.setdefault(match[1], Prototype(match[1], _params(match[2]), line))
        except InputError as error:
            problems.append(Message("error.at_line", line=line, cause=Message("error.at", place=match[1], cause=error)))
    return list(found.values()), problems


def _params(listed: str) -> tuple[Param, ...]:
    declarations = [part.strip() for part in re.split("[,，]", _COMMENT.sub("", listed).replace("\\", ""))]
    declarations = [declaration for declaration in declarations if declaration]
    if len(declarations) < 2 or "aclOpExecutor" not in declarations[-1] or "int64_t" not in declarations[-2]:
        raise InputError(Message("pages_prototype.wrong_end"))
    if len(declarations) > MAX_PARAMS:
        raise InputError(Message("pages_prototype.too_many", count=len(declarations), limit=MAX_PARAMS))
    params: dict[str, Param] = {}
    for declaration in declarations[:-2]:
        parts = _DECLARATION.fullmatch(declaration)
        # Some pages drop the star of a handle, which is never passed by value.
        kind = parts and (
            kind_of_declaration(parts[1]) or (kind_of_declaration(f"{parts[1]}*") if "acl" in parts[1] else None)
        )
        if parts is None or kind is None or not parts[2].isidentifier():
            quoted = f"{' '.join(declaration.split())!r:.80}"
            raise InputError(Message("pages_prototype.unknown_type", declaration=quoted))
        name = f"{parts[2]}_" if keyword.iskeyword(parts[2]) else parts[2]
        if name in params:
            raise InputError(Message("pages_prototype.named_twice", param=name))
        params[name] = Param(name, kind, const="const" in parts[1])
    return tuple(params.values())
