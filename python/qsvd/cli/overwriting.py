"""Checks, before images are processed, that an output path is writable and safe to overwrite."""

import csv
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from qsvd.cli.defects import DEFECT_COLUMNS

DIAGNOSTIC_COLUMNS = "novelty_score", "novelty_cause", "model_sha256"
_REPORT_SIGNATURE = (
    b'<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
    b"style-src 'unsafe-inline'\">\n<title>"
)


def check_output(output: Path | None, inputs: Iterable[Path | None], output_type: str) -> None:
    """Raise an error unless ``output`` is new, empty, or an ``output_type`` file that qsvd wrote.

    ``output_type`` is a key of `_DETECTORS`, such as "model".
    """
    from qsvd.datasets.workbooks import WORKBOOK_SUFFIXES
    from qsvd.images.writing import require_writable

    if output is None:
        return
    if output.is_dir():
        raise ValueError(f"{output} is a directory. Give the name of a file to write.")
    if not output.parent.is_dir():
        raise ValueError(f"The directory {output.parent} does not exist. Create it first.")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is an input, and would be overwritten. Give another name.")
    if output.is_file() and output.stat().st_size and not _DETECTORS[output_type](output):
        raise ValueError(
            f"{output} would be overwritten, but is not a {output_type} as qsvd writes it. Give "
            "another name, or delete it first."
        )
    if output.suffix.lower() in WORKBOOK_SUFFIXES:
        raise ValueError(f"{output} is named as a workbook, which qsvd does not write. Use .csv.")
    require_writable(output)


def _is_model(path: Path) -> bool:
    from qsvd.learn.serialization.model_file import is_model_file

    return is_model_file(path)


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _REPORT_SIGNATURE in file.read(512)


def _is_predictions(path: Path) -> bool:
    from qsvd.learn.tasks.registry import TASKS

    header = _read_header(path)
    if tuple(header[-len(DIAGNOSTIC_COLUMNS) :]) == DIAGNOSTIC_COLUMNS:
        del header[-len(DIAGNOSTIC_COLUMNS) :]
    return header[:1] == ["file"] and any(task.is_output_header(header[1:]) for task in TASKS)


def _is_features(path: Path) -> bool:
    """Whether the columns are "file", "label", and features of the families that recipes use."""
    from qsvd.learn.recipes.definitions import RECIPES

    header = _read_header(path)
    if header[:2] != ["file", "label"] or not header[2:]:
        return False
    names = (name for build in RECIPES.values() for name in build().features.feature_names())
    return set(map(_normalize_name, header[2:])) <= set(map(_normalize_name, names))


def _normalize_name(feature_name: str) -> str:
    """Replace what follows the family prefix by 0: "F12" gives "F0", and "mia_a" gives "mia_0"."""
    return re.sub(r"(?<=_)\S+|\d+$", "0", feature_name)


def _read_header(path: Path) -> list[str]:
    with path.open(encoding="utf-8", errors="replace") as file:
        line = file.readline(2**24)
    try:
        return next(csv.reader([line]))
    except csv.Error:
        return []


_DETECTORS: dict[str, Callable[[Path], bool]] = {
    "model": _is_model,
    "report": _is_report,
    "table of predictions": _is_predictions,
    "table of features": _is_features,
    "table of defects": lambda path: tuple(_read_header(path)) == DEFECT_COLUMNS,
}
