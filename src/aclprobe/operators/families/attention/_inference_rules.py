"""The rules that give a call of an inference form of attention its meaning. A version gets those of its parameters."""

from collections.abc import Iterator, Sequence

from aclprobe.operators.families.common.attention_layouts import input_layout, output_layout
from aclprobe.operators.families.common.attention_rules import Axes, are_ends, are_lengths, by_layout, is_among
from aclprobe.operators.signature import parse_signature

KEY_HEADS = "(numKeyValueHeads or numHeads)"
HALVES = "(FLOAT16, BF16)"


def either(*conditions: str) -> str:
    """An empty condition is one that is never true in this version."""
    return " or ".join(filter(None, conditions))


class InferenceTerms:
    """The expressions that the rules of one version share."""

    def __init__(self, signature: str, layouts: Sequence[str]) -> None:
        kinds = {param.name: param.kind for param in parse_signature(signature)}
        self.names, self.layouts = frozenset(kinds), layouts
        self.input_layouts = tuple(dict.fromkeys(map(input_layout, layouts)))
        self.has_lists = kinds["key"] == "tensor_list"
        self.key, self.value = ("key[0]", "value[0]") if self.has_lists else ("key", "value")
        self.paged, self.not_paged = self.given("blockTable"), "blockTable is None"
        self.packed, self.not_packed = self.layout_is("TND", "NTD"), self.layout_is("TND", "NTD", negated=True)
        self.batch = (
            f"(len(actualSeqLengths) if {self.packed} else query.shape[0])" if self.packed else "query.shape[0]"
        )
        self.token_axis = f"2 if {self.layout_is('BNSD')} else 1"  # in a layout without T
        self.query_tokens = f"query.shape[{self.token_axis}]"
        self.width = f"query.shape[-1] // (numHeads if {self.layout_is('BSH')} else 1)"
        self.packing = f" * (8 if {self.key}.dtype == INT32 else 1)" if "keyAntiquantScale" in kinds else ""
        self.longest_paged = f"max(actualSeqLengthsKv[:{self.batch}])"
        self.has_joined_heads = self.layout_is("BSH")  # of the keys
        if self.paged:
            self.has_joined_heads = f"key[0].rank == 3 if {self.paged} else {self.has_joined_heads}"
        self.one_query = f"{self.query_tokens} == 1"
        if self.packed:
            self.one_query = f"{self.not_packed} and {self.one_query}"

    def given(self, name: str) -> str:
        return f"{name} is not None" if name in self.names else ""

    def layout_is(self, *wanted: str, negated: bool = False) -> str:
        """Whether the inputs have one of these layouts, whose names are equally long."""
        present = tuple(layout for layout in wanted if layout in self.input_layouts)
        if not present:
            return ""
        has_pairs = any("_" in layout and input_layout(layout) in present for layout in self.layouts)
        name = f"inputLayout[:{len(present[0])}]" if has_pairs else "inputLayout"
        if len(present) == 1:
            return f"{name} {'!=' if negated else '=='} {present[0]!r}"
        return f"{name} {'not in' if negated else 'in'} {present!r}"

    def axis_of(self, letter: str) -> str:
        """The position of N or of T, in those layouts that have it."""
        places: dict[int, list[str]] = {}
        for layout in self.input_layouts:
            if letter in layout:
                places.setdefault(layout.index(letter), []).append(layout)
        *others, last = sorted(places, key=lambda place: len(places[place]))
        tests = {place: either(*map(self.layout_is, places[place])) for place in others}
        return "".join(f"{place} if {test} else " for place, test in tests.items()) + str(last)

    def each_key(self, condition: str) -> str:
        """`condition` has {k} for a key, and may have {v} for its value."""
        if not self.has_lists:
            return condition.format(k="key", v="value")
        loop = "k, v in zip(key, value)" if "{v}" in condition else "k in key"
        return f"all({condition.format(k='k', v='v')} for {loop})"


def of_layout(terms: InferenceTerms) -> Iterator[str]:
    yield is_among("inputLayout", terms.layouts)


def of_head_counts(_: InferenceTerms) -> Iterator[str]:
    yield "numHeads >= 1"
    yield "numKeyValueHeads >= 0"
    yield "numKeyValueHeads == 0 or numHeads % numKeyValueHeads == 0"


