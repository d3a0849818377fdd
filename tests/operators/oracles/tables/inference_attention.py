"""The inference forms of attention, against torch and against loops over each sequence, head and query."""

from functools import partial
from random import Random

import numpy as np

from aclprobe.operators import Definitions, Sample
from aclprobe.operators.families.attention._inference_plan import InferencePlan
from aclprobe.operators.families.attention._inference_samples import sample_call
from tests.operators.oracles.oracle import NumpyOracle, Oracle
from tests.operators.oracles.torch_tools import torch

# How many calls of each scene are compared. The newest versions have the most modes.
DRAWS = {"FusedInferAttentionScoreV4": 5, "FusedInferAttentionScoreV5": 5}
VERSIONS = {"FusedInferAttentionScore": 5, "PromptFlashAttention": 3, "IncreFlashAttention": 4}
NAMES = [
    name + (f"V{version}" if version > 1 else "") for name, last in VERSIONS.items() for version in range(1, last + 1)
]


def numbers(x):
    if x.dtype != np.int32:
        return x.astype(float)
    nibbles = (x[..., None] >> np.arange(0, 32, 4)) & 15
    return (nibbles - 16 * (nibbles >= 8)).reshape(*x.shape[:-1], -1).astype(float)


def first_float(scale):
    return scale[0] if scale.dtype.kind == "f" else np.uint32(scale[0]).view(np.float32)


def token(x, layout, heads, sequence, position, head):
    """One head's vector. In a layout with T the position counts from the first token of all."""
    if layout == "BSH":
        return np.split(x[sequence, position], heads)[head]
    index = {"B": sequence, "S": position, "T": position, "N": head}
    return x[tuple(index[letter] for letter in layout[:-1])]


