"""Whole calls of the inference forms of attention. Each method of `SceneSampler` without an underscore is one scene."""

from collections.abc import Callable, Sequence
from typing import Any

from aclprobe.operators import Sample
from aclprobe.operators.families.attention import _inference_scene as scenes
from aclprobe.operators.families.attention._inference_plan import InferencePlan
from aclprobe.operators.families.attention._inference_rules import InferenceTerms
from aclprobe.operators.families.common import attention_masks as masks

_PLAIN_LAYOUTS = ("BNSD", "BSND", "BSH")
_REAL_HEADS = ((32, 8), (28, 4), (64, 8), (40, 40), (16, 1))  # query heads and key heads of common models
_BY_KEY_DTYPE = {  # the pairs of antiquantization modes
    "INT8": ((0, 0), (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (0, 1)),
    "INT4": ((0, 0), (1, 1), (3, 3), (0, 1)),
    "INT32": ((0, 0), (1, 1), (3, 3), (0, 1)),
    "FLOAT8_E4M3FN": ((0, 0), (1, 1), (4, 4)),
    "HIFLOAT8": ((0, 0),),
    "FLOAT4_E2M1": ((6, 6),),
}


class SceneSampler:
    def __init__(self, sample: Sample, terms: InferenceTerms) -> None:
        self.sample, self.terms, self.has = sample, terms, terms.names.__contains__
        self.is_a5, self.is_310p = sample.soc == "A5", sample.soc == "310P"
        self.is_recent = self.has("learnableSink")  # V4 and V5 take far more shapes
        self.plan = plan = InferencePlan(
            self._layout(*_PLAIN_LAYOUTS), "FLOAT16" if self.is_310p else sample.choice(*scenes.HALVES)
        )
        if sample.is_large:
            plan.heads, plan.key_heads = sample.choice(*_REAL_HEADS)
            plan.batch, plan.queries, plan.keys = sample.integer(1, 2), sample.integer(2, 24), sample.integer(64, 300)
        else:
            plan.key_heads = sample.integer(1, 2)
            plan.heads = plan.key_heads * sample.choice(2, 1, 4)
            plan.batch, plan.queries = sample.integer(1, 3), 1 + sample.size(most=15)
            plan.keys = plan.queries + sample.size() * sample.choice(1, 1, 2, 12)
            plan.width = sample.choice(64, 128, 32, 16, 80)
        if self.is_310p:
            plan.key_heads = plan.heads
        if plan.key_heads == plan.heads and (self.is_310p or sample.chance()):
            plan.others["numKeyValueHeads"] = 0

    def _layout(self, *layouts: str) -> str:
        return self.sample.choice(*(layout for layout in layouts if layout in self.terms.layouts))

    def _lengths(self, longest: int, least: Sequence[int] | None = None) -> tuple[int, ...]:
        """One is the longest."""
        lengths = [self.sample.integer(min(low, longest), longest) for low in least or [1] * self.plan.batch]
        lengths[self.sample.integer(0, len(lengths) - 1)] = longest
        return tuple(lengths)

    def _ragged(self, probability: float = 1) -> None:
        plan = self.plan
        if (plan.queries > 1 or plan.is_packed) and self.has("actualSeqLengths") and self.sample.chance(probability):
            plan.query_lengths = self._lengths(plan.queries)
        if plan.is_packed and plan.query_lengths is None:
            plan.query_lengths = (plan.queries,) * plan.batch
        if self.has("actualSeqLengthsKv") and (probability == 1 or self.sample.chance(probability)):
            least = [length + 1 for length in plan.query_lengths or (plan.queries,) * plan.batch]
            plan.key_lengths = self._lengths(plan.keys, least)

    def _paged(self, *block_sizes: int) -> None:
        plan, sample = self.plan, self.sample
        caches = ["BSH", *(["BNSD"] if plan.layout[:4] == "BNSD" else [])]
        if self.is_recent and plan.width in (64, 128, 512) and not plan.key_dtype:
            caches = ["BSH", "BNSD", "NZ"]
        plan.cache, plan.block_size = sample.choice(*caches), sample.choice(*block_sizes)
        plan.keys += sample.integer(0, plan.block_size + 16)
        self._ragged()

    def _compressed(self, *modes: int) -> None:
        sample, others = self.sample, self.plan.others
        others["sparseMode"] = sample.choice(*modes)
        self.plan.give("attenMask", (*[1] * sample.choice(0, 0, 1, 2), 2048, 2048), self._mask_dtype())
        if others["sparseMode"] == masks.BAND:
            others["preTokens"], others["nextTokens"] = sample.integer(1, self.plan.keys), sample.choice(0, 0, 2)

    def _mask_dtype(self) -> str:
        return "BOOL" if self.is_310p else self.sample.choice("BOOL", "INT8", "UINT8")

    def _whole_mask(self) -> None:
        plan, sample = self.plan, self.sample
        batch = plan.batch if plan.queries == 1 else sample.choice(plan.batch, 1)
        shapes = [(batch, 1, plan.queries), (batch, plan.queries)]
        if not self.is_a5 and plan.layout in _PLAIN_LAYOUTS:
            shapes.append((plan.batch if plan.queries == 1 else plan.queries,))
        plan.give("attenMask", (*sample.choice(*shapes), plan.reach), self._mask_dtype())
        if plan.queries == 1 or self.is_310p:
            return
        if sample.chance():
            plan.others["sparseMode"] = masks.WHOLE_MASK
        elif sample.chance():
            plan.others["preTokens"], plan.others["nextTokens"] = sample.integer(1, plan.keys), sample.choice(0, 3)

    def _extras(self) -> None:
        """What most scenes can have."""
        plan, sample = self.plan, self.sample
        if sample.chance(0.4) and not (self.is_310p and plan.queries > 1):
            self._whole_mask()
        if sample.chance(0.25) and not self.is_310p and not plan.list_sizes:
            shape = (sample.choice(plan.batch, 1), plan.heads, plan.queries, plan.reach)
            plan.give("pseShift", shape, "BF16" if plan.dtype == "BF16" else "FLOAT16")
        plan.has_lse = sample.chance(0.4)
        plan.others["innerPrecise"] = sample.integer(0, 1 if plan.queries == 1 else 3)

    def _output_scales(self) -> None:
        plan, sample = self.plan, self.sample
        plan.out_dtype, plan.width, plan.has_lse = "INT8", sample.choice(64, 128), False
        shape = sample.choice((1,), (plan.heads * plan.width,) if plan.layout == "BSH" else (plan.heads, plan.width))
        dtype = sample.choice("FLOAT", "BF16") if plan.dtype == "BF16" and self.has("sparseMode") else "FLOAT"
        for name in ("quantScale2", "quantOffset2")[: sample.integer(1, 2)]:
            plan.give(name, shape, dtype)

    def _scale_shape(self, mode: int) -> tuple[int, ...]:
        plan = self.plan
        batch, heads, width = plan.batch, plan.key_heads, plan.width
        lead = (1,) if plan.queries == 1 else ()
        by_channel = {"BNSD": (heads, 1, width), "BSND": (heads, width), "BSH": (heads * width,)}[plan.layout]
        return (
            (*lead, *by_channel),
            (*lead, batch, plan.reach),
            (heads,),
            (batch, heads, plan.reach),
            (plan.blocks, plan.block_size),
            (plan.blocks, heads, plan.block_size),
            (1, batch, heads, plan.reach, width // scenes.GROUP_WIDTH),
        )[mode]

    def _own_scales(self, modes: tuple[int, int]) -> None:
        plan = self.plan
        has_offsets = "INT" in plan.key_dtype and self.sample.chance()
        is_per_tensor = modes == (0, 0) and plan.key_dtype == "INT8" and plan.queries == 1 and self.sample.chance(0.3)
        for side, mode in zip(("key", "value"), modes, strict=True):
            dtype = plan.dtype if mode in (0, 2) else "FLOAT8_E8M0" if mode == scenes.PER_GROUP else "FLOAT"
            plan.others[f"{side}AntiquantMode"] = mode
            for part in ("Scale", "Offset")[: 1 + has_offsets]:
                plan.give(f"{side}Antiquant{part}", (1,) if is_per_tensor else self._scale_shape(mode), dtype)

    def prompt(self) -> None:
        plan = self.plan
        plan.layout = self._layout(*_PLAIN_LAYOUTS, "BNSD_BSND", "BSH_BNSD", "BSND_BNSD")
        if plan.layout.endswith("_BNSD"):
            plan.width = self.sample.choice(64, 128)
        if self.is_310p and self.sample.chance():
            plan.queries = plan.keys = 128
            self._whole_mask()
        self._ragged(0.4)
        self._extras()

    def causal(self) -> None:
        plan = self.plan
        if self.is_recent and self.sample.chance(0.25):  # the prompt of MLA
            plan.width, plan.rope_dtype = 128, plan.dtype
        self._ragged(0.4)
        plan.has_lse = self.sample.chance()
        self._compressed(masks.RIGHT_DOWN, masks.LEFT_UP, masks.BAND)

    def decoding(self) -> None:
        self.plan.queries = 1
        self._ragged(0.6)
        self._extras()

    def paged_decoding(self) -> None:
        self.plan.queries = 1
        self._paged(16, 32, 128)
        self._extras()

    def paged_prompt(self) -> None:
        self.plan.width = self.sample.choice(64, 128)
        self._paged(*((16, 128) if self.is_recent else (128,)))
        self._extras()

    def listed(self) -> None:
        plan = self.plan
        plan.queries = self.sample.choice(1, plan.queries) if self.has("sparseMode") else 1
        plan.batch += 1
        plan.list_sizes = self._lengths(plan.keys)
        plan.has_lse = self.sample.chance()

    def left_padded(self) -> None:
        plan = self.plan
        plan.queries = self.sample.choice(1, plan.queries) if self.has("queryPaddingSize") else 1
        self._ragged()
        plan.keys += self.sample.integer(1, 8)
        plan.give("kvPaddingSize", (1,), "INT64")
        if plan.query_lengths:
            plan.queries += self.sample.integer(1, 4)
            plan.give("queryPaddingSize", (1,), "INT64")
        self._extras()

    def prefixed(self) -> None:
        plan = self.plan
        plan.queries, plan.prefix = self.sample.choice(1, plan.queries), self.sample.integer(2, 40)
        if self.sample.chance():
            plan.others["actualSharedPrefixLen"] = (self.sample.integer(1, plan.prefix),)
        self._ragged(0.5)
        self._extras()

    def packed(self) -> None:
        """Sequences of several lengths, one after another."""
        plan, sample = self.plan, self.sample
        plan.layout, plan.width = self._layout("TND", "TND", "NTD", "NTD_TND"), 128
        plan.width, plan.value_width = sample.choice((128, 128), (192, 128), *([(64, 64)] if self.is_recent else []))
        if not self.terms.has_lists:
            plan.heads = plan.key_heads = 8
            plan.width, plan.value_width = 192, sample.choice(128, 192)
        if not self.terms.has_lists or (plan.layout == "NTD_TND" and not self.is_recent):
            plan.dtype = "BF16"
        if self.has("queryRope") and plan.layout == "TND" and plan.width == plan.value_width and sample.chance():
            self._paged(16, 128)
        else:
            self._ragged()
            plan.rope_dtype = plan.dtype if self.has("queryRope") and plan.width == 128 and sample.chance(0.3) else ""
        if sample.chance(0.4):
            self._compressed(masks.RIGHT_DOWN, *([masks.BAND] if self.is_recent and plan.width < 192 else []))
        plan.has_lse = plan.layout == "TND" and sample.chance()

    def latent(self) -> None:
        """MLA decoding: all heads share one cache of 512 values and 64 of rope for each token."""
        plan, sample = self.plan, self.sample
        plan.layout = self._layout("BSND", "BSH", "BNSD", "TND", "TND_NTD", "BSND_NBSD", "BNSD_NBSD", "BSH_NBSD")
        plan.heads = sample.choice(32, 64, 128) if sample.is_large else sample.choice(4, 8) if self.is_recent else 32
        plan.key_heads, plan.width, plan.rope_dtype = 1, scenes.LATENT_WIDTH, plan.rope_dtype or plan.dtype
        plan.others.pop("numKeyValueHeads", None)
        plan.batch, plan.queries = min(plan.batch, 2), sample.choice(1, 1, 2, 3)
        if "NBSD" in plan.layout and not self.is_recent:
            plan.queries = 2
        if self.is_recent and not plan.key_dtype and sample.chance(0.3):
            self._ragged()
        else:
            self._paged(*((128,) if plan.key_dtype else (16, 128)))
        if not plan.is_packed:
            plan.query_lengths = None
        if plan.queries > 1:
            self._compressed(masks.RIGHT_DOWN)

    def quantized_latent(self) -> None:
        plan = self.plan
        plan.dtype = plan.key_dtype = self.sample.choice("INT8", *(["FLOAT8_E4M3FN"] if self.is_a5 else []))
        plan.rope_dtype = plan.out_dtype = "BF16"
        self.latent()
        plan.layout, plan.cache = plan.layout.replace("BNSD", "BSND"), "NZ"
        tokens = (sum(plan.query_lengths or ()),) if plan.is_packed else (plan.batch, plan.queries)
        plan.give("dequantScaleQuery", (*tokens, plan.heads), "FLOAT")
        plan.give("keyAntiquantScale", (1,), "FLOAT")
        plan.give("valueAntiquantScale", (1,), "FLOAT")
        plan.others["queryQuantMode"] = scenes.PER_TOKEN_AND_HEAD

    def float8(self) -> None:
        plan = self.plan
        plan.out_dtype, plan.dtype, plan.layout, plan.width = plan.dtype, "FLOAT8_E4M3FN", "NTD_TND", 128
        self._paged(128)
        plan.cache = "BNSD"
        plan.give("dequantScaleQuery", (plan.heads, sum(plan.query_lengths or ())), "FLOAT")
        plan.give("keyAntiquantScale", (plan.blocks, plan.key_heads, plan.block_size), "FLOAT")
        plan.give("valueAntiquantScale", (plan.key_heads,), "FLOAT")
        plan.give("quantScale1", (1,), "FLOAT")
        plan.others |= {"queryQuantMode": 3, "keyAntiquantMode": 3, "valueAntiquantMode": 2}

    def int8(self) -> None:
        plan = self.plan
        plan.dtype, plan.out_dtype, plan.width = "INT8", "FLOAT16", self.sample.choice(64, 128, 32)
        words = self.sample.choice("FLOAT", "UINT64")
        for name, dtype in (("deqScale1", words), ("quantScale1", "FLOAT"), ("deqScale2", words)):
            plan.give(name, (1,), dtype)
        if self.sample.chance():
            self._output_scales()
        self._ragged(0.4)

    def quantized_output(self) -> None:
        plan = self.plan
        if self.terms.has_lists:
            plan.queries = self.sample.choice(1, plan.queries) if self.has("sparseMode") else 1
        self._output_scales()
        if self.is_a5:
            plan.out_dtype = self.sample.choice("INT8", "FLOAT8_E4M3FN", "HIFLOAT8")
        self._ragged(0.4)

    def shared_scales(self) -> None:
        plan, sample = self.plan, self.sample
        plan.key_dtype, plan.width, queries, plan.queries = "INT8", sample.choice(64, 128, 32), plan.queries, 1
        self._paged(32, 128) if sample.chance(0.4) else self._ragged(0.5)
        mode = plan.others["antiquantMode"] = sample.integer(0, self.has("antiquantMode"))
        shape = (2,) if mode == 0 and sample.chance(0.3) else (2, *self._scale_shape(mode)[1:])
        if self.has("antiquantMode") and mode == 0 and not plan.cache and sample.chance():
            plan.queries, plan.dtype = queries, "FLOAT16"
        for name in ("antiquantScale", "antiquantOffset")[: sample.integer(1, 2)]:
            plan.give(name, shape, "FLOAT" if mode else plan.dtype)
        self._extras()

    def own_scales(self) -> None:
        plan, sample = self.plan, self.sample
        plan.key_dtype, plan.width = sample.choice("INT8", *list(_BY_KEY_DTYPE)[: None if self.is_a5 else 3]), 64
        modes = sample.choice(*_BY_KEY_DTYPE[plan.key_dtype])
        if plan.key_dtype == "INT8" and modes in ((0, 0), (1, 1)) and sample.chance(0.4):
            plan.dtype, plan.queries = "BF16", min(plan.queries, 16)
            self._own_scales(modes)
            return
        plan.queries, plan.dtype = 1, "FLOAT16" if modes == (0, 1) else plan.dtype
        is_paged = modes[0] in (4, 5) or (plan.key_dtype == "INT8" and sample.chance(0.3))
        self._paged(32, 128) if is_paged else self._ragged(0.5)
        if modes == (0, 0) and plan.key_dtype == "INT8" and not is_paged and sample.chance():
            plan.prefix = sample.integer(1, 20)
        self._own_scales(modes)
        self._extras()

    def blocked_scales(self) -> None:
        """An INT8 cache in the layout NZ."""
        plan, sample = self.plan, self.sample
        plan.dtype, plan.key_dtype, plan.width, plan.queries = "BF16", "INT8", 128, sample.choice(1, 1, 3)
        self._paged(128)
        plan.cache, plan.query_lengths, mode = "NZ", None, sample.integer(0, 1)
        plan.others |= {"innerPrecise": 1, "keyAntiquantMode": mode, "valueAntiquantMode": mode}
        for name in ("keyAntiquantScale", "valueAntiquantScale"):
            plan.give(name, self._scale_shape(mode)[plan.queries == 1 :], "FLOAT" if mode else "BF16")
        if plan.queries > 1:
            self._compressed(masks.RIGHT_DOWN)

    def sink(self) -> None:
        plan = self.plan
        plan.layout, plan.width, plan.has_lse = self._layout("TND", *_PLAIN_LAYOUTS), self.sample.choice(64, 128), True
        self._ragged()
        plan.give("learnableSink", (plan.heads,), plan.dtype)

    def tree(self) -> None:
        plan = self.plan
        plan.layout, plan.width = self._layout("TND", *_PLAIN_LAYOUTS), 128
        self._paged(128)
        if plan.is_packed:
            plan.give("attenMask", (sum(length**2 for length in plan.query_lengths or ()),), "INT8")
        else:
            plan.query_lengths, plan.key_lengths = None, self._lengths(plan.keys, [plan.queries] * plan.batch)
            plan.give("attenMask", (plan.batch, plan.queries, plan.queries), "INT8")
        plan.others["sparseMode"] = masks.TREE


SceneMaker = Callable[[SceneSampler], None]
_ON_310P = (SceneSampler.prompt, SceneSampler.decoding, SceneSampler.paged_decoding, SceneSampler.listed)


def sample_call(sample: Sample, terms: InferenceTerms, makers: Sequence[SceneMaker]) -> dict[str, Any]:
    make = sample.choice(*(each for each in makers if sample.soc != "310P" or each in _ON_310P))
    sampler = SceneSampler(sample, terms)
    make(sampler)
    return sampler.plan.arguments(terms.has_lists)
