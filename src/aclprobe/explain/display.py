"""An answer as text. It does without Rich, whose import would take a fifth of the time allowed."""

import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from aclprobe.acl.statuses import describe_status
from aclprobe.catalog import Catalog
from aclprobe.contract.call_json import plain
from aclprobe.explain.answer import Answer, Breach
from aclprobe.reports.call_text import argument_texts, assignments

_MOST_CANDIDATES = 25
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_WORDS = {
    "line": ("line {}", "第 {} 行"),
    "on": ("{} on {}", "{}（{}）"),
    "some api": ("an unnamed API", "未知接口"),
    "legal": ("legal", "合法"),
    "illegal": ("illegal; the page promises {}", "非法，资料承诺返回 {}"),
    "refusable": ("illegal", "非法"),
    "unspecified": ("unspecified: the page does not settle it", "资料未作规定"),
    "failed": ("failed, and the log does not settle why", "调用失败，仅凭日志无法确定原因"),
    "trouble": ("failed, but not for its arguments", "调用失败，但与入参无关"),
    "error": ("cannot be read: {}", "无法解析：{}"),
    "times": (" ({} times)", "（共 {} 次）"),
    "returned": ("returned", "实际返回"),
    "log": ("log", "日志"),
    "breaks": ("breaks", "违反"),
    "given": ("given", "传入"),
    "allowed": ("needs", "应满足"),
    "other socs": ("allowed on", "支持的芯片"),
    "page": ("page", "资料"),
    "nearest": ("nearest legal", "最近合法调用"),
    "candidates": ("may break", "可能违反"),
    "more": ("… and {} more: see 'aclprobe contracts {}'", "……另有 {} 条，见 aclprobe contracts {}"),
    "blame": ("whose fault", "责任方"),
    "caller": ("the caller's", "调用方"),
    "library": ("the library's: the page allows this", "算子库：资料允许这样调用"),
    "installation": (
        "the installation's: no kernel was found. Check the operator package for this chip, and ASCEND_OPP_PATH",
        "安装环境：找不到 kernel。请检查本芯片的算子包是否已安装，以及 ASCEND_OPP_PATH",
    ),
    "machine": (
        "the machine's: out of memory, or a sick device. See npu-smi info",
        "机器：内存不足或设备异常，请查看 npu-smi info",
    ),
    "unknown": ("cannot tell yet", "暂时无法判断"),
    "gap": ("note", "说明"),
    "api": (
        "the API's name is missing: paste the line with 'call aclnn… failed'",
        "缺少接口名：请附上含 call aclnn… failed 的那一行",
    ),
    "status": ("the status is missing: plog's first errno has it", "缺少返回码：见 plog 中的第一个 errno"),
    "arguments": (
        "the arguments are missing: give their shapes, dtypes and values as a JSON call",
        "缺少入参：请把各参数的 shape、dtype 和取值写成一条 JSON 调用",
    ),
    "soc": (
        "the log names no chip, so {soc} is assumed: pass --soc",
        "日志未给出芯片型号，暂按 {soc} 判断：可用 --soc 指定",
    ),
    "unread": (
        "part of the page was not read: see 'aclprobe contracts {api}'",
        "资料中有未读懂的句子：见 aclprobe contracts {api}",
    ),
    "not-on-soc": ("the page supports {api} only on {socs}", "资料中 {api} 仅支持 {socs}"),
    "other-release": (
        "the page lists this dtype of {params} for {soc}, so the toolkit may be of another release: "
        "pass its pages with --docs",
        "资料写明 {soc} 上 {params} 支持该类型，工具包可能是其他版本：可用 --docs 传入该版本的资料",
    ),
    "asynchronous": (
        "a kernel's fault shows late, so it may be an earlier call's: run again with ASCEND_LAUNCH_BLOCKING=1",
        "kernel 异常是异步上报的，可能来自更早的调用：请设置 ASCEND_LAUNCH_BLOCKING=1 后重跑",
    ),
}


def as_json(answer: Answer) -> bytes:
    return msgspec.json.encode(replace(answer, nearest=plain(answer.nearest)) if answer.nearest else answer) + b"\n"


class Display:
    def __init__(self, catalog: Catalog, lang: str) -> None:
        self._catalog = catalog
        self._words = {key: both[lang == "zh"] for key, both in _WORDS.items()}
        self._label_cells = 2 if lang == "zh" else 1  # per character

    def text(self, answer: Answer) -> str:
        lines = [self._headline(answer)]
        for label, text in self._rows(answer):
            word = self._words.get(label, "")
            lines.append(f"  {word}{' ' * (15 - self._label_cells * len(word))}{text}")
        return _CONTROL_CHARACTERS.sub(" ", "\n".join(lines))

    def _headline(self, answer: Answer) -> str:
        words, place = self._words, self._words["line"].format(answer.line)
        if answer.error:
            return f"{place}: {words['error'].format(answer.error)}"
        key: str = answer.verdict
        if key == "illegal" and not answer.status:
            key = "refusable"
        elif key == "unspecified" and (answer.returned or answer.messages or "status" in answer.gaps):
            key = "trouble" if answer.blame in ("installation", "machine") else "failed"
        verdict = words[key].format(describe_status(answer.status or 0))
        times = words["times"].format(answer.times) if answer.times > 1 else ""
        return f"{place}: {words['on'].format(answer.api or words['some api'], answer.soc)}: {verdict}{times}"

    def _rows(self, answer: Answer) -> Iterator[tuple[str, str]]:
        words = self._words
        if answer.returned:
            yield "returned", describe_status(answer.returned)
        yield from _labelled("log", answer.messages)
        for breach in answer.breaches:
            yield from self._breach_rows(breach)
        if not answer.breaches and not answer.candidates:
            yield from _labelled("breaks", answer.rules)
        yield from _labelled("candidates", [breach.rule for breach in answer.candidates[:_MOST_CANDIDATES]])
        if len(answer.candidates) > _MOST_CANDIDATES:
            yield "", words["more"].format(len(answer.candidates) - _MOST_CANDIDATES, answer.api)
        if answer.nearest:
            texts = argument_texts(answer.nearest, self._catalog.contract(answer.nearest.api))
            yield "nearest", assignments({name: texts[name] for name in answer.changes})
        if answer.blame:
            yield "blame", words[answer.blame]
        for gap in answer.gaps:
            socs = ", ".join(self._catalog.contract(answer.api).socs) if answer.api else ""
            yield "gap", words[gap].format(api=answer.api, soc=answer.soc, socs=socs, params=", ".join(answer.params))

    def _breach_rows(self, breach: Breach) -> Iterator[tuple[str, str]]:
        yield "breaks", breach.rule
        if breach.given:
            yield "given", ", ".join(breach.given)
        if breach.allowed and breach.allowed != breach.rule:
            yield "allowed", breach.allowed
        if breach.other_socs:
            yield "other socs", ", ".join(breach.other_socs)
        if breach.page:
            yield "page", f"{breach.page}:{breach.line}{f'  {breach.text}' if breach.text else ''}"


def _labelled(label: str, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    return (("" if number else label, text) for number, text in enumerate(texts))
