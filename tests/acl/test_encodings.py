"""Blocks and small dtypes in memory, against places and bits that were worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.acl import storage
from aclprobe.acl.call import Tensor
from aclprobe.acl.dtypes import DTYPES

SMALL = ["INT4", "FLOAT4_E2M1", "FLOAT4_E1M2", "FLOAT6_E2M3", "FLOAT6_E3M2", "HIFLOAT8"]


def encoded(tensor, values, filler=0):
    memory = bytearray([filler]) * storage.storage_bytes(tensor)
    storage.encode(tensor, storage.rounded(np.array(values), tensor.dtype), memory, 0)
    return memory


@pytest.mark.parametrize(
    ("dtype", "values", "data"),
    [
        ("INT4", [1, -2, 7, -8], "e187"),
        ("FLOAT4_E2M1", [0.5, -6, 2.5, 100], "f174"),
        ("FLOAT4_E1M2", [0.25, -1.75, 0.375, 9], "f172"),
        ("FLOAT6_E2M3", [0.125, 1, -7.5, 0], "01f203"),
        ("FLOAT6_E3M2", [0.0625, 1, -28, 0], "01f303"),
        ("HIFLOAT8", [0, 1, 1.125, -2, 0.5, 16, 256, 2**15, 2**-22], "000809901840606e01"),
        ("HIFLOAT8", [1.0625, 40959, 40960, -np.inf, np.nan, 2**-23, -(2**-24)], "096e6fef800100"),
        ("COMPLEX32", [1 - 2j], "003c00c0"),
    ],
)
def test_the_bits_of_small_dtypes(dtype, values, data):
    assert encoded(Tensor((len(values),), dtype, "ND"), values).hex() == data


@pytest.mark.parametrize("dtype", SMALL)
def test_each_code_has_a_value_of_its_own(dtype):
    codes = np.arange(1 << DTYPES[dtype].bits, dtype=np.uint8)
    assert storage.codes_of(storage.values_of_codes(codes, dtype), dtype).tolist() == codes.tolist()


def test_a_packed_view_leaves_its_neighbours_in_the_same_byte():
    assert encoded(Tensor((2, 2), "INT4", "ND", (1, 3), 1, (8,)), [[1, 2], [3, 4]], 0xFF).hex() == "1ff342ff"


@pytest.mark.parametrize(
    ("tensor", "index", "place"),
    [
        (storage.dense_tensor((2, 20, 40), "INT8", "FRACTAL_NZ"), (1, 17, 33), 2048 + 1024 + 512 + 32 + 1),
        (Tensor((40, 20), "INT8", "FRACTAL_NZ", (1, 40), 0, (2, 2, 16, 32)), (33, 17), 1024 + 512 + 32 + 1),
        (Tensor((20, 5), "INT8", "FRACTAL_NZ", None, 0, (3, 2, 16, 2)), (18, 3), 64 + 32 + 4 + 1),
        (storage.dense_tensor((2, 40, 2, 3), "INT8", "NC1HWC0"), (1, 33, 1, 2), (12 + 6 + 3 + 2) * 32 + 1),
        (storage.dense_tensor((1, 40, 2, 2, 3), "INT8", "NDC1HWC0"), (0, 33, 1, 0, 2), (12 + 6 + 2) * 32 + 1),
        (storage.dense_tensor((20, 40, 2, 3), "INT8", "FRACTAL_Z"), (17, 33, 1, 2), (11 * 32 + 17) * 32 + 1),
        (storage.dense_tensor((20, 40, 2, 1, 3), "INT8", "FRACTAL_Z_3D"), (17, 2, 1, 0, 2), (8 * 32 + 17) * 32 + 2),
    ],
)
def test_the_place_of_an_element_in_blocks(tensor, index, place):
    values = np.zeros(tensor.shape, np.int8)
    values[index] = 1
    assert np.flatnonzero(encoded(tensor, values, 0xFF)).tolist() == [place]
    steps = zip(index, storage.block_steps(tensor), strict=True)
    assert sum(at // size * between + at % size * within for at, (size, between, within) in steps) == place


@given(st.sampled_from([*SMALL, "COMPLEX32", "BF16"]), st.integers(1, 40), st.integers(1, 70), st.integers(0, 3))
def test_decode_undoes_encode(dtype, rows, columns, way):
    tensor = [
        Tensor((rows, columns), dtype, "ND"),
        Tensor((rows, columns), dtype, "ND", (1, rows + 1), 3),
        storage.dense_tensor((rows, columns), dtype, "FRACTAL_NZ"),
        Tensor(
            (rows, columns),
            dtype,
            "FRACTAL_NZ",
            (1, rows),
            0,
            storage.storage_shape((columns, rows), dtype, "FRACTAL_NZ"),
        ),
    ][way]
    values = storage.rounded(np.random.RandomState(rows).uniform(-7, 7, tensor.shape), dtype)
    assert storage.decode(tensor, encoded(tensor, values), 0).tobytes() == values.tobytes()
