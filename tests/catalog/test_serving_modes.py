"""Modes that servers use, where a page is narrower than the library or disagrees with itself."""

import numpy as np
import pytest

from aclprobe.acl.call import Call, Tensor
from aclprobe.acl.storage import dense_tensor
from tests.catalog.test_inference_attention_calls import CAUSAL, FUSED_3, PAGES, PLAIN, attending, cached, scaled, t
from tests.operators.calls import Run, holding, tensor


def call_of(catalog, name, soc, arguments):
    contract = catalog.contract(f"aclnn{name}")
    args = tuple(arguments.get(p.name.removesuffix("Optional"), PLAIN.get(p.kind)) for p in contract.params)
    return Call(contract.api, soc, args)


def latent(heads):
    ropes = {"queryRope": t(6, heads, 64), "keyRope": t(40, 1, 128, 64), "actualSeqLengths": (2, 4, 6)}
    query = attending(t(6, heads, 512), "TND_NTD", heads, 1) | {"attentionOut": t(heads, 6, 512)}
    return query | cached(t(40, 1, 128, 512)) | PAGES | CAUSAL | ropes


def routed(active_rows):
    numbers = {"activeNum": active_rows, "expertNum": 64, "quantMode": -1, "activeExpertRange": (0, 64)}
    return numbers | {
        "x": t(9, 2048),
        "expertIdx": t(9, 8, dtype="INT32"),
        "expertTokensNumType": 1,
        "expertTokensNumFlag": True,
        "expandedXOut": t(72, 2048),
        "expandedRowIdxOut": t(72, dtype="INT32"),
        "expertTokensCountOrCumsumOut": t(64, dtype="INT64"),
        "expandedScaleOut": t(72, dtype="FLOAT"),
    }


def int4_experts(weight):
    return {
        "x": (t(16, 512, dtype="INT8"),),
        "weight": (weight,),
        "bias": (t(4, 256, dtype="FLOAT"),),
        "scale": (t(4, 2, 256, dtype="INT64"),),
        "perTokenScale": (t(16, dtype="FLOAT"),),
        "groupList": t(4, dtype="INT64"),
        "splitItem": 2,
        "groupListType": 1,
        "out": (t(16, 256),),
    }


STEP = attending(t(3, 32, 1, 128), "BNSD", 32, 8) | PAGES
PACKED_WEIGHT = t(4, 512, 32, dtype="INT32")
OTHER_SCALES = {"scale": (t(4, 2, 256, dtype="INT32"),)}
GATED_EXPERTS = {
    "x": t(16, 512, dtype="INT8"),
    "weight": PACKED_WEIGHT,
    "bias": t(4, 256, dtype="FLOAT"),
    "weightScale": t(4, 256, dtype="INT64"),
    "xScale": t(16, dtype="FLOAT"),
    "groupList": t(4, dtype="INT64"),
    "output": t(16, 128, dtype="INT8"),
    "outputScale": t(16, dtype="FLOAT"),
}
NZ_CACHES = {
    "key": t(9, 1, 512, dtype="INT8"),
    "keyCacheRef": Tensor((4, 16, 128, 32), "INT8", "FRACTAL_NZ"),
    "value": t(9, 1, 64),
    "valueCacheRef": Tensor((4, 4, 128, 16), "BF16", "FRACTAL_NZ"),
    "slotMapping": t(9, dtype="INT32"),
    "cacheMode": "PA_NZ",
    "scatterMode": "None",
    "strides": (1, 1),
    "offsets": (0, 0),
}
ONE_GROUP = {
    "x": t(16, 512),
    "smoothScales": t(1, 256, dtype="FLOAT"),
    "quantMode": "dynamic",
    "yOut": t(16, 256, dtype="INT8"),
    "scaleOut": t(16, dtype="FLOAT"),
}

# Each row has an API, a SoC, a correct call, and one mistake.
CALLS = {
    "MLA with 16 heads and T": (FUSED_3, "A2", latent(16), latent(24)),
    "NZ cache": (FUSED_3, "A2", STEP | cached(t(40, 8, 8, 128, 16)), cached(t(40, 8, 4, 128, 16))),
    "INT8 NZ cache": (
        FUSED_3,
        "A2",
        STEP | cached(t(40, 8, 4, 128, 32, dtype="INT8")) | scaled(t(8, 1, 128)) | {"innerPrecise": 1},
        scaled(t(32, 1, 128)),
    ),
    "all rows": ("MoeInitRoutingV3", "A2", routed(-1), {"expandedXOut": t(9, 2048)}),
    "all rows on A5": ("MoeInitRoutingV3", "A5", routed(-1), routed(40)),
    "INT64 scales, V4": ("GroupedMatmulV4", "A2", int4_experts(PACKED_WEIGHT), OTHER_SCALES),
    "INT64 scales, V5": ("GroupedMatmulV5", "A2", int4_experts(PACKED_WEIGHT), OTHER_SCALES),
    "INT64 scales, NZ": (
        "GroupedMatmulWeightNz",
        "A2",
        int4_experts(dense_tensor((4, 512, 32), "INT32", "FRACTAL_NZ")),
        OTHER_SCALES,
    ),
    "INT64 scales, gated": ("GroupedMatmulSwigluQuant", "A2", GATED_EXPERTS, {"weightScale": t(4, 256, dtype="INT32")}),
    "NZ caches of two dtypes": ("ScatterPaKvCache", "A2", NZ_CACHES, {"cacheMode": "Norm"}),
    "no groups": ("SwiGluQuant", "A2", ONE_GROUP, {"yOut": t(16, 512, dtype="INT8")}),
}


@pytest.mark.parametrize(("name", "soc", "arguments", "mistake"), CALLS.values(), ids=CALLS)
def test_a_mode_is_legal_accepted_and_computed(catalog, name, soc, arguments, mistake):
    call = call_of(catalog, name, soc, arguments)
    judgement = catalog.judge(call)
    assert [rule.holds for rule in (*judgement.broken, *judgement.doubts)] == []
    assert catalog.predictor(call.api, soc)(call, judgement).status == 0
    assert catalog.definition(call.api).can_compute(call)
    assert catalog.judge(call_of(catalog, name, soc, arguments | mistake)).verdict != "legal"


def test_a_scale_of_int64_is_read_as_one_of_uint64(catalog):
    signed = Run(catalog, "GroupedMatmulV5", *call_of(catalog, *CALLS["INT64 scales, V5"][:3]).args)
    arguments = int4_experts(PACKED_WEIGHT) | {"scale": (t(4, 2, 256, dtype="UINT64"),)}
    unsigned = Run(catalog, "GroupedMatmulV5", *call_of(catalog, "GroupedMatmulV5", "A2", arguments).args)
    (first,), (second,) = signed.outputs[-3], unsigned.outputs[-3]
    assert first.any()
    assert np.array_equal(first, second)


@pytest.mark.parametrize(("mode", "scale", "levels"), [("static", None, [60, -40]), ("dynamic", [2], [127, -85])])
def test_swiglu_without_a_scale_for_each_channel(catalog, mode, scale, levels):
    inputs = (holding([[20, 20, 3, -2]], "FLOAT16"), None, None, None, scale and holding(scale), None, None)
    run = Run(catalog, "DequantSwigluQuant", *inputs, True, mode, tensor(1, 2, dtype="INT8"), tensor(1))
    assert run.definition.can_compute(run.call)
    assert run.outputs[-2].tolist() == [levels]
    assert mode == "static" or np.allclose(run.out, 120 / 127)
