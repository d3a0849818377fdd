"""The reference and its faults, through the NumPy interface."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from aclprobe import operators
from aclprobe.catalog import Sources
from aclprobe.errors import InputError
from aclprobe.sdk import Formatted, Library, NoKernel, Refusal
from tests.sdk.client import INVENTED

SOURCES = Sources(contracts=(INVENTED,), definitions=(INVENTED,))


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def outcome(library, api, *arguments):
    """The step that fails and its status, or None."""
    step = "plan"
    try:
        executor = library.plan(api, *arguments)
        step = "run"
        executor.run()
    except Refusal as refusal:
        return step, refusal.status
    return None


@pytest.fixture(scope="module")
def library():
    return Library(sources=SOURCES)


@pytest.fixture(scope="module")
def faulty():
    return Library(faults="seeds")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((None, 1, ones(2)), ("plan", 161001)),
        ((ones(1, 1, 1, 1), 1, ones(1, 1, 1, 1)), ("plan", 561002)),  # as promised
        ((ones(2), 13, ones(2)), ("plan", 161002)),  # nothing is promised
        ((ones(2), None, ones(2)), ("plan", 161001)),  # unspecified, and a pointer is missing
        ((ones(2), 1, ones(3)), ("plan", 161002)),  # unspecified, and without meaning
        ((Formatted(ones(2, 2), "NC"), 1, ones(2, 2)), None),  # unspecified, but it has a meaning
        ((Formatted(ones(2, 2), "NZ"), 1, ones(2, 2)), ("run", 561003)),
    ],
)
def test_statuses(library, arguments, expected):
    assert outcome(library, "aclnnBlend", *arguments) == expected


def test_each_soc_has_its_own_rules():
    x = ones(2, dtype=ml_dtypes.bfloat16)
    outcomes = [outcome(Library(soc, sources=SOURCES), "Blend", x, 1, x) for soc in ("A2", "A3", "Ascend950")]
    assert outcomes == [("plan", 161002), ("plan", 161002), None]


def test_views_are_read_and_written_in_place(library):
    out = np.zeros((3, 2), np.float32)
    library.plan("aclnnBlend", np.arange(3, dtype=np.float32)[::-1], np.float16(2), out[:, 1]).run()
    assert out.tolist() == [[0, 4], [0, 2], [0, 0]]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((ones(2), 1), "takes 3 arguments"),
        (([1.0], 1, ones(1)), "x: expected a NumPy array"),
        ((ones(1), "one", ones(1)), "weight: expected a number"),
        ((np.array(["a"]), 1, ones(1)), "x: aclDataType has no member"),
        ((ones(1), 1, np.broadcast_to(ones(1), 1)), "out: .* read-only"),
    ],
)
def test_mistakes_in_python_are_not_statuses(library, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        library.plan("aclnnBlend", *arguments)


def test_without_torch_phase_2_names_the_extra(tmp_path, monkeypatch):
    definition = 'from aclprobe.operators import torch_op\ntorch_op("Mystery", ">out", lambda: 0)'
    (tmp_path / "mine.py").write_text(definition)
    monkeypatch.setattr(operators, "torch_available", lambda: False)
    executor = Library(sources=Sources(contracts=(INVENTED,), definitions=(tmp_path,))).plan("Mystery", ones(1))
    with pytest.raises(NoKernel, match=r"aclprobe\[torch\]"):
        executor.run()


GRADIENT = (ones(4, 2), np.arange(4, dtype=np.int32))
GATING = (ones(4, 8), ones(4, 2), ones(4, 2, dtype=np.int32), 0, 1, 2.5, 1e-20)
ONE_TO_FOUR = (np.float32(1), np.float32(4), np.float32(1))
OVER_THE_LIMIT = (ones(1, 1, 1, 1, 1), [2] * 5, ones(*[2] * 5))
INVALID = ("plan", 161002)


@pytest.mark.parametrize(
    ("api", "arguments", "sound", "seeded"),
    [
        ("MoeGatingTopKBackward", (*GATING, ones(4, 9)), INVALID, ("plan", 561002)),
        ("MoeGatingTopKBackward", (*GATING, ones(4, 9, dtype=np.int8)), INVALID, INVALID),
        ("MoeGatingTopKBackward", (*GATING, ones(4, 8)), None, None),
        ("MoeTokenPermuteGrad", (*GRADIENT, 0, False, ones(2, 2)), INVALID, ("run", 361001)),
        ("MoeTokenPermuteGrad", (*GRADIENT, -1, False, ones(2, 2)), INVALID, None),
        ("MoeTokenPermuteGrad", (*GRADIENT, -3, False, ones(2, 2)), INVALID, ("run", 507035)),
        ("MoeTokenPermuteGrad", (*GRADIENT, -3, False, None), ("plan", 161001), ("plan", 161001)),
        ("Repeat", OVER_THE_LIMIT, INVALID, ("run", 561103)),
        ("Repeat", (*OVER_THE_LIMIT[:2], ones(*[2] * 5, dtype=np.int8)), INVALID, INVALID),
        ("Range", (*ONE_TO_FOUR, ones(2, 2)), INVALID, None),
        ("Range", (*ONE_TO_FOUR, ones()), INVALID, INVALID),
        ("Var", (ones(1, 3), [0], True, False, ones(3)), None, ("plan", 561103)),
        ("Var", (ones(1, 3), [0], False, False, ones(3)), None, None),
        ("Var", (ones(1, 3), [1], True, False, ones(1)), None, None),
    ],
)
def test_each_seed_fault_and_its_edges(library, faulty, api, arguments, sound, seeded):
    assert (outcome(library, api, *arguments), outcome(faulty, api, *arguments)) == (sound, seeded)


def test_the_faulty_range_fills_any_out_as_if_flat(faulty):
    out = np.zeros((2, 3), np.float32)
    faulty.plan("Range", *ONE_TO_FOUR, out).run()
    assert out.tolist() == [[1, 2, 3], [4, 0, 0]]


@pytest.mark.parametrize("faults", [None, "seeds"])
def test_a5_has_no_limit_on_repeats(faults):
    assert outcome(Library("A5", faults=faults), "Repeat", *OVER_THE_LIMIT) is None


def test_the_example_in_the_manual(capsys):
    page = (Path(__file__).parents[2] / "docs/sdk.md").read_text(encoding="utf-8")
    code, printed = re.search(r"```python\n(.*?)```\s+```text\n(.*?)```", page, re.S).groups()
    exec(code, {})
    assert capsys.readouterr().out == printed


def test_the_forward_permutation_has_a_contract_though_its_page_is_a_placeholder(library):
    tokens, out, places = np.float32([[1], [2]]), ones(4, 1), ones(4, dtype=np.int32)
    library.plan("MoeTokenPermute", tokens, np.int32([[3, 0], [1, 2]]), 0, False, out, places).run()
    assert (out.ravel().tolist(), places.tolist()) == ([1, 2, 2, 1], [3, 0, 1, 2])
