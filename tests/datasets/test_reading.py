"""Directory layouts that `read_dataset` accepts, including those of public data sets."""

import re

import numpy as np
import pytest
from PIL import Image

from qsvd.datasets import read_dataset
from surfaces import make_surface, touch_files


def make_split_paths(*names, classes="ab"):
    return [f"{subset}/{label}/{subset}.png" for subset in names for label in classes]


def write_tables(directory, tables):
    for name, text in tables.items():
        (directory / name).write_text(text)


def test_class_directories_give_labels_and_other_files_are_skipped(tmp_path):
    images = ["fresh/A.JPG", "fresh/día 1/b c.tiff", "stale/é.png"]
    other_files = [".DS_Store", "._a.jpg", "Thumbs.db", "notes.txt", ".cache/a.png"]
    touch_files(
        tmp_path, *images, *(f"fresh/{name}" for name in other_files), "__MACOSX/a.png", "loose.png"
    )
    dataset = read_dataset(tmp_path)
    assert dataset.images == [tmp_path / name for name in images]
    assert dataset.labels == ["fresh", "fresh", "stale"]
    assert dataset.summary() == (
        "Found 3 images in 2 classes (fresh: 2, stale: 1); labels from the directory names; 1 "
        "other file skipped. Skipped 1 image outside any class directory "
        f"({tmp_path / 'loose.png'})."
    )


@pytest.mark.parametrize(
    ("names", "held_out"),
    [
        (["train", "valid", "test"], "test"),
        (["Train", "VAL"], "VAL"),
        (["Training Set", "validation"], "validation"),
        (["seg_train", "seg_test"], "seg_test"),
        (["train"], None),
    ],
)
def test_subset_directories_are_not_classes(tmp_path, names, held_out):
    touch_files(tmp_path, *make_split_paths(*names))
    dataset = read_dataset(tmp_path)
    assert dataset.labels == ["a", "b"] * len(names)
    assert dataset.held_out == (held_out and [file.stem == held_out for file in dataset.images])
    assert [file.stem for file in dataset.training_part().images if file.stem == held_out] == []


def test_validation_subset_is_held_out_if_test_images_are_unlabeled(tmp_path):
    touch_files(tmp_path, *make_split_paths("train", "val"), "test/1.png", "extra/a/2.png")
    dataset = read_dataset(tmp_path)
    assert dataset.held_out == [False, False, True, True]
    assert re.search(r"\b2 images .*extra", dataset.notes[0])


def test_subset_directories_inside_class_directories(tmp_path):
    touch_files(
        tmp_path, *(f"{label}/{subset}/1.png" for label in "ab" for subset in ("test", "train"))
    )
    dataset = read_dataset(tmp_path)
    assert (dataset.labels, dataset.held_out) == (list("aabb"), [True, False] * 2)


def test_class_named_valid_is_not_a_subset(tmp_path):
    touch_files(tmp_path, "valid/1.png", "invalid/1.png")
    dataset = read_dataset(tmp_path)
    assert (dataset.labels, dataset.held_out) == (["invalid", "valid"], None)


def test_mvtec_layout(tmp_path):
    mask_path = "ground_truth/crack/000_mask.png"
    touch_files(
        tmp_path, "train/good/000.png", "test/good/000.png", "test/crack/000.png", mask_path
    )
    dataset = read_dataset(tmp_path)
    assert (dataset.labels, dataset.held_out) == (["crack", "good", "good"], None)
    assert dataset.defect_masks == [tmp_path / mask_path, None, None]
    assert dataset.training_part().images == [tmp_path / "train/good/000.png"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "no images"),
        (["a.png"], r"no classes.*labels\.csv"),
        (["train/1.png", "test/2.png"], "no classes"),
        ([*make_split_paths("test"), "a/1.png", "b/1.png"], r"[/\\]test .*[/\\]a "),
        (
            [f"{s}/{n}" for s in ("bottle", "nut") for n in make_split_paths("train", "test")],
            r"[/\\]bottle .*split",
        ),
        ([*make_split_paths("train"), "test/unknown/1.png"], "unknown,.* a, b"),
        (["train_images/1.png", "test_images/2.png", "train.csv"], r"train\.csv"),
        (
            [*make_split_paths("train"), *make_split_paths("test", classes="Ab")],
            "'A'.*'a'|'a'.*'A'",
        ),
    ],
)
def test_invalid_layout_is_rejected(tmp_path, files, message):
    touch_files(tmp_path, *files)
    with pytest.raises(ValueError, match=message):
        read_dataset(tmp_path)


