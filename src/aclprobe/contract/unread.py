"""What a sentence that was not understood could be about. The answers err towards yes."""

import re

from aclprobe.contract.model import Topic

LARGE = 1000
_NAMES = re.compile(r"[A-Za-z_]\w*", re.ASCII)  # the digits of INT8 or x1 are no numbers
_LIMIT = re.compile(
    r"[\d<>≤≥＜＞]|[一二两三四五六七八]维|[零正负奇偶空]|[大小多少高低]于|超[过出]|至[少多]|最[大小多少高低]|范围|倍|整除|标量|限"
    r"|\b(than|least|most|exceeds?|range|between|zero|one|positive|negative|odd|even|empty|multiple|divisible|scalar"
    r"|max\w*|min\w*|limit\w*)\b",
    re.IGNORECASE,
)
_OF_SIZES = re.compile(r"[维轴空]|大小|长度|个数|标量|shape|size|dim|rank|axis|axes|length|empty|scalar", re.IGNORECASE)
_OF_VALUES = re.compile(r"数据范围|数值|取值|精度|数据类型|value|precision|data type", re.IGNORECASE)
_NO_BOUND = re.compile(r"空指针|一[致样般些]|[第前后间][\d一二两三四五六七八]|2(?=\^|\*\*|<sup>|的\d+次方)")
_NUMBER_WORDS = {
    0: r"[零空正负]|标量|zero|empty|positive|negative|scalar",
    1: r"[一单]|向量|\bone\b|single|vector",
    2: r"[二两奇偶]|[的数]倍|整除|对齐|矩阵|two|odd|even|multiple|divisible|align|matrix",  # each rules out 1
    **dict(enumerate(("三|three", "四|four", "五|five", "六|six", "七|seven", "八|eight"), 3)),
    LARGE: r"[\^千万]|\*\*|次方|<sup>|int|max",
}


def limits_in(text: str) -> tuple[Topic, ...]:
    """Whether it may set a limit on a "shape" (a rank, size or length), and on a "value"."""
    if not _LIMIT.search(_without_digits_in_names(text)):
        return ()
    return ("value",) if _OF_VALUES.search(text) and not _OF_SIZES.search(text) else ("shape", "value")


def numbers_in(text: str) -> tuple[int, ...]:
    """The whole numbers at which it may draw a line, without their signs. LARGE stands for any from there up."""
    plain = _NO_BOUND.sub(" ", _without_digits_in_names(text))
    numbers = {int(digits[:5]) for digits in re.findall(r"\d+", plain)}
    numbers |= {number for number, words in _NUMBER_WORDS.items() if re.search(words, plain, re.IGNORECASE)}
    return tuple(sorted({min(number, LARGE) for number in numbers}))


def _without_digits_in_names(text: str) -> str:
    return _NAMES.sub(lambda name: f" {re.sub('[0-9]', '', name[0])} ", text)
