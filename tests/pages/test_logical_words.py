"""A sentence gives its right rules or stays unread, wherever it stands. The sentences are invented."""

import pytest

from tests.pages.making import A2, contract_of, holds, page, rule

PARAMS = {
    "x": "const aclTensor*",
    "y": "const aclTensor*",
    "dim": "int64_t",
    "mode": "int64_t",
    "exact": "bool",
    "out": "aclTensor*",
}
PLACES = {
    "constraints": lambda text: page(constraints=f"- {text}", params=PARAMS),
    "a product's note": lambda text: page(remarks=f"- {A2}：{text}", params=PARAMS),
    "notes": lambda text: page({"x": {"notes": text}}, params=PARAMS),
}
OPENINGS = {
    "a description's first sentence": lambda text: page({"x": {"notes": text}}, params=PARAMS).replace(
        "使用说明", "描述"
    ),
    "a label": lambda text: page(constraints=f"- {text}：\n  - 默认值为3。", params=PARAMS),
}

# Each line is a sentence, and its rules after "=>".
READ = """
除非exact为true，否则x不支持BFLOAT16 => exact or x.dtype != BF16
除非mode为1，否则x必须是2维 => mode == 1 or x.rank == 2
除非mode为0或1，否则dim必须大于0 => mode in (0, 1) or dim > 0
除非exact为true且mode为2，否则dim必须为0 => (exact and mode == 2) or dim == 0
x的维度不能超过4维，除非exact为true => exact or x.rank <= 4
dim必须为0，除非y是1维 => y.rank == 1 or dim == 0
除非exact为false，dim必须大于1 => not exact or dim > 1
x must have at most 4 dimensions unless exact is true => exact or x.rank <= 4
Unless mode is 1, dim must be 0 => mode == 1 or dim == 0
dim must be positive, unless exact is false => not exact or dim > 0
dim must be 0 except when mode is 2 => mode == 2 or dim == 0
dim must be less than 4, except if exact is true => exact or dim < 4
x的最后一维不能同时大于16且小于32 => x.shape[-1] <= 16 or x.shape[-1] >= 32
dim不能同时大于2并且小于5 => dim <= 2 or dim >= 5
dim must not be both greater than 2 and less than 5 => dim <= 2 or dim >= 5
x和y不能同时为BOOL => x.dtype != BOOL or y.dtype != BOOL
dim和mode不能都为0 => dim != 0 or mode != 0
dim和mode都不能为0 => dim != 0; mode != 0
dim和mode不全为0 => dim != 0 or mode != 0
dim and mode must not both be 0 => dim != 0 or mode != 0
dim and mode cannot both be negative => dim >= 0 or mode >= 0
Not all of dim and mode are 0 => dim != 0 or mode != 0
x can be INT8 only if exact is true => exact or x.dtype != INT8
x不支持FLOAT16，除非mode为1或exact为true => mode == 1 or exact or x.dtype != FLOAT16
除非x和y都是2维，否则dim必须为0 => (x.rank == 2 and y.rank == 2) or dim == 0
dim必须为0；除非exact为true => exact or dim == 0
x和y不都是2维 => x.rank != 2 or y.rank != 2
x不能为INT8或者y不能为INT8 => x.dtype != INT8 or y.dtype != INT8
dim不能不大于0 => dim > 0
当dim和mode都不为0时，exact必须为true => dim == 0 or mode == 0 or exact
If neither dim nor mode is 0, exact must be true => dim == 0 or mode == 0 or exact
dim cannot be 0 and mode cannot be 1 => dim != 0; mode != 1
Both dim and mode must be positive => dim > 0; mode > 0
dim不能大于8或小于2 => dim >= 2; dim <= 8
dim不得小于0或者大于3 => 0 <= dim <= 3
dim must not be greater than 8 or less than 2 => dim >= 2; dim <= 8
dim既不能为0也不能为1 => dim != 0; dim != 1
dim既不大于8也不小于2 => dim >= 2; dim <= 8
dim must be neither 0 nor 1 => dim not in (0, 1)
dim must be neither negative nor greater than 7 => 0 <= dim <= 7
Neither dim nor mode can be 0 => dim != 0; mode != 0
dim必须小于2或者大于8 => dim < 2 or dim > 8
dim必须为0或者mode必须为1 => dim == 0 or mode == 1
dim必须大于2且小于8 => 2 < dim < 8
dim不小于2且小于8 => 2 <= dim < 8
dim不能小于2且不能大于8 => 2 <= dim <= 8
dim不能不为0 => dim == 0
dim必须大于0，否则返回161002 => dim > 0
当exact为true时，dim必须为0，否则dim必须为1 => not exact or dim == 0; exact or dim == 1
If exact is true, dim must be 0, otherwise dim must be 1 => not exact or dim == 0; exact or dim == 1
当mode不为1时，dim不能为0 => mode == 1 or dim != 0
当mode为1或dim为2时，x必须是2维 => (mode != 1 and dim != 2) or x.rank == 2
当dim和mode不同时为0时，x必须是2维 => (dim == 0 and mode == 0) or x.rank == 2
当dim既不是0也不是1时，x必须是2维 => dim in (0, 1) or x.rank == 2
If dim is neither 0 nor 1, mode must be 2 => dim in (0, 1) or mode == 2
If dim and mode are not both 0, exact must be true => (dim == 0 and mode == 0) or exact
仅当exact为true时，x才支持BFLOAT16 => exact or x.dtype != BF16
只有当mode为1时，x才可以是3维 => mode == 1 or x.rank != 3
"""
# These give no rule, and are counted.
UNREAD = """
默认不检查x，传错自负
接口内部不校验dim的取值
用户自行完成x的归一化
y中的NaN由调用方提前剔除
y的元素按行从小到大排列
y的各元素互不相同
空Tensor场景暂未适配
预留参数，填nullptr即可
建议dim取0，其他取值未经验证
The caller sorts x beforehand
Empty tensors come in a later release
For performance, x holds fewer than 4096 elements
dim可以为负数
dim可以是偶数
dim can be negative
dim必须为0（仅针对FLOAT16）
dim必须为0（FLOAT16场景）
dim必须为0（建议）
dim must be 0 (for FLOAT16)
x的维度必须小于4（FLOAT类型不受此限）
x的最后一维在16到64之间（不含64）
x的最后一维不超过64（INT8为128）
当输入是NaN时，输出为未定义值
由于INT8精度有限，dim不能超过4，否则存在误差
除非另有说明，否则x必须是2维
除非exact为true，否则当mode为1时dim必须为0
除非开启高精度，x不支持FLOAT16
x必须是2维，dim必须为0，除非exact为true
当mode为1时，dim必须为0，除非exact为true
x must be 2D unless stated otherwise
Unless the cache is warm, dim must be 0
If mode is 1, dim must be 0 unless exact is true
dim must be positive except for the last call
x supports all data types except INT8
dim can be any value but 0
dim必须大于0，mode为1时除外
除mode为1外，dim必须为0
除了exact为true的情况，x必须是2维
除INT8外，x支持所有数据类型
除exact为true时，dim必须为0
x必须是2维，否则y必须是2维
dim需要大于0，否则按0处理
mode must be 1, otherwise dim must be 0
dim must be positive, otherwise it is treated as 0
要么dim为0，要么x单调
dim要么为0，要么与mode互质
Either dim is 0 or x is sorted
dim不能大于2且小于5
不支持dim为0且mode为1
不允许x为INT8且y为INT8
不能同时满足dim为0和mode为1
dim为0和mode为1不能同时成立
dim为0，mode为1，二者不能同时满足
dim为0且mode为1是不允许的
dim must not be greater than 2 and less than 5
dim is 0 or mode is 1, but not both
dim和mode只能有一个为0
dim和mode至少有一个为0
dim或mode必须为0
dim or mode must be 0
dim和mode中任意一个为0即可
At least one of dim and mode must be 0
dim can be 0 only if exact is true
dim may be negative only when mode is 2
只有mode为1时，dim才能为0
dim不必为0
dim不需要大于0
不要求x与y的shape一致
dim不一定大于0
dim不仅支持0
dim并非必须为0
dim need not be 0
dim does not need to be positive
x supports not only FLOAT16
当且仅当exact为true时，dim为0
dim is 0 if and only if exact is true
只有exact为true时，dim才必须为0
dim must be 0 only if exact is true
即使exact为true，dim也可以为0
dim must be 0 even if exact is true
dim大于8，则不支持
dim大于8，不支持
dim大于8，会报错
dim为0，结果未定义
x为FLOAT16，会卡死
dim is 0, which is not supported
并非所有x都必须是2维
x可以不是2维
dim可以不为0
dim可以大于8
禁止dim大于8且mode为1
dim大于8且mode为1的组合不支持
dim大于0，x必须是2维
dim大于8，返回161002
当dim大于8时报错
如果x是3维，则返回161002
dim大于8，算子行为不确定
dim大于8，容易出现偏差
dim必须大于0，或者mode必须为1且exact必须为true
dim必须为0（exact为true时除外）
dim必须为0。mode为1时除外
dim必须为0，前提是exact为true
dim must be 0, provided that exact is true
dim is greater than 8 and an error is returned
dim is not required to be 0
It is not allowed that dim is 0 and mode is 1
No dimension of x may exceed 8
None of dim and mode can be 0
Large inputs give garbage
结果精度很差直至全错
x为空tensor时会返回ACLNN_ERR_PARAM_INVALID
x与out共用内存时，结果会被破坏
x为FLOAT16时会卡死
传入标量时会core dump
x的精度为FLOAT16或FLOAT
x的精度是半精度
x过大会卡死
x含NaN会使进程退出
重复调用会挂起
x将被覆盖
x返回ACLNN_ERR_PARAM_INVALID
若x很长，将耗尽内存
如果y全零，则返回空结果
当exact为true时，x被忽略
mode为3时默认死循环
x非连续时性能下降直至超时
dim为负时表示调用有误
当dim为-1时，视为非法
x是稀疏的话结果没有意义
一旦y很小就会挂起
x为FLOAT16的情况下会挂死
预留参数传非0会挂起
默认布局之外的x会被截断
使用INT8会得到随机结果
x用于原地计算会损坏y
建议x小一些以免卡死
If x is empty, 0x1 is returned and the process aborts
If x and out overlap, the result will be garbage
When x is a scalar, the default stream hangs
x will be overwritten
A long x will be truncated
An empty x means a crash
With FLOAT16, the precision of x collapses
The precision of x is FLOAT16 or FLOAT
ACLNN_ERR_PARAM_INVALID is returned for a scalar x
Passing a scalar hangs the device
Scalars crash the process
Whenever y is large, x is used up
The reserved bits of x stay zero
"""
NO_LIMIT = """
若输入为-Inf，则结果为0
当输入值在(-1, 0)之间时，结果为0
If the input is NaN, the result is NaN
由于中间结果的精度较低，累加时存在误差
exact为true时表示保留该轴
mode为0表示求和，为1表示求平均
dim默认为0
当dim为-1时，视为最后一维
建议传入连续的x
x会转换为FLOAT32计算
mode对性能有影响
true indicates that the axis is kept
dim defaults to 1
"""


