"""The host log that the toolkit writes for one process."""

from contextlib import suppress
from pathlib import Path

_MOST_LINES = 20
_TAIL_BYTES = 64 << 10


class Plog:
    def __init__(self, base: Path, pid: int) -> None:
        self._base = base
        self._pattern = f"plog/plog-{pid}_*.log"
        self._read: dict[Path, int] = {}

    def _files(self) -> list[Path]:
        return sorted((self._base / "debug").glob(self._pattern))

    def new_errors(self, *, newest: bool = False) -> tuple[str, ...]:
        """The error lines written since the last time: the first ones, which name the cause, or else the newest."""
        lines: list[str] = []
        for path in self._files():
            with suppress(FileNotFoundError), path.open("rb") as file:  # the oldest files are rolled away
                file.seek(max(self._read.get(path, 0), path.stat().st_size - _TAIL_BYTES))
                lines += file.read().decode(errors="replace").splitlines()
                self._read[path] = file.tell()
        errors = tuple(line for line in lines if line.startswith("[ERROR]"))
        return errors[-_MOST_LINES:] if newest else errors[:_MOST_LINES]

    def remove(self) -> None:
        for path in self._base.glob(f"*/{self._pattern}"):
            path.unlink(missing_ok=True)
