"""Output whose reader may leave early, as `head` does. That is no error, and changes no exit status."""

import io
import os
import sys
from typing import Any, TextIO


class _Pipe(io.FileIO):
    ends_command = False

    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            if self.ends_command:
                sys.exit(0)
            return len(content)


def survive_closed_pipes() -> None:
    """What nobody reads any more is dropped, and the command goes on to its reports and its exit status."""
    sys.stdout, sys.stderr = _reopened(sys.stdout), _reopened(sys.stderr)


def end_when_nobody_reads() -> None:
    """For a command that has no other result than its output."""
    pipe = getattr(sys.stdout.buffer, "raw", None)
    if isinstance(pipe, _Pipe):
        pipe.ends_command = True


def _reopened(stream: TextIO | None) -> TextIO:
    if stream is None:  # the shell closed it
        return open(os.devnull, "w", encoding="utf-8")
    if stream is not sys.__stdout__ and stream is not sys.__stderr__:
        return stream
    assert isinstance(stream, io.TextIOWrapper)
    buffer = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    by_line = stream.line_buffering or stream.write_through
    # In a locale such as C, a character that it lacks must not end the command.
    errors = stream.errors if stream.encoding == "utf-8" else "backslashreplace"
    return io.TextIOWrapper(buffer, stream.encoding, errors, line_buffering=by_line)
