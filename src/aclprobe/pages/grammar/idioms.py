"""Rewordings, applied in order before the words are looked up: a regular expression, and plainer words for it.

Each must serve the pages of two different APIs. For a wording that only one page has, write a correction.
"""

# These are worded alike in both languages.
_AXIS_RANGE = (r"\[ ?-([A-Zr]|\w*[Rr]ank|\w*[Dd]imNum), ?\1 ?(?:- ?1 ?\]|\))(?:的?范围|, where .*)?", "维度范围")
_COLON_BEFORE_VALUES = (r"(范围|支持|为|range):(?=.)", r"\1 ")
_LIST_OF_SHAPES = (r"(?<=\)); ?(?=\()", "、")
_EXAMPLE = (r"[,(]? ?(?:例如|比如|举例|for example).*", "")
_INT32_MAX = (r"(?i)int32的最大值(?:2147483647)?|the maximum value of int32|max int32|int32的?表示范围", "INT32_MAX")

_NAMES = r"(?:[A-Za-z][A-Za-z0-9_、和]*)?"
_TEST = r"[A-Za-z][A-Za-z0-9_]* ?[为=] ?[-A-Za-z0-9_\"、/或 ]+?"
_SCENARIO = r"(?:[A-Za-z0-9 +/-]|量化|直转|变长序列|[静动]态)+"
_UNUSED = r"(?:为?预留(?:参数|字段|输入|输出)|(?:[当目]前(?:版本)?暂?|暂)不支持|暂未使用|[^,]{1,8}不再支持)"

