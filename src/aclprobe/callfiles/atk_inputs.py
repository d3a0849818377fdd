"""The inputs of an ATK case, and the values that they stand for."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aclprobe.errors import InputError
from aclprobe.messages import Message

UNKNOWN: Any = object()  # a value that only running the case's script would give
_ABSENT = ("default", "null", "None")
_NUMBER = re.compile(r"[-+]?(?:inf|nan|[\d.]+(?:e[-+]?\d+)?)", re.IGNORECASE)
_BOOLS = {"true": True, "false": False}

Entry = dict[str, Any]


@dataclass(frozen=True)
class TensorInput:
    shape: Any
    dtype: Any
    format: Any = None


@dataclass
class Input:
    name: str
    value: Any  # None, a TensorInput, a plain value, a list of these, or UNKNOWN
    entries: list[Entry] = field(default_factory=list)  # as written, one per member; none if the script adds the input
    is_set_by_script: bool = False

    @property
    def is_passed(self) -> bool:
        return not self.entries or self.entries[0].get("dtype") != "non_param"


def read_inputs(written: Any) -> list[Input]:
    if not isinstance(written, list):
        raise InputError(Message("atk_reading.not_inputs"))
    return list(map(_input, written))


def _input(written: Any) -> Input:
    entries = written if isinstance(written, list) else [written]
    if not entries or not all(map(_is_entry, entries)):
        raise InputError(Message("atk_reading.not_inputs"))
    members = list(map(_member, entries))
    value = members if isinstance(written, list) and members[0] is not None else members[0]
    return Input(str(entries[0].get("name") or ""), value, entries)


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("type"), str) and "range_values" in entry


def _member(entry: Entry) -> Any:
    value = top_of_range(entry)
    if value in _ABSENT:
        return None
    if entry["type"].startswith("tensor"):
        own = entry.get("format")
        return TensorInput(entry.get("shape"), entry.get("dtype"), own[0] if isinstance(own, list) and own else own)
    return number_in(value) if isinstance(value, str) and entry.get("dtype") not in ("string", "non_param") else value


def top_of_range(entry: Entry) -> Any:
    """Where ATK would draw from a range or a distribution, the top of it."""
    value = entry["range_values"]
    value = value.get("mean") if isinstance(value, dict) else value
    return value[-1] if isinstance(value, list) and value else value


def number_in(text: str) -> Any:
    """Of a number or a truth value in quotes, or the middle of an interval such as `( 0, 5 ]`."""
    with suppress(ValueError):
        if numbers := [float(number) for number in _NUMBER.findall(text)]:
            return sum(numbers) / len(numbers)
    return _BOOLS.get(text.lower(), text)
