"""Detects the mask files among images. Training on a mask would leak its image's label."""

import re
from collections import defaultdict
from pathlib import Path

from qsvd.images.errors import ImageError
from qsvd.images.masks import looks_like_mask
from qsvd.images.reading import read_mask_values

MASK_WORDS = (
    "masks?|gt(?:fine)?|ground[ _-]?truth|labels?|seg|segmentations?(?:class|object)?(?:aug|png)?|"
    "annotations?|outlines?"
)
_MASK_NAME = re.compile(rf"(?:^|[ ._-])(?:{MASK_WORDS})[0-9]*(?:$|[ ._-])|masks?$", re.IGNORECASE)
GROUND_TRUTH_PATTERN = re.compile("ground[ _-]?truth", re.IGNORECASE)
# The suffixes that `predict --maps` appends to an image's file name.
MAP_SUFFIXES = (".map.png", ".overlay.jpg")
DEFECT_MAP_PATTERN = re.compile(rf"\.\w+({'|'.join(map(re.escape, MAP_SUFFIXES))})$")
_SEPARATOR = re.compile("[ ._-]")
_SAMPLE_SIZE = 8


def find_masks(images: list[Path], root: Path) -> set[Path]:
    """Return the files in ``images`` that are masks.

    Files under ``ground_truth``, defect maps written by qsvd, and names such as ``a_mask.png``
    beside ``a.png`` always count. Other files count if their pixels look like a mask, and their
    path contains one of `MASK_WORDS` or their stem equals or extends that of a photograph in the
    same directory. Files with the same naming pattern are classified together: if up to
    `_SAMPLE_SIZE` of them all give the same result, the others are not read.
    """
    masks, files_by_stem = set(), defaultdict(list)
    for file in images:
        files_by_stem[file.parent, file.stem.casefold()].append(file)
    pairs_by_pattern: dict[tuple[str, str], list[tuple[Path, Path | None]]] = defaultdict(list)
    for file in images:
        directories, stem = file.relative_to(root).parts[:-1], file.stem.casefold()
        separator_offsets = [match.start() for match in _SEPARATOR.finditer(stem)]
        partial_stems = [
            stem,
            *(stem[:offset] for offset in separator_offsets[::-1]),
            *(stem[offset + 1 :] for offset in separator_offsets),
        ]
        related_files = (
            f for s in partial_stems for f in files_by_stem.get((file.parent, s), ()) if f != file
        )
        photograph = next(related_files, None)
        affix = stem.replace(photograph.stem.casefold(), "", 1) if photograph else stem
        is_ground_truth = any(map(GROUND_TRUTH_PATTERN.fullmatch, directories))
        is_defect_map = DEFECT_MAP_PATTERN.search(file.name)
        if is_ground_truth or is_defect_map or (photograph and _MASK_NAME.search(affix)):
            masks.add(file)
        elif mask_directory := next(filter(_MASK_NAME.search, directories), None):
            pairs_by_pattern[mask_directory, file.suffix].append((file, None))
        elif _MASK_NAME.search(stem):
            pairs_by_pattern["*", file.suffix].append((file, None))
        elif photograph:
            pairs_by_pattern[affix, file.suffix].append((file, photograph))
    for pairs in pairs_by_pattern.values():
        sample_results = {_is_mask(*pair) for pair in pairs[:: -(-len(pairs) // _SAMPLE_SIZE)]}
        if True in sample_results:
            masks |= {pair[0] for pair in pairs if False not in sample_results or _is_mask(*pair)}
    return masks


def _is_mask(file: Path, photograph: Path | None) -> bool:
    return is_mask_file(file) and not (photograph and is_mask_file(photograph))


def is_mask_file(file: Path) -> bool:
    """Return whether the pixels of ``file`` look like a mask. An unreadable file gives False."""
    try:
        return looks_like_mask(read_mask_values(file))
    except ImageError:  # The error is reported later, when the image is loaded.
        return False
