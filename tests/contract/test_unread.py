import pytest

from aclprobe.contract.unread import LARGE, limits_in, numbers_in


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
        ("转置时最多七维", (7,)),
        ("尾轴须为偶数，且不超过65535", (2, LARGE)),
        ("dim is 0 or -2", (0, 2)),
    ],
)
def test_where_a_sentence_may_draw_a_line(text, numbers):
    assert numbers_in(text) == numbers
