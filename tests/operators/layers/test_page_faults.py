"""Where upstream's code contradicts a page, the code's result passes and the page's fails."""

import numpy as np

from tests.operators.calls import Run, holding, tensor


def test_adamw_counts_the_step_that_it_makes(catalog):
    zero, one = holding([0]), holding([1])
    run = Run(catalog, "ApplyAdamWV2", zero, zero, zero, None, one, one, 1.0, 0.5, 0.0, 0.0, 0.0, False, False)
    assert np.allclose(run.outputs[0], -0.5 / (1 - 0.5**2))
    assert run.golden.compare([np.float32([-1]), *run.outputs[1:]])


def test_amsgrad_stores_the_second_moment_and_not_its_maximum(catalog):
    zero, half = holding([0]), holding([0.5])
    run = Run(catalog, "ApplyAdamW", zero, zero, zero, *[half] * 7, holding([2]), holding([9]), True, False)
    assert run.outputs[2].tolist() == [2]
    assert run.golden.compare([*run.outputs[:2], np.float32([9]), *run.outputs[3:]])


def test_a_gate_that_equals_the_threshold_is_closed(catalog):
    run = Run(catalog, "FatreluMul", holding([[1, 2, 5, 5]]), holding([1]), tensor(1, 2))
    assert run.out.tolist() == [[0, 10]]
    assert run.mismatch([[5, 10]])


def test_the_nearest_neighbour_is_chosen_in_float32(catalog):
    # 41 * (2 / 82) is 1, but just below it in float32.
    run = Run(catalog, "UpsampleNearest1d", holding([[[0, 1]]]), (82,), tensor(1, 1, 82))
    assert run.out[0, 0, 40:43].tolist() == [0, 0, 1]
    assert run.mismatch([[np.arange(82) > 42]])
