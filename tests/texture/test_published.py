"""Co-occurrence features against the published values of IBSI and MATLAB."""

import numpy as np
import pytest

import qsvd
from qsvd.texture import matrix_features

# The digital phantom and reference values of the Image Biomarker Standardisation Initiative
# (github.com/theibsi; phantom by Alex Zwanenburg, CC BY 4.0). Each string is one slice; 0 marks a
# voxel outside the mask.
SLICES = [
    "14411 14611 41641 44641",
    "14411 11611 01311 44611",
    "14400 11111 11011 11611",
    "14400 11111 11111 11611",
]
PHANTOM = np.array([[list(map(int, row)) for row in text.split()] for text in SLICES])

# Columns: 2D averaged, 2D slice-merged, 2.5D direction-merged, 2.5D merged.
IBSI = {
    "joint_maximum": (0.519, 0.512, 0.489, 0.492),
    "joint_average": (2.14, 2.14, 2.2, 2.2),
    "joint_variance": (2.69, 2.71, 3.22, 3.24),
    "joint_entropy": (2.05, 2.24, 2.48, 2.61),
    "difference_average": (1.42, 1.4, 1.46, 1.44),
    "difference_variance": (2.9, 3.06, 3.11, 3.23),
    "difference_entropy": (1.4, 1.49, 1.61, 1.67),
    "sum_average": (4.28, 4.29, 4.41, 4.41),
    "sum_variance": (5.47, 5.66, 7.48, 7.65),
    "sum_entropy": (1.6, 1.79, 2.01, 2.14),
    "angular_second_moment": (0.368, 0.352, 0.286, 0.277),
    "contrast": (5.28, 5.19, 5.39, 5.29),
    "dissimilarity": (1.42, 1.4, 1.46, 1.44),
    "inverse_difference": (0.678, 0.683, 0.668, 0.673),
    "normalised_inverse_difference": (0.851, 0.854, 0.847, 0.85),
    "inverse_difference_moment": (0.619, 0.625, 0.606, 0.613),
    "normalised_inverse_difference_moment": (0.899, 0.901, 0.897, 0.899),
    "inverse_variance": (0.0567, 0.0553, 0.0597, 0.0582),
    "correlation": (-0.0121, 0.0173, 0.178, 0.182),
    "autocorrelation": (5.09, 5.14, 5.4, 5.45),
    "cluster_tendency": (5.47, 5.66, 7.48, 7.65),
    "cluster_shade": (7.0, 6.98, 16.6, 16.4),
    "cluster_prominence": (79.1, 80.4, 147.0, 142.0),
    "information_correlation_1": (-0.155, -0.0341, -0.124, -0.0334),
    "information_correlation_2": (0.487, 0.263, 0.487, 0.291),
}


def compute_ibsi_aggregates(name):
    # IBSI numbers the six grey levels from 1. Features that depend on the origin use levels 1 to 6.
    # The other features use 0 to 5, which keeps levels=6.
    first_level = int(name in ("joint_average", "sum_average", "autocorrelation"))
    slices = np.ma.masked_array(PHANTOM - 1 + first_level, PHANTOM == 0)
    counts = np.array([qsvd.glcm(image, levels=6 + first_level) for image in slices])
    direct = [qsvd.glcm_features(image, features=name, levels=6 + first_level) for image in slices]
    merged = [matrix_features(counts.sum(axis), name) for axis in (1, 0, (0, 1))]
    return [
        np.mean([features[name] for features in direct]),
        *(features[name].mean() for features in merged),
    ]


@pytest.mark.parametrize("name", IBSI)
def test_ibsi_phantom(name):
    for actual, published in zip(compute_ibsi_aggregates(name), IBSI[name], strict=True):
        last_digit = 10 ** (np.floor(np.log10(abs(published))) - 2)
        assert actual == pytest.approx(published, abs=0.5001 * last_digit)


def test_matlab_example():
    # The first example of MathWorks' page on graycoprops.
    features = matrix_features([[0, 1, 2, 3], [1, 1, 2, 3], [1, 0, 2, 0], [0, 0, 0, 3]])
    names = ["contrast", "correlation", "angular_second_moment", "inverse_difference"]
    actual = [float(features[name]) for name in names]
    assert actual == pytest.approx([2.8947, 0.0783, 0.1191, 0.5658], abs=5e-5)
