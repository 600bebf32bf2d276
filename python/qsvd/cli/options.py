"""The arguments that several commands share, other than those that describe a grader."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from qsvd.cli.output import escape_controls, print_stderr

if TYPE_CHECKING:
    from qsvd.datasets import Dataset

Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="A directory of classes, or of train, val and test subsets; or a CSV file or "
        "workbook with the columns file, label and optionally group, fold and mask.",
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=NAME",
        help="The column for file, label, group, fold, mask or defect_mask. May be repeated.",
    ),
]
Folds = Annotated[
    int | None,
    Option(
        metavar="N",
        min=2,
        help="Assign N folds. By default the predefined folds or split, or else 5.",
    ),
]
IncludeTest = Annotated[
    bool,
    Option("--include-test", help="Ignore the split of DATA, and use all of its images."),
]
Jobs = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Process N images in parallel. By default, one for each core."),
]
Json = Annotated[bool, Option("--json", help="Print JSON in place of tables.")]
Catch = Annotated[
    str | None,
    Option(metavar="RECALL", help="Set the threshold for this recall of defects, as in 0.95."),
]
FalsePositiveRate = Annotated[
    str | None,
    Option(metavar="RATE", help="Set the threshold to reject this fraction of the good images."),
]
CsvOutput = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE.csv", help="Write here, not to standard output."),
]


def parse_rates(catch: str | None, false_positive_rate: str | None) -> dict[str, float]:
    """Return the values of the options --catch and --false-positive-rate that are given."""
    from qsvd.datasets.numbers import parse_quantity

    rates = {}
    for name, text, example in (
        ("catch", catch, 95),
        ("false_positive_rate", false_positive_rate, 2),
    ):
        if text is None:
            continue
        quantity = parse_quantity(text)
        if quantity and quantity.unit in ("", "%"):
            rates[name] = quantity.value / 100 if quantity.unit else quantity.value
        if not 0 < rates.get(name, 0) < 1:
            raise ValueError(
                f"--{name.replace('_', '-')} is {text}. Give a fraction between 0 and 1, such as "
                f"{example / 100} or {example}%. No threshold can guarantee 0% or 100%."
            )
    return rates


def load_dataset(
    path: Path,
    column_options: list[str] | None,
    target: str,
    *,
    labelled: bool = True,
    unlisted: bool = False,
    include_test: bool = False,
) -> Dataset:
    """Call `read_dataset`, and print its summary on standard error."""
    from qsvd.datasets import read_dataset

    columns: dict[str, str] = {}
    for option in column_options or []:
        role, _, name = option.partition("=")
        if not name or columns.setdefault(role.strip().lower().replace("-", "_"), name) != name:
            raise ValueError(
                f"--column {option} is not ROLE=NAME, or repeats a ROLE with a different NAME."
            )
    dataset = read_dataset(
        path,
        columns=columns,
        labelled=labelled,
        unlisted=unlisted,
        target=target,
        include_test=include_test,
    )
    # Without ``labelled``, regression targets stay strings. Omit them from the summary, which would
    # list each value as a class.
    shown = dataset if labelled or target != "number" else replace(dataset, labels=[])
    print_stderr(escape_controls(shown.summary()))
    return dataset
