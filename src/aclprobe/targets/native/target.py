"""A toolkit as a target."""

import hashlib
import json
import mmap
from collections.abc import Sequence
from functools import cache
from itertools import count
from math import ceil

from aclprobe.acl.call import Call
from aclprobe.acl.kinds import Kind
from aclprobe.acl.socs import soc_of_chip
from aclprobe.acl.statuses import REPEAT_INITIALIZE, describe_status
from aclprobe.contract.model import Contract
from aclprobe.errors import InputError, TargetError
from aclprobe.messages import Message
from aclprobe.targets.arena import ALIGNMENT, GUARD, Arena
from aclprobe.targets.base import CPU_REFERENCE, Inventory, StepFailed
from aclprobe.targets.native.arguments import Arguments
from aclprobe.targets.native.load_guard import LoadGuard
from aclprobe.targets.native.loader import CFunction, Loader, ffi, text_at
from aclprobe.targets.native.sdk_server import adopt_server, end_as_server_did
from aclprobe.targets.native.toolkit import Toolkit

_HOST_TO_DEVICE, _DEVICE_TO_HOST = 1, 2
_HUGE_FIRST = 0
_LEAST_BLOCK = 1 << 20
_MOST_SLACK = 16 << 20


class _Block:
    """Device memory that is kept between calls and grows when one needs more."""

    def __init__(self, loader: Loader) -> None:
        self._malloc, self._free = loader.required("aclrtMalloc"), loader.required("aclrtFree")
        self._address = self._size = 0

    def holding(self, size: int) -> int:
        if size > self._size or not self._address:
            self.free()
            pointer, size = ffi.new("handle*"), max(size + min(size // 2, _MOST_SLACK), _LEAST_BLOCK)
            if status := self._malloc(pointer, size, _HUGE_FIRST):
                raise StepFailed("aclrtMalloc", status)
            self._address, self._size = pointer[0], size
        return self._address

    def free(self) -> None:
        if self._address:
            self._free(self._address)
        self._address = self._size = 0


class NativeTarget:
    _launch: CFunction

    def __init__(self, toolkit: Toolkit, guard: LoadGuard) -> None:
        self._toolkit = toolkit
        self._loader = loader = Loader(toolkit, guard)
        self._arguments = Arguments(loader)
        self._tensors, self._workspace = _Block(loader), _Block(loader)
        self._memcpy = loader.required("aclrtMemcpy")
        self._synchronize = loader.required("aclrtSynchronizeStream")
        self._synchronize_within = loader.optional("aclrtSynchronizeStreamWithTimeout")
        self._destroy_executor = loader.optional("aclDestroyAclOpExecutor")
        self._recent_error = loader.optional("aclGetRecentErrMsg")
        self._flush_log = loader.optional("DlogFlush")
        self._reference_info = loader.optional("aclprobeReferenceInfo")
        self.computes_on_cpu = self._reference_info is not None
        self._apis: dict[str, tuple[tuple[Kind, ...], CFunction, CFunction]] = {}
        self._workspace_size, self._executor = ffi.new("uint64_t*"), ffi.new("handle*")
        self._device: int | None = None
        self._stream = self._base = self._image_size = 0
        if self.computes_on_cpu:
            adopt_server()
        if (status := loader.required("aclInit")(ffi.NULL)) != REPEAT_INITIALIZE:
            self._require("aclInit", status)
        loader.load_operators()  # now, so that it does not count against the first call's timeout

    def _require(self, step: str, status: int) -> None:
        if not status:
            return
        shown, text = describe_status(status), " ".join((self.message() or "").split())
        if text:
            raise TargetError(Message("target.step_failed_saying", step=step, status=shown, text=text))
        raise TargetError(Message("target.step_failed", step=step, status=shown))

    def _unless_crashed(self, status: int) -> int:
        """An SDK whose server has died fails every call, and no longer says what it is."""
        if status and self._reference_info and not self._reference_info():
            end_as_server_did()
        return status

    def inventory(self, apis: Sequence[str]) -> Inventory:
        libraries = {api: library for api in apis if (library := self._loader.library_of(api))}
        devices = ffi.new("uint32_t*")
        self._require("aclrtGetDeviceCount", self._loader.required("aclrtGetDeviceCount")(devices))
        inventory = Inventory(
            {api: self._toolkit.shown(library) for api, library in libraries.items()},
            devices[0],
            missing_kinds=tuple(self._arguments.missing_kinds),
            declarations={api: found for api in libraries if (found := self._toolkit.declaration(api, libraries[api]))},
            digest=_digest_of(tuple(sorted(set(libraries.values())))),
            split_libraries=bool(self._toolkit.split_libraries),
        )
        self._note_unloaded(inventory, apis)
        if self._reference_info:
            info = json.loads(text_at(self._reference_info()) or "{}")
            inventory.hardware, inventory.soc = CPU_REFERENCE, info["soc"]
            inventory.seeded_faults = bool(info.get("faults"))
            return inventory
        soc_name = self._loader.optional("aclrtGetSocName")
        inventory.hardware = text_at(soc_name()) if soc_name else None
        try:
            inventory.soc = soc_of_chip(inventory.hardware or "")
        except InputError:
            inventory.soc = None
        versions = filter(None, map(self._version_of, self._toolkit.packages))
        stated = self._toolkit.stated_release
        inventory.toolkit_version = stated or next(versions, None) or self._toolkit.stated_version
        inventory.driver_version = self._version_of("driver")
        return inventory

    def _note_unloaded(self, inventory: Inventory, apis: Sequence[str]) -> None:
        for path, error in self._loader.failures.items():
            lost = [api for api in apis if self._loader.supplier_of(api) == path]
            reason = Message("target.library_not_loaded", path=self._toolkit.shown(str(path)), error=error)
            inventory.unloaded |= dict.fromkeys(lost, reason)
            inventory.notices.append(Message("target.apis_lost", cause=reason, n=len(lost)))

    def is_reference(self, api: str) -> bool:
        return self.computes_on_cpu and self._toolkit.vendor_of(self._loader.library_of(api) or "") is None

    def _version_of(self, package: str) -> str | None:
        get, version = self._loader.optional("aclsysGetVersionStr"), ffi.new("char[128]")
        return text_at(version) if get and not get(package.encode(), version) else None

    def open(self, device: int, timeout: float) -> None:
        self._require("aclrtSetDevice", self._loader.required("aclrtSetDevice")(device))
        query, abnormal = self._loader.optional("aclrtQueryDeviceStatus"), ffi.new("int*")
        if query and not query(device, abnormal) and abnormal[0]:
            raise TargetError(Message("target.abnormal"))
        if shorten := self._loader.optional("aclrtSetOpExecuteTimeOut"):
            shorten(ceil(timeout))  # or a hung kernel would hold the device for 18 minutes after we are gone
        stream = ffi.new("handle*")
        self._require("aclrtCreateStream", self._loader.required("aclrtCreateStream")(stream))
        self._stream, self._device = stream[0], device
        self.message()

    def close(self) -> None:
        if self._device is not None:
            self._tensors.free()
            self._workspace.free()
            self._loader.required("aclrtDestroyStream")(self._stream)
            self._loader.required("aclrtResetDevice")(self._device)  # drops this process's reference, and no more
        self._loader.required("aclFinalize")()

    def phase1(
        self, contract: Contract, call: Call, arena: Arena | None, image: bytearray | None = None
    ) -> tuple[int, int]:
        if call.api not in self._apis:
            kinds = tuple(param.kind for param in contract.params)
            self._apis[call.api] = (kinds, *self._loader.phases(call.api, kinds))
        kinds, plan, self._launch = self._apis[call.api]
        self._base = base = self._tensors.holding(arena.size if arena else 0)
        addresses = iter([base + slot.start for slot in arena.slots]) if arena else count(base, ALIGNMENT)
        self._workspace_size[0] = self._executor[0] = 0
        self._is_uploaded = False
        if image:
            self._upload(image)
        status = plan(*self._arguments.make(kinds, call.args, addresses), self._workspace_size, self._executor)
        return self._unless_crashed(status), self._workspace_size[0]

    def discard(self) -> None:
        if self._destroy_executor and self._executor[0] and self._destroy_executor(self._executor[0]):
            self.message()  # the text is about our clean-up, and must not be quoted as the operator's
        self._executor[0] = 0

    def phase2(self, image: bytearray) -> int:
        size = self._workspace_size[0]
        try:
            # A device pads the workspace too, but a stand-in for the runtime may not.
            workspace = self._workspace.holding(size + GUARD) if size else 0
            if not self._is_uploaded:
                self._upload(image)
        except StepFailed:
            self.discard()
            raise
        # Phase 2 frees the executor, on failure too.
        return self._unless_crashed(self._launch(workspace, size, self._executor[0], self._stream))

    def _upload(self, image: bytearray) -> None:
        self._image_size, self._is_uploaded = len(image), True
        self._copy(self._base, _address_of(image), _HOST_TO_DEVICE)

    def synchronize(self, seconds: float) -> int:
        within = self._synchronize_within
        status = within(self._stream, ceil(seconds * 1000)) if within else self._synchronize(self._stream)
        return self._unless_crashed(status)

    def download(self) -> bytearray:
        image = bytearray(self._image_size)
        self._copy(_address_of(image), self._base, _DEVICE_TO_HOST)
        return image

    def _copy(self, destination: int, source: int, kind: int) -> None:
        if status := self._memcpy(destination, self._image_size, source, self._image_size, kind):
            raise StepFailed("aclrtMemcpy", status)

    def message(self) -> str | None:
        return text_at(self._recent_error()) if self._recent_error else None

    def flush_log(self) -> None:
        if self._flush_log:
            self._flush_log()

    def release(self) -> None:
        self._arguments.destroy()


@cache
def _digest_of(files: tuple[str, ...]) -> str:
    digest = hashlib.sha256()
    for name in files:
        with open(name, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            digest.update(contents)
    return digest.hexdigest()


def _address_of(image: bytearray) -> int:
    return int(ffi.cast(_HANDLE, ffi.from_buffer(image)))


_HANDLE = ffi.typeof("handle")
