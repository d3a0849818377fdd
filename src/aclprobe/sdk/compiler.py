"""The machine's C compiler."""

import os
import shlex
import shutil
import subprocess

from aclprobe.errors import TargetError
from aclprobe.messages import Message

_MOST_COMPILER_OUTPUT = 2000  # characters


def find_compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CC", ""))
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    cause = Message("sdk_toolkit.cc_missing", compiler=chosen[0]) if chosen else Message("sdk_toolkit.none_on_path")
    raise TargetError(Message("sdk_toolkit.no_compiler", cause=cause))


class Compiler:
    def __init__(self) -> None:
        self._command = find_compiler()

    def run(self, arguments: list[str], source: str = "") -> None:
        """`source` is the compiler's standard input."""
        done = subprocess.run(
            [*self._command, *arguments], input=source, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            compiler, output = shlex.join(self._command), done.stderr[:_MOST_COMPILER_OUTPUT]
            raise TargetError(Message("sdk_toolkit.build_failed", compiler=compiler, output=output))
