"""What the comparison accepts of an indexer, and calls that the sparse forms of attention must tell apart."""

import numpy as np
import pytest
from msgspec.structs import replace

from aclprobe.acl.arrays import NUMPY_DTYPES
from aclprobe.acl.call import Call, Tensor
from aclprobe.cases import CaseSource
from aclprobe.operators import TopIndices
from aclprobe.operators.compare.ties import ExpectedTopIndices
from aclprobe.operators.families.sparse_attention._packed_cache import BF16_SCALES, unpacked
from tests.operators.calls import tensor

SCORES = np.array([[5, 1, 3, 2.95, -np.inf], [1, 2, -np.inf, -np.inf, -np.inf]])


@pytest.mark.parametrize(
    ("rows", "is_right"),
    [
        ([[0, 2], [1, 0]], True),
        ([[2, 0], [0, 1]], True),
        ([[0, 3], [1, 0]], True),
        ([[0, 1], [1, 0]], False),
        ([[2, 3], [1, 0]], False),
        ([[0, 0], [1, 0]], False),
        ([[0, 5], [1, 0]], False),
        ([[0, 2], [1, 2]], False),
        ([[0, 2], [1, -1]], False),
    ],
)
def test_only_close_scores_leave_a_choice(rows, is_right):
    answer = TopIndices(np.array([[0, 2], [1, 0]]), SCORES, lambda: 0.03)
    expected = ExpectedTopIndices(answer, "out", 0, None, tensor(2, 2, dtype="INT32"))
    assert (expected.compare(np.array(rows, np.int32)) is None) == is_right


def test_a_short_row_ends_in_minus_one_whatever_the_offset():
    answer = TopIndices(np.array([[11, 10, -1]]), SCORES[1:], lambda: 0, 10)
    expected = ExpectedTopIndices(answer, "out", 0, None, tensor(1, 3, dtype="INT32"))
    verdicts = [
        expected.compare(np.array([row], np.int32)) is None for row in ([10, 11, -1], [10, 11, 9], [-1, 10, 11])
    ]
    assert verdicts == [True, False, False]


@pytest.mark.parametrize("low_byte", [0x7F, 0xFF])
def test_a_packed_byte_that_reads_as_nan_is_kept(low_byte):
    raw = np.zeros((1, 1, 1, 608), np.uint8)
    raw[..., :2] = low_byte, 0x3F
    rope = unpacked(raw.view(NUMPY_DTYPES["FLOAT8_E4M3FN"]).astype(np.float32), BF16_SCALES)[0, 0, 0, 448]
    assert rope == np.array([0x3F00 + low_byte], np.uint16).view(NUMPY_DTYPES["BF16"])[0]


def test_metadata_counts_as_missing_until_the_call_lists_it(catalog):
    api = "aclnnSparseFlashMla"
    call, definition = CaseSource(catalog, api, "A2", 1).legal(0), catalog.definition(api)
    at = definition.names.index("metadataOptional")
    contents = [None, (0,) * 1024, (1,) * 1024]
    calls = [call.with_argument(at, replace(call.args[at], data=each)) for each in contents]
    assert list(map(definition.lacks_opaque_contents, calls)) == [True, True, False]


def test_block_sparse_attention_takes_no_queries_beside_an_unused_lse(catalog):
    keys = Tensor((1, 1, 64), "FLOAT4_E2M1", "ND")
    operands = Tensor((0, 1, 64), "FLOAT4_E2M1", "ND"), keys, keys
    masks = Tensor((1, 1, 0, 1), "INT8", "ND"), None, None, (0,), (1,), None
    scales = [Tensor(shape, "FLOAT8_E8M0", "ND") for shape in ((0, 1, 1, 2), (1, 1, 1, 2), (1, 1, 64, 2))]
    options = None, "TND", "TND", 1, 0, 1.0, 4, 0, 2**31 - 1, 2**31 - 1, 0, 2, 0.0
    outputs = Tensor((0, 1, 64), "FLOAT16", "ND"), Tensor((1, 1, 1), "FLOAT", "ND")
    call = Call("aclnnBlockSparseAttentionV3", "A5", (*operands, *masks, *scales, *options, *outputs))
    definition = catalog.definition(call.api)
    assert definition.compute(call, definition.make_inputs(call))[-2:] == [None, None]


@pytest.mark.parametrize(
    ("api", "wanted"),
    [
        ("aclnnQuantFlashAttentionScore", ("value", "attenMaskOptional", "dScaleQ")),
        ("aclnnSparseFlashMlaSoftmaxL1Norm", ("softmaxScale", "maxSeqlenK", "cmpRatio")),
    ],
)
def test_a_prototype_is_the_librarys_where_its_page_differs(catalog, api, wanted):
    names = tuple(catalog.contract(api).names)
    assert names[names.index(wanted[0]) :][:3] == wanted
    assert catalog.definition(api) is not None
