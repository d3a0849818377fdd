"""`aclprobe trace --target reference`, with the unmodified torch-npu wheel."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.cli.running import aclprobe, saved

EXAMPLE = Path(__file__).parents[2] / "examples" / "npu_path" / "test_npu_path.py"
BF16_MODEL = """import torch, torch_npu
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.GELU()).to("npu", torch.bfloat16)
result = model(torch.ones(2, 16, dtype=torch.bfloat16).npu()).detach()
torch.special.bessel_j0(result.float())
print("finished")
"""


@pytest.fixture
def trace(torch_npu, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(torch_npu), os.environ.get("PYTHONPATH")])))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return lambda soc, *arguments: aclprobe(
        "trace", "--target", "reference", "--soc", soc, "--", sys.executable, *arguments
    )


def test_the_pytest_example_passes_and_its_calls_can_be_checked(trace):
    shutil.copy(EXAMPLE, ".")
    ran = trace("A2", "-m", "pytest", "--capture=sys", EXAMPLE.name)
    assert ran.returncode == 0 and "3 passed" in ran.stdout and "No refusal found on A2" in ran.stdout, ran.stdout
    checked = aclprobe("check", "--target", "reference", "--calls", "aclprobe-out/calls.jsonl", "--jobs", 1)
    assert checked.returncode == 0, checked.stdout


def test_a_bf16_model_for_310p_runs_to_its_end_and_names_its_refused_calls(trace):
    Path("model.py").write_text(BF16_MODEL)
    ran = trace("310P", "model.py")
    assert ran.returncode == 1 and "finished" in ran.stdout, ran.stderr
    findings = saved(Path("aclprobe-out"))["findings"]
    refused = {each["api"]: each["sites"][0]["where"] for each in findings if each["kind"] == "refused"}
    assert refused == {"aclnnAddmm": "model.py:3", "aclnnGelu": "model.py:3"}
    assert "use FLOAT16 in place of BF16" in ran.stdout
    assert [each["api"] for each in findings if each["kind"] == "fallback"] == ["aten::special_bessel_j0.out"]
