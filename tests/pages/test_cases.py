"""Layouts, cases, asides and explanations, as the attention and MoE pages write them. The sentences are invented."""

import pytest

from tests.pages.making import contract_of, holds, markdown_table, page, rule

ATTENTION = dict.fromkeys(("query", "key"), "const aclTensor*")
ATTENTION |= {"lengthsOptional": "const aclIntArray*", "headNum": "int64_t", "layout": "char*", "out": "aclTensor*"}
BY_LAYOUT = {name: {"shape": "[BNSD]、[SBH]"} for name in ("query", "key")}


def read(cells=None, constraints="", **more):
    contract = contract_of(page(cells, constraints=constraints, **more))
    return holds(contract), [sentence.text for sentence in contract.unread]


def test_a_layout_gives_a_rank_and_shares_only_the_batch():
    rules, unread = read(BY_LAYOUT, params=ATTENTION)
    assert not unread
    assert {"query.rank in (3, 4)", "layout != 'SBH' or key.rank == 3"} <= set(rules)
    assert [each for each in rules if "shape" in each] == [
        "layout != 'BNSD' or key.shape[0] == query.shape[0]",
        "layout != 'SBH' or key.shape[1] == query.shape[1]",
    ]


def test_a_bound_on_a_letter_follows_its_axis_through_the_layouts():
    rules, unread = read(BY_LAYOUT, "- S：不超过64。\n- D：不超过32。", params=ATTENTION)
    assert not unread
    assert {each for each in rules if "<=" in each} == {
        "layout != 'BNSD' or query.shape[2] <= 64",
        "layout != 'SBH' or query.shape[0] <= 64",
        "layout != 'BNSD' or key.shape[2] <= 64",
        "layout != 'SBH' or key.shape[0] <= 64",
        "layout != 'BNSD' or query.shape[3] <= 32",
        "layout != 'SBH' or (query.shape[2] // headNum) <= 32",
        "layout != 'BNSD' or key.shape[3] <= 32",
    }


def test_a_letter_that_one_layout_lacks_stays_unread():
    rules, unread = read({"query": {"shape": "[BSND]、[TND]"}}, "- B：不超过64。", params=ATTENTION)
    assert unread == ["B：不超过64"] and not any("64" in each for each in rules)


def test_the_name_of_a_layout_is_a_condition():
    rules, _ = read({"lengthsOptional": {"notes": "TND场景下必传。"}}, params=ATTENTION)
    assert rules == ["layout != 'TND' or lengthsOptional is not None"]


def test_the_first_tensor_says_what_the_name_of_a_case_means():
    cells = {"x": {"shape": "BS合轴：(T,E)<br>BS非合轴：(B,S,E)"}, "y": {"shape": "BS合轴：(T)<br>BS非合轴：(B,S)"}}
    rules, unread = read(cells)
    assert not unread
    assert {"x.rank in (2, 3)", "x.rank != 2 or y.rank == 1", "x.rank != 3 or y.shape[0] == x.shape[0]"} <= set(rules)


def test_in_an_entry_a_letter_is_that_of_its_own_tensor():
    cells = {"x": {"shape": "(B,S,N,D)"}, "y": {"shape": "(B,N,S,D)", "notes": "S：与x的S保持一致。N：不超过8。"}}
    assert {"y.shape[2] == x.shape[1]", "y.shape[1] <= 8"} <= set(read(cells)[0])


@pytest.mark.parametrize(
    ("note", "expected"),
    [("mode（预留参数，当前版本不支持，传0即可）", "mode == 0"), ("y当前版本不支持，传空指针即可", "y is None")],
)
def test_another_value_of_a_reserved_argument_is_unspecified(note, expected):
    contract = contract_of(page(constraints=f"- {note}"))
    assert rule(contract, expected).unspecified_if and not contract.unread


@pytest.mark.parametrize(
    "aside", ["训练阶段", "推理用", "大模型", "稠密权重", "M>16", "Q_S=1", "exact为true", "training", "dense weights"]
)
def test_an_aside_of_no_known_kind_leaves_its_demand_unread(aside):
    for sentence in (
        f"dim必须为0（{aside}）",
        f"x的最后一维不超过64（{aside}）",
        f"当mode为1（{aside}）时，dim必须为0",
    ):
        rules, unread = read(constraints=f"- {sentence}。")
        assert (rules, len(unread)) == ([], 1), sentence


@pytest.mark.parametrize(
    ("sentence", "expected", "unread"),
    [
        ("mode支持0（求和）、2（平均）", "mode in (0, 2)", 0),
        ("dim必须为0（即首轴）", "dim == 0", 0),
        ("dim不超过2147483647（INT32_MAX）", "dim <= 2147483647", 0),
        ("x的数据类型支持FLOAT、INT8（仅支持二维输入）", "x.dtype in (FLOAT, INT8)", 1),
    ],
)
def test_an_aside_that_narrows_nothing_keeps_the_rule(sentence, expected, unread):
    rules, left = read(constraints=f"- {sentence}。")
    assert (rules, len(left)) == ([expected], unread)


