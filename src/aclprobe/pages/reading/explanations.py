"""Clauses that explain a value, a letter or an effect. Their form shows that they limit no call."""

import re

from aclprobe.pages.grammar.qualifiers import HARM
from aclprobe.pages.grammar.scope import PageScope
from aclprobe.pages.reading.prose import any_of_words

_VALUE = r"""(?:-?\d+(?:/\d+)*|true|false|"[\w-]*"|'[\w-]*')"""
_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_NAMES = rf"{_NAME}(?:[、和与/]{_NAME})*"
# An explanation with one of these may hold a limit too.
_LIMITS = any_of_words(
    r"必|须|需(?!要(?:转置|输出$))|要求|支持|[仅只]|不[能可得允]|禁|(?<![对相响效])应(?!用)|[未待]实现|预留|保留(?:值|配置)|废弃|无效值",
    r"范围|[大小少多高低等]于|超过|[<>≤≥]|一致|相[同等]|倍|整除|对齐|固定|[奇偶正负整]数|非[负零空]|递[增减]|[升降]序|单调|之和|[累求]加",
    r"(?:shape|维度|长度|大小|类型|取值)[为是]|(?<![a-z])(?:b?float|u?int|bf|fp)\d+(?! ?(?:\w+ ?)?[^,]{0,6}量化)",
    r"\b(?:must|only|shall|should|supports?|supported|reserved|requires?d?)\b",
)
_MEANING_OF_A_VALUE = re.compile(rf"(?:{_NAME}为|[取配]?[值置]?为|传入)?{_VALUE}时?,? ?(?:表示|代表|表明)(.+)", re.I)
_LISTED_VALUE = re.compile(rf"{_VALUE} ?(?::|=|为) ?(?![\d(\[])(.+)", re.I)
_MEANING_OF_A_LETTER = re.compile(
    rf"(?:其中)?({_NAME}) ?(?:\([A-Za-z -]+\))? ?(?:为|是|即|指|表示|代表)"
    r"((?:[^\d(\[]|(?<=[A-Za-z])\d)*(?:[^的]数|数[量目]|大小|长度|维度|尺寸|[ -](?:size|length|dim|num|number)))",
    re.I,
)
_OF_ANY_SIZE = re.compile(r"支持泛化|(?:取值范围:?|\w{0,8})(?:不限制|无(?:明确)?限制)|大小由用户输入场景决定")
_EFFECT = re.compile(
    rf"则?(?:用户配置的|配置后|[该此]|其余场景该)?(?:{_NAMES})?(?:参数|入参|输出)?(?:内容)?(?:均|都|才)?(?:不会?)?生效"
    rf"|则?(?:(?:其余场景)?[该此]|{_NAMES})(?:参数|输出(?:内容)?)无效|(?:算子)?[均则]?[会将]?忽略(?:入参|该参数|这两个入参)?(?:{_NAMES})?"
    r"|否则不会对其进行操作"
)
_SOURCE_OF_A_SIZE = re.compile(
    rf"(?:{_NAME}未传入)?(?:则|优先)?通过{_NAMES}(?:的shape|中的元素)?(?:推导|获取)[A-Za-z/ ]+(?:长度|数)?"
    rf"|优先(?:获取|使用){_NAME}(?:中的[A-Za-z ]+信息)?"
)
_USUAL_VALUE = re.compile(r"(?:一般|通常)(?:设置?为|取)[^,]+")
# It allows more, and a call that uses it is no less specified than before.
_OFFER = re.compile(
    rf"(?:{_NAMES})?支持(?:[A-Za-z]+[=为]0[,、] ?)*[A-Za-z]+[=为]0的空(?i:tensor)|支持转置[/和]不转置场景|true/false"
)

_NOT_A_LIMIT = r"(?:(?!必|须|需|要求|支持|[仅只]|不能|不可|不得|否则|但)[^,])"
# Whole sentences. Their conditions compare values, but what follows from them is only advice or the operator's work.
_REMARK = any_of_words(
    r"(?:建议|推荐|默认)值: ?[-+\w.]+",
    rf"{_NOT_A_LIMIT}+(?:的时候|时),?(?:建议|可传入默认值){_NOT_A_LIMIT}+(?:,(?:来|以|表示){_NOT_A_LIMIT}+)?",
    rf"(?:{_NOT_A_LIMIT}+,)*(?:但会带来性能上的下降|{_NOT_A_LIMIT}*(?:可能存在性能劣化|性能通常优于{_NOT_A_LIMIT}+,建议{_NOT_A_LIMIT}+))",
    rf"如果算子可判断出{_NOT_A_LIMIT}+,会自动开启{_NOT_A_LIMIT}+(?:,例如.*)?",
    rf"(?:{_NAME}为\w+时,)?(?:{_SOURCE_OF_A_SIZE.pattern})(?:,(?:{_SOURCE_OF_A_SIZE.pattern}))*",
    rf"(?:该输入(?:进行{_NOT_A_LIMIT}+后结果)?|直接)作为[A-Za-z]+计算的[左右]矩阵输入",
    r'(?:本文)?公式中的"/"表示整除',
    r"(?:[当目]前)?暂未启用",
    r"(?:输入类型需为|仅支持)(?:list|aclIntArray\*|char\*)(?:类型)?(?:,元素类型为INT64)?",  # the prototype fixes it
)


def is_a_remark(sentence: str) -> bool:
    return _REMARK.fullmatch(sentence) is not None and not HARM.search(sentence)


def explains(clause: str, scope: PageScope) -> bool:
    if any(form.fullmatch(clause) for form in (_OF_ANY_SIZE, _EFFECT, _SOURCE_OF_A_SIZE, _USUAL_VALUE, _OFFER)):
        return True
    if letter := _MEANING_OF_A_LETTER.fullmatch(clause):
        return scope.loosely(letter[1]) is None and names_no_limit(letter[2], scope)
    value = _MEANING_OF_A_VALUE.fullmatch(clause)
    return value is not None and names_no_limit(value[1], scope)


def is_an_offer(sentence: str) -> bool:
    return _OFFER.fullmatch(sentence) is not None


def explains_a_value(sentence: str, scope: PageScope) -> bool:
    """As in "0：不量化", in a list of an argument's values."""
    value = _LISTED_VALUE.fullmatch(sentence)
    return value is not None and names_no_limit(value[1], scope)


def names_no_limit(meaning: str, scope: PageScope) -> bool:
    """A meaning that names an argument ties the letter or the value to that argument."""
    names_an_argument = any(scope.loosely(word) for word in re.findall(_NAME, meaning))
    return not (names_an_argument or _LIMITS.search(meaning) or HARM.search(meaning))
