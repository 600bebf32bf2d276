"""Compare the default recipe with a baseline built from mahotas, scikit-image and scikit-learn.

    python benchmarks/classical_baseline.py DATA            # time per image, on one core
    python benchmarks/classical_baseline.py DATA --scores   # the baseline's balanced accuracy

The baseline's features are the mean and range of Haralick's features at 64 levels and distances 1
and 3, uniform local binary patterns at three radii, and the mean, standard deviation and three
percentiles of RGB and Lab.
"""

import argparse
import timeit

import mahotas
import numpy as np
from skimage.color import gray2rgb, rgb2gray, rgb2lab
from skimage.feature import local_binary_pattern
from skimage.util import img_as_ubyte
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from qsvd import read_image
from qsvd.learn import make_grader, read_dataset
from qsvd.learn.model_selection.arguments import configure_split

CLASSIFIERS = {
    "shrinkage LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "logistic regression": LogisticRegression(max_iter=2000),
    "SVM": SVC(C=10),
}


def extract_baseline_features(image):
    rgb = img_as_ubyte(gray2rgb(image) if image.ndim == 2 else image[..., :3])
    gray = img_as_ubyte(rgb2gray(rgb))
    features = [
        mahotas.features.haralick(gray // 4, distance=distance, return_mean_ptp=True)
        for distance in (1, 3)
    ]
    for points, radius in ((8, 1), (16, 2), (24, 3)):
        patterns = local_binary_pattern(gray, points, radius, "uniform").astype(int)
        features.append(np.bincount(patterns.ravel(), minlength=points + 2) / patterns.size)
    for space in (rgb, rgb2lab(rgb)):
        colors = space.reshape(-1, 3)
        features += [colors.mean(0), colors.std(0), *np.percentile(colors, [10, 50, 90], axis=0)]
    return np.concatenate(features)


def print_scores(data):
    plan = configure_split(make_grader().task, data).read_splits()
    feature_matrix = np.array([extract_baseline_features(read_image(path)) for path in data.images])
    for name, classifier in CLASSIFIERS.items():
        baseline = make_pipeline(StandardScaler(), classifier)
        predicted = cross_val_predict(baseline, feature_matrix, plan.labels, cv=plan.splits)
        print(f"baseline, {name}: {balanced_accuracy_score(plan.labels, predicted):.1%}")


def print_times(data, count):
    step = max(1, len(data.images) // count)
    images = [read_image(path) for path in data.images[::step]]
    baseline = make_pipeline(StandardScaler(), CLASSIFIERS["logistic regression"])
    baseline.fit([extract_baseline_features(image) for image in images], data.labels[::step])
    grader = make_grader().fit(data.images, data.labels, data.groups)
    grader.features_.n_jobs = 1
    calls = {
        "baseline": lambda: baseline.predict(
            [extract_baseline_features(image) for image in images]
        ),
        "qsvd": lambda: list(grader.grade(images)),
        "qsvd, one image per call": lambda: [list(grader.grade([image])) for image in images],
    }
    with threadpool_limits(1):
        seconds = {
            name: min(timeit.repeat(call, number=1, repeat=3)) for name, call in calls.items()
        }
    for name, total in seconds.items():
        speedup = seconds["baseline"] / total
        print(f"{name}: {1000 * total / len(images):.2f} ms, speedup {speedup:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--scores", action="store_true")
    parser.add_argument("--images", type=int, default=20, help="the number of images to time")
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.data)
    if arguments.scores:
        print_scores(dataset)
    else:
        print_times(dataset, arguments.images)
