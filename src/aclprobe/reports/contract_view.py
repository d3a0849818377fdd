"""Contracts as a person reads them."""

from collections.abc import Iterator

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from aclprobe.contract.kinds import C_TYPES
from aclprobe.contract.model import Contract, Rule

_WORDS = {
    "optional": ("may be null", "可为空指针"),
    "strided": ("may be strided", "支持非连续"),
    "in": ("in", "输入"),
    "out": ("out", "输出"),
    "inout": ("in and out", "输入/输出"),
    "rules": ("Rules, with the status promised for breaking each", "规则及违反时应返回的状态码"),
    "any": ("refused", "应拒绝"),
    "open": ("open", "未规定"),
    "open if": ("open if {}", "当 {} 时未规定"),
    "only": ("only on {}", "仅限 {}"),
    "line": ("line {}", "第 {} 行"),
    "definition": ("from the definition", "来自算子定义"),
    "overlay": ("from an overlay", "来自补充规则"),
    "user": ("from your file", "来自用户文件"),
    "unread": ("Unread sentences", "未读懂的句子"),
    "no text": ("(pass the page with --docs to see it)", "（用 --docs 传入资料页可查看原文）"),
    "contradictions": ("The page contradicts itself", "资料自相矛盾"),
    "runnable": ("runnable", "可运行"),
    "not runnable": ("not runnable", "不可运行"),
    "golden": ("values checked", "校验数值"),
    "no golden": ("no value check", "不校验数值"),
    "counts": ("{} rules, {} unread", "规则 {} 条，未读懂 {} 句"),
    "totals": (
        "{apis} APIs: {runnable} runnable, {golden} with golden values. {rules} rules, {unread} unread sentences.\n"
        "{read} of {error_rows} error rows read ({share:.1%}). {contradicting} pages contradict themselves.",
        "接口 {apis} 个：可运行 {runnable} 个，有标杆值 {golden} 个。规则 {rules} 条，未读懂 {unread} 句。\n"
        "错误码表 {error_rows} 行，已读懂 {read} 行（{share:.1%}）。自相矛盾的资料 {contradicting} 页。",
    ),
}


class ContractView:
    def __init__(self, lang: str) -> None:
        self._words = {key: both[lang == "zh"] for key, both in _WORDS.items()}
        self._console = Console(highlight=False)

    def _print(self, text: str | Text, indent: int = 0, style: str = "") -> None:
        text = text if isinstance(text, Text) else Text(text, style)
        if self._console.is_terminal:
            self._console.print(Padding(text, (0, 0, 0, indent), expand=False))
        else:
            print(" " * indent + text.plain)

    def headline(self, contract: Contract, *, runnable: bool, golden: bool) -> None:
        words = self._words
        facts = [words["counts"].format(len(contract.rules), len(contract.unread))]
        facts += [words["runnable" if runnable else "not runnable"], words["golden" if golden else "no golden"]]
        self._print(Text.assemble((contract.api, "bold"), "  ", "; ".join(facts)))

    def details(self, contract: Contract) -> None:
        words = self._words
        self._print(" · ".join(filter(None, (" ".join(contract.socs), contract.page, contract.header))), 2, "dim")
        declarations = [f"{C_TYPES[param.kind].declaration} {param.name}" for param in contract.params]
        for param, declaration in zip(contract.params, declarations, strict=True):
            traits = [
                words[param.direction],
                *(words[flag] for flag in ("optional", "strided") if getattr(param, flag)),
            ]
            self._print(f"{declaration:{max(map(len, declarations))}}  {', '.join(traits)}", 2)
        self._print(words["rules"], 2, "bold")
        for rule in contract.rules:
            promise = "/".join(map(str, (rule.status, *rule.also))) if rule.status else words["any"]
            status = Text(words["open"] if rule.unspecified_if == "True" else promise, "cyan")
            status.pad_right(max(1, 8 - status.cell_len))
            self._print(status + Text(rule.holds, "default"), 4)
            for remark in self._remarks(rule):
                self._print(remark, 12, "dim")
        if contract.unread:
            self._print(words["unread"], 2, "bold yellow")
        for sentence in contract.unread:
            self._print(f"{words['line'].format(sentence.line)}: {sentence.text or words['no text']}", 4)
        self.contradictions(contract)
        self._print("")

    def contradictions(self, contract: Contract) -> None:
        for contradiction in contract.contradictions:
            lines = f" ({self._words['line'].format(', '.join(map(str, contradiction.lines)))})" * bool(
                contradiction.lines
            )
            self._print(f"{self._words['contradictions']}{lines}: {contradiction.what}", 2, "red")

    def _remarks(self, rule: Rule) -> Iterator[str]:
        words = self._words
        facts = [words["only"].format(" ".join(rule.socs))] if rule.socs else []
        if rule.unspecified_if not in (None, "True"):
            facts.append(words["open if"].format(rule.unspecified_if))
        facts += filter(None, (words.get(rule.origin), rule.cite))
        if rule.line and not rule.text:
            facts.append(words["line"].format(rule.line))
        if facts:
            yield "; ".join(facts)
        for line, text in dict.fromkeys([(rule.line, rule.text), (rule.status_line, rule.status_text)]):
            if text:
                yield f"{words['line'].format(line)}: {text}" if line else text

    def totals(self, **counts: int) -> None:
        self._print(self._words["totals"].format(share=counts["read"] / (counts["error_rows"] or 1), **counts))
