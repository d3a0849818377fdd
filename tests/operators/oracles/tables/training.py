"""Losses and optimizers against torch, and the losses' gradients against autograd."""

import numpy as np

from tests.operators.calls import tensor
from tests.operators.oracles.oracle import DRAWN, OUT, NumpyOracle, Oracle, floats
from tests.operators.oracles.torch_tools import F, aten, gradients, torch

X, ONE = floats(6, 9), floats(1)
LABELS = tensor(6, dtype="INT64")
REDUCTIONS = ("none", "mean", "sum", "batchmean")


def divergence(x, y, reduction, is_log):
    return F.kl_div(x, y, reduction=REDUCTIONS[reduction], log_target=is_log)


def loss_cases(name, loss, before=(), after=(), reductions=(0, 1, 2)):
    for reduction in reductions:
        options = [*before, reduction, *after]
        grad = floats() if reduction else X
        yield Oracle(name, [X, X, *options, OUT], loss)
        yield Oracle(
            f"{name}Backward",
            [grad, X, X, *options, OUT],
            lambda grad, x, *rest: gradients(lambda leaf: loss(leaf, *rest), grad, x),
        )


def target_slope(loss):
    return lambda grad, x, y, *rest: gradients(lambda leaf: loss(x, leaf, *rest), grad, y)


POINTWISE_LOSSES = [
    *loss_cases("L1Loss", aten.l1_loss),
    *loss_cases("MseLoss", aten.mse_loss),
    *loss_cases("SmoothL1Loss", aten.smooth_l1_loss, after=[1.5]),
    *loss_cases("SoftMarginLoss", aten.soft_margin_loss),
    *loss_cases("KlDiv", divergence, after=[False], reductions=(0, 3)),
    *loss_cases("KlDiv", divergence, after=[True], reductions=(2,)),
    *loss_cases("BinaryCrossEntropy", aten.binary_cross_entropy, before=[X], reductions=(0, 1)),
    *loss_cases("BinaryCrossEntropyWithLogits", aten.binary_cross_entropy_with_logits, [X, floats(9)], (), (0, 1)),
    *(Oracle("KlDivTargetBackward", [X, X, X, 0, is_log, OUT], target_slope(divergence)) for is_log in (False, True)),
    Oracle(
        "BinaryCrossEntropyWithLogitsTargetBackward",
        [X, X, X, X, floats(9), 0, OUT],
        target_slope(aten.binary_cross_entropy_with_logits),
    ),
    Oracle("MseLossOut", [X, floats(9), 1, OUT], lambda x, y, _: (x - y).square().mean(0)),
]


def cross_entropy(x, target, weight, reduction, ignored, smoothing, *_):
    loss = F.cross_entropy(
        x.float(), target, weight, ignore_index=ignored, reduction=reduction, label_smoothing=smoothing
    )
    return loss, F.log_softmax(x, 1)


def soft_cross_entropy(x, labels):
    return F.cross_entropy(x, labels, reduction="none"), x.softmax(1) - labels


PLANES, PLANE_LABELS = floats(2, 3, 4, 5), tensor(2, 4, 5, dtype="INT64")

LOSSES_OVER_CLASSES = [
    Oracle("NLLLoss", [X, LABELS, floats(9), 0, 2, OUT, ONE], lambda *all: aten.nll_loss_forward(*all)[0]),
    Oracle("NLLLoss", [X, LABELS, floats(9), 1, 2, OUT, OUT], aten.nll_loss_forward),
    Oracle("NLLLoss2d", [PLANES, PLANE_LABELS, floats(3), 2, 1, OUT, OUT], aten.nll_loss2d_forward),
    Oracle("NLLLossBackward", [floats(6), X, LABELS, floats(9), 0, 2, floats(), OUT], aten.nll_loss_backward),
    Oracle(
        "NLLLoss2dBackward", [floats(), PLANES, PLANE_LABELS, floats(3), 1, 1, floats(), OUT], aten.nll_loss2d_backward
    ),
    *(
        Oracle(
            "CrossEntropyLoss", [X, LABELS, tensor(9), how, 2, 0.25, 0.0, False, OUT, OUT, None, None], cross_entropy
        )
        for how in REDUCTIONS[:2]
    ),
    Oracle("SoftmaxCrossEntropyWithLogits", [X, X, OUT, OUT], soft_cross_entropy),
    Oracle(
        "MultilabelMarginLoss",
        [X, tensor(6, 9, dtype="INT64"), 0, OUT, OUT],
        aten.multilabel_margin_loss_forward,
        ("FLOAT",),
    ),
]


