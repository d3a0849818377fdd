"""Arguments and exit codes. Each command imports what it needs when it runs, so that --help stays quick."""

import os
import sys
from typing import Annotated, NoReturn

import typer

from aclprobe import __version__
from aclprobe.cli import audit, cases, check, contracts, doctor, explain, options, saved, sdk, trace
from aclprobe.cli.parsing import Command, CommandGroup, language_of
from aclprobe.cli.pipes import survive_closed_pipes
from aclprobe.cli.printing import warn
from aclprobe.errors import AclprobeError, system_reason
from aclprobe.messages import Message

_INTERRUPTED = 130  # how Typer ends on Ctrl-C

app = typer.Typer(
    cls=CommandGroup,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    check.demo,
    check.check,
    doctor.doctor,
    saved.replay,
    saved.report,
    saved.compare,
    explain.explain,
    contracts.contracts,
    cases.cases,
    audit.audit,
    sdk.sdk,
):
    app.command(cls=Command)(_command)
# Options after the traced command's name are its own, even where the user leaves out the "--".
app.command(cls=Command, context_settings={"allow_interspersed_args": False})(trace.trace)


@app.callback(invoke_without_command=True)
def _before_command(
    context: typer.Context,
    lang: options.Language = "en",
    version: Annotated[bool, typer.Option("--version")] = False,
) -> None:
    if version:
        print(f"aclprobe {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(2)


def main() -> None:
    # Tensors are small and workers are processes: BLAS threads would only fight over the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    survive_closed_pipes()
    try:
        app(prog_name="aclprobe")
    except SystemExit as ended:
        if ended.code != _INTERRUPTED:
            raise
        _fail(Message("command.interrupted"))
    except AclprobeError as error:
        _fail(error.reason)
    except OSError as error:
        _fail(system_reason(error))
    except Exception:  # left to Python, this would exit 1, which means "faults"
        import traceback

        traceback.print_exc()
        _fail(Message("command.bug"))


def _fail(reason: Message) -> NoReturn:
    warn(reason, language_of(sys.argv[1:]))
    sys.exit(2)
