"""Random operators against torch's own draws, which must pass as those of a correct device; and dropout by a mask."""

from tests.operators.calls import scalar, tensor
from tests.operators.oracles.oracle import OUT, Oracle, floats
from tests.operators.oracles.torch_tools import aten, torch

COUNT = 1 << 15  # with so many draws, a mean that is off by 0.1 standard deviations fails
X, INTEGERS, MASK = floats(COUNT), tensor(COUNT, dtype="INT32"), tensor(COUNT // 8, dtype="UINT8")
SEED, SEED_TENSORS = [7, 0], [tensor(1, dtype="INT64"), tensor(1, dtype="INT64"), 0]
SMALL, SMALL_MASK = floats(8, 16), tensor(16, dtype="UINT8")


def packed(kept):
    """The first of eight elements is the lowest bit of their byte."""
    return (kept.reshape(-1, 8).long() << torch.arange(8)).sum(1)


def scaled_where_kept(x, mask, scale):
    kept = (mask[:, None].long() >> torch.arange(8) & 1).bool()
    return aten.native_dropout_backward(x.float(), kept.reshape(x.shape), scale)


def dropout(x, p):
    out, kept = torch.native_dropout(x, p, True)
    return out, packed(kept)


def new_mask(shape, p, *_):
    return dropout(torch.ones(shape), p)[1]


def bernoulli(x, p, *_):
    return x.bernoulli_(p)


def random_relu(x, noise, lower, upper, train, *_):
    return noise, aten.rrelu_with_noise(x, noise, lower, upper, train)


def drawing(name, arguments, function):
    return Oracle(name, arguments, function, ("FLOAT",))


def in_both_forms(name, before, function, after=()):
    """The second form has its seeds in tensors."""
    return [
        drawing(name, [*before, *SEED, *after], function),
        drawing(f"{name}Tensor", [*before, *SEED_TENSORS, *after], function),
    ]


SLOPES = [[X, X, scalar(0.125), scalar(0.5), train, *SEED] for train in (True, False)]
ORACLES = [
    *(drawing("RReluWithNoise", [*each, OUT], random_relu) for each in SLOPES),
    *(drawing("InplaceRReluWithNoise", each, lambda *given: random_relu(*given)[::-1]) for each in SLOPES),
    drawing("Bernoulli", [X, scalar(0.3), *SEED, OUT], bernoulli),
    drawing("InplaceBernoulli", [X, scalar(0.3), *SEED], bernoulli),
    drawing("BernoulliTensor", [X, X, *SEED, OUT], bernoulli),
    drawing("InplaceBernoulliTensor", [X, X, *SEED], bernoulli),
    *in_both_forms("InplaceUniform", [X, -1.0, 4.0], lambda x, low, high, *_: x.uniform_(low, high)),
    *in_both_forms("InplaceNormal", [X, 2.0, 3.0], lambda x, mean, std, *_: x.normal_(mean, std)),
    *in_both_forms("InplaceRandom", [INTEGERS, -2, 5], lambda x, low, stop, *_: x.random_(low, stop)),
    *in_both_forms("InplaceRandomWithoutFromTo", [X], lambda x, *_: x.random_()),
    *in_both_forms("InplaceRandomWithoutFromTo", [tensor(COUNT, dtype="INT8")], lambda x, *_: x.random_()),
    drawing("NormalFloatFloat", [2.0, 3.0, *SEED, X], lambda mean, std, *_: torch.normal(mean, std, (COUNT,))),
    *(
        drawing(f"Normal{name}", [*operands, *SEED, X], lambda mean, std, *_: torch.normal(mean, std))
        for name, operands in (("FloatTensor", [2.0, X]), ("TensorFloat", [X, 3.0]), ("TensorTensor", [X, X]))
    ),
    drawing("SimThreadExponential", [X, COUNT, 4.0, *SEED], lambda x, _, rate, *__: x.exponential_(rate)),
    drawing("Randperm", [50, *SEED, tensor(dtype="INT64")], lambda n, *_: torch.randperm(n)),
    *(
        oracle
        for count, replace in ((COUNT // 2, True), (5, False))
        for oracle in in_both_forms(
            "Multinomial",
            [floats(2, 6), count, replace],
            lambda *all: torch.multinomial(*all[:3]),
            [tensor(dtype="INT64")],
        )
    ),
    drawing("Dropout", [X, 0.3, True, *SEED, OUT, MASK], lambda x, p, *_: dropout(x, p)),
    drawing("DropoutV3", [X, None, 0.3, *SEED, OUT, MASK], lambda x, _, p, *__: dropout(x, p)),
    drawing("DropoutGenMask", [(COUNT,), 0.3, *SEED, MASK], new_mask),
    *in_both_forms("DropoutGenMaskV2", [(COUNT,), 0.3], new_mask, ["FLOAT", MASK]),
    Oracle("DropoutDoMask", [SMALL, SMALL_MASK, 0.2, OUT], lambda x, mask, _: scaled_where_kept(x, mask, 1.25)),
    Oracle("DropoutBackward", [SMALL, SMALL_MASK, 1.25, OUT], scaled_where_kept),
    Oracle("DropoutV3Grad", [SMALL, SMALL_MASK, 1.25, OUT], scaled_where_kept, soc="A5"),
]
