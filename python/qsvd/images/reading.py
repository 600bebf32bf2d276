"""Reads an image file as sRGB pixels at full bit depth, with its Exif orientation applied."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, TypeGuard

import numpy as np

from qsvd.images import formats
from qsvd.images.errors import ImageError
from qsvd.images.samples import CAMERA_RAW_MESSAGE, TOO_LARGE_MESSAGE, DecodedImage

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image

ReadableSource: TypeAlias = "str | os.PathLike[str] | Image"

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class ReducedImage(NamedTuple):
    """An image that the decoder downsampled by the factor ``reduction``.

    ``full_shape`` is the original (height, width), or None if ``reduction`` is 1.
    """

    pixels: NDArray[Any]
    reduction: int
    full_shape: tuple[int, int] | None


class _Decoder(Protocol):
    def check_header(self, file: IO[bytes]) -> None: ...
    def count_frames(self, file: IO[bytes]) -> int: ...
    def read_bit_depth(self, file: IO[bytes]) -> int: ...
    def has_alpha(self, file: IO[bytes]) -> bool: ...
    def read_orientation(self, file: IO[bytes]) -> object: ...
    def decode_file(self, file: IO[bytes], reduction: int = 1) -> DecodedImage: ...


def read_image(path: ReadableSource) -> NDArray[Any]:
    """Read a JPEG, PNG, TIFF, BMP, GIF, WebP, AVIF, JPEG 2000 or PNM file.

    Palette, CMYK and CIELAB images are converted to RGB, colour profiles are converted to sRGB,
    and the Exif orientation is applied.

    Parameters
    ----------
    path : str, path-like or PIL.Image.Image
        The format is detected from the file's content. An unmodified Pillow image is decoded from
        its file; a modified one gives its in-memory pixels. A multi-frame Pillow image gives its
        current frame.

    Returns
    -------
    ndarray of shape (h, w) or (h, w, channels)
        Grey, grey and alpha, RGB, or RGBA. Unsigned samples are scaled to the full range of the
        dtype, so a 12-bit file spans uint16. Floats (white is 1) and signed integers are unscaled.

    Raises
    ------
    ValueError
        If the file is missing, damaged, a camera raw file or a multi-page file, or if its header
        declares more than 160 million pixels. The message names the file.

    Examples
    --------
    >>> from PIL import Image
    >>> Image.new("RGB", (4, 3), "red").save("red.png")
    >>> read_image("red.png")[0, 0]
    array([255,   0,   0], dtype=uint8)
    """
    return read_reduced_image(path, 1).pixels


def read_reduced_image(path: ReadableSource, reduction: int) -> ReducedImage:
    """Like `read_image`, but downsample by ``reduction`` (2, 4 or 8) if the decoder supports it."""
    from qsvd.images.profiles import convert_to_srgb

    with _translate_errors(path):
        decoded = _decode_source(path, reduction)
        pixels = _squeeze_channel_axis(convert_to_srgb(decoded))
        return ReducedImage(pixels, decoded.reduction, decoded.full_shape)


def read_mask_values(path: ReadableSource) -> NDArray[Any]:
    """Like `read_image`, but ignore any colour profile, which would alter a mask's label values."""
    from qsvd.images.profiles import convert_to_srgb

    with _translate_errors(path):
        return _squeeze_channel_axis(convert_to_srgb(_decode_source(path)._replace(profile=None)))


def check_header(path: str | os.PathLike[str]) -> None:
    """Raise ImageError for any fault in the file that is detectable without decoding pixels."""
    with _translate_errors(path, forward_warnings=False):
        _reject_camera_raw(path)
        with Path(path).open("rb") as file:
            _select_single_frame_decoder(file).check_header(file)


def read_bit_depth(path: str | os.PathLike[str]) -> int:
    """Return the bits per sample from the file header, or 16 if the header does not give them."""
    with _translate_errors(path, forward_warnings=False), Path(path).open("rb") as file:
        return _select_decoder(file).read_bit_depth(file)


def has_alpha(path: str | os.PathLike[str]) -> bool:
    """Return whether the file header declares an alpha channel or a transparent colour."""
    with _translate_errors(path, forward_warnings=False), Path(path).open("rb") as file:
        return _select_decoder(file).has_alpha(file)


