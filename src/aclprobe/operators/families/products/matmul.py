"""Matrix products."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Scalar
from aclprobe.acl.dtypes import DTYPES, integer_range
from aclprobe.operators import ROUNDED, SUM, Loose, NamedCall, data, op
from aclprobe.operators.families.common.cube import FLOAT16_LARGEST, cube_tolerance, dtypes_in
from aclprobe.operators.families.common.curves import gelu
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.scales import dequantized, product_scales
from aclprobe.operators.families.common.weights import matrix, of_whole_matrix, product_sizes, shows_blocks
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import STANDARD, least_precise, noise_of

_product = partial(op, tolerance=cube_tolerance, styles=data.SMALL, nonfinite="contained", strided=True)
_MATRICES = ["a.rank == 2", "b.rank == 2", "b.shape[0] == a.shape[1]"]
_MATRIX_AND_VECTOR = ["a.rank == 2", "b.shape == (a.shape[1],)"]
_BATCHES = ["a.rank == 3", "b.rank == 3", "b.shape[1] == a.shape[2]", "broadcastable(a.shape[:1], b.shape[:1])"]
_SHAPE = "matmul_shape(a.shape, b.shape)"
_AS_MATMUL = {"Matmul": "a, b, out, cubeMathType"}


def _matmul(a: Any, b: Any, _: int) -> Any:
    return a @ b


def _scaled_sum(c: Any, a: Any, b: Any, beta: Any, alpha: Any, call: NamedCall, batch: Any = ()) -> Loose:
    """beta c + alpha (a @ b), summed over the `batch` axis. A factor of zero drops its term, NaN and all."""
    if a.dtype.kind != "f" or b.dtype.kind != "f":
        a, b = a.astype(np.float64), b.astype(np.float64)
    products = a @ b
    addend = float(beta) * c if beta else 0
    total = products.sum(batch)

    def slack() -> Any:
        narrowest, cube = least_precise(dtypes_in(call)), cube_tolerance(call)
        if narrowest is None and (alpha % 1 or beta % 1):
            return True  # the factors may be cast to the integer dtype first
        # The product and both terms may each be rounded to the tensors' dtype, and overflow it.
        steps = np.abs(products).sum(batch)
        terms = abs(alpha) * steps + np.abs(addend)
        overflows = narrowest == "FLOAT16" and np.maximum(steps, terms) > FLOAT16_LARGEST
        sums = abs(alpha) * (np.abs(a) @ np.abs(b)).sum(batch)
        return np.where(overflows, np.inf, 2 * noise_of(ROUNDED, narrowest) * terms + (cube.noise or 0) * sums)

    return Loose(addend + (float(alpha) * total if alpha else np.zeros_like(total)), slack)


_product(
    "Matmul",
    "a b >out cubeMathType:int",
    _matmul,
    rules=[
        "a.rank >= 1",
        "b.rank >= 1",
        "b.rank < 2 or b.shape[-2] == a.shape[-1]",
        "b.rank != 1 or b.shape[0] == a.shape[-1]",
        "broadcastable(a.shape[:-2], b.shape[:-2])",
        f"a.rank < 2 or b.rank < 2 or out.shape == {_SHAPE}",
        # Callers may keep the axis of one that stands in for a vector's missing axis.
        f"(a.rank > 1 and b.rank > 1) or out.numel == prod({_SHAPE})",
    ],
    usual=f"out.shape == {_SHAPE}",
    blocked=True,  # TransMatmulWeight prepares a weight for it and for Mm
    reads_transposed=True,
)
for _name, _rules in (("Mm", _MATRICES), ("Mv", _MATRIX_AND_VECTOR), ("BatchMatMul", _BATCHES)):
    _product(
        _name,
        "a b >out cubeMathType:int",
        _matmul,
        reads_transposed=_rules is not _MATRIX_AND_VECTOR,
        rules=_rules,
        shapes=_SHAPE,
        siblings=_AS_MATMUL,
        blocked=_name == "Mm",
    )

for _name, _rules, _shape, _batch in (
    ("Addmm", _MATRICES, _SHAPE, ()),
    ("Baddbmm", _BATCHES, _SHAPE, ()),
    ("Addbmm", _BATCHES, "(a.shape[1], b.shape[2])", 0),
):
    _product(
        _name,
        "self a b beta:scalar alpha:scalar >out cubeMathType:int",
        lambda c, a, b, beta, alpha, _, *, call, batch=_batch: _scaled_sum(c, a, b, beta, alpha, call, batch),
        rules=[*_rules, f"broadcasts_to(self.shape, {_shape})"],
        shapes=_shape,
        inplace=True,
    )


def _blocked_call(sample: Sample, batch_rank: int = 0, step: int = 1) -> dict[str, Any]:
    dtype = sample.choice("FLOAT16", *(() if sample.soc == "310P" else ("BF16",)))
    rows, depth, columns = product_sizes(sample, step, step)
    batch = (sample.integer(1, 2 if sample.is_large else 4),) * batch_rank
    addend = sample.choice((columns,), (1, columns), (rows, 1), (1, 1), (rows, columns))
    return {
        "self": sample.tensor(addend, dtype),
        "a": matrix(sample, (*batch, rows, depth), dtype, transposed=sample.chance(0.2)),
        "b": matrix(sample, (*batch, depth, columns), dtype, "FRACTAL_NZ", transposed=step == 1 and sample.chance()),
        "beta": Scalar(sample.choice(1.0, 0.5, 0.0, -2.0), "FLOAT"),
        "alpha": Scalar(sample.choice(1.0, -1.5), "FLOAT"),
        "out": sample.tensor((*batch, rows, columns), dtype),
        "cubeMathType": 0 if batch or sample.soc == "A5" else sample.choice(0, 1),
    }


_WHOLE_MATRIX = f"not {shows_blocks('b')}"
_blocked_product = partial(_product, usual=_WHOLE_MATRIX, computes=_WHOLE_MATRIX)
for _name, _rules, _batch_rank in (("MatmulWeightNz", _MATRICES, 0), ("BatchMatMulWeightNz", _BATCHES, 1)):
    _blocked_product(
        _name,
        "a b >out cubeMathType:int",
        _matmul,
        rules=[_rules[0], *of_whole_matrix("b", *_rules[1:], f"out.shape == {_SHAPE}")],
        samples=partial(_blocked_call, batch_rank=_batch_rank),
    )
_blocked_product(
    "AddmmWeightNz",
    "self a b beta:scalar alpha:scalar >out cubeMathType:int",
    lambda c, a, b, beta, alpha, _, *, call: _scaled_sum(c, a, b, beta, alpha, call),
    rules=[
        _MATRICES[0],
        *of_whole_matrix("b", *_MATRICES[1:], f"out.shape == {_SHAPE}"),
        "broadcasts_to(self.shape, out.shape)",
    ],
    samples=_blocked_call,
)


def _addmv(c: Any, a: Any, b: Any, alpha: Any, beta: Any, _: int, *, call: NamedCall) -> Loose:
    """Integers are multiplied and added in their own promoted dtype, however wide the output."""
    result = _scaled_sum(c, a, b, beta, alpha, call)

    def overflows(values: Any, operands: str) -> Any:
        dtype = call.evaluate(f"promote({operands})")
        if DTYPES[dtype].kind not in ("integer", "bool"):
            return False
        least, greatest = integer_range(dtype)
        return (values < least) | (values > greatest)

    def slack() -> Any:
        own, product = result.slack(), a.astype(np.float64) @ b.astype(np.float64)
        is_open = overflows(product, "a, b") | overflows(result.values, "self, a, b") | (own is True)
        return np.where(is_open, np.inf, own)

    return Loose(result.values, slack)


_product(
    "Addmv",
    "self a b alpha:scalar beta:scalar >out cubeMathType:int",
    _addmv,
    rules=[*_MATRIX_AND_VECTOR, "broadcasts_to(self.shape, (a.shape[0],))"],
    usual="is_float(out) or out.dtype == promote(self, a, b)",
    shapes="(a.shape[0],)",
)

_GEMM_SHAPE = "(a.shape[1 if transA else 0], b.shape[0 if transB else 1])"
_product(
    "Gemm",
    "a b c alpha:float beta:float transA:int transB:int >out cubeMathType:int",
    lambda a, b, c, alpha, beta, flip_a, flip_b, _, *, call: _scaled_sum(
        c, a.T if flip_a else a, b.T if flip_b else b, beta, alpha, call
    ),
    rules=[
        *_MATRICES[:2],
        "b.shape[1 if transB else 0] == a.shape[0 if transA else 1]",
        f"broadcasts_to(c.shape, {_GEMM_SHAPE})",
    ],
    usual=["transA in (0, 1)", "transB in (0, 1)"],
    shapes=_GEMM_SHAPE,
)


def _transposed_batches(a: Any, b: Any, _bias: Any, scale: Any, perm_a: Any, perm_b: Any, *rest: Any) -> Any:
    by_row = (a.transpose(perm_a) @ b.transpose(perm_b)).swapaxes(0, 1)
    if scale is not None:
        return dequantized(by_row.reshape(len(by_row), -1), scale, None, None, None, "INT8")
    return by_row.reshape(len(by_row), rest[-1], -1).swapaxes(0, 1)


def _transposed_blocked_call(sample: Sample) -> dict[str, Any]:
    call = _blocked_call(sample, 1, 16)
    (batch, rows, depth), columns, dtype = call["a"].shape, call["b"].shape[2], call["a"].dtype
    by_row, is_flipped = sample.chance(), sample.soc == "A5" and sample.chance()
    is_quantized = dtype == "FLOAT16" and sample.chance(0.3)
    parts = 1 if is_quantized else sample.choice(1, batch)
    shape = (rows, batch, columns) if parts == 1 else (parts, rows, columns)
    return call | {
        "a": sample.tensor((rows, batch, depth) if by_row else (batch, rows, depth), dtype),
        "b": sample.tensor((batch, columns, depth) if is_flipped else (batch, depth, columns), dtype, "FRACTAL_NZ"),
        "scale": sample.tensor((batch * columns,), "UINT64") if is_quantized else None,
        "permA": (1, 0, 2) if by_row else (0, 1, 2),
        "permB": (0, 2, 1) if is_flipped else (0, 1, 2),
        "permOut": (1, 0, 2),
        "parts": parts,
        "out": sample.tensor((rows, 1, batch * columns), "INT8") if is_quantized else sample.tensor(shape, dtype),
    }


_ROWS, _BATCH, _COLUMNS = "a.shape[permA[1]]", "b.shape[0]", "b.shape[permB[2]]"
for _name, _define in (
    ("TransposeBatchMatMul", _product),
    ("TransposeBatchMatMulWeightNz", partial(_product, samples=_transposed_blocked_call)),
):
    _define(
        _name,
        "a b bias? scale? permA:ints permB:ints permOut:ints cubeMathType:int parts:int >out",
        _transposed_batches,
        rules=[
            *_BATCHES[:2],
            "permA in ((0, 1, 2), (1, 0, 2))",
            "permB in ((0, 1, 2), (0, 2, 1))",
            "permOut == (1, 0, 2)",
            f"a.shape[permA[0]] == {_BATCH}",
            "a.shape[2] == b.shape[permB[1]]",
            "parts >= 1",
            f"{_BATCH} % parts == 0",
            f"scale.shape == ({_BATCH} * {_COLUMNS},)",
            "(scale is not None) == (out.dtype == INT8)",
        ],
        shapes=f"({_ROWS}, 1, {_BATCH} * {_COLUMNS}) if scale is not None else ({_ROWS}, {_BATCH}, {_COLUMNS})"
        f" if parts == 1 else (parts, {_ROWS}, {_BATCH} * {_COLUMNS} // parts)",
        usual="scale is None or parts == 1",
        computes="bias is None",
        data={"scale": product_scales},
    )

_EPILOGUES: dict[str, Callable[[Any, Any], Any]] = {
    "": lambda y, _: y,
    "16cast32": lambda y, _: y,
    "add": np.add,
    "mul": np.multiply,
    "relu": lambda y, _: np.maximum(y, 0),
    "gelu_erf": lambda y, _: gelu(y, False),
    "gelu_tanh": lambda y, _: gelu(y, True),
}


def _fused(a: Any, b: Any, bias: Any, other: Any, epilogue: str, _: int, *, call: NamedCall) -> Loose:
    biased = _scaled_sum(given(bias, 0), a, b, 1, 1, call)
    gain = other if epilogue == "mul" else 1
    return Loose(_EPILOGUES[epilogue](biased.values, other), lambda: biased.slack() * gain)


_product(
    "FusedMatmul",
    "a b bias? other? epilogue:str cubeMathType:int >out",
    _fused,
    rules=[
        "a.rank >= 2",
        "b.rank >= 2",
        "b.shape[-2] == a.shape[-1]",
        "broadcastable(a.shape[:-2], b.shape[:-2])",
        f"epilogue in {tuple(_EPILOGUES)}",
        "bias.shape in ((b.shape[-1],), (1, b.shape[-1]))",
        "epilogue not in ('add', 'mul') or other is not None",
        f"broadcasts_to(other.shape, {_SHAPE})",
    ],
    shapes=_SHAPE,
)

_OUTER, _ROW_DOTS = "lettered(equation) == 'a,b->ab'", "lettered(equation) == 'abcd,abced->abce'"
op(
    "Einsum",
    "terms:tensors equation:str >out",
    lambda terms, equation: np.einsum(equation, *(x.astype(np.int64) if x.dtype.kind == "i" else x for x in terms)),
    rules=[
        "len(terms) == 2",
        "equation in ('a,b->ab', 'abcd,abced->abce')",
        f"terms[0].rank == (1 if {_OUTER} else 4)",
        f"terms[1].rank == (1 if {_OUTER} else 5)",
        f"not {_ROW_DOTS} or terms[0].shape == terms[1].shape[:3] + terms[1].shape[4:]",
    ],
    shapes=f"terms[0].shape + terms[1].shape if {_OUTER} else terms[1].shape[:4]",
    # Having no cubeMathType, it may narrow FLOAT.
    tolerance=SUM._replace(noise=2.0**-9),
    styles=data.SMALL,
)

op(
    "MatmulEmuSplitWeight",
    "a b low >out lowScale:float outDtype:int",
    lambda a, high, low, low_scale, _: a @ high + low_scale * (a @ low),
    rules=[*_MATRICES, "low.shape == b.shape"],
    shapes=_SHAPE,
    # The standard for BF16 inputs would hide the low part, which is the purpose of this operator.
    tolerance=SUM._replace(scale=STANDARD["FLOAT"][0] / STANDARD["BF16"][0]),
    styles=data.SMALL,
)
