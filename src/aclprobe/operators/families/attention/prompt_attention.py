"""PromptFlashAttention: attention for the tokens of a prompt."""

from aclprobe.operators.families.attention._inference import LAYOUTS, PRODUCT_SCALES, define
from aclprobe.operators.families.attention._inference_samples import SceneSampler

_MASK = "attenMask? actualSeqLengths?:ints"
_NUMBERS = "numHeads:int scaleValue:float preTokens:int nextTokens:int inputLayout:str numKeyValueHeads:int"
_REST_2 = f"{_MASK} actualSeqLengthsKv?:ints {PRODUCT_SCALES} {_NUMBERS} sparseMode:int"
_LAYOUTS = (*LAYOUTS, "BNSD_BSND")
_SCENES_2 = (
    SceneSampler.prompt,
    SceneSampler.causal,
    SceneSampler.prompt,
    SceneSampler.quantized_output,
    SceneSampler.int8,
)

define(
    "PromptFlashAttention",
    f"query key value reserved? {_MASK} {_NUMBERS} >attentionOut",
    _LAYOUTS,
    [SceneSampler.prompt],
)
define("PromptFlashAttentionV2", f"query key value reserved? {_REST_2} >attentionOut", _LAYOUTS, _SCENES_2)
define(
    "PromptFlashAttentionV3",
    f"query key value pseShift? {_REST_2} innerPrecise:int >attentionOut",
    (*_LAYOUTS, "TND"),
    (*_SCENES_2, SceneSampler.packed),
)
