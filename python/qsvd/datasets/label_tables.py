"""Converts the rows of label tables to entries, and merges the entries of several tables."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from qsvd.datasets.dataset import Entry
from qsvd.datasets.labels import canonicalize_label, is_blank, is_spreadsheet_error, normalize_text
from qsvd.datasets.listing import DirectoryListing
from qsvd.datasets.roles import assign_roles, count_roles, make_missing_column_error
from qsvd.datasets.tables import (
    TABLE_SUFFIXES,
    Row,
    Table,
    check_evaluated,
    read_table,
    require_rows,
)

_ONE_HOT_STEM = "_classes"
_TABLE_STEMS = ("labels", "metadata", _ONE_HOT_STEM)
_MAX_NAME_LENGTH = 200
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_EXPECTED_HEADER = (
    "the columns file and label, separated by commas, semicolons or tabs. To use other column "
    "names, pass --column file=NAME."
)


class LabelTable(NamedTuple):
    """The entries of one label table, and the headers of the columns that were not used."""

    path: Path
    entries: list[Entry]
    unused_headers: list[str]
    notes: list[str]
    decimal_mark: str


def is_label_table(file: Path) -> bool:
    """Return whether ``file`` has a default name for a label table, such as labels.csv."""
    return file.stem.lower() in _TABLE_STEMS and file.suffix.lower() in TABLE_SUFFIXES


def read_label_table(
    path: Path,
    listing: DirectoryListing,
    columns: Mapping[str, str],
    require_labels: bool,
    require_label_column: bool = True,
) -> LabelTable:
    """Read a label table. Without ``require_labels``, labels and listed files may be missing.

    Without ``require_label_column``, a table that has no such column gives empty labels.
    """
    table = read_table(path, lambda names: count_roles(names, columns), _EXPECTED_HEADER)
    role_indices = assign_roles(table, columns, path)
    other_indices = [
        index
        for index, name in enumerate(table.names)
        if name and index not in role_indices.values()
    ]
    is_one_hot = path.stem.lower() == _ONE_HOT_STEM and "label" not in role_indices
    needs_label_column = require_labels and require_label_column and not is_one_hot
    for role in ["file", "label"] if needs_label_column else ["file"]:
        if role not in role_indices:
            raise make_missing_column_error(f"{role} column", role, table, path)
    require_rows(table, path)
    entries = []
    for row in table.rows:
        for role, index in role_indices.items():
            if require_labels or role in ("file", "mask"):
                check_evaluated(row, index, role)
        cells = {role: row.cells[index] for role, index in role_indices.items()}
        if is_one_hot:
            cells["label"] = _decode_one_hot_label(row, table, other_indices, require_labels)
        entry = _make_entry(row.location, cells, listing, path.parent, require_labels)
        # If labels are required, skip the rows with a 1 in the one-hot column "Unlabeled", which
        # the annotation tool Roboflow uses for images without a label.
        if not (require_labels and is_one_hot and entry.label == "Unlabeled"):
            entries.append(entry)
    unused_headers = [] if is_one_hot else [table.headers[index] for index in other_indices]
    notes = [
        f"The column {table.headers[index]} is empty."
        for index in role_indices.values()
        if require_labels and not any(row.cells[index] for row in table.rows)
    ]
    return LabelTable(path, entries, unused_headers, notes, table.decimal_mark)


def join_tables(tables: list[LabelTable]) -> list[Entry]:
    """Return one entry per (file, mask) pair. Raise ValueError if rows or tables conflict."""
    entries_by_key: dict[tuple[str, str], Entry] = {}
    keys_by_directory: dict[Path, tuple[Path, set[tuple[str, str]]]] = {}
    for table in tables:
        keys = [(os.path.normpath(e.file), os.path.normpath(e.mask or "")) for e in table.entries]
        first_path, expected_keys = keys_by_directory.setdefault(
            table.path.parent, (table.path, set(keys))
        )
        if differing_keys := expected_keys ^ set(keys):
            raise ValueError(
                f"{first_path} and {table.path} disagree: {min(differing_keys)[0]} is missing from "
                "one table, or has another mask there. Remove or rename the outdated table."
            )
        for key, entry in zip(keys, table.entries, strict=True):
            entries_by_key[key] = (
                _merge_entries(entries_by_key[key], entry) if key in entries_by_key else entry
            )
    return list(entries_by_key.values())


def _merge_entries(first: Entry, second: Entry) -> Entry:
    for role in ("label", "group", "fold"):
        first_value, second_value = getattr(first, role), getattr(second, role)
        if (
            first_value
            and second_value
            and canonicalize_label(first_value) != canonicalize_label(second_value)
        ):
            raise ValueError(
                f"{first.location} and {second.location} disagree: they give {first.file.name} the "
                f"{role}s {first_value!r} and {second_value!r}. Remove the incorrect row."
            )
    fields: list[Any] = [a or b for a, b in zip(first, second, strict=True)]
    defect_masks = tuple(dict.fromkeys(first.defect_masks + second.defect_masks))
    return Entry(*fields)._replace(defect_masks=defect_masks)


def _decode_one_hot_label(
    row: Row, table: Table, class_indices: list[int], require_labels: bool
) -> str:
    """Return the header of the one-hot column that is 1 in ``row``."""
    values_by_index = {
        index: canonicalize_label(row.cells[index] or "0") for index in class_indices
    }
    active_classes = [
        table.headers[index] for index, value in values_by_index.items() if value != 0
    ]
    if len(active_classes) == 1 and set(values_by_index.values()) <= {0, 1}:
        return active_classes[0]
    if require_labels:
        raise ValueError(
            f"{row.location} marks {' and '.join(active_classes) or 'no class'}. Give each image a "
            "1 in the column of one class, and 0 in the other class columns."
        )
    return ""


def _make_entry(
    location: str,
    cells: dict[str, str],
    listing: DirectoryListing,
    directory: Path,
    require_labels: bool,
) -> Entry:
    for role in ("file", "label") if require_labels and "label" in cells else ("file",):
        if is_blank(text := normalize_text(cells[role])) or is_spreadsheet_error(text):
            hint = (
                f" ({text!r} denotes a missing value; if it is a class, rename it)" if text else ""
            )
            raise ValueError(
                f"{location} has no {role}{hint}. Fill in the cell, or remove the row if it "
                "contains units or totals."
            )

    def resolve_optional_path(role: str, must_exist: bool) -> Path | None:
        path_text = cells.get(role, "")
        if is_blank(path_text):
            return None
        return _resolve_path(location, role, path_text, listing, directory, must_exist)

    label, group, fold = (
        _parse_name(location, r, cells.get(r, "")) for r in ("label", "group", "fold")
    )
    file = _resolve_path(location, "file", cells["file"], listing, directory, require_labels)
    if (mask := resolve_optional_path("mask", require_labels)) == file:
        raise ValueError(
            f"{location} lists {file} as its own mask. Give the mask's directory and file name."
        )
    defect_mask = resolve_optional_path("defect_mask", False)
    defect_masks = [defect_mask] if defect_mask else []
    if defect_mask and os.path.isdir(defect_mask):  # noqa: PTH112
        defect_masks = DirectoryListing(defect_mask).images
    return Entry(location, file, label, group, fold, mask, tuple(defect_masks))


def _parse_name(location: str, role: str, text: str) -> str:
    """Validate and normalise the text of a label, group or fold cell."""
    if len(text) > _MAX_NAME_LENGTH or _CONTROL_CHARACTER.search(text):
        raise ValueError(
            f"{location}: the {role} {text[:40]!r} must be one line of at most {_MAX_NAME_LENGTH} "
            "printable characters. Check for an unclosed quote."
        )
    if role == "label":
        return normalize_text(text)
    if is_spreadsheet_error(text):
        raise ValueError(
            f"{location}: the {role} is the spreadsheet error {text}. Correct the cell."
        )
    # Strip a trailing ".0", because a spreadsheet may save the same group or fold as 3 and 3.0.
    return "" if is_blank(text) else re.sub(r"^([0-9]+)[.,]0+$", r"\1", normalize_text(text))


def _resolve_path(
    location: str,
    role: str,
    path_text: str,
    listing: DirectoryListing,
    directory: Path,
    must_exist: bool,
) -> Path:
    matches = listing.find_files(path_text, directory)
    if len(matches) > 1 and role != "defect_mask":
        raise ValueError(
            f"{location}: the {role} {path_text[:200]!r} could be {matches[0]} or {matches[1]}. "
            "Give its directory and its suffix."
        )
    if not matches and must_exist:
        hint = (
            " Spreadsheets drop leading zeros from numeric cells." if path_text.isdecimal() else ""
        )
        raise ValueError(
            f"{location}: the {role} {path_text[:200]!r} does not exist. Correct the path, which "
            f"is relative to {directory.absolute()}, or remove the row if it contains units or "
            f"totals.{hint}"
        )
    return matches[0] if len(matches) == 1 else directory / path_text
