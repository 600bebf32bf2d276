"""The result of comparing trained models on the same images."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qsvd.learn.model_selection.paired_interval import compute_paired_margin
from qsvd.learn.model_selection.results import BaseEvaluation
from qsvd.learn.model_selection.sections import Table
from qsvd.learn.pipeline.task import lowercase_initial


class Difference(NamedTuple):
    """A model's primary metric minus that of the reference, and its paired 95% interval.

    ``better`` is the name of the better model, or None if the interval contains 0 or is undefined.
    """

    model: str
    reference: str
    value: float
    interval: tuple[float, float]
    better: str | None


@dataclass(frozen=True, repr=False)
class ModelComparison:
    """The result of `compare_models`.

    Attributes
    ----------
    evaluations : dict of str to Evaluation
        The result of `evaluate_model` for each model, by name. The first is the reference.
    differences : list of Difference
        For each other ``model``: the ``value`` of its primary metric minus that of the
        ``reference``, the paired 95% ``interval``, and the name of the ``better`` model, which is
        None unless the interval excludes 0.

    Examples
    --------
    >>> from qsvd.learn import compare_models, make_grader
    >>> noise = np.random.default_rng(0).random((24, 16, 16))
    >>> images, labels = [*noise[:12] / 3, *noise[12:]], ["dull"] * 12 + ["bright"] * 12
    >>> models = [make_grader(name).fit(images[::2], labels[::2]) for name in ("glcm", "default")]
    >>> list(compare_models(models, images[1::2], labels[1::2]).evaluations)
    ['model 1', 'model 2']
    """

    evaluations: Mapping[str, BaseEvaluation]

    def __repr__(self) -> str:
        return f"<ModelComparison: {' '.join(map(self.describe_difference, self.differences))}>"

    @property
    def reference(self) -> BaseEvaluation:
        """The evaluation of the first model."""
        return next(iter(self.evaluations.values()))

    @cached_property
    def differences(self) -> list[Difference]:
        """The difference between each other model and the first."""
        first_name, *other_names = self.evaluations
        return [self._compute_difference(name, first_name) for name in other_names]

    def describe_method(self) -> str:
        """Return a sentence that says what was compared."""
        return f"{len(self.evaluations)} models on {self.reference.plan.describe_samples()}."

    def describe_difference(self, difference: Difference) -> str:
        """Return sentences that say whether one of the two models is better, and by how much."""
        model, reference, value, interval, better = difference
        metric = lowercase_initial(self.reference.primary_name)
        if np.isnan(interval).any():
            reason = "all are of one specimen"
            if np.isnan(value):
                reason = f"their {metric} is undefined"
            return f"These images cannot rank {model} and {reference}, because {reason}."
        verdict = f"Neither {model} nor {reference} is clearly better."
        if better is not None:
            verdict = f"{better} is better than {reference if better == model else model}."
        center, low, high = map(self._format_difference, (value, *interval))
        unit = " percentage points" if self.reference.is_fraction else ""
        return (
            f"{verdict} From {reference} to {model}, the {metric} changes by {center}{unit} "
            f"(paired 95% interval {low} to {high})."
        )

    def build_table(self) -> Table:
        """Return each model's primary metric and the fraction of the images that it flagged."""
        header = ["Model", self.reference.primary_name, "95% interval", "Unfamiliar"]
        rows = [
            [name, *result.format_primary(), f"{result.unfamiliar:.1%}"]
            for name, result in self.evaluations.items()
        ]
        return Table("", header, rows)

    def get_warnings(self) -> list[str]:
        """Return the models' warnings. One that applies only to some models names them."""
        names_by_message: dict[str, list[str]] = {}
        for name, result in self.evaluations.items():
            for message in result.warnings():
                names_by_message.setdefault(message, []).append(name)
        return [
            message if len(names) == len(self.evaluations) else f"{', '.join(names)}: {message}"
            for message, names in names_by_message.items()
        ]

    def summary(self) -> dict[str, Any]:
        """Return the whole result as JSON data, as ``qsvd evaluate --json`` prints it."""
        return {
            "models": [{"model": name, **x.summary()} for name, x in self.evaluations.items()],
            "differences": list(map(self._serialize_difference, self.differences)),
            "warnings": self.get_warnings(),
        }

    def _compute_difference(self, name: str, reference_name: str) -> Difference:
        result, reference = self.evaluations[name], self.evaluations[reference_name]
        value = result.primary_metric - reference.primary_metric
        if np.isnan(value):
            return Difference(name, reference_name, value, (np.nan, np.nan), None)
        terms, reference_terms = (
            x.plan.task.decompose_metric(x.plan.samples, list(x.grades.values()))
            for x in (result, reference)
        )
        margin = compute_paired_margin(terms, reference_terms, result.plan.groups)
        limit, better = 1 if result.is_fraction else np.inf, None
        low, high = np.clip([value - margin, value + margin], -limit, limit).tolist()
        if low > 0 or high < 0:
            losses = [abs(x.primary_metric - x.perfect_score) for x in (result, reference)]
            better = name if losses[0] < losses[1] else reference_name
        return Difference(name, reference_name, value, (low, high), better)

    def _format_difference(self, value: float) -> str:
        if self.reference.is_fraction:
            return f"{100 * value:+z.1f}"
        return ("+" if value >= 0 else "") + self.reference.format_score(value)

    def _serialize_difference(self, difference: Difference) -> dict[str, Any]:
        return difference._asdict() | {
            "value": None if np.isnan(difference.value) else difference.value,
            "interval": None if np.isnan(difference.interval).any() else list(difference.interval),
            "conclusion": self.describe_difference(difference),
        }