class Loops:
    def __init__(self, given, soc):
        self.get, self.soc = given.get, soc
        self.__dict__ |= given
        self.layout, self.out_layout = self.inputLayout.split("_")[0], self.inputLayout.split("_")[-1]
        self.packed, self.paged = "T" in self.layout, self.get("blockTable") is not None
        self.key_heads = self.numKeyValueHeads or self.numHeads
        self.axis = self.layout.replace("T", "S").index("S")
        self.batch = len(self.actualSeqLengths) if self.packed else len(self.query)
        self.keys, self.values = (list(map(numbers, x if isinstance(x, list) else [x])) for x in (self.key, self.value))

    def positions(self, sequence, lengths, size, padding, cumulative):
        if cumulative:
            return range((0, *lengths)[sequence], lengths[sequence])
        length = lengths[sequence % len(lengths)] if lengths else size
        return range(length) if padding is None else range(size - padding[0] - length, size - padding[0])

    def stored(self, tensors, sequence, positions, head):
        if not self.paged:
            x, sequence = (tensors[sequence], 0) if len(tensors) > 1 else (tensors[0], sequence)
            return np.array([token(x, self.layout, self.key_heads, sequence, at, head) for at in positions])
        cache, rows = tensors[0], []
        for block, slot in self.slots(sequence, positions):
            layout = "BSH" if cache.ndim == 3 else "BNSD"
            nz = cache.ndim == 5
            rows.append(
                cache[block, head, :, slot].ravel() if nz else token(cache, layout, self.key_heads, block, slot, head)
            )
        return np.array(rows)

    def slots(self, sequence, positions):
        return [(self.blockTable[sequence, at // self.blockSize], at % self.blockSize) for at in positions]

    def factors(self, x, mode, sequence, positions, head):
        if mode in (0, 2):
            return x.item() if x.size == 1 else np.split(x.ravel(), self.key_heads)[head]
        if mode == 6:
            return np.kron(x[0, sequence, head, positions], np.ones(32))
        if mode in (4, 5) or self.get("dequantScaleQuery") is not None:
            return np.array(
                [
                    [x[block, slot] if mode == 4 else x[block, head, slot]]
                    for block, slot in self.slots(sequence, positions)
                ]
            )
        return (x.reshape(self.batch, -1)[sequence] if mode == 1 else x[sequence, head])[positions, None]

    def dequantized(self, side, x, *place):
        name = ("key", "value")[side]
        scale, offset, mode = (self.get(f"{name}Antiquant{part}") for part in ("Scale", "Offset", "Mode"))
        if scale is None and self.get("antiquantScale") is not None:
            scale, mode = self.antiquantScale[side], self.get("antiquantMode", 0)
            offset = None if self.antiquantOffset is None else self.antiquantOffset[side]
        x = x if offset is None else x + self.factors(offset, mode, *place)
        return x if scale is None else x * self.factors(scale, mode, *place)

    def keys_and_values(self, sequence, positions, head):
        place = (sequence, positions, head)
        keys, values = self.stored(self.keys, *place), self.stored(self.values, *place)
        if self.get("keyRope") is not None:
            values = keys if self.soc == "A5" and keys.shape[1] == 512 else values
            keys = np.hstack([keys, self.stored([self.keyRope], *place)])
        if self.get("keySharedPrefix") is not None:
            shared = range((self.actualSharedPrefixLen or [self.keySharedPrefix.shape[self.axis]])[0])
            keys = np.vstack([self.stored([numbers(self.keySharedPrefix)], 0, shared, head), keys])
            values = np.vstack([self.stored([numbers(self.valueSharedPrefix)], 0, shared, head), values])
        return self.dequantized(0, keys, *place), self.dequantized(1, values, *place)

    def query_at(self, *place):
        query = token(self.query, self.layout, self.numHeads, *place).astype(float)
        if self.get("queryRope") is not None:
            query = np.hstack([query, token(self.queryRope, self.layout, self.numHeads, *place)])
        if self.get("dequantScaleQuery") is not None:
            query = query * token(self.dequantScaleQuery[..., None], self.layout.replace("H", "ND"), 0, *place)
        return query if self.get("deqScale1") is None else query * first_float(self.deqScale1)

    def sees(self, sequence, rows, number, columns):
        """Which of the keys the query with this number sees."""
        mask, mode, keys = self.attenMask, self.get("sparseMode", 0), np.arange(len(columns))
        before, after = self.get("preTokens", np.inf), self.get("nextTokens", np.inf)
        own = number + len(columns) - len(rows)
        if mask is None:
            return keys >= 0
        if mode in (2, 3, 4):
            return {2: keys <= number, 3: keys <= own, 4: (keys >= own - before) & (keys <= own + after)}[mode]
        if mode == 9:
            start = (
                sum(np.diff((0, *self.actualSeqLengths))[:sequence] ** 2) if self.packed else sequence * len(rows) ** 2
            )
            tree = mask.ravel()[start + number * len(rows) :][: len(rows)]
            return np.concatenate([np.ones(len(columns) - len(rows), bool), tree == 0])
        if mask.ndim == 2 and self.query.shape[self.axis] > 1:
            return mask[rows[number], columns] == 0
        return mask[sequence % len(mask)].reshape(-1, mask.shape[-1])[rows[number], columns] == 0

    def rows(self):
        """The place, the output and the log-sum-exp of each query that sees a key."""
        for sequence, head in np.ndindex(self.batch, self.numHeads):
            size = self.query.shape[self.axis]
            rows = self.positions(
                sequence, self.get("actualSeqLengths"), size, self.get("queryPaddingSize"), self.packed
            )
            size, lengths = self.keys[sequence % len(self.keys)].shape[self.axis], self.get("actualSeqLengthsKv")
            columns = self.positions(sequence, lengths, size, self.get("kvPaddingSize"), self.packed and not self.paged)
            keys, values = self.keys_and_values(sequence, columns, head * self.key_heads // self.numHeads)
            columns = range(len(keys)) if len(keys) > len(columns) else columns
            for number, row in enumerate(rows):
                scores = keys @ self.query_at(sequence, row, head) * self.scaleValue
                if self.get("pseShift") is not None:
                    scores = scores + self.pseShift[sequence % len(self.pseShift), head, row, columns]
                seen = self.sees(sequence, rows, number, columns)
                if seen.any():
                    powers = np.exp(scores[seen])
                    total = powers.sum() + (
                        0 if self.get("learnableSink") is None else np.exp(self.learnableSink[head])
                    )
                    if self.get("deqScale2") is not None:  # as a kernel does it, the probabilities become INT8
                        powers = np.rint(powers / powers.max() * self.quantScale1[0]) * powers.max()
                        powers = powers * first_float(self.deqScale2)
                    yield (sequence, row, head), powers @ values[seen] / total, np.log(total)

    def quantized(self, out, head, dtype):
        scale = self.quantScale2
        scale, offset = (
            x.item() if x.size == 1 else np.split(x.ravel(), self.numHeads)[head]
            for x in (scale, np.zeros(1) if self.quantOffset2 is None else self.quantOffset2)
        )
        return np.clip(np.rint(out * scale + offset), -128, 127) if dtype == "INT8" else out * scale + offset


def by_loops(spec, arguments, soc, *operands):
    loops = Loops(dict(zip((param.name for param in spec.params), operands, strict=False)), soc)
    out = np.zeros(arguments["attentionOut"].shape)
    lse = np.full(arguments["softmaxLse"].shape, np.inf) if loops.get("softmaxLseFlag") else None
    for place, values, logarithm in loops.rows():
        is_quantized = loops.get("quantScale2") is not None
        token(out, loops.out_layout, loops.numHeads, *place)[:] = (
            loops.quantized(values, place[2], arguments["attentionOut"].dtype) if is_quantized else values
        )
        if lse is not None:
            token(lse, "TND" if loops.packed else "BNSD", 0, *place)[:] = logarithm
    return (out, lse) if "softmaxLseFlag" in vars(loops) else out


def by_torch(query, key, value, *_):
    key, value = (x[0] if isinstance(x, list) else x for x in (key, value))
    return torch.nn.functional.scaled_dot_product_attention(query, key, value, enable_gqa=True)


def oracles(name):
    spec, soc = Definitions().spec(f"aclnn{name}"), "A5" if name.endswith("V5") else "A2"
    terms, chance = spec.samples.keywords["terms"], Random(1).random

    def in_order(arguments):
        return [arguments.get(param.name) for param in spec.params]

    for dtype in ("FLOAT16", "BF16"):
        plan = InferencePlan(dtype=dtype, batch=2, heads=4, queries=1 if "Incre" in name else 5, keys=40, width=64)
        yield Oracle(name, in_order(plan.arguments(terms.has_lists)), by_torch, [dtype], soc)
    for scene in spec.samples.keywords["makers"] * DRAWS.get(name, 1):
        arguments = sample_call(Sample(chance, soc, 20), terms, [scene])
        yield NumpyOracle(name, in_order(arguments), partial(by_loops, spec, arguments, soc), ["FLOAT16"], soc)


ORACLES = [oracle for name in NAMES for oracle in oracles(name)]
