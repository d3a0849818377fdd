"""FlashAttentionScore, the attention of training, and its gradient. The VarLen and Unpadding forms take only TND."""

from collections.abc import Sequence

from aclprobe.operators import data, op
from aclprobe.operators.families.attention._training_data import makers
from aclprobe.operators.families.attention._training_rules import Rules
from aclprobe.operators.families.attention._training_samples import Version
from aclprobe.operators.families.attention._training_values import backward, forward, is_computed
from aclprobe.operators.families.common.attention import FLASH
from aclprobe.operators.signature import parse_signature

_BATCHED, _PACKED = ("BNSD", "BSND", "BSH", "SBH"), ("TND",)
_HALVES = ("FLOAT16", "BF16")


def _define(
    name: str,
    signature: str,
    layouts: Sequence[str],
    dtypes: Sequence[str] = (*_HALVES, "FLOAT"),
    needs_rope: bool = False,
) -> None:
    names = [param.name for param in parse_signature(signature)]
    rules = Rules(names, layouts)
    op(
        name,
        signature,
        backward if "dy" in names else forward,
        by_name=True,
        shapes=rules.shapes,
        rules=rules.domain,
        usual=rules.usual,
        work=rules.work,
        computes=is_computed,
        samples=Version(names, layouts, dtypes, needs_rope),
        data=makers(names),
        styles=data.SMALL,
        tolerance=FLASH,
    )


_QKV, _QKV_ROPE = "query key value", "query query_rope? key key_rope? value"
_MASKS = "pse? drop_mask? padding_mask? mask?"
_PREFIX = "prefix?:ints"
_ENDS = f"{_PREFIX} query_ends?:ints key_ends?:ints"
_STARTS = "query_start?:ints key_start?:ints"
_BEFORE_PRECISION = "scale:float keep_prob:float before:int after:int heads:int layout:str"
_PLAIN = f"{_BEFORE_PRECISION} inner_precise:int mode:int"
_TYPED = f"{_STARTS} {_PLAIN} pse_type:int"
_STATISTICS = "statistics_layout?:str"
_ROPE_AND_SCALES = "query_rope? key_rope? query_scale? key_scale? value_scale?"
_OUTPUTS = ">row_max >row_sum >softmax_out? >out"

_define("FlashAttentionScore", f"{_QKV} {_MASKS} {_PREFIX} {_PLAIN} {_OUTPUTS}", _BATCHED)
_define("FlashAttentionScoreV2", f"{_QKV} {_MASKS} {_PREFIX} {_TYPED} {_OUTPUTS}", _BATCHED)
_define("FlashAttentionScoreV3", f"{_QKV} {_MASKS} sink? {_PREFIX} {_TYPED} {_OUTPUTS}", _BATCHED)
_define(
    "FlashAttentionScoreV4",
    f"{_QKV} {_MASKS} {_ROPE_AND_SCALES} sink? {_ENDS} {_STARTS} {_PLAIN} out_dtype:int pse_type:int {_STATISTICS}"
    f" seed:int offset:int {_OUTPUTS}",
    _BATCHED + _PACKED,
)
_define("FlashAttentionVarLenScore", f"{_QKV} {_MASKS} {_ENDS} {_PLAIN} {_OUTPUTS}", _PACKED)
_define("FlashAttentionVarLenScoreV2", f"{_QKV} {_MASKS} {_ENDS} {_TYPED} {_OUTPUTS}", _PACKED)
_define("FlashAttentionVarLenScoreV3", f"{_QKV_ROPE} {_MASKS} {_ENDS} {_TYPED} {_OUTPUTS}", _PACKED, needs_rope=True)
_define("FlashAttentionVarLenScoreV4", f"{_QKV} {_MASKS} {_ENDS} {_PLAIN} {_STATISTICS} {_OUTPUTS}", _PACKED)
_define("FlashAttentionVarLenScoreV5", f"{_QKV_ROPE} {_MASKS} sink? {_ENDS} {_TYPED} {_STATISTICS} {_OUTPUTS}", _PACKED)

_SAVED = f"dy {_MASKS} row_max? row_sum? softmax_in? out?"
_GRADIENTS, _ROPE_GRADIENTS = ">dq >dk >dv >dpse?", ">dq >dq_rope? >dk >dk_rope? >dv >dpse?"

_define("FlashAttentionScoreGrad", f"{_QKV} {_SAVED} {_PREFIX} {_PLAIN} {_GRADIENTS}", _BATCHED)
_define("FlashAttentionScoreGradV2", f"{_QKV} {_SAVED} {_PREFIX} {_TYPED} {_GRADIENTS}", _BATCHED)
_define(
    "FlashAttentionScoreGradV3", f"{_QKV} {_SAVED} sink? {_PREFIX} {_TYPED} {_GRADIENTS} >dsink?", _BATCHED, _HALVES
)
_define(
    "FlashAttentionScoreGradV4",
    f"{_QKV} {_SAVED} sink? {_ROPE_AND_SCALES} dy_scale? out_scale? {_ENDS} {_STARTS} {_BEFORE_PRECISION} {_STATISTICS}"
    " inner_precise:int mode:int pse_type:int seed:int offset:int out_dtype:int"
    " >dq >dk >dv >dq_rope? >dk_rope? >dpse? >dsink?",
    _BATCHED + _PACKED,
)
_define("FlashAttentionUnpaddingScoreGrad", f"{_QKV} {_SAVED} {_ENDS} {_PLAIN} {_GRADIENTS}", _PACKED)
_define("FlashAttentionUnpaddingScoreGradV2", f"{_QKV} {_SAVED} {_ENDS} {_TYPED} {_GRADIENTS}", _PACKED)
_define(
    "FlashAttentionUnpaddingScoreGradV3",
    f"{_QKV_ROPE} {_SAVED} {_ENDS} {_TYPED} {_ROPE_GRADIENTS}",
    _PACKED,
    needs_rope=True,
)
_define("FlashAttentionUnpaddingScoreGradV4", f"{_QKV} {_SAVED} {_ENDS} {_PLAIN} {_GRADIENTS} {_STATISTICS}", _PACKED)
_define(
    "FlashAttentionUnpaddingScoreGradV5",
    f"{_QKV_ROPE} {_SAVED} sink? {_ENDS} {_TYPED} {_STATISTICS} {_ROPE_GRADIENTS} >dsink?",
    _PACKED,
    _HALVES,
)
