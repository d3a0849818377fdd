"""Recognises the text that states no constraint. All other text that the grammar does not read is counted as unread."""

import re

from aclprobe.pages.grammar.qualifiers import HARM
from aclprobe.pages.grammar.scope import PageScope
from aclprobe.pages.reading import explanations
from aclprobe.pages.reading.naming import is_a_name
from aclprobe.pages.reading.prose import any_of_words

_DTYPE = r"(?<![A-Za-z])(?:(?:B?FLOAT|HIFLOAT|U?INT|COMPLEX|BF|FP)\d|(?:FLOAT|DOUBLE|BOOL)(?![A-Za-z]))"
_ASPECT = r"shape|形状|维度|维数|长度|类型|dtype|格式|个数|数量|取值|大小|size"

# Words that only look like those of a constraint. They are removed first.
_HARMLESS = any_of_words(
    r"(?:暂?不?支持)?非?(?:Batch ?)?(?:确定性|一致性)|不?支持(?=通过|Batch|将|使用高精度)",
    r"不需要|无需|需要(?=求|取|和前|和后)|支持[降升]精度|需要保证(?=CANN)",
    r"是否[^,]*",
    r"(?:需要|要|所需)(?=进行|被|做|作|计算|处理|填充|norm|[^,与和为是满]{1,12}的[^,的]{0,4}(?:张量|tensor|维度|轴))",
    r"不应用|[相对响效]应|应用|同时也是|的(?:统计)?[上下]限(?=\(|$)",
    r"(?:精度|性能)问题|除[0零]错误|无法(?:保证|表示)|确保数值|保证(?=精度)|有限|第[\d一二三]维",
    r"(?<![仅只不])支持高于\d维",
    r"\bwhether\b.*|\b(?:if not specified|non-?deterministic|not (?:applied|retained|specified)|no reduction)\b",
)
# The same, but only within a name: "需要保留的个数", "是x的缩放参数", "x的压缩倍数".
_IN_A_NAME = any_of_words(
    r"需要(?=(?:保留|更新|输入|接收|分发|发送|量化)到?的)|^是(?=[^,]*的[^,的]*参数$)|(?<=压缩)倍数$|也是(?=[^,]*(?:矩阵|输出)$)"
)
_REFUSAL = any_of_words(
    r"必须|不[能可得允支要宜应]|[禁勿]|非法|报错|出错|错误(?!$)",
    r"失败|异常|拒绝|拦截|崩溃|溢出|越界|未定义|(?<!\d)[1-5]6\d{4}",
    r"\b(?:must|shall|cannot|can't|not|never|forbid\w*|unsupported|invalid|illegal|errors?|fails?|rejected|refused)\b",
)
_DEMAND = any_of_words(
    _REFUSAL.pattern,
    r"[必须需仅只应请]|要求|要么|保证|确保|无法|合法|满足|[上下]限",
    r"限[制定于]|最[多少]|至[多少]|不[大小少多低高]于|不超",
    r"倍数|整除|对齐(?!角)|固定|一致|相同|相等|一样|[不无有]重复|互斥",
    r"\b(?:should|only|no|requires?d?|needs?|mandatory|ha(?:s|ve) to|ensure|at (?:most|least)|up to|same|limit\w*)\b",
)
_BOUND = any_of_words(
    r"范围[为是在:\[(]|取值范围|值域|[大小少多高低]于|超[过出]|[<>≤≥∈]|以[内上下]|最[大小高低长][为是\d]|的幂",
    r"[奇偶正负]数|[正负]整数|非[负零空]|[升降]序排|递[增减]|方阵|正定|对称矩阵",
    r"\b(?:range|greater|less|exceeds?|between|positive|negative|even|odd|square|sorted|multiple of)\b",
)
_PROPERTY = any_of_words(
    rf"支持|等于|(?:{_ASPECT})(?:[为是=:同与和在由]|\d)|[\d一二两三四五六七八] ?(?:维|D\b)|(?-i:{_DTYPE})",
    r"\b(?:supports?|supported|equals?)\b|\b(?:shape|type|format|length|size|rank|value)s? (?:is|are|can)\b|\b\d-D\b",
)
_VERB = any_of_words(
    r"(?<![作称记因成])为(?!.*的(?:梯度值?|结果)$)|是|[很太]|^[取有含无不](?![反同])|\b(?:is|are|has|have|can|may|(?:contain|stay|remain|become|give|get|make)s?)\b"
)

