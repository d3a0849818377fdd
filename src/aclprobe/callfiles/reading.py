"""Reads the calls that a user gives: JSON lines, TTK's CSV, or ATK's JSON."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from aclprobe.acl.call import Call
from aclprobe.callfiles.left_out import GivenCall, read_given_call
from aclprobe.callfiles.text import TextStream, has_stray_bytes
from aclprobe.callfiles.ttk_reading import ttk_calls
from aclprobe.callfiles.ttk_table import is_ttk
from aclprobe.catalog import Catalog
from aclprobe.contract.call_usage import usage_in
from aclprobe.errors import InputError
from aclprobe.messages import Message

_COMMENT_STARTS = ("#", "//", "```")
_API_KEY = re.compile(r'^[ \t]*(?:[\[{].*?)?"(api|aclnn_name)"\s*:\s*"(\w+)"', re.IGNORECASE | re.MULTILINE)
_ARGUMENTS_KEY = re.compile(r'"(?:args|inputs)"\s*:', re.IGNORECASE)


def holds_calls(text: TextStream, catalog: Catalog) -> bool:
    """Whether it is surely a file of calls. The log of a server may have the keys "api" and "args" too."""
    names = (found.groups() for found in _API_KEY.finditer(text.head))
    return is_ttk(text.head) or (
        _ARGUMENTS_KEY.search(text.head) is not None
        and any(key != "api" or name.lower().startswith("acl") or f"aclnn{name}" in catalog for key, name in names)
    )


def calls_in(text: str | TextStream, catalog: Catalog, soc: str) -> Iterator[tuple[int, Call | InputError]]:
    """Each call with its line number, or what is wrong with that line."""
    for number, given in given_calls_in(text, catalog, soc):
        yield number, given if isinstance(given, InputError) else given.call


def given_calls_in(text: str | TextStream, catalog: Catalog, soc: str) -> Iterator[tuple[int, GivenCall | InputError]]:
    text = TextStream.of(text)
    if is_ttk(text.head):
        for number, call in ttk_calls(text.lines(), catalog, soc):
            yield number, call if isinstance(call, InputError) else GivenCall(call)
        return
    atk_reader = None
    for number, record in _records(text):
        try:
            data = _decoded(record, number) if isinstance(record, str) else record
            data = _with_objects(data) if isinstance(data, tuple) else data
            if _is_atk_case(data):
                atk_reader = atk_reader or _atk_reader(text.path, catalog, soc)
                yield number, GivenCall(atk_reader(data))
            else:
                yield number, read_given_call(data, catalog, soc)._replace(usage=usage_in(data))
        except InputError as error:
            yield number, error


def _is_atk_case(data: Any) -> bool:
    return type(data) is dict and "inputs" in data and "args" not in data and "name" in data


def _atk_reader(path: Path | None, catalog: Catalog, soc: str) -> Callable[[Any], Call]:
    # Here, since other files need no solver, which is slow to import.
    from aclprobe.callfiles.atk_reading import atk_call
    from aclprobe.callfiles.atk_scripts import Scripts

    return partial(atk_call, scripts=Scripts(path), catalog=catalog, soc=soc)


def _decoded(line: str, number: int) -> Any:
    if has_stray_bytes(line):
        raise InputError(Message("error.not_utf8", line=number))
    try:
        return _LINE_DECODER.decode(line.removeprefix("\ufeff"))  # joined files have byte order marks inside
    except json.JSONDecodeError as error:
        cause = Message("call_json.at_column", cause=error.msg, column=error.colno)
        raise InputError(Message("call_json.not_json", cause=cause)) from None
    except (ValueError, RecursionError) as error:
        raise InputError(Message("call_json.not_json", cause=error)) from None


def _object(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """`json` would keep the last value of a repeated key."""
    found = dict(pairs)
    if len(found) < len(pairs):
        [(name, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(Message("call_json.repeated_key", name=repr(name)[1:-1][:60]))
    return found


_LINE_DECODER = json.JSONDecoder(object_pairs_hook=_object)  # `json.loads` would make one for each line


def _document(text: str) -> Any:
    """If some key is repeated, objects stay tuples of pairs, so that each call can fail by itself."""
    try:
        return json.loads(text, object_pairs_hook=_object)
    except InputError:
        return json.loads(text, object_pairs_hook=tuple)


def _with_objects(value: Any) -> Any:
    try:
        if isinstance(value, tuple):
            return _object([(key, _with_objects(member)) for key, member in value])
        return list(map(_with_objects, value)) if isinstance(value, list) else value
    except RecursionError as error:
        raise InputError(Message("call_json.not_json", cause=error)) from None


def _records(text: TextStream) -> Iterator[tuple[int, Any]]:
    """The lines; or, where the whole text is a JSON array or one indented call, its calls by their number."""
    if not re.match(r"\s*(\[|\{[ \t]*\n)", text.head):
        return _lines_with_content(text.lines())
    whole = "".join(text.blocks())
    try:
        data = None if has_stray_bytes(whole) else _document(whole)
    except (ValueError, RecursionError):
        data = None
    if data is None:
        return _lines_with_content(whole.split("\n"))
    return enumerate(data if isinstance(data, list) else [data], 1)


def _lines_with_content(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    numbered = enumerate(map(str.strip, lines), 1)
    return ((n, line.removesuffix(",")) for n, line in numbered if line and not line.startswith(_COMMENT_STARTS))
