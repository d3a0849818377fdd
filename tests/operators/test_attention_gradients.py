"""The shared backward pass of attention, against finite differences of the forward pass."""

from dataclasses import replace

import numpy as np
import pytest

from aclprobe.operators.families.common.attention import Attention
from aclprobe.operators.families.common.attention_gradients import Gradients

STEP = 1e-6


@pytest.fixture
def gradients():
    rng = np.random.default_rng(0)
    forward = Attention(
        rng.normal(size=(2, 4, 3, 5)),
        rng.normal(size=(2, 2, 6, 5)),
        rng.normal(size=(2, 2, 6, 4)),
        0.4,
        hidden=rng.random((2, 1, 3, 6)) < 0.3,
        bias=rng.normal(size=(1, 4, 3, 6)),
        dropout=(rng.random((2, 4, 3, 6)) < 0.8) / 0.8,
        sink=rng.normal(size=4),
    )
    dy = rng.normal(size=forward.out.shape)
    return Gradients(forward, dy, forward.softmax.max, forward.softmax.sum, forward.out, "FLOAT")


@pytest.mark.parametrize("name", ["query", "key", "value", "sink"])
def test_a_gradient_predicts_how_the_output_moves(gradients, name):
    forward = gradients.forward
    step = STEP * np.random.default_rng(1).normal(size=getattr(forward, name).shape)
    moved = replace(forward, **{name: getattr(forward, name) + step}).out - forward.out
    assert (getattr(gradients, name)().values * step).sum() == pytest.approx((moved * gradients.dy).sum(), rel=1e-4)


def test_the_saved_sum_is_trusted(gradients):
    doubled = replace(gradients, saved_sum=2 * gradients.saved_sum)
    assert doubled.value().values == pytest.approx(gradients.value().values / 2)
