"""Labels such as "维度约束：", which stand before a sentence or above a list."""

import re

from aclprobe.pages.grammar.lexer import in_plain_characters
from aclprobe.pages.grammar.qualifiers import HARM

_TOPIC = (
    r"(?:其[他它]|特殊|公共|使用|参数|输入|输出|规格|维度|类型|数据类型|取值|值域|格式|约束|"
    r"shape|dtype|layout|head|和|与| )"
)
_ONLY_A_TOPIC = re.compile(
    rf"{_TOPIC}+(?:约束|限制|说明)|参数说明里shape格式说明|{_TOPIC}+随\w+变化"
    r"|关于数据shape的约束,以\w*layout的[A-Z、]+(?:为例|举例)(?:\([^()]*\))?(?:,其中)?"
    r"|\[!NOTE\]|(?:下述)?参数说明中涉及到的(?:公共)?变量说明|各参数的shape约束可以描述如下|常见字段释义"
    r"|(?:不同产品|参数)?[A-Za-z0-9、]*的?支持情况(?:差异)?",
    re.I,
)
_ANNOUNCES = re.compile(r"[^,]*(?:(?:类型|组合|shape)[为有]|场景(?:\([^()]*\))?|如下|要满足下表(?:\(其中.*\))?)")
_FORBIDS = re.compile(r"[仅只不未无必须禁]|拦截")


def names_only_a_topic(label: str) -> bool:
    """What stands under it holds for every call."""
    return _ONLY_A_TOPIC.fullmatch(in_plain_characters(label)) is not None


def only_announces(label: str) -> bool:
    """As in "量化场景支持的数据类型为：". It names a case, and the limits of that case are in the lines under it."""
    text = in_plain_characters(label)
    return bool(_ANNOUNCES.fullmatch(text)) and not _FORBIDS.search(text) and not HARM.search(text)
