"""Finds the line of the user's own code in what shim/where.c recorded."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from aclprobe.recorder.records import Payload, RecordType, ShimRecord

_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_SCRIPTS_WITHOUT_FILE = ("<string>", "<stdin>")
_ADDR2LINE_SECONDS = 60


def line_of(record: ShimRecord) -> str | None:
    payload = Payload(record.payload)
    places = []
    while payload:
        places.append((os.fsdecode(payload.sized() or b""), payload.take("q")))
    return _user_line(places) if record.type == RecordType.PYTHON_STACK else _source_line(*places[0])


def _user_line(frames: list[tuple[str, int]]) -> str | None:
    """The innermost frame comes first."""
    for file, line in frames:
        if not file.startswith("<") and not _is_installed(file):
            return _shown(file, line)
    # Libraries generate code under these names too, so only the outermost frame is sure to be the user's.
    file, line = frames[-1]
    return f"{file}:{line}" if file in _SCRIPTS_WITHOUT_FILE else None


@cache
def _is_installed(file: str) -> bool:
    """The traced Python need not be this one, so its folders are known by what they hold."""
    path = Path(file)
    return any(
        folder.name in _PACKAGE_FOLDERS or _is_standard_library(folder) or child.name in _installed_names(folder)
        for child, folder in zip((path, *path.parents), path.parents, strict=False)
    )


@cache
def _is_standard_library(folder: Path) -> bool:
    return os.path.exists(folder / "os.py") and os.path.isdir(folder / "encodings")


@cache
def _installed_names(folder: Path) -> frozenset[str]:
    """What `pip install --target` put into a folder."""
    try:
        lists = [path.read_text("utf-8", "replace") for path in folder.glob("*.dist-info/RECORD")]
    except OSError:
        return frozenset()
    return frozenset(re.findall(r"^[^/,\n]+", "\n".join(lists), re.MULTILINE))


def _source_line(binary: str, address: int) -> str | None:
    """None without addr2line, or for a program built without -g."""
    tool = shutil.which("addr2line")
    if tool is None:
        return None
    try:
        done = subprocess.run(
            [tool, "-e", binary, hex(address)], capture_output=True, timeout=_ADDR2LINE_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.match(r"(?!\?\?)(.+):([1-9]\d*)\b", os.fsdecode(done.stdout))
    return _shown(found[1], int(found[2])) if found else None


def _shown(file: str, line: int) -> str:
    path = Path(os.path.normpath(file))
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"{os.fsencode(shown).decode(errors='replace')}:{line}"
