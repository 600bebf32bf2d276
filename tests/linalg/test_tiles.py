"""`tile_spectra`, including the accuracy of small singular values on the Gram matrix path."""

import numpy as np
import pytest
from PIL import Image

import qsvd
from qsvd.linalg.dispatch import compute_tile_values
from quaternion_reference import compute_reference_svdvals, override_tuning
from structured_matrices import load_photograph


def make_degenerate_tile(seed, n):
    """Return an n x n photograph crop, made constant, smooth, sparse or rank-deficient."""
    rng = np.random.default_rng(seed)
    image = load_photograph(["china.jpg", "flower.jpg"][seed % 2])
    top, left = rng.integers(0, 428 - n), rng.integers(0, 641 - n)
    tile = image[top : top + n, left : left + n].copy()
    line_mask = rng.random(n) < rng.uniform(0, 0.5) ** 2
    match seed // 2 % 8:
        case 1:
            tile[:, line_mask] = tile[:, rng.integers(0, n, line_mask.sum())]
        case 2:
            tile[line_mask] = rng.choice([0, 255])
        case 3:
            small_side = max(2, n // rng.integers(2, 12))
            tile = np.array(Image.fromarray(tile[:small_side, :small_side]).resize((n, n)))
        case 4:
            tile[:] = rng.choice([0, 254]) + (rng.random(tile.shape) < 2 / n)
        case 5:
            tile = (rng.random(tile.shape) < 1 / n).astype(np.uint8)
            tile[rng.integers(n, size=3), rng.integers(n, size=3)] = 255
        case 6:
            tile = np.triu(tile[..., 0] // int(rng.integers(1, 99)), rng.integers(-2, 2))[
                ..., None
            ].repeat(3, -1)
        case 7:
            tile = rng.choice(np.array([0, 255], np.uint8), tile.shape)
            tile[:, line_mask] = 255 - tile[:, :1]
    return tile


def assert_within_tolerance(tile):
    """Assert that the spectrum of ``tile`` is accurate; return whether the Gram path was used."""
    values = qsvd.tile_spectra(tile, len(tile))[0, 0]
    expected = compute_reference_svdvals(np.pad(tile / 255, [(0, 0), (0, 0), (1, 0)]))
    assert np.abs(values - expected).max() <= 1e-11 * expected[0]
    assert (np.diff(values) <= 0).all()
    return compute_tile_values(tile[None], 1)[1] == 1


@pytest.mark.parametrize("n", [5, 33, 128])
def test_degenerate_tiles(n):
    with override_tuning(gram_min_tile_size=2):
        for seed in range(96):
            assert_within_tolerance(make_degenerate_tile(seed, n))


@pytest.mark.parametrize("seed", range(0, 16, 2))
def test_large_degenerate_tiles(seed):
    assert_within_tolerance(make_degenerate_tile(seed, 256 + 5 * seed))


@pytest.mark.parametrize("level", [0, 128, 255])
def test_constant_tiles(level):
    assert_within_tolerance(np.full((256, 256, 3), level, np.uint8))


def make_tile_with_duplicate_columns(count, scattered=True):
    """Return a noise tile with ``count`` duplicate columns, and as many zero singular values."""
    tile = np.random.default_rng(0).integers(0, 256, (120, 120, 3), dtype=np.uint8)
    tile[:, -count:] = tile[:, np.arange(count) % 20 if scattered else [-count - 1]]
    return tile


def test_nearly_full_rank_tiles_use_the_gram_path():
    assert assert_within_tolerance(load_photograph("china.jpg")[150:406, 100:356])
    assert assert_within_tolerance(make_tile_with_duplicate_columns(8))


@pytest.mark.parametrize(
    "tile",
    [make_tile_with_duplicate_columns(30, scattered=False), make_tile_with_duplicate_columns(70)],
)
def test_low_rank_tile_uses_the_fallback(tile):
    assert not assert_within_tolerance(tile)


def test_unconverged_inverse_iteration_uses_the_fallback():
    with override_tuning(inverse_iteration_steps=0):
        assert not assert_within_tolerance(make_tile_with_duplicate_columns(8))


@pytest.mark.threaded
def test_tile_spectra_are_deterministic_across_thread_counts():
    image = load_photograph("china.jpg")
    np.testing.assert_equal(*(qsvd.tile_spectra(image, 100, threads=n) for n in (1, 3)))


def test_quaternion_array_is_not_read_as_rgba():
    with pytest.raises(ValueError, match=r"quaternions.*to_rgb"):
        qsvd.tile_spectra(qsvd.from_rgb(load_photograph("china.jpg")), 8)


PIXEL_FORMATS = {
    "uint8": lambda image: image,
    "uint16": lambda image: image.astype(np.uint16) * 257,
    "big-endian": lambda image: (image.astype(np.uint16) * 257).astype(">u2"),
    "float64": lambda image: image / 255,
    "float32": lambda image: (image / 255).astype(np.float32),
    "alpha": lambda image: np.dstack([image, image[..., 0]]),
    "planar": lambda image: np.moveaxis(np.moveaxis(image, -1, 0).copy(), 0, -1),
}


@pytest.mark.usefixtures("kernel_path")
@pytest.mark.parametrize("pixel_format", PIXEL_FORMATS)
@pytest.mark.parametrize("tile", [7, 64])
def test_tile_spectra_on_a_centered_grid(pixel_format, tile):
    image = load_photograph()[100:235, 300:501]
    spectra = qsvd.tile_spectra(PIXEL_FORMATS[pixel_format](image), tile)
    assert spectra.shape == (135 // tile, 201 // tile, tile)
    for row, column in np.ndindex(spectra.shape[:2]):
        top, left = 135 % tile // 2 + row * tile, 201 % tile // 2 + column * tile
        patch = np.pad(image[top : top + tile, left : left + tile] / 255, [(0, 0), (0, 0), (1, 0)])
        expected = compute_reference_svdvals(patch)
        assert (
            np.abs(spectra[row, column] - expected).max()
            < 30 * np.finfo(spectra.dtype).eps * expected[0]
        )


def test_tile_spectra_accepts_gray_and_rejects_small_images():
    gray = load_photograph()[:128, :256, 1]
    expected = np.sqrt(3) * np.linalg.svd(gray[:, 128:] / 255, compute_uv=False)
    np.testing.assert_allclose(qsvd.tile_spectra(gray, 128)[0, 1], expected, atol=1e-12)
    with pytest.raises(ValueError, match=r"256 x 128.*tile=128"):
        qsvd.tile_spectra(gray)
