"""IncreFlashAttention: attention for one new token of each sequence. Its actualSeqLengths are those of the keys."""

from aclprobe.operators.families.attention._inference import LAYOUTS, PRODUCT_SCALES, define
from aclprobe.operators.families.attention._inference_samples import SceneSampler

_TENSORS, _MASK = "query key:tensors value:tensors", "attenMask? actualSeqLengthsKv?:ints"
_NUMBERS = "numHeads:int scaleValue:float inputLayout:str numKeyValueHeads:int"
_INPUTS_3 = f"{_TENSORS} pseShift? {_MASK} {PRODUCT_SCALES} antiquantScale? antiquantOffset? blockTable?"
_REST_3 = f"{_NUMBERS} blockSize:int innerPrecise:int >attentionOut"
_SCENES = (SceneSampler.decoding, SceneSampler.listed, SceneSampler.decoding)
_SCENES_3 = (*_SCENES, SceneSampler.paged_decoding, SceneSampler.shared_scales, SceneSampler.quantized_output)

define("IncreFlashAttention", f"{_TENSORS} reserved? {_MASK} {_NUMBERS} >attentionOut", LAYOUTS, _SCENES)
define(
    "IncreFlashAttentionV2",
    f"{_TENSORS} reserved? {_MASK} {PRODUCT_SCALES} {_NUMBERS} >attentionOut",
    LAYOUTS,
    (*_SCENES, SceneSampler.quantized_output),
)
define("IncreFlashAttentionV3", f"{_INPUTS_3} {_REST_3}", LAYOUTS, _SCENES_3)
define(
    "IncreFlashAttentionV4", f"{_INPUTS_3} kvPaddingSize? {_REST_3}", LAYOUTS, (*_SCENES_3, SceneSampler.left_padded)
)
