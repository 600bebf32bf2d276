"""Synthetic greyscale textures that resemble steel surfaces."""

import numpy as np
from scipy import ndimage

# The (vertical, horizontal) standard deviation, in pixels, of each texture's Gaussian filter.
TEXTURE_SIGMAS = {"fine": (0.6, 0.6), "coarse": (1.6, 1.6), "rolled": (0.6, 2.5)}


def make_gray_texture(texture, shape=(48, 48), seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    filtered = ndimage.gaussian_filter(noise, TEXTURE_SIGMAS[texture], mode="wrap")
    return np.clip(128 + 25 * filtered / filtered.std(), 0, 255).astype(np.uint8)


def make_color_texture(shape=(48, 48), seed=0):
    return np.dstack([make_gray_texture(t, shape, seed + i) for i, t in enumerate(TEXTURE_SIGMAS)])


def make_labeled_textures(images_per_class, seed=0):
    labels = np.repeat(list(TEXTURE_SIGMAS), images_per_class)
    return [make_gray_texture(t, seed=1000 * seed + i) for i, t in enumerate(labels)], labels
