"""Expressions of the rule language about shapes that depend on a layout. attention_layouts.py explains the letters."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Axes(NamedTuple):
    """The sizes of a tensor in one layout, as expressions: `Axes("query", "BSH", "numHeads").width`."""

    tensor: str
    layout: str
    head_count: str = ""  # an expression; a layout with H needs it

    def _size(self, letter: str) -> str:
        return f"{self.tensor}.shape[{self.layout.index(letter)}]"

    @property
    def batch(self) -> str:
        """A layout with T has no such axis, and gives 1."""
        return self._size("B") if "B" in self.layout else "1"

    @property
    def tokens(self) -> str:
        """S or T."""
        return self._size("T" if "T" in self.layout else "S")

    @property
    def heads(self) -> str:
        return self._size("N") if "N" in self.layout else self.head_count

    @property
    def width(self) -> str:
        return self._size("D") if "D" in self.layout else f"({self._size('H')} // {self.head_count})"

    @property
    def has_rank(self) -> str:
        return f"{self.tensor}.rank == {len(self.layout)}"

    @property
    def has_heads(self) -> str:
        """That the tensor fits `head_count`."""
        if "N" in self.layout:
            return f"{self.heads} == {self.head_count}"
        return f"{self._size('H')} % {self.head_count} == 0"

    def shape(self, layout: str = "", *, heads: str = "", tokens: str = "", width: str = "") -> str:
        """The shape of a tensor like this one, but with the given layout or sizes."""
        heads, tokens, width = heads or self.heads, tokens or self.tokens, width or self.width
        is_same_hidden_size = "H" in self.layout and (heads, width) == (self.heads, self.width)
        hidden_size = self._size("H") if is_same_hidden_size else f"{heads} * {width}"
        sizes = {"B": self.batch, "N": heads, "S": tokens, "T": tokens, "D": width, "H": hidden_size}
        return f"({', '.join(sizes[letter] for letter in layout or self.layout)})"


def is_among(name: str, values: Iterable[object]) -> str:
    values = tuple(values)
    return f"{name} == {values[0]!r}" if len(values) == 1 else f"{name} in {values!r}"


def is_not_among(name: str, values: Iterable[object]) -> str:
    values = tuple(values)
    return f"{name} != {values[0]!r}" if len(values) == 1 else f"{name} not in {values!r}"


def by_layout(name: str, layouts: Iterable[str], expression: Callable[[str], str]) -> str:
    """One expression that picks by the parameter `name`. Any unknown layout gets that of the last group."""
    groups: dict[str, list[str]] = {}
    for layout in layouts:
        groups.setdefault(expression(layout), []).append(layout)
    *others, last = groups
    return f"({''.join(f'{each} if {is_among(name, groups[each])} else ' for each in others)}{last})"


def in_each_layout(name: str, layouts: Iterable[str], rules: Callable[[str], Iterable[str]]) -> list[str]:
    """Each layout's rules, under the condition that the parameter `name` is that layout. Equal rules are joined."""
    groups: dict[str, list[str]] = {}
    for layout in layouts:
        for rule in rules(layout):
            groups.setdefault(rule, []).append(layout)
    return [f"{is_not_among(name, group)} or ({rule})" for rule, group in groups.items()]


def are_ends(ends: str, total: str) -> list[str]:
    """The rules of cumulative lengths."""
    return [
        f"len({ends}) >= 1",
        f"{ends}[0] >= 0",
        f"all(a <= b for a, b in zip({ends}[:-1], {ends}[1:]))",
        f"{ends}[-1] == {total}",
    ]


def are_lengths(lengths: str, batch: str, longest: str) -> list[str]:
    """The rules of plain lengths, as `lengths_of` reads them."""
    return [
        f"len({lengths}) <= 1 or len({lengths}) >= {batch}",
        f"all(0 <= n <= {longest} for n in {lengths}[:{batch}])",
    ]
