"""The code that all forms of attention share."""

import numpy as np
import pytest

from aclprobe.operators import converted
from aclprobe.operators.families.common import attention_masks as masks
from aclprobe.operators.families.common.attention import Attention, softmax
from aclprobe.operators.families.common.attention_layouts import (
    cache_to_canonical,
    from_canonical,
    from_pages,
    shape_in,
    to_canonical,
)
from aclprobe.operators.families.common.attention_rules import Axes, are_ends, by_layout, in_each_layout
from aclprobe.operators.signature import parse_signature
from aclprobe.rules.language import compile_expression


@pytest.mark.parametrize("layout", ["BSH", "SBH", "BSND", "BNSD", "NBSD", "TND", "NTD"])
def test_a_layout_comes_back_from_the_canonical_one(layout):
    shape = shape_in(layout, 2, 3, 5, 4)
    x, lengths = np.arange(np.prod(shape)).reshape(shape), np.array([1, 4])
    canonical = to_canonical(x, layout, 3, lengths)
    assert canonical.shape == (2, 3, 4 if "T" in layout else 5, 4)
    assert np.array_equal(from_canonical(canonical, layout, lengths), x)


def test_pages_are_joined_in_the_order_of_the_table():
    cache = cache_to_canonical(np.arange(1, 7).reshape(3, 2, 1), "BSH", 1)
    joined = from_pages(cache, np.array([[2, 0], [1, -1]]), np.array([3, 1]))
    assert joined[:, 0, :, 0].tolist() == [[5, 6, 1], [3, 0, 0]]


@pytest.mark.parametrize(
    ("mode", "options", "rows"),
    [
        (masks.LEFT_UP, {}, "0111 0011"),
        (masks.RIGHT_DOWN, {}, "0001 0000"),
        (masks.BAND, {"before": 1, "after": 0}, "1001 1100"),
        (masks.DEFAULT, {"before": 0, "after": 1}, "0011 1001"),
        (masks.COMPRESSED_PREFIX, {"prefix": (4,)}, "0000 0000"),
        (masks.SPLIT_RIGHT_DOWN, {"before": 4, "after": -1}, "0011 0001"),
    ],
)
def test_sparse_modes(mode, options, rows):
    hidden = masks.hidden_scores(mode, np.zeros((2, 4)), (2, 4), np.array([2]), np.array([4]), **options)
    assert " ".join("".join(str(int(each)) for each in row) for row in hidden[0, 0]) == rows


def test_a_hidden_row_gives_zeros_and_a_sink_takes_a_share():
    scores, hidden = np.zeros((1, 1, 2, 3)), np.array([[False], [True]])
    with np.errstate(divide="ignore"):
        assert softmax(scores, hidden).log_sum_exp().ravel().tolist() == [np.log(3), np.inf]
    assert softmax(scores, hidden, np.zeros(1)).probabilities[0, 0].tolist() == [[0.25] * 3, [0] * 3]


def flash(query, key, value, scale, dtype, narrow):
    """Block by block, with a running maximum and 16-bit probabilities."""
    largest, total, out = np.full((len(query), 1), -np.inf), 0, 0
    for start in range(0, len(key), 128):
        scores = query @ key[start : start + 128].T
        scores = converted(converted(scores, narrow) * scale, narrow) if narrow else scores * scale
        previous, largest = largest, np.maximum(largest, scores.max(-1, keepdims=True))
        powers, shrink = np.exp(scores - largest), np.exp(previous - largest)
        total = total * shrink + powers.sum(-1, keepdims=True)
        out = out * shrink + converted(powers, dtype) @ value[start : start + 128]
    return out / total


@pytest.mark.parametrize(("dtype", "narrow"), [("BF16", None), ("FLOAT16", None), ("FLOAT16", "FLOAT16")])
@pytest.mark.parametrize(("keys", "scale"), [(3, 0.125), (1000, 0.125), (300, 1.0)])
def test_a_flash_kernel_is_within_the_slack_and_zeros_are_not(dtype, narrow, keys, scale):
    rng = np.random.default_rng(0)
    query, key, value = (converted(rng.uniform(-2, 2, (rows, 64)), dtype) for rows in (16, keys, keys))
    attention = Attention(query[None, None], key[None, None], value[None, None], scale)
    slack = attention.slack(dtype, narrow)
    assert (np.abs(flash(query, key, value, scale, dtype, narrow) - attention.out) <= slack).all()
    assert (np.abs(attention.out) > slack).mean() > 0.5


def test_rules_follow_the_layout():
    layouts = ("BSH", "BSND", "BNSD")
    assert in_each_layout("layout", layouts, lambda layout: [Axes("x", layout).has_rank]) == [
        "layout != 'BSH' or (x.rank == 3)",
        "layout not in ('BSND', 'BNSD') or (x.rank == 4)",
    ]
    tokens = by_layout("layout", layouts, lambda layout: Axes("x", layout).tokens)
    assert tokens == "(x.shape[1] if layout in ('BSH', 'BSND') else x.shape[2])"
    holds = compile_expression(" and ".join(are_ends("ends", "5")), parse_signature("ends:ints >out"))
    assert [bool(holds(ends, None)) for ends in ((2, 2, 5), (3, 2, 5), (2, 4), ())] == [True, False, False, False]