def test_roboflow_one_hot_tables(tmp_path):
    touch_files(tmp_path, "train/1.jpg", "train/2.jpg", "train/3.jpg", "valid/1.jpg")
    header = "filename, Fresh, Spoiled, Unlabeled\n"
    train = header + "1.jpg, 1, 0, 0\n2.jpg, 0, 1, 0\n3.jpg, 0, 0, 1\n"
    write_tables(
        tmp_path, {"train/_classes.csv": train, "valid/_classes.csv": header + "1.jpg, 0, 1, 0"}
    )
    dataset = read_dataset(tmp_path)
    assert dataset.labels == ["Fresh", "Spoiled", "Spoiled"]
    assert dataset.held_out == [False, False, True]
    write_tables(tmp_path, {"valid/_classes.csv": header + "1.jpg, 1, 1, 0"})
    with pytest.raises(ValueError, match=r"line 2 .*Fresh.*Spoiled"):
        read_dataset(tmp_path)


def test_table_overrides_directories_and_reports_unlisted_images(tmp_path):
    touch_files(tmp_path, "day1/1.png", "day1/2.png", "day2/3.png", "day2/4.png")
    write_tables(tmp_path, {"metadata.csv": "file_name,label\nday1/1.png,x\nday2/3.png,y\n"})
    for source in (tmp_path, tmp_path / "metadata.csv"):
        dataset = read_dataset(source)
        assert dataset.labels == ["x", "y"]
        assert re.search(r"\b2 images .*2\.png", dataset.notes[0])
    assert read_dataset(tmp_path, labelled=False, unlisted=True).labels == ["x", "y", "", ""]


@pytest.mark.parametrize("column", ["split", "fold"])
def test_split_is_read_from_a_column(tmp_path, column):
    touch_files(tmp_path, "1.png", "2.png")
    write_tables(tmp_path, {"labels.csv": f"file,label,{column}\n1.png,a,Train\n2.png,a,test\n"})
    dataset = read_dataset(tmp_path)
    assert (dataset.folds, dataset.held_out) == (None, [False, True])


def test_metadata_without_labels_is_skipped_only_if_it_lists_no_image(tmp_path):
    touch_files(tmp_path, "a/1.png", "b/2.png")
    write_tables(tmp_path, {"metadata.csv": "camera,lens\nX,50 mm\n"})
    assert "1 table" in read_dataset(tmp_path).notes[0]
    write_tables(tmp_path, {"metadata.csv": "photo,grade\n1.png,x\n"})
    with pytest.raises(ValueError, match="--column file=NAME"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("other", ["1.png,a\n2.png,a\n", "1.png,a\n"])
def test_conflicting_tables_are_rejected(tmp_path, other):
    touch_files(tmp_path, "1.png", "2.png")
    table = "file,label\n1.png,a\n2.png,b\n"
    write_tables(tmp_path, {"labels.csv": table, "metadata.csv": table})
    assert read_dataset(tmp_path).labels == ["a", "b"]
    write_tables(tmp_path, {"metadata.csv": "file,label\n" + other})
    with pytest.raises(ValueError, match=r"labels\.csv.*metadata\.csv"):
        read_dataset(tmp_path)


def write_image_pairs(directory, pattern, make_companion):
    for label in "ab":
        for index in range(3):
            path = directory / pattern.format(label=label, stem=f"x{index}")
            path.parent.mkdir(parents=True, exist_ok=True)
            (directory / label).mkdir(exist_ok=True)
            Image.fromarray(make_surface("fine", index)).save(directory / label / f"x{index}.jpg")
            Image.fromarray(make_companion(index)).save(path)


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/{stem}.png",
        "{label}/{stem}_mask.png",
        "{label}/{stem}-bw.jpg",
        "{label}/mask_{stem}.tif",
        "{label}/masks/{stem}.png",
        "masks/{label}{stem}.png",
    ],
)
def test_mask_files_are_excluded_from_images(tmp_path, pattern):
    write_image_pairs(tmp_path, pattern, lambda n: np.tri(40, k=n, dtype=np.uint8) * 255)
    dataset = read_dataset(tmp_path)
    assert [file.name for file in dataset.images] == ["x0.jpg", "x1.jpg", "x2.jpg"] * 2
    assert "6 masks" in dataset.notes[0]


