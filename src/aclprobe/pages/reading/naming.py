"""Whether a clause is built as a name, such as "the gradient of x". A statement may stand in the same place."""

import re

from aclprobe.pages.reading.prose import any_of_words

_ASIDE = re.compile(r"\([^()]*\)")
# A Chinese name ends with its noun. Most nouns of the field end with one of these characters.
_NOUN = (
    r"(?:[量数值度参果型式引阵置据子重表态轴长率项组点幂标素框器布码积序名签格域级差寸期界件宽号门心图例法位比口离围记性景况息核和程系]"
    r"|输[入出]|大小|约束|填充|偏移|序列|[行的]列|采样|操作|[计运]算|损失|间隔|方向|部分|描述|说明|备注|功能|[上下]限|选择|分配|拷贝|差异|分支"
    r"|名称|量化|规则|特征|专家|布局|标[识志]|分布|介绍|映射|上下文|来源|形状|[定语]义|详情|缩放|策略|修正|处理|实现|累加|参数校验)"
)
_CHINESE_NAME = any_of_words(
    rf"{_NOUN}[ -~]*$",
    r"的(?:[^的]{1,2}|[ -~]+)$|^第.{1,3}[个类]|^[^的]{1,4}$",
    r"(?:输[入出]|量化|[正反前]向|目标|索引|权重|梯度|掩码|结果|位置|中间|源|全局|本地)[大小最]*[ -~]*[A-Za-z]\w*$",
    r"(?:ID|(?<!空)tensor|scale|length)$|的[^的]{1,2}[ -~]+$",
    # What the operator does with it.
    r"^(?:计算|实现|存[储放]|保存|描述|标[记识]|选择|提供|输出|返回|记录|决定|确定|定义|包含|以避免|以确保|对于|针对)",
    r"(?:得到|写入|输出到|存储在|保存在)(?:[ -~]*|此张量)中?$|是否|^\d+-对应|的[ -~α-ω]+$",
    # A lead-in, or a list of names.
    r"(?:如下|包括|(?:情况|量化|模式|格式|场景)下|约束外)$|^(?:作用)?在[ -~]+上$|^[ -~、×]+$",
    r"^每个[ -~]+中$|域内$|^来自|^供.*使用$|^由[ -~]+控制$|防止除[0零]$|拼接组成$",
)
_TELLS_THE_CALLER = any_of_words(
    r"用户(?!.*的)|调用[方者]|自[行负]|[提事预]先|提前|即可|暂未|尚未|未经|[未不](?:做|作|会|进行)?(?:校验|检查|验证|适配|实现)",
    r"互不|共[用享](?:同一|内存|地址)|(?:^|默认|固定|直接)[传填置](?![入递给充出播输换信])|再传入",
    r"\b(?:callers?|users?|unchecked)\b|^(?:pass|set|use|keep|leave)\b(?! of)",
)
_AFTER_THE_NOUN = re.compile(
    r" (?:of|for|in|to|from|on|at|by|with|after|before|along|that|which|whose|where|\w+ed|corresponding) .*", re.I
)
_ENGLISH_NOUN = any_of_words(
    r"\b(?:tensor|input|output|result|value|scalar|matrix|vector|list|array|index|indice|weight|bias|gradient|data"
    r"|dimension|axis|axe|size|shape|type|mode|number|factor|parameter|coefficient|scale|offset|mask|length)"
    r"s?(?: \w+)?$"
)


def is_a_name(clause: str) -> bool:
    if _TELLS_THE_CALLER.search(clause):
        return False
    bare = _ASIDE.sub("", clause).strip()
    if not bare.isascii():
        return _CHINESE_NAME.search(bare) is not None
    words = [word for word in _AFTER_THE_NOUN.sub("", bare).split() if word.lower() not in ("a", "an", "the")]
    if not re.search(r"[a-z]{2} [a-z]{2}", bare, re.I):  # a symbol or a formula
        return True
    may_hold_a_verb = len(words) > 1 and re.fullmatch(r"[a-z]+[^sui]s", words[-2]) is not None
    return not may_hold_a_verb and (
        len(words) <= 2 or (len(words) <= 5 and bool(_ENGLISH_NOUN.search(" ".join(words))))
    )