def lines(table):
    return table.strip().splitlines()


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_plain_structure_gives_its_rules(place):
    wrong = {}
    for sentence, rules in (line.split(" => ") for line in lines(READ)):
        contract = contract_of(place(sentence))
        if sorted(holds(contract)) != sorted(rules.split("; ")) or contract.unread:
            wrong[sentence] = holds(contract), len(contract.unread)
    assert not wrong, "\n".join(map(str, wrong.items()))


@pytest.mark.parametrize("place", (PLACES | OPENINGS).values(), ids=PLACES | OPENINGS)
def test_any_other_limit_gives_no_rule_and_is_counted(place):
    contracts = {sentence: contract_of(place(sentence)) for sentence in lines(UNREAD)}
    wrong = {sentence: holds(each) for sentence, each in contracts.items() if each.rules or not each.unread}
    assert not wrong, "\n".join(map(str, wrong.items()))


@pytest.mark.parametrize("sentence", lines(NO_LIMIT))
def test_a_sentence_that_states_no_limit_is_set_aside(sentence):
    contract = contract_of(PLACES["constraints"](sentence))
    assert not contract.rules
    assert not contract.unread


@pytest.mark.parametrize(
    "row", ["dim大于0，除非exact为true", "dim is 0 unless exact is true", "除非mode为1，否则dim小于0"]
)
def test_an_error_row_with_an_exception_stays_unread(row):
    contract = contract_of(page(errors=[row], params=PARAMS))
    assert not contract.rules
    assert contract.unread


def test_a_dtype_that_is_refused_under_a_condition_is_outside_the_supported_range():
    text = page(
        constraints="除非exact为true，否则x不支持BFLOAT16。", errors=["x的数据类型不在支持的范围之内。"], params=PARAMS
    )
    assert rule(contract_of(text), "exact or x.dtype != BF16").status == 161002


@pytest.mark.parametrize(
    "name", ["上一层传来的梯度", "缩放因子alpha", "计算结果写入out", "Gradient of the loss", "The first input tensor"]
)
def test_the_name_that_opens_a_description_is_set_aside(name):
    assert not contract_of(OPENINGS["a description's first sentence"](name)).unread
