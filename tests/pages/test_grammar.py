import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.pages.grammar import patterns, pieces
from aclprobe.pages.grammar.lexicon import PHRASES
from tests.pages.making import PARAMS, contract_of, holds, page

# The parameter whose note it is, the note, and its rules.
NOTES = [
    ("x", "不支持空Tensor。", ["x.numel > 0"]),
    ("x", "不支持转置。", ["not is_transposed(x)"]),
    ("x", "Empty tensors are not supported.", ["x.numel > 0"]),
    ("x", "当x为空tensor时，输出也为空tensor。", []),
    (
        "x",
        "exact为true时，biasOptional必选且shape需与x一致。",
        ["not exact or biasOptional is not None", "not exact or biasOptional.shape == x.shape"],
    ),
    ("y", "When x is of the BFLOAT16 type, the data type must be FLOAT32.", ["x.dtype != BF16 or y.dtype == FLOAT"]),
    ("y", "当x为INT8时，仅支持四维输入。", ["x.dtype != INT8 or y.rank == 4"]),
    ("x", "2D, with shape of (n, 5).", ["x.rank == 2", "x.shape[1] == 5"]),
    ("axes", "The number of elements is equal to the number of tensors in parts.", ["len(axes) == len(parts)"]),
    ("mode", "mode%2为0就是对称场景。", []),
    ("biasOptional", "当exact为true时必选。", ["not exact or biasOptional is not None"]),
    ("mode", "当mode为2时，必须传入biasOptional。", ["mode != 2 or biasOptional is not None"]),
    ("x", "不支持可选输入biasOptional。", ["biasOptional is None"]),
    (
        "y",
        "y和biasOptional要么都为空，要么都不为空。",
        ["y is None or biasOptional is not None", "biasOptional is None or y is not None"],
    ),
    ("layout", "字符串长度范围为[1, 16)。", ["1 <= len(layout) < 16"]),
    ("biasOptional", "仅支持传入nullptr。", ["biasOptional is None"]),
    ("x", "数据类型支持FLOAT32、BFLOAT16。", ["x.dtype in (FLOAT, BF16)"]),
    ("x", "The data type can be FLOAT16, FLOAT32, or DOUBLE.", ["x.dtype in (FLOAT16, FLOAT, DOUBLE)"]),
    ("x", "不支持y为INT8。", ["y.dtype != INT8"]),
    ("x", "BOOL is not supported.", ["x.dtype != BOOL"]),
    ("x", "x和y不能同时为BOOL。", ["x.dtype != BOOL or y.dtype != BOOL"]),
    ("parts", "数据类型支持INT8、INT32。", ["all(t.dtype in (INT8, INT32) for t in parts)"]),
    ("parts", "列表中所有Tensor的数据类型保持一致。", ["same(t.dtype for t in parts)"]),
    ("out", "shape、数据类型均与x相同。", ["out.shape == x.shape", "out.dtype == x.dtype"]),
    ("out", "The shape and dtype must be the same as those of x.", ["out.shape == x.shape", "out.dtype == x.dtype"]),
    ("x", "数据类型需与y满足互推导关系。", ["promotable(x, y)"]),
    ("alpha", "需要可转换为x与y推导后的类型。", ["can_cast(alpha, promote(x, y))"]),
    ("out", "类型需要是x和y推导之后可转换的类型。", ["can_cast(promote(x, y), out)"]),
    ("out", "类型与x的类型需满足转换规则。", ["can_cast(x, out)"]),
    ("y", "形状应与x满足广播关系。", ["broadcastable(x.shape, y.shape)"]),
    ("y", "需要能broadcast到x的shape。", ["broadcasts_to(y.shape, x.shape)"]),
    ("out", "形状必须是x和y广播后的形状。", ["out.shape == broadcast(x.shape, y.shape)"]),
    ("x", "shape支持2到5维。", ["2 <= x.rank <= 5"]),
    ("x", "维度不支持6维以上。", ["x.rank <= 6"]),
    ("x", "只能是二维或者四维。", ["x.rank in (2, 4)"]),
    ("x", "支持高于8维。", []),
    ("x", "shape满足2<=rank(x)<=6。", ["2 <= x.rank <= 6"]),
    ("x", "最后一维必须是16的倍数，且不超过4096。", ["x.shape[-1] % 16 == 0", "x.shape[-1] <= 4096"]),
    ("x", "尾轴需要能被8整除。", ["x.shape[-1] % 8 == 0"]),
    ("x", "The last dimension must be a multiple of 4.", ["x.shape[-1] % 4 == 0"]),
    ("x", "第一维须为偶数。", ["x.shape[0] % 2 == 0"]),
    ("y", "第一维等于x的最后一维。", ["y.shape[0] == x.shape[-1]"]),
    (
        "y",
        "最后一维是x最后一维的1/2，其余维度和x一致。",
        ["y.shape[-1] == x.shape[-1] / 2", "y.shape[:-1] == x.shape[:-1]"],
    ),
    ("y", "y.size(0)需要与x.size(1)一致。", ["y.shape[0] == x.shape[1]"]),
    ("y", "元素个数需等于x在dim轴的大小。", ["y.numel == x.shape[dim]"]),
    ("y", "y的Reduce维度需要与x的Reduce维度相等。", ["y.shape[-2] == x.shape[-1]"]),
    ("x", "shape为(N, 4)或(N, L, 4)。", ["x.rank in (2, 3)", "x.shape[-1] == 4"]),
    ("dim", "取值范围是[-x.dim(), x.dim())。", ["is_axis(dim, x.rank)"]),
    (
        "axes",
        "取值范围为[-N, N-1]，元素不能重复。",
        ["all(is_axis(v, x.rank) for v in axes)", "distinct(wrap(v, x.rank) for v in axes)"],
    ),
    ("axes", "长度为1或3，各元素均大于零。", ["len(axes) in (1, 3)", "all(v > 0 for v in axes)"]),
    ("rate", "取值范围为(0, 1]。", ["0 < rate <= 1"]),
    ("rate", "不能为负数。", ["rate >= 0"]),
    ("alpha", "不能为0。", ["alpha.value != 0"]),
    ("mode", "目前只支持0、2或5。", ["mode in (0, 2, 5)"]),
    ("mode", "支持0(off)|1(low)|2(high)。", ["mode in (0, 1, 2)"]),
    ("mode", "支持-1。", []),
    ("mode", "不支持mode=3。", ["mode != 3"]),
    ("mode", "取值：1~3。", ["1 <= mode <= 3"]),
    ("exact", "当前仅支持false。", ["not exact"]),
    ("layout", '支持"row"、"column"。', ["layout in ('row', 'column')"]),
    (
        "x",
        "当mode为1时，数据类型支持INT8，否则数据类型支持FLOAT。",
        ["mode != 1 or x.dtype == INT8", "mode == 1 or x.dtype == FLOAT"],
    ),
    ("x", "If exact is true, the shape must be the same as that of y.", ["not exact or y.shape == x.shape"]),
    ("x", "mode=2，当exact为false时，必须是3维。", ["mode != 2 or exact or x.rank == 3"]),
    ("x", "当mode为0时：<ul><li>维度为2。</li></ul>", ["mode != 0 or x.rank == 2"]),
    ("biasOptional", "当biasOptional存在时，必须是一维。", ["biasOptional.rank == 1"]),
    (
        "out",
        "x为空tensor时，输出类型不能是复数类型。",
        ["x.numel > 0 or out.dtype not in (COMPLEX32, COMPLEX64, COMPLEX128)"],
    ),
    # Descriptions, advice and rules on contents.
    ("x", "表示待混合的图像。", []),
    ("rate", "建议传入0.5。", []),
    ("x", "不支持非连续的Tensor。", []),
    ("biasOptional", "可选参数。", []),
]
ROWS = [
    ("x是空tensor，y不是空tensor时。", ["x.numel > 0 or y.numel <= 0"]),
    ("dim is out of the dimension range of x.", ["is_axis(dim, x.rank)"]),
    ("x或out是空指针。", ["x is not None", "out is not None"]),
    ("The passed x or out is a null pointer.", ["x is not None", "out is not None"]),
    ("传入x为空指针。", ["x is not None"]),
    ("存在y为空指针。", ["y is not None"]),
    ("exact为true，biasOptional是空指针。", ["not exact or biasOptional is not None"]),
    ("x、y、out的形状不同。", ["y.shape == x.shape", "out.shape == x.shape"]),
    ("x和out的数据类型相同。", ["out.dtype == x.dtype"]),
    ("x的维度大于6，或小于2。", ["x.rank <= 6", "x.rank >= 2"]),
    ("x has more than six dimensions.", ["x.rank <= 6"]),
    ("x、y不是3维且不是4维。", ["x.rank in (3, 4)", "y.rank in (3, 4)"]),
    ("x的最后一维不能超过2^10。", ["x.shape[-1] <= 1024"]),
    ("axes的长度既不等于1也不等于3。", ["len(axes) in (1, 3)"]),
    ("axes中存在小于0的值。", ["all(v >= 0 for v in axes)"]),
    ("dim超出x的维度范围。", ["is_axis(dim, x.rank)"]),
    ("mode不在0和2之间。", ["0 <= mode <= 2"]),
    ("x是空tensor。", ["x.numel > 0"]),
    ("x的数据格式是私有格式。", ["not private(x)"]),
    ("x和y无法做类型推导，或推导后的类型不能转为out的类型。", ["promotable(x, y)", "can_cast(promote(x, y), out)"]),
    ("当y为INT4时，x的尾轴不是偶数。", ["y.dtype != INT4 or x.shape[-1] % 2 == 0"]),
    ("x和y除dim维外的形状不一致。", ["with_size(y.shape, dim, 1) == with_size(x.shape, dim, 1)"]),
    ("shape不满足要求：2<=rank(x)<=4。", ["2 <= x.rank <= 4"]),
    ("若axes中存在负数，则y的shape中不能有0。", ["all(v >= 0 for v in axes) or all(n != 0 for n in y.shape)"]),
    ("axes中不得包含0。", ["all(v != 0 for v in axes)"]),
    ("mode不能是3。", ["mode != 3"]),
    ("mode不应大于3。", ["mode <= 3"]),
    ("x和y不能同时为空tensor。", ["x.numel > 0 or y.numel > 0"]),
    ("x和y的shape不能相同。", ["y.shape != x.shape"]),
    ("x的最后一维不能被2整除。", ["x.shape[-1] % 2 == 0"]),
    ("The shapes of x and y cannot be broadcast.", ["broadcastable(x.shape, y.shape)"]),
    ("mode大于3，当dim为1时axes中不能有0。", ["mode <= 3", "dim != 1 or all(v != 0 for v in axes)"]),
    ("axes中不存在0。", ["any(v == 0 for v in axes)"]),
    ("axes中没有0。", ["any(v == 0 for v in axes)"]),
    ("axes contains no 0.", ["any(v == 0 for v in axes)"]),
    ("当axes中不存在负数时，mode大于3。", ["any(v < 0 for v in axes) or mode <= 3"]),
    ("当axes中存在不等于1的值时，mode大于3。", ["all(v == 1 for v in axes) or mode <= 3"]),
    ("out的shape不符合预期。", []),
    ("当前平台不支持。", []),
]
UNREAD_NOTES = [
    ("x", "需满足量子纠缠条件。"),
    ("x", "训练场景下，必须是2维。"),
    ("x", "仅当mode为1时，支持INT8。"),
    ("x", "必须是2维，但稀疏存储除外。"),
    ("x", "稀疏模式：<ul><li>必须是2维。</li></ul>"),
    ("x", "第2维必须大于4。"),  # pages count such axes from 0 and from 1
    ("mode", "必须小于Q。"),
    ("y", "Except the axis given by dim, the shape must be the same as that of x."),
    ("y", "当x转为INT4时，shape为2维。"),
    ("biasOptional", "This parameter is mandatory when exact is true."),
    ("x", "The dimension values are positive numbers."),
    ("x", "The axis of x corresponding to dim must be odd."),
    ("x", "NDHWC is supported only when exact is true."),
    ("mode", "Set this parameter to 3 when the data type of x is INT8."),
    ("out", "类型必须可以由x cast得到。"),
    ("axes", "当前不支持对超过2个维度进行axes操作。"),
    ("x", "shape固定为[B, 8]，TND格式除外，此时为[T, N, 8]。"),
]
UNREAD_ROWS = [
    "mode cannot be greater than 3.",
    "The value of mode cannot be greater than 0.",
    "The shape of x has a dimension not greater than 0.",
    "The size of y is not equal to half of the size of x in the dim dimension.",
    "x的谱半径大于1。",
    "x是2维且谱半径大于1。",
    "x(训练场景下)的维度大于2。",
    "x和y有且仅有一个为空Tensor。",
]


