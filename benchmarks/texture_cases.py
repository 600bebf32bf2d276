"""Cases for `ratios.py`: co-occurrence matrices, their features and feature maps."""

import os
from functools import partial
from unittest import mock

import numpy as np
from mahotas.features import haralick
from skimage import data, feature
from timing import Case

import qsvd
from qsvd.compat import skimage as compat
from qsvd.learn import GLCMFeatures
from qsvd.texture import HARALICK_FEATURES, HARALICK_OFFSETS

ANGLES = [0, np.pi / 4, np.pi / 2, 3 * np.pi / 4]
MAHOTAS_FEATURES = HARALICK_FEATURES[:13]
# Four features, as {qsvd's name: scikit-image's name}.
SKIMAGE_PROPERTIES = {
    "angular_second_moment": "ASM",
    "contrast": "contrast",
    "correlation": "correlation",
    "joint_entropy": "entropy",
}
SAMPLED_WINDOW_COUNT = 32


def load_gravel(height, width):
    """Return scikit-image's gravel photograph, cropped or mirrored to the given size."""
    mirrored = np.pad(data.gravel(), [(0, height), (0, width)], mode="symmetric")
    return mirrored[:height, :width].copy()


def compute_properties(module, image):
    # qsvd's graycomatrix has no threads parameter, so OMP_NUM_THREADS limits it to one thread.
    with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"):
        counts = module.graycomatrix(image, [1], ANGLES, 256, symmetric=True)
    return [module.graycoprops(counts, name) for name in SKIMAGE_PROPERTIES.values()]


def make_matrix_case(note, image):
    baseline = partial(feature.graycomatrix, image, [1], ANGLES, 256, symmetric=True)
    return Case(f"`glcm`, {note}", partial(qsvd.glcm, image, threads=1), "scikit-image", [baseline])


def make_feature_case(note, image):
    call = partial(qsvd.glcm_features, image, features=MAHOTAS_FEATURES, threads=1)
    return Case(f"Haralick's 13 features, {note}", call, "mahotas", [partial(haralick, image)])


def make_map_case(side, baseline_name, baseline):
    image = load_gravel(256, 256)
    corners = np.random.default_rng(0).integers(0, 256 - side, (SAMPLED_WINDOW_COUNT, 2))
    windows = [image[row : row + side, column : column + side] for row, column in corners]
    return Case(
        f"{side} x {side} map of four features, 256 x 256",
        partial(qsvd.glcm_map, image, side, features=list(SKIMAGE_PROPERTIES), threads=1),
        f"{baseline_name} in a loop",
        [lambda: [baseline(window) for window in windows]],
        baseline_factor=image.size / len(windows),
    )


def generate_texture_cases():
    """Co-occurrence texture, at 256 levels and four offsets.

    The baseline of a map is timed on a random sample of the windows, and scaled to all windows.
    """
    gravel = load_gravel(479, 508)
    noise = np.random.default_rng(0).integers(0, 256, gravel.shape, dtype=np.uint8)
    yield make_matrix_case("479 x 508", gravel)
    yield make_matrix_case("479 x 508 of noise", noise)
    yield make_matrix_case("2048 x 2048", load_gravel(2048, 2048))
    yield make_feature_case("64 x 64", load_gravel(64, 64))
    yield make_feature_case("479 x 508", gravel)
    yield make_feature_case("479 x 508 of noise", noise)
    yield make_feature_case("2048 x 2048", load_gravel(2048, 2048))
    batch = [np.roll(gravel, shift, axis=0) for shift in range(8)]
    transformer = GLCMFeatures(HARALICK_OFFSETS, MAHOTAS_FEATURES, n_jobs=1)
    yield Case(
        "`GLCMFeatures`, 13 features, 8 images of 479 x 508",
        partial(transformer.transform, batch),
        "mahotas",
        [lambda: [haralick(image) for image in batch]],
    )
    yield Case(
        "`compat.skimage`, matrices and four properties, 479 x 508",
        partial(compute_properties, compat, gravel),
        "scikit-image",
        [partial(compute_properties, feature, gravel)],
    )
    yield make_map_case(7, "mahotas", haralick)
    yield make_map_case(7, "scikit-image", partial(compute_properties, feature))
    yield make_map_case(31, "mahotas", haralick)
