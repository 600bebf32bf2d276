"""Score and time the recipe `anomaly` on one core.

    python benchmarks/anomaly_detection.py DATA [--good NAME] [--seeds N] [--train-count N]

For each seed, trains on a sample of the good images of folds 2 to 4, or of the training subset, and
tests on up to 60 of the other good images and 60 defective ones. Prints the means over the seeds.
"""

import argparse
import time
import warnings

import numpy as np

from qsvd import read_image
from qsvd.learn import evaluate, make_grader, read_dataset

TEST_COUNT = 60


def measure_seed(data, options, seed):
    rng, is_good = np.random.default_rng(seed), np.array(data.labels) == options.good
    is_training = np.array(data.folds, int) >= 2 if data.folds else ~np.array(data.held_out)
    train, good, defective = (
        rng.permutation(np.flatnonzero(subset))[:count]
        for subset, count in (
            (is_good & is_training, options.train_count),
            (is_good & ~is_training, TEST_COUNT),
            (~is_good, TEST_COUNT),
        )
    )
    indices = np.r_[train, good, defective]
    images = [read_image(data.images[index]) for index in indices]
    # A defective image may share a group with a training image, since it is never trained on.
    groups = [data.groups[index] if data.groups and is_good[index] else "" for index in indices]
    grader, start = make_grader("anomaly", good=options.good, n_jobs=1), time.perf_counter()
    grader.fit(images[: len(train)], groups=groups[: len(train)])
    training_time, start = time.perf_counter() - start, time.perf_counter()
    megapixels = (
        sum(values.size for _, values in grader.grade_with_maps(images[len(train) :])) / 1e6
    )
    prediction_time = time.perf_counter() - start
    result = evaluate(
        grader,
        images,
        [data.labels[index] for index in indices],
        groups=groups,
        held_out=np.arange(len(indices)) >= len(train),
        defect_masks=data.defect_masks and [data.defect_masks[index] for index in indices],
    )
    fractions = {"AUROC": result.auroc} | {n: r.value for n, r in result.rejection_rates.items()}
    fractions |= result.segmentation._asdict() if result.segmentation else {}
    times = {"training, s": training_time, "ms per megapixel": 1000 * prediction_time / megapixels}
    return {name: 100 * value for name, value in fractions.items()} | times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--good", default="good")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--train-count", type=int, default=80)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Training excluded")
    dataset = read_dataset(arguments.data, target="anomaly")
    results = [measure_seed(dataset, arguments, seed) for seed in range(arguments.seeds)]
    for key in results[0]:
        values = [result[key] for result in results]
        print(f"{key:24}{np.mean(values):6.1f}  ({min(values):.1f} to {max(values):.1f})")
