"""Keyword tests for text that the grammar does not read."""

import re

from aclprobe.pages.grammar.lexicon import NUMBERS


def any_of_words(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.I)


_DEMAND_WORDS = any_of_words(
    r"必须|需(?:要)?(?:满足|[与和为是])|要求|[仅只](?:支持|能)|不支持|不能|取值范围(?!的)",
    r"\b(?:must|cannot|only supports?)\b",
)
_IN_BRACKETS = re.compile(r"[(（][^()（）]*[)）]")
_NOT_ABOUT_ARGUMENTS = any_of_words(
    r"平台|产品|处理器|芯片|架构|执行器|执行失败|拷贝.{0,10}异常|内部(?:创建|错误|.{0,12}失败)|中间(?:计算)?结果",
    r"runtime|soc_?version|executor|copying data|platform|processor",
)
_NULLABLE = any_of_words(
    r"(?<![不必])(?:可选(?!值)|可以?(?:为|传入?|是)空|支持(?:传入?|输入)?(?:空指针|nullptr))",
    r"(?<!不支持)(?<!不能)(?:传入?|为|用)(?:空指针|nullptr)|预留参数|\boptional\b",
)
_MEANING = re.compile(
    r"(?:^|[,、;|:。]|支持|传入|范围为?|取值为?|值为|[Tt]he value|当.{0,30}?[为=]|[ ](?=-?\d+:))\s*"
    r"""(?:-(?=["']))?(?<![\w.])(-?\d{1,4}|["'][\w.-]+["'])\s*"""
    r"(?::|\((?!\d)|-(?!\s*\d)|时?,?(?:表示|代表|对应)|indicates?|means?)",
    re.A,
)
_EXHAUSTIVE = re.compile(r"枚举|支持\s*[\d\"']|取值范围:? ?[\d\"']|取值(?:及|如下)|enumerat", re.I)
_WIDENED = re.compile(r"[同都均]为FLOAT16.{0,200}?\b(\w+)的?数据类型为FLOAT(?!16|8|4)", re.A)
_RETURNED_RANK = re.compile(
    r"(?:返回|输出|生成)[^,。]*的([\d一二两三四])维(?:张量|tensor)|returns? an? (\d)-?D tensor", re.I
)


def is_worded_as_demand(sentence: str) -> bool:
    """In a description, only a sentence that is worded as a demand is taken for one."""
    return bool(_DEMAND_WORDS.search(_IN_BRACKETS.sub("", sentence)))


def is_example(sentence: str) -> bool:
    return re.match(r"例如|比如|举例|示例|for example", sentence, re.I) is not None


def is_about_the_machine(error_row: str, names_an_argument: bool) -> bool:
    if re.match(r"API ?内部校验错误|tiling发生异常|tiling阶段", error_row):  # a row for any other error
        return True
    is_about_arguments = names_an_argument or re.search("shape|数据类型|dtype", error_row)
    return bool(_NOT_ABOUT_ARGUMENTS.search(error_row)) and not is_about_arguments


def hints_at_null(text: str) -> bool:
    return _NULLABLE.search(text) is not None


def widens(text: str, output: str) -> bool:
    """Whether it speaks of a FLOAT output for inputs that are all of half precision."""
    return output in _WIDENED.findall(text)


def explained_values(lines: list[str]) -> tuple[list[str], bool]:
    """The values that an entry explains one by one ("0：none，1：mean"), and whether it says that they are all."""
    values = [value for line in lines for value in _MEANING.findall(line)]
    literals = [repr(value.strip("\"'")) if value[0] in "\"'" else str(int(value)) for value in values]
    return list(dict.fromkeys(literals)), any(_EXHAUSTIVE.search(line) for line in lines)


def returned_rank(sentence: str) -> int | None:
    """The number in "返回…的1维张量"."""
    match = _RETURNED_RANK.search(sentence)
    return int(NUMBERS.get(match[1]) or match[1] or match[2]) if match else None
