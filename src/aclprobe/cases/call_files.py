"""Reads calls that a user gives."""

import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from aclprobe.catalog import Catalog
from aclprobe.contract.call import Call
from aclprobe.errors import InputError


def read_text(path: Path) -> str:
    """A file's text; `-` is the standard input."""
    try:
        return (sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()).decode("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or f'not UTF-8: {error}'}") from None


def calls_in(text: str, catalog: Catalog, soc: str) -> Iterator[tuple[int, Call | InputError]]:
    """Each call with its line number, or what is wrong with that line."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield number, catalog.read_call(msgspec.json.decode(line), soc)
            except (InputError, msgspec.DecodeError, RecursionError) as error:
                yield number, InputError(str(error))
