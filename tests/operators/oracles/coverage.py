"""Whether a definition is compared with something outside itself, or is listed as not."""

import dataclasses
from collections import defaultdict
from importlib import import_module
from itertools import islice
from pathlib import Path

from tests.operators.oracles.comparison import WANTED_CALLS, compare, judged_outputs, legal_calls
from tests.operators.oracles.oracle import DRAWN

WITH_TORCH, WITHOUT_TORCH, NOT_COMPARED = "compared with torch", "compared with other oracles", "listed as not compared"

# The APIs that have no independent oracle, each with the reason.
EXEMPTIONS: dict[str, str] = {
    f"aclnn{name}Metadata": "its output depends on the device, so any value is accepted"
    for name in (
        "LightningIndexerV2",
        "QuantLightningIndexerV2",
        "SparseFlashMla",
        "QuantSparseFlashMla",
        "MixedQuantSparseFlashMla",
        "SparseFlashMlaGrad",
        "SparseFlashMlaSoftmaxL1Norm",
        "DenseLightningIndexerSoftmaxLseV2",
        "DenseLightningIndexerKLLossGrad",
        "SparseLightningIndexerKLLossGrad",
    )
}


def oracles_by_api(definitions):
    """The rows of all tables. An in-place form is also run with the oracles of its base that draw their calls."""
    oracles = defaultdict(list)
    for path in sorted(Path(__file__).with_name("tables").glob("*.py")):
        for oracle in import_module(f"{__package__}.tables.{path.stem}").ORACLES:
            oracles[f"aclnn{oracle.name}"].append(oracle)
    for api in definitions.apis:
        spec = definitions.spec(api)
        if spec.aliases:
            (base,) = spec.siblings
            drawing = [oracle for oracle in oracles.get(base, ()) if oracle.arguments is DRAWN]
            oracles[api] += [dataclasses.replace(oracle, name=api.removeprefix("aclnn")) for oracle in drawing]
    return dict(oracles)


def coverage_of(catalog, api, oracles, exemptions):
    """Runs the oracles of an API and says how it is covered. Fails where it is neither compared nor listed, or both."""
    comparisons = [compare(catalog, oracle) for oracle in oracles]
    independent = [comparison for comparison in comparisons if comparison.is_independent]
    if api in exemptions:
        assert exemptions[api].strip(), f"{api} is listed without a reason"
        assert not independent, f"{api} is compared now: take it out of EXEMPTIONS"
        return NOT_COMPARED
    assert comparisons, f"{api} has no oracle: add one as oracles/oracle.py shows, or list it in EXEMPTIONS"
    assert independent, f"{api} is computed with torch, so it needs an oracle that does not call torch"
    checked = {name for comparison in independent for name in comparison.checked}
    outputs = {name for comparison in comparisons for name in comparison.outputs}
    if any(param.direction != "in" and param.name not in checked for param in catalog.contract(api).params):
        outputs |= _outputs_with_golden_values(catalog, api, outputs)  # the oracles' calls may have left an output out
    unchecked = outputs - checked
    assert not unchecked, f"{api} has golden values for {sorted(unchecked)}, which no oracle checks"
    return WITH_TORCH if any(comparison.oracle_called_torch for comparison in independent) else WITHOUT_TORCH


def _outputs_with_golden_values(catalog, api, known):
    definition = catalog.definition(api)
    calls = islice(legal_calls(catalog, api, "A2"), 4 * WANTED_CALLS)
    goldens = [definition.expect(call, definition.make_inputs(call)) for call in calls]
    return {name for golden in goldens for name in judged_outputs(golden, known)}
