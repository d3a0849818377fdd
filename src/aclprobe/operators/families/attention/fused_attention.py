"""FusedInferAttentionScore, which serves both a prompt and the decoding after it."""

from aclprobe.operators.families.attention._inference import LAYOUTS, PRODUCT_SCALES, define
from aclprobe.operators.families.attention._inference_samples import SceneSampler

_INPUTS = f"""query key:tensors value:tensors pseShift? attenMask? actualSeqLengths?:ints actualSeqLengthsKv?:ints
    {PRODUCT_SCALES} antiquantScale? antiquantOffset? blockTable? queryPaddingSize? kvPaddingSize?"""
_INPUTS_2 = f"""{_INPUTS} keyAntiquantScale? keyAntiquantOffset? valueAntiquantScale? valueAntiquantOffset?
    keySharedPrefix? valueSharedPrefix? actualSharedPrefixLen?:ints"""
_INPUTS_3 = f"{_INPUTS_2} queryRope? keyRope? keyRopeAntiquantScale?"
_INPUTS_4 = f"{_INPUTS_3} dequantScaleQuery? learnableSink?"
_NUMBERS = """numHeads:int scaleValue:float preTokens:int nextTokens:int inputLayout:str numKeyValueHeads:int
    sparseMode:int innerPrecise:int blockSize:int antiquantMode:int softmaxLseFlag:bool"""
_NUMBERS_2 = f"{_NUMBERS} keyAntiquantMode:int valueAntiquantMode:int"
_OUTPUTS = ">attentionOut >softmaxLse?"

_LAYOUTS = (*LAYOUTS, "BNSD_BSND")
_LAYOUTS_3 = (*_LAYOUTS, "BSH_NBSD", "BSND_NBSD", "BNSD_NBSD", "TND", "TND_NTD", "NTD_TND")
_LAYOUTS_4 = (*_LAYOUTS_3, "NTD", "BSH_BNSD", "BSND_BNSD")

_SCENES = (
    *(
        SceneSampler.prompt,
        SceneSampler.decoding,
        SceneSampler.causal,
        SceneSampler.paged_decoding,
        SceneSampler.paged_prompt,
    ),
    *(SceneSampler.listed, SceneSampler.left_padded, SceneSampler.quantized_output),
)
_BEFORE_A5 = (SceneSampler.shared_scales, SceneSampler.int8)
_SCENES_2 = (*_SCENES, SceneSampler.own_scales, SceneSampler.prefixed, SceneSampler.own_scales)
_SCENES_3 = (*_SCENES_2, SceneSampler.packed, SceneSampler.latent, SceneSampler.packed)
_SCENES_4 = (*_SCENES_3, SceneSampler.sink, SceneSampler.quantized_latent)

define("FusedInferAttentionScore", f"{_INPUTS} {_NUMBERS} {_OUTPUTS}", _LAYOUTS, (*_SCENES, *_BEFORE_A5))
define(
    "FusedInferAttentionScoreV2", f"{_INPUTS_2} {_NUMBERS_2} {_OUTPUTS}", (*_LAYOUTS, "TND"), (*_SCENES_2, *_BEFORE_A5)
)
define("FusedInferAttentionScoreV3", f"{_INPUTS_3} {_NUMBERS_2} {_OUTPUTS}", _LAYOUTS_3, (*_SCENES_3, *_BEFORE_A5))
define(
    "FusedInferAttentionScoreV4",
    f"{_INPUTS_4} {_NUMBERS_2} queryQuantMode:int {_OUTPUTS}",
    _LAYOUTS_4,
    (*_SCENES_4, *_BEFORE_A5, SceneSampler.tree, SceneSampler.blocked_scales),
)
define(
    "FusedInferAttentionScoreV5",
    f"{_INPUTS_4} qStartIdx?:ints kvStartIdx?:ints {_NUMBERS_2} queryQuantMode:int pseType:int {_OUTPUTS}",
    _LAYOUTS_4,
    (*_SCENES_4, SceneSampler.float8),
)
