"""Label tables in CSV files and workbooks: dialects, column roles and error messages."""

import unicodedata

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qsvd.datasets import read_dataset, tables
from surfaces import touch_files

VALID_CSV = "file,label,group,fold\nsub/a.png,crème,1,0\nsub/b é.png,ham,2,1\n"


@pytest.fixture(scope="module")
def read_csv(tmp_path_factory):
    directory = tmp_path_factory.mktemp("table")
    touch_files(directory, "sub/a.png", "sub/b é.png")

    def read_content(content):
        (directory / "labels.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return read_dataset(directory)

    return read_content


def test_table_columns_are_read(read_csv):
    dataset = read_csv(VALID_CSV)
    assert [image.name for image in dataset.images] == ["a.png", "b é.png"]
    assert (dataset.labels, dataset.groups, dataset.folds) == (
        ["crème", "ham"],
        ["1", "2"],
        ["0", "1"],
    )
    masked, unmasked = read_csv(
        "file,label,mask\nsub/a.png,None,sub/b é.png\nsub/a.png,007,NA\n"
    ).images
    assert (masked.image, masked.mask.name) == (unmasked, "b é.png")
    assert read_csv("file,label\nsub/a.png,None\nsub/b é.png,007\n").labels == ["None", "007"]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + VALID_CSV.replace("\n", "\r\n"),
        VALID_CSV.replace("\n", "\r"),
        VALID_CSV.replace(",", "\t"),
        "sep=;\n" + VALID_CSV.replace(",", ";"),
        "Batch 7, March\n\n" + VALID_CSV + ",,,\n\n",
        VALID_CSV.replace(",", " , ").replace("file", "File").replace("label", "LABEL"),
        VALID_CSV.replace("\n", ",,\n"),
        VALID_CSV.replace("/", "\\"),
        VALID_CSV.replace("ham", '"ham"').replace(",2,1", ",2.0,1.0"),
        unicodedata.normalize("NFD", VALID_CSV),
        VALID_CSV.replace("file,label", "filename,class"),
        VALID_CSV.replace("file,label", "Image ID,Category").replace(".png", ""),
        VALID_CSV.replace("sub/", ""),
        "Image\n" + VALID_CSV + VALID_CSV,
        "".join(f"{n or ''},{line}" for n, line in enumerate(VALID_CSV.splitlines(True))),
    ],
)
def test_csv_dialects_give_the_same_dataset(read_csv, content):
    assert read_csv(content) == read_csv(VALID_CSV)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "header.*--column file=NAME"),
        ("name,grade\na,b\n", "--column file=NAME.*name,grade"),
        ("name,class\na,b\n", "file column.* name, class.*--column file="),
        ("image,path,label\na,b,c\n", "path and image.*--column file=path"),
        *(
            (VALID_CSV.replace("ham", blank), "line 3 .*no label")
            for blank in ("NA", "NaN", "#N/A", "n/a", "#REF!", "<NA>", "null", "-", "?")
        ),
        *(
            (
                VALID_CSV.replace("crème", first_label).replace("ham", second_label),
                "line 3.*line 2.*spelling",
            )
            for first_label, second_label in [
                ("1", "1.0"),
                ("01", "1"),
                ("1.5", '"1,5"'),
                ("a b", "a_b"),
                ("a", "a."),
            ]
        ),
        (VALID_CSV.replace(",2,1", ",####,1"), "line 3.* group .*####"),
        (VALID_CSV.replace("sub/b é.png", "./sub/a.png"), "line 2 .*line 3 .*'crème'.*'ham'"),
        ("file,label\n", "no rows"),
        ("file,label,label\n", "two columns.* label"),
        (VALID_CSV.encode("cp1252"), "CSV UTF-8"),
        (VALID_CSV.encode("utf-16"), "CSV UTF-8"),
        (VALID_CSV.replace("ham", ""), "line 3 .*no label"),
        (VALID_CSV.replace("ham", "ham, cooked"), "line 3 .*5 cells"),
        (VALID_CSV.replace("ham", "Crème"), "line 3.*'Crème'.*'crème'"),
        (VALID_CSV.replace("a.png", "c.png"), "line 2.*'sub/c.png'.*exist"),
        (VALID_CSV.replace("2,1", "2,"), "line 3 .*no fold"),
        (VALID_CSV.replace("crème", '"crème'), "unclosed quote"),
        ('file,label,note\nsub/a.png,a,"5 inch\nsub/a.png,b,x\n', "unclosed quote"),
    ],
)
def test_invalid_table_error_names_the_cause(read_csv, content, message):
    with pytest.raises(ValueError, match=message):
        read_csv(content)


def test_path_is_matched_case_insensitively(read_csv):
    image = read_csv(VALID_CSV.replace("sub/a.png", "Sub\\A.PNG")).images[0]
    assert image.samefile(read_csv(VALID_CSV).images[0])


def test_group_spellings_are_merged(read_csv):
    assert read_csv("file,label,group\na,x,Steak_1\nb é,y,steak \uff11\n").groups == ["steak_1"] * 2


def test_columns_parameter_assigns_roles(tmp_path):
    touch_files(tmp_path, "a.png", "b.png")
    (tmp_path / "labels.csv").write_text("Photo,label,Fat Grade,steak\na,x,lean,7\nb,y,fat,7\n")
    roles = {"file": "photo", "label": "Fat Grade", "group": "steak"}
    dataset = read_dataset(tmp_path, columns=roles)
    assert (dataset.labels, dataset.groups) == (["lean", "fat"], ["7", "7"])
    assert "column label" in dataset.summary()
    for invalid_roles, message in [({"fold": "day"}, "column 'day'"), ({"lable": "x"}, "'lable'")]:
        with pytest.raises(ValueError, match=message):
            read_dataset(tmp_path, columns=roles | invalid_roles)


