from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.acl.call import Call, Recipe, Tensor
from aclprobe.acl.storage import dense_tensor
from aclprobe.contract.judge import Judge
from aclprobe.errors import InputError
from aclprobe.solver import Solver
from tests.cases.invented import FOLD, GATHER_BACK, IMPOSSIBLE, PROJECT, contract

SOLVERS = {one.api: Solver(Judge(one, "A2")) for one in (FOLD, GATHER_BACK, PROJECT, IMPOSSIBLE)}
fold, gather_back, project, impossible = SOLVERS.values()
seeds = st.integers(0, 1000).map(Random)


def tensor(*shape, dtype="FLOAT", **more):
    return Tensor(shape, dtype, "ND", **more)


def fold_call(*args):
    return Call(FOLD.api, "A2", args, 7)


@given(seeds)
def test_a_pinned_output_decides_the_inputs(rng):
    out = tensor(5, 7, dtype="INT32")
    a, b, *_, found = project.solve(rng, pinned={"out": out}).args
    assert found is out
    assert (a.shape[0], b.shape[1], a.dtype) == (5, 7, "INT8")


@given(seeds)
def test_near_recomputes_the_output_and_keeps_the_rest(rng):
    near = fold_call(tensor(4, 5, 6), (1,), True, tensor(4, 1, 6))
    smaller = tensor(2, 5, 3)
    assert fold.solve(rng, near=near, pinned={"x": smaller}) == fold_call(smaller, (1,), True, tensor(2, 1, 3))


@given(seeds)
def test_the_nearest_legal_call_changes_the_one_wrong_argument(rng):
    x = tensor(4, 5, data=Recipe(3))
    assert fold.solve(rng, near=fold_call(x, (0,), False, tensor(4, dtype="BF16"))).args == (x, (0,), False, tensor(5))


def test_a_legal_call_is_its_own_nearest():
    near = fold_call(tensor(4, 5), (0,), False, tensor(5))
    assert fold.solve(Random(0), near=near) == near


@given(seeds, st.sampled_from(PROJECT.rules))
def test_broken_breaks_that_rule(rng, rule):
    broken = project.judge(project.solve(rng, broken=rule)).broken
    assert rule in broken
    assert len(broken) <= 2


@given(seeds)
def test_also_holds(rng):
    x, axes, *_ = fold.solve(rng, also=["x.rank == 5 and len(axes) == 2", "x.shape[-1] % 7 == 3"]).args
    assert (len(x.shape), len(axes), x.shape[-1] % 7) == (5, 2, 3)


@given(seeds)
def test_an_output_in_blocks_keeps_its_format_when_it_follows_an_input(rng):
    rules = "not private(out) or out.storage[-3] == ceil_div(x.shape[0], 16)", "out.shape == x.shape"
    solver = Solver(Judge(contract("aclnnBlocks", "x:tensor out:tensor>", "x.rank == 2", *rules), "A2"))
    call = Call("aclnnBlocks", "A2", (tensor(17, 2), dense_tensor((33, 2), "FLOAT", "FRACTAL_NZ")))
    assert solver.adjust(rng.random, call, [0]).args[1] == dense_tensor((17, 2), "FLOAT", "FRACTAL_NZ")


def test_ignoring_lets_a_rule_go():
    limit = next(rule for rule in GATHER_BACK.rules if rule.holds == "k <= 512")
    assert gather_back.solve(Random(0), also=["k == 600"]) is None
    assert gather_back.solve(Random(0), also=["k == 600"], ignoring=[limit]).args[1] == 600


def test_contradictory_rules_give_none():
    assert impossible.solve(Random(0)) is None


def test_a_function_that_cannot_be_solved_for_is_searched():
    odd = contract("aclnnOdd", "x:tensor gap:int64", "x.rank == 2", "diagonal_length(x.shape, gap) == 5")
    solver = Solver(Judge(odd, "A2"))
    assert {solver.judge(solver.solve(Random(seed))).verdict for seed in range(20)} == {"legal"}
    assert solver.judge(solver.solve(Random(0), broken=odd.rules[-1])).broken == odd.rules[-1:]


@pytest.mark.parametrize(
    ("options", "message"), [({"pinned": {"axis": ()}}, "did you mean axes"), ({"also": ["x.__class__"]}, "attribute")]
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        fold.solve(Random(0), **options)
