"""RReluWithNoise, whose two outputs must agree."""

from tests.operators.calls import Run, holding, scalar, tensor


def test_random_relu_multiplies_by_the_slopes_that_it_saves(catalog):
    x, noise = holding([-2, 3, -4]), holding([7] * 5)
    run = Run(catalog, "RReluWithNoise", x, noise, scalar(0.125), scalar(0.5), True, 1, 0, tensor(3))
    slopes = run.outputs[1]
    assert (slopes[1], *slopes[3:]) == (1, 7, 7)
    assert run.out.tolist() == (slopes[:3] * [-2, 3, -4]).tolist()
    assert run.mismatch(run.out) is None
    assert run.mismatch([-2, 3, -4])
