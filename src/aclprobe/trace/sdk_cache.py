"""The SDKs that `trace` has written, kept for the next run."""

import fcntl
import hashlib
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

import aclprobe
from aclprobe.cache import cache_folder
from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import MANIFEST, ToolkitManifest, write_toolkit

MOST_KEPT = 12
_IN_USE = "in-use"  # written last; each run holds a shared lock on it


@contextmanager
def cached_sdk(settings: Settings, on_build: Callable[[], None]) -> Iterator[Path]:
    """The toolkit's root. No other run changes or removes it before this one ends."""
    with _folder_of_sdks() as cache, ExitStack() as held:
        entry = cache / _key(settings)
        with _locked(cache / "lock", fcntl.LOCK_EX):
            if not _is_whole(entry):
                on_build()
                shutil.rmtree(entry, ignore_errors=True)
                write_toolkit(entry / "toolkit", settings)
            held.enter_context(_locked(entry / _IN_USE, fcntl.LOCK_SH))
            os.utime(entry)
            _remove_oldest(cache)
        yield entry / "toolkit"


@contextmanager
def _folder_of_sdks() -> Iterator[Path]:
    """A container's user may have no home to write to. The SDK is then written for this run alone."""
    cache = None
    with suppress(OSError, RuntimeError):
        wanted = cache_folder() / "sdk"
        wanted.mkdir(mode=0o700, parents=True, exist_ok=True)
        cache = wanted if os.access(wanted, os.W_OK) else None
    if cache:
        yield cache
        return
    with tempfile.TemporaryDirectory(prefix="aclprobe-sdk-") as folder:
        yield Path(folder)


@contextmanager
def _locked(path: Path, how: int) -> Iterator[None]:
    with path.open("a+") as file:
        fcntl.flock(file, how)
        yield


def _key(settings: Settings) -> str:
    """Definitions and source are read when the SDK runs, so their paths in `settings` are enough."""
    inputs = (Path(aclprobe.__file__).parent, *map(Path, (*settings.docs, *settings.contracts)))
    machine = (platform.machine(), platform.libc_ver(), os.environ.get("CC"))
    python = (sys.executable, sys.version, [os.path.abspath(folder) for folder in sys.path[1:]])
    facts = (settings, machine, python, [sorted(_file_states(path)) for path in inputs])
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _file_states(path: Path) -> Iterator[tuple[str, int, int]]:
    files = [str(path)] if path.is_file() else []
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if name not in ("__pycache__", ".git")]
        files += (os.path.join(folder, name) for name in names)
    for file in files:
        with suppress(OSError):  # a link that leads nowhere
            status = os.stat(file)
            yield file, status.st_size, status.st_mtime_ns


def _is_whole(entry: Path) -> bool:
    """A run may have died while writing, and cleaning tools remove single files from a cache."""
    root = entry / "toolkit"
    try:
        manifest = msgspec.json.decode((root / MANIFEST).read_bytes(), type=ToolkitManifest)
    except (OSError, msgspec.DecodeError):
        return False
    return (entry / _IN_USE).exists() and all(os.path.lexists(root / name) for name in manifest.files)


def _remove_oldest(cache: Path) -> None:
    entries = sorted(filter(Path.is_dir, cache.iterdir()), key=lambda entry: -entry.stat().st_mtime_ns)
    for entry in entries[MOST_KEPT:]:
        with suppress(OSError), _locked(entry / _IN_USE, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(entry)
