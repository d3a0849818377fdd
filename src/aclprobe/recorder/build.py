"""Builds the shim for a toolkit. It exports only names that the toolkit has, so what is absent stays absent."""

import platform
import re
import tempfile
from pathlib import Path

from aclprobe.acl.dtypes import DTYPE_BY_CODE
from aclprobe.acl.kinds import C_TYPES, LIST_KINDS
from aclprobe.acl.statuses import STREAM_SYNC_TIMEOUT
from aclprobe.acl.storage import byte_size
from aclprobe.cache import cached_bytes
from aclprobe.recorder.prototypes import CODES, FORWARDED_WORDS
from aclprobe.sdk.compiler import Compiler
from aclprobe.targets.native.exports import PHASE1_SUFFIX, exported_names
from aclprobe.targets.native.toolkit import META_LIBRARY, RUNTIME_LIBRARIES, Toolkit

SHIM_NAME = "libaclprobe_recorder.so"
FOLDER_VARIABLE = "ACLPROBE_RECORDING"
PROTOTYPES_FILE = "prototypes"
COMPLETE_FILE = "complete"  # the shim removes it when it loses a record
RECORDS_PREFIX = "records-"

_SOURCES = Path(__file__).parent / "shim"
_FLAGS = ["-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread"]
_LIBRARIES = (*RUNTIME_LIBRARIES, META_LIBRARY, "libacl_op_compiler.so", "libopapi*.so", "libaclnn*.so")

# Besides the two phases: each function that the shim watches, its handler there, and the code of what it makes.
_HANDLED = {
    "aclCreateTensor": ("create_tensor", ""),
    "aclInitTensor": ("init_tensor", ""),
    "aclGetViewShape": ("read_shape", ""),
    "aclCreateScalar": ("create_scalar", ""),
    **{
        f"aclCreate{c_type.handle}": ("create_array" if c_type.dtype else "create_list", CODES[kind])
        for kind, c_type in C_TYPES.items()
        if kind in LIST_KINDS
    },
    **{f"aclDestroy{c_type.handle}": ("destroy_handle", "") for c_type in C_TYPES.values() if c_type.handle},
    "aclSetAclOpExecutorRepeatable": ("keep_executor", ""),
    "aclDestroyAclOpExecutor": ("destroy_executor", ""),
    "PTAGetExecCache": ("find_cached_by_hash", ""),
    "PTAFindExecCache": ("find_cached_by_bytes", ""),
    "aclopCompileAndExecute": ("run_aclop", ""),
    "aclopCompileAndExecuteV2": ("run_aclop", ""),
    "aclGetRecentErrMsg": ("read_message", ""),
    "aclrtSynchronizeStream": ("synchronize_stream", ""),
    "aclrtSynchronizeStreamWithTimeout": ("synchronize_stream", ""),
    "aclrtSynchronizeDevice": ("synchronize_device", ""),
    "aclrtSynchronizeDeviceWithTimeout": ("synchronize_device", ""),
}


def shim_for(toolkit: Toolkit) -> bytes:
    header = _header(_exports(toolkit))
    sources = [path.read_bytes() for path in sorted(_SOURCES.iterdir())]
    machine = (platform.machine(), *platform.libc_ver())  # machines may share a home folder
    inputs = [*sources, *(text.encode() for text in (header, *_FLAGS, *machine))]
    return cached_bytes("shim", inputs, lambda: _compiled(header))


def _exports(toolkit: Toolkit) -> list[str]:
    libraries = [path for pattern in _LIBRARIES for path in toolkit.lib.glob(pattern)]
    libraries += [*toolkit.all_in_one_libraries, *toolkit.vendor_libraries]
    names = set().union(*map(exported_names, libraries))
    first_phases = {name for name in names if re.fullmatch(rf"aclnn\w+{PHASE1_SUFFIX}", name, re.ASCII)}
    second_phases = {name.removesuffix(PHASE1_SUFFIX) for name in first_phases}
    return sorted(names & {*_HANDLED, *first_phases, *second_phases})


def _header(exports: list[str]) -> str:
    scalar_bytes = [f"[{code}] = {byte_size(dtype, 1)}" for code, dtype in DTYPE_BY_CODE.items() if code >= 0]
    handled = [f'X({name}, {handler}, "{code}")' for name, (handler, code) in _HANDLED.items()]
    macros = {
        "EXPORTS(X)": " ".join(f"X({number}, {name})" for number, name in enumerate(exports, 1)),
        "EXPORT_COUNT": len(exports),
        "HANDLED_FUNCTIONS(X)": " ".join(handled),
        "SCALAR_BYTES": f"{{{', '.join(scalar_bytes)}}}",
        "FORWARDED_WORDS": FORWARDED_WORDS,
        "STREAM_SYNC_TIMEOUT": STREAM_SYNC_TIMEOUT,
        "PHASE_1": f'"{PHASE1_SUFFIX}"',
        "SHIM_NAME": f'"{SHIM_NAME}"',
        "FOLDER_VARIABLE": f'"{FOLDER_VARIABLE}"',
        "PROTOTYPES_FILE": f'"{PROTOTYPES_FILE}"',
        "COMPLETE_FILE": f'"{COMPLETE_FILE}"',
        "RECORDS_PREFIX": f'"{RECORDS_PREFIX}"',
    }
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())


def _compiled(header: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="aclprobe-shim-") as scratch:
        Path(scratch, "generated.h").write_text(header, "ascii")
        library = Path(scratch, SHIM_NAME)
        sources = sorted(map(str, _SOURCES.glob("*.c")))
        Compiler().run([*_FLAGS, f"-I{scratch}", *sources, "-o", str(library), "-ldl"])
        return library.read_bytes()
