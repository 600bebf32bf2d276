"""Data augmentation: mild degradations that simulate drift in the camera or the lighting."""

import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from qsvd.images.channels import is_gray
from qsvd.images.picture import Picture

Uint8Pixels = NDArray[np.uint8]

# The largest multiple of 16 within libjpeg's limit of 65,500 pixels per side.
_MAX_JPEG_SIDE = 65_488
_BLOCK_SIZE = 256  # The side of a mosaic block, in pixels.
_BLOCKS_PER_SIDE = 4
_BAND_SAMPLES = 24_000  # The temporary float32 arrays of this many samples stay in the CPU cache.


def round_to_uint8(values: NDArray[Any]) -> Uint8Pixels:
    """Round ``values`` to the nearest integer in 0..255, as uint8."""
    return np.asarray(np.clip(np.rint(values), 0, 255), dtype=np.uint8)


def _compute_in_bands(
    shape: tuple[int, ...], compute_rows: Callable[[int, int], NDArray[np.float32]]
) -> Uint8Pixels:
    """Return an image of ``shape``, by rounding ``compute_rows(top, bottom)`` from the top down."""
    result = np.empty(shape, np.uint8)
    band_height = 1 + _BAND_SAMPLES // result[0].size
    for top in range(0, len(result), band_height):
        bottom = min(top + band_height, len(result))
        values = compute_rows(top, bottom)
        result[top:bottom] = np.rint(values, out=values).clip(0, 255, out=values)
    return result


def blur_image(pixels: Uint8Pixels, sigma: float) -> Uint8Pixels:
    """Apply a Gaussian blur with a standard deviation of ``sigma`` pixels, truncated at 3 sigma.

    `ndimage.gaussian_filter` is several times slower, since it filters line by line in float64.
    """
    radius = int(3 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2) if radius else np.ones(1)
    weights = (weights / weights.sum()).astype(np.float32)[radius:]
    padded = np.pad(pixels, [(radius, radius)] * 2 + [(0, 0)] * (pixels.ndim - 2), "symmetric")

    def filter_lines(lines: NDArray[Any]) -> NDArray[Any]:
        inner = lines[radius:][: len(lines) - 2 * radius]
        total = weights[0] * inner
        for shift, weight in enumerate(weights[1:], 1):
            pair = lines[radius - shift :][: len(inner)] + lines[radius + shift :][: len(inner)]
            pair *= weight
            total += pair
        return np.asarray(total)

    def compute_rows(top: int, bottom: int) -> NDArray[np.float32]:
        rows = filter_lines(padded[top : bottom + 2 * radius].astype(np.float32))
        return filter_lines(rows.swapaxes(0, 1)).swapaxes(0, 1)

    return _compute_in_bands(pixels.shape, compute_rows)


def add_noise(pixels: Uint8Pixels, sigma: float, rng: np.random.Generator) -> Uint8Pixels:
    """Add Gaussian noise with a standard deviation of ``sigma`` grey levels to each sample."""

    def compute_rows(top: int, bottom: int) -> NDArray[np.float32]:
        rows = pixels[top:bottom]
        return np.asarray(rows + sigma * rng.standard_normal(rows.shape, dtype=np.float32))

    return _compute_in_bands(pixels.shape, compute_rows)


def recompress_jpeg(pixels: Uint8Pixels, quality: int) -> Uint8Pixels:
    """Encode ``pixels`` as JPEG at ``quality`` and decode them, to add compression artefacts."""
    for axis, length in enumerate(pixels.shape[:2]):
        if length > _MAX_JPEG_SIDE:
            chunks = np.split(pixels, range(_MAX_JPEG_SIDE, length, _MAX_JPEG_SIDE), axis)
            return np.concatenate([recompress_jpeg(chunk, quality) for chunk in chunks], axis)
    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return np.asarray(PIL.Image.open(buffer))


def apply_gain(pixels: Uint8Pixels, gain: float | NDArray[Any]) -> Uint8Pixels:
    """Multiply ``pixels`` by ``gain``, which is a scalar or has one value per channel."""
    # A whole row of gains lets NumPy vectorise the product, which it cannot for three channels.
    gains = np.full(pixels.shape[1:], gain, np.float32)
    return _compute_in_bands(pixels.shape, lambda top, bottom: pixels[top:bottom] * gains)


def shift_white_balance(pixels: Uint8Pixels, warmth: float, green: float) -> Uint8Pixels:
    """Multiply red by 1 + ``warmth``, green by 1 + ``green``, and blue by 1 - ``warmth``."""
    if pixels.ndim != 3:
        return pixels
    return apply_gain(pixels, np.array([1 + warmth, 1 + green, 1 - warmth]))


