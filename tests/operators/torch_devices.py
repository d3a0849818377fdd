"""torch's own operators as correct devices. They share no code with the definitions, and compute in the given dtypes.

Each takes the arguments that are not outputs. The in-place forms are found through their bases.
"""

import torch

MODES = (None, "trunc", "floor")
REDUCTIONS = (None, "sum", "prod", "amax", "amin", "mean")


def scatter(x, dim, index, source, reduce=1, include_self=True):
    if not isinstance(source, torch.Tensor):
        source = torch.full(index.shape, source, dtype=x.dtype)
    if not reduce:
        return x.scatter(dim, index.long(), source)
    return x.scatter_reduce(dim, index.long(), source, REDUCTIONS[reduce], include_self=include_self)


def over(function):
    return lambda x, dims, keep, dtype=None: function(x, list(dims or range(x.dim())), keep, **typed(dtype))


def typed(dtype):
    return {} if dtype is None else {"dtype": dtype}


def spread(function):
    return lambda x, dims, correction, keep: function(x, dims or None, correction=int(correction), keepdim=keep)


NAMED_ALIKE = """
Abs Neg Sqrt Rsqrt Reciprocal Exp Exp2 Expm1 Log Log2 Log10 Log1p Sin Cos Tan Sinc Asin Acos Atan Sinh Cosh Tanh Asinh
Acosh Atanh Square Floor Ceil Trunc Round Frac IsFinite IsInf IsPosInf IsNegInf Signbit Mul Div Atan2 Gcd LogAddExp
LogAddExp2 Maximum Minimum Lerp Clamp Heaviside Polar Complex Equal Max Min Median NanMedian Trace Tril Triu Diag
DiagFlat Permute Flip Cat Stack Dot Ger Inverse Logdet Slogdet Eye Cummax Cummin Softmax Pdist ArgMax ArgMin Kthvalue
Topk IsClose Histc Linspace
"""
DEVICES = {name: getattr(torch, name.lower()) for name in NAMED_ALIKE.split()} | {
    "Sign": torch.sgn,
    "AngleV2": torch.angle,
    "LogicalNot": torch.logical_not,
    "LogicalAnd": torch.logical_and,
    "LogicalOr": torch.logical_or,
    "LogicalXor": torch.logical_xor,
    "BitwiseNot": torch.bitwise_not,
    "NanToNum": torch.nan_to_num,
    "RoundDecimals": lambda x, decimals: torch.round(x, decimals=decimals),
    "Logit": lambda x, eps: torch.logit(x, eps if eps >= 0 else None),
    "Muls": torch.mul,
    "Divs": torch.div,
    "Lerps": torch.lerp,
    "ClampTensor": torch.clamp,
    "ClampMin": torch.clamp_min,
    "ClampMax": torch.clamp_max,
    "LeftShift": torch.bitwise_left_shift,
    "RightShift": torch.bitwise_right_shift,
    "Addcmul": lambda x, y, z, value: torch.addcmul(x, y, z, value=value),
    "Addcdiv": lambda x, y, z, value: torch.addcdiv(x, y, z, value=value),
    "Addr": lambda x, u, v, beta, alpha: torch.addr(
        x, u, v, beta=1 if beta is None else beta, alpha=1 if alpha is None else alpha
    ),
    "SWhere": lambda condition, x, y: torch.where(condition.bool(), x, y),
    "InplaceMaskedFillScalar": lambda x, mask, value: x.masked_fill(mask.bool(), value),
    "InplaceMaskedScatter": lambda x, mask, source: x.masked_scatter(mask.bool(), source),
    "InplaceFillDiagonal": torch.Tensor.fill_diagonal_,
    "InplacePut": lambda x, index, source, accumulate: x.put(index.long(), source, accumulate),
    "ReduceSum": over(torch.sum),
    "ReduceNansum": over(lambda x, *rest, dtype: torch.sum(x.nan_to_num(0, torch.inf, -torch.inf), *rest, dtype=dtype)),
    "Mean": over(torch.mean),
    "Amax": over(torch.amax),
    "Amin": over(torch.amin),
    "All": over(torch.all),
    "Any": over(torch.any),
    "LogSumExp": over(torch.logsumexp),
    "Var": spread(torch.var),
    "VarCorrection": spread(torch.var),
    "VarMean": spread(torch.var_mean),
    "Std": spread(torch.std),
    "StdMeanCorrection": spread(torch.std_mean),
    "Prod": lambda x, dtype: x.to(dtype).double().prod(),
    "ProdDim": lambda x, dim, keep, dtype: x.to(dtype).double().prod(dim, keep),
    "Cumsum": lambda x, dim, dtype: torch.cumsum(x, dim, dtype=dtype),
    "Cumprod": lambda x, dim, dtype: torch.cumprod(x, int(dim), dtype=dtype),
    "MaxDim": torch.max,
    "MinDim": torch.min,
    "MedianDim": torch.median,
    "NanMedianDim": torch.nanmedian,
    "Sort": lambda x, stable, dim, descending: torch.sort(x, stable=stable, dim=dim, descending=descending),
    "Argsort": lambda x, dim, descending: torch.argsort(x, dim, descending),
    "SearchSorted": lambda row, x, _, right, sorter: torch.searchsorted(row, x, right=right, sorter=sorter),
    "Bucketize": lambda x, edges, _, right: torch.bucketize(x, edges, right=right),
    "Bincount": torch.bincount,
    "Repeat": torch.Tensor.repeat,
    "Expand": torch.Tensor.expand,
    "Roll": lambda x, shifts, dims: torch.roll(x, shifts, dims or ()),
    "ChannelShuffle": torch.channel_shuffle,
    "Slice": torch.ops.aten.slice,
    "SplitTensor": lambda *arguments: [list(torch.split(*arguments))],
    "SplitWithSize": lambda *arguments: [list(torch.split(*arguments))],
    "ChunkCat": torch._chunk_cat,
    "Gather": lambda x, dim, index: torch.gather(x, dim, index.long()),
    "Take": lambda x, index: torch.take(x, index.long()),
    "IndexSelect": torch.index_select,
    "Embedding": torch.embedding,
    "EmbeddingDenseBackward": lambda grad, index, *rest: torch.ops.aten.embedding_dense_backward(
        grad, index.long(), *rest
    ),
    "IndexAdd": lambda x, dim, index, source, alpha: x.index_add(dim, index, source, alpha=alpha),
    "IndexCopy": lambda x, dim, index, source: x.index_copy(dim, index.long(), source),
    "IndexFill": lambda x, dim, index, value: x.index_fill(dim, index.long(), value),
    "Scatter": scatter,
    "ScatterAdd": scatter,
    "ScatterValue": scatter,
    "ScatterReduce": scatter,
    "RepeatInterleave": lambda x, repeats, _: torch.repeat_interleave(x, repeats),
    "RepeatInterleaveWithDim": lambda x, repeats, dim, _: torch.repeat_interleave(x, repeats, dim),
    "UnfoldGrad": torch.ops.aten.unfold_backward,
    "LinalgCholesky": lambda x, upper: torch.linalg.cholesky(x, upper=upper),
    "LinalgCross": lambda x, y, dim: torch.linalg.cross(x, y, dim=dim),
    "Qr": lambda x, some: torch.linalg.qr(x, "reduced" if some else "complete"),
    "Svd": lambda x, full, vectors: [torch.svd(x, not full)[at] for at in (1, 0, 2)] if vectors else None,
    "TriangularSolve": torch.triangular_solve,
    "Cdist": lambda x, y, p, _: torch.cdist(x, y, p, "donot_use_mm_for_euclid_dist"),
    "CdistBackward": lambda grad, x, y, lengths, p: torch.ops.aten._cdist_backward(grad, x, y, p, lengths),
    "ForeachExp": lambda x: [torch._foreach_exp(x)],
    "ForeachMulScalarList": lambda x, scalars: [torch._foreach_mul(x, scalars)],
    "ForeachLerpList": lambda *lists: [torch._foreach_lerp(*lists)],
    "ForeachAddListV2": lambda x, y, alpha: [torch._foreach_add(x, y, alpha=alpha)],
    "ForeachAddcdivScalarList": lambda x, y, z, each: [torch._foreach_addcdiv(x, y, z, each.reshape(-1).tolist())],
    "ForeachNorm": lambda x, p: [torch._foreach_norm(x, p)],
}
for names, function in {
    "Add Adds": lambda x, y, alpha: torch.add(x, y, alpha=alpha),
    "Sub Subs": lambda x, y, alpha: torch.sub(x, y, alpha=alpha),
    "Rsub Rsubs": lambda x, y, alpha: torch.rsub(x, y, alpha=alpha),
    "DivMod DivMods": lambda x, y, mode: torch.div(x, y, rounding_mode=MODES[mode]),
    "FloorDivide FloorDivides": torch.floor_divide,
    "FmodTensor FmodScalar": torch.fmod,
    "RemainderTensorTensor RemainderTensorScalar RemainderScalarTensor": torch.remainder,
    "PowTensorTensor PowTensorScalar PowScalarTensor": torch.pow,
    "XLogYTensor XLogYScalarOther XLogYScalarSelf": torch.xlogy,
    **{f"{name}Tensor {name}Scalar": getattr(torch, name.lower()) for name in ("Eq", "Ne", "Gt", "Ge", "Lt", "Le")},
    **{
        f"Bitwise{name}Tensor Bitwise{name}Scalar": getattr(torch, f"bitwise_{name.lower()}")
        for name in ("And", "Or", "Xor")
    },
}.items():
    DEVICES |= dict.fromkeys(names.split(), function)
