"""A toolkit's lib64/ folder: stubs that hand each call to Python, and the core that starts it."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import msgspec

from aclprobe.contract.model import Contract
from aclprobe.errors import TargetError
from aclprobe.messages import Message
from aclprobe.sdk.abi.entry import META_PARTS, RUNTIME_PARTS, UNDECLARED_PARTS, prototypes_of
from aclprobe.sdk.abi.host_calls import host_functions, prototype_of
from aclprobe.sdk.compiler import Compiler
from aclprobe.sdk.headers import REPOSITORIES
from aclprobe.sdk.prototypes import phases
from aclprobe.sdk.rendering import render
from aclprobe.sdk.settings import Settings

_EMPTY_LIBRARIES = ("hccl", "acl_op_compiler", "acl_tdt_channel", "ge_runner", "graph")  # torch_npu links them


def find_libpython() -> Path:
    version = sysconfig.get_config_var("LDVERSION")
    folder = Path(sysconfig.get_config_var("LIBDIR") or sys.base_prefix)
    for place in (folder, folder / (sysconfig.get_config_var("MULTIARCH") or ""), Path(sys.base_prefix, "lib")):
        for name in (f"libpython{version}.so.1.0", f"libpython{version}.so"):
            if (place / name).exists():
                return place / name
    raise TargetError(Message("sdk_toolkit.no_libpython", version=version, folder=folder))


def _import_path() -> list[bytes]:
    """The first entry is the script's folder or the working one, which counts only if aclprobe is there."""
    home = Path(__file__).parents[2]
    folders = [Path(folder).absolute() for folder in sys.path]
    return [os.fsencode(folder) for folder in dict.fromkeys([*folders[1:], home]) if folder.exists()]


class Libraries:
    """Finds its tools when it is made, before any other work is done."""

    def __init__(self, settings: Settings) -> None:
        self._compiler = Compiler()
        self._libpython = find_libpython()
        encoded = msgspec.json.encode(settings)
        self._bootstrap = ascii(render("bootstrap.py", path=_import_path(), settings=encoded))
        # Toolkits of other settings may meet in one process, or on one LD_LIBRARY_PATH.
        self._core = f"aclprobe_core_{hashlib.sha256(self._bootstrap.encode()).hexdigest()[:8]}"

    def write(self, lib64: Path, scratch: Path, contracts: Sequence[Contract]) -> None:
        lib64.mkdir(parents=True)
        resolve = f"{self._core}_resolve"
        core = render(
            "core.c", python=sys.executable, libpython=str(self._libpython), bootstrap=self._bootstrap, resolve=resolve
        )
        self._build(core, [self._core], lib64, scratch, ["-ldl", "-pthread"])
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
            stubs = render("stubs.c", prototypes=prototypes, resolve=resolve)
            self._build(stubs, names, lib64, scratch, [*link, "-Wl,--no-as-needed", *needed])

    def _build(self, source: str, names: list[str], lib64: Path, scratch: Path, link: list[str]) -> None:
        compiled = scratch / f"{names[0]}.o"
        self._compiler.run(["-std=gnu11", "-O0", "-fPIC", "-c", "-x", "c", "-", "-o", str(compiled)], source)
        for name in names:
            file = f"lib{name}.so"
            # Python keeps addresses in these libraries, so dlclose must leave them loaded.
            self._compiler.run(
                ["-shared", str(compiled), f"-Wl,-soname,{file},-z,nodelete", "-o", str(lib64 / file), *link]
            )
