"""The Python scripts beside a file of ATK's cases. They are read as text, and never run."""

import ast
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from aclprobe.callfiles.atk_inputs import UNKNOWN, Input, TensorInput
from aclprobe.callfiles.atk_script_changes import Changes
from aclprobe.callfiles.atk_script_values import Holder
from aclprobe.errors import InputError
from aclprobe.messages import Message

_PREPARING, _FORMAT = "init_by_input_data", "get_format"
_DEFAULT_EXECUTORS = {"api_type": "function", "aclnn_api_type": "aclnn_function"}


class _Executor(NamedTuple):
    """A class that a case names in `api_type` or `aclnn_api_type`."""

    file: str
    methods: dict[str, ast.FunctionDef]
    helpers: dict[str, ast.FunctionDef]


class Scripts:
    def __init__(self, cases: Path | None) -> None:
        self._cases = cases

    def apply(self, case: dict[str, Any], inputs: list[Input]) -> None:
        """Makes the inputs those that the case passes to its API, or says that they cannot be told."""
        names = dict.fromkeys(str(case.get(key) or default) for key, default in _DEFAULT_EXECUTORS.items())
        executors = [self._executors[name] for name in names if name in self._executors]
        try:
            _apply(executors, inputs)
            unknown = [
                each.name or f"#{at}" for at, each in enumerate(inputs, 1) if each.is_passed and _is_unknown(each)
            ]
        except RecursionError:
            unknown = [each.name for each in inputs]
        if unknown:
            raise InputError(Message("atk_reading.set_by_script", file=executors[-1].file, names=unknown))

    @cached_property
    def _executors(self) -> dict[str, _Executor]:
        paths = sorted(self._cases.parent.glob("*.py")) if self._cases else []
        return {name: executor for path in paths if path.is_file() for name, executor in _executors_in(path).items()}


def _executors_in(path: Path) -> dict[str, _Executor]:
    try:
        text = path.read_bytes()
        body = ast.parse(text).body if b"register" in text else []
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return {}  # ATK skips a script that it cannot load, too
    found: dict[str, _Executor] = {}
    methods_of: dict[str, dict[str, ast.FunctionDef]] = {}
    for each in (node for node in body if isinstance(node, ast.ClassDef)):
        bases = (methods_of.get(base.id, {}) for base in each.bases if isinstance(base, ast.Name))
        methods = {name: method for base in bases for name, method in base.items()} | _functions(each.body)
        methods_of[each.name] = methods
        helpers = {name: function for name, function in (_functions(body) | methods).items() if name != _PREPARING}
        for decorator in each.decorator_list:
            match decorator:
                case ast.Call(ast.Name("register"), [ast.Constant(str(name))]):
                    found[name] = _Executor(path.name, methods, helpers)
    return found


def _functions(body: list[ast.stmt]) -> dict[str, ast.FunctionDef]:
    return {each.name: each for each in body if isinstance(each, ast.FunctionDef)}


def _apply(executors: list[_Executor], inputs: list[Input]) -> None:
    formats = []
    for executor in executors:
        changes = Changes(inputs, executor.helpers)
        if _PREPARING in executor.methods:
            changes.follow(executor.methods[_PREPARING], Holder.DATA)
        if _FORMAT in executor.methods:
            formats.append((changes, executor.methods[_FORMAT]))
    for position, each in enumerate(each for each in inputs if each.is_passed):
        members = each.value if isinstance(each.value, list) else [each.value]
        if formats and members and all(isinstance(member, TensorInput) for member in members):
            # Scripts differ on whether an input with a name gets its position too, and on which executor wins.
            keys = [(None, each.name), (position, each.name)] if each.name else [(position, None)]
            first, *others = (changes.follow(method, Holder.DATA, *key) for changes, method in formats for key in keys)
            members = [replace(member, format=first) for member in members]
            is_known = isinstance(first, str) and all(other == first for other in others)
            each.value = UNKNOWN if not is_known else members if isinstance(each.value, list) else members[0]


def _is_unknown(given: Input) -> bool:
    members = given.value if isinstance(given.value, list) else [given.value]
    return any(member is UNKNOWN or isinstance(member, Holder) for member in members)
