"""A toolkit's lib64/ folder: stubs that hand each call to the server, and the core that starts it."""

import hashlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from aclprobe.acl.dtypes import DTYPES, NOT_FOR_SCALARS
from aclprobe.acl.kinds import C_TYPES
from aclprobe.acl.storage import REPRESENTABLE_DTYPES, byte_size
from aclprobe.contract.model import Contract
from aclprobe.sdk.abi import channel, handles, meta
from aclprobe.sdk.abi.functions import META_PARTS, RUNTIME_PARTS, UNDECLARED_PARTS, prototypes_of
from aclprobe.sdk.abi.host_calls import host_functions, prototype_of
from aclprobe.sdk.abi.pointers import size_of
from aclprobe.sdk.compiler import Compiler
from aclprobe.sdk.headers import REPOSITORIES
from aclprobe.sdk.prototypes import phases
from aclprobe.sdk.rendering import render
from aclprobe.sdk.settings import Settings

_EMPTY_LIBRARIES = ("hccl", "acl_op_compiler", "acl_tdt_channel", "ge_runner", "graph")  # torch_npu links them


def _core_constants() -> dict[str, int]:
    """What the two ends of the channel must agree on."""
    constants = {kind.name: kind.value for kind in (*channel.Request, *channel.Action)}
    names = ("SOCKET_FD", "SHARED_FD", "LIFELINE_FD", "MESSAGE_BYTES", "SHARED_BYTES")
    constants |= {name: getattr(channel, name) for name in names}
    return constants | {name: getattr(handles, name) for name in ("RANGE_BITS", "HANDLE_STEP", "MADE_BY_CLIENT")}


def _batched_calls(contracts: Sequence[Contract]) -> dict[str, Any]:
    """The values of batched.c.j2. A list that owns its members is destroyed by the server, which knows them."""
    kinds = {C_TYPES[kind].handle: kind for kind in meta.HANDLE_KINDS}
    scalars = [name for name in REPRESENTABLE_DTYPES if name not in NOT_FOR_SCALARS]
    return {
        "creators": {f"aclCreate{name}": kind for name, kind in kinds.items()},
        "destroyers": {f"aclDestroy{name}": kind for name, kind in kinds.items() if kind not in meta.MEMBER_KINDS},
        "apis": {contract.api for contract in contracts},
        "ranges": meta.RANGES,
        "scalar_bytes": {DTYPES[name].code: byte_size(name, 1) for name in scalars},
        "member_bytes": {kind: size_of(c_type) for kind, c_type in meta.MEMBER_TYPES.items()},
    }


def _import_path() -> list[bytes]:
    """The first entry is the script's folder or the working one, which counts only if aclprobe is there."""
    home = Path(__file__).parents[2]
    folders = [Path(folder).absolute() for folder in sys.path]
    return [os.fsencode(folder) for folder in dict.fromkeys([*folders[1:], home]) if folder.exists()]


class Libraries:
    """Finds its tools when it is made, before any other work is done."""

    def __init__(self, settings: Settings) -> None:
        self._compiler = Compiler()
        encoded = msgspec.json.encode(settings)
        self._bootstrap = render("bootstrap.py", path=_import_path(), settings=encoded, protocol=channel.PROTOCOL)
        # Toolkits of other settings may meet in one process, or on one LD_LIBRARY_PATH.
        self._core = f"aclprobe_core_{hashlib.sha256(self._bootstrap.encode()).hexdigest()[:8]}"

    def write(self, lib64: Path, scratch: Path, contracts: Sequence[Contract]) -> None:
        lib64.mkdir(parents=True)
        core = render(
            "core.c", core=self._core, python=sys.executable, bootstrap=self._bootstrap, constants=_core_constants()
        )
        self._build(core, [self._core], lib64, scratch, ["-pthread"])
        link = [f"-L{lib64}", f"-l{self._core}", "-Wl,-rpath,$ORIGIN"]
        operators = [prototype for contract in contracts for prototype in phases(contract)]
        operators += map(prototype_of, host_functions(contract.api for contract in contracts).values())
        # torch_npu finds aclCreateTensor through libopapi, and HcclSetConfig through libhccl.
        for names, prototypes, needed in (
            (["ascendcl", "acl_rt"], prototypes_of((*RUNTIME_PARTS, *UNDECLARED_PARTS)), []),
            (["nnopbase"], prototypes_of(META_PARTS), []),
            (["opapi", *(f"opapi_{repository}" for repository in REPOSITORIES)], operators, ["-lnnopbase"]),
            (list(_EMPTY_LIBRARIES), [], ["-lascendcl"]),
        ):
            stubs = render("stubs.c", prototypes=prototypes, core=self._core, **_batched_calls(contracts))
            stubs += render("half.c") if "ascendcl" in names else ""
            self._build(stubs, names, lib64, scratch, [*link, "-Wl,--no-as-needed", *needed])

    def _build(self, source: str, names: list[str], lib64: Path, scratch: Path, link: list[str]) -> None:
        compiled = scratch / f"{names[0]}.o"
        self._compiler.run(["-std=gnu11", "-O0", "-fPIC", "-c", "-x", "c", "-", "-o", str(compiled)], source)
        for name in names:
            file = f"lib{name}.so"
            # The core holds the channel and handlers for threads and forks, so dlclose must leave them loaded.
            self._compiler.run(
                ["-shared", str(compiled), f"-Wl,-soname,{file},-z,nodelete", "-o", str(lib64 / file), *link]
            )
