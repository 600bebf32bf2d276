"""The interface of a task: the behaviour that depends on the target type (class or number)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd.datasets.formatting import format_list
from qsvd.learn.data.folds import Indices, Split
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.pipeline.feature_sets import FeatureSet


def lowercase_initial(name: str) -> str:
    """Return a metric's title for use within a sentence, keeping any acronym in it."""
    return name[:1].lower() + name[1:]


class Metrics(ABC):
    """The scores of a set of predictions. A subclass is a dataclass with a field ``interval``."""

    primary_name: ClassVar[str]  # The title of the metric by which results are compared.
    perfect_score: ClassVar[float]
    is_fraction: ClassVar[bool] = False
    interval: tuple[float, float]  # The 95% confidence interval of the primary metric.

    @property
    @abstractmethod
    def primary_metric(self) -> float:
        """The value of the metric that ``primary_name`` names."""

    @property
    def primary_phrase(self) -> str:
        """``primary_name`` within a sentence, such as "a balanced accuracy"."""
        name = self.primary_name
        return f"{'an' if name[0] in 'AEIOU' else 'a'} {lowercase_initial(name)}"

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the metrics as JSON data."""

    @classmethod
    def format_score(cls, score: float) -> str:
        """Return a percentage, or a number with at least three digits. NaN gives a dash."""
        if np.isnan(score):
            return "-"
        if cls.is_fraction:
            return f"{score:.1%}"
        return f"{score:z.0f}" if 100 <= abs(score) < 1e9 else f"{score:z#.3g}"

    @classmethod
    def format_interval(cls, interval: Sequence[float]) -> str:
        """Format the lower and upper bounds of ``interval``, as in "91.2% to 97.0%"."""
        return " to ".join(map(cls.format_score, interval))

    def format_primary(self) -> list[str]:
        """Return the primary metric and its interval, as two cells of a table."""
        return [self.format_score(self.primary_metric), self.format_interval(self.interval)]


class MetricTerms(NamedTuple):
    """Each image's contribution to the primary metric, for a paired comparison of two models.

    To first order, the metric's sampling error is the sum over the images of ``weights`` times the
    deviation of ``values`` from their expectation in the image's stratum. ``disagreement_size``
    is the typical difference of two models' ``values`` on an image that only one of them gets
    wrong, or 0 if the values vary continuously.
    """

    values: NDArray[np.float64]
    strata: Indices
    weights: NDArray[np.float64]
    disagreement_size: float = 0


class Baseline(NamedTuple):
    """The primary metric of a prediction that ignores the images.

    Attributes
    ----------
    name : str
        The heading of its row in a table.
    description : str
        A clause such as "chance is 50.0%".
    cells : list of str
        The baseline's score and confidence interval, formatted as table cells.
    constant_score : float
        The score that a constant prediction reaches on the tested images.
    json : dict
        Its entries in the output of ``qsvd compare --json``.
    """

    name: str
    description: str
    cells: list[str]
    constant_score: float
    json: dict[str, Any]


class TrainingSummary(NamedTuple):
    """What ``qsvd train`` and ``qsvd info`` print about a trained model.

    Attributes
    ----------
    targets : str
        The phrase that follows "Trained on 40 images", such as "with labels from 1 to 5".
    metric_name, score : str
        The primary metric, and its value in the inner folds or the reason why there is none.
    image_count, group_count : int
    release : str
        The version of qsvd that trained the model; empty if the model file has no such record.
    properties : dict of str to str
        Further rows of ``qsvd info``.
    notes : list of str
        Further lines of ``qsvd train``, such as warnings.
    """

    targets: str
    metric_name: str
    score: str
    image_count: int
    group_count: int
    release: str
    properties: dict[str, str]
    notes: list[str]


class Task(ABC):
    """Parses, stratifies and scores one type of target.

    The pipeline, model selection, the report and the commands reach a task only through this
    interface, the task's `ImageEstimator` and its evaluation class.
    """

    target: ClassVar[str]  # How `read_dataset` reads labels: "class", "number" or "anomaly".
    target_noun: ClassVar[str]  # The plural that messages use: "classes" or "values".
    has_discrete_targets: ClassVar[bool]  # If not, the report bins the targets into ranges.
    output_columns: ClassVar[tuple[str, ...]]  # The columns of `qsvd predict` that every model has.
    evaluation_class: ClassVar[Any]  # It derives from `BaseEvaluation` and the task's `Metrics`.
    min_label_count: ClassVar[int] = 2  # The number of distinct labels that training needs.
    keeps_fold_estimators: ClassVar[bool] = False  # Whether an evaluation keeps every fold's model.

    @abstractmethod
    def parse_targets(self, y: ArrayLike | None, count: int) -> NDArray[Any]:
        """Return the validated targets of ``count`` images, or raise `ValueError`."""

    @abstractmethod
    def get_strata(self, targets: NDArray[Any]) -> Indices:
        """Return each target's stratum, from 0. Folds are balanced over the strata."""

    @abstractmethod
    def get_stratum_names(self, targets: NDArray[Any]) -> list[Any]:
        """Return the name of each stratum, for the report."""

    def get_classes(self, targets: NDArray[Any]) -> NDArray[Any]:
        """Return the classes that each training split must cover: ``targets``; 0s in regression."""
        return targets if self.has_discrete_targets else np.zeros(len(targets))

    def describe_class(self, label: object) -> str:
        """Return the words that start an error message about ``label``, such as "The class 'a'"."""
        return f"The class {label!r}" if self.has_discrete_targets else "The data set"

    @abstractmethod
    def describe_targets(self, targets: NDArray[Any]) -> str:
        """Return the phrase that follows "40 images", such as "in 2 classes"."""

    def format_augmentation_warning(self, names: list[str]) -> str:
        """Return the warning that training dropped the augmentations with these names."""
        return (
            f"Training dropped the augmentations {format_list(list(map(repr, names)), 'and')}, "
            f"because they hide what distinguishes the {self.target_noun}. The grader is sensitive "
            "to such changes, so keep the imaging steady."
        )

    def get_target_warnings(self, samples: SampleSet) -> list[str]:
        """Return warnings about targets that may be wrong, such as outliers."""
        return []

    def select_usable_samples(self, feature_set: FeatureSet) -> FeatureSet:
        """Return the samples to train on."""
        return feature_set

    def make_augmentation_test(
        self, feature_set: FeatureSet, floors: NDArray[Any] | None
    ) -> Callable[[list[int]], bool]:
        """Return a function that tells whether training on ``variants`` lowers the held-out score.

        ``variants`` lists indices along axis 1 of ``feature_set.features``; 0 is the original.
        """
        return lambda variants: False

    @abstractmethod
    def compute_metrics(
        self,
        samples: SampleSet,
        indices: Indices,
        y_pred: NDArray[Any],
        predictions: Sequence[Any] = (),
    ) -> Metrics:
        """Score the predicted targets ``y_pred`` of the samples at ``indices``.

        ``predictions`` are those samples' results from `ImageEstimator.grade`, or empty.
        """

    @abstractmethod
    def compute_baseline(self, samples: SampleSet, splits: list[Split]) -> Baseline:
        """Score a prediction that ignores the images, on these splits."""

    @abstractmethod
    def fit_control(
        self, X: NDArray[Any], samples: SampleSet, floors: NDArray[Any] | None
    ) -> Callable[[NDArray[Any]], Any]:
        """Fit the task's default model to ``X``, and return its predict function.

        ``X`` holds the features of a control experiment, such as each image's mean colour.
        """

    @abstractmethod
    def get_predicted_target(self, prediction: Any) -> Any:
        """Return the predicted class or number in ``prediction``, from `ImageEstimator.grade`."""

    def make_scoring_task(self, estimator: Any) -> "Task":
        """Return the task that scores the fitted ``estimator`` on a test set.

        It accepts targets that could not be trained on, such as a single class.
        """
        return self

    def decompose_metric(self, samples: SampleSet, predictions: Sequence[Any]) -> MetricTerms:
        """Return the terms of the primary metric of ``predictions``, one for each sample."""
        raise NotImplementedError(f"{type(self).__name__} does not support paired comparisons.")

    def is_output_header(self, columns: Sequence[str]) -> bool:
        """Whether ``qsvd predict`` writes these columns after "file" for a model of this task."""
        return tuple(columns) == self.output_columns
