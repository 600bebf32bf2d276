"""`read_dataset` with the target "anomaly", whose training images may all be good."""

import pytest

from qsvd.datasets import read_dataset
from qsvd.datasets.labels import check_target
from surfaces import touch_files


@pytest.mark.parametrize(
    ("files", "labels", "held_out"),
    [
        ("1 2", "good good", None),
        ("images/1 images/2", "good good", None),
        ("train/1 train/2", "good good", None),
        ("ok/1 ok/2", "ok ok", None),
        ("bad/1 good/2 3", "bad good", None),
        ("test/1 train/2", "good good", [True, False]),
        ("test/images/1 train/images/2", "good good", [True, False]),
        ("test/crack/1 test/good/2 train/good/3", "crack good good", [True, True, False]),
        ("test/crack/1 train/good/2 test_private/3", "crack good", [True, False]),
        ("train/1 test/crack/2 test/good/3", "good crack good", [False, True, True]),
    ],
)
def test_directory_layouts(tmp_path, files, labels, held_out):
    touch_files(tmp_path, *(f"{name}.png" for name in files.split()))
    dataset = read_dataset(tmp_path, target="anomaly")
    assert (dataset.labels, dataset.held_out) == (labels.split(), held_out)
    assert read_dataset(tmp_path, target="anomaly", include_test=True).held_out is None


def test_mvtec_layout_keeps_its_split_and_masks(tmp_path):
    mask = "ground_truth/crack/000_mask.png"
    touch_files(tmp_path, "train/good/000.png", "test/good/000.png", "test/crack/000.png", mask)
    dataset = read_dataset(tmp_path, target="anomaly")
    assert dataset.held_out == [True, True, False]
    assert dataset.defect_masks == [tmp_path / mask, None, None]


@pytest.mark.parametrize(
    ("table", "labels"),
    [
        ("file,label,split\n1,good,train\n2,crack,test", ["good", "crack"]),
        ("file,split\n1,train\n2,test", ["good", "good"]),
    ],
)
def test_table_keeps_its_split(tmp_path, table, labels):
    touch_files(tmp_path, "1.png", "2.png")
    (tmp_path / "labels.csv").write_text(table)
    for source in (tmp_path, tmp_path / "labels.csv"):
        dataset = read_dataset(source, target="anomaly")
        assert (dataset.labels, dataset.held_out) == (labels, [False, True])


def test_training_directory_beside_a_table_of_test_images(tmp_path):
    touch_files(tmp_path, "train/1.png", "test/2.png")
    (tmp_path / "test/labels.csv").write_text("file,label\n2,crack")
    dataset = read_dataset(tmp_path, target="anomaly")
    assert (dataset.labels, dataset.held_out) == (["crack", "good"], [True, False])


def test_annotations_label_a_table_without_labels(tmp_path):
    touch_files(tmp_path, "1.png", "2.png")
    (tmp_path / "labels.csv").write_text("file,group\n1,a\n2,b")
    (tmp_path / "2.txt").write_text("0 .5 .5 .1 .1")
    assert read_dataset(tmp_path, target="anomaly").labels == ["good", "class 0"]


@pytest.mark.parametrize(
    ("files", "table", "message"),
    [
        ("good/1 crack/2", "file\n1\n2", "crack"),
        ("1 2", "file,label\n1,good\n2,", "line 3"),
        ("1 2", "file,defect_mask\n1,\n2,m.png", "line 3"),
        ("1 2 2_mask", "", r"labels\.csv"),
    ],
)
def test_images_that_may_be_defective_are_not_assumed_good(tmp_path, files, table, message):
    touch_files(tmp_path, *(f"{name}.png" for name in files.split()))
    if table:
        (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(ValueError, match=message):
        read_dataset(tmp_path, target="anomaly")


def test_only_read_dataset_accepts_the_target(tmp_path):
    with pytest.raises(ValueError, match="'anomaly'"):
        check_target("anomaly")
    with pytest.raises(ValueError, match="'other'"):
        read_dataset(tmp_path, target="other")
