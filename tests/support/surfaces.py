"""Seeded synthetic surface images, and helpers that write them to class directories."""

import numpy as np
from PIL import Image
from scipy import ndimage

# The (vertical, horizontal) Gaussian sigma of each texture, in pixels.
TEXTURE_SIGMAS = {"brushed": (0.6, 4.0), "coarse": (2.5, 2.5), "fine": (0.8, 0.8)}


def make_surface(texture, seed, shape=(40, 40), color=(150, 120, 100)):
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=shape), TEXTURE_SIGMAS[texture], mode="wrap")
    brightness = rng.uniform(0.9, 1.1) + 0.15 * noise / noise.std()
    pixels = brightness[..., None] * color + rng.normal(size=(*shape, 3))
    return np.clip(np.rint(pixels), 0, 255).astype(np.uint8)


def make_surfaces(count_per_class=8, seed=0, textures=tuple(TEXTURE_SIGMAS), **options):
    labels = np.repeat(textures, count_per_class)
    images = [make_surface(label, (seed, index), **options) for index, label in enumerate(labels)]
    return images, labels


def make_marbled_surfaces(count, seed=0, shape=(48, 48)):
    """Return ``count`` images with pale flecks, and the percentage of each image they cover."""
    rng = np.random.default_rng(seed)
    images, percentages = [], rng.uniform(2, 30, count).round(2)
    for index, percentage in enumerate(percentages):
        images.append(make_surface("fine", (seed, index), shape))
        fleck_noise = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
        images[-1][fleck_noise > np.percentile(fleck_noise, 100 - percentage)] = (225, 215, 200)
    return images, percentages


def overlay_on_background(image, color, seed=0):
    """Return a central disc of ``image`` on a ``color`` background lit from the left."""
    height, width = image.shape[:2]
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    noise = np.random.default_rng(seed).normal(size=image.shape)
    background = np.rint((1 - 0.1 * x[..., None]) * color + noise).clip(0, 255).astype(np.uint8)
    return np.where((np.hypot(y, x) < 0.7)[..., None], image, background)


def write_class_directories(directory, images, labels):
    paths = []
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        paths.append(directory / str(label) / f"{index:02}.png")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(paths[-1])
    return paths


def touch_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