def noted(name, note):
    return contract_of(page({name: {"notes": note}}))


@pytest.mark.parametrize(("name", "note", "rules"), NOTES)
def test_a_note_gives_its_rules(name, note, rules):
    contract = noted(name, note)
    assert holds(contract) == rules
    assert not contract.unread


@pytest.mark.parametrize(
    ("name", "note"), [("x", "元素值需大于0。"), ("mode", "dim为0且mode为1即为对称场景，约束如下。")]
)
def test_a_note_on_contents_or_on_a_scenario_gives_no_rule_and_is_counted(name, note):
    contract = noted(name, note)
    assert (holds(contract), len(contract.unread)) == ([], 1)


@pytest.mark.parametrize(("row", "rules"), ROWS)
def test_an_error_row_gives_the_negation_of_its_mistake(row, rules):
    contract = contract_of(page(errors=[row]))
    assert [(rule.holds, rule.status) for rule in contract.rules] == [(rule, 161002) for rule in rules]
    assert not contract.unread


@pytest.mark.parametrize(("name", "note"), UNREAD_NOTES)
def test_a_note_that_is_not_understood_is_unread_and_never_guessed(name, note):
    contract = noted(name, note)
    assert not contract.rules
    assert [(sentence.section, name in sentence.params) for sentence in contract.unread] == [("parameters", True)]


