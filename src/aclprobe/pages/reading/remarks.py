"""Whole sentences that bind no caller: defaults, notation, examples, and what the operator does with a call."""

import re

from aclprobe.pages.grammar.lexer import in_plain_characters
from aclprobe.pages.grammar.qualifiers import HARM
from aclprobe.pages.reading.prose import any_of_words

_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_NAMES = rf"{_NAME}(?:[、和与或/]{_NAME})*"
_API = r"aclnn\w+?(?:接口|算子)"
_WORDS = r"[^,:]*"
_CASE = r"[^,:]{1,48}(?:时|场景下?)[,:]?"

_WITHOUT_THE_ARGUMENT = (
    r"(?:如果?|若|当)?(?:不(?:传入?|配置|指定|输入|使用)(?:该参数|[该此]项?输入|该项|该功能|序列长度|seqlen|或空串)?"
    r"|传入(?:空指针|nullptr)(?:或空字符串)?|(?:指定)?为None)(?:\(传入?nullptr\))?时?,?(?:可传入(?:nullptr|None),)?"
)
_DEFAULTS = (
    rf"{_WITHOUT_THE_ARGUMENT}(?:则视为|表示|(?:算子内?[将会])?(?:默认|按照?))[^:]*",
    r"(?:兼容历史版本,)?(?:用户)?如不使用该参数,?不传入?(?:\(即为nullptr\))?即可",
    rf"(?:{_CASE})?如(?:配置|不配置)(?:[该此]项?输入|该项),算子[内将会]+{_WORDS}(?:,忽略{_WORDS},提升性能)?",
)
_NOTATION = (
    r"支持场景中单表示单tensor,多表示多tensor,表示顺序为.*",
    r'下面表格支持场景用"单"表示.*',
    rf"(?:mx|MX)量化是特殊的{_NAME}量化",
    r"值依赖|可选项",
)
_EXAMPLES = (
    r"假设真实的?S长度为\[[\d, ]+\],(?:[^,]*,)?则传入的\w+为\[[\d, ]+\]",
    r"以[^:]*为例:\[[\d, ]+\]",
    r"(?:例如|示例):[^一-鿿]*",
)
_WHAT_THE_OPERATOR_DOES = (
    r"[^,:]*搬运[起终]点计算公式为:[\w -]+",
    rf"{_WORDS}{_NAME}小于0时将被置为0",
    rf"{_CASE}以{_WORDS}为准",
    rf"(?:{_NAME} ?= ?[\d、]+(?:的场景|时,))?(?:[^,]*如果为空指针,[^,]*,则)?忽略入参{_NAMES}(?:并按照相关规则赋值)?",
    rf"(?:{_CASE})?(?:无论此项如何配置,算子均将忽略|忽略{_NAMES},执行逻辑回退到aclnn\w+)",
    r"(?:仅|只)(?:在|当)[^,]{1,48}生效(?:,否则不生效)?",
    rf"{_NAMES}[仅只]在[^,]{{1,48}}生效,否则不生效",
    rf"{_CASE}{_NAMES}参数不生效,固定为全计算",
    rf"(?:[A-Za-z ]+算法对?)?{_NAME}乘{_NAME}的结果(?:减去{_NAME})?(?:,(?:先|再|接着)?[取求]\w+?)+,?得到{_NAME}",
    rf"最后对{_NAME}取log,再加上{_NAME}得到的结果",
    rf"(?:{_CASE})?{_NAME}中?(?:的(?:最后一个)?值)?约束了输出数据的有效部分,{_NAME}中?未指定的部分将不会参与更新",
    rf"{_CASE}(?:{_NAME}|接口内部)?会?将每个(?:INT32)(?:视为|识别成)8个INT4",
    r"(?:提[前请]申请的cache,)?输入输出同地址复用|既是输入也是输出(?:\(原地操作\))?|接口基于传入Tensor原地更新",
    rf"(?i:inplace)模式,{_NAME}同时作为输出写入结果",
    rf"(?:入参为空处理:)?{_NAME}为空Tensor(?::|时)直接返回",
    r"入参为空的处理:算子内部需要判断参数\w+是否为空,如果是空则直接返回",
    rf"{_NAME}为空Tensor时,\w+框架会处理",
    r"其余在上述参数说明中标注了.*的入参为空指针时,不进行处理",
    rf"参数{_NAME}不为空Tensor,参数{_NAMES}为空tensor(?:\([^()]*\))?,则{_NAME}填充为全零",
    rf"{_CASE}(?:无需|需要)进行{_NAME}数据重排",
    rf"(?:{_CASE})?通过{_NAMES}(?:获取|计算){_WORDS}长度",
    rf"如果{_WORDS},且{_WORDS},则(?:通过{_NAME}的shape推导batch|获取{_NAME}中的[A-Za-z ]+信息)",
)
_OTHER_APIS = (
    r"该接口若?与PyTorch配合使用时,需要保证CANN相关包与PyTorch相关包的版本匹配",
    rf"输出结果作为aclnn\w+的{_NAME}输入",
    rf"可使用{_API}(?:以及{_API})?完成输入Format从ND到{_WORDS}的转换",
)
_SPEED_AND_ACCURACY = (
    r"aclnn\w+默认采用确定性实现,相同输入多次调用结果一致",
    r"batch一致性:通过aclrtSetSysParamOpt\(\)[^,]*,开启后可以满足计算结果和[^,]*无关",
    rf"(?:其他限制:)?对于{_WORDS}的场景,建议padding到{_WORDS}来提高性能,多余部分{_WORDS}",
    rf"由于底层指令限制,{_CASE}会出现明显性能下降,此时建议{_WORDS}",
    rf"(?:{_CASE})?[^,]*,并传入{_WORDS}的情况下,建议开启{_WORDS}",
)
_REMARK = any_of_words(*_DEFAULTS, *_NOTATION, *_EXAMPLES, *_WHAT_THE_OPERATOR_DOES, *_OTHER_APIS, *_SPEED_AND_ACCURACY)
# The forms above leave room for free words. None of them may be a demand.
_DEMAND = re.compile(r"必须|[须需]要?(?:为|是|与|传|满足)|要求|[仅只]支持|只能|不[能得可]|禁止|应[为当该]|不超过|倍数")

_LETTER = r"[A-Z]\d? ?\([A-Za-z -]+\)(?:表示|是)[^,、()\d]{1,20}(?:大小|长度|头数|尺寸)"
_GLOSSARY = re.compile(
    rf"(?:^{_NAMES}(?:数据排布格式支持从多种维度解读,|参数维度含义:)|^数据排布格式支持从多种维度解读,)?"
    rf"(?:(?:其中)?T是B和S合轴紧密排列的数据\([^()]*\)[,、])?(?:其中)?{_LETTER}(?:、{_LETTER})+"
    r"(?:,(?P<head_size>且满足D ?= ?H ?/ ?N))?(?:、T表示所有Batch输入样本序列长度的累加和)?"
)


def binds_nobody(sentence: str) -> bool:
    """`sentence` is in plain characters."""
    return bool(_REMARK.fullmatch(sentence)) and not _DEMAND.search(sentence) and not HARM.search(sentence)


def without_glossary(sentence: str) -> str:
    """What a sentence says besides the meanings of the letters in layouts, as in "B(Batch)表示批量大小、S…"."""
    plain = in_plain_characters(sentence)
    glossary = _GLOSSARY.search(plain)
    if glossary is None:
        return sentence
    clauses = (plain[: glossary.start()], "D=H/N" if glossary["head_size"] else "", plain[glossary.end() :])
    return ",".join(filter(None, (clause.strip(",") for clause in clauses)))
