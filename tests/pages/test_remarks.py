"""Remarks, glossaries and tables of modes, and the limits that look like them. The sentences are invented."""

import pytest

from tests.pages.making import A2, contract_of, markdown_table, page
from tests.pages.test_cases import ATTENTION, read

GLOSSARY = "query、key数据排布格式支持从多种维度解读，其中B（Batch）表示批量大小、N（Head-Num）表示多头数，且满足D=H/N"


@pytest.mark.parametrize(
    "sentence",
    [
        "不传入该参数时，表示每行的权重相同",
        "如不配置此输入，算子将默认步长为[2,2]",
        "仅在mode为3时生效",
        "dim小于0时将被置为0",
        "当axes和dim同时传入时，以axes为准",
        "假设真实的S长度为[1, 2]，则传入的axes为[1, 3]",
        "输出结果作为aclnnStir的planOptional输入",
        "对于x的尾轴为奇数的场景，建议padding到偶数来提高性能，多余部分填充成0",
    ],
)
def test_a_remark_gives_no_rule_and_is_not_counted(sentence):
    assert read(constraints=f"- {sentence}。") == ([], [])


@pytest.mark.parametrize(
    "sentence",
    [
        "不传入该参数时，表示每行的权重相同，各行之和必须是整数",
        "不传入该参数时，默认会越界",
        "仅在分块模式时生效，否则报错",
        "当各行必须等长时，以axes为准",
        "由aclnnStir算子生成",
        "支持不转置场景",
    ],
)
def test_a_limit_in_the_form_of_a_remark_is_counted(sentence):
    rules, unread = read({"x": {"notes": f"{sentence}。"}})
    assert not rules and unread


def test_a_remark_on_a_missing_argument_allows_a_null():
    contract = contract_of(page({"axes": {"notes": "不使用该功能时可传入nullptr，表示与x的S长度相同。"}}))
    assert [param.name for param in contract.params if param.optional] == ["biasOptional", "axes"]
    assert not contract.unread


@pytest.mark.parametrize(
    ("layouts", "more"),
    [('"BSH"、"BNSD"', ["layout != 'BSH' or query.shape[2] % headNum == 0"]), ('"TND"、"BNSD"', [])],
)
def test_the_heads_divide_the_hidden_size_of_a_layout_that_has_one(layouts, more):
    rules, unread = read({"layout": {"notes": f"支持{layouts}。"}}, f"- {GLOSSARY}。", params=ATTENTION)
    assert (rules[1:], unread) == (more, [])


def test_a_glossary_that_divides_stays_unread_if_the_layouts_are_not_known():
    assert read(constraints=f"- {GLOSSARY}。", params=ATTENTION) == ([], [GLOSSARY])


@pytest.mark.parametrize(("meaning", "counted"), [("按行求和", 0), ("按行求和，必须传入掩码", 1)])
def test_a_table_of_modes_says_which_are_supported(meaning, counted):
    rows = [("mode", "含义", "备注"), (0, meaning, "支持"), (1, "必须是方阵", "不支持"), (3, "按列求和", "支持")]
    rules, unread = read(constraints=markdown_table(rows))
    assert (rules, len(unread)) == (["mode in (0, 3)"], counted)


def test_a_table_of_modes_with_another_verdict_stays_unread():
    rules, unread = read(constraints=markdown_table([("mode", "备注"), (0, "支持"), (1, "仅训练支持")]))
    assert not rules and unread


@pytest.mark.parametrize(
    ("name", "note", "expected"),
    [
        ("biasOptional", "MX量化场景下（mode为2、3）不输入", ["mode not in (2, 3) or biasOptional is None"]),
        (
            "biasOptional",
            '变长序列场景（当layout为"TND"时）：该项输入必须配置',
            ["layout != 'TND' or biasOptional is not None"],
        ),
        ("layout", '可选值为："row"、"column"', ["layout in ('row', 'column')"]),
        ("axes", "必须包含至少两个元素[tileX, tileY]", ["len(axes) >= 2"]),
        ("dim", "取值为16的倍数，最大支持512", ["dim % 16 == 0", "dim <= 512"]),
    ],
)
def test_a_wording_of_the_attention_pages(name, note, expected):
    assert read({name: {"notes": f"{note}。"}}) == (expected, [])


def test_a_bound_on_one_named_member_is_not_a_bound_on_all():
    rules, unread = read({"axes": {"notes": "tileX: 行方向块大小，必须为64的倍数。"}})
    assert not rules and unread


def test_shapes_may_be_parted_by_semicolons():
    assert read({"x": {"shape": "(B,S,E);(T,E)", "notes": "E: 64"}}) == (["x.rank in (2, 3)", "x.shape[-1] == 64"], [])


def test_a_label_that_names_a_topic_keeps_the_lines_under_it():
    assert read(constraints=f"- 参数dim的支持情况：\n  - {A2}：dim不超过8。") == (["dim <= 8"], [])
