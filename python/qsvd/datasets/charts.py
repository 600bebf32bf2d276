"""Reads the table of a colour calibration chart."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsvd.datasets.numbers import read_numbers
from qsvd.datasets.tables import MissingColumnError, check_evaluated, read_table, require_rows

CHART_COLUMNS = [f"{prefix}_{channel}" for prefix in ("measured", "reference") for channel in "rgb"]


class Chart(NamedTuple):
    """The patch colours, each of shape (n_patches, 3), and each patch's file and line number."""

    measured: NDArray[np.float64]
    reference: NDArray[np.float64]
    locations: list[str]


def read_chart(path: Path) -> Chart:
    """Read the measured and reference colours of a chart from a CSV file or a workbook."""
    expected_header = f"the columns {', '.join(CHART_COLUMNS)}."
    table = read_table(path, lambda names: len(set(names) & set(CHART_COLUMNS)), expected_header)
    if missing_names := [name for name in CHART_COLUMNS if name not in table.names]:
        raise MissingColumnError(
            f"{path} has no column {missing_names[0]}. A chart needs {expected_header}"
        )
    require_rows(table, path)
    indices = [table.get_column_index(name, path) for name in CHART_COLUMNS]
    locations = [row.location for row in table.rows]
    columns = list(zip(CHART_COLUMNS, indices, strict=True))
    for row, (name, index) in product(table.rows, columns):
        check_evaluated(row, index, name)
    color_arrays = []
    for rgb_columns in (columns[:3], columns[3:]):
        cells = [row.cells[index] for row in table.rows for _, index in rgb_columns]
        cell_locations = [
            f"{location}: {name}" for location in locations for name, _ in rgb_columns
        ]
        values, _ = read_numbers(cells, cell_locations, default_decimal_mark="", max_value=2**16)
        color_arrays.append(np.reshape(values, (-1, 3)))
    colors = np.hstack(color_arrays)
    tolerance = 0.51 if np.median(colors) > 2 else 0.0051
    if len(colors) > 4:
        for aggregate, name in ((np.sum, "totals"), (np.mean, "means")):
            if np.allclose(colors[-1], aggregate(colors[:-1], axis=0), rtol=1e-4, atol=tolerance):
                raise ValueError(
                    f"{locations[-1]} contains the {name} of the rows above. Remove that row."
                )
    return Chart(colors[:, :3], colors[:, 3:], locations)