_LINK = any_of_words(
    r"^(?:根据(?:不同)?(?:设备|芯片)型号[^,]{0,12}有不同的?限制|不同设备型号支持情况不同)(?=,(?:详细)?参见)",
    r"\([^()]{0,6}(?:参见|详见|参考|see )[^()]*\)",
    r"(?:具体|详细)?请?(?:参见|详见|请见|参考|参照|见(?=[下上表约“\"]|\w+参数)|^见)[^,且]*",
    r"(?:for details, )?\b(?:see|refer to) [^,]*",
)
_HEADING = any_of_words(
    r"(?:如下|以下|下列|下表)[^,\d]{0,12}$|(?:限制|约束|要求|说明|处理|场景|模式|支持度|为例)$",
    r"\b(?:following|follows|below)\b[^,\d]{0,30}$|\b(?:constraints|restrictions)$",
)
_NOTHING = re.compile(
    r"\W*(?:无|暂无|无约束|无限制|不涉及|不限|任意|none|n/?a|其中|注意?|说明|同理|否则|note)?\W*", re.I
)
_ADVICE = any_of_words(r"建议|推荐|^(?:例如|比如|举例|示例)|\b(?:recommended|advised|for example)\b")
_MEANING_OF_A_VALUE = any_of_words(
    r"""(?:[\d"']|true|false|空指针)时?(?:表示|代表|对应)|^(?:分别)?(?:表示|代表|对应)[A-Z0-9_、]+$|^\d+=\w+$""",
    r"""(?:[\d"']|true|false) (?:indicates|means)\b""",
)
_MEANING = any_of_words(
    r"表示|代表|表明|指的是|是指|含义|(?:就是|即为|称为)[^,]{1,12}场景$|意为|用于|用来|^对应|对应参数",
    r"公式中|^即|^指定|^控制|等同于|等价于|相当于|(?:Device|Host) ?侧",
    r"^(?:其中)?(?-i:[A-Z][A-Z_]*)为\D*(?:[行列层头个]数|数量)$|(?:被|待|正向|反向)[^为是]*(?:张量|输入值?|tensor)$",
    r"\b(?:indicat\w+|means?|represents?|specif(?:y|ies|ying)|denotes?|used (?:to|for)|formula)\b",
    r"\bon the (?:device|host)\b",
)
_STANDS_FOR = any_of_words(r"^[则就]?视为", r"^it is (?:treated|regarded) as\b")  # the meaning of a special value
# Determinism, speed, accuracy, defaults, and arguments that have no effect.
_NOT_BINDING = any_of_words(
    r"确定性|一致性|版本匹配|配合使用|aclrt(?:Ctx)?SetSysParamOpt",
    r"(?:默认|缺省)(?:$|值|[为是按对不取]|配置|使用|采用|转换|所有|[-\d\"']|true|false)",
    r"性能|误差|无关$|可选(?:参数|输入|输出)$",
    r"(?:[高升降低合]|计算)精度(?![为是])|精度(?:无法保证|损失|问题|控制|级别|有限|下降|差异|模式)",
    r"(?:预留|保留)(?:参数|字段)$|暂未使用|暂不使用|生效$|参数无效|[有无]意义|忽略|获取$|^开启后$",
    r"\b(?:deterministic|performance|defaults? (?:to|value)|by default|(?:is|are) (?:ignored|reserved))\b",
    r"\b(?:reserved (?:parameter|field)|(?:reduced|high|higher|computation) precision|(?:precision|accuracy) loss)\b",
    r"^reserved$",
)
# How the operator computes. Any other thing that "will" happen may be a failure.
_COMPUTES = (
    r"转[换化调]|按|使用|以|进行|执行|对.*[做进作]|在算子内|视为|处理|推导|广播|累加|构造|填充|保留|开启|启用|取"
)
_BEHAVIOUR = any_of_words(
    rf"(?:会|^将)(?:自动|默认|强制|由框架)*(?:{_COMPUTES})|^会?将.*(?:视为|转[换化]|进行|填充|做)",
    r"^(?:转[换化]|保留|进行|执行|对.*[做进])|视为|不[做进执保]|保持不变|参与计算",
    r"(?:按|采用|使用|以|进行|精度)[^,]*(?:计算|运算|处理|累加)$|^采用.*模式$",
    r"\b(?:will be|is) (?:converted|treated|regarded|performed|retained)\b",
)
_NUMBER = r"[-+±]?(?:inf|nan|\d+(?:\.\d+)?)"
_SPECIAL_VALUE = rf"{_NUMBER}(?:(?:[、/或]| or ){_NUMBER})*"
_RESULT_FOR_A_VALUE = any_of_words(
    rf"(?:当|若|如果)?输入值?(?:[是为]{_SPECIAL_VALUE}|在[\[(][-\d., ]+[\])]之间)时?,"
    rf"则?(?:输出|结果)值?也?[是为]{_SPECIAL_VALUE}",
    rf"(?:if|when) the input is {_SPECIAL_VALUE}, the (?:output|result) is {_SPECIAL_VALUE}",
)
_LOSS_OF_ACCURACY = re.compile(
    r"(?:由于|因为?)[^,]*精度[^,]*(?:,无法表示[^,]*)?,[^,]*(?:精度无法保证|误差|精度损失)(?:,(?:可以|建议)[^,]*高精度[^,]*)?"
)
_PREDICTION = any_of_words(r"[^机社]会|^会|将被|导致|造成|引[起发]|\b(?:will|would|causes?|leads? to|results? in)\b")
_WHEN = "(?<![同超暂临])(?:时(?![间刻序延])|的话|的情况下),?"
_IF = r"(?:当(?![前作做成于])|如果|若(?!干)|一旦|只要)"
_CONDITION = any_of_words(
    rf"{_IF}.{{1,200}}?{_WHEN}|(?:^|(?<=,))(?:[^,]{{1,80}}{_WHEN}|(?:{_IF}|when(?:ever)? |if |once )[^,]*,|\w+=\w+,)"
)
# In "计算时的权重" and "反向时输出的梯度", 时 says when a thing is used. It is no condition on an argument.
_OCCASION = re.compile(r"(?:计算|[正反]向|[量池]化|操作|抽样|配合使用|[何此])时|时(?=的|是否|钟)")
_CONDITION_AFTER = any_of_words(r"\b(?:if(?! not specified)|when|whenever|unless)\b|除非|否则")
_CLAUSE = re.compile(r"(?:[^,(\[{且]|[(\[{][^)\]}]{0,200}[)\]}]|[(\[{])+")
_LIMIT_OF_CONTENTS = any_of_words(_BOUND.pattern, r"范围|不能|不支持|必须|互不|各不相同|不重复|cannot|must")


