import pytest

from aclprobe.cases import coverage
from aclprobe.catalog import Catalog, Sources
from aclprobe.contract.model import Contract, Param, Rule


@pytest.mark.parametrize(
    ("holds", "excuse", "counted", "runnable"),
    [
        ("x.rank >= 1", "x.rank == 0", 1, True),
        ("x.shape[0] >= 1", "x.numel == 0", 1, True),
        ("x.rank >= 2", "x.rank == 0", 2, True),
        ("x.numel >= 0", "x.rank == 0", 2, False),
        ("x.numel >= 0", None, 2, False),
    ],
)
def test_a_rule_counts_unless_the_calls_that_break_it_are_excused(holds, excuse, counted, runnable):
    rules = (Rule("x.dtype == FLOAT", 161002), Rule(holds, 161002, unspecified_if=excuse))
    contract = Contract("aclnnPeek", (Param("x", "tensor"),), ("A2",), rules)
    found = coverage(Catalog(Sources(saved=(contract,))), contract.api, "A2")
    assert (found.rules, found.runnable) == (counted, runnable)
    assert found.unbroken == (() if runnable else rules[1:])
