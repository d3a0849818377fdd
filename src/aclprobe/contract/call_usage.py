"""What a trace adds to a call in a file of calls: how often a program made it, where, and with what result."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from aclprobe.acl.call import Call
from aclprobe.contract.call_json import plain
from aclprobe.errors import InputError, file_cause

_KEYS_OF_A_TRACE = frozenset({"count", "returned", "predicted", "where"})


class Usage(Struct, frozen=True):
    count: Annotated[int, Meta(ge=1)] = 1
    returned: int | None = None  # None if the process ended inside the call
    predicted: int | None = None  # None where that cannot be told
    where: str | None = None  # such as "train.py:12"
    workload: str | None = None  # such as "python train.py"
    target: Literal["native", "reference"] = "native"

    @property
    def library_status(self) -> int | None:
        """The reference computes calls that it predicts a refusal for, so its status says nothing of a library."""
        return self.returned if self.target == "native" else None


def usage_in(data: Any) -> Usage | None:
    """Another tool may use one of these keys in its own way. So a wrong value is an error only in a trace's line."""
    if not isinstance(data, dict) or not ("count" in data or "where" in data):
        return None
    try:
        return msgspec.convert(data, Usage)
    except msgspec.ValidationError as error:
        if data.keys() >= _KEYS_OF_A_TRACE:
            raise InputError(file_cause(error)) from None
        return None


def traced_call_json(call: Call, usage: Usage) -> bytes:
    return msgspec.json.encode(msgspec.to_builtins(plain(call)) | msgspec.to_builtins(usage))
