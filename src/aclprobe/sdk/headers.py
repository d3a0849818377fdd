"""A toolkit's include/ folder, which serves C as well as C++."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.formats import FORMATS, format_enumerator
from aclprobe.acl.kinds import C_TYPES
from aclprobe.acl.statuses import STATUS_NAMES
from aclprobe.catalog.headers import header_of
from aclprobe.contract.model import Contract
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.sdk.abi.devices import EVENT_FLAGS
from aclprobe.sdk.abi.functions import META_PARTS, RUNTIME_PARTS, prototypes_of
from aclprobe.sdk.abi.host_calls import host_functions, prototype_of
from aclprobe.sdk.abi.memory import COPY_KINDS
from aclprobe.sdk.abi.process import PACKAGES, VERSION_BYTES, VERSION_PART_BYTES
from aclprobe.sdk.prototypes import CPrototype, phases
from aclprobe.sdk.rendering import render

REPOSITORIES = ("math", "nn", "cv", "transformer")
_WRITTEN_IN_C = [  # in half.c.j2
    CPrototype.parse("float aclFloat16ToFloat(aclFloat16 value)"),
    CPrototype.parse("aclFloat16 aclFloatToFloat16(float value)"),
]


def _numbered(pattern: str, names: Sequence[str]) -> dict[str, int]:
    return {pattern.format(name): code for code, name in enumerate(names)}


_ENUMS = {
    "aclDataType": {f"ACL_{name}": dtype.code for name, dtype in DTYPES.items()},
    "aclFormat": {format_enumerator(name): code for name, code in FORMATS.items()},
    "aclrtMemcpyKind": _numbered("ACL_MEMCPY_{}", COPY_KINDS),
    "aclrtMemMallocPolicy": _numbered(
        "ACL_MEM_MALLOC_{}",
        ("HUGE_FIRST", "HUGE_ONLY", "NORMAL_ONLY", "HUGE_FIRST_P2P", "HUGE_ONLY_P2P", "NORMAL_ONLY_P2P"),
    ),
    "aclrtMemAttr": _numbered("ACL_{}_MEM", ("DDR", "HBM"))
    | {"ACL_DDR_MEM_HUGE": 2, "ACL_DDR_MEM_NORMAL": 3, "ACL_HBM_MEM_HUGE": 4, "ACL_HBM_MEM_NORMAL": 5},
    "aclrtMemLocationType": _numbered("ACL_MEM_LOCATION_TYPE_{}", ("HOST", "DEVICE")),
    "aclrtMemHandleType": {"ACL_MEM_HANDLE_TYPE_NONE": 0},
    "aclrtMemAllocationType": {"ACL_MEM_ALLOCATION_TYPE_PINNED": 0},
    "aclrtMemGranularityOptions": _numbered("ACL_RT_MEM_ALLOC_GRANULARITY_{}", ("MINIMUM", "RECOMMENDED")),
    "aclrtFloatOverflowMode": _numbered("ACL_RT_OVERFLOW_MODE_{}", ("SATURATION", "INFNAN", "UNDEF")),
    "aclrtStreamStatus": _numbered("ACL_STREAM_STATUS_{}", ("COMPLETE", "NOT_READY")),
    "aclrtEventWaitStatus": _numbered("ACL_EVENT_WAIT_STATUS_{}", ("COMPLETE", "NOT_READY")),
    "aclrtEventRecordedStatus": _numbered("ACL_EVENT_RECORDED_STATUS_{}", ("NOT_READY", "COMPLETE")),
    "aclDeviceInfo": _numbered("ACL_DEVICE_INFO_{}", ("AI_CORE_NUM", "VECTOR_CORE_NUM", "L2_SIZE")),
    "aclCANNPackageName": _numbered("ACL_PKG_NAME_{}", PACKAGES),
    "aclrtRunMode": _numbered("ACL_{}", ("DEVICE", "HOST")),
    "aclrtDeviceStatus": _numbered("ACL_RT_DEVICE_STATUS_{}", ("NORMAL", "ABNORMAL")),
    "aclSysParamOpt": _numbered("ACL_OPT_{}", ("DETERMINISTIC", "ENABLE_DEBUG_KERNEL", "STRONG_CONSISTENCY")),
}


def _statuses(prefix: str) -> dict[str, int]:
    return {name: code for code, name in STATUS_NAMES.items() if name.startswith(prefix)}


def _header(*includes: str, template: str = "header.h", prototypes: Sequence[CPrototype] = (), **values: Any) -> str:
    quoted = [include if include.startswith("<") else f'"{include}"' for include in includes]
    return render(template, includes=quoted, prototypes=prototypes, **values)


def _fixed_headers() -> dict[str, str]:
    statuses = {"ACL_SUCCESS": 0, "ACL_ERROR_NONE": 0, "ACL_ERROR_FAILURE": 500001} | _statuses("ACL_")
    handles = ["OpExecutor", *(c_type.handle for c_type in C_TYPES.values() if c_type.handle)]
    standard = ("<stdbool.h>", "<stddef.h>", "<stdint.h>", "<stdlib.h>")
    return {
        "acl/acl_base.h": _header(
            *standard,
            template="acl_base.h",
            statuses=statuses,
            enums=_ENUMS,
            version_bytes=VERSION_BYTES,
            version_part_bytes=VERSION_PART_BYTES,
            event_flags=EVENT_FLAGS,
        ),
        "acl/acl_rt.h": _header("acl_base.h", prototypes=[*prototypes_of(RUNTIME_PARTS), *_WRITTEN_IN_C]),
        "acl/acl.h": _header("acl_rt.h"),
        "aclnn/acl_meta.h": _header(
            "acl/acl_base.h", template="acl_meta.h", handles=handles, prototypes=prototypes_of(META_PARTS)
        ),
        "aclnn/aclnn_base.h": _header("acl_meta.h"),
        "aclnn/opdev/op_errno.h": _header(template="op_errno.h", statuses=_statuses("ACLNN_")),
    }


def _operator_headers(contracts: Sequence[Contract]) -> dict[str, str]:
    declared: dict[str, list[CPrototype]] = defaultdict(list)
    for contract in contracts:
        name = contract.header or header_of(contract.api)
        if not re.fullmatch(r"\w+\.h", name, re.ASCII):
            raise InputError(Message("sdk_toolkit.bad_header", api=contract.api, name=f"{name!r:.80}"))
        declared[name] += phases(contract)
    for function in host_functions(contract.api for contract in contracts).values():
        declared[function.header].append(prototype_of(function))
    headers = {f"aclnn_ops_{repository}.h": _header(*declared) for repository in REPOSITORIES}
    headers |= {name: _header("aclnn/aclnn_base.h", prototypes=both) for name, both in declared.items()}
    return {f"aclnnop/{name}": text for name, text in headers.items()}


def write_headers(include: Path, contracts: Sequence[Contract]) -> None:
    for name, text in (_fixed_headers() | _operator_headers(contracts)).items():
        (include / name).parent.mkdir(parents=True, exist_ok=True)
        (include / name).write_text(text, encoding="utf-8")
