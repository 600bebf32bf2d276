"""Hypothesis strategies for the arguments of the co-occurrence functions."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from texture_reference import make_gray_image

deterministic_settings = settings(derandomize=True, database=None, deadline=None, max_examples=120)


@st.composite
def glcm_arguments(draw, max_side, max_offset):
    """Draw an image, offsets, and the keyword arguments levels, mask and symmetric."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = tuple(rng.integers(1, max_side + 1, 2))
    levels = draw(st.sampled_from([1, 2, 3, 15, 16, 17, 64, 255, 256]))
    image = {
        "noise": lambda: rng.integers(0, levels, shape),
        "photograph": lambda: make_gray_image(shape, levels, rng.integers(99)),
        "outliers": lambda: np.where(rng.random(shape) < 0.05, 0, levels - 1),
        "few levels": lambda: rng.choice(rng.integers(0, levels, 4), shape),
    }[draw(st.sampled_from(["noise", "photograph", "outliers", "few levels"]))]()
    image = image.astype(
        draw(st.sampled_from(["u1", "i2", "u4", "i8"])), draw(st.sampled_from("CF"))
    )
    offsets = rng.integers(-max_offset, max_offset + 1, (draw(st.integers(1, 5)), 2))
    offsets = np.fmod(offsets, shape)
    mask = rng.random(shape) < draw(st.sampled_from([0.5, 0.9])) if draw(st.booleans()) else None
    return image, offsets, {"levels": levels, "mask": mask, "symmetric": draw(st.booleans())}
