import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, logsumexp

from qsvd._native import kernels
from qsvd.learn.estimators.tiles.bags import CLEAN, DEFECTIVE, UNKNOWN, Bags
from qsvd.learn.estimators.tiles.network import TileNetwork, score_tiles


def make_network(rng, bags, defect_count):
    network = TileNetwork()
    network._initialize_weights(bags, defect_count, rng)
    network.hidden_biases_ += rng.normal(size=network.hidden_biases_.shape)
    network.output_biases_ += rng.normal(size=defect_count)
    return network


def make_bags(rng, tile_count, feature_count):
    return Bags(
        rng.normal(size=(4, tile_count, feature_count)).astype("f4"),
        rng.dirichlet(np.ones(tile_count), 4).astype("f4"),
        rng.randint(UNKNOWN, DEFECTIVE + 1, (4, tile_count)).astype("i1"),
    )


def compute_logits(features, hidden_weights, hidden_biases, output_weights, output_biases):
    return np.maximum(features @ hidden_weights + hidden_biases, 0) @ output_weights + output_biases


def compute_loss(logits, bags, y):
    bag_logits = logsumexp(logits, axis=1, b=bags.tile_weights[..., None])
    loss = -log_softmax(np.pad(bag_logits, [(0, 0), (1, 0)]), axis=1)[range(len(y)), y].mean()
    tile_losses = -log_softmax(np.pad(logits, [(0, 0), (0, 0), (1, 0)]), axis=2)
    defect_losses = [
        losses[labels == DEFECTIVE, class_index].mean()
        for losses, labels, class_index in zip(tile_losses, bags.tile_labels, y, strict=True)
        if DEFECTIVE in labels
    ]
    if not defect_losses:
        return loss
    return loss + (tile_losses[bags.tile_labels == CLEAN, 0].mean() + np.mean(defect_losses)) / 2


@pytest.mark.parametrize("has_defective_tiles", [False, True])
@pytest.mark.parametrize(("tile_count", "feature_count", "defect_count"), [(4, 5, 2), (21, 19, 9)])
def test_gradient_matches_finite_differences(
    tile_count, feature_count, defect_count, has_defective_tiles
):
    rng, y, batch = np.random.RandomState(0), np.array([0, 1, 2, 1]), np.array([2, 0, 1, 2, 3])
    bags = make_bags(rng, tile_count, feature_count)
    bags.tile_labels[0] = CLEAN
    bags.tile_labels.clip(None, DEFECTIVE if has_defective_tiles else CLEAN, out=bags.tile_labels)
    network = make_network(rng, bags, defect_count)
    noise = rng.normal(size=(len(batch), tile_count, feature_count)).astype("f4")
    parameters = network._flatten_parameters()
    actual = np.zeros_like(parameters)
    kernels.add_tile_gradient(parameters, defect_count, *bags, y, batch, noise, actual)
    selected = Bags(*(field[batch] for field in bags))

    def compute_shifted_loss(step):
        layers = network._split_parameters(parameters + step)
        return compute_loss(compute_logits(selected.features + noise, *layers), selected, y[batch])

    steps = 1e-7 * np.eye(len(parameters))
    expected = [(compute_shifted_loss(step) - compute_shifted_loss(-step)) / 2e-7 for step in steps]
    assert_allclose(actual, expected, atol=2e-6)


@pytest.mark.parametrize("tile_count", [2, 48, 131])
def test_logits_match_the_definition(tile_count):
    rng = np.random.RandomState(0)
    bags = make_bags(rng, tile_count, 7)
    networks = [make_network(rng, bags, 3) for _ in range(2)]
    features, is_valid = bags.features[0], np.arange(tile_count) != 1
    for network, logits in zip(networks, score_tiles(networks, features, is_valid), strict=True):
        expected = compute_logits(
            (features[is_valid].astype(float) - network.mean_) / network.scale_,
            network.hidden_weights_,
            network.hidden_biases_,
            network.output_weights_,
            network.output_biases_,
        )
        assert_allclose(logits, expected.T, atol=1e-5)


def test_another_feature_count_is_rejected():
    rng = np.random.RandomState(0)
    network = make_network(rng, make_bags(rng, 4, 7), 1)
    with pytest.raises(ValueError, match="parameter count"):
        score_tiles([network], np.zeros((4, 8), "f4"), np.ones(4, bool))
