"""Losses over classes, and their gradients. The classes lie along the second axis, or along the only one."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import ROUNDED, Loose, NamedCall, data, op, torch, torch_op
from aclprobe.operators.families.common.curves import log_softmax
from aclprobe.operators.families.common.layers import given, if_finite, of_nothing, shaped

_NONE, _MEAN = 0, 1
_REDUCTIONS = ("none", "mean", "sum")
_CLASSES = "self.shape[1 if self.rank > 1 else 0]"
_LABELS = {"target": data.indices(_CLASSES), "weight": data.POSITIVE}
_loss = partial(op, tolerance=ROUNDED, styles=data.SMALL, data=_LABELS)


def _chosen(x: Any, target: Any, weight: Any, ignored: int) -> tuple[Any, Any, Any]:
    """The scores as [samples, classes, ...], and each sample's class and weight with a one for the classes."""
    x = np.atleast_2d(x)
    target = target.astype(np.int64).reshape(len(x), 1, *x.shape[2:])
    classes = np.where(target == ignored, 0, target)
    return x, classes, np.where(target == ignored, 0, given(weight, np.ones(x.shape[1], x.dtype))[classes])


def _reduced(each: Any, weights: Any, reduction: int) -> Any:
    return each if reduction == _NONE else if_finite(each.sum() / (weights.sum() if reduction == _MEAN else 1))


def _nll(x: Any, target: Any, weight: Any, reduction: int, ignored: int) -> tuple[Any, Any]:
    x, classes, weights = _chosen(x, target, weight, ignored)
    each = -weights * np.take_along_axis(x, classes, 1)
    return _reduced(each, weights, reduction), None if reduction == _NONE else weights.sum()


def _nll_backward(grad: Any, x: Any, target: Any, weight: Any, reduction: int, ignored: int, total: Any) -> Any:
    x, classes, weights = _chosen(x, target, weight, ignored)
    shares = -weights * grad.reshape(weights.shape if grad.size > 1 else ())
    result = np.zeros_like(x)
    np.put_along_axis(result, classes, shares / total.reshape(()) if reduction == _MEAN else shares, 1)
    return result


def _per_sample(name: str, samples: str) -> list[str]:
    """The rules of a tensor with one element for each sample, or one in all where they are reduced."""
    each = "reduction == 0 and self.rank > 1"
    return [f"not ({each}) or {name}.shape == {samples}", f"({each}) or {name}.numel == 1"]


for _forward, _backward, _ranks, _classes, _samples in (
    ("NLLLoss", "NLLLossBackward", "self.rank in (1, 2)", "self.shape[-1]", "self.shape[:-1]"),
    ("NLLLoss2d", "NLLLoss2dBackward", "self.rank == 4", "self.shape[1]", "self.shape[:1] + self.shape[2:]"),
):
    _rules = [
        _ranks,
        f"{_classes} >= 1",
        f"target.shape == {_samples}",
        f"weight.numel == {_classes}",
        "reduction in (0, 1, 2)",
        "reduction == 0 or total.numel == 1",
    ]
    _usual = [f"weight.shape == ({_classes},)", "total.numel == 1"]
    _loss(
        _forward,
        "self target weight? reduction:int ignored:int >out >total",
        _nll,
        rules=[*_rules, *_per_sample("out", _samples)],
        usual=_usual,
    )
    _loss(
        _backward,
        "grad self target weight? reduction:int ignored:int total >out",
        _nll_backward,
        rules=[*_rules, *_per_sample("grad", _samples)],
        usual=_usual,
        shapes="self.shape",
        data=_LABELS | {"total": data.POSITIVE},
    )


def _cross_entropy(
    x: Any, target: Any, weight: Any, reduction: str | None, ignored: int, smooth: float, *_: Any
) -> Any:
    scores, classes, weights = _chosen(log_softmax(x, 1), target, weight, ignored)
    spread = (scores * given(weight, 1)).sum(1, keepdims=True) / x.shape[1] * (target != ignored)[:, None]
    each = -(1 - smooth) * weights * np.take_along_axis(scores, classes, 1) - smooth * spread
    # The page calls the two outputs of the z-loss unsupported.
    return _reduced(each, weights, _REDUCTIONS.index(reduction or "mean")), scores, None, None


