"""The metadata of one feature."""

from typing import NamedTuple


class FeatureSpec(NamedTuple):
    """The metadata of one column of a feature matrix.

    Attributes
    ----------
    name : str
        The column name. Model files and CSV headers store names, so a name never changes.
    family : str
        The method that computes the feature, such as "filters" or "wavelet".
    description : str
        The label of the feature in reports.
    level : int or None
        The feature is measured on the image downsampled by ``2 ** level``. None in a family that
        has a single scale.
    noise_floor : float or None
        The smallest meaningful difference between two values of the feature; None if unknown.
    """

    name: str
    family: str
    description: str
    level: int | None = None
    noise_floor: float | None = None
