"""The enforced sides that ship with the package: a file for each repository, and in it a paragraph for each API.

A paragraph has one check a line. A `file` line says where the checks below it stand. Checks share most of their
paths, so a condition is written out only once: later a number stands for it, which counts the conditions from 0.
So it is with the lists of what they read.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from aclprobe.catalog.bundle_format import labelled, paragraphs_of
from aclprobe.contract.defaults import with_own_defaults
from aclprobe.contract.enforced import Enforcement

ENFORCED = Path(__file__).parent / "enforced"


class _Header(msgspec.Struct):
    repository: str
    commit: str | None
    apis: list[str]


def encode_repository(repository: str, commit: str | None, enforcements: Iterable[Enforcement]) -> bytes:
    ordered = sorted(enforcements, key=lambda each: each.api)
    header = msgspec.json.encode(_Header(repository, commit, [each.api for each in ordered]))
    return b"\n\n".join([header, *(b"\n".join(_lines(each)) for each in ordered)]) + b"\n"


def _lines(enforcement: Enforcement) -> Iterator[bytes]:
    data = msgspec.to_builtins(with_own_defaults(enforcement))
    rules = data.pop("rules", ())
    yield labelled(enforcement.api, {key: data[key] for key in data if key not in ("api", "repository", "commit")})
    numbers: dict[str, int] = {}
    for rule in (each for each in rules if "path" in each):
        path = [numbers.get(condition, condition) for condition in rule["path"]]
        for condition in rule["path"]:
            numbers.setdefault(condition, len(numbers))
        rule["path"] = path
    lists: dict[tuple[str, ...], int] = {}
    for rule in (each for each in rules if "reads" in each):
        reads = tuple(rule["reads"])
        rule["reads"] = lists.get(reads, reads)
        lists.setdefault(reads, len(lists))
    for file, checks in groupby(rules, key=lambda rule: rule.pop("file")):
        yield b"  " + labelled("file", file)
        yield from (b"    " + labelled("check", check) for check in checks)


class EnforcedBundle:
    """Each file is read, and each API decoded, when it is first needed."""

    def __init__(self, folder: Path = ENFORCED) -> None:
        self._folder = folder
        self._paragraphs: dict[Path, dict[str, bytes]] = {}

    @cached_property
    def _index(self) -> dict[str, tuple[Path, _Header]]:
        index: dict[str, tuple[Path, _Header]] = {}
        for path in sorted(self._folder.glob("*.txt")):
            with path.open("rb") as file:
                header = msgspec.json.decode(file.readline(), type=_Header)
            index |= dict.fromkeys(header.apis, (path, header))
        return index

    @property
    def apis(self) -> list[str]:
        return sorted(self._index)

    def enforcement(self, api: str) -> Enforcement | None:
        if api not in self._index:
            return None
        path, header = self._index[api]
        if path not in self._paragraphs:
            self._paragraphs[path] = dict(zip(header.apis, paragraphs_of(path.read_bytes()), strict=True))
        head, *rest = self._paragraphs[path][api].removeprefix(api.encode()).splitlines()
        rules: list[dict[str, Any]] = []
        for kind, value in (line.split(maxsplit=1) for line in rest):
            if kind == b"file":
                file = msgspec.json.decode(value)
            else:
                rules.append(msgspec.json.decode(value) | {"file": file})
        conditions: list[str] = []
        for rule in (each for each in rules if "path" in each):
            conditions += dict.fromkeys([each for each in rule["path"] if isinstance(each, str)])
            rule["path"] = [each if isinstance(each, str) else conditions[each] for each in rule["path"]]
        lists = [rule["reads"] for rule in rules if isinstance(rule.get("reads"), list)]
        for rule in (each for each in rules if isinstance(each.get("reads"), int)):
            rule["reads"] = lists[rule["reads"]]
        origin = {"api": api, "repository": header.repository, "commit": header.commit}
        return msgspec.convert(msgspec.json.decode(head) | origin | {"rules": rules}, Enforcement)
