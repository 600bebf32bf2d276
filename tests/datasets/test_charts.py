"""Colour charts: number formats, workbooks, and errors that identify the invalid row."""

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose

from qsvd.cli.grader_options import GraderOptions
from qsvd.datasets.charts import CHART_COLUMNS, read_chart
from qsvd.learn import ColorCalibration, make_grader
from surfaces import make_surfaces


def make_chart():
    rng = np.random.default_rng(0)
    reference = rng.integers(40, 240, (24, 3))
    measured = np.rint(200 * (reference / 255) ** 1.3 + rng.normal(size=(24, 3)))
    return reference, np.hstack([measured, reference])


REFERENCE, CHART = make_chart()


def read_colors(path):
    chart = read_chart(path)
    return np.hstack([chart.measured, chart.reference])


@pytest.fixture
def write_chart(tmp_path):
    def write_rows(rows, format_value="{:g}".format, separator=";"):
        lines = [CHART_COLUMNS, *(map(format_value, row) for row in rows)]
        (path := tmp_path / "chart.csv").write_text("\n".join(map(separator.join, lines)), "utf-8")
        return path

    return write_rows


@pytest.mark.parametrize(
    ("gain", "format_value"),
    [
        (1.01, "{:.3f}".format),
        (1 / 255, lambda x: f"{x:.6f}".replace(".", ",")),
        (257, "{:,.1f}".format),
        (257, lambda x: f"{x:,.1f}".translate(str.maketrans(",.", ".,"))),
        (257, lambda x: f"{x:,.0f}".replace(",", "\u202f")),
        (257, "{:.5E}".format),
    ],
)
def test_spreadsheet_number_formats_are_parsed(write_chart, gain, format_value):
    assert_allclose(read_colors(write_chart(CHART * gain, format_value)), CHART * gain, rtol=1e-5)


def test_chart_is_read_from_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Patch", *(name.replace("_", " ").title() for name in CHART_COLUMNS)])
    for index, row in enumerate(CHART / 8):
        workbook.active.append([index, *row])
    workbook.save(path := tmp_path / "chart.xlsx")
    assert_allclose(read_colors(path), CHART / 8)


@pytest.mark.parametrize("mark", ",.")
def test_thousands_separator_is_ambiguous(write_chart, mark):
    with pytest.raises(ValueError, match=r"line 2: measured_r .*'\d+.\d+'.*ambiguous"):
        read_chart(write_chart(CHART * 257, lambda x: f"{x:,.0f}".replace(",", mark)))


def replace_cell(row, column, value):
    chart = CHART.copy()
    chart[row, column] = value
    return chart


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*CHART, CHART.sum(axis=0)], "line 26 .*totals"),
        ([*CHART, CHART.mean(axis=0)], "line 26 .*means"),
        ([CHART.sum(axis=0), *CHART], r"line 2\b.*measured.* 0\.\.255"),
        (replace_cell(4, 3, 1150), r"line 6\b.*reference.* 1150"),
        (replace_cell(4, 0, 1150) / 255, r"line 6\b.*measured.* 0\.\.1\b"),
        (replace_cell(7, 1, -3), r"line 9\b.*measured.* -3\b"),
        (replace_cell(7, 4, (CHART[7, 4] + 100) % 200 + 20), r"line 9\b.* \d+ grey levels"),
        (
            np.hstack([CHART[[0, 1, 3, 2, *range(4, 24)], :3], REFERENCE]),
            r"line 4\b.*(?i:swap)",
        ),
        (np.hstack([CHART[::-1, :3], REFERENCE]), r"\d+ grey levels.*(?i:rms)"),
        (replace_cell(7, 4, np.nan), "line 9: reference_g .*'nan'"),
    ],
)
def test_invalid_chart_error_names_the_line(write_chart, rows, message):
    with pytest.raises(ValueError, match=message):
        GraderOptions(chart=write_chart(rows)).build_grader()


def test_calibration_error_names_the_row():
    with pytest.raises(ValueError, match=r"(?i:row) 5\b.*reference.* 1150"):
        ColorCalibration(*np.hsplit(replace_cell(4, 3, 1150), 2)).fit()


def test_chart_with_mismatched_units_is_rejected():
    calibration_12_bit = ColorCalibration(CHART[:, :3] * 16, REFERENCE)
    with pytest.raises(ValueError, match=r"\b5%"):
        make_grader(calibration=calibration_12_bit).fit(*make_surfaces(2))
