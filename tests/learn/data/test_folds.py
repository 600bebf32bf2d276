"""Cross-validation folds that keep all images of a group in one fold."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from qsvd.learn.data.folds import assign_folds, make_inner_splits


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1, max_size=60))
def test_groups_stay_whole_and_training_has_every_class(samples):
    labels, groups = np.array(samples).T
    folds = assign_folds(labels, groups, 5)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    for train, test in make_inner_splits(labels, groups):
        assert not set(groups[train]) & set(groups[test])
        assert set(labels[train]) == set(labels)
        assert sorted([*train, *test]) == list(range(len(labels)))
