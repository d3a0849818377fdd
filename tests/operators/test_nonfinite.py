"""Inputs with inf and NaN: a kernel that reads them as 0 is caught, and one that a device may run is not blamed."""

import pickle
from itertools import islice

import numpy as np
import pytest

from aclprobe.engine.running.saved_values import saved_golden
from aclprobe.operators import Definitions
from aclprobe.operators.compare.nonfinite import nonfinite_masks
from aclprobe.operators.operands import INEXACT
from tests.operators.calls import Run, holding, scalar, tensor
from tests.operators.oracles.comparison import in_style, legal_calls

INF, NAN = float("inf"), float("nan")
# The definitions that do not catch such a kernel, by reason. An in-place form goes with its base.
NOT_CAUGHT = {
    "no input tensor holds floats": "Arange Range Linspace LogSpace Eye Randperm NormalFloatFloat Gcd BitwiseNot"
    " BitwiseAndScalar BitwiseAndTensor BitwiseAndTensorOut BitwiseOrScalar BitwiseOrTensor BitwiseXorScalar"
    " BitwiseXorTensor LeftShift LeftShifts RightShift DropoutGenMask DropoutGenMaskV2 DropoutGenMaskV2Tensor"
    " LightningIndexerV2Metadata QuantLightningIndexerV2Metadata SparseFlashMlaMetadata QuantSparseFlashMlaMetadata"
    " MixedQuantSparseFlashMlaMetadata SparseFlashMlaGradMetadata SparseFlashMlaSoftmaxL1NormMetadata"
    " DenseLightningIndexerSoftmaxLseV2Metadata DenseLightningIndexerKLLossGradMetadata"
    " SparseLightningIndexerKLLossGradMetadata"
    " AdvanceStep AdvanceStepV2 MoeComputeExpertTokens QuantMatmul QuantMatmulV2 RepeatInterleaveTensor SignBitsUnpack",
    "the input is overwritten without being read": "Bernoulli BernoulliTensor ForeachZeroInplace InplaceFillScalar"
    " InplaceOne InplaceZero InplaceNormal InplaceNormalTensor InplaceRandom InplaceRandomTensor InplaceUniform"
    " InplaceUniformTensor InplaceRandomWithoutFromTo InplaceRandomWithoutFromToTensor SimThreadExponential",
    "the page rules them out": "Logdet Slogdet MaxPool2dWithMaskBackward TopKTopPSample TopKTopPSampleV2"
    " MaxPool2dWithIndicesBackward MaxPool2dWithMask MoeInitRoutingV3"
    " MoeInitRoutingV4 KvRmsNormRopeCache KvRmsNormRopeCacheV2"
    " ClippedSwigluGrad TransQuantParamV3"
    " FusedCausalConv1d InplaceFusedCausalConv1d MaskedCausalConv1d MaskedCausalConv1dBackward"
    " SignBitsPack TransQuantParamV2",
    "its least legal call is too large for this test": "FusedFloydAttention FusedFloydAttentionGrad"
    " Compressor DenseLightningIndexerGradKLLoss SparseLightningIndexerGradKLLoss LightningIndexerGrad"
    " CompressorGrad QuantCompressor NsaSelectedAttention NsaSelectedAttentionGrad NsaSelectedAttentionInfer"
    " QuantFlashAttentionScore MhcPreBackward MhcPreSinkhorn",
    "its least weights are too large to run it several times": "MlaProlog MlaPrologV2WeightNz MlaPrologV3WeightNz"
    " MlaPrologV4WeightNz MlaPreprocess MlaPreprocessV2",
    "it runs only on chips that saturate": "TransConvolutionWeight"
    " SwinAttentionScoreQuant InstanceNorm BidirectionLSTM BidirectionLSTMV2",
    "the floats are scales, chances or a spread, which must be numbers": "AmpUpdateScale AscendAntiQuant QuantMatmulV3"
    " Multinomial MultinomialTensor NormalFloatTensor",
    "the factors have 8 bits or fewer, and the other floats are scales": "QuantMatmulReduceSumWeightNz"
    " QuantSparseFlashMla TransposeQuantBatchMatMul TransposeQuantBatchMatMulWeightNz",
    "no page gives a level to such a factor or product": "BatchMatmulQuant QuantMatmulActivationQuantWeightNz"
    " QuantMatmulDequant RotateQuant",
    "the floats stand for FLOAT4 values, which are all numbers": "ConvertWeightToINT4Pack",
    "tokens may be quantized, and no page gives them a level": "DequantRopeQuantKvcache MoeInitRoutingQuant"
    " MoeInitRoutingQuantV2 MoeTokenPermuteV2 QkvRmsNormRopeCache QkvRmsNormRopeCacheWithKScale"
    " IndexerQuantCache KvCompressEpilog",
    "draws about such a mean have no moments": "NormalTensorFloat NormalTensorTensor RReluWithNoise"
    " InplaceRReluWithNoise",
    "no page gives them a level or a bin": "AscendQuant AscendQuantV3 Quantize RmsNormQuant Histc"
    " LayerNormQuant QuantizedBatchNorm",
    "the floats are log-probabilities, and -inf may leave no path": "CtcLoss",
    "no page gives a block or a level for them": "AntiMxQuant DynamicBlockQuant DynamicBlockQuantV2"
    " DynamicDualLevelMxQuant GroupQuant GroupedDynamicBlockQuant GroupedDynamicBlockQuantV2 GroupedQuantMax QuantMax"
    " InplaceQuantScatter InplaceQuantScatterV2 MxToBlockMxQuant SituMxQuant SwigluBackwardMxQuantWithDualAxis"
    " SwigluGroupQuant SwigluMxQuant SwigluMxQuantWithDualAxis",
    "the floats are scales, or are quantized first": "GroupedMatmulActivationQuantWeightNz GroupedMatmulSwigluQuant"
    " GroupedMatmulSwigluQuantV2 GroupedMatmulSwigluQuantWeightNZ GroupedMatmulSwigluQuantWeightNzV2"
    " QuantGroupedMatmulDequant QuantGroupedMatmulDequantWeightNZ SwinTransformerLnQkvQuant",
    "it gets them, but its least weight is too large for this test": "GroupedMatmulFinalizeRoutingWeightNz",
    "libraries differ on complex numbers with such a part": "Complex Polar",
    "libraries refuse such a matrix, or differ on what it spoils": "Inverse LinalgCholesky LinalgQr Qr Svd",
    "no page says where NaN sorts, or whether two are equal": "MoeGatingTopK MoeGatingTopKSoftmax SearchSorteds"
    " LightningIndexer LightningIndexerV2 QuantLightningIndexer QuantLightningIndexerV2"
    " MoeGatingTopKSoftmaxV2 MoeGatingTopKV2 MoeFusedTopk Unique Unique2 UniqueConsecutive UniqueDim",
    "the saved distances would not be those of the inputs": "CdistBackward",
    "it gets them, but 0 gives the same truth in nearly every call": "Equal IsInScalarTensor IsInTensorScalar",
    "generated calls seldom hold floats, so a test below has its own": "ArgMin Bincount",
    "it gets them, but a divisor of 0 gives NaN too": "RemainderScalarTensor",
}
LISTED = {f"aclnn{name}" for names in NOT_CAUGHT.values() for name in names.split()}
DEFINITIONS = Definitions()


