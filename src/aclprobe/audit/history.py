"""What git knows of a clone."""

import subprocess
from pathlib import Path

from aclprobe.errors import InputError


def _git(root: Path, *args: str) -> str:
    command = ["git", "-C", str(root), "-c", "core.fsmonitor=false", "--no-optional-locks", *args]
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    except OSError as error:
        raise InputError(f"git could not be run: {error.strerror}") from None
    if done.returncode:
        raise InputError(done.stderr.strip().partition("\n")[0] or f"git {args[0]} failed")
    return done.stdout


def head_commit(root: Path) -> str | None:
    try:
        return _git(root, "rev-parse", "--verify", "HEAD").strip() if (root / ".git").exists() else None
    except InputError:
        return None


def changed_files(root: Path, since: str) -> set[str]:
    """What the branch and the work tree have changed since they left `since`."""
    try:
        revision = _git(root, "rev-parse", "--verify", "--end-of-options", f"{since}^{{commit}}").strip()
        base = _git(root, "merge-base", revision, "HEAD").strip()
    except InputError as error:
        raise InputError(
            f"--since {since}: no such ancestor in {root}; a shallow clone may lack it ({error})"
        ) from None
    changed = _git(root, "diff", "--name-only", "--no-renames", "--no-ext-diff", "--relative", "-z", base, "--")
    added = _git(root, "ls-files", "--others", "--exclude-standard", "-z")
    return set(filter(None, (changed + added).split("\0")))
