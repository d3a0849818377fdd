"""Conditions that are too long to write out, as a table of numbered terms that share their parts.

A term is an expression of the rule language, in which `t3_` stands for term 3, or a connective with the numbers of its
operands, in which `~3` is the negation of term 3. Where code was not understood, a value is unknown.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from aclprobe.acl.call import Argument
from aclprobe.errors import InputError
from aclprobe.rules.language import NOT_APPLICABLE, CompiledExpression, Parameter, define, python_source

Connective = Literal["and", "or", "if"]
SharedTerm = str | tuple[Connective, tuple[int, ...]]
NOT_UNDERSTOOD = ""

_NAME = re.compile(r"\bt\d+_\b")
_TRANSLATED_NAME = re.compile(r"\bp_t(\d+)_\b")
_UNKNOWN: Any = object()


def term_name(number: int) -> str:
    return f"t{number}_"


class _Name(NamedTuple):
    name: str
    kind: Any = None


class SharedTerms:
    """An API may have thousands, so each is compiled when a call first needs it."""

    def __init__(self, terms: Sequence[SharedTerm], params: Sequence[Parameter]) -> None:
        self.terms = terms
        self._params = params
        self.compiled = cache(self._compile)

    def _compile(self, text: str) -> CompiledExpression | None:
        try:
            source = python_source(text, [*self._params, *map(_Name, _NAME.findall(text))]) if text else None
        except InputError:
            return None
        if source is None:
            return None
        return define([_Name("term_"), *self._params], ["return " + _TRANSLATED_NAME.sub(r"p_term_(\1)", source)])

    def for_call(self, args: Sequence[Argument]) -> Callable[[int], bool | None]:
        """Gives the truth of a term by its number, or None if it is unknown."""
        return _Values(self, args).truth


class _Values:
    def __init__(self, table: SharedTerms, args: Sequence[Argument]) -> None:
        self._table = table
        self._args = args
        self._values: dict[int, Any] = {}

    def truth(self, number: int) -> bool | None:
        try:
            value = self._value(number)
        except RecursionError:
            return None
        return None if value is _UNKNOWN else bool(value)

    def _value(self, number: int) -> Any:
        if number < 0:
            value = self._value(~number)
            return value if value is _UNKNOWN else not value
        if number not in self._values:
            term = self._table.terms[number]
            self._values[number] = self._of_text(term) if isinstance(term, str) else self._of_connective(*term)
        return self._values[number]

    def _known(self, number: int) -> Any:
        if (value := self._value(number)) is _UNKNOWN:
            raise ValueError("an operand is unknown")
        return value

    def _of_text(self, text: str) -> Any:
        function = self._table.compiled(text)
        try:
            return function(self._known, *self._args) if function else _UNKNOWN
        except NOT_APPLICABLE:
            return _UNKNOWN

    def _of_connective(self, connective: Connective, operands: tuple[int, ...]) -> Any:
        """An unknown operand does not matter where the others decide."""
        if connective == "if":
            test = self._value(operands[0])
            if test is not _UNKNOWN:
                return self._value(operands[1 if test else 2])
            first = self._value(operands[1])
            return first if first is _UNKNOWN or first == self._value(operands[2]) else _UNKNOWN
        decisive = connective == "or"
        result = not decisive
        for operand in operands:
            value = self._value(operand)
            if value is _UNKNOWN:
                result = _UNKNOWN
            elif bool(value) is decisive:
                return decisive
        return result
