"""Runs a framework's NPU path in CI, on a machine with no NPU. Copy it into your tests, and put in your own model.

    aclprobe trace --target reference --soc A2 -- python -m pytest --capture=sys test_npu_path.py

The tests compare the values with the CPU's. `trace` then fails the job if the chip would refuse one of their calls.
"""

import copy

import pytest
import torch
import torch_npu  # noqa: F401 (it adds the device "npu")

TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 5e-2}


def small_model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.LayerNorm(32), torch.nn.SiLU(), torch.nn.Linear(32, 4))


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_inference_agrees_with_the_cpu(dtype):
    model, batch = small_model().to(dtype), torch.randn(8, 16, dtype=dtype)
    with torch.no_grad():
        expected = model(batch)
        actual = model.to("npu")(batch.to("npu"))
    torch.testing.assert_close(actual.cpu(), expected, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])


def test_a_training_step_agrees_with_the_cpu():
    start, batch, labels = small_model(), torch.randn(8, 16), torch.randint(4, (8,))

    def weights_after_a_step(device):
        model = copy.deepcopy(start).to(device)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        torch.nn.functional.cross_entropy(model(batch.to(device)), labels.to(device)).backward()
        optimizer.step()
        return [weight.detach().cpu() for weight in model.parameters()]

    torch.testing.assert_close(weights_after_a_step("npu"), weights_after_a_step("cpu"))
