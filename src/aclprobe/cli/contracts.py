"""`contracts`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from aclprobe.cli import options
from aclprobe.cli.printing import warn
from aclprobe.messages import Message

if TYPE_CHECKING:
    from aclprobe.catalog import Catalog
    from aclprobe.commands.listing.entries import ListedContract

_MOST_SHOWN_WHOLE = 10


def contracts(
    apis: options.Apis = None,
    out: Annotated[Path | None, Option(metavar="DIR")] = None,
    as_json: options.JsonOption = False,
    lang: options.Language = "en",
    soc: options.Soc = None,
    docs: options.Docs = None,
    contracts: options.Contracts = None,
    definitions: options.DefinitionFiles = None,
    source: options.SourceFolders = None,
) -> None:
    import msgspec

    from aclprobe.catalog import Catalog
    from aclprobe.commands.listing.entries import entries
    from aclprobe.commands.listing.selection import export, listed_apis

    catalog, notices = Catalog(options.sources(docs, contracts, definitions, source)), list[Message]()
    names = listed_apis(catalog, apis or (), notices)
    if out:
        export(catalog, names, out)
    listed = entries(catalog, names, soc)
    if as_json:
        print(msgspec.json.Encoder().encode_lines(listed).decode(), end="")
    else:
        _show(catalog, listed, lang, in_full=bool(apis) or len(names) <= _MOST_SHOWN_WHOLE)
    for notice in notices:
        warn(notice, lang)


def _show(catalog: "Catalog", listed: "list[ListedContract]", lang: str, *, in_full: bool) -> None:
    from aclprobe.cases.differences import differences
    from aclprobe.commands.listing.entries import totals
    from aclprobe.reports.terminal.contract_view import ContractView

    view = ContractView(lang)
    for entry in listed:
        view.headline(entry.api, rules=entry.rules, unread=entry.unread, runnable=entry.runnable, golden=entry.golden)
        if in_full:
            view.details(catalog.contract(entry.api))
            view.enforced_side(catalog.enforced(entry.api), entry.soc, differences(catalog, entry.api, entry.soc))
        elif entry.contradictions:
            view.contradictions(catalog.contract(entry.api))
    view.totals(**totals(listed))
