"""Devices, contexts, streams and events. Work is done as it is queued; only its errors wait for a synchronize."""

import time
from dataclasses import dataclass, field

from aclprobe.sdk.abi.exports import INVALID_PARAM, export
from aclprobe.sdk.abi.handles import Handles
from aclprobe.sdk.abi.pointers import write
from aclprobe.sdk.abi.threads import ThreadLocal
from aclprobe.sdk.abi.unsupported import NOT_SUPPORTED
from aclprobe.targets.reference import Refusal

DEVICE_COUNT = 8
RT_PARAM_INVALID = 107000
INVALID_DEVICE = 107001
NO_CONTEXT = 107002
FOREIGN_STREAM = 107003
HOST_RUN_MODE = 1
EVENT_FLAGS = {
    "SYNC": 1,
    "CAPTURE_STREAM_PROGRESS": 2,
    "TIME_LINE": 8,
    "DEVICE_USE_ONLY": 16,
    "EXTERNAL": 32,
    "IPC": 64,
}


@dataclass(eq=False)
class Stream:
    context: "DeviceContext"
    stops_on_failure: bool = False
    overflow_switch: int = 0  # it is only kept, since no SoC saturates
    error: Refusal | None = None  # for the next synchronize

    def fail(self, error: Refusal) -> None:
        self.error = error
        if self.stops_on_failure:
            self.context.error = error


@dataclass(eq=False)
class DeviceContext:
    device: int
    streams: dict[int, Stream] = field(default_factory=dict)  # by handle; the null handle is the default stream
    error: Refusal | None = None  # it sticks, and covers every stream


class _Current(ThreadLocal):
    handle = 0


