"""Modes that only a definition's samples reach."""

from random import Random

import pytest

from aclprobe.cases.corners import reach
from aclprobe.cases.legal import LegalCalls
from aclprobe.cases.violations import Violations
from aclprobe.contract.judge import Judge
from aclprobe.solver import Solver
from tests.cases.invented import contract

# No edit finds a key that opens the second mode.
LOCKED = contract(
    "aclnnLocked",
    "x:tensor key:int64 gain:int64",
    "key * key % 1000003 != 338213 or gain <= 4",
    "x.rank == 1",
)
OPENED = "key * key % 1000003 == 338213"


def sampler(sample):
    key = sample.choice(1, 2, 3, 5, 6, 7, 123456)
    return sample.tensor([sample.size()] * sample.choice(1, 1, 2), "FLOAT"), key, sample.integer(1, 4)


@pytest.fixture
def solver():
    return Solver(Judge(LOCKED, "A2"), True, sampler)


def test_a_corner_is_taken_from_the_legal_samples_and_varies(solver):
    chance, corner = Random(1).random, solver.scope.term(OPENED)
    found = [reach(solver, chance, corner) for _ in range(30)]
    assert all(corner.truth(args) and not solver.judge.failed(args) for args in found)
    assert len(set(found)) > 5


def test_a_condition_that_no_legal_sample_meets_gives_none(solver):
    assert solver.sample_meeting(solver.scope.term("x.rank == 2"), Random(1).random) is None


def test_a_rule_of_one_mode_is_broken_beside_a_sample_of_that_mode(solver):
    number = solver.judge.rules.index(LOCKED.rules[1])
    for turn in range(6):
        case = Violations(solver, number).case(Random(turn), turn, None)
        assert case.judgement.broken == (LOCKED.rules[1],)
        assert case.control.args[:2] == case.call.args[:2]


def test_legal_calls_have_the_kinds_that_samples_leave_out_but_no_new_argument():
    rows = contract(
        "aclnnRows",
        "x:tensor bias:tensor? table:tensor? exact:bool out:tensor>",
        "x.dtype in (FLOAT, BF16)",
        "x.rank in (2, 3, 4)",
        "out.shape == x.shape",
    )

    def narrow(sample):
        x = sample.tensor((sample.size(), 16), "FLOAT")
        return x, x, None, False, x

    solver = Solver(Judge(rows, "A2"), True, narrow)
    legal = LegalCalls(solver)
    calls = [legal.call(Random(number), number).args for number in range(500)]
    kinds = ("x.dtype == BF16", "x.rank == 4", "x.numel % 16 == 1", "x.shape[-1] == 1", "bias is None", "exact")
    assert [kind for kind in kinds if not any(map(solver.scope.term(kind).truth, calls))] == []
    assert not any(solver.judge.failed(args) or args[2] for args in calls)


def test_an_output_gets_past_a_short_counter_although_each_element_needs_a_row():
    rows = contract(
        "aclnnRows", "x:tensor out:tensor>", "x.rank == 2", "16 <= x.shape[1] <= 32", "out.shape == x.shape[:1]"
    )

    def few_rows(sample):
        count = sample.size()
        return sample.tensor((count, 16), "FLOAT"), sample.tensor((count,), "FLOAT")

    legal = LegalCalls(Solver(Judge(rows, "A2"), True, few_rows))
    assert max(legal.call(Random(number), number).args[1].numel for number in (101, 221, 401)) > 1 << 16
