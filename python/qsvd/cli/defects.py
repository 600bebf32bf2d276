"""Writes a CSV row for each defect, for ``qsvd predict --defects``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qsvd.cli.output import append_csv, write_csv

DEFECT_COLUMNS = ("file", "label", "score", "x", "y", "width", "height", "area", "length", "unit")
_MILLIMETERS_BY_UNIT = {"": 1, "mm": 1, "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "cm": 10}


class DefectTable:
    """Collects the rows, and writes them atomically at the end, or at once if ``is_streaming``."""

    def __init__(self, path: Path, pixel_size: float | None, is_streaming: bool) -> None:
        self._path, self._pixel_size, self._is_streaming = path, pixel_size, is_streaming
        self._rows: list[Sequence[object]] = [DEFECT_COLUMNS]
        if is_streaming:
            write_csv(path, self._rows)

    def add(self, name: str, inspection: Any) -> None:
        """Add the defects in the `Inspection` of the image ``name``."""
        unit, rows = "px" if self._pixel_size is None else "mm", []
        for label, score, box, area, length in inspection.find_defects(self._pixel_size):
            sizes = (f"{size:.8g}" for size in (*box, area, length))
            rows.append([name, label, f"{score:.4f}", *sizes, unit])
        if self._is_streaming:
            append_csv(self._path, rows)
        else:
            self._rows += rows

    def finish(self) -> None:
        """Write the rows that are not written yet."""
        if not self._is_streaming:
            write_csv(self._path, self._rows)


def parse_pixel_size(text: str) -> float:
    """Return the value of --pixel-size in millimetres."""
    from qsvd.datasets.numbers import parse_quantity

    quantity = parse_quantity(text)
    if not (quantity and quantity.value > 0 and quantity.unit in _MILLIMETERS_BY_UNIT):
        raise ValueError(f"--pixel-size is {text}. Give a length in millimetres, such as 0.05.")
    return quantity.value * _MILLIMETERS_BY_UNIT[quantity.unit]
