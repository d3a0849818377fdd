"""What a definition cannot compute is never what the caller may not pass."""

import ast
import re

import pytest

from aclprobe.acl.call import Call
from aclprobe.rules.expression import expression_of
from aclprobe.rules.language import compile_expression
from tests.operators.calls import Run, holding, tensor


def refused_choices(contract):
    """The values that a page lists for a plain argument, and that a definition's rule on it alone refuses."""
    for listing in contract.rules:
        match = re.fullmatch(r"(\w+) in (\([-\w', ]+\))", listing.holds)
        if listing.origin != "page" or not match or re.search(r"[(, ][A-Z]", match[2]):
            continue
        param = contract.params[contract.position(match[1])]
        alone = [rule for rule in contract.rules if set(expression_of(rule.holds).names) == {param.name}]
        for value in ast.literal_eval(match[2]):
            broken = [rule for rule in alone if compile_expression(rule.holds, (param,))(value) is False]
            if any(
                {rule.origin for rule in broken if rule.applies_on(soc)} - {"implied"} == {"definition"}
                for soc in contract.socs
            ):
                yield contract.api, param.name, value


def test_no_definition_refuses_a_value_that_its_page_lists(catalog):
    contracts = [catalog.contract(api) for api in catalog.definitions.apis if api in catalog]
    assert [choice for contract in contracts for choice in refused_choices(contract)] == []


def routing(x="FLOAT", out=(6, 4), out_dtype="FLOAT", active_rows=6, drop_pad=0, count_type=1, quant_mode=-1):
    one = tensor(1) if quant_mode == 0 else None
    inputs = (holding([[10] * 4, [20] * 4, [30] * 4], x), holding([[0, 1], [0, 2], [0, 1]], "INT32"), one, one)
    outputs = (tensor(*out, dtype=out_dtype), tensor(6, dtype="INT32"), tensor(3, dtype="INT64"), tensor(6))
    return *inputs, active_rows, 2, 3, drop_pad, count_type, True, quant_mode, (0, 3), 0, *outputs


@pytest.mark.parametrize(
    ("options", "rows", "places", "counts"),
    [
        ({"drop_pad": 1, "out": (3, 2, 4)}, [10, 20, 10, 30, 20, 0], [0, 2, 1, 4, -1, 3], [3, 2, 1]),
        ({"count_type": 0}, [10, 20, 30, 10, 30, 20], [0, 3, 1, 5, 2, 4], [3, 5, 6]),
        ({"active_rows": 4, "out": (4, 4)}, [10, 20, 30, 10], [0, 3, 1, 5, 2, 4], [3, 2, 1]),
    ],
)
def test_each_mode_of_routing_is_legal_and_computed(catalog, options, rows, places, counts):
    run = Run(catalog, "MoeInitRoutingV3", *routing(**options))
    assert catalog.judge(run.call).verdict == "legal"
    assert [run.outputs[-4][..., 0].ravel().tolist(), *(y.tolist() for y in run.outputs[-3:-1])] == [
        rows,
        places,
        counts,
    ]


def test_static_quantization_of_routed_tokens_is_legal_and_computed(catalog):
    arguments = routing(quant_mode=0, out_dtype="INT8")
    run = Run(catalog, "MoeInitRoutingV3", *arguments[:2], holding([5]), holding([-3]), *arguments[4:])
    assert catalog.judge(run.call).verdict == "legal"
    assert run.outputs[-4][:, 0].tolist() == [47, 97, 127, 47, 127, 97]


def test_a_mode_without_golden_values_breaks_no_rule_of_the_definition(catalog):
    x, cache = tensor(2, 1, 32, dtype="BF16"), tensor(1, 16, 1, 32, dtype="BF16")
    arguments = (x, cache, tensor(2, dtype="INT32"), x, cache, None, None, None, "Norm", "Nct", (96, 96), (32, 64))
    call = Call("aclnnScatterPaKvCache", "A2", arguments)
    judgement = catalog.judge(call)
    assert "definition" not in [rule.origin for rule in (*judgement.broken, *judgement.doubts)]
    assert not catalog.definition(call.api).can_compute(call)
