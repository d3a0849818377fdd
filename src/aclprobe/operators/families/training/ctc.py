"""Connectionist temporal classification (CTC): the loss and its gradient.

The states of a target are its labels, with a blank before, between and after them.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import ROUNDED, Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.curves import log_softmax

_SOCS_WITH_UNALIGNED_STATES = ("A5",)
_SOCS_THAT_NEVER_ZERO = ("A5",)  # against the page, their kernel leaves an infinite loss as it is
_BATCH = "(scores.shape[1] if scores.rank == 3 else 1)"
_RULES = [
    "scores.rank in (2, 3)",
    "scores.shape[0] >= 1",
    "0 <= blank < scores.shape[-1]",
    f"len(inputLengths) == {_BATCH}",
    f"len(targetLengths) == {_BATCH}",
    "all(0 <= n <= scores.shape[0] for n in inputLengths)",
    "all(n >= 0 for n in targetLengths)",
    "targets.rank in (1, 2)",
    "targets.rank != 1 or targets.shape[0] == sum(targetLengths)",
    f"targets.rank != 2 or targets.shape[0] == {_BATCH}",
    "targets.rank != 2 or all(n <= targets.shape[1] for n in targetLengths)",
    "loss.shape == scores.shape[1:-1]",
    "alpha.rank == 3",
    f"alpha.shape[:2] == ({_BATCH}, scores.shape[0])",
    "all(2 * n < alpha.shape[2] for n in targetLengths)",
]
# The page promises nothing for other lengths. The second class is for a label that is not the blank.
_USUAL = ["all(1 <= n <= steps for n, steps in zip(targetLengths, inputLengths))", "scores.shape[-1] >= 2"]


def _states(targets: Any, lengths: Any, blank: int) -> Any:
    """The class of each state, as [batch, states]. Blanks fill the rows of shorter targets."""
    states = np.full((len(lengths), 2 * lengths.max() + 1), blank)
    is_label = np.arange(lengths.max()) < lengths[:, None]
    states[:, 1::2][is_label] = targets if targets.ndim == 1 else targets[:, : lengths.max()][is_label]
    return states


def _paths(emitted: Any, states: Any, first_step: Any, first_state: Any) -> Any:
    """The log-probability of all paths up to each step and state, from that of each state at each step."""
    steps, batch, count = emitted.shape
    skip = np.full((batch, count), -np.inf, emitted.dtype)
    skip[:, 2:][states[:, 2:] != states[:, :-2]] = 0  # a blank may be left out, except between equal labels
    start = np.where(np.isin(np.arange(count) - first_state[:, None], (0, 1)), 0, -np.inf)
    paths = np.full((steps + 1, batch, count + 2), -np.inf, emitted.dtype)
    for step in range(steps):
        before = paths[step]
        arriving = np.logaddexp(np.logaddexp(before[:, 2:], before[:, 1:-1]), before[:, :-2] + skip)
        paths[step + 1, :, 2:] = np.where((first_step == step)[:, None], start, arriving) + emitted[step]
    return paths[1:, :, 2:]


def _within(shape: Sequence[int], steps: Any, lengths: Any) -> Any:
    """Which of [steps, batch, states] belong to a sample."""
    return (np.arange(shape[0])[:, None] < steps)[..., None] & (np.arange(shape[2]) <= 2 * lengths[:, None])


def _forward(scores: Any, targets: Any, steps: Any, lengths: Any, blank: int, width: int) -> tuple[Any, Any]:
    """The losses, and the paths as [batch, steps, width], with -inf outside each sample."""
    steps, lengths = np.array(steps), np.array(lengths)
    scores, states = scores.reshape(len(scores), len(steps), -1), _states(targets, lengths, blank)
    paths = _paths(np.take_along_axis(scores, states[None], 2), states, 0 * steps, 0 * steps)
    alpha = np.full((*paths.shape[:2], width), -np.inf, paths.dtype)
    alpha[..., : paths.shape[2]] = np.where(_within(paths.shape, steps, lengths), paths, -np.inf)
    last = alpha[steps - 1, np.arange(len(steps))]
    is_end = np.arange(width) >= 2 * lengths[:, None] - 1
    loss = -np.logaddexp.reduce(np.where(is_end, last, -np.inf), 1)
    return np.where(steps + lengths == 0, 0, loss), alpha.swapaxes(0, 1)


def _loss(scores: Any, targets: Any, steps: Any, lengths: Any, blank: int, zeroed: bool, *, call: NamedCall) -> Any:
    loss, alpha = _forward(scores, targets, steps, lengths, blank, call.alpha.shape[2])
    is_zeroed = zeroed & np.isinf(loss)
    if call.soc in _SOCS_THAT_NEVER_ZERO:  # DOUBLE goes to another kernel, which is not public
        return Loose(loss, is_zeroed & (call.scores.dtype == "DOUBLE")), Loose(alpha, np.isinf(alpha))
    return np.where(is_zeroed, 0, loss), Loose(alpha, np.isinf(alpha))


def _gradient(grad: Any, scores: Any, targets: Any, steps: Any, lengths: Any, *arguments: Any) -> Loose:
    """As torch's, it is with respect to the inputs of the log-softmax that gave the scores."""
    loss, alpha, blank, zeroed = arguments
    steps, lengths = np.array(steps), np.array(lengths)
    states = _states(targets, lengths, blank)
    emitted = np.take_along_axis(scores, states[None], 2)
    beta = _paths(emitted[::-1, :, ::-1], states[:, ::-1], len(scores) - steps, states.shape[1] - 1 - 2 * lengths)
    through = alpha.swapaxes(0, 1)[..., : states.shape[1]] + beta[::-1, :, ::-1] - emitted + loss[:, None]
    within = _within(through.shape, steps, lengths)
    result = np.exp(scores)
    places = np.arange(len(scores))[:, None, None], np.arange(len(steps))[:, None], states
    np.subtract.at(result, places, np.where(within, np.exp(through), 0))
    has_no_path = np.isinf(loss)[:, None]
    result = np.where(within[..., :1] & ~(has_no_path & zeroed), result * grad[:, None], 0)
    return Loose(result, has_no_path & (not zeroed))


