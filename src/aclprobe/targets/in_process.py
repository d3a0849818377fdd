"""The CPU reference as a target."""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name

from aclprobe.acl.call import Call
from aclprobe.catalog import Catalog
from aclprobe.contract.model import Contract
from aclprobe.targets.arena import Arena
from aclprobe.targets.base import CPU_REFERENCE, Inventory, TargetSpec
from aclprobe.targets.reference import PreparedCall, Reference, Refusal


class InProcessTarget:
    computes_on_cpu = True
    _plan: PreparedCall
    _arena: Arena
    _image: bytearray
    _is_queued = False

    def __init__(self, catalog: Catalog, spec: TargetSpec) -> None:
        self._spec = spec
        self._reference: Reference = (resolve_name(spec.reference) if spec.reference else Reference)(
            catalog, spec.faults
        )
        self._message: str | None = None

    def inventory(self, apis: Sequence[str]) -> Inventory:
        return Inventory(dict.fromkeys(apis, ""), hardware=CPU_REFERENCE, seeded_faults=self._spec.faults is not None)

    def is_reference(self, api: str) -> bool:
        return True

    def open(self, device: int, timeout: float) -> None:
        """There is no device to open."""

    def close(self) -> None:
        """There is no device to close."""

    def _status_of(self, step: Callable[[], object]) -> int:
        try:
            step()
        except Refusal as refusal:
            self._message = refusal.message
            return refusal.status
        return 0

    def phase1(
        self, contract: Contract, call: Call, arena: Arena | None, image: bytearray | None = None
    ) -> tuple[int, int]:
        if arena is not None:
            self._arena = arena
        return self._status_of(lambda: setattr(self, "_plan", self._reference.plan(call))), 0

    def discard(self) -> None:
        """Python frees the prepared call."""

    def phase2(self, image: bytearray) -> int:
        self._image = image.copy()
        status = self._status_of(self._plan.launch)
        self._is_queued = not status
        return status

    def synchronize(self, seconds: float) -> int:
        return self._status_of(self._run) if self._is_queued else 0

    def _run(self) -> None:
        views = self._arena.views(self._image)
        self._plan.run(views)
        self._arena.write_back(views, self._image)

    def download(self) -> bytearray:
        return self._image

    def message(self) -> str | None:
        message, self._message = self._message, None
        return message

    def flush_log(self) -> None:
        """It keeps no log."""

    def release(self) -> None:
        """Python frees the arguments."""