def read_orientation(path: str | os.PathLike[str]) -> int:
    """Return the Exif orientation, from 1 to 8. A missing or invalid tag gives 1 (no rotation)."""
    with _translate_errors(path, forward_warnings=False), Path(path).open("rb") as file:
        orientation = _select_decoder(file).read_orientation(file)
    return next((value for value in range(2, 9) if value == orientation), 1)


def is_readable_source(value: object) -> TypeGuard[ReadableSource]:
    """Return whether ``value`` is a path or a Pillow image, without importing Pillow."""
    pillow = sys.modules.get("PIL.Image")
    return isinstance(value, str | os.PathLike) or bool(pillow and isinstance(value, pillow.Image))


def get_file_path(source: ReadableSource) -> str:
    """Return the path of ``source``, or an empty string for a Pillow image without a file."""
    path = source if isinstance(source, str | os.PathLike) else getattr(source, "filename", "")
    return os.fsdecode(path)


def _decode_source(source: ReadableSource, reduction: int = 1) -> DecodedImage:
    from qsvd.images.decoding import decode_pillow_image

    _reject_camera_raw(source)
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb", buffering=2**18) as file:
            return _select_single_frame_decoder(file).decode_file(file, reduction)
    original_file = _read_file_if_unmodified(source)
    if original_file is None:
        return decode_pillow_image(source)
    return _select_decoder(original_file).decode_file(original_file, reduction)


def _reject_camera_raw(source: ReadableSource) -> None:
    if Path(get_file_path(source)).suffix.lower() in formats.CAMERA_RAW_SUFFIXES:
        raise ImageError(CAMERA_RAW_MESSAGE)


def _select_decoder(file: IO[bytes]) -> _Decoder:
    signature = file.read(4)
    file.seek(0)
    if signature in _TIFF_SIGNATURES:
        from qsvd.images import tiff

        return tiff
    from qsvd.images import decoding

    return decoding


def _select_single_frame_decoder(file: IO[bytes]) -> _Decoder:
    """Return the decoder for ``file``. Raise ImageError if the file has several pages or frames."""
    decoder = _select_decoder(file)
    if (frame_count := decoder.count_frames(file)) > 1:
        raise ImageError(f"has {frame_count} pages or frames. Save each as a separate file.")
    file.seek(0)
    return decoder


def _read_file_if_unmodified(image: Any) -> IO[bytes] | None:
    """Return the file content of an unmodified Pillow image, and otherwise None.

    Decoding the file again preserves the bit depth and the colour metadata that Pillow discards.
    """
    import PIL.Image

    if image.format not in (*formats.PILLOW_FORMATS, "MPO", "TIFF") or image.tell():
        return None
    stream, path = getattr(image, "fp", None), Path(get_file_path(image))
    if not (isinstance(stream, io.BytesIO) or path.is_file()):
        return None
    content = stream.getvalue() if isinstance(stream, io.BytesIO) else path.read_bytes()
    with PIL.Image.open(io.BytesIO(content)) as reopened:
        if image.tile:  # Pillow has not loaded the pixels yet.
            is_unmodified = (image.mode, image.size) == (reopened.mode, reopened.size)
        else:
            has_same_pixels = image.tobytes() == reopened.tobytes()
            is_unmodified = has_same_pixels and image.getpalette() == reopened.getpalette()
    return io.BytesIO(content) if is_unmodified else None


def _squeeze_channel_axis(pixels: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


@contextmanager
def _translate_errors(source: ReadableSource, forward_warnings: bool = True) -> Iterator[None]:
    """Convert decoder exceptions to ImageError, and prefix errors and warnings with the path."""
    import PIL.Image

    from qsvd.images.decoder_warnings import collect_warnings

    name = get_file_path(source) or "The Pillow image"
    try:
        with collect_warnings(name) as messages:
            yield
    except PIL.Image.DecompressionBombError:
        raise ImageError(f"{name} {TOO_LARGE_MESSAGE}") from None
    except PIL.UnidentifiedImageError:
        raise ImageError(
            f"{name} is not an image in a supported format. Save it as PNG, TIFF or 8-bit JPEG, or "
            "remove it."
        ) from None
    except ImageError as error:
        raise ImageError(f"{name} {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise many exception types for corrupt files.
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(f"{name} cannot be opened: {error.strerror}.") from error
        raise ImageError(
            f"{name} cannot be decoded ({error}). Replace it with an intact copy, or remove it."
        ) from error
    if forward_warnings:
        for message in dict.fromkeys(messages):
            warnings.warn(f"{name}: {message}", stacklevel=1)
