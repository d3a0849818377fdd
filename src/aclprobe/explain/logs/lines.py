"""Picks the lines around the errors of a log, and undoes what frameworks, terminals and pasting did to them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from aclprobe.callfiles.text import TextStream

LONGEST_LINE = 4000  # of a longer line, only the parts that follow a keyword are read
_BEFORE_KEYWORD = 200  # characters
_LINES_BEFORE, _LINES_AFTER = 4, 30
_NARROWEST_TERMINAL = 60

# Each starts with a literal, since a search for that is many times quicker than one for several words at once.
_KEYWORDS = [
    re.compile(keyword)
    for keyword in (
        r"aclnn[A-Z]",
        r"errno[\[:]",
        "error code",
        r"E[A-Z0-9]\d{4}\b",
        r"\[FUNC:",
        r"OpName:\[",
        r"\[ERROR\] ?\[[A-Z][a-z]\w*\]",
        "Assertion `",
        "NPU out of",
    )
]
_COLOUR = re.compile(r"(?:\x1b|\\x1b|\\u001b|\^\[|\u241b)\[[0-9;]*[A-Za-z]")
_ESCAPED_BREAK = re.compile(r"(?:\\+r)?\\+n|<br ?/?>")
_WORKER = re.compile(r"\[(?:rank|default) ?\d+\]|\([^()]{0,60}pid=\d+[^()]{0,40}\)", re.IGNORECASE)
_PREFIX = re.compile(
    r"(?:[ \t]*(?:"
    r"(?:\[(?:rank|default) ?\d+\]:?|\([^()]{0,60}pid=\d+[^()]{0,40}\))"
    r"|(?:ERROR|CRITICAL) \d\d-\d\d [\d:.]*(?: ?\[[\w./]+:\d+\])?"  # vLLM
    r"|\[\d{4}-\d\d-\d\d[ T][^\]]{0,40}\]|\d{4}-\d\d-\d\dT[\d:.]+Z?"
    r"|>|E(?=   )|\d{1,3}:(?= )|[\w.-]{1,40} +\|(?= )|[|│]"  # a quote, pytest, srun, docker compose, a box
    r") ?)*"
)
_NOT_AN_ERROR = re.compile(r"\[(?:INFO|DEBUG|WARNING|EVENT)\] [A-Z]+\(\d")  # plog names calls that succeed, too
TAG = re.compile(r"(?<![\w.-])E[A-Z0-9]\d{4}\b")
_NEW_RECORD = re.compile(
    rf"\s*(?:{TAG.pattern}|\[(?:ERROR|Error|PID|INFO|WARN|ASSERT|[EWI]\d)|Trace[Bb]ack|File \""
    r"|[\w.]*(?:Error|Exception|Warning)\b"
    r"|Solution|Possible Cause|INFO|WARNING|DEBUG|ERROR|```|---|\d{4}-\d\d-\d\d )"
)
# Where a line began, in text that has lost its line breaks.
_LOST_BREAK = re.compile(
    r"(?<=\S) +(?=TraceBack \(most|\[ERROR\] \d{4}-|Kernel Run failed|launch failed for|Solution:|Possible Cause:)"
    r"|(?<=Inner Error!) +|(?<=\[LINE:\d\]) +|(?<=\[LINE:\d\d\]) +|(?<=\[LINE:\d{3}\]) +|(?<=\[LINE:\d{4}\]) +"
)
_UNFINISHED = re.compile(
    r"(?:[,(\[]|\b(?:is|be|call|code|for|list|of|to|the|in|and|or|but|with|than|not|got)|E[A-Z0-9]\d{4}\)?:"
    r"|\d\d:\d\d\.\d{3}\.\d{3}|Reason:|detail:)$"
)
_MAY_GO_ON = re.compile(r"[a-z\d]|DT_|\[(?:DT_|\d|FUNC)")


@dataclass(slots=True)
class LogLine:
    number: int
    text: str  # without its prefixes
    worker: str | None  # the prefix that tells one process from another


def log_lines(blocks: Iterable[str]) -> Iterator[LogLine]:
    """A message that was wrapped is one line again."""
    held: LogLine | None = None
    last = 0
    for number, raw in _near_keywords(blocks):
        for line in _bare_lines(number, raw):
            if held and number - last <= 2 and _continues(held, line):
                held.text += f" {line.text.lstrip()}"
            else:
                if held:
                    yield held
                held = line
            last = number
    if held:
        yield held


def unwrapped_blocks(text: TextStream) -> Iterator[str]:
    """A copy from a terminal may be cut at the screen's edge, even inside a word. Its longest lines show the width."""
    lines = text.head.split("\n") if text.is_short else [""]
    width = max(map(len, lines))
    full = {re.sub(r"\d+", "", line) for line in lines if len(line) == width}
    if width < _NARROWEST_TERMINAL or len(full) < 2:
        return text.blocks()
    joined, start = [""] * len(lines), 0
    for at, line in enumerate(lines):
        starts_record = _WORKER.match(line) or TAG.match(line) or line.startswith(("[ERROR]", "[PID"))
        if not at or len(lines[at - 1]) < width or starts_record:
            start = at
        joined[start] += line
    return iter(["\n".join(joined)])


