"""Reads tables from CSV files and workbooks, detecting the delimiter and the header row."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from qsvd.datasets.workbooks import WORKBOOK_SUFFIXES, UnevaluatedFormula, read_sheets

MAX_TABLE_BYTES = 64 * 2**20
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)

_DELIMITERS = ",;\t"
_END_SENTINEL = "\ud800"  # A lone surrogate, which cannot occur in decoded UTF-8.
_MAX_HEADER_SEARCH_ROWS = 50
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


class Row(NamedTuple):
    """A table row: its file and line number for messages, and its whitespace-stripped cells."""

    location: str
    cells: list[str]


class Table(NamedTuple):
    """A parsed table, in which every row has as many cells as the header.

    ``headers`` are the column names as written, and ``names`` are their `normalize_column_name`
    forms. ``decimal_mark`` is "," for a semicolon-delimited file, and otherwise ".".
    """

    headers: list[str]
    names: list[str]
    rows: list[Row]
    decimal_mark: str

    def get_column_index(self, name: str, path: Path) -> int:
        """Return the index of the column ``name``. Raise ValueError if the name is duplicated."""
        if self.names.count(name) > 1:
            raise ValueError(f"{path} has two columns named {name}. Rename or remove one.")
        return self.names.index(name)


class MissingColumnError(ValueError):
    """A table lacks a required column. Callers catch this error to skip unrelated tables."""


class _HeaderMatch(NamedTuple):
    score: int
    row_index: int


def escape_formula(text: str) -> str:
    """Prefix ``text`` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def normalize_column_name(header: str) -> str:
    """Case-fold ``header``, and replace runs of spaces, hyphens and underscores with "_"."""
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())


def read_table(path: Path, score_header: Callable[[list[str]], int], expected_header: str) -> Table:
    """Read a table whose header is the first row that maximises ``score_header(names)``.

    Rows above the header, empty rows and repeated headers are skipped. ``expected_header``
    describes the required columns in the error message.
    """
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(
            f"{path} exceeds the size limit of {MAX_TABLE_BYTES >> 20} MB for a table."
        )
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    row_readers = _make_sheet_readers(path) if is_workbook else _make_csv_readers(path)
    header_matches = {key: _find_header(read(), score_header) for key, read in row_readers.items()}
    best_score = max((match.score for match in header_matches.values()), default=0)
    best_keys = [key for key, match in header_matches.items() if match.score == best_score]
    if not best_score:
        first_row = next(
            (row for read in row_readers.values() for row in read() if any(row.cells)), None
        )
        preview = ",".join(first_row.cells)[:80] if first_row else ""
        raise MissingColumnError(
            f"{path} needs a header row with {expected_header} The first row is {preview!r}."
        )
    if is_workbook and len(best_keys) > 1:
        raise ValueError(
            f"{path} has a matching table on both the sheets {best_keys[0]!r} and "
            f"{best_keys[1]!r}. Merge the sheets, or hide the one to ignore."
        )
    header, *data_rows = islice(
        row_readers[best_keys[0]](), header_matches[best_keys[0]].row_index, None
    )
    names = list(map(normalize_column_name, header.cells))
    if not any(map(_has_values, data_rows)):
        for row in data_rows:
            for index in range(len(row.cells)):
                check_evaluated(row, index, "value")
    rows = [row for row in data_rows if _has_values(row) and row.cells != header.cells]
    # R's write.table adds a first column of row numbers that has no header. Drop that column.
    if all(
        row.cells[0] == str(row_number) and any(row.cells[len(names) :])
        for row_number, row in enumerate(rows, 1)
    ):
        rows = [Row(row.location, row.cells[1:]) for row in rows]
    decimal_mark = "," if best_keys[0] == ";" else "."
    return Table(header.cells, names, [_resize_row(len(names), row) for row in rows], decimal_mark)


def require_rows(table: Table, path: Path) -> None:
    """Raise ValueError if ``table`` has no data rows."""
    if not table.rows:
        raise ValueError(f"{path} has no rows below its header. Add the data rows.")


def check_evaluated(row: Row, index: int, role: str) -> None:
    """Raise ValueError if the cell at ``index`` is a formula that was saved without its value."""
    if isinstance(cell := row.cells[index], UnevaluatedFormula):
        raise ValueError(
            f"{row.location} has no {role}: the formula {cell[:40]} was saved without its value. "
            "Open the workbook in a spreadsheet program, and save it again."
        )


def _has_values(row: Row) -> bool:
    """Return whether ``row`` has a cell that is neither empty nor an unevaluated formula."""
    return any(cell and not isinstance(cell, UnevaluatedFormula) for cell in row.cells)


def _find_header(rows: Iterator[Row], score_header: Callable[[list[str]], int]) -> _HeaderMatch:
    scores = [0]
    # ``rows`` may come from a CSV reader with the wrong delimiter, so stop at a parse error. If
    # `read_table` selects that reader, it parses the rows again and raises the error.
    with suppress(ValueError):
        for row in islice(rows, _MAX_HEADER_SEARCH_ROWS):
            scores.append(score_header(list(map(normalize_column_name, row.cells))))
    return _HeaderMatch(max(scores), scores.index(max(scores)) - 1)


def _resize_row(column_count: int, row: Row) -> Row:
    """Pad or trim ``row`` to ``column_count`` cells, and undo `escape_formula`."""
    if _has_values(Row(row.location, row.cells[column_count:])):
        raise ValueError(
            f"{row.location} has {len(row.cells)} cells, but the header has {column_count}. "
            "Put double quotes around any cell that contains the delimiter."
        )
    cells = [
        c[1:] if c.startswith("'") and _FORMULA.match(c, 1) else c for c in row.cells[:column_count]
    ]
    return Row(row.location, cells + [""] * (column_count - len(cells)))


def _make_csv_readers(path: Path) -> dict[str, Callable[[], Iterator[Row]]]:
    """Map each candidate delimiter to a function that iterates over the rows of a CSV file."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_TABLE_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(
            f'{path} is not UTF-8 text. Save the table as "CSV UTF-8", or as an .xlsx workbook.'
        ) from None
    return {
        delimiter: partial(_iterate_csv_rows, text, delimiter, path) for delimiter in _DELIMITERS
    }


def _iterate_csv_rows(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    # Append a sentinel line to detect an unclosed quote, which makes the sentinel part of the last
    # cell instead of a separate row.
    lines = chain(io.StringIO(text, newline=""), [_END_SENTINEL])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for row in reader:
            if row == [_END_SENTINEL]:
                return
            if row and row[-1].endswith(_END_SENTINEL):
                raise csv.Error("the file ends inside a cell")
            yield Row(f"{path}, line {line_number}", [cell.strip() for cell in row])
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line_number} is not valid CSV ({error}). Check for an unclosed quote."
        ) from None


def _make_sheet_readers(path: Path) -> dict[str, Callable[[], Iterator[Row]]]:
    """Map the name of each visible sheet to a function that iterates over its rows."""
    return {
        name: [Row(f"{path}, row {number}", row) for number, row in enumerate(grid, 1)].__iter__
        for name, grid in read_sheets(path).items()
    }
