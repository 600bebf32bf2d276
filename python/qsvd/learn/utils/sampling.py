"""Batching and subsampling, which keep memory use independent of the number of samples."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches


@lru_cache(maxsize=256)
def get_batch_slices(count: int, size: int) -> tuple[slice, ...]:
    """Split ``range(count)`` into slices of ``size``. Cached, since `gen_batches` is slow."""
    return tuple(gen_batches(count, size)) if count else ()


def split_batches(array: NDArray[Any], size: int = 512) -> list[NDArray[Any]]:
    """Return views of up to ``size`` entries along the first axis; none for an empty array."""
    return [array[batch] for batch in get_batch_slices(len(array), size)]


def make_random_state(*seed: int) -> np.random.RandomState:
    """Return a generator that is seeded much faster than the default Mersenne Twister."""
    return np.random.RandomState(np.random.PCG64(seed))


def sample_stratified(
    indices: NDArray[np.intp], strata: NDArray[np.intp], max_count: int
) -> NDArray[np.intp]:
    """Return up to ``max_count`` of ``indices``, drawn equally from each stratum.

    ``strata[index]`` is the number of that index's stratum. Each stratum contributes at least one
    index, even if that exceeds ``max_count``.
    """
    if len(indices) <= max_count:
        return indices
    shuffled = np.random.RandomState(0).permutation(indices)
    grouped = shuffled[np.argsort(strata[shuffled], kind="stable")]
    ranks = np.arange(len(indices)) - np.searchsorted(strata[grouped], strata[grouped])
    return np.sort(grouped[np.argsort(ranks, kind="stable")[: max(max_count, strata.max() + 1)]])
