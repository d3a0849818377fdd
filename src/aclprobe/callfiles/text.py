"""A user's text in blocks, so that a file of any size needs little memory."""

import io
import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from aclprobe.errors import InputError, system_cause
from aclprobe.messages import Message

BLOCK = 1 << 20  # characters
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_UTF16 = re.compile(r"\0(?:[ -~]\0){12}")


class TextStream:
    """It can be read once. Every line break is `\\n`, and a byte that is not UTF-8 stays as a lone surrogate."""

    def __init__(self, blocks: Iterator[str], path: Path | None = None) -> None:
        self.path = path
        self.head = next(blocks, "")
        self._rest = blocks

    @classmethod
    def of(cls, text: "str | TextStream") -> "TextStream":
        if isinstance(text, TextStream):
            return text
        return cls(_blocks(io.StringIO(text.removeprefix("\ufeff"), newline=None), "<text>"))

    @classmethod
    def from_file(cls, path: Path) -> "TextStream":
        """`-` is the standard input."""
        return cls(_file_blocks(path), None if str(path) == "-" else path)

    @property
    def is_short(self) -> bool:
        """Whether `head` is all of it."""
        return len(self.head) < BLOCK

    def blocks(self) -> Iterator[str]:
        return chain([self.head], self._rest)

    def lines(self) -> Iterator[str]:
        begun: list[str] = []
        for block in self.blocks():
            *ended, rest = block.split("\n")
            if ended:
                ended[0], begun = "".join([*begun, ended[0]]), []
            begun.append(rest)
            yield from ended
        yield "".join(begun)


def has_stray_bytes(text: str) -> bool:
    return not text.isascii() and _STRAY_BYTE.search(text) is not None


def without_stray_bytes(text: str) -> str:
    return _STRAY_BYTE.sub("\ufffd", text)


def _file_blocks(path: Path) -> Iterator[str]:
    try:
        with io.TextIOWrapper(
            sys.stdin.buffer if str(path) == "-" else path.open("rb"), "utf-8-sig", "surrogateescape"
        ) as file:
            yield from _blocks(file, str(path))
    except OSError as error:
        raise InputError(Message("error.at", place=path, cause=system_cause(error))) from None


def _blocks(file: io.TextIOBase, name: str) -> Iterator[str]:
    line = 1
    while block := file.read(BLOCK):
        # UTF-16 decodes without an error, to text that nothing would match. PowerShell also appends it to UTF-8.
        if "\0" in block and (found := _UTF16.search(block)):
            cause = Message("text_reading.utf16", line=line + block.count("\n", 0, found.start()))
            raise InputError(Message("error.at", place=name, cause=cause))
        line += block.count("\n")
        yield block
