"""Numeric labels: decimal marks, thousands separators, units and workbook cells."""

import re

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvd.datasets.numbers import read_numbers
from qsvd.learn import read_dataset
from surfaces import touch_files


def read_csv_labels(directory, labels, separator=";"):
    touch_files(directory, *(f"{index}.png" for index in range(len(labels))))
    lines = [f"{index}.png{separator}{label}\n" for index, label in enumerate(labels)]
    (directory / "labels.csv").write_text(f"file{separator}label\n" + "".join(lines), "utf-8")
    return read_dataset(directory, target="number")


@pytest.mark.parametrize(
    ("labels", "expected_values", "unit"),
    [
        (["2,97", "3.80", "5", ",5", "1,0"], [2.97, 3.8, 5, 0.5, 1], ""),
        (["1,234", "2,345", "7"], [1.234, 2.345, 7], ""),
        (["1,234", "0,5", "950"], [1.234, 0.5, 950], ""),
        (["\u22121.5", "+2", "1e-3", "1,5E+02"], [-1.5, 2, 0.001, 150], ""),
        (
            ["1,234.5", "1.234,5", "1\u202f234,5", "1'234", "1,234,567"],
            [*[1234.5] * 3, 1234, 1234567],
            "",
        ),
        (["2,5 %", "3%", "4\u00a0%"], [2.5, 3, 4], "%"),
        (["2 mm²", "3mm2"], [2, 3], "mm2"),
        (["2 g/100 g", "3 g/100g"], [2, 3], "g/100g"),
        (["2 mg kg-1", "3 mg kg\u207b\u00b9"], [2, 3], "mgkg-1"),
        (["2 N/mm^2", "3 N/mm^2"], [2, 3], "N/mm^2"),
        (["1,250", "1,250,000", "3"], [1250, 1250000, 3], ""),
        (["11,120", "12,400"], [11.12, 12.4], ""),
        (["12 °Bx", "13.5°Bx"], [12, 13.5], "°Bx"),
    ],
)
def test_number_formats_and_units_are_parsed(labels, expected_values, unit, tmp_path):
    dataset = read_csv_labels(tmp_path, labels)
    assert (dataset.labels, dataset.unit) == (expected_values, unit)
    assert (
        f"labels from {min(expected_values):.9g} to {max(expected_values):.9g}" in dataset.summary()
    )


@pytest.mark.parametrize(
    ("labels", "line", "cause"),
    [
        *(
            (["1", invalid_text, "3"], 3, re.escape(repr(invalid_text)))
            for invalid_text in ("high", "2-3", "<5", "1/2", "inf", "1.2.3")
        ),
        (["1", "2", "NA"], 4, "'NA'"),
        (["1 mm", "2 cm", "3 mm"], 3, "'2 cm'.* mm"),
        (["1", "2 %", "3 %"], 2, "'1'.* %"),
        (["0.03", "0.05", "4%"], 4, "'4%'.* unit"),
        (["950", "1,200", "800"], 3, "'1,200'.*ambiguous"),
        (["950,5", "1.200", "800"], 3, "'1.200'.*ambiguous"),
    ],
)
def test_invalid_label_error_names_the_line(labels, line, cause, tmp_path):
    with pytest.raises(ValueError, match=f"line {line}[ :].*{cause}"):
        read_csv_labels(tmp_path, labels)


@given(st.lists(st.floats(-1e9, 1e9), min_size=1), st.sampled_from(".,"), st.sampled_from("1246"))
def test_decimal_point_and_comma_give_the_same_value(values, mark, digits):
    texts = [f"{value:.{digits}f}" for value in values]
    cells = [text.replace(".", mark) for text in texts]
    assert read_numbers(cells, texts) == (list(map(float, texts)), "")


def test_numeric_directory_names_with_unseen_test_values(tmp_path):
    touch_files(tmp_path, "train/1/a.png", "train/2,5/b.png", "test/2/c.png")
    dataset = read_dataset(tmp_path, target="number")
    assert sorted(zip(dataset.labels, dataset.held_out, strict=True)) == [(1, 0), (2, 1), (2.5, 0)]


def test_continuous_class_labels_error_names_target_option(tmp_path):
    read_csv_labels(tmp_path, [2.97, 3.8, 5.12])
    with pytest.raises(ValueError, match="--target number"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("labels", "separator"),
    [
        (["12.5", "1,250", "40.5"], ","),
        (["11,120", "12,400", "9,875"], ","),
        (["11.120", "12.400", "9.875"], ";"),
        (["11,120", "12,400", "9,875"], "\t"),
    ],
)
def test_undetermined_decimal_mark_is_ambiguous(labels, separator, tmp_path):
    with pytest.raises(ValueError, match="ambiguous"):
        read_csv_labels(tmp_path, [f'"{label}"' for label in labels], separator)


def read_workbook(directory, cells, formats=()):
    touch_files(directory, *(f"{index}.png" for index in range(len(cells))))
    workbook = openpyxl.Workbook()
    workbook.active.append(["file", "label", "note"])
    for index, cell in enumerate(cells):
        workbook.active.append([f"{index}.png", cell, "=1+1"])
    workbook.active.append([None, None, "=1+1"])
    for index, number_format in enumerate(formats):
        workbook.active.cell(index + 2, 2).number_format = number_format
    workbook.save(directory / "labels.xlsx")
    return read_dataset(directory, target="number").labels


@pytest.mark.parametrize(
    ("cells", "formats"),
    [
        ([12.345, 100, 250, 1e-120], []),
        ([0.012, 0, 0.041], ["0.0%", "General", "0%"]),
        ([1.2, 2.4], ['0.0"%"', "General"]),
    ],
)
def test_numeric_cell_keeps_its_exact_value(cells, formats, tmp_path):
    assert read_workbook(tmp_path, cells, formats) == cells


@pytest.mark.parametrize(
    ("cells", "formats", "message"),
    [
        ([2.4, 0.012], ["General", "0.0%"], "row 3.* percentage"),
        ([3, 4], ['0" g"', '0" kg"'], "row 3.*'kg'.*row 2.*'g'"),
        ([2.4, "=B2*2"], [], "row 3.* formula =B2"),
        ([2.5, "1,250"], [], "row 3.* ambiguous"),
    ],
)
def test_invalid_cell_error_names_the_row(cells, formats, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_workbook(tmp_path, cells, formats)


@pytest.mark.parametrize("row", [",mg/kg", "Total,3.5", "-,%"])
def test_row_of_units_or_totals_is_rejected(row, tmp_path):
    touch_files(tmp_path, "a.png")
    (tmp_path / "labels.csv").write_text(f"file,label\n{row}\na.png,3.5\n")
    with pytest.raises(ValueError, match=r"line 2.*units or totals"):
        read_dataset(tmp_path, target="number")
