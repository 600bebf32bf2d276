"""Reference co-occurrence matrices and features, computed directly from their definitions."""

import numpy as np

# Haralick, Shanmugam and Dinstein (1973), IEEE Trans. SMC-3(6): the worked example.
HARALICK_IMAGE = np.array([[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]], dtype=np.uint8)


def compute_reference_glcm(image, offset, levels, mask=None, symmetric=True):
    pixel_mask = np.ones(image.shape, bool) if mask is None else mask
    rows, columns = np.nonzero(pixel_mask)
    to_rows, to_columns = rows + offset[0], columns + offset[1]
    is_valid_pair = (to_rows >= 0) & (to_rows < image.shape[0])
    is_valid_pair &= (to_columns >= 0) & (to_columns < image.shape[1])
    is_valid_pair[is_valid_pair] = pixel_mask[to_rows[is_valid_pair], to_columns[is_valid_pair]]
    counts = np.zeros((levels, levels), np.int64)
    np.add.at(
        counts,
        (
            image[rows, columns][is_valid_pair],
            image[to_rows[is_valid_pair], to_columns[is_valid_pair]],
        ),
        1,
    )
    return counts + counts.T if symmetric else counts


def compute_entropy(probabilities):
    probabilities = probabilities[probabilities > 0]
    return -np.sum(probabilities * np.log2(probabilities))


def compute_reference_features(counts):
    levels = len(counts)
    i, j = np.nonzero(counts)
    p = counts[i, j] / counts.sum()
    d, s = abs(i - j), i + j
    px, py = np.bincount(i, p, levels), np.bincount(j, p, levels)
    mean_i, mean_j = p @ i, p @ j
    variance_i, variance_j = p @ (i - mean_i) ** 2, p @ (j - mean_j) ** 2
    is_constant = np.ptp(i) == 0 or np.ptp(j) == 0
    hxy, hxy1 = compute_entropy(p), -p @ np.log2(px[i] * py[j])
    hxy2 = compute_entropy(np.outer(px[px > 0], py[py > 0]))
    q = counts[px > 0][:, py > 0] / counts.sum() / np.sqrt(np.outer(px[px > 0], py[py > 0]))
    covariance = p @ ((i - mean_i) * (j - mean_j))
    return {
        "joint_maximum": p.max(),
        "joint_average": mean_i,
        "joint_variance": variance_i,
        "joint_entropy": hxy,
        "difference_average": p @ d,
        "difference_variance": p @ (d - p @ d) ** 2,
        "difference_entropy": compute_entropy(np.bincount(d, p)),
        "sum_average": p @ s,
        "sum_variance": p @ (s - p @ s) ** 2,
        "sum_entropy": compute_entropy(np.bincount(s, p)),
        "angular_second_moment": p @ p,
        "contrast": p @ d**2,
        "dissimilarity": p @ d,
        "inverse_difference": p @ (1 / (1 + d)),
        "normalised_inverse_difference": p @ (1 / (1 + d / levels)),
        "inverse_difference_moment": p @ (1 / (1 + d**2)),
        "normalised_inverse_difference_moment": p @ (1 / (1 + (d / levels) ** 2)),
        "inverse_variance": p[d > 0] @ (1 / d[d > 0] ** 2),
        "correlation": 1 if is_constant else covariance / np.sqrt(variance_i * variance_j),
        "autocorrelation": p @ (i * j),
        "cluster_tendency": p @ (s - mean_i - mean_j) ** 2,
        "cluster_shade": p @ (s - mean_i - mean_j) ** 3,
        "cluster_prominence": p @ (s - mean_i - mean_j) ** 4,
        "information_correlation_1": 0
        if is_constant
        else (hxy - hxy1) / max(compute_entropy(px), compute_entropy(py)),
        "information_correlation_2": np.sqrt(max(1 - np.exp(-2 * (hxy2 - hxy)), 0)),
        "maximal_correlation": 0 if is_constant else np.linalg.svd(q, compute_uv=False)[1],
    }


def compute_window_features(image, row, column, window, offsets, levels, mask=None, symmetric=True):
    """Return the features of the window at (row, column), or None if an offset has no pair."""
    half = window // 2
    window_slices = np.s_[
        max(row - half, 0) : row + half + 1, max(column - half, 0) : column + half + 1
    ]
    pixel_mask = None if mask is None else mask[window_slices]
    matrices = [
        compute_reference_glcm(image[window_slices], offset, levels, pixel_mask, symmetric)
        for offset in offsets
    ]
    if not all(matrix.any() for matrix in matrices):
        return None
    offset_features = [compute_reference_features(matrix) for matrix in matrices]
    return {
        name: np.mean([features[name] for features in offset_features])
        for name in offset_features[0]
    }


def assert_features_close(actual, expected):
    # Larger tolerances: information_correlation_2 is a square root near 0, which halves the
    # precision, and cluster_shade is a sum of cubes that cancel.
    tolerances = {"information_correlation_2": 2e-7, "cluster_shade": 1e-7}
    for name, value in actual.items():
        atol = tolerances.get(name, 1e-10)
        assert abs(value - expected[name]) <= atol + 1e-10 * abs(expected[name]), name


def make_gray_image(shape, levels=256, seed=0):
    """Return a synthetic grey image: smooth shading plus noise, with flat clipped regions."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(shape)
    shading = 0.5 + 0.4 * np.sin(rows / 9 + seed) + 0.35 * np.cos(columns / 23)
    values = (shading + rng.normal(0, 0.03, shape)) * levels
    return np.clip(values, 0, levels - 1).astype(np.uint8)
