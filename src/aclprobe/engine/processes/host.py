"""Starts and ends the worker processes of one machine."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import NamedTuple

from aclprobe.engine.output import last_output
from aclprobe.engine.progress import SIZE, open_progress
from aclprobe.engine.protocol import Scratch, Setup
from aclprobe.errors import TargetError
from aclprobe.messages import Message
from aclprobe.targets.native.plog import Plog
from aclprobe.targets.native.toolkit import Toolkit


class Host:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.preloads_torch = False  # only ever for the reference, which runs on torch itself
        self.crashed_libraries: dict[Path, Message] = {}  # as they loaded; no later worker loads them
        environment = os.environ | (Toolkit(setup.target.toolkit).environment() if setup.target.toolkit else {})
        self.scratch = Scratch(Path(tempfile.mkdtemp(prefix="aclprobe-")))
        environment |= {
            "ASCEND_PROCESS_LOG_PATH": str(self.scratch.logs),
            "ASCEND_WORK_PATH": str(self.scratch.root),  # or each crash would leave files in the home directory
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",
            "OMP_NUM_THREADS": "1",
        }
        ours, theirs = socket.socketpair()
        with theirs:
            self._server = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "aclprobe.engine.processes.fork_server",
                    str(theirs.fileno()),
                    self.scratch.root,
                ],
                pass_fds=[theirs.fileno()],
                env=environment,
                cwd=self.scratch.root,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self._lock = threading.Lock()
        self._connection.send(setup)

    def ask(self, request: tuple[object, ...], *descriptors: int) -> int | None:
        with self._lock:
            try:
                self._connection.send(request)
                for descriptor in descriptors:
                    send_handle(self._connection, descriptor, self._server.pid)
                answer: int | None = self._connection.recv()
            except (EOFError, OSError):
                raise TargetError(Message("worker.server_ended")) from None
            return answer

    def close(self) -> None:
        self._server.terminate()
        # Python can lose the exit that the signal raises, as during a fork. The closed connection ends the server too.
        with self._lock:
            self._connection.close()
        self._server.wait()
        if self._server.returncode:  # it was still starting, and could not clean up after itself
            shutil.rmtree(self.scratch.root, ignore_errors=True)


class WorkerProcess:
    def __init__(self, host: Host) -> None:
        self._host = host
        ours, theirs = socket.socketpair()
        self.connection = Connection(ours.detach())
        with theirs, tempfile.TemporaryFile(buffering=0) as shared:
            shared.write(bytes(SIZE))
            self.progress = open_progress(shared.fileno())
            self.pid = host.ask(("start", host.preloads_torch), theirs.fileno(), shared.fileno()) or 0
        self.output = host.scratch.output_of(self.pid)

    def end(self, grace: float) -> "ExitReport":
        """Lets it end by itself for `grace` seconds, then kills it."""
        self.connection.close()
        code = self._host.ask(("end", self.pid, grace))
        plog = Plog(self._host.scratch.logs, self.pid)
        report = ExitReport(code, last_output(self.output), plog.unread_errors())
        plog.remove()
        self.output.unlink(missing_ok=True)
        return report


class ExitReport(NamedTuple):
    """How a worker ended, and what it wrote last."""

    code: int | None  # negative for a signal; None if we killed it
    output: str | None
    log: tuple[str, ...]

    @property
    def cause(self) -> str:
        if self.code is None or self.code >= 0:
            return f"exit {self.code}"
        return next((member.name for member in signal.Signals if member == -self.code), f"signal {-self.code}")
