"""Calls that programs make every day, and that a misread page once made illegal."""

import json

import pytest

from aclprobe.acl.call import Call, Scalar, Tensor
from aclprobe.catalog import Catalog, Sources
from aclprobe.rules.expression import expression_of


def tensor(dtype, *shape):
    return {"shape": list(shape), "dtype": dtype}


def verdict(catalog, api, soc, *args):
    return catalog.judge(catalog.read_call({"api": api, "soc": soc, "args": list(args)})).verdict


@pytest.mark.parametrize("folders", [(), ("pages",)])
def test_the_known_calls_are_legal(shared, folders):
    catalog = Catalog(Sources(tuple(shared / name for name in folders)))
    for line in (shared / "failing" / "legal-calls.jsonl").read_text().splitlines():
        assert catalog.judge(catalog.read_call(json.loads(line))).verdict == "legal", line


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("FLOAT16", "FLOAT", "legal"),
        ("INT64", "INT32", "legal"),
        ("FLOAT", "HIFLOAT8", "legal"),
        ("INT8", "HIFLOAT8", "illegal"),
    ],
)
def test_a_table_of_special_conversions_limits_only_those(catalog, source, target, expected):
    assert verdict(catalog, "aclnnCast", "A5", tensor(source, 4), target, tensor(target, 4)) == expected


@pytest.mark.parametrize(
    ("reduction", "shape", "expected"), [(0, (2, 3), "legal"), (0, (1,), "illegal"), (2, (), "legal")]
)
def test_a_loss_keeps_its_shape_only_without_a_reduction(catalog, reduction, shape, expected):
    x = tensor("FLOAT", 2, 3)
    assert verdict(catalog, "aclnnSoftMarginLoss", "A2", x, x, reduction, tensor("FLOAT", *shape)) == expected


def test_flatten_takes_more_than_two_axes(catalog):
    assert verdict(catalog, "aclnnFlatten", "A2", tensor("FLOAT", 2, 3, 4), 1, tensor("FLOAT", 2, 12)) == "legal"


def broken_rules(catalog, api, soc, **given):
    """Of the rules that read only the given arguments, those that make the call illegal."""
    args = [given.get(name) for name in catalog.contract(api).names]
    judgement = catalog.judge(Call(api, soc, tuple(args)))
    return [rule.holds for rule in judgement.broken if rule.expression.names <= given.keys()]


def of(dtype, *shape):
    return Tensor(shape, dtype, "ND")


def test_the_index_of_a_minimum_is_not_cast_from_its_value(catalog):
    assert verdict(catalog, "aclnnArgMin", "A2", tensor("FLOAT", 2, 3), 1, False, tensor("INT64", 2)) == "legal"


def test_counts_take_float_weights(catalog):
    args = tensor("INT32", 4), tensor("FLOAT", 4), 0, tensor("FLOAT", 3)
    assert verdict(catalog, "aclnnBincount", "A2", *args) == "legal"


@pytest.mark.parametrize(
    ("soc", "dim", "expected"),
    [("A5", 1000, "legal"), ("A2", 1000, "legal"), ("A5", 0, "illegal"), ("A2", 1, "illegal")],
)
def test_consecutive_values_may_be_found_without_an_axis(catalog, soc, dim, expected):
    x, places = tensor("FLOAT", 4), tensor("INT64", 4)
    assert verdict(catalog, "aclnnUniqueConsecutive", soc, x, False, True, dim, x, places, places) == expected


