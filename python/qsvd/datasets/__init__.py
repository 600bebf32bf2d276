"""Reads labelled image data sets from class directories and label tables, with their splits."""

from qsvd.datasets.dataset import Dataset
from qsvd.datasets.reading import read_dataset

__all__ = ["Dataset", "read_dataset"]