@pytest.mark.parametrize("row", UNREAD_ROWS)
def test_a_row_that_is_not_understood_is_unread_with_its_status(row):
    contract = contract_of(page(errors=[row]))
    assert not contract.rules
    assert [(sentence.section, sentence.status) for sentence in contract.unread] == [("errors", 161002)]
    assert contract.error_rows == 1


def test_the_understood_part_of_a_sentence_is_kept():
    contract = noted("x", "必须是2维，且需满足量子纠缠条件。")
    assert holds(contract) == ["x.rank == 2"]
    assert len(contract.unread) == 1


def test_every_pattern_reads_an_example(monkeypatch):
    used = set()

    def recording(pattern):
        def build(clause):
            formulas = pattern.build(clause)
            used.add(pattern)
            return formulas

        return pattern._replace(build=build)

    monkeypatch.setattr(pieces, "matching", lambda codes: [(recording(p), s) for p, s in patterns.matching(codes)])
    for name, note, _ in NOTES:
        noted(name, note)
    contract_of(page(errors=[row for row, _ in ROWS]))
    assert [pattern.tokens for pattern in patterns.PATTERNS if pattern not in used] == []


def test_no_phrase_has_two_meanings():
    phrases = [phrase.lower() for row in PHRASES.values() for phrase in row.split()]
    assert sorted({phrase for phrase in phrases if phrases.count(phrase) > 1}) == []