def _bare_lines(number: int, raw: str) -> Iterator[LogLine]:
    raw = raw.replace("’", "'")  # as an editor or a chat window writes it
    for part in _parts(raw):
        prefix = _PREFIX.match(part)
        assert prefix is not None
        worker = _WORKER.search(part, 0, prefix.end() + _BEFORE_KEYWORD)
        for text in filter(None, _LOST_BREAK.split(part[prefix.end() :].rstrip())):
            yield LogLine(number, text, worker[0] if worker else None)


def _continues(held: LogLine, line: LogLine) -> bool:
    if line.worker not in (None, held.worker) or len(held.text) > LONGEST_LINE or _NEW_RECORD.match(line.text):
        return False
    if _UNFINISHED.search(held.text[-20:]) or line.text.startswith("code is"):
        return True
    return held.text[-1] not in ".!]" and bool(_MAY_GO_ON.match(line.text) and TAG.search(held.text))


def _near_keywords(blocks: Iterable[str]) -> Iterator[tuple[int, str]]:
    """With their numbers. A large log has few, and the other lines are only counted."""
    number, shown_until = 1, 0
    earlier: list[str] = []
    for text in _whole_lines(blocks):
        starts = _starts_of_lines_with_keywords(text)
        if not starts and number > shown_until:
            earlier = [*earlier, *text.rsplit("\n", _LINES_BEFORE + 1)[:-1]][-_LINES_BEFORE:]
            number += text.count("\n")
            continue
        lines = [*earlier, *text.split("\n")]
        first, at, counted, shown = number - len(earlier), len(earlier), 0, 0
        spans = [(len(earlier), shown_until - first + 1)]
        for start in starts:
            at, counted = at + text.count("\n", counted, start), start
            spans.append((at - _LINES_BEFORE, at + _LINES_AFTER + 1))
        for begin, end in spans:
            for index in range(max(begin, shown), min(end, len(lines))):
                if not _NOT_AN_ERROR.search(lines[index], 0, _BEFORE_KEYWORD):
                    yield first + index, lines[index]
            shown = max(shown, end if end > begin else 0)
        earlier, number, shown_until = [], first + len(lines) - 1, first + shown - 1


def _starts_of_lines_with_keywords(text: str) -> list[int]:
    starts = set()
    for keyword in _KEYWORDS:
        end = 0
        while end >= 0 and (found := keyword.search(text, end)):
            start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.end())
            if not _NOT_AN_ERROR.search(text, start, found.start()):
                starts.add(start)
    return sorted(starts)


def _whole_lines(blocks: Iterable[str]) -> Iterator[str]:
    """The blocks, cut between lines. A line that is longer than a block is cut where no message is split."""
    rest = ""
    for block in blocks:
        text = rest + block
        cut = text.rfind("\n") + 1
        if len(text) - cut > 4 * LONGEST_LINE:
            cut = _next_keyword(text, len(text) - 2 * LONGEST_LINE) - _BEFORE_KEYWORD
        yield text[:cut]
        rest = text[cut:]
    yield rest


def _next_keyword(text: str, start: int) -> int:
    """Or the text's length."""
    end = len(text)
    for keyword in _KEYWORDS:
        if found := keyword.search(text, start, end + _BEFORE_KEYWORD):
            end = min(end, found.start())
    return end


def _parts(line: str) -> Iterator[str]:
    line = _COLOUR.sub("", line).replace("\xa0", " ").replace("\0", "")
    for part in _ESCAPED_BREAK.split(line):  # JSON records and an exception's repr escape their breaks
        if len(part) <= LONGEST_LINE:
            yield part
            continue
        worker, end = _WORKER.search(part, 0, _BEFORE_KEYWORD), 0
        while (start := _next_keyword(part, end)) < len(part):
            begin, end = max(end, start - _BEFORE_KEYWORD), start + LONGEST_LINE
            yield f"{worker[0] if worker and begin else ''}{part[begin:end]}"
