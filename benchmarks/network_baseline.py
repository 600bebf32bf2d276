"""Score frozen DINOv2-small features with a linear model, as a baseline for qsvd's recipes.

    pip install torch transformers
    python benchmarks/network_baseline.py DATA [--target number] [--column label=NAME]

DATA needs a `fold` column. Each whole image is resized to about --side squared pixels, keeping its
aspect ratio. Its features are the class token and the mean of the patch tokens. The first run
downloads facebook/dinov2-small from huggingface.co.
"""

import argparse
import time

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import balanced_accuracy_score, mean_absolute_error, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel

import qsvd
from qsvd.learn import read_dataset

MODEL_NAME = "facebook/dinov2-small"
# The per-channel statistics with which DINOv2's training images were normalised.
IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def load_network_input(path, side, patch_size):
    """Return a normalised (1, 3, height, width) tensor, with sides divisible by `patch_size`."""
    pixels = np.atleast_3d(qsvd.read_image(path))
    color_channels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]]
    rgb = (qsvd.to_rgb(qsvd.from_rgb(color_channels)) - IMAGENET_MEAN) / IMAGENET_STD
    tensor = torch.tensor(rgb, dtype=torch.float32).permute(2, 0, 1)[None]
    scale = side / np.sqrt(rgb.shape[0] * rgb.shape[1])
    size = [patch_size * max(1, round(length * scale / patch_size)) for length in rgb.shape[:2]]
    return torch.nn.functional.interpolate(tensor, size, mode="bicubic", antialias=True)


@torch.inference_mode()
def extract_features(network, path, side):
    network_input = load_network_input(path, side, network.config.patch_size)
    tokens = network(pixel_values=network_input).last_hidden_state[0]
    return torch.cat([tokens[0], tokens[1:].mean(dim=0)]).numpy()


def predict_out_of_fold(model, feature_matrix, labels, folds, method="predict"):
    pipeline = make_pipeline(StandardScaler(), model)
    return cross_val_predict(
        pipeline, feature_matrix, labels, groups=folds, cv=LeaveOneGroupOut(), method=method
    )


def print_classification_scores(feature_matrix, labels, folds, good_label):
    model = LogisticRegression(class_weight="balanced", max_iter=2000)
    probabilities = predict_out_of_fold(model, feature_matrix, labels, folds, "predict_proba")
    classes = np.unique(labels)
    accuracy = balanced_accuracy_score(labels, classes[probabilities.argmax(axis=1)])
    print(f"Balanced accuracy: {accuracy:.1%}")
    if good_label in classes:
        good_probabilities = probabilities[:, classes.tolist().index(good_label)]
        print(f"AUROC: {roc_auc_score(labels == good_label, good_probabilities):.1%}")


def print_regression_scores(feature_matrix, labels, folds):
    model = RidgeCV(alphas=np.logspace(0, 5, 11))
    predictions = predict_out_of_fold(model, feature_matrix, labels, folds)
    print(f"Mean absolute error: {mean_absolute_error(labels, predictions):.3g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--target", choices=["class", "number"], default="class")
    parser.add_argument("--column", action="append", default=[], metavar="ROLE=NAME")
    parser.add_argument("--good", default="good", help="the class without defects, for the AUROC")
    parser.add_argument("--side", type=int, default=224, help="in pixels (default: 224)")
    options = parser.parse_args()
    columns = dict(column.split("=", 1) for column in options.column)
    dataset = read_dataset(options.data, columns=columns, target=options.target)
    if dataset.folds is None:
        parser.error(
            f"{options.data} has no fold column. Add one, so that qsvd uses the same folds."
        )

    network = AutoModel.from_pretrained(MODEL_NAME).eval()
    start = time.perf_counter()
    feature_matrix = np.array([extract_features(network, p, options.side) for p in dataset.images])
    seconds_per_image = (time.perf_counter() - start) / len(feature_matrix)
    print(f"{len(feature_matrix)} images, {seconds_per_image:.2f} s per image")
    labels = np.array(dataset.labels)
    if options.target == "number":
        print_regression_scores(feature_matrix, labels, dataset.folds)
    else:
        print_classification_scores(feature_matrix, labels, dataset.folds, options.good)


if __name__ == "__main__":
    main()
