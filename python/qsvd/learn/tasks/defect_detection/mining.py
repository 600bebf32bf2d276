"""Trains tile networks with hard example mining."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from qsvd.images.picture import Picture
from qsvd.learn.data.folds import Indices
from qsvd.learn.estimators.tiles.bags import Bags, compute_outlier_scores, draw_bag
from qsvd.learn.estimators.tiles.network import TileNetwork, combine_defect_logits, score_tiles
from qsvd.learn.tasks.defect_detection.cell_features import CellFeatures
from qsvd.learn.tasks.defect_detection.tile_dataset import TileDataset
from qsvd.learn.utils.progress import report_progress
from qsvd.learn.utils.sampling import make_random_state, sample_stratified

_EPOCH_COUNT = 3
# Limits the number of training images, since a bag (subset) of each one's tiles is kept in memory.
_MAX_IMAGES = 600


def train_networks(dataset: TileDataset, subsets: Sequence[Indices]) -> list[TileNetwork]:
    """Return one network for each subset of the samples, trained on that subset alone.

    In the first epoch, each image's bag holds its most atypical tiles. In later epochs it holds the
    tiles that the network scores highest: false positives in a good image, and likely defects in a
    defective one. One pass over the images serves all the networks.
    """
    samples, classes = dataset.images.samples, dataset.class_indices
    strata = 2 * classes + [samples.annotations[i] is not None for i in samples.source_indices]
    indices = sample_stratified(np.arange(len(strata)), strata, _MAX_IMAGES)
    # Add one image per class from each subset, so that subsampling leaves no network without a
    # class.
    class_examples = [rows[np.unique(classes[rows], return_index=True)[1]] for rows in subsets]
    indices = np.union1d(indices, np.concatenate(class_examples))
    subsets = [np.intersect1d(subset, indices) for subset in subsets]
    networks = [TileNetwork(seed) for seed in range(len(subsets))]
    for epoch in range(_EPOCH_COUNT):
        draw = partial(_draw_bags, dataset, networks, subsets, epoch)
        bags = dict(zip(indices.tolist(), dataset.map_tiles(draw, indices, epoch), strict=True))
        for fold, (network, subset) in enumerate(zip(networks, subsets, strict=True)):
            fields = zip(*(bags[index].pop(fold) for index in subset), strict=True)
            batch = Bags(*map(np.stack, fields))
            network.partial_fit(batch, classes[subset], samples.weights[subset])
            step = epoch * len(subsets) + fold + 1
            report_progress("Training on tiles", step, _EPOCH_COUNT * len(subsets))
    return networks


def _draw_bags(
    dataset: TileDataset,
    networks: Sequence[TileNetwork],
    subsets: Sequence[Indices],
    epoch: int,
    index: int,
    cells: CellFeatures,
    image: Picture,
) -> dict[int, Bags]:
    """Return one image's bag of tiles for each network that trains on it, by network index."""
    labels = dataset.compute_tile_labels(index, cells.is_valid, dataset.read_mask(index, image))
    rng = make_random_state(epoch, index)
    folds = [fold for fold, subset in enumerate(subsets) if index in subset]
    if not folds:
        return {}
    if epoch == 0:
        scores = compute_outlier_scores(cells.contrasts, cells.is_valid)
        return dict.fromkeys(folds, draw_bag(cells.matrix, labels, scores, rng))
    bags, scores = {}, np.full(labels.shape, -np.inf, np.float32)
    logits = score_tiles([networks[fold] for fold in folds], cells.matrix, cells.is_valid)
    for fold, fold_logits in zip(folds, logits, strict=True):
        scores[cells.is_valid] = combine_defect_logits(fold_logits)
        bags[fold] = draw_bag(cells.matrix, labels, scores, rng)
    return bags
