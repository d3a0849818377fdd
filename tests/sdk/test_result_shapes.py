"""Outputs whose shapes depend on the data."""

import numpy as np
import pytest

from aclprobe.acl.arrays import DTYPE_OF_NUMPY
from aclprobe.acl.call import Call, Tensor
from aclprobe.targets.reference import Refusal
from aclprobe.targets.reference.predicted import reference_of

X = np.array([[0, 5, 5], [0, 7, 7]], np.float32)


def longs(*shape):
    return np.zeros(shape, np.int64)


def new_shapes(catalog, api, *given):
    arrays = [each if isinstance(each, np.ndarray) else None for each in given]
    args = [Tensor(a.shape, DTYPE_OF_NUMPY[a.dtype], "ND") if isinstance(a, np.ndarray) else a for a in given]
    plan = reference_of(catalog, None, strict=False, warn=lambda _: None).plan(Call(f"aclnn{api}", "A2", tuple(args)))
    plan.run(arrays)
    return plan.new_shapes


@pytest.mark.parametrize(
    ("api", "given", "expected"),
    [
        ("Nonzero", (X, longs(6, 2)), {1: (4, 2)}),
        ("Nonzero", (0 * X, longs(6, 2)), {1: (0, 2)}),
        ("Nonzero", (np.zeros((), np.float32), longs(1, 0)), {1: (0, 0)}),
        ("NonzeroV2", (X, longs(2, 6)), {1: (2, 4)}),
        ("MaskedSelect", (X, X > 5, X.flatten()), {2: (2,)}),
        ("Unique", (X, True, False, X.flatten(), longs(0)), {3: (3,)}),
        ("Unique2", (X, False, True, True, X.flatten(), longs(2, 3), longs(6)), {4: (3,), 6: (3,)}),
        ("UniqueConsecutive", (X, False, True, 1000, X.flatten(), longs(0), longs(6)), {4: (4,), 6: (4,)}),
        ("UniqueDim", (X, False, True, 1, X.copy(), longs(3), longs(3)), {4: (2, 2), 6: (2,)}),
        ("Abs", (X, X.copy()), {}),
    ],
)
def test_an_output_takes_the_shape_of_its_result(catalog, api, given, expected):
    assert new_shapes(catalog, api, *given) == expected


def test_a_result_is_not_cut_to_fit_a_small_output(catalog):
    with pytest.raises(Refusal, match=r"no room for a result of shape \[4, 2\]"):
        new_shapes(catalog, "Nonzero", X, longs(3, 2))