class Devices:
    def __init__(self) -> None:
        self._contexts = Handles[DeviceContext]("aclrtContext", RT_PARAM_INVALID)
        self._streams = Handles[Stream]("aclrtStream", FOREIGN_STREAM)
        self._events = Handles[list[float]]("aclrtEvent", RT_PARAM_INVALID)
        self._defaults: dict[int, tuple[int, int]] = {}  # by device: its default context, and how many set it
        self._default_device: int | None = None  # for a thread that has set none
        self._current = _Current()

    def use_by_default(self, device: int | None) -> None:
        self._default_device = None if device is None else checked_device(device)

    def context(self) -> DeviceContext:
        if self._default_device is not None and self._current.handle not in self._contexts.live:
            self.set_device(self._default_device)
        context = self._contexts.live.get(self._current.handle)
        if context is None:
            raise Refusal(NO_CONTEXT, "this thread has no context: call aclrtSetDevice or aclrtSetCurrentContext")
        return context

    def stream(self, handle: int) -> Stream:
        stream = self.context().streams.get(handle)
        if stream is None:
            self._streams.get(handle, "stream")
            raise Refusal(FOREIGN_STREAM, "stream belongs to another context than this thread's")
        return stream

    def _new_context(self, device: int) -> int:
        context = DeviceContext(checked_device(device))
        context.streams[0] = Stream(context)
        return self._contexts.add(context)

    def _drop_context(self, handle: int) -> None:
        for stream in list(self._contexts.remove(handle, "context").streams):
            self._streams.live.pop(stream, None)

    @export("aclError aclrtGetDeviceCount(uint32_t* count)")
    def count(self, count: int) -> None:
        write("uint32_t", count, DEVICE_COUNT)

    @export("aclError aclrtSetDevice(int32_t deviceId)")
    def set_device(self, device: int) -> None:
        handle, users = self._defaults.get(device) or (self._new_context(device), 0)
        self._defaults[device] = handle, users + 1
        self._current.handle = handle

    @export("aclError aclrtGetDevice(int32_t* deviceId)")
    def get_device(self, out: int) -> int | None:
        context = self._contexts.live.get(self._current.handle)
        device = context.device if context else self._default_device
        if device is None:
            return NO_CONTEXT  # with no message: programs ask this to learn whether a device is set
        write("int32_t", out, device)
        return None

    @export("aclError aclrtGetPrimaryCtxState(int32_t deviceId, uint32_t* flags, int32_t* active)", nullable="flags")
    def is_set(self, device: int, _reserved: int, active: int) -> None:
        write("int32_t", active, checked_device(device) in self._defaults)

    @export("aclError aclrtDeviceCanAccessPeer(int32_t* canAccessPeer, int32_t deviceId, int32_t peerDeviceId)")
    def can_access(self, out: int, device: int, peer: int) -> None:
        _check_peers(device, peer)
        write("int32_t", out, 1)

    @export("aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags)")
    @export("aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId)")
    def set_access(self, peer: int, *_reserved: int) -> None:
        """All devices have one memory."""
        _check_peers(self.context().device, peer)

    @export("aclError aclrtResetDevice(int32_t deviceId)", False)
    @export("aclError aclrtResetDeviceForce(int32_t deviceId)", True)
    def reset_device(self, force: bool, device: int) -> None:
        handle, users = self._defaults.pop(checked_device(device), (0, 0))
        if users > 1 and not force:
            self._defaults[device] = handle, users - 1
        elif handle:
            self._drop_context(handle)

    @export("aclError aclrtQueryDeviceStatus(int32_t deviceId, aclrtDeviceStatus* deviceStatus)")
    def device_status(self, device: int, status: int) -> None:
        checked_device(device)
        write("int", status, 0)

    @export("aclError aclrtGetRunMode(aclrtRunMode* runMode)")
    def run_mode(self, mode: int) -> None:
        write("int", mode, HOST_RUN_MODE)

    @export("aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId)")
    def create_context(self, context: int, device: int) -> None:
        self._current.handle = self._new_context(device)
        write("uintptr_t", context, self._current.handle)

    @export("aclError aclrtSetCurrentContext(aclrtContext context)")
    def set_context(self, handle: int) -> None:
        self._contexts.get(handle, "context")
        self._current.handle = handle

    @export("aclError aclrtGetCurrentContext(aclrtContext* context)")
    def get_context(self, context: int) -> None:
        self.context()
        write("uintptr_t", context, self._current.handle)

    @export("aclError aclrtDestroyContext(aclrtContext context)")
    def destroy_context(self, handle: int) -> None:
        if any(handle == default for default, _ in self._defaults.values()):
            raise Refusal(RT_PARAM_INVALID, "context is a device's default one, which aclrtResetDevice destroys")
        self._drop_context(handle)

    @export("aclError aclrtCreateStream(aclrtStream* stream)")
    @export("aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority, uint32_t flag)")
    def create_stream(self, out: int, *_scheduling: int) -> None:
        stream = Stream(self.context())
        handle = self._streams.add(stream)
        stream.context.streams[handle] = stream
        write("uintptr_t", out, handle)

    @export("aclError aclrtDestroyStream(aclrtStream stream)")
    @export("aclError aclrtDestroyStreamForce(aclrtStream stream)")
    def destroy_stream(self, handle: int) -> None:
        del self._streams.remove(handle, "stream").context.streams[handle]

    @export("aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode)")
    def set_failure_mode(self, handle: int, mode: int) -> None:
        stream = self.stream(handle)
        if mode > 1 or (stream.stops_on_failure and not mode):
            raise Refusal(RT_PARAM_INVALID, f"mode is {mode}: use 0 or 1, and do not go back from 1")
        stream.stops_on_failure = bool(mode)

    @export("aclError aclrtSetStreamOverflowSwitch(aclrtStream stream, uint32_t flag)")
    def set_overflow_switch(self, handle: int, flag: int) -> None:
        if flag > 1:
            raise Refusal(INVALID_PARAM, f"flag is {flag}: use 0 or 1")
        self._any_stream(handle).overflow_switch = flag

    @export("aclError aclrtGetStreamOverflowSwitch(aclrtStream stream, uint32_t* flag)")
    def get_overflow_switch(self, handle: int, flag: int) -> None:
        write("uint32_t", flag, self._any_stream(handle).overflow_switch)

    @export("aclError aclrtSynchronizeStream(aclrtStream stream)")
    @export("aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout)")
    def synchronize(self, handle: int, timeout: int = -1) -> None:
        _check_timeout(timeout)
        _report([self.stream(handle)])

    @export("aclError aclrtSynchronizeDevice()")
    @export("aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout)")
    def synchronize_device(self, timeout: int = -1) -> None:
        _check_timeout(timeout)
        _report(list(self.context().streams.values()))

    @export("aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status)")
    def query_stream(self, handle: int, status: int) -> None:
        self._any_stream(handle)
        write("int", status, 0)  # complete

    def _any_stream(self, handle: int) -> Stream:
        return self._streams.get(handle, "stream") if handle else self.stream(handle)

    @export("aclError aclrtCreateEvent(aclrtEvent* event)")
    @export("aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag)")
    @export("aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag)")
    def create_event(self, event: int, flags: int = 0) -> None:
        self.context()
        if flags & EVENT_FLAGS["IPC"]:
            raise Refusal(NOT_SUPPORTED, "the CPU reference does not support events that processes share")
        write("uintptr_t", event, self._events.add([]))

    @export("aclError aclrtDestroyEvent(aclrtEvent event)")
    def destroy_event(self, event: int) -> None:
        self._events.remove(event, "event")

    @export("aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)")
    def record_event(self, event: int, stream: int) -> None:
        self.stream(stream)
        self._events.get(event, "event")[:] = [time.perf_counter()]

    @export("aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream)")
    def reset_event(self, event: int, stream: int) -> None:
        self.stream(stream)
        self._events.get(event, "event").clear()

    @export("aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status)", 1)
    @export("aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus* status)", 0)
    def query_event(self, complete: int, event: int, status: int) -> None:
        self._events.get(event, "event")
        write("int", status, complete)

    @export("aclError aclrtSynchronizeEvent(aclrtEvent event)", 0)
    @export("aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)")
    def wait_for_event(self, stream: int, event: int) -> None:
        self.stream(stream)
        self._events.get(event, "event")

    @export("aclError aclrtEventElapsedTime(float* ms, aclrtEvent startEvent, aclrtEvent endEvent)")
    def elapsed_time(self, milliseconds: int, start: int, end: int) -> None:
        times = self._events.get(start, "startEvent") + self._events.get(end, "endEvent")
        if len(times) != 2:
            raise Refusal(RT_PARAM_INVALID, "startEvent and endEvent must both have been recorded")
        write("float", milliseconds, (times[1] - times[0]) * 1000)


def checked_device(device: int) -> int:
    if not 0 <= device < DEVICE_COUNT:
        raise Refusal(INVALID_DEVICE, f"deviceId is {device}, but the devices are 0 to {DEVICE_COUNT - 1}")
    return device


def _check_peers(device: int, peer: int) -> None:
    if checked_device(device) == checked_device(peer):
        raise Refusal(INVALID_PARAM, f"peerDeviceId is {peer}, which is the device itself")


def _check_timeout(timeout: int) -> None:
    if timeout < -1:
        raise Refusal(RT_PARAM_INVALID, f"timeout is {timeout}: use -1 or a number of milliseconds")


def _report(streams: list[Stream]) -> None:
    """The synchronize that reports an error also clears it, unless it has stopped the context."""
    error = streams[0].context.error
    for stream in streams:
        error, stream.error = error or stream.error, None
    if error:
        raise Refusal(error.status, error.message)