def of_query(terms: InferenceTerms) -> Iterator[str]:
    yield f"query.rank == (4 if {terms.layout_is('BNSD', 'BSND')} else 3)"
    yield f"{terms.layout_is('BSH', negated=True)} or query.shape[2] % numHeads == 0"
    yield f"{terms.layout_is('BSH')} or query.shape[{terms.axis_of('N')}] == numHeads"


def of_lists(terms: InferenceTerms) -> Iterator[str]:
    if terms.has_lists:
        yield "len(value) == len(key)"
        yield "len(key) in (1, query.shape[0])"
        if terms.paged:
            yield f"{terms.not_paged} or len(key) == 1"
        if terms.packed:
            yield f"{terms.not_packed} or len(key) == 1"


def of_keys(terms: InferenceTerms) -> Iterator[str]:
    batch = "(query.shape[0] if len(key) == 1 else 1)" if terms.has_lists else "query.shape[0]"
    is_joined, last = terms.layout_is("BSH"), f"{{k}}.shape[-1]{terms.packing}"
    yield either(terms.paged, terms.each_key("{k}.rank == query.rank"))
    yield either(terms.paged, terms.packed, terms.each_key(f"{{k}}.shape[0] == {batch}"))
    yield either(terms.paged, is_joined, terms.each_key(f"{{k}}.shape[{terms.axis_of('N')}] == {KEY_HEADS}"))
    yield either(terms.paged, is_joined, terms.each_key(f"{last} == query.shape[-1]"))
    hidden_size = f"{last} * numHeads == query.shape[-1] * {KEY_HEADS}"
    yield either(terms.paged, terms.layout_is("BSH", negated=True), terms.each_key(hidden_size))


def of_values(terms: InferenceTerms) -> Iterator[str]:
    """They may differ from the keys in the width of a head."""
    is_blocked = f"{terms.key}.rank == 5" if terms.paged else ""
    yield either(is_blocked, terms.each_key("{v}.shape[:-1] == {k}.shape[:-1]"))
    yield f"not ({terms.has_joined_heads}) or {terms.value}.shape[-1] % {KEY_HEADS} == 0"
    if terms.has_lists:
        yield "same(v.shape[-1] for v in value)"
    if terms.paged:
        yield "key[0].rank != 5 or value[0].shape[:2] + value[0].shape[3:] == key[0].shape[:2] + key[0].shape[3:]"


def of_dtypes(terms: InferenceTerms) -> Iterator[str]:
    key = terms.key
    yield terms.each_key(f"{{v}}.dtype == {{k}}.dtype == {key}.dtype" if terms.has_lists else "{v}.dtype == {k}.dtype")
    may_differ = f"query.dtype in {HALVES} and {key}.dtype not in {HALVES}" if terms.given("antiquantScale") else ""
    yield either(f"{key}.dtype == query.dtype", may_differ)
    is_quantized = f"query.dtype not in {HALVES}" if terms.given("deqScale1") else ""
    yield either("attentionOut.dtype == query.dtype", terms.given("quantScale2"), is_quantized)


def of_query_lengths(terms: InferenceTerms) -> Iterator[str]:
    if terms.given("actualSeqLengths"):
        is_ignored = f"{terms.query_tokens} == 1" if terms.has_lists else ""
        for rule in are_lengths("actualSeqLengths", "query.shape[0]", terms.query_tokens):
            yield either(terms.packed, is_ignored, rule)


def of_key_lengths(terms: InferenceTerms) -> Iterator[str]:
    if terms.given("actualSeqLengthsKv"):
        longest = f"key.shape[{terms.token_axis}]"
        if terms.has_lists:
            longest = f"max(k.shape[{terms.token_axis}] for k in key)"
        count, bounds = are_lengths("actualSeqLengthsKv", "query.shape[0]", longest)
        yield either(terms.packed, count)
        yield either(terms.packed, terms.paged, bounds)
    if terms.has_lists:
        lengths = "full(len(key), actualSeqLengthsKv[0]) if len(actualSeqLengthsKv) == 1 else actualSeqLengthsKv"
        yield f"len(key) == 1 or all(n <= k.shape[{terms.token_axis}] for n, k in zip({lengths}, key))"


