import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from aclprobe.cli import options

_PROBLEMS_SHOWN = 5


def sdk(
    directory: Annotated[Path, Argument(metavar="DIR", help="New, empty, or written by this command before.")],
    faults: Annotated[
        Literal["seeds"] | None, Option("--faults", help="Plant five faults that were reported from devices.")
    ] = None,
    soc: options.Soc = None,
    docs: options.Docs = None,
    contracts: options.Contracts = None,
    definitions: options.DefinitionFiles = None,
) -> None:
    """Write the CPU reference as a toolkit, to build and run aclnn programs with no NPU."""
    from aclprobe.acl.socs import DEFAULT_SOC, soc_named
    from aclprobe.sdk.settings import Settings
    from aclprobe.sdk.toolkit import write_toolkit

    sources = options.sources(docs, contracts, definitions)
    paths = [tuple(map(str, group)) for group in (sources.docs, sources.contracts, sources.definitions)]
    settings = Settings(soc_named(soc or DEFAULT_SOC), faults, *paths)
    written = write_toolkit(directory, settings)
    for problem in written.skipped[:_PROBLEMS_SHOWN]:
        print(f"aclprobe: skipped {problem}", file=sys.stderr)
    if len(written.skipped) > _PROBLEMS_SHOWN:
        print(f"aclprobe: skipped {len(written.skipped)} pages in all", file=sys.stderr)
    planted = ", with the five seed faults" if faults else ""
    print(f"Wrote the CPU reference to {directory}, with the rules of {settings.soc}{planted}.")
    print(f"{written.apis} APIs check their arguments; {written.computed} of them also compute.\n")
    print(f"  source {shlex.quote(str(directory.absolute() / 'set_env.sh'))}")
    print('  g++ main.cpp -I"$ASCEND_HOME_PATH/include" -L"$ASCEND_HOME_PATH/lib64" -lascendcl -lnnopbase -lopapi')
