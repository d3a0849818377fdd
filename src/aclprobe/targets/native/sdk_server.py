"""Ties a worker to the server of an SDK, so that the server's crash counts as a crash of the call that caused it."""

import ctypes
import os
import signal
from contextlib import suppress
from typing import NoReturn

_PR_SET_CHILD_SUBREAPER = 36


def adopt_server() -> None:
    """Before the first call. The server is an orphan, and only its parent can learn how it ended."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def end_as_server_did() -> NoReturn:
    """With the same signal or exit code, by which the supervisor tells a crash from a lack of memory."""
    try:
        code = os.waitstatus_to_exitcode(os.wait()[1])
    except ChildProcessError:
        os.abort()
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)
