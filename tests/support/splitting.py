"""The splits that `evaluate` would use, without training."""

from qsvd.learn import Grader
from qsvd.learn.model_selection.arguments import configure_split, make_dataset


def read_splits(images, labels, groups=None, **options):
    dataset, _ = make_dataset(Grader.task, images, labels, groups)
    return configure_split(Grader.task, dataset, **options).read_splits()
