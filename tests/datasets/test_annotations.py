"""Data sets in the layouts that annotation tools export."""

import json
import pickle
import re
from pathlib import Path

import pytest
from PIL import Image

from qsvd.datasets import read_dataset
from qsvd.images.mask_reading import read_defect_mask

VOC_XML = "<annotation><filename>a.jpg</filename><object><bndbox/></object></annotation>"
YOLO_BOX = "0 .5 .5 .1 .1"  # 6 x 4 pixels.


def write_files(root, contents):
    """Write each name's content: None for an image, text as it is, and anything else as JSON."""
    for name, content in contents.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.linear_gradient("L").resize((60, 40)).save(path)
        else:
            text = content if isinstance(content, str) else json.dumps(content)
            path.write_text(text, "utf-8-sig")


def make_coco(boxes_by_name):
    """Return a COCO document from (category, side) pairs of squares for each file name."""
    images, annotations = [], []
    for image_id, (name, boxes) in enumerate(boxes_by_name.items()):
        images.append({"id": image_id, "file_name": name, "width": 60, "height": 40})
        annotations += [
            {"image_id": image_id, "category_id": category, "bbox": [9 * i, 1, side, side]}
            for i, (category, side) in enumerate(boxes)
        ]
    categories = [{"id": name, "name": name} for name in ("pit", "crack", "Good")]
    return {"images": images, "annotations": annotations, "categories": categories}


def make_labelme(image_path, *labels, **fields):
    shapes = [{"label": n, "shape_type": "rectangle", "points": [[1, 1], [2, 2]]} for n in labels]
    return {"shapes": shapes, "imagePath": image_path, "imageData": None, **fields}


def count_mask_pixels(dataset):
    masks = pickle.loads(pickle.dumps(dataset.defect_masks))
    return [
        read_defect_mask(mask, (40, 60), str(image), str(image)).sum() if mask else 0
        for image, mask in zip(dataset.images, masks, strict=True)
    ]


@pytest.mark.parametrize(
    ("coco_path", "image_directory", "prefix"),
    [
        ("{}/_annotations.coco.json", "{}", ""),
        ("annotations/instances_{}2017.json", "{}2017", ""),
        ("annotations/instances_{}.json", "images/{}", ""),
        ("{}/labels.json", "{}/data", ""),
        ("{}/result.json", "{}/images", "..\\..\\media\\upload\\4\\"),
    ],
)
@pytest.mark.parametrize("target", ["class", "anomaly"])
def test_coco_export_with_subsets(tmp_path, coco_path, image_directory, prefix, target):
    if image_directory == "{}/data":
        prefix = "/home/x/"
    for subset, side in (("train", 2), ("val", 3)):
        document = make_coco({f"{prefix}a.jpg": [("pit", side)], f"{prefix}b.jpg": []})
        images = {f"{image_directory.format(subset)}/{name}.jpg": None for name in "ab"}
        write_files(tmp_path, {coco_path.format(subset): document, **images})
    dataset = read_dataset(tmp_path, target=target)
    assert dataset.labels == ["pit", "good"] * 2
    assert dataset.held_out == [False, False, True, True]
    assert count_mask_pixels(dataset) == [4, 0, 9, 0]
    assert tmp_path / coco_path.format("val") in dataset.list_files()
    assert "COCO" in dataset.summary()
    assert dataset.notes == []


@pytest.mark.parametrize(
    ("coco_path", "image_directory", "prefix"),
    [
        ("annotations/instances_default.json", "images", ""),
        ("annotations/instances_default.json", "images/default", ""),
        ("annotations/instances_test.json", "images", ""),
        ("result.json", "images", "images\\"),
        ("result.json", "images", "C:\\Users\\x\\"),
        ("train/_annotations.coco.json", "train", ""),
        ("coco.json", ".", ""),
    ],
)
def test_coco_export_by_directory_or_file(
    tmp_path, monkeypatch, coco_path, image_directory, prefix
):
    boxes = {"a": [("pit", 3), ("crack", 4), ("pit", 3)], "b": [("Good", 8)], "c": [("crack", 1)]}
    document = make_coco({f"{prefix}{name}.jpg": value for name, value in boxes.items()})
    images = {f"{image_directory}/{name}.jpg": None for name in "abcd"}
    write_files(tmp_path, {coco_path: document, **images})
    monkeypatch.chdir((tmp_path / coco_path).parent)
    for source in (tmp_path, tmp_path / coco_path, Path(coco_path).name):
        dataset = read_dataset(source)
        assert dataset.training_part().labels == ["pit", "good", "crack"]
        assert count_mask_pixels(dataset) == [34, 0, 1]
        assert re.search(r"Skipped 1 image .*d\.jpg", dataset.summary())


