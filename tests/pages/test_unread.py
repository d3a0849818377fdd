"""No constraint is dropped, and no description is counted as one. The sentences are invented."""

import pytest

from tests.pages.making import A2, contract_of, html_table, markdown_table, page

CONSTRAINTS = [
    "",
    "x的元素个数上限是4096。",
    "x的首轴禁止取奇数。",
    "x不支持6维的场景下的计算。",
    "x的列数须为3的幂。",
    "axes的长度为5时返回161002。",
    "BFLOAT16暂不可用。",
    "x和y共用一块内存。",
    "x与out的地址互不相同。",
    "axes与biasOptional二选一。",
    "x是对称正定矩阵。",
    "x为上三角阵。",
    "y按升序排列。",
    "y单调。",
    "mode取质数。",
    "为保证精度x的尾轴与首轴之积不能超过65535。",
    "出于性能考虑x的长度小于100。",
    "默认情况下x的尾轴大于16。",
    "x的尾轴超过1024会崩溃。",
    "x的尾轴为7会被拒绝。",
    "x表示权重，是稀疏的。",
    "x表示权重且各行之和为1。",
    "表示长度小于8的序列。",
    "x的元素值必须大于0。",
    "y的取值范围为[0, 1]。",
    "x中不含NaN。",
    "如果使用该功能其shape必须与y保持一致。",
    "当mode为3时，x得是方的。",
    "rate越界时行为未定义。",
    "x的尾轴是32字节对齐的（参见对齐说明）。",
    "建议传入1，不能传入2的幂。",
    "当输入是NaN时，输出不可用。",
    "当x的数据类型为INT8时，会转换为FLOAT32计算。",
    "调用前先初始化out。",
    "x使用分块布局。",
    "x.shape[0] * y.shape[1] ≠ 7k",
    "只接受行主序。",
    "exact开启时mode无效值会报错。",
    "mode和dim之和恰好是4。",
    "x的行数多于列数。",
    "The rows of x are orthogonal.",
    "x holds no duplicates.",
    "Do not pass the same tensor as x and y.",
    "y has an even number of columns.",
    "For accuracy, x stays below 100.",
    "x indicates the weights, and is sparse.",
    "mode is a power of two.",
    "Passing 7 for mode is rejected.",
    "Callers zero out first.",
    "",
][1:-1]
DESCRIPTIONS = [
    "",
    "表示参与混合的权重，对应公式中的w。",
    "Device侧的aclTensor。",
    "aclnnBlend默认确定性实现。",
    "aclnnBlend默认非确定性实现，支持通过aclrtCtxSetSysParamOpt开启确定性。",
    "综合约束请见约束说明。",
    "不同布局的详情请参见布局说明。",
    "无。",
    "建议值为1e-5。",
    "默认值为3。",
    "用于控制混合的强度。",
    "x会转换为FLOAT32计算。",
    "true表示保留该轴。",
    "预留参数，暂未使用。",
    "开启后性能可能下降。",
    "H为列数。",
    "例如x的shape为(2, 3)。",
    "Indicates the weights in the formula.",
    "For details, see the guide.",
    "Defaults to 3.",
    "",
][1:-1]
PLACES = {
    "constraints": lambda text: page(constraints=f"- {text}"),
    "a heading among the constraints": lambda text: page(constraints=f"### aclnnBlend\n\n{text}"),
    "a product's note": lambda text: page(remarks=f"- {A2}：{text}"),
    "under a label": lambda text: page(constraints=f"- 其他限制：\n  - {text}"),
    "notes": lambda text: page({"x": {"notes": text}}),
    "a description": lambda text: page({"x": {"notes": f"混合的左操作数。{text}"}}).replace("使用说明", "描述"),
    "a column of another name": lambda text: page({"x": {"notes": text}}).replace("使用说明", "备注"),
    "after the errors": lambda text: page(errors=["x是空指针。"]).replace("## 约束说明", f"{text}\n\n## 约束说明"),
    "after the example": lambda text: page(constraints=text).replace("## 约束说明", "## 调用示例\n\n## 注意事项"),
}


def noticed(text):
    contract = contract_of(text)
    return len(contract.rules) + len(contract.unread)


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_constraint_is_read_or_counted(place):
    without = noticed(place(""))
    assert not (missed := [sentence for sentence in CONSTRAINTS if noticed(place(sentence)) <= without]), " ".join(
        missed
    )


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_description_is_not_counted(place):
    assert not (missed := [sentence for sentence in DESCRIPTIONS if contract_of(place(sentence)).unread]), " ".join(
        missed
    )


@pytest.mark.parametrize("name", ["混合的左操作数", "是否需要对齐角点", "待混合的输入，同时也是输出", "Left operand"])
def test_an_entry_may_begin_with_a_name(name):
    assert not contract_of(page({"x": {"notes": name}}).replace("使用说明", "描述")).unread


@pytest.mark.parametrize(
    "text",
    [
        page(constraints="$$\nx_0 + y_0 < 8\n$$"),
        page(constraints="```\nx[0] + y[0] < 8\nx[1] > 0\n```"),
        page(constraints=markdown_table([("mode", "dim"), (1, 2), (3, 4)])),
        page(remarks=html_table([("参数", "条件"), ("x", "是方阵")])),
        page(constraints="- 不支持以下场景：\n  - 默认值。"),
        page({"axes": {"shape": "长度为3"}}),
        page({"x": {"strided": "仅转置时支持"}}),
        page(errors=["在该产品上x是奇异矩阵。"]),
        page(errors=["x的取值范围不在[0, 1]范围内。"]),
    ],
    ids=["formula", "code", "table", "table of words", "list", "array", "strides", "product's row", "row on contents"],
)
def test_a_constraint_in_another_form_is_counted_once(text):
    assert len(contract_of(text).unread) == 1


def test_an_unread_sentence_names_its_arguments():
    [sentence] = contract_of(page({"y": {"notes": "与x共用一块内存。"}})).unread
    assert (sentence.params, sentence.text) == (("y", "x"), "与x共用一块内存")