CHINESE = (
    (r"\\(?=[()])", ""),
    (r"(?:(?<=Out)|(?<=Optional))(?=shape)", "的"),
    # References and endings that add nothing.
    (r"(?:具体|详细)?(?:组合|约束)?请?(?:参见|详见|参考)[^,()]*", ""),
    (r"^(?:若|如果|当)(.*?)时?,?则?会?报错(?:,其中.*)?$", r"\1"),
    (r",?(?:否则|不满足约束)?会?则?(?:返回\d{6}|执行异常|调用失败)$", ""),
    (r"[一二三四两](?:种|值之一)(?:模式|format|类型|取值)?", ""),
    (r"(?<=[\"}])模式(?!下)", ""),
    (r"(?<=\d)的(?:正?整数|正数|数值|数|值|元素|情况)(?![倍据])", ""),
    (r"(?<=[为是])(?:一个)?维度为(?=\dD)", ""),
    (r"(?<=类型)互(?:转换|推导)关系(?=,|$)", ""),
    (r"根据(?:不同)?(?:设备|芯片)型号有不同的?(?=限制$)|^支持的(?=shape为$)", ""),
    (r"(?<=时,)表示[^,]{1,16}场景(?:,|$)", ""),
    # Reserved arguments.
    (rf"^({_NAMES})\((预留[^()]*)\)$", r"\1\2"),
    (rf"^({_NAMES})(?:{_UNUSED},)+(?=[仅只需传]|必须)", r"\1"),
    (r"传空字符串?即可$", '必须为""'),
    (r"传入?(空指针|nullptr|\d)即可$", r"必须为\1"),
    # The definition of a scenario is no rule. It becomes the name of a scenario, which the grammar does not read.
    (r"^.*(?:就是|即为|称为)[^,]{1,12}场景(?=,|$)", "某场景"),
    # Nulls.
    (r"(?:[该此]项?输入|该入参|该变量)(?=必须|存在)|(?<=[需须]要)(?:此输入参数|此参数输入)$", "该参数"),
    (r"(?<=必须)配置$|(?<=需要)该参数$|(?<=[A-Za-z])有输入(?=时)|(?<=[当未])配置了?(?=[a-z]\w*时|此输入时)", "传入"),
    (r"(?<=传入)此输入(?=时)", "该参数"),
    (r"(?<=必选)(?:输入|输出|/)+未传$", "是空指针"),
    (r"可以?(?:选择)?传入?有效(?:数据|Tensor)或者?(?:填|传入?)?空指针", "支持空指针"),
    (r"(?:(?<=必须)传入?|传入)有效(?:数据|输入)(?=时|,|$)", "不为空指针"),
    (r"^不支持空指针或(?=空Tensor(?:,|$))", "不支持空指针且不支持"),
    (rf'^({_NAMES})支持nullptr、(?=")', r"\1支持nullptr且\1支持"),
    (r"^以下[入参数]{2}(?:为|须传)空:(.*)", r"\1必须为空指针"),
    (
        r"(?:要么都为空,要么都不为空|同时(?:配置|传入|存在|提供|非空)或者?同时(?:不配置|不传入?|不存在|不提供|为空(?:指针)?)"
        r"|同时为空(?:指针)?或者?同时(?:不为空|非空|存在))(?:,不支持只配置其中一个|,仅配置其中之一的行为将被算子拦截)?",
        "同有同无",
    ),
    (
        r"^[^A-Za-z]*(?:必选|非可选|必须传入|指针类型)[^A-Za-z]*(?:Tensor)?(?:[是为了]|存在)空指针[^A-Za-z]*$",
        "必选是空指针",
    ),
    (r"^如果传入参数为aclTensor(?:或aclTensorList)?且非[^,]*,", "输入或输出"),
    (r"^如果传入参数类型为aclTensor(?:或aclTensorList)?(?:且其|,)", "参数的"),
    (r"(?:如果)?不(?:使用|指定|需要)(?:该功能|该参数|序列长度|此功能)?时?,?(?:可以?)?传入?(?=nullptr|空)", "支持"),
    # Conditions.
    # The aside says which calls the scenario's name stands for.
    (rf"^{_SCENARIO}(?:场景|模式)下?\(当?({_TEST})时?\)下?(?:,(?!.*非法$)|$|(?=不输入$))", r"当\1时,"),
    (rf"^([当若])[A-Za-z]\w*?为{_SCENARIO}场景\(({_TEST})\)时?,", r"当\2时,"),
    (r"(?<=时,)不输入$", "必须为空指针"),
    (r"^([A-Za-z]\w* ?[为是=] ?[-\w\"、或 ]+?)的场景,", r"当\1时,"),
    (r"^([A-Za-z]\w* ?= ?[\w\"]+),(?![A-Za-z]\w* ?=)", r"当\1时,"),
    (r"^([A-Za-z]\w*[为是][A-Za-z0-9_\"]+)(?:类型)?,(?![^当]*时,)(?=.*(?:不支持|需|必须|仅|只))", r"当\1时,"),
    (r"^([二三四五])维([A-Za-z]\w*)", r"当\2为\1维时,\2"),
    (r",?也不", "且不"),
    # The usual last words of an entry are not under the condition before them.
    (r"^(.*?,)(若.{1,60}?,则.+),(支持非连续的Tensor,数据格式支持ND)$", r"\1\3,\2"),
    (r"^([A-Za-z]\w*)(?:若|如果)(?:非空|不为空)(?=,)", r"若\1不是空指针"),
    (r",[^,]*除外(?:,.*)?$", ",但有例外"),
    # Lists and ranges.
    (r"^字符串长度(?:范围为|要求)?(?=[\[(])", "长度范围为"),
    (r"^字符串(?=长度)", ""),
    _LIST_OF_SHAPES,
    (r"(?<=为负数)或nan", ""),
    (r"(?<=\d)-(?:BSND|SBND|BNSD|TND)(?=、|$)", ""),
    (r"(?<=支持)(?:模式|取值:)(?=\d)|(?<=ND)格式$", ""),
    (r"^(?:可选值为:?|类型有)(?=\"?[A-Za-z_]+\"?、)", "仅支持"),
    (r"必须包含(至少)?两个元素 ?\[\w+, ?\w+\]", r"的长度必须\1为2"),
    (r"^支持的(数据类型|数据格式)[为是有]", r"\1支持"),
    _COLON_BEFORE_VALUES,
    (r"取值范围[是为]?(?=大于|小于|不[大小])", "取值"),
    _AXIS_RANGE,
    (r"(?:不在|超出|超过)了?[^,\[]{0,24}范围(?=\[)|超过了?(?=\[)", "不在"),
    _INT32_MAX,
    # Bounds and arithmetic.
    (r"不[能得可](?=超过|大于|小于|等于|为)|不(?=超过)", "必须不"),
    (r"超出(?=\d+维|INT32_MAX)", "超过"),
    (r"(最[大小])(维度数?|维数)[为是]", r"\2必须\1"),
    (r"最[大多](?=维度|维数|必须不)", ""),
    (r"不[为是]自然数", "小于0"),
    (r"的(\d+)倍(?!数)", r"*\1"),
    (r"的1/(\d+)", r"/\1"),
    (r"的一半", "/2"),
    (r"按照?(?=\d+对齐(?:,|$))", "必须"),
    (r"(?<=倍数),且?最大支持到?(?=\d+$)|(?<=整数倍),且?最大支持到?(?=\d+$)", ",且必须不超过"),
    _EXAMPLE,
    # Shapes and members.
    (r"支持输[入出]shape为?(?=\[)", "的shape为"),
    (r"(?<=\dD)维度(?=,|$)", ""),
    (r"(?<=维),各个维度表示:|(?<=shape是\d维)(?=[(\[][^()]*[)\]](?:$|,其中))", ",shape为"),
    (r"输[入出]张量(?=[a-z])(?!shape)|(?<=输入)变量(?:,如[^的]*……)?", ""),
    (r"^[A-Za-z0-9、]+等输入(?=的)", "输入"),
    (r"(?<=最后一维)\([A-Za-z]\)|(?<=\d)\([A-Z]轴分组\)", ""),
    (r"^支持泛化且?(?=与)|(?<=不支持)任何(?=空)|(?<=[仅只]支持)默认值(?=\d)", ""),
    (r"(?<=,)([a-z])和(\w+)的\1一致", r"\1等于\2的\1"),
    (r"(?<=,)([a-z])、([a-z])和(\w+)的\1、\2一致", r"\1等于\3的\1且\2等于\3的\2"),
    (r"(?<=支持)(?:[A-Za-z]+=0[,、] ?)+(?=[A-Za-z]+=0的空)", ""),  # these sizes may be 0, and need not be
    (r"(?<=[)\]])的[\d一二两三四五]维(?i:tensor|张量)(?=,|$)", ""),
    (r"维,(?=\(batch,)", "维,shape为"),
    (r",batch(?:维度?)?可以?不存在", ""),
    (r"(?<=支持[\d一二两三四五]维)输入(?=,|$)", ""),
    (r"不是完全相同的shape|不完全相同", "不相同"),
    (r"(?<=[为是])scalar", "0维"),
    (r"[仅只]?(?:包含|有|含)[一1]个元素", "元素个数为1"),
    (r"(?:中的)?数据不能相同", "元素不能重复"),
)

