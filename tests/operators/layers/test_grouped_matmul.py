"""The grouped products: their values under the bare prototype, and what the bundled contract makes of each mode."""

import numpy as np
import pytest

from aclprobe.acl.call import Call, Tensor
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import Contract
from aclprobe.operators import Definitions

API = "aclnnGroupedMatmulV4"
ENDS = Tensor((3,), "INT64", "ND", data=(2, 2, 5))
EXPERT_OF_ROW = [0, 0, 2, 2, 2]


def tensors(dtype, *shapes):
    return tuple(Tensor(shape, dtype, "ND") for shape in shapes)


BY_DEPTH = {"groupType": 2, "weight": tensors("BF16", (8, 4)), "out": tensors("BF16", (3, 5, 4))}


def run(**given):
    """The inputs in float64 by name, and a test of a list of outputs."""
    definitions = Definitions()
    contract = definitions.complete(Contract(API, definitions.spec(API).params))
    arguments = {"split": 3, "groupType": 0, "listType": 0, "activation": 0} | given
    call = Call(API, "A2", tuple(map(arguments.get, contract.names)), 5)
    assert not [rule.holds for rule in Judge(contract, "A2")(call).doubts if rule.origin == "definition"]
    definition = definitions.for_contract(contract)
    assert definition.can_compute(call)
    inputs = definition.make_inputs(call)
    golden, results = definition.expect(call, inputs), definition.compute(call, inputs)
    at = contract.position("out")
    made = {
        name: [x.astype(float) for x in xs] for name, xs in zip(contract.names, inputs, strict=True) if type(xs) is list
    }

    def passes(outputs):
        outputs = [y.astype(like.dtype) for y, like in zip(outputs, results[at], strict=True)]
        return golden.compare([*results[:at], outputs, None, None]) is None

    assert golden.compare(results) is None
    return made, passes


def test_each_row_meets_its_own_expert():
    made, passes = run(
        x=tensors("FLOAT16", (5, 8)),
        weight=tensors("FLOAT16", (3, 8, 4)),
        bias=tensors("FLOAT16", (3, 4)),
        groups=ENDS,
        out=tensors("FLOAT16", (5, 4)),
    )

    def routed(experts):
        return [np.einsum("mk,mkn->mn", made["x"][0], made["weight"][0][experts]) + made["bias"][0][experts]]

    assert passes(routed(EXPERT_OF_ROW))
    assert not passes(routed([0, 0, 1, 2, 2]))


def test_quantized_rows_are_scaled_by_expert_and_by_token():
    made, passes = run(
        x=tensors("INT8", (5, 8)),
        weight=tensors("INT8", (3, 8, 4)),
        scale=tensors("FLOAT", (3, 4)),
        perRow=tensors("FLOAT", (5,)),
        groups=Tensor((3,), "INT64", "ND", data=(2, 0, 3)),
        listType=1,
        out=tensors("FLOAT16", (5, 4)),
    )
    sums = np.einsum("mk,mkn->mn", made["x"][0], made["weight"][0][EXPERT_OF_ROW]) * made["scale"][0][EXPERT_OF_ROW]
    assert passes([sums * made["perRow"][0][:, None]])
    assert not passes([sums])


def test_a_split_of_the_summed_axis_gives_one_matrix_for_each_group():
    made, passes = run(
        x=tensors("FLOAT", (3, 5)),
        weight=tensors("FLOAT", (5, 4)),
        groups=ENDS,
        groupType=2,
        out=tensors("FLOAT", (3, 3, 4)),
    )
    assert passes([np.einsum("mk,kn,kg->gmn", made["x"][0], made["weight"][0], np.eye(3)[EXPERT_OF_ROW])])


@pytest.mark.parametrize("order", [1, -1])
def test_unsplit_lists_are_multiplied_pair_by_pair(order):
    made, passes = run(
        x=tensors("FLOAT", (2, 3), (2, 6)),
        weight=tensors("FLOAT", (3, 4), (6, 4)),
        groupType=-1,
        split=0,
        out=tensors("FLOAT", (2, 4), (2, 4)),
    )
    assert passes([x @ w for x, w in zip(made["x"], made["weight"], strict=True)][::order]) == (order == 1)


