"""Runs the user's command as the shell would, and sees its standard error on the way through."""

import os
import select
import shutil
import signal
import subprocess
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fcntl import ioctl
from itertools import pairwise
from pathlib import Path

from aclprobe.errors import InputError, system_cause
from aclprobe.messages import Message

_POLL_SECONDS = 0.1
_LAST_OUTPUT_SECONDS = 1  # a process that the command leaves behind may keep the pipe open for ever
_GRACE_SECONDS = 1
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_STDOUT, _STDERR = 1, 2


def require_command(command: Sequence[str]) -> None:
    name = command[0]
    if not shutil.which(name):
        key = "trace_error.not_executable" if os.path.exists(name) else "trace_error.no_command"
        raise InputError(Message(key, command=repr(name)))


def workload_name(command: Sequence[str]) -> str:
    """Such as "python train.py". Reports get no other argument, since one may be a password."""
    for before, word in pairwise(command):
        if before == "-m" and word.replace(".", "_").isidentifier():
            return f"{Path(command[0]).name} -m {word}"
        if os.path.isfile(word):
            return f"{Path(command[0]).name} {Path(word).name}"
    return Path(command[0]).name


@contextmanager
def held_signals() -> Iterator[list[int]]:
    """Gives the list of those received. They are meant for the command: aclprobe goes on to write its reports."""
    received: list[int] = []
    heeded = [n for n in (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, lambda number, _: received.append(number)) for number in heeded}
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def run_command(
    command: Sequence[str],
    environment: Mapping[str, str],
    signals: Sequence[int],
    on_output: Callable[[bytes], None],
    on_poll: Callable[[], None],
) -> int:
    """The exit status, or minus the signal that ended it. `signals` is the list of `held_signals`."""
    ours, theirs = _channel()
    with open(ours, "rb", buffering=0) as channel:
        try:
            # Where both streams go to one place, both take the same way there, which keeps their order.
            stdout = theirs if _share_a_file() else None
            child = subprocess.Popen(command, env=environment, stdout=stdout, stderr=theirs, close_fds=False)
        except OSError as error:
            cause = system_cause(error)
            raise InputError(Message("trace_error.cannot_start", command=repr(command[0]), cause=cause)) from None
        finally:
            os.close(theirs)
        relay, forwarder = _Relay(channel.fileno(), on_output), _Forwarder(child, signals)
        try:
            while child.poll() is None:
                relay.pass_on(_POLL_SECONDS)
                if not relay.is_open:
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_POLL_SECONDS)
                forwarder.forward()
                on_poll()
        finally:
            child.kill()  # it is still there only if aclprobe itself has failed
        relay.pass_on(_LAST_OUTPUT_SECONDS)
    return child.wait()


def _channel() -> tuple[int, int]:
    """On a terminal the command must find one too, or it would drop its colours and progress bars."""
    if os.isatty(_STDERR):
        with suppress(OSError):
            ours, theirs = os.openpty()
            tty.setraw(theirs)
            _copy_window_size(ours)
            return ours, theirs
    return os.pipe()


def _copy_window_size(channel: int) -> None:
    with suppress(OSError):  # no terminal
        ioctl(channel, termios.TIOCSWINSZ, ioctl(_STDERR, termios.TIOCGWINSZ, bytes(8)))


def _share_a_file() -> bool:
    with suppress(OSError):
        return os.path.sameopenfile(_STDOUT, _STDERR)
    return False


class _Relay:
    def __init__(self, channel: int, on_output: Callable[[bytes], None]) -> None:
        self._channel, self._on_output = channel, on_output
        self.is_open = True

    def pass_on(self, seconds: float) -> None:
        """For so long, or until the channel is closed."""
        _copy_window_size(self._channel)
        deadline = time.monotonic() + seconds
        while self.is_open and (left := deadline - time.monotonic()) > 0:
            if select.select([self._channel], [], [], left)[0]:
                output = self._read()
                self.is_open = bool(output)
                self._on_output(output)
                with suppress(OSError):  # the terminal was closed
                    sys.stderr.buffer.write(output)
                    sys.stderr.buffer.flush()

    def _read(self) -> bytes:
        with suppress(OSError):  # how a terminal says that its other end is closed
            return os.read(self._channel, 1 << 20)
        return b""


class _Forwarder:
    """The command is in our process group, so Ctrl-C reaches it too. A second one would break into its clean-up."""

    def __init__(self, child: "subprocess.Popen[bytes]", signals: Sequence[int]) -> None:
        self._child, self._signals = child, signals
        self._handled = 0
        self._due: dict[int, float] = {}

    def forward(self) -> None:
        now = time.monotonic()
        for number in self._signals[self._handled :]:
            self._handled += 1
            if number not in _FROM_KEYBOARD or not _is_in_foreground():
                # It may have been sent to the whole group. Then the command gets time to end by itself.
                self._due.setdefault(number, now + _GRACE_SECONDS)
        for number in [number for number, due in self._due.items() if due <= now]:
            del self._due[number]
            self._child.send_signal(number)


def _is_in_foreground() -> bool:
    for stream in (0, _STDOUT, _STDERR):
        with suppress(OSError):  # no terminal
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
