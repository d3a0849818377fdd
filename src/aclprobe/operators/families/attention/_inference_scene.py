"""What a call of an inference form of attention asks for, from the descriptions of its arguments alone."""

from functools import cached_property
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import NamedCall
from aclprobe.operators.families.common import attention_masks as masks
from aclprobe.operators.families.common.attention_layouts import input_layout, lengths_from_ends, lengths_of

HALVES = ("FLOAT16", "BF16")
LATENT_WIDTH, ROPE_WIDTH = 512, 64  # of MLA
# The values of the antiquantization modes. PER_CHANNEL with one scale is per tensor.
PER_CHANNEL, PER_TOKEN, PER_HEAD, PER_TOKEN_AND_HEAD, PAGED_PER_TOKEN, PAGED_PER_TOKEN_AND_HEAD, PER_GROUP = range(7)
BY_POSITION = (PER_TOKEN, PER_TOKEN_AND_HEAD, PER_GROUP)  # these scales follow the sequences, and not the cache
GROUP_WIDTH = 32
HIGH_PERFORMANCE, MENDS_HIDDEN_ROWS = 1, 2  # the bits of innerPrecise
CACHE_LAYOUTS = {3: "BSH", 4: "BNSD", 5: "NZ"}  # by rank
# What the older versions pass for the numbers that they lack. For any other argument it is None.
_DEFAULTS = {
    "sparseMode": masks.DEFAULT,
    "preTokens": masks.UNLIMITED,
    "nextTokens": masks.UNLIMITED,
    "innerPrecise": HIGH_PERFORMANCE,
    "antiquantMode": PER_CHANNEL,
}


class NamedArguments:
    """By name, with a default for each that a version lacks."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.__dict__ = _DEFAULTS | given

    def __getattr__(self, name: str) -> Any:
        return None


def members(argument: Any) -> Any:
    """PromptFlashAttention takes one tensor where the others take a list."""
    return argument if isinstance(argument, tuple | list) else [argument]


class InferenceScene:
    def __init__(self, call: NamedCall) -> None:
        self.call = args = NamedArguments(vars(call))
        self.layout = layout = input_layout(args.inputLayout)
        self.keys: list[Tensor] = members(args.key)
        self.is_packed, self.is_paged = "T" in layout, args.blockTable is not None
        self.heads, self.key_heads = args.numHeads, args.numKeyValueHeads or args.numHeads
        self.token_axis = layout.index("T" if self.is_packed else "S")
        self.batch = len(args.actualSeqLengths) if self.is_packed else args.query.shape[0]
        self.query_tokens = args.query.shape[self.token_axis]
        self.width = args.query.shape[-1] // (self.heads if "H" in layout else 1)
        self.is_query_quantized = args.query.dtype not in HALVES
        self.is_antiquantized = not self.is_query_quantized and self.keys[0].dtype not in HALVES
        self.is_latent = args.queryRope is not None and self.width == LATENT_WIDTH

    @cached_property
    def is_plain_decoding(self) -> bool:
        """One query for each sequence. Before A5 that has a kernel which reads neither sparse modes nor their bands."""
        args = self.call
        if self.is_packed or self.query_tokens != 1 or args.queryRope is not None or isinstance(args.key, Tensor):
            return False
        return bool(args.soc != "A5" and self.keys[0].shape == args.value[0].shape)

    @cached_property
    def query_lengths(self) -> Any:
        if self.is_packed:
            return lengths_from_ends(self.call.actualSeqLengths)
        return lengths_of(None if self.is_plain_decoding else self.call.actualSeqLengths, self.batch, self.query_tokens)

    @cached_property
    def key_lengths(self) -> Any:
        """Without the shared prefix."""
        given = self.call.actualSeqLengthsKv
        if self.is_packed and not self.is_paged:
            return lengths_from_ends(given)
        if given or self.is_paged:
            return lengths_of(given, self.batch, 0)
        return np.resize([key.shape[self.token_axis] for key in self.keys], self.batch)

    @cached_property
    def prefix_length(self) -> int:
        prefix, given = self.call.keySharedPrefix, self.call.actualSharedPrefixLen
        return 0 if prefix is None else int(given[0] if given else prefix.shape[self.token_axis])

    @property
    def pads_queries(self) -> bool:
        """On the left, as in the next."""
        return self.call.queryPaddingSize is not None and bool(self.call.actualSeqLengths) and self.query_tokens > 1

    @property
    def pads_keys(self) -> bool:
        is_one_tensor = not self.is_paged and len(self.keys) == 1
        return self.call.kvPaddingSize is not None and bool(self.call.actualSeqLengthsKv) and is_one_tensor

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The queries and the keys of one sequence, with their padding and the shared prefix."""
        queries = self.query_lengths.max(initial=0) if self.is_packed else self.query_tokens
        keys = self.keys[0].shape[self.token_axis] if self.pads_keys else self.key_lengths.max(initial=0)
        return int(queries), int(keys) + self.prefix_length

    @cached_property
    def has_compressed_mask(self) -> bool:
        mask, size = self.call.attenMask, masks.COMPRESSED_SIZE
        return self.call.sparseMode in masks.COMPRESSED_MODES and mask is not None and mask.shape[-2:] == (size, size)

    @property
    def mode(self) -> int:
        """The sparse mode that is in effect."""
        mode: int = self.call.sparseMode
        if self.is_plain_decoding and not self.has_compressed_mask and mode != masks.TREE:
            return masks.WHOLE_MASK
        return masks.WHOLE_MASK if mode == masks.DEFAULT and (self.pads_queries or self.pads_keys) else mode

    def whole_mask_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """With four axes. Of two axes, the first is the batch in plain decoding, and otherwise the queries."""
        if len(shape) == 2 and not self.is_plain_decoding:
            return (1, 1, *shape)
        return (shape[0], *[1] * (4 - len(shape)), *shape[1:])

    @property
    def antiquant_modes(self) -> tuple[int, int]:
        """Of the keys and of the values. Their own scales win over those that they share."""
        args = self.call
        if args.keyAntiquantScale is not None:
            return args.keyAntiquantMode, args.valueAntiquantMode
        mode = args.antiquantMode if self.query_tokens == 1 else PER_CHANNEL
        return mode, mode

    @property
    def work(self) -> int:
        """The elements of the largest array that the computation makes."""
        queries, keys = self.shape
        rows = max(self.heads * queries, self.key_heads * self.width)
        return int(self.batch * max(keys * rows, self.heads * queries * self.width))
