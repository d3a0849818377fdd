"""The rules of the scales and offsets that the inference forms of attention take."""

from collections.abc import Iterator

from aclprobe.operators.families.attention._inference_rules import (
    HALVES,
    KEY_HEADS,
    InferenceTerms,
    either,
    reaching_the_keys,
)


def of_output_scales(terms: InferenceTerms) -> Iterator[str]:
    if terms.given("quantScale2"):
        yield f"(quantScale2 is None) == (attentionOut.dtype in {HALVES})"
        yield "quantScale2.numel in (1, attentionOut.shape[-1] * (1 if inputLayout == 'BSH' else numHeads))"
        yield "quantOffset2 is None or quantScale2 is not None and quantOffset2.shape == quantScale2.shape"


def of_shared_scales(terms: InferenceTerms) -> Iterator[str]:
    """antiquantScale holds the scales of the keys, and then those of the values."""
    if not terms.given("antiquantScale"):
        return
    unless, per_channel = (
        terms.given("keyAntiquantScale"),
        f"antiquantScale.numel in (2, 2 * {KEY_HEADS} * ({terms.width}))",
    )
    yield either(
        "antiquantOffset is None", "antiquantScale is not None and antiquantOffset.shape == antiquantScale.shape"
    )
    yield f"{terms.key}.dtype == query.dtype or {terms.value}.shape == {terms.key}.shape"
    if not terms.given("antiquantMode"):
        yield f"antiquantScale.shape[0] == 2 and {per_channel}"
        return
    by_token = f"antiquantMode == 1 and {terms.query_tokens} == 1"
    yield either(unless, by_token, f"antiquantScale.shape[0] == 2 and {per_channel}")
    yield either(unless, f"not ({by_token})", "antiquantScale.shape[:-1] == (2, query.shape[0])")
    yield either("antiquantScale is None", unless, f"{terms.query_tokens} != 1", "antiquantMode in (0, 1)")
    yield from reaching_the_keys(terms, "antiquantScale.shape[-1]", either(unless, f"not ({by_token})"))


def of_own_scales(terms: InferenceTerms) -> Iterator[str]:
    if not terms.given("keyAntiquantScale"):
        return
    yield "(keyAntiquantScale is None) == (valueAntiquantScale is None)"
    yield "(keyAntiquantOffset is None) == (valueAntiquantOffset is None)"
    yield " and ".join(f"{side}AntiquantOffset.shape == {side}AntiquantScale.shape" for side in ("key", "value"))
    unless, batch = f"query.dtype not in {HALVES}", terms.batch
    is_mixed = "keyAntiquantMode == 0 and valueAntiquantMode == 1"
    alike = "valueAntiquantScale.shape == keyAntiquantScale.shape and valueAntiquantMode == keyAntiquantMode"
    yield either(unless, is_mixed, alike)
    yield either(
        unless,
        "keyAntiquantScale is None",
        f"0 <= keyAntiquantMode <= 6 and (keyAntiquantMode not in (4, 5) or {terms.paged})",
    )
    around_tokens = "keyAntiquantScale.shape[:3] + keyAntiquantScale.shape[4:]"
    for modes, rule in (
        ("keyAntiquantMode != 0", f"keyAntiquantScale.numel in (1, {KEY_HEADS} * ({terms.width}))"),
        ("valueAntiquantMode != 1", f"valueAntiquantScale.shape[:-1] in (({batch},), (1, {batch}))"),
        ("keyAntiquantMode != 2", f"keyAntiquantScale.shape == ({KEY_HEADS},)"),
        ("keyAntiquantMode != 3", f"keyAntiquantScale.shape[:-1] == ({batch}, {KEY_HEADS})"),
        ("keyAntiquantMode != 4", "keyAntiquantScale.shape == (key[0].shape[0], blockSize)"),
        ("keyAntiquantMode != 5", f"keyAntiquantScale.shape == (key[0].shape[0], {KEY_HEADS}, blockSize)"),
        (
            "keyAntiquantMode != 6",
            f"{around_tokens} == (1, {batch}, {KEY_HEADS}, {terms.width} / 32)",
        ),
    ):
        yield either(modes, unless, rule)
    size = "valueAntiquantScale.shape[-2 if valueAntiquantMode == 6 else -1]"
    yield from reaching_the_keys(terms, size, either("valueAntiquantMode not in (1, 3, 6)", unless))


def of_query_scales(terms: InferenceTerms) -> Iterator[str]:
    """One scale for each token and head. MX scales, which are FLOAT8_E8M0, have other shapes."""
    if not terms.given("dequantScaleQuery"):
        return
    unless = "dequantScaleQuery is None or dequantScaleQuery.dtype != FLOAT"
    yield f"{unless} or dequantScaleQuery.shape == query.shape[:-1] + ((numHeads,) if {terms.layout_is('BSH')} else ())"
    shapes = f"((1,), (1,)) if queryRope is not None else ((key[0].shape[0], {KEY_HEADS}, blockSize), ({KEY_HEADS},))"
    yield f"{unless} or (keyAntiquantScale.shape, valueAntiquantScale.shape) == ({shapes})"


def usual_scales(terms: InferenceTerms) -> Iterator[str]:
    """The pages do not say whether scales that nothing needs are ignored or refused."""

    def are_absent(*names: str) -> str:
        return " and ".join(f"{name} is None" for name in names if name in terms.names)

    if of_keys := are_absent("antiquantScale", "keyAntiquantScale"):
        yield f"query.dtype not in {HALVES} or ({of_keys}) == (key[0].dtype == query.dtype)"
    if of_products := are_absent("deqScale1", "quantScale1", "deqScale2", "dequantScaleQuery"):
        yield f"query.dtype not in {HALVES} or {of_products}"


SCALE_TOPICS = (of_output_scales, of_shared_scales, of_own_scales, of_query_scales)