def test_coco_file_names_give_the_split(tmp_path):
    contents = {f"{name}.json": make_coco({f"{name}.jpg": []}) for name in ("train", "val")}
    write_files(tmp_path, {**contents, "images/train.jpg": None, "images/val.jpg": None})
    assert read_dataset(tmp_path).held_out == [False, True]


@pytest.mark.parametrize(
    ("images", "labels", "names_path", "names_text"),
    [
        ("{}/images", "{}/labels", "data.yaml", "nc: 2\nnames: ['no', 'pit']"),
        ("images/{}", "labels/{}", "set.yaml", "names:\n  0: no\n  1: pit"),
        ("obj_{}_data", "obj_{}_data", "obj.names", "no\npit\n"),
        ("{}", "{}", "classes.txt", "no\r\npit"),
    ],
)
def test_yolo_export(tmp_path, images, labels, names_path, names_text):
    write_files(tmp_path, {names_path: names_text, "README.txt": "Exported", "train.txt": "a.jpg"})
    for subset in ("train", "valid"):
        write_files(tmp_path / images.format(subset), {f"{n}.rf.1.jpg": None for n in "abcd"})
        texts = {"a": YOLO_BOX, "b": f"{YOLO_BOX}\n1 .5 .5 .2 .2", "c": ""}
        write_files(
            tmp_path / labels.format(subset), {f"{n}.rf.1.txt": text for n, text in texts.items()}
        )
    dataset = read_dataset(tmp_path)
    assert dataset.labels == ["no", "pit", "good", "good"] * 2
    assert dataset.held_out == [False] * 4 + [True] * 4
    assert count_mask_pixels(dataset) == [24, 96, 0, 0] * 2
    assert {names_path, "c.rf.1.txt"} <= {file.name for file in dataset.list_files()}
    assert re.search(r"2 images .*d\.rf", dataset.notes[0])


def test_subset_without_any_annotation_file_is_not_good(tmp_path):
    images = {f"images/{name}.jpg": None for name in ("train/a", "train/b", "test/c")}
    write_files(
        tmp_path, {**images, "labels/train/a.txt": YOLO_BOX, "labels/train/z.txt": YOLO_BOX}
    )
    dataset = read_dataset(tmp_path)
    assert dataset.labels == ["class 0", "good"]
    assert re.search(r"Skipped 1 image .*c\.jpg.*z\.txt", dataset.summary())


@pytest.mark.parametrize("directory", [".", "photos"])
def test_labelme_export(tmp_path, directory):
    contents = {
        "a.json": make_labelme("b.jpg", "pit"),
        "b.json": make_labelme("b.jpg", flags={"dull": True}),
        "other/1.json": make_labelme("..\\c.jpg", "crack", "_background_", "_background_"),
    }
    write_files(tmp_path / directory, {**contents, **{f"{name}.jpg": None for name in "abcd"}})
    dataset = read_dataset(tmp_path)
    assert dataset.labels == ["pit", "good", "crack", "good"]
    assert count_mask_pixels(dataset) == [4, 0, 4, 0]
    assert "dull" in dataset.summary()


@pytest.mark.parametrize("has_table", [False, True])
@pytest.mark.parametrize(
    "annotations",
    [
        {"bad/a.json": make_labelme("a.jpg", "pit")},
        {"labels/bad/a.txt": "0 .5 .5 .0333 .05"},
        {"coco.json": make_coco({"bad/a.jpg": [("pit", 2)]})},
    ],
)
def test_directories_or_table_give_labels_and_annotations_give_masks(
    tmp_path, annotations, has_table
):
    table = {"labels.csv": "file,label\nbad/a,x\nok/a,y"} if has_table else {}
    write_files(tmp_path, {"bad/a.jpg": None, "ok/a.jpg": None, **annotations, **table})
    dataset = read_dataset(tmp_path)
    assert dataset.labels == (["x", "y"] if has_table else ["bad", "ok"])
    assert count_mask_pixels(dataset) == [4, 0]


