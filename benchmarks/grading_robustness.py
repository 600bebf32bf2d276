"""Score the default recipe on degraded test images, after training on the original images.

    python benchmarks/grading_robustness.py DATA

DATA holds 8-bit images. Each image is predicted by the model that was not trained on its fold.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
from grading_frame_size import crop_center
from PIL import Image
from sklearn.base import clone

from qsvd.images.degradations import (
    add_noise,
    apply_gain,
    blur_image,
    change_contrast,
    recompress_jpeg,
    round_to_uint8,
    shift_white_balance,
)
from qsvd.images.picture import Picture
from qsvd.images.sources import TransformedImage
from qsvd.learn import make_grader, read_dataset
from qsvd.learn.model_selection.arguments import configure_split
from qsvd.learn.pipeline.feature_sets import FeatureBatch

RNG = np.random.default_rng(0)


def zoom_image(pixels, factor):
    image = Image.fromarray(pixels)
    return np.asarray(image.resize([round(side * factor) for side in image.size]))


TEST_DEGRADATIONS = {
    "none": lambda pixels: pixels,
    "blur 0.7 px": partial(blur_image, sigma=0.7),
    "JPEG 60": partial(recompress_jpeg, quality=60),
    "brightness 0.8": partial(apply_gain, gain=0.8),
    "noise 3 levels": partial(add_noise, sigma=3, rng=RNG),
    "blur 1.5 px": partial(blur_image, sigma=1.5),
    "JPEG 25": partial(recompress_jpeg, quality=25),
    "brightness 0.6": partial(apply_gain, gain=0.6),
    "noise 8 levels": partial(add_noise, sigma=8, rng=RNG),
    "contrast 0.7": partial(change_contrast, factor=0.7),
    "gamma 1.3": lambda pixels: round_to_uint8(255 * (np.arange(256) / 255) ** 1.3)[pixels],
    "sharpened": lambda pixels: round_to_uint8(2.0 * pixels - blur_image(pixels, 1)),
    "zoom 1.25": partial(zoom_image, factor=1.25),
    "red up, blue down 8%": partial(shift_white_balance, warmth=0.08, green=0),
    "red up, blue down 15%": partial(shift_white_balance, warmth=0.15, green=0),
    "cropped to 128 px": partial(crop_center, side=128),
    "cropped to 100 px": partial(crop_center, side=100),
}


def degrade_picture(degrade, picture):
    return Picture(degrade(picture.pixels), None, picture.name)


def main(path, select):
    grader = make_grader(select=select, n_jobs=1)  # One thread keeps the random noise reproducible.
    plan = configure_split(grader.task, read_dataset(path)).read_splits()
    extractor = grader.make_extractor().fit(plan.images)
    feature_set, _ = extractor.extract_training_set(plan.samples, grader.degradations)
    fold_graders = [
        (clone(grader).fit_features(extractor, feature_set.take(train)), test)
        for train, test in plan.splits
    ]
    print(f"{'degradation':24}{'correct':>8}{'flagged':>9}{'either':>8}")
    for name, degrade in TEST_DEGRADATIONS.items():
        images = [TransformedImage(x, partial(degrade_picture, degrade)) for x in plan.images]
        degraded, _ = extractor.extract_training_set(replace(plan.samples, sources=images), ())
        is_correct, is_flagged = np.zeros((2, len(images)), dtype=bool)
        for fitted, test in fold_graders:
            features = degraded.features[test, 0]
            batch = FeatureBatch(features, degraded.image_stats[test])
            labels, _, is_flagged[test] = zip(*fitted.predict_features(batch), strict=True)
            is_correct[test] = labels == plan.labels[test]
        either = is_correct | is_flagged
        print(f"{name:24}{is_correct.mean():8.1%}{is_flagged.mean():9.1%}{either.mean():8.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--select", type=int)
    arguments = parser.parse_args()
    main(arguments.data, arguments.select)
