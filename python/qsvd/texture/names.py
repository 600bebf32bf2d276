"""The features' names, and the standard offsets."""

import difflib
from collections.abc import Iterable

from qsvd._native import kernels

#: (row, column) offsets for 0, 45, 90 and 135 degrees. The row index increases downward.
HARALICK_OFFSETS = ((0, 1), (-1, 1), (-1, 0), (-1, -1))

#: The 25 features of the Image Biomarker Standardisation Initiative (IBSI),
#: followed by ``maximal_correlation``.
FEATURES: tuple[str, ...] = kernels.glcm_feature_names

#: The features f1 to f14 of Haralick et al. (1973), in the order of the paper.
HARALICK_FEATURES = (
    "angular_second_moment",
    "contrast",
    "correlation",
    "joint_variance",
    "inverse_difference_moment",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "joint_entropy",
    "difference_variance",
    "difference_entropy",
    "information_correlation_1",
    "information_correlation_2",
    "maximal_correlation",
)

_FEATURE_INDICES = {name: index for index, name in enumerate(FEATURES)}
# Maps feature names of other libraries to the name that an error message suggests.
_SYNONYMS = {
    "asm": "angular_second_moment",
    "energy": "angular_second_moment",
    "entropy": "joint_entropy",
    "homogeneity": "inverse_difference_moment",
    "mean": "joint_average",
    "variance": "joint_variance",
}


def select_features(features: str | Iterable[str] | None) -> dict[str, int]:
    """Map each name in ``features`` to its index in `FEATURES`, in the requested order."""
    if features is None:
        return _FEATURE_INDICES
    names = [features] if isinstance(features, str) else list(features)
    if not names:
        raise ValueError("features is empty. Pass at least one name, or None for all features.")
    try:
        return {name: _FEATURE_INDICES[name] for name in names}
    except KeyError as error:
        unknown_name = error.args[0]
    key = str(unknown_name).lower()
    matches = [_SYNONYMS[key]] if key in _SYNONYMS else difflib.get_close_matches(key, FEATURES)
    hint = f" Did you mean {matches[0]!r}?" if matches else ""
    raise ValueError(
        f"There is no feature {unknown_name!r}.{hint} Choose from {', '.join(FEATURES)}."
    )
