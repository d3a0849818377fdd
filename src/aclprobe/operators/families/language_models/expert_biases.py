"""The gradient of the experts' biases: a sum over each expert's rows."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import SUM, NamedCall, data, op
from aclprobe.operators.families.common.layers import of_nothing


def _group_sums(grad: Any, groups: Any, are_sizes: bool = False) -> Any:
    if not grad.size:
        return of_nothing()
    if groups is None:
        return grad.sum(1)
    ends = np.cumsum(groups) if are_sizes else groups
    return np.stack([part.sum(0) for part in np.split(grad, ends)[:-1]])


def _groups(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return data.partition("grad.shape[0]", cumulative=not getattr(call, "areSizes", 0))(draw, tensor, call)


_RANKS = ["grad.rank == (3 if groups is None else 2)", "groups.rank == 1"]
for _name, _option, _rules in (
    ("GroupedBiasAddGrad", "", _RANKS),
    ("GroupedBiasAddGradV2", "areSizes:int", [*_RANKS, "areSizes in (0, 1)"]),
):
    op(
        _name,
        f"grad groups? {_option} >out",
        _group_sums,
        rules=_rules,
        shapes="(grad.shape[0] if groups is None else groups.shape[0], grad.shape[-1])",
        data={"groups": _groups},
        tolerance=SUM,
    )
