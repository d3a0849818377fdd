"""Arguments and exit codes. Each command imports what it needs when it runs, so that --help stays quick."""

import os
import sys
import traceback

import typer

from aclprobe.cli import audit, cases, check, contracts, doctor, explain, saved, sdk
from aclprobe.errors import AclprobeError

_INTERRUPTED = 130  # how Typer ends on Ctrl-C

app = typer.Typer(
    help="Makes the documentation of Ascend's aclnn operators executable.",
    epilog="Exit status: 0 no fault, 1 faults, 2 could not do the job.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(check.demo)
app.command()(check.check)
app.command()(doctor.doctor)
app.command()(saved.replay)
app.command()(saved.report)
app.command()(saved.compare)
app.command()(explain.explain)
app.command()(contracts.contracts)
app.command()(cases.cases)
app.command()(audit.audit)
app.command()(sdk.sdk)


def main() -> None:
    # Tensors are small and workers are processes: BLAS threads would only fight over the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="aclprobe")
    except SystemExit as ended:
        if ended.code != _INTERRUPTED:
            raise
        print("aclprobe: interrupted", file=sys.stderr)
        sys.exit(2)
    except (AclprobeError, OSError) as error:
        print(f"aclprobe: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:  # left to Python, this would exit 1, which means "faults"
        traceback.print_exc()
        print("aclprobe: this is a bug in aclprobe, not in the library under test", file=sys.stderr)
        sys.exit(2)
