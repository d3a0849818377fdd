"""CTC, the gradient of cross entropy, fused optimizers and vector norms, against torch."""

from tests.operators.calls import scalar, tensor
from tests.operators.oracles.oracle import DRAWN, OUT, Oracle, floats
from tests.operators.oracles.torch_tools import F, aten, gradients, in_float32, torch

X, ONE, INF = floats(6, 9), tensor(1), float("inf")


def ctc(scores, targets, steps, lengths, blank, zeroed):
    loss, alpha = aten._ctc_loss(scores.reshape(len(scores), len(steps), -1).double(), targets, steps, lengths, blank)
    return loss.nan_to_num(posinf=0) if zeroed else loss, alpha


def ctc_backward(grad, scores, targets, steps, lengths, loss, alpha, blank, zeroed):
    return aten._ctc_loss_backward(grad, scores, targets, steps, lengths, loss, alpha, blank, zeroed)


def ctc_cases(targets, steps, blank, zeroed):
    given, loss, alpha = [floats(7, 3, 4), targets, steps, (3, 1, 2)], floats(3), floats(3, 7, 7)
    yield Oracle("CtcLoss", [*given, blank, zeroed, loss, alpha], ctc)
    yield Oracle("CtcLoss", [*given, blank, zeroed, loss, alpha], lambda *all: ctc(*all[:-1], False), soc="A5")
    yield Oracle("CtcLossBackward", [loss, *given, loss, alpha, blank, zeroed, OUT], in_float32(ctc_backward), soc="A5")


def cross_entropy_backward(grad, scores, target, weight, _z, _lse, reduction, ignored, *_):
    return gradients(
        lambda x: F.cross_entropy(x, target, weight, ignore_index=ignored, reduction=reduction), grad, scores
    )


LOSSES = [
    *ctc_cases(tensor(3, 4, dtype="INT64"), (7, 4, 5), 0, False),
    *ctc_cases(tensor(6, dtype="INT64"), (3, 7, 2), 3, True),
    *(
        Oracle(
            "CrossEntropyLossGrad",
            [grad, X, tensor(6, dtype="INT64"), weight, None, None, reduction, 2, 0.0, 0.0, OUT],
            in_float32(cross_entropy_backward),
        )
        for grad, weight, reduction in (
            (floats(6), tensor(9), "none"),
            (floats(), tensor(9), "mean"),
            (floats(), None, "sum"),
        )
    ),
]


def copies(tensors):
    return [each.float().clone() for each in tensors or ()]


def fused_adamw(
    weights, grads, m, v, peaks, steps, scale, overflowed, rate, beta1, beta2, decay, eps, amsgrad, maximize
):
    weights, grads, m, v, peaks = map(copies, (weights, grads, m, v, peaks))
    settings = {"lr": rate, "beta1": beta1, "beta2": beta2, "weight_decay": decay, "eps": eps}
    flags = {"amsgrad": amsgrad, "maximize": maximize, "grad_scale": scale, "found_inf": overflowed}
    torch._fused_adamw_(weights, grads, m, v, peaks, [step.float() + 1 for step in steps], **settings, **flags)
    return weights, m, v, peaks or None


def fused_sgd(weights, grads, velocities, scale, decay, momentum, rate, dampening, nesterov, maximize, is_first):
    weights, grads, velocities = map(copies, (weights, grads, velocities))
    unscaled = [grad / (1 if scale is None else scale) for grad in grads]
    optimizer = torch.optim.SGD(weights, rate, momentum, dampening, decay, nesterov, maximize=maximize)
    for at, weight in enumerate(weights):
        weight.grad = unscaled[at].clone()
        optimizer.state[weight] = {"momentum_buffer": velocities[at]} if momentum and not is_first else {}
    optimizer.step()
    return weights, unscaled, [optimizer.state[weight]["momentum_buffer"] for weight in weights] if momentum else None


def adam_step(kind, weight, grad, m, v, steps_made, *settings):
    weight, weight_grad, m, v = copies((weight, grad, m, v))
    weight.grad, optimizer = weight_grad, kind([weight], *settings)
    optimizer.state[weight] = {"step": torch.tensor(float(steps_made)), "exp_avg": m, "exp_avg_sq": v}
    optimizer.step()
    return weight, m, v