def as_zeros(values):
    if isinstance(values, list):
        return [as_zeros(member) for member in values]
    if values is None or values.dtype not in INEXACT:
        return values
    return np.where(np.isfinite(values), values, np.zeros((), values.dtype))


def catches_zeros(catalog, api):
    definition = catalog.definition(api)
    for call in legal_calls(catalog, api, "A2"):
        for spoilt in islice(in_style(definition, call, "nonfinite"), 3):
            inputs = definition.make_inputs(spoilt)
            if not list(nonfinite_masks(inputs)):
                continue
            golden, outputs = definition.expect(spoilt, inputs), definition.compute(spoilt, as_zeros(inputs))
            right = definition.compute(spoilt, inputs)
            assert golden.compare(right) is None
            resized = any(
                np.size(a) != np.size(b) for a, b in zip(outputs, right, strict=True) if type(a) is np.ndarray
            )
            if resized or golden.compare(outputs):
                return True
    return False


def is_listed(api):
    spec = DEFINITIONS.spec(api)
    return api in LISTED or (bool(spec.aliases) and set(spec.siblings) <= LISTED)


@pytest.mark.parametrize("api", [api for api in DEFINITIONS.apis if not is_listed(api)])
def test_a_kernel_that_reads_them_as_zero_is_caught(catalog, api):
    assert catches_zeros(catalog, api)


def test_only_apis_that_have_a_definition_are_listed():
    assert LISTED - set(DEFINITIONS.apis) == set()


