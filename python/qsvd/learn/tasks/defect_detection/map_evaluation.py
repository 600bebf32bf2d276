"""The part of an evaluation that scores and shows the defect maps."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.errors import ImageError
from qsvd.images.loading import load_picture
from qsvd.learn.model_selection.sections import Gallery, Overlay, Section
from qsvd.learn.tasks.classification.good_class import GoodClassEvaluation
from qsvd.learn.tasks.defect_detection.segmentation_metrics import (
    PixelHistograms,
    SegmentationMetrics,
)
from qsvd.learn.tasks.defect_detection.tile_dataset import read_sample_mask

_MAX_SHOWN_ERRORS, _MAX_SHOWN_OTHERS = 24, 6


@dataclass(frozen=True, repr=False)
class MapEvaluation(GoodClassEvaluation):
    """The evaluation of a `Detector`, whose maps are computed again from each fold's grader."""

    def defect_map(self, index: int) -> NDArray[np.float32]:
        """Return the defect map of a tested image, from the fold that did not train on it."""
        if index not in self.grades:
            raise ValueError(f"Image {index} was not tested, and only tested images have maps.")
        return np.asarray(self.graders[self.plan.folds[index]].defect_map(self.plan.images[index]))

    @property
    def segmentation(self) -> SegmentationMetrics | None:
        """``pixel_auroc``, ``pixel_average_precision`` and ``aupro``, if tested images have masks.

        They cover the tested good images, and the tested defective images that have a mask.
        """
        return self._segmentation_result[0]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | (self.segmentation._asdict() if self.segmentation else {})

    def format_secondary_metrics(self) -> list[str]:
        sentences = super().format_secondary_metrics()
        if self.segmentation:
            template = (
                "Maps against the defect masks: pixel AUROC {:.1%}, pixel average precision "
                "{:.1%}, AUPRO {:.1%}"
            )
            sentences.append(template.format(*self.segmentation))
        return sentences

    def build_error_sections(self) -> list[Section]:
        missed: list[int] = []
        false_alarms: list[int] = []
        confused: list[int] = []
        detected: list[int] = []
        for index in sorted(self.grades, key=self.get_defect_score, reverse=True):
            if self.plan.labels[index] == self.good:
                false_alarms += [index] if self.is_rejected(index) else []
            elif not self.is_rejected(index):
                missed.insert(0, index)
            else:
                (confused if self._has_wrong_type(index) else detected).append(index)
        sections = [
            self._build_section("Missed defects", missed, np.s_[:_MAX_SHOWN_ERRORS]),
            self._build_section("False alarms", false_alarms, np.s_[:_MAX_SHOWN_ERRORS]),
        ]
        if confused:
            title = "Defects of another class"
            sections.append(self._build_section(title, confused, np.s_[:_MAX_SHOWN_OTHERS]))
        step = -(-len(detected) // _MAX_SHOWN_OTHERS) or 1
        sections.append(self._build_section("Detected defects", detected, np.s_[::step]))
        suspects = self._build_suspect_gallery(_MAX_SHOWN_OTHERS, is_large=False)
        if suspects.figures:
            sections.append(Section("Labels to check", galleries=[suspects]))
        return sections

    def _has_wrong_type(self, index: int) -> bool:
        """Return whether a detected defect was given the wrong class of defect."""
        return False

    @cached_property
    def _segmentation_result(self) -> tuple[SegmentationMetrics | None, list[str]]:
        """The metrics, and a warning for each image or mask that had to be omitted from them."""
        plan, histograms, messages = self.plan, PixelHistograms(), []
        is_good = plan.labels == self.good
        has_mask = np.array([mask is not None for mask in plan.samples.annotations])
        if not (has_mask & ~is_good)[plan.test_indices].any():
            return None, []
        for fold, grader in enumerate(self.graders):
            indices = np.flatnonzero((plan.folds == fold) & (is_good | has_mask)).tolist()
            maps = grader.map_graded_images(
                [plan.images[index] for index in indices], [self.grades[index] for index in indices]
            )
            for index, values in zip(indices, maps, strict=True):
                try:
                    mask = (
                        None
                        if is_good[index]
                        else read_sample_mask(plan.samples, index, values.shape)
                    )
                except ImageError as error:
                    messages.append(f"{error} The pixel metrics omit this image.")
                    continue
                if mask is None or mask.any():
                    histograms.add(values, np.zeros(values.shape, bool) if mask is None else mask)
        return histograms.compute_metrics(), messages

    def _build_section(self, title: str, indices: list[int], shown: slice) -> Section:
        figures = list(map(self.make_figure, indices[shown]))
        description = (
            f"{len(figures)} of {len(indices)} are shown. Red is the defect map, and a yellow "
            "line surrounds each defect that the model found."
        )
        if any(mask is not None for mask in self.plan.samples.annotations):
            description += " A green line surrounds a known defect."
        gallery = Gallery(description, figures, make_overlay=self._make_overlay)
        return Section(f"{title}: {len(indices)}", "" if indices else "None.", galleries=[gallery])

    def _make_overlay(self, index: int) -> Overlay:
        extractor, mask = self.graders[self.plan.folds[index]].extractor_, None
        image = load_picture(extractor.preprocess_lazily([self.plan.images[index]])[0], index)
        with suppress(ImageError):  # The mask is only displayed, so omit an unreadable one.
            mask = read_sample_mask(self.plan.samples, index, image.original_shape)
        return Overlay(image, self.defect_map(index), mask)

    def _get_task_warnings(self) -> list[str]:
        return self._segmentation_result[1][:5] + super()._get_task_warnings()
