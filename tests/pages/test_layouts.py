import pytest

from tests.pages.making import A2, A5, OLD_910, contract_of, holds, markdown_table, page, prototype

PARAMS = {"x": "const aclTensor*", "dim": "int64_t", "out": "aclTensor*"}
CELLS = {
    "x": {"notes": "支持空Tensor。", "dtype": "FLOAT、BFLOAT16", "format": "ND", "shape": "1-6", "strided": "√"},
    "dim": {"notes": "取值范围为[-x.dim(), x.dim()-1]。"},
    "out": {"notes": "shape与x一致。", "dtype": "与x一致", "format": "ND"},
}
ERRORS = [(161001, "x或out是空指针。"), "x的数据类型不在支持的范围内。", "x的维度大于6。", "x和out的shape不一致。"]
ARGUMENTS = {"errors": ERRORS, "params": PARAMS, "remarks": f"- {OLD_910}：不支持BFLOAT16。"}
CURRENT = page(CELLS, **ARGUMENTS, constraints="- aclnnBlend默认确定性实现。")
BULLETS = f"""# aclnnBlend
## 产品支持情况
| 产品 | 是否支持 |
|:--|:-:|
| <term>昇腾910_95 AI处理器</term> | √ |
| <term>Atlas A2 训练系列产品/Atlas 800I A2 推理产品/A200I A2 Box 异构组件</term> | √ |
| <term>Atlas 推理系列产品</term> | × |
| {OLD_910} | √ |
## 函数原型
- `{prototype(PARAMS)}`
## aclnnBlendGetWorkspaceSize
- **参数说明：**
  - x(aclTensor\\*, 计算输入)：图像，支持1-6维，支持空Tensor。支持[非连续的Tensor](../a.md)，[数据格式](../b.md)支持ND。
    - {A2}、{A5}：数据类型支持FLOAT、BFLOAT16。
    - {OLD_910}：数据类型支持FLOAT。
  - dim（int64_t，计算输入）：轴，取值范围为[-x.dim(), x.dim()-1]。
  - out(aclTensor \\*, 计算输出): 结果，数据类型和shape与x一致，数据格式支持ND。
  - workspaceSize(uint64_t\\*, 出参)：大小。
- **返回值：**
```
返回161001（ACLNN_ERR_PARAM_NULLPTR）：1. x或out是空指针。
161002 (ACLNN_ERR_PARAM_INVALID): 1. x的数据类型不在支持的范围内。
                                  2. x的维度大于6。
                                  3. x和out的shape不一致。
```
## 约束说明
aclnnBlend默认确定性实现。
"""
ENGLISH = f"""# aclnnBlend
## Supported Products
|Product|Supported|
|--|--|
|<term>Ascend 950PR/Ascend 950DT</term>|√|
|<term>Atlas A2 training products/Atlas A2 inference products</term>|√|
|<term>Atlas 200I/500 A2 inference products</term>|×|
|<term>Atlas training series products</term>|√|
## Prototype
```cpp
{prototype(PARAMS)}
```
## aclnnBlendGetWorkspaceSize
- **Parameters**

|Name|Input/Output|Usage|Data Type|Data Format|Shape|Non-contiguous Tensor|
|--|--|--|--|--|--|--|
|x|Input|Empty tensors are supported.|FLOAT, BFLOAT16|ND|1–6|√|
|dim|Input|The value range is [-x.dim(), x.dim()-1].|-|-|-|-|
|out|Output|The shape must be the same as that of **x**.|Same as x|ND|-|-|

- <term>Atlas training series products</term>: The data type cannot be BFLOAT16.
- **Returns**

|Return|Error Code|Description|
|--|--|--|
|ACLNN_ERR_PARAM_NULLPTR|161001|x or out is a null pointer.|
|ACLNN_ERR_PARAM_INVALID|161002|The data type of x is not supported.|
| | |x has more than six dimensions.|
| | |The shapes of x and out are inconsistent.|
## Constraints
- aclnnBlend defaults to a deterministic implementation.
"""


def facts(text):
    contract = contract_of(text)
    return {
        "params": [(p.name, p.kind, p.direction, p.optional, p.strided, p.empty) for p in contract.params],
        "rules": {(rule.holds, rule.status, rule.socs, rule.unspecified_if) for rule in contract.rules},
        "rest": (contract.socs, contract.deterministic, contract.error_rows, contract.unread),
    }


def test_the_current_layout():
    assert facts(CURRENT)["rest"] == (("A2", "A5", "910"), True, 4, ())
    assert set(holds(contract_of(CURRENT), "910")) == {
        *("x is not None", "x.dtype == FLOAT", "x.format == ND", "x.rank >= 1", "x.rank <= 6", "is_axis(dim, x.rank)"),
        *("out is not None", "out.dtype == x.dtype", "out.format == ND", "out.shape == x.shape"),
    }


