import numpy as np

from tests.operators.calls import Run, tensor


def in_half_range(values):
    return np.where(np.abs(values) > 65504, np.inf, values)


def product(catalog, cube_math_type=0, dtype="FLOAT", soc="A2"):
    left, right = tensor(4, 8, dtype=dtype, style="large"), tensor(8, 3, dtype=dtype, style="large")
    return Run(catalog, "Mm", left, right, tensor(4, 3, dtype=dtype), cube_math_type, soc=soc)


def test_a_linear_operator_must_not_pass_its_input_through_float16(catalog):
    run = product(catalog)
    left, right = run.inputs[:2]
    assert np.abs(left).max() > 65504 and np.abs(right).max() <= 5
    assert run.golden.compare(run.outputs) is None
    with np.errstate(all="ignore"):
        assert run.golden.compare([None, None, in_half_range(left) @ right, None])


def test_nothing_is_asked_of_a_device_that_may_compute_in_float16(catalog):
    overflowed = [None, None, np.full((4, 3), np.inf, np.float32), None]
    assert product(catalog, cube_math_type=2).golden.compare(overflowed) is None
    assert product(catalog, soc="910").golden.compare(overflowed) is None
    assert np.abs(product(catalog, dtype="FLOAT16").inputs[0]).max() <= 5


def test_a_quadratic_operator_must_not_either(catalog):
    run = Run(catalog, "MseLoss", tensor(16, style="large"), tensor(16), 0, tensor(16))
    left, right = run.inputs[:2]
    assert run.mismatch((left - right) ** 2) is None
    assert run.mismatch((in_half_range(left) - right) ** 2)


def test_nothing_is_asked_of_an_output_that_an_exponential_may_spoil(catalog):
    logits, labels = tensor(16, style="large"), tensor(16)
    run = Run(catalog, "BinaryCrossEntropyWithLogits", logits, labels, None, None, 0, tensor(16))
    assert np.abs(run.inputs[0]).max() > 65504
    assert run.mismatch(np.full(16, np.nan)) is None


def test_a_sine_is_checked_on_large_angles_where_its_page_vouches_for_them(catalog):
    runs = {soc: Run(catalog, "Sin", tensor(64, style="large"), tensor(64), soc=soc) for soc in ("A2", "A5")}
    with np.errstate(all="ignore"):
        narrow = np.sin(in_half_range(runs["A2"].inputs[0]))
    assert runs["A2"].mismatch(narrow) and not runs["A2"].mismatch(np.sin(runs["A2"].inputs[0]))
    assert not runs["A5"].mismatch(narrow)


def test_a_large_gradient_sometimes_meets_an_input_that_lets_it_through(catalog):
    runs = (Run(catalog, "HardsigmoidBackward", tensor(64), tensor(64), tensor(64), seed=seed) for seed in range(60))
    assert any(np.abs(run.out).max() > 65504 for run in runs)


def test_every_nibble_of_packed_integers_varies(catalog):
    run = Run(catalog, "AscendAntiQuant", tensor(64, 1, dtype="INT32"), tensor(1), None, 1, False, tensor(64, 8))
    assert all(len(set((run.inputs[0].reshape(-1) >> shift & 15).tolist())) > 8 for shift in range(0, 32, 4))
