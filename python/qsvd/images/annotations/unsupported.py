"""Identifies the annotation formats that qsvd does not read, to name them in errors."""

import re
from pathlib import Path

from qsvd.images.annotations.files import read_prefix
from qsvd.images.errors import ImageError

# For each format: its file suffixes, and patterns that must all occur near the start of the file.
_JSON = (".json", ".jsonl", ".ndjson")
_SIGNATURES = {
    "CVAT XML": ((".xml",), [r"<annotations[\s>]", r"<(meta|image|track)[\s>]"]),
    "LabelMe XML": ((".xml",), [r"<annotation[\s>]", "<imagesize>|<pt>"]),
    "Pascal VOC XML": ((".xml",), [r"<annotation[\s>]", "<(object|size|filename)>"]),
    "Label Studio JSON": (_JSON, [r'"(from_name|completed_by|annotation_id|original_width)"\s*:']),
    "VGG Image Annotator (VIA) JSON": (_JSON, [r'"(_via_\w+|shape_attributes|file_attributes)"']),
    "Supervisely JSON": (_JSON, ['"classTitle"|"geometryType"|"geometry_config"']),
    "Labelbox JSON": (_JSON, ['"data_row"|"Labeled Data"']),
    "V7 Darwin JSON": (_JSON, ["darwin-json|darwin[.]v7labs"]),
    "Datumaro JSON": (_JSON, ['"categories"', '"items"', '"labels"']),
    "Create ML JSON": (_JSON, ['"annotations?"', '"coordinates"', '"image(filename)?"']),
    "VoTT JSON": (_JSON, ['"asset"', '"regions"']),
    "Cityscapes JSON": (_JSON, ['"imgHeight"', '"objects"']),
    "COCO panoptic JSON": (_JSON, ['"segments_info"|"isthing"']),
    "COCO results JSON": (_JSON, [r"\A\s*\[", '"image_id"', '"category_id"', '"score"']),
    "KITTI text": ((".txt",), [r"\A[A-Za-z]\S*( -?[0-9.]+){14}"]),
    "DOTA text": ((".txt",), [r"(?m)^(-?[0-9.]+ ){8}[A-Za-z]\S* [012]\s*$"]),
}


def identify_unsupported_format(path: Path) -> str | None:
    """Return the name of the file's annotation format, or None if it is not a known one."""
    text = read_prefix(path)
    for name, (suffixes, patterns) in _SIGNATURES.items():
        if path.suffix.lower() in suffixes and all(re.search(p, text) for p in patterns):
            return name
    return None


def make_format_error(path: Path) -> ImageError:
    """Return the error for an annotation file in a format that qsvd does not read."""
    format_name = identify_unsupported_format(path) or "in an unknown format"
    return ImageError(
        f"{path} is {format_name}, which qsvd does not read. Export the annotations as COCO JSON, "
        "LabelMe JSON or YOLO text instead."
    )
