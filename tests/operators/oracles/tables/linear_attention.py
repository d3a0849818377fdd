"""The gated delta rule and causal convolutions against their formulas in torch."""

from itertools import pairwise

from tests.operators.calls import tensor
from tests.operators.oracles.oracle import DRAWN, HALVES, OUT, Oracle, floats
from tests.operators.oracles.torch_tools import F, gradients, torch


def delta_step(state, key, value, beta, log_decay):
    """For one token, with the state as (head, value, key)."""
    key, value = key.repeat_interleave(len(value) // len(key), 0).double(), value.double()
    beta = beta[:, None, None]
    kept = torch.eye(key.shape[1]) - beta * key[:, :, None] * key[:, None]
    return state.double() * log_decay.exp()[:, None] @ kept + beta * value[:, :, None] * key[:, None]


def read_out(state, query, scale):
    return torch.einsum("hvk,hk->hv", state, query.repeat_interleave(len(state) // len(query), 0).double()) * scale


def recurrent(query, key, value, beta, states, lengths, slots, gate, key_gate, accepted, scale):
    saved, out, token = states.double(), [], 0
    log_decay = torch.zeros(*beta.shape, 1) + (0 if gate is None else gate[..., None])
    log_decay = log_decay if key_gate is None else log_decay + key_gate
    for sequence, length in enumerate(lengths.tolist()):
        state = states[slots[token + (0 if accepted is None else accepted[sequence] - 1)]]
        for _ in range(length):
            state = saved[slots[token]] = delta_step(state, key[token], value[token], beta[token], log_decay[token])
            out.append(read_out(state, query[token], scale))
            token += 1
    return saved, torch.stack(out)


def chunked(query, key, value, beta, states, lengths, gate, scale):
    states = states.repeat_interleave(lengths, 0)
    saved, out = recurrent(query, key, value, beta, states, lengths, range(len(key)), gate, None, None, scale)
    return out, saved[lengths.cumsum(0) - 1]


def kda(query, key, value, gate, beta, log_rate, bias, states, starts, _, layout, scale, chunk, *options):
    """For one batch. The token-by-token rule gives the output and the states; the rest follows the page."""
    is_bounded, bound, activates, value_first = options
    tensors = [(x[0] if len(layout) == 4 else x).double() for x in (query, key, value, gate, beta)]
    query, key, value, gate, beta = (x.transpose(0, 1) if layout in ("BNSD", "NTD") else x for x in tensors)
    if activates:
        rate, raw = log_rate.exp()[:, None], gate + bias.view(gate.shape[1:])
        gate = bound * (rate * raw).sigmoid() if is_bounded else -rate * F.softplus(raw)
    out, finals, history, saved = [], [], [], []
    for state, (start, stop) in zip(states if value_first else states.mT, pairwise(starts), strict=True):
        for tokens in torch.arange(start, stop).split(chunk):
            history.append(state.double())
            saved.append(kda_chunk(*(x[tokens] for x in (query, key, value, gate, beta)), history[-1], scale, chunk))
            for at in tokens:
                state = delta_step(state, key[at], value[at], beta[at], gate[at])
                out.append(read_out(state, query[at], scale))
        finals.append(state)
    finals, history = (torch.stack(x) if value_first else torch.stack(x).mT for x in (finals, history))
    return torch.stack(out), finals, *(torch.cat(parts, 1) for parts in zip(*saved, strict=True)), history


def kda_chunk(query, key, value, gate, beta, state, scale, chunk):
    query, key = (x.repeat_interleave(value.shape[1] // x.shape[1], 1).transpose(0, 1) for x in (query, key))
    value, beta, sums = value.transpose(0, 1), beta.T[..., None], gate.transpose(0, 1).cumsum(1)
    grown, length = sums.exp(), key.shape[1]
    scores = (scale * (query * grown) @ (key / grown).mT).tril()
    inverse = (torch.eye(length) + (beta * (key * grown) @ (key / grown).mT).tril(-1)).inverse()
    w, u = inverse @ (beta * key * grown), inverse @ (beta * value)
    squares = (F.pad(x, (0, chunk - length)) for x in (scores, inverse))
    return grown.log2(), *squares, w, u, query * grown, key * grown[:, -1:] / grown, u - w @ state.mT


def kda_arguments(layout, is_bounded, activates, value_first):
    batch, state = (1,) * (len(layout) - 3), (4, 32, 16) if value_first else (4, 16, 32)

    def given(heads, *size):
        return floats(*batch, *((heads, 11) if layout in ("BNSD", "NTD") else (11, heads)), *size)

    def saved(size):
        return floats(*batch, 4, 11, size)

    inputs = [
        given(2, 16),
        given(2, 16),
        given(4, 32),
        given(4, 16),
        given(4),
        tensor(4),
        tensor(64),
        tensor(2, *state),
    ]
    options = [(0, 6, 11), None, layout, 0.25, 4, is_bounded, -5.0, activates, value_first]
    outputs = [floats(*batch, 11, 4, 32), tensor(2, *state), tensor(*batch, 4, 11, 16)]
    return [*inputs, *options, *outputs, *map(saved, (4, 4, 16, 32, 16, 16, 32)), floats(*batch, 4, *state)]


def conv(padded, weight, bias=None):
    bias = None if bias is None else bias.double()
    return F.conv1d(padded.double().T, weight.double().T[:, None], bias, groups=weight.shape[1]).T


def sequences(x, starts):
    return list(x) if x.dim() == 3 else [x[a:b] for a, b in pairwise(starts.tolist())]


def with_state(x, weight, states, bias, starts, lines, activation, skipped, history_of, is_decoding):
    after, out = states.clone(), []
    for at, tokens in enumerate(sequences(x, starts)):
        line = at if lines is None else lines[at]
        if line == skipped:
            out.append(torch.zeros(tokens.shape))
            continue
        padded = torch.cat([history_of(at, states[line])[: len(weight) - 1], tokens])
        out.append((F.silu if activation == "silu" else torch.clone)(conv(padded, weight, bias)))
        if is_decoding:
            after[line, : len(padded) - 1] = padded[1:]
        else:
            after[line] = padded[-states.shape[1] :]
    return after, torch.cat(out)


def prompt(x, weight, states, bias, starts, lines, resumes, *options):
    def history_of(at, state):
        return state if resumes is not None and resumes[at] else torch.zeros_like(state)

    return with_state(x, weight, states, bias, starts, lines, *options[4:6], history_of, False)


def decoding(x, weight, states, bias, starts, lines, accepted, *options):
    def history_of(at, state):
        return state if accepted is None else state[accepted[at] - 1 :]

    return with_state(x, weight, states, bias, starts, lines, *options[2:4], history_of, True)


def fused(x, weight, states, starts, lines, _resumes, _bias, accepted, done, first, last, initial, *options):
    (adds_input, size, clears_start), after, out = options[4:], states.clone(), []
    for at, tokens in enumerate(sequences(x, starts)):
        read, written = (lines[at], lines[at]) if initial is None else lines[at, [initial[at], last[at]]]
        history = states[read] if accepted is None else states[read, : accepted[at] + 1]
        padded = torch.cat([torch.zeros_like(history[:2]) if done is not None and done[at] == 0 else history, tokens])
        count = min(len(padded), states.shape[1])
        after[written, -count:], padded = padded[-count:], padded[-len(tokens) - 2 :]
        for place in range(1, 0 if initial is None else len(tokens)):
            if (done[at] + place) % size == 0:
                after[lines[at, (done[at] + place) // size - 1], -2:] = padded[place : place + 2]
        sums = conv(padded, weight)
        if clears_start:
            sums[done[at] + torch.arange(len(tokens)) < 2] = 0
        out.append(sums + tokens * adds_input)
    return after, torch.cat(out)


def masked(x, weight, mask):
    out = torch.stack([conv(F.pad(column, (0, 0, 2, 0)), weight) for column in x.unbind(1)], 1)
    return out if mask is None else out * mask.T[..., None]


def masked_backward(grad, x, weight, mask):
    return gradients(lambda x, weight: masked(x, weight, mask), grad.double(), x.double(), weight.double())


PROMPT = [floats(3, 5, 64), floats(4, 64), floats(4, 3, 64), floats(64), None, *[tensor(3, dtype="INT32")] * 2]
RAGGED = [floats(9, 64), floats(3, 64), floats(3, 2, 64), None, tensor(4, dtype="INT32"), None, PROMPT[-1]]
ORACLES = [
    Oracle("RecurrentGatedDeltaRule", DRAWN, recurrent),
    Oracle("ChunkGatedDeltaRule", DRAWN, chunked),
    Oracle("ChunkKdaFwd", kda_arguments("BSND", False, False, False), kda, HALVES),
    Oracle("ChunkKdaFwd", kda_arguments("NTD", True, True, True), kda, ["BF16"]),
    Oracle("ChunkKdaFwd", kda_arguments("BNSD", False, True, False), kda, ["BF16"]),
    Oracle("CausalConv1dFn", [*PROMPT, *[None] * 4, "silu", -1, 0, PROMPT[0]], prompt, HALVES, "A5"),
    Oracle("CausalConv1dFn", [*RAGGED, *[None] * 4, "none", -1, 0, OUT], prompt, HALVES, "A5"),
    Oracle("CausalConv1dUpdate", DRAWN, decoding),
    Oracle("FusedCausalConv1d", DRAWN, fused),
    Oracle("InplaceFusedCausalConv1d", DRAWN, lambda *arguments: fused(*arguments)[::-1]),
    Oracle("MaskedCausalConv1d", DRAWN, masked),
    Oracle("MaskedCausalConv1dBackward", DRAWN, masked_backward),
]
