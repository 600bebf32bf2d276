"""Finds the annotation files in a directory, and pairs their annotations with images."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from qsvd.datasets.listing import DirectoryListing
from qsvd.images.annotations import coco, labelme, yolo
from qsvd.images.annotations.files import ANNOTATION_SUFFIXES, read_json, read_prefix
from qsvd.images.annotations.regions import Annotation
from qsvd.images.annotations.unsupported import identify_unsupported_format, make_format_error
from qsvd.images.errors import ImageError

# Directories that separate images from annotations, as in images/val/a.jpg and labels/val/a.txt.
_CONTENT_DIRECTORY = re.compile(r"(jpe?g|png)?images?|imgs?|labels?|ann(otations?)?|jsons?|txts?")
# The files of other COCO tasks, which list the same images as instances_*.json.
_OTHER_COCO_TASK = re.compile(r"(person_keypoints|captions|stuff|panoptic|labels|image_info)_")
_ANNOTATION_KEY = re.compile(r'"(shapes|annotations|categories|file_name)"\s*:')


@dataclass
class AnnotationIndex:
    """The annotations in a directory or in one COCO file.

    Attributes
    ----------
    annotations : dict of Path to Annotation
        The annotation of each image that has one, possibly without regions.
    files : dict of Path to str
        The format of each annotation file that was read.
    class_name_files : set of Path
    missing_images : list of (Path, str)
        An annotation file, and the name of an image that it describes but that was not found.
    unsupported_files : list of Path
        The annotation files in known formats that qsvd does not read.
    """

    annotations: dict[Path, Annotation] = field(default_factory=dict)
    files: dict[Path, str] = field(default_factory=dict)
    class_name_files: set[Path] = field(default_factory=set)
    missing_images: list[tuple[Path, str]] = field(default_factory=list)
    unsupported_files: list[Path] = field(default_factory=list)

    def get_annotation(self, image: Path) -> Annotation | None:
        """Return the annotation of ``image``, or None if it has none."""
        return self.annotations.get(normalize_path(image))

    def is_from_coco(self, annotation: Annotation) -> bool:
        """Return whether ``annotation`` comes from a COCO file."""
        return self.files[annotation.path] == "COCO"


def normalize_path(path: Path) -> Path:
    """Collapse the ".." components of ``path``, without following symbolic links."""
    return Path(os.path.normpath(path))


def index_directory(listing: DirectoryListing) -> AnnotationIndex:
    """Read the annotation files under a directory. Raise ValueError if one is invalid."""
    files = [file for file in listing.files if file.suffix.lower() in ANNOTATION_SUFFIXES]
    if not files:
        return AnnotationIndex()
    builder = _IndexBuilder(listing)
    instance_directories = {file.parent for file in files if file.name.startswith("instances_")}
    for file in files:
        is_other_task = file.parent in instance_directories and _OTHER_COCO_TASK.match(file.name)
        if file.suffix.lower() == ".json" and not is_other_task:
            builder.add_json_file(file)
    builder.add_yolo_files([file for file in files if file.suffix.lower() == ".txt"])
    builder.check_unread_files([file for file in files if file not in builder.index.files])
    return builder.index


def index_coco_file(path: Path, listing: DirectoryListing) -> AnnotationIndex:
    """Read the COCO file ``path``, whose images are normally in ``listing``."""
    document = read_json(path) if path.suffix.lower() == ".json" else None
    if labelme.is_labelme(document):
        raise ValueError(f"{path} is the LabelMe JSON of one image. Pass its directory instead.")
    if not coco.is_coco(document):
        raise make_format_error(path)
    builder = _IndexBuilder(listing)
    builder.add_coco_annotations(path, coco.parse_coco(document, path))
    return builder.index


class _IndexBuilder:
    """Adds files to an `AnnotationIndex`. The directory is scanned only if a lookup needs it."""

    def __init__(self, listing: DirectoryListing) -> None:
        self.listing = listing
        self.index = AnnotationIndex()
        self._json_errors: dict[Path, ImageError] = {}

    def add_json_file(self, path: Path) -> None:
        try:
            document = read_json(path) if os.path.isfile(path) else None  # noqa: PTH113
        except ImageError as error:
            if _ANNOTATION_KEY.search(read_prefix(path)):
                raise
            self._json_errors[path] = error
            return
        if coco.is_coco(document):
            self.add_coco_annotations(path, coco.parse_coco(document, path))
        elif document and labelme.is_labelme(document):
            self.index.files[path] = "LabelMe"
            image_name = str(document.get("imagePath") or path.stem).replace("\\", "/")
            # The file's own name takes priority, because imagePath is outdated after a renaming.
            images = self._find_paired_images(path)
            if len(images) != 1:
                images = self._find_named_images(image_name, path.parent, images) or images
            self._add_annotation(labelme.parse_labelme(document, path), image_name, images)

    def add_coco_annotations(self, path: Path, annotations: dict[str, Annotation]) -> None:
        self.index.files[path] = "COCO"
        for file_name, annotation in annotations.items():
            image = coco.locate_image(path, file_name)
            images = [image] if image else self._find_named_images(file_name, path.parent, [])
            self._add_annotation(annotation, file_name, images)

    def add_yolo_files(self, paths: list[Path]) -> None:
        """Add the text files that are named after images, if they appear to be a YOLO export."""
        images_by_path = {path: self._find_paired_images(path) for path in paths}
        paired_paths = [path for path in paths if images_by_path[path]]
        find_class_names = cache(yolo.find_class_names)
        # An export of only defect-free images has only empty files.
        if not any(map(yolo.is_yolo, paired_paths)) and (
            any(read_prefix(path).strip() for path in paired_paths)
            or not any(find_class_names(path.parent) for path in paired_paths)
        ):
            return
        for path in paths:
            if identify_unsupported_format(path):
                continue
            if images_by_path[path] or yolo.is_yolo(path):
                self.index.files[path] = "YOLO"
                if class_names := find_class_names(path.parent):
                    self.index.class_name_files.add(class_names.path)
                annotation = yolo.read_yolo(path, class_names)
                self._add_annotation(annotation, path.stem, images_by_path[path])

    def check_unread_files(self, paths: list[Path]) -> None:
        """Raise ImageError if one of ``paths`` may mark defects in an image with no annotation."""
        self.index.unsupported_files = list(filter(identify_unsupported_format, paths))
        if not self.index.annotations:
            return
        for path in (*self.index.unsupported_files, *self._json_errors):
            if not all(map(self.index.get_annotation, self._find_paired_images(path))):
                raise self._json_errors.get(path) or make_format_error(path)

    def _add_annotation(self, annotation: Annotation, image_name: str, images: list[Path]) -> None:
        if not images:
            self.index.missing_images.append((annotation.path, image_name))
            return
        if len(images) > 1:
            raise ValueError(
                f"{annotation.path}: the image {image_name[:200]!r} could be {images[0]} or "
                f"{images[1]}. Rename or move one of them."
            )
        other = self.index.annotations.setdefault(normalize_path(images[0]), annotation)
        if other is not annotation:
            raise ValueError(
                f"{images[0]} is annotated twice, in {other.path} and in {annotation.path}. Remove "
                "the outdated annotation, or pass one COCO file instead of the directory."
            )

    def _find_paired_images(self, path: Path) -> list[Path]:
        """Return the images with the stem of ``path``, beside it or in a parallel directory."""
        stem = coco.split_path(path.stem)[0]
        images = self._images_by_stem.get(stem, [])
        directories = self._get_directory_key(path)
        return [image for image in images if image.parent == path.parent] or [
            image for image in images if self._get_directory_key(image) == directories
        ]

    def _find_named_images(self, name: str, directory: Path, images: list[Path]) -> list[Path]:
        """Return the best matches for a path that may be from another machine.

        The search is restricted to ``images``, unless that is empty.
        """
        stem = Path(coco.split_path(name)[0]).stem
        candidates = images or self._images_by_stem.get(stem, [])
        expected_path = os.path.normpath(directory / name)
        if matches := [image for image in candidates if os.path.normpath(image) == expected_path]:
            return matches
        # A file in one subset does not describe an image of the same name in another subset.
        if directory in self._image_ancestors:
            candidates = [image for image in candidates if image.is_relative_to(directory)]
        return list(map(Path, coco.select_closest_paths(name, map(str, candidates))))

    @cached_property
    def _image_ancestors(self) -> set[Path]:
        directories = {image.parent for image in self.listing.images}
        return directories.union(*(directory.parents for directory in directories))

    @cached_property
    def _images_by_stem(self) -> dict[str, list[Path]]:
        images_by_stem = defaultdict(list)
        for image in self.listing.images:
            if image not in self.listing.masks and image not in self.listing.raw_files:
                stem = coco.split_path(image.stem)[0]
                images_by_stem[stem].append(image)
        return images_by_stem

    def _get_directory_key(self, path: Path) -> list[str]:
        names = coco.split_path(os.path.relpath(path, self.listing.root))[1:]
        return [name for name in names if not _CONTENT_DIRECTORY.fullmatch(name)]
