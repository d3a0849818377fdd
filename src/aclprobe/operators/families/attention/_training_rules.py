"""The rules of FlashAttentionScore and its gradient, for a version with some of the parameters and layouts."""

from collections.abc import Callable, Sequence

from aclprobe.operators.families.attention._training_scene import ALIBI_ROWS, COPIES, SAME_AS_INPUT
from aclprobe.operators.families.common.attention_masks import COMPRESSED_SIZE
from aclprobe.operators.families.common.attention_rules import Axes, by_layout, in_each_layout, is_among

PREFIX_MASK_SHAPE = (COMPRESSED_SIZE * 3 // 2, COMPRESSED_SIZE)


def _lengths(ends: str) -> str:
    return f"b - a for a, b in zip((0,) + {ends}[:-1], {ends})"


_QUERY_LENGTHS, _KEY_LENGTHS = _lengths("query_ends"), _lengths("key_ends")
# A sequence has the queries from a to b and the keys from c to d. One without queries is left out.
_EACH_SEQUENCE = "for a, b, c, d in zip((0,) + query_ends[:-1], query_ends, (0,) + key_ends[:-1], key_ends) if b > a"
_EQUAL_LENGTHS = "query_ends == key_ends"


def _unless(condition: str, rules: Sequence[str]) -> list[str]:
    return [f"{condition} or ({rule})" for rule in rules]


class _Layout:
    """The sizes and the rules of one layout."""

    def __init__(self, layout: str, names: Sequence[str]) -> None:
        self.layout, self.names, self.is_packed = layout, names, layout == "TND"
        self.query = Axes("query", layout, "heads")
        key_heads = "(heads * key.shape[2] // query.shape[2])" if "H" in layout else ""
        self.key, self.value = Axes("key", layout, key_heads), Axes("value", layout, key_heads)
        self.batch = "len(query_ends)" if self.is_packed else self.query.batch
        self.rows = f"max({_QUERY_LENGTHS})" if self.is_packed else self.query.tokens
        self.columns = f"max({_KEY_LENGTHS})" if self.is_packed else self.key.tokens
        self.pairs = (
            f"sum((b - a) * max(d - c, 0) {_EACH_SEQUENCE})"
            if self.is_packed
            else f"{self.batch} * {self.rows} * {self.columns}"
        )
        self.out_shape = f"query.shape[:-1] + ({self.value.width}{' * heads' * ('H' in layout)},)"

    def rules(self) -> list[str]:
        rules = [*self._operands(), *self._statistics(), *self._mask(), *self._pse()]
        rules.append(f"drop_mask is None or 8 * drop_mask.numel >= heads * {self.pairs}")
        if "query_rope" in self.names:
            rules += self._rope()
        return [*rules, *self._sequences()] if self.is_packed else rules

    def _operands(self) -> list[str]:
        rules = [self.query.has_rank, self.key.has_rank, self.query.has_heads]
        if "H" in self.layout:
            rules += [f"key.shape[2] % {self.query.width} == 0", "query.shape[2] % key.shape[2] == 0"]
            rules.append(self.value.has_heads)
        else:
            rules += [f"heads % {self.key.heads} == 0", "key.shape[-1] == query.shape[-1]"]
        return rules if self.is_packed else [*rules, f"{self.key.batch} == {self.query.batch}"]

    def _statistics(self) -> list[str]:
        if not self.is_packed:
            return [f"row_max.shape == ({self.batch}, heads, {self.rows}, {COPIES})"]
        # Several pages give [N, T, 8], where the source has [T, N, 8].
        return [f"row_max.shape in ((query.shape[0], heads, {COPIES}), (heads, query.shape[0], {COPIES}))"]

    def _sequences(self) -> list[str]:
        rules = ["query_ends is not None", "key_ends is not None", "len(key_ends) == len(query_ends)"]
        for ends, tensor in (("query_ends", "query"), ("key_ends", "key")):
            rules += [
                f"len({ends}) >= 1",
                f"all(0 <= end <= {tensor}.shape[0] for end in {ends})",
                f"sum({_lengths(ends)} if b > a) == max({ends})",
            ]
        return rules

    def _mask(self) -> list[str]:
        rules = [
            f"mode not in (0, 1, 5) or mask.shape[-2:] == ({self.rows}, {self.columns})",
            f"mask.rank == 2 or mask.shape[:-2] in ((1, 1), ({self.batch}, 1), ({self.batch}, heads))",
            f"mode != 6 or len(prefix) == {self.batch}",
        ]
        return _unless("mask is None", rules)

    def _pse(self) -> list[str]:
        tables = f"pse.rank == 4 and pse.shape[0] in (1, {self.batch}) and pse.shape[1] == heads"
        tables += f" and pse.shape[3] == {self.columns} and "
        if self.is_packed:
            tables += (
                f"pse.shape[2] == {ALIBI_ROWS} or pse.shape in ((heads * max(key_ends),), (heads * {self.pairs},))"
            )
        else:
            tables += f"pse.shape[2] in (1, {self.rows}, min({self.rows}, {ALIBI_ROWS}))"
        if "pse_type" not in self.names:
            return _unless("pse is None", [tables])
        slopes = f"pse_type < 2 or pse.shape in ((heads,), ({self.batch}, heads))"
        return _unless("pse is None", [f"pse_type >= 2 or ({tables})", slopes])

    def _rope(self) -> list[str]:
        if "H" not in self.layout:
            return ["key_rope.shape[-1] == query_rope.shape[-1]"]
        return [
            "query_rope.shape[2] % heads == 0",
            "key_rope.shape[2] * query.shape[2] == query_rope.shape[2] * key.shape[2]",
        ]

    def usual(self) -> list[str]:
        """What the tiling asks beyond the pages, and what keeps the results defined."""
        is_causal = f"mask is not None and (mode in (2, 3) or mode == 0 and after == 0 and before >= {self.rows})"
        if self.is_packed:
            is_plain_pse, is_square = "pse is None or pse.rank != 4", _EQUAL_LENGTHS
            rules = self._usual_when_packed()
        else:
            is_plain_pse = f"pse is None or pse.rank != 4 or pse.shape[2] in (1, {self.rows})"
            is_square = f"{self.rows} == {self.columns}"
            bands = [
                f"mode != 0 or before > -{self.columns} and after > -{self.rows}",
                f"mode != 4 or before > -{self.rows} and after > -{self.columns}",
                f"mode != 5 or {self.batch} == 1 or mask.rank == 4 and mask.shape[0] > 1",
                f"mode != 5 or len(prefix) == {self.batch}",
            ]
            rules = _unless("mask is None", bands)
        return [*rules, f"{is_plain_pse} or {is_square} and {is_causal}"]

    def _usual_when_packed(self) -> list[str]:
        def has_band(at: int) -> str:
            last, gap = (f"tuple({each} {_EACH_SEQUENCE})[{at}]" for each in ("d - c", "b - a - d + c"))
            return f"before >= {last} and after >= {gap}"

        bands = [
            f"mode != 0 or after >= 0 and all(b - a <= d - c + before {_EACH_SEQUENCE})",
            f"mode != 3 or all(b - a <= d - c {_EACH_SEQUENCE})",
            f"mode != 4 or before >= 0 and all(b - a <= d - c + after {_EACH_SEQUENCE})",
            f"mode != 7 or after <= 0 and all(b - a <= d - c {_EACH_SEQUENCE}) and {has_band(-1)}",
            f"mode != 8 or {has_band(0)}",
        ]
        return [
            "mode != 5",
            "row_max.shape[0] == query.shape[0]",
            "query_ends[-1] in (0, query.shape[0])",
            "key_ends[-1] in (0, key.shape[0])",
            "max(query_ends) > 0 or query.numel == 0",
            f"all(d > c {_EACH_SEQUENCE})",
            *_unless("mask is None", bands),
        ]


class Rules:
    def __init__(self, names: Sequence[str], layouts: Sequence[str]) -> None:
        self._names = names
        self._layouts = {layout: _Layout(layout, names) for layout in layouts}

    def _in_each_layout(self, rules: Callable[[_Layout], list[str]]) -> list[str]:
        if len(self._layouts) == 1:
            return rules(*self._layouts.values())
        return in_each_layout("layout", self._layouts, lambda layout: rules(self._layouts[layout]))

    def _by_layout(self, expression: Callable[[_Layout], str]) -> str:
        return by_layout("layout", self._layouts, lambda layout: expression(self._layouts[layout]))

    def _of_parameters(self, rules: dict[str, list[str]]) -> list[str]:
        return [rule for name, some in rules.items() if name in self._names for rule in some]

    @property
    def shapes(self) -> dict[str, str]:
        if "dy" in self._names:
            return {"dq": "query.shape", "dk": "key.shape", "dv": "value.shape"}
        return {"out": self._by_layout(lambda each: each.out_shape)}

    @property
    def domain(self) -> list[str]:
        most_mode = 8 if "TND" in self._layouts else 6
        masks = [
            f"mode not in (2, 3, 4, 7, 8) or mask.shape[-2:] == ({COMPRESSED_SIZE}, {COMPRESSED_SIZE})",
            f"mode != 6 or mask.shape[-2:] == {PREFIX_MASK_SHAPE}",
            "mode != 6 or prefix is not None",
        ]
        of_parameters = {
            "pse_type": ["0 <= pse_type <= 3"],
            "sink": ["sink.shape == (heads,)"],
            "query_rope": [
                "(query_rope is None) == (key_rope is None)",
                "query_rope.shape[:-1] == query.shape[:-1]",
                "key_rope.shape[:-1] == key.shape[:-1]",
            ],
            "dy": [
                *(f"{name} is not None" for name in ("row_max", "row_sum", "out")),
                f"dy.shape == {self._by_layout(lambda each: each.out_shape)}",
                "out.shape == dy.shape",
            ],
            "dsink": ["sink is None or dsink.shape == sink.shape"],
            "dq_rope": [
                "query_rope is None or dq_rope.shape == query_rope.shape",
                "key_rope is None or dk_rope.shape == key_rope.shape",
            ],
        }
        return [
            is_among("layout", self._layouts),
            "heads >= 1 or query.numel == 0",
            "0 < keep_prob <= 1",
            f"0 <= mode <= {most_mode}",
            "value.shape[:-1] == key.shape[:-1]",
            "row_sum.shape == row_max.shape",
            *self._in_each_layout(_Layout.rules),
            *_unless("mask is None", masks),
            *self._of_parameters(of_parameters),
        ]

    @property
    def usual(self) -> list[str]:
        of_parameters = {
            "pse_type": ["pse is not None or pse_type == 1"],
            "statistics_layout": [
                f"statistics_layout in (None, '') or statistics_layout == {SAME_AS_INPUT!r} and layout == 'TND'"
            ],
            "dy": [f"{name}.dtype == query.dtype" for name in ("dy", "dq", "dk", "dv")],
            "dsink": ["sink is None or dsink is not None"],
            "dq_rope": ["query_rope is None or dq_rope is not None and dk_rope is not None"],
        }
        rules = [
            "padding_mask is None",
            "0 <= inner_precise <= 2",
            "keep_prob < 1 or drop_mask is None",
            "value.shape[-1] <= key.shape[-1]",
            "mask is None or mask.rank == 2 or mode in (0, 1, 5)",
            *self._in_each_layout(_Layout.usual),
            *self._of_parameters(of_parameters),
        ]
        if "seed" in self._names:
            return [*rules, "layout == 'TND' or mode <= 6"]
        rules.append("keep_prob == 1 or drop_mask is not None")
        return [*rules, "query_rope is None or mask is not None"] if "query_rope" in self._names else rules

    @property
    def work(self) -> str:
        return self._by_layout(lambda each: f"{each.batch} * heads * {each.rows} * {each.columns}")
