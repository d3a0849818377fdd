"""`trace`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Argument, Exit, Option

from aclprobe.cli import options
from aclprobe.cli.printing import warn
from aclprobe.messages import Message

if TYPE_CHECKING:
    from aclprobe.trace.result import TraceResult

_USERS_VARIABLES = dict(os.environ)  # before `main` limits our own threads


def trace(
    command: Annotated[list[str], Argument(metavar="COMMAND...")],
    target: options.TargetOption = None,
    soc: options.Socs = None,
    refuse: Annotated[bool, Option("--refuse")] = False,
    lang: options.Language = "en",
    out: options.Out = None,
    docs: options.Docs = None,
    contracts: options.Contracts = None,
    definitions: options.DefinitionFiles = None,
    source: options.SourceFolders = None,
) -> None:
    from aclprobe.trace.tracing import TraceOptions, trace

    asked = TraceOptions(
        command=command,
        variables=_USERS_VARIABLES,
        target=target,
        socs=soc or (),
        refuse=refuse,
        sources=options.sources(docs, contracts, definitions, source),
        lang=lang,
        out=out,
    )
    end_with_trace(*trace(asked), lang)


def end_with_trace(result: "TraceResult", out: Path, lang: str) -> NoReturn:
    """Where output is kept, what makes the run no clean pass is on the standard error too."""
    from aclprobe.trace.reporting.terminal import print_trace
    from aclprobe.trace.reporting.wording import gap_warning

    print_trace(result, out, lang)
    if not (sys.stdout.isatty() and sys.stderr.isatty()):
        if result.incomplete:
            warn(Message.clauses(result.incomplete), lang)
        elif result.exit_status == 0 and (gap := gap_warning(result)):
            warn(gap, lang)
    raise Exit(result.exit_status)
