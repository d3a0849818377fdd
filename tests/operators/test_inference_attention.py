"""The inference forms of attention: each input matters to the comparison, and rows without a key have their values."""

from random import Random

import numpy as np
import pytest

from aclprobe.acl.call import Call
from aclprobe.operators import Sample
from aclprobe.operators.families.attention._inference_plan import InferencePlan
from tests.operators.calls import Run, holding, tensor

OUT, LSE = -2, -1


def run(catalog, plan):
    names, arguments = catalog.definitions.spec("aclnnFusedInferAttentionScoreV4").params, plan.arguments()
    return Run(catalog, "FusedInferAttentionScoreV4", *(arguments.get(param.name) for param in names))


def misread(values):
    """What a kernel with a wrong index might read."""
    if isinstance(values, list):
        return [misread(member) for member in values]
    if values.size > 1:
        return values.reshape(-1)[::-1].reshape(values.shape)
    return (values // 2 if values.dtype.kind == "i" else values.astype(float) / 2).astype(values.dtype)


@pytest.mark.parametrize(
    ("version", "soc", "unread"),
    [("V4", "A2", set()), ("V5", "A5", {"quantScale1", "deqScale1", "deqScale2", "antiquantScale", "antiquantOffset"})],
)
def test_a_kernel_that_misreads_any_input_is_caught(catalog, version, soc, unread):
    api, chance = f"aclnnFusedInferAttentionScore{version}", Random(0).random
    spec, definition = catalog.definitions.spec(api), catalog.definition(api)
    missed = {at: param.name for at, param in enumerate(spec.params) if param.name in spec.data.keys() - unread}
    for _ in range(300):
        arguments = spec.samples(Sample(chance, soc, 20))
        given = [at for at, name in missed.items() if arguments.get(name) is not None]
        if given:
            call = Call(api, soc, tuple(arguments.get(param.name) for param in spec.params))
            inputs = definition.make_inputs(call)
            golden = definition.expect(call, inputs)
            for at in given:
                if golden.compare(definition.compute(call, [*inputs[:at], misread(inputs[at]), *inputs[at + 1 :]])):
                    del missed[at]
    assert missed == {}


def test_queries_before_the_first_key_must_get_zeros_and_an_infinite_log_sum_exp(catalog):
    causal = {"sparseMode": 3, "attenMask": tensor(2048, 2048, dtype="BOOL")}
    done = run(catalog, InferencePlan(queries=5, keys=3, has_lse=True, others=causal))
    assert not done.outputs[OUT][:, :, :2].any()
    assert np.isinf(done.outputs[LSE][0, 0, :, 0]).tolist() == [True, True, False, False, False]
    done.outputs[OUT][:, :, 0] = 1
    assert done.golden.compare(done.outputs)


@pytest.mark.parametrize(("inner_precise", "is_checked"), [(0, False), (2, True)])
def test_a_row_that_a_mask_hides_is_checked_only_if_the_call_asks_for_that(catalog, inner_precise, is_checked):
    others = {"attenMask": holding([[[1, 1], [0, 1]]], "INT8"), "innerPrecise": inner_precise}
    done = run(catalog, InferencePlan(queries=2, keys=2, others=others))
    done.outputs[OUT][:, :, 0] = 1
    assert bool(done.golden.compare(done.outputs)) == is_checked


@pytest.mark.parametrize(
    "plan",
    [
        InferencePlan(keys=0),
        InferencePlan(batch=2, key_lengths=(0, 0), cache="BSH"),
        InferencePlan(key_lengths=(16,), others={"kvPaddingSize": holding([1], "INT64")}),
    ],
    ids=["empty keys", "lengths of 0", "too much padding"],
)
def test_without_keys_the_output_is_zeros(catalog, plan):
    assert not run(catalog, plan).outputs[OUT].any()


def test_only_the_empty_member_of_a_list_gives_zeros(catalog):
    key = (tensor(1, 2, 0, 128, dtype="FLOAT16"), tensor(1, 2, 4, 128, dtype="FLOAT16"))
    out = run(catalog, InferencePlan(batch=2, others={"key": key, "value": key})).outputs[OUT]
    assert out.any((1, 2, 3)).tolist() == [False, True]
