"""Reads the calls that a user gives: JSON lines, or TTK's CSV."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from aclprobe.cases.ttk_reading import is_ttk, ttk_calls
from aclprobe.catalog import Catalog
from aclprobe.contract.call import Call
from aclprobe.errors import InputError


def read_text(path: Path) -> str:
    """A file's text; `-` is the standard input. A pasted log may hold stray bytes, which do no harm."""
    try:
        return (sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()).decode("utf-8-sig", "replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def calls_in(text: str, catalog: Catalog, soc: str) -> Iterator[tuple[int, Call | InputError]]:
    """Each call with its line number, or what is wrong with that line."""
    if is_ttk(text):
        yield from ttk_calls(text, catalog, soc)
        return
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            try:
                yield number, catalog.read_call(msgspec.json.decode(line), soc)
            except InputError as error:
                yield number, error
            except (msgspec.DecodeError, RecursionError) as error:
                yield number, InputError(f"a call is one line of JSON: {error}")
