"""What `doctor`, `replay` and `compare` print."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from aclprobe.contract.finding import Finding
from aclprobe.triage import Comparison, Replayed

_STYLES = {"ok": "green", "fixed": "green", "failed": "red", "present": "red", "new": "red", "unchanged": "dim"}
_CHINESE = {
    "ok": "正常",
    "warning": "注意",
    "failed": "失败",
    "present": "仍存在",
    "fixed": "已修复",
    "unknown": "无法判断",
    "new": "新增",
    "unchanged": "未变",
    "unchecked": "未复查",
    "note": "提示",
    "remedy": "处理",
    "There is no fault to replay.": "没有可重放的缺陷。",
}


def _word(english: str, lang: str) -> str:
    return _CHINESE[english] if lang == "zh" else english


def _print_line(state: str, lang: str, text: str, *details: str) -> None:
    label = Text(_word(state, lang), _STYLES.get(state, "yellow"))
    label.align("left", 10)
    console = Console(highlight=False, soft_wrap=True)
    console.print(label + Text(text))
    for detail in details:
        console.print(Text(" " * 10 + detail, "dim"))


def _print_totals(counts: dict[str, int], lang: str) -> None:
    totals = [f"{_word(state, lang)} {n}" if lang == "zh" else f"{n} {state}" for state, n in counts.items()]
    print(("，" if lang == "zh" else ", ").join(totals))


def _named(finding: Finding, lang: str) -> str:
    return finding.id + (f" ({_word('note', lang)})" if finding.severity == "note" else "")


def print_diagnosis(subject: str, state: str, detail: str, remedy: str | None, lang: str) -> None:
    _print_line(state, lang, f"{subject}: {detail}", *([f"{_word('remedy', lang)}: {remedy}"] if remedy else []))


def print_replay(replayed: Sequence[Replayed], lang: str) -> None:
    if not replayed:
        print(_word("There is no fault to replay.", lang))
        return
    for one in replayed:
        _print_line(one.state, lang, _named(one.finding, lang), one.detail)
    _print_totals({s: sum(one.state == s for one in replayed) for s in ("fixed", "present", "unknown")}, lang)


def print_comparison(comparison: Comparison, lang: str) -> None:
    groups = {state: getattr(comparison, state) for state in ("new", "fixed", "unchanged", "unchecked")}
    for state, findings in groups.items():
        for finding in findings:
            _print_line(state, lang, _named(finding, lang))
    _print_totals({state: len(findings) for state, findings in groups.items()}, lang)
