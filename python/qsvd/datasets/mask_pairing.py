"""Pairs each image with its defect masks, by their file and directory names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from qsvd.datasets.dataset import Entry
from qsvd.datasets.mask_files import DEFECT_MAP_PATTERN, GROUND_TRUTH_PATTERN, MASK_WORDS
from qsvd.datasets.splits import TEST, parse_subset_name
from qsvd.images.errors import ImageError
from qsvd.images.reading import read_mask_values

# A lookup key for images: the directory names without words such as "images" or "masks", and the
# file stem, or None to match any stem.
_Key = tuple[tuple[str, ...], str | None]

_CONTENT_WORD = re.compile(rf"(?:^|[ ._-])(?:{MASK_WORDS}|images?|imgs?)(?=$|[ ._-])")
_MASK_SUFFIX = re.compile(rf"[ ._-]?(?:{MASK_WORDS})(?:[ ._-]?[0-9]+)?$|^(?:{MASK_WORDS})[ ._-]")
_INDEX_SUFFIX = re.compile(r"[ ._-][0-9]{1,3}$")
_SAMPLE_SIZE = 8


def attach_defect_masks(entries: list[Entry], masks: set[Path], root: Path) -> list[Entry]:
    """Return ``entries`` with each image's ``defect_masks`` selected from ``masks``.

    Without a ``ground_truth`` directory, the masks count as defect masks only if some class has no
    masks or only blank ones. Otherwise they are assumed to outline the specimens, and are ignored.
    """
    if not masks:
        return entries
    indices_by_key: defaultdict[_Key, list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        directories, stem = _normalize_directories(entry.file, root), entry.file.stem.casefold()
        non_subset_names = tuple(name for name in directories if not parse_subset_name(name))
        subset_names = tuple(name for name in directories if parse_subset_name(name))
        for key in {
            *((names, stem) for names in (directories, non_subset_names, subset_names, ())),
            (directories, None),
        }:
            indices_by_key[key].append(index)
    masks_by_index: defaultdict[int, list[Path]] = defaultdict(list)
    for mask in sorted(mask for mask in masks if not DEFECT_MAP_PATTERN.search(mask.name)):
        matches = next(filter(None, map(indices_by_key.get, _generate_keys(mask, root))), [])
        # If several images match ``mask``, keep those in the test subset: the MVTec AD data set
        # reuses file names in train and test, and has masks only for test.
        if len(matches) > 1:
            matches = [index for index in matches if _is_in_test_subset(entries[index].file, root)]
        if len(matches) == 1:
            masks_by_index[matches[0]].append(mask)
    masks_by_class: dict[str, list[Path]] = {entry.label: [] for entry in entries}
    for index, files in masks_by_index.items():
        masks_by_class[entries[index].label] += files
    are_defects = any(
        GROUND_TRUTH_PATTERN.fullmatch(name)
        for mask in masks
        for name in mask.relative_to(root).parts
    ) or not all(map(_has_nonblank_mask, masks_by_class.values()))
    if not are_defects:
        return entries
    return [
        entry._replace(defect_masks=(*masks_by_index[index],))
        for index, entry in enumerate(entries)
    ]


def _normalize_directories(file: Path, root: Path) -> tuple[str, ...]:
    names = (_CONTENT_WORD.sub("", name.casefold()) for name in file.relative_to(root).parts[:-1])
    return tuple(filter(None, (name.strip(" ._-") for name in names)))


def _generate_keys(mask: Path, root: Path) -> Iterator[_Key]:
    """Yield the lookup keys of the images that ``mask`` may belong to, most specific first."""
    directories, stem = _normalize_directories(mask, root), mask.stem.casefold()
    bare_stem = _MASK_SUFFIX.sub("", stem)
    yield from ((directories, stem), (directories, bare_stem))
    # The mask's parent directory may be named after the image, as in ground_truth/crack/000/a.png.
    if directories:
        yield directories[:-1], directories[-1]
        yield directories[:-1], _MASK_SUFFIX.sub("", directories[-1])
    yield directories, _INDEX_SUFFIX.sub("", bare_stem)
    if sum(not parse_subset_name(name) for name in directories) > 1:
        yield directories, None


def _is_in_test_subset(file: Path, root: Path) -> bool:
    return TEST in map(parse_subset_name, file.relative_to(root).parts[:-1])


def _has_nonblank_mask(masks: list[Path]) -> bool:
    for mask in masks[:: -(-len(masks) // _SAMPLE_SIZE) or 1]:
        # Skip an unreadable mask here. Its ImageError is raised later, if the mask is used.
        with suppress(ImageError):
            if (values := read_mask_values(mask))[values != values[:1, :1]].size:
                return True
    return False
