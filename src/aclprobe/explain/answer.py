"""What `explain` answers."""

from typing import Literal

from msgspec import Struct, field

from aclprobe.acl.call import Argument, Call
from aclprobe.acl.statuses import BROKEN_INSTALLATION, OUT_OF_MEMORY, SICK_DEVICE
from aclprobe.contract.judge import Verdict
from aclprobe.contract.prediction import Basis
from aclprobe.messages import Message

Blame = Literal["caller", "library", "installation", "machine", "unknown"]
# What a log leaves out, or why a contract cannot settle the matter.
MissingFact = Literal[
    "api",
    "status",
    "arguments",
    "soc",
    "unread",
    "not-on-soc",
    "other-release",
    "other-status",
    "asynchronous",
    "api-of-operator",
    "no-contract",
    "environment",
    "kernel-key",
    "index",
    "device",
    "encoding",
]


class Breach(Struct, omit_defaults=True):
    """A rule that the call breaks, or that a log points to."""

    rule: str
    params: tuple[str, ...]
    status: int | None = None
    given: tuple[str, ...] = ()  # such as "self.dtype = UINT32"
    allowed: str | None = None  # on this SoC: the rule with what is known filled in
    other_socs: tuple[str, ...] = ()  # that allow it
    page: str | None = None
    line: int | None = None
    text: str | None = None  # the page's words, where the page is at hand
    source: str | None = None  # of a check in the library: REPOSITORY/FILE:LINE
    commit: str | None = None  # of that source


class Answer(Struct, omit_defaults=True):
    verdict: Verdict | Literal["error"]
    status: int | None  # that the page promises; 0 for a legal call
    params: list[str]  # at fault
    rules: list[str]
    api: str | None = None
    soc: str | None = None
    line: int | None = None  # of the input
    returned: int | None = None  # by the library, if that is known
    blame: Blame | None = None  # None where nothing failed
    # What phase 1 is expected to return; None where that cannot be told. The factory keeps None in the JSON.
    predicted: int | None = field(default_factory=lambda: None)
    basis: Basis | None = None  # of the prediction
    check: Breach | None = None  # in the library, that refuses the call or may do so
    crashes: bool = False  # that check is a read through a null pointer
    breaches: tuple[Breach, ...] = ()
    outputs: dict[str, Argument] = {}  # that the call left out, as they were inferred
    nearest: Call | None = None  # legal call
    changes: tuple[str, ...] = ()  # the parameters in which it differs
    candidates: tuple[Breach, ...] = ()  # where a log holds too little: the few rules that it may be about
    gaps: tuple[MissingFact, ...] = ()
    messages: tuple[str, ...] = ()  # from a log
    operator: str | None = None  # the kernel that a log names
    given: tuple[str, ...] = ()  # what a log tells of the arguments, where no breach says it
    times: int = 1  # that a log shows this failure, or that a traced program made the call
    where: str | None = None  # in a traced program, such as "train.py:12"
    error: Message | None = None
    notices: tuple[Message, ...] = ()  # about the API's contract; in a file, on the API's first answer only


def blame_of_status(returned: int | None) -> Blame | None:
    """Where the status alone tells, whatever the arguments were."""
    if returned in BROKEN_INSTALLATION:
        return "installation"
    return "machine" if returned in OUT_OF_MEMORY | SICK_DEVICE else None
