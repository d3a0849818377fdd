"""Oracles on the calls that a definition's own `samples` builds, for operators whose least calls are large."""

from random import Random
from types import SimpleNamespace

from aclprobe.operators import Definitions, Sample
from tests.operators.oracles.oracle import NumpyOracle
from tests.operators.oracles.torch_tools import torch

BUDGET = 100
DEFINITIONS = Definitions()


class ByName(SimpleNamespace):
    """A parameter that a version lacks is None."""

    def __getattr__(self, _):
        return None


def on_samples(name, function, soc="A2", count=8):
    """`function` takes the inputs as attributes of one object, under the definition's names. Floats have 64 bits."""
    spec = DEFINITIONS.spec(f"aclnn{name}")
    names = [param.name for param in spec.params if param.direction != "out"]

    def by_position(*operands):
        tensors = [torch.tensor(each) if hasattr(each, "shape") else each for each in operands]
        return function(ByName(**dict(zip(names, tensors, strict=True))))

    calls = [spec.samples(Sample(Random(seed).random, soc, BUDGET, turn=seed + 1)) for seed in range(count)]
    return [NumpyOracle(name, [call.get(p.name) for p in spec.params], by_position, ["FLOAT"], soc) for call in calls]