_DTYPE = r"the data type [A-Z0-9_]+|(?-i:[A-Z][A-Z0-9_]+)(?= is not )"
_ASPECT = r"(data types?|shapes?|data formats?)"
ENGLISH = (
    (r"(?:for details, )?\bsee [^,()]*", ""),
    (r"^.*\b(?:required|mandatory) (?:input|parameter).* null pointer$", "required is null"),
    (rf"^((?:empty|non-contiguous) tensors?|{_DTYPE}) (?:is|are) (not )?supported", r"\2supports \1"),
    (r"\bonly (?:the values? )?((?:-?\d+|,| |and|or|true|false)+) (?:is|are) supported", r"only supports \1"),
    (r"(?<=\w)-(?=dimensional)", " "),
    (r", with (?:(?:a|the|its) )?(shape|length|size|value range)(?: of)?\b", r", \1 is"),
    (r"^the data type depends on that of \w+$", "data type constraints"),
    (r"sizes? of ([\w ]+?) in the ([NCDHWL](?:(?:, and |, | and )[NCDHWL])*) dimensions?", r"\1 \2 axis size"),
    (r"number of tensors in (\w+)", r"length of \1"),
    (r"th(?:at|ose) of (?=\w+\[)", ""),
    (r" (?:is|are) inconsistent with (\w+\[\d\].*)", r" with \1 inconsistent"),
    (r"^(?:its|the) " + _ASPECT + r" and the \1 of", r"\1 with"),
    (r"^(data type deduction|broadcasting) cannot be performed (?:for|on|between) (.*)", r"\2 cannot \1"),
    (r"cannot be deduced", "cannot type deduction"),
    (r"(?:data type )?deduced from ([\w ,]+?)(?= must| cannot|$)", r"\1 deduced"),
    (r"(data types?.*) do(?:es)? not match", r"\1 are inconsistent"),
    (r"all tensors within this parameter must share the same data type", "data type is the same"),
    (r"tensors in this parameter", "tensors"),
    (r"is of the ((?-i:[A-Z0-9_, ]|\bor\b)+) type", r"data type is \1"),
    (r"\b(elements?|values?) in (?=[a-z]\w*\b(?! dimensions))", r"\1 of "),
    (r"\b([NCDHWL]) (?:axes|dimensions)\b", r"\1 axis"),
    (r"in all dimensions", "each dimension"),
    (r"(?:exceeds|is (?:out of|beyond)) the range(?: of)?", "not in"),
    (r"^an? (?=tensor)", r""),
    _EXAMPLE,
    _LIST_OF_SHAPES,
    _COLON_BEFORE_VALUES,
    _AXIS_RANGE,
    _INT32_MAX,
    (r",? which is an aclTensor on the device|,? aclTensor on the device", ""),
)
