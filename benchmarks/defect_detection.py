"""Score the recipe `local` on real defects, or on synthetic defects painted on any images.

    python benchmarks/defect_detection.py scores DATA [--good NAME] [--no-masks] [--catch RECALL]
    python benchmarks/defect_detection.py cost DATA [--good NAME]
    python benchmarks/defect_detection.py synthetic DATA [--no-masks]

scores     Cross-validates on DATA's folds, excluding duplicates of test images from training. With
           --mosaics, also predicts mosaics of 4 and 16 test images, with 0 or 1 defective image.
cost       Times training, and a prediction with its defect map.
synthetic  Paints each type of defect on a third of the images, ignoring their labels, and trains on
           half of the groups.

Every task uses one core.
"""

import argparse
import resource
import time
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from synthetic_defects import DEFECTS, paint_defect

from qsvd import read_image
from qsvd.images.fingerprint import compute_fingerprint
from qsvd.images.loading import load_picture
from qsvd.images.mask_reading import read_defect_mask
from qsvd.learn import Masked, make_grader, read_dataset
from qsvd.learn.data.duplicates import find_duplicates
from qsvd.learn.data.folds import assign_folds, make_fold_splits, merge_groups

MAX_PEAK_DISTANCE = 16  # In pixels. A defect map's maximum this close to the mask is a hit.
MOSAIC_COUNT = 20
MOSAIC_GAP = 32  # In pixels.
MAX_IMAGE_COUNT = 240  # For the task `synthetic`.


class Prediction(NamedTuple):
    label: str
    defect_probability: float
    is_unfamiliar: bool
    is_hit: float  # Whether the defect map's maximum is near the true defect. NaN without a mask.


def make_detector(**params):
    return make_grader("local", n_jobs=1, **params)


def take_items(items, indices):
    return [items[index] for index in indices]


def is_peak_on_defect(defect_map, mask):
    is_defect = read_defect_mask(mask, defect_map.shape, "an image", "")
    distances = ndimage.distance_transform_edt(~is_defect)
    return distances.flat[defect_map.argmax()] <= MAX_PEAK_DISTANCE


def generate_predictions(grader, images, masks):
    for (grade, defect_map), mask in zip(grader.grade_with_maps(images), masks, strict=True):
        is_hit = np.nan if mask is None else is_peak_on_defect(defect_map, mask)
        defect_probability = 1 - grade.probabilities[grader.good_]
        yield Prediction(grade.label, defect_probability, grade.unfamiliar, is_hit)