def ema_adam(grad, weight, m, v, average, step, rate, keep, beta1, beta2, eps, decoupled, corrected, decay):
    kind, steps_made = torch.optim.AdamW if decoupled else torch.optim.Adam, step - 1 if corrected else 1e6
    weight, m, v = adam_step(kind, weight, grad, m, v, steps_made, rate, (beta1, beta2), eps, decay)
    return weight, m, v, keep * average + (1 - keep) * weight


def quantized_adamw(weight, grad, m, v, m_table, v_table, m_peaks, v_peaks, step, *settings):
    rate, beta1, beta2, decay, eps, scale, *_ = settings
    m, v = m_table[m.long()] * m_peaks[:, None], v_table[v.long()] * v_peaks[:, None]
    weight, m, v = adam_step(torch.optim.Adam, weight, grad.float() * scale, m, v, step, rate, (beta1, beta2), eps)
    m_peaks, v_peaks = m.abs().amax(1), v.amax(1)
    m, v = (m / m_peaks[:, None])[..., None] - m_table, (v / v_peaks[:, None])[..., None] - v_table
    return weight * (1 - rate * decay), m.abs().argmin(2), v.abs().argmin(2), m_peaks, v_peaks


LIST, STEP = (X, floats(7)), tensor(1, dtype="INT64")
BLOCKS, CODES, TABLE = floats(2, 256), tensor(2, 256, dtype="UINT8"), tensor(256)
ADAM = (0.5, 0.8, 0.9, 0.25, 1e-3)
OPTIMIZERS = [
    Oracle("FusedAdamw", [*[LIST] * 5, (ONE, ONE), ONE, ONE, *ADAM, True, True], fused_adamw),
    Oracle("FusedAdamw", [*[LIST] * 4, None, (STEP, STEP), None, None, *ADAM, False, False], fused_adamw),
    Oracle("FusedSgd", [LIST, LIST, LIST, ONE, 0.25, 0.9, 0.5, 0.25, False, True, False], fused_sgd),
    Oracle("FusedSgd", [LIST, LIST, LIST, None, 0.25, 0.9, 0.5, 0.0, True, False, True], fused_sgd),
    Oracle("FusedSgd", [LIST, LIST, None, ONE, 0.0, 0.0, 0.5, 0.0, False, False, False], fused_sgd),
    *(
        Oracle("ApplyFusedEmaAdam", [*[X] * 5, STEP, 0.5, 0.75, 0.8, 0.9, 1e-3, *mode, 0.25], ema_adam)
        for mode in ((0, True), (1, True), (1, False))
    ),
    Oracle(
        "ApplyAdamWQuant",
        [BLOCKS, BLOCKS, CODES, CODES, TABLE, TABLE, tensor(2), tensor(2), STEP, *ADAM, 0.5, None, 256],
        quantized_adamw,
    ),
]


@in_float32
def vector_norm(x, p, dim, keepdim, *_):
    return torch.linalg.vector_norm(x, p, dim or None, keepdim)


VECTOR_NORMS = [
    *(
        Oracle("Norm", [floats(3, 4, 5), scalar(p), (2, 0), True, OUT], vector_norm)
        for p in (0, 1, 2, 2.5, -1, INF, -INF)
    ),
    Oracle("InplaceRenorm", [X, scalar(3), 1, scalar(4)], in_float32(torch.renorm)),
    Oracle("LinalgVectorNorm", DRAWN, vector_norm),
    *(
        Oracle("Renorm", [floats(3, 4, 5), scalar(p), dim, scalar(4), OUT], in_float32(torch.renorm))
        for p, dim in ((1, 0), (2, -1), (INF, 1))
    ),
    Oracle(
        "EmbeddingRenorm",
        [X, tensor(2, 3, dtype="INT64"), 4.0, 3.0],
        lambda table, *rest: torch.embedding_renorm_(table.float().clone(), *rest),
    ),
]
ORACLES = [*LOSSES, *OPTIMIZERS, *VECTOR_NORMS]