def states_no_constraint(
    text: str, scope: PageScope, *, may_be_a_name: bool = False, is_label: bool = False, is_conditional: bool = False
) -> bool:
    """Whether each clause is recognised as a meaning, advice, a link, or how the operator computes.

    The first sentence of a description `may_be_a_name`, such as "the gradient of x". So may a label or a heading.
    What happens under a condition may be a failure in any words, so there only a meaning or advice is recognised.
    """
    unlinked = _LINK.sub("", text)
    if _RESULT_FOR_A_VALUE.fullmatch(unlinked) or _is_about_accuracy(unlinked) or explanations.is_an_offer(text):
        return True
    if HARM.search(_HARMLESS.sub("", unlinked)):
        return False
    # A condition limits nothing by itself. The clause after it decides.
    bare = _CONDITION.sub(lambda match: "," if _only_sets_a_case(match) else match[0], unlinked)
    is_conditional = is_conditional or _has_condition(unlinked)
    may_be_a_name = may_be_a_name or unlinked != text
    return all(
        (_is_description(clause, may_be_a_name) and (not is_conditional or _explains(clause)))
        or (is_label and _is_heading(clause))
        or explanations.explains(clause, scope)
        for clause in map(str.strip, _CLAUSE.findall(bare))
    )


def _only_sets_a_case(condition: re.Match[str]) -> bool:
    """Not in "x大于y(训练时)", where only the aside is a condition."""
    is_whole = condition[0].count("(") <= condition[0].count(")")
    return is_whole and bool(condition.string[condition.end() :]) and not _is_demand(condition[0])


def _is_about_accuracy(text: str) -> bool:
    """A cause and the loss of accuracy that follows from it. The call is allowed all the same."""
    match = _LOSS_OF_ACCURACY.fullmatch(text)
    if match is None:
        return False
    words = _HARMLESS.sub("", text)
    return not any(limit.search(words) for limit in (HARM, _DEMAND, _BOUND))


def _has_condition(text: str) -> bool:
    return bool(_CONDITION.search(_OCCASION.sub("", text)) or _CONDITION_AFTER.search(text))


def _explains(clause: str) -> bool:
    return bool(_NOTHING.fullmatch(clause)) or any(words.search(clause) for words in (_ADVICE, _MEANING, _STANDS_FOR))


def _is_demand(clause: str) -> bool:
    return _DEMAND.search(_HARMLESS.sub("", clause)) is not None


def _is_heading(clause: str) -> bool:
    """The lines under it state the constraints. Under "not supported:", they would not look like any."""
    return bool(_HEADING.search(clause)) and not re.search(
        r"[不未仅只]支持|不允许|禁止|不能|必须|\bnot\b|unsupported", clause
    )


def _is_description(clause: str, may_be_a_name: bool) -> bool:
    if _NOTHING.fullmatch(clause):
        return True
    words = _HARMLESS.sub("", _IN_A_NAME.sub("", clause) if may_be_a_name else clause)
    if _ADVICE.search(clause):
        return not _REFUSAL.search(words)
    if _DEMAND.search(words):
        return False
    if _MEANING_OF_A_VALUE.search(clause):
        return not re.search(f"支持|范围|support|range|(?:{_ASPECT})为(?!.*[表对])", words, re.I)
    if _BOUND.search(words):
        return False
    if _NOT_BINDING.search(clause) or _BEHAVIOUR.search(clause):
        return "支持" not in words
    if _PROPERTY.search(words) or _PREDICTION.search(words):
        return False
    return bool(_MEANING.search(clause)) or (may_be_a_name and not _VERB.search(words) and is_a_name(clause))


def limits_what_rules_cannot_see(sentence: str) -> bool:
    """For a sentence that was understood and gave no rule: whether it limits a tensor's contents or its strides."""
    return _LIMIT_OF_CONTENTS.search(_HARMLESS.sub("", sentence)) is not None
