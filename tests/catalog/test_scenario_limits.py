"""Limits that a page gives for one scenario. They bind the calls of that scenario, and no others."""

import re

import pytest
from msgspec.structs import replace

from aclprobe.acl.call import Call, Tensor
from aclprobe.catalog import Catalog, Sources
from tests.catalog.test_product_modes import calls_of


@pytest.mark.parametrize("api", ["aclnnFFN", "aclnnFFNV2", "aclnnFFNV3"])
def test_a_weight_has_an_axis_of_experts_only_if_there_are_experts(catalog, api):
    for call in calls_of(catalog, api):
        shape = call.args[1].shape
        other = replace(call.args[1], shape=(2, *shape) if len(shape) == 2 else shape[1:])
        assert catalog.judge(call).verdict == "legal", call
        assert catalog.judge(call.with_argument(1, other)).verdict == "illegal", call


@pytest.mark.parametrize("api", ["aclnnGroupedMatmulV4", "aclnnGroupedMatmulV5"])
def test_only_a_product_of_two_int8_matrices_may_have_an_activation(catalog, api):
    place = catalog.contract(api).names.index("actType")
    seen = set()
    for call in calls_of(catalog, api):
        dtypes = call.args[0][0].dtype, call.args[1][0].dtype
        assert catalog.judge(call).verdict == "legal", call
        if call.soc == "A2" and dtypes != ("INT8", "INT8"):
            assert catalog.judge(call.with_argument(place, 1)).verdict == "illegal", call
            seen.add(dtypes)
    assert ("FLOAT16", "INT8") in seen


def metadata_call(catalog, soc, **changed):
    lengths = Tensor((3,), "INT32", "ND")
    given = {"cuSeqlensQOptional": lengths, "numHeadsQ": 64, "numHeadsKv": 1, "headDim": 512, "cmpRatio": 1}
    given |= {"oriMaskMode": 4, "cmpMaskMode": 3, "oriWinLeft": 127, "hasOriKv": True, "hasCmpKv": False}
    given |= {"layoutQOptional": "TND", "layoutKvOptional": "PA_BBND", "metaData": Tensor((1024,), "INT32", "ND")}
    given |= {"sequsedOriKvOptional": replace(lengths, shape=(2,))} | changed
    params = catalog.contract("aclnnSparseFlashMlaMetadata").params
    args = tuple(given.get(param.name, None if param.optional else 0) for param in params)
    return Call("aclnnSparseFlashMlaMetadata", soc, args)


@pytest.mark.parametrize(
    ("soc", "changed", "verdict"),
    [
        ("A5", {}, "legal"),
        ("A5", {"hasCmpKv": True}, "illegal"),
        ("A2", {"hasCmpKv": True}, "legal"),
        ("A2", {"hasCmpKv": True, "layoutKvOptional": "TND"}, "illegal"),
        ("A2", {"oriWinLeft": 64}, "illegal"),
    ],
)
def test_the_lengths_of_compressed_keys_are_needed_only_in_their_scenario(catalog, soc, changed, verdict):
    assert catalog.judge(metadata_call(catalog, soc, **changed)).verdict == verdict


@pytest.mark.parametrize(
    "api",
    ["aclnnScatterPaCache", "aclnnKvRmsNormRopeCache", "aclnnFusedInferAttentionScoreV3", "aclnnSparseFlashAttention"],
)
def test_a_limit_on_contents_stays_unread_beside_the_rules_of_its_line(shared, api):
    contract = Catalog(Sources(docs=(shared / "pages-transformer" / f"{api}.md",))).stated(api)
    assert any(re.search("不能重复|自行保证|有效token数不超过", sentence.text or "") for sentence in contract.unread)