@pytest.mark.parametrize("pattern", ["{label}/{stem}.png", "with_mask/{label}{stem}.png"])
def test_photographs_with_mask_like_names_are_included(tmp_path, pattern):
    write_image_pairs(tmp_path, pattern, lambda n: make_surface("coarse", n))
    assert len(read_dataset(tmp_path).images) == 12


def test_unsupported_formats_are_not_dropped_silently(tmp_path):
    touch_files(tmp_path, "a/1.jpg", "a/1.NEF", "b/1.CR2", "c/1.cube")
    dataset = read_dataset(tmp_path)
    assert [file.name for file in dataset.images] == ["1.jpg", "1.CR2"]
    assert re.search(r"\b1 raw file .*1\.NEF", dataset.notes[0])
    assert dataset.notes[1].endswith(f"({tmp_path / 'c'}).")


def test_subdirectories_shared_by_all_classes_are_reported(tmp_path):
    touch_files(tmp_path, *make_split_paths("monday", "tuesday"))
    assert " a and b " in read_dataset(tmp_path).notes[0]


@pytest.mark.parametrize(
    "directories",
    [
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train/images", "validation/images"),
        ("data/train", "data/test"),
    ],
)
def test_wrapper_directories_are_ignored(tmp_path, directories):
    touch_files(
        tmp_path, *(f"{directory}/{label}/1.png" for directory in directories for label in "ab")
    )
    dataset = read_dataset(tmp_path)
    assert sorted(dataset.labels) == [*"aabb"]
    assert dataset.training_part().labels == [*"ab"]


def test_table_of_predictions_is_rejected(tmp_path):
    touch_files(tmp_path, "a/1.png", "b/2.png")
    write_tables(tmp_path, {"labels.csv": "file,label,probability,unfamiliar\na/1.png,b,1,false\n"})
    with pytest.raises(ValueError, match=r"labels\.csv.*probability.*unfamiliar"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("files", "table", "expected"),
    [
        (["control/1.png", "test/2.png"], "", ["1.png", "2.png"]),
        (["test/a/1.png", "test/b/2.png"], "", []),
        (["x/1.png", "Test/2.png"], "file,label\nx/1.png,a\nTest/2.png,b", ["1.png"]),
        (["x/1.png", "test/2.png"], "file,label,fold\nx/1.png,a,1\ntest/2.png,b,2", ["1.png"]),
        (["train/a/1.png", "test_public/b/2.png", "test_private/3.png"], "", ["1.png"]),
    ],
)
def test_training_part_has_no_image_of_a_test_directory(tmp_path, files, table, expected):
    touch_files(tmp_path, *files)
    write_tables(tmp_path, {"labels.csv": table} if table else {})
    assert [file.name for file in read_dataset(tmp_path).training_part().images] == expected
    assert len(read_dataset(tmp_path, include_test=True).training_part().images) == 2
