"""Seeded surfaces with small planted defects."""

import numpy as np

from qsvd.learn import make_grader
from surfaces import make_surface

# Maps each defect label to its height and width in pixels, and the offset added to its RGB values.
DEFECTS = {"crack": (2, 16, (-80, -80, -80)), "rust": (7, 7, (40, -10, -40))}
# Maps each shape to its length and width in pixels, and its angle in degrees.
SHAPES = {"square": (18, 18, 0), "line": (60, 2, 0), "slanted": (70, 5, 33), "disc": (40, 40, 0)}


def make_specimen(label, seed, shape=(64, 72)):
    """Return an image, and the mask of its defect."""
    image, mask = make_surface("fine", seed, shape), np.zeros(shape, bool)
    if label in DEFECTS:
        height, width, change = DEFECTS[label]
        top, left = np.random.default_rng(seed).integers(4, np.subtract(shape, 20))
        mask[top : top + height, left : left + width] = True
        image[mask] = np.add(image[mask], change).clip(0, 255)
    return image, mask


def make_specimens(kinds=("good", "crack"), each=12, seed=0, **options):
    labels = np.repeat(kinds, each)
    pairs = [make_specimen(label, (seed, n), **options) for n, label in enumerate(labels)]
    return [image for image, _ in pairs], labels, [mask for _, mask in pairs]


def make_detector(**settings):
    return make_grader("local", levels=2, n_jobs=1).set_params(**settings)


def make_anomaly_detector(**settings):
    return make_grader("anomaly", n_jobs=1).set_params(**settings)


def draw_shape(name):
    """Return the mask of one of `SHAPES` in an image of 160 x 160 pixels, and its length."""
    length, width, degrees = SHAPES[name]
    y, x = np.mgrid[:160, :160] - np.reshape([70.5, 85.5], (2, 1, 1))
    point = (x + 1j * y) * np.exp(-1j * np.radians(degrees))
    if name == "disc":
        return abs(point) < length / 2, length
    return (abs(point.real) < length / 2) & (abs(point.imag) < width / 2), length


def compute_peak_distance(defect_map, mask):
    peak = np.unravel_index(defect_map.argmax(), defect_map.shape)
    return np.hypot(*(np.argwhere(mask) - peak).T).min()
