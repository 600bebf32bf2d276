"""Co-occurrence functions, and the transformers, classifiers and plots of Bharati et al."""

import io

import numpy as np
from scipy import ndimage

import qsvd
from qsvd import learn
from qsvd.compat.skimage import graycomatrix, graycoprops
from qsvd.report import mia_plots, score_plots
from qsvd.texture import FEATURES, HARALICK_FEATURES, matrix_features

from .base import CallBenchmark

ANGLES = np.arange(4) * np.pi / 4
COMMON_FEATURES = ["angular_second_moment", "contrast", "correlation", "joint_entropy"]


def make_surface(side, grain=1.0, seed=0):
    noise = np.random.default_rng(seed).standard_normal((side, side), dtype=np.float32)
    smooth = ndimage.gaussian_filter(noise, grain)
    return np.clip(128 + 35 * smooth / smooth.std(), 0, 255).astype(np.uint8)


def make_labeled_images(count, side):
    labels = np.arange(count) % 3
    return [make_surface(side, 1 + label / 4, seed) for seed, label in enumerate(labels)], labels


class WholeImage(CallBenchmark):
    params = (["glcm", "contrast", "haralick", "all", "graycomatrix"], [8, 64, 509, 2048])
    param_names = ("operation", "side")

    def setup(self, operation, side):
        image = make_surface(side)
        feature_names = {"contrast": ["contrast"], "haralick": HARALICK_FEATURES[:13], "all": None}
        self.call = {
            "glcm": lambda: qsvd.glcm(image, threads=1),
            "graycomatrix": lambda: graycomatrix(image, [1], ANGLES, symmetric=True),
        }.get(
            operation,
            lambda: qsvd.glcm_features(image, features=feature_names[operation], threads=1),
        )


class Inputs(CallBenchmark):
    params = (["uint16", "float32", "strided", "transposed", "masked", "flat", "8 levels"],)
    param_names = ("input_type",)

    def setup(self, input_type):
        original = make_surface(512)
        image, keywords = {
            "uint16": (original * np.uint16(257), {"value_range": (0, 65535)}),
            "float32": (original / np.float32(255), {}),
            "strided": (np.dstack([original] * 3)[..., 1], {}),
            "transposed": (original.T, {}),
            "masked": (original, {"mask": make_surface(512, 4, 1) > 110}),
            "flat": (np.minimum(original, 60), {}),
            "8 levels": (original // 32, {"levels": 8}),
        }[input_type]
        self.call = lambda: qsvd.glcm_features(
            image, features=COMMON_FEATURES, threads=1, **keywords
        )


class PrecomputedMatrices(CallBenchmark):
    params = (["matrix_features", "graycoprops"], [8, 256])
    param_names = ("function", "levels")

    def setup(self, function, levels):
        counts = graycomatrix(make_surface(256) // (256 // levels), [1], ANGLES, levels)
        self.call = {
            "matrix_features": lambda: matrix_features(counts[:, :, 0].T),
            "graycoprops": lambda: graycoprops(counts, "correlation"),
        }[function]


class Maps(CallBenchmark):
    params = (["contrast", "four", "25"], [(64, 7), (1024, 7), (256, 63)], [1, 2])
    param_names = ("features", "side and window", "threads")

    def setup(self, features, sizes, threads):
        image, window = make_surface(sizes[0]), sizes[1]
        names = {"contrast": ["contrast"], "four": COMMON_FEATURES, "25": FEATURES[:25]}[features]
        self.call = lambda: qsvd.glcm_map(image, window, features=names, threads=threads)


class MaximalCorrelationMap(CallBenchmark):
    params = ([16, 256],)
    param_names = ("levels",)

    def setup(self, levels):
        image = make_surface(64) // (256 // levels)
        self.call = lambda: qsvd.glcm_map(image, features=FEATURES[25], levels=levels, threads=1)


class Transformers(CallBenchmark):
    params = (["GLCM", "Wavelet", "Fourier", "MIA", "Pixel"], [(32, 64), (2, 2048)])
    param_names = ("features", "count and side")

    def setup(self, features, sizes):
        images = make_labeled_images(*sizes)[0]
        self.call = lambda: getattr(learn, f"{features}Features")(n_jobs=1).fit_transform(images)


class Classifiers(CallBenchmark):
    params = (["PLSDA", "SIMCA"], [(30, 4), (3000, 64), (300, 2304)])
    param_names = ("classifier", "shape")

    def setup(self, classifier, shape):
        labels = np.arange(shape[0]) % 3
        feature_matrix = np.random.default_rng(0).normal(size=shape) + 0.2 * labels[:, None]
        self.call = lambda: (
            getattr(learn, classifier)().fit(feature_matrix, labels).predict_proba(feature_matrix)
        )


class Recipes(CallBenchmark):
    params = (["glcm", "pixels", "mia", "fourier", "wavelet"], [(24, 64), (150, 200)])
    param_names = ("recipe", "count and side")

    def setup(self, recipe, sizes):
        images, labels = make_labeled_images(*sizes)
        self.call = lambda: learn.make_grader(recipe, n_jobs=1).fit(images, labels).predict(images)


class Plots(CallBenchmark):
    params = (["pca", "pls", "loadings", "score images", "density", "overlay"], [64, 1024])
    param_names = ("plot", "side")

    def setup(self, plot, side):
        image, labels = make_surface(side), np.arange(side) % 3
        mia = learn.MIAFeatures().fit([image])
        pits = learn.ScoreMask.rectangle("pits", (0, 1), (-1, 1))
        draw = {
            "pca": lambda: score_plots.plot_pca_scores(image[:, :32], labels).figure,
            "pls": lambda: score_plots.plot_pls_scores(image[:, :32], labels).figure,
            "loadings": lambda: mia_plots.plot_loadings(mia),
            "score images": lambda: mia_plots.plot_score_images(mia, image),
            "density": lambda: mia_plots.plot_score_density(mia, image).figure,
            "overlay": lambda: mia_plots.plot_mask_overlay(mia, image, pits).figure,
        }[plot]
        self.call = lambda: draw().savefig(io.BytesIO())
