"""Seeded scratches, spots and stains, to paint on photographs of any surface."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

TINTS = {"dark": (-1, -1, -1), "bright": (1, 1, 1), "rusty": (0.6, -0.2, -1)}


class Defect(NamedTuple):
    """``size`` is a length or a diameter in pixels, and ``contrast`` is in grey levels."""

    shape: str
    tint: str
    size: int
    contrast: int

    def __str__(self):
        return f"{self.tint} {self.shape}, {self.size} px, {self.contrast} levels"


DEFECTS = [
    Defect("scratch", "dark", 30, 70),
    Defect("scratch", "bright", 90, 40),
    Defect("spot", "dark", 6, 70),
    Defect("spot", "bright", 14, 50),
    Defect("spot", "rusty", 10, 25),
    Defect("stain", "dark", 60, 40),
    Defect("stain", "rusty", 40, 12),
]


def make_opacity(defect, shape, rng):
    """Return the defect's opacity at each pixel, from 0 to 1. The size varies by up to 25%."""
    size = defect.size * rng.uniform(0.75, 1.25)
    center = rng.uniform(0.1, 0.9, 2) * shape
    y, x = np.indices(shape) - center[:, None, None]
    angle = rng.uniform(0, np.pi)
    along = y * np.sin(angle) + x * np.cos(angle)
    across = y * np.cos(angle) - x * np.sin(angle)
    if defect.shape == "scratch":
        curve_distance = across - rng.uniform(-0.5, 0.5) * along**2 / size
        profile = np.exp(-0.5 * (curve_distance / rng.uniform(0.7, 1.2)) ** 2)
        return np.where(abs(along) < size / 2, profile, 0)
    radius = np.hypot(along, across * rng.uniform(1, 1.4))
    if defect.shape == "spot":
        return np.clip(size / 2 - radius + 0.5, 0, 1)
    ripple = ndimage.gaussian_filter(rng.normal(size=shape), size / 8)
    return np.clip(4 * (1.1 - 2 * radius / size + 0.15 * ripple / ripple.std()), 0, 1)


def paint_defect(pixels, defect, rng):
    """Return an 8-bit image with the defect painted on it, and the defect's mask."""
    opacity = make_opacity(defect, pixels.shape[:2], rng)
    color_shift = defect.contrast * rng.uniform(0.75, 1.25) * np.array(TINTS[defect.tint])
    painted = np.atleast_3d(pixels) + opacity[..., None] * color_shift
    return np.rint(painted).clip(0, 255).astype(np.uint8), opacity > 0.3