def make_mosaic(paths, side):
    """Tile images in a `side` x `side` grid, with gaps between them that the mask excludes.

    Without the gaps, the edge between two images would be detected as a defect.
    """
    images = [np.atleast_3d(read_image(path)) for path in paths]
    max_shape = np.max([image.shape[:2] for image in images], axis=0)
    height, width = MOSAIC_GAP * (max_shape // MOSAIC_GAP + 2)
    pixels = np.zeros((side * height, side * width, images[0].shape[2]), images[0].dtype)
    mask = np.zeros(pixels.shape[:2], bool)
    for (row, column), image in zip(np.ndindex(side, side), images, strict=True):
        top, left = row * height, column * width
        box = np.s_[top : top + image.shape[0], left : left + image.shape[1]]
        pixels[box], mask[box] = image, True
    return Masked(pixels, mask)


def measure_mosaic_rates(grader, good_paths, defective_paths, side, rng):
    """Return the false positive rate and the recall on random `side` x `side` image mosaics.

    A negative mosaic has only defect-free images. A positive mosaic has one defective image.
    """
    is_positive = []
    for _ in range(MOSAIC_COUNT):
        paths = take_items(good_paths, rng.choice(len(good_paths), side**2))
        paths_with_defect = [defective_paths[rng.integers(len(defective_paths))], *paths[1:]]
        mosaics = [make_mosaic(paths, side), make_mosaic(paths_with_defect, side)]
        is_positive.append(grader.predict(mosaics) != grader.good)
    return np.mean(is_positive, axis=0)


def print_scores(data, options):
    labels, rng = np.array(data.labels), np.random.default_rng(0)
    is_defective, masks = labels != options.good, data.defect_masks or [None] * len(labels)
    fingerprints = [compute_fingerprint(load_picture(image)) for image in data.images]
    groups = merge_groups(data.groups, find_duplicates(fingerprints, labels))
    folds = np.array(data.folds or assign_folds(labels, groups, 5))
    predictions, mosaic_rates = {}, []
    for train, test in make_fold_splits(folds):
        train = train[~np.isin(groups[train], groups[test])]
        grader = make_detector(good=options.good, catch=options.catch).fit(
            take_items(data.images, train),
            labels[train],
            groups[train],
            defect_masks=take_items(masks, train) if options.use_masks else None,
        )
        test_masks = [masks[index] if is_defective[index] else None for index in test]
        fold_predictions = generate_predictions(grader, take_items(data.images, test), test_masks)
        predictions.update(zip(test, fold_predictions, strict=True))
        if options.mosaics:
            good = take_items(data.images, test[~is_defective[test]])
            defective = take_items(data.images, test[is_defective[test]])
            rates = [measure_mosaic_rates(grader, good, defective, side, rng) for side in (2, 4)]
            mosaic_rates.append(rates)
    columns = zip(*take_items(predictions, range(len(labels))), strict=True)
    predicted_labels, probabilities, is_unfamiliar, is_hit = map(np.array, columns)
    print(f"AUROC                       {roc_auc_score(is_defective, probabilities):.1%}")
    print(f"Balanced accuracy           {balanced_accuracy_score(labels, predicted_labels):.1%}")
    print(f"Peak within {MAX_PEAK_DISTANCE} pixels       {np.nanmean(is_hit):.1%}")
    print(f"Unfamiliar good images      {is_unfamiliar[~is_defective].mean():.1%}")
    print(f"Unfamiliar defective images {is_unfamiliar[is_defective].mean():.1%}")
    is_positive = predicted_labels != options.good
    rates_by_area = {1: (is_positive[~is_defective].mean(), is_positive[is_defective].mean())}
    if mosaic_rates:
        rates_by_area.update(zip((4, 16), np.mean(mosaic_rates, axis=0), strict=True))
    for area, (false_positive_rate, recall) in rates_by_area.items():
        print(f"Area x {area}: false positive rate {false_positive_rate:.1%}, recall {recall:.1%}")


def print_cost(data, options):
    grader, start = make_detector(good=options.good), time.perf_counter()
    grader.fit(data.images, data.labels, data.groups, defect_masks=data.defect_masks)
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Training: {time.perf_counter() - start:.0f} s, {peak_megabytes:.0f} MB")
    paths = data.images[:50]
    decoded_images = [read_image(path) for path in paths]
    megapixels = sum(pixels.shape[0] * pixels.shape[1] for pixels in decoded_images) / 1e6
    for name, images in (("decoded", decoded_images), ("from files", paths)):
        start = time.perf_counter()
        for _ in grader.grade_with_maps(images):
            pass
        rate = 1000 * (time.perf_counter() - start) / megapixels
        print(f"Prediction with a defect map, {name}: {rate:.0f} ms per megapixel")


def print_synthetic_scores(data, options):
    rng = np.random.default_rng(0)
    indices = rng.permutation(len(data.images))[:MAX_IMAGE_COUNT]
    original_images = [read_image(data.images[index]) for index in indices]
    groups = np.array(take_items(data.groups, indices)) if data.groups else indices
    is_defective = np.arange(len(indices)) % 3 == 0
    labels = np.where(is_defective, "defect", "good")
    train, test = make_fold_splits(assign_folds(labels, groups, 2))[0]
    print(f"{'':40}{'local AUROC':>12}{'hit rate':>10}{'default AUROC':>15}")
    for defect in DEFECTS:
        images, masks = list(original_images), [None] * len(indices)
        for index in np.flatnonzero(is_defective):
            images[index], masks[index] = paint_defect(images[index], defect, rng)
        fit_arguments = take_items(images, train), labels[train], groups[train]
        training_masks = take_items(masks, train) if options.use_masks else None
        detector = make_detector().fit(*fit_arguments, defect_masks=training_masks)
        test_images = take_items(images, test)
        predictions = list(generate_predictions(detector, test_images, take_items(masks, test)))
        local_auroc = roc_auc_score(is_defective[test], [p.defect_probability for p in predictions])
        hit_rate = np.nanmean([p.is_hit for p in predictions])
        baseline = make_grader(degradations=(), n_jobs=1).fit(*fit_arguments)
        default_auroc = roc_auc_score(is_defective[test], baseline.predict_proba(test_images)[:, 0])
        print(f"{defect!s:40}{local_auroc:12.1%}{hit_rate:10.0%}{default_auroc:15.1%}")


if __name__ == "__main__":
    tasks = {"scores": print_scores, "cost": print_cost, "synthetic": print_synthetic_scores}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("task", choices=tasks)
    parser.add_argument("data")
    parser.add_argument("--good", default="good")
    parser.add_argument("--catch", type=float)
    parser.add_argument("--no-masks", dest="use_masks", action="store_false")
    parser.add_argument("--mosaics", action="store_true")
    arguments = parser.parse_args()
    tasks[arguments.task](read_dataset(arguments.data), arguments)
