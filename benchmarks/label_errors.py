"""Measure how well `evaluate` ranks labels that were changed at random.

    python benchmarks/label_errors.py DATA [--fraction X] [--seeds N]

For each seed, gives k images another class, cross-validates the default recipe, and prints the
fraction of the changed labels that are among the first k, and the first 2k, of ``label_ranking``.
"""

import argparse

import numpy as np

from qsvd.learn import evaluate, read_dataset


def measure_seed(dataset, fraction, seed):
    rng = np.random.default_rng(seed)
    classes, class_indices = np.unique(dataset.labels, return_inverse=True)
    count = round(fraction * len(class_indices))
    changed = rng.choice(len(class_indices), count, replace=False)
    class_indices[changed] += rng.integers(1, len(classes), count)
    labels = classes[class_indices % len(classes)]
    result = evaluate("default", dataset, labels, folds=dataset.folds or 5)
    ranking = [entry.image_index for entry in result.label_ranking]
    recalls = [np.isin(changed, ranking[:length]).mean() for length in (count, 2 * count)]
    return "k = {}: {:.1%} in the first k, {:.1%} in the first 2k".format(count, *recalls)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--fraction", type=float, default=0.05)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for seed in range(arguments.seeds):
        summary = measure_seed(read_dataset(arguments.data), arguments.fraction, seed)
        print(f"Seed {seed}, {summary}", flush=True)
