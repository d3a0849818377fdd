"""The p-norms of vectors, and scaling vectors down to a greatest norm."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.socs import SATURATING_SOCS
from aclprobe.operators import ROUNDED, Loose, NamedCall, data, op
from aclprobe.operators.families.common.axes import AXES, AXIS, REDUCED, axes
from aclprobe.operators.families.common.layers import along, of_nothing
from aclprobe.operators.families.common.norms import vector_norm

_GUARD = 1e-7  # added to a norm that divides
_LARGEST_HALF = float(np.finfo(np.float16).max)
_norm_op = partial(op, tolerance=ROUNDED, styles=data.SMALL)


def _moderate(p: str) -> str:
    """With another order, the powers or their root leave float32."""
    return f"0.5 <= abs({p}) <= 8 or abs({p}) == inf"


def _norm(x: Any, p: float, dim: Any, *_: Any, call: NamedCall) -> Loose:
    if not x.size:
        return Loose(0.0, False) if 0 <= p < np.inf else of_nothing()
    reduced = axes(x, dim) or range(x.ndim)
    lanes = np.moveaxis(x, reduced, range(-len(reduced), 0))
    norms = vector_norm(lanes.reshape(call.out.numel, -1), p).astype(x.dtype)
    may_overflow = call.soc in SATURATING_SOCS and np.isfinite(p)  # there the sum of powers may be FLOAT16
    return Loose(norms, lambda: may_overflow & (norms**p > _LARGEST_HALF))


def _factors(vectors: Any, p: float, most: float) -> Any:
    norms = vector_norm(vectors, p).astype(vectors.dtype)
    return np.where(norms > most, most / (norms + _GUARD), 1)


def _renorm(x: Any, p: float, dim: int, most: float) -> Any:
    return x * along(_factors(np.moveaxis(x, dim, 0).reshape(x.shape[dim], -1), p, most), dim, x.ndim)


def _embedding_renorm(table: Any, indices: Any, most: float, p: float) -> Any:
    """A row that is named twice is scaled once."""
    result, chosen = table.copy(), np.unique(indices)
    result[chosen] *= _factors(table[chosen], p, most)[:, None]
    return result


for _name, _dtype in (("Norm", ""), ("LinalgVectorNorm", "dtype:dtype")):
    _norm_op(
        _name,
        f"self p:scalar dim:ints keepdim:bool {_dtype} >out",
        _norm,
        rules=AXES,
        usual=f"p.value == 0 or {_moderate('p.value')}",
        shapes=REDUCED,
    )
_norm_op(
    "Renorm",
    "self p:scalar dim:int most:scalar >out",
    _renorm,
    rules=["self.rank >= 2", AXIS, "p.value >= 0", "most.value >= 0"],
    usual=_moderate("p.value"),
    computes="p.value > 0",  # the page gives no formula that holds for 0
    shapes="self.shape",
    inplace=True,
)
_norm_op(
    "EmbeddingRenorm",
    "!self indices most:float p:float",
    _embedding_renorm,
    rules=["self.rank == 2", "self.shape[0] >= 1 or indices.numel == 0"],
    usual=["most >= 0", "p > 0", _moderate("p")],
    data={"indices": data.indices("self.shape[0]")},
)
