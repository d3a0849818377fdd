"""Calls of the inference forms of attention as servers make them, and the same calls with one mistake."""

import pytest

from aclprobe.acl.call import Call, Tensor

PLAIN = {"int64": 0, "bool": False, "double": 0.1}
FUSED_1, FUSED_2, FUSED_3, FUSED_4, FUSED_5 = (f"FusedInferAttentionScore{v}" for v in ("", "V2", "V3", "V4", "V5"))
PROMPT_3, INCREMENTAL_4 = "PromptFlashAttentionV3", "IncreFlashAttentionV4"


def t(*shape, dtype="BF16"):
    return Tensor(shape, dtype, "ND")


def cached(tensor):
    return {"key": (tensor,), "value": (tensor,)}


def attending(query, layout, heads, key_heads):
    numbers = {"numHeads": heads, "numKeyValueHeads": key_heads, "preTokens": 2**31 - 1, "nextTokens": 2**31 - 1}
    return {"query": query, "attentionOut": query, "inputLayout": layout} | numbers


def scaled(tensor, mode=0):
    both = ("key", "value")
    return {f"{side}AntiquantScale": tensor for side in both} | {f"{side}AntiquantMode": mode for side in both}


CAUSAL = {"sparseMode": 3, "attenMask": t(2048, 2048, dtype="BOOL")}
PAGES = {"blockTable": t(3, 8, dtype="INT32"), "blockSize": 128, "actualSeqLengthsKv": (1000, 17, 512)}
PROMPT = attending(t(2, 28, 300, 128), "BNSD", 28, 4) | cached(t(2, 4, 300, 128))
STEP = attending(t(3, 1, 3584), "BSH", 28, 4) | cached(t(3, 1024, 512))
PAGED = STEP | cached(t(40, 128, 512)) | PAGES
ENDS = {"actualSeqLengths": (100, 101, 400), "actualSeqLengthsKv": (100, 101, 400)}
PACKED = attending(t(400, 28, 128), "TND", 28, 4) | cached(t(400, 4, 128)) | ENDS | CAUSAL
ROPES = {"queryRope": t(3, 128, 1, 64), "keyRope": t(40, 1, 128, 64)}
LATENT = attending(t(3, 128, 1, 512), "BNSD", 128, 1) | cached(t(40, 1, 128, 512)) | PAGES | ROPES
INT8_CACHE = STEP | cached(t(3, 1024, 512, dtype="INT8"))
PREFIXED = STEP | {"keySharedPrefix": t(1, 64, 512), "valueSharedPrefix": t(1, 64, 512)}
ONE_TENSOR = PROMPT | {"key": t(2, 4, 300, 128), "value": t(2, 4, 300, 128)}
INCREMENTAL = PAGED | {"blocktable": PAGES["blockTable"], "actualSeqLengths": PAGES["actualSeqLengthsKv"]}
INT8_OUT = PROMPT | {"attentionOut": t(2, 28, 300, 128, dtype="INT8"), "quantScale2": t(28, 128, dtype="FLOAT")}
MX_SCALE = t(400, 4, 2, 2, dtype="FLOAT8_E8M0")
MX = PACKED | cached(t(400, 4, 128, dtype="FLOAT8_E4M3FN")) | scaled(MX_SCALE, 6)
MX |= {"query": t(400, 28, 128, dtype="FLOAT8_E4M3FN"), "dequantScaleQuery": t(400, 28, 2, 2, dtype="FLOAT8_E8M0")}
MX |= {"valueAntiquantScale": t(8, 4, 128, 2, dtype="FLOAT8_E8M0"), "queryQuantMode": 6, "valueAntiquantMode": 8}

