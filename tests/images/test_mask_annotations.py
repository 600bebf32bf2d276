"""Defect masks from COCO, LabelMe and YOLO files."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

from qsvd.images.annotations import files
from qsvd.images.annotations.rasterization import compute_category_areas
from qsvd.images.annotations.reading import read_annotation
from qsvd.images.errors import ImageError
from qsvd.images.mask_reading import read_defect_mask

SHAPE = (40, 60)


def make_box_mask(left, top, right, bottom, shape=SHAPE):
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def write_coco(directory, record, shape=SHAPE, names=("a.jpg",)):
    images = [
        {"id": index, "file_name": name, "height": shape[0], "width": shape[1]}
        for index, name in enumerate(names)
    ]
    document = {
        "images": images,
        "categories": [{"id": 1, "name": "pit"}],
        "annotations": [{"image_id": 0, "category_id": 1, **record}],
    }
    (path := directory / f"coco{len(list(directory.iterdir()))}.json").write_text(
        json.dumps(document)
    )
    return path


def write_labelme(directory, shape_type, points, shape=SHAPE, **fields):
    shapes = [{"label": "pit", "shape_type": shape_type, "points": points, **fields}]
    document = {"shapes": shapes, "imageHeight": shape[0], "imageWidth": shape[1]}
    (directory / "a.json").write_text(json.dumps(document))
    return directory / "a.json"


def write_image(path, shape=SHAPE, orientation=1):
    path.parent.mkdir(exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("L", shape[::-1]).save(path, exif=exif)
    return str(path)


def read_mask(source, image_path="", shape=SHAPE):
    return read_defect_mask(source, shape, image_path or "Image 0", image_path)


@pytest.mark.parametrize("seed", range(20))
def test_compressed_run_lengths_match_pycocotools(tmp_path, seed):
    reference = pytest.importorskip("pycocotools.mask")
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(2, 300, 2).tolist())
    noise = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0, 10))
    expected = noise >= np.quantile(noise, rng.uniform())
    encoded = reference.encode(np.asfortranarray(expected, np.uint8))
    segmentation = {"size": shape, "counts": encoded["counts"].decode()}
    path = write_coco(tmp_path, {"segmentation": segmentation}, shape)
    np.testing.assert_array_equal(read_mask(path, shape=shape), expected)
    assert compute_category_areas(read_annotation(path, "", "")) == {"pit": expected.sum()}


@pytest.mark.filterwarnings("ignore:__array__ implementation")
@pytest.mark.parametrize("seed", range(20))
def test_polygons_match_pycocotools_except_on_the_outline(tmp_path, seed):
    reference = pytest.importorskip("pycocotools.mask")
    rng = np.random.default_rng(seed)
    angles = (np.arange(8) + rng.uniform(size=8)) * np.pi / 4
    vertices = 30 + 20j + rng.uniform(10, 25, 8) * np.exp(1j * angles)
    polygon = vertices.view(float).tolist()
    expected = reference.decode(reference.frPyObjects([polygon], *SHAPE))[..., 0] > 0
    mask = read_mask(write_coco(tmp_path, {"segmentation": [polygon]}))
    assert ndimage.distance_transform_edt(~expected)[mask].max() < 3
    assert mask[ndimage.binary_erosion(expected)].all()
    assert mask.sum() == pytest.approx(expected.sum(), rel=0.15)


@pytest.mark.parametrize(
    ("record", "box"),
    [
        ({"bbox": [5, 10, 20, 4]}, (5, 10, 25, 14)),
        ({"bbox": [5, 10, 20, 4], "segmentation": [[]]}, (5, 10, 25, 14)),
        ({"bbox": [5.1, 10.1, 0.2, 0.2], "segmentation": None}, (5, 10, 6, 11)),
        ({"bbox": [-5, -5, 100, 100]}, (0, 0, 60, 40)),
        ({"bbox": [10.5, 18.5, 20, 4], "attributes": {"rotation": 90}}, (18, 10, 23, 31)),
        ({"bbox": [0, 0, 9, 9], "segmentation": [2, 3, 8, 3, 8, 5, 2, 5]}, (2, 3, 9, 6)),
        ({"segmentation": {"size": SHAPE, "counts": [83, 2, 38, 2, 2275]}}, (2, 3, 4, 5)),
    ],
)
def test_coco_regions(tmp_path, record, box):
    np.testing.assert_array_equal(read_mask(write_coco(tmp_path, record)), make_box_mask(*box))


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({}, "bbox"),
        ({"bbox": [1, 1, -3, 2]}, "-3"),
        ({"bbox": [1, 1, 2, 2], "category_id": 7}, "category_id 7"),
        ({"bbox": [1, 1, 2, 2], "image_id": 9}, "image_id 9"),
        ({"bbox": [100, 100, 2, 2]}, "60 x 40"),
        ({"segmentation": [[1, 2, 3, 4, 5]]}, r"\b5\b"),
        ({"segmentation": [[1, 2, 3, 4, 5, 1e12]]}, r"1e\+12"),
        ({"segmentation": [[1, 2, 3, 4, 5, float("nan")]]}, "nan"),
        ({"segmentation": [[1] * 200_002]}, "100,001"),
        ({"segmentation": {"size": SHAPE, "counts": [5, 10**12]}}, "2,400"),
        ({"segmentation": {"size": SHAPE, "counts": [2401, -1]}}, "-1"),
        ({"segmentation": {"size": SHAPE, "counts": "5~"}}, "~"),
        ({"segmentation": {"size": [4, 6], "counts": [20, 4]}}, "6 x 4"),
    ],
)
def test_invalid_coco_record_is_rejected(tmp_path, record, message):
    with pytest.raises(ImageError, match=rf"coco0\.json.*{message}"):
        read_mask(write_coco(tmp_path, record))


def test_coco_image_is_selected_by_its_path(tmp_path):
    paths = [write_image(tmp_path / name / "a.jpg") for name in ("bad", "good", "other")]
    record = {"bbox": [0, 0, 2, 2]}
    path = write_coco(tmp_path, record, names=["bad\\a.jpg", "good/a.jpg"])
    assert [read_mask(path, image).sum() for image in paths[:2]] == [4, 0]
    with pytest.raises(ImageError, match="other"):
        read_mask(path, paths[2])
    with pytest.raises(ImageError, match="2 images"):
        read_mask(path)
    path = write_coco(tmp_path, record, names=["D:\\x\\bad\\a.jpg", "D:\\x\\good\\a.jpg"])
    assert [read_mask(path, image).sum() for image in paths[:2]] == [4, 0]
    with pytest.raises(ImageError, match=r"bad/a\.jpg.*good/a\.jpg"):
        read_mask(path, paths[2])


@pytest.mark.parametrize(
    ("shape_type", "points", "area", "center"),
    [
        ("polygon", [[10, 10], [30, 10], [10, 30]], 231, (16.7, 16.7)),
        ("rectangle", [[30, 20], [10, 11]], 210, (15.5, 20)),
        ("rectangle", [[10, 11], [30, 11], [30, 20], [10, 20]], 210, (15.5, 20)),
        ("circle", [[30, 20], [36, 28]], 346, (20, 30)),
        ("point", [[30, 20]], 95, (20, 30)),
        ("line", [[10, 20], [49, 20]], 400, (20, 29.5)),
        ("linestrip", [[10, 20], [30, 20], [49, 20]], 400, (20, 29.5)),
    ],
)
def test_labelme_shapes(tmp_path, shape_type, points, area, center):
    mask = read_mask(write_labelme(tmp_path, shape_type, points))
    assert mask.sum() == pytest.approx(area, rel=0.03)
    assert ndimage.center_of_mass(mask) == pytest.approx(center, abs=0.6)


@pytest.mark.parametrize("foreground", [np.uint8(1), np.uint8(255), np.True_])
def test_labelme_mask_shape(tmp_path, foreground):
    patch, stream = np.tri(4, 6, dtype=bool), io.BytesIO()
    Image.fromarray(patch * foreground).save(stream, "PNG")
    data = base64.b64encode(stream.getvalue()).decode()
    mask = read_mask(write_labelme(tmp_path, "mask", [[10, 20], [15, 23]], mask=data))
    np.testing.assert_array_equal(mask, np.pad(patch, ((20, 16), (10, 44))))


@pytest.mark.parametrize(("shape_type", "message"), [("cuboid", "cuboid"), ("mask", "PNG")])
def test_invalid_labelme_shape_is_rejected(tmp_path, shape_type, message):
    with pytest.raises(ImageError, match=rf"a\.json.*{message}"):
        read_mask(write_labelme(tmp_path, shape_type, [[1, 1], [5, 5]], mask=None))


@pytest.mark.parametrize("seed", range(10))
def test_yolo_box_round_trip(tmp_path, seed):
    rng = np.random.default_rng(seed)
    (left, right), (top, bottom) = (np.sort(rng.choice(n + 1, 2, False)) for n in (60, 40))
    values = (left + right) / 120, (top + bottom) / 80, (right - left) / 60, (bottom - top) / 40
    text = "0 " + " ".join(f"{value:.6f}" for value in values) + "\r\n\r\n"
    (tmp_path / "a.txt").write_bytes(text.encode(["utf-8", "utf-8-sig", "utf-16"][seed % 3]))
    mask = read_mask(str(tmp_path / "a.txt"))
    np.testing.assert_array_equal(mask, make_box_mask(left, top, right, bottom))


def test_yolo_polygon_is_merged_with_other_masks_without_its_good_regions(tmp_path):
    (tmp_path / "classes.txt").write_text("Good\npit\n")
    (tmp_path / "a.txt").write_text("0 .5 .5 1 1\n1 .25 .25 .5 .25 .5 .5 .25 .5")
    (tmp_path / "empty.txt").touch()
    other = make_box_mask(1, 1, 3, 3)
    mask = read_mask([tmp_path / "a.txt", tmp_path / "empty.txt", other])
    np.testing.assert_array_equal(mask, make_box_mask(15, 10, 31, 21) | other)


@pytest.mark.parametrize(
    ("line", "message"),
    [("0 30 20 4 4", "30"), ("0 .5 .5 .1 .1 .9", "5 coord"), ("pit .5 .5 .1 .1", "pit")],
)
def test_invalid_yolo_line_is_rejected(tmp_path, line, message):
    (tmp_path / "a.txt").write_text(f"0 .5 .5 .1 .1\n{line}")
    with pytest.raises(ImageError, match=rf"a\.txt, line 2.*{message}"):
        read_mask(tmp_path / "a.txt")


def test_annotation_of_another_size_is_rejected(tmp_path):
    with pytest.raises(ImageError, match=r"120 x 80.*60 x 40"):
        read_mask(write_coco(tmp_path, {"bbox": [1, 1, 2, 2]}, (80, 120)))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_recorded_size_determines_the_orientation(tmp_path, orientation):
    image_path, record = write_image(tmp_path / "a.jpg", SHAPE, orientation), {"bbox": [1, 2, 9, 4]}
    stored = Image.fromarray(make_box_mask(1, 2, 10, 6))
    stored.getexif()[0x0112] = orientation
    mask = read_mask(write_coco(tmp_path, record), image_path, (60, 40))
    np.testing.assert_array_equal(mask, np.asarray(ImageOps.exif_transpose(stored)))
    mask = read_mask(write_coco(tmp_path, record, (60, 40)), image_path, (60, 40))
    np.testing.assert_array_equal(mask, make_box_mask(1, 2, 10, 6, (60, 40)))


def test_half_turn_is_ambiguous_except_in_labelme(tmp_path):
    image_path = write_image(tmp_path / "a.jpg", orientation=3)
    (tmp_path / "a.txt").write_text("0 .2 .2 .1 .1")
    for path in (tmp_path / "a.txt", write_coco(tmp_path, {"bbox": [1, 2, 9, 4]})):
        with pytest.raises(ImageError, match="orientation 3"):
            read_mask(path, image_path)
    mask = read_mask(write_labelme(tmp_path, "rectangle", [[1, 2], [9, 5]]), image_path)
    np.testing.assert_array_equal(mask, make_box_mask(1, 2, 10, 6))


@pytest.mark.parametrize("name", ["missing.json", "missing.txt", "missing.xml"])
def test_missing_file_is_named(tmp_path, name):
    with pytest.raises(ImageError, match=name):
        read_mask(tmp_path / name)


def test_oversized_file_is_rejected(tmp_path):
    with (tmp_path / "a.txt").open("wb") as file:
        file.truncate(files.MAX_TEXT_BYTES + 1)
    with pytest.raises(ImageError, match="16 MB"):
        read_mask(tmp_path / "a.txt")