X_INT32, HALVES, EXPERTS = of("INT32", 4, 8), (of("FLOAT16", 4, 8),), of("INT32", 3, 2)
WEIGHTS = {"scale": of("INT64", 4, 1, 7168), "bias": of("FLOAT", 4, 7168), "out": of("FLOAT", 24, 7168)}
# An API, a SoC, the arguments that stay, and one more argument with an allowed and a forbidden value.
PAIRS = [
    ("DequantSwigluQuant", "A2", {"x": X_INT32}, "activationScaleOptional", of("FLOAT", 4, 1), of("FLOAT", 1)),
    ("DequantSwigluQuant", "A2", {"x": X_INT32}, "activationScaleOptional", of("FLOAT", 4), of("FLOAT", 5)),
    (
        "DequantSwigluQuant",
        "A5",
        {"x": of("INT32", 2, 4, 8)},
        "activationScaleOptional",
        of("FLOAT", 2, 4),
        of("FLOAT", 2),
    ),
    ("SmoothL1LossBackward", "A2", {"reduction": 1}, "gradOut", of("FLOAT"), of("FLOAT", *[1] * 9)),
    ("SoftMarginLossBackward", "A2", {"reduction": 1}, "gradOutput", of("FLOAT"), of("FLOAT", *[1] * 9)),
    ("MoeInitRoutingV3", "A5", {"x": of("FLOAT", 3, 8), "expertIdx": EXPERTS}, "activeNum", 6, 5),
    ("MoeFinalizeRoutingV2", "A2", {"x2Optional": of("FLOAT", 3, 8)}, "x1Optional", of("FLOAT", 3, 8), None),
    ("MoeTokenUnpermute", "A2", {}, "probsOptional", of("FLOAT", 2, 512), of("FLOAT", 2, 513)),
    (
        "MoeTokenPermuteWithRoutingMapGrad",
        "A2",
        {"permutedTokensOutputGrad": of("BF16", 4, 8)},
        "permutedProbsOutputGradOptional",
        of("BF16", 4),
        of("INT8", 4),
    ),
    (
        "KvRmsNormRopeCacheV2",
        "A2",
        {"kv": of("FLOAT16", 2, 1, 4, 576)},
        "kRopeScaleOptional",
        of("FLOAT", 64),
        of("FLOAT", 2, 64),
    ),
    (
        "RotaryPositionEmbedding",
        "A5",
        {"x": of("FLOAT", 2, 3, 5, 8)},
        "cos",
        of("FLOAT", 1, 3, 5, 8),
        of("FLOAT", 2, 4, 5, 8),
    ),
    ("FusedInferAttentionScoreV3", "A2", {"query": of("FLOAT16", 1, 1, 512 * 256)}, "numHeads", 256, 512),
    ("ForeachLerpScalar", "A2", {"x1": HALVES}, "weight", Scalar(0.5, "FLOAT"), Scalar(1, "INT32")),
    ("GroupedMatmulV4", "A2", {}, "x", (of("FLOAT16", 65536, 8),), (of("FLOAT16", 65536, 65536),)),
    ("GroupedMatmulV5", "A2", {}, "weight", (of("FLOAT16", 65536, 8),), (of("FLOAT16", 8, 65536),)),
    ("GroupedMatmulV5", "A2", {}, "actType", 5, 6),
    ("GroupedMatmulV5", "A2", {"x": HALVES}, "tuningConfigOptional", (4, 0, -1), (5,)),
    (
        "GroupedMatmulFinalizeRoutingWeightNzV2",
        "A2",
        WEIGHTS | {"transposeX2": False},
        "x2",
        Tensor((4, 2048, 896), "INT32", "FRACTAL_NZ"),
        Tensor((4, 2048, 896), "INT4", "FRACTAL_NZ"),
    ),
    (
        "GroupedMatmulFinalizeRoutingWeightNzV2",
        "A5",
        {},
        "pertokenScaleOptional",
        of("FLOAT8_E8M0", 4, 2, 2),
        of("FLOAT", 4, 2),
    ),
    (
        "TransposeBatchMatMulWeightNz",
        "A2",
        {"x1": of("FLOAT16", 2, 16, 16), "x2": of("FLOAT16", 2, 16, 16), "out": of("INT8", 16, 2, 16)},
        "scale",
        of("INT64", 32),
        None,
    ),
]


@pytest.mark.parametrize(
    ("name", "soc", "others", "param", "allowed", "forbidden"), PAIRS, ids=[row[0] for row in PAIRS]
)
def test_a_value_that_the_page_allows_breaks_no_rule_and_another_does(
    catalog, name, soc, others, param, allowed, forbidden
):
    def about_it(value):
        broken = broken_rules(catalog, f"aclnn{name}", soc, **others, **{param: value})
        return [holds for holds in broken if param in expression_of(holds).names]

    assert not about_it(allowed)
    assert about_it(forbidden)
