"""Assigns the columns of a label table to roles, such as file, label and group."""

from collections.abc import Mapping
from pathlib import Path

from qsvd.datasets.splits import parse_subset_name
from qsvd.datasets.tables import MissingColumnError, Table, normalize_column_name

# Alternative column names for each role, used if no column has the name of the role itself.
ROLE_ALIASES = {
    "file": (
        *("filename", "file_name", "filepath", "file_path", "path"),
        *("image", "image_id", "image_name", "image_path"),
    ),
    "label": ("class", "category", "labels", "class_name"),
    "group": (),
    "fold": (),
    "mask": (),
    "defect_mask": (),
}
_SPLIT_COLUMN_NAMES = ("split", "set", "subset", "partition")


def check_roles(columns: Mapping[str, str]) -> None:
    """Raise ValueError if a key of ``columns`` is not a known role."""
    if unknown_roles := [role for role in columns if role not in ROLE_ALIASES]:
        raise ValueError(
            f"{unknown_roles[0]!r} is not a column role. Choose from {', '.join(ROLE_ALIASES)}."
        )


def count_roles(names: list[str], columns: Mapping[str, str]) -> int:
    """Return how many roles, such as file and label, match a column name in ``names``.

    `read_table` takes the row with the highest count as the header.
    """
    return sum(bool(_find_matching_columns(role, names, columns)) for role in ROLE_ALIASES)


def assign_roles(table: Table, columns: Mapping[str, str], path: Path) -> dict[str, int]:
    """Return the column index for each role that is present in ``table``."""
    role_indices = {}
    for role in ROLE_ALIASES:
        matches = _find_matching_columns(role, table.names, columns)
        if len(matches) > 1:
            raise ValueError(
                f"{path} has the columns {matches[0]} and {matches[1]}, and either could be the "
                f"{role}. Choose one, as in --column {role}={matches[0]}."
            )
        if matches:
            role_indices[role] = table.get_column_index(matches[0], path)
        elif role in columns:
            raise make_missing_column_error(f"column {columns[role]!r}", role, table, path)
    if "fold" in role_indices:
        return role_indices
    for name in _SPLIT_COLUMN_NAMES:
        if name not in table.names:
            continue
        index = table.get_column_index(name, path)
        cells = {row.cells[index] for row in table.rows} - {""}
        if index not in role_indices.values() and cells and all(map(parse_subset_name, cells)):
            role_indices["fold"] = index
    return role_indices


def make_missing_column_error(
    description: str, role: str, table: Table, path: Path
) -> MissingColumnError:
    """Return the error for a table that has no column for ``role``."""
    headers = ", ".join(filter(None, table.headers))[:300]
    return MissingColumnError(
        f"{path} has no {description}; its columns are {headers}. Select one with --column "
        f"{role}=NAME."
    )


def _find_matching_columns(role: str, names: list[str], columns: Mapping[str, str]) -> list[str]:
    explicit_names = {
        explicit_role: normalize_column_name(str(header))
        for explicit_role, header in columns.items()
    }
    if role in explicit_names:
        return [explicit_names[role]] if explicit_names[role] in names else []
    unassigned_names = set(names) - set(explicit_names.values())
    if role in unassigned_names:
        return [role]
    return [name for name in ROLE_ALIASES[role] if name in unassigned_names]
