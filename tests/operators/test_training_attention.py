"""Calls of the attention of training: correct ones are legal, broken ones are not, and wrong results fail."""

import numpy as np
import pytest

from aclprobe.acl.call import Call
from aclprobe.contract.judge import Judge
from tests.operators.calls import Run, tensor


def half(*shape):
    return tensor(*shape, dtype="FLOAT16")


QUERY, KEY, STATISTICS = half(9, 4, 16), half(15, 2, 16), tensor(9, 4, 8)
TRIANGLE = tensor(2048, 2048, dtype="BOOL")
PACKED = {
    **dict.fromkeys(("query", "out", "dy", "dq"), QUERY),
    **dict.fromkeys(("key", "value", "dk", "dv"), KEY),
    **dict.fromkeys(("row_max", "row_sum"), STATISTICS),
    "query_ends": (4, 9),
    "key_ends": (7, 15),
    "layout": "TND",
    "heads": 4,
    "scale": 0.25,
    "keep_prob": 1.0,
    "before": 65536,
    "after": 65536,
    "inner_precise": 0,
    "mode": 0,
    "pse_type": 1,
    "statistics_layout": "",
}
APIS = ["FlashAttentionVarLenScoreV5", "FlashAttentionUnpaddingScoreGradV5"]


def arguments(catalog, api, changes):
    return tuple((PACKED | changes).get(param.name) for param in catalog.definitions.spec(f"aclnn{api}").params)


def is_legal(catalog, api, changes):
    verdict = Judge(catalog.contract(f"aclnn{api}"), "A2")(Call(f"aclnn{api}", "A2", arguments(catalog, api, changes)))
    return not verdict.broken and not verdict.doubts


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"mask": TRIANGLE, "mode": 3},
        {"query_ends": (4, 0), "key_ends": (7, 0)},
        {"query_ends": (4, 4, 9), "key_ends": (7, 7, 15)},
        dict.fromkeys(("dq_rope", "dk_rope", "dsink"), tensor(0)),
    ],
)
def test_a_correct_call_is_legal(catalog, api, changes):
    assert is_legal(catalog, api, changes)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "changes",
    [
        {"out": half(3)},
        {"row_sum": tensor(9, 4, 1)},
        {"key": half(15, 3, 16), "value": half(15, 3, 16)},
        {"query_ends": (4, 10)},
        {"query_ends": (5, 4, 9), "key_ends": (5, 10, 15)},
        {"key_ends": (15,)},
        {"mask": tensor(5, 8, dtype="BOOL"), "mode": 3},
        {"mask": TRIANGLE, "mode": 3, "key_ends": (3, 15)},
        {"keep_prob": 0.5, "drop_mask": tensor(16, dtype="UINT8")},
    ],
)
def test_a_broken_call_is_not_legal(catalog, api, changes):
    assert not is_legal(catalog, api, changes)


@pytest.mark.parametrize("api", APIS)
def test_the_results_of_another_sparse_mode_fail(catalog, api):
    right, wrong = (Run(catalog, api, *arguments(catalog, api, {"mask": TRIANGLE, "mode": mode})) for mode in (3, 2))
    assert right.golden.compare(right.outputs) is None
    assert right.golden.compare(wrong.outputs)


def test_tokens_after_the_last_sequence_may_hold_anything(catalog):
    run = Run(catalog, APIS[0], *arguments(catalog, APIS[0], {"query_ends": (4, 0), "key_ends": (7, 0)}))
    tokens = np.arange(9)[:, None, None]
    assert not run.mismatch(np.where(tokens >= 4, 99, run.out))
    assert run.mismatch(np.where(tokens >= 3, 99, run.out))


def test_a_part_without_keys_has_no_share_in_an_update(catalog):
    run = Run(catalog, "AttentionUpdate", (tensor(2),) * 2, (tensor(2, 8),) * 2, 1, tensor(2, 8), tensor(2))
    run.inputs[0][0][:] = np.inf
    *_, out, lse = run.definition.compute(run.call, run.inputs)
    assert (out == run.inputs[1][1]).all() and (lse == run.inputs[0][1]).all()


def test_both_passes_draw_one_dropout_mask_from_a_seed(catalog):
    square, statistics = tensor(1, 1, 16, 16), tensor(1, 1, 16, 8)
    given = dict.fromkeys(("query", "key", "value", "out", "dy", "dq", "dk", "dv"), square)
    given |= {"row_max": statistics, "row_sum": statistics, "query_ends": None, "key_ends": None}
    given |= {"layout": "BNSD", "heads": 1, "keep_prob": 0.5, "offset": 0, "out_dtype": 0}
    zeros, identity = np.zeros(square.shape, np.float32), np.eye(16, dtype=np.float32)[None, None]

    def results(api, seed, **inputs):
        names = [param.name for param in catalog.definitions.spec(f"aclnn{api}").params]
        call = Call(f"aclnn{api}", "A5", arguments(catalog, api, given | {"seed": seed}))
        inputs |= {"query": zeros, "key": zeros, "value": identity}
        computed = catalog.definition(call.api).compute(call, list(map(inputs.get, names)))
        return {name: values for name, values in zip(names, computed, strict=True) if values is not None}

    # With these inputs, the output and the value's gradient both show the probabilities after dropout.
    forward = results("FlashAttentionScoreV4", 1)
    assert set(forward["out"].flat) == {0, 2 / 16}
    backward = results("FlashAttentionScoreGradV4", 1, dy=identity, **forward)
    np.testing.assert_allclose(backward["dv"][0, 0].T, forward["out"][0, 0], rtol=1e-6)
    assert (results("FlashAttentionScoreV4", 2)["out"] != forward["out"]).any()
