"""Defines one version of FusedInferAttentionScore, PromptFlashAttention or IncreFlashAttention."""

from collections.abc import Sequence
from functools import partial

from aclprobe.operators import data, op
from aclprobe.operators.families.attention._inference_data import MAKERS
from aclprobe.operators.families.attention._inference_rules import TOPICS, InferenceTerms, output_shape
from aclprobe.operators.families.attention._inference_samples import SceneMaker, sample_call
from aclprobe.operators.families.attention._inference_scale_rules import SCALE_TOPICS, usual_scales
from aclprobe.operators.families.attention._inference_scene import InferenceScene
from aclprobe.operators.families.attention._inference_values import attend, is_computed
from aclprobe.operators.families.common.attention import FLASH

# All versions use the same names for the same things. `reserved` is a pseShift that a version does not read.
PRODUCT_SCALES = "deqScale1? quantScale1? deqScale2? quantScale2? quantOffset2?"
LAYOUTS = ("BSH", "BSND", "BNSD")


def define(name: str, signature: str, layouts: Sequence[str], scenes: Sequence[SceneMaker]) -> None:
    terms = InferenceTerms(signature, layouts)
    op(
        name,
        signature,
        attend,
        by_name=True,
        rules=[rule for topic in (*TOPICS, *SCALE_TOPICS) for rule in topic(terms)],
        shapes={"attentionOut": output_shape(terms)},
        usual=list(usual_scales(terms)),
        computes=is_computed,
        work=lambda call: InferenceScene(call).work,
        samples=partial(sample_call, terms=terms, makers=scenes),
        data={each: maker for each, maker in MAKERS.items() if each in terms.names},
        styles=data.SMALL,
        tolerance=FLASH,
    )