_EXAMPLES = [note for _, note, _ in NOTES] + [row for row, _ in ROWS]
_WORDS = [*PARAMS, *(row.split()[0] for row in PHRASES.values()), "FLOAT", "NCHW", "N", "0", "2", *"()[]，"]
_SPLICED = st.builds(
    lambda first, cut, word, second, rest: f"{first[:cut]}{word}{second[rest:]}",
    st.sampled_from(_EXAMPLES),
    st.integers(0, 20),
    st.sampled_from(_WORDS),
    st.sampled_from(_EXAMPLES),
    st.integers(0, 20),
)


@given(st.lists(_SPLICED, min_size=6, max_size=6), st.sampled_from(list(PARAMS)))
def test_any_wording_gives_rules_of_the_language_or_none(sentences, name):
    cells = {name: dict(zip(("notes", "dtype", "shape"), sentences, strict=False))}
    contract = contract_of(page(cells, errors=sentences[3:5], constraints=sentences[5]))  # it validates every rule
    assert contract.names == tuple(PARAMS)


@pytest.mark.parametrize(
    "constraints",
    [
        "- mode必须等于" + "-" * 80 + "2。",
        "- mode必须等于" + "(" * 200 + "1+" * 200 + "1。",
        "- mode必须大于1，" + "且大于1，" * 400,
        "".join(f"{' ' * depth}- 当mode大于{depth}时：\n" for depth in range(99)) + " " * 99 + "- x必须是2维。",
    ],
    ids=["signs", "brackets", "length", "nesting"],
)
def test_a_sentence_past_a_limit_is_unread(constraints):
    contract = contract_of(page(constraints=constraints))
    assert (len(contract.rules), len(contract.unread)) == (0, 1)


def test_min_and_max_name_the_parameters_that_end_so():
    params = {
        "x": "const aclTensor*",
        "edgeMin": "const aclScalar*",
        "edgeMax": "const aclScalar*",
        "out": "aclTensor*",
    }
    contract = contract_of(page(errors=[(161001, "x是空指针，或者min、max全为空指针。")], params=params))
    assert [param.optional for param in contract.params] == [False, True, True, False]
    assert "edgeMin is not None or edgeMax is not None" in [rule.holds for rule in contract.rules]


@pytest.mark.parametrize(
    ("row", "kind"), [("{}中的值大于等于x的维度。", "const aclIntArray*"), ("{}超过x的维度。", "int64_t")]
)
def test_the_dimension_of_a_tensor_is_its_rank_only_beside_an_axis(row, kind):
    params = {"x": "const aclTensor*", "axes": kind, "margins": kind}
    assert "x.rank" in holds(contract_of(page(errors=[row.format("axes")], params=params)))[0]
    contract = contract_of(page(errors=[row.format("margins")], params=params))
    assert (contract.rules, len(contract.unread)) == ((), 1)


def test_an_unread_row_about_nulls_gives_its_status_to_nothing_else():
    contract = contract_of(
        page({"axes": {"notes": "各元素均大于零。"}}, errors=[(161001, "求解out时x、axes是空指针。")])
    )
    assert [(rule.holds, rule.status) for rule in contract.rules] == [("all(v > 0 for v in axes)", None)]
    assert (contract.promises, len(contract.unread)) == ((), 1)