MARKDOWN = page(CELLS, **ARGUMENTS, constraints="- aclnnBlend默认确定性实现。", table=markdown_table)


@pytest.mark.parametrize("text", [MARKDOWN, BULLETS, ENGLISH], ids=["markdown", "bullets", "english"])
def test_every_layout_gives_the_same_contract(text):
    assert facts(text) == facts(CURRENT)


INVALID = "<td>ACLNN_ERR_PARAM_INVALID</td><td>161002</td>"


def spanning(rows, after=""):
    first, *others = CURRENT.split(INVALID)
    cells = f'<td rowspan="{rows}">ACLNN_ERR_PARAM_INVALID</td><td rowspan="{rows}">161002</td>'
    return first + cells + after + "".join(others)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(spanning(3), id="a span"),
        pytest.param(spanning(9), id="a span past the end"),
        pytest.param(spanning(2), id="a span that is too short"),
        pytest.param(spanning(4, "</tr><tr>"), id="a row of spanning cells alone"),
        pytest.param(spanning(4).replace("范围内。</td></tr>", "范围内。</td></tr><tr></tr>"), id="an empty row"),
        pytest.param(CURRENT.replace("</tr>\n", "</tr>\n\n      "), id="blank lines and indentation"),
        pytest.param(CURRENT.replace("</table>", "").replace("</td>", ""), id="tags that are never closed"),
        pytest.param(CURRENT.replace("<table>", "<table><thread>").replace("<td>", "<TD>"), id="misspelt tags"),
        pytest.param(CURRENT.replace("FLOAT、", "FLOAT<sup>1</sup>、<br>"), id="a footnote and a break"),
        pytest.param(CURRENT.replace("与x一致", "与`x`\u200b一致").replace("1-6", "1~6&nbsp;"), id="inline markup"),
        pytest.param(CURRENT.replace("## ", "# ").replace("- **返回值：**", "### 返回码"), id="other heading levels"),
        pytest.param(CURRENT.replace("## aclnnBlendGetWorkspaceSize", "## aclnnMix"), id="a wrong heading"),
        pytest.param(CURRENT.replace("## aclnnBlendGetWorkspaceSize", "## 参数说明"), id="no heading for phase 1"),
        pytest.param(CURRENT.replace("aclnnStatus ", "aclnnStatus\xa0"), id="a no-break space"),
        pytest.param(
            BULLETS.replace("161002 (ACLNN_ERR_PARAM_INVALID)", "- (161002)ACLNN_ERR_PARAM_INVALID"), id="text"
        ),
        pytest.param(CURRENT.replace("executor)", "opExecutor）"), id="a full-width bracket"),
        pytest.param(CURRENT.replace("aclTensor* out", "aclTensor out"), id="a handle without its star"),
        pytest.param(
            CURRENT.replace("int64_t dim,", "\n<<<<<<< a\nint64_t dim,\n=======\nint64_t axis,\n>>>>>>> b\n"),
            id="a merge conflict",
        ),
    ],
)
def test_faulty_markup_changes_nothing(text):
    assert facts(text) == facts(CURRENT)


def test_a_bare_less_than_sign_opens_no_tag():
    params = PARAMS | {"limit": "int64_t"}
    assert holds(contract_of(page({"dim": {"notes": "需满足dim<limit。"}}, params=params))) == ["dim < limit"]


def test_rules_keep_their_lines():
    lines = CURRENT.split("\n")
    for rule in contract_of(CURRENT).rules:
        assert rule.text in lines[rule.line - 1]
        assert rule.status_line is None or rule.status_text in lines[rule.status_line - 1]


def test_the_prototype_names_the_parameters_and_a_table_that_differs_is_reported():
    contract = contract_of(CURRENT.replace("<td>dim</td>", "<td>axis</td>"))
    assert "is_axis(dim, x.rank)" in holds(contract)
    assert [found.what for found in contract.contradictions] == ["the prototype's dim is axis in the table"]


def test_a_status_whose_name_and_number_differ_promises_either():
    contract = contract_of(CURRENT.replace("<td>161001</td>", "<td>161002</td>"))
    assert {(rule.status, rule.also) for rule in contract.rules if "None" in rule.holds} == {(161002, (161001,))}
    assert len(contract.contradictions) == 1


def test_two_apis_on_a_page_have_their_own_tables_and_share_the_constraints():
    second = f"""## 函数原型
`{prototype({"xRef": "aclTensor*"}, "aclnnInplaceBlend")}`
## aclnnInplaceBlendGetWorkspaceSize
- xRef(aclTensor*, 计算输入)：数据类型支持INT8。
## 约束说明
- x和out的最后一维必须大于2。
"""
    contract = contract_of(CURRENT + second, "aclnnInplaceBlend")
    assert holds(contract) == ["xRef.dtype == INT8", "xRef.shape[-1] > 2"]
    assert contract.params[0].direction == "inout"
    assert "out.shape[-1] > 2" in holds(contract_of(CURRENT + second))
