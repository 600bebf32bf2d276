"""Lists the files under a directory, and resolves the file paths written in label tables."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from qsvd.datasets.mask_files import find_masks
from qsvd.images import formats

_SYSTEM_NAMES = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")


class DirectoryListing:
    """The files under the directory ``root``, which is scanned recursively on first use."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[Path]:
        """All files in sorted order, except hidden, system and lock files."""
        return list(_walk_directory(self.root, ()))

    @cached_property
    def images(self) -> list[Path]:
        """The files that have an image suffix."""
        return [file for file in self.files if is_image(file)]

    @cached_property
    def masks(self) -> set[Path]:
        """The image files that are masks of other images."""
        return find_masks(self.images, self.root)

    @cached_property
    def raw_files(self) -> set[Path]:
        """Files in raw or unsupported formats that have a readable image with the same stem."""
        readable = {
            file for file in self.images if file.suffix.lower() in formats.READABLE_SUFFIXES
        }
        stems = {file.with_suffix("") for file in readable - self.masks}
        return {file for file in set(self.images) - readable if file.with_suffix("") in stems}

    def find_files(self, path_text: str, directory: Path) -> list[Path]:
        """Return the files that ``path_text``, from a table in ``directory``, can refer to.

        The path may differ in its separators, letter case and Unicode normalisation, and may omit
        the suffix or the leading directories.
        """
        posix_text = path_text.replace("\\", "/")
        for candidate in (path_text, posix_text):
            # Path.is_file would raise OSError for a name that is too long.
            if os.path.isfile(directory / candidate):  # noqa: PTH113
                return [directory / candidate]
        *parents, name = PurePosixPath(_fold_case(posix_text)).parts or [""]
        depth = len(directory.parts)
        # An absolute path that does not exist is assumed to come from another machine. It matches a
        # file if it ends with that file's path relative to ``directory``.
        is_absolute = PureWindowsPath(posix_text).root
        parents_by_file = {}
        for file in self._images_by_name.get(name, ()):
            file_parents = [*map(_fold_case, file.parts[depth:-1])]
            shorter, longer = (file_parents, parents) if is_absolute else (parents, file_parents)
            if file.is_relative_to(directory) and longer[len(longer) - len(shorter) :] == shorter:
                parents_by_file[file] = file_parents
        exact_matches = [file for file in parents_by_file if parents_by_file[file] == parents]
        files = exact_matches or list(parents_by_file)
        if len(files) > 1:
            files = [f for f in files if f not in self.masks and f not in self.raw_files] or files
        return files

    @cached_property
    def _images_by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for file in self.images:
            index[_fold_case(file.name)].append(file)
            index[_fold_case(file.stem)].append(file)
        return index


def is_image(file: Path) -> bool:
    """Return whether ``file`` has an image suffix, whether or not its format is supported."""
    return file.suffix.lower() in formats.IMAGE_SUFFIXES


def is_hidden(file: Path) -> bool:
    """Return whether ``file`` is a hidden, system or lock file, such as .DS_Store or Thumbs.db."""
    return file.name.startswith((".", "~$")) or file.name in _SYSTEM_NAMES


def _walk_directory(directory: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if (resolved := directory.resolve()) in ancestors:  # Stop at a symbolic link cycle.
        return
    for entry in sorted(directory.iterdir()):
        if not is_hidden(entry):
            yield from _walk_directory(entry, (*ancestors, resolved)) if entry.is_dir() else [entry]


def _fold_case(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
