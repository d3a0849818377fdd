"""The functions that prepare weights, through the C ABI and from Python."""

import ml_dtypes
import numpy as np
import pytest

from aclprobe.sdk import Formatted, Library, NoKernel
from tests.sdk.client import Client

HEADERS = ("trans_matmul_weight", "npu_format_cast", "trans_quant_param", "sparse4to2quant_matmul_weight_nz")


@pytest.fixture
def weights(toolkit, acl):
    return Client(toolkit, HEADERS)


def listed(client, c_type, function, *inputs):
    array, count = client.ffi.new(f"{c_type}**"), client.ffi.new("uint64_t*")
    assert function(*inputs, array, count) == 0, client.message()
    return list(array[0][0 : count[0]])


def test_a_weight_is_put_into_blocks_in_place(weights):
    size, shape = weights.ffi.new("uint64_t*"), weights.aclCreateIntArray([2, 33], 2)
    assert (weights.aclnnCalculateMatmulWeightSize(shape, size), size[0]) == (0, 16 * 48)
    assert (weights.aclnnCalculateMatmulWeightSizeV2(shape, 2, size), size[0]) == (0, 16 * 64)
    memory = weights.upload(np.arange(size[0]).astype(np.int8))
    weight = weights.view(memory, [2, 33], dtype="INT8")
    assert weights.run("aclnnTransMatmulWeight", weight) == 0
    assert listed(weights, "int64_t", weights.aclGetStorageShape, weight) == [2, 1, 16, 32]
    assert weights.made(lambda out: weights.aclGetFormat(weight, out), c_type="aclFormat") == 2
    blocks = weights.download(memory, size[0], np.int8)
    assert (blocks[31:34], blocks[64], blocks[512:514], blocks[544]) == ([31, 33, 34], 0, [32, 0], 65)


def test_the_blocks_and_the_format_of_a_cast(weights):
    source, format = weights.view(weights.null, [20, 40]), weights.ffi.new("int*")

    def calculate(*arguments):
        return weights.aclnnNpuFormatCastCalculateSizeAndFormat(source, *arguments, format)

    assert (listed(weights, "int64_t", calculate, 29, -1), format[0]) == ([5, 2, 16, 8], 29)
    assert listed(weights, "int64_t", calculate, 29, 1) == [3, 2, 16, 16]
    assert calculate(3, -1, weights.ffi.new("int64_t**"), weights.ffi.new("uint64_t*")) == 361001


def test_scales_and_offsets_become_words(weights):
    words = listed(weights, "uint64_t", weights.aclnnTransQuantParam, [1.0, 0.5], 2, [-0.5], 1)
    assert words == [0x3F800000 | 1 << 46 | 0x1FF << 37, 0x3F000000 | 1 << 46, *[0] * 14]


def test_a_sparse_weight_keeps_two_of_four(weights):
    outputs = [
        weights.ffi.new(name) for first in ("int8_t**", "uint8_t**") for name in (first, "int64_t**", "uint64_t*")
    ]
    shape = weights.aclCreateIntArray([1, 8], 2)
    assert weights.aclnnTransSparse4to2Para([0, 5, 0, 6, 0, 0, 7, 0], shape, *outputs) == 0
    assert (list(outputs[0][0][0:4]), outputs[3][0][0]) == ([5, 6, 7, 0], 0b0010_1001)
    assert list(outputs[4][0][0:4]) == [1, 1, 16, 8]
    assert weights.aclnnTransSparse4to2Para([1] * 8, shape, *outputs) == 161002


def test_small_dtypes_from_python():
    out = np.zeros((1, 2), ml_dtypes.int4)
    Library().plan("aclnnConvertWeightToINT4Pack", np.array([[-8, 7]], np.int32), out).run()
    assert out.tolist() == [[-8, 7]]
    out = np.zeros(2, np.float32)
    Library("A5").plan("aclnnCast", np.float32([17, 18]), "HIFLOAT8", Formatted(out, dtype="HIFLOAT8")).run()
    assert out.tolist() == [16, 20]


@pytest.mark.filterwarnings("ignore")
def test_an_operator_that_knows_no_blocks_gives_no_result_for_them():
    x = np.ones((2, 3), np.float32)
    with pytest.raises(NoKernel):
        Library().plan("aclnnNeg", Formatted(x, "FRACTAL_NZ"), x.copy()).run()


def test_a_product_reads_a_transposed_view_beyond_its_storage_shape(toolkit, acl):
    """As ggml describes one expert's weight: the storage shape leaves out the offset."""
    client = Client(toolkit, ("mm", "abs"))
    weight = client.view(client.upload(np.arange(8, dtype=np.float32)), [2, 2], [1, 2], 4, [4])
    out, memory = client.tensor(np.zeros((2, 2)))
    assert client.run("aclnnMm", client.tensor(np.eye(2))[0], weight, out, 0) == 0
    assert client.download(memory, 4) == [4, 6, 5, 7]
    assert client.run("aclnnAbs", weight, out) == 561103
    assert "leaves its storage shape" in client.message()


@pytest.mark.parametrize(("strides", "status"), [([1, 32], 0), ([1, 1], 161002)])
def test_one_column_of_int4_weights_is_packed_along_its_rows_if_it_is_transposed(toolkit, acl, strides, status):
    client = Client(toolkit, ("weight_quant_batch_matmul_v2",))
    weight = client.view(client.upload(np.full(16, 0x21, np.uint8)), [32, 1], strides, 0, [32], "INT4")
    x, scale = client.tensor(np.ones((1, 32)), np.float16)[0], client.tensor([[2]], np.float16)[0]
    out, memory = client.tensor([[0]], np.float16)
    assert client.run("aclnnWeightQuantBatchMatmulV2", x, weight, scale, *[client.null] * 4, 0, out) == status
    assert client.download(memory, 1, np.float16) == [0 if status else 96]
