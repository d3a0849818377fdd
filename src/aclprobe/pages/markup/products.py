"""The names that pages give to each SoC family."""

import re

from aclprobe.acl.socs import SOCS

_MARKERS = {"950": "A5", "a3": "A3", "910b": "A2", "310b": "310B", "310p": "310P", "910": "910"}
_KIND = r"(?: ?(?:训练|推理|training|inference))?(?: ?(?:系列|series))?(?: ?(?:产品|products?))?"
# In the order of trying: "Atlas 200I/500 A2" contains "A2" but is not that family.
_NAMES = (
    ("310B", rf"Atlas ?200I/500 ?A2{_KIND}"),
    ("other", rf"Atlas ?200/300/500{_KIND}|Kirin ?\w+(?: ?处理器系列产品)?"),
    ("A3", rf"Atlas ?(?:800I ?)?A3{_KIND}"),
    ("A2", rf"(?<=A3/)A2{_KIND}"),
    ("A2", rf"Atlas ?(?:800I ?)?A2{_KIND}|A200I ?A2 ?Box ?(?:异构组件|heterogeneous components?)?"),
    ("A5", rf"(?:Ascend|昇腾) ?(?:950|910_95|910PR)(?:PR|DT)?(?:[&/] ?950DT)?(?: ?AI ?(?:处理器|processors?))?{_KIND}"),
    ("310P", r"Atlas ?(?:推理系列(?:加速卡)?产品|inference (?:series )?(?:accelerator card )?products?)"),
    ("910", r"Atlas ?(?:训练系列产品|training (?:series )?products?)"),
)
_NAME = re.compile("|".join(f"({pattern})" for _, pattern in _NAMES), re.I)
_ANY_NAME = "|".join(pattern for _, pattern in _NAMES)
PRODUCT_LIST = re.compile(rf"(?:{_ANY_NAME})(?:(?:[ /、,，和与及或]|and |or )*(?:{_ANY_NAME}))*", re.I)
ALL_SOCS = frozenset(SOCS)


def socs_of_marker(marker: str) -> frozenset[str]:
    return frozenset(_MARKERS[word] for word in marker.lower().replace(" ", "").split(",") if word in _MARKERS)


def socs_named_in(text: str) -> frozenset[str]:
    return frozenset(_NAMES[(match.lastindex or 1) - 1][0] for match in _NAME.finditer(text)) & ALL_SOCS


def in_order(socs: frozenset[str]) -> tuple[str, ...]:
    return tuple([soc for soc in SOCS if soc in socs])