@pytest.mark.parametrize("api", ["Softshrink", "Hardshrink"])
def test_shrinking_keeps_nan(catalog, api):
    run = Run(catalog, api, holding([NAN, -1]), scalar(2), tensor(2))
    assert np.isnan(run.out[0]) and not run.mismatch([NAN, 0]) and run.mismatch([0, 0])


@pytest.mark.parametrize("api", ["XLogYTensor", "Xlog1py"])
def test_zero_times_the_logarithm_of_nan_is_nan(catalog, api):
    run = Run(catalog, api, holding([0]), holding([NAN]), tensor(1))
    assert not run.mismatch([NAN]) and run.mismatch([0])


def test_calls_with_floats_that_are_seldom_generated_are_caught_too(catalog):
    index = tensor(dtype="INT64")
    assert Run(catalog, "ArgMin", holding([-1, -INF]), 0, False, index).mismatch(0)
    assert Run(catalog, "Bincount", holding([0, 0], "INT32"), holding([NAN, 1]), 0, tensor(1)).mismatch([1])


def test_a_variance_may_be_inf_or_nan_but_no_number_and_spoils_no_other_row(catalog):
    run = Run(catalog, "Var", holding([[1, INF], [1, 3]]), (1,), True, False, tensor(2))
    assert not run.mismatch([NAN, 2]) and not run.mismatch([INF, 2])
    assert run.mismatch([0.5, 2]) and run.mismatch([NAN, NAN]) and run.mismatch([NAN, 3])


def test_a_curve_may_give_its_limit_or_what_its_formula_gives(catalog):
    run = Run(catalog, "Silu", holding([-INF, INF, NAN]), tensor(3))
    assert not run.mismatch([NAN, INF, NAN]) and not run.mismatch([0, INF, NAN])
    assert run.mismatch([1, INF, NAN]) and run.mismatch([0, 3e38, NAN]) and run.mismatch([0, INF, 0])


def test_a_mask_may_select_or_multiply(catalog):
    run = Run(catalog, "ThresholdBackward", holding([INF, INF, 1]), holding([-1, 1, -1]), scalar(0), tensor(3))
    assert not run.mismatch([0, INF, 0]) and not run.mismatch([NAN, INF, 0])
    assert run.mismatch([0, 0, 0]) and run.mismatch([0, INF, NAN])


def test_nan_may_let_a_gradient_through_or_not(catalog):
    run = Run(catalog, "ThresholdBackward", holding([2, INF]), holding([NAN, NAN]), scalar(0), tensor(2))
    assert not run.mismatch([2, INF]) and not run.mismatch([0, 0])


def test_pooling_by_a_matrix_product_may_spoil_other_windows(catalog):
    run = Run(catalog, "AdaptiveAvgPool2d", holding([[[INF, 1, 2, 4]]]), (1, 2), tensor(1, 1, 2))
    assert not run.mismatch([[[INF, 3]]]) and not run.mismatch([[[NAN, NAN]]])
    assert run.mismatch([[[0.5, 3]]]) and run.mismatch([[[INF, 4]]])


def test_saved_and_pickled_golden_values_accept_the_same(catalog):
    run = Run(catalog, "Silu", holding([-INF, INF, 0]), tensor(3))
    saved = saved_golden(catalog.contract("aclnnSilu"), run.call, run.golden.expectations())
    for golden in (saved, pickle.loads(pickle.dumps(run.golden))):
        outputs = ([0, INF, 0], [NAN, NAN, 0], [1, INF, 0], [0, 5, 0], [0, INF, NAN])
        assert [bool(golden.compare([None, np.float32(out)])) for out in outputs] == [False, False, True, True, True]


@pytest.mark.parametrize("api", ["aclnnVar", "aclnnMm", "aclnnScatter", "aclnnSilu", "aclnnLayerNorm"])
def test_siblings_get_the_same_inf_and_nan(catalog, api):
    definition, compared = catalog.definition(api), 0
    for call in islice(legal_calls(catalog, api, "A2"), 20):
        spoilt = next(in_style(definition, call, "nonfinite"))
        for sibling in definition.siblings(spoilt, catalog.contract):
            inputs = definition.make_inputs(spoilt), catalog.definition(sibling.api).make_inputs(sibling)
            own, other = ([mask.tolist() for mask in nonfinite_masks(each)] for each in inputs)
            assert own == other
            compared += bool(own)
    assert compared
