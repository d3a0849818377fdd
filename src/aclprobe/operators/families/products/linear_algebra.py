"""Inverses, factorizations, determinants and distances."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.acl.call import Tensor
from aclprobe.operators import ROUNDED, SUM, Loose, NamedCall, Unsigned, data, elementwise, op
from aclprobe.operators.families.common.norms import vector_norm
from aclprobe.operators.families.elementwise.arithmetic import add, scaled
from aclprobe.operators.tolerance import ROUNDING

SQUARE = ["self.rank >= 2", "self.shape[-1] == self.shape[-2]"]
LESSER = "min(self.shape[-2:])"
GENERIC: dict[str, Any] = {"styles": ["plain"]}  # no two singular values are equal


def well_conditioned(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    size = tensor.shape[-1]
    return (2 * draw.fractions(tensor.shape) - 1) * 1.5 / size + 2 * np.eye(size)


def positive_definite(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Array:
    matrices = well_conditioned(draw, tensor, call)
    symmetric: Array = matrices + matrices.swapaxes(-1, -2)
    return symmetric


def any_sign(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """In half of the calls with its rows turned, so that a device must pivot."""
    return np.roll(well_conditioned(draw, tensor, call), draw.seed % 2, -2)


def unless_singular(function: Callable[..., Array], *matrices: Array) -> Any:
    try:
        return function(*matrices)
    except np.linalg.LinAlgError:
        return Loose(np.nan, True)


def adjoint(x: Array) -> Array:
    return x.conj().swapaxes(-1, -2)


def cholesky(x: Array, upper: bool) -> Any:
    return unless_singular(lambda y: adjoint(np.linalg.cholesky(adjoint(y))) if upper else np.linalg.cholesky(y), x)


def log_determinant(x: Array) -> Any:
    sign, logarithm = np.linalg.slogdet(x)
    result = logarithm + np.log(sign)
    # Rounding decides whether the logarithm of a negative number ends in pi or in -pi.
    return Loose(result, 2 * np.pi * (np.abs(sign + 1) < 2**-10)) if x.dtype.kind == "c" else result


def _solve_lower(triangle: Array, right: Array) -> Array:
    """NumPy would swap the rows of a lower triangle, and lose accuracy. In reverse order it is an upper one."""
    return np.linalg.solve(triangle[..., ::-1, ::-1], right[..., ::-1, :])[..., ::-1, :]


def solve_triangular(right: Array, x: Array, upper: bool, transpose: bool, unit: bool) -> tuple[Any, Loose]:
    triangle = np.triu(x, unit) if upper else np.tril(x, -unit)
    if unit:
        triangle = triangle + np.eye(x.shape[-1], dtype=x.dtype)
    solve = np.linalg.solve if upper != transpose else _solve_lower
    solution = unless_singular(solve, triangle.swapaxes(-1, -2) if transpose else triangle, right)
    # The page calls the copy a triangle, and torch copies the whole.
    return solution, Loose(x, x != triangle)


def basis(vectors: Array, determined: int) -> Unsigned:
    """Each column's sign is free, and so are the columns that only complete the basis."""
    return Unsigned(vectors, np.broadcast_to(np.arange(vectors.shape[-1]) >= determined, vectors.shape))


def qr(x: Array, complete: bool) -> tuple[Unsigned, Unsigned]:
    q, r = np.linalg.qr(x, "complete" if complete else "reduced")
    return basis(q, min(x.shape[-2:])), Unsigned(r, False)


def svd(x: Array, full: bool, with_vectors: bool) -> tuple[Any, ...]:
    if not with_vectors:
        return np.linalg.svd(x, compute_uv=False), None, None
    u, sigma, vh = np.linalg.svd(x, full)
    return sigma, basis(u, sigma.shape[-1]), basis(adjoint(vh), sigma.shape[-1])


def cross(x: Array, y: Array, dim: int) -> Any:
    x, y = np.broadcast_arrays(x, y)
    return np.cross(x, y, axis=dim)


def true_lengths(draw: data.Draw, _: Tensor, call: NamedCall) -> Array:
    return distances(draw.inputs["first"].astype(np.float64), draw.inputs["second"].astype(np.float64), call.p)


def distances(first: Array, second: Array, p: float) -> Array:
    rows = [vector_norm(first[..., row : row + 1, :] - second, p) for row in range(first.shape[-2])]
    return np.stack(rows, -2)


def pairwise(x: Array, p: float) -> Array:
    return np.concatenate([vector_norm(x[row] - x[row + 1 :], p) for row in range(len(x))])


def distances_backward(grad: Array, first: Array, second: Array, lengths: Array, p: float, *, call: NamedCall) -> Any:
    gaps, lengths = first[..., :, None, :] - second[..., None, :, :], lengths[..., None]
    if p == np.inf:
        # A device looks for the gaps that equal the length, which was rounded; it may round them too, or not.
        sizes = np.abs(gaps)
        unsure = (sizes != lengths) & (np.abs(sizes - lengths) <= lengths * ROUNDING.get(call.first.dtype, 2**-23))
        result = (grad[..., None] * np.sign(gaps) * (sizes == sizes.max(-1, keepdims=True))).sum(-2)
        return Loose(result, (np.abs(grad[..., None]) * unsure).sum(-2))
    slopes = np.where((gaps == 0) | (lengths == 0) | (p == 0), 0, (np.abs(gaps) / lengths) ** (p - 1))
    return (grad[..., None] * np.sign(gaps) * slopes).sum(-2)


