"""The contracts of the blocked and quantized products, on a call of each mode and on that call with one mistake."""

from random import Random

import pytest
from msgspec.structs import replace

from aclprobe.acl.call import Call, Tensor
from aclprobe.acl.storage import dense_tensor
from aclprobe.operators.samples import Sample

NAMES = """
MatmulWeightNz BatchMatMulWeightNz AddmmWeightNz TransposeBatchMatMulWeightNz QuantMatmulV3 QuantMatmulV4 QuantMatmulV5
QuantMatmulWeightNz WeightQuantBatchMatmul WeightQuantBatchMatmulV2 WeightQuantBatchMatmulV3 WeightQuantBatchMatmulNz
TransposeQuantBatchMatMul TransposeQuantBatchMatMulWeightNz QuantBatchMatmulInplaceAdd FusedQuantMatmul
FusedQuantMatmulWeightNz QuantMatmulDequant QuantMatmulReduceSumWeightNz QuantMatmulActivationQuantWeightNz
DualLevelQuantMatmulWeightNz BatchMatmulQuant RotateQuant FusedLinearOnlineMaxSum FusedLinearCrossEntropyLossGrad
AddLora QuantConvolution QuantConvolutionWeightNz
"""
TURNS = 36  # no API has more modes


def calls_of(catalog, api):
    sampler, chance = catalog.definition(api).sampler, Random(0).random
    for soc in catalog.contract(api).socs:
        yield from (Call(api, soc, sampler(Sample(chance, soc, 500, turn))) for turn in range(TURNS))


@pytest.mark.parametrize("name", NAMES.split())
def test_each_mode_is_legal_until_an_output_is_too_wide(catalog, name):
    api = f"aclnn{name}"
    written = [at for at, param in enumerate(catalog.contract(api).params) if param.direction != "in"]
    for call in calls_of(catalog, api):
        assert catalog.judge(call).verdict == "legal", call
        for at in written:
            if out := call.args[at]:
                wider = replace(out, shape=(*out.shape[:-1], out.shape[-1] + 3))
                assert catalog.judge(call.with_argument(at, wider)).verdict != "legal", call


def nd(dtype, *shape):
    return Tensor(shape, dtype, "ND")


@pytest.mark.parametrize(
    ("position", "mistake"),
    [
        (2, None),
        (2, nd("FLOAT8_E8M0", 4, 4)),
        (3, nd("FLOAT8_E8M0", 64, 2, 2)),
        (1, Tensor((128, 64), "FLOAT8_E4M3FN", "FRACTAL_NZ", storage_shape=(4, 8, 16, 32))),
        (11, 64),
    ],
)
def test_mx_scales_and_blocks_must_fit_their_matrices(catalog, position, mistake):
    matrices = nd("FLOAT8_E4M3FN", 4, 128), dense_tensor((128, 64), "FLOAT8_E4M3FN", "FRACTAL_NZ")
    scales = nd("FLOAT8_E8M0", 4, 2, 2), nd("FLOAT8_E8M0", 2, 64, 2)
    args = (*matrices, *scales, *[None] * 5, False, False, 4295032864, nd("FLOAT16", 4, 64))
    call = Call("aclnnQuantMatmulWeightNz", "A5", args)
    assert catalog.judge(call).verdict == "legal"
    assert catalog.judge(call.with_argument(position, mistake)).verdict != "legal"