def test_defect_mask_column_names_annotation_files(tmp_path):
    contents = {
        "t.csv": "file,label,defect_mask\na,x,m\\1.txt\nb,x,m/2.json\nc,good,m/2.json",
        "m/1.txt": YOLO_BOX,
        "m/2.json": make_coco({"b.jpg": [("pit", 3)], "c.jpg": []}),
    }
    write_files(tmp_path, {**contents, **{f"{name}.jpg": None for name in "abc"}})
    dataset = read_dataset(tmp_path / "t.csv")
    assert count_mask_pixels(dataset) == [24, 9, 0]
    assert tmp_path / "m/2.json" in dataset.list_files()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"bad/a.xml": VOC_XML}, "Pascal VOC"),
        ({"bad/a.json": '{"shapes": [{"lab'}, r"a\.json"),
        ({"bad/a.txt": "0 10 10 30 30"}, r"a\.txt"),
        ({"bad/a.txt": YOLO_BOX, "good/a.txt": YOLO_BOX}, "YOLO"),
        ({"bad/a.json": {"exposure": 3}, "x.json": "{", "bad/a.txt": "A pit"}, "3 other files"),
    ],
)
def test_unusable_annotations_beside_classes_are_only_reported(tmp_path, contents, message):
    write_files(tmp_path, {"bad/a.jpg": None, "good/a.jpg": None, **contents})
    dataset = read_dataset(tmp_path)
    assert (dataset.labels, dataset.defect_masks) == (["bad", "good"], None)
    assert re.search(message, dataset.summary())


@pytest.mark.parametrize(
    ("name", "content", "format_name"),
    [
        ("Annotations/a.xml", VOC_XML, "Pascal VOC"),
        ("annotations.xml", '<annotations><version/><image name="a.jpg"/></annotations>', "CVAT"),
        ("p.json", [{"annotations": [{"result": [{"from_name": "x"}]}]}], "Label Studio"),
        ("via.json", {"a.jpg1": {"regions": [{"shape_attributes": {}}]}}, "VIA"),
        ("ann/a.jpg.json", {"objects": [{"classTitle": "pit"}]}, "Supervisely"),
        ("p.json", {**make_coco({}), "annotations": [{"segments_info": []}]}, "panoptic"),
        ("labels/a.txt", "1 1 9 1 9 9 1 9 pit 0", "DOTA"),
    ],
)
@pytest.mark.parametrize("target", ["class", "anomaly"])
def test_unsupported_format_is_named(tmp_path, name, content, format_name, target):
    write_files(tmp_path, {"images/a.jpg": None, name: content})
    for source in (tmp_path, tmp_path / name):
        with pytest.raises(ValueError, match=f"{format_name}.*COCO JSON"):
            read_dataset(source, target=target)
    with pytest.raises(ValueError, match=format_name):
        read_defect_mask(tmp_path / name, (40, 60), "a.jpg", "")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"c.json": make_coco({"a.jpg": [], "z.jpg": []})}, r"z\.jpg"),
        ({"c.json": make_coco({})}, r"c\.json"),
        ({"c.json": make_coco({"a.jpg": []}), "a.txt": YOLO_BOX}, r"c\.json.*a\.txt"),
        ({"a.json": make_labelme("a.jpg", "pit"), "b.json": ""}, r"b\.json"),
        ({"a.json": make_labelme("", "pit"), "b.json": make_labelme("", "Pit")}, "'Pit'.*'pit'"),
        ({"a.txt": YOLO_BOX, "b.xml": VOC_XML}, r"b\.xml.*VOC"),
        ({"a.txt": YOLO_BOX, "b.txt": "A pit"}, r"b\.txt"),
        ({"a.txt": YOLO_BOX, "a.bmp": None}, r"a\.bmp.*a\.jpg"),
        ({"a.txt": "3 .5 .5 .1 .1", "classes.txt": "pit"}, r"3 .*classes\.txt"),
        ({"a.txt": YOLO_BOX, "classes.txt": "x", "d.yaml": "names: [y]"}, r"classes.*d\.yaml"),
        ({"a.txt": YOLO_BOX, "data.yaml": "names: [x"}, r"data\.yaml"),
        ({"a.txt": YOLO_BOX, "data.yaml": "names: [x]\nkpt_shape: [1, 2]"}, "pose"),
    ],
)
def test_ambiguous_or_invalid_export_is_rejected(tmp_path, contents, message):
    write_files(tmp_path, {"a.jpg": None, "b.jpg": None, **contents})
    with pytest.raises(ValueError, match=message):
        read_dataset(tmp_path)
