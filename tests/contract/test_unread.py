import pytest

from aclprobe.contract.unread import LARGE, limits_in, may_divide, numbers_in, ranks_in


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("x1与x2的数据类型为INT8时结果按行累加", ()),
        ("The result is rounded in FLOAT16", ()),
        ("BF16的数值超过100时精度下降", ("value",)),
        ("转置时最多7维", ("shape", "value")),
        ("尾轴不能为空", ("shape", "value")),
        ("k must be less than the last axis", ("shape", "value")),
        ("2-5", ("shape", "value")),
    ],
)
def test_what_a_sentence_may_limit(text, limits):
    assert limits_in(text) == limits


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("x1的后两维与x2一致，第3维不是空指针", ()),
        ("转置时最多七维", ()),
        ("尾轴须为偶数，且不超过65535", (2, 65535.5)),
        ("行数大于等于4，列数小于2^10", (3.5, 1023.5)),
        ("个数不超过1,000,000", (1000000.5,)),
        ("k must be at most INT32_MAX", (LARGE,)),
        ("块数取2~6，例如块数为5", (1.5, 6.5)),
        ("dim is 0 or -2", (0, 2)),
    ],
)
def test_where_a_sentence_may_draw_a_line(text, numbers):
    assert numbers_in(text) == numbers


@pytest.mark.parametrize(
    ("text", "ranks"),
    [
        ("转置时最多七维", (7,)),
        ("维度数不能超过6", (6.5,)),
        ("支持2D到5D", (1.5, 5.5)),
        ("不接受标量", (0,)),
        ("shape只能是(B，S，H)", (3,)),
        ("rank must be less than 4", (3.5,)),
        ("最后一维的大小须为8，第2维不超过4", ()),
        ("对应维度的大小至少为2", ()),
    ],
)
def test_where_a_sentence_may_draw_a_line_between_ranks(text, ranks):
    assert ranks_in(text) == ranks


@pytest.mark.parametrize(
    ("line", "values", "divides"),
    [
        (8, (8, 7), True),
        (7, (8, 7), True),
        (7.5, (8, 7), True),
        (8.5, (8, 7), False),
        (6, (8, 7), False),
        (2, (-2, -1), True),
        (0.5, (1.0,), True),
        (LARGE, (65535, 65534), True),
        (LARGE, (8, 7), False),
    ],
)
def test_whether_a_line_lies_between_two_values(line, values, divides):
    assert may_divide([line], values) == divides
