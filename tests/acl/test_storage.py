import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.acl import storage
from aclprobe.acl.call import Recipe, Scalar, Tensor
from aclprobe.acl.dtypes import DTYPES
from tests.acl.tensors import is_well_formed, tensors

REPRESENTABLE = list(storage.REPRESENTABLE_DTYPES)
AS_IN_NUMPY = [dtype for dtype in REPRESENTABLE if storage.is_decoded_in_place(Tensor((), dtype, "ND"))]


@pytest.mark.parametrize(
    ("shape", "dtype", "format", "blocks"),
    [
        ((32, 7), "FLOAT16", "FRACTAL_NZ", (1, 2, 16, 16)),
        ((5, 17, 33), "INT8", "FRACTAL_NZ", (5, 2, 2, 16, 32)),
        ((16, 9), "FLOAT", "FRACTAL_NZ", (2, 1, 16, 8)),
        ((16, 65), "FLOAT4_E2M1", "FRACTAL_NZ", (2, 1, 16, 64)),
        ((20, 40), "INT32", "FRACTAL_NZ_C0_16", (3, 2, 16, 16)),
        ((20, 5), "INT32", "FRACTAL_NZ_C0_2", (3, 2, 16, 2)),
        ((2, 17, 5, 7), "FLOAT16", "NC1HWC0", (2, 2, 5, 7, 16)),
        ((2, 33, 3, 5, 7), "INT8", "NDC1HWC0", (2, 3, 2, 5, 7, 32)),
        ((33, 17, 5, 7), "FLOAT16", "FRACTAL_Z", (70, 3, 16, 16)),
        ((33, 9, 3, 5, 7), "FLOAT", "FRACTAL_Z_3D", (210, 3, 16, 8)),
        ((7,), "FLOAT16", "FRACTAL_NZ", None),
        ((2, 3), "FLOAT16", "NC1HWC0", None),
        ((2, 3, 4, 5), "FLOAT16", "NCHW", None),
    ],
)
def test_storage_shapes(shape, dtype, format, blocks):
    assert storage.storage_shape(shape, dtype, format) == blocks


def test_sizes_count_packing_gaps_and_blocks():
    assert storage.storage_bytes(Tensor((3, 3), "INT4", "ND")) == 5
    assert storage.storage_bytes(Tensor((4,), "FLOAT6_E2M3", "ND")) == 3
    assert storage.storage_bytes(Tensor((3,), "FLOAT", "ND", (2,), 1)) == 24
    assert storage.byte_span(Tensor((3,), "FLOAT", "ND", (-2,), 5)) == (4, 24)
    assert storage.storage_bytes(storage.dense_tensor((32, 7), "FLOAT16", "FRACTAL_NZ")) == 1024


@pytest.mark.parametrize(
    "tensor",
    [
        Tensor((2,), "UINT1", "ND"),
        Tensor((16, 17), "FLOAT16", "FRACTAL_NZ"),
        Tensor((16, 32), "FLOAT16", "FRACTAL_NZ", storage_shape=(1, 2, 16, 16)),
        Tensor((8, 16), "FLOAT16", "FRACTAL_NZ", (32, 1), 0, (1, 1, 16, 16)),
        Tensor((-2, -3), "FLOAT", "ND"),
        Tensor((3,), "FLOAT", "ND", (-1,), 1),
        Tensor((3,), "FLOAT", "ND", None, 1, (3,)),
    ],
)
def test_what_the_host_cannot_lay_out(tensor):
    assert not storage.can_lay_out(tensor)


def test_a_transposed_nz_matrix_stays_transposed():
    weight = Tensor((64, 20), "INT8", "FRACTAL_NZ", (1, 64), 0, (2, 2, 16, 32))
    assert storage.with_dtype(weight, "BF16") == Tensor((64, 20), "BF16", "FRACTAL_NZ", (1, 64), 0, (4, 2, 16, 16))
    assert storage.with_view(weight, (33, 2), None, 0) == Tensor(
        (33, 2), "INT8", "FRACTAL_NZ", (1, 33), 0, (2, 1, 16, 32)
    )
    assert storage.dense(weight) == Tensor((64, 20), "INT8", "FRACTAL_NZ", storage_shape=(1, 4, 16, 32))
    assert storage.with_format(weight, "ND") == Tensor((64, 20), "INT8", "ND")


def test_listed_values_go_with_their_shape_and_dtype_and_a_recipe_stays():
    for data, kept in (((1.0, 2.0), None), (Recipe(3), Recipe(3))):
        tensor = Tensor((2,), "FLOAT", "ND", data=data)
        assert storage.dense(tensor, (3,)).data == storage.with_dtype(tensor, "INT8").data == kept
        assert storage.dense(tensor).data == storage.with_format(tensor, "NCL").data == data


@given(tensors(dtypes=AS_IN_NUMPY, formats=["ND"]), st.randoms(use_true_random=True))
def test_decode_undoes_encode_and_leaves_the_gaps(tensor, rng):
    assert is_well_formed(tensor) and storage.can_lay_out(tensor)
    # Any bits but the filler: NaNs with payloads too, and bools that are neither 0 nor 1.
    bits = bytes(rng.randrange(255) for _ in range(storage.byte_size(tensor.dtype, tensor.numel)))
    values = np.frombuffer(bits, storage.numpy_dtype(tensor.dtype)).reshape(tensor.shape)
    size = 64 + storage.storage_bytes(tensor)
    memory = bytearray(b"\xff" * size)
    storage.encode(tensor, values, memory, 64)
    decoded = storage.decode(tensor, memory, 64)
    assert (decoded.shape, decoded.dtype, decoded.tobytes()) == (tensor.shape, values.dtype, bits)
    assert len(memory) == size == memory.count(255) + len(bits)


def test_a_view_is_encoded_at_its_strides():
    memory = bytearray(8)
    storage.encode(Tensor((2, 2), "INT8", "ND", (1, 3), 1), np.array([[1, 2], [3, 4]], np.int8), memory, 1)
    assert list(memory) == [0, 0, 1, 3, 0, 2, 4, 0]


@pytest.mark.parametrize("dtype", REPRESENTABLE)
def test_a_scalar_is_decoded_as_it_was_encoded(dtype):
    scalar = Scalar({"bool": True, "integer": 7, "float": 0.5, "complex": 1.5 - 2j}[DTYPES[dtype].kind], dtype)
    data = storage.encode_scalar(scalar)
    assert len(data) == storage.byte_size(dtype, 1)
    assert storage.decode_scalar(data, dtype) == scalar


def test_the_bytes_of_scalars():
    assert storage.encode_scalar(Scalar(1.0, "BF16")) == b"\x80\x3f"
    assert storage.encode_scalar(Scalar(1 - 2j, "COMPLEX32")) == b"\x00\x3c\x00\xc0"
    assert storage.encode_scalar(Scalar(2**64 - 1, "UINT64")) == b"\xff" * 8


def test_the_first_int4_is_in_the_lowest_bits():
    assert storage.pack_int4(np.array([1, 2, 3, 4, 5, 6, -8, -1])).view(np.uint32).tolist() == [0xF8654321]


@given(st.lists(st.lists(st.integers(-8, 7), min_size=16, max_size=16), min_size=1, max_size=3))
def test_unpacking_undoes_packing(rows):
    words = storage.pack_int4(np.array(rows))
    assert (words.shape, words.dtype) == ((len(rows), 2), np.int32)
    assert storage.unpack_int4(words).tolist() == rows


def test_describing_a_tensor_needs_no_numpy():
    code = "import sys, aclprobe.acl.storage; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
