"""Validates the arrays that have one entry for each image: labels, groups, folds and weights."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def check_column(name: str, values: ArrayLike | None, count: int) -> NDArray[Any]:
    """Return ``values`` as an array of ``count`` entries, none of which may be blank."""
    if values is None:
        raise ValueError(f"There are no {name}. Give one for each image.")
    column, blank_indices = _parse_column(name, values, count)
    if blank_indices:
        raise ValueError(
            f"{len(blank_indices)} of the {name} are blank, the first at position "
            f"{blank_indices[0]}. Fill them in, or leave those images out."
        )
    return column


def check_groups(groups: ArrayLike | None, count: int) -> NDArray[Any] | None:
    """Return each image's group. Each blank entry becomes a separate group."""
    if groups is None:
        return None
    column, blank_indices = _parse_column("groups", groups, count)
    if not blank_indices:
        return column
    names = column.astype(object)
    names[blank_indices] = [f"(blank at position {index})" for index in blank_indices]
    return names.astype(str)


def check_weights(weights: ArrayLike | None, count: int) -> NDArray[np.float64]:
    """Return each image's weight, scaled so that the positive weights have a mean of 1."""
    if weights is None:
        return np.ones(count)
    column = check_column("sample_weight", weights, count).astype(np.float64)
    if not (np.isfinite(column).all() and column.min() >= 0 and column.any()):
        raise ValueError("sample_weight must be finite, 0 or more, and not all zero.")
    return np.asarray(column / column[column > 0].mean())


def _parse_column(name: str, values: ArrayLike, count: int) -> tuple[NDArray[Any], list[int]]:
    """Return the array, and the indices of its blank entries."""
    column = np.asarray(values)
    if column.shape not in ((count,), (count, 1)):
        raise ValueError(f"There are {count} images, but {name} has shape {column.shape}.")
    column = column.reshape(count)
    if column.dtype.kind in "biu":
        return column, []
    # Without dtype=object, NumPy would convert a NaN among strings to the string "nan".
    cells = np.asarray(values, dtype=object).reshape(count).tolist()
    blank_indices = [index for index, cell in enumerate(cells) if is_blank_cell(cell)]
    is_text = all(isinstance(cell, str) for cell in cells)
    if column.dtype == object and not blank_indices and not is_text:
        column = np.array([str(cell) if isinstance(cell, tuple) else cell for cell in cells])
    return column, blank_indices


def is_blank_cell(cell: object) -> bool:
    """Whether ``cell`` is None, NaN, NaT, pandas' NA, or an empty or whitespace-only string."""
    # Detect missing values by self-comparison: ``cell == cell`` is False for NaN and NaT, and is
    # not a boolean for pandas' NA.
    equals_itself = cell == cell
    is_value = isinstance(equals_itself, bool | np.bool_) and equals_itself
    return cell is None or not is_value or not str(cell).strip()
