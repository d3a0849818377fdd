"""Files that are slow to make, kept between runs under a name that says what they were made from."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path


def cache_folder() -> Path:
    given = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (given if given.is_absolute() else Path.home() / ".cache") / "aclprobe"


def cached_bytes(name: str, inputs: Iterable[bytes], make: Callable[[], bytes]) -> bytes:
    """What `make` gives for these inputs. A cache that cannot be written only costs time."""
    key = hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in inputs)).hexdigest()[:24]
    path = cache_folder() / f"{name}-{key}"
    try:
        return path.read_bytes()
    except OSError:
        made = make()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:  # another run must not read half a file
            Path(scratch, name).write_bytes(made)
            Path(scratch, name).replace(path)
    except OSError:
        pass
    return made
