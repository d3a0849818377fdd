"""`aclprobe trace` on the toy toolkit."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from junitparser import JUnitXml

from tests.cli.running import COMMAND, aclprobe, environment, heed_ctrl_c, saved, start

OUT = Path("out")


@pytest.fixture
def line(toy, switch):
    switch()
    shutil.copy(Path(__file__).with_name("toy_program.py"), "<b>.py")
    return lambda *steps, flags=toy.flags: ["trace", *flags, "--out", OUT, "--", sys.executable, "<b>.py", *steps]


def recorded():
    return [json.loads(line) for line in (OUT / "calls.jsonl").read_text().splitlines()]


def outcomes():
    [suite] = JUnitXml.fromfile(str(OUT / "junit.xml"))
    return sorted(type(outcome).__name__ for case in suite for outcome in case.result)


def test_a_clean_run_keeps_each_call_once(line):
    ran = aclprobe(*line(4, 8, 4))
    assert (ran.returncode, ran.stderr) == (0, "")
    assert ran.stdout.startswith("status 0\n" * 3) and "No refusal found on A2" in ran.stdout
    facts = [(call["args"][0]["shape"], call["count"], call["returned"], call["predicted"]) for call in recorded()]
    assert facts == [([4], 2, 0, 0), ([8], 1, 0, 0)]
    assert recorded()[0]["where"].startswith("<b>.py:") and recorded()[0]["workload"].endswith(" <b>.py")
    assert outcomes() == []


def test_a_refusal_is_explained_at_once_and_ctrl_c_still_gives_reports(line):
    running = start(*line(200, 300, "wait"))
    assert "aclnnToyCopy on A2: was refused with 161002" in running.stderr.readline()
    while running.stdout.readline() != "waiting\n":
        assert running.poll() is None
    running.send_signal(signal.SIGINT)
    table, errors = running.communicate(timeout=90)
    assert running.returncode == 1
    assert "KeyboardInterrupt" in errors and "was interrupted" in errors and "was refused" not in errors
    assert all(text in table for text in ("2 calls refused on A2", "self.shape[0] <= 100", "<b>.py:", "nearest legal"))
    assert [call["returned"] for call in recorded()] == [161002, 161002]
    assert outcomes() == ["Error", "Failure"]

    again = aclprobe("report", OUT, "--lang", "zh")
    page = (OUT / "report.html").read_text()
    assert again.returncode == 1 and "A2 上有 2 次调用被拒绝" in page and "命令被中断" in page
    assert "&lt;b&gt;.py" in page and "<b>" not in page
    assert "check --calls" in aclprobe("compare", OUT, OUT).stderr


def test_a_crash_names_the_call(line, switch):
    switch("early-crash")
    ran = aclprobe(*line(4, 7))
    assert ran.returncode == 2 and "killed by SIGSEGV" in ran.stderr
    assert "the process ended inside this call" in ran.stdout and "self=FLOAT[7]" in ran.stdout
    assert [call["returned"] for call in recorded()] == [0, None]


def test_calls_with_no_contract_and_fallbacks_are_no_clean_pass(line, toy):
    ran = aclprobe(*line(4, "warn", flags=["--target", toy.root]))
    assert (
        ran.returncode == 0 and "will fall back" in ran.stderr and "1 call was not computed or not judged" in ran.stderr
    )
    kinds = [(finding["api"], finding["kind"]) for finding in saved(OUT)["findings"]]
    assert kinds == [("aclnnToyCopy", "not-judged"), ("aten::odd.out", "fallback")]
    assert outcomes() == ["Skipped", "Skipped"]


@pytest.mark.parametrize(("steps", "said"), [([], "made no aclnn call"), ([4, "fail"], "failed with exit status 3")])
def test_a_command_that_fails_or_makes_no_call(line, steps, said):
    ran = aclprobe(*line(*steps))
    assert ran.returncode == 2 and said in ran.stderr and "No refusal" not in ran.stdout
    assert outcomes() == ["Error"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--", "./absent"], "'./absent' was not found"),
        (["--", __file__], "not an executable program"),
        (["--soc", "A2", "--soc", "X9", "--", "true"], "'X9'"),
        ([], "COMMAND"),
    ],
)
def test_bad_input_leaves_nothing_behind(arguments, said):
    ran = aclprobe("trace", "--target", "reference", *arguments)
    assert (ran.returncode, os.listdir()) == (2, []) and said in ran.stderr


def test_the_command_keeps_its_terminal_its_options_and_its_environment(toy, switch, monkeypatch):
    switch()
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    script = 'test -t 1 && echo one && test -t 2 && echo two >&2 && echo "three $0 ${OPENBLAS_NUM_THREADS-unset}"'
    ours, theirs = os.openpty()
    command = [*COMMAND, "trace", "--target", toy.root, "sh", "-c", script, "--out"]
    subprocess.run(command, env=environment(), stdout=theirs, stderr=theirs, preexec_fn=heed_ctrl_c)
    assert os.read(ours, 4096).startswith(b"one\r\ntwo\r\nthree --out unset\r\n")
    os.close(ours)
    os.close(theirs)
