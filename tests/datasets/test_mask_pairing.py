"""Pairing of images with defect masks in the layouts of public data sets and exports."""

import numpy as np
import pytest
from PIL import Image

from qsvd.datasets import read_dataset
from surfaces import make_surface, touch_files


def write_files(root, pattern, is_mask=False, fill=255):
    paths = [root / pattern.format(index) for index in range(3)]
    for index, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        mask = np.tri(40, k=index - 20, dtype=np.uint8) * np.uint8(fill)
        Image.fromarray(mask if is_mask else make_surface("fine", index)).save(path)
    return paths


def get_masks_by_image(dataset):
    return {
        image: mask
        for image, mask in zip(dataset.images, dataset.defect_masks, strict=True)
        if mask
    }


@pytest.mark.parametrize(
    ("good_pattern", "bad_pattern", "mask_pattern"),
    [
        ("good/{}.png", "bad/{}.png", "mask/bad/{}.png"),
        ("good/{}.png", "bad/{}.png", "ground_truth/bad/{}_mask.png"),
        ("good/{}.png", "bad/{}.png", "bad/masks/{}.png"),
        ("good/{}.png", "bad/{}.png", "bad_masks/{}.png"),
        ("good/{}.png", "bad/{}.png", "bad/{}_label.bmp"),
        ("good/g{}.png", "bad/{}.png", "masks/{}.png"),
        ("good/{}/image.png", "bad/{}/image.png", "bad/{}/masks/a.png"),
        ("Images/Normal/{}.JPG", "Images/Anomaly/{}.JPG", "Masks/Anomaly/{}.png"),
        ("train/good/{}.png", "test/bad/{}.png", "ground_truth/bad/{}/0.png"),
        ("train/bad/{}.png", "test/bad/{}.png", "ground_truth/bad/{}.png"),
        ("train/good/{}.png", "test_public/bad/{}.png", "test_public/ground_truth/bad/{}_mask.png"),
    ],
)
def test_defect_masks_are_paired_with_images(tmp_path, good_pattern, bad_pattern, mask_pattern):
    write_files(tmp_path, good_pattern)
    expected = zip(
        write_files(tmp_path, bad_pattern), write_files(tmp_path, mask_pattern, True), strict=True
    )
    dataset = read_dataset(tmp_path)
    assert (len(dataset.images), get_masks_by_image(dataset)) == (6, dict(expected))


@pytest.mark.parametrize("pattern", ["{{}}/00{}.png", "{{}}_mask_{}.png", "{{}}_{}.png"])
def test_image_is_paired_with_several_masks(tmp_path, pattern):
    write_files(tmp_path, "good/{}.png")
    images = write_files(tmp_path, "bad/{}.png")
    masks = [write_files(tmp_path / "masks/bad", pattern.format(index), True) for index in (0, 1)]
    expected = zip(images, zip(*masks, strict=True), strict=True)
    assert get_masks_by_image(read_dataset(tmp_path)) == dict(expected)


def test_table_lists_several_masks_by_rows_or_by_directory(tmp_path):
    touch_files(tmp_path, "1.png", "2.png", "m/a.png", "m/b.png")
    rows = "1.png,x,m/a.png\n2.png,x,m\n1.png,x,m/b.png\n1.png,x,m/a.png\n"
    (tmp_path / "labels.csv").write_text("file,label,defect_mask\n" + rows)
    dataset = read_dataset(tmp_path)
    assert dataset.defect_masks == [(tmp_path / "m/a.png", tmp_path / "m/b.png")] * 2
    assert not dataset.notes


@pytest.mark.parametrize(("fill", "are_defects"), [(0, True), (255, False)])
def test_nonblank_masks_in_every_class_are_not_defect_masks(tmp_path, fill, are_defects):
    for label, level in (("good", fill), ("bad", 255)):
        write_files(tmp_path, label + "/{}.png")
        write_files(tmp_path, "masks/" + label + "/{}.png", True, level)
    assert bool(read_dataset(tmp_path).defect_masks) == are_defects


@pytest.mark.parametrize(("good_count", "bad_count"), [(0, 10), (0, 4), (1, 10)])
def test_mask_column_that_leaks_the_label_is_rejected(tmp_path, good_count, bad_count):
    touch_files(
        tmp_path, "m.png", *(f"{label}{index}.png" for label in "gb" for index in range(10))
    )
    rows = [
        f"{label}{index}.png,{label},{'m.png' if index < count else ''}\n"
        for label, count in (("g", good_count), ("b", bad_count))
        for index in range(10)
    ]
    (tmp_path / "labels.csv").write_text("file,label,mask\n" + "".join(rows))
    with pytest.raises(ValueError, match="defect_mask"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("image_pattern", "other_pattern", "are_masks"),
    [
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png", True),
        ("VOC2007/JPEGImages/{}.jpg", "VOC2012/JPEGImages/{}.jpg", False),
        ("images/{}.png", "masks/{}.png", True),
        ("photos/{}.jpg", "targets/{}.png", True),
        ("img/{}.jpg", "Visualization/{}.jpg", False),
        ("train2017/{}.jpg", "val2017/{}.jpg", False),
        ("images/val/{}.jpg", "images/test/{}.jpg", False),
    ],
)
def test_annotation_export_is_rejected(tmp_path, image_pattern, other_pattern, are_masks):
    write_files(tmp_path, image_pattern)
    write_files(tmp_path, other_pattern, are_masks)
    with pytest.raises(ValueError, match=r"labels\.csv"):
        read_dataset(tmp_path)