@pytest.mark.parametrize(
    ("activation", "curve"), [(1, lambda y: y * (y > 0)), (5, lambda y: y / (1 + np.exp(-y)))], ids=["relu", "silu"]
)
def test_an_activation_follows_the_scales(activation, curve):
    made, passes = run(
        x=tensors("INT8", (5, 8)),
        weight=tensors("INT8", (3, 8, 4)),
        scale=tensors("FLOAT", (3, 4)),
        groups=ENDS,
        activation=activation,
        out=tensors("FLOAT16", (5, 4)),
    )
    sums = np.einsum("mk,mkn->mn", made["x"][0], made["weight"][0][EXPERT_OF_ROW]) * made["scale"][0][EXPERT_OF_ROW]
    assert passes([curve(sums)])
    assert not passes([sums])


def verdict_of(catalog, api, changes):
    operands = {"x": tensors("BF16", (5, 8)), "weight": tensors("BF16", (3, 8, 4)), "out": tensors("BF16", (5, 4))}
    options = {"groupListOptional": ENDS, "splitItem": 3, "groupType": 0, "groupListType": 0, "actType": 0}
    arguments = tuple(map((operands | options | changes).get, catalog.contract(api).names))
    return catalog.judge(Call(api, "A2", arguments)).verdict


@pytest.mark.parametrize("api", ["aclnnGroupedMatmulV4", "aclnnGroupedMatmulV5"])
@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "legal"),
        ({"biasOptional": tensors("FLOAT", (3, 4))}, "legal"),
        ({"weight": tensors("INT4", (3, 8, 4)), "antiquantScaleOptional": tensors("BF16", (3, 2, 4))}, "legal"),
        ({"weight": (Tensor((3, 8, 4), "BF16", "ND", (32, 1, 8)),)}, "legal"),
        (BY_DEPTH | {"x": (Tensor((5, 8), "BF16", "ND", (1, 5)),)}, "legal"),
        (BY_DEPTH, "illegal"),
        ({"biasOptional": tensors("FLOAT16", (3, 4))}, "illegal"),
        ({"x": tensors("BF16", (5, 0)), "weight": tensors("BF16", (3, 0, 4))}, "unspecified"),
        ({"groupListOptional": Tensor((3,), "INT32", "ND")}, "illegal"),
        ({"out": tensors("BF16", (2, 4), (3, 4))}, "illegal"),
    ],
)
def test_each_mode_gets_its_verdict(catalog, api, changes, verdict):
    assert verdict_of(catalog, api, changes) == verdict


@pytest.mark.parametrize(("api", "verdict"), [("aclnnGroupedMatmulV4", "illegal"), ("aclnnGroupedMatmulV5", "legal")])
def test_only_the_page_of_v5_promises_a_list_of_pairs_without_quantization(catalog, api, verdict):
    assert verdict_of(catalog, api, {"groupListType": 2, "groupListOptional": Tensor((3, 2), "INT64", "ND")}) == verdict


def test_rows_go_to_the_experts_that_a_list_of_pairs_names():
    made, passes = run(
        x=tensors("FLOAT8_E4M3FN", (5, 8)),
        weight=tensors("FLOAT8_E4M3FN", (3, 8, 4)),
        scale=tensors("FLOAT", (3, 4)),
        groups=Tensor((3, 2), "INT64", "ND", data=(0, 2, 2, 3, 1, 0)),
        listType=2,
        out=tensors("BF16", (5, 4)),
    )
    sums = np.einsum("mk,mkn->mn", made["x"][0], made["weight"][0][EXPERT_OF_ROW])
    assert passes([sums * made["scale"][0][EXPERT_OF_ROW]])
    assert not passes([sums])


def test_the_bias_of_int4_weights_makes_up_for_the_shift_of_x():
    made, passes = run(
        x=tensors("INT8", (5, 256)),
        weight=tensors("INT4", (3, 256, 8)),
        bias=tensors("FLOAT", (3, 8)),
        scale=tensors("UINT64", (3, 1, 8)),
        groups=Tensor((3,), "INT64", "ND", data=(2, 0, 3)),
        listType=1,
        out=tensors("FLOAT16", (5, 8)),
    )
    factors = (made["scale"][0].astype(np.int64) & 0xFFFFFFFF).astype(np.uint32).view(np.float32)
    sums = np.einsum("mk,mkn->mn", made["x"][0], (made["weight"][0] * factors)[EXPERT_OF_ROW])
    assert passes([sums])
    assert not passes([sums + made["bias"][0][EXPERT_OF_ROW]])
