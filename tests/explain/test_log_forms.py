"""One failure, in each form in which people paste it."""

import json
import textwrap
import tracemalloc

import pytest

from aclprobe.callfiles import text as text_module
from aclprobe.callfiles.text import TextStream
from aclprobe.explain import explain, explain_text
from aclprobe.explain.logs.merging import MOST_FAILURES

HEADER = "RuntimeError: var:Var.cpp:9 NPU function error: call aclnnVar failed, error code is 161002"
MESSAGE = "Tensor self not implemented for DT_INT8, should be in dtype support list [DT_FLOAT,DT_FLOAT16,DT_BFLOAT16,]."
DETAIL = f"[PID: 7] 2027-01-01-08:00:00.000.000 AclNN_Parameter_Error(EZ1001): {MESSAGE}"
LOG = f"{HEADER}\n{DETAIL}\n"
TRACEBACK = f"EZ9999: Inner Error!\n  TraceBack (most recent call last):\n    {MESSAGE}\n    Tiling failed\n"

FORMS = {
    "message first": f"{MESSAGE}\ncall aclnnVar failed\nerror code is 161002",
    "wrapped at words": "\n".join(textwrap.fill(line, 76) for line in (HEADER, DETAIL)),
    "cut at the screen's edge": "\n".join(
        line[n : n + 64] for line in (HEADER, DETAIL) for n in range(0, len(line), 64)
    ),
    "first prefix lost": f"{HEADER}\n(Worker pid=7) ERROR 01-01 08:00:00 [core.py:9] {DETAIL}",
    "quoted": textwrap.indent(LOG, "> "),
    "under TraceBack": f"{HEADER}\n{TRACEBACK}",
    "breaks lost": f"{HEADER} {' '.join(TRACEBACK.split())}",
    "bare operator": f"EZ9999: op[Var], {MESSAGE}\n  launch failed for Var, errno:561103.",
    "ggml": f"CANN error: EZ1001: {MESSAGE}\n\n  current device: 0, in function f at a.cpp:1\n  aclnnVar(w, n, e, s)",
    "MindSpore": f"aclnnVarGetWorkspaceSize call failed, please check!\n\n----\n- Ascend Error Message:\n{DETAIL}",
    "raised again": f"{LOG}Traceback (most recent call last):\n{HEADER}\n",
    "streams fail after it": f"call aclnnVar failed, detail:{DETAIL}\nNPU warning, error code is 507018\nEH9999: sync",
    "beside api_name": f"config: model=m, api_name=chat, port=1\n    def f(self, api_name, priority):\n{LOG}",
    "beside api and args": f'{{"api": "chat", "args": {{}}}}\n{LOG}',
    "after a progress bar": "50%|##| " * 3000 + LOG,
    "in a long record": json.dumps({"prompt": "x" * 9000, "error": LOG}),
    "no-break spaces": LOG.replace(" ", "\xa0"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_failure_is_found(catalog, form):
    (answer,) = explain_text(FORMS[form], catalog, "A2")
    assert (answer.api, answer.blame, answer.params) == ("aclnnVar", "caller", ["self"])
    assert answer.breaches[0].given == ("self.dtype = INT8",)


@pytest.mark.parametrize("block", [7, 100, 333, 5000])
def test_the_answer_does_not_depend_on_where_blocks_end(catalog, monkeypatch, block):
    monkeypatch.setattr(text_module, "BLOCK", block)
    log = "step\n" * 500 + f"{HEADER}\n{TRACEBACK}" + "step\n" * 500 + "x" * 40_000 + LOG.replace("Var", "Std")
    answers = explain_text(log, catalog, "A2")
    assert [(a.api, a.line, a.messages) for a in answers] == [
        ("aclnnVar", 501, (MESSAGE,)),
        ("aclnnStd", 1006, (MESSAGE,)),
    ]


@pytest.mark.parametrize("filler", ["step 1 of many\n", "50%|##| "])
def test_a_large_log_is_never_held_whole(catalog, filler):
    list(explain_text(LOG, catalog))
    blocks = (filler * (text_module.BLOCK // len(filler) + 1) if number < 40 else LOG for number in range(41))
    tracemalloc.start()
    (answer,) = explain_text(TextStream(blocks), catalog)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert answer.params == ["self"] and peak < 15 * text_module.BLOCK


def test_failures_past_the_limit_are_not_dropped_in_silence(catalog):
    log = "\n".join(HEADER.replace("aclnnVar", f"aclnnOwn{number}") for number in range(MOST_FAILURES + 5))
    *answers, last = explain_text(log, catalog)
    assert (len(answers), last.verdict, last.line) == (MOST_FAILURES, "error", MOST_FAILURES + 1)


def test_a_message_in_gbk_is_named(catalog, tmp_path):
    (tmp_path / "log").write_bytes(f"{HEADER}\nEZ1001: 参数错误".encode("gbk"))
    (answer,) = explain_text(TextStream.from_file(tmp_path / "log"), catalog, "A2")
    assert "encoding" in answer.gaps


def test_two_lines_of_one_length_are_not_taken_for_a_wrapped_one(catalog):
    (answer,) = explain_text(f"{HEADER}\n{'EZ1001: self is odd '.ljust(len(HEADER), '!')}", catalog, "A2")
    assert (answer.returned, answer.params) == (161002, ["self"])


@pytest.mark.parametrize("end", ["", "\n"])
def test_a_message_on_the_first_line_of_a_paste(end):
    answer = explain(f"Tensor self not implemented for DT_INT8.\ncall aclnnGelu failed{end}")
    assert (answer.verdict, answer.params) == ("illegal", ["self"])


@pytest.mark.parametrize("text", ["aclnnVar errno:561103", "aclnnVar 返回 561103", "调用aclnnVar报错，错误码561103"])
def test_a_failure_in_a_users_own_words(text):
    answer = explain(text)
    assert (answer.api, answer.returned) == ("aclnnVar", 561103)
