"""Morphological operations and watershed segmentation, for downsampled images."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Mask: TypeAlias = NDArray[np.bool_]
FloatImage: TypeAlias = NDArray[Any]  # Shape (h, w), or (channels, h, w) for colour.


def compute_block_means(pixels: NDArray[Any], factor: int) -> FloatImage:
    """Return the mean of each ``factor`` x ``factor`` block, without a full-size copy."""
    for _ in range(2):
        sums = np.zeros(pixels[::factor].shape)
        counts = np.zeros(len(sums))
        for offset in range(factor):
            rows = pixels[offset::factor]
            sums[: len(rows)] += rows
            counts[: len(rows)] += 1
        pixels = (sums.T / counts).T.swapaxes(0, 1)
    return pixels


def fill_with_nearest(colors: FloatImage, known_mask: Mask) -> FloatImage:
    """Replace each pixel outside ``known_mask`` by the nearest pixel inside that mask."""
    from scipy import ndimage

    if known_mask.all():
        return colors
    rows, cols = ndimage.distance_transform_edt(
        ~known_mask, return_distances=False, return_indices=True
    )
    return np.asarray(
        colors.reshape(len(colors), -1).take(rows * known_mask.shape[1] + cols, axis=1)
    )


def compute_color_norm(colors: FloatImage) -> FloatImage:
    """Return each pixel's root mean square over the channels.

    Unlike the Euclidean norm, this gives the same result for a greyscale image and its RGB copy.
    """
    return np.asarray(np.sqrt((colors * colors).mean(axis=0)))


def compute_local_extremum(
    values: NDArray[Any], radius: int, select_extremum: np.ufunc = np.maximum
) -> NDArray[Any]:
    """Apply a maximum or minimum filter over a square window of side ``2 * radius + 1``.

    For small radii, this is several times faster than scipy.ndimage.
    """
    for _ in range(radius):
        for _ in range(2):
            source, values = values, values.copy(order="K")
            select_extremum(values[1:], source[:-1], out=values[1:])
            select_extremum(values[:-1], source[1:], out=values[:-1])
            values = values.T
    return values


def compute_color_gradient(colors: FloatImage, radius: int) -> FloatImage:
    """Return the morphological gradient: the colour range within ``radius`` of each pixel."""
    return compute_color_norm(
        np.array(
            [
                compute_local_extremum(channel, radius)
                - compute_local_extremum(channel, radius, np.minimum)
                for channel in colors
            ]
        )
    )


def fit_shading(colors: FloatImage, model: FloatImage) -> tuple[FloatImage, FloatImage]:
    """Fit ``colors = gain * model`` at each pixel, and return ``(gain, tint)``.

    ``gain`` is the brightness relative to ``model``. ``tint`` is the norm of the residual: the
    colour difference that a change of brightness cannot explain.
    """
    gain = (colors * model).sum(axis=0) / ((model * model).sum(axis=0) + 1e-9)
    return gain, compute_color_norm(colors - gain * model)


def fill_holes(region: Mask) -> Mask:
    """Return ``region`` with its holes filled. Faster than the iterative `binary_fill_holes`."""
    from scipy import ndimage

    gap_labels, _ = ndimage.label(np.pad(~region, 1, constant_values=True))
    return np.asarray(gap_labels[1:-1, 1:-1] != 1)


def select_seeded_components(region: Mask, seeds: Mask) -> Mask:
    """Return the connected components of ``region`` that contain a pixel of ``seeds``."""
    from scipy import ndimage

    components, component_count = ndimage.label(region)
    has_seed = np.bincount(components[seeds], minlength=component_count + 1) > 0
    return np.asarray(region & has_seed.take(components))


def segment_by_watershed(colors: FloatImage, inside: Mask, outside: Mask) -> Mask:
    """Return the pixels that a watershed assigns to the marker ``inside`` and not to ``outside``.

    The watershed is the minimum spanning forest of the pixel graph, with colour differences as edge
    weights. Each marker is merged into one root node.
    """
    from scipy import sparse

    is_unassigned = ~(inside | outside)
    node_count = int(is_unassigned.sum()) + 2
    nodes = inside.astype(np.int32)
    nodes[is_unassigned] = np.arange(2, node_count)
    edges = [(np.zeros(1, np.int32), np.ones(1, np.int32), np.full(1, 0.5))]
    for head, tail in ((np.s_[..., 1:], np.s_[..., :-1]), (np.s_[..., 1:, :], np.s_[..., :-1, :])):
        is_included = is_unassigned[head] | is_unassigned[tail]
        differences = compute_color_norm(colors[head] - colors[tail])[is_included]
        edges.append((nodes[head][is_included], nodes[tail][is_included], 1 + differences))
    start_nodes, end_nodes, weights = map(np.concatenate, zip(*edges, strict=True))
    # csr_array sums duplicate edges, so keep only the lowest weight for each pair of nodes.
    order = weights.argsort(kind="stable")
    edge_ids = start_nodes * np.int64(node_count) + end_nodes
    order = order[np.unique(edge_ids[order], return_index=True)[1]]
    graph = sparse.csr_array(
        (weights[order], (start_nodes[order], end_nodes[order])), shape=(node_count, node_count)
    )
    _, tree_labels = sparse.csgraph.connected_components(
        sparse.csgraph.minimum_spanning_tree(graph) > 0.75, directed=False
    )
    return np.asarray(tree_labels[nodes] == tree_labels[1])


def fill_convex_hull(mask: Mask) -> Mask:
    """Return the convex hull of a non-empty mask."""
    from PIL import Image, ImageDraw
    from scipy.spatial import ConvexHull

    rows = np.flatnonzero(mask.any(axis=1))
    columns = np.r_[mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)]
    points, image = np.c_[columns, np.tile(rows, 2)], Image.fromarray(mask)
    if np.linalg.matrix_rank(points - points[0]) == 2:
        ImageDraw.Draw(image).polygon(points[ConvexHull(points).vertices].ravel().tolist(), 1)
    return np.asarray(image.convert("L")) > 0
