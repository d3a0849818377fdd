"""What the oracles cannot show of MlaProlog: the bytes of a tiled cache, and the calls that its contract refuses."""

from random import Random

import numpy as np
import pytest

from aclprobe.acl.call import Call
from aclprobe.acl.storage import codes_of, dense_tensor, values_of_codes
from aclprobe.contract.judge import Judge
from aclprobe.operators import Definitions, Sample

API = "aclnnMlaPrologV4WeightNz"
SPEC = Definitions().spec(API)
NAMES = [param.name for param in SPEC.params]


def sample(**wanted):
    drawn = (SPEC.samples(Sample(Random(seed).random, "A5", 100)) for seed in range(5000))
    return next(each for each in drawn if wanted.items() <= each.items())


def call_of(arguments):
    return Call(API, "A5", tuple(arguments.get(name) for name in NAMES), 0)


@pytest.mark.parametrize("weights", [2, 4, 5])
def test_a_tiled_cache_holds_what_two_plain_caches_do(catalog, weights):
    tiled = sample(weightMode=weights, cacheMode=3, layout="TND")
    rows, dtype = tiled["latentCache"].shape[:2], tiled["latentCache"].dtype
    caches = {"latentCache": (*rows, 512), "keyCache": (*rows, 64)}
    plain = tiled | {name: dense_tensor(shape, "BF16", "ND") for name, shape in caches.items()}
    plain |= {"cacheMode": 0, "joinsKeys": 0, "joinsScales": 0, "clip": None}
    definition, at = catalog.definition(API), NAMES.index("latentCache")
    inputs = definition.make_inputs(call_of(tiled))
    inputs[NAMES.index("clip")] = tiled.get("clip") and np.ones(1, np.float32)
    packed = definition.compute(call_of(tiled), inputs)[at]
    inputs[at : at + 2] = definition.make_inputs(call_of(plain))[at : at + 2]
    inputs[NAMES.index("clip")] = None
    latent, key = definition.compute(call_of(plain), inputs)[at : at + 2]

    codes = codes_of(packed, dtype).view(np.uint8)
    assert codes[..., 512:640].tobytes() == key.tobytes()
    scales = codes[..., 640:].copy().view(np.float32).repeat(128, -1)
    restored = values_of_codes(codes[..., :512].copy(), dtype).astype(np.float32) * scales
    np.testing.assert_allclose(restored, latent.astype(np.float32), rtol=0.35, atol=0.03)


@pytest.mark.parametrize(
    ("mode", "name", "value"),
    [
        ({"weightMode": 0}, "cacheMode", 1),
        ({"weightMode": 0}, "joinsKeys", 1),
        ({"weightMode": 1}, "queryUpScale", None),
        ({"weightMode": 2}, "weightMode", 4),
        ({"cacheMode": 1}, "queryScale", None),
        ({"cacheMode": 3, "layout": "PA_BSND"}, "layout", "PA_NZ"),
        ({"layout": "PA_BSND"}, "index", None),
        ({"rotates": True}, "rotates", False),
        ({"rotates": False}, "rotates", True),
        ({}, "query", dense_tensor((3,), "BF16", "ND")),
    ],
)
def test_one_argument_that_does_not_suit_the_mode_makes_a_call_illegal(catalog, mode, name, value):
    judge, legal = Judge(catalog.contract(API), "A5"), sample(**mode)
    assert not judge(call_of(legal)).broken
    assert judge(call_of(legal | {name: value})).broken


@pytest.mark.parametrize("weights", range(6))
def test_queries_that_are_off_by_a_quarter_are_caught(catalog, weights):
    definition, call = catalog.definition(API), call_of(sample(weightMode=weights, cacheMode=0))
    inputs = definition.make_inputs(call)
    outputs, at = list(definition.compute(call, inputs)), NAMES.index("query")
    outputs[at] = (outputs[at] * 0.75).astype(outputs[at].dtype)
    assert definition.expect(call, inputs).compare(outputs)
