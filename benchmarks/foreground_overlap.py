"""Score `foreground` on a data set, as photographed and on synthetic backgrounds.

    python benchmarks/foreground_overlap.py SET [--folds 2 3 4] [--seed 1]

SET is a directory whose labels.csv has the columns `file` and `fold`. With an `outline` column the
metric is the intersection over union; without it, the fraction of images in which no background is
detected.
"""

import argparse
import csv
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from qsvd.images.degradations import add_noise, recompress_jpeg
from qsvd.images.specimen.foreground import foreground

BACKGROUND_TYPES = ("uneven", "shadow", "cloth")


def make_lighting(shape, rng):
    """Return an illumination field with a gradient, vignetting and a bright spot."""
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    slope, spot = rng.uniform(-0.2, 0.2, 2), rng.uniform(-0.9, 0.9, 2)
    glow = np.exp(-((y - spot[0]) ** 2 + (x - spot[1]) ** 2) / rng.uniform(0.25, 0.8) ** 2)
    vignette = 1 - rng.uniform(0, 0.22) * (x * x + y * y)
    return (1 + slope[0] * y + slope[1] * x) * vignette * (1 + rng.uniform(0, 0.4) * glow)


def paste_on_background(pixels, outline, background_type, rng):
    """Paste the specimen on a random contrasting colour, then add noise and JPEG compression."""
    specimen_color = np.median(pixels[outline], axis=0)
    color = specimen_color
    while np.linalg.norm(color - specimen_color) < 70:
        color = rng.uniform(10, 245, 3 if rng.random() < 0.7 else 1) * np.ones(3)
    light, size = make_lighting(outline.shape, rng), outline.size**0.5
    if background_type == "shadow":
        shadow = ndimage.shift(
            outline.astype(np.float32), rng.uniform(-0.04, 0.04, 2) * size, order=0
        )
        shadow = ndimage.gaussian_filter(shadow, rng.uniform(0.008, 0.025) * size, truncate=3)
        light *= 1 - rng.uniform(0.2, 0.5) * shadow
    if background_type == "cloth":
        grain = ndimage.gaussian_filter(rng.normal(size=light.shape), rng.uniform(0.7, 3, 2))
        light *= 1 + rng.uniform(0.02, 0.06) * grain / grain.std()
    alpha = ndimage.gaussian_filter(outline.astype(np.float32), 0.7)[..., None]
    scene = alpha * pixels + (1 - alpha) * light[..., None] * color
    return recompress_jpeg(add_noise(scene, rng.uniform(1, 5), rng), int(rng.integers(70, 95)))


def compute_iou(mask, outline):
    return (mask & outline).sum() / (mask | outline).sum()


def main(directory, folds, seed):
    with (directory / "labels.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if not folds or row["fold"] in folds]
    rng, scores, seconds = np.random.default_rng(seed), defaultdict(list), []
    for row in rows:
        pixels = np.asarray(Image.open(directory / row["file"]).convert("RGB"))
        start = time.perf_counter()
        mask = foreground(pixels)
        seconds.append(time.perf_counter() - start)
        if not row.get("outline"):
            scores["no background"].append(mask.all())
            continue
        outline = np.asarray(Image.open(directory / row["outline"]).convert("L")) > 127
        scores["as photographed"].append(compute_iou(mask, outline))
        for background_type in BACKGROUND_TYPES:
            scene = paste_on_background(pixels, outline, background_type, rng)
            scores[background_type].append(compute_iou(foreground(scene), outline))
    print(f"{len(rows)} images, {1000 * np.median(seconds):.1f} ms per image")
    if "no background" in scores:
        print(f"no background: {np.mean(scores['no background']):.1%} of the images")
        return
    print(f"{'background':18}{'mean':>8}{'worst':>8}{'under 0.9':>11}")
    for name, values in scores.items():
        print(f"{name:18}{np.mean(values):8.4f}{min(values):8.3f}{np.less(values, 0.9).sum():11}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("set", type=Path)
    parser.add_argument("--folds", nargs="+", help="default: all")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the synthetic backgrounds")
    arguments = parser.parse_args()
    main(arguments.set, arguments.folds, arguments.seed)
