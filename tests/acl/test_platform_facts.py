import math

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.acl.arrays import NUMPY_DTYPES
from aclprobe.acl.dtypes import DTYPES, dtype_named, integer_range
from aclprobe.acl.promotion import can_cast, cast_is_disputed, promote_tensors, promote_with_scalar
from aclprobe.acl.shapes import broadcast_shapes, contiguous_strides, view_span
from aclprobe.acl.socs import soc_named, soc_of_chip
from aclprobe.acl.storage import WIDENED_DTYPES, codes_of
from aclprobe.errors import InputError

shapes = st.lists(st.integers(0, 3), max_size=4).map(tuple)
dtypes = st.sampled_from(list(DTYPES))


@given(shapes, shapes)
def test_broadcast_agrees_with_numpy(first, second):
    try:
        expected = np.broadcast_shapes(first, second)
    except ValueError:
        expected = None
    assert broadcast_shapes(first, second) == expected


@given(shapes)
def test_a_contiguous_view_spans_its_elements(shape):
    assert view_span(shape, contiguous_strides(shape), 5) == (5, 5 + np.prod(shape))


@given(dtypes, dtypes)
def test_promotion_is_symmetric_and_loses_no_kind(first, second):
    promoted = promote_tensors(first, second)
    assert promoted == promote_tensors(second, first)
    if promoted and first != second:
        assert can_cast(first, promoted) and can_cast(second, promoted)


@pytest.mark.parametrize(
    ("first", "second", "tensors", "with_scalar"),
    [
        ("UINT8", "INT8", "INT16", "UINT8"),
        ("FLOAT16", "BF16", "FLOAT", "FLOAT16"),
        ("INT64", "FLOAT16", "FLOAT16", "FLOAT"),
        ("BOOL", "INT16", "INT16", "INT16"),
        ("BOOL", "UINT32", None, None),
        ("UINT16", "FLOAT", None, None),
        ("FLOAT", "COMPLEX32", "COMPLEX64", "COMPLEX64"),
        ("COMPLEX32", "DOUBLE", "COMPLEX128", "COMPLEX128"),
        ("FLOAT16", "COMPLEX128", "COMPLEX128", "COMPLEX32"),
    ],
)
def test_promotion(first, second, tensors, with_scalar):
    assert (promote_tensors(first, second), promote_with_scalar(first, second)) == (tensors, with_scalar)


def test_casts():
    assert can_cast("DOUBLE", "FLOAT16") and can_cast("BOOL", "INT8")
    assert not can_cast("FLOAT", "INT32") and cast_is_disputed("FLOAT", "INT32")
    assert not can_cast("INT8", "BOOL") and not cast_is_disputed("INT8", "BOOL")


@pytest.mark.parametrize("name", NUMPY_DTYPES)
def test_numpy_dtypes_have_the_devices_widths(name):
    dtype, bits = NUMPY_DTYPES[name], DTYPES[name].bits
    assert codes_of(np.ones(1, dtype), name).itemsize == math.ceil(bits / 8)
    if name in WIDENED_DTYPES:
        assert dtype.itemsize * 8 > bits
    else:
        # NumPy gives a float of fewer than 8 bits a whole byte.
        assert (ml_dtypes.finfo(dtype).bits if bits < 8 else dtype.itemsize * 8) == bits


def test_the_range_of_int4():
    assert integer_range("INT4") == (-8, 7)


def test_spellings():
    assert {dtype_named(name) for name in ("bf16", "BFloat16", "ACL_BF16", "DT_BFLOAT16")} == {"BF16"}
    names = ("a2", "Ascend910B4-1", "Ascend910_9391", "Ascend950PR_9599", "ascend310p3", "310B1", "Ascend910ProB")
    assert [soc_named(name) for name in names] == ["A2", "A2", "A3", "A5", "310P", "310B", "910"]
    assert (soc_named("Ascend910B"), soc_of_chip("Ascend910B")) == ("A2", "910")
    with pytest.raises(InputError, match="unknown SoC 'A4'"):
        soc_named("A4")
