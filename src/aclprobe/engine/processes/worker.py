"""The process that loads the target and calls it. It may die at any call."""

import os
import platform
import socket
import traceback
from functools import lru_cache
from multiprocessing.connection import Connection

from msgspec.structs import replace

from aclprobe.cases import CaseSource
from aclprobe.catalog import Catalog
from aclprobe.engine.progress import SET_DEVICE, STAGE, SharedProgress
from aclprobe.engine.protocol import Batch, DeviceFailed, Inspect, ListOpenEnds, Open, Scratch, Setup, WorkerFailed
from aclprobe.engine.running.batch import BatchRun
from aclprobe.engine.running.execution import Execution, WorkerMustEnd
from aclprobe.engine.running.goldens import GoldenClient
from aclprobe.errors import AclprobeError
from aclprobe.garbage import lasting_survivors
from aclprobe.messages import Message
from aclprobe.targets.base import Target
from aclprobe.targets.in_process import InProcessTarget
from aclprobe.targets.native.load_guard import LoadGuard
from aclprobe.targets.native.plog import Plog
from aclprobe.targets.native.target import NativeTarget
from aclprobe.targets.native.toolkit import Toolkit


class Worker:
    def __init__(
        self, setup: Setup, catalog: Catalog, scratch: Scratch, golden_socket: socket.socket, progress: SharedProgress
    ) -> None:
        self._setup = setup
        self._catalog = catalog
        self._progress = progress
        self._plog = Plog(scratch.logs, os.getpid())
        self._output = os.open(scratch.output_of(os.getpid()), os.O_WRONLY)
        self._goldens = GoldenClient(golden_socket)
        self._guard = LoadGuard(scratch.load_marker_of(os.getpid()), {})
        self._loaded: Target | None = None
        self._source = lru_cache(maxsize=None)(lambda api, soc, seed: CaseSource(catalog, api, soc, seed))

    @property
    def _target(self) -> Target:
        if self._loaded is None:
            spec = self._setup.target
            if spec.toolkit:
                self._loaded = NativeTarget(Toolkit(spec.toolkit), self._guard)
            else:
                self._loaded = InProcessTarget(self._catalog, spec)
        return self._loaded

    def serve(self, supervisor: Connection) -> None:
        while True:
            try:
                request = supervisor.recv()
            except EOFError:
                break
            try:
                with lasting_survivors():
                    supervisor.send(self._answer(request))
            except WorkerMustEnd as failure:
                supervisor.send(DeviceFailed(failure.observed))
                return
            except AclprobeError as error:
                supervisor.send(error)
                return
            except Exception:
                supervisor.send(WorkerFailed(Message("worker.bug", traceback=traceback.format_exc())))
                return
        if self._loaded:
            self._loaded.close()

    def _answer(self, request: Inspect | Open | ListOpenEnds | Batch) -> object:
        if isinstance(request, Inspect | Open):
            self._guard = self._guard._replace(crashed=request.crashed)
        if isinstance(request, Inspect):
            inventory = self._target.inventory(self._catalog.apis)
            return replace(inventory, system=f"{platform.system()} {platform.machine()}")
        if isinstance(request, Open):
            target = self._target
            self._progress[STAGE] = SET_DEVICE
            target.open(request.device, self._setup.timeout)
            return None
        source = self._source(request.api, request.soc, request.seed)
        if isinstance(request, ListOpenEnds):
            return source.open_ends()
        batch = replace(request, launch=False) if self._setup.phase1_only else request
        execution = Execution(self._target, self._progress, self._plog, self._output)
        return BatchRun(batch, execution, self._catalog, self._goldens, source).run()
