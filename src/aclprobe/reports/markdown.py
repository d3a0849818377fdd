"""Markdown in which text from pages, logs and users stays text."""

import re
from collections.abc import Iterable, Sequence

# Only what would be taken for markup is escaped, so that the file also reads well unrendered.
_MARKUP = re.compile(
    r"[\\`*~$]|(?<![^\W_])_|_(?![^\W_])|<(?=[A-Za-z/!?])|&(?=#?\w+;)|\](?=[(\[])|(?<!\w)[@#](?=\w)|^[-+>#=\[]"
)


def one_line(text: str) -> str:
    return " ".join(text.split())


def escaped(text: str) -> str:
    return re.sub(r"^(\d+)([.)](?: |$))", r"\1\\\2", _MARKUP.sub(r"\\\g<0>", one_line(text)))


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def code(text: str) -> str:
    ticks = "`" * (_longest_backticks(text) + 1)
    space = " " if "`" in text else ""
    return f"{ticks}{space}{one_line(text) or ' '}{space}{ticks}"


def prose(text: str) -> str:
    """Text in which backticks mark code, and nothing else is markup."""
    if text.count("`") % 2:
        return escaped(text)
    pieces = one_line(text).split("`")
    return "".join(
        code(piece) if at % 2 else piece.replace(piece.strip(), escaped(piece), 1) for at, piece in enumerate(pieces)
    )


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def quoted(text: str) -> str:
    return "> " + escaped(text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _item(marker: str, text: str) -> str:
    first, *rest = text.split("\n")
    return "\n".join([marker + first, *(" " * len(marker) + line if line else "" for line in rest)])


def bullets(items: Iterable[str]) -> str:
    return "\n".join(_item("- ", item) for item in items if item)


def numbered(items: Iterable[str]) -> str:
    return "\n".join(_item(f"{number}. ", item) for number, item in enumerate(filter(None, items), 1))


def blocks(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
