"""The operators that torch_npu ran on the CPU. They make no aclnn call, so only its warnings tell of them."""

import re
from collections.abc import Mapping

_WARNINGS = re.compile(
    rb"CAUTION: The operator '?([\w:.]{1,200})[^\n]{0,600}?fall ?back to run on the CPU"
    rb"|kernel \[([\w:.]{1,200})\] is not supported by NPU"
    rb"|\s([\w:.]{1,200}) is not supported by NPU[^\n]{0,60}?running on CPU"
    rb"|operator '([\w:.]{1,200})', the operator will fall back to CPU"
)
_LONGEST_WARNING = 1000  # bytes
_SWITCHES = ("TORCH_NPU_WARNING_DISABLE", "TORCH_NPU_DISABLED_WARNING")


class Fallbacks:
    def __init__(self) -> None:
        self.operators: set[str] = set()
        self._tail = b""

    def read(self, output: bytes) -> None:
        """A warning may be cut anywhere between two pieces of output."""
        text = self._tail + output
        self.operators.update(b"".join(names).decode() for names in _WARNINGS.findall(text))
        self._tail = text[-_LONGEST_WARNING:]


def silencing_variable(environment: Mapping[str, str]) -> str | None:
    """The variable that switches these warnings off. Only the first one that is set counts."""
    name = next((name for name in _SWITCHES if name in environment), None)
    return name if name and environment[name].strip() == "1" else None
