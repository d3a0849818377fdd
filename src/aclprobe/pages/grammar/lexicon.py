"""The words that the grammar knows, by the tokens that they stand for. To teach it a synonym, add it to its row.

The longest phrase wins, letter case does not matter, and `_` is a space. A clause with any other word is not read.
"""

PHRASES = {
    # Words that change nothing.
    "": """boolean rules rule relationship performed total 自身 空间 接口传入的 具体 的 传入的 输入的参数 入参 出参
        参数 属性 指定 指定的 当前 目前 当前版本 暂 暂时 该 此 其 其中 它 它的 它们 本 保持 一个 中 之 地 之内 之间
        内 里 上 进行 做 作 经过 完全 严格 具有 构成 互相 相互 互 tensor tensors 张量 数据 数组 列表 tensorlist
        aclTensor device侧 host侧 关系 情况 场景 了 得到 得到的 所得 也 既 任何一个 其中一个 任一 任意 任意一个
        某个 各 各个 每个 每一个 所有 全部 保证 确保 这 给定 即可 只需 二者 两者 三者 计算 注 注意 向 给
        在该型号 在该产品
        被 通过 根据 由 按照 一定 输入值为 整型 整数 本身 the a an its their it they passed specified parameter
        parameters currently this these array list any each all that those which given computation
        for_computation attribute attributes does do have has having current version remain remains therefore""",
    # Words that must not be taken for the shorter ones inside them.
    "UNKNOWN": """有且仅有 之和 之差 之积 乘积 中间 可能 对应位置 同一 不一定 大部分 部分 并非 不是所有
        has_a_dimension no_dimension""",
    # Subjects.
    "INPUTS": "输入 输入的 计算输入 input inputs",
    "OUTPUTS": "输出 输出的 计算输出 output outputs",
    "REQUIRED": "必选 必需 必传 必须传入 必须输入 必须提供 必填 mandatory required",
    "OPTIONAL": "可选 可选传 可不传 optional",
    # Aspects.
    "DTYPE": "数据类型 类型 dtype dtypes type types data_type data_types datatype 元素数据类型 元素类型",
    "FORMAT": "数据格式 格式 format formats data_format data_formats",
    "SHAPE": "shape shapes 形状 数据形状 shape类型 shape信息 尺寸",
    "RANK": """维数 维度数 维度数量 维度个数 维度数目 维度的数量 维度的个数 秩 rank dimnum 总维度
        number_of_dimensions numbers_of_dimensions dimension_count""",
    "DIMS": "维度 dim dims",
    "DIM": "轴 维 dimension dimensions dimensional 个维度",
    "SIZE": "size sizes 大小",
    "LENGTH": "长度 length lengths",
    "COUNT": """个数 数量 元素个数 元素数量 元素数 元素总数 元素的个数 元素的数量 参数个数 总元素个数 numel
        number_of_elements number_of_tensors numbers_of_tensors element_count""",
    "VALUE": "值 取值 数值 value values 枚举值 配置值 输入值",
    "ELEMENT": "元素 元素值 element elements 中的数据",
    "EVERY_AXIS": """某一个维度 任何维度 任意一维 各维 各维度 每个维度 每一维 每一维度 每维 所有维度 任意维度
        任意一个维度 任一维度 某维度 某个维度 某一维 某一维度 某个轴 各轴 各个维度 每个轴 each_dimension
        any_dimension""",
    "INNER_AXIS": "reduce维度 reduce_dimension",
    "OTHER_AXES": """其他维长度 其余维度的shape 其余维度 其他维度 其它维度 其余维 其他维 其它维 其余轴 其他轴
        其余各维度 other_dimensions""",
    "PROMOTED": """推导后 推导之后 推导出 推导出来 推导得到 互推导后 类型推导后 数据类型推导后 推导类型 计算结果
        计算出 deduced after_deduction promoted""",
    "BROADCASTED": """broadcast后 broadcast之后 broadcast以后 广播后 广播之后 在broadcast之后 after_broadcasting
        after_broadcast broadcasted""",
    # Modal words. They are removed from the clause, and kept as its flags.
    "NOT": "不 未 非 无法 不能 不可 不可以 不得 不应 没有 不能够 失败 not cannot no neither fails_to",
    "MUST": "要 需 需要 必须 须 要求 应 应该 应当 must should shall need needs need_to needs_to",
    "ONLY": "仅 只 只能 仅能 仅限 固定 恒 only fixed_at fixed_to",
    "MAY": "可以 可 能 能够 may",
    "MEMBERS": "中的tensor 中tensor 中所有tensor 中的所有tensor tensors_in tensor_in",
    "TOGETHER": "都 均 全 同时 同为 both",
    "NOT TOGETHER": "not_all",
    "NOT TOGETHER IS": "不同时为 不同时是",
    # Predicates.
    "IS": "使用了 为 是 等于 = == 取 设置为 配置为 设为 表示为 设置 配置 is are be equal_to equals set_to",
    "NOT IS": "不等于 != ≠",
    "SUPPORT": "支持 允许 support supports supported can_be can allowed may_be",
    "EXTRA": "额外 还 additionally",
    "PASS": "传入 传 提供 pass",
    "HAS": "存在 含有 包含 有 出现 contain contains exist exists",
    "GT": "> 大于 超过 高于 多于 greater_than more_than larger_than exceed exceeds",
    "GE": ">= ≥ 大于等于 大于或等于 等于或大于 至少 最少 最小 at_least greater_than_or_equal_to",
    "LT": "< 小于 低于 少于 less_than fewer_than smaller_than",
    "LE": "<= ≤ 小于等于 小于或等于 等于或小于 最多 至多 最大 最高 at_most up_to less_than_or_equal_to a_maximum_of",
    "ABOVE": "以上",
    "BELOW": "以内 以下",
    "POSITIVE": "正数 正整数 正值 positive positive_integer positive_number positive_integers positive_numbers",
    "NEGATIVE": "负数 负值 负 negative negative_number",
    "EVEN": "偶数 even even_number",
    "ODD": "奇数 odd odd_number",
    "MULTIPLE": "倍数 整数倍 对齐 multiple_of",
    "DIVISIBLE": "整除 divisible_by exactly_divided_by",
    "SAME": "一致 相同 相等 一样 同 same same_as consistent consistent_with identical identical_to equal",
    "NOT SAME": "不等 不同 相异 different different_from inconsistent inconsistent_with differ differs differs_from",
    "IN": "在 属于 处于 位于 in within between",
    "NOT IN": "超出 beyond out_of outside",
    "OUTSIDE": "之外 以外",
    "RANGE": "范围 区间 输入范围 数据范围 range ranges ranges_from",
    "VALUE RANGE": "取值范围 值域 value_range",
    "NULL": "空指针 nullptr null null_pointer null_pointers",
    "VOID": "空 empty",  # a null or an empty tensor: the context decides
    "EMPTY": "空tensor 空张量 空的tensor 空tensorlist 空数组 空列表 empty_tensor empty_tensors",
    "ALL_OR_NONE": "同有同无",
    "TRANSPOSED": "转置",
    "STRIDED": "不连续 非连续 non-contiguous discontiguous",
    "NOT REPEATED": "unique",
    "PRIVATE": "私有格式 private_format",
    "REPEATED": "重复 重复值 指向同一个维度 duplicate duplicated repeated duplicates",
    "PROMOTE": """推导规则 互推导 互相推导 互推 数据类型推导 类型推导 推导关系 数据类型推导规则 tensorscalar互推导
        type_deduction deduction_rules deduction_relationship data_type_deduction_rules type_promotion deduction""",
    "DERIVE": "推导 推断",
    "CAST": """推导为 推导到 转换 转换为 转换成 转为 转成 转化 转化为 转化成 转换到 cast cast成 cast为 cast到
        converted_to convertible_to cast_to converted convertible""",
    "BROADCAST": """broadcasting broadcast推导 broadcast 广播 broadcast操作 broadcast规则 broadcast推导关系
        broadcast_relationship broadcastable""",
    "BROADCAST TO": "broadcast成 broadcast为 扩展成 扩展成为",
    "TO": "~ 到 至 to",
    "MEET": "满足 符合 meet meets satisfy satisfies comply_with",
    # A requirement that is stated elsewhere.
    "VALID": """corresponds correspond corresponds_to 约束 限制 条件 校验 规则 规格 合法 有效 正确 匹配 参数说明
        说明 期望 预期 实际 公式 infershape infer_shape 接口 上述 对应关系 组合 constraint constraints requirement
        requirements valid match matches condition conditions expected""",
    "NOT VALID": "不符 非法 无效 错误 有误 不对 越界 invalid incorrect illegal mismatch unsupported",
    "FOLLOWING": """如下 下列 以下约束 以下条件 以下限制 相关 使用限制 功能使用限制 公共 通用 关于 对于 following
        as_follows""",
    # Connectives.
    "AND": "、 和 及 以及 | and",
    "WITH": "与 跟 with as",
    "OR": "或 或者 或是 or nor",
    "OF": "of",
    "COMMA": ",",
    "COLON": ":",
    "ALSO": "且 并且 并 而且 &&",
    "THAT_IS": "即 也就是 that_is,",
    "WHEN": "当 如果 若 如 假如 when if",
    "THEN": "时 则 的时候 场景下 情况下 模式下 那么 then",
    "ELSE": """否则 其他情况 其余情况 其他情况下 其余情况下 其他场景 其余场景 其他场景下 其他类型时 其他数据类型时
        otherwise""",
    "BUT": "但 但是 but",
    "PLUS": "+ 加 加上 plus",
    "MINUS": "- 减 减去 minus",
    "TIMES": "* × 乘 乘以",
    "SLASH": "/",
    "MODULO": "%",
    "POWER": "^ **",
    "ELLIPSIS": "... ..",
    "DOT": ".",
}