def of_ends(terms: InferenceTerms) -> Iterator[str]:
    """In a layout with T the lengths are cumulative, except those of a paged cache. Tokens may be left over."""
    if not terms.packed:
        return
    yield f"{terms.not_packed} or actualSeqLengths is not None and actualSeqLengthsKv is not None"
    yield f"{terms.not_packed} or len(actualSeqLengthsKv) == len(actualSeqLengths)"
    for name, tensor, unless in (("actualSeqLengths", "query", ""), ("actualSeqLengthsKv", terms.key, terms.paged)):
        *rules, _ = are_ends(name, "")
        rules.append(f"{name}[-1] <= {tensor}.shape[{terms.axis_of('T')}]")
        yield either(terms.not_packed, unless, " and ".join(rules))


def of_pages(terms: InferenceTerms) -> Iterator[str]:
    if not terms.paged:
        return
    width, last = terms.width, f"key[0].shape[-1]{terms.packing}"
    for rule in (
        "actualSeqLengthsKv is not None and len(actualSeqLengthsKv) >= 1",
        "all(n >= 0 for n in actualSeqLengthsKv)",
        "blockSize >= 1",
        "blockTable.rank == 2",
        f"blockTable.shape[0] == {terms.batch}",
        f"blockTable.shape[1] * blockSize >= {terms.longest_paged}",
        "3 <= key[0].rank <= 5 and key[0].shape[-2] == blockSize",
        f"key[0].rank == 3 or key[0].shape[1] == {KEY_HEADS}",
        f"{last} * (key[0].shape[2] if key[0].rank == 5 else 1) == {width} * ({KEY_HEADS} if key[0].rank == 3 else 1)",
    ):
        yield f"{terms.not_paged} or {rule}"


def reaching_the_keys(terms: InferenceTerms, size: str, unless: str = "") -> Iterator[str]:
    """Rules for the axis of a mask, a bias or a scale that runs along the keys."""
    axis = terms.token_axis
    yield either(unless, terms.packed, terms.paged, terms.each_key(f"{size} >= {{k}}.shape[{axis}]"))
    if terms.paged:
        yield either(unless, terms.not_paged, f"{size} >= {terms.longest_paged}")
    if terms.given("keySharedPrefix"):
        prefix = f"(actualSharedPrefixLen[0] if actualSharedPrefixLen else keySharedPrefix.shape[{axis}])"
        yield either(unless, "keySharedPrefix is None", f"{size} >= key[0].shape[{axis}] + {prefix}")


def of_bias(terms: InferenceTerms) -> Iterator[str]:
    if terms.given("pseShift"):
        yield f"pseShift.rank == 4 and pseShift.shape[0] in (1, {terms.batch}) and pseShift.shape[1] == numHeads"
        yield either(terms.packed, "pseShift.shape[2] == 1", f"pseShift.shape[2] >= {terms.query_tokens}")
        yield from reaching_the_keys(terms, "pseShift.shape[-1]")


def of_whole_mask(terms: InferenceTerms) -> Iterator[str]:
    unless = "sparseMode > 1" if terms.given("sparseMode") else ""
    batch = f"attenMask.rank == 2 or attenMask.shape[0] in (1, {terms.batch})"
    yield either(unless, f"2 <= attenMask.rank <= 4 and ({batch})")
    yield either(unless, "attenMask.rank != 4", "attenMask.shape[1] in (1, numHeads)")
    yield either(unless, terms.packed, f"attenMask.shape[-2] >= {terms.query_tokens}")
    yield from reaching_the_keys(terms, "attenMask.shape[-1]", unless)


def of_sparse_modes(terms: InferenceTerms) -> Iterator[str]:
    if not terms.given("sparseMode"):
        return
    is_ignored = terms.one_query if terms.has_lists else ""
    if terms.given("queryRope"):
        is_ignored += " and queryRope is None"
    yield either(is_ignored, f"sparseMode in (0, 1, 2, 3, 4{', 9' if terms.given('learnableSink') else ''})")
    yield either("sparseMode == 0", is_ignored, "attenMask is not None")
    shapes = "((2048, 2048), (1, 2048, 2048), (1, 1, 2048, 2048))"
    yield either("sparseMode not in (2, 3, 4)", is_ignored, f"attenMask.shape in {shapes}")


