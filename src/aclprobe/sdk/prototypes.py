"""C prototypes, from which come the headers, the libraries' stubs and the callbacks behind them."""

import re
from typing import NamedTuple

from aclprobe.acl.kinds import C_TYPES, POINTER_KINDS
from aclprobe.contract.model import Contract

PHASE_1 = "GetWorkspaceSize"
_OPAQUE_POINTERS = frozenset({"aclrtStream", "aclrtContext", "aclrtEvent", "aclrtDrvMemHandle"})
_PLAIN_TYPES = {"bool": "_Bool", "aclFloat16": "uint16_t"}


class CPrototype(NamedTuple):
    result: str
    name: str
    params: tuple[tuple[str, str], ...]  # (C type, name)

    @classmethod
    def parse(cls, declaration: str) -> "CPrototype":
        head, _, tail = declaration.removesuffix(")").partition("(")
        (result, name), *params = re.findall(r"\s*([^,]+) (\w+)(?:,|$)", f"{head},{tail}")
        return cls(result, name, tuple(params))

    def __str__(self) -> str:
        return f"{self.result} {self.name}({', '.join(map(' '.join, self.params)) or 'void'})"

    @property
    def plain_types(self) -> list[str]:
        """The result's and each parameter's type as it crosses into Python, where a pointer is an integer."""
        return [_plain(c_type) for c_type in (self.result, *(c_type for c_type, _ in self.params))]

    @property
    def signature(self) -> str:
        result, *params = self.plain_types
        return f"{result}(*)({', '.join(params) or 'void'})"

    @property
    def failure(self) -> int:
        """What it returns when the library itself fails."""
        return {"aclError": 500000, "aclnnStatus": 561000}.get(self.result, 0)


def _plain(c_type: str) -> str:
    if c_type.endswith("*") or c_type in _OPAQUE_POINTERS:
        return "uintptr_t"
    return _PLAIN_TYPES.get(c_type, "int" if c_type.startswith("acl") else c_type)


def phases(contract: Contract) -> tuple[CPrototype, CPrototype]:
    params = [
        ("const " * (param.const and param.kind in POINTER_KINDS) + C_TYPES[param.kind].declaration, param.name)
        for param in contract.params
    ]
    planning = (*params, ("uint64_t*", "workspaceSize"), ("aclOpExecutor**", "executor"))
    launching = (
        ("void*", "workspace"),
        ("uint64_t", "workspaceSize"),
        ("aclOpExecutor*", "executor"),
        ("aclrtStream", "stream"),
    )
    return CPrototype("aclnnStatus", contract.api + PHASE_1, planning), CPrototype(
        "aclnnStatus", contract.api, launching
    )
