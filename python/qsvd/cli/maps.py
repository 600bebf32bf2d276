"""Writes each image's defect map and overlay, for ``qsvd predict --maps``."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL.PngImagePlugin import PngInfo

from qsvd.cli.output import print_stderr
from qsvd.datasets.mask_files import MAP_SUFFIXES
from qsvd.images.sources import ImageLike, get_image_path
from qsvd.images.writing import require_writable, write_atomically
from qsvd.report.overlay import convert_map_to_image, convert_to_rgb_image, draw_map

_SIGNATURE = b"qsvd defect map"
_MAX_JPEG_SIDE = 65_500


class MapWriter:
    """Writes each defect map to ``directory``/<image path relative to root>."""

    def __init__(self, grader: Any, directory: Path, root: Path) -> None:
        if directory.exists() and not directory.is_dir():
            raise ValueError(f"{directory} is a file. Give --maps the name of a directory.")
        directory.mkdir(parents=True, exist_ok=True)
        require_writable(directory / f"trial{MAP_SUFFIXES[0]}")
        self._grader, self._directory, self._root = grader, directory, root
        self.failure_count = 0  # The number of images whose maps could not be written.

    def write(self, image: ImageLike, defect_map: Any, repeat_count: int) -> None:
        """Write the map and the overlay of an image file, or remove them if ``defect_map`` is None.

        A label table may list one file several times with different masks. ``repeat_count`` is 1
        for the first; the others get .2, .3, ... after the stem, so that their names are distinct.
        """
        stem = self._get_output_stem(Path(get_image_path(image)))
        suffix = f".{repeat_count}" if repeat_count > 1 else ""
        outputs = [Path(f"{stem}{suffix}{ending}") for ending in MAP_SUFFIXES]
        if defect_map is None or not self._try_write(outputs, image, defect_map):
            _remove_own_files(outputs)

    def _get_output_stem(self, file: Path) -> Path:
        absolute_path = make_absolute(file)
        if absolute_path.is_relative_to(self._root):
            return self._directory / absolute_path.relative_to(self._root)
        return self._directory.joinpath(
            "_elsewhere", *absolute_path.drive[:1], *absolute_path.parts[1:]
        )

    def _try_write(self, outputs: list[Path], image: ImageLike, defect_map: Any) -> bool:
        try:
            self._write(outputs, image, defect_map)
        except (OSError, ValueError, MemoryError) as error:
            reason = getattr(error, "strerror", None) or str(error) or "out of memory"
            print_stderr(
                f"The map of {get_image_path(image)} cannot be written: {reason.rstrip('.')}."
            )
            self.failure_count += 1
            return False
        return True

    def _write(self, outputs: list[Path], image: ImageLike, defect_map: Any) -> None:
        for output in outputs:
            if output.exists() and not _is_own_file(output):
                raise ValueError(f"qsvd did not write {output}. Move it, or delete it")
        map_path, overlay_path = outputs
        map_path.parent.mkdir(parents=True, exist_ok=True)
        map_image = convert_map_to_image(defect_map)
        overlay = convert_to_rgb_image(self._grader.extractor_.load_for_display(image))
        overlay.thumbnail((_MAX_JPEG_SIDE, _MAX_JPEG_SIDE))
        draw_map(overlay, map_image)
        png_text = PngInfo()
        png_text.add_text("Comment", _SIGNATURE.decode())
        with write_atomically(map_path) as file:
            map_image.save(file, "PNG", compress_level=1, pnginfo=png_text)
        with write_atomically(overlay_path) as file:
            overlay.save(file, "JPEG", quality=90, subsampling=0, comment=_SIGNATURE)


def _is_own_file(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(256)


def _remove_own_files(paths: list[Path]) -> None:
    """Delete the files in ``paths`` that qsvd wrote, so that no stale defect map remains."""
    for path in paths:
        with suppress(OSError):
            if _is_own_file(path):
                path.unlink()


def make_absolute(path: Path) -> Path:
    """Return ``path`` as an absolute path without ``..``, leaving symbolic links unresolved."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def find_common_directory(paths: Sequence[Path], images: Sequence[ImageLike]) -> Path:
    """Return the deepest directory that contains all of ``paths`` and the files of ``images``."""
    arguments = [path if path.is_dir() else path.parent for path in paths]
    parents = {Path(get_image_path(image)).parent for image in images}
    return Path(
        os.path.commonpath([make_absolute(directory) for directory in (*arguments, *parents)])
    )