def of_trees(terms: InferenceTerms) -> Iterator[str]:
    if not terms.given("learnableSink"):
        return
    ends, tokens = "zip((0,) + actualSeqLengths, actualSeqLengths)", terms.query_tokens
    squares = f"(sum((b - a) * (b - a) for a, b in {ends}),)"
    shape = f"{squares} if {terms.packed} else (query.shape[0], {tokens}, {tokens})"
    yield f"sparseMode != 9 or attenMask.shape == ({shape})"


def of_prefix(terms: InferenceTerms) -> Iterator[str]:
    if not terms.given("keySharedPrefix"):
        return
    axis = terms.token_axis
    heads_first = "(1, key[0].shape[1], keySharedPrefix.shape[2], key[0].shape[3])"
    like_key = f"({heads_first} if {terms.layout_is('BNSD')} else (1, keySharedPrefix.shape[1]) + key[0].shape[2:])"
    yield "(keySharedPrefix is None) == (valueSharedPrefix is None)"
    yield f"keySharedPrefix is None or {terms.not_paged} and {terms.not_packed}"
    yield f"keySharedPrefix.shape == {like_key}"
    yield "valueSharedPrefix.shape == keySharedPrefix.shape[:-1] + value[0].shape[-1:]"
    yield "keySharedPrefix.dtype == valueSharedPrefix.dtype == key[0].dtype"
    length = f"len(actualSharedPrefixLen) <= 1 and 0 <= actualSharedPrefixLen[0] <= keySharedPrefix.shape[{axis}]"
    yield f"keySharedPrefix is None or {length}"


def of_rope(terms: InferenceTerms) -> Iterator[str]:
    if not terms.given("queryRope"):
        return
    is_joined = terms.layout_is("BSH")
    yield "(queryRope is None) == (keyRope is None)"
    yield f"queryRope.shape == query.shape[:-1] + (64 * (numHeads if {is_joined} else 1),)"
    last = f"64 * ({KEY_HEADS} if ({terms.has_joined_heads}) else 1)"
    yield f"key[0].rank == 5 or keyRope.shape == (len(key) * key[0].shape[0],) + key[0].shape[1:-1] + ({last},)"
    yield "key[0].rank != 5 or keyRope.shape == key[0].shape[:2] + (4, blockSize, 16)"
    yield "keyRope is None or same(k.shape for k in key)"
    yield "keyRope is None or keySharedPrefix is None"


def of_other_outputs(terms: InferenceTerms) -> Iterator[str]:
    if terms.given("softmaxLseFlag"):
        shape = f"(query.shape[0], numHeads, {terms.query_tokens}, 1)"
        if terms.packed:
            shape = f"((query.shape[{terms.axis_of('T')}], numHeads, 1) if {terms.packed} else {shape})"
        yield "not softmaxLseFlag or softmaxLse is not None"
        yield f"not softmaxLseFlag or softmaxLse.shape == {shape}"
    if terms.given("learnableSink"):
        yield "learnableSink.shape == (numHeads,)"


def output_shape(terms: InferenceTerms) -> str:
    """The last axis is to the query's as the values are to the keys."""

    def leading(layout: str) -> str:
        if "_" not in layout:
            return "query.shape[:-1]"
        return Axes("query", input_layout(layout), "numHeads").shape(output_layout(layout)[:-1])

    last = f"query.shape[-1] * ({terms.value}.numel or 1) // ({terms.key}.numel or 1)"
    if splitting := [layout for layout in terms.layouts if layout.startswith("BSH_")]:
        last += f" // (numHeads if {is_among('inputLayout', splitting)} else 1)"
    layouts = sorted(terms.layouts, key=lambda layout: "_" not in layout)
    return f"{by_layout('inputLayout', layouts, leading)} + ({last},)"


TOPICS = (
    *(of_layout, of_head_counts, of_query, of_lists, of_keys, of_values, of_dtypes),
    *(of_query_lengths, of_key_lengths, of_ends, of_pages, of_bias, of_whole_mask, of_sparse_modes, of_trees),
    *(of_prefix, of_rope, of_other_outputs),
)
