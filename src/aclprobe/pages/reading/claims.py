"""A formula together with where a page states it, and for which products."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aclprobe.contract.model import ALWAYS
from aclprobe.pages.grammar.logic import Fact, Formula, Junction, leaves

Section = Literal["function", "parameters", "errors", "constraints"]


class Claim(Struct, frozen=True):
    formula: Formula  # true of every legal call
    socs: frozenset[str]
    section: Section
    line: int
    text: str
    per_product: bool = False  # the page limits it to products that it names
    cell: str | None = None  # such as "self.dtype", where it is a whole column of the parameter table
    entry: str | None = None  # the parameter in whose notes or description it stands
    statuses: tuple[int, ...] = ()
    status_line: int | None = None
    status_text: str | None = None
    unspecified_if: str | None = None  # the rule's `unspecified_if`, besides that of its facts

    def unspecified_when(self, condition: str) -> "Claim":
        """Adds a condition under which a call that breaks it is unspecified, not illegal."""
        if self.unspecified_if in (None, condition):
            return replace(self, unspecified_if=condition)
        return replace(
            self,
            unspecified_if=ALWAYS
            if ALWAYS in (condition, self.unspecified_if)
            else f"{self.unspecified_if} or {condition}",
        )

    @property
    def consequence(self) -> Formula:
        """Without its conditions."""
        formula = self.formula
        return formula.parts[-1] if isinstance(formula, Junction) and formula.word == "or" else formula

    @property
    def fact(self) -> Fact | None:
        """Its formula, if that is one comparison under no condition."""
        return self.formula if isinstance(self.formula, Fact) else None

    @property
    def params(self) -> tuple[str, ...]:
        facts = [leaf for leaf in leaves(self.consequence) if isinstance(leaf, Fact)]
        return tuple(dict.fromkeys(name for fact in facts for name in fact.params))