def add_outer(x: Array, left: Array, right: Array, beta: Any, alpha: Any) -> Array:
    product = scaled(np.outer(left, right), 1 if alpha is None else alpha)
    return product if beta == 0 else add(product, x, 1 if beta is None else beta)


VECTORS = ["left.rank == 1", "right.rank == 1"]
OUTER = "(left.shape[0], right.shape[0])"
op(
    "Dot",
    "left right >out",
    np.dot,
    promotes=True,
    styles=data.MODERATE,
    rules=[*VECTORS, "right.shape == left.shape", "out.numel == 1"],
    usual="out.shape == ()",
    tolerance=SUM,
)
op("Ger", "left right >out", np.outer, shapes=OUTER, rules=VECTORS, promotes=True)
op(
    "Addr",
    "self left right beta?:scalar alpha?:scalar >out",
    add_outer,
    shapes=OUTER,
    rules=[*VECTORS, f"broadcasts_to(self.shape, {OUTER})"],
    promotes=True,
    raw=("beta", "alpha"),
    tolerance=ROUNDED,
    styles=data.SMALL,
    inplace=True,
)

MATRICES = {"self": any_sign}
op(
    "Inverse",
    "self >out",
    lambda x: unless_singular(np.linalg.inv, x),
    shapes="self.shape",
    rules=SQUARE,
    data=MATRICES,
)
op("Logdet", "self >out", log_determinant, shapes="self.shape[:-2]", rules=SQUARE, data=MATRICES)
op("Slogdet", "self >sign >logarithm", np.linalg.slogdet, shapes="self.shape[:-2]", rules=SQUARE, data=MATRICES)
op(
    "LinalgCholesky",
    "self upper:bool >out",
    cholesky,
    shapes="self.shape",
    rules=SQUARE,
    data={"self": positive_definite},
)

BATCH = "broadcast(right.shape[:-2], self.shape[:-2])"
op(
    "TriangularSolve",
    "right self upper:bool transpose:bool unit:bool >solution >copy",
    solve_triangular,
    shapes={"solution": f"{BATCH} + right.shape[-2:]", "copy": f"{BATCH} + self.shape[-2:]"},
    rules=[
        *SQUARE,
        "right.rank >= 2",
        "right.shape[-2] == self.shape[-1]",
        "broadcastable(right.shape[:-2], self.shape[:-2])",
    ],
    data={"self": well_conditioned},
    styles=data.SMALL,
)


def qr_shapes(complete: str) -> dict[str, str]:
    inner = f"self.shape[-2] if {complete} else {LESSER}"
    return {"q": f"with_size(self.shape, -1, {inner})", "r": f"with_size(self.shape, -2, {inner})"}


op(
    "Qr",
    "self some:bool >q >r",
    lambda x, some: qr(x, not some),
    shapes=qr_shapes("not some"),
    rules=SQUARE[0],
    **GENERIC,
)
op(
    "LinalgQr",
    "self mode:int >q >r",
    lambda x, mode: (None, qr(x, False)[1]) if mode == 2 else qr(x, mode == 1),
    shapes={"r": qr_shapes("mode == 1")["r"]},
    rules=[SQUARE[0], "mode in (0, 1, 2)", f"mode == 2 or q.shape == {qr_shapes('mode == 1')['q']}"],
    usual="mode != 2 or q.shape == (0,)",
    **GENERIC,
)
op(
    "Svd",
    "self full:bool vectors:bool >sigma >u >v",
    svd,
    shapes={"sigma": f"self.shape[:-2] + ({LESSER},)"},
    rules=[
        SQUARE[0],
        f"not vectors or u.shape == with_size(self.shape, -1, self.shape[-2] if full else {LESSER})",
        f"not vectors or v.shape == self.shape[:-2] + (self.shape[-1], self.shape[-1] if full else {LESSER})",
    ],
    **GENERIC,
)
elementwise(
    "LinalgCross",
    "self other dim:int >out",
    cross,
    rules=["is_axis(dim, max(self.rank, other.rank))", "size_of(broadcast(self.shape, other.shape), dim) == 3"],
    tolerance=ROUNDED._replace(scale=2),
    styles=data.SMALL,
)

POINTS = [
    "first.rank >= 2",
    "second.rank >= 2",
    "second.shape[-1] == first.shape[-1]",
    "broadcastable(first.shape[:-2], second.shape[:-2])",
    "p >= 0",
]
PAIRS = "broadcast(first.shape[:-2], second.shape[:-2]) + (first.shape[-2], second.shape[-2])"
op(
    "Cdist",
    "first second p:float mode:int >out",
    lambda a, b, p, _: distances(a, b, p),
    shapes=PAIRS,
    rules=POINTS,
    usual="0 <= mode <= 2",
    work="out.numel * first.shape[-1]",
    styles=data.SMALL,
)
op(
    "CdistBackward",
    "grad first second lengths p:float >out",
    distances_backward,
    shapes="broadcast(first.shape[:-2], second.shape[:-2]) + first.shape[-2:]",
    rules=[*POINTS, f"grad.shape == {PAIRS}", "lengths.shape == grad.shape"],
    work="grad.numel * first.shape[-1]",
    data={"lengths": true_lengths},
    tolerance=ROUNDED,
    styles=["ties", "plain"],
)
for name, signature, p in (("Pdist", "self p:float >out", "p"), ("PdistForward", "self p:scalar >out", "p.value")):
    op(
        name,
        signature,
        pairwise,
        shapes="(self.shape[0] * (self.shape[0] - 1) // 2,)",
        rules=["self.rank == 2", f"{p} >= 0"],
        work="out.numel * self.shape[1]",
        styles=data.SMALL,
    )
