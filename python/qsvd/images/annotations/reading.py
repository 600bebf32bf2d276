"""Reads one image's annotation from a file in any supported format."""

import os
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from qsvd.images.annotations import coco, labelme, yolo
from qsvd.images.annotations.files import ANNOTATION_SUFFIXES, read_json, translate_errors
from qsvd.images.annotations.regions import Annotation
from qsvd.images.annotations.unsupported import identify_unsupported_format, make_format_error
from qsvd.images.errors import ImageError

# The annotations of a COCO file, by the case-folded base name and then by the file_name.
_CocoIndex = dict[str, dict[str, Annotation]]


def is_annotation_path(source: object) -> bool:
    """Return whether ``source`` is a path with the suffix of an annotation file."""
    return (
        isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in ANNOTATION_SUFFIXES
    )


def read_annotation(path: Path, image_name: str, image_path: str) -> Annotation:
    """Return the annotation in ``path``. ``image_path`` selects the image in a COCO file."""
    if path.suffix.lower() == ".txt" and not identify_unsupported_format(path):
        return yolo.read_yolo(path, yolo.find_class_names(path.parent))
    with translate_errors(path, "JSON"):
        status = path.stat()
    if path.suffix.lower() != ".json":
        raise make_format_error(path)
    content = _read_json_annotations(path, (status.st_ino, status.st_mtime_ns, status.st_size))
    if isinstance(content, Annotation):
        return content
    return _select_annotation(content, path, image_name, image_path)


@lru_cache(maxsize=4)
def _read_json_annotations(path: Path, _version: tuple[int, ...]) -> Annotation | _CocoIndex:
    """Parse a file once for all its images. ``_version`` invalidates the cache if it changes."""
    document = read_json(path)
    if labelme.is_labelme(document):
        return labelme.parse_labelme(document, path)
    if not coco.is_coco(document):
        raise make_format_error(path)
    index: _CocoIndex = defaultdict(dict)
    for file_name, annotation in coco.parse_coco(document, path).items():
        index[coco.split_path(file_name)[0]][file_name] = annotation
    return dict(index)


def _select_annotation(
    index: _CocoIndex, path: Path, image_name: str, image_path: str
) -> Annotation:
    if not image_path:
        annotations = [annotation for group in index.values() for annotation in group.values()]
        if len(annotations) != 1:
            raise ImageError(
                f"{path} lists {len(annotations):,} images, and {image_name} has no file name to "
                "select one. Pass the image as a path."
            )
        return annotations[0]
    candidates = index.get(coco.split_path(image_path)[0], {})
    files = {name: coco.locate_image(path, name) for name in candidates}
    # A file_name that resolves to another existing file does not refer to this image.
    names = [name for name, file in files.items() if file and file.samefile(image_path)]
    names = names or coco.select_closest_paths(
        Path(image_path).absolute(), (name for name, file in files.items() if not file)
    )
    if not names:
        raise ImageError(
            f"{path} does not list {image_name}. Add the image to that file, or give it no defect "
            "mask."
        )
    if len(names) > 1:
        raise ImageError(
            f"{image_name} could be {names[0]} or {names[1]} in {path}. Make each file_name "
            "relative to that file's directory."
        )
    return candidates[names[0]]
