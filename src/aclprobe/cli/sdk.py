"""`sdk`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aclprobe.cli import options
from aclprobe.cli.printing import warn
from aclprobe.messages import Message

_PROBLEMS_SHOWN = 5


def sdk(
    directory: Annotated[Path, Argument(metavar="DIR")],
    faults: Annotated[str | None, options.choice("faults", "seeds")] = None,
    strict: Annotated[bool, Option("--strict")] = False,
    lang: options.Language = "en",
    soc: options.Soc = None,
    docs: options.Docs = None,
    contracts: options.Contracts = None,
    definitions: options.DefinitionFiles = None,
    source: options.SourceFolders = None,
) -> None:
    from aclprobe.acl.socs import DEFAULT_SOC, soc_named
    from aclprobe.sdk.settings import Settings
    from aclprobe.sdk.toolkit import write_toolkit

    sources = options.sources(docs, contracts, definitions, source)
    settings = Settings.of(soc_named(soc or DEFAULT_SOC), sources, strict=strict, faults=faults)
    written = write_toolkit(directory, settings)
    for problem in written.skipped[:_PROBLEMS_SHOWN]:
        warn(Message("sdk_command.skipped", problem=problem), lang)
    if len(written.skipped) > _PROBLEMS_SHOWN:
        warn(Message("sdk_command.skipped_in_all", count=len(written.skipped)), lang)
    for notice in written.notices:
        warn(notice, lang)
    done = Message(
        "sdk_command.written_with_faults" if faults else "sdk_command.written", folder=directory, soc=settings.soc
    )
    print(done.worded(lang))
    print(Message("sdk_command.counts", apis=written.apis, computed=written.computed).worded(lang), end="\n\n")
    print(f"  source {shlex.quote(str(directory.absolute() / 'set_env.sh'))}")
    print('  g++ main.cpp -I"$ASCEND_HOME_PATH/include" -L"$ASCEND_HOME_PATH/lib64" -lascendcl -lnnopbase -lopapi')
