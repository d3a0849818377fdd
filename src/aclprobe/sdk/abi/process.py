"""What the runtime knows of the process: initialisation, identity, options and error messages."""

import struct
from collections import deque
from pathlib import Path

import msgspec

from aclprobe.acl.dtypes import DTYPE_BY_CODE
from aclprobe.acl.statuses import PARAM_INVALID, PARAM_NULLPTR, REPEAT_INITIALIZE, RUNTIME_ERROR
from aclprobe.acl.storage import byte_size
from aclprobe.catalog.bundle import Bundle
from aclprobe.sdk.abi.chips import CHIPS
from aclprobe.sdk.abi.devices import Devices, checked_device
from aclprobe.sdk.abi.exports import INVALID_PARAM, export
from aclprobe.sdk.abi.pointers import CString, read_path, write, write_bytes
from aclprobe.sdk.abi.threads import ThreadLocal
from aclprobe.sdk.settings import Settings
from aclprobe.targets.reference import Refusal

REPEAT_FINALIZE = 100037
VERSION_BYTES = 128
VERSION_PART_BYTES = 64
PACKAGES = ("CANN", "RUNTIME", "COMPILER", "HCCL", "TOOLKIT", "OPP", "OPP_KERNEL", "DRIVER")
_TAGS = {PARAM_NULLPTR: "EZ1001", PARAM_INVALID: "EZ1001", INVALID_PARAM: "EH0001", RUNTIME_ERROR: "EZ9903"}


class _Messages(ThreadLocal):
    def __init__(self) -> None:
        self.unread: deque[str] = deque(maxlen=32)
        self.last_read = CString("")  # the caller's pointer is good until its next read


class Process:
    def __init__(self, settings: Settings, devices: Devices) -> None:
        self._devices = devices
        self._capabilities = CHIPS[settings.soc].capabilities
        self._chip = CString(CHIPS[settings.soc].name)
        self._info = CString(msgspec.json.encode({"soc": settings.soc, "faults": settings.faults}).decode())
        self._messages = _Messages()
        self._initialized = self._finalized = False
        self._options: dict[int, int] = {}

    def record(self, status: int, message: str) -> None:
        self._messages.unread.appendleft(f"{_TAGS.get(status, 'EZ9999')}: {message}")

    @export("const char* aclGetRecentErrMsg()")
    def take_messages(self) -> int:
        messages = self._messages
        if not messages.unread:
            return 0
        messages.last_read.free()
        messages.last_read = CString("\n".join(messages.unread))
        messages.unread.clear()
        return messages.last_read.address

    @export("aclError aclInit(const char* configPath)", nullable="configPath")
    def initialize(self, config: int) -> None:
        if self._initialized:
            raise Refusal(REPEAT_INITIALIZE, "it was already called")
        self._devices.use_by_default(_default_device(read_path(config)) if config else None)
        self._initialized, self._finalized = True, False

    @export("aclError aclFinalize()")
    def finalize(self) -> None:
        if self._finalized:
            raise Refusal(REPEAT_FINALIZE, "it was already called")
        self._initialized, self._finalized = False, True
        self._devices.use_by_default(None)

    @export("const char* aclprobeReferenceInfo()")
    def info(self) -> int:
        return self._info.address

    @export("const char* aclrtGetSocName()")
    def chip(self) -> int:
        return self._chip.address

    @export("aclError aclsysGetVersionStr(char* pkgName, char* versionStr)")
    def release(self, _package: int, text: int) -> None:
        release = Bundle().header.release.encode()[: VERSION_BYTES - 1] + b"\0"
        write_bytes(text, release)

    @export("aclError aclsysGetCANNVersion(aclCANNPackageName name, aclCANNPackageVersion* version)")
    def package_version(self, package: int, out: int) -> None:
        if not 0 <= package < len(PACKAGES):
            raise Refusal(INVALID_PARAM, f"name is {package}, which is not an aclCANNPackageName")
        # There is no driver. Its version is empty, so a program does not count on its features.
        release = b"" if PACKAGES[package] == "DRIVER" else Bundle().header.release.encode()
        parts = [*release.split(b".", 3), b"", b"", b""][:4]
        layout = f"{VERSION_BYTES}s{f'{VERSION_PART_BYTES}s' * 4}{VERSION_BYTES}x"
        write_bytes(out, struct.pack(layout, release, *parts))

    @export("aclError aclGetDeviceCapability(uint32_t deviceId, aclDeviceInfo deviceInfo, int64_t* value)")
    def capability(self, device: int, which: int, value: int) -> None:
        checked_device(device)
        if not 0 <= which < len(self._capabilities):
            raise Refusal(INVALID_PARAM, f"deviceInfo is {which}, which is not an aclDeviceInfo")
        write("int64_t", value, self._capabilities[which])

    @export("aclError aclrtSetSysParamOpt(aclSysParamOpt opt, int64_t value)")
    @export("aclError aclrtCtxSetSysParamOpt(aclSysParamOpt opt, int64_t value)")
    def set_option(self, option: int, value: int) -> None:
        if not (0 <= option <= 3 and 0 <= value <= 3):
            raise Refusal(INVALID_PARAM, f"opt {option} with value {value} is not an option")
        self._options[option] = value

    @export("aclError aclrtGetSysParamOpt(aclSysParamOpt opt, int64_t* value)")
    @export("aclError aclrtCtxGetSysParamOpt(aclSysParamOpt opt, int64_t* value)")
    def get_option(self, option: int, value: int) -> None:
        write("int64_t", value, self._options.get(option, 0))

    @export("size_t aclDataTypeSize(aclDataType dataType)")
    def dtype_size(self, code: int) -> int:
        dtype = DTYPE_BY_CODE.get(code, "DT_UNDEFINED")
        return 0 if dtype in ("STRING", "DT_UNDEFINED") else byte_size(dtype, 1)


def _default_device(config: Path) -> int | None:
    """The only setting of aclInit's file that means something here."""
    try:
        return int(msgspec.json.decode(config.read_bytes())["defaultDevice"]["default_device"])
    except (OSError, LookupError, TypeError, ValueError, msgspec.DecodeError):
        return None