def _cross_entropy_backward(grad: Any, scores: Any, target: Any, weight: Any, *arguments: Any) -> Any:
    """The page allows no smoothing, and says that the arguments of the z-loss have no effect."""
    _, _, reduction, ignored, *_ = arguments
    scores, classes, weights = _chosen(scores, target, weight, ignored)
    shares = weights * grad.reshape(-1, 1) / (weights.sum() if (reduction or "mean") == "mean" else 1)
    result = (np.exp(scores) - (np.arange(scores.shape[1]) == classes)) * shares
    return Loose(result, not weights.any())


def _with_soft_labels(x: Any, labels: Any) -> tuple[Any, Any]:
    scores = log_softmax(x, 1)
    return -(labels * scores).sum(1) if x.size else of_nothing(), np.exp(scores) - labels


_SCORE_RULES = [
    "self.rank == 2",
    "self.shape[1] >= 1",
    "target.shape == self.shape[:1]",
    "weight.shape == self.shape[1:]",
    f"reduction is None or reduction in {_REDUCTIONS}",
]
_loss(
    "CrossEntropyLoss",
    "self target weight? reduction?:str ignored:int smoothing:float zScale:float withZ:bool >out >scores >z? >lse?",
    _cross_entropy,
    rules=[
        *_SCORE_RULES,
        "0.0 <= smoothing <= 1.0",
        "reduction != 'none' or out.shape == self.shape[:1]",
        "reduction == 'none' or out.numel == 1",
    ],
    shapes={"scores": "self.shape"},
)
_loss(
    "CrossEntropyLossGrad",
    "grad self target weight? gradZ? lse? reduction?:str ignored:int smoothing:float zScale:float >out",
    _cross_entropy_backward,
    rules=[
        *_SCORE_RULES,
        "reduction != 'none' or grad.shape == self.shape[:1]",
        "reduction == 'none' or grad.numel == 1",
    ],
    usual=["reduction is not None", "gradZ is None", "lse is None", "zScale == 0"],
    computes="smoothing == 0",
    shapes="self.shape",
    data=_LABELS | {"self": lambda draw, tensor, _: log_softmax(draw.fractions(tensor.shape) * 6, 1)},
)
_loss(
    "SoftmaxCrossEntropyWithLogits",
    "self labels >out >grad",
    _with_soft_labels,
    rules=["self.rank == 2", *shaped("self.shape", "labels")],
    shapes={"out": "self.shape[:1]", "grad": "self.shape"},
    data={"labels": data.UNIT},
)


def _label_lists(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Each sample has some distinct classes, and then -1."""
    classes = data.indices(tensor.shape[-1], unique=True, axis=-1)(draw, tensor, call)
    lengths = draw.fractions((*tensor.shape[:-1], 1)) * (tensor.shape[-1] + 1)
    return np.where(np.arange(1, tensor.shape[-1] + 1) <= lengths, classes, -1)


def _multilabel_margin(x: Any, target: Any, reduction: int) -> tuple[Any, Any]:
    if not x.numel():
        return None, None
    return tuple(torch.ops.aten.multilabel_margin_loss_forward(x, target.long(), reduction))


torch_op(
    "MultilabelMarginLoss",
    "self target reduction:int >out >isTarget",
    _multilabel_margin,
    rules=[
        "self.rank in (1, 2)",
        "self.shape[-1] >= 1",
        "target.shape == self.shape",
        "reduction in (0, 1, 2)",
        *_per_sample("out", "self.shape[:-1]"),
    ],
    shapes={"isTarget": "self.shape"},
    work="self.numel * self.shape[-1] // 64",  # torch takes each pair of classes, but makes no array of them
    data={"target": _label_lists},
    tolerance=ROUNDED,
    styles=data.SMALL,
)
