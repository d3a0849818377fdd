import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.contract.model import Param
from aclprobe.rules.conditions import (
    all_of,
    always_holds,
    any_of,
    is_point,
    negated,
    parts_of,
    simplified,
    terms_of,
    tightened,
)
from aclprobe.rules.language import compile_expression

PARAMS = (Param("a", "int64"), Param("v", "int_array"))
ATOMS = st.sampled_from(["a < 2", "a in (1, 3)", "0 < a <= 2", "not v", "count(n != a for n in v) > 1"])
EXPRESSIONS = st.recursive(
    ATOMS, lambda inner: st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner), max_leaves=4
)
ARGUMENTS = st.tuples(st.integers(0, 3), st.lists(st.integers(0, 3), max_size=3).map(tuple))


def truth(expression, arguments):
    return bool(compile_expression(expression, PARAMS)(*arguments))


@given(EXPRESSIONS, EXPRESSIONS, ARGUMENTS)
def test_negating_and_joining_keep_the_meaning(first, second, arguments):
    one, other = truth(first, arguments), truth(second, arguments)
    assert truth(negated(first), arguments) != one
    assert truth(all_of([first, second]), arguments) == (one and other)
    assert truth(any_of([first, second]), arguments) == (one or other)
    assert truth(all_of(parts_of(first)), arguments) == truth(any_of(terms_of(first)), arguments) == one


@given(EXPRESSIONS, EXPRESSIONS, ARGUMENTS)
def test_simplifying_keeps_the_meaning(first, second, arguments):
    condition = f"({first}) and ({negated(second)} or ({first}) and ({second}))"
    assert truth(simplified(condition) or "True", arguments) == truth(condition, arguments)


def test_a_test_that_its_neighbours_settle_is_left_out():
    assert simplified("((a > 1 and v is None) or a > 1 or v is None) and a <= 1") == "v is None and a <= 1"


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x.rank == x.rank", True),
        ("all(x.shape[i] == x.shape[i] for i in range(x.rank))", True),
        ("x.rank == y.rank", False),
        ("scale == scale", False),  # a test for NaN
    ],
)
def test_a_tensor_always_agrees_with_itself(condition, expected):
    assert always_holds(condition) == expected


def test_a_loop_is_written_with_one_pair_of_parentheses():
    assert negated("count(n != 1 for n in v) <= 3") == "count(n != 1 for n in v) > 3"


@pytest.mark.parametrize(
    ("broken", "part", "parts"),
    [
        ("x.rank != 1", "x.rank > 0", ["x.rank > 1"]),
        ("x.dtype not in (FLOAT, BF16)", "x.dtype == INT16", ["x.dtype == INT16"]),
        ("x.dtype != y.dtype", "x.dtype == INT16", ["x.dtype != y.dtype", "x.dtype == INT16"]),
    ],
)
def test_a_negated_rule_is_left_out_only_where_another_part_implies_it(broken, part, parts):
    assert tightened(broken, [part]) == parts


def test_two_arbitrary_numbers_make_a_point():
    assert is_point(["reduced_size(x.shape, dims) == 2", "shifts[0] == -3"])
    assert not is_point(["x.rank == 4", "x.numel % 8 == 7", "dim == -2", "x.shape[0] == 1"])
