"""What one line of a log says, in the forms of torch_npu, MindSpore, ggml, plog, sample programs and kernels."""

import re
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from aclprobe.explain.logs.lines import TAG

_API = r"(?P<api>aclnn[A-Z][A-Za-z0-9]{0,80}?)(?:_?GetWorkspaceSize)?"
_CODE = r"(?P<status>(?:[1-5]0[07]|[135]61)\d{3})\b"
_HEADERS = (
    re.compile(
        rf"{_API}[\]'\"`]? (?:(?:call|run|launch|execute|GetWorkspaceSize) )?fail(?:ed)?\b(?:.{{0,24}}?\b{_CODE})?",
        re.IGNORECASE,
    ),
    re.compile(rf"[Ff]ailed to (?:call|run|launch) {_API}\b(?:.{{0,24}}?\b{_CODE})?"),
    # As people write it themselves.
    re.compile(rf"{_API} ?(?:接口|算子)?(?:调用|执行)?(?:报错|失败)(?:\D{{0,24}}{_CODE})?"),
    re.compile(rf"^\W*(?:调用 ?)?{_API}(?:\W{{1,3}}(?:errno|error|return)| ?返回)\D{{0,24}}{_CODE}"),
)
_STATEMENT = re.compile(rf"(?:^\s*|\.cpp:\d+ +){_API}\(")  # ggml quotes the statement that failed
_LATEST = re.compile(rf"current working operator name is (?:{_API}\b)?")
_UNRESOLVED = re.compile(
    rf"undefined symbol: {_API}\b"
    r"|\b(?P<listed>aclnn[A-Z]\w{0,80}?)(?:GetWorkspaceSize)?(?: or aclnn\w+)? not in \S*libopapi[\w.]*"
)
_PLOG = re.compile(r"errno\[(?P<status>\d+)\] ?")
_NAMED = re.compile(rf"(?:execute operator |OpName:\[|op\[|E[A-Z]\d{{4}}: ){_API}(?:_(?P<instance>\d+)|: |\])")
_OPERATOR = re.compile(
    r"(?:execute operator |OpName:\[|\b[Oo][Pp] ?\[|launch failed for |opType: \d+, |\bof op |\bfor op |\bOp "
    r"|Parameters? .{1,80}? of (?=\w+ (?:has|have|is) )"
    r"|kernel_name=|\b(?=\w+ do tiling failed))([A-Z][A-Za-z0-9]{1,80})"
)
# Operators that are built outside the toolkit print this form. So do other programs, with a name of their own.
_BARE_ERROR = re.compile(r"\[ERROR\] ?\[(?P<operator>[A-Z][a-z][A-Za-z0-9]{0,80})\]:? ?(?P<message>.*)")
_STATUS = re.compile(rf"(?:error ?code|runtime result|\bret(?:urn)? ?code)(?: is|:| ?=)? ?\[?{_CODE}", re.IGNORECASE)
_ERRNO = re.compile(rf"errno: ?{_CODE}")
_ASSERTION = re.compile(r"\[ASSERT\].*?(Assertion `.*)|(Assertion `.*out of range\[.*)")
_NO_MEMORY = re.compile(r"NPU out of memory\.(?: Tried to allocate [\d.]+ \w+)?")
_PID = re.compile(r"PID: ?(\d+)|\b[A-Z]+\((\d+),")
_PLACE = re.compile(r"\[FILE:([^\]]+)\]|\[(\w+\.(?:cpp|cc|h)):\d+\]")
_PLOG_HEAD = re.compile(r".*?\[ERROR\] [A-Z]+\(\d+,[^)]*\):\S* ?(?:\[[^\]]*\] ?)*(?:\d+ )?")
_STAMP = re.compile(
    rf"\[PID: ?\d+\]:?|\d{{4}}-\d\d-\d\d-[\d:.]+|\[(?:FUNC|FILE|LINE|THREAD):[^\]]*\]?"
    rf"|(?:\b[A-Z]\w+)?\({TAG.pattern}\):?|{TAG.pattern}:?|OpName:\[[^\]]*\]|\b[Oo][Pp]\[\w+\],?|\"\}}$"
)

LineRole = Literal[
    "header",  # the framework says which call failed
    "statement",  # the same, but only after a message
    "latest",  # the API that was the latest when a failure came to light
    "message",  # of the library
    "status",
    "traceback",  # the library's, which lists further messages
    "other",
]


class Record(Struct):
    role: LineRole
    message: str = ""
    api: str | None = None
    operator: str | None = None  # a kernel's name, or an API's without its prefix
    returned: int | None = None  # to the caller
    errno: int | None = None  # inside the library
    tag: str | None = None  # such as EZ1001
    pid: str | None = None
    instance: str | None = None  # plog numbers a process's calls
    file: str | None = None  # that printed the message


def record_of(text: str, is_operator: Callable[[str], bool]) -> Record:
    record = Record("other")
    record.pid = found[1] or found[2] if (found := _PID.search(text)) else None
    record.operator = found[1] if (found := _OPERATOR.search(text)) else None
    record.returned = int(found["status"]) if (found := _STATUS.search(text)) else None
    record.errno = int(found["status"]) if (found := _PLOG.search(text) or _ERRNO.search(text)) else None
    record.tag = found[0] if (found := TAG.search(text)) else None
    record.file = found[1] or found[2] if (found := _PLACE.search(text)) else None
    if found := _NAMED.search(text):
        record.api, record.instance = found["api"], found["instance"]
    message = _message_in(text, record)
    bare = _BARE_ERROR.search(text) if message is None else None
    if bare and (is_operator(bare["operator"]) or "tiling" in text.lower()):
        record.operator, message = bare["operator"], bare["message"]
    if message is not None:
        record.role, record.message = "message", cleaned(message)
    elif record.returned or record.errno:
        record.role = "status"
    elif text.lstrip().startswith("TraceBack"):
        record.role, record.message = "traceback", cleaned(text.partition(":")[2])
    if not _PLOG.search(text):
        _add_call(text, record)
    return record


def cleaned(message: str) -> str:
    return " ".join(_STAMP.sub(" ", message).split())


def _message_in(text: str, record: Record) -> str | None:
    if found := _ASSERTION.search(text):
        return found[1] or found[2]
    if found := _NO_MEMORY.search(text):
        return found[0]
    if found := _PLOG.search(text):
        return text[found.end() :]
    if record.tag and (found := TAG.search(text)) and text[found.end() : found.end() + 1] in (":", ")", "[", ""):
        return text[found.end() :].lstrip("):")
    if "OpName:[" in text and (found := _PLOG_HEAD.match(text)):
        return text[found.end() :]
    return _PLOG_HEAD.sub("", text, count=1) if "[FUNC:" in text else None


def _add_call(text: str, record: Record) -> None:
    if ("undefined symbol" in text or " not in " in text) and (found := _UNRESOLVED.search(text)):
        record.role, record.api, record.message = "header", found["api"] or found["listed"], found[0]
    elif found := next(filter(None, (header.search(text) for header in _HEADERS)), None):
        record.role, record.api = "header", f"aclnn{found['api'][5:]}"
        record.returned = int(found["status"]) if found["status"] else record.returned
        record.message = record.message or cleaned(text[found.end() :].partition("detail:")[2])
    elif found := _LATEST.search(text):
        record.role, record.api = "latest", found["api"]
    elif record.role == "other" and (found := _STATEMENT.search(text)):
        record.role, record.api = "statement", found["api"]
