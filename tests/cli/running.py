"""Runs the command line as a user does."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

COMMAND = [str(Path(sys.executable).with_name("aclprobe"))]


def environment():
    return {name: value for name, value in os.environ.items() if name != "ASCEND_HOME_PATH"} | {"LC_ALL": "C.UTF-8"}


def aclprobe(*arguments, **options):
    ran = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, env=environment(), **options)
    assert "Traceback" not in ran.stderr
    return ran


def heed_ctrl_c():
    """A shell starts background jobs with SIGINT ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], text=True, env=environment(), preexec_fn=heed_ctrl_c, **pipes
    )


def saved(out):
    return json.loads((out / "findings.json").read_text())


def faults_in(out):
    return {(finding["api"], finding["kind"]) for finding in saved(out)["findings"] if finding["severity"] == "fault"}


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def processes_with(text):
    """The other processes that have this text in their environment."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if str(text).encode() in path.read_bytes() and int(path.parent.name) != os.getpid():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found
