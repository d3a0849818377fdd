"""`audit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aclprobe.cli import options
from aclprobe.cli.printing import end_with
from aclprobe.garbage import rare_collections


@rare_collections(until_exit=True)
def audit(
    path: Annotated[Path, Argument(metavar="PATH")],
    apis: options.Apis = None,
    since: Annotated[str | None, Option(metavar="REV")] = None,
    baseline: options.BaselineOption = None,
    lang: options.Language = "en",
    out: options.Out = None,
    soc: options.Soc = None,
    docs: options.Docs = None,
    contracts: options.Contracts = None,
    definitions: options.DefinitionFiles = None,
) -> None:
    from aclprobe.audit.run import audit_result
    from aclprobe.reports.publishing import publish
    from aclprobe.reports.terminal.summary import print_summary
    from aclprobe.results.baseline import read_baseline
    from aclprobe.results.folder import choose_folder, claimed

    choose_folder(out)
    if baseline is not None:
        read_baseline(baseline)  # a bad file is reported before the work, and not after it
    result = audit_result(path, apis or (), soc=soc, since=since, sources=options.sources(docs, contracts, definitions))
    with claimed(out) as written:
        result = publish(result, written, baseline, lang)
    print_summary(result, written, lang)
    end_with(result, lang)