# Each row has an API, a correct call, and one mistake.
CALLS = {
    "output of one axis": (FUSED_1, PROMPT, {"attentionOut": t(3)}),
    "heads that do not divide": (FUSED_2, PROMPT, {"numKeyValueHeads": 3} | cached(t(2, 3, 300, 128))),
    "keys of another width": (FUSED_3, PROMPT | CAUSAL, cached(t(2, 4, 300, 64))),
    "keys of another batch": (FUSED_4, STEP, cached(t(2, 1024, 512))),
    "output not transposed": (
        FUSED_4,
        PROMPT | {"inputLayout": "BNSD_BSND", "attentionOut": t(2, 300, 28, 128)},
        {"attentionOut": t(2, 28, 300, 128)},
    ),
    "empty band": (FUSED_5, PROMPT | CAUSAL | {"sparseMode": 4, "preTokens": 64, "nextTokens": 0}, {"nextTokens": -65}),
    "mask of two axes on A5": (
        FUSED_5,
        PROMPT | {"attenMask": t(1, 300, 300, dtype="BOOL")},
        {"attenMask": t(300, 300, dtype="BOOL")},
    ),
    "bias of too few heads": (FUSED_2, PROMPT | {"pseShift": t(1, 28, 300, 320)}, {"pseShift": t(1, 4, 300, 320)}),
    "too few lengths": (FUSED_1, STEP | {"actualSeqLengthsKv": (9,)}, {"actualSeqLengthsKv": (9, 9)}),
    "list that is too short": (
        FUSED_1,
        STEP | dict.fromkeys(("key", "value"), (t(1, 5, 512), t(1, 90, 512), t(1, 7, 512))),
        dict.fromkeys(("key", "value"), (t(1, 5, 512), t(1, 90, 512))),
    ),
    "another block size": (FUSED_3, PAGED, {"blockSize": 256}),
    "too few blocks": (FUSED_4, PAGED | cached(t(40, 4, 8, 128, 16)), cached(t(12, 4, 8, 128, 16))),
    "plain lengths with T": (FUSED_3, PACKED, {"actualSeqLengths": (100, 1, 299)}),
    "lengths that end early on A5": (FUSED_5, PACKED, {"actualSeqLengths": (100, 101, 399)}),
    "table of another batch": (
        FUSED_4,
        PACKED | cached(t(40, 128, 512)) | PAGES,
        {"blockTable": t(4, 8, dtype="INT32")},
    ),
    "log-sum-exp of four axes with T": (
        FUSED_4,
        PACKED | {"softmaxLseFlag": True, "softmaxLse": t(400, 28, 1, dtype="FLOAT")},
        {"softmaxLse": t(3, 28, 400, 1, dtype="FLOAT")},
    ),
    "sinks for the key heads": (FUSED_4, PACKED | {"learnableSink": t(28)}, {"learnableSink": t(4)}),
    "rope of another cache": (FUSED_3, LATENT, {"keyRope": t(40, 128, 64)}),
    "scales for the query heads": (FUSED_2, INT8_CACHE | scaled(t(1, 512)), scaled(t(1, 3584))),
    "short scales per token": (
        FUSED_4,
        INT8_CACHE | scaled(t(1, 3, 1024, dtype="FLOAT"), 1),
        scaled(t(1, 3, 1000, dtype="FLOAT"), 1),
    ),
    "only one scale": (
        FUSED_3,
        STEP | cached(t(3, 1024, 64, dtype="INT32")) | scaled(t(1, 512)),
        {"valueAntiquantScale": None},
    ),
    "prefix longer than its tensor": (FUSED_2, PREFIXED, {"actualSharedPrefixLen": (65,)}),
    "output scales of one head": (FUSED_4, INT8_OUT, {"quantScale2": t(128, dtype="FLOAT")}),
    "MX in another mode": (FUSED_5, MX, {"valueAntiquantMode": 6}),
    "causal without a mask": (PROMPT_3, ONE_TENSOR | CAUSAL, {"attenMask": None}),
    "length past the table": (INCREMENTAL_4, INCREMENTAL, {"actualSeqLengths": (1025, 17, 512)}),
}


def judged(catalog, name, arguments):
    contract = catalog.contract(f"aclnn{name}")
    args = tuple(arguments.get(p.name.removesuffix("Optional"), PLAIN.get(p.kind)) for p in contract.params)
    return catalog.judge(Call(contract.api, contract.socs[0], args))


@pytest.mark.parametrize(("name", "arguments", "mistake"), CALLS.values(), ids=CALLS)
def test_a_correct_call_is_legal_and_one_mistake_makes_it_illegal(catalog, name, arguments, mistake):
    judgement = judged(catalog, name, arguments)
    assert [rule.holds for rule in (*judgement.broken, *judgement.doubts)] == []
    assert judged(catalog, name, arguments | mistake).verdict == "illegal"