def change_contrast(pixels: Uint8Pixels, factor: float) -> Uint8Pixels:
    """Multiply each sample's difference from the image mean by ``factor``."""
    mean = pixels.mean()
    table = round_to_uint8(mean + factor * (np.arange(256) - mean))
    return np.frombuffer(bytearray(pixels.tobytes()).translate(table.data), np.uint8).reshape(
        pixels.shape
    )


DEGRADATIONS: dict[str, Callable[[Uint8Pixels, np.random.Generator], Uint8Pixels]] = {
    "blur": lambda pixels, rng: blur_image(pixels, rng.uniform(0.4, 1.0)),
    "noise": lambda pixels, rng: add_noise(pixels, rng.uniform(1, 5), rng),
    "jpeg": lambda pixels, rng: recompress_jpeg(pixels, int(rng.integers(45, 90))),
    "lamp": lambda pixels, rng: apply_gain(pixels, rng.uniform(0.62, 1.25)),
    "warm": lambda pixels, rng: shift_white_balance(
        pixels, rng.uniform(0.02, 0.12), rng.normal(0, 0.03)
    ),
    "cool": lambda pixels, rng: shift_white_balance(
        pixels, -rng.uniform(0.02, 0.12), rng.normal(0, 0.03)
    ),
    "contrast": lambda pixels, rng: change_contrast(pixels, rng.uniform(0.5, 0.9)),
}


def sample_blocks(image: Picture) -> Picture:
    """Return a 4 x 4 mosaic of blocks sampled across a large image. A small image is unchanged."""
    block_count, (height, width) = _BLOCKS_PER_SIDE**2, image.shape
    if height * width < 1.5 * block_count * _BLOCK_SIZE**2:
        return image
    # If one side of the image is under _BLOCK_SIZE, lengthen the blocks to keep their area.
    block_height = min(height, max(_BLOCK_SIZE, _BLOCK_SIZE**2 // width))
    block_width = min(width, _BLOCK_SIZE**2 // block_height)
    boxes = [
        np.s_[top : top + block_height, left : left + block_width]
        for top in range(0, height - block_height + 1, block_height)
        for left in range(0, width - block_width + 1, block_width)
    ]
    if image.mask is not None:
        mask_areas = [np.count_nonzero(image.mask[box]) for box in boxes]
        boxes = [
            box for box, area in zip(boxes, mask_areas, strict=True) if 2 * area >= max(mask_areas)
        ]
    # Select evenly spaced ``boxes``, with a golden-ratio jitter on each index: a constant stride
    # could select the same column of blocks in every row.
    indices = (
        (np.arange(block_count) + np.arange(block_count) * 0.618 % 1) * len(boxes) / block_count
    )
    selected_boxes = [boxes[int(index)] for index in indices]

    def build_mosaic(array: NDArray[Any]) -> NDArray[Any]:
        rows = (
            selected_boxes[row_index::_BLOCKS_PER_SIDE] for row_index in range(_BLOCKS_PER_SIDE)
        )
        return np.vstack([np.hstack([array[box] for box in row]) for row in rows])

    mask = None if image.mask is None else build_mosaic(image.mask)
    return Picture(build_mosaic(image.pixels), mask, image.name)


def generate_augmentations(image: Picture, degradation_names: Sequence[str]) -> Iterator[Picture]:
    """Yield a degraded 8-bit copy of ``image`` per `DEGRADATIONS` key in ``degradation_names``.

    The random generator is seeded from the pixels, so the copies do not depend on the image's index
    in the data set, its bit depth, or the worker that processes it. A colour shift of a grey image
    yields ``image`` itself.
    """
    if not degradation_names:
        return
    pixels = image.pixels
    if pixels.dtype != np.uint8:
        pixels = round_to_uint8(image.unit(np.float32) * 255)
    if pixels.ndim == 3 and is_gray(pixels):
        pixels = pixels[..., 0]
    # Fill masked-out pixels with the mean, so that blur and JPEG do not spread zeros into the
    # region that is measured.
    if image.mask is not None:
        pixels = pixels.copy()
        pixels[~image.mask] = pixels[image.mask].mean(axis=0)
    pixels = np.ascontiguousarray(pixels)
    rng = np.random.default_rng(zlib.crc32(pixels.data))
    for name in degradation_names:
        degraded = DEGRADATIONS[name](pixels, rng)
        yield image if degraded is pixels else image.with_pixels(degraded)