def _labels(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Any class but the blank. Both dtypes that are not integers hold the first classes exactly."""
    count = min(call.scores.shape[-1], {"BOOL": 2, "FLOAT16": 2048}.get(tensor.dtype, call.scores.shape[-1]))
    labels = data.indices(count - (call.blank < count))(draw, tensor, call)
    return np.minimum(labels + (labels >= call.blank), count - 1)


def _saved(number: int, draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
    scores, lengths = draw.inputs["scores"].astype(np.float64), (call.inputLengths, call.targetLengths)
    return _forward(scores, draw.inputs["targets"], *lengths, call.blank, call.alpha.shape[2])[number]


def _call(sample: Sample, *, needs_batch_axis: bool = False) -> dict[str, Any]:
    dtype = sample.choice("FLOAT", "FLOAT16", "BF16", "DOUBLE")
    count, batch, classes = sample.size(most=24), sample.size(most=8), 1 + sample.size(most=5000)
    steps = tuple(sample.integer((count + 1) // 2, count) for _ in range(batch))
    lengths = tuple(sample.integer(1, n if sample.chance(0.2) else (n + 1) // 2) for n in steps)
    longest = max(lengths, default=0)
    width = 2 * longest + 1
    if sample.soc not in _SOCS_WITH_UNALIGNED_STATES:
        width += -width % 8
    samples = () if batch == 1 and not needs_batch_axis and sample.chance() else (batch,)
    scores, loss = sample.tensor((count, *samples, classes), dtype), sample.tensor(samples, dtype)
    padded = (batch, longest + sample.integer(0, 2))
    return {
        "scores": scores,
        "out": scores,
        "loss": loss,
        "grad": loss,
        "alpha": sample.tensor((batch, count, width), dtype),
        "targets": sample.tensor(sample.choice(padded, (sum(lengths),)), sample.choice("INT64", "INT32")),
        "inputLengths": steps,
        "targetLengths": lengths,
        "blank": sample.choice(0, classes - 1, sample.integer(0, classes - 1)),
        "zeroed": sample.chance(),
    }


_DATA = {"scores": lambda draw, tensor, _: log_softmax(draw.fractions(tensor.shape) * 4, -1), "targets": _labels}
_ctc = partial(op, usual=_USUAL, samples=_call, tolerance=ROUNDED, styles=data.SMALL)
_ctc(
    "CtcLoss",
    "scores targets inputLengths:ints targetLengths:ints blank:int zeroed:bool >loss >alpha",
    _loss,
    rules=_RULES,
    data=_DATA,
)
_ctc(
    "CtcLossBackward",
    "grad scores targets inputLengths:ints targetLengths:ints loss alpha blank:int zeroed:bool >out",
    _gradient,
    rules=["scores.rank == 3", *_RULES[1:], "grad.shape == scores.shape[1:2]"],
    shapes="scores.shape",
    samples=partial(_call, needs_batch_axis=True),
    data=_DATA | {"loss": partial(_saved, 0), "alpha": partial(_saved, 1)},
)
