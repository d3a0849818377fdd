"""Finding pages, and compiling each when it is first asked for."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from aclprobe.contract.model import Contract, Sentence
from aclprobe.errors import InputError, did_you_mean, file_cause
from aclprobe.messages import Message
from aclprobe.pages.markup.prototypes import read_prototypes

if TYPE_CHECKING:
    from aclprobe.pages.markup.layout import Page

MAX_PAGE_BYTES = 4 << 20  # the largest real page has 150 kB

# A clone's folders that hold no released page. They are skipped only below the path that was given.
_SKIPPED = frozenset({"experimental", "examples", "tests", "op_kernel", "op_host", "op_api", "build", "third_party"})
_DECLARED = re.compile(rb"(?:aclnnStatus|```\w{0,9})\s+(aclnn\w{1,100}?)GetWork[sS]paceSize")
_PARAMETERS_HEADING = re.compile(r"^#+\s*\**(?:aclnn\w+GetWork[sS]paceSize|参数说明|Parameters)", re.M)


class _PageFile(NamedTuple):
    path: Path
    text: str
    page: "Page"
    sha256: str


class Pages:
    """The pages in some files and folders. Where two paths describe one API, the later wins."""

    def __init__(self, paths: Sequence[Path | str]) -> None:
        self.apis: dict[str, Path] = {}
        self.unreadable: dict[str, Message] = {}  # the APIs whose page gave no contract, each with the cause
        self.problems: list[Message] = []
        self._contracts: dict[str, Contract] = {}
        self._latest: _PageFile | None = None  # a page often holds two APIs, asked for in a row
        for path in map(Path, paths):
            self._add(path)

    def path(self, api: str) -> Path:
        if api in self.unreadable:
            raise InputError(self.unreadable[api])
        if api not in self.apis:
            raise InputError(Message("page_index.no_page", api=f"{api!r:.80}", hint=did_you_mean(api, self.apis)))
        return self.apis[api]

    def contract(self, api: str) -> Contract:
        if api not in self._contracts:
            from aclprobe.pages.compiler import compile_contract

            read = self._read(api)
            self._contracts[api] = compile_contract(read.page, api, read.path.name, read.sha256)
        return self._contracts[api]

    def sentences(self, api: str) -> dict[str, Sentence]:
        """The lines of the API's page, by their anchors."""
        from aclprobe.pages.anchors import sentences_of

        read = self._read(api)
        return sentences_of(read.page, read.text, api)

    def _read(self, api: str) -> _PageFile:
        from aclprobe.pages.markup.layout import read_page

        path = self.path(api)
        if self._latest is None or self._latest.path != path:
            text = _text_of(path)
            self._latest = _PageFile(path, text, read_page(text), sha256(path.read_bytes()).hexdigest())
        return self._latest

    def _add(self, path: Path) -> None:
        if not path.exists():
            raise InputError(_at(path, Message("page_index.no_such_path")))
        known = len(self.problems)
        found: dict[str, Path | Message] = {}
        for file in sorted(_markdown_files(path), key=_precedence) if path.is_dir() else [path]:
            found = self._apis_in(file, expected=file == path or _is_named_for_an_api(file)) | found
        if not any(isinstance(page, Path) for page in found.values()):
            raise InputError(
                self.problems[known] if self.problems[known:] else _at(path, Message("page_index.none_there"))
            )
        for api, page in sorted(found.items()):
            if isinstance(page, Path):
                self.apis[api] = page
                self.unreadable.pop(api, None)
            else:
                self.unreadable[api] = page
                self.apis.pop(api, None)

    def _apis_in(self, file: Path, expected: bool) -> dict[str, Path | Message]:
        """Each with the file, or with the reason why it is not read. A file that is not `expected` may be no page."""
        try:
            text = _text_of(file)
        except InputError as error:
            apis = _apis_meant_by(file)
            self.problems += [error.reason] if expected or apis else []
            return dict.fromkeys(apis, error.reason)
        if not expected and not _PARAMETERS_HEADING.search(text):
            return {}
        prototypes, problems = read_prototypes(text)
        if expected and not prototypes and not problems:
            problems = [Message("pages_prototype.absent")]
        self.problems += [_at(file, problem) for problem in problems]
        lost = {api: _at(file, problems[0]) for api in _apis_meant_by(file)} if problems else {}
        return {**lost, **{prototype.api: file for prototype in prototypes}}


def _at(path: Path, cause: str | None) -> Message:
    return Message("error.at", place=path, cause=cause)


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_PAGE_BYTES:
            raise InputError(_at(path, Message("page_index.too_large", size=MAX_PAGE_BYTES >> 20)))
        text = path.read_text(encoding="utf-8-sig")
    except (UnicodeDecodeError, OSError) as error:
        raise InputError(_at(path, file_cause(error))) from None
    if "\0" in text:  # English in UTF-16 without a byte order mark is also valid UTF-8
        raise InputError(_at(path, Message("error.not_utf8", line=text.count("\n", 0, text.index("\0")) + 1)))
    return text


def _apis_meant_by(path: Path) -> list[str]:
    """The APIs of a page that cannot be read: those in its file name, and those that its bytes declare."""
    declared = []
    with suppress(OSError), path.open("rb") as file:
        declared = _DECLARED.findall(file.read(MAX_PAGE_BYTES).replace(b"\0", b""))
    return [*re.findall(r"aclnn[A-Z][A-Za-z0-9]*", path.stem), *(name.decode() for name in declared)]


def _markdown_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in _SKIPPED and not name.startswith(".")]
        yield from (Path(folder, name) for name in names if name.lower().endswith((".md", ".markdown")))


def _is_named_for_an_api(path: Path) -> bool:
    return re.match(r"aclnn[A-Z0-9]|ACLNN[A-Z]", path.name) is not None


def _precedence(path: Path) -> tuple[bool, bool, str, list[int]]:
    """An API's own page comes before a README, the original before its translation, and a newer version first."""
    return (
        not _is_named_for_an_api(path),
        "_" in path.stem,
        path.name,
        [-ord(letter) for letter in path.parent.as_posix()],
    )
