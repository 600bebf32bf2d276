"""Prints results on standard output, and messages and progress on standard error."""

from __future__ import annotations

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_controls(text: object, keep_newlines: bool = False) -> str:
    """Escape the control characters in file names and labels, which a terminal would execute."""
    lines = str(text).split("\n") if keep_newlines else [str(text)]
    return "\n".join(_CONTROL_CHARACTERS.sub(lambda m: ascii(m[0])[1:-1], line) for line in lines)


def print_stdout(message: object) -> None:
    """Print to standard output, with control characters escaped."""
    print(escape_controls(message, keep_newlines=True))


def print_stderr(message: object) -> None:
    """Print to standard error, with control characters escaped."""
    print(escape_controls(message, keep_newlines=True), file=sys.stderr)


def print_json(data: Any) -> None:
    """Print one JSON document."""
    print(json.dumps(data, indent=2))


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a table without cropping it to the terminal's width. No cell is parsed as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(Text(escape_controls(title)), justify="right" if index else "left")
    for row in rows:
        table.add_row(*(Text(escape_controls(cell)) for cell in row))
    Console(width=1_000_000).print(table, crop=False)


def start_table(
    header: Sequence[str], min_widths: Sequence[int]
) -> Callable[[Sequence[object]], None]:
    """Print the header of a table like `print_table`'s, and return a function that prints a row.

    Each row is flushed at once. A cell longer than its column shifts the rest of its row.
    """
    from rich.console import Console

    widths = [max(len(title), width) for title, width in zip(header, min_widths, strict=True)]
    gap = "   "

    def print_row(row: Sequence[object]) -> None:
        first, *others = map(escape_controls, row)
        print(first.ljust(widths[0]), *map(str.rjust, others, widths[1:]), sep=gap, flush=True)

    print_row(header)
    rule = "-" if Console().options.ascii_only else "─"
    print(rule * (sum(widths) + len(gap) * (len(widths) - 1)), flush=True)
    return print_row


def write_csv(output_path: Path | None, rows: Iterable[Sequence[object]]) -> None:
    """Stream rows to standard output, or write them atomically to ``output_path``."""
    from qsvd.images.writing import write_atomically

    if output_path is None:
        _write_rows(sys.stdout, rows)
        return
    with write_atomically(output_path) as file:
        text_file = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        _write_rows(text_file, rows)
        text_file.detach()


def append_csv(output_path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Append rows to a file that `write_csv` started."""
    with output_path.open("a", encoding="utf-8", errors="backslashreplace", newline="") as file:
        _write_rows(file, rows)


def _write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    from qsvd.datasets.tables import escape_formula

    csv.writer(file, lineterminator="\n").writerows(
        [escape_formula(escape_controls(cell)) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )


@contextmanager
def show_progress(is_enabled: bool = True) -> Iterator[None]:
    """Show a progress bar for the long loops in the block, if standard error is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    from qsvd.learn.utils.progress import listen_to_progress

    console = Console(stderr=True)
    is_hidden = not (is_enabled and console.is_terminal)
    with Progress(console=console, transient=True, disable=is_hidden, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def update_bar(stage: str, completed_count: int, total_count: int) -> None:
            if completed_count < bar.tasks[0].completed or bar.finished:
                bar.reset(task)
            bar.update(task, description=stage, completed=completed_count, total=total_count)

        with listen_to_progress(update_bar):
            yield
