"""Limits that a page gives for one scenario. They bind the calls of that scenario, and no others."""

import pytest
from msgspec.structs import replace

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
