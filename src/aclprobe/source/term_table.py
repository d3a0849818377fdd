"""Writes the conditions of an entry point as shared terms, which have no limit of length."""

from collections import Counter
from functools import reduce
from typing import cast

from aclprobe.contract.shared_terms import NOT_UNDERSTOOD, Connective, SharedTerm, term_name
from aclprobe.source.symbolic.checks import Conditions, SourceLine
from aclprobe.source.symbolic.terms import SymbolicTerm, Value, is_boolean
from aclprobe.source.symbolic.wording import wording_with_names

_CONNECTIVES = ("and", "or", "if")
_MOST_NEW_TERMS = 1500  # for one condition, and for all turns of a loop around one check
_MAX_DEPTH = 150  # of terms inside terms, which are written and evaluated by recursion


class TermTable:
    def __init__(self) -> None:
        self._numbers: dict[SharedTerm, int] = {}
        self._written: dict[SymbolicTerm, int] = {}
        self._outcomes: dict[SymbolicTerm, frozenset[bool]] = {}
        self._too_large: set[Value] = set()
        self._spent: Counter[SourceLine] = Counter()
        self._depth = 0

    @property
    def terms(self) -> tuple[SharedTerm, ...]:
        return tuple(self._numbers)

    def write(self, conditions: Conditions, site: SourceLine) -> int | None:
        """None if something unknown keeps them from being true of any call, or if they would fill the bundle."""
        if self._spent[site] > _MOST_NEW_TERMS or not all(True in self._known_outcomes(each) for each in conditions):
            return None
        if not all(map(self._fits, conditions)):
            return None
        before = len(self._numbers)
        number = self._all_of(list(map(self._number, conditions or (True,))))
        self._spent[site] += len(self._numbers) - before
        return number

    def write_doubt(self, conditions: Conditions) -> int | None:
        """Unknown where those that are already written hold, and false elsewhere. None if none is."""
        known = [self._written[each] for each in conditions if each in self._written and self._known_outcomes(each)]
        return self._all_of([*known, self._add(NOT_UNDERSTOOD)]) if known else None

    def _all_of(self, numbers: list[int]) -> int:
        """Checks that follow each other start with the same conditions, and so share the term for those."""
        return reduce(lambda first, second: self._add(("and", (first, second))), dict.fromkeys(numbers))

    def _fits(self, condition: Value) -> bool:
        new: set[SymbolicTerm] = set()
        waiting = [condition]
        while waiting and len(new) <= _MOST_NEW_TERMS and condition not in self._too_large:
            part = waiting.pop()
            if isinstance(part, tuple):
                waiting += part
            elif type(part) is SymbolicTerm and not (part in new or part in self._written):
                new.add(part)
                waiting += part.args if self._known_outcomes(part) else ()
        if waiting:
            self._too_large.add(condition)
        return not waiting

    def _known_outcomes(self, value: Value) -> frozenset[bool]:
        """The truth values that it may be known to have. None for a value that is always unknown."""
        if type(value) is not SymbolicTerm:
            return frozenset({value} if type(value) is bool else {True, False})
        if value not in self._outcomes:
            try:
                self._outcomes[value] = frozenset(self._find_outcomes(value))
            except RecursionError:
                self._outcomes[value] = frozenset()
        return self._outcomes[value]

    def _find_outcomes(self, term: SymbolicTerm) -> set[bool]:
        parts = list(map(self._known_outcomes, term.args))
        if term.op in ("and", "or"):
            decisive = term.op == "or"
            return {decisive} & set().union(*parts) | {not decisive}.intersection(*parts)
        if term.op == "if":
            test, first, second = parts
            return set(first & second).union(first if True in test else (), second if False in test else ())
        if term.op == "not":
            return {not each for each in parts[0]}
        return {True, False} if term.op != "opaque" and all(parts) else set()

    def _add(self, term: SharedTerm) -> int:
        return self._numbers.setdefault(term, len(self._numbers))

    def _number(self, value: Value) -> int:
        if type(value) is not SymbolicTerm:
            return self._add(self._text(value))
        if value not in self._written:
            if self._depth == _MAX_DEPTH:
                return self._add(NOT_UNDERSTOOD)
            self._depth += 1
            self._written[value] = self._write(value)
            self._depth -= 1
        return self._written[value]

    def _write(self, term: SymbolicTerm) -> int:
        if not self._known_outcomes(term):
            return self._add(NOT_UNDERSTOOD)
        if is_boolean(term) and term.negation in self._written:
            return ~self._written[term.negation]
        if term.op in _CONNECTIVES:
            return self._add((cast(Connective, term.op), tuple(map(self._number, term.args))))
        return self._add(self._text(term))

    def _text(self, value: Value) -> str:
        return wording_with_names(value, self._name) or NOT_UNDERSTOOD

    def _name(self, term: SymbolicTerm) -> str:
        number = self._number(term)
        return term_name(number) if number >= 0 else f"(not {term_name(~number)})"
