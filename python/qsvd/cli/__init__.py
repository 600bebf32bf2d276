"""The ``qsvd`` command. Each command imports its own dependencies, so that --help is fast."""

import io
import logging
import os
import sys
import warnings

import typer

from qsvd.cli import compare, demo, drift, evaluate, features, info, predict, train
from qsvd.cli.output import print_stderr

# Exit statuses: 128 plus the signal number (SIGINT, SIGPIPE), as in a shell.
_INTERRUPTED, _CLOSED_PIPE = 130, 141

app = typer.Typer(
    help="Grade surfaces from photographs. Try `qsvd demo` first.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("demo")(demo.run_demo)
app.command("evaluate")(evaluate.run_evaluate)
app.command("compare")(compare.run_compare)
app.command("train")(train.run_train)
app.command("predict")(predict.run_predict)
app.command("drift")(drift.run_drift)
app.command("features")(features.run_features)
app.command("info")(info.run_info)


def main() -> None:
    """Run the command line. Bad input gives a message and exit status 2, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # joblib warns about cancelled tasks when a closed output pipe stops the command early.
    warnings.filterwarnings("ignore", message=r"\d+ tasks", module="joblib")
    warnings.showwarning = lambda message, *_, **__: print_stderr(message)
    # tifffile's log is redundant, because an unreadable TIFF also raises an exception.
    logging.getLogger("tifffile").disabled = True
    try:
        try:
            app(prog_name="qsvd")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os._exit(_CLOSED_PIPE)
    except SystemExit as exit_request:
        # Typer and Rich convert BrokenPipeError to exit status 1.
        if isinstance(exit_request.__context__, BrokenPipeError):
            os._exit(_CLOSED_PIPE)
        # After Ctrl-C, temporary files are already removed, so exit without joining worker threads.
        if exit_request.code == _INTERRUPTED:
            os._exit(_INTERRUPTED)
        raise
    except (ValueError, OSError, MemoryError) as error:
        message = str(error) or "There is not enough memory. Use fewer or smaller images."
        if isinstance(error, OSError) and error.filename:
            message = f"{os.fsdecode(error.filename)}: {error.strerror}."
        print_stderr(f"Error: {message}")
        sys.exit(2)