# Words that stand for a value.
NUMBERS = {
    "零": 0, "一": 1, "二": 2, "两": 2, "三": 3, "四": 4, "五": 5, "六": 6, "七": 7, "八": 8, "九": 9,
    "zero": 0, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8,
    "int32_max": 2**31 - 1, "max_int32": 2**31 - 1, "int_max": 2**31 - 1, "int64_max": 2**63 - 1,
}  # fmt: skip
ORDINALS = {"0th": 0, "first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": -1, "penultimate": -2}
DTYPE_FAMILIES = {
    "COMPLEX": ("COMPLEX32", "COMPLEX64", "COMPLEX128"),
    "FLOAT8": ("FLOAT8_E5M2", "FLOAT8_E4M3FN"),
    "FLOAT4": ("FLOAT4_E2M1", "FLOAT4_E1M2"),
    "FP8": ("FLOAT8_E5M2", "FLOAT8_E4M3FN"),
    "FP4": ("FLOAT4_E2M1", "FLOAT4_E1M2"),
    "FLOAT8_E4M3": ("FLOAT8_E4M3FN",),
    "FLOAT8E4M3FN": ("FLOAT8_E4M3FN",),
    "FLOAT8E5M2": ("FLOAT8_E5M2",),
    "浮点型": ("FLOAT", "FLOAT16", "BF16", "DOUBLE"),
    "浮点类型": ("FLOAT", "FLOAT16", "BF16", "DOUBLE"),
    "整数类型": ("INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64"),
    "复数类型": ("COMPLEX32", "COMPLEX64", "COMPLEX128"),
    "布尔类型": ("BOOL",),
}
