"""Time and peak memory of the grading estimators, functions and commands."""

import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

import qsvd
from qsvd import learn
from qsvd.report.page import write_report

from .base import CallBenchmark

# Each value is (image count, image side in pixels).
SIZES = {"small": (16, 64), "large": (96, 256)}


def make_patches(size):
    """Return seeded patches of two photographs, labelled by the photograph."""
    count, side = SIZES[size]
    photographs = load_sample_images().images
    corners = np.random.default_rng(0).integers(0, 427 - side, (count, 2))
    labels = np.arange(count) % 2
    images = [
        photographs[label][top : top + side, left : left + side].copy()
        for label, (top, left) in zip(labels, corners, strict=True)
    ]
    return images, labels


class _SizedBenchmark(CallBenchmark):
    """A subclass defines ``make_call(name, size, directory)`` to return the call to measure."""

    param_names = ("name", "size")
    timeout = 300

    def setup(self, name, size):
        self.temporary_directory = tempfile.TemporaryDirectory()
        self.call = self.make_call(name, size, Path(self.temporary_directory.name))

    def teardown(self, name, size):
        self.temporary_directory.cleanup()


def _make_params(*names):
    return [list(names), list(SIZES)]


def _write_class_directories(directory, size):
    for index, (image, label) in enumerate(zip(*make_patches(size), strict=True)):
        (directory / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(directory / str(label) / f"{index}.jpg", quality=90)
    return directory


class ReadImage(_SizedBenchmark):
    params = _make_params("jpg", "png", "tif")

    def make_call(self, name, size, directory):
        side = 8 * SIZES[size][1]
        path = directory / f"image.{name}"
        Image.fromarray(load_sample_images().images[0]).resize((side, side)).save(path)
        return lambda: qsvd.read_image(path)


class Foreground(_SizedBenchmark):
    params = _make_params("foreground")

    def make_call(self, name, size, directory):
        patch = Image.fromarray(make_patches(size)[0][0]).resize((4 * SIZES[size][1],) * 2)
        frame = Image.new("RGB", (2 * patch.width,) * 2, (20, 40, 160))
        frame.paste(patch, (patch.width // 2,) * 2)
        pixels = np.asarray(frame)
        return lambda: qsvd.foreground(pixels)


class Transformers(_SizedBenchmark):
    CHART = np.random.default_rng(0).uniform(size=(24, 3))
    FACTORIES: ClassVar = {
        "SurfaceFeatures": learn.SurfaceFeatures,
        "SpectrumPyramid": learn.SpectrumPyramid,
        "ColorFeatures": learn.ColorFeatures,
        "SpectrumFeatures": lambda: learn.SpectrumFeatures(64),
        "ColorCalibration": lambda: learn.ColorCalibration(
            Transformers.CHART, Transformers.CHART**2
        ),
    }
    params = _make_params(*FACTORIES)

    def make_call(self, name, size, directory):
        images, _ = make_patches(size)
        return lambda: self.FACTORIES[name]().fit_transform(images)


class FeatureMatrixEstimators(_SizedBenchmark):
    params = _make_params(
        "KernelDiscriminant", "ValidatedNetwork", "MahalanobisSelector", "CorrelationFilter"
    )

    def make_call(self, name, size, directory):
        count, n_features = SIZES[size]
        labels = np.arange(8 * count) % 4
        feature_matrix = (
            np.random.default_rng(0).normal(size=(len(labels), n_features)) + labels[:, None] / 4
        )
        return lambda: getattr(learn, name)().fit(feature_matrix, labels)


class _RecipeBenchmark(_SizedBenchmark):
    params = _make_params(
        "fit", "predict", "is_unfamiliar", "evaluate", "write_report", "save", "load"
    )

    def make_call(self, name, size, directory):
        images, labels = make_patches(size)
        if self.grader_params.get("target") == "number":
            labels = np.unique(labels, return_inverse=True)[1]
        grader = learn.make_grader(**self.grader_params).fit(images, labels)
        learn.save(grader, model := directory / "model")
        result = learn.evaluate(grader, images, labels) if name == "write_report" else None
        return {
            "fit": lambda: grader.fit(images, labels),
            "predict": lambda: grader.predict(images),
            "is_unfamiliar": lambda: grader.is_unfamiliar(images),
            "evaluate": lambda: learn.evaluate(grader, images, labels),
            "write_report": lambda: write_report(result, directory / "report.html"),
            "save": lambda: learn.save(grader, model),
            "load": lambda: learn.load(model),
        }[name]


class DefaultRecipe(_RecipeBenchmark):
    grader_params: ClassVar = {"recipe": "default"}


class FeatureSelection(_RecipeBenchmark):
    grader_params: ClassVar = {"select": 10}


class Regression(_RecipeBenchmark):
    grader_params: ClassVar = {"target": "number"}


class LocalRecipe(_RecipeBenchmark):
    grader_params: ClassVar = {"recipe": "local", "good": 0}


class AnomalyRecipe(_RecipeBenchmark):
    grader_params: ClassVar = {"recipe": "anomaly", "good": 0, "false_positive_rate": 0.25}


class ValousRecipe(_RecipeBenchmark):
    grader_params: ClassVar = {"recipe": "valous", "tile": 64}


class ReadDataset(_SizedBenchmark):
    params = _make_params("directory", "table")

    def make_call(self, name, size, directory):
        files = learn.read_dataset(_write_class_directories(directory, size)).images
        if name == "table":
            lines = [f"{file.relative_to(directory)},{file.parent.name}\n" for file in files]
            (directory / "labels.csv").write_text("file,label\n" + "".join(lines))
        return lambda: learn.read_dataset(directory)


class Commands(_SizedBenchmark):
    """Times a command in a subprocess, including imports, but measures its memory in-process."""

    ARGUMENTS: ClassVar = {
        "--help": [],
        "info": [],
        "demo": ["{directory}/demo"],
        "evaluate": ["{directory}/data"],
        "compare": ["{directory}/data", "--tile", "64"],
        "train": ["{directory}/data", "-o", "{directory}/new"],
        "predict": ["{directory}/model", "{directory}/data"],
        "features": ["{directory}/data"],
    }
    params = _make_params(*ARGUMENTS)

    def make_call(self, name, size, directory):
        if size == "large" and name in ("--help", "info", "demo"):
            raise NotImplementedError  # asv skips the case: these commands take no data.
        data = learn.read_dataset(_write_class_directories(directory / "data", size))
        if name == "predict":
            learn.save(learn.make_grader().fit(data.images, data.labels), directory / "model")
        self.arguments = [
            name,
            *(part.format(directory=directory) for part in self.ARGUMENTS[name]),
        ]
        command = [sys.executable, "-c", "from qsvd.cli import main; main()", *self.arguments]
        return lambda: subprocess.run(command, check=True, capture_output=True)

    def peakmem_call(self, name, size):
        from qsvd.cli import app

        with Path(os.devnull).open("w") as null_file, redirect_stdout(null_file):
            app(self.arguments, standalone_mode=False)
