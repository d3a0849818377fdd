"""Recurrent layers against torch's, and their gradients against autograd."""

from tests.operators.calls import tensor
from tests.operators.oracles.oracle import OUT, Oracle, floats
from tests.operators.oracles.torch_tools import F, aten, torch

STEPS, BATCH, WIDTH, HIDDEN = 4, 3, 5, 6
DTYPES = ("FLOAT", "FLOAT16")
SIZES = tensor(STEPS, dtype="INT64")


def by_torch(layer, x, params, states, sizes, has_bias, layers, both, batch_first):
    """With sizes, x has a row for every step of every sequence, and the output is padded with zeros."""
    if sizes is None:
        return layer(x, states, params, has_bias, layers, 0.0, True, both, batch_first)
    is_running = torch.arange(BATCH) < sizes[:, None]
    rows = x.reshape(STEPS, BATCH, -1)[is_running]
    packed, *last = layer(rows, sizes.long(), states, params, has_bias, layers, 0.0, True, both)
    return packed.new_zeros(STEPS, BATCH, packed.shape[1]).index_put((is_running,), packed), *last


def widened(tensors):
    return [each.double().requires_grad_() for each in tensors]


def lstm(x, params, states, sizes, has_bias, layers, _dropout, train, both, batch_first):
    params, states = widened(params), widened(states or [torch.zeros(layers * (1 + both), BATCH, HIDDEN)] * 2)
    results = by_torch(torch.lstm, x.double(), params, states, sizes, has_bias, layers, both, batch_first)
    if not train:
        return results
    # With one layer in one direction, each step's gates follow from torch's output of the step before.
    gates = F.linear(x.double(), *params[::2]) + F.linear(torch.cat([states[0], results[0][:-1]]), *params[1::2])
    i, f, g, o = gates.chunk(4, 2)
    cells = [torch.lstm(x[: n + 1].double(), states, params, True, 1, 0.0, True, False, False)[2] for n in range(STEPS)]
    saved = i.sigmoid(), g.tanh(), f.sigmoid(), o.sigmoid(), results[0], torch.cat(cells), torch.cat(cells).tanh()
    return *results, *([each] for each in saved)


def gru(x, params, state, sizes, has_bias, layers, _dropout, train, both, batch_first):
    params, state = widened(params), torch.zeros(layers * (1 + both), BATCH, HIDDEN) if state is None else state
    out, last = by_torch(torch.gru, x.double(), params, state.double(), sizes, has_bias, layers, both, batch_first)
    if not train:
        return out, last
    of_input = F.linear(x.double(), *params[::2]).chunk(3, 2)
    of_state = F.linear(torch.cat([state, out[:-1]]), *params[1::2]).chunk(3, 2)
    r, z = (torch.sigmoid(of_input[at] + of_state[at]) for at in (0, 1))
    return out, last, [r], [z], [torch.tanh(of_input[2] + r * of_state[2])], [of_state[2]], [out]


def slopes(results, grads, leaves, state_count):
    found = torch.autograd.grad(
        results, leaves, [g.double().reshape(y.shape) for g, y in zip(grads, results, strict=True)]
    )
    return *found[: 1 + state_count], list(found[1 + state_count :])


def lstm_backward(x, states, params, *arguments):
    sizes, has_bias, layers, _, _, both, batch_first, _ = arguments[10:]
    x, h, c, *params = leaves = widened([x, *states, *params])
    results = by_torch(torch.lstm, x, params, [h, c], sizes, has_bias, layers, both, batch_first)
    return slopes(results, arguments[:3], leaves, 2)


def gru_backward(x, params, state, *arguments):
    x, state, *params = leaves = widened([x, state, *params])
    return slopes(by_torch(torch.gru, x, params, state, *arguments[7:]), arguments[:2], leaves, 1)


def params_of(gates, has_bias, layers, directions):
    params = []
    for width in [WIDTH] * directions + [directions * HIDDEN] * (directions * (layers - 1)):
        params += [floats(gates * HIDDEN, width), floats(gates * HIDDEN, HIDDEN)] + [floats(gates * HIDDEN)] * (
            2 * has_bias
        )
    return tuple(params)


