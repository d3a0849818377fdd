"""Functions that a program may link or call in passing, and that have nothing to do on the CPU."""

from collections.abc import Callable

from aclprobe.sdk.abi.exports import Method, export
from aclprobe.sdk.abi.pointers import write
from aclprobe.sdk.prototypes import CPrototype
from aclprobe.targets.reference import Refusal

NOT_SUPPORTED = 207000


def _export_all(feature: str, *declarations: str) -> Callable[[Method], Method]:
    """The method gets `feature` first. No argument is checked."""

    def mark(method: Method) -> Method:
        for declaration in reversed(declarations):
            names = " ".join(name for _, name in CPrototype.parse(declaration).params)
            export(declaration, feature, nullable=names)(method)
        return method

    return mark


def _without_prototypes(names: str) -> list[str]:
    return [f"aclError {name}()" for name in names.split()]


def _refuse(feature: str) -> None:
    raise Refusal(NOT_SUPPORTED, f"the CPU reference does not support {feature}")


class Unsupported:
    """The headers declare these, since a program may ask for them and go on without."""

    @_export_all(
        "virtual memory",
        "aclError aclrtReserveMemAddress(void** virPtr, size_t size, size_t alignment, void* expectPtr, "
        "uint64_t flags)",
        "aclError aclrtReleaseMemAddress(void* virPtr)",
        "aclError aclrtMallocPhysical(aclrtDrvMemHandle* handle, size_t size, const aclrtPhysicalMemProp* prop, "
        "uint64_t flags)",
        "aclError aclrtFreePhysical(aclrtDrvMemHandle handle)",
        "aclError aclrtMapMem(void* virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle, uint64_t flags)",
        "aclError aclrtUnmapMem(void* virPtr)",
        "aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp* prop, aclrtMemGranularityOptions option, "
        "size_t* granularity)",
    )
    @_export_all("callbacks", "aclError aclrtProcessReport(int32_t timeout)")
    def refuse(self, feature: str, *_arguments: int) -> None:
        _refuse(feature)

    @export("aclError aclrtSetOpWaitTimeout(uint32_t timeout)")
    @export("aclError aclrtSetOpExecuteTimeOut(uint32_t timeout)")
    @export("aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode)")
    def ignore(self, _value: int) -> None:
        """No timeout expires, and no SoC saturates."""

    @export("aclError aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t* actualTimeout)")
    def ignore_timeout(self, timeout: int, actual: int) -> None:
        write("uint64_t", actual, timeout)


class Undeclared:
    """torch_npu does not load without these symbols. They read no argument, and no header declares them."""

    @_export_all(
        "memory that processes share",
        *_without_prototypes(
            "aclrtDeviceGetBareTgid aclrtMemExportToShareableHandle aclrtMemImportFromShareableHandle "
            "aclrtMemSetPidToShareableHandle"
        ),
    )
    @_export_all(
        "custom kernels",
        *_without_prototypes(
            "aclrtBinaryLoadFromData aclrtBinaryGetFunction aclrtGetFunctionAddr rtDevBinaryRegister "
            "rtFunctionRegister rtGetC2cCtrlAddr rtKernelLaunch"
        ),
    )
    @_export_all(
        "profiling",
        *_without_prototypes(
            "MsprofRegisterCallback MsprofSysCycleTime MsprofGetHashId MsprofReportApi MsprofReportCompactInfo "
            "MsprofReportAdditionalInfo"
        ),
    )
    @_export_all("dumps", *_without_prototypes("aclmdlInitDump aclmdlSetDump aclmdlFinalizeDump"))
    def refuse(self, feature: str) -> None:
        _refuse(feature)

    @export("aclError aclAppLog()")
    @export("aclError aclSetCompileopt()")
    @export("aclError HcclSetConfig()")
    def ignore(self) -> None:
        """There is no log, no compiler and no communicator to set up."""