def test_possible_group_column_is_reported(read_csv):
    assert "--column group=specimen" in read_csv(VALID_CSV.replace("group", "specimen")).notes[0]


def test_ambiguous_file_name_is_rejected(tmp_path):
    touch_files(tmp_path, "a/1.png", "b/1.jpg")
    (tmp_path / "labels.csv").write_text("image_id,label\n1,x\n")
    with pytest.raises(ValueError, match=r"line 2.*1\.png.*1\.jpg"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("labels", "is_continuous"),
    [
        ([2.97, 3.8, 5.12, 4.4], True),
        ([f"{n / 7:.2f} %" for n in range(12)] * 4, True),
        (range(300, 340), True),
        ([*range(30)] * 2, False),
        ([1, 1.5, 2, 2.5] * 2, False),
        ([1.4301, 1.4404, 1.4571] * 8, False),
    ],
)
def test_continuous_values_are_rejected_as_classes(tmp_path, labels, is_continuous):
    touch_files(tmp_path, *(f"{n}.png" for n in range(len(labels))))
    rows = "".join(f"{n}.png,{label}\n" for n, label in enumerate(labels))
    (tmp_path / "labels.csv").write_text(f"file,label\n{rows}")
    if is_continuous:
        with pytest.raises(ValueError, match="--target number"):
            read_dataset(tmp_path)
    assert len(read_dataset(tmp_path, labelled=not is_continuous).labels) == len(labels)


@pytest.fixture
def workbook(tmp_path):
    touch_files(tmp_path, "7.png", "8.png", "9.png")
    book = openpyxl.Workbook()
    book.active.append(["Notes on the trial"])
    sheet = book.create_sheet("Grades")
    for row in [["March"], [], [None, "Image", "Label", "Group"], [None, 7, 1, "p"]]:
        sheet.append(row)
    sheet.append([None, 8, 2.0])
    sheet.append([None, "9.png", "2", 4.0])
    sheet.merge_cells("D4:D5")

    return book


def save_and_read(workbook, directory):
    workbook.save(directory / "labels.xlsx")
    return read_dataset(directory)


def test_workbook_with_title_rows_numbers_and_merged_cells(workbook, tmp_path):
    dataset = save_and_read(workbook, tmp_path)
    assert [image.name for image in dataset.images] == ["7.png", "8.png", "9.png"]
    assert (dataset.labels, dataset.groups) == (["1", "2", "2"], ["p", "p", "4"])


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ("C5", "#N/A", "row 5 has no label"),
        ("C5", "=C4", "row 5 has no label"),
        ("XFD1048576", 1, "cannot be read as a workbook"),
    ],
)
def test_invalid_workbook_error_names_the_cause(workbook, tmp_path, cell, value, message):
    workbook["Grades"][cell] = value
    with pytest.raises(ValueError, match=message):
        save_and_read(workbook, tmp_path)


def test_two_visible_label_sheets_are_rejected(workbook, tmp_path):
    copy = workbook.copy_worksheet(workbook["Grades"])
    with pytest.raises(ValueError, match=r"'Grades'.*'Grades Copy'"):
        save_and_read(workbook, tmp_path)
    copy.sheet_state = "hidden"
    assert len(save_and_read(workbook, tmp_path).images) == 3
    (tmp_path / "labels.xlsx").write_text("not a workbook")
    with pytest.raises(ValueError, match=r"labels\.xlsx cannot be read"):
        read_dataset(tmp_path)


def test_table_over_size_limit_is_rejected(read_csv, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 50)
    with pytest.raises(ValueError, match=r"labels\.csv.*limit"):
        read_csv(VALID_CSV)


FRAGMENTS = st.binary(max_size=4) | st.sampled_from(
    [b'"', b",", b";", b"\n", b"\r", b"\0", b"\\", b"..", b"file", b"mask", b"x" * 200_000]
)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    st.lists(st.tuples(st.integers(0, len(VALID_CSV)), st.integers(0, 5), FRAGMENTS), max_size=4)
)
def test_corrupted_table_is_read_or_raises_short_value_error(read_csv, edits):
    content = VALID_CSV.encode()
    for start, length, fragment in edits:
        content = content[:start] + fragment + content[start + length :]
    try:
        dataset = read_csv(content)
    except ValueError as error:
        message = str(error)
    else:
        assert len(dataset.images) == len(dataset.labels) > 0
        assert all(file.is_file() for file in dataset.list_files())
        return
    assert "labels.csv" in message
    assert len(message) < 1500


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1"])
def test_escaped_formula_round_trips(read_csv, text):
    cell = tables.escape_formula(text)
    assert cell == f"'{text}"
    assert read_csv(f"file,label\nsub/a.png,{cell}\n").labels == [text.strip()]


@pytest.mark.parametrize(
    "content",
    [
        VALID_CSV.replace("\nsub/", "\nC:\\Users\\me\\sub\\"),
        VALID_CSV.replace("\nsub/", "\n/kaggle/input/sub/"),
        VALID_CSV.replace("\nsub/a", '\n"1",sub/a').replace("\nsub/b", '\n"2",sub/b'),
    ],
)
def test_foreign_absolute_paths_and_r_row_numbers_are_accepted(read_csv, content):
    assert read_csv(content) == read_csv(VALID_CSV)


def test_empty_column_is_reported(read_csv):
    assert "column group is empty" in read_csv("file,label,group\na,x,\n").summary()


def test_image_listed_as_its_own_mask_is_rejected(read_csv):
    with pytest.raises(ValueError, match=r"line 2 .*a\.png.*own mask"):
        read_csv("file,label,mask\nsub/a.png,x,a.png\n")
