"""The confidence interval of the difference between two models' scores on the same images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from qsvd.learn.data.folds import encode_values
from qsvd.learn.pipeline.task import MetricTerms


def compute_paired_margin(
    terms: MetricTerms, reference: MetricTerms, groups: NDArray[Any]
) -> float:
    """Return the half-width of the 95% interval of the difference; NaN for a single group.

    It is a Student's t interval with a cluster-robust variance, in which each group is one cluster.
    """
    group_indices, strata, weights = encode_values(groups), terms.strata, terms.weights
    if not group_indices.any():
        return np.nan
    differences, stratum_sizes = terms.values - reference.values, np.bincount(strata)
    residuals = differences - (np.bincount(strata, differences) / stratum_sizes)[strata]
    # Centring shrinks a group's residuals, in proportion to the fraction of the stratum that the
    # group holds (its leverage). Dividing by sqrt(1 - leverage) corrects that, as in Bell and
    # McCaffrey's CR2. A stratum with only one group has no residuals, so it is left uncentred.
    cells = encode_values(group_indices * len(stratum_sizes) + strata)
    leverages = np.bincount(cells)[cells] / stratum_sizes[strata]
    is_centered = leverages < 1
    residuals[is_centered] /= np.sqrt(1 - leverages[is_centered])
    residuals[~is_centered] = differences[~is_centered]
    group_sums = np.bincount(group_indices, weights * residuals)
    variance, group_weights = group_sums @ group_sums, np.bincount(group_indices, weights)
    # Models that seldom disagree can have zero variance by chance, so add one disagreement in each
    # direction, as in Bonett and Price's interval. Its weight is the geometric mean of an image's
    # and a group's, since the correlation within groups is then unknown.
    squared_weight = weights.max() * np.average(group_weights, weights=group_weights)
    variance += 2 * squared_weight * terms.disagreement_size**2
    # Satterthwaite's degrees of freedom, which are fewer if some groups dominate the metric.
    effective_group_count = (group_weights**2).sum() ** 2 / (group_weights**4).sum()
    degrees_of_freedom = max(1, effective_group_count - 1)
    return float(special.stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance))
