"""The result of evaluating a classifier, and its sections of the report."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qsvd.learn.model_selection.results import RankedLabel
from qsvd.learn.model_selection.sections import Figure, Gallery, Section, Table
from qsvd.learn.tasks.classification.good_class import GoodClassEvaluation
from qsvd.learn.tasks.classification.metrics import ClassificationMetrics

_MAX_SHOWN_ERRORS, _MAX_SHOWN_EXAMPLES = 40, 12


@dataclass(frozen=True, repr=False)
class Evaluation(GoodClassEvaluation, ClassificationMetrics):
    """The result of `evaluate` for a classifier: test metrics and per-image predictions.

    Attributes
    ----------
    balanced_accuracy : float
        The mean of ``recall``, over the classes that were tested.
    interval : tuple of float
        The 95% confidence interval of the balanced accuracy.
    recall : ndarray of shape (n_classes,)
        In the order of ``classes``; NaN for a class with no tested image.
    confusion : ndarray of shape (n_classes, n_classes)
        Counts; rows are true classes, and columns predicted classes.
    classes : list
    plan : DatasetSplits
        The ``images``, ``labels``, ``groups``, ``folds``, ``splits`` and ``duplicates``.
    grades : dict of int to Grade
        For each tested image's index, its prediction by a grader that had not seen its group.
    label_ranking : list of RankedLabel
        The tested images, the most probably mislabelled first.
    parts : dict of str to metrics
        For a holdout split, the metrics of its training, validation and test sets.
    selected : dict of str to int
        With ``select`` or selectors, the number of folds that selected each feature.
    by_length : dict of int to metrics
        With ``select``, the metrics by feature count: ``select``, and smaller and larger counts.
    degradations : dict of str to int
        For each augmentation, the number of folds that trained on it.
    grader : Grader
        The grader of the first fold.
    graders : list of LocalGrader
        For the recipe local, the grader of each fold.
    rows : ndarray of shape (n_images, n_features)
        Every image's features in the first fold, before selection. ``feature_names`` names them.
    extractor : Extractor
        The preprocessing steps and the transformer that computed ``rows``.
    controls : dict of str to float
        The balanced accuracy that ``mean_colour``, ``frame_size`` and ``background`` each reach
        alone on the same folds. ``background`` requires masked images or ``foreground=True``.
    control_results : Controls
        The controls' full metrics, in ``scores``.
    found : str
        For a directory or a table, a summary of what was found in it and what was skipped.

    Examples
    --------
    >>> from qsvd.learn import evaluate
    >>> noise = np.random.default_rng(0).random((12, 16, 16))
    >>> images, labels = [*noise[:6] / 3, *noise[6:]], ["dull"] * 6 + ["bright"] * 6
    >>> result = evaluate("glcm", images, labels, folds=3)
    >>> result.classes, result.confusion.tolist()
    (['bright', 'dull'], [[6, 0], [0, 6]])
    """

    listed_thresholds = (0.5,)
    suspect_description = "another class is more probable"

    @property
    def good(self) -> Any:
        """The class without defects, or None."""
        return None if self.grader.good_ is None else self.classes[self.grader.good_]

    def get_defect_score(self, index: int) -> float:
        """Return a tested image's predicted probability of any class other than `good`."""
        return 1 - float(self.grades[index].probabilities[self.grader.good_])

    def get_error_indices(self) -> list[int]:
        """Return the indices of the misclassified images, the most confident first."""
        labels = self.plan.labels
        errors = [index for index, grade in self.grades.items() if grade.label != labels[index]]
        return sorted(errors, key=lambda index: -self.grades[index].probabilities.max())

    def format_secondary_metrics(self) -> list[str]:
        if not self.detection:
            return super().format_secondary_metrics()
        area = f"Area under the ROC curve, good against defective: {self.detection.area:.1%}"
        return [area, *super().format_secondary_metrics()]

    def build_tables(self) -> list[Table]:
        return super().build_tables() + self._build_confusion_tables()

    def build_metric_sections(self) -> list[Section]:
        confusion = Section("Results by class", tables=self._build_confusion_tables())
        return [*super().build_metric_sections(), confusion]

    def build_error_sections(self) -> list[Section]:
        errors = self.get_error_indices()
        introduction = f"{len(errors)} of the {len(self.grades)} tested images were misclassified."
        galleries = [self._build_suspect_gallery(_MAX_SHOWN_ERRORS)]
        # A threshold can also misclassify an image whose label is the most probable class.
        suspects = set(self._get_suspect_indices())
        others = [index for index in errors if index not in suspects][:_MAX_SHOWN_EXAMPLES]
        galleries.append(Gallery("Other errors:", list(map(self.make_figure, others))))
        if errors:
            examples = [Figure(index, self.plan.labels[index]) for index in self._find_examples()]
            description = "For comparison, the clearest image of each class:"
            galleries.append(Gallery(description, examples, is_large=False))
        return [Section("Mistakes", introduction, galleries=galleries)]

    def _build_confusion_tables(self) -> list[Table]:
        tables, header = [], ["true \\ predicted", *self.classes, "recall"]
        for name, metrics in (self.parts or {"": self}).items():
            suffix = f", {name} set ({metrics.balanced_accuracy:.1%})" if name else ""
            rows = zip(self.classes, metrics.confusion.tolist(), metrics.recall, strict=True)
            cells = [[label, *counts, self.format_score(recall)] for label, counts, recall in rows]
            tables.append(Table(f"Confusion matrix{suffix}", header, cells, True))
        return tables

    def _score_labels(self) -> list[RankedLabel]:
        entries, classes = [], np.array(self.classes)
        for index, grade in self.grades.items():
            is_label = classes == self.plan.labels[index]
            margin = grade.probabilities[~is_label].max() - grade.probabilities[is_label].max()
            entries.append(RankedLabel(index, float(margin), bool(margin > 0)))
        return entries

    def _describe_prediction(self, index: int) -> str:
        grade = self.grades[index]
        return f"{grade.probabilities[self.classes.index(grade.label)]:.0%}"

    def _find_examples(self) -> list[int]:
        """Return for each class the correctly classified image with the highest probability."""
        grades, labels = self.grades, self.plan.labels
        ascending = sorted(grades, key=lambda index: grades[index].probabilities.max())
        best = {grades[i].label: i for i in ascending if grades[i].label == labels[i]}
        return [best[label] for label in self.classes if label in best][:_MAX_SHOWN_EXAMPLES]

    def _get_task_warnings(self) -> list[str]:
        pairs = zip(self.classes, self.recall, strict=True)
        if untested := ", ".join(str(label) for label, recall in pairs if np.isnan(recall)):
            state = "held out" if self.plan.has_training_set else "tested"
            return [f"No image of {untested} is {state}, so the score is over the other classes."]
        return []

    def _serialize_prediction(self, prediction: Any) -> dict[str, Any]:
        probabilities = prediction.probabilities.tolist()
        return {
            "predicted": prediction.label,
            "probability": probabilities[self.classes.index(prediction.label)],
            "probabilities": dict(zip(map(str, self.classes), probabilities, strict=True)),
        }
