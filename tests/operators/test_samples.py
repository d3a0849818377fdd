"""Definitions that build whole calls."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.acl.call import Call
from aclprobe.cases import CaseSource
from aclprobe.catalog import Catalog, Sources
from aclprobe.operators import DefinitionError, Definitions, Sample

DEFINITIONS = Definitions()
CONTRACT = """
format = 1
api = "aclnnMyHeads"
params = [
    { name = "x", kind = "tensor", empty = true },
    { name = "bias", kind = "tensor", optional = true },
    { name = "heads", kind = "int64" },
    { name = "out", kind = "tensor", direction = "out" },
]
rules = [
    { holds = "x.dtype == FLOAT", status = 161002 },
    { holds = "x.rank == 2", status = 161002 },
    { holds = "heads <= 7", status = 161002 },
]
"""
DEFINITION = """
from aclprobe.operators import op

def calls(sample):
    heads = sample.choice(3, 5, 7, 11)
    x = sample.tensor((sample.size(), heads * 37), "FLOAT")
    return {"x": x, "out": x, "bias": x if sample.chance() else None, "of_a_later_version": 1, %s}

op("MyHeads", "x bias? heads:int >out", lambda heads, x, **_: x * heads, shapes="x.shape", samples=calls, by_name=True)
"""


def catalog_with(tmp_path, heads='"heads": heads'):
    (tmp_path / "own.toml").write_text(CONTRACT)
    (tmp_path / "own.py").write_text(DEFINITION % heads)
    return Catalog(Sources(contracts=tmp_path / "own.toml", definitions=tmp_path / "own.py"))


def legal_calls(catalog, count=200):
    return list(map(CaseSource(catalog, "aclnnMyHeads", "A2", 1).legal, range(count)))


def test_legal_calls_are_the_samples_that_the_contract_accepts(tmp_path):
    catalog = catalog_with(tmp_path)
    calls = legal_calls(catalog)
    assert {catalog.judge(call).verdict for call in calls} == {"legal"}
    sampled = [call for call in calls if call.args[0].shape[1] == call.args[2] * 37]
    assert len(sampled) > 0.8 * len(calls)  # the others are variations of a sample
    assert {call.args[2] for call in sampled} == {3, 5, 7}
    assert {call.args[1] is None for call in sampled} == {True, False}
    assert any(call.args[0].numel == 0 for call in sampled)


def test_samples_that_the_contract_rejects_are_repaired(tmp_path):
    catalog = catalog_with(tmp_path, '"heads": 9')
    assert {catalog.judge(call).verdict for call in legal_calls(catalog, 16)} == {"legal"}


def test_the_function_takes_its_arguments_by_name(tmp_path):
    catalog = catalog_with(tmp_path)
    call, definition = legal_calls(catalog, 1)[0], catalog.definition("aclnnMyHeads")
    inputs = definition.make_inputs(call)
    assert (definition.compute(call, inputs)[3] == inputs[0] * 3).all()


@pytest.mark.parametrize(
    ("heads", "cause"), [("", "gives no value for heads"), ('"heads": 1 // 0', "ZeroDivisionError")]
)
def test_a_faulty_function_is_named_with_its_place(tmp_path, heads, cause):
    with pytest.raises(DefinitionError, match=rf"own\.py:9: .*{cause}"):
        legal_calls(catalog_with(tmp_path, heads), 1)


@given(st.integers(0, 1000), st.integers(1, 1 << 20), st.integers(1, 64), st.integers(0, 200), st.integers(-1, 5))
def test_a_size_keeps_to_its_multiple_and_its_bound(seed, budget, multiple, room, turn):
    size = Sample(Random(seed).random, "A2", budget, turn).size(multiple, multiple + room)
    assert size % multiple == 0
    assert 0 < size <= multiple + room


@pytest.mark.parametrize("api", [api for api in DEFINITIONS.apis if DEFINITIONS.spec(api).samples])
def test_no_bundled_sample_is_illegal(catalog, api):
    """Such a sample would be repaired in silence, and its mode would go unchecked."""
    build = catalog.definition(api).sampler
    for soc in {"A2", "A5"} & set(catalog.contract(api).socs):
        for seed in range(30):
            call = Call(api, soc, build(Sample(Random(seed).random, soc, 600)))
            assert not [rule.holds for rule in catalog.judge(call).broken], call
