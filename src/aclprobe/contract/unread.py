"""What a sentence that was not understood could be about. The answers err towards yes."""

import re

from aclprobe.contract.model import Topic

_NAMES = re.compile(r"[A-Za-z_]\w*", re.ASCII)  # the digits of INT8 or x1 are no numbers
_LIMIT = re.compile(
    r"[\d<>≤≥＜＞]|[一二两三四五六七八]维|[零正负奇偶空]|[大小多少高低]于|超[过出]|至[少多]|最[大小多少高低]|范围|倍|整除|标量|限"
    r"|\b(than|least|most|exceeds?|range|between|zero|one|positive|negative|odd|even|empty|multiple|divisible|scalar"
    r"|max\w*|min\w*|limit\w*)\b",
    re.IGNORECASE,
)
_OF_SIZES = re.compile(r"[维轴空]|大小|长度|个数|标量|shape|size|dim|rank|axis|axes|length|empty|scalar", re.IGNORECASE)
_OF_VALUES = re.compile(r"数据范围|数值|取值|精度|数据类型|value|precision|data type", re.IGNORECASE)


def limits_in(text: str) -> tuple[Topic, ...]:
    """Whether it may set a limit on a "shape" (a rank, size or length), and on a "value"."""
    if not _LIMIT.search(_NAMES.sub(lambda name: f" {re.sub('[0-9]', '', name[0])} ", text)):
        return ()
    return ("value",) if _OF_VALUES.search(text) and not _OF_SIZES.search(text) else ("shape", "value")
