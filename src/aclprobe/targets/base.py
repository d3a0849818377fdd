"""What the engine needs of a target."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import Struct, field

from aclprobe.acl.call import Call
from aclprobe.acl.kinds import Kind, kind_of_declaration
from aclprobe.contract.model import Contract
from aclprobe.messages import Message
from aclprobe.targets.arena import Arena

CPU_REFERENCE = "CPU reference"


class TargetSpec(Struct, frozen=True):
    """Enough to open a target in another process."""

    toolkit: Path | None = None  # None is the reference
    faults: str | None = None  # the reference's switch
    reference: str | None = None  # "module:name" of a Reference subclass to use in its place


class Declaration(NamedTuple):
    header: str  # as an #include names it
    parameters: tuple[str, ...]  # without workspaceSize and executor

    @property
    def kinds(self) -> tuple[Kind | None, ...]:
        """None for a type that we do not know."""
        return tuple(kind_of_declaration(p) or kind_of_declaration(re.sub(r"\w+$", "", p)) for p in self.parameters)


class Inventory(Struct):
    """What a target says of itself before any device is opened."""

    libraries: dict[str, str]  # by API, the file that supplies it; relative to the toolkit where it is inside it
    devices: int = 1
    hardware: str | None = None
    soc: str | None = None
    toolkit_version: str | None = None
    driver_version: str | None = None
    seeded_faults: bool = False
    missing_kinds: tuple[str, ...] = ()  # the kinds of argument that it cannot make
    system: str | None = None
    declarations: dict[str, Declaration] = field(default_factory=dict)  # by API, where a header has one
    digest: str = ""  # of those files
    unloaded: dict[str, Message] = field(default_factory=dict)  # by API, why the library that has it does not load
    notices: list[Message] = field(default_factory=list)
    split_libraries: bool = True  # False for an older toolkit, which has only libopapi.so

    def can_call(self, contract: Contract) -> bool:
        """Whether the API is there, with the parameters that its contract gives, and its arguments can be made."""
        kinds, declared = tuple(param.kind for param in contract.params), self.declarations.get(contract.api)
        fits = declared is None or declared.kinds == kinds
        return contract.api in self.libraries and fits and not set(kinds) & set(self.missing_kinds)


class StepFailed(Exception):
    """A runtime call of our own failed, such as an allocation or a copy."""

    def __init__(self, step: str, status: int) -> None:
        super().__init__(Message("target.step_failed", step=step, status=status))
        self.status = status


class ArgumentNotMade(Exception):
    """The call cannot be made, because the toolkit or a C type cannot hold one of its arguments."""


class Target(Protocol):
    """One call goes: phase1, then either discard, or phase2, synchronize and download; then release."""

    computes_on_cpu: bool

    def inventory(self, apis: Sequence[str]) -> Inventory: ...

    def is_reference(self, api: str) -> bool:
        """Whether the CPU reference supplies this API, and not a library under test."""

    def open(self, device: int, timeout: float) -> None: ...

    def close(self) -> None: ...

    def phase1(
        self, contract: Contract, call: Call, arena: Arena | None, image: bytearray | None = None
    ) -> tuple[int, int]:
        """The status and the workspace size. With no arena, the tensors point at memory that must not be used.

        An `image` is put on the device now, and not in phase 2.
        """

    def discard(self) -> None:
        """Frees the executor of a call that will not be launched."""

    def phase2(self, image: bytearray) -> int:
        """Puts the image of the arena on the device and launches."""

    def synchronize(self, seconds: float) -> int: ...

    def download(self) -> bytearray:
        """The arena as it is now."""

    def message(self) -> str | None:
        """Reads and clears the error text."""

    def flush_log(self) -> None:
        """Writes out the host log, which a toolkit otherwise does only five times a second."""

    def release(self) -> None:
        """Frees the arguments."""
