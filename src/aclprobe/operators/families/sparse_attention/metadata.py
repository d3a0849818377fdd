"""The Metadata APIs divide an operator's work among the cores. Their output depends on the device.

The definitions that take this tensor do not read it. So zeros will do, and let a program call both APIs in the SDK.
"""

from typing import Any

from aclprobe.operators import Loose, op
from aclprobe.operators.families.sparse_attention._sequences import METADATA_SIZE, SHORT_METADATA_SIZE


def _anything(**_: Any) -> Loose:
    return Loose(0, True)


def _define(name: str, inputs: str, numbers: str, rest: str, size: int = METADATA_SIZE) -> None:
    signature = f"{inputs} {' '.join(f'{each}:int' for each in numbers.split())} layout?:str layout_k?:str {rest}"
    op(name, f"{signature} >metadata", _anything, by_name=True, shapes=f"({size},)", opaque=["metadata"])


_INDEXER = "q_offsets? k_offsets? q_used? k_used? residuals?"
_MLA = "q_offsets? ori_offsets? cmp_offsets? q_used? ori_used? cmp_used? residuals? ori_counts? cmp_counts?"
_HEADS, _MASKS = "heads key_heads width", "ratio ori_mode cmp_mode before after"
_MLA_SIZES, _SIDES = "batch q_longest ori_longest cmp_longest ori_count cmp_count", "has_ori:bool has_cmp:bool"

for _name, _mode in (("LightningIndexerV2Metadata", ""), ("QuantLightningIndexerV2Metadata", "quant_mode")):
    _define(_name, _INDEXER, f"{_HEADS} count {_mode} batch q_longest k_longest", "mode:int ratio:int")
_define("SparseFlashMlaMetadata", _MLA, f"{_HEADS} {_MLA_SIZES} {_MASKS}", _SIDES)
_define("QuantSparseFlashMlaMetadata", _MLA, f"{_HEADS} quant_mode {_MLA_SIZES} {_MASKS}", _SIDES)
_define("MixedQuantSparseFlashMlaMetadata", _MLA, f"{_HEADS} quant_mode {_MLA_SIZES} rope_width {_MASKS}", _SIDES)
_define("SparseFlashMlaGradMetadata", _MLA, f"{_HEADS} {_MLA_SIZES} {_MASKS}", _SIDES)

_LOSS_SIZES = f"batch q_longest k_longest {_HEADS}"
_define(
    "SparseFlashMlaSoftmaxL1NormMetadata",
    f"{_INDEXER} counts?",
    f"{_LOSS_SIZES} count ratio mode",
    "",
    SHORT_METADATA_SIZE,
)
for _name, _count in (
    ("DenseLightningIndexerSoftmaxLseV2Metadata", ""),
    ("DenseLightningIndexerKLLossGradMetadata", ""),
    ("SparseLightningIndexerKLLossGradMetadata", "count"),
):
    _define(_name, _INDEXER, f"{_LOSS_SIZES} {_count}", "mode:int ratio:int", SHORT_METADATA_SIZE)
