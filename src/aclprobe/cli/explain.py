"""`explain`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from aclprobe.cli import options
from aclprobe.cli.printing import warn
from aclprobe.errors import InputError
from aclprobe.garbage import rare_collections
from aclprobe.messages import Message


@rare_collections(until_exit=True)
def explain(
    file: Annotated[Path, Argument(metavar="FILE")],
    as_json: options.JsonOption = False,
    returned: Annotated[int | None, options.number("returned", "STATUS")] = None,
    lang: options.Language = "en",
    soc: options.Soc = None,
    docs: options.Docs = None,
    contracts: options.Contracts = None,
    definitions: options.DefinitionFiles = None,
    source: options.SourceFolders = None,
) -> None:
    from aclprobe.callfiles.text import TextStream
    from aclprobe.catalog import Catalog
    from aclprobe.catalog.stale_notices import stale_notices
    from aclprobe.explain import explain_text
    from aclprobe.reports.terminal import explanation

    catalog = Catalog(options.sources(docs, contracts, definitions, source))
    shown, count = explanation.Display(catalog, lang), 0
    with_notices: list[str] = []
    for answer in explain_text(TextStream.from_file(file), catalog, soc, returned):
        sys.stdout.buffer.write(explanation.as_json(answer) if as_json else f"{shown.text(answer)}\n".encode())
        count += 1
        if answer.api and answer.notices:
            with_notices.append(answer.api)
    sys.stdout.flush()
    for notice in stale_notices(catalog, with_notices):
        warn(notice, lang)
    if not count:
        raise InputError(Message("command.nothing_to_explain", file=file))
