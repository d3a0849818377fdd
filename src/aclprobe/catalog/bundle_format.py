"""The generated files, laid out so that their diffs can be read.

contracts.txt has a header, and then a paragraph for each API with one parameter or rule a line. All that changes when
a page's lines move is in lines.txt. index.txt says in which family's file an API stands. These two have one API a line.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from aclprobe.contract.model import Contract, Sentence
from aclprobe.messages.storing import as_data, from_data

CONTRACTS, LINES, INDEX = "contracts.txt", "lines.txt", "index.txt"

# For each list in a contract: the label of its lines in contracts.txt, and the fields that go to lines.txt.
_LISTS = {
    "params": ("param", ("line",)),
    "rules": ("rule", ("line", "status_line")),
    "promises": ("promise", ("line",)),
    "unread": ("unread", ("line",)),
    "contradictions": ("contradiction", ("lines",)),
}


class BundleHeader(msgspec.Struct):
    generated: str
    release: str  # the CANN release that the pages describe
    sources: dict[str, str]  # the commit of each repository


def labelled(label: str, value: object) -> bytes:
    return label.encode() + b" " + msgspec.json.encode(value)


def by_label(content: bytes) -> dict[str, bytes]:
    """The JSON after each label, not yet decoded."""
    parts = (line.partition(b" ") for line in content.splitlines())
    return {label.decode(): rest for label, _, rest in parts}


def encode_contract(contract: Contract, sentences: Mapping[str, Sentence]) -> tuple[bytes, bytes]:
    """Its paragraph of contracts.txt and its line of lines.txt."""
    data = msgspec.to_builtins(contract, enc_hook=as_data)
    places = {"sha256": data.pop("sha256", None), "anchors": {anchor: each.line for anchor, each in sentences.items()}}
    members = []
    for name, (label, fields) in _LISTS.items():
        listed = data.pop(name, ())
        places[name] = [[member.pop(field, None) for field in fields] for member in listed]
        members += [b"  " + labelled(label, member) for member in listed]
    return b"\n".join([labelled(data.pop("api"), data), *members]), labelled(contract.api, places)


def paragraphs_by_api(contracts: bytes) -> dict[str, bytes]:
    """The paragraphs of contracts.txt."""
    return {text[: text.index(b" ")].decode(): text for text in paragraphs_of(contracts)}


def paragraphs_of(content: bytes) -> list[bytes]:
    """Those that follow a file's header."""
    blank_line = b"\r\n\r\n" if content.endswith(b"\r\n") else b"\n\n"  # git may check the file out with CRLF
    return content.split(blank_line)[1:]


def decode_contract(api: str, paragraph: bytes, line: bytes) -> tuple[Contract, dict[str, Sentence]]:
    """From the API's paragraph of contracts.txt, and the JSON of its line in lines.txt."""
    head, *rest = paragraph.removeprefix(api.encode()).splitlines()
    places = msgspec.json.decode(line)
    members: dict[str, list[dict[str, Any]]] = {label: [] for label, _ in _LISTS.values()}
    for label, member in (text.split(maxsplit=1) for text in rest):
        members[label.decode()].append(msgspec.json.decode(member))
    data = msgspec.json.decode(head) | {"api": api, "sha256": places["sha256"]}
    for name, (listed, fields) in _LISTS.items():
        data[name] = [
            member | {field: value for field, value in zip(fields, place, strict=True) if value is not None}
            for member, place in zip(members[listed], places[name], strict=True)
        ]
    sentences = {anchor: Sentence(number) for anchor, number in places["anchors"].items()}
    return msgspec.convert(data, Contract, dec_hook=from_data), sentences