def adamw(weight, m, v, peak, grad, step, rate, beta1, beta2, decay, eps, amsgrad, maximize):
    weight.grad = grad
    optimizer = torch.optim.AdamW([weight], rate, (beta1, beta2), eps, decay, amsgrad, maximize=maximize)
    optimizer.state[weight] = {"step": step[0].clone(), "exp_avg": m, "exp_avg_sq": v, "max_exp_avg_sq": peak}
    optimizer.step()
    return weight, m, v, peak


def adamw_by_powers(weight, m, v, power1, power2, rate, decay, beta1, beta2, eps, grad, peak, amsgrad, _):
    m, v = torch.lerp(grad, m, beta1), torch.lerp(grad * grad, v, beta2)
    used = v.maximum(peak) if amsgrad else v
    step = m / (1 - power1 * beta1) / ((used / (1 - power2 * beta2)).sqrt() + eps)
    return weight - rate * (step + decay * weight), m, v


def adam(weight, m, v, power1, power2, rate, beta1, beta2, eps, grad, *_):
    m, v = torch.lerp(grad, m, beta1), torch.lerp(grad * grad, v, beta2)
    return weight.addcdiv(m * rate * (1 - power2).sqrt() / (1 - power1), v.sqrt() + eps, value=-1), m, v


OPTIMIZERS = [
    Oracle("ApplyAdamWV2", [X, X, X, X, X, tensor(1), 0.5, 0.8, 0.9, 0.25, 1e-3, True, True], adamw),
    Oracle("ApplyAdamW", [X, X, X, *[ONE] * 7, X, None, False, False], adamw_by_powers),
    Oracle("ApplyAdamW", [X, X, X, *[ONE] * 7, X, X, True, False], adamw_by_powers),
    Oracle("ApplyAdam", [X, X, X, *[ONE] * 6, X, False, False], adam),
]


def fused_adamw(weight, m, v, peak, grad, step, rate, beta1, beta2, decay, eps, amsgrad, maximize):
    states = [state if state is None else state.float().clone() for state in (weight, m, v, peak)]
    weights, ms, vs, peaks = ([] if state is None else [state] for state in states)
    settings = {"lr": rate, "beta1": beta1, "beta2": beta2, "weight_decay": decay, "eps": eps}
    lists = weights, [grad.float()], ms, vs, peaks * amsgrad, [step.float().reshape(()) + 1]
    torch._fused_adamw_(*lists, amsgrad=amsgrad, maximize=maximize, **settings)
    return states


def multilabel_margin(x, target, reduction):
    """A row's labels end at its first -1."""
    losses, is_target = [], np.zeros(x.shape)
    for row, labels in enumerate(target.tolist()):
        labels = labels[: [*labels, -1].index(-1)]
        is_target[row, labels] = 1
        others = x[row, is_target[row] == 0]
        losses.append(sum(np.maximum(0, 1 - (x[row, label] - others)).sum() for label in labels) / x.shape[1])
    return (np.array, np.mean, np.sum)[reduction](losses), is_target


OTHERS = [
    Oracle("ApplyAdamWV2", DRAWN, fused_adamw),
    *(
        NumpyOracle("MultilabelMarginLoss", [X, tensor(6, 9, dtype="INT64"), reduction, OUT, OUT], multilabel_margin)
        for reduction in (0, 1, 2)
    ),
]
ORACLES = [*POINTWISE_LOSSES, *LOSSES_OVER_CLASSES, *OPTIMIZERS, *OTHERS]
