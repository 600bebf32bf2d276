"""``qsvd demo``"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from qsvd.cli.evaluate import run_evaluate
from qsvd.cli.output import print_stdout


def run_demo(
    directory: Annotated[
        Path, Argument(metavar="DIRECTORY", help="Where to write the patches.")
    ] = Path("qsvd-demo"),
) -> None:
    """Cut labelled patches from two photographs, and evaluate on them."""
    from qsvd.learn.demo_data import write_demo_data

    write_demo_data(directory)
    print_stdout(f"{directory} has one subdirectory for each class. Lay out your own likewise.\n")
    run_evaluate(data=directory)
    name = shlex.quote(str(directory))
    print_stdout(
        f"\nNext:\n  qsvd evaluate {name} --report report.html\n"
        f"  qsvd train {name} -o model.qsvd\n  qsvd predict model.qsvd {name}"
    )