@pytest.mark.parametrize(
    "note", ["0：按卡分发", "E为每卡的专家个数", "K：支持泛化", "当dim为1时，该参数不生效", "支持B=0,S=0的空Tensor"]
)
def test_an_explanation_gives_no_rule_and_is_not_counted(note):
    assert read({"mode": {"notes": note}, "x": {"shape": "(B,S)"}}) == (["x.rank == 2"], [])


@pytest.mark.parametrize(
    "note",
    ["3：按卡分发，未实现", "0：x按列排列", "E为axes各段的长度", "1：FLOAT16", "E≥K（未提供axes时）", "支持S为0的场景"],
)
def test_an_explanation_that_may_hold_a_limit_is_counted(note):
    rules, unread = read({"mode": {"notes": note}, "x": {"shape": "(B,S)"}})
    assert rules == ["x.rank == 2"] and unread


def test_a_label_counts_with_its_sentence():
    assert read(constraints="- y为FLOAT16，x支持布局：分块。")[1] == ["y为FLOAT16，x支持布局：分块"]


def test_a_range_after_a_letter_bounds_the_input():
    cells = BY_LAYOUT | {"out": {"shape": "[B,N,S,8]"}}
    rules, unread = read(cells, "- N：表示头数，取值范围为1~2K。", params=ATTENTION)
    assert not unread
    assert {"layout != 'BNSD' or query.shape[1] <= 2048", "layout != 'SBH' or headNum >= 1"} <= set(rules)


def test_a_case_applies_to_the_list_under_it():
    constraints = "- layout=TND场景\n  - biasOptional必须传入。\n- 若x的维度采用BS合轴，即(T, E)\n  - y必须是2维。"
    assert read(constraints=constraints) == (
        ["layout != 'TND' or biasOptional is not None", "x.rank != 2 or y.rank == 2"],
        [],
    )


def test_a_table_of_combinations_may_have_a_column_of_modes():
    table = markdown_table([("mode", "x", "y"), ("0/1", "INT8", "INT8"), (2, "FLOAT16", "INT8")])
    first = "x.dtype == INT8 and y.dtype == INT8 and mode in (0, 1)"
    second = "x.dtype == FLOAT16 and y.dtype == INT8 and mode == 2"
    assert read(constraints=table) == ([f"({first}) or ({second})"], [])


@pytest.mark.parametrize(
    ("sentence", "counted"),
    [
        ("当dim小于8时，建议传入0，来减少内存", 0),
        ("当dim小于8时，建议传入0，否则报错", 1),
        ("dim不能大于8时，建议传入0", 1),
        ("建议值：20", 0),
    ],
)
def test_advice_is_set_aside_unless_it_holds_a_demand(sentence, counted):
    rules, unread = read(constraints=f"- {sentence}。")
    assert (rules, len(unread)) == ([], counted)


@pytest.mark.parametrize("shape", ["(B+1,)", "(⌈S/BlockSize⌉,)"])
def test_a_shape_is_counted_if_no_rule_states_one_of_its_sizes(shape):
    rules, unread = read({"biasOptional": {"shape": shape}})
    assert rules == ["biasOptional.rank == 1"] and len(unread) == 1


def test_a_size_whose_letters_are_known_is_not_counted():
    assert read({"x": {"shape": "(B,)"}, "biasOptional": {"shape": "(B+1,)"}})[1] == []


def test_a_letter_takes_its_value_from_the_column_of_shapes():
    cells = {
        "x": {"shape": "mode=0：(T,E)<br>mode=1：(B,T,E)"},
        "y": {"shape": "mode=0：(T,R)<br>mode=1：(B,T,R)"},
        "out": {"shape": "mode=0：(R,)"},
    }
    rules, _ = read(cells, "- 当mode为0时，x的shape为(T,R)。")
    assert [each for each in rules if "out.shape" in each] == ["mode != 0 or out.shape[0] == y.shape[1]"]


def test_a_demand_that_is_added_to_a_case_does_not_bind_other_calls():
    rules, unread = read(constraints="layout为TND时，y必须是2维；若exact为true，x也必须是2维。")
    assert (rules, unread) == (["layout != 'TND' or y.rank == 2"], ["若exact为true，x也必须是2维"])


def test_the_other_cases_are_unclear_after_a_condition_in_steps():
    sentence = "exact为true，dim不为0且mode为0时（y必传场景），biasOptional可选传入，其他场景biasOptional必须传入"
    assert read(constraints=sentence) == ([], [sentence])


def test_an_unread_shape_names_its_tensor():
    contract = contract_of(page({"biasOptional": {"shape": "(B+1,)"}}))
    assert [sentence.params for sentence in contract.unread] == [("biasOptional",)]


@pytest.mark.parametrize(
    ("name", "dtype", "counted"), [("A8W8", "INT8", 0), ("mode为1", "INT8", 1), ("A8W8", "与x的转置方式有关", 1)]
)
def test_a_table_of_scenarios_is_read_if_their_names_say_nothing_more(name, dtype, counted):
    table = markdown_table([("量化场景", "x", "y"), ("非量化", "FLOAT16", "FLOAT16"), (name, "INT8", dtype)])
    rules, unread = read(constraints=table)
    assert rules[0].startswith("(x.dtype == FLOAT16 and y.dtype == FLOAT16) or ") and len(unread) == counted
