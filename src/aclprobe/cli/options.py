"""The options that several commands share. Their help is in help_texts.py."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from aclprobe.messages import LANGUAGES
from aclprobe.option_values import RANGES, require_choice, require_in_range

if TYPE_CHECKING:
    from aclprobe.catalog import Sources


def number(name: str, metavar: str = "N") -> Any:
    """Parsed here and not by Typer, whose errors are in English only."""

    def parse(given: Any) -> Any:
        with suppress(ValueError):
            given = RANGES[name].kind(given)
        require_in_range(name, given)
        return given

    return Option(f"--{name}", metavar=metavar, parser=parse)


def choice(name: str, *choices: str) -> Any:
    def parse(given: str) -> str:
        require_choice(name, given, choices)
        return given

    return Option(f"--{name}", metavar="|".join(choices), parser=parse, autocompletion=lambda: choices)


def _known_apis() -> list[str]:
    from aclprobe.catalog.bundle import Bundle

    return sorted(Bundle().apis)


def _known_socs() -> list[str]:
    from aclprobe.acl.socs import SOCS

    return list(SOCS)


Apis = Annotated[list[str] | None, Argument(metavar="[API]...", autocompletion=_known_apis)]
Soc = Annotated[str | None, Option("--soc", metavar="SOC", autocompletion=_known_socs)]
Socs = Annotated[list[str] | None, Option("--soc", metavar="SOC", autocompletion=_known_socs)]
Docs = Annotated[list[Path] | None, Option("--docs", metavar="PATH")]
Contracts = Annotated[list[Path] | None, Option("--contracts", metavar="PATH")]
DefinitionFiles = Annotated[list[Path] | None, Option("--definitions", metavar="PATH")]
SourceFolders = Annotated[list[Path] | None, Option("--source", metavar="CLONE")]
Seed = Annotated[int, number("seed")]
JsonOption = Annotated[bool, Option("--json")]
Out = Annotated[Path | None, Option("--out", metavar="DIR")]
TargetOption = Annotated[str | None, Option("--target", metavar="TOOLKIT|reference")]
DevicesOption = Annotated[str | None, Option("--devices", metavar="0,1|all")]
Timeout = Annotated[float, number("timeout", "SECONDS")]
BaselineOption = Annotated[Path | None, Option("--baseline", metavar="FILE")]
Language = Annotated[
    str, choice("lang", *LANGUAGES)
]  # `parsing.CommandGroup` replaces its default by the user's language


def sources(
    docs: list[Path] | None,
    contracts: list[Path] | None,
    definitions: list[Path] | None,
    source: list[Path] | None = None,
) -> "Sources":
    from aclprobe.catalog import Sources

    return Sources(tuple(docs or ()), tuple(contracts or ()), tuple(definitions or ()), source=tuple(source or ()))
