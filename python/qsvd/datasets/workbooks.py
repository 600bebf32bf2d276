"""Reads the cells of spreadsheet workbooks."""

import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

MAX_UNPACKED_BYTES = 2**29
MAX_CELLS = 20_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_FORMULA_TAG = re.compile(rb"<(\w+:)?f[ >]")
_UNIT_STYLE = re.compile(rb'%|&quot;|numFmtId="(9|10)"')
_FORMAT_LITERAL = re.compile(r'"[^"]*"|\\.')

Grid = list[list[str]]


class NumericCell(str):
    """A numeric cell as text in the spreadsheet's General format, with its exact ``value``."""

    value: float
    is_percent = False
    format_unit = ""  # The quoted text in the cell's number format, such as kg in 0.0" kg".


class UnevaluatedFormula(str):
    """The text of a formula cell that was saved without a cached result."""


def read_sheets(path: Path) -> dict[str, Grid]:
    """Map the name of each visible sheet to its rows of cells."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    supports_merged_cells = path.suffix.lower() != ".ods"
    try:
        with path.open("rb") as file:
            needs_openpyxl = zipfile.is_zipfile(file) and _inspect_archive(file)
            file.seek(0)
            with CalamineWorkbook.from_filelike(file) as workbook:
                sheets = [
                    workbook.get_sheet_by_name(
                        metadata.name, load_merged_cells=supports_merged_cells
                    )
                    for metadata in workbook.sheets_metadata
                    if metadata.typ == SheetTypeEnum.WorkSheet
                    and metadata.visible == SheetVisibleEnum.Visible
                ]
            if any(math.prod(sheet.end or ()) > MAX_CELLS for sheet in sheets):
                raise CalamineError(f"a sheet spans over {MAX_CELLS:,} cells")
            grids = {sheet.name: _read_grid(sheet) for sheet in sheets}
            if needs_openpyxl:
                _mark_formulas_and_units(file, grids)
    except (CalamineError, zipfile.BadZipFile, ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path} cannot be read as a workbook ({str(error)[:120]}). Copy the table to a new "
            'workbook without a password, or save it as "CSV UTF-8".'
        ) from None
    if supports_merged_cells:
        for sheet in sheets:
            _fill_merged_cells(grids[sheet.name], sheet.merged_cell_ranges or ())
    return grids


def _inspect_archive(file: IO[bytes]) -> bool:
    """Return whether a workbook may have formulas, or number formats with units.

    Raise ValueError if its uncompressed size exceeds MAX_UNPACKED_BYTES.
    """
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB")
        patterns = {"xl/worksheets/": _FORMULA_TAG, "xl/styles.xml": _UNIT_STYLE}
        return any(
            name.startswith(prefix) and pattern.search(archive.read(name))
            for name in archive.namelist()
            for prefix, pattern in patterns.items()
        )


def _read_grid(sheet: Any) -> Grid:
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [list(map(_convert_cell, row)) for row in rows]


def _convert_cell(value: Any) -> str:
    """Return a cell's value as text in the General format. An error cell gives its error code."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        cell = NumericCell(f"{value:.15g}")
        cell.value = float(value)
        return cell
    return str(getattr(value, "value", value)).strip()


def _mark_formulas_and_units(file: IO[bytes], grids: dict[str, Grid]) -> None:
    """Mark unevaluated formulas and number formats with units in ``grids``, with openpyxl.

    calamine is faster, but reads neither formulas nor number formats.
    """
    import openpyxl

    # openpyxl warns about workbook features that it does not support.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        workbook = openpyxl.load_workbook(file, read_only=True)
        for name, grid in grids.items():
            formulas = []
            cached_results = set()
            for row, column, source_cell in _iterate_cells(workbook[name]):
                cell = "".join(grid[row][column : column + 1]) if row < len(grid) else ""
                if cell and isinstance(number := grid[row][column], NumericCell):
                    number.is_percent = "%" in _FORMAT_LITERAL.sub("", source_cell.number_format)
                    quoted_texts = source_cell.number_format.partition(";")[0].split('"')[1::2]
                    number.format_unit = "".join(quoted_texts).strip()
                if source_cell.data_type == "f":
                    formulas.append((row, column, str(source_cell.value)))
                    cached_results.add(cell)
            # If the workbook requests recalculation on load and every cached result is empty or 0,
            # its writer did not evaluate the formulas. Mark each as `UnevaluatedFormula`.
            if workbook.calculation.fullCalcOnLoad and cached_results <= {"", "0"}:
                for row, column, formula in formulas:
                    grid += [[] for _ in range(row + 1 - len(grid))]
                    grid[row] += [""] * (column + 1 - len(grid[row]))
                    grid[row][column] = UnevaluatedFormula(formula)


def _iterate_cells(sheet: Any) -> Iterator[tuple[int, int, Any]]:
    sheet.reset_dimensions()  # Some programs store incorrect sheet dimensions.
    for row in sheet.iter_rows():
        yield from ((cell.row - 1, cell.column - 1, cell) for cell in row if cell.value is not None)


def _fill_merged_cells(grid: Grid, ranges: Any) -> None:
    """Copy the value of each vertically merged cell into every row that the cell spans."""
    for (top, left), (bottom, _) in ranges:
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
