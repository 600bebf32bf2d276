"""The result of evaluating a defect detector that was trained on labelled defects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsvd.learn.tasks.classification.evaluation import Evaluation
from qsvd.learn.tasks.defect_detection.map_evaluation import MapEvaluation

_MIN_PEAK_HIT_RATE, _MAX_FALSE_POSITIVE_RATE = 0.5, 0.25


def get_detector_warnings(detectors: Sequence[Any]) -> list[str]:
    """Return warnings if the defect maps or thresholds of ``detectors`` are poor on average."""
    messages = []
    hit_rates = [d.peaks_on_masks_ for d in detectors if d.peaks_on_masks_ is not None]
    if hit_rates and np.mean(hit_rates) < _MIN_PEAK_HIT_RATE:
        messages.append(
            f"The map's peak is at the marked defect in only {np.mean(hit_rates):.0%} of the "
            "images with defect masks, so do not rely on the maps. Check that the masks fit their "
            "images."
        )
    rates = [d.false_alarms_ for d in detectors if d.catch is not None]
    if rates and np.mean(rates) > _MAX_FALSE_POSITIVE_RATE:
        messages.append(
            f"The threshold for --catch rejects {np.mean(rates):.0%} of the good images, which "
            "lowers the balanced accuracy. Add images or defect masks, or lower --catch."
        )
    return messages


@dataclass(frozen=True, repr=False)
class DefectEvaluation(MapEvaluation, Evaluation):
    """An `Evaluation` of a `LocalGrader`, which also has each tested image's defect map.

    Attributes
    ----------
    graders : list of LocalGrader
        The grader of each fold, from which `defect_map` computes the maps.
    balanced_accuracy, interval, recall, confusion, classes, parts, control_results
        The metrics, as in `Evaluation`.
    plan, grades, label_ranking, selected, by_length, degradations, grader, rows, extractor, found
        The splits, predictions and features, as in `Evaluation`.

    Examples
    --------
    >>> from qsvd.learn import evaluate
    >>> images = np.random.default_rng(0).uniform(0.4, 0.6, (10, 48, 48))
    >>> images[5:, 20:24, 26:30] = 0
    >>> labels, is_test = ["good"] * 5 + ["pitted"] * 5, np.arange(10) % 5 == 4
    >>> evaluate("local", images, labels, held_out=is_test).defect_map(9).shape
    (48, 48)
    """

    def _has_wrong_type(self, index: int) -> bool:
        return bool(self.grades[index].label != self.plan.labels[index])

    def _describe_prediction(self, index: int) -> str:
        return f"{self.get_defect_score(index):.0%} defective"

    def _get_task_warnings(self) -> list[str]:
        return get_detector_warnings(self.graders) + super()._get_task_warnings()
