"""The shim over the SDK, and over the specimen."""

import os
import subprocess
import sys

import pytest

from aclprobe.acl.call import Tensor
from aclprobe.recorder import Recorder
from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import write_toolkit
from tests.recorder.conftest import HERE, outcome

TRAINING = """import torch, torch_npu
weight = torch.ones(4, 2).npu().requires_grad_()
for _ in range(3):
    loss = (weight * weight).sum()
    loss.backward()
print(weight.grad.cpu().sum().item())
"""


@pytest.fixture(scope="module")
def toolkit(tmp_path_factory):
    write_toolkit(root := tmp_path_factory.mktemp("sdk"), Settings())
    return root


def test_torch_npu_with_its_task_queue_and_autograd(toolkit, torch_npu, catalog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(TRAINING)
    recorder = Recorder(toolkit, catalog, "A2", tmp_path / "recording")
    environment = recorder.environment(os.environ) | {"PYTHONPATH": str(torch_npu), "TASK_QUEUE_ENABLE": "1"}
    status, printed, errors = outcome([sys.executable, "train.py"], environment)
    assert (status, printed) == (0, "48.0\n"), errors
    assert "LD_PRELOAD" not in errors
    calls = {(each.call.api, each.where, each.count, each.returned) for each in recorder.calls()}
    assert calls >= {("aclnnMul", "train.py:4", 3, 0), ("aclnnMul", "train.py:5", 6, 0)}


def test_tensors_that_an_operator_describes_anew_on_the_sdk(toolkit, catalog, tmp_path):
    link = [f"-I{toolkit}/include", f"-L{toolkit}/lib64", "-lascendcl", "-lnnopbase", "-lopapi"]
    subprocess.run(["g++", HERE / "new_descriptions.cpp", *link, "-o", tmp_path / "program"], check=True)
    recorder = Recorder(toolkit, catalog, "A2", tmp_path / "recording")
    assert outcome([tmp_path / "program"], recorder.environment(os.environ))[:2] == (0, "0 0 0 0 ")
    calls = {each.call.api: each.call for each in recorder.calls()}
    assert calls["aclnnTransMatmulWeight"].args[0].format == "ND"
    assert calls["aclnnMatmulWeightNz"].args[1] == Tensor((32, 32), "FLOAT16", "FRACTAL_NZ", None, 0, (2, 2, 16, 16))
    assert calls["aclnnNonzero"].args[1].shape == (4, 1)
    assert calls["aclnnInplaceZero"].args[0] == Tensor((3, 1), "INT64", "ND")


def test_the_specimen_gives_the_reports_results_and_their_calls(shared, catalog, tmp_path):
    toolkit = tmp_path / "specimen"
    subprocess.run([shared / "specimen/build", toolkit], check=True)
    recorder = Recorder(toolkit, catalog, "A2", tmp_path / "recording")
    # It builds the five reports' programs, and compares what they print with what the reports measured.
    status, printed, _ = outcome(
        [shared / "seeds/run-programs", toolkit, "--as-reported"], recorder.environment(os.environ)
    )
    assert status == 0, printed
    failures = recorder.new_failures()
    assert {(each.call.api, each.returned) for each in failures} == {
        ("aclnnMoeGatingTopKBackward", 561002),
        ("aclnnMoeTokenPermuteGrad", 361001),
        ("aclnnMoeTokenPermuteGrad", 507035),
        ("aclnnRepeat", 561103),
        ("aclnnRepeat", 161002),
        ("aclnnRange", 161002),
        ("aclnnVar", 561103),
    }
    assert all(each.message for each in failures)
    assert recorder.unknown_apis() == {}
