"""torch's own operators as correct devices. They share no code with the definitions, and compute in the given dtypes.

Each takes the arguments that are not outputs. The in-place forms are found through their bases.
"""

import torch
from torch.nn import functional

from tests.operators import torch_curves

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


def padder(mode):
    def pad(x, padding):
        axes = len(padding) // 2
        padded = functional.pad(x.reshape(1, -1, *x.shape[-axes:]), padding, mode)
        return padded.reshape(*x.shape[:-axes], *padded.shape[2:])

    return pad


def unpadder(mode):
    return lambda grad, x, padding: torch_curves.gradient(lambda y: padder(mode)(y, padding), grad, x)


def by_rows(reduce):
    def device(x, index, updates, _):
        return x.index_reduce(0, index.long().reshape(-1), updates.reshape(-1, *x.shape[1:]), reduce)

    return device


def embedding_bag(weight, index, offsets, _, mode, __, factors, include_last, padding):
    mode, padding = mode if mode in (0, 1) else 2, padding if 0 <= padding < len(weight) else None
    index, offsets = index.long().reshape(-1), offsets.long().reshape(-1)
    out = torch.embedding_bag(weight, index, offsets, False, mode, False, factors, include_last, padding)[0]
    return out, None, None, None


def exp_segment_sums(x):
    square = torch.ones(x.shape[-1], x.shape[-1], dtype=torch.bool)
    sums = x[..., None].masked_fill(~square.tril(-1), 0).cumsum(-2)
    return sums.masked_fill(~square.tril(), -torch.inf).exp()


def adamw(weight, m, v, peak, grad, step, rate, beta1, beta2, decay, eps, amsgrad, maximize):
    states = [tensor if tensor is None else tensor.float().clone() for tensor in (weight, m, v, peak)]
    weights, ms, vs, peaks = ([] if state is None else [state] for state in states)
    settings = {"lr": rate, "beta1": beta1, "beta2": beta2, "weight_decay": decay, "eps": eps}
    lists = weights, [grad.float()], ms, vs, peaks * amsgrad, [step.float().reshape(())]
    torch._fused_adamw_(*lists, amsgrad=amsgrad, maximize=maximize, **settings)
    return states


def each(function):
    return lambda *arguments: [function(*arguments)]


def each_with_number(function):
    return lambda x, number: [function([member.to(number.dtype) for member in x], number.reshape(-1)[0].item())]


NAMED_ALIKE = """
Abs Neg Sqrt Rsqrt Reciprocal Exp Exp2 Expm1 Log Log2 Log10 Log1p Sin Cos Tan Sinc Asin Acos Atan Sinh Cosh Tanh Asinh
Acosh Atanh Square Floor Ceil Trunc Round Frac IsFinite IsInf IsPosInf IsNegInf Signbit Mul Div Atan2 Gcd LogAddExp
LogAddExp2 Maximum Minimum Lerp Clamp Heaviside Polar Complex Equal Max Min Median NanMedian Trace Tril Triu Diag
DiagFlat Permute Flip Cat Stack Dot Ger Inverse Logdet Slogdet Eye Cummax Cummin Softmax Pdist ArgMax ArgMin Kthvalue
Topk IsClose Linspace Erf Erfc Erfinv Lgamma Digamma Real LogSpace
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
    "Histc": torch_curves.widened(torch.histc),
    "ForeachSubListV2": lambda x, y, alpha: [torch._foreach_sub(x, y, alpha=alpha)],
    "ForeachLerpScalar": each(torch._foreach_lerp),
    "ForeachPowScalarAndTensor": each(torch._foreach_pow),
    "ForeachAddcmulScalarV2": each(torch._foreach_addcmul),
    "ForeachAddcdivScalarV2": each(torch._foreach_addcdiv),
    "ForeachAddcmulList": lambda x, y, z, each: [torch._foreach_addcmul(x, y, z, each.reshape(-1).tolist())],
    "PdistForward": torch.pdist,
    "Xlog1py": torch.special.xlog1py,
    "AddN": sum,
    "Sum": sum,
    "MaxN": lambda tensors: torch.stack(torch.broadcast_tensors(*tensors)).amax(0),
    "MinN": lambda tensors: torch.stack(torch.broadcast_tensors(*tensors)).amin(0),
    "ClampMinTensor": torch.clamp_min,
    "ClampMaxTensor": torch.clamp_max,
    "LeftShifts": torch.bitwise_left_shift,
    "IsInTensorScalar": lambda x, y, _, invert: torch.isin(x, y, invert=invert),
    "IsInScalarTensor": lambda x, y, _, invert: torch.isin(x, y, invert=invert),
    "InplaceMaskedFillTensor": lambda x, mask, value: x.masked_fill(mask.bool(), value.reshape(())),
    "InplaceFillScalar": torch.fill,
    "InplaceCopy": torch.Tensor.copy_,
    "Cast": torch.Tensor.to,
    "AminmaxAll": torch.aminmax,
    "AminmaxDim": lambda x, dim, keep: torch.aminmax(x, dim=dim, keepdim=keep),
    "SearchSorteds": lambda row, x, _, right, sorter: torch.searchsorted(row, x, right=right, sorter=sorter),
    "ConstantPadNd": torch.constant_pad_nd,
    "GatherNd": lambda x, index, _: x[index.long().unbind(-1)],
    "IndexAddV2": lambda x, dim, index, source, alpha, _: x.index_add(dim, index, source, alpha=alpha),
    "IndexFillTensor": lambda x, dim, index, value: x.index_fill(dim, torch.tensor(index, dtype=torch.long), value),
    "IndexPutImpl": lambda x, indices, values, accumulate, _: x.index_put(indices, values, accumulate),
    "ScatterNd": lambda x, index, updates: x.index_put(index.long().unbind(-1), updates),
    "ScatterMax": by_rows("amax"),
    "ScatterMin": by_rows("amin"),
    "ScatterMul": by_rows("prod"),
    "RepeatInterleaveTensor": lambda repeats, _: torch.repeat_interleave(repeats),
    "EmbeddingBag": embedding_bag,
    "ExpSegsum": torch_curves.widened(exp_segment_sums),
    "ApplyAdamWV2": adamw,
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

for word, mode, ranks in (
    ("Reflection", "reflect", "123"),
    ("Replication", "replicate", "123"),
    ("Circular", "circular", "23"),
):
    for rank in ranks:
        DEVICES |= {f"{word}Pad{rank}d": padder(mode), f"{word}Pad{rank}dBackward": unpadder(mode)}

FOREACH_ALIKE = """
Sqrt Reciprocal Exp Expm1 Log Log2 Log10 Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Sigmoid Erf Erfc Abs Neg Sign
"""
for name in FOREACH_ALIKE.split():
    DEVICES[f"Foreach{name}"] = each(getattr(torch, f"_foreach_{name.lower()}"))
for name in ("Add", "Sub", "Mul", "Div", "Pow", "Maximum", "Minimum"):
    function = getattr(torch, f"_foreach_{name.lower()}")
    forms = ("ScalarV2", "ScalarList") if name in ("Add", "Sub") else ("ScalarV2", "ScalarList", "List")
    DEVICES |= {f"Foreach{name}{form}": each(function) for form in forms}
    DEVICES[f"Foreach{name}Scalar"] = each_with_number(function)
DEVICES |= torch_curves.DEVICES