def stack_cases(has_bias, layers, both, batch_first=False, sizes=None, train=False):
    directions = 1 + both
    lead = (STEPS * BATCH,) if sizes else (BATCH, STEPS) if batch_first else (STEPS, BATCH)
    x, grad, state = (
        floats(*lead, WIDTH),
        floats(*lead, directions * HIDDEN),
        floats(layers * directions, BATCH, HIDDEN),
    )
    saved = (floats(STEPS, BATCH, HIDDEN),) * (layers * directions)
    settings, kept = [sizes, has_bias, layers, 0.0, train, both, batch_first], saved if train else None
    params = params_of(4, has_bias, layers, directions)
    yield Oracle(
        "LSTM", [x, params, (state, state) if has_bias else None, *settings, OUT, OUT, OUT, *[kept] * 7], lstm, DTYPES
    )
    inputs = [x, (state, state), params, grad, state, state, *[saved] * 7]
    yield Oracle("LstmBackward", [*inputs, *settings, (True,) * 4, OUT, OUT, OUT, params], lstm_backward, DTYPES)
    if not sizes:
        params = params_of(3, has_bias, layers, directions)
        yield Oracle("GRU", [x, params, state if has_bias else None, *settings, OUT, OUT, *[kept] * 5], gru, DTYPES)
        inputs = [x, params, state, grad, state, *[saved] * 5]
        yield Oracle("GRUBackward", [*inputs, *settings[:3], both, batch_first, OUT, OUT, params], gru_backward, DTYPES)


def layer(x, h, c, *arguments):
    """The second version has two more arguments: the sizes, and whether x is packed."""
    params = widened(each for each in arguments[:8] if each is not None)
    sizes, _, has_bias, _, both, packed = arguments[8:] if len(arguments) > 12 else (None, *arguments[8:], False)
    if packed:
        return torch.lstm(x.double(), sizes.long(), widened([h, c]), params, has_bias, 1, 0.0, False, both)
    return by_torch(torch.lstm, x.double(), params, widened([h, c]), sizes, has_bias, 1, both, False)


def layer_case(name, x, *options, both=True):
    state, params = floats(1 + both, BATCH, HIDDEN), [*params_of(4, both, 1, 1 + both), *[None] * 6][:8]
    return Oracle(name, [x, state, state, *params, *options, OUT, OUT, OUT], layer, ("FLOAT16",), "310P")


def cell(gates, old):
    """torch's cell, with a product that changes nothing."""
    eye = torch.eye(4 * HIDDEN, dtype=gates.dtype)
    return aten.lstm_cell(gates, [torch.zeros_like(old), old], eye, eye[:, :HIDDEN])


def fused_cell(of_input, of_state, old, *biases):
    gates = sum(each.double() for each in (of_input, of_state, *biases) if each is not None)
    i, f, g, o = gates.chunk(4, 1)
    return *cell(gates, old.double()), torch.cat([i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()], 1)


def fused_cell_backward(of_h, of_c, old, new, opened, _):
    i, f, g, o = opened.double().chunk(4, 1)
    gates, old = widened([torch.cat([i.logit(), f.logit(), g.atanh(), o.logit()], 1), old])
    i, f, g, o = gates.chunk(4, 1)
    c = f.sigmoid() * old + i.sigmoid() * g.tanh()
    h = o.sigmoid() * torch.tanh(c - c.detach() + new)  # the caller's value of c, with its true slopes
    of_gates, of_old = torch.autograd.grad(
        [h, c], [gates, old], [of_h.double(), 0 * c if of_c is None else of_c.double()]
    )
    return of_gates, of_old, of_gates.sum(0)


X, COUNTS = floats(STEPS, BATCH, WIDTH), tensor(STEPS, dtype="INT32")
GATES, STATE, BIAS = floats(BATCH, 4 * HIDDEN), floats(BATCH, HIDDEN), floats(4 * HIDDEN)
ORACLES = [
    *stack_cases(True, 1, False, train=True),
    *stack_cases(False, 2, True, batch_first=True),
    *stack_cases(True, 2, True, sizes=SIZES),
    layer_case("BidirectionLSTM", X, 1, True, False, True),
    layer_case("BidirectionLSTM", X, 1, False, False, False, both=False),
    layer_case("BidirectionLSTMV2", X, COUNTS, 1, True, False, True, False),
    layer_case("BidirectionLSTMV2", floats(8, WIDTH), COUNTS, 1, True, False, True, True),
    *(
        Oracle("ThnnFusedLstmCell", [GATES, GATES, STATE, b, b, OUT, OUT, OUT], fused_cell, DTYPES)
        for b in (BIAS, None)
    ),
    Oracle("ThnnFusedLstmCellBackward", [*[STATE] * 4, GATES, True, OUT, OUT, OUT], fused_cell_backward, DTYPES),
]
