"""Corners and shrinking edit a definition's samples, and may leave an axis empty that no sample does."""

from itertools import product
from random import Random

import pytest

from aclprobe.cases import CaseSource
from aclprobe.solver.model.draft import Draft
from aclprobe.solver.repair.search import Goals
from aclprobe.solver.solver import SMALL_BUDGET


@pytest.mark.parametrize(
    ("name", "soc", "tensor"),
    [
        ("BlockSparseAttentionV3", "A5", "key"),
        ("BlockSparseAttentionV3", "A5", "blockSparseMaskOptional"),
        ("DequantSwigluQuantV2", "A5", "weightScaleOptional"),
        ("FlashAttentionScoreV4", "A5", "query"),
        ("GroupedMatmulFinalizeRoutingV3", "A5", "x2"),
        ("GroupedMatmulSwigluQuant", "A2", "weight"),
        ("NsaCompressAttention", "A2", "key"),
        ("NsaSelectedAttentionInfer", "A2", "key"),
        ("RainFusionAttention", "A2", "key"),
        ("SparseFlashAttentionGrad", "A5", "query"),
        ("SparseFlashMlaGrad", "A5", "query"),
    ],
)
def test_a_legal_call_with_an_empty_axis_is_computed(catalog, name, soc, tensor):
    solver, definition = CaseSource(catalog, f"aclnn{name}", soc, 0).solver, catalog.definition(f"aclnn{name}")
    chance = Random(1).random
    for axis, _ in product(range(4), range(4)):
        goals = Goals((), [solver.scope.term(f"{tensor}.shape[{axis}] == 0")], solver.plan.requirements)
        outcome = solver.edit(chance, solver.legal(Draft(chance, SMALL_BUDGET)), goals, solver.effort // 2)
        call = outcome and not outcome.failing and solver.call(outcome.args, 0)
        if call and definition.can_compute(call) and definition.is_affordable(call):
            assert len(definition.compute(call, definition.make_inputs(call, legal=True))) == len(call.args)
