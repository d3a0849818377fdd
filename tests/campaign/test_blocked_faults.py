"""A fault in the path of an NZ or an INT4 tensor is found, shrunk, and shown by a probe that builds."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from aclprobe.reports.probe import probe_of
from aclprobe.reports.subject import ReportContext
from aclprobe.results.result_json import read_result
from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import write_toolkit

API = "aclnnConvertWeightToINT4Pack"
# The SDK runs this in the place of the bundled definition. FAULT switches a fault on.
FAULTY = """
import os

import numpy as np

from aclprobe.operators import MOVED, op
from aclprobe.operators.families.tensors.formats import _packed


def pack(weight, *, call):
    result = np.array(_packed(weight, call=call))
    if os.environ.get("FAULT") == "nibbles" and call.out.dtype == "INT4":
        result = result.reshape(-1, 2)[:, ::-1]
    if os.environ.get("FAULT") == "second-block" and call.out.format == "FRACTAL_NZ":
        result[..., 16:, :] = 0
    return result


op("ConvertWeightToINT4Pack", "weight >out", pack, blocked=True, works_in_phase1=True, tolerance=MOVED)
"""


@pytest.fixture(scope="module")
def toolkit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    (folder / "faulty.py").write_text(FAULTY)
    write_toolkit(folder / "sdk", Settings(strict=True, definitions=(str(folder / "faulty.py"),)))
    return folder / "sdk"


@pytest.mark.parametrize(
    ("fault", "is_minimal"),
    [
        ("nibbles", lambda out: out.dtype == "INT4" and out.numel <= 8),
        ("second-block", lambda out: out.format == "FRACTAL_NZ" and 17 <= out.shape[-2] <= 18),
    ],
)
def test_a_planted_fault_is_found_shrunk_and_shown(toolkit, tmp_path, monkeypatch, fault, is_minimal):
    monkeypatch.setenv("FAULT", fault)
    command = [
        Path(sys.executable).with_name("aclprobe"),
        "check",
        API,
        "--target",
        toolkit,
        "--cases",
        "60",
        "--jobs",
        "1",
    ]
    assert subprocess.run([*command, "--out", tmp_path], capture_output=True).returncode == 1
    result = read_result(tmp_path)
    (finding,) = [finding for finding in result.findings if finding.kind == "wrong-result"]
    subject = ReportContext(result, "en").subjects[finding.id]
    assert is_minimal(subject.failing[0].call.args[1]), subject.failing[0].call
    probe = probe_of(subject)
    (tmp_path / "probe.cpp").write_text(probe.source, encoding="utf-8")
    variables = {**os.environ, "ASCEND_HOME_PATH": str(toolkit), "LD_LIBRARY_PATH": str(toolkit / "lib64")}
    subprocess.run(f"{probe.build.command} -Wall -Wextra -Werror", shell=True, cwd=tmp_path, env=variables, check=True)
    runs = [subprocess.run([tmp_path / "probe"], env=variables | {"FAULT": word}) for word in (fault, "")]
    assert [run.returncode for run in runs] == [1, 0]
