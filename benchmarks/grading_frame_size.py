"""Measure how much the default recipe's features depend on the image size.

    python benchmarks/grading_frame_size.py DATA [SMALL LARGE]

Within each class, half of the images are centre-cropped to SMALL pixels and half to LARGE. The
recipe then predicts the crop size, so a balanced accuracy of 50% is ideal.
"""

import argparse

import numpy as np

from qsvd import read_image
from qsvd.learn import evaluate, read_dataset


def crop_center(pixels, side):
    top, left = (max(0, length - side) // 2 for length in pixels.shape[:2])
    return pixels[top : top + side, left : left + side]


def main(path, sides):
    data, rng, scores = read_dataset(path), np.random.default_rng(0), []
    for name in sorted(set(data.labels)):
        files = [
            file for file, label in zip(data.images, data.labels, strict=True) if label == name
        ]
        sizes = rng.permutation(np.resize(sides, len(files)))
        images = [
            crop_center(read_image(file), side) for file, side in zip(files, sizes, strict=True)
        ]
        scores.append(evaluate("default", images, sizes).balanced_accuracy)
        print(f"{name:24}{scores[-1]:8.1%}")
    print(f"{'mean':24}{np.mean(scores):8.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("sides", type=int, nargs="*", default=[160, 200])
    arguments = parser.parse_args()
    main(arguments.data, arguments.sides)
