"""Finds and loads definitions: the bundled families, and the user's files."""

import re
import runpy
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path

from aclprobe.contract.model import Contract, Param
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.operators.declare import DECLARED, Spec
from aclprobe.operators.definition import Definition
from aclprobe.operators.rules import completed, expressions_of
from aclprobe.operators.signature import fits
from aclprobe.rules.language import python_source

FAMILIES = Path(__file__).parent / "families"
_COMMON = FAMILIES / "common"  # it defines no operator


class Definitions:
    """The user's files run at once and take precedence. A bundled family is imported when it is first needed."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self._own: dict[str, Spec] = {}
        self._bound: dict[str, tuple[Contract, Definition | None]] = {}
        for path in _python_files(files):
            self._own |= _user_specs(path)

    @cached_property
    def apis(self) -> tuple[str, ...]:
        return tuple(sorted({*self._own, *(api for path in _family_texts() for api in _family(path))}))

    def spec(self, api: str) -> Spec | None:
        return self._own.get(api) or _bundled(api)

    def is_own(self, api: str) -> bool:
        return api in self._own

    def _fitting(self, contract: Contract) -> Spec | None:
        spec = self.spec(contract.api)
        if spec is None or fits(spec.params, contract.params):
            return spec
        if contract.api in self._own:
            own, stated = _prototype(spec.params), _prototype(contract.params)
            raise InputError(
                Message("definition.other_prototype", place=spec.place, own=own, api=contract.api, stated=stated)
            )
        return None

    def complete(self, contract: Contract) -> Contract:
        """The contract with its definition's rules, and with the directions that the definition gives its tensors."""
        spec = self._fitting(contract)
        return completed(contract, spec) if spec else contract

    def for_contract(self, contract: Contract) -> Definition | None:
        known = self._bound.get(contract.api)
        if known is None or known[0] is not contract:
            spec = self._fitting(contract)
            known = self._bound[contract.api] = contract, Definition(spec, contract) if spec else None
        return known[1]


def _prototype(params: Sequence[Param]) -> str:
    return ", ".join(f"{param.kind} {param.name}" for param in params)


@cache
def _family_texts() -> dict[Path, str]:
    return {
        path: path.read_text(encoding="utf-8") for path in sorted(FAMILIES.glob("*/[!_]*.py")) if path.parent != _COMMON
    }


@cache
def _index() -> dict[str, list[Path]]:
    """The files in which each name stands in quotes. Reading them all costs less than importing one."""
    index: dict[str, list[Path]] = {}
    for path, text in _family_texts().items():
        for name in set(re.findall(r'"(?:aclnn)?([A-Z]\w*)"', text)):
            index.setdefault(name, []).append(path)
    return index


def _bundled(api: str) -> Spec | None:
    name = api.removeprefix("aclnn")
    for path in (*_index().get(name, ()), *_index().get(name.removeprefix("Inplace"), ())):
        if spec := _family(path).get(api):
            return spec
    return None


@cache
def _family(path: Path) -> dict[str, Spec]:
    _run(path, lambda: import_module(f"{__package__}.families.{path.parent.name}.{path.stem}"))
    return DECLARED.get(str(path), {})


def _user_specs(path: Path) -> dict[str, Spec]:
    DECLARED.pop(str(path), None)
    _run(path, lambda: runpy.run_path(str(path)))
    specs = DECLARED.pop(str(path), {})
    if not specs:
        raise InputError(Message("definition.empty_file", path=path))
    for spec in specs.values():
        expressions_of(spec)
        try:
            for expression in (spec.computes, spec.work, *spec.siblings.values()):
                if isinstance(expression, str) and not spec.aliases:
                    python_source(expression, spec.params)
        except InputError as error:
            raise InputError(Message("error.at", place=spec.place, cause=error)) from None
    return {api: replace(spec, foreign=True) for api, spec in specs.items()}


def _run(path: Path, load: Callable[[], object]) -> None:
    try:
        load()
    except SyntaxError as error:
        place = f"{error.filename or path}:{error.lineno or 1}"
        raise InputError(Message("error.at", place=place, cause=error.msg)) from None
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{path}:{lines[-1]}" if lines else str(path)
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(Message("error.at", place=place, cause=cause)) from None


def _python_files(paths: Iterable[Path]) -> list[Path]:
    files: list[Path] = []
    for path in map(Path, paths):
        found = sorted(path.glob("[!_]*.[pP][yY]")) if path.is_dir() else [path]
        if not found or not path.exists():
            raise InputError(Message("definition.no_file", path=path))
        files += found
    return files
